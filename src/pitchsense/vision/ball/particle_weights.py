"""The measurement model of the ball's particle filter: the boosted classifier's score, and roundness.

Let H be the cascade's score after T trees on the pyramid window nearest to a particle, r the rejection threshold of
tree T, and p the rejected-weight factor. T is the cascade's length, or _TREE_COUNT_WITH_VERIFIER at most if the model
has a verifier. The classifier weight is at least _MIN_WEIGHT, and is

    1 + (H - r)              if the window is accepted, H >= r
    p / (1 + r - H)          if tree T rejects it
    p (t + 1) / (10 T)       if an earlier tree rejects it, after it has passed t trees
    _MIN_WEIGHT              if the particle is outside the image or has an implausible size

A weight of at least 1 therefore means an accepted window, and rejected particles are still ordered by their progress.

Roundness is the mean of g_r / (g_r + g_t + c) over 12 points on the circle, where g_r and g_t are the magnitudes of the
radial and the tangential gray difference. Each point contributes less than 1, so that one strong straight edge cannot
score like a circle. All constants were chosen by hand.
"""

import math

import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array, UInt8Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.types.percepts import CIRCLE_RADIUS, CIRCLE_U, CIRCLE_V
from pitchsense.types.sensors import CameraImage
from pitchsense.vision.ball.integral_image import compute_window_contrast
from pitchsense.vision.ball.model import BallModel
from pitchsense.vision.ball.scale_pyramid import (
    LEVEL_DOWNSCALE_FACTOR,
    LEVEL_HEIGHT,
    LEVEL_OFFSET,
    LEVEL_ROW_STRIDE,
    LEVEL_WIDTH,
    LEVELS_PER_OCTAVE,
    MIN_LEVEL_DIAMETER_PX,
    get_scale_pyramid,
)
from pitchsense.vision.ball.soft_cascade import PACKED_CASCADE_TYPE, REJECTED_SCORE, PackedCascade, evaluate_cascade

MIN_ACCEPTED_WEIGHT = 1.0

_MIN_WEIGHT = 1e-9  # Not zero, so that resampling is defined when every particle is implausible.
_TREE_COUNT_WITH_VERIFIER = 16  # Enough to center particles on a ball; the verifier decides whether it is one.
_EARLY_REJECTION_DIVISOR = 10
_NO_LEVEL = -1
_FIRST_ROW, _LAST_ROW = range(2)
_CONTOUR_POINT_COUNT = 12
_CONTOUR_DIRECTIONS = tuple(
    (math.cos(index * math.tau / _CONTOUR_POINT_COUNT), math.sin(index * math.tau / _CONTOUR_POINT_COUNT))
    for index in range(_CONTOUR_POINT_COUNT)
)
_GRADIENT_STEPS_PER_RADIUS = 5
_GRADIENT_NOISE_FLOOR = 8  # c, in gray levels: a contour point in a uniform region scores near 0.


def compute_classifier_weights(
    model: BallModel, image: CameraImage, circles: Float64Array, is_plausible: AnyArray, rejected_weight_factor: float
) -> Float64Array:
    """Return the classifier weight of each row of `circles`, whose first columns are u, v and radius (px)."""
    pyramid, cascade = get_scale_pyramid(image, model.metadata.window), model.cascade
    level_indices, row_ranges_px = _assign_levels(circles, is_plausible, len(pyramid.levels))
    for level, (top_px, bottom_px) in enumerate(row_ranges_px.tolist()):
        if top_px <= bottom_px:
            pyramid.build_level(level, top_px, bottom_px)
    return _classify_windows(
        pyramid.pack_cascade(cascade),
        min(_TREE_COUNT_WITH_VERIFIER, len(cascade)) if model.verifier else len(cascade),
        pyramid.integrals,
        pyramid.levels,
        pyramid.window.side_px,
        pyramid.use_deviation,
        circles,
        level_indices,
        rejected_weight_factor,
    )


