"""Agreement of the field detector's boundary and lines with segmentation masks.

The field IoU compares the area below the boundary with the masks' field and lines. The line IoU compares the detected
line spots, joined along each segment at their measured widths, with the masks' lines. A line a few pixels wide loses
much of its IoU to an offset of one pixel, so recall and precision are also given with a tolerance.
"""

from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray
from pitchsense.common.errors import InputError
from pitchsense.common.progress import MetricTable, ProgressCallback
from pitchsense.geometry.field_model import load_field
from pitchsense.geometry.sensor_noise import SensorModel
from pitchsense.io.datasets.markings import read_markings
from pitchsense.io.images import read_reduced_image
from pitchsense.types.game import GameParams
from pitchsense.types.sensors import CameraImage
from pitchsense.vision.field.detector import FieldDetector, FieldDetectorParams
from pitchsense.vision.field.line_segments import LineSegments
from pitchsense.vision.field.line_spots import SPOT_IS_VERTICAL, SPOT_WIDTH
from pitchsense.vision.robots.detector import RobotDetectorParams

_LINE_LEVEL = 127  # The background is 0, and the field 255.
_TOLERANCE_PX = 3
_SUBPIXEL_BITS = 4
_WORST_IMAGE_COUNT = 5


def measure_mask_accuracy(directory: Path, model_name: str, report_progress: ProgressCallback) -> MetricTable:
    """Return the mean over all images, over each recording, and a row for each of the worst images."""
    if not (mask_paths := {each: each.mask_path for each in read_markings(directory) if each.mask_path}):
        raise InputError(directory, "has no image with a mask")
    params = FieldDetectorParams(landmark_model=model_name, robots=RobotDetectorParams(model=model_name))
    game, rows = GameParams(), {}
    detector = FieldDetector(params, load_field(game.field), game, SensorModel())
    groups: dict[str, list[dict[str, float]]] = defaultdict(list)
    for index, (marked_image, mask_path) in enumerate(mask_paths.items()):
        report_progress("detecting", index / len(mask_paths))
        image = CameraImage(0, "camera", marked_image.read_image())
        row = rows[marked_image.path.name] = compare_with_mask(detector, image, read_reduced_image(mask_path, False))
        groups["all"].append(row)
        groups[marked_image.recording].append(row)
    table: MetricTable = {name: {"images": len(group)} | _average_rows(group) for name, group in groups.items()}
    for metric in ("field IoU", "line IoU"):
        worst_names = sorted(rows, key=lambda name: rows[name].get(metric, 1))[:_WORST_IMAGE_COUNT]
        table |= {name: _average_rows([rows[name]]) for name in worst_names}
    return table


def compare_with_mask(detector: FieldDetector, image: CameraImage, mask: AnyArray) -> dict[str, float]:
    """Return the metrics that are defined for this image."""
    region, _, _, lines = detector.analyze_image(image)
    true_field, true_lines = mask > 0, mask == _LINE_LEVEL
    field = np.arange(len(mask))[:, None] >= region.boundary_rows if region else np.zeros_like(true_field)
    drawn_lines = draw_lines(lines, mask.shape) if lines else np.zeros_like(true_lines)
    fractions = {
        "field IoU": (field & true_field, field | true_field),
        "line IoU": (drawn_lines & true_lines, drawn_lines | true_lines),
        "line recall": (true_lines & _dilate_mask(drawn_lines), true_lines),
        "line precision": (drawn_lines & _dilate_mask(true_lines), drawn_lines),
    }
    return {name: float(part.sum() / total.sum()) for name, (part, total) in fractions.items() if total.any()}


def draw_lines(lines: LineSegments, shape: tuple[int, ...]) -> AnyArray:
    """Return a mask of the quadrilaterals between consecutive spots of each segment above the default threshold."""
    canvas = np.zeros(shape, np.uint8)
    is_vertical = lines.spots[:, SPOT_IS_VERTICAL, None]
    half_widths = np.hstack((1 - is_vertical, is_vertical)) * np.maximum(lines.spots[:, SPOT_WIDTH, None] - 1, 0) / 2
    edges = (np.stack((lines.pixels - half_widths, lines.pixels + half_widths), axis=1) * 2**_SUBPIXEL_BITS).round()
    is_selected = np.isin(lines.segment_indices, np.flatnonzero(lines.scores >= FieldDetectorParams().line_threshold))
    for index, successor in enumerate(lines.successors):
        if is_selected[index] and successor >= 0 and is_selected[successor]:
            corners = np.vstack((edges[index], edges[successor, ::-1])).astype(np.int32)
            cv2.fillConvexPoly(canvas, corners, (1,), shift=_SUBPIXEL_BITS)
    return canvas > 0


def _dilate_mask(mask: AnyArray) -> AnyArray:
    kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * _TOLERANCE_PX + 1,) * 2)
    return np.greater(cv2.dilate(mask.view(np.uint8), kernel), 0)


def _average_rows(rows: list[dict[str, float]]) -> dict[str, float]:
    metrics = dict.fromkeys(metric for row in rows for metric in row)
    return {metric: round(float(np.mean([row[metric] for row in rows if metric in row])), 3) for metric in metrics}
