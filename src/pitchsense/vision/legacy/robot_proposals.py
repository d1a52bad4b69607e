"""Robot proposals: a small fully convolutional network over each octave of an image pyramid.

The constants were chosen by hand.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.types.percepts import BOX_SIZE
from pitchsense.vision.common.image_pyramid import ImagePyramid
from pitchsense.vision.common.network import Network
from pitchsense.vision.common.nms import suppress_boxes
from pitchsense.vision.legacy.robot_box_regression import decode_anchor_boxes
from pitchsense.vision.legacy.robot_model import (
    CELL_PX,
    MIN_BOX_SIDE_PX,
    RECEPTIVE_FIELD_PX,
    convert_to_log_opponent_color,
)

_MAX_OCTAVE_PIXELS = 400 * 400  # Bounds the run time for large images.
_MIN_LOG_ODDS = -4.0
_IOU_THRESHOLD = 0.45
_PADDING_PX = (RECEPTIVE_FIELD_PX - CELL_PX) // 2


class SearchBand(NamedTuple):
    """An octave, and the range of image rows in which box centers are searched for at that octave."""

    downscale_factor: int
    first_row: float
    last_row: float


def list_pyramid_scales(shape: tuple[int, ...]) -> list[int]:
    """Return the downscale factors of the octaves to search in an image of `shape`, finest first."""
    height, width = shape[:2]
    finest = max(0, math.ceil(math.log2(height * width / _MAX_OCTAVE_PIXELS) / 2))
    coarsest = math.floor(math.log2(min(height, width) / MIN_BOX_SIDE_PX))
    return [2**octave for octave in range(finest, coarsest + 1)]


def search_bands(
    network: Network, pyramid: ImagePyramid, bands: Sequence[SearchBand], min_log_odds: float
) -> Float64Array:
    """Return the boxes that reach `min_log_odds`. The bands are concatenated side by side, for one forward pass."""
    strip_images, strips, left = [], [], 0
    row_count = max(math.ceil((last - first) / factor / CELL_PX + 1e-6) for factor, first, last in bands)
    height = row_count * CELL_PX + 2 * _PADDING_PX
    for factor, first_row, _ in bands:
        octave, _ = pyramid.select_octave(factor)
        top = max(min(int(first_row / factor), len(octave) - row_count * CELL_PX), 0) - _PADDING_PX
        crop, top_padding = octave[max(top, 0) : top + height], max(-top, 0)
        right_padding = _PADDING_PX + -(crop.shape[1] + 2 * _PADDING_PX) % CELL_PX
        padding = top_padding, height - top_padding - len(crop), _PADDING_PX, right_padding
        strip_images.append(cv2.copyMakeBorder(crop, *padding, cv2.BORDER_REPLICATE))
        strips.append((left // CELL_PX, top + _PADDING_PX, factor))
        left += strip_images[-1].shape[1]
    outputs = network.run(convert_to_log_opponent_color(np.concatenate(strip_images, axis=1)[None]))
    return decode_anchor_boxes(outputs, row_count, np.array(strips), min_log_odds, pyramid.shape)


def propose_robot_boxes(
    network: Network, pyramid: ImagePyramid, max_count: int, min_log_odds: float = _MIN_LOG_ODDS
) -> Float64Array:
    """Return up to `max_count` boxes from the whole image, after non-maximum suppression."""
    bands = [SearchBand(factor, 0.0, pyramid.shape[0] - factor) for factor in list_pyramid_scales(pyramid.shape)]
    batches = bands[:1], bands[1:2], bands[2:]  # A batch is padded to its tallest band, so the two finest run alone.
    boxes = [search_bands(network, pyramid, batch, min_log_odds) for batch in batches if batch]
    return suppress_boxes(np.concatenate([np.empty((0, BOX_SIZE)), *boxes]), _IOU_THRESHOLD, max_count)
