"""The value of looking at each bearing, from the search grid, the tracks and the field's lines.

Each item adds its gain and gain rate (see pan_selection) to the bin of its bearing, times its visibility if the camera
faced it. An object that a teammate is looking at is worth less, which divides the field among the team. Lines reduce
only this robot's own pose error, so teammates do not change their value.
"""

import math

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.geometry.field_model import LANDMARK_X, LANDMARK_Y, Field
from pitchsense.geometry.field_of_view import FOV_HEADING, FOV_NEAR, FOV_X, FOV_Y
from pitchsense.geometry.measurement_model import HEADING, X, Y
from pitchsense.team.gaze.pan_selection import (
    BIN_COUNT,
    BIN_WIDTH_RAD,
    GAIN,
    GAIN_RATE,
    VALUE_SIZE,
    find_bin,
    get_bin_bearing_rad,
)
from pitchsense.team.gaze.search_grid import (
    BALL_LAYER,
    OPPONENT_LAYER,
    compute_line_of_sight_factor,
)

TARGET_X, TARGET_Y, TARGET_GAIN, TARGET_GAIN_RATE, TARGET_SIZE = range(5)
_INFORMATION_XX, _INFORMATION_XY, _INFORMATION_YY = range(3)
_LINE_SAMPLE_SPACING_M = 0.2
_MAX_BEARING_AGE_S = 10.0
_LANDMARK_LINE_LENGTH_M = 1.0  # A landmark is worth this much line, in each direction.


def compute_cell_information(field: Field, cells_m: Float64Array) -> Float64Array:
    """Return for each cell the entries xx, xy and yy of the integral of n n^T along its lines, with the normal n."""
    samples = [
        (complex(x_m, y_m), _LANDMARK_LINE_LENGTH_M, normal)
        for x_m, y_m in field.landmark_rows[:, [LANDMARK_X, LANDMARK_Y]].tolist()
        for normal in (1, 1j)
    ]
    for start, end in (field.strokes @ np.array([1, 1j])).tolist():
        length_m = abs(end - start)
        count, normal = math.ceil(length_m / _LINE_SAMPLE_SPACING_M), 1j * (end - start) / length_m
        samples += [(start + (end - start) * (index + 0.5) / count, length_m / count, normal) for index in range(count)]
    information, centres = np.zeros((len(cells_m), 3)), cells_m @ np.array([1, 1j])
    for position, length_m, normal in samples:
        products = normal.real**2, normal.real * normal.imag, normal.imag**2
        information[np.abs(centres - position).argmin()] += length_m * np.array(products)
    return information


@inline_kernel
def compute_unobserved_factor(visibilities: Float64Array, cell: int, weight: float) -> float:
    """Return the fraction of a cell's value that several views leave. `visibilities` has a row for each."""
    factor = 1.0
    for row in range(len(visibilities)):
        factor *= 1 - weight * visibilities[row, cell]
    return factor


@inline_kernel
def _find_nearest_cell(cells_m: Float64Array, x_m: float, y_m: float) -> int:
    nearest_cell, min_distance_m2 = 0, math.inf
    for cell in range(len(cells_m)):
        distance_m2 = (cells_m[cell, X] - x_m) ** 2 + (cells_m[cell, Y] - y_m) ** 2
        if distance_m2 < min_distance_m2:
            nearest_cell, min_distance_m2 = cell, distance_m2
    return nearest_cell


@kernel(
    "void(f8[:, ::1], f8[::1], f8[:, ::1], f8[:, ::1], f8, f8[:, ::1], "
    "f8[:, ::1], f8[:, ::1], f8[:, ::1], f8[:, :], UniTuple(f8, 4))"
)
def add_field_values(
    values: Float64Array,
    forward_view: Float64Array,
    teammate_visibilities: Float64Array,
    occluders_m: Float64Array,
    radius_m: float,
    targets: Float64Array,
    cells_m: Float64Array,
    probabilities: Float64Array,
    information: Float64Array,
    pose_covariance: Float64Array,
    weights: tuple[float, float, float, float],
) -> None:
    """Add the cells and `targets` to `values`. `forward_view` is the camera's at a pan of zero, in the field frame."""
    ball_gain, opponent_gain, pose_gain_rate, teammate_weight = weights
    for cell in range(len(cells_m)):
        x_m, y_m = cells_m[cell, X], cells_m[cell, Y]
        visibility = compute_line_of_sight_factor(forward_view, x_m, y_m, occluders_m, radius_m)
        if not visibility:
            continue
        dx, dy = x_m - forward_view[FOV_X], y_m - forward_view[FOV_Y]
        bin_index = find_bin(math.atan2(dy, dx) - forward_view[FOV_HEADING])
        gain = ball_gain * probabilities[BALL_LAYER, cell] + opponent_gain * probabilities[OPPONENT_LAYER, cell]
        unobserved_factor = compute_unobserved_factor(teammate_visibilities, cell, teammate_weight)
        values[bin_index, GAIN] += visibility * unobserved_factor * gain
        # The variance of the pose's error across the cell's lines, times their length.
        xx, yy = information[cell, _INFORMATION_XX], information[cell, _INFORMATION_YY]
        xy = information[cell, _INFORMATION_XY]
        variance = xx * pose_covariance[X, X] + 2 * xy * pose_covariance[X, Y] + yy * pose_covariance[Y, Y]
        variance += (xx * dy * dy - 2 * xy * dx * dy + yy * dx * dx) * pose_covariance[HEADING, HEADING]
        values[bin_index, GAIN_RATE] += visibility * pose_gain_rate * variance
    target_view = forward_view.copy()
    target_view[FOV_NEAR] = 0.0  # The tilt follows a track that comes nearer.
    for target in targets:
        x_m, y_m = target[TARGET_X], target[TARGET_Y]
        weight = compute_line_of_sight_factor(target_view, x_m, y_m, occluders_m, radius_m)
        cell = _find_nearest_cell(cells_m, x_m, y_m)
        weight *= compute_unobserved_factor(teammate_visibilities, cell, teammate_weight)
        bearing_rad = math.atan2(y_m - forward_view[FOV_Y], x_m - forward_view[FOV_X]) - forward_view[FOV_HEADING]
        values[find_bin(bearing_rad), GAIN] += weight * target[TARGET_GAIN]
        values[find_bin(bearing_rad), GAIN_RATE] += weight * target[TARGET_GAIN_RATE]


@kernel("void(f8[::1], f8, f8, f8)")
def mark_bearings_observed(observed_s: Float64Array, time_s: float, heading_rad: float, half_angle_rad: float) -> None:
    """Write `time_s` to each bin of `observed_s` that is within `half_angle_rad` of `heading_rad`."""
    half_bin_count = min(int(half_angle_rad / BIN_WIDTH_RAD), BIN_COUNT // 2)
    for offset in range(-half_bin_count, half_bin_count + 1):
        observed_s[(find_bin(heading_rad) + offset) % BIN_COUNT] = time_s


@kernel("f8[:, ::1](f8[::1], f8, f8, f8)")
def make_age_values(observed_s: Float64Array, time_s: float, heading_rad: float, gain_per_s: float) -> Float64Array:
    """Return values whose gain grows with the time since each bearing was seen, for a robot with `heading_rad`."""
    values = np.zeros((BIN_COUNT, VALUE_SIZE))
    for bin_index in range(BIN_COUNT):
        age_s = time_s - observed_s[find_bin(get_bin_bearing_rad(bin_index) + heading_rad)]
        values[bin_index, GAIN] = min(age_s, _MAX_BEARING_AGE_S) * gain_per_s / BIN_COUNT
    return values
