"""The frames to label, from a video, a directory or a bag."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from pitchsense.common.array_types import UInt8Array
from pitchsense.common.errors import InputError
from pitchsense.io.bags.paths import is_bag
from pitchsense.io.datasets.labelled_image import infer_recording_name
from pitchsense.io.images import read_frames, read_reduced_image


@dataclass(frozen=True, eq=False)
class SourceFrame:
    recording: str
    name: str  # The file name, or the frame's index in a video or on a topic.
    pixels: UInt8Array


def read_source_frames(
    source: Path, stride: int, topic: str | None, on_unreadable: Callable[[InputError], None]
) -> Iterator[SourceFrame]:
    """Yield every `stride`-th frame of `source`. `topic` selects the image topic of a bag."""
    source_name = source.resolve().name
    if is_bag(source):
        from pitchsense.io.bags.images import read_bag_images  # Only bags need the lab extra.

        for camera, index, pixels in read_bag_images(source, topic, stride, on_unreadable):
            yield SourceFrame(f"{source_name}/{camera.lstrip('/')}", f"{index:06}", pixels)
        return
    if topic is not None:
        raise InputError(source, "is not a ROS 2 bag, so --topic does not apply")
    for name, pixels in islice(read_frames(source, on_unreadable, read_file=read_reduced_image), 0, None, stride):
        yield SourceFrame(infer_recording_name(source, source / name) if source.is_dir() else source_name, name, pixels)
