"""Cuts labelled robots and people out of their images, to be pasted into others. Constants were chosen by hand."""

from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.vision.common.boxes import compute_pairwise_iou
from pitchsense.vision.scene.layout import OBSTACLE_CLASSES

SPRITE_PX = 128
_MIN_SIDE_PX, _BORDER_PX = 40, 3
_MAX_OTHER_IOU = 0.15  # With another object of its class, which the cut would include.
_GRABCUT_BOX_PX, _GRABCUT_MARGIN_PX, _GRABCUT_ITERATION_COUNT = 72, 12, 2
# A mask is plausible if it spans this fraction of the box's area, and fills a fraction within this range.
_MIN_SPAN, _MIN_FILL, _MAX_FILL = 0.55, 0.15, 0.75


class Sprite(NamedTuple):
    pixels: AnyArray  # (SPRITE_PX, SPRITE_PX, 4): BGR and alpha, stretched to the square.
    aspect_ratio: float
    class_index: int


def cut_sprites(bgr: AnyArray, boxes_by_class: Mapping[str, Float64Array], instances: AnyArray | None) -> list[Sprite]:
    """Return the objects that are large, whole and alone. Without an image of `instances`, GrabCut finds each mask."""
    (image_height, image_width), sprites = bgr.shape[:2], []
    for class_index, name in enumerate(OBSTACLE_CLASSES):
        for box in boxes_by_class.get(name, ()):
            left, top, width, height = box.round().astype(int).tolist()
            # The image's top may cut an object: what is near is often seen only up to the hips.
            margins = left, image_width - left - width, image_height - top - height, top + _BORDER_PX
            is_alone = np.count_nonzero(compute_pairwise_iou(box[None], boxes_by_class[name]) > _MAX_OTHER_IOU) == 1
            if max(width, height) < _MIN_SIDE_PX or min(*margins, width, height) < _BORDER_PX or not is_alone:
                continue
            region = np.s_[top : top + height, left : left + width]
            if instances is None:
                mask = _segment_box(bgr, left, top, width, height)
            else:
                mask = instances[region] == np.bincount(instances[region].ravel(), minlength=2)[1:].argmax() + 1
            _, _, mask_width, mask_height = cv2.boundingRect(mask.astype(np.uint8))
            if mask_width * mask_height > _MIN_SPAN * mask.size and _MIN_FILL < mask.mean() < _MAX_FILL:
                color, alpha = (
                    cv2.resize(each, (SPRITE_PX, SPRITE_PX)) for each in (bgr[region], mask.astype(np.uint8) * 255)
                )
                sprites.append(Sprite(np.dstack((color, alpha)), width / height, class_index))
    return sprites


def _segment_box(bgr: AnyArray, left: int, top: int, width: int, height: int) -> AnyArray:
    """Return the foreground mask of a box, at a reduced size. The surroundings of the box model the background."""
    scale, margin = _GRABCUT_BOX_PX / max(width, height), _GRABCUT_MARGIN_PX
    box_width, box_height = max(round(width * scale), 2), max(round(height * scale), 2)
    crop_from_image = np.array([[scale, 0, margin - scale * left], [0, scale, margin - scale * top]])
    size = box_width + 2 * margin, box_height + 2 * margin
    crop = cv2.warpAffine(bgr, crop_from_image, size, borderMode=cv2.BORDER_REPLICATE)
    labels, rectangle = np.zeros(crop.shape[:2], np.uint8), (margin, margin, box_width, box_height)
    cv2.setRNGSeed(0)
    models = np.zeros((2, 1, 65))  # OpenCV's buffers for the two Gaussian mixtures.
    cv2.grabCut(crop, labels, rectangle, models[0], models[1], _GRABCUT_ITERATION_COUNT, cv2.GC_INIT_WITH_RECT)
    return np.asarray(labels[margin:-margin, margin:-margin] == cv2.GC_PR_FGD)
