"""Writes staged frames as a COCO dataset with carpet masks and instance masks."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pitchsense.common.progress import ProgressCallback
from pitchsense.io.images import write_image
from pitchsense.tools.evaluation.result_files import write_json
from pitchsense.tools.simulation.rendering.labels import (
    compute_ball_label,
    compute_figure_labels,
    compute_landmark_labels,
)
from pitchsense.tools.simulation.staging.frames import StagedFrame, render_staged_frames

# By the landmark's name in the field model.
_POINT_CATEGORIES = {
    "L": "L_intersection",
    "T": "T_intersection",
    "X": "X_intersection",
    "mark": "penalty_mark",
    "circle": "center_mark",
    "post": "goalpost_foot",
}
_CATEGORY_IDS = {
    name: number for number, name in enumerate(("ball", "robot", "person", *_POINT_CATEGORIES.values()), 1)
}
_MIN_VISIBLE_FRACTION = 0.65  # An object that shows less is marked as concealed.


def write_staged_dataset(directory: Path, image_count: int, seed: int, report_progress: ProgressCallback) -> None:
    """Write images/, masks/, instances/ and labels.json."""
    for name in ("images", "masks", "instances"):
        (directory / name).mkdir()
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for image_id, staged in enumerate(render_staged_frames(image_count, seed)):
        frame, stem = staged.frame, f"{image_id:06}"
        image = {
            "id": image_id,
            "file_name": f"{stem}.jpg",
            "width": frame.readings.intrinsics.width_px,
            "height": frame.readings.intrinsics.height_px,
            "venue": staged.venue_name,
            "recording": staged.venue_name,
            "mask": f"masks/{stem}.png",
            "instances": f"instances/{stem}.png",
        }
        write_image(directory / "images" / f"{stem}.jpg", frame.readings.image)
        write_image(
            directory / f"masks/{stem}.png", frame.renderer.draw_carpet_mask(frame.field_from_camera, frame.scene)
        )
        write_image(directory / f"instances/{stem}.png", staged.drawing.instances)
        images.append(image)
        for category, values in _make_annotations(staged):
            annotations.append(
                {"id": len(annotations), "image_id": image_id, "category_id": _CATEGORY_IDS[category]} | values
            )
        report_progress("rendering", (image_id + 1) / image_count)
    categories = [{"id": number, "name": name} for name, number in _CATEGORY_IDS.items()]
    write_json(directory / "labels.json", {"images": images, "annotations": annotations, "categories": categories})


def _make_annotations(staged: StagedFrame) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each annotation's category and its other values."""
    for figure, instance, box, visible_fraction, is_truncated in compute_figure_labels(
        staged.frame.scene.figures, staged.drawing
    ):
        flags = {"truncated": is_truncated, "concealed": visible_fraction < _MIN_VISIBLE_FRACTION}
        yield figure.build.category, {"bbox": box, "instance": instance} | flags
    if ball_label := compute_ball_label(staged.frame):
        box, visible_fraction = ball_label
        yield "ball", {"bbox": box, "concealed": visible_fraction < _MIN_VISIBLE_FRACTION}
    for name, point, is_concealed in compute_landmark_labels(staged.frame, staged.field, tuple(_POINT_CATEGORIES)):
        yield _POINT_CATEGORIES[name], {"bbox": [*point, 0.0, 0.0], "point": point, "concealed": is_concealed}
