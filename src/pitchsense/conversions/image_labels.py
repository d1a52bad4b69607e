"""Checks a raw image's pixels against its encoding, from the smoothness of natural images. Few rows are sampled."""

import numpy as np

from pitchsense.common.array_types import AnyArray, UInt8Array
from pitchsense.common.errors import InvalidReadingError

# All chosen by hand.
_SAMPLED_ROW_COUNT = 12
_MIN_WIDTH_PX = 16  # A narrower image has too few samples.
_MIN_SWAP_RATIO = 2.0  # Of the two byte orders' roughness, for the decision to change.
_ROUGHNESS_FLOOR = 0.001  # As a fraction of the range. It keeps a featureless image from deciding.
_MIN_BAYER_RATIO, _MIN_BAYER_DIFFERENCE = 1.5, 0.012  # The second is a fraction of the largest value.
_MAX_ALIGNMENT_BYTES = 256
_MAX_PIXEL_BYTES = 8


class ByteOrderDetector:
    """Finds the exchange of each pair of bytes on one topic: YUYV that is labelled UYVY, or a wrong is_bigendian."""

    def __init__(self) -> None:
        self.is_swapped = False  # It keeps its value through the images that are ambiguous.

    def correct_yuv422(self, image: UInt8Array, luma_index: int) -> UInt8Array:
        """Return the image (H, W, 2) with luma in the channel `luma_index`. Chroma is the smoother one."""
        channels = np.moveaxis(_sample_rows(image), -1, 0)
        luma, chroma = (
            _compute_roughness(channels[index], np.iinfo(np.uint8).max) for index in (luma_index, 1 - luma_index)
        )
        self._update_decision(chroma, luma)
        return np.ascontiguousarray(image).view(np.uint16).byteswap().view(np.uint8) if self.is_swapped else image

    def correct_16_bits(self, image: AnyArray) -> AnyArray:
        """Return the image in the byte order in which it is smoother."""
        rows = _sample_rows(image)
        self._update_decision(*(_compute_roughness(each, int(each.max())) for each in (rows, rows.byteswap())))
        return image.byteswap() if self.is_swapped else image

    def _update_decision(self, labelled_roughness: float, swapped_roughness: float) -> None:
        if not 1 / _MIN_SWAP_RATIO <= (ratio := labelled_roughness / swapped_roughness) <= _MIN_SWAP_RATIO:
            self.is_swapped = ratio > 1


def check_bayer_pattern(image: AnyArray, encoding: str) -> None:
    """Raise InvalidReadingError if the two equal pixels of each cell, its green ones, are on the other diagonal."""
    height_px, width_px = image.shape[:2]
    if min(height_px, width_px) < _MIN_WIDTH_PX:
        return
    cells = _sample_rows(image[: height_px // 2 * 2, : width_px // 2 * 2].reshape(height_px // 2, 2, -1, 2))
    (top_left, top_right), (bottom_left, bottom_right) = cells.transpose(1, 3, 0, 2).astype(np.float32)
    differences = np.abs(top_left - bottom_right).mean(), np.abs(top_right - bottom_left).mean()
    green_difference, other_difference = differences if encoding.startswith("bayer_g") else reversed(differences)
    if green_difference > _MIN_BAYER_RATIO * other_difference + _MIN_BAYER_DIFFERENCE * cells.max():
        alternatives = "rggb or bggr" if encoding.startswith("bayer_g") else "grbg or gbrg"
        raise InvalidReadingError(
            "image_encoding_mismatch", f"an image with the encoding {encoding} has the Bayer pattern {alternatives}"
        )


def check_row_padding(rows: UInt8Array, row_bytes: int, width_px: int, encoding: str) -> None:
    """Raise InvalidReadingError if what follows `row_bytes` in each row is not padding, but the rest of its pixels."""
    _, step = rows.shape
    pixel_bytes, remainder = divmod(step, width_px)
    if step - row_bytes < _MAX_ALIGNMENT_BYTES or remainder or pixel_bytes > _MAX_PIXEL_BYTES:
        return
    if np.ptp(_sample_rows(rows)[:, row_bytes:]):
        raise InvalidReadingError(
            "image_encoding_mismatch",
            f"an image with the encoding {encoding} has {pixel_bytes} bytes a pixel, not {row_bytes // width_px}",
        )


def _sample_rows(image: AnyArray) -> AnyArray:
    return image[:: max(len(image) // _SAMPLED_ROW_COUNT, 1)]


def _compute_roughness(rows: AnyArray, value_range: int) -> float:
    """Return the mean difference over two columns, which are of one colour in chroma and Bayer rows too."""
    if rows.shape[1] < _MIN_WIDTH_PX:
        return _ROUGHNESS_FLOOR
    values = rows.astype(np.float32)
    return float(np.abs(values[:, 2:] - values[:, :-2]).mean()) / max(value_range, 1) + _ROUGHNESS_FLOOR
