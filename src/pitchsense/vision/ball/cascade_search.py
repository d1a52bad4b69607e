"""Sliding-window search: the soft cascade at every position of every level of a scale pyramid.

A window of diameter d starts with the score H_0 = size_bias * log(d / d_min), where d_min is the
smallest diameter searched. The bias lowers all rejection thresholds for large windows, which costs little because they
are few. It is subtracted from the reported score.

Consecutive windows are evaluated as a batch, one tree at a time, in loops that vectorize. When few windows of a batch
remain, each continues on its own.

With `SearchWindow.seed_tree_count`, only every second row is scanned, which nearly halves the time. The scores of
adjacent windows are correlated, so a window in another row is evaluated only if the one above or below it has passed
that many trees.
"""

import math

import numpy as np

from pitchsense.common.array_types import AnyArray, Float32Array, Float64Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.types.percepts import CIRCLE_RADIUS, CIRCLE_SCORE, CIRCLE_SIZE, CIRCLE_U, CIRCLE_V
from pitchsense.vision.ball.integral_image import compute_edge_contrast, compute_rectangle_sum, compute_window_contrast
from pitchsense.vision.ball.scale_pyramid import (
    LEVEL_DIAMETER,
    LEVEL_DOWNSCALE_FACTOR,
    LEVEL_HEIGHT,
    LEVEL_OFFSET,
    LEVEL_ROW_STRIDE,
    LEVEL_WIDTH,
    VECTOR_SIZE,
    ScalePyramid,
)
from pitchsense.vision.ball.soft_cascade import (
    CORNER_COUNT,
    DEFAULT_NODE_COUNT,
    DEFAULT_RECTANGLE_COUNT,
    PACKED_CASCADE_TYPE,
    REJECTED_SCORE,
    PackedCascade,
    SoftCascade,
    evaluate_cascade,
)

_BATCH_SIZE = 256  # Chosen by hand, as are the next two.
_WINDOWS_PER_SURVIVOR = 20  # With fewer survivors, evaluating each is faster than evaluating the whole batch.
_MAX_WINDOWS = 1 << 17  # Further accepted windows are dropped.
_MASKED_SCORE = 2 * REJECTED_SCORE  # Stays below REJECTED_SCORE when further leaves are added.
_ROW_OFFSETS = 0, -1, 1  # Of a scanned window, and of the two that it seeds.
_BAND_TOP, _BAND_BOTTOM = range(2)
# A batch's workspace has a section for the contrasts, then one for the decisions of each node. With 16 bits for each
# element, a vector instruction processes the largest number of windows.
_ROOT_DECISIONS, _LEFT_DECISIONS, _RIGHT_DECISIONS, _WORKSPACE_SIZE = (section * _BATCH_SIZE for section in range(1, 5))


def scan_pyramid(cascade: SoftCascade, pyramid: ScalePyramid, bands_px: Float64Array | None = None) -> Float64Array:
    """Return the windows that pass every tree, as circles with the cascade's score.

    `bands_px` has a top and a bottom image row for each level, and limits the window centers to those between them.
    """
    if bands_px is None:
        bands_px = np.full((len(pyramid.levels), 2), (0, np.inf))
    for level, (top_px, bottom_px) in enumerate(bands_px.tolist()):
        if top_px <= bottom_px:
            pyramid.build_level(level, top_px, bottom_px)
    accepted, packed = np.empty((_MAX_WINDOWS, CIRCLE_SIZE)), pyramid.pack_cascade(cascade)
    window = pyramid.window
    count = _scan_levels(
        packed,
        pyramid.integrals,
        pyramid.levels,
        window.side_px,
        pyramid.use_deviation,
        window.size_bias,
        window.seed_tree_count,
        bands_px,
        accepted,
    )
    return accepted[:count].copy()


@inline_kernel
def _offset_corners(offsets: AnyArray, index: int, corner: int) -> tuple[int, int, int, int]:
    """Return the indices of the four corners of the rectangle at `offsets[index]`, for the window at `corner`."""
    return (
        corner + offsets[index],
        corner + offsets[index + 1],
        corner + offsets[index + 2],
        corner + offsets[index + 3],
    )


