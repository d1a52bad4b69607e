"""A training image with its labels in the form that augmentation needs."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.io.datasets.scene_labels import UNCERTAIN_PERSON, SceneImage
from pitchsense.io.images import read_image, read_reduced_image
from pitchsense.tools.training.scene.sprites import Sprite, cut_sprites
from pitchsense.vision.field.field_boundary import detect_field_region
from pitchsense.vision.scene.layout import (
    CROSS_SUBCLASSES,
    LANDMARK_CLASSES,
    OBSTACLE_CLASSES,
    PERSON_CLASS,
    ROBOT_CLASS,
)

UNKNOWN_SUBCLASS = -1
_FIELD_MASK_PX = 64


@dataclass
class Labels[A]:
    """The labels of one image as NumPy arrays, or of a batch as tensors with one more axis and zeros as padding."""

    boxes: A  # (G, 4): left, top, right, bottom.
    box_classes: A  # (G,): indices into OBSTACLE_CLASSES.
    is_box_valid: A  # (G,): any other box is a region to ignore.
    points: A  # (P, 2)
    point_classes: A  # (P,): indices into LANDMARK_CLASSES.
    point_subclasses: A  # (P,): indices into CROSS_SUBCLASSES, or UNKNOWN_SUBCLASS.
    is_point_valid: A  # (P,)
    has_obstacle_labels: A  # (classes,): whether every object of a class is labelled.
    has_landmark_labels: A  # (classes,)
    has_field_label: A  # (1,): otherwise `field` is an estimate from the colors.
    field: A  # (rows, columns): the fraction of each cell that is below the field boundary.


@dataclass(frozen=True, eq=False)
class SourceImage:
    path: Path
    labels: Labels[AnyArray]  # Positions are fractions of the image's width and height.
    sprites: list[Sprite]


def prepare_source_image(image: SceneImage, has_sprites: bool) -> SourceImage:
    bgr, markings = read_reduced_image(image.path), image.markings
    instances = read_image(markings.instances_path, color=False) if markings.instances_path and has_sprites else None
    sprites = cut_sprites(bgr, image.boxes, instances) if has_sprites else []
    labels = _convert_labels(image, np.array(bgr.shape[1::-1], float), _read_field_mask(image, bgr))
    return SourceImage(image.path, labels, sprites)


def _read_field_mask(image: SceneImage, bgr: AnyArray) -> AnyArray:
    if image.markings.mask_path:
        is_field = read_image(image.markings.mask_path, color=False) > 0
    else:
        region = detect_field_region(bgr)
        is_field = np.arange(len(bgr))[:, None] > (region.boundary_rows if region else len(bgr))
    return cv2.resize(is_field * np.uint8(255), (_FIELD_MASK_PX, _FIELD_MASK_PX), interpolation=cv2.INTER_AREA)


def _convert_labels(image: SceneImage, size_px: Float64Array, field: AnyArray) -> Labels[AnyArray]:
    box_names = [name for name, boxes in image.boxes.items() for _ in boxes]
    corners, extents = np.hsplit(np.concatenate([np.empty((0, 4)), *image.boxes.values()]), 2)
    markings = image.markings
    known_subclasses = CROSS_SUBCLASSES if "mark" in markings.labelled_classes else ()
    return Labels(
        np.hstack((corners / size_px, (corners + extents) / size_px)),
        np.array([ROBOT_CLASS if name == "robot" else PERSON_CLASS for name in box_names], int),
        np.array([name != UNCERTAIN_PERSON for name in box_names], bool),
        markings.pixels / size_px,
        np.array([LANDMARK_CLASSES.index(name if name in LANDMARK_CLASSES else "X") for name in markings.names], int),
        np.array(
            [CROSS_SUBCLASSES.index(name) if name in known_subclasses else UNKNOWN_SUBCLASS for name in markings.names],
            int,
        ),
        np.array(list(map(bool, markings.names)), bool),
        np.array([name in image.boxes for name in OBSTACLE_CLASSES]),
        np.array([name in markings.labelled_classes for name in LANDMARK_CLASSES]),
        np.array([markings.mask_path is not None]),
        field,
    )
