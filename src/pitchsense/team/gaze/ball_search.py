"""The position at which one robot should search for a lost ball.

A cell's value is the ball's probability there, less the part that any robot's head can reach without its body moving.
It is discounted by the time that this robot needs to turn and walk until it sees the cell, and shared with the
teammates by their own discounts. The result is the weighted mean of the cells in the best sector of bearings.
"""

import math

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.geometry.field_of_view import FOV_FAR, FOV_HALF_ANGLE, FOV_HEADING, FOV_X, FOV_Y
from pitchsense.geometry.measurement_model import X, Y
from pitchsense.team.gaze.bearing_values import compute_unobserved_factor
from pitchsense.team.gaze.pan_selection import BIN_COUNT, find_bin

_HEAD_WEIGHT = 0.8  # The fraction of a fully visible cell's value that one head removes.
_TURN_RATE_RADPS, _HORIZON_S = 1.0, 3.0
_SECTOR_HALF_BINS = 5
_MAX_EXPONENT = 100.0  # Avoids an underflow for a slow robot on a large field.
_RELIABLE_RANGE_FRACTION = 0.6  # Of the maximum range.
_WEIGHT, _WEIGHTED_X, _WEIGHTED_Y, _MOMENT_SIZE = range(4)


@inline_kernel
def _compute_discount(reach: Float64Array, x_m: float, y_m: float, speed_mps: float) -> float:
    dx, dy = x_m - reach[FOV_X], y_m - reach[FOV_Y]
    bearing_rad = abs((math.atan2(dy, dx) - reach[FOV_HEADING] + math.pi) % math.tau - math.pi)
    turn_rad = max(bearing_rad - reach[FOV_HALF_ANGLE], 0.0)
    walk_m = max(math.sqrt(dx * dx + dy * dy) - _RELIABLE_RANGE_FRACTION * reach[FOV_FAR], 0.0)
    return math.exp(-min((turn_rad / _TURN_RATE_RADPS + walk_m / speed_mps) / _HORIZON_S, _MAX_EXPONENT))


@kernel("UniTuple(f8, 2)(f8[:, ::1], f8[::1], f8[:, ::1], f8[:, ::1], f8)")
def select_search_position(
    cells_m: Float64Array,
    probabilities: Float64Array,
    reaches: Float64Array,
    visibilities: Float64Array,
    speed_mps: float,
) -> tuple[float, float]:
    """Return x and y. `reaches` has the sector that each robot's head can cover, this robot's first.

    `visibilities` has a row for each of them.
    """
    reach, moments = reaches[0], np.zeros((BIN_COUNT, _MOMENT_SIZE))
    for cell in range(len(cells_m)):
        x_m, y_m = cells_m[cell, X], cells_m[cell, Y]
        discount = total_discount = _compute_discount(reach, x_m, y_m, speed_mps)
        for index in range(1, len(reaches)):
            total_discount += _compute_discount(reaches[index], x_m, y_m, speed_mps)
        weight = probabilities[cell] * discount * discount / total_discount
        weight *= compute_unobserved_factor(visibilities, cell, _HEAD_WEIGHT)
        bin_index = find_bin(math.atan2(y_m - reach[FOV_Y], x_m - reach[FOV_X]))
        moments[bin_index, _WEIGHT] += weight
        moments[bin_index, _WEIGHTED_X] += weight * x_m
        moments[bin_index, _WEIGHTED_Y] += weight * y_m
    best_weight, best_position_m = 0.0, (0.0, 0.0)
    for centre in range(BIN_COUNT):
        weight = weighted_x = weighted_y = 0.0
        for offset in range(-_SECTOR_HALF_BINS, _SECTOR_HALF_BINS + 1):
            row = moments[(centre + offset) % BIN_COUNT]
            weight, weighted_x = weight + row[_WEIGHT], weighted_x + row[_WEIGHTED_X]
            weighted_y += row[_WEIGHTED_Y]
        if weight > best_weight:
            best_weight, best_position_m = weight, (weighted_x / weight, weighted_y / weight)
    return best_position_m
