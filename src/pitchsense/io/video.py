"""Decoding a video file to its end, skipping corrupt frames."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray
from pitchsense.common.errors import InputError, translate_errors
from pitchsense.types.sensors import check_image_size

# OpenCV reports a corrupt frame like the end of the file. At the end, a failed read takes only microseconds.
_MAX_CONSECUTIVE_FAILURES = 2000
_MS_PER_S = 1000


class VideoFrame(NamedTuple):
    time_s: float  # From the start of the video.
    image: AnyArray
    progress: float  # The fraction of the video that has been read.


class Video:
    """A video file with the time of each frame."""

    def __init__(self, path: Path, rate_hz: float | None) -> None:
        """`rate_hz`, if given, replaces the timestamps in the file."""
        self._path, self._rate_hz = path, rate_hz
        _, self._first_image = next(read_video_frames(path, lambda _: None))
        with translate_errors(path):
            check_image_size(self._first_image)

    def sample_images(self, max_count: int) -> list[AnyArray]:
        """Return up to `max_count` frames, evenly spaced from the first to the last."""
        images = [self._first_image]
        with _open_capture(self._path) as capture:
            _, *indices = np.unique(np.linspace(0, _get_frame_count(capture) - 1, max_count).astype(int)).tolist()
            for index in indices:
                capture.set(cv2.CAP_PROP_POS_FRAMES, index)
                is_decoded, image = capture.read()
                if is_decoded:
                    images.append(image)
        return images

    def read_frames(self, min_interval_s: float, dropped: Counter[str]) -> Iterator[VideoFrame]:
        """Yield frames at least `min_interval_s` apart. A loss of frames is counted in `dropped`."""
        previous_time_s = -math.inf
        with _open_capture(self._path) as capture:
            frame_count = _get_frame_count(capture)
            for index in _grab_frames(capture, lambda cause: dropped.update([f"part of {self._path}: {cause}"])):
                time_s = index / self._rate_hz if self._rate_hz else capture.get(cv2.CAP_PROP_POS_MSEC) / _MS_PER_S
                if time_s - previous_time_s >= min_interval_s:
                    is_retrieved, image = capture.retrieve()
                    if is_retrieved:
                        previous_time_s = time_s
                        yield VideoFrame(time_s, image, min((index + 1) / frame_count, 1))


def read_video_frames(path: Path, on_unreadable: Callable[[InputError], None]) -> Iterator[tuple[str, AnyArray]]:
    """Yield each decodable frame, named by its index. `on_unreadable` is called at the end if any were lost."""
    is_empty = True
    with _open_capture(path) as capture:
        for index in _grab_frames(capture, lambda cause: on_unreadable(InputError(path, cause))):
            is_retrieved, image = capture.retrieve()
            if is_retrieved:
                is_empty = False
                yield f"{index:06}", image
    if is_empty:
        raise InputError(path, "not an image or a video, or a corrupt one")


@contextmanager
def _open_capture(path: Path) -> Iterator[cv2.VideoCapture]:
    capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
    try:
        yield capture
    finally:
        capture.release()


def _get_frame_count(capture: cv2.VideoCapture) -> float:
    """Return the count that the container declares, or 1 if it declares none."""
    return max(capture.get(cv2.CAP_PROP_FRAME_COUNT), 1)


def _grab_frames(capture: cv2.VideoCapture, on_frame_loss: Callable[[str], None]) -> Iterator[int]:
    """Yield the index in the video of each decodable frame, while `capture.retrieve` returns that frame."""
    declared_count, rate_hz = int(capture.get(cv2.CAP_PROP_FRAME_COUNT)), capture.get(cv2.CAP_PROP_FPS)
    index, decoded_count, failure_count, previous_ms, is_corrupt = -1, 0, 0, -1.0, False
    while failure_count < _MAX_CONSECUTIVE_FAILURES:
        if not capture.grab():
            failure_count += 1
            continue
        is_corrupt |= failure_count > 0
        time_ms = capture.get(cv2.CAP_PROP_POS_MSEC)  # Zero throughout in a stream without timestamps.
        if is_corrupt and 0 < time_ms <= previous_ms:
            continue  # The decoder has released a buffered frame from before the corrupt part.
        # One failure may lose many frames, so from then on a frame's index is computed from its timestamp.
        index = max(index + 1, round(time_ms * rate_hz / _MS_PER_S) if is_corrupt else 0)
        decoded_count, failure_count, previous_ms = decoded_count + 1, 0, time_ms
        yield index
    expected_count = max(declared_count, index + 1)
    if decoded_count and (is_corrupt or expected_count > decoded_count + 1):  # Some containers' counts are rounded.
        on_frame_loss(f"only {decoded_count} of its {expected_count} frames can be decoded")
