"""Each object's poses on the source's clock, and their resampling into a ground truth table."""

import math
from collections import defaultdict
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from pitchsense.common.array_types import Float64Array
from pitchsense.io.episodes.estimates import GroundTruth, GroundTruthObject
from pitchsense.tools.ground_truth.setup_file import GroundTruthSetup, ObjectLabel, TrackedObject

# The columns of a trajectory: time (s), position (m), and heading (rad), which is NaN if unknown.
SAMPLE_TIME, SAMPLE_X, SAMPLE_Y, SAMPLE_HEADING, SAMPLE_SIZE = range(5)

type Trajectories = dict[ObjectLabel, Float64Array]  # Each in time order.

_OUTPUT_RATE_HZ = 5
# The longest gap that is interpolated, chosen by hand. The ball's is shorter, because it may be kicked while occluded.
_MAX_GAPS_S = {"teammate": 1.0, "opponent": 1.0, "ball": 0.35}
_TIME_TOLERANCE_S = 1e-6  # A time this close to a sample counts as that sample's, even at the edge of a gap.
_MAX_DURATION_S = 86_400  # Exceeding either limit indicates a wrong unit.
_MAX_MEDIAN_DISTANCE_M = 100.0


def build_trajectories(
    samples: Mapping[TrackedObject, ArrayLike], setup: GroundTruthSetup | None = None
) -> Trajectories:
    """Convert each marker's samples to its object's trajectory in the field frame. Raises ValueError if implausible.

    The samples have a trajectory's columns, and are in the frame that `setup` describes, or else in the field frame.
    """
    trajectories = {}
    for tracked, marker_samples in samples.items():
        rows = np.array(marker_samples, dtype=float).reshape(-1, SAMPLE_SIZE)
        rows = rows[np.isfinite(rows[:, :SAMPLE_HEADING]).all(axis=1)]
        _, unique_indices = np.unique(rows[:, SAMPLE_TIME], return_index=True)
        times_s, x, y, headings_rad = rows[unique_indices].T
        # A position is a complex number, so that a rotation is a product.
        positions, headings_rad = x + 1j * y, np.where(np.isfinite(headings_rad), headings_rad, np.nan)
        if setup:
            origin_x_m, origin_y_m, origin_yaw_deg = setup.origin
            origin_yaw_rad = math.radians(origin_yaw_deg)
            rotated_m = positions * setup.metres_per_unit * np.exp(1j * origin_yaw_rad)
            positions, headings_rad = complex(origin_x_m, origin_y_m) + rotated_m, headings_rad + origin_yaw_rad
        mount_x_m, mount_y_m, mount_yaw_deg = tracked.mount
        headings_rad = headings_rad - math.radians(mount_yaw_deg)
        positions = positions - complex(mount_x_m, mount_y_m) * np.nan_to_num(np.exp(1j * headings_rad))
        if len(times_s):
            trajectories[tracked.label] = np.column_stack((times_s, positions.real, positions.imag, headings_rad))
    _check_trajectories(trajectories)
    return trajectories


def compute_time_range_s(trajectories: Trajectories) -> tuple[float, float]:
    """Return the times of the earliest and the latest sample."""
    all_times_s = [trajectory[:, SAMPLE_TIME] for trajectory in trajectories.values()]
    return min(times_s[0] for times_s in all_times_s), max(times_s[-1] for times_s in all_times_s)


def interpolate_trajectory(trajectory: Float64Array, times_s: Float64Array, max_gap_s: float) -> Float64Array:
    """Return x, y and heading at `times_s`: NaN outside `trajectory` and in its gaps of more than `max_gap_s`."""
    sample_times_s, sample_x, sample_y, sample_headings_rad = trajectory.T
    previous_indices = np.searchsorted(sample_times_s, times_s + _TIME_TOLERANCE_S) - 1
    next_indices = np.searchsorted(sample_times_s, times_s - _TIME_TOLERANCE_S)
    gaps_s = sample_times_s[next_indices.clip(max=len(trajectory) - 1)] - sample_times_s[previous_indices]
    is_valid = (previous_indices >= 0) & (next_indices < len(trajectory)) & (gaps_s <= max_gap_s)
    x, y, directions = (
        np.interp(times_s, sample_times_s, values) for values in (sample_x, sample_y, np.exp(1j * sample_headings_rad))
    )
    return np.where(is_valid[:, None], np.column_stack((x, y, np.angle(directions))), np.nan)


def build_ground_truth(trajectories: Trajectories, offset_s: float) -> GroundTruth:
    """Resample at _OUTPUT_RATE_HZ on the robots' clock, which is `offset_s` ahead of the source's."""
    start_s, end_s = compute_time_range_s(trajectories)
    first_index = math.floor((start_s + offset_s) * _OUTPUT_RATE_HZ)
    last_index = math.ceil((end_s + offset_s) * _OUTPUT_RATE_HZ)
    times_s = np.arange(first_index, last_index + 1) / _OUTPUT_RATE_HZ
    truth: GroundTruth = defaultdict(lambda: defaultdict(list))
    for (category, object_id), trajectory in sorted(trajectories.items()):
        poses = interpolate_trajectory(trajectory, times_s - offset_s, _MAX_GAPS_S[category])
        for time_s, (x, y, heading_rad) in zip(times_s.tolist(), poses.tolist(), strict=True):
            if math.isfinite(x):
                theta = math.nan if category == "ball" else heading_rad
                truth[time_s][category].append(GroundTruthObject(object_id, x, y, theta))
    return dict(sorted(truth.items()))


def _check_trajectories(trajectories: Trajectories) -> None:
    if not any(label.category == "teammate" for label in trajectories):
        raise ValueError("has no pose of any teammate")
    start_s, end_s = compute_time_range_s(trajectories)
    if end_s - start_s > _MAX_DURATION_S:
        raise ValueError(
            f"spans {end_s - start_s:.0f} s, more than {_MAX_DURATION_S} s: times must be in seconds, and of one clock"
        )
    distance_m = max(np.median(np.hypot(rows[:, SAMPLE_X], rows[:, SAMPLE_Y])) for rows in trajectories.values())
    if distance_m > _MAX_MEDIAN_DISTANCE_M:
        raise ValueError(
            f"has an object {distance_m:.0f} m from the field's centre, more than {_MAX_MEDIAN_DISTANCE_M:g} m: "
            "set metres_per_unit in a --setup file"
        )
