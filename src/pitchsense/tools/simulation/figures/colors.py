"""Colours of jerseys, and random colours, as BGR."""

import colorsys

import numpy as np

type Color = tuple[float, ...]

JERSEYS_BGR: dict[str, Color] = {
    "blue": (200, 90, 30),
    "red": (50, 45, 205),
    "yellow": (40, 215, 235),
    "black": (30, 30, 30),
    "white": (240, 240, 240),
    "green": (60, 150, 30),
    "orange": (25, 125, 245),
    "purple": (160, 45, 110),
    "brown": (35, 70, 115),
    "gray": (125, 125, 125),
    "cyan": (220, 205, 40),
    "magenta": (170, 45, 220),
}


def convert_hsv_to_bgr(hue: float, saturation: float, level: float) -> Color:
    """`hue` and `saturation` are in [0, 1], and `level` is the brightest channel's."""
    return colorsys.hsv_to_rgb(hue, saturation, level)[::-1]


def sample_grey(min_level: float, max_level: float, rng: np.random.Generator) -> Color:
    """Return a grey with a slight tint."""
    return convert_hsv_to_bgr(rng.random(), 0.06 * rng.random(), rng.uniform(min_level, max_level))


def sample_color(rng: np.random.Generator) -> Color:
    """Return a colour of clothes or furniture: most are dark, light or unsaturated."""
    return convert_hsv_to_bgr(rng.random(), 0.9 * rng.random() ** 2.5, 15 + 230 * rng.beta(0.7, 0.8))


def choose_item[T](weights: dict[T, float], rng: np.random.Generator) -> T:
    """Return a key with a probability in proportion to its weight."""
    cumulative = np.cumsum(list(weights.values()))
    return list(weights)[int(np.searchsorted(cumulative, rng.random() * cumulative[-1]))]
