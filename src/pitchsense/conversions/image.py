"""Converts sensor_msgs images to arrays.

cv_bridge is not used, because it has no working build for the NumPy and OpenCV releases that this package requires.
"""

import re
from typing import Any, NamedTuple

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray, UInt8Array
from pitchsense.common.errors import InvalidReadingError
from pitchsense.conversions.image_labels import ByteOrderDetector, check_bayer_pattern, check_row_padding
from pitchsense.types.sensors import decode_image


class _PixelLayout(NamedTuple):
    channel_count: int  # Of the first plane.
    bgr_conversion: int | None  # A code for cv2.cvtColor. None: the image is BGR or grey already.


# The names of these encodings end in the bit depth, 8 or 16.
_LAYOUTS_BY_PREFIX = {
    "mono": _PixelLayout(1, None),
    "bgr": _PixelLayout(3, None),
    "rgb": _PixelLayout(3, cv2.COLOR_RGB2BGR),
    "bgra": _PixelLayout(4, cv2.COLOR_BGRA2BGR),
    "rgba": _PixelLayout(4, cv2.COLOR_RGBA2BGR),
    "bayer_rggb": _PixelLayout(1, cv2.COLOR_BayerRGGB2BGR),
    "bayer_bggr": _PixelLayout(1, cv2.COLOR_BayerBGGR2BGR),
    "bayer_gbrg": _PixelLayout(1, cv2.COLOR_BayerGBRG2BGR),
    "bayer_grbg": _PixelLayout(1, cv2.COLOR_BayerGRBG2BGR),
}
_LAYOUTS = {f"{prefix}{bits}": layout for prefix, layout in _LAYOUTS_BY_PREFIX.items() for bits in (8, 16)} | {
    "8uc1": _LAYOUTS_BY_PREFIX["mono"],
    "8uc3": _LAYOUTS_BY_PREFIX["bgr"],
    "8uc4": _LAYOUTS_BY_PREFIX["bgra"],
    "yuyv": _PixelLayout(2, cv2.COLOR_YUV2BGR_YUYV),
    "yuy2": _PixelLayout(2, cv2.COLOR_YUV2BGR_YUYV),
    "yuv422_yuy2": _PixelLayout(2, cv2.COLOR_YUV2BGR_YUYV),
    "uyvy": _PixelLayout(2, cv2.COLOR_YUV2BGR_UYVY),
    "yuv422": _PixelLayout(2, cv2.COLOR_YUV2BGR_UYVY),
    "nv12": _PixelLayout(1, cv2.COLOR_YUV2BGR_NV12),
    "nv21": _PixelLayout(1, cv2.COLOR_YUV2BGR_NV21),
}
_LUMA_INDICES: dict[int | None, int] = {cv2.COLOR_YUV2BGR_YUYV: 0, cv2.COLOR_YUV2BGR_UYVY: 1}  # By conversion.
# image_transport writes CompressedImage.format as "RAW_ENCODING; CODEC compressed TARGET_ENCODING". The compressed
# pixels have the target encoding. If that is omitted after a Bayer encoding, they are still a Bayer mosaic.
_COMPRESSED_ENCODING = re.compile(
    r"^(?P<raw>bayer_\w+); *\w+(?: compressed)?\s*$|; *\w+ compressed (?P<target>\w+)\s*$"
)
_SUPPORTED_FORMAT = re.compile(r"jpe?g|png|tif|bmp|webp|^\s*$", re.IGNORECASE)
_DECODE_FLAGS = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION


