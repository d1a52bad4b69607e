"""Conversions between a rotation's matrix, its quaternion (x, y, z, w), its angles, and the direction of up."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.geometry.pose2 import Pose2
from pitchsense.geometry.transform3 import Transform3, convert_to_matrix

_MIN_PITCH_COSINE = 1e-9  # Below it, roll and yaw are about the same axis.


def convert_to_transform(matrix: Float64Array) -> Transform3:
    """Return the translation and unit quaternion of a 4x4 matrix."""
    rotation_vector, _ = cv2.Rodrigues(matrix[:3, :3])
    half_angle_rad = float(np.linalg.norm(rotation_vector)) / 2
    x, y, z = (rotation_vector.ravel() * np.sinc(half_angle_rad / math.pi) / 2).tolist()
    tx, ty, tz = get_translation(matrix)
    return tx, ty, tz, x, y, z, math.cos(half_angle_rad)


def get_translation(matrix: Float64Array) -> tuple[float, float, float]:
    (*_, x_m), (*_, y_m), (*_, z_m), _ = matrix.tolist()
    return x_m, y_m, z_m


def get_up_vector(level_from_frame: Float64Array) -> Float64Array:
    """Return the unit vector that points up, in the coordinates of the frame."""
    _, _, up_vector = level_from_frame[:3, :3]
    return np.asarray(up_vector)


def convert_rpy_to_quaternion(rpy_rad: Sequence[float]) -> tuple[float, float, float, float]:
    """The angles are those of `convert_rpy_to_matrix`."""
    (cr, sr), (cp, sp), (cy, sy) = ((math.cos(angle / 2), math.sin(angle / 2)) for angle in rpy_rad)
    return (
        sr * cp * cy - cr * sp * sy,
        cr * sp * cy + sr * cp * sy,
        cr * cp * sy - sr * sp * cy,
        cr * cp * cy + sr * sp * sy,
    )


def convert_matrix_to_rpy(matrix: Float64Array) -> tuple[float, float, float]:
    """Return the angles for which `convert_rpy_to_matrix` gives the rotation of `matrix`."""
    (xx, xy, _), (yx, yy, _), (zx, zy, zz) = matrix[:3, :3].tolist()
    pitch_rad = math.atan2(-zx, pitch_cosine := math.hypot(zy, zz))
    if pitch_cosine < _MIN_PITCH_COSINE:
        return 0.0, pitch_rad, math.atan2(-xy, yy)
    return math.atan2(zy, zz), pitch_rad, math.atan2(yx, xx)


def make_levelling_transform(up_vector: Float64Array, height_m: float) -> Float64Array:
    """Return `ground_from_frame`. The ground frame is level, has the frame's yaw, and is `height_m` below it."""
    up_x, up_y, up_z = up_vector.tolist()
    rpy_rad = math.atan2(up_y, up_z), math.atan2(-up_x, math.hypot(up_y, up_z)), 0.0
    return convert_to_matrix((0.0, 0.0, height_m, *convert_rpy_to_quaternion(rpy_rad)))


def project_to_plane(transform: Transform3) -> Pose2:
    """Return x, y and yaw. The yaw does not depend on the quaternion's norm."""
    x_m, y_m, _, x, y, z, w = transform
    return Pose2(x_m, y_m, math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z))
