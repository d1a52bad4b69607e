"""Ground-truth labels of a rendered frame. A box is left, top, width and height, and the first pixel spans 0 to 1."""

from typing import NamedTuple

import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.geometry.field_model import Field
from pitchsense.tools.simulation.figures.skeleton import Figure
from pitchsense.tools.simulation.rendering.camera import Drawing
from pitchsense.tools.simulation.rendering.capsules import CAPSULE_RADIUS, CAPSULE_START, find_occluded_rays
from pitchsense.tools.simulation.rendering.scene import BALL_INDEX
from pitchsense.tools.simulation.rendering.solid_raycast import measure_hit_distances
from pitchsense.tools.simulation.simulator import RenderedFrame

_MIN_VISIBLE_FRACTION, _MIN_VISIBLE_PIXEL_COUNT = 0.1, 20  # Of a figure's silhouette, for it to be labelled.
_MIN_ROBOT_VISIBLE_FRACTION, _MIN_ROBOT_WIDTH_PX = 0.3, 8  # For compute_robot_boxes.
_MAX_RANGE_CAMERA_HEIGHTS = 13  # Beyond this range a landmark is too foreshortened to count as a miss.
_LANDMARK_OCCLUSION_MARGIN_M = 0.15  # So that a goalpost does not occlude its own foot.
_OCCLUSION_SAMPLE_COUNT = 16
_OUTLINE_ANGLES_RAD = np.linspace(0, 2 * np.pi, 24, endpoint=False)


class FigureLabel(NamedTuple):
    figure: Figure
    instance: int  # Its value in Drawing.instances.
    box: list[float]  # It includes occluded parts, and is clipped to the image.
    visible_fraction: float  # Of the silhouette within the image.
    is_truncated: bool


class LandmarkLabel(NamedTuple):
    name: str
    point: list[float]
    is_concealed: bool  # Occluded or distant.


def compute_figure_labels(figures: list[Figure], drawing: Drawing) -> list[FigureLabel]:
    (height, width), labels = drawing.instances.shape, []
    for instance, (figure, silhouette) in enumerate(zip(figures, drawing.silhouettes.tolist(), strict=True), 1):
        left, top, right, bottom, pixel_count = silhouette
        visible_count = int(np.count_nonzero(drawing.instances[top : bottom + 1, left : right + 1] == instance))
        if visible_count >= max(_MIN_VISIBLE_PIXEL_COUNT, _MIN_VISIBLE_FRACTION * pixel_count):
            box = [float(value) for value in (left, top, right + 1 - left, bottom + 1 - top)]
            is_truncated = min(left, top) == 0 or right == width - 1 or bottom == height - 1
            labels.append(FigureLabel(figure, instance, box, visible_count / pixel_count, is_truncated))
    return labels


def compute_robot_boxes(frame: RenderedFrame) -> dict[int, list[float]]:
    """Return the box of each robot that is clearly visible, by its index among the scene's figures."""
    boxes, drawing = {}, frame.renderer.draw_scene(frame.field_from_camera, frame.scene)
    for label in compute_figure_labels(frame.scene.figures, drawing):
        _, _, width, height = label.box
        is_clear = label.visible_fraction >= _MIN_ROBOT_VISIBLE_FRACTION and min(width, height) >= _MIN_ROBOT_WIDTH_PX
        if label.figure.build.category == "robot" and is_clear:
            boxes[label.instance - 1] = label.box
    return boxes


def compute_ball_label(frame: RenderedFrame) -> tuple[list[float], float] | None:
    """Return the ball's box and the visible fraction of its outline, or None if that is zero."""
    ball = frame.scene.capsules[BALL_INDEX]
    offset = ball[CAPSULE_START] - frame.field_from_camera[:3, 3]
    perpendicular_axes = np.linalg.svd(offset[None]).Vh[1:]  # The null space of the line of sight.
    unit_circle = np.column_stack((np.cos(_OUTLINE_ANGLES_RAD), np.sin(_OUTLINE_ANGLES_RAD)))
    outline = offset + ball[CAPSULE_RADIUS] * unit_circle @ perpendicular_axes
    pixels, is_inside = _project_offsets(frame, outline)
    is_occluded = _find_occluded_offsets(frame, outline, frame.scene.venue.capsules, 0.0)
    visible_fraction = float((is_inside & ~is_occluded).mean())
    if not visible_fraction:
        return None
    min_corner, max_corner = np.clip((np.nanmin(pixels, axis=0), np.nanmax(pixels, axis=0)), 0, _get_image_size(frame))
    return [*min_corner.round(2).tolist(), *(max_corner - min_corner).round(2).tolist()], visible_fraction


def compute_landmark_labels(frame: RenderedFrame, field: Field, names: tuple[str, ...]) -> list[LandmarkLabel]:
    """Return the landmarks in the image that have one of the field model's `names`."""
    camera_position = _, _, camera_height_m = frame.field_from_camera[:3, 3]
    names_by_class = dict(zip(field.get_landmark_classes(names).tolist(), names, strict=True))
    x, y, classes = field.landmark_rows.T
    offsets = np.column_stack((x, y, np.zeros_like(x))) - camera_position
    pixels, is_inside = _project_offsets(frame, offsets)
    is_concealed = _find_occluded_offsets(frame, offsets, frame.scene.capsules, _LANDMARK_OCCLUSION_MARGIN_M)
    is_concealed |= np.linalg.norm(offsets, axis=1) > _MAX_RANGE_CAMERA_HEIGHTS * camera_height_m
    return [
        LandmarkLabel(names_by_class[classes[index]], pixels[index].round(2).tolist(), bool(is_concealed[index]))
        for index in np.flatnonzero(is_inside)
        if classes[index] in names_by_class
    ]


def _get_image_size(frame: RenderedFrame) -> tuple[int, int]:
    return frame.renderer.camera_model.width_px, frame.renderer.camera_model.height_px


def _project_offsets(frame: RenderedFrame, offsets: Float64Array) -> tuple[Float64Array, AnyArray]:
    """Return the pixels of `offsets` (N, 3) from the camera in the field frame, and a mask of those in the image."""
    pixels = frame.renderer.camera_model.project_rays(offsets @ frame.field_from_camera[:3, :3]) + 0.5
    return pixels, np.asarray(((pixels > 0) & (pixels < _get_image_size(frame))).all(axis=1))


def _find_occluded_offsets(
    frame: RenderedFrame, offsets: Float64Array, capsules: Float64Array, margin_m: float
) -> AnyArray:
    """Return a mask of the `offsets` from the camera with a solid or one of `capsules` over `margin_m` in front."""
    origin, distances_m = frame.field_from_camera[:3, 3].copy(), np.linalg.norm(offsets, axis=1)
    rays, max_distances_m = np.ascontiguousarray(offsets / distances_m[:, None]), distances_m - margin_m
    solids = np.vstack((frame.scene.venue.solids, *(figure.solids for figure in frame.scene.figures)))
    is_behind_solid = measure_hit_distances(solids, origin, rays) < max_distances_m
    return np.asarray(
        is_behind_solid | find_occluded_rays(capsules, origin, rays, max_distances_m, _OCCLUSION_SAMPLE_COUNT)
    )
