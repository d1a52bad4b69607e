"""The input patches of the landmark networks.

A patch's half size grows with its depth below the field's top row, because nearer objects appear larger and the ground
less foreshortened. Sampling is foveated: the patch coordinate t in [-1, 1] maps to an offset of t (0.6 + 0.5 t^2) half
sizes. Channel 0 is gray, normalized by its mean and deviation. Channel 1 is the normalized difference of green and red
or, for a post, which may be yellow, of green and blue.

All constants were chosen by hand; trained models depend on them.
"""

import math

import numpy as np

from pitchsense.common.array_types import AnyArray, Float32Array, Float64Array, UInt8Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.vision.field.field_boundary import FieldRegion
from pitchsense.vision.field.field_color import BLUE, GREEN, RED
from pitchsense.vision.field.line_spots import U, V

LANDMARK_PATCH_PX = 20
_GRAY_CHANNEL, _COLOR_CHANNEL, LANDMARK_PATCH_CHANNEL_COUNT = range(3)

# The depth and the half width are in image widths. The aspect ratio is the half height over the half width.
_MAX_DEPTH, _MIN_HALF_WIDTH, _HALF_WIDTH_PER_DEPTH = 0.75, 0.05, 0.26
_MIN_ASPECT_RATIO, _ASPECT_RATIO_PER_DEPTH = 0.4, 0.6
# An upright object is not foreshortened, and its patch is shifted upwards in t.
_UPRIGHT_WIDTH_FACTOR, _UPRIGHT_HEIGHT_FACTOR, _UPRIGHT_SHIFT = 1.15, 1.3, 0.3
_FOVEATION_LINEAR, _FOVEATION_CUBIC = 0.6, 0.5
_COLOR_OFFSET = 20  # Added to the denominator, so that the noise of black pixels has no color.
_NOISE_FLOOR, _NOISE_FLOOR_PER_MEAN = 2, 0.04  # Added to the deviation in quadrature.


def extract_landmark_patches(
    gray: AnyArray, bgr: UInt8Array, region: FieldRegion, pixels: Float64Array, upright: bool
) -> tuple[Float32Array, Float64Array]:
    """Return (N, side, side, channels) patches around `pixels`, and the half width and half height (px) of each."""
    patches = np.empty((len(pixels), LANDMARK_PATCH_PX, LANDMARK_PATCH_PX, LANDMARK_PATCH_CHANNEL_COUNT), np.float32)
    half_sizes_px = np.empty((len(pixels), 2))
    _sample_patches(gray, bgr, pixels, region.top_row, upright, patches, half_sizes_px)
    return patches, half_sizes_px


@inline_kernel
def compute_patch_half_size(v: float, top_row: float, image_width: int) -> tuple[float, float]:
    """Return the half width and the half height (px) of a patch on the ground at the row `v`."""
    depth = min(max(v - top_row, 0.0) / image_width, _MAX_DEPTH)
    half_width = image_width * (_MIN_HALF_WIDTH + _HALF_WIDTH_PER_DEPTH * depth)
    return half_width, half_width * (_MIN_ASPECT_RATIO + _ASPECT_RATIO_PER_DEPTH * depth)


@kernel("void(u1[:, ::1], u1[:, :, ::1], f8[:, ::1], f8, b1, f4[:, :, :, ::1], f8[:, ::1])")
def _sample_patches(
    gray: UInt8Array,
    bgr: UInt8Array,
    pixels: Float64Array,
    top_row: float,
    upright: bool,
    patches: Float32Array,
    half_sizes_px: Float64Array,
) -> None:
    """Fill the last two arrays. Gray is interpolated bilinearly."""
    indices, fractions = np.empty((2, LANDMARK_PATCH_PX), np.uint64), np.empty((2, LANDMARK_PATCH_PX), np.float32)
    one, opponent_channel = np.uint64(1), BLUE if upright else RED
    for n in range(len(pixels)):
        half_width, half_height = compute_patch_half_size(pixels[n, V], top_row, gray.shape[1])
        half_sizes_px[n, U] = _UPRIGHT_WIDTH_FACTOR * half_width if upright else half_width
        half_sizes_px[n, V] = _UPRIGHT_HEIGHT_FACTOR * half_width if upright else half_height
        for axis in range(2):
            for i in range(LANDMARK_PATCH_PX):
                t = (2 * i + 1) / LANDMARK_PATCH_PX - 1 - (_UPRIGHT_SHIFT if upright and axis == V else 0.0)
                position = pixels[n, axis] + half_sizes_px[n, axis] * t * (_FOVEATION_LINEAR + _FOVEATION_CUBIC * t * t)
                position = min(max(position, 0.0), gray.shape[1 - axis] - 1.001)  # The next pixel must exist too.
                indices[axis, i], fractions[axis, i] = int(position), position - int(position)
        total = square_total = np.float32(0)
        for y in range(LANDMARK_PATCH_PX):
            v, alpha_v = indices[V, y], fractions[V, y]
            for x in range(LANDMARK_PATCH_PX):
                u, alpha_u = indices[U, x], fractions[U, x]
                top_left, top_right = np.float32(gray[v, u]), np.float32(gray[v, u + one])
                bottom_left, bottom_right = np.float32(gray[v + one, u]), np.float32(gray[v + one, u + one])
                upper = top_left + alpha_u * (top_right - top_left)
                value = upper + alpha_v * (bottom_left + alpha_u * (bottom_right - bottom_left) - upper)
                green, opponent = np.float32(bgr[v, u, GREEN]), np.float32(bgr[v, u, opponent_channel])
                color = np.float32(2) * (green - opponent) / (green + opponent + np.float32(_COLOR_OFFSET))
                patches[n, y, x, _GRAY_CHANNEL], patches[n, y, x, _COLOR_CHANNEL] = value, color
                total, square_total = total + value, square_total + value * value
        mean = total / np.float32(LANDMARK_PATCH_PX**2)
        variance = square_total / LANDMARK_PATCH_PX**2 - mean * mean
        gain = np.float32(1 / math.sqrt(variance + (_NOISE_FLOOR + _NOISE_FLOOR_PER_MEAN * mean) ** 2))
        for y in range(LANDMARK_PATCH_PX):
            for x in range(LANDMARK_PATCH_PX):
                patches[n, y, x, _GRAY_CHANNEL] = (patches[n, y, x, _GRAY_CHANNEL] - mean) * gain
