"""Synthetic background images. All probabilities and ranges were chosen by hand."""

import math

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray

_WIDTH_PX, _HEIGHT_PX = 640, 480
_LINE_PROBABILITY = 0.6
_MAX_TEXT_PROBABILITY = 0.3
_LINE_DIRECTION_COUNT = 4


def render_clutter_image(rng: np.random.Generator) -> AnyArray:
    """Return random lines, text and ellipses, which imitate the roofs, nets and banners that the datasets lack."""
    image = np.full((_HEIGHT_PX, _WIDTH_PX, 3), rng.uniform(30, 230), np.uint8)
    line_angles_rad, tint = rng.uniform(0, math.pi, _LINE_DIRECTION_COUNT), rng.normal(0, 15, 3)
    text_probability = _MAX_TEXT_PROBABILITY * rng.random() ** 2
    uniform_samples = rng.random((int(rng.integers(150, 900)), 6)).tolist()
    for brightness, x_fraction, y_fraction, size_draw, shape_draw, thickness in uniform_samples:
        color = (255 * brightness + tint + rng.normal(0, 25 if thickness < 0.2 else 5, 3)).clip(0, 255).tolist()
        x, y, size_px = int(_WIDTH_PX * x_fraction), int(_HEIGHT_PX * y_fraction), 4 * 12**size_draw
        if shape_draw < _LINE_PROBABILITY:
            angle_rad = line_angles_rad[int(shape_draw * 100) % _LINE_DIRECTION_COUNT] + x_fraction / 2
            end = x + int(5 * size_px * math.cos(angle_rad)), y + int(5 * size_px * math.sin(angle_rad))
            cv2.line(image, (x, y), end, color, 1 + int(7 * thickness**2), cv2.LINE_AA)
        elif shape_draw < _LINE_PROBABILITY + text_probability:
            text = rng.integers(ord("0"), ord("z") + 1, 5, np.uint8).tobytes().decode()
            cv2.putText(image, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, size_px / 20, color, 2)
        else:
            semi_axes_px = int(size_px * (0.1 + thickness / 2)), int(size_px * 0.7)
            cv2.ellipse(image, (x, y), semi_axes_px, rng.normal(0, 40), 0, 360, color, cv2.FILLED, cv2.LINE_AA)
    return cv2.GaussianBlur(image, (0, 0), rng.uniform(0.6, 1.6))
