"""Random affine crops of training images, with their labels. All constants were chosen by hand."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.tools.training.scene.source_image import Labels
from pitchsense.vision.common.image_pyramid import ImagePyramid
from pitchsense.vision.scene.layout import CELL_PX

_LOG_ZOOM_RANGE, _LOG_ASPECT_SD, _ROLL_SD_RAD = (-0.35, 0.55), 0.12, 0.11
_MILD_PROBABILITY, _MILD_FACTOR = 0.3, 0.2  # Some crops are almost what the network sees in use.
_FOCUS_PROBABILITY, _FOCUS_SHIFT = 0.6, 0.4  # Some are near a label, by up to this fraction of their size.
_SHIFT_MARGIN_PX = 20.0  # By which a crop may leave its image.
_MIN_VISIBLE_FRACTION, _MIN_BOX_SIDE_PX, _MIN_BOX_LENGTH_PX = 0.2, 3.0, 6.0  # Below these, a box is ignored.
_MIN_PASTED_FRACTION = 0.25

type PixelBox = tuple[int, int, int, int]  # Left, top, width and height.


@dataclass
class Crop:
    """Positions in `labels` are in pixels of `image`, where pixel 0 spans [0, 1]."""

    image: AnyArray
    inside_mask: AnyArray  # 1 within the source image, and 0 in the padding.
    labels: Labels[AnyArray]

    def clip_box(self, box: PixelBox, max_covered_fraction: float) -> PixelBox | None:
        """Return the visible part of an object, or None if that is too little, or covers too much of a label."""
        (left, top, width, height), boxes = box, self.labels.boxes
        inside_left, inside_top, inside_width, inside_height = cv2.boundingRect(self.inside_mask)
        first_u, first_v = max(left, inside_left), max(top, inside_top)
        end_u, end_v = min(left + width, inside_left + inside_width), min(top + height, inside_top + inside_height)
        if max(end_u - first_u, 0) * max(end_v - first_v, 0) < _MIN_PASTED_FRACTION * width * height:
            return None
        overlaps = compute_areas(boxes.clip((first_u, first_v) * 2, (end_u, end_v) * 2))
        if (overlaps > max_covered_fraction * compute_areas(boxes)).any():
            return None
        return first_u, first_v, end_u - first_u, end_v - first_v


def compute_areas(boxes: Float64Array) -> Float64Array:
    """Boxes are rows of left, top, right and bottom."""
    starts, ends = np.hsplit(boxes, 2)
    return np.asarray((ends - starts).clip(0).prod(axis=1))


def sample_crop(
    pyramid: ImagePyramid,
    labels: Labels[AnyArray],
    input_side_px: int,
    size_px: tuple[int, int],
    rng: np.random.Generator,
) -> Crop:
    """`size_px` is the crop's width and height. At a zoom of 1, the source's longer side is `input_side_px`."""
    source_size_px = np.array(pyramid.shape[::-1], float)
    matrix, offset = _sample_transform(source_size_px * input_side_px / source_size_px.max(), size_px, labels, rng)
    inverse = np.linalg.inv(matrix)
    fractions_from_crop = np.column_stack((inverse, -inverse @ offset))
    image = np.empty((*size_px[::-1], 3), np.uint8)
    pyramid.warp_patch((source_size_px[:, None] * fractions_from_crop).ravel().tolist(), image)
    field = np.empty(np.floor_divide(size_px[::-1], CELL_PX), np.uint8)
    ImagePyramid(labels.field).warp_patch(
        (len(labels.field) * fractions_from_crop * (CELL_PX, CELL_PX, 1)).ravel().tolist(), field
    )
    inside_mask = np.zeros(image.shape[:2], np.uint8)
    corners = np.array(((0, 0), (1, 0), (1, 1), (0, 1))) @ matrix.T + offset
    cv2.fillConvexPoly(inside_mask, corners.astype(np.int32), (1,))

    # An object's shape is taken to lie midway between its box and the inscribed ellipse.
    starts, ends = np.hsplit(labels.boxes, 2)
    centers, half_axes = (starts + ends) / 2 @ matrix.T + offset, np.abs((ends - starts)[:, None] * matrix) / 2
    half_extents = (half_axes.sum(axis=2) + np.linalg.norm(half_axes, axis=2)) / 2
    starts, ends = (centers - half_extents).clip(0, size_px), (centers + half_extents).clip(0, size_px)
    boxes, extents = np.hstack((starts, ends)), ends - starts
    is_box_valid = labels.is_box_valid & (compute_areas(boxes) > _MIN_VISIBLE_FRACTION * 4 * half_extents.prod(axis=1))
    is_box_valid &= (extents > _MIN_BOX_SIDE_PX).all(axis=1) & (extents > _MIN_BOX_LENGTH_PX).any(axis=1)
    points = labels.points @ matrix.T + offset
    is_point_valid = labels.is_point_valid & ((points > 0) & (points < size_px)).all(axis=1)
    labels = replace(
        labels, boxes=boxes, is_box_valid=is_box_valid, points=points, is_point_valid=is_point_valid, field=field / 255
    )
    return Crop(image, inside_mask, labels)


def _sample_transform(
    source_size_px: Float64Array, size_px: tuple[int, int], labels: Labels[AnyArray], rng: np.random.Generator
) -> tuple[Float64Array, Float64Array]:
    """Return the matrix and the offset from fractions of the source image to pixels of the crop."""
    strength = _MILD_FACTOR if rng.random() < _MILD_PROBABILITY else 1.0
    extent = source_size_px * np.exp(strength * (rng.uniform(*_LOG_ZOOM_RANGE) + rng.normal(0, _LOG_ASPECT_SD, 2)))
    roll_rad, sign = strength * rng.normal(0, _ROLL_SD_RAD), 1 if rng.random() < 0.5 else -1
    cos, sin = math.cos(roll_rad), math.sin(roll_rad)
    matrix = np.array(((sign * cos, -sin), (sign * sin, cos))) * extent
    max_shift = np.abs(extent - size_px) / 2 + _SHIFT_MARGIN_PX
    shift = max_shift * rng.uniform(-1, 1, 2)
    box_centers = labels.boxes[labels.is_box_valid].reshape(-1, 2, 2).mean(axis=1)
    targets = np.concatenate((box_centers, labels.points[labels.is_point_valid]))
    if len(targets) and rng.random() < _FOCUS_PROBABILITY:
        shift = matrix @ (0.5 - targets[rng.integers(len(targets))]) + rng.uniform(-1, 1, 2) * size_px * _FOCUS_SHIFT
    return matrix, np.divide(size_px, 2) + shift.clip(-max_shift, max_shift) - matrix.sum(axis=1) / 2
