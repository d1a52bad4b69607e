"""Conversion between the Kalman localizer's estimate and a checkpoint, from which it resumes after a restart."""

from typing import NamedTuple

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.geometry.pose2 import Pose2
from pitchsense.localization.odometry_buffer import OdometryBuffer
from pitchsense.localization.pose_estimator import PoseEstimator
from pitchsense.localization.pose_filter import Calibration
from pitchsense.localization.state_vector import CALIBRATION, get_camera_offset
from pitchsense.types.checkpoint import LastPose, LocalizerCheckpoint
from pitchsense.types.estimates import PoseBelief, PoseState
from pitchsense.types.stamped import NS_PER_S

# All chosen by hand.
_RESTORED_PRIOR_FRACTION = 0.05  # A camera may have been moved on its mount while the node was down.
_MAX_GAP_NS = 60 * NS_PER_S
# The variances of x, y and heading that a restart always adds, and the most that motion during the gap adds to them.
_RESTART_VARIANCES, _MAX_MOTION_VARIANCES = np.array([0.1**2, 0.1**2, 0.05**2]), (1.0, 1.0, 0.25)
_ODOMETRY_SD_RATIO = 0.1  # To the distance that odometry reports across the gap.


class ResumedPose(NamedTuple):
    pose: Pose2
    covariance: Float64Array
    integrated_odometry: Pose2


def build_checkpoint(
    estimator: PoseEstimator, belief: PoseBelief, is_side_known: bool, has_fault: bool
) -> LocalizerCheckpoint:
    last_pose = LastPose(
        stamp_ns=belief.stamp_ns,
        pose=belief.pose,
        variances=belief.pose_covariance.diagonal().tolist(),
        odom_from_robot=None if estimator.odometry.newest_ns is None else belief.odom_from_robot,
        travelled=belief.integrated_odometry,
        place_known=belief.is_localized and not has_fault,
        side_log_odds=belief.side_log_odds if is_side_known else 0.0,
        fix=belief.pose_epoch,
    )
    # A calibration that was estimated on a field of the wrong size is biased.
    mean, variances = estimator.prior if estimator.field_size_check.has_mismatch else estimator.trusted_calibration
    return LocalizerCheckpoint(
        cameras=tuple(estimator.cameras),
        calibration_mean=mean.tolist(),
        calibration_variances=variances.tolist(),
        log_noise_scales=estimator.innovation_monitor.log_scales.ravel().tolist(),
        last_pose=None if belief.state == PoseState.UNLOCALIZED else last_pose,
    )


def restore_calibration(estimator: PoseEstimator, checkpoint: LocalizerCheckpoint) -> None:
    """Load the calibration and the noise scales. Raises ValueError if their sizes do not match `checkpoint.cameras`."""
    size = get_camera_offset(max(len(checkpoint.cameras), 1)) - CALIBRATION
    calibration = Calibration(*np.reshape((checkpoint.calibration_mean, checkpoint.calibration_variances), (2, size)))
    log_scales = np.reshape(checkpoint.log_noise_scales, estimator.innovation_monitor.log_scales.shape)
    widened = estimator.filter.widen_calibration(calibration, _RESTORED_PRIOR_FRACTION)
    estimator.load_calibration(widened, checkpoint.cameras)
    estimator.innovation_monitor.log_scales = log_scales


def predict_resumed_pose(
    last: LastPose, stamp_ns: int, odom_from_robot: Pose2 | None, odometry: OdometryBuffer, max_speed_mps: float
) -> ResumedPose | None:
    """Predict `last` to the first input after a restart, which has `stamp_ns` and perhaps `odom_from_robot`.

    Return None unless that stamp is shortly after the last pose's. It is earlier when a bag is played again.
    """
    gap_ns = stamp_ns - last.stamp_ns
    if not 0 < gap_ns < _MAX_GAP_NS:
        return None
    step = None
    if last.odom_from_robot and odom_from_robot:
        step = odometry.compute_step_across_gap(Pose2(*last.odom_from_robot), odom_from_robot, gap_ns / NS_PER_S)
    if step is None:  # Odometry is missing or has restarted too, so only the speed limit bounds the motion.
        step, motion_sd_m = Pose2(), max_speed_mps * gap_ns / NS_PER_S / 2
    else:
        motion_sd_m = _ODOMETRY_SD_RATIO * step.compute_distance_m(Pose2())
    variances = np.add(last.variances, _RESTART_VARIANCES) + np.minimum(motion_sd_m**2, _MAX_MOTION_VARIANCES)
    return ResumedPose(Pose2(*last.pose) @ step, np.diag(variances), Pose2(*last.travelled) @ step)
