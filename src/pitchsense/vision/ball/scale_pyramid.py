"""Integral images at every scale, so that one fixed window detects objects of any size.

Level l detects the diameter d_l = MIN_LEVEL_DIAMETER_PX * 2^(l / LEVELS_PER_OCTAVE). It is the image downscaled by
d_l / object_px, where object_px is the object's diameter in the model's window.
"""

from functools import lru_cache

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.types.sensors import CameraImage
from pitchsense.vision.ball.integral_image import INTEGRAL_CHANNEL_COUNT, compute_integral_images
from pitchsense.vision.ball.model import SearchWindow
from pitchsense.vision.ball.soft_cascade import PackedCascade, SoftCascade, pack_cascade
from pitchsense.vision.common.image_pyramid import ImagePyramid, get_channel_pyramids

# Level 0 detects balls from about 12 px. With object_px = 7, every third level is an octave and needs no resizing.
MIN_LEVEL_DIAMETER_PX = 14.0
LEVELS_PER_OCTAVE = 3
VECTOR_SIZE = 32  # The scan reads a multiple of this many windows, because a loop's remainder is not vectorized.

# The columns of the level table: d_l, image pixels per level pixel, the level's size, and its layout in `integrals`.
LEVEL_DIAMETER, LEVEL_DOWNSCALE_FACTOR, LEVEL_WIDTH, LEVEL_HEIGHT, LEVEL_OFFSET, LEVEL_ROW_STRIDE = range(6)


@lru_cache(maxsize=16)
def _build_level_table(width_px: int, height_px: int, side_px: int, object_px: int) -> tuple[Float64Array, int]:
    """Return the level table, and the length of one channel of the integral images."""
    levels: list[tuple[float, ...]] = []
    offset, max_diameter = 0, max(min(width_px, height_px), MIN_LEVEL_DIAMETER_PX)
    while (diameter := MIN_LEVEL_DIAMETER_PX * 2 ** (len(levels) / LEVELS_PER_OCTAVE)) <= max_diameter:
        factor = diameter / object_px
        width, height = max(round(width_px / factor), 1), max(round(height_px / factor), 1)
        row_stride = width + side_px + 1
        levels.append((diameter, factor, width, height, offset, row_stride))
        offset += row_stride * (height + side_px + 2)  # With a spare row, because the scan reads past the end of a row.
    return np.array(levels), offset + VECTOR_SIZE


class ScalePyramid:
    """The levels are built on demand, and stored consecutively in each channel of `integrals`.

    Each level is padded by half a window, so that the window whose corner has the index (x, y) is centered on (x, y).
    """

    def __init__(self, image: ImagePyramid, window: SearchWindow) -> None:
        self._image, self.window, self.use_deviation = image, window, window.contrast == "deviation"
        height_px, width_px = image.shape
        self.levels, channel_length = _build_level_table(width_px, height_px, window.side_px, window.object_px)
        self.integrals = np.empty((INTEGRAL_CHANNEL_COUNT, channel_length), np.uint16)
        self._built_rows: dict[int, tuple[int, int]] = {}  # The first row and the end row, by level.

    def pack_cascade(self, cascade: SoftCascade) -> PackedCascade:
        """Return `cascade` with corner offsets for each level."""
        return pack_cascade(cascade, tuple(self.levels[:, LEVEL_ROW_STRIDE].tolist()), self.integrals.shape[1])

    def build_level(self, level: int, top_px: float, bottom_px: float) -> None:
        """Integrate the rows needed for the windows centered between the image rows `top_px` and `bottom_px`."""
        _, factor, _, height, offset, row_stride = self.levels[level].tolist()
        side_px = self.window.side_px
        first_row = int(min(max(top_px / factor - 1, 0), height))
        end_row = int(min(max(bottom_px / factor + 3, 0), height)) + side_px
        built_first_row, built_end_row = self._built_rows.get(level, (end_row, first_row))
        if built_first_row <= first_row and end_row <= built_end_row:
            return
        self._built_rows[level] = rows = min(first_row, built_first_row), max(end_row, built_end_row)
        octave, octave_factor = self._image.select_octave(factor)
        scale = max(octave_factor / factor, 1 / min(octave.shape))
        octave = octave[: int(rows[-1] / scale) + 2]  # The rows below are not integrated.
        image: AnyArray = octave if scale == 1 else cv2.resize(octave, None, fx=scale, fy=scale)
        region = *rows, int(row_stride) - 1
        compute_integral_images(image, side_px // 2, region, self.use_deviation, self.integrals, int(offset))


def get_scale_pyramid(image: CameraImage, window: SearchWindow) -> ScalePyramid:
    """Return the image's cached pyramid for `window`: of the color mix if the window has one, otherwise of gray."""
    return image.get_or_compute(window, lambda: ScalePyramid(get_channel_pyramids(image, window.colour)[-1], window))
