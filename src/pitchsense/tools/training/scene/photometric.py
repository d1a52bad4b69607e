"""Random light, color, blur and noise for BGR training crops. All constants were chosen by hand."""

import math
from functools import cache

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray
from pitchsense.vision.scene.detector import amplify_image

_LOG_WHITE_BALANCE_SD, _LOG_SATURATION_SD, _HUE_SD_RAD, _GRAY_PROBABILITY = 0.11, 0.3, 0.22, 0.04
_LOG_GAMMA_SD, _LOG_EXPOSURE_SD, _MAX_HAZE_LEVEL = 0.25, 0.3, 50.0
_LIGHT_GRID, _LOG_LIGHT_SD, _LIGHT_CELL_PX, _UNIT_GAIN = (4, 5), 0.2, 4, 64
_SUN_PROBABILITY, _MAX_LOG_SUN_GAIN = 0.15, 1.0
_BLUR_PROBABILITY, _BLUR_RADIUS_PX, _MOTION_SD_RANGE_PX, _DEFOCUS_SD_RANGE_PX = 0.25, 4, (0.4, 2.6), (0.3, 0.9)
_MAX_NOISE_SD, _NOISE_IMAGE_PX, _NOISE_MEAN, _NOISE_SD = 8.0, 512, 128, 32
_GRAY_PROJECTION = np.full((3, 3), 1 / 3)
_GRAY_CROSS_PRODUCT = (np.roll(np.eye(3), 1, axis=0) - np.roll(np.eye(3), -1, axis=0)) / math.sqrt(3)


def jitter_colors(image: AnyArray, log_gamma_sd: float, rng: np.random.Generator) -> AnyArray:
    """Rotate the hue about the gray axis, scale the saturation and the white balance, and apply a gamma."""
    matrix, hue_rad = _GRAY_PROJECTION, rng.normal(0, _HUE_SD_RAD)
    if rng.random() > _GRAY_PROBABILITY:
        chroma = math.cos(hue_rad) * (np.eye(3) - matrix) + math.sin(hue_rad) * _GRAY_CROSS_PRODUCT
        matrix = (matrix + rng.lognormal(0, _LOG_SATURATION_SD) * chroma) * rng.lognormal(
            0, _LOG_WHITE_BALANCE_SD, (3, 1)
        )
    table = 255 * (np.arange(256) / 255) ** rng.lognormal(0, log_gamma_sd)
    return cv2.LUT(cv2.transform(image, matrix), table.round().astype(np.uint8))


def expose_image(image: AnyArray, inside_mask: AnyArray, rng: np.random.Generator) -> AnyArray:
    """Return the network's input under random conditions, amplified and padded as the detector does it."""
    height, width = image.shape[:2]
    image = jitter_colors(image, _LOG_GAMMA_SD, rng)
    image = cv2.multiply(image, _sample_illumination(width, height, rng), scale=1 / _UNIT_GAIN)
    if rng.random() < _BLUR_PROBABILITY:
        image = cv2.filter2D(image, -1, _sample_blur_kernel(rng))
    top, left = rng.integers((_NOISE_IMAGE_PX - height, _NOISE_IMAGE_PX - width))
    noise, noise_gain = (
        _make_noise_image()[top : top + height, left : left + width],
        _MAX_NOISE_SD * rng.random() ** 2 / _NOISE_SD,
    )
    image = cv2.addWeighted(image, 1, noise, noise_gain, _MAX_HAZE_LEVEL * rng.random() ** 4 - noise_gain * _NOISE_MEAN)
    return cv2.copyTo(amplify_image(image), inside_mask)


@cache
def _make_noise_image() -> AnyArray:
    """Cropping one image is much faster than drawing new noise."""
    noise = np.random.default_rng(0).normal(_NOISE_MEAN, _NOISE_SD, (_NOISE_IMAGE_PX, _NOISE_IMAGE_PX, 3))
    return noise.round().clip(0, 255).astype(np.uint8)


def _sample_illumination(width: int, height: int, rng: np.random.Generator) -> AnyArray:
    """Return smooth gains in units of 1 / _UNIT_GAIN. Some images also get patches of sunlight with sharp edges."""
    size = width // _LIGHT_CELL_PX, height // _LIGHT_CELL_PX
    log_gains: AnyArray = cv2.resize(rng.normal(0, _LOG_LIGHT_SD, _LIGHT_GRID), size)
    if rng.random() < _SUN_PROBABILITY:
        log_gains += rng.uniform(0, _MAX_LOG_SUN_GAIN / 2) * np.sign(log_gains)
    gains = cv2.convertScaleAbs(np.exp(log_gains), alpha=_UNIT_GAIN * rng.lognormal(0, _LOG_EXPOSURE_SD))
    return cv2.cvtColor(cv2.resize(gains, (width, height)), cv2.COLOR_GRAY2BGR)


def _sample_blur_kernel(rng: np.random.Generator) -> AnyArray:
    """Return an elongated Gaussian: motion along a random direction, and defocus across it."""
    steps = np.arange(-_BLUR_RADIUS_PX, _BLUR_RADIUS_PX + 1)
    offsets = (steps + 1j * steps[:, None]) * np.exp(1j * rng.uniform(0, math.pi))
    along, across = offsets.real / rng.uniform(*_MOTION_SD_RANGE_PX), offsets.imag / rng.uniform(*_DEFOCUS_SD_RANGE_PX)
    kernel: AnyArray = np.exp(-(along**2 + across**2) / 2)
    kernel[kernel < 0.02] = 0  # OpenCV skips the zeros.
    return np.asarray(kernel / kernel.sum())
