"""The Kalman localizer's state that persists across a restart. docs/formats.md describes its file."""

from typing import Annotated, Literal

import pydantic

type _Number = Annotated[float, pydantic.Field(gt=-1e7, lt=1e7)]
type _Variance = Annotated[float, pydantic.Field(gt=0, lt=1e7)]
type _Pose = tuple[_Number, _Number, _Number]


class LastPose(pydantic.BaseModel, frozen=True):
    """A subset of PoseBelief. The field names are keys of the stored file."""

    stamp_ns: int
    pose: _Pose
    variances: tuple[_Variance, _Variance, _Variance]
    odom_from_robot: _Pose | None  # None: there was no odometry.
    travelled: _Pose  # PoseBelief.integrated_odometry.
    place_known: bool  # PoseBelief.is_localized.
    side_log_odds: _Number
    fix: int  # PoseBelief.pose_epoch.


class LocalizerCheckpoint(pydantic.BaseModel, frozen=True):
    format_version: Literal[1] = 1
    cameras: tuple[str, ...]  # Their frame ids, in the order of their blocks in the calibration.
    calibration_mean: tuple[_Number, ...]
    calibration_variances: tuple[_Variance, ...]
    log_noise_scales: tuple[Annotated[float, pydantic.Field(gt=-10, lt=10)], ...]
    last_pose: LastPose | None
