"""Gated maximum-likelihood data association of measurements with the map's lines and landmarks, under clutter.

A measurement in the field frame is a point m with the covariance W. Its likelihood ratio L_k is its density if it comes
from the map feature k, over the density of clutter:

    landmark at q          L = N(m - q; 0, W) / LANDMARK_CLUTTER_PER_M2          for landmarks of the same class
    line with normal n     L = N(r; 0, n^T W n) exp(-o^2 / (2 t^T W t)) / LINE_CLUTTER_PER_M

Here r is the signed distance from the line or circle, t the tangent, and o the distance beyond a straight line's end.
L is zero outside the gate. The association probabilities are those of probabilistic data association (PDA; Bar-Shalom
and Tse, 1975): L_k / (1 + sum L) for feature k, and 1 / (1 + sum L) for clutter. A measurement is an *inlier* if
sum L > 1.

Departures from PDA: the roles are swapped, with one measurement and several features; only the most likely feature is
used in the update; and measurements are associated independently, without a joint compatibility test. A corner arc is
matched as a full circle.
"""

import math

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.geometry.field_model import (
    ARC_RADIUS,
    ARC_SIZE,
    ARC_X,
    ARC_Y,
    LANDMARK_CLASS,
    LANDMARK_X,
    LANDMARK_Y,
    SEGMENT_DIRECTION_X,
    SEGMENT_DIRECTION_Y,
    SEGMENT_HALF_LENGTH,
    SEGMENT_X,
    SEGMENT_Y,
    Field,
)
from pitchsense.geometry.gaussian2d import (
    POINT_COV_XY,
    POINT_SIZE,
    POINT_VAR_X,
    POINT_VAR_Y,
    POINT_X,
    POINT_Y,
    compute_gated_density,
    compute_unit_vector,
    rotate_covariance,
    rotate_vector,
)
from pitchsense.geometry.measurement_model import HEADING, X, Y
from pitchsense.localization.measurements import LINE_POINT, MEASUREMENT_CLASS, MEASUREMENT_DIRECTION, SEGMENT_END

# The columns of a match. MATCH_FEATURE is the index of the most likely feature, or -1. For a line, (MATCH_X, MATCH_Y)
# is n and MATCH_RESIDUAL is r; for a landmark they are m - q and 0. The last two are max L and sum L.
MATCH_FEATURE, MATCH_X, MATCH_Y, MATCH_RESIDUAL, MATCH_BEST_RATIO, MATCH_TOTAL_RATIO, MATCH_SIZE = range(7)
type Match = tuple[int, float, float, float, float, float]

# The map as kernels take it. The first three arrays have the SEGMENT_, ARC_ and LANDMARK_ columns of field_model.
MAP_SEGMENTS, MAP_CIRCLES, MAP_LANDMARKS, MAP_SIZE_RAMPS = range(4)
RAMP_START, RAMP_END = range(2)
MAP_TYPE = "UniTuple(f8[:, ::1], 4)"
type FieldMap = tuple[Float64Array, Float64Array, Float64Array, Float64Array]

# All chosen by hand.
LANDMARK_CLUTTER_PER_M2 = 0.02
LINE_CLUTTER_PER_M = 0.05  # Along the normal of a line.
_GATE = 25.0  # A squared Mahalanobis distance: five standard deviations.
_MAX_SEGMENT_SINE = 0.4  # Of the angle between a detected segment and its line.
_MAX_LIKELIHOOD_RATIO = 1e300  # Prevents overflow.
# The start and end of a size ramp: as fractions of the gap between the central markings and those that move with the
# outline, or, on a field of listed segments, of the half size.
_RAMP_GAP_FRACTIONS, _RAMP_HALF_SIZE_FRACTIONS = (0.15, 0.55), (0.6, 0.8)
_MIN_RAMP_GAP_M = 0.1


def make_field_map(field: Field) -> FieldMap:
    centre_circle = np.array([(0.0, 0.0, field.circle_radius_m)] if field.circle_radius_m else []).reshape(-1, ARC_SIZE)
    circles = np.concatenate((centre_circle, field.corner_arcs))
    return field.segments, circles, field.landmark_rows, _make_size_ramps(field)


def _make_size_ramps(field: Field) -> Float64Array:
    """Return, for x and y, the distances from the centre between which the weight of a size error rises from 0 to 1.

    A wrong length or width moves the outline, and the areas with their goal lines, but not the centre circle. On a
    field of listed segments it moves the outermost ones.
    """
    half_length_m, half_width_m = field.half_size_m
    if field.field.segments is not None:
        return np.outer(field.half_size_m, _RAMP_HALF_SIZE_FRACTIONS)
    area_depth_m, area_width_m = np.max([(0.0, 0.0), *field.field.areas.values()], axis=0)
    inner_m = np.array([field.circle_radius_m, max(field.circle_radius_m, area_width_m / 2)])
    gaps_m = np.maximum((half_length_m - area_depth_m, half_width_m) - inner_m, _MIN_RAMP_GAP_M)
    ramps: Float64Array = inner_m[:, None] + np.outer(gaps_m, _RAMP_GAP_FRACTIONS)
    return ramps


