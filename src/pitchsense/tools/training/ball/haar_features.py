"""Pools of Haar-like features, and their values on training windows, quantized to one byte.

A feature value v, normalized by the window's contrast, falls in bin floor((s + 1) BIN_COUNT / 2), where
s = v / (k + |v|). The bins are narrow for |v| < k and wide beyond, so that no value is out of range.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from pitchsense.common.array_types import AnyArray, Float32Array, Float64Array, Int32Array, UInt8Array
from pitchsense.common.jit import kernel
from pitchsense.vision.ball.integral_image import (
    CONTRAST_STEP,
    INTEGRAL_CHANNEL_COUNT,
    compute_integral_images,
    compute_rectangle_sum,
    compute_window_contrast,
)
from pitchsense.vision.ball.model import SearchWindow
from pitchsense.vision.ball.soft_cascade import compute_corner_offsets

BIN_COUNT = 128
_COMPANDING_SCALE = 0.7 * CONTRAST_STEP  # k. Chosen by hand.
_BATCH_SIZE = 256  # The integral images of this many windows fit in the CPU cache.
_FIRST_RECTANGLE, _SECOND_RECTANGLE = range(2)
# Cumulative probabilities of the second rectangle's layout; otherwise it is independent. Chosen by hand.
_ADJACENT_BELOW, _SURROUNDING_BELOW = 0.3, 0.55
_EDGE_CHANNEL_PROBABILITY = 0.65  # Chosen by hand.
_INTENSITY_CHANNEL = 0  # The other integral images are of edges.
# The weights of the cells, by row: two across, two down, three across, and a checkerboard of four.
_VIOLA_JONES_PATTERNS = ((1, -1),), ((1,), (-1,)), ((1, -2, 1),), ((1, -1), (-1, 1))
_MAX_CELL_COUNT = 4


@dataclass(frozen=True, eq=False)
class FeaturePool:
    rectangles: Int32Array  # (features, rectangles, 5): channel, left, top, right, bottom.
    weights: Float32Array  # (features, rectangles).


def compute_bin_upper_edges(bins: AnyArray) -> Float64Array:
    """Return the feature value at the upper edge of each of `bins`."""
    companded = np.clip(2 * (bins + 1) / BIN_COUNT - 1, -0.9999, 0.9999)
    edges: Float64Array = _COMPANDING_SCALE * companded / (1 - np.abs(companded))
    return edges


def make_random_feature_pool(count: int, side_px: int, rng: np.random.Generator) -> FeaturePool:
    """Return `count` differences between the means of two rectangles, which are adjacent, nested or independent.

    A feature on the edge channels may instead be the sum of the two means, or the first mean alone.
    """
    sizes = np.ceil(side_px * 0.8 * rng.random((count, 2, 2)) ** 1.5).astype(int).clip(1)
    corners = rng.integers(0, side_px - sizes + 1)
    first_corners, second_corners = corners[:, _FIRST_RECTANGLE], corners[:, _SECOND_RECTANGLE]
    first_sizes, second_sizes = sizes[:, _FIRST_RECTANGLE], sizes[:, _SECOND_RECTANGLE]
    layout_draws = rng.random(count)
    is_adjacent = layout_draws < _ADJACENT_BELOW
    is_surrounding = ~is_adjacent & (layout_draws < _SURROUNDING_BELOW)
    shifts = np.eye(2, dtype=int)[rng.integers(2, size=count)] * first_sizes
    second_corners[is_adjacent] = (first_corners + shifts)[is_adjacent]
    second_sizes[is_adjacent] = first_sizes[is_adjacent]
    margins = rng.integers(1, side_px // 4 + 1, (count, 1))
    second_corners[is_surrounding] = (first_corners - margins)[is_surrounding]
    second_sizes[is_surrounding] = (first_sizes + 2 * margins)[is_surrounding]
    top_left, bottom_right = corners.clip(0, side_px - 1), (corners + sizes).clip(1, side_px)
    uses_edges = rng.random(count) < _EDGE_CHANNEL_PROBABILITY
    channels = rng.integers(1, INTEGRAL_CHANNEL_COUNT, (count, 2, 1)) * uses_edges[:, None, None]
    weights = (1, -1) / (bottom_right - top_left).prod(axis=2)
    weights[uses_edges, _SECOND_RECTANGLE] *= rng.choice((1, 1, 0, -1), uses_edges.sum())
    rectangles = np.concatenate((channels, top_left, bottom_right), axis=2)
    return FeaturePool(rectangles.astype(np.int32), weights.astype(np.float32))


def make_viola_jones_feature_pool(side_px: int) -> FeaturePool:
    """Return the four feature types of Viola and Jones (2001), at every position and size in the window."""
    rectangles, weights = [], []
    for pattern in _VIOLA_JONES_PATTERNS:
        row_count, column_count = np.shape(pattern)
        cells = [(x, y, pattern[y][x]) for y, x in product(range(row_count), range(column_count))]
        cells += [(0, 0, 0)] * (_MAX_CELL_COUNT - len(cells))
        for width, height in product(range(1, side_px // column_count + 1), range(1, side_px // row_count + 1)):
            lefts, tops = range(side_px - column_count * width + 1), range(side_px - row_count * height + 1)
            for left, top in product(lefts, tops):
                corners = [(left + x * width, top + y * height) for x, y, _ in cells]
                rectangles.append([(_INTENSITY_CHANNEL, x, y, x + width, y + height) for x, y in corners])
                weights.append([weight / (width * height) for _, _, weight in cells])
    return FeaturePool(np.array(rectangles, np.int32), np.array(weights, np.float32))


def compute_binned_features(pool: FeaturePool, windows: UInt8Array, search_window: SearchWindow) -> UInt8Array:
    """Return the (features, N) bins of the values that the cascade search would compute.

    Each of `windows` has one more row and column than `search_window`, for the edge channels' differences.
    """
    side_px, use_deviation = search_window.side_px, search_window.contrast == "deviation"
    stride = side_px + 1
    bins = np.empty((len(pool.weights), len(windows)), np.uint8)
    integrals = np.zeros((INTEGRAL_CHANNEL_COUNT, (_BATCH_SIZE * stride + 1) * stride), np.uint16)
    corner_offsets = compute_corner_offsets(pool.rectangles, stride * _BATCH_SIZE, stride**2 * _BATCH_SIZE, _BATCH_SIZE)
    for start in range(0, len(windows), _BATCH_SIZE):
        stacked_windows = np.ascontiguousarray(windows[start : start + _BATCH_SIZE]).reshape(-1, stride)
        compute_integral_images(stacked_windows, 0, (0, len(stacked_windows), side_px), use_deviation, integrals, 0)
        # With the window index innermost, the loop over a batch vectorizes.
        by_window = integrals[:, :-stride].reshape(INTEGRAL_CHANNEL_COUNT, _BATCH_SIZE, -1)
        interleaved = np.ascontiguousarray(by_window.transpose(0, 2, 1)).ravel()
        _quantize_batch(integrals, interleaved, side_px, use_deviation, corner_offsets, pool.weights, bins, start)
    return bins


@kernel("void(u2[:, ::1], u2[::1], i8, b1, u4[:, :, ::1], f4[:, ::1], u1[:, ::1], i8)")
def _quantize_batch(
    integrals: AnyArray,
    interleaved: AnyArray,
    side_px: int,
    use_deviation: bool,
    corner_offsets: AnyArray,
    weights: Float32Array,
    bins: UInt8Array,
    start: int,
) -> None:
    """Fill the columns of `bins` from `start` on with one batch of windows."""
    count, stride = min(_BATCH_SIZE, bins.shape[1] - start), side_px + 1
    scales, values = np.empty(count, np.float32), np.empty(count, np.float32)
    for i in range(count):
        contrast = compute_window_contrast(
            integrals.ravel(), i * stride**2, integrals.shape[1], stride, side_px, use_deviation
        )
        scales[i] = _COMPANDING_SCALE * contrast
    for feature in range(len(weights)):
        values[:] = 0
        for rectangle in range(weights.shape[1]):
            a, b, c, d = corner_offsets[feature, rectangle]
            weight = weights[feature, rectangle]
            for i in range(count):
                values[i] += weight * compute_rectangle_sum(interleaved, a + i, b + i, c + i, d + i)
        feature_bins = bins[feature, start:]
        for i in range(count):
            companded = values[i] / (scales[i] + abs(values[i]))
            feature_bins[i] = np.int32((companded + np.float32(1)) * np.float32(BIN_COUNT / 2 - 1e-3))
