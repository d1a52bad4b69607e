"""The offline commands run where rclpy and the generated messages are missing, as on aarch64 and macOS."""

import subprocess
import sys

from rosbags.highlevel import AnyReader

PROGRAM = """
import os, re, sys

del os.eventfd, os.fdatasync  # macOS has neither.

class RosBlocker:
    def find_spec(self, name, *_):
        if re.fullmatch(r"rclpy|rosidl_\\w+|\\w+_(msgs|interfaces)|pitchsense\\.msg", name):
            raise ModuleNotFoundError(name=name)

sys.meta_path.insert(0, RosBlocker())
from pitchsense.cli.main import app

for command_line in sys.argv[1:]:
    app(command_line.split(), standalone_mode=False)
import pitchsense.tools.labelling.server, pitchsense.tools.tuning.workflow
"""
COMMAND_LINES = (
    "simulate --out match --seconds 1",
    "replay match --out replayed --bag --episode --no-report",
    "score match/truth.csv.gz replayed/estimates.csv --out scored",
    "init --bag match/bag --topic /robot1/camera/image_raw --league spl --team 34 --player 1 --out robot.yaml",
    "doctor robot.yaml --bag match/bag --namespace robot1",
)


def test_offline_commands_read_and_write_bags_without_ros(tmp_path):
    result = subprocess.run(
        [sys.executable, "-c", PROGRAM, *COMMAND_LINES], cwd=tmp_path, input="", capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert "/robot1/camera/image_raw" in result.stdout
    assert (tmp_path / "scored" / "scores.json").is_file()
    with AnyReader([tmp_path / "replayed" / "beliefs"]) as bag:
        messages = {each.topic: bag.deserialize(data, each.msgtype) for each, _, data in bag.messages()}
    assert messages["/robot2/world"].player == 2
    assert messages["/robot2/markers"].markers[0].ns == "field"
