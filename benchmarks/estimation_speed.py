"""Speed of the estimators on an episode, measured interleaved with Stone Soup's tracker."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import mean

import numpy as np

from benchmarks.stone_soup import Scan, measure_scan_times_s
from benchmarks.timing import ROUND_COUNT, measure_time_s
from pitchsense.common.array_types import Float64Array
from pitchsense.common.errors import InputError
from pitchsense.common.progress import MetricTable, ProgressCallback
from pitchsense.common.scratch import make_scratch_directory
from pitchsense.geometry.field_of_view import FOV_FAR, FOV_HALF_ANGLE, FOV_HEADING, FOV_NEAR, FOV_X, FOV_Y
from pitchsense.geometry.gaussian2d import POINT_POSITION, POINT_SIZE
from pitchsense.io.episodes.estimates import write_estimates
from pitchsense.io.loader import LoadedRecording, open_recording
from pitchsense.pipeline.graph import StageGraph
from pitchsense.pipeline.stage_registry import StageContext
from pitchsense.pipeline.team_replay import TeamReplay
from pitchsense.types.detections import make_detections
from pitchsense.types.estimates import OpponentTracks, PoseBelief, World
from pitchsense.types.percepts import FieldPercepts
from pitchsense.types.stamped import NS_PER_S, Stamped
from pitchsense.types.team import TrustedReport

_REPLAY_BATCH_SIZE, _PEER_BATCH_SIZE = 20_000, 250  # Replay outputs and peer scans, which are timed alternately.
_EXCLUSION_RADIUS_M = 0.4  # The peer receives no detection this close to a teammate or a goalpost.
_NOMINAL_CLUTTER_PER_FRAME = 0.1  # Approximately that of the shared match episodes.
_CLUTTER_VARIANCE_M2 = 0.02
_PEER_ROW = "Stone Soup, per scan"


def measure_estimation_speed(episode: Path, report_progress: ProgressCallback) -> MetricTable:
    """Return times for the whole replay, and for single stages of the episode's first robot."""
    report_progress("collecting scans", 0)
    loaded = open_recording(episode)
    player, _ = next(loaded.recording.read_inputs())
    context = loaded.recording.get_context(player)
    scans, values = _collect_scans_and_values(loaded, player)
    if not scans:
        raise InputError(episode, "has no detections of opponents")
    report_progress("timing the replay", 0.4)
    times_ms = _measure_replay_ms(loaded, measure_scan_times_s(scans, context.config.opponent_tracker.speed_sd_mps))
    report_progress("timing the stages", 0.8)
    is_step = np.array([isinstance(value, FieldPercepts) for value in values])
    localizer_times_ms = _measure_stage_ms("kalman_localizer", context, values)
    times_ms["kalman_localizer, per step"] = float(localizer_times_ms[is_step].mean())
    tracker_times_ms = _measure_stage_ms("opponent_tracker", context, values)
    times_ms["opponent_tracker, per scan"] = float(tracker_times_ms[_mask_robot_scans(values)].mean())
    for factor in (10, 100):
        rng = np.random.default_rng(0)
        cluttered_values = [_add_clutter(value, (factor - 1) * _NOMINAL_CLUTTER_PER_FRAME, rng) for value in values]
        tracker_times_ms = _measure_stage_ms("opponent_tracker", context, cluttered_values)
        times_ms[f"  maximum, at {factor} times the clutter"] = float(tracker_times_ms.max())
    return {
        name: {"ms": round(time_ms, 4), "times as fast": round(times_ms[_PEER_ROW] / time_ms, 1)}
        for name, time_ms in times_ms.items()
    }


