"""A soft cascade of boosted decision trees over Haar-like features, evaluated on integral images.

The features are those of Viola and Jones, "Rapid Object Detection using a Boosted Cascade of Simple Features" (2001).
The rejection rule is that of Bourdev and Brandt, "Robust Object Detection via Soft Cascade" (2005). For a window x with
the contrast c(x) of integral_image:

    feature     f(x) = sum_k w_k S_k(x), where S_k is the sum of one channel over rectangle k
    node        go to the right child if f(x) > threshold * c(x), otherwise to the left child
    score       H_t(x) = H_(t-1)(x) + h_t(x), where h_t is the value of the leaf reached in tree t
    rejection   x is rejected at the first t with H_t(x) < r_t, where r_t is the rejection threshold of tree t

Departures: the weak classifiers are complete binary trees, not only stumps, and features may read two gradient channels
besides the image. With r_t = REJECTED_SCORE for all trees but the last, it is a single AdaBoost strong classifier.

Nodes are in heap order: the children of node n are 2n + 1 (left) and 2n + 2 (right).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from pitchsense.common.array_types import AnyArray, Float32Array, Int32Array
from pitchsense.common.jit import inline_kernel
from pitchsense.vision.ball.integral_image import INTEGRAL_CHANNEL_COUNT, MAX_RECTANGLE_PX, compute_rectangle_sum

# A cascade as kernels take it: corner offsets, then the flattened weights, node thresholds, leaves and rejection
# thresholds, then the nodes per tree and the rectangles per feature. The offsets are unsigned so that numba omits its
# check for negative indices, which prevents vectorization.
type PackedCascade = tuple[AnyArray, Float32Array, Float32Array, Float32Array, Float32Array, int, int]
PACKED_CASCADE_TYPE = "Tuple((u4[::1], f4[::1], f4[::1], f4[::1], f4[::1], i8, i8))"

REJECTED_SCORE = -1000.0  # Far below any sum of leaf values.
CORNER_COUNT = 4
# The shape that training produces by default, which has fast paths: trees of depth two, with two-rectangle features.
DEFAULT_NODE_COUNT, DEFAULT_RECTANGLE_COUNT = 3, 2
_VALID_NODE_COUNTS = 1, 3, 7, 15, 31  # Complete binary trees of depth 1 to 5.
_RECTANGLE_COLUMN_COUNT = 5


@dataclass(frozen=True, eq=False)
class SoftCascade:
    rectangles: Int32Array  # (trees, nodes, rectangles, 5): channel, left, top, right, bottom.
    weights: Float32Array  # (trees, nodes, rectangles): w_k.
    thresholds: Float32Array  # (trees, nodes), in units of the window's contrast.
    leaves: Float32Array  # (trees, nodes + 1): h_t.
    rejection_thresholds: Float32Array  # (trees,): the rejection thresholds r_t.

    def __len__(self) -> int:
        return len(self.rejection_thresholds)

    def raise_thresholds(self, margins_by_tree: Sequence[tuple[int, float]], factor: float = 1.0) -> SoftCascade:
        """Return a copy whose rejection thresholds are higher by `factor` times the linearly interpolated margins."""
        margins = np.interp(np.arange(len(self)), *np.transpose(margins_by_tree))
        return replace(self, rejection_thresholds=(self.rejection_thresholds + factor * margins).astype(np.float32))

    def validate_arrays(self, side_px: int) -> None:
        """Raise ValueError unless the cascade is valid for a window of `side_px`. The kernels check no bounds."""
        tree_count, node_count, _ = self.weights.shape
        shapes = self.rectangles.shape, self.thresholds.shape, self.leaves.shape, self.rejection_thresholds.shape
        expected_shapes = (
            (*self.weights.shape, _RECTANGLE_COLUMN_COUNT),
            (tree_count, node_count),
            (tree_count, node_count + 1),
            (tree_count,),
        )
        if shapes != expected_shapes:
            raise ValueError(f"cascade array shapes {shapes} do not match the expected {expected_shapes}")
        if not tree_count or node_count not in _VALID_NODE_COUNTS:
            raise ValueError(
                f"a cascade needs at least one tree, with a node count in {_VALID_NODE_COUNTS}; "
                f"got {tree_count} trees of {node_count} nodes"
            )
        channel, *edges = np.moveaxis(self.rectangles, -1, 0)
        if channel.min() < 0 or channel.max() >= INTEGRAL_CHANNEL_COUNT:
            raise ValueError(
                f"feature channels must be from 0 to {INTEGRAL_CHANNEL_COUNT - 1}, "
                f"got {channel.min()} to {channel.max()}"
            )
        if np.min(edges) < 0 or np.max(edges) > side_px:
            raise ValueError(f"feature coordinates must be from 0 to {side_px}, got {np.min(edges)} to {np.max(edges)}")
        left, top, right, bottom = edges
        if (max_area_px := ((right - left) * (bottom - top)).max()) > MAX_RECTANGLE_PX:
            raise ValueError(f"a feature rectangle may have at most {MAX_RECTANGLE_PX} pixels, got {max_area_px}")


def compute_corner_offsets(
    rectangles: Int32Array, row_stride: int | AnyArray, channel_stride: int, column_stride: int = 1
) -> AnyArray:
    """Return the offsets of each rectangle's four corners from a window's top left, in flattened integral images."""
    channel, left, top, right, bottom = np.moveaxis(rectangles.astype(np.int64), -1, 0)
    corners = [
        channel * channel_stride + y * row_stride + x * column_stride for y in (top, bottom) for x in (left, right)
    ]
    return np.stack(corners, axis=-1).astype(np.uint32)


@lru_cache(maxsize=32)
def pack_cascade(cascade: SoftCascade, row_strides: tuple[float, ...], channel_stride: int) -> PackedCascade:
    """Return the cascade as kernels take it, with corner offsets for the row stride of each pyramid level."""
    strides = np.array(row_strides, int).reshape(-1, 1, 1, 1)
    offsets = compute_corner_offsets(cascade.rectangles, strides, channel_stride)
    _, node_count, rectangle_count = cascade.weights.shape
    arrays = cascade.weights.ravel(), cascade.thresholds.ravel(), cascade.leaves.ravel(), cascade.rejection_thresholds
    return offsets.ravel(), *arrays, node_count, rectangle_count


@inline_kernel
def _evaluate_trees(
    cascade: PackedCascade,
    node_count: int,
    rectangle_count: int,
    level: int,
    integrals: AnyArray,
    corner: int,
    contrast: np.float32,
    tree_range: tuple[int, int],
    score: float,
) -> float:
    offsets, weights, thresholds, leaves, rejection_thresholds, _, _ = cascade
    first_tree, end_tree = tree_range
    for tree in range(first_tree, end_tree):
        node, nodes_at_depth = 0, 1
        while nodes_at_depth <= node_count:
            nodes_at_depth *= 2
            feature, first_rectangle = np.float32(0), (tree * node_count + node) * rectangle_count
            for rectangle in range(rectangle_count):
                index = CORNER_COUNT * (level * len(weights) + first_rectangle + rectangle)
                feature += weights[np.uint64(first_rectangle + rectangle)] * compute_rectangle_sum(
                    integrals,
                    corner + offsets[np.uint64(index)],
                    corner + offsets[np.uint64(index + 1)],
                    corner + offsets[np.uint64(index + 2)],
                    corner + offsets[np.uint64(index + 3)],
                )
            node = 2 * node + 1 + (feature > thresholds[np.uint64(tree * node_count + node)] * contrast)
        score += leaves[np.uint64(tree * (node_count + 1) + node - node_count)]
        if score < rejection_thresholds[np.uint64(tree)] and tree < end_tree - 1:
            return REJECTED_SCORE + tree
    return score


@inline_kernel
def evaluate_cascade(
    cascade: PackedCascade,
    level: int,
    integrals: AnyArray,
    corner: int,
    contrast: np.uint16,
    first_tree: int,
    end_tree: int,
    score: float,
) -> float:
    """Return `score` plus the trees in range(first_tree, end_tree), for the window at the index `corner`.

    For a window that is rejected before the last of these trees, return REJECTED_SCORE plus the number of trees that it
    passed. The caller applies the last tree's rejection threshold.
    """
    _, _, _, _, _, node_count, rectangle_count = cascade
    trees, scale = (first_tree, end_tree), np.float32(contrast)
    if node_count == DEFAULT_NODE_COUNT and rectangle_count == DEFAULT_RECTANGLE_COUNT:  # Constants unroll the loops.
        return _evaluate_trees(
            cascade, DEFAULT_NODE_COUNT, DEFAULT_RECTANGLE_COUNT, level, integrals, corner, scale, trees, score
        )
    return _evaluate_trees(cascade, node_count, rectangle_count, level, integrals, corner, scale, trees, score)
