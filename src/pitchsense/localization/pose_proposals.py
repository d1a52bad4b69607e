"""The proposal distribution of sensor resetting: poses under which some measurements lie on the map.

Straight lines and the centre circle are fitted to the line points by RANSAC (Fischler and Bolles, 1981). Each leaves
one degree of freedom, which is sampled on a grid with a random offset. Landmarks are matched in random pairs. Positions
in this module are complex numbers, x + iy.
"""

import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.geometry.field_model import LANDMARK_CLASS, LANDMARK_X, LANDMARK_Y, Field
from pitchsense.geometry.gaussian2d import POINT_X, POINT_Y
from pitchsense.geometry.measurement_model import POSE_SIZE
from pitchsense.localization.measurements import LINE_POINT, MEASUREMENT_CLASS
from pitchsense.localization.pose_prior import is_on_field

_MIN_LINE_POINTS, _MIN_CIRCLE_POINTS = 3, 4  # Two points define a line, and a circle of known radius up to its side.
_MIN_LENGTH_M = 1e-9  # Prevents a division by zero.

# All chosen by hand.
_RANSAC_PAIR_COUNT = 48
_MAX_FITTED_LINES = 2
_GRID_STEP_M = 0.25  # Between proposals along a line. Around the circle it is half of that.
# The inlier threshold of a line at zero range, and the range at which it has doubled. A circle's is twice as large.
_INLIER_THRESHOLD_M, _THRESHOLD_DOUBLING_RANGE_M = 0.04, 3
_MIN_OVERLAP_FRACTION = 0.7  # Of a fitted line's extent, which must lie on the map's line.
_MIN_BASELINE_M, _HEADING_SD_RAD = 0.5, 0.05  # For the heading from two landmarks.


def propose_poses(field: Field, measurements: Float64Array, max_count: int, rng: np.random.Generator) -> Float64Array:
    """Return up to `max_count` poses (N, 3) on the field. On a symmetric field, most mirror images are omitted."""
    points, classes = measurements[:, POINT_X] + 1j * measurements[:, POINT_Y], measurements[:, MEASUREMENT_CLASS]
    is_line, is_landmark = classes <= LINE_POINT, classes >= 0
    batches: list[Float64Array] = []
    if is_line.sum() >= _MIN_LINE_POINTS and len(field.segments):
        batches += _propose_from_lines(field, points[is_line], rng)
    if is_landmark.any():
        count = max_count // (1 + 2 * len(batches))  # Fewer for each line or circle that was fitted.
        batches.append(_propose_from_landmarks(field, points[is_landmark], classes[is_landmark], count, rng))
    poses = np.concatenate([np.empty((0, POSE_SIZE)), *batches])
    poses = poses[is_on_field(field, poses)]
    return poses if len(poses) <= max_count else rng.choice(poses, max_count, replace=False)


def _solve_poses(in_robot: AnyArray | complex, in_field: AnyArray | complex, headings: Float64Array) -> Float64Array:
    """Return the poses with `headings` that transform the points `in_robot` to the points `in_field`."""
    positions = in_field - in_robot * np.exp(1j * headings)
    return np.column_stack((positions.real, positions.imag, headings))


