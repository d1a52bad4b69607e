"""One image's percepts as the array of measurements that the filters use.

A *measurement* is a row: a point in the robot frame with its covariance (the POINT_ columns), its class, and for the
endpoint of a segment that segment's direction (rad). The class is LINE_POINT, SEGMENT_END, or a landmark class of the
field, which is not negative.
"""

import math

import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.geometry.field_model import Field
from pitchsense.geometry.field_of_view import FOV_HEIGHT, FOV_X, FOV_Y
from pitchsense.geometry.gaussian2d import POINT_COV_XY, POINT_SIZE, POINT_VAR_X, POINT_VAR_Y, POINT_X, POINT_Y
from pitchsense.types.percepts import FieldPercepts

MEASUREMENT_CLASS, MEASUREMENT_DIRECTION, MEASUREMENT_SIZE = range(POINT_SIZE, POINT_SIZE + 3)
LINE_POINT, SEGMENT_END = -2.0, -3.0  # A class of at most LINE_POINT is a point on a line.

# All chosen by hand.
_MAX_SEGMENTS, _MAX_LANDMARKS = 8, 16  # These bound the time of an update.
_MIN_VARIANCE_M2 = 0.0003**2  # No camera is more accurate.
_MAX_SEPARATED_COSINE = math.cos(0.02)  # Of the angle between the rays of two line points that both count.
_MIN_RAY_LENGTH_M = 1e-9  # Prevents a division by zero.

type Ray = tuple[float, float, float]


def stack_measurements(percepts: FieldPercepts, field: Field, max_line_points: int) -> Float64Array:
    """Return the line points, evenly subsampled to `max_line_points`, then the landmarks, then the segment ends."""
    lines, landmarks, segments = percepts.lines, percepts.landmarks, percepts.segments[:_MAX_SEGMENTS]
    classes = field.get_landmark_classes(percepts.landmark_names)
    if len(landmarks):  # A class that the field lacks is no information on the pose, and must not count as an outlier.
        landmarks, classes = landmarks[classes >= 0][:_MAX_LANDMARKS], classes[classes >= 0][:_MAX_LANDMARKS]
    lines = lines[_select_separated(lines, percepts.field_of_view)]
    if len(lines) > max_line_points:
        lines = lines[np.arange(max_line_points) * len(lines) // max_line_points]
    first_landmark, first_end = len(lines), len(lines) + len(landmarks)
    measurements = np.full((first_end + 2 * len(segments), MEASUREMENT_SIZE), LINE_POINT)
    measurements[:first_landmark, :POINT_SIZE] = lines
    measurements[first_landmark:first_end, :POINT_SIZE] = landmarks
    measurements[first_landmark:first_end, MEASUREMENT_CLASS] = classes
    if len(segments):  # A segment is two points in one row.
        dx = segments[:, POINT_SIZE + POINT_X] - segments[:, POINT_X]
        dy = segments[:, POINT_SIZE + POINT_Y] - segments[:, POINT_Y]
        measurements[first_end:, :POINT_SIZE] = segments.reshape(-1, POINT_SIZE)
        measurements[first_end:, MEASUREMENT_CLASS] = SEGMENT_END
        measurements[first_end:, MEASUREMENT_DIRECTION] = np.arctan2(dy, dx).repeat(2)
    return measurements


@kernel("b1(f8[:, ::1])")
def has_valid_covariances(measurements: Float64Array) -> bool:
    """Return whether both eigenvalues of every covariance exceed _MIN_VARIANCE_M2."""
    for row in range(len(measurements)):
        var_x = measurements[row, POINT_VAR_X] - _MIN_VARIANCE_M2
        var_y = measurements[row, POINT_VAR_Y] - _MIN_VARIANCE_M2
        cov_xy = measurements[row, POINT_COV_XY]
        if var_x <= 0 or var_x * var_y <= cov_xy * cov_xy:
            return False
    return True


@inline_kernel
def compute_ray(points: Float64Array, row: int, field_of_view: Float64Array) -> Ray:
    """Return the unit vector from the camera to `points[row]`, in the robot frame."""
    dx, dy = points[row, POINT_X] - field_of_view[FOV_X], points[row, POINT_Y] - field_of_view[FOV_Y]
    height = field_of_view[FOV_HEIGHT]
    inverse_length = 1 / (math.sqrt(dx * dx + dy * dy + height * height) + _MIN_RAY_LENGTH_M)
    return dx * inverse_length, dy * inverse_length, -height * inverse_length


@inline_kernel
def compute_cosine(ray: Ray, other: Ray) -> float:
    (x, y, z), (other_x, other_y, other_z) = ray, other
    return x * other_x + y * other_y + z * other_z


@kernel("b1[::1](f8[:, :], f8[:])")
def _select_separated(lines: Float64Array, field_of_view: Float64Array) -> AnyArray:
    """Return a mask without the points whose ray is next to the last selected one: a blob must not count as a line."""
    mask, last_ray = np.zeros(len(lines), np.bool_), (0.0, 0.0, 0.0)
    for row in range(len(lines)):
        ray = compute_ray(lines, row, field_of_view)
        if compute_cosine(ray, last_ray) < _MAX_SEPARATED_COSINE or field_of_view[FOV_HEIGHT] <= 0:
            mask[row], last_ray = True, ray
    return mask
