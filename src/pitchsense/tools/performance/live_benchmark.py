"""Measures one robot's real nodes while they receive rendered images at a camera's rate and packets from teammates.

Latency is the time from passing an image to DDS until the nodes pass the World message for that image to DDS.
"""

import os
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import cycle
from typing import NamedTuple

import numpy as np

from pitchsense.common.errors import NodeFailure
from pitchsense.common.progress import MetricTable, ProgressCallback
from pitchsense.common.scratch import make_scratch_directory
from pitchsense.config.robot import LOOPBACK_BROADCAST, RobotConfig, format_parameter_file, make_config
from pitchsense.pipeline.graph import StageGraph
from pitchsense.pipeline.stage_registry import ESTIMATOR_STAGES, VISION_STAGES, StageContext
from pitchsense.ros.compat.launcher import run_child_processes
from pitchsense.team.link.team_link import TeamLink
from pitchsense.tools.performance.latency_probe import LatencyProbe, open_latency_probe
from pitchsense.tools.performance.node_processes import NodeProcesses
from pitchsense.tools.simulation.match import START_POSES
from pitchsense.tools.simulation.rendering.camera import make_camera_model
from pitchsense.tools.simulation.simulator import Simulation
from pitchsense.types.game import TeamParams
from pitchsense.types.sensors import InitialPose, Odometry
from pitchsense.types.stamped import NS_PER_S
from pitchsense.types.team import LocalReport

CORE_THROUGHPUT = "frames per CPU second"  # The name of a column.

_MEASURED_PLAYER, _SIMULATED_TEAMMATES = 2, (1, 3)
# These durations are chosen by hand.
_RENDERED_DURATION_S = 6
_SUMMARY_DURATION_S = 10
_WARM_UP_S = 3
_LAST_RESPONSE_TIMEOUT_S = 0.15  # An image without a World message by then counts as dropped.
_STARTUP_TIMEOUT_S = 600  # The first start compiles the kernels.
_LINK_OUTAGE_S = 30
_RECOVERY_WINDOW_S = 5  # After a node is killed, gaps between World messages are measured for this long.


class LiveScenario(NamedTuple):
    size_px: tuple[int, int] = (640, 480)
    rate_hz: float = 30
    teammate_count: int = 4
    is_composed: bool = True
    cpu_fraction: float = 1.0
    inject_faults: bool = False


def measure_live_nodes(
    scenario: LiveScenario, duration_s: float, report_progress: ProgressCallback, *, part_count: int = 4
) -> MetricTable:
    """Return a row for the start-up, for each of `part_count` equal parts of the run, and for each injected fault."""
    report_progress("rendering", 0)
    with _launch_nodes(scenario) as driver:
        report_progress("starting the nodes", 0.1)
        table: MetricTable = {"start": {"s to the first world": round(driver.measure_startup_s(), 2)}}
        driver.publish_inputs(_WARM_UP_S)
        with driver.nodes.limit_cpu(scenario.cpu_fraction):
            for part in range(part_count):
                report_progress("measuring", 0.15 + 0.85 * part / part_count)
                if scenario.inject_faults and part:
                    table[f"kill {part}"] = {"s without a world": round(driver.inject_fault(), 2)}
                table[f"part {part + 1}"] = driver.measure_interval(duration_s / part_count)
    return table


def measure_live_summary(scenario: LiveScenario, report_progress: ProgressCallback) -> dict[str, float]:
    """Return the metrics of one short run, with the start-up time."""
    table = measure_live_nodes(scenario, _SUMMARY_DURATION_S, report_progress, part_count=1)
    return table["part 1"] | table["start"]


