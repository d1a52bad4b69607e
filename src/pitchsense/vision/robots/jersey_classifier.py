"""The probability that a robot is a teammate, from the color of its torso. Named colors need no calibration.

Each pixel has a fuzzy membership in each named color, by its hue, its saturation, and its value relative to the box's
brightest pixel. A color's excess is its mean membership on the torso, minus the larger of a baseline and its mean
membership on the legs: a color that the legs have too is that of the light or of the body. With the largest excess a
among the team's colors and b among the opponents', and n = _NOISE_FRACTION:

    P(teammate) = (a^2 + n^2) / (a^2 + b^2 + 2 n^2)

All constants were chosen by hand.
"""

from collections.abc import Sequence
from typing import Literal, get_args

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array, UInt8Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.types.percepts import BOX_HEIGHT, BOX_TOP, BOX_WIDTH
from pitchsense.vision.common.image_pyramid import ImagePyramid
from pitchsense.vision.common.patches import extract_box_patches

type JerseyColor = Literal[
    "red", "orange", "yellow", "green", "cyan", "blue", "purple", "magenta", "brown", "black", "gray", "white"
]

_COLOR_NAMES = get_args(JerseyColor.__value__)
_HUES_DEG = np.array([355, 24, 56, 135, 185, 220, 272, 318, 22])  # Of the chromatic colors, which come first.
_HUE_SDS_DEG = np.array([16, 13, 15, 32, 20, 22, 22, 22, 18])
# The mean membership of each color on a torso without a jersey, due to the body, its joints and the field behind it.
_BASELINE_FRACTIONS = np.array([0.02, 0.02, 0.02, 0.15, 0.04, 0.02, 0.02, 0.02, 0.04, 0.15, 0.3, 0.3])
_NOISE_FRACTION = 0.04
_MIN_PROBABILITY, _MAX_PROBABILITY = 0.02, 0.98

_HUE, _SATURATION, _VALUE = range(3)
_HUE_BIN_COUNT, _LEVEL_BIN_COUNT = 60, 8  # The second is for both saturation and value.
_HUE_BIN_WIDTH, _SATURATION_BIN_WIDTH = 180 // _HUE_BIN_COUNT, 256 // _LEVEL_BIN_COUNT  # In OpenCV's uint8 units.
# Linear ramps from 0 to 1, as their start and width: chromatic by saturation and by value, and dark by falling value.
_SATURATION_RAMP, _VALUE_RAMP, _DARKNESS_RAMP = (0.25, 0.25), (0.12, 0.15), (0.75, -0.25)
_DARK_ORANGE_ATTENUATION = 0.8  # Dark orange is mostly brown.
_ACHROMATIC_VALUES = 0.3, 0.45, 0.68, 0.82  # The breakpoints of the memberships in black, gray and white.

_PATCH_PX = 16
# Regions of the patch: top, bottom, left, right.
_TORSO, _LEGS, _FALLEN_TORSO = (3, 8, 5, 11), (11, 15, 5, 11), (4, 12, 3, 13)
_FALLEN_ASPECT_RATIO = 1.3
# A box within this fraction of its height of the image's top has lost its head, so the torso lies higher in it.
_TRUNCATION_MARGIN, _TRUNCATED_TOP_SHIFT_PX, _TRUNCATED_BOTTOM_SHIFT_PX = 0.05, 3, 2
_TEAMMATES, _OPPONENTS = range(2)


def _apply_ramp(values: Float64Array, start: float, width: float) -> Float64Array:
    return ((values - start) / width).clip(0, 1)


def _build_membership_table() -> AnyArray:
    """Return the membership in each named color, with shape (hue bins, saturation bins, value bins, colors)."""
    shape = _HUE_BIN_COUNT, _LEVEL_BIN_COUNT, _LEVEL_BIN_COUNT
    hue, saturation, value = (np.indices(shape).reshape(3, -1, 1) + 0.5) * np.divide((360, 1, 1), shape)[:, None, None]
    chromaticness = _apply_ramp(saturation, *_SATURATION_RAMP) * _apply_ramp(value, *_VALUE_RAMP)
    chromatic = chromaticness * np.exp(-0.5 * (((hue - _HUES_DEG + 180) % 360 - 180) / _HUE_SDS_DEG) ** 2)
    darkness = _apply_ramp(value, *_DARKNESS_RAMP).ravel()
    chromatic[:, _COLOR_NAMES.index("orange")] *= 1 - _DARK_ORANGE_ATTENUATION * darkness
    chromatic[:, _COLOR_NAMES.index("brown")] *= darkness
    achromatic = [np.interp(value, _ACHROMATIC_VALUES, levels) for levels in ((1, 0, 0, 0), (0, 1, 1, 0), (0, 0, 0, 1))]
    return np.hstack((chromatic, (1 - chromaticness) * np.hstack(achromatic))).reshape(*shape, -1)


