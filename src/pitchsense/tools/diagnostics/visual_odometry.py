"""Measures a camera's motion over the ground between two images.

Corners on the ground are tracked by pyramidal Lucas-Kanade optical flow, forwards and back, and projected to the
ground. RANSAC selects inliers, and a least-squares rigid fit gives the step. A step with too few inliers is omitted.
"""

import cmath
import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray
from pitchsense.geometry.ground_projection import CameraGeometry
from pitchsense.geometry.pose2 import Pose2
from pitchsense.types.sensors import CameraImage
from pitchsense.types.stamped import NS_PER_S
from pitchsense.vision.field.detector import FieldDetector

# All chosen by hand.
_MAX_INTERVAL_NS = 3 * NS_PER_S // 10
_MAX_RANGE_CAMERA_HEIGHTS = 4  # More distant ground points are too sensitive to errors in camera orientation.
_RANSAC_THRESHOLD_CAMERA_HEIGHTS = 0.03
_MAX_CORNER_COUNT, _MIN_INLIER_COUNT, _MIN_INLIER_FRACTION = 200, 12, 0.25
_MAX_ROUND_TRIP_ERROR_PX = 1.5
_MAX_SCALE_CHANGE = 0.1
_OBSTACLE_MARGIN_WIDTHS = 0.2
_MASK_CELL_PX = 16


class VisualStep(NamedTuple):
    start_ns: int
    end_ns: int
    motion: Pose2  # Of the frame that `get_planar_pose` defines.


def get_planar_pose(geometry: CameraGeometry) -> Pose2:
    """Return the camera's level frame on the ground, in the robot frame. Its y axis is along the image's left."""
    (right_x, _, _, x_m), (right_y, _, _, y_m), _, _ = geometry.robot_from_camera.tolist()
    return Pose2(x_m, y_m, math.atan2(right_x, -right_y))


def iter_visual_steps(images: Sequence[CameraImage], detector: FieldDetector) -> Iterator[VisualStep]:
    """`images` are one camera's, with geometry. `detector` finds the robots and people, which are not tracked."""
    for before, after in pairwise(images):
        is_comparable = before.image.shape == after.image.shape and after.stamp_ns - before.stamp_ns <= _MAX_INTERVAL_NS
        if is_comparable and (motion := _estimate_motion(before, after, _mask_ground(before, detector))):
            yield VisualStep(before.stamp_ns, after.stamp_ns, motion)


def _mask_ground(image: CameraImage, detector: FieldDetector) -> AnyArray:
    """Return 1 on the near ground. A near robot or person has more corners than the carpet, and it moves."""
    assert image.geometry
    height_px, width_px = image.grey.shape
    cell_centres = np.moveaxis(np.mgrid[:height_px:_MASK_CELL_PX, :width_px:_MASK_CELL_PX][::-1], 0, -1)
    _, ranges_m = image.geometry.intersect_plane(cell_centres.reshape(-1, 2) + _MASK_CELL_PX / 2)
    _, _, height_m = image.geometry.position_m
    is_near = (ranges_m < _MAX_RANGE_CAMERA_HEIGHTS * height_m).reshape(cell_centres.shape[:2])
    mask: AnyArray = cv2.resize(is_near.astype(np.uint8), (width_px, height_px), interpolation=cv2.INTER_NEAREST)
    analysis = detector.analyze_image(image)
    for left, top, width, height, _ in np.concatenate((analysis.robots.boxes, analysis.person_boxes)).tolist():
        margin_px = _OBSTACLE_MARGIN_WIDTHS * width
        start = int(left - margin_px), int(top - margin_px)
        end = int(left + width + margin_px), int(top + height + margin_px)
        cv2.rectangle(mask, start, end, (0,), cv2.FILLED)
    return mask


def _estimate_motion(before: CameraImage, after: CameraImage, mask: AnyArray) -> Pose2 | None:
    """Return the camera's planar pose at `after` in that at `before`, or None if too few ground points match."""
    assert before.geometry
    assert after.geometry
    corners = cv2.goodFeaturesToTrack(before.grey, _MAX_CORNER_COUNT, qualityLevel=0.002, minDistance=12, mask=mask)
    if corners is None:
        return None
    tracked, statuses, _ = cv2.calcOpticalFlowPyrLK(before.grey, after.grey, corners, corners.copy(), maxLevel=4)
    returned, _, _ = cv2.calcOpticalFlowPyrLK(after.grey, before.grey, tracked, tracked.copy(), maxLevel=4)
    is_tracked = (statuses > 0) & (np.linalg.norm(returned - corners, axis=2) < _MAX_ROUND_TRIP_ERROR_PX)
    min_inlier_count = max(_MIN_INLIER_COUNT, _MIN_INLIER_FRACTION * len(corners))
    if is_tracked.sum() < min_inlier_count:
        return None
    points_before, _ = before.geometry.intersect_plane(corners[is_tracked].astype(float))
    points_after, _ = after.geometry.intersect_plane(tracked[is_tracked].astype(float))
    _, _, height_m = before.geometry.position_m
    _, inlier_mask = cv2.estimateAffinePartial2D(
        points_after, points_before, ransacReprojThreshold=_RANSAC_THRESHOLD_CAMERA_HEIGHTS * height_m
    )
    if inlier_mask is None or inlier_mask.sum() < min_inlier_count:
        return None
    target, source = (points[inlier_mask.ravel() > 0] @ np.array([1, 1j]) for points in (points_before, points_after))
    if abs(target.std() - source.std()) > _MAX_SCALE_CHANGE * source.std():
        return None
    turn_rad = cmath.phase(np.vdot(source - source.mean(), target - target.mean()))
    translation = target.mean() - source.mean() * cmath.exp(1j * turn_rad)
    robot_motion = Pose2(translation.real, translation.imag, turn_rad)
    return get_planar_pose(before.geometry).inverse() @ robot_motion @ get_planar_pose(after.geometry)
