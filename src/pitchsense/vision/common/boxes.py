"""Boxes and circles in the image: column slices, conversion, clipping and intersection over union (IoU).

A box is a row of left, top, width, height (px) and score. In its coordinates pixel 0 spans [0, 1], as in label files.
A circle is a row of center u, center v, radius (px) and score. In its coordinates the center of pixel 0 is at 0.
"""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.types.percepts import BOX_SCORE, BOX_WIDTH, CIRCLE_RADIUS, CIRCLE_SCORE

BOX_CORNER, BOX_EXTENT, BOX_GEOMETRY = slice(BOX_WIDTH), slice(BOX_WIDTH, BOX_SCORE), slice(BOX_SCORE)
CIRCLE_CENTER, CIRCLE_GEOMETRY = slice(CIRCLE_RADIUS), slice(CIRCLE_SCORE)

_EDGE_TOLERANCE_PX = 1.5
_MIN_UNION_PX2 = 1e-9  # Keeps the IoU of two empty boxes defined.


def convert_circles_to_boxes(circles: Float64Array, shape: tuple[int, ...]) -> Float64Array:
    """Return the bounding box of each circle, clipped to an image of `shape` (height, width), as labels are."""
    centers, radii = circles[:, CIRCLE_CENTER] + 0.5, circles[:, CIRCLE_RADIUS, None]
    top_left, bottom_right = ((centers + sign * radii).clip(0, shape[1::-1]) for sign in (-1, 1))
    return np.hstack((top_left, bottom_right - top_left, circles[:, CIRCLE_SCORE, None]))


def convert_boxes_to_circles(boxes: Float64Array, shape: tuple[int, ...]) -> Float64Array:
    """Invert `convert_circles_to_boxes`. A circle extends beyond an edge of the image that its box touches."""
    top_left, extents = boxes[:, BOX_CORNER], boxes[:, BOX_EXTENT]
    touches_start = top_left < _EDGE_TOLERANCE_PX
    touches_end = top_left + extents > np.subtract(shape[1::-1], _EDGE_TOLERANCE_PX)
    is_truncated = (touches_start | touches_end).any(axis=1)
    radii = np.where(is_truncated, extents.max(axis=1), extents.mean(axis=1))[:, None] / 2
    directions = touches_end.astype(float) - touches_start
    centers = top_left + extents / 2 + directions * (radii - extents / 2) - 0.5
    return np.hstack((centers, radii, boxes[:, BOX_SCORE, None]))


def clip_boxes(boxes: Float64Array, shape: Sequence[float]) -> Float64Array:
    """Return the part of each box inside an image of `shape` (height, width), without the score."""
    top_left = np.maximum(boxes[:, BOX_CORNER], 0)
    bottom_right = np.minimum(boxes[:, BOX_CORNER] + boxes[:, BOX_EXTENT], shape[1::-1])
    return np.concatenate((top_left, np.maximum(bottom_right - top_left, 0)), axis=1)


def find_distinct_boxes(boxes: Float64Array, iou_threshold: float, classes: AnyArray | None = None) -> list[int]:
    """Return the ascending indices of the boxes that greedy non-maximum suppression keeps, within each class if any."""
    if not len(boxes):
        return []
    class_indices = np.zeros(len(boxes), np.int32) if classes is None else classes.astype(np.int32)
    arguments: Any = boxes[:, BOX_GEOMETRY], boxes[:, BOX_SCORE], class_indices, 0, iou_threshold
    return sorted(map(int, cv2.dnn.NMSBoxesBatched(*arguments)))


def compute_pairwise_iou(boxes: Float64Array, others: Float64Array) -> Float64Array:
    """Return the IoU of each pair, with shape (len(boxes), len(others))."""
    corners, extents = boxes[:, None, BOX_CORNER], boxes[:, None, BOX_EXTENT]
    other_corners, other_extents = others[:, BOX_CORNER], others[:, BOX_EXTENT]
    top_left = np.maximum(corners, other_corners)
    bottom_right = np.minimum(corners + extents, other_corners + other_extents)
    intersections: Float64Array = (bottom_right - top_left).clip(0).prod(axis=2)
    return np.divide(intersections, extents.prod(axis=2) + other_extents.prod(axis=1) - intersections + _MIN_UNION_PX2)
