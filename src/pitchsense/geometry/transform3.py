"""Rigid transforms in space, SE(3): conversion to 4x4 homogeneous matrices, interpolation and validation."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.errors import InvalidReadingError

type Transform3 = tuple[float, float, float, float, float, float, float]  # Translation x, y, z; quaternion x, y, z, w.

# A camera's body frame has x forward, y left and z up. Its optical frame has x right, y down and z forward.
BODY_FROM_OPTICAL: Float64Array = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])

_QUATERNION = slice(3, None)
_MIN_QUATERNION_NORM, _MAX_QUATERNION_NORM = 0.5, 2.0  # Any norm between them is normalized.


def convert_to_matrix(transform: Transform3) -> Float64Array:
    """Return the 4x4 matrix. The quaternion need not have unit length."""
    tx, ty, tz, x, y, z, w = transform
    scale = 2 / (x * x + y * y + z * z + w * w)
    return np.array(
        [
            [1 - scale * (y * y + z * z), scale * (x * y - z * w), scale * (x * z + y * w), tx],
            [scale * (x * y + z * w), 1 - scale * (x * x + z * z), scale * (y * z - x * w), ty],
            [scale * (x * z - y * w), scale * (y * z + x * w), 1 - scale * (x * x + y * y), tz],
            [0, 0, 0, 1],
        ]
    )


def convert_rpy_to_matrix(position_m: Sequence[float], rpy_rad: Sequence[float] | Float64Array) -> Float64Array:
    """Return the 4x4 matrix, as in URDF: roll about x, pitch about y (positive: down), yaw about z (positive: left)."""
    roll, pitch, yaw = (rotation for rotation, _ in map(cv2.Rodrigues, np.diag(np.asarray(rpy_rad, dtype=float))))
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = yaw @ pitch @ roll, position_m
    return matrix


def interpolate_transforms(first: Transform3, second: Transform3, elapsed_ns: int, interval_ns: int) -> Transform3:
    """Interpolate linearly at `elapsed_ns` of `interval_ns`. convert_to_matrix normalizes the resulting quaternion."""
    start, end = np.array(first), np.array(second)
    if start[_QUATERNION] @ end[_QUATERNION] < 0:  # q and -q are the same rotation: take the shorter arc.
        end[_QUATERNION] *= -1
    return tuple(start + (end - start) * elapsed_ns / interval_ns)


def check_transform(transform: Transform3) -> Transform3:
    """Return `transform`. Raises InvalidReadingError if it is not finite or its quaternion is far from unit length."""
    if not all(map(math.isfinite, transform)):
        raise InvalidReadingError(
            "non_finite_pose", f"a pose's position and quaternion must be finite, got {transform}"
        )
    _, _, _, *quaternion = transform
    if not _MIN_QUATERNION_NORM < (norm := math.hypot(*quaternion)) < _MAX_QUATERNION_NORM:
        raise InvalidReadingError("invalid_quaternion", f"a pose's quaternion must have unit length, got {norm:g}")
    return transform