_MEMBERSHIP_TABLE = _build_membership_table()


class JerseyClassifier:
    def __init__(self, teammate_colors: Sequence[JerseyColor], opponent_colors: Sequence[JerseyColor]) -> None:
        """A team without colors is taken to wear any color that the other team does not."""
        self._has_colors = bool(teammate_colors or opponent_colors)
        teams = (
            teammate_colors or set(_COLOR_NAMES) - set(opponent_colors),
            opponent_colors or set(_COLOR_NAMES) - set(teammate_colors),
        )
        self._color_masks = np.array([[name in colors for name in _COLOR_NAMES] for colors in teams], float)

    def compute_teammate_probabilities(self, pyramid: ImagePyramid, boxes: Float64Array) -> Float64Array:
        """Return P(teammate) for each box in the BGR `pyramid`; 0.5 if neither team has colors."""
        if not (len(boxes) and self._has_colors):
            return np.full(len(boxes), 0.5)
        patches = extract_box_patches(pyramid, boxes, _PATCH_PX, _PATCH_PX)
        hsv: AnyArray = cv2.cvtColor(patches.reshape(-1, _PATCH_PX, 3), cv2.COLOR_BGR2HSV).reshape(patches.shape)
        return _classify_patches(hsv, boxes, _MEMBERSHIP_TABLE, self._color_masks)


@inline_kernel
def _compute_color_fractions(
    hsv: UInt8Array,
    white_level: int,
    region: tuple[int, int, int, int],
    memberships: Float64Array,
    fractions: Float64Array,
) -> None:
    """Write the mean membership in each color over `region` of a patch into `fractions`."""
    top, bottom, left, right = region
    pixel_weight = 1 / ((bottom - top) * (right - left))
    for color in range(len(fractions)):
        fractions[color] = 0
    for y in range(top, bottom):
        for x in range(left, right):
            hue = hsv[y, x, _HUE] // _HUE_BIN_WIDTH % _HUE_BIN_COUNT
            saturation = hsv[y, x, _SATURATION] // _SATURATION_BIN_WIDTH
            value = _LEVEL_BIN_COUNT * hsv[y, x, _VALUE] // white_level
            for color in range(len(fractions)):
                fractions[color] += pixel_weight * memberships[hue, saturation, value, color]


@kernel("f8[::1](u1[:, :, :, ::1], f8[:, ::1], f8[:, :, :, ::1], f8[:, ::1])")
def _classify_patches(
    hsv: UInt8Array, boxes: Float64Array, memberships: Float64Array, color_masks: Float64Array
) -> Float64Array:
    probabilities, color_count = np.empty(len(boxes)), color_masks.shape[1]
    torso_fractions, leg_fractions = np.empty(color_count), np.empty(color_count)
    for i in range(len(boxes)):
        white_level = 1
        for y in range(_PATCH_PX):
            for x in range(_PATCH_PX):
                white_level = max(white_level, hsv[i, y, x, _VALUE] + 1)
        is_fallen = boxes[i, BOX_WIDTH] > _FALLEN_ASPECT_RATIO * boxes[i, BOX_HEIGHT]
        top, bottom, left, right = _FALLEN_TORSO if is_fallen else _TORSO
        if boxes[i, BOX_TOP] < _TRUNCATION_MARGIN * boxes[i, BOX_HEIGHT]:
            top, bottom = top - _TRUNCATED_TOP_SHIFT_PX, bottom - _TRUNCATED_BOTTOM_SHIFT_PX
        _compute_color_fractions(hsv[i], white_level, (top, bottom, left, right), memberships, torso_fractions)
        _compute_color_fractions(hsv[i], white_level, _LEGS, memberships, leg_fractions)
        teammate_excess = opponent_excess = 0.0
        for color in range(color_count):
            excess = torso_fractions[color] - max(
                _BASELINE_FRACTIONS[color], 0.0 if is_fallen else leg_fractions[color]
            )
            teammate_excess = max(teammate_excess, color_masks[_TEAMMATES, color] * excess)
            opponent_excess = max(opponent_excess, color_masks[_OPPONENTS, color] * excess)
        total = teammate_excess**2 + opponent_excess**2 + 2 * _NOISE_FRACTION**2
        probabilities[i] = min(
            max((teammate_excess**2 + _NOISE_FRACTION**2) / total, _MIN_PROBABILITY), _MAX_PROBABILITY
        )
    return probabilities