def decode_pixels(message: Any, byte_order: ByteOrderDetector | None = None) -> UInt8Array:
    """Return an Image, or a CompressedImage that is not video, as a writable BGR or grey array.

    `byte_order` has the state of the message's topic. Raises InvalidReadingError.
    """
    data = np.frombuffer(message.data, np.uint8)
    if not len(data):
        raise InvalidReadingError("image_empty", "the image's data must not be empty")
    is_raw = hasattr(message, "encoding")
    image, conversion = _view_raw_image(message, data) if is_raw else _decompress_image(message.format, data)
    if is_raw:
        image = _correct_byte_order(image, conversion, byte_order or ByteOrderDetector())
        if (encoding := message.encoding.lower()).startswith("bayer"):
            check_bayer_pattern(image, encoding)
    if image.itemsize == 2:  # Few sensors fill 16 bits, and drivers align them at either end: keep the top 8 in use.
        image = (image >> max(int(image.max()).bit_length() - 8, 0)).astype(np.uint8)
    try:
        return np.require(image if conversion is None else cv2.cvtColor(image, conversion), np.uint8, ("C", "W"))
    except cv2.error as error:
        encoding = message.encoding if is_raw else message.format
        raise InvalidReadingError(
            "image_size_mismatch", f"an image of shape {image.shape} cannot have the encoding {encoding[:40]!r}"
        ) from error


def _correct_byte_order(image: AnyArray, conversion: int | None, byte_order: ByteOrderDetector) -> AnyArray:
    if conversion in _LUMA_INDICES:
        return byte_order.correct_yuv422(image, _LUMA_INDICES[conversion])
    return byte_order.correct_16_bits(image) if image.itemsize == 2 else image


def _decompress_image(image_format: str, data: UInt8Array) -> tuple[AnyArray, int | None]:
    """Return the pixels, and their conversion to BGR."""
    try:
        image = decode_image(data, _DECODE_FLAGS)
    except InvalidReadingError as error:
        if _SUPPORTED_FORMAT.search(image_format):
            raise
        raise InvalidReadingError(
            "image_encoding_unsupported", f"compressed image format {image_format[:40]!r} is not supported"
        ) from error
    if image.dtype not in (np.uint8, np.uint16):
        raise InvalidReadingError(
            "image_encoding_unsupported", f"a compressed image must have uint8 or uint16 samples, got {image.dtype}"
        )
    match = _COMPRESSED_ENCODING.search(image_format)
    layout = _LAYOUTS.get(match["raw"] or match["target"]) if match else None
    return image, layout.bgr_conversion if layout and layout.channel_count == np.atleast_3d(image).shape[2] else None


def _view_raw_image(message: Any, data: UInt8Array) -> tuple[AnyArray, int | None]:
    """Return a view of the pixels without row padding, and their conversion to BGR."""
    encoding = message.encoding.lower()
    if _SUPPORTED_FORMAT.search(encoding) and encoding.strip():  # A driver that passes on a camera's MJPEG.
        return _decompress_image(encoding, data)
    if encoding not in _LAYOUTS:
        raise InvalidReadingError("image_encoding_unsupported", f"image encoding {encoding[:20]!r} is not supported")
    channel_count, conversion = _LAYOUTS[encoding]
    sample_type = np.dtype(f"{'<>'[bool(message.is_bigendian)]}u2" if encoding.endswith("16") else "u1")
    row_count = message.height * 3 // 2 if encoding.startswith("nv") else message.height  # With the chroma plane.
    row_bytes = message.width * channel_count * sample_type.itemsize
    # Some drivers leave step at zero, or give it in pixels, or for NV12 as the length of data over the height.
    step = row_bytes if len(data) == row_bytes * row_count else message.step
    if not 0 < row_bytes <= step or not 0 < step * row_count <= len(data):
        raise InvalidReadingError(
            "image_size_mismatch",
            f"a {encoding} image of width {message.width} and height {message.height} needs {row_count} rows of "
            f"{row_bytes} bytes, and at least one pixel; got step {message.step} and {len(data)} bytes of data",
        )
    rows = data[: step * row_count].reshape(row_count, step)
    check_row_padding(rows, row_bytes, message.width, encoding)
    image = rows[:, :row_bytes].view(sample_type)
    return image.reshape(row_count, -1, channel_count) if channel_count > 1 else image, conversion
