"""The examples of docs/library.md, run as they are written, and the package's public names."""

import inspect
import re
import subprocess
import sys

import numpy as np
import pytest
from helpers import PROJECT_DIRECTORY

from pitchsense import api

PAGE = (PROJECT_DIRECTORY / "docs" / "library.md").read_text()
EXAMPLES = dict(re.findall(r"^## (.*)\n\n```python\n((?s:.*?))```", PAGE, re.MULTILINE))
# What each example must have computed, from its variables.
CHECKS = {
    "Find balls, robots and lines": lambda detections, **_: detections.balls and detections.robots and detections.lines,
    "Project them to the ground": lambda detections, **_: detections.on_ground.balls and detections.on_ground.robots,
    "Read a recording": lambda recording, frame, **_: recording.robots == (1, 2, 3) and frame.camera and frame.odometry,
    "Step one robot's pipeline": lambda world, **_: world.state == api.PoseState.TRACKING and world.ball,
    "Replay it, and get a table": lambda balls, **_: len(balls) > 20 and np.isfinite(balls["x"]).all(),
    "Score the estimates": lambda scores, **_: scores.metrics["self"]["rmse"] < 0.1,
}
WITHOUT_ROS_AND_EXTRAS = """
import sys
blocked = "rclpy std_msgs sensor_msgs geometry_msgs pitchsense.msg scipy plotly sklearn av"
sys.modules |= dict.fromkeys(blocked.split())
from pitchsense import api
assert not {"numpy", "cv2", "numba", "pydantic"} & sys.modules.keys()
from pitchsense.api import *
episode, bag, image_file = sys.argv[1:]
camera = Camera(make_intrinsics(640, 480, horizontal_fov_deg=76), xyz_m=(0, 0, 0.85), rpy_deg=(0, 29, 0))
assert Detector().detect_objects(read_image(image_file)).balls
assert Pipeline().step(1, read_image(image_file), camera, (0, 0, 0)).stamp_ns == 1
estimates = replay_recording(episode).estimates
assert Recording(bag).robots == (1, 2, 3)
try:
    score_estimates(episode, estimates)
except ModuleNotFoundError as error:
    print(error)
"""


def test_page_has_check_for_each_example_and_makes_inputs_of_fixtures():
    assert EXAMPLES.keys() == CHECKS.keys()
    assert PAGE.count("```python") == len(EXAMPLES)
    assert re.findall(r"pitchsense simulate (.*)", PAGE) == [
        "--out match --seconds 3",
        "--out frames --format frames --seconds 10 --seed 6",
    ]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("title", EXAMPLES)
def test_example_runs_in_at_most_ten_lines(title, match_bag, frames, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "match").symlink_to(match_bag)
    (tmp_path / "frames").symlink_to(frames)
    variables = {}
    exec(EXAMPLES[title], variables)
    assert len(EXAMPLES[title].splitlines()) <= 10
    assert CHECKS[title](**variables)
    assert {path.name for path in tmp_path.iterdir()} == {"match", "frames"}


def test_public_names_resolve_and_have_signatures():
    assert dir(api) == sorted(api.__all__)
    for value in (getattr(api, name) for name in api.__all__):
        inspect.signature(value)  # Raises NameError for an annotation that only type checkers can resolve.
    assert set(re.findall(r"\bapi\.(\w+)", PAGE)) <= set(api.__all__)
    assert not hasattr(api, "Detecter")


def test_library_works_without_ros_and_names_missing_extra(episode, match_bag, frames):
    command = sys.executable, "-c", WITHOUT_ROS_AND_EXTRAS, episode, match_bag, frames / "images" / "000001.jpg"
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith("score_estimates needs scipy: install the extra `lab`")
