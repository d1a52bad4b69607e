"""Runs a detector on image and video files, and writes the detections as JSON."""

import json
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from pitchsense.common.array_types import UInt8Array
from pitchsense.common.atomic_write import write_directory_atomically, write_file_atomically
from pitchsense.common.errors import InputError
from pitchsense.io.images import read_frames, write_image
from pitchsense.types.stamped import NS_PER_S
from pitchsense.vision.common.overlays import draw_detections

type RecordDetector = Callable[[int, UInt8Array], list[dict[str, Any]]]  # From a stamp and an image to JSON entries.

_FRAME_PERIOD_NS = NS_PER_S // 30  # Assumed, because image files have no timestamps.


def write_detections(
    detect_records: RecordDetector,
    needs_color: bool,
    source: Path,
    output_file: Path,
    overlay_directory: Path | None,
    log_warning: Callable[[object], None],
) -> int:
    """Run `detect_records` on each image of `source`, and return the number of detections written to `output_file`."""
    source_directory = source if source.is_dir() else source.parent
    if overlay_directory and overlay_directory.resolve() == source_directory.resolve():
        raise InputError(overlay_directory, "holds the input; choose another directory for --overlays")
    all_detections = []
    with (
        write_file_atomically(output_file) as temporary_file,
        write_directory_atomically(overlay_directory) if overlay_directory else nullcontext() as temporary_directory,
    ):
        frames = read_frames(source, log_warning, needs_color or bool(overlay_directory))
        for index, (name, pixels) in enumerate(frames):
            detections = [{"file_name": name, **record} for record in detect_records(index * _FRAME_PERIOD_NS, pixels)]
            if temporary_directory:
                write_image(temporary_directory / f"{name}.jpg", draw_detections(pixels, detections))
            all_detections += detections
        temporary_file.write_text(json.dumps(all_detections))
    return len(all_detections)
