"""Decodes and validates the pixel boxes of a user's detector: ImageBoxes, or vision_msgs/Detection2DArray."""

import math
from collections.abc import Sized
from typing import Any, NamedTuple

import numpy as np

from pitchsense.common.errors import InvalidReadingError
from pitchsense.conversions.decode import check_array, get_stamp_ns
from pitchsense.types.percepts import BOX_HEIGHT, BOX_LEFT, BOX_SCORE, BOX_SIZE, BOX_TOP, BOX_WIDTH, Boxes, ClassBoxes

MAX_BOX_COUNT = 300  # Ultralytics' default limit for one image.
_MAX_NORMALIZED_SIZE = 1.0
_CORNER, _SIZE = slice(BOX_LEFT, BOX_TOP + 1), slice(BOX_WIDTH, BOX_HEIGHT + 1)


class StampedBoxes(NamedTuple):
    stamp_ns: int
    frame_id: str
    content: ClassBoxes  # Not yet scaled to the camera's image.
    image_size_px: tuple[int, int] | None  # The width and height that `content` refers to. None: the camera's.
    empty_count: int  # Of the boxes without an area or a class, which are not in `content`.


def decode_boxes(message: Any) -> StampedBoxes:
    """Raises InvalidReadingError."""
    if hasattr(message, "detections"):
        return _decode_detection_array(message)
    _check_box_count(message.class_names)
    size_px = int(message.image_width), int(message.image_height)
    if any(size_px) and not all(size_px):
        raise InvalidReadingError(
            "boxes_size_mismatch", f"image_width and image_height must both be 0 or both be positive, got {size_px}"
        )
    content = ClassBoxes(check_array("boxes", message.boxes, (-1, BOX_SIZE)), tuple(message.class_names))
    return _make_stamped_boxes(message, content, size_px if all(size_px) else None, len(content.boxes))


def scale_boxes_to_image(boxes: StampedBoxes, width_px: int, height_px: int) -> ClassBoxes:
    """Return `boxes` in the pixels of an image of this size. Raises InvalidReadingError if they cannot belong to it."""
    rows, image_size_px = boxes.content.boxes.copy(), np.array((width_px, height_px))
    if boxes.image_size_px:
        scale = image_size_px / boxes.image_size_px
        rows[:, _CORNER] *= scale
        rows[:, _SIZE] *= scale
    is_outside = ((rows[:, _CORNER] >= image_size_px) | (rows[:, _CORNER] + rows[:, _SIZE] <= 0)).any(axis=1)
    is_normalized = len(rows) and rows[:, _SIZE].max() <= _MAX_NORMALIZED_SIZE
    if is_outside.any() or is_normalized:
        box = rows[is_outside.argmax(), :BOX_SCORE].round(2).tolist()
        raise InvalidReadingError(
            "boxes_size_mismatch",
            f"boxes must be in the pixels of the {width_px}x{height_px} image, got left, top, width, height = {box}; "
            "scale them, or state their image_width and image_height in an ImageBoxes",
        )
    return ClassBoxes(rows, boxes.content.class_names)


def _decode_detection_array(message: Any) -> StampedBoxes:
    """Decode the layout of vision_msgs 4, which is that of Humble and later. A box gets its best hypothesis."""
    _check_box_count(message.detections)
    rows, class_names = [], []
    for detection in message.detections:
        if len(detection.results):
            best = max((result.hypothesis for result in detection.results), key=lambda hypothesis: hypothesis.score)
            box, center = detection.bbox, detection.bbox.center
            rows.append((center.position.x, center.position.y, box.size_x, box.size_y, best.score, center.theta))
            class_names.append(best.class_id)
    rotated_boxes = check_array("detections", rows, (-1, BOX_SIZE + 1))
    _check_sizes(rotated_boxes)
    boxes = np.reshape([_compute_enclosing_box(*row) for row in rotated_boxes.tolist()], (-1, BOX_SIZE))
    # Some detectors copy the image's header only to each detection.
    stamped = message.detections[0] if len(message.detections) and not get_stamp_ns(message) else message
    return _make_stamped_boxes(stamped, ClassBoxes(boxes, tuple(class_names)), None, len(message.detections))


def _compute_enclosing_box(
    center_u: float, center_v: float, size_x: float, size_y: float, score: float, angle_rad: float
) -> tuple[float, float, float, float, float]:
    cos, sin = abs(math.cos(angle_rad)), abs(math.sin(angle_rad))
    width, height = cos * size_x + sin * size_y, sin * size_x + cos * size_y
    return center_u - width / 2, center_v - height / 2, width, height, score


def _make_stamped_boxes(
    message: Any, content: ClassBoxes, image_size_px: tuple[int, int] | None, received_count: int
) -> StampedBoxes:
    """A box without an area is omitted: clipping to the image produces such boxes, and the others are still valid."""
    _check_sizes(content.boxes)
    scores = content.boxes[:, BOX_SCORE]
    if (is_invalid := (scores < 0) | (scores > 1)).any():
        raise InvalidReadingError("invalid_box", f"a box's score must be from 0 to 1, got {scores[is_invalid][0]:g}")
    indices = np.flatnonzero(content.boxes[:, _SIZE].all(axis=1))
    content = ClassBoxes(content.boxes[indices], tuple(content.class_names[index] for index in indices))
    frame_id = message.header.frame_id.lstrip("/")
    return StampedBoxes(get_stamp_ns(message), frame_id, content, image_size_px, received_count - len(indices))


def _check_box_count(boxes: Sized) -> None:
    if len(boxes) > MAX_BOX_COUNT:
        raise InvalidReadingError(
            "too_many_boxes", f"an image may have at most {MAX_BOX_COUNT} boxes, got {len(boxes)}"
        )


def _check_sizes(boxes: Boxes) -> None:
    if (min_size := boxes[:, _SIZE].min(initial=0)) < 0:
        raise InvalidReadingError("invalid_box", f"a box's width and height must not be negative, got {min_size:g}")