class _InputDriver:
    """Feeds the nodes a few rendered seconds, alternately forwards and backwards so that the motion is continuous."""

    nodes: NodeProcesses

    def __init__(
        self, scenario: LiveScenario, config: RobotConfig, probe: LatencyProbe, udp_socket: socket.socket
    ) -> None:
        self._period_s, self._probe, self._socket = 1 / scenario.rate_hz, probe, udp_socket
        self._team_address = LOOPBACK_BROADCAST, config.network.port
        self._rng = np.random.default_rng(0)
        teammates = [player for player in range(1, scenario.teammate_count + 2) if player != _MEASURED_PLAYER]
        self._links = {
            player: TeamLink(TeamParams(player=player), config.game, self._rng)
            for player in teammates[: scenario.teammate_count]
        }
        camera_model = make_camera_model(*scenario.size_px)
        simulation = Simulation(_RENDERED_DURATION_S, seed=0, camera_model=camera_model, is_calibrated=True)
        readings = (frame.readings for [frame] in simulation.render_steps([_MEASURED_PLAYER]))
        steps = list(zip(readings, _simulate_teammate_reports(), strict=True))
        self._first_step, self._steps = steps[0], cycle(steps + steps[-2:0:-1])
        self._next_frame_time_s = 0.0

    def measure_startup_s(self) -> float:
        """Publish inputs until the first World message arrives, and return the elapsed time."""
        self._next_frame_time_s = start_s = time.monotonic()
        self.publish_inputs(_STARTUP_TIMEOUT_S, should_stop=lambda: bool(self._probe.latencies_s))
        return time.monotonic() - start_s

    def publish_inputs(
        self, duration_s: float, send_packets: bool = True, should_stop: Callable[[], bool] = lambda: False
    ) -> None:
        """Publish in real time. The first step is repeated until the nodes respond."""
        end_s, probe = time.monotonic() + duration_s, self._probe
        while self._next_frame_time_s < end_s and not should_stop():
            if not self.nodes.is_running:
                raise NodeFailure("the robot's nodes have exited")
            readings, reports = next(self._steps) if probe.latencies_s else self._first_step
            stamp_ns = time.time_ns()
            probe.publish_readings(replace(readings, stamp_ns=stamp_ns))
            self._next_frame_time_s = max(self._next_frame_time_s + self._period_s, time.monotonic())
            # The teammates' cameras are not synchronized with this one, so each sends at a random phase of the period.
            phases = np.sort(self._rng.random(len(self._links)))
            for (player, link), phase, report in zip(self._links.items(), phases, cycle(reports), strict=False):
                probe.spin_until(self._next_frame_time_s - (1 - phase) * self._period_s)
                if send_packets and (packet := link.step(replace(report, stamp_ns=stamp_ns, player=player))):
                    self._socket.sendto(packet.payload, self._team_address)
            probe.spin_until(self._next_frame_time_s)

    def inject_fault(self) -> float:
        """Kill a random node and cut the team link. Return the longest time without a World message, in seconds."""
        os.kill(int(self._rng.choice(self.nodes.list_pids())), signal.SIGKILL)
        kill_time_s = time.monotonic()
        self.publish_inputs(_RECOVERY_WINDOW_S, send_packets=False)
        gap_s = self._probe.compute_longest_gap_s(kill_time_s)
        self.publish_inputs(_LINK_OUTAGE_S - _RECOVERY_WINDOW_S, send_packets=False)
        return gap_s

    def measure_interval(self, duration_s: float) -> dict[str, float]:
        probe = self._probe
        first_index, start_s, start_cpu_s = probe.published_count, time.monotonic(), self.nodes.read_cpu_time_s()
        self.publish_inputs(duration_s)
        cpu_load = (self.nodes.read_cpu_time_s() - start_cpu_s) / (time.monotonic() - start_s)
        probe.spin_until(time.monotonic() + _LAST_RESPONSE_TIMEOUT_S)
        latencies_ms = [1000 * latency_s for index, latency_s in probe.latencies_s.items() if index >= first_index]
        median_ms, p99_ms = np.percentile(latencies_ms or [np.nan], (50, 99))
        frame_count = probe.published_count - first_index
        metrics = {
            "median ms": median_ms,
            "p99 ms": p99_ms,
            "dropped": frame_count - len(latencies_ms),
            "frames": frame_count,
            "CPU %": 100 * cpu_load,
            "MB": self.nodes.read_memory_mb(),
            CORE_THROUGHPUT: len(latencies_ms) / duration_s / cpu_load,
        }
        return {name: round(float(value), 1) for name, value in metrics.items()}


@contextmanager
def _launch_nodes(scenario: LiveScenario) -> Iterator[_InputDriver]:
    """Render the inputs, and then launch the nodes in a private ROS domain and on a free UDP port."""
    with socket.socket(type=socket.SOCK_DGRAM) as udp_socket, make_scratch_directory() as directory:
        udp_socket.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        udp_socket.bind(("127.0.0.1", 0))
        _, port = udp_socket.getsockname()
        parameters = {
            "platform": "sim",
            "team.player": _MEASURED_PLAYER,
            "team.size": scenario.teammate_count + 1,
            "network.port": port,
            "recorder.output_directory": str(directory),
            "kalman_localizer.initial_pose": list(START_POSES[_MEASURED_PLAYER - 1]),
        }
        (directory / "robot.yaml").write_text(format_parameter_file(parameters))
        command = [sys.executable, "-m", "pitchsense.cli.main", "launch", "robot.launch.xml"]
        command += [f"params:={directory}/robot.yaml", f"composed:={scenario.is_composed}"]
        config = make_config(parameters)
        with open_latency_probe(config) as probe:
            driver = _InputDriver(scenario, config, probe, udp_socket)
            with run_child_processes({"launch": command}, {}) as processes:
                driver.nodes = NodeProcesses(processes["launch"])
                yield driver


@cache
def _simulate_teammate_reports() -> list[list[LocalReport]]:
    """Return, for each step, the reports of the match's two other robots. Additional teammates reuse them."""
    simulation = Simulation(_RENDERED_DURATION_S, seed=0)
    stages = (*VISION_STAGES, *ESTIMATOR_STAGES)
    graphs = [StageGraph(stages, StageContext(simulation.config, simulation.field), 0) for _ in _SIMULATED_TEAMMATES]
    for graph, player in zip(graphs, _SIMULATED_TEAMMATES, strict=True):
        graph.process_input(InitialPose(NS_PER_S, START_POSES[player - 1]))
    reports_by_step = []
    for frames in simulation.render_steps(_SIMULATED_TEAMMATES):
        outputs = []
        for graph, frame in zip(graphs, frames, strict=True):
            graph.process_input(Odometry(frame.readings.stamp_ns, frame.readings.odom_from_robot))
            outputs += graph.process_input(frame.readings.make_camera_image())
        reports_by_step.append([output for output in outputs if isinstance(output, LocalReport)])
    return reports_by_step
