"""Estimation of the field's color from a single image, and the test of a pixel against it.

For a pixel (B, G, R), the chroma vector is x = 0.866 (R - B), y = G - (R + B) / 2, the intensity is B + G + R, and the
chromaticity is the chroma divided by the intensity. The field color is the mean of the dominant mode in a histogram of
the hues of green pixels. If there is no such mode and most of the image is gray, it is the mean of the gray pixels, and
the field is segmented by intensity. All thresholds were chosen by hand.
"""

import math

import numpy as np

from pitchsense.common.array_types import Float64Array, UInt8Array
from pitchsense.common.jit import inline_kernel, kernel

type FieldColor = tuple[float, float, float, float]
FIELD_COLOR_TYPE = "UniTuple(f8, 4)"
# The elements of a FieldColor. The intensity is a geometric mean, and is 0 if no field color was found.
COLOR_CHROMA_Y, COLOR_CHROMA_X, COLOR_GREENNESS, COLOR_INTENSITY = range(4)
BLUE, GREEN, RED = range(3)
MIN_FIELD_FRACTION = 0.04  # An image with a smaller fraction of field color shows no field.

_SIN_60_DEG = 0.866
_INTENSITY_OFFSET = 12.0  # Added to each denominator, so that the noise of black pixels has no chromaticity.
_MIN_GREENNESS = 0.035  # A field that is closer to gray is segmented by intensity.
_MIN_GREEN_TO_BLUE_RATIO = 0.8
_MAX_GRAY_CHROMATICITY, _MIN_GRAY_INTENSITY, _MIN_GRAY_FRACTION = 0.1, 3 * _INTENSITY_OFFSET, 0.5
_BLUISH_VOTE = 0.2
# A field pixel has at least these fractions of the field's saturation and greenness,
_MIN_SATURATION_RATIO, _MIN_GREENNESS_RATIO = 0.3, 0.25
_MAX_HUE_TANGENT = 0.75  # and a hue within 37 degrees of the field's.
_HUE_BIN_COUNT = 24
_GRAY_BIN = _HUE_BIN_COUNT
# The histogram's columns: weighted sums of the four elements of a FieldColor, then these.
_BIN_WEIGHT, _BIN_VOTES, _BIN_COLUMN_COUNT = range(COLOR_INTENSITY + 1, COLOR_INTENSITY + 4)


@inline_kernel
def compute_greenness(green: float, red: float) -> float:
    """Blue is excluded: it is high on a teal field, and absent from a white line under orange light."""
    return (green - red) / (green + red + _INTENSITY_OFFSET)


@inline_kernel
def is_chromatic(color: FieldColor) -> bool:
    return color[COLOR_GREENNESS] >= _MIN_GREENNESS


@inline_kernel
def matches_field_color(blue: float, green: float, red: float, color: FieldColor) -> bool:
    """Return whether a pixel of any intensity has the field's hue, and is not much less saturated."""
    field_y, field_x = np.float32(color[COLOR_CHROMA_Y]), np.float32(color[COLOR_CHROMA_X])
    intensity = blue + green + red + np.float32(_INTENSITY_OFFSET)
    x, y = np.float32(_SIN_60_DEG) * (red - blue), green - np.float32(0.5) * (red + blue)
    dot, cross = x * field_x + y * field_y, abs(x * field_y - y * field_x)
    saturation_margin = dot - np.float32(_MIN_SATURATION_RATIO) * (field_y * field_y + field_x * field_x) * intensity
    hue_margin = np.float32(_MAX_HUE_TANGENT) * dot - cross
    greenness_margin = green - red - np.float32(_MIN_GREENNESS_RATIO * color[COLOR_GREENNESS]) * (green + red)
    return bool(min(saturation_margin, hue_margin, greenness_margin) > np.float32(0))