def _collect_scans_and_values(loaded: LoadedRecording, measured_player: int) -> tuple[list[Scan], list[Stamped]]:
    """Replay the episode. Return the whole team's scans, and all inputs and outputs of `measured_player`."""
    recording, scans, values = loaded.recording, list[Scan](), list[Stamped]()
    post_positions = [(landmark.x, landmark.y) for landmark in recording.field.landmarks if landmark.name == "post"]
    teammate_positions: dict[int, tuple[float, float]] = {}

    def collect_values(stream: Iterator[tuple[int, Stamped]]) -> Iterator[tuple[int, Stamped]]:
        for player, value in stream:
            if player == measured_player:
                values.append(value)
            yield player, value

    replay = TeamReplay(recording.stages, recording.get_context, 0)
    for player, value in collect_values(replay.run(collect_values(recording.read_inputs()))):
        if isinstance(value, PoseBelief):
            teammate_positions[player] = value.pose.x_m, value.pose.y_m
        elif isinstance(value, OpponentTracks):
            excluded_positions = [*post_positions, *teammate_positions.values()]
            detections = [
                detection
                for detection in value.detections
                if all(math.dist(detection[POINT_POSITION], xy) > _EXCLUSION_RADIUS_M for xy in excluded_positions)
            ]
            if detections:
                scans.append(Scan(value.stamp_ns / NS_PER_S, np.array(detections)))
    return scans, values


def _measure_replay_ms(loaded: LoadedRecording, lazy_peer_times_s: Iterator[float]) -> dict[str, float]:
    """Return the peer's time per scan, and the time per frame of the replay, with its I/O, and of each stage."""
    recording, peer_times_s, replay_s = loaded.recording, list[float](), 0.0
    replay = TeamReplay(recording.stages, recording.get_context, 0)
    outputs, has_outputs = replay.run(recording.read_inputs()), True
    with make_scratch_directory() as directory, write_estimates(directory / "estimates.csv") as estimate_writer:
        while has_outputs:
            has_outputs, start_s = False, time.perf_counter()
            for _, value in islice(outputs, _REPLAY_BATCH_SIZE):
                has_outputs = True
                if type(value) is World:
                    estimate_writer.add_world(value)
            replay_s += time.perf_counter() - start_s
            peer_times_s += islice(lazy_peer_times_s, _PEER_BATCH_SIZE)
    frame_count = sum(isinstance(value, FieldPercepts) for _, value in recording.read_inputs())
    times_ms = {_PEER_ROW: 1000 * mean(peer_times_s), "replay, per frame of one robot": 1000 * replay_s / frame_count}
    for stage, timing in replay.compute_timings().items():
        times_ms[f"  {stage}"] = timing["calls"] * timing["mean_ms"] / frame_count
    return times_ms


def _measure_stage_ms(stage: str, context: StageContext, values: list[Stamped]) -> Float64Array:
    """Return the stage's time for each value: the minimum of several runs, which excludes preemptions."""
    graphs = [StageGraph([stage], context, 0) for _ in range(ROUND_COUNT)]
    times_s: Float64Array = np.array(
        [[measure_time_s(partial(graph.process_input, value)) for value in values] for graph in graphs]
    )
    return 1000 * times_s.min(axis=0)


def _mask_robot_scans(values: list[Stamped]) -> list[bool]:
    """Return which of `values` make the opponent tracker process a scan with at least one detection."""
    stamps_ns = {value.stamp_ns for value in values if isinstance(value, FieldPercepts) and len(value.robots)}
    return [
        bool(len(value.robots))
        if isinstance(value, TrustedReport)
        else isinstance(value, PoseBelief) and value.stamp_ns in stamps_ns
        for value in values
    ]


def _add_clutter(value: Stamped, mean_count: float, rng: np.random.Generator) -> Stamped:
    """Return `value` with a Poisson number of false robots, uniform in bearing and range over its field of view."""
    if not isinstance(value, FieldPercepts | TrustedReport) or not value.field_of_view[FOV_FAR]:
        return value
    fov, count = value.field_of_view, rng.poisson(mean_count)
    bearings_rad = fov[FOV_HEADING] + fov[FOV_HALF_ANGLE] * rng.uniform(-1, 1, count)
    ranges_m = rng.uniform(fov[FOV_NEAR], fov[FOV_FAR], count)
    positions = complex(fov[FOV_X], fov[FOV_Y]) + ranges_m * np.exp(1j * bearings_rad)
    rows = [(position.real, position.imag, _CLUTTER_VARIANCE_M2, 0, _CLUTTER_VARIANCE_M2) for position in positions]
    points = np.array(rows).reshape(-1, POINT_SIZE)
    if isinstance(value, FieldPercepts):
        return replace(value, robots=np.vstack((value.robots, points)), teammate_probabilities=np.empty(0))
    return replace(value, robots=np.vstack((value.robots, make_detections(points))))
