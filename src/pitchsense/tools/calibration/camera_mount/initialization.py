"""Initial estimates for the bundle adjustment, with no prior on the robot's pose.

Consecutive images are joined into groups, within which odometry is taken as exact.

1. RANSAC finds the straight lines of each image, as planes through the camera.
2. Field lines are parallel or perpendicular. For lines with the directions a_i on the ground and weights w_i, the sums
   S_k = exp(-(k / 6)^2) sum_i w_i exp(4 j k a_i) are therefore largest at the true tilt. A grid search over the tilt
   maximizes sum_k |S_k|^2 / sum_i w_i, summed over the groups.
3. The peak of the Fourier series with the coefficients S_k gives each group's heading, modulo a quarter turn.
4. Correlating the ground points with a likelihood field of the lines gives each group's position and quarter turn, and
   the camera's height.

The constants were chosen by hand.
"""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.geometry.camera_mount import compute_optical_rotation
from pitchsense.geometry.field_model import Field
from pitchsense.geometry.pose2 import Pose2
from pitchsense.tools.calibration.camera_mount.columns import MOUNT_ANGLES, MOUNT_HEIGHT, XY, XYZ, X, Y
from pitchsense.tools.calibration.camera_mount.observations import (
    LineObservation,
    compute_mean_height_m,
    compute_mean_vertical,
    subsample_evenly,
)

_MAX_GROUP_DISTANCE_M, _MAX_GROUP_SIZE = 0.6, 10
_RANSAC_HYPOTHESIS_COUNT, _RANSAC_THRESHOLD_PX, _MIN_LINE_INLIERS = 300, 1.2, 7
_TILT_GRID_RAD = np.radians(np.arange(-9, 9.1, 0.5))
_TILT_REGULARIZATION_WEIGHT = 1e-3  # Keeps the tilt unchanged if there are no lines.
_FALLBACK_TILTS_RAD = np.radians([(0, 0), (-3.5, -3.5), (-3.5, 3.5), (3.5, -3.5), (3.5, 3.5)])
_HARMONICS, _HARMONIC_SCALE = np.arange(1, 9), 6  # k. Together they make a narrow peak at every quarter turn.
_HEADING_GRID_RAD = np.radians(np.arange(0, 90, 0.25))
_CELLS_PER_CAMERA_HEIGHT, _MAX_CELLS_PER_HALF_FIELD = 8, 120
_FIELD_MARGIN_M = 1  # How far outside the lines a robot may be.
_LIKELIHOOD_SDS_CELLS = 1.0, 2.0, 4.0  # Each ground point uses the likelihood field nearest to its own uncertainty.
_TILT_SD_RAD = 0.008
_MIN_DEPRESSION_SINE = 0.1
_MAX_MATCHED_POINTS = 150

type _ImageGroup = list[tuple[int, Pose2]]  # Each image's index, and its pose relative to the group's first.


class _StraightLines(NamedTuple):
    plane_normals: Float64Array  # (N, 3), in the optical frame.
    weights: Float64Array  # They grow with a line's length in the image.


class _PoseMatch(NamedTuple):
    score: float
    pose: Pose2  # Of a group's first image.


