"""Landmarks in the image: their conversion from boxes, and the removal of those that an obstacle may have caused."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.types.percepts import ClassBoxes
from pitchsense.vision.common.boxes import BOX_GEOMETRY

# Chosen by hand.
_OBSTACLE_MARGIN_WIDTHS, _OBSTACLE_MARGIN_HEIGHTS = 0.15, 0.05  # Beside and below an obstacle's box.
_EDGE_TOLERANCE_PX = 2
_POST_BASE_OFFSET_WIDTHS = 0.2  # From the lower edge of a box up to the center of the base.


class LandmarkDetections(NamedTuple):
    in_image: Float64Array  # Rows of u, v (px) and score, by descending score.
    names: tuple[str, ...]


NO_LANDMARKS = LandmarkDetections(np.empty((0, 3)), ())


def convert_boxes_to_landmarks(class_boxes: ClassBoxes, image_height_px: int) -> LandmarkDetections:
    """A landmark is its box's center. A post is the center of its base, and is dropped if that is out of view."""
    rows, names = [], []
    for (left, top, width, height, score), name in zip(
        class_boxes.boxes.tolist(), class_boxes.class_names, strict=True
    ):
        if name == "post" and top + height > image_height_px - _EDGE_TOLERANCE_PX:
            continue
        offset_v = height - min(_POST_BASE_OFFSET_WIDTHS * width, height / 2) if name == "post" else height / 2
        rows.append((left + width / 2 - 0.5, top + offset_v - 0.5, score))
        names.append(name)
    return LandmarkDetections(np.reshape(rows, (-1, 3)), tuple(names))


def filter_landmarks(
    landmarks: LandmarkDetections, threshold: float, obstacle_boxes: Float64Array
) -> LandmarkDetections:
    """Return the landmarks with a score of at least `threshold`, except those on or beside `obstacle_boxes`."""
    boxes = obstacle_boxes[:, BOX_GEOMETRY].tolist()
    keep_mask = [
        score >= threshold and not any(_is_near_obstacle(u, v, *box) for box in boxes)
        for u, v, score in landmarks.in_image.tolist()
    ]
    return LandmarkDetections(
        landmarks.in_image[np.array(keep_mask, bool)], tuple(compress(landmarks.names, keep_mask))
    )


def _is_near_obstacle(u: float, v: float, left: float, top: float, width: float, height: float) -> bool:
    """The box has a margin, because a hand resembles the foot of a post, and a half-occluded T resembles an L."""
    x, y = (u - left) / width, (v - top) / height
    return -_OBSTACLE_MARGIN_WIDTHS < x < 1 + _OBSTACLE_MARGIN_WIDTHS and 0 < y < 1 + _OBSTACLE_MARGIN_HEIGHTS
