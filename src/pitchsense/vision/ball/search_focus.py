"""Restriction of the search to the rows and sizes around the last ball, between searches of the whole image.

The search is focused only while the last full search found exactly one ball, with a high score. If the focused search
does not find such a ball again, the same image is searched in full. A ball that enters the view meanwhile is therefore
found at the next full search. All constants were chosen by hand.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from pitchsense.common.array_types import Float64Array
from pitchsense.types.percepts import CIRCLE_RADIUS, CIRCLE_SCORE, CIRCLE_V
from pitchsense.types.sensors import CameraImage
from pitchsense.types.stamped import NS_PER_S
from pitchsense.vision.ball.size_prior import BallSizePrior

CONFIDENT_SCORE = 0.9

_ROW_MARGIN_RADII, _ROW_MARGIN_HEIGHTS = 2.0, 0.03  # The second allows for the camera's motion.
_SIZE_TOLERANCE = 1.3
_MAX_FOCUS_NS = NS_PER_S // 2  # Since the last full search.
_MAX_CAMERAS = 8


class _Focus(NamedTuple):
    circle: list[float]
    full_search_stamp_ns: int
    image_count: int  # Since the last full search, including it.


class SearchFocus:
    def __init__(self, full_search_interval: int) -> None:
        self._full_search_interval = full_search_interval
        self._focus_by_camera: dict[str, _Focus] = {}

    def search_image(
        self, image: CameraImage, size_prior: BallSizePrior, search: Callable[[BallSizePrior], Float64Array]
    ) -> Float64Array:
        """Return the result of `search`: the circles above the detector's threshold."""
        focus = self._focus_by_camera.pop(image.camera, None)
        if (
            focus
            and focus.image_count < self._full_search_interval
            and 0 < image.stamp_ns - focus.full_search_stamp_ns < _MAX_FOCUS_NS
        ):
            v, radius = focus.circle[CIRCLE_V], focus.circle[CIRCLE_RADIUS]
            margin_px = _ROW_MARGIN_RADII * radius + _ROW_MARGIN_HEIGHTS * size_prior.height_px
            limits_px = v - margin_px, v + margin_px, 2 * radius / _SIZE_TOLERANCE, 2 * radius * _SIZE_TOLERANCE
            if is_decided(circles := search(replace(size_prior, search_limits_px=limits_px))):
                self._focus_by_camera[image.camera] = focus._replace(
                    circle=circles[0].tolist(), image_count=focus.image_count + 1
                )
                return circles
        if is_decided(circles := search(size_prior)) and len(self._focus_by_camera) < _MAX_CAMERAS:
            self._focus_by_camera[image.camera] = _Focus(circles[0].tolist(), image.stamp_ns, 1)
        return circles


def is_decided(circles: Float64Array) -> bool:
    """Return whether there is exactly one candidate, with a score of at least CONFIDENT_SCORE."""
    return len(circles) == 1 and circles.item(0, CIRCLE_SCORE) >= CONFIDENT_SCORE
