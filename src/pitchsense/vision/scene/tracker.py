"""Runs the scene network at a limited rate, and moves its boxes and boundary through the images in between.

Pyramidal Lucas-Kanade flow, on a small gray image, follows the lower part of each box and some points of the boundary.
Landmarks are not moved: their error would be the same as in the network's image, and the localizer would count it
again. The network runs early whenever the flow fails, as after a fast turn. All constants were chosen by hand.
"""

from typing import NamedTuple

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.common.jit import kernel
from pitchsense.types.percepts import BOX_HEIGHT, BOX_LEFT, BOX_SCORE, BOX_TOP, BOX_WIDTH
from pitchsense.types.sensors import CameraImage
from pitchsense.types.stamped import NS_PER_S
from pitchsense.vision.common.image_pyramid import get_gray_pyramid
from pitchsense.vision.scene.detector import SceneDetections, detect_scene
from pitchsense.vision.scene.model import SceneModel

_MIN_FLOW_WIDTH_PX, _WINDOW_PX, _LEVEL_COUNT = 128, 9, 2
_CRITERIA = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.05
_BOUNDARY_POINT_COUNT, _MIN_TRACKED_BOUNDARY_COUNT = 9, 5
_BOUNDARY_MARGIN_HEIGHTS = 0.1  # Keeps the points in view where the boundary is not.
_ANCHOR_HEIGHTS = 0.75  # From the top of a box: the legs move with the foot point.
_MAX_LEVEL_ERROR = 14.0  # The mean absolute difference between a point's two windows.
_MAX_SHIFT_FRACTION = 0.15  # Beyond it, too much of the image is new.
_MAX_RELATIVE_RMS_DIFFERENCE = 1.0  # Between the aligned images, relative to their contrast. Unrelated ones have 1.4.
_MAX_KEY_FRAMES = 16
_U, _V = range(2)


class _KeyFrame(NamedTuple):
    stamp_ns: int
    shape: tuple[int, ...]
    small_gray: AnyArray
    detections: SceneDetections


class SceneTracker:
    def __init__(self, network_period_s: float = 0.0, min_score: float = 0.0) -> None:
        """Only boxes of at least `min_score` are followed. With no period, the network runs on every image."""
        self._period_ns, self._min_score = round(network_period_s * NS_PER_S), min_score
        self._key_frames: dict[tuple[SceneModel, str], _KeyFrame] = {}  # By model and camera.

    def detect_scene(self, model: SceneModel, image: CameraImage) -> SceneDetections:
        if not self._period_ns:
            return detect_scene(model, image)
        return image.get_or_compute((self, model), lambda: self._process_image(model, image))

    def _process_image(self, model: SceneModel, image: CameraImage) -> SceneDetections:
        pyramid, key = get_gray_pyramid(image), (model, image.camera)
        small_gray, factor = pyramid.select_octave(pyramid.shape[1] / _MIN_FLOW_WIDTH_PX)
        key_frame = self._key_frames.get(key)
        if (
            key_frame
            and key_frame.shape == pyramid.shape
            and 0 < image.stamp_ns - key_frame.stamp_ns < self._period_ns
            and (detections := self._move_detections(key_frame, small_gray, factor))
        ):
            return detections
        detections = detect_scene(model, image)
        if key_frame or len(self._key_frames) < _MAX_KEY_FRAMES:
            # A copy, because a small image is the caller's own buffer.
            self._key_frames[key] = _KeyFrame(image.stamp_ns, pyramid.shape, small_gray.copy(), detections)
        return detections

    def _move_detections(self, key_frame: _KeyFrame, small_gray: AnyArray, factor: int) -> SceneDetections | None:
        robots, people, landmark_pixels, _, boundary_rows = key_frame.detections
        robots, people = (each[each[:, BOX_SCORE] >= self._min_score] for each in (robots, people))
        boxes, height_px = np.concatenate((robots, people)), key_frame.shape[0]
        points = np.empty((_BOUNDARY_POINT_COUNT + len(boxes), 2), np.float32)
        _select_points(boundary_rows, boxes, height_px, factor, points)
        moved_points, statuses, errors = cv2.calcOpticalFlowPyrLK(
            key_frame.small_gray,
            small_gray,
            points,
            points.copy(),
            winSize=(_WINDOW_PX, _WINDOW_PX),
            maxLevel=_LEVEL_COUNT,
            criteria=_CRITERIA,
        )
        is_tracked = (statuses.ravel() > 0) & (errors.ravel() < _MAX_LEVEL_ERROR)
        shifts_px = moved_points - points
        index = _find_camera_shift(shifts_px, is_tracked)
        if index < 0 or not _is_shifted_copy(key_frame.small_gray, small_gray, *map(round, shifts_px[index].tolist())):
            return None
        shifts_px[~is_tracked] = shifts_px[index]
        moved_rows = _apply_shifts(shifts_px * factor, index, height_px, boundary_rows, boxes)
        robots, people = (each[each[:, BOX_SCORE] > 0] for each in np.split(boxes, [len(robots)]))
        return SceneDetections(robots, people, landmark_pixels[:0], (), moved_rows)