class MountInitializer:
    def __init__(self, observations: Sequence[LineObservation], field: Field) -> None:
        self._observations, self._groups = observations, _group_images(observations)
        rng = np.random.default_rng(0)
        self._lines = [
            _fit_straight_lines(each.rays, _RANSAC_THRESHOLD_PX / each.geometry.intrinsics.focal_px, rng)
            for each in observations
        ]
        self._cell_m = max(
            compute_mean_height_m(observations) / _CELLS_PER_CAMERA_HEIGHT,
            max(field.half_size_m) / _MAX_CELLS_PER_HALF_FIELD,
        )
        # The half size of the grid of robot positions. The likelihood fields are three times as large.
        self._half_size_cells = np.ceil((np.array(field.half_size_m) + _FIELD_MARGIN_M) / self._cell_m).astype(int)
        line_map = np.ones(6 * self._half_size_cells + 1, np.uint8)
        strokes = (field.strokes / self._cell_m + 3 * self._half_size_cells)[..., ::-1].round().astype(np.int32)
        cv2.polylines(line_map, list(strokes), False, (0,))
        distances_cells = cv2.distanceTransform(line_map, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
        self._likelihood_fields = [np.exp(-0.5 * (distances_cells / sd) ** 2) / sd**0.5 for sd in _LIKELIHOOD_SDS_CELLS]

    def propose_mounts(self, mount: Float64Array) -> list[Float64Array]:
        """Return `mount` with the best tilt, then with fixed tilts, since the center circle can bias the search."""
        _, _, axes = np.linalg.svd(compute_mean_vertical(self._observations)[None])
        horizontal_axes = axes[1:]  # The null space of the vertical.
        tilts = np.array(list(product(_TILT_GRID_RAD, repeat=2)))
        rotations = np.array(
            [compute_optical_rotation(mount[MOUNT_ANGLES] + offset)[XYZ, XYZ] for offset in tilts @ horizontal_axes]
        )
        scores = -_TILT_REGULARIZATION_WEIGHT * np.square(tilts).sum(axis=1)
        for group in self._groups:
            harmonic_sums, total_weight = self._compute_harmonic_sums(group, rotations)
            scores += np.square(np.abs(harmonic_sums)).sum(axis=1) / max(total_weight, 1)
        return [
            np.append(mount[MOUNT_ANGLES] + tilt @ horizontal_axes, mount[MOUNT_HEIGHT])
            for tilt in (tilts[scores.argmax()], *_FALLBACK_TILTS_RAD)
        ]

    def estimate_height_and_poses(
        self, mount: Float64Array, height_factors: Sequence[float] = (1.0,)
    ) -> tuple[Float64Array, Float64Array]:
        """Return `mount` with the camera's height scaled by the best of `height_factors`, and the (N, 3) poses.

        The poses may be mirror images of the true ones.
        """
        rotation = compute_optical_rotation(mount[MOUNT_ANGLES])[XYZ, XYZ]
        height_m = compute_mean_height_m(self._observations) + mount[MOUNT_HEIGHT]
        height_offsets_m = mount[MOUNT_HEIGHT] + height_m * (np.array(height_factors) - 1)
        matches = []  # By group, then by height.
        for group in self._groups:
            (harmonic_sums,), _ = self._compute_harmonic_sums(group, rotation[None])
            series = np.exp(-4j * np.outer(_HEADING_GRID_RAD, _HARMONICS)) @ harmonic_sums
            headings_rad = -_HEADING_GRID_RAD[series.real.argmax()] + np.array([0, math.pi / 2])
            matches.append(
                [self._match_group(group, rotation, offset_m, headings_rad) for offset_m in height_offsets_m]
            )
        best_index = np.sum([[match.score for match in by_height] for by_height in matches], axis=0).argmax()
        poses: list[Pose2] = []
        for group, by_height in zip(self._groups, matches, strict=True):
            first_pose = by_height[best_index].pose
            if poses:
                first_pose = min(first_pose, first_pose.get_mirror_pose(), key=poses[-1].compute_distance_m)
            poses += [first_pose @ relative_pose for _, relative_pose in group]
        return np.append(mount[MOUNT_ANGLES], height_offsets_m[best_index]), np.array(poses)

    def _compute_harmonic_sums(self, group: _ImageGroup, rotations: Float64Array) -> tuple[AnyArray, float]:
        """Return S_k for each of the mount's `rotations`, and the total weight of the group's lines."""
        sums, total_weight = np.zeros((len(rotations), len(_HARMONICS)), complex), 0.0
        for index, relative_pose in group:
            plane_normals, weights = self._lines[index]
            normals = self._observations[index].geometry.robot_from_camera[XY, XYZ] @ rotations @ plane_normals.T
            phasors = np.exp(4j * (np.arctan2(normals[:, Y], normals[:, X]) + relative_pose.heading_rad))
            sums += (np.repeat(phasors[:, None], len(_HARMONICS), axis=1).cumprod(axis=1) * weights).sum(axis=2)
            total_weight += weights.sum()
        return sums * np.exp(-np.square(_HARMONICS / _HARMONIC_SCALE)), total_weight

    def _match_group(
        self, group: _ImageGroup, rotation: Float64Array, height_offset_m: float, headings_rad: Float64Array
    ) -> _PoseMatch:
        """Return the grid position and the one of `headings_rad` at which the group's points fit the lines best."""
        positions, sds_cells = self._project_group(group, rotation, height_offset_m)
        field_indices = np.searchsorted(_LIKELIHOOD_SDS_CELLS[:-1], sds_cells / 1.4)
        half_size = self._half_size_cells
        best, (row_count, column_count) = _PoseMatch(0.0, Pose2()), 2 * half_size + 1
        for heading_rad in headings_rad:
            rotated = positions * np.exp(1j * heading_rad)
            corners = np.column_stack((rotated.real, rotated.imag)).round().astype(int) + 2 * half_size
            scores = np.zeros((row_count, column_count), np.float32)
            for (row, column), index in zip(corners.clip(0, 4 * half_size).tolist(), field_indices, strict=True):
                scores += self._likelihood_fields[index][row : row + row_count, column : column + column_count]
            x_m, y_m = (np.unravel_index(scores.argmax(), scores.shape) - half_size) * self._cell_m
            best = max(best, _PoseMatch(float(scores.max()), Pose2(x_m, y_m, heading_rad)))
        return best

    def _project_group(
        self, group: _ImageGroup, rotation: Float64Array, height_offset_m: float
    ) -> tuple[AnyArray, Float64Array]:
        """Return a subset of the group's ground points, as complex numbers, and their deviations; both in cells."""
        points = []
        for index, (robot_x_m, robot_y_m, heading_rad) in group:
            observation = self._observations[index]
            x_m, y_m, height_m = observation.geometry.position_m + np.array((0, 0, height_offset_m))
            x, y, z = observation.geometry.robot_from_camera[XYZ, XYZ] @ rotation @ observation.rays.T
            is_below_horizon = z < -_MIN_DEPRESSION_SINE
            rays_xy, depression_sines = (x + 1j * y)[is_below_horizon], -z[is_below_horizon]
            in_robot = x_m + 1j * y_m + rays_xy * height_m / depression_sines
            in_group = complex(robot_x_m, robot_y_m) + np.exp(1j * heading_rad) * in_robot
            points.append(
                np.column_stack((in_group, _TILT_SD_RAD * (height_m - height_offset_m) / depression_sines**2))
            )
        points_cells = np.vstack(points) / self._cell_m
        # One point is kept in each 2 x 2 cells, because the ground near the camera has far more pixels.
        all_positions, _ = points_cells.T
        _, unique_indices = np.unique((all_positions / 2).round(), return_index=True)
        positions, sds_cells = subsample_evenly(points_cells[unique_indices], _MAX_MATCHED_POINTS).T
        return positions, sds_cells.real


def _group_images(observations: Sequence[LineObservation]) -> list[_ImageGroup]:
    groups: list[_ImageGroup] = []
    first = None
    for index, pose in enumerate(observation.odom_from_robot for observation in observations):
        if (
            first
            and pose
            and first.compute_distance_m(pose) < _MAX_GROUP_DISTANCE_M
            and len(groups[-1]) < _MAX_GROUP_SIZE
        ):
            groups[-1].append((index, first.inverse() @ pose))
        else:
            first = pose
            groups.append([(index, Pose2())])
    return groups


def _fit_straight_lines(rays: Float64Array, threshold_rad: float, rng: np.random.Generator) -> _StraightLines:
    """Find planes that contain many of `rays`, by sequential RANSAC. With any lens, a straight line is such a plane."""
    plane_normals, weights = [], []
    while len(rays) >= _MIN_LINE_INLIERS:
        normals = np.cross(*rng.choice(rays, (2, _RANSAC_HYPOTHESIS_COUNT)))
        inlier_masks = np.abs(normals @ rays.T) < threshold_rad * np.linalg.norm(normals, axis=1, keepdims=True)
        is_inlier = inlier_masks[inlier_masks.sum(axis=1).argmax()]
        if is_inlier.sum() < _MIN_LINE_INLIERS:
            break
        _, (_, extent, _), (_, _, normal) = np.linalg.svd(rays[is_inlier], full_matrices=False)
        plane_normals.append(normal)
        weights.append(min(extent, 0.5) * 10)
        rays = rays[np.abs(rays @ normal) > 2 * threshold_rad]
    return _StraightLines(np.reshape(plane_normals, (-1, 3)), np.array(weights))