def _propose_from_lines(field: Field, points: AnyArray, rng: np.random.Generator) -> list[Float64Array]:
    """Return a batch of poses for the centre circle, if it fits as well as any line, and one for each fitted line."""
    start_indices = rng.integers(len(points), size=_RANSAC_PAIR_COUNT)
    end_indices = (start_indices + rng.integers(1, len(points), size=_RANSAC_PAIR_COUNT)) % len(points)
    starts, ends = points[start_indices, None], points[end_indices, None]
    lengths_m = np.abs(ends - starts) + _MIN_LENGTH_M
    directions = (ends - starts) / lengths_m
    thresholds_m = _INLIER_THRESHOLD_M * (1 + np.abs(points) / _THRESHOLD_DOUBLING_RANGE_M)
    is_inlier = np.abs(((points - starts) * directions.conj()).imag) < thresholds_m  # By pair and point.
    batches = []
    if radius_m := field.circle_radius_m:
        apothems = 1j * directions * np.sqrt((radius_m**2 - lengths_m**2 / 4).clip(0))
        centres = np.concatenate(((starts + ends) / 2 + apothems, (starts + ends) / 2 - apothems))
        inlier_counts = (np.abs(np.abs(points - centres) - radius_m) < 2 * thresholds_m).sum(axis=1)
        if inlier_counts.max() >= max(_MIN_CIRCLE_POINTS, is_inlier.sum(axis=1).max()):
            centre = complex(centres.item(inlier_counts.argmax()))
            step_rad = _GRID_STEP_M / 2 / max(abs(centre), radius_m)
            batches.append(_solve_poses(centre, 0j, np.arange(rng.random() * step_rad, np.pi, step_rad)))
    for _ in range(_MAX_FITTED_LINES):
        best_pair = (is_inlier.sum(axis=1) + np.tanh(lengths_m.ravel())).argmax()  # The longer pair breaks a tie.
        inliers = points[is_inlier[best_pair]]
        if len(inliers) < _MIN_LINE_POINTS:
            break
        batches.append(_propose_along_map_lines(field, inliers, rng))
        is_inlier &= ~np.isin(points, inliers)
    return batches


def _propose_along_map_lines(field: Field, points: AnyArray, rng: np.random.Generator) -> Float64Array:
    """Return poses that put the collinear `points` on each long enough line of the map, in both directions."""
    centroid = complex(points.mean())
    angle_rad = np.angle(np.square(points - centroid).sum()) / 2  # Of the total least squares line.
    half_extent_m = np.ptp(((points - centroid) * np.exp(-1j * angle_rad)).real) / 2
    min_half_length_m = _MIN_OVERLAP_FRACTION * half_extent_m
    positions: list[AnyArray] = [np.empty(0)]
    headings = [np.empty(0)]
    for x, y, direction_x, direction_y, half_length_m in field.segments.tolist():
        if half_length_m > min_half_length_m - _GRID_STEP_M and ((x, y) >= (0, 0) or not field.is_symmetric):
            max_offset_m = max(half_length_m - min_half_length_m, 0) + _GRID_STEP_M
            offsets_m = np.arange(rng.random() * _GRID_STEP_M - max_offset_m, max_offset_m, _GRID_STEP_M)
            for direction in (complex(direction_x, direction_y), -complex(direction_x, direction_y)):
                positions.append(complex(x, y) + direction * offsets_m)
                headings.append(np.full(len(offsets_m), np.angle(direction) - angle_rad))
    return _solve_poses(centroid, np.concatenate(positions), np.concatenate(headings))


def _propose_from_landmarks(
    field: Field, points: AnyArray, classes: Float64Array, count: int, rng: np.random.Generator
) -> Float64Array:
    """Return `count` poses from random pairs of matches. The heading is uniform if a pair's baseline is too short."""
    point_indices, landmark_indices = np.nonzero(classes[:, None] == field.landmark_rows[:, LANDMARK_CLASS])
    in_robot, landmarks = points[point_indices], field.landmark_rows[landmark_indices]
    in_field = landmarks[:, LANDMARK_X] + 1j * landmarks[:, LANDMARK_Y]
    first, second = rng.integers(len(in_robot), size=(2, count))
    baselines = in_robot[second] - in_robot[first]
    headings = (
        np.angle(in_field[second] - in_field[first]) - np.angle(baselines) + rng.normal(0, _HEADING_SD_RAD, count)
    )
    headings = np.where(np.abs(baselines) > _MIN_BASELINE_M, headings, rng.uniform(-np.pi, np.pi, count))
    return _solve_poses(in_robot[first], in_field[first], headings)