@kernel("void(f8[::1], f8[:, ::1], i8, i8, f4[:, ::1])")
def _select_points(
    boundary_rows: Float64Array, boxes: Float64Array, height_px: int, factor: int, points: AnyArray
) -> None:
    """Fill `points` with those of the boundary, and then one for each box, in pixels of the small image."""
    margin_px = _BOUNDARY_MARGIN_HEIGHTS * height_px
    for index in range(_BOUNDARY_POINT_COUNT):
        u = (index + 0.5) * len(boundary_rows) / _BOUNDARY_POINT_COUNT
        points[index, _U] = u / factor
        points[index, _V] = min(max(boundary_rows[int(u)], margin_px), height_px - margin_px) / factor
    for index in range(len(boxes)):
        box, point = boxes[index], points[_BOUNDARY_POINT_COUNT + index]
        point[_U] = (box[BOX_LEFT] + box[BOX_WIDTH] / 2) / factor
        point[_V] = (box[BOX_TOP] + box[BOX_HEIGHT] * _ANCHOR_HEIGHTS) / factor


@kernel("i8(f4[:, ::1], b1[::1])")
def _find_camera_shift(shifts_px: AnyArray, is_tracked: AnyArray) -> int:
    """Return the index of the tracked boundary point whose shift is nearest to the others', or -1 if too few are."""
    best_index, best_cost, tracked_count = 0, np.inf, 0
    for index in range(_BOUNDARY_POINT_COUNT):
        cost = 0.0
        for other in range(_BOUNDARY_POINT_COUNT):
            for axis in range(_V + 1 if is_tracked[other] else 0):
                cost += abs(shifts_px[index, axis] - shifts_px[other, axis])
        tracked_count += is_tracked[index]
        if is_tracked[index] and cost < best_cost:
            best_index, best_cost = index, cost
    return best_index if tracked_count >= _MIN_TRACKED_BOUNDARY_COUNT else -1


def _is_shifted_copy(previous: AnyArray, current: AnyArray, shift_u: int, shift_v: int) -> bool:
    """The flow also succeeds between two unrelated views of plain carpet, so compare the whole images."""
    height, width = current.shape
    if abs(shift_u) / width + abs(shift_v) / height > _MAX_SHIFT_FRACTION:
        return False
    previous = previous[max(-shift_v, 0) : height - max(shift_v, 0), max(-shift_u, 0) : width - max(shift_u, 0)]
    current = current[max(shift_v, 0) : height + min(shift_v, 0), max(shift_u, 0) : width + min(shift_u, 0)]
    _, level_sd = cv2.meanStdDev(current)
    return bool(cv2.norm(previous, current) <= _MAX_RELATIVE_RMS_DIFFERENCE * level_sd.item() * current.size**0.5)


@kernel("f8[::1](f4[:, ::1], i8, i8, f8[::1], f8[:, ::1])")
def _apply_shifts(
    shifts_px: AnyArray, camera_index: int, height_px: int, boundary_rows: Float64Array, boxes: Float64Array
) -> Float64Array:
    """Return the moved boundary, and move `boxes` in place. One that leaves the image gets a score of 0."""
    width_px, shift_u, shift_v = len(boundary_rows), shifts_px[camera_index, _U], shifts_px[camera_index, _V]
    moved_rows = np.empty(width_px)
    for column in range(width_px):
        row = boundary_rows[min(max(int(column - shift_u), 0), width_px - 1)]
        moved_rows[column] = min(max(row + shift_v, 0), height_px) if 1 < row < height_px - 1 else row
    for index in range(len(boxes)):
        box, shift_px = boxes[index], shifts_px[_BOUNDARY_POINT_COUNT + index]
        for axis, start, extent, limit_px in (
            (_U, BOX_LEFT, BOX_WIDTH, width_px),
            (_V, BOX_TOP, BOX_HEIGHT, height_px),
        ):
            first_px, last_px = box[start], box[start] + box[extent]
            # An edge on the image's border stays there: the object goes on beyond it.
            first_px = max(first_px + shift_px[axis], 0) if first_px > 1 else first_px
            last_px = min(last_px + shift_px[axis], limit_px) if last_px < limit_px - 1 else last_px
            box[start], box[extent] = first_px, last_px - first_px
            box[BOX_SCORE] *= box[extent] > 1
    return moved_rows
