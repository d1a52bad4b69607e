"""Pastes a cut-out robot or person onto the field of a training crop. All constants were chosen by hand.

Robots get new colors and textures, so that the network learns an object that stands on the carpet, not a make.
"""

import math

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray
from pitchsense.tools.training.scene.cropping import Crop, PixelBox
from pitchsense.tools.training.scene.photometric import jitter_colors
from pitchsense.tools.training.scene.sprites import Sprite
from pitchsense.vision.scene.layout import CELL_PX, ROBOT_CLASS

# An object's length is a random multiple of its foot point's depth below the horizon, which lies above the field.
_HORIZON_OFFSET_PX, _LOG_LENGTH_RATIO_RANGE, _PERSON_LENGTH_FACTOR = 14.0, (-0.9, 0.7), 2.0
_MIN_LENGTH_PX, _MAX_LENGTH_PX, _LOG_ASPECT_SD = 12.0, 360.0, 0.15
_MAX_COVERED_FRACTION, _FALLEN_PROBABILITY = 0.35, 0.08
_INVERSION_PROBABILITY, _TEXTURE_PROBABILITY, _LOG_GAMMA_SD = 0.2, 0.12, 0.45
_TYPICAL_LEVEL, _MAX_EXPOSURE = 107.0, 1.1  # The first is the mean of a well exposed image.
_ALPHA = 3


def paste_sprite(crop: Crop, sprite: Sprite, rng: np.random.Generator) -> None:
    """Modify `crop` in place, unless the sampled position would hide a label or most of the sprite."""
    if not (point := sample_ground_point(crop, rng)):
        return
    (u, v, depth_px), is_robot = point, sprite.class_index == ROBOT_CLASS
    pixels, aspect_ratio = sprite.pixels, sprite.aspect_ratio * rng.lognormal(0, _LOG_ASPECT_SD)
    if is_robot and aspect_ratio < 1 and rng.random() < _FALLEN_PROBABILITY:
        pixels, aspect_ratio = cv2.rotate(pixels, cv2.ROTATE_90_CLOCKWISE), 1 / aspect_ratio
    length_px = depth_px * math.exp(rng.uniform(*_LOG_LENGTH_RATIO_RANGE)) * (1 if is_robot else _PERSON_LENGTH_FACTOR)
    height = math.ceil(min(max(length_px, _MIN_LENGTH_PX), _MAX_LENGTH_PX) / max(aspect_ratio, 1))
    width = math.ceil(height * aspect_ratio)
    box, labels = (u - width // 2, v - height, width, height), crop.labels
    if not (visible_box := crop.clip_box(box, _MAX_COVERED_FRACTION)):
        return

    pixels = cv2.flip(pixels, 1) if rng.random() < 0.5 else pixels
    colors = _recolor_sprite(np.ascontiguousarray(pixels[..., :_ALPHA]), is_robot, crop.image, rng)
    interpolation = cv2.INTER_LINEAR if height > len(pixels) / 2 else cv2.INTER_AREA
    pixels = cv2.resize(np.dstack((colors, pixels[..., _ALPHA])), (width, height), interpolation=interpolation)
    blend_patch(crop, pixels, box, visible_box)
    left, top, width, height = visible_box
    labels.boxes = np.vstack((labels.boxes, (left, top, left + width, top + height)))
    labels.box_classes = np.append(labels.box_classes, sprite.class_index)
    labels.is_box_valid = np.append(labels.is_box_valid, True)


def blend_patch(crop: Crop, pixels: AnyArray, box: PixelBox, visible_box: PixelBox) -> None:
    """Draw BGRA `pixels`, which fill `box`, within `visible_box`. Landmarks that they hide become regions to ignore."""
    (box_left, box_top, _, _), (left, top, width, height) = box, visible_box
    pixels = pixels[top - box_top :, left - box_left :][:height, :width]
    alphas, region = pixels[..., _ALPHA] / np.float32(255), crop.image[top : top + height, left : left + width]
    region[:] = cv2.blendLinear(cv2.cvtColor(pixels, cv2.COLOR_BGRA2BGR), region, alphas, 1 - alphas)
    for index, (u, v) in enumerate((crop.labels.points - (left, top)).tolist()):
        if 0 <= u < width and 0 <= v < height and alphas[int(v), int(u)] > 0.5:
            crop.labels.is_point_valid[index] = False


def sample_ground_point(crop: Crop, rng: np.random.Generator) -> tuple[int, int, float] | None:
    """Return u, v and the depth below the horizon in pixels, or None if the crop shows no field."""
    is_field = (crop.labels.field > 0.5) & (crop.inside_mask[CELL_PX // 2 :: CELL_PX, CELL_PX // 2 :: CELL_PX] > 0)
    if not is_field.any():
        return None
    depths_px = is_field.cumsum(axis=0) * CELL_PX + _HORIZON_OFFSET_PX
    cdf = (is_field / depths_px).cumsum()  # Distant ground takes few cells, but most robots stand there.
    row, column = divmod(int(cdf.searchsorted(rng.uniform(0, cdf[-1]))), is_field.shape[1])
    return int((column + rng.random()) * CELL_PX), int((row + rng.random()) * CELL_PX), float(depths_px[row, column])


def _recolor_sprite(colors: AnyArray, is_robot: bool, image: AnyArray, rng: np.random.Generator) -> AnyArray:
    if is_robot and rng.random() < _INVERSION_PROBABILITY:  # Of the brightness only.
        colors = cv2.transform(colors, np.column_stack((np.eye(3) - 2 / 3, np.full(3, 255))))
    if is_robot and rng.random() < _TEXTURE_PROBABILITY:
        texture = cv2.resize(np.roll(image[: len(image) // 2], 1, axis=2), colors.shape[1::-1])
        colors = cv2.addWeighted(colors, 0.4, texture, 0.6, 0)
    exposure = min(math.sqrt(np.mean(cv2.mean(image)[:_ALPHA]) / _TYPICAL_LEVEL), _MAX_EXPOSURE)
    return cv2.convertScaleAbs(jitter_colors(colors, _LOG_GAMMA_SD, rng), alpha=exposure)
