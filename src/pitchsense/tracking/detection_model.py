"""The tracker's sensor model: the detection probability P_D, and the density of clutter.

    P_D = max_detection_probability * P(in the field of view) * 2^-(range / half range)^2 * (occlusion factor)

Clutter is Poisson: uniform, plus a Gaussian on each static source that the detector confuses with the object. The
uniform density is multiplied by _REPEATED_CLUTTER_FACTOR^(hit count - 1) for a detection that several images show.
"""

import math
from typing import NamedTuple

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.geometry.field_of_view import FOV_X, FOV_Y, compute_visibility_probability
from pitchsense.geometry.gaussian2d import (
    POINT_COV_XY,
    POINT_VAR_X,
    POINT_VAR_Y,
    POINT_X,
    POINT_Y,
    compute_gated_density,
)
from pitchsense.tracking.track_state import CLUTTER_DENSITY, MODE_SIZE, REPORTING_PLAYER_ID, VAR_X, VAR_Y, X, Y
from pitchsense.types.detections import AGE_S, HIT_COUNT

_OCCLUSION_FACTOR = 0.05  # On P_D. It is above zero because the occluder's position is an estimate too.
_SELF_RADII = 0.5  # An occluder this near the track, in robot radii, is the track itself.
_OCCLUDER_HALF_WIDTH_RADII = 1.3
_MAX_OCCLUSION_MARGIN_M = 0.2  # The track's deviation widens an occluder, by this much at most.
_REPEATED_CLUTTER_FACTOR = 0.03  # On the clutter density, for each further image that was merged into a detection.
_CLUTTER_SOURCE_GATE = 25.0  # A squared Mahalanobis distance.


class AssociationParams(NamedTuple):
    """The part of TrackerParams that a scan's kernels need."""

    max_detection_probability: float
    detection_half_range_m: float
    birth_density_per_m2: float
    gate_mahalanobis_squared: float
    min_log_weight_ratio: float
    robot_radius_m: float


ASSOCIATION_PARAMS_TYPE = f"UniTuple(f8, {len(AssociationParams._fields)})"


@inline_kernel
def compute_detection_probability(
    estimate: Float64Array, field_of_view: Float64Array, occluders_m: Float64Array, params: AssociationParams
) -> float:
    """Return P_D for a track's combined `estimate`. All arguments are in one frame."""
    sd_m, radius_m = math.sqrt((estimate[VAR_X] + estimate[VAR_Y]) / 2), params.robot_radius_m
    probability = params.max_detection_probability * compute_visibility_probability(
        field_of_view, estimate[X], estimate[Y], sd_m
    )
    if probability == 0:
        return 0.0
    dx, dy = estimate[X] - field_of_view[FOV_X], estimate[Y] - field_of_view[FOV_Y]
    range_m = math.sqrt(dx * dx + dy * dy)
    for index in range(len(occluders_m)):
        x_m, y_m = occluders_m[index, X], occluders_m[index, Y]
        occluder_dx, occluder_dy = x_m - field_of_view[FOV_X], y_m - field_of_view[FOV_Y]
        along_ray_m = (occluder_dx * dx + occluder_dy * dy) / range_m
        across_ray_m = abs(occluder_dx * dy - occluder_dy * dx) / range_m
        is_self = (x_m - estimate[X]) ** 2 + (y_m - estimate[Y]) ** 2 < _SELF_RADII**2 * radius_m**2
        is_between = radius_m < along_ray_m < range_m + radius_m / 2
        margin_m = min(sd_m, _MAX_OCCLUSION_MARGIN_M) * along_ray_m / range_m
        if is_between and not is_self and across_ray_m < _OCCLUDER_HALF_WIDTH_RADII * radius_m + margin_m:
            probability *= _OCCLUSION_FACTOR
            break
    return probability * math.exp(-math.log(2.0) * (range_m / params.detection_half_range_m) ** 2)


@kernel("i8(f8[:, ::1], f8, f8[:, ::1], UniTuple(f8, 2), UniTuple(f8, 2), f8[:, ::1], i8)")
def append_valid_detections(
    detections: Float64Array,
    delay_s: float,
    clutter_sources: Float64Array,
    limits_m: tuple[float, float],
    clutter_model: tuple[float, float],
    scan: Float64Array,
    row_count: int,
) -> int:
    """Append to `scan` the valid detections within `limits_m` of the origin, `delay_s` older and with their clutter.

    `clutter_model` is the uniform density, and the probability that a source is detected. Returns the new row count.
    """
    (max_x_m, max_y_m), (uniform_density, confusion_probability) = limits_m, clutter_model
    for detection in detections:
        x_m, y_m = detection[POINT_X], detection[POINT_Y]
        var_x, cov_xy, var_y = detection[POINT_VAR_X], detection[POINT_COV_XY], detection[POINT_VAR_Y]
        is_valid = var_x > 0 and var_x * var_y > cov_xy * cov_xy and detection[AGE_S] >= 0 and detection[HIT_COUNT] >= 1
        if row_count < len(scan) and is_valid and abs(x_m) <= max_x_m and abs(y_m) <= max_y_m:
            for column in range(CLUTTER_DENSITY):
                scan[row_count, column] = detection[column]
            scan[row_count, AGE_S] += delay_s
            density = uniform_density * _REPEATED_CLUTTER_FACTOR ** (detection[HIT_COUNT] - 1)
            for source in clutter_sources:
                dx, dy = x_m - source[POINT_X], y_m - source[POINT_Y]
                offset = dx, dy, var_x + source[POINT_VAR_X], cov_xy + source[POINT_COV_XY], var_y + source[POINT_VAR_Y]
                density += confusion_probability * compute_gated_density(offset, _CLUTTER_SOURCE_GATE)
            scan[row_count, CLUTTER_DENSITY], scan[row_count, REPORTING_PLAYER_ID] = density, 0.0
            row_count += 1
    return row_count


@kernel(f"f8[::1](f8[:, ::1], f8, f8[::1], f8[:, ::1], {ASSOCIATION_PARAMS_TYPE})")
def compute_detection_probabilities(
    positions_m: Float64Array,
    sd_m: float,
    field_of_view: Float64Array,
    occluders_m: Float64Array,
    param_values: tuple[float, ...],
) -> Float64Array:
    """Return P_D for an object at each of `positions_m`, which have the deviation `sd_m`."""
    params, estimate, probabilities = AssociationParams(*param_values), np.zeros(MODE_SIZE), np.empty(len(positions_m))
    estimate[VAR_X] = estimate[VAR_Y] = sd_m**2
    for index in range(len(positions_m)):
        estimate[X], estimate[Y] = positions_m[index, X], positions_m[index, Y]
        probabilities[index] = compute_detection_probability(estimate, field_of_view, occluders_m, params)
    return probabilities
