"""Augmentation of the images that supply negatives. All probabilities and ranges were chosen by hand."""

import math

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.tools.training.augmentation.photometric import apply_motion_blur
from pitchsense.types.percepts import CIRCLE_RADIUS, CIRCLE_U, CIRCLE_V
from pitchsense.types.sensors import CameraImage

_TRANSPOSE_PROBABILITY, _MOTION_BLUR_PROBABILITY = 0.2, 0.15
_FLIP_PROBABILITIES = {CIRCLE_U: 0.5, CIRCLE_V: 0.2}  # By the coordinate that is reversed.


def augment_background(
    image: AnyArray, circles: Float64Array, rng: np.random.Generator
) -> tuple[CameraImage, Float64Array]:
    """Return `image` with a random scale, transposition, flips and motion blur, and `circles` in the result."""
    height, width = image.shape[:2]
    scale = max(math.exp(rng.uniform(-0.7, 0.3)), 2 / min(height, width))
    image, circles = cv2.resize(image, (round(width * scale), round(height * scale))), circles * scale
    if rng.random() < _TRANSPOSE_PROBABILITY:
        image, circles = cv2.transpose(image), circles[:, (CIRCLE_V, CIRCLE_U, CIRCLE_RADIUS)]
    for column, probability in _FLIP_PROBABILITIES.items():
        if rng.random() < probability:
            image_axis = int(column == CIRCLE_U)
            image = cv2.flip(image, image_axis)
            circles[:, column] = image.shape[image_axis] - 1 - circles[:, column]
    if rng.random() < _MOTION_BLUR_PROBABILITY:
        image = apply_motion_blur(image, rng.uniform(2, 12), rng.normal(0, 0.8))
    return CameraImage(0, "", np.asarray(image, np.uint8)), circles
