"""Dyadic image pyramids of an image's channels, built lazily and shared by all detectors."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray
from pitchsense.types.sensors import CameraImage

WARP_FLAGS = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
_OCTAVE_TOLERANCE = 1e-6  # A factor that rounding left just below a power of two selects that power's octave.
_COLOR_MIX_OFFSET = 128.0  # Centers a signed mix of B, G and R in the uint8 range.


class ImagePyramid:
    """An image at each halving of its resolution (an octave). An octave is computed on first use, and cached."""

    def __init__(self, image: AnyArray) -> None:
        self._octaves = [image]
        self.shape: tuple[int, int] = image.shape[:2]

    def select_octave(self, downscale_factor: float) -> tuple[AnyArray, int]:
        """Return the coarsest octave that is downscaled by at most `downscale_factor`, and its own factor.

        The remaining factor is below two, so that linear interpolation can apply it with little aliasing.
        """
        index = max(0, math.floor(math.log2(downscale_factor) + _OCTAVE_TOLERANCE))
        while len(self._octaves) <= index and min(self._octaves[-1].shape[:2]) >= 2:
            height, width = (side // 2 for side in self._octaves[-1].shape[:2])
            even_sized = self._octaves[-1][: 2 * height, : 2 * width]
            self._octaves.append(cv2.resize(even_sized, (width, height), interpolation=cv2.INTER_AREA))
        index = min(index, len(self._octaves) - 1)
        return self._octaves[index], 2**index

    def warp_patch(self, image_from_patch: Sequence[float], patch: AnyArray) -> None:
        """Fill `patch` through a 2x3 affine map in row-major order. In both images, pixel 0 spans [0, 1]."""
        a, b, u, c, d, v = image_from_patch
        octave, factor = self.select_octave(math.sqrt(abs(a * d - b * c)))
        octave_from_patch = np.array(((a, b, u + (a + b - factor) / 2), (c, d, v + (c + d - factor) / 2))) / factor
        cv2.warpAffine(octave, octave_from_patch, patch.shape[1::-1], patch, WARP_FLAGS, cv2.BORDER_REPLICATE)


def get_gray_pyramid(image: CameraImage) -> ImagePyramid:
    return image.get_or_compute("gray_pyramid", lambda: ImagePyramid(image.grey))


def get_bgr_pyramid(image: CameraImage) -> ImagePyramid:
    return image.get_or_compute("bgr_pyramid", lambda: ImagePyramid(image.bgr))


def get_channel_pyramids(image: CameraImage, color_mix: tuple[float, float, float] | None) -> list[ImagePyramid]:
    """Return the gray pyramid and, if `color_mix` has weights for B, G and R, the pyramid of that weighted sum."""
    if color_mix is None:
        return [get_gray_pyramid(image)]

    def build_pyramid() -> ImagePyramid:
        return ImagePyramid(cv2.transform(image.bgr, np.array([[*color_mix, _COLOR_MIX_OFFSET]])))

    return [get_gray_pyramid(image), image.get_or_compute(color_mix, build_pyramid)]
