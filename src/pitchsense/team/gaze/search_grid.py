"""A grid over the field with the probability of the ball, and of an opponent that has no track, in each cell.

Each layer is a discrete Bayes filter whose only measurement is a miss, as in Koopman's search theory:

    prediction   p <- diffusion of p to the four neighbouring cells, mixed with the uniform distribution at a fixed rate
    an image     p <- p (1 - _MAX_DETECTION_PROBABILITY V), normalized, for the cell's visibility V in that image

A detected ball replaces its layer. The mixing stands for a ball that is carried away. The constants are chosen by hand.
"""

import math

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.geometry.field_model import Field
from pitchsense.geometry.field_of_view import FOV_FAR, FOV_HALF_ANGLE, FOV_HEADING, FOV_NEAR, FOV_X, FOV_Y
from pitchsense.geometry.measurement_model import X, Y

BALL_LAYER, OPPONENT_LAYER, _LAYER_COUNT = range(3)

_CELL_COUNT = 216  # Approximately, on any field: cells of 0.5 m on one of 9 x 6 m.
_MAX_DETECTION_PROBABILITY = 0.5  # Low, because the misses of consecutive images are correlated.
_DIFFUSION_M2PS, _MIXING_RATES_PER_S = (0.15, 0.05), (0.03, 0.1)  # By layer.
_MAX_DIFFUSION_FRACTION = 0.2  # To each neighbour in one step. Above a quarter, a probability could become negative.
_BALL_OUTLIER_PROBABILITY = 0.02
_OCCLUSION_FACTOR = 0.15


class SearchGrid:
    def __init__(self, field: Field, robot_radius_m: float) -> None:
        half_length_m, half_width_m = field.half_size_m
        self.cell_size_m = math.sqrt(4 * half_length_m * half_width_m / _CELL_COUNT)
        x_m, y_m = (self._list_cell_centres_m(half_size_m) for half_size_m in field.half_size_m)
        self.cells_m = np.stack(np.meshgrid(x_m, y_m, indexing="ij"), axis=-1).reshape(-1, 2)
        self.probabilities = np.full((_LAYER_COUNT, len(self.cells_m)), 1 / len(self.cells_m))
        self._layers = self.probabilities.reshape(_LAYER_COUNT, len(x_m), len(y_m))
        self._robot_radius_m = robot_radius_m

    def predict_layers(self, elapsed_s: float) -> None:
        _predict_layers(self._layers, elapsed_s, self.cell_size_m)

    def compute_visibilities(
        self, field_of_view: Float64Array, occluders_m: Float64Array, coverage: float = 1.0
    ) -> Float64Array:
        """Return V for each cell. `coverage` is the fraction of `field_of_view`, in the field frame, that was seen."""
        visibilities = np.empty(len(self.cells_m))
        _fill_visibilities(visibilities, self.cells_m, field_of_view, occluders_m, self._robot_radius_m, coverage)
        return visibilities

    def apply_miss(self, visibilities: Float64Array) -> None:
        _apply_miss(self.probabilities, visibilities)

    def set_ball_position(self, x_m: float, y_m: float, sd_m: float) -> None:
        _fill_gaussian(self.probabilities[BALL_LAYER], self.cells_m, x_m, y_m, math.hypot(sd_m, self.cell_size_m / 2))

    def _list_cell_centres_m(self, half_size_m: float) -> Float64Array:
        count = max(round(2 * half_size_m / self.cell_size_m), 1)
        centres_m: Float64Array = half_size_m * ((2 * np.arange(count) + 1.0) / count - 1)
        return centres_m