@inline_kernel
def _match_line(field_map: FieldMap, point: tuple[float, ...], is_segment_end: bool, direction_rad: float) -> Match:
    """Match `point` with the lines and circles; if `is_segment_end`, only with the lines along `direction_rad`."""
    segments, circles = field_map[MAP_SEGMENTS], field_map[MAP_CIRCLES]
    x, y, var_x, cov_xy, var_y = point
    best_feature, best_nx, best_ny, best_residual, best_ratio, total_ratio = -1, 1.0, 0.0, 0.0, 0.0, 0.0
    for feature in range(len(segments) + (0 if is_segment_end else len(circles))):
        overshoot = 0.0
        if feature < len(segments):
            nx, ny = -segments[feature, SEGMENT_DIRECTION_Y], segments[feature, SEGMENT_DIRECTION_X]
            dx, dy = x - segments[feature, SEGMENT_X], y - segments[feature, SEGMENT_Y]
            residual = nx * dx + ny * dy
            overshoot = max(abs(ny * dx - nx * dy) - segments[feature, SEGMENT_HALF_LENGTH], 0.0)
        else:
            circle = feature - len(segments)
            dx, dy = x - circles[circle, ARC_X], y - circles[circle, ARC_Y]
            nx, ny = compute_unit_vector(dx, dy)
            residual = nx * dx + ny * dy - circles[circle, ARC_RADIUS]
        if residual * residual + overshoot * overshoot > _GATE * (var_x + var_y):  # A cheap bound on the gate.
            continue
        if is_segment_end and abs(nx * math.cos(direction_rad) + ny * math.sin(direction_rad)) > _MAX_SEGMENT_SINE:
            continue
        normal_variance = nx * nx * var_x + 2 * nx * ny * cov_xy + ny * ny * var_y
        tangent_variance = var_x + var_y - normal_variance
        squared_distance = residual * residual / normal_variance + overshoot * overshoot / tangent_variance
        if squared_distance < _GATE:
            ratio = math.exp(-squared_distance / 2) / math.sqrt(math.tau * normal_variance) / LINE_CLUTTER_PER_M
            total_ratio += ratio
            if ratio > best_ratio:
                best_feature, best_nx, best_ny, best_residual, best_ratio = feature, nx, ny, residual, ratio
    return best_feature, best_nx, best_ny, best_residual, best_ratio, total_ratio


@inline_kernel
def _match_landmark(landmarks: Float64Array, point: tuple[float, ...], landmark_class: float) -> Match:
    x, y, var_x, cov_xy, var_y = point
    best_feature, best_dx, best_dy, best_ratio, total_ratio = -1, 0.0, 0.0, 0.0, 0.0
    for feature in range(len(landmarks)):
        if landmarks[feature, LANDMARK_CLASS] == landmark_class:
            dx, dy = x - landmarks[feature, LANDMARK_X], y - landmarks[feature, LANDMARK_Y]
            ratio = compute_gated_density((dx, dy, var_x, cov_xy, var_y), _GATE) / LANDMARK_CLUTTER_PER_M2
            total_ratio += ratio
            if ratio > best_ratio:
                best_feature, best_dx, best_dy, best_ratio = feature, dx, dy, ratio
    return best_feature, best_dx, best_dy, 0.0, best_ratio, total_ratio


@kernel(f"void({MAP_TYPE}, f8[:, ::1], f8[:, ::1], f8, f8[:, ::1])")
def associate_measurements(
    field_map: FieldMap, measurements: Float64Array, points: Float64Array, heading_rad: float, matches: Float64Array
) -> None:
    """Fill a row of `matches` for each measurement. `points` are the measurements in the field frame, as (m, W)."""
    for row in range(len(points)):
        point = (
            points[row, POINT_X],
            points[row, POINT_Y],
            points[row, POINT_VAR_X],
            points[row, POINT_COV_XY],
            points[row, POINT_VAR_Y],
        )
        measurement_class = measurements[row, MEASUREMENT_CLASS]
        if measurement_class <= LINE_POINT:
            direction_rad = heading_rad + measurements[row, MEASUREMENT_DIRECTION]
            match = _match_line(field_map, point, measurement_class == SEGMENT_END, direction_rad)
        else:
            match = _match_landmark(field_map[MAP_LANDMARKS], point, measurement_class)
        (
            matches[row, MATCH_FEATURE],
            matches[row, MATCH_X],
            matches[row, MATCH_Y],
            matches[row, MATCH_RESIDUAL],
            matches[row, MATCH_BEST_RATIO],
            matches[row, MATCH_TOTAL_RATIO],
        ) = match


@kernel(f"void({MAP_TYPE}, f8[:, ::1], f8[:, ::1], f8[::1])")
def score_poses(field_map: FieldMap, measurements: Float64Array, poses: Float64Array, scores: Float64Array) -> None:
    """Fill `scores` with each pose's log likelihood ratio against clutter: log(1 + sum L), summed over measurements."""
    count = len(measurements)
    points, matches = np.empty((count, POINT_SIZE)), np.empty((count, MATCH_SIZE))
    for index in range(len(poses)):
        cos, sin = math.cos(poses[index, HEADING]), math.sin(poses[index, HEADING])
        for row in range(count):
            x, y = rotate_vector(cos, sin, measurements[row, POINT_X], measurements[row, POINT_Y])
            points[row, POINT_X], points[row, POINT_Y] = poses[index, X] + x, poses[index, Y] + y
            points[row, POINT_VAR_X], points[row, POINT_COV_XY], points[row, POINT_VAR_Y] = rotate_covariance(
                cos,
                sin,
                measurements[row, POINT_VAR_X],
                measurements[row, POINT_COV_XY],
                measurements[row, POINT_VAR_Y],
            )
        associate_measurements(field_map, measurements, points, poses[index, HEADING], matches)
        ratio = 1.0
        for row in range(count):
            ratio = min(ratio * (1 + matches[row, MATCH_TOTAL_RATIO]), _MAX_LIKELIHOOD_RATIO)
        scores[index] = math.log(ratio)
