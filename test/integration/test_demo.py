import json
import os
import signal
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest
from helpers import CLI_PATH, find_free_port, run_cli_in_process
from pitchsense.msg import World
from rosbags.highlevel import AnyReader

from pitchsense.conversions.topics import TOPICS
from pitchsense.io.episodes.estimates import read_estimates, read_truth
from pitchsense.pipeline.stage_registry import STAGES
from pitchsense.tools.evaluation.metrics import compute_scores
from pitchsense.tools.simulation.ros.lockstep import LockstepPlayer
from pitchsense.tools.simulation.ros.sensor_publisher import SensorPublisher
from pitchsense.tools.simulation.simulator import Simulation
from pitchsense.tools.simulation.team_parameters import write_team_parameters


def start_demo(ros, out, seconds):
    command = [CLI_PATH, "demo", "--out", str(out), "--seconds", str(seconds), "--domain-id", str(ros.domain_id)]
    return ros.start_processes({"demo": command})["demo"]


def list_processes_using(out):
    matches = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):  # It has just ended.
            matches += [path] * (bytes(out) in path.read_bytes())
    return matches


def test_demo_runs_three_robots_and_its_bag_replays_alike(ros, tmp_path):
    out, worlds = tmp_path / "demo", ros.collect_messages(World, "/robot1/world")
    demo = start_demo(ros, out, 10)
    ros.wait_until(lambda: worlds or demo.poll() is not None, timeout_s=300)
    assert worlds
    names = {f"{namespace}/{name}" for name, namespace in ros.node.get_node_names_and_namespaces()}
    assert names >= {"/robot2/composed", *(f"/robot1/{stage}" for stage in STAGES)}
    ros.wait_until(lambda: demo.poll() is not None, timeout_s=300)
    assert demo.returncode == 0
    assert list_processes_using(tmp_path) == []
    assert worlds[-1].state == World.TRACKING
    assert [track.id for track in worlds[-1].teammates] == [2, 3]

    scores = json.loads((out / "scores.json").read_text())
    assert scores["self"]["gospa"] <= 0.2
    assert scores["ball"]["gospa"] <= 0.3
    assert scores["opponent"]["correct"] >= 0.4
    assert (out / "report.html").stat().st_size > 10**6
    with AnyReader([out / "bag"]) as bag:
        counts = Counter(
            connection.topic for connection, _, data in bag.messages() if bag.deserialize(data, connection.msgtype)
        )
    min_counts = {"pose_modes": 20, "team/side_verdict": 20, "pose_reset": 0, "referee": 0}
    for name in ("pose", "markers", *(topic.name for topic in TOPICS.values() if "_message" not in topic.name)):
        assert counts[f"/robot1/{name}"] >= min_counts.get(name, 61), name

    run_cli_in_process("replay", out / "bag", "--out", tmp_path / "replayed", "--no-report")
    converged_truth = {t: objects for t, objects in read_truth(out / "truth.csv.gz").items() if t >= 6}
    live, replayed = (
        compute_scores(converged_truth, read_estimates(directory / "estimates.csv"))
        for directory in (out, tmp_path / "replayed")
    )
    assert {category: row["gospa"] for category, row in replayed.items()} == {
        category: pytest.approx(row["gospa"], abs=0.01) for category, row in live.items()
    }
    assert (
        "no transform"
        not in run_cli_in_process("replay", out, "--images", "--out", tmp_path / "from_images", "--no-report").stderr
    )


@pytest.mark.parametrize("stop_signal", [pytest.param(signal.SIGINT, marks=pytest.mark.extended), signal.SIGKILL])
def test_stopped_demo_leaves_no_process(ros, tmp_path, stop_signal):
    worlds = ros.collect_messages(World, "/robot1/world")
    demo = start_demo(ros, tmp_path / "demo", 600)
    ros.wait_until(lambda: worlds, timeout_s=300)
    assert len(list_processes_using(tmp_path)) > len(STAGES)
    os.killpg(demo.pid, stop_signal)
    assert demo.wait(60) != 0
    ros.wait_until(lambda: not list_processes_using(tmp_path), timeout_s=30 if stop_signal == signal.SIGKILL else 0)
    assert not Path(tmp_path, "demo").exists()


def test_lockstep_player_skips_a_step_whose_messages_are_lost(ros, tmp_path, monkeypatch):
    robots = {"robot1": write_team_parameters(tmp_path, find_free_port())["robot1"]}
    steps = [[frames[0].readings] for frames in Simulation(0.3, seed=0).render_steps()]
    publish_readings = SensorPublisher.publish_readings
    monkeypatch.setattr(
        SensorPublisher, "publish_readings", lambda self, step: [] if step is steps[0] else publish_readings(self, step)
    )
    nodes = ros.launch_nodes("robot.launch.xml", params=tmp_path / "params.yaml", composed="true", use_sim_time="true")
    player = LockstepPlayer(ros.open_node(), robots, nodes, lambda *_: None)
    player.wait_for_nodes(lambda _: None)
    stamps_ns = [readings[0].stamp_ns for readings, _ in player.play_steps(iter(steps), step_timeout_s=3)]
    assert steps[0][0].stamp_ns not in stamps_ns
    assert stamps_ns[-1] == steps[-1][0].stamp_ns
