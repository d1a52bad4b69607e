"""Id switches of the multiple hypothesis tracker on simulated opponents whose paths cross.

Positions in the plane are complex numbers, x + iy.
"""

import math
from collections.abc import Sequence
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.common.progress import MetricTable, ProgressCallback
from pitchsense.config.robot import make_config
from pitchsense.geometry.field_model import load_field
from pitchsense.geometry.gaussian2d import NO_POINTS, POINT_SIZE
from pitchsense.tracking.mht import MultipleHypothesisTracker
from pitchsense.tracking.track_estimates import TrackEstimate
from pitchsense.types.detections import make_detections
from pitchsense.types.stamped import NS_PER_S

# The scenario's values are chosen by hand.
_RATE_HZ, _DURATION_S = 15, 16
_FIRST_CHECKED_SCAN = 2 * _RATE_HZ  # By then the tracks are confirmed.
_SPEED_MPS = 0.2
_MAX_CENTER_OFFSET_M = 0.15  # Per opponent: how far from the centre a path may pass, along each axis.
_CLUTTER_HALF_WIDTH_M = 2
_MAX_RANGE_M = 8.0
_FIELD_OF_VIEW = np.array([0, -4, 0.5, math.pi / 2, 1.0, 0.3, _MAX_RANGE_M])  # From 4 m away, along the y axis.
_MIN_TRACK_PROBABILITY = 0.5
_MAX_MATCH_DISTANCE_M = 0.6
_NO_OCCLUDERS = np.empty((0, 2))


class DetectionConditions(NamedTuple):
    detection_probability: float
    clutter_per_scan: float
    range_sd_m: float  # Along y.
    lateral_sd_m: float  # Along x.


DETECTION_CONDITIONS = {
    "nominal": DetectionConditions(0.6, 0.3, 0.2, 0.06),
    "dense clutter": DetectionConditions(0.4, 1.0, 0.1, 0.1),
    "sparse detections": DetectionConditions(0.25, 0.5, 0.06, 0.06),
}


def measure_id_switches(trial_count: int, report_progress: ProgressCallback) -> MetricTable:
    """Return the id switches with one hypothesis and with the default number, by opponent count and conditions."""
    table: MetricTable = {}
    cases = list(product((2, 4), DETECTION_CONDITIONS.items()))
    for index, (opponent_count, (name, conditions)) in enumerate(cases):
        report_progress(name, index / len(cases))
        row = table[f"{opponent_count}, {name}"] = {"opponents": opponent_count * trial_count}
        for max_hypotheses in (1, make_config({}).opponent_tracker.max_hypotheses):
            row[f"id switches with {max_hypotheses}"] = sum(
                count_id_switches(opponent_count, conditions, seed, max_hypotheses) for seed in range(trial_count)
            )
    return table


def count_id_switches(opponent_count: int, conditions: DetectionConditions, seed: int, max_hypotheses: int) -> int:
    """Return how many opponents have another track id at the end than at the start, or no track at either time."""
    config = make_config({"platform": "nao", "opponent_tracker.max_hypotheses": max_hypotheses})
    params = config.opponent_tracker.model_copy(update={"detection_half_range_m": _MAX_RANGE_M})
    tracker = MultipleHypothesisTracker(params, config.game, config.game.robot_radius_m, load_field("spl"))
    rng = np.random.default_rng(seed)
    trajectories = _sample_trajectories(opponent_count, 2 * config.game.robot_radius_m, rng)
    ids_by_checked_scan = []
    for scan, positions in enumerate(trajectories):
        detections = make_detections(_sample_points(positions, conditions, rng))
        tracker.update(scan * NS_PER_S // _RATE_HZ, detections, _FIELD_OF_VIEW, NO_POINTS, _NO_OCCLUDERS)
        tracks = tracker.prune_tracks(_MIN_TRACK_PROBABILITY)
        if scan in (_FIRST_CHECKED_SCAN, len(trajectories) - 1):
            ids_by_checked_scan.append([_find_track_id(tracks, position) for position in positions])
    initial_ids, final_ids = ids_by_checked_scan
    return sum(initial is None or initial != final for initial, final in zip(initial_ids, final_ids, strict=True))


def _sample_trajectories(count: int, min_separation_m: float, rng: np.random.Generator) -> AnyArray:
    """Return positions (scans, count) on straight paths that all pass near the centre at half the duration.

    Paths are drawn again until no two opponents come within `min_separation_m` of each other.
    """
    distances_m = _SPEED_MPS * (np.arange(_RATE_HZ * _DURATION_S)[:, None] / _RATE_HZ - _DURATION_S / 2)
    while True:
        directions = np.exp(1j * (rng.uniform(0, math.tau) + np.linspace(0, math.pi, count, endpoint=False)))
        midpoints = rng.uniform(-_MAX_CENTER_OFFSET_M, _MAX_CENTER_OFFSET_M, (count, 2)) @ np.array([count, 1j * count])
        trajectories: AnyArray = midpoints + directions * distances_m
        if all(np.abs(first - second).min() > min_separation_m for first, second in combinations(trajectories.T, 2)):
            return trajectories


def _sample_points(positions: AnyArray, conditions: DetectionConditions, rng: np.random.Generator) -> Float64Array:
    """Return one scan: noisy detections of some of `positions`, followed by uniform clutter."""
    detection_probability, clutter_per_scan, range_sd_m, lateral_sd_m = conditions
    detected = positions[rng.random(len(positions)) < detection_probability]
    measured = detected + rng.normal(0, lateral_sd_m, len(detected)) + 1j * rng.normal(0, range_sd_m, len(detected))
    clutter = rng.uniform(-_CLUTTER_HALF_WIDTH_M, _CLUTTER_HALF_WIDTH_M, (rng.poisson(clutter_per_scan), 2)) @ (1, 1j)
    rows = [(position.real, position.imag, lateral_sd_m**2, 0, range_sd_m**2) for position in (*measured, *clutter)]
    return np.array(rows).reshape(-1, POINT_SIZE)


def _find_track_id(tracks: Sequence[TrackEstimate], position: complex) -> float | None:
    """Return the id of the nearest track within _MAX_MATCH_DISTANCE_M of `position`."""
    distances_m = {int(track.id): abs(complex(track.x, track.y) - position) for track in tracks}
    nearby_ids = [track_id for track_id, distance_m in distances_m.items() if distance_m <= _MAX_MATCH_DISTANCE_M]
    return min(nearby_ids, key=distances_m.__getitem__, default=None)
