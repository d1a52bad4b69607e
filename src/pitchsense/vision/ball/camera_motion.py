"""Global image translation between consecutive images, as when the head turns, by phase correlation.

It needs no camera geometry. Each image is downscaled, made zero-mean and multiplied by a Hann window; the translation
is the peak of the inverse Fourier transform of the normalized cross-power spectrum.
"""

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.types.sensors import CameraImage
from pitchsense.vision.common.image_pyramid import get_gray_pyramid

_WIDTH_PX, _HEIGHT_PX = 48, 32  # Of the downscaled image. Chosen by hand, as is the next.
_MIN_PEAK_RESPONSE = 0.3  # Below it, the two images are taken to show different scenes.
_HANN_WINDOW = cv2.createHanningWindow((_WIDTH_PX, _HEIGHT_PX), cv2.CV_32F)


class CameraMotionEstimator:
    def __init__(self) -> None:
        self._previous: AnyArray | None = None

    def update(self, image: CameraImage, is_needed: bool = True) -> Float64Array:
        """Store `image`, and return its shift (u, v) in px from the previous one; zero if there is no clear peak."""
        height, width = image.grey.shape
        octave, _ = get_gray_pyramid(image).select_octave(width / _WIDTH_PX)
        downscaled = cv2.resize(octave, (_WIDTH_PX, _HEIGHT_PX)).astype(np.float32)
        mean, *_ = cv2.mean(downscaled)
        previous, self._previous = self._previous, (downscaled - np.float32(mean)) * _HANN_WINDOW
        if previous is None or not is_needed:
            return np.zeros(2)
        (shift_u, shift_v), response = cv2.phaseCorrelate(previous, self._previous)
        if response >= _MIN_PEAK_RESPONSE:
            return np.array((shift_u * width / _WIDTH_PX, shift_v * height / _HEIGHT_PX))
        return np.zeros(2)