@inline_kernel
def _is_gray(blue: float, green: float, red: float, chromaticity: float) -> bool:
    """Warm light can make a dull green field redder than it is green, but does not make it magenta."""
    return chromaticity < _MAX_GRAY_CHROMATICITY and 2 * green >= min(2 * red, red + blue)


@kernel(f"{FIELD_COLOR_TYPE}(u1[:, :, ::1], i8, f8[::1])")
def estimate_field_color(bgr: UInt8Array, step_px: int, boundary_rows: Float64Array) -> FieldColor:
    """Return the field color from pixels sampled every `step_px`.

    Upper rows and bluish pixels have less weight, so that a hall in daylight does not dominate a narrow strip of field.
    Unless `boundary_rows` is empty, only pixels below it count.
    """
    has_boundary = len(boundary_rows) > 0
    histogram, total_weight = np.zeros((_GRAY_BIN + 1, _BIN_COLUMN_COUNT)), 0.0
    for v in range(step_px // 2, len(bgr), step_px):
        weight = v / len(bgr)
        for u in range(step_px // 2, bgr.shape[1], step_px):
            if has_boundary and v < boundary_rows[u]:
                continue
            blue, green, red = float(bgr[v, u, BLUE]), float(bgr[v, u, GREEN]), float(bgr[v, u, RED])
            intensity = blue + green + red + _INTENSITY_OFFSET
            x, y = _SIN_60_DEG * (red - blue) / intensity, (green - 0.5 * (red + blue)) / intensity
            total_weight += weight
            if compute_greenness(green, red) >= _MIN_GREENNESS and green > _MIN_GREEN_TO_BLUE_RATIO * blue:
                hue = min(max(int(_HUE_BIN_COUNT * (0.5 + 0.5 * x / (abs(x) + abs(y)))), 1), _HUE_BIN_COUNT - 2)
            elif intensity > _MIN_GRAY_INTENSITY and _is_gray(blue, green, red, abs(x) + abs(y)):
                hue = _GRAY_BIN
            else:
                continue
            histogram[hue, COLOR_CHROMA_Y] += weight * y
            histogram[hue, COLOR_CHROMA_X] += weight * x
            histogram[hue, COLOR_GREENNESS] += weight * compute_greenness(green, red)
            histogram[hue, COLOR_INTENSITY] += weight * math.log(intensity - _INTENSITY_OFFSET)
            histogram[hue, _BIN_WEIGHT] += weight
            histogram[hue, _BIN_VOTES] += weight * (_BLUISH_VOTE if blue > green else 1.0)
    first_bin, last_bin, best_votes = _GRAY_BIN, _GRAY_BIN, 0.0
    for hue in range(1, _HUE_BIN_COUNT - 1):  # The mode is the best group of three adjacent bins.
        weight = histogram[hue - 1, _BIN_WEIGHT] + histogram[hue, _BIN_WEIGHT] + histogram[hue + 1, _BIN_WEIGHT]
        votes = histogram[hue - 1, _BIN_VOTES] + histogram[hue, _BIN_VOTES] + histogram[hue + 1, _BIN_VOTES]
        if votes > best_votes and weight > MIN_FIELD_FRACTION * total_weight:
            first_bin, last_bin, best_votes = hue - 1, hue + 1, votes
    if best_votes == 0 and histogram[_GRAY_BIN, _BIN_WEIGHT] <= _MIN_GRAY_FRACTION * total_weight:
        return 0.0, 0.0, 0.0, 0.0
    sums = histogram[first_bin]
    for hue in range(first_bin + 1, last_bin + 1):
        for column in range(_BIN_VOTES):
            sums[column] += histogram[hue, column]
    return (
        sums[COLOR_CHROMA_Y] / sums[_BIN_WEIGHT],
        sums[COLOR_CHROMA_X] / sums[_BIN_WEIGHT],
        sums[COLOR_GREENNESS] / sums[_BIN_WEIGHT],
        math.exp(sums[COLOR_INTENSITY] / sums[_BIN_WEIGHT]),
    )