@inline_kernel
def _evaluate_tree_on_batch(
    cascade: PackedCascade,
    level: int,
    tree: int,
    integrals: AnyArray,
    corner: int,
    workspace: AnyArray,
    scores: Float32Array,
    window_count: int,
) -> int:
    """Add a tree of the default shape to the `scores` of a batch. Return the number of windows not yet rejected."""
    offsets, weights, thresholds, leaves, rejection_thresholds, _, _ = cascade
    for tree_node in range(DEFAULT_NODE_COUNT):
        node = DEFAULT_NODE_COUNT * tree + tree_node
        rectangle = DEFAULT_RECTANGLE_COUNT * node
        index = CORNER_COUNT * (level * len(weights) + rectangle)
        a, b, c, d = _offset_corners(offsets, index, corner)
        e, f, g, h = _offset_corners(offsets, index + CORNER_COUNT, corner)
        first_weight, second_weight, threshold = weights[rectangle], weights[rectangle + 1], thresholds[node]
        for x in range(window_count):
            feature = first_weight * compute_rectangle_sum(integrals, a + x, b + x, c + x, d + x)
            feature += second_weight * compute_rectangle_sum(integrals, e + x, f + x, g + x, h + x)
            workspace[np.uint64((1 + tree_node) * _BATCH_SIZE + x)] = feature > threshold * np.float32(workspace[x])
    leaf = (DEFAULT_NODE_COUNT + 1) * tree
    left_left, left_right, right_left, right_right = leaves[leaf], leaves[leaf + 1], leaves[leaf + 2], leaves[leaf + 3]
    rejection_threshold, survivor_count = rejection_thresholds[tree], np.int32(0)
    for x in range(window_count):
        left_value = left_right if workspace[_LEFT_DECISIONS + x] else left_left
        right_value = right_right if workspace[_RIGHT_DECISIONS + x] else right_left
        score = scores[x] + (right_value if workspace[_ROOT_DECISIONS + x] else left_value)
        scores[x] = score if score >= rejection_threshold else np.float32(_MASKED_SCORE)
        survivor_count = np.int32(survivor_count + (score >= rejection_threshold))
    return int(survivor_count)


@inline_kernel
def _evaluate_dense_trees(
    cascade: PackedCascade,
    level: int,
    end_tree: int,
    integrals: AnyArray,
    corner: int,
    workspace: AnyArray,
    scores: Float32Array,
    window_count: int,
    min_survivor_count: int,
) -> tuple[int, int]:
    """Evaluate trees on a batch while it is worthwhile. Return their number, and that of the remaining windows."""
    tree, survivor_count = 0, window_count
    while tree < end_tree and survivor_count >= min_survivor_count:
        survivor_count = _evaluate_tree_on_batch(
            cascade, level, tree, integrals, corner, workspace, scores, window_count
        )
        tree += 1
    return tree, survivor_count


