"""Recall of the line detector on labelled images, unchanged and under geometric and photometric changes."""

from collections.abc import Callable

import cv2
import numpy as np

from pitchsense.api import Detector
from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.common.progress import MetricTable
from pitchsense.io.datasets.markings import MarkedImage

_TOLERANCE_PX = 5
_DRAWN_WIDTH_PX = 2 * _TOLERANCE_PX + 1
_DARKENING_FACTOR = 0.35
_U = 0  # The index of a pixel's horizontal coordinate.


def _darken_image(image: AnyArray) -> AnyArray:
    return cv2.convertScaleAbs(image, alpha=_DARKENING_FACTOR)


def _mirror_image(image: AnyArray) -> AnyArray:
    return cv2.flip(image, 1)


_TRANSFORMS: dict[str, Callable[[AnyArray], AnyArray]] = {
    "unchanged": np.copy,
    "mirrored": _mirror_image,
    "darkened": _darken_image,
    "mirrored and darkened": lambda image: _mirror_image(_darken_image(image)),
    "grey": lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2GRAY),
}


def measure_line_accuracy(images: list[MarkedImage], detector: Detector) -> MetricTable:
    """Return a row for each image transform.

    `recall` is the fraction of the labelled length that is within _TOLERANCE_PX of a detected segment. The coverage
    is the fraction of the image that is so near to one. It shows that the recall is not due to false detections.
    """
    table = {}
    for name, transform_image in _TRANSFORMS.items():
        is_recalled, coverages = [], []
        for image in images:
            height_px, width_px, *_ = image.read_image().shape
            detections = detector.detect_objects(transform_image(image.read_image())).to_records()
            segments = np.reshape([detection["endpoints"] for detection in detections], (-1, 2, 2))
            if "mirrored" in name:
                segments[..., _U] = width_px - 1 - segments[..., _U]
            is_recalled += [_compute_distances_px(line, segments) <= _TOLERANCE_PX for line in image.lines]
            mask = np.zeros((height_px, width_px), np.uint8)
            polylines = list(segments.round().astype(np.int32))
            coverages.append(cv2.polylines(mask, polylines, False, (1,), _DRAWN_WIDTH_PX).mean())
        metrics = {
            "recall": np.concatenate(is_recalled).mean(),
            "mean coverage": np.mean(coverages),
            "max coverage": max(coverages),
        }
        table[name] = {column: round(float(value), 3) for column, value in metrics.items()}
    return table


def _compute_distances_px(line: Float64Array, segments: Float64Array) -> Float64Array:
    """Return the distance from each pixel of `line` to the nearest of `segments`. Points are complex numbers here."""
    (line_start, line_end), (starts, ends) = line @ (1, 1j), (segments @ (1, 1j)).T
    pixels = np.linspace(line_start, line_end, int(abs(line_end - line_start)) + 1)
    offsets, directions = pixels[:, None] - starts, ends - starts
    return np.asarray(np.abs(offsets - directions * (offsets / directions).real.clip(0, 1)).min(axis=1, initial=np.inf))
