"""Reading and writing image files, and reading the frames of a directory or a video."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray
from pitchsense.common.errors import InputError, translate_errors
from pitchsense.common.process import MAX_IMAGE_PIXELS
from pitchsense.common.resources import list_visible_entries
from pitchsense.io.video import read_video_frames
from pitchsense.types.sensors import decode_image

IMAGE_SUFFIXES = frozenset((".jpg", ".jpeg", ".png", ".bmp", ".pgm", ".ppm", ".tif", ".tiff", ".webp"))
# libjpeg scales while it decodes, so OpenCV's limit applies to the result. Other codecs check the stored size.
_REDUCTION_FLAGS = {1: 0, 2: cv2.IMREAD_REDUCED_GRAYSCALE_2, 4: cv2.IMREAD_REDUCED_GRAYSCALE_4}
_INTEGER = re.compile(r"(?<!\d)(?<!\d\.)\d+")  # Excludes the decimals of a timestamp, which sort as text.
_PADDED_DIGIT_COUNT = 32  # More than any frame number or nanosecond timestamp has.


class ImageTooLargeError(InputError):
    """An image that exceeds MAX_IMAGE_PIXELS at every available reduction."""


class ReducedSize(NamedTuple):
    width_px: int
    height_px: int
    divisor: int  # Of both stored sides. The quotients are rounded up.


def write_image(path: Path, image: AnyArray) -> None:
    """Raises OSError on a full disk, where cv2.imwrite only returns False."""
    _, data = cv2.imencode(path.suffix, image)
    path.write_bytes(data)


def read_image(path: Path, color: bool = True) -> AnyArray:
    """Return BGR pixels, or grey ones unless `color`."""
    with translate_errors(path):
        return decode_image(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR if color else cv2.IMREAD_GRAYSCALE)


def read_reduced_image(path: Path, color: bool = True) -> AnyArray:
    """As `read_image`, but a JPEG of more than MAX_IMAGE_PIXELS is read at a half or a quarter of its size."""
    image, _ = _decode_reduced_image(path, cv2.IMREAD_COLOR if color else cv2.IMREAD_GRAYSCALE)
    return image


def read_reduced_size(path: Path, apply_exif: bool = True) -> ReducedSize:
    """Return the size that `read_reduced_image` gives, or that size before the EXIF rotation unless `apply_exif`."""
    image, divisor = _decode_reduced_image(path, cv2.IMREAD_GRAYSCALE if apply_exif else cv2.IMREAD_IGNORE_ORIENTATION)
    return ReducedSize(image.shape[1], image.shape[0], divisor)


def make_natural_key(name: str) -> str:
    """Return a sort key that puts f2 before f10."""
    return _INTEGER.sub(lambda match: match.group().zfill(_PADDED_DIGIT_COUNT), name)


def list_image_files(directory: Path) -> list[Path]:
    """Return the image files in natural order. Raises InputError if there are none."""
    paths = [path for path in list_visible_entries(directory) if path.suffix.lower() in IMAGE_SUFFIXES]
    if not paths:
        raise InputError(directory, f"holds no images ({' '.join(sorted(IMAGE_SUFFIXES))})")
    return sorted(paths, key=lambda path: make_natural_key(path.name))


def read_frames(
    source: Path,
    on_unreadable: Callable[[InputError], None],
    color: bool = True,
    read_file: Callable[[Path, bool], AnyArray] = read_image,
) -> Iterator[tuple[str, AnyArray]]:
    """Yield the name and pixels of each image of a file, a directory or a video. A video frame's name is its index.

    Unreadable images are skipped, and reported to `on_unreadable` at the end. Raises InputError if none is readable.
    """
    with translate_errors(source):
        source.stat()
    if source.is_dir():
        errors, paths = [], list_image_files(source)
        for path in paths:
            try:
                yield path.name, read_file(path, color)
            except InputError as error:
                errors.append(error)
        if len(errors) == len(paths):
            raise InputError(source, f"holds no readable image; {errors[0]}") from errors[0]
        for skipped_error in errors:
            on_unreadable(skipped_error)
    elif source.suffix.lower() in IMAGE_SUFFIXES:
        yield source.name, read_file(source, color)
    else:
        yield from read_video_frames(source, on_unreadable)


def _decode_reduced_image(path: Path, flags: int) -> tuple[AnyArray, int]:
    """Return the image at the smallest divisor that satisfies MAX_IMAGE_PIXELS, and that divisor."""
    with translate_errors(path):
        data = np.fromfile(path, np.uint8)
    for divisor, reduction_flag in _REDUCTION_FLAGS.items():
        try:
            image = cv2.imdecode(data, flags | reduction_flag) if len(data) else None
        except cv2.error:  # The size in the header exceeds OPENCV_IO_MAX_IMAGE_PIXELS.
            continue
        if image is None:
            raise InputError(path, "not an image, or a corrupt one")
        if image.shape[0] * image.shape[1] <= MAX_IMAGE_PIXELS:
            return image, divisor
    limits = f"{MAX_IMAGE_PIXELS} pixels, or {MAX_IMAGE_PIXELS * max(_REDUCTION_FLAGS) ** 2} for a JPEG"
    raise ImageTooLargeError(path, f"exceeds the limit of {limits}")
