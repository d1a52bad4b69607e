"""Negative information: a pose is less likely if it has much more line in view than the detected points cover.

If N line points fall uniformly on the visible length l of line, their likelihood is proportional to l^-N. The log
likelihood is taken as -_LIKELIHOOD_EXPONENT N log((l + _MIN_LENGTH_M) / _NOMINAL_LENGTH_M).
"""

import math

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.jit import kernel
from pitchsense.geometry.field_model import Field
from pitchsense.geometry.field_of_view import FOV_HALF_ANGLE, FOV_HEADING, FOV_NEAR, FOV_X, FOV_Y
from pitchsense.geometry.gaussian2d import POINT_X, POINT_Y, rotate_vector
from pitchsense.geometry.measurement_model import HEADING, X, Y
from pitchsense.localization.measurements import LINE_POINT, MEASUREMENT_CLASS

_SAMPLE_X, _SAMPLE_Y, _SAMPLE_LENGTH, _SAMPLE_SIZE = range(4)

# All chosen by hand.
_SAMPLE_SPACING_M = 0.2
_LIKELIHOOD_EXPONENT = 0.5  # Below 1, because lines may be occluded.
_MIN_LENGTH_M, _NOMINAL_LENGTH_M = 1.0, 6.0
_POINTS_PER_RANGE_OUTLIER = 8  # The detection range is that of the farthest point after dropping one in this many.


class LineVisibility:
    def __init__(self, field: Field) -> None:
        samples = []
        for start, end in field.strokes:
            length_m = math.dist(start, end)
            count = math.ceil(length_m / _SAMPLE_SPACING_M)
            samples += [(*(start + (end - start) * (index + 0.5) / count), length_m / count) for index in range(count)]
        self._samples = np.array(samples).reshape(-1, _SAMPLE_SIZE)

    def compute_log_likelihoods(
        self, field_of_view: Float64Array, measurements: Float64Array, poses: Float64Array
    ) -> Float64Array:
        """Return the log likelihood of each of `poses` (N, 3)."""
        lines = measurements[measurements[:, MEASUREMENT_CLASS] == LINE_POINT]
        lengths_m = np.zeros(len(poses))
        if len(lines):
            ranges_m = np.hypot(lines[:, POINT_X] - field_of_view[FOV_X], lines[:, POINT_Y] - field_of_view[FOV_Y])
            max_range_m = np.sort(ranges_m)[-1 - len(lines) // _POINTS_PER_RANGE_OUTLIER]
            _fill_visible_lengths(self._samples, field_of_view, max_range_m, poses, lengths_m)
        return -_LIKELIHOOD_EXPONENT * len(lines) * np.log((lengths_m + _MIN_LENGTH_M) / _NOMINAL_LENGTH_M)


@kernel("void(f8[:, ::1], f8[::1], f8, f8[:, ::1], f8[::1])")
def _fill_visible_lengths(
    samples: Float64Array, field_of_view: Float64Array, max_range_m: float, poses: Float64Array, lengths_m: Float64Array
) -> None:
    """Fill `lengths_m` with the length of line that each pose has in `field_of_view` within `max_range_m`."""
    min_cosine = math.cos(field_of_view[FOV_HALF_ANGLE])
    for index in range(len(poses)):
        heading = poses[index, HEADING]
        x, y = rotate_vector(math.cos(heading), math.sin(heading), field_of_view[FOV_X], field_of_view[FOV_Y])
        cos, sin = math.cos(heading + field_of_view[FOV_HEADING]), math.sin(heading + field_of_view[FOV_HEADING])
        length_m = 0.0
        for row in range(len(samples)):
            dx, dy = samples[row, _SAMPLE_X] - poses[index, X] - x, samples[row, _SAMPLE_Y] - poses[index, Y] - y
            range_m = math.sqrt(dx * dx + dy * dy)
            if field_of_view[FOV_NEAR] < range_m < max_range_m and cos * dx + sin * dy > min_cosine * range_m:
                length_m += samples[row, _SAMPLE_LENGTH]
        lengths_m[index] = length_m
