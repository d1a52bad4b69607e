"""Robots, people, landmarks and the field boundary in one image, from one pass of the scene network."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.types.sensors import CameraImage
from pitchsense.vision.common.image_pyramid import get_bgr_pyramid
from pitchsense.vision.scene.decoding import (
    LANDMARK_CLASS,
    LANDMARK_SCORE,
    LEFT,
    PERSON_SCORE,
    RIGHT,
    ROBOT_SCORE,
    decode_boundary,
    decode_landmarks,
    decode_obstacles,
)
from pitchsense.vision.scene.layout import (
    CELL_PX,
    CROSS_CLASS,
    CROSS_SUBCLASSES,
    INPUT_MULTIPLE_PX,
    LANDMARK_CLASSES,
    MAX_GAIN,
    TARGET_MEAN_LEVEL,
)
from pitchsense.vision.scene.model import SceneModel


class SceneDetections(NamedTuple):
    """Each array is by descending score."""

    # The boxes of all objects, once for each class. In its likelier class, an object's score is the probability that it
    # is a robot or a person. In the other it is less than half of the probability of that class.
    robots: Float64Array
    people: Float64Array
    landmark_pixels: Float64Array  # Rows of u, v and score. The center of pixel 0 is at 0.
    landmark_names: tuple[str, ...]
    boundary_rows: Float64Array  # For each image column: the row at which the field begins.


def detect_scene(model: SceneModel, image: CameraImage) -> SceneDetections:
    """Return every candidate, down to low scores. The network runs once for each model and image."""
    return image.get_or_compute(model, lambda: _run_network(model, image))


def _run_network(model: SceneModel, image: CameraImage) -> SceneDetections:
    height_px, width_px = image.image.shape[:2]
    values, (input_width_px, input_height_px) = _prepare_input(image, model.metadata.input_side_px)
    [outputs] = model.network.run(values[None])
    scale = np.array((width_px / input_width_px, height_px / input_height_px))

    decoded = decode_obstacles(outputs, input_width_px, input_height_px)
    corners, robot_scores, person_scores = decoded[:, LEFT:RIGHT], decoded[:, ROBOT_SCORE], decoded[:, PERSON_SCORE]
    extents = decoded[:, RIGHT:ROBOT_SCORE] - corners
    boxes = np.hstack((corners * scale, extents * scale))
    robots, people = _rank_boxes(boxes, robot_scores, person_scores), _rank_boxes(boxes, person_scores, robot_scores)

    landmarks = decode_landmarks(outputs, input_width_px, input_height_px)
    pixels = np.hstack((landmarks[:, :LANDMARK_SCORE] * scale - 0.5, landmarks[:, LANDMARK_SCORE, None]))
    names = tuple(
        CROSS_SUBCLASSES[subclass] if class_index == CROSS_CLASS else LANDMARK_CLASSES[class_index]
        for class_index, subclass in landmarks[:, LANDMARK_CLASS:].astype(int).tolist()
    )

    scale_u, scale_v = scale
    rows = decode_boundary(outputs, math.ceil(input_height_px / CELL_PX))[: math.ceil(input_width_px / CELL_PX)]
    columns = (np.arange(len(rows)) + 0.5) * (CELL_PX * scale_u) - 0.5
    boundary_rows = np.interp(np.arange(width_px), columns, np.minimum(rows * scale_v, height_px))
    return SceneDetections(robots, people, pixels, names, boundary_rows)


def _rank_boxes(boxes: Float64Array, class_scores: Float64Array, other_scores: Float64Array) -> Float64Array:
    totals = class_scores + other_scores
    scores = np.where(class_scores >= other_scores, np.minimum(totals, 1), class_scores**2 / totals)
    return np.column_stack((boxes, scores))[np.argsort(-scores)]


def _prepare_input(image: CameraImage, long_side_px: int) -> tuple[AnyArray, tuple[int, int]]:
    """Return the scaled, amplified image, padded with black, and its width and height without the padding."""
    pyramid = get_bgr_pyramid(image)
    factor = max(pyramid.shape) / long_side_px
    height_px, width_px = (max(round(side_px / factor), 1) for side_px in pyramid.shape)
    values, _ = pyramid.select_octave(factor)
    if values.shape[:2] != (height_px, width_px):
        values = cv2.resize(values, (width_px, height_px))
    padding = 0, -height_px % INPUT_MULTIPLE_PX, 0, -width_px % INPUT_MULTIPLE_PX
    return cv2.copyMakeBorder(amplify_image(values), *padding, cv2.BORDER_CONSTANT), (width_px, height_px)


def amplify_image(bgr: AnyArray) -> AnyArray:
    mean_level = cv2.mean(bgr.reshape(len(bgr), -1))[0]
    if mean_level >= TARGET_MEAN_LEVEL:
        return bgr
    return cv2.convertScaleAbs(bgr, alpha=TARGET_MEAN_LEVEL / max(mean_level, TARGET_MEAN_LEVEL / MAX_GAIN))
