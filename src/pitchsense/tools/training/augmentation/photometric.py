"""Photometric augmentation of whole images. All ranges were chosen by hand."""

import math

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray


def apply_color_jitter(image: AnyArray, rng: np.random.Generator) -> AnyArray:
    """Return `image` with a random gamma, exposure, white balance and veiling glare."""
    response = np.linspace(0, 1, 256) ** math.exp(rng.uniform(-0.5, 0.5)) * math.exp(rng.uniform(-1.1, 0.35))
    channel_gains = np.exp(rng.normal(0, 0.1, 3)) if image.ndim == 3 else np.ones(1)
    lookup_table = np.clip(255 * response[:, None, None] * channel_gains + rng.uniform(0, 30), 0, 255)
    return cv2.LUT(image, lookup_table.astype(np.uint8))


def apply_motion_blur(image: AnyArray, length_px: float, angle_rad: float) -> AnyArray:
    """Return `image` convolved with an antialiased line segment."""
    radius_px = math.ceil(length_px / 2)
    y, x = np.mgrid[-radius_px : radius_px + 1, -radius_px : radius_px + 1]
    along, across = x * math.cos(angle_rad) + y * math.sin(angle_rad), y * math.cos(angle_rad) - x * math.sin(angle_rad)
    blur_kernel = np.clip(length_px / 2 + 0.5 - np.abs(along), 0, 1) * np.clip(1 - np.abs(across), 0, 1)
    return cv2.filter2D(image, -1, blur_kernel / blur_kernel.sum())
