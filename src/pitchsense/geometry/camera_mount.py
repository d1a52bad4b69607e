"""The correction of a camera's extrinsics: the offset of its true pose from the one that the robot reports."""

from functools import cached_property

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.parameters import Params, declare_number
from pitchsense.geometry.transform3 import BODY_FROM_OPTICAL, convert_rpy_to_matrix

MAX_CORRECTION_DEG, MAX_CORRECTION_M = 30, 0.5
_ANGLE_BOUNDS_DEG = -MAX_CORRECTION_DEG, MAX_CORRECTION_DEG


class MountCorrection(Params):
    roll_deg: float = declare_number(
        0.0, *_ANGLE_BOUNDS_DEG, "Roll correction about the optical axis. Positive lowers the camera's right side."
    )
    pitch_deg: float = declare_number(
        0.0, *_ANGLE_BOUNDS_DEG, "Pitch correction. Positive: the camera looks further down than its reported pose."
    )
    yaw_deg: float = declare_number(
        0.0, *_ANGLE_BOUNDS_DEG, "Yaw correction. Positive: the camera looks further left than its reported pose."
    )
    height_m: float = declare_number(
        0.0, -MAX_CORRECTION_M, MAX_CORRECTION_M, "Height correction. Positive: the camera is above its reported pose."
    )

    @cached_property
    def _reported_from_true(self) -> Float64Array:
        return compute_optical_rotation(np.radians([self.roll_deg, self.pitch_deg, self.yaw_deg]))

    def correct_transform(self, robot_from_camera: Float64Array) -> Float64Array:
        """Return the corrected 4x4 transform. The angles are about the camera's axes, so they rotate with a head."""
        corrected = robot_from_camera @ self._reported_from_true
        corrected[2, 3] += self.height_m  # The translation's z.
        return corrected


def compute_optical_rotation(rpy_rad: Float64Array) -> Float64Array:
    """Return the 4x4 `reported_from_true` between optical frames, for a roll, pitch and yaw of the camera's body."""
    return BODY_FROM_OPTICAL.T @ convert_rpy_to_matrix((0, 0, 0), rpy_rad) @ BODY_FROM_OPTICAL