@kernel("Tuple((i8[::1], f8[:, ::1]))(f8[:, ::1], b1[::1], i8)")
def _assign_levels(circles: Float64Array, is_plausible: AnyArray, level_count: int) -> tuple[AnyArray, Float64Array]:
    """Return the nearest level of each circle, and the first and the last image row of each level's circles."""
    level_indices, row_ranges_px = np.empty(len(circles), np.int64), np.empty((level_count, 2))
    for level in range(level_count):
        row_ranges_px[level, _FIRST_ROW], row_ranges_px[level, _LAST_ROW] = math.inf, -math.inf
    for i in range(len(circles)):
        level = round(LEVELS_PER_OCTAVE * math.log2(max(circles[i, CIRCLE_RADIUS] * (2 / MIN_LEVEL_DIAMETER_PX), 1.0)))
        level_indices[i] = level if is_plausible[i] and 0 <= level < level_count else _NO_LEVEL
        if level_indices[i] != _NO_LEVEL:
            row_ranges_px[level, _FIRST_ROW] = min(row_ranges_px[level, _FIRST_ROW], circles[i, CIRCLE_V])
            row_ranges_px[level, _LAST_ROW] = max(row_ranges_px[level, _LAST_ROW], circles[i, CIRCLE_V])
    return level_indices, row_ranges_px


@kernel(f"f8[::1]({PACKED_CASCADE_TYPE}, i8, u2[:, ::1], f8[:, ::1], i8, b1, f8[:, ::1], i8[::1], f8)")
def _classify_windows(
    cascade: PackedCascade,
    tree_count: int,
    integrals: AnyArray,
    levels: Float64Array,
    side: int,
    use_deviation: bool,
    circles: Float64Array,
    level_indices: AnyArray,
    rejected_weight_factor: float,
) -> Float64Array:
    _, _, _, _, rejection_thresholds, _, _ = cascade
    weights, flat_integrals = np.empty(len(circles)), integrals.ravel()
    parity, threshold = side % 2, rejection_thresholds[tree_count - 1]
    for i in range(len(circles)):
        weights[i], level = _MIN_WEIGHT, level_indices[i]
        if level < 0:
            continue
        x = (circles[i, CIRCLE_U] + 0.5) / levels[level, LEVEL_DOWNSCALE_FACTOR] + (1 - parity) / 2
        y = (circles[i, CIRCLE_V] + 0.5) / levels[level, LEVEL_DOWNSCALE_FACTOR] + (1 - parity) / 2
        if 0 <= x < levels[level, LEVEL_WIDTH] + 1 - parity and 0 <= y < levels[level, LEVEL_HEIGHT] + 1 - parity:
            row_stride = int(levels[level, LEVEL_ROW_STRIDE])
            corner = int(levels[level, LEVEL_OFFSET]) + int(y) * row_stride + int(x)
            contrast = compute_window_contrast(
                flat_integrals, corner, integrals.shape[1], row_stride, side, use_deviation
            )
            score = evaluate_cascade(cascade, level, flat_integrals, corner, contrast, 0, tree_count, 0.0)
            if score >= threshold:
                weights[i] = MIN_ACCEPTED_WEIGHT + score - threshold
            elif score > REJECTED_SCORE / 2:  # The last tree rejected it.
                weights[i] = rejected_weight_factor / (1 + threshold - score)
            else:
                passed_count = score - REJECTED_SCORE
                weights[i] = rejected_weight_factor * (passed_count + 1) / tree_count / _EARLY_REJECTION_DIVISOR
            weights[i] = max(weights[i], _MIN_WEIGHT)
    return weights


@inline_kernel
def _sample_nearest(gray: UInt8Array, u: float, v: float) -> float:
    row, column = min(max(v + 0.5, 0), len(gray) - 1), min(max(u + 0.5, 0), gray.shape[1] - 1)
    return float(gray[np.uint32(row), np.uint32(column)])


@kernel("f8[::1](u1[:, ::1], f8[:, ::1])")
def compute_roundness(gray: UInt8Array, circles: Float64Array) -> Float64Array:
    """Return the roundness, from 0 to 1, of each row of `circles`. It does not depend on the sign of the contrast."""
    roundness = np.empty(len(circles))
    for i in range(len(circles)):
        radius, total = circles[i, CIRCLE_RADIUS], 0.0
        step = max(radius / _GRADIENT_STEPS_PER_RADIUS, 1.0)
        for cos, sin in _CONTOUR_DIRECTIONS:
            u, v = circles[i, CIRCLE_U] + radius * cos, circles[i, CIRCLE_V] + radius * sin
            du, dv = step * cos, step * sin
            radial = abs(_sample_nearest(gray, u + du, v + dv) - _sample_nearest(gray, u - du, v - dv))
            tangential = abs(_sample_nearest(gray, u - dv, v + du) - _sample_nearest(gray, u + dv, v - du))
            total += radial / (radial + tangential + _GRADIENT_NOISE_FLOOR)
        roundness[i] = total / _CONTOUR_POINT_COUNT
    return roundness
