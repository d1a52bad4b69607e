"""Images as arrays."""

import os

import numpy as np

from pitchsense.api.arguments import PathLike, describe_value, parse_path
from pitchsense.common.array_types import UInt8Array
from pitchsense.common.errors import InputError, translate_errors
from pitchsense.io import images
from pitchsense.types.sensors import check_image_size

_CHANNEL_COUNTS = 1, 3  # Grey and BGR.
_ALPHA_CHANNEL_COUNT = 4


def read_image(path: PathLike) -> UInt8Array:
    """Return an image file's pixels as a BGR array of shape (height, width, 3)."""
    return images.read_image(parse_path("path", path))


def parse_image(image: object) -> UInt8Array:
    """Return a C-contiguous copy: kernels need that layout, and trackers keep an image that the caller may reuse."""
    if not isinstance(image, np.ndarray):
        advice = "; read a file with read_image" if isinstance(image, str | os.PathLike) else ""
        raise InputError("image", f"must be a NumPy array, got {describe_value(image)}{advice}")
    if image.dtype != np.uint8:
        raise InputError("image", f"must have the dtype uint8, with values from 0 to 255, got {image.dtype}")
    if image.ndim != 2 and not (image.ndim == 3 and image.shape[-1] in _CHANNEL_COUNTS):
        advice = ""
        if image.ndim == 3 and image.shape[-1] == _ALPHA_CHANNEL_COUNT:
            advice = "; remove the alpha channel with image[..., :3]"
        elif image.ndim == 3 and len(image) in _CHANNEL_COUNTS:
            advice = "; move the channels last with image.transpose(1, 2, 0)"
        raise InputError(
            "image", f"must have the shape (height, width, 3) or (height, width), got {image.shape}{advice}"
        )
    with translate_errors("image"):
        check_image_size(image)
    is_single_channel = image.shape[2:] == (1,)
    return np.array(image.squeeze(-1) if is_single_channel else image, order="C")