@inline_kernel
def compute_line_of_sight_factor(
    field_of_view: Float64Array, x_m: float, y_m: float, occluders_m: Float64Array, radius_m: float
) -> float:
    """Return the visibility of (x_m, y_m) if the camera faced it: it falls with range, and behind an occluder."""
    dx, dy = x_m - field_of_view[FOV_X], y_m - field_of_view[FOV_Y]
    range_m = math.sqrt(dx * dx + dy * dy)
    if not field_of_view[FOV_NEAR] <= range_m < field_of_view[FOV_FAR]:
        return 0.0
    factor = 1 - (range_m / field_of_view[FOV_FAR]) ** 3
    for index in range(len(occluders_m)):
        occluder_dx = occluders_m[index, X] - field_of_view[FOV_X]
        occluder_dy = occluders_m[index, Y] - field_of_view[FOV_Y]
        along_ray_m2, across_ray_m2 = occluder_dx * dx + occluder_dy * dy, occluder_dx * dy - occluder_dy * dx
        is_between = radius_m * range_m < along_ray_m2 < (range_m - radius_m) * range_m
        if is_between and abs(across_ray_m2) < radius_m * range_m:
            return float(factor * _OCCLUSION_FACTOR)
    return float(factor)


@kernel("void(f8[::1], f8[:, ::1], f8[::1], f8[:, ::1], f8, f8)")
def _fill_visibilities(
    visibilities: Float64Array,
    cells_m: Float64Array,
    field_of_view: Float64Array,
    occluders_m: Float64Array,
    radius_m: float,
    coverage: float,
) -> None:
    cos, sin = math.cos(field_of_view[FOV_HEADING]), math.sin(field_of_view[FOV_HEADING])
    min_cosine = math.cos(min(field_of_view[FOV_HALF_ANGLE], math.pi))
    for cell in range(len(cells_m)):
        x_m, y_m = cells_m[cell, X], cells_m[cell, Y]
        dx, dy = x_m - field_of_view[FOV_X], y_m - field_of_view[FOV_Y]
        visibilities[cell] = 0.0
        if cos * dx + sin * dy >= min_cosine * math.sqrt(dx * dx + dy * dy):
            visibilities[cell] = coverage * compute_line_of_sight_factor(field_of_view, x_m, y_m, occluders_m, radius_m)


@kernel("void(f8[:, :, ::1], f8, f8)")
def _predict_layers(layers: Float64Array, elapsed_s: float, cell_size_m: float) -> None:
    _, row_count, column_count = layers.shape
    for layer in range(_LAYER_COUNT):
        fraction = min(_DIFFUSION_M2PS[layer] * elapsed_s / cell_size_m**2, _MAX_DIFFUSION_FRACTION)
        decay_factor, previous = math.exp(-_MIXING_RATES_PER_S[layer] * elapsed_s), layers[layer].copy()
        for row in range(row_count):
            for column in range(column_count):
                neighbour_sum = previous[max(row - 1, 0), column] + previous[min(row + 1, row_count - 1), column]
                neighbour_sum += previous[row, max(column - 1, 0)] + previous[row, min(column + 1, column_count - 1)]
                diffused = (1 - 4 * fraction) * previous[row, column] + fraction * neighbour_sum
                layers[layer, row, column] = decay_factor * diffused + (1 - decay_factor) / previous.size


@kernel("void(f8[:, ::1], f8[::1])")
def _apply_miss(probabilities: Float64Array, visibilities: Float64Array) -> None:
    for layer in range(_LAYER_COUNT):
        total = 0.0
        for cell in range(len(visibilities)):
            probabilities[layer, cell] *= 1 - _MAX_DETECTION_PROBABILITY * visibilities[cell]
            total += probabilities[layer, cell]
        for cell in range(len(visibilities)):
            probabilities[layer, cell] /= total


@kernel("void(f8[::1], f8[:, ::1], f8, f8, f8)")
def _fill_gaussian(probabilities: Float64Array, cells_m: Float64Array, x_m: float, y_m: float, sd_m: float) -> None:
    """Write a normalized mixture of an isotropic Gaussian and the uniform distribution."""
    total = 1e-300  # Not zero, for a mean that is far outside the field.
    for cell in range(len(cells_m)):
        probabilities[cell] = math.exp(-((cells_m[cell, X] - x_m) ** 2 + (cells_m[cell, Y] - y_m) ** 2) / (2 * sd_m**2))
        total += probabilities[cell]
    for cell in range(len(cells_m)):
        gaussian = (1 - _BALL_OUTLIER_PROBABILITY) * probabilities[cell] / total
        probabilities[cell] = gaussian + _BALL_OUTLIER_PROBABILITY / len(cells_m)
