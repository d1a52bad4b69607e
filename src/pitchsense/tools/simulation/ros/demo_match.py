"""The demo's match: the simulator feeds three robots' nodes, and what they publish is recorded and scored."""

import socket
from pathlib import Path

from pitchsense.common.progress import ProgressCallback
from pitchsense.io.bags.writer import write_bag
from pitchsense.io.episodes.estimates import read_estimates, write_estimates, write_truth
from pitchsense.ros.compat.launcher import build_node_commands, run_child_processes
from pitchsense.tools.evaluation.cost import CostParams
from pitchsense.tools.evaluation.metrics import Scores
from pitchsense.tools.evaluation.report.writer import CameraSnapshot, RunResults
from pitchsense.tools.evaluation.result_files import write_results
from pitchsense.tools.evaluation.run_statistics import RunStatistics
from pitchsense.tools.simulation.ros.lockstep import open_lockstep_player
from pitchsense.tools.simulation.simulator import Simulation
from pitchsense.tools.simulation.team_parameters import write_team_parameters
from pitchsense.types.estimates import World
from pitchsense.types.percepts import BallPercepts, FieldPercepts
from pitchsense.types.sensors import SensorReadings
from pitchsense.types.stamped import NS_PER_S, Stamped
from pitchsense.vision.common.overlays import draw_percepts, encode_thumbnail

_MAX_SNAPSHOT_COUNT = 100  # For each robot.
_COMPILED_PROGRESS, _STARTED_PROGRESS = 0.15, 0.25  # Fractions of the progress bar.


def run_demo_match(
    output_directory: Path, duration_s: float, domain_id: int, seed: int, report_progress: ProgressCallback
) -> Scores | None:
    robots = write_team_parameters(output_directory, _find_free_port())
    commands: dict[str, list[str]] = {}
    for robot_index, namespace in enumerate(robots):
        arguments = {
            "namespace": namespace,
            "params": str(output_directory.absolute() / "params.yaml"),
            "use_sim_time": "true",
        }
        commands |= build_node_commands("robot.launch.xml", arguments | {"composed": str(robot_index > 0)})
    snapshots, statistics = list[CameraSnapshot](), RunStatistics()
    with (
        write_bag(output_directory / "bag", robots) as record,
        write_estimates(output_directory / "estimates.csv") as estimates,
        run_child_processes(commands, {}) as processes,
        open_lockstep_player(domain_id, robots, processes, record) as lockstep_player,
    ):
        report_progress("starting the nodes", _COMPILED_PROGRESS)
        simulation = Simulation(duration_s, seed)
        lockstep_player.wait_for_nodes(
            lambda fraction: report_progress(
                "starting the nodes", _COMPILED_PROGRESS + fraction * (_STARTED_PROGRESS - _COMPILED_PROGRESS)
            )
        )
        snapshot_interval = 2 * -(-simulation.step_count // (2 * _MAX_SNAPSHOT_COUNT + 1))
        steps = ([frame.readings for frame in frames] for frames in simulation.render_steps())
        for step_index, (readings, outputs) in enumerate(lockstep_player.play_steps(steps)):
            report_progress(
                "playing", _STARTED_PROGRESS + (1 - _STARTED_PROGRESS) * (step_index + 1) / simulation.step_count
            )
            for player, values in enumerate(outputs, 1):
                for value in values:
                    statistics.observe_value(player, value)
                estimates.add_world(_get_latest(World, values))
            if step_index % snapshot_interval == 0:
                snapshots += map(_make_snapshot, readings, outputs, strict=True)
    write_truth(output_directory / "truth.csv.gz", simulation.truth)
    title = "simulated match through ROS 2 nodes"
    estimated = read_estimates(output_directory / "estimates.csv")
    run = RunResults(
        title, estimated, simulation.truth, simulation.field, statistics, get_snapshots=lambda worst_events: snapshots
    )
    return write_results(output_directory, run, CostParams())


def _get_latest[V: Stamped](value_type: type[V], values: list[Stamped]) -> V:
    return [value for value in values if isinstance(value, value_type)][-1]


def _make_snapshot(readings: SensorReadings, outputs: list[Stamped]) -> CameraSnapshot:
    overlay = draw_percepts(readings.image, _get_latest(FieldPercepts, outputs), _get_latest(BallPercepts, outputs))
    return CameraSnapshot(readings.stamp_ns / NS_PER_S, readings.player, encode_thumbnail(overlay))


def _find_free_port() -> int:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