@kernel(f"i8({PACKED_CASCADE_TYPE}, u2[:, ::1], f8[:, ::1], i8, b1, f8, i8, f8[:, ::1], f8[:, ::1])")
def _scan_levels(
    cascade: PackedCascade,
    integrals: AnyArray,
    levels: Float64Array,
    side: int,
    use_deviation: bool,
    size_bias: float,
    seed_tree_count: int,
    bands_px: Float64Array,
    accepted: Float64Array,
) -> int:
    """Fill `accepted` with the windows that pass every tree. Return the number of rows written."""
    _, _, _, _, rejection_thresholds, node_count, rectangle_count = cascade
    tree_count = len(rejection_thresholds)
    is_batchable = node_count == DEFAULT_NODE_COUNT and rectangle_count == DEFAULT_RECTANGLE_COUNT
    batched_tree_count = min(seed_tree_count or tree_count, tree_count) if is_batchable else 0
    flat_integrals, channel_stride, parity = integrals.ravel(), integrals.shape[1], side % 2
    workspace, scores = np.empty(_WORKSPACE_SIZE, np.uint16), np.empty(_BATCH_SIZE, np.float32)
    count, min_diameter = 0, math.inf
    for level in range(len(levels)):
        if bands_px[level, _BAND_TOP] > bands_px[level, _BAND_BOTTOM]:
            continue
        diameter, factor = levels[level, LEVEL_DIAMETER], levels[level, LEVEL_DOWNSCALE_FACTOR]
        offset, row_stride = int(levels[level, LEVEL_OFFSET]), int(levels[level, LEVEL_ROW_STRIDE])
        first_row = int(max(bands_px[level, _BAND_TOP] / factor, 0))
        end_row = int(min(bands_px[level, _BAND_BOTTOM] / factor + 1, levels[level, LEVEL_HEIGHT] - parity)) + 1
        min_diameter = min(min_diameter, diameter)
        score_bias = size_bias * math.log(diameter / min_diameter)
        column_count = int(levels[level, LEVEL_WIDTH]) + 1 - parity
        first_index, end_index = first_row * row_stride, end_row * row_stride
        # A span is a range of consecutive windows: one row, or all of them.
        span_length = column_count if seed_tree_count else end_index - first_index
        span_stride = 2 * row_stride if seed_tree_count else max(span_length, 1)
        last_evaluated = np.full(row_stride, -1)  # By column, the index of the last window that followed a seed.
        for span_start in range(first_index, end_index, span_stride):
            for start in range(span_start, span_start + span_length, _BATCH_SIZE):
                valid_count, corner = min(_BATCH_SIZE, span_start + span_length - start), offset + start
                window_count = -(-valid_count // VECTOR_SIZE) * VECTOR_SIZE
                for x in range(window_count if use_deviation else 0):
                    workspace[x] = compute_window_contrast(
                        flat_integrals, corner + x, channel_stride, row_stride, side, use_deviation
                    )
                for x in range(0 if use_deviation else window_count):  # A separate loop, so that it vectorizes.
                    workspace[x] = compute_edge_contrast(flat_integrals, corner + x, channel_stride, row_stride, side)
                for x in range(window_count):
                    scores[x] = score_bias if x < valid_count else _MASKED_SCORE
                # A batch may span several rows. Mask the windows that wrap around the end of a row.
                for row_end in range(column_count - start % row_stride, valid_count, row_stride):
                    for x in range(max(row_end, 0), min(row_end + row_stride - column_count, valid_count)):
                        scores[x] = _MASKED_SCORE
                min_survivor_count = 2 + window_count // _WINDOWS_PER_SURVIVOR
                tree, survivor_count = _evaluate_dense_trees(
                    cascade,
                    level,
                    batched_tree_count,
                    flat_integrals,
                    corner,
                    workspace,
                    scores,
                    window_count,
                    min_survivor_count,
                )
                for x in range(valid_count if survivor_count else 0):
                    if scores[x] <= REJECTED_SCORE:
                        continue
                    for row_offset in _ROW_OFFSETS:
                        index = start + x + row_offset * row_stride
                        first_tree, contrast, score = tree, workspace[x], float(scores[x])
                        if row_offset:
                            if not first_index <= index < end_index or last_evaluated[index % row_stride] == index:
                                continue
                            last_evaluated[index % row_stride], first_tree, score = index, 0, score_bias
                            contrast = compute_window_contrast(
                                flat_integrals, offset + index, channel_stride, row_stride, side, use_deviation
                            )
                        score = evaluate_cascade(
                            cascade, level, flat_integrals, offset + index, contrast, first_tree, tree_count, score
                        )
                        if score >= rejection_thresholds[-1] and count < len(accepted):
                            accepted[count, CIRCLE_U] = (index % row_stride + parity / 2) * factor - 0.5
                            accepted[count, CIRCLE_V] = (index // row_stride + parity / 2) * factor - 0.5
                            accepted[count, CIRCLE_RADIUS] = diameter / 2
                            accepted[count, CIRCLE_SCORE] = score - score_bias
                            count += 1
                        if not (row_offset or (seed_tree_count and score >= REJECTED_SCORE + seed_tree_count)):
                            break
    return count
