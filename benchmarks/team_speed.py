"""Speed of one robot's estimator stages, called as functions, in simulated teams of several sizes."""

from collections import deque
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from statistics import mean
from typing import NamedTuple

import numpy as np

from benchmarks.stone_soup import Scan, measure_scan_times_s
from benchmarks.timing import ROUND_COUNT, Task, measure_peak_memory_mb, measure_time_s
from pitchsense.common.progress import MetricTable, ProgressCallback
from pitchsense.pipeline.graph import StageGraph
from pitchsense.pipeline.stage_registry import ESTIMATOR_STAGES, STAGES, StageContext
from pitchsense.pipeline.team_replay import TeamReplay
from pitchsense.tools.simulation.percept_teams import SimulatedTeams
from pitchsense.types.estimates import OpponentTracks
from pitchsense.types.percepts import FieldPercepts
from pitchsense.types.stamped import NS_PER_S, Stamped
from pitchsense.types.team import IncomingPacket, OutgoingPacket, TrustedReport

_DURATION_S, _PLAYER = 8, 1
_MAX_PEER_SCAN_COUNT = 150  # The peer's time for the other scans is extrapolated.


class TeamScenario(NamedTuple):
    team_size: int
    field_name: str
    clutter_factor: int = 1

    def __str__(self) -> str:
        clutter = f", {self.clutter_factor} times the clutter" if self.clutter_factor > 1 else ""
        return f"{self.team_size} a side on {self.field_name}{clutter}"


SCENARIOS = (
    TeamScenario(1, "spl"),
    TeamScenario(5, "spl"),
    TeamScenario(11, "spl"),
    TeamScenario(11, "hsl-l"),
    TeamScenario(5, "spl", 10),
    TeamScenario(11, "hsl-l", 10),
)


def measure_team_speed(scenarios: Sequence[TeamScenario], report_progress: ProgressCallback) -> MetricTable:
    """Return the time per frame of all of one robot's estimators, including the handling of its teammates' packets.

    The baseline is one NumPy call on each array that a stage receives. The peer, if it is installed, is Stone Soup's
    tracker alone, on the same robot detections.
    """
    table: MetricTable = {}
    for index, scenario in enumerate(scenarios):
        report_progress(str(scenario), index / len(scenarios))
        teams = SimulatedTeams(*scenario)
        context, inputs = teams.make_context(_PLAYER), _generate_player_inputs(teams)
        frame_count = sum(isinstance(value, FieldPercepts) for value in inputs)
        graph = StageGraph(ESTIMATOR_STAGES, context, 0)
        all_values = [value for stage_input in inputs for value in (stage_input, *graph.process_input(stage_input))]
        total_s = min(measure_time_s(_create_task(context, inputs)) for _ in range(ROUND_COUNT))
        row = {
            "ms": round(1000 * total_s / frame_count, 2),
            "MB": measure_peak_memory_mb(_create_task(context, inputs)),
            "times the baseline": round(total_s / _measure_baseline_s(all_values), 1),
        }
        if find_spec("stonesoup") and (scans := _collect_scans(all_values)):
            speed_sd_mps = context.config.opponent_tracker.speed_sd_mps
            peer_s = mean(measure_scan_times_s(scans[:_MAX_PEER_SCAN_COUNT], speed_sd_mps)) * len(scans)
            row["times as fast as the peer"] = round(peer_s / total_s, 1)
        table[str(scenario)] = row
    return table


def _create_task(context: StageContext, inputs: list[Stamped]) -> Task:
    """Return a task that passes `inputs` to new stages and discards their outputs."""
    graph = StageGraph(ESTIMATOR_STAGES, context, 0)
    return partial(deque, map(graph.process_input, inputs), maxlen=0)


def _generate_player_inputs(teams: SimulatedTeams) -> list[Stamped]:
    """Return the measured player's sensor inputs and its teammates' packets, in time order."""
    team_inputs = list(teams.generate_inputs(_DURATION_S))
    packets = (
        IncomingPacket(value.stamp_ns + 1, value.payload)
        for player, value in TeamReplay(ESTIMATOR_STAGES, teams.make_context, 0).run(team_inputs)
        if player != _PLAYER and isinstance(value, OutgoingPacket)
    )
    sensor_inputs = (value for player, value in team_inputs if player == _PLAYER)
    return sorted((*sensor_inputs, *packets), key=lambda value: value.stamp_ns)


def _measure_baseline_s(values: list[Stamped]) -> float:
    stage_inputs = [value for value in values for name in ESTIMATOR_STAGES if type(value) in STAGES[name].inputs]
    attributes = [attribute for value in stage_inputs for attribute in vars(value).values()]
    arrays = [attribute for attribute in attributes if isinstance(attribute, np.ndarray) and attribute.size]
    return min(measure_time_s(lambda: [array.sum() for array in arrays]) for _ in range(ROUND_COUNT))


def _collect_scans(values: list[Stamped]) -> list[Scan]:
    """Return the non-empty robot detections of the player and of its teammates, in time order."""
    scans = (
        Scan(value.stamp_ns / NS_PER_S, value.robots if isinstance(value, TrustedReport) else value.detections)
        for value in values
        if isinstance(value, TrustedReport | OpponentTracks)
    )
    return sorted((scan for scan in scans if len(scan.detections)), key=lambda scan: scan.time_s)
