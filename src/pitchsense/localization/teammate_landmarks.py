"""Cooperative localization: a teammate with a more accurate pose serves as a landmark.

There are two measurements: this robot detects the teammate, or the teammate detects this robot. Detections carry no
identity, so one is used only if it is the single candidate in the gate. covariance_intersection has the update.
"""

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.geometry.gaussian2d import POINT_COV_XY, POINT_POSITION, POINT_SIZE, POINT_VAR_X, POINT_VAR_Y
from pitchsense.geometry.measurement_model import MEASUREMENT_STATE_SIZE, fill_points_in_field
from pitchsense.localization.covariance_intersection import compute_pose_variance_m2, fuse_unique_candidate
from pitchsense.localization.gaussian import Gaussian
from pitchsense.localization.pose_estimator import PoseEstimator
from pitchsense.localization.pose_filter import Observation
from pitchsense.localization.state_vector import CALIBRATION, POSITION, POSITION_SIZE
from pitchsense.types.detections import AGE_S
from pitchsense.types.stamped import NS_PER_S
from pitchsense.types.team import TrustedReport

_POINT_VARIANCES = slice(POINT_VAR_X, POINT_VAR_Y + 1, POINT_VAR_Y - POINT_VAR_X)
_POINT_COVARIANCE_MATRIX = np.array([[POINT_VAR_X, POINT_COV_XY], [POINT_COV_XY, POINT_VAR_Y]])

# All chosen by hand.
_MAX_TIME_OFFSET_S = 0.25  # Between a teammate's data and the filter state.
_SPEED_SD_RATIO = 0.5  # To the maximum speed: the unknown motion during that offset.
# A report is considered only if its position variance, times the factor and plus the margin, is below the local pose
# variance. That is rare, so the test saves most of the work.
_VARIANCE_FACTOR, _VARIANCE_MARGIN_M2 = 2, 0.002


class TeammateLandmarks:
    def __init__(self, estimator: PoseEstimator, max_speed_mps: float) -> None:
        self._estimator, self._speed_sd_mps = estimator, _SPEED_SD_RATIO * max_speed_mps
        self._reports: dict[int, TrustedReport] = {}  # By player. Each waits for the next image that shows robots.

    @property
    def has_reports(self) -> bool:
        return bool(self._reports)

    def can_improve_pose(self, report: TrustedReport) -> bool:
        if len(self._estimator.mixture.components) > 1:
            return False
        remote_variance_m2 = float(report.position[POINT_VAR_X] + report.position[POINT_VAR_Y])
        local_variance_m2 = compute_pose_variance_m2(self._estimator.state.covariance)
        return _VARIANCE_FACTOR * remote_variance_m2 + _VARIANCE_MARGIN_M2 <= local_variance_m2

    def add_report(self, report: TrustedReport, is_tracking: bool) -> None:
        """Store `report`. If `is_tracking`, also fuse its detection of this robot."""
        estimator = self._estimator
        self._reports[report.player] = report
        if is_tracking and estimator.stamp_ns is not None and len(report.robots):
            offsets_s = np.abs(report.robots[:, AGE_S] + (estimator.stamp_ns - report.stamp_ns) / NS_PER_S)
            is_recent = offsets_s < _MAX_TIME_OFFSET_S
            robots = report.robots[is_recent]
            robots[:, _POINT_VARIANCES] += np.square(self._speed_sd_mps * offsets_s[is_recent, None])
            fuse_remote_detections(estimator.state, robots)

    def consume_reports(self, observation: Observation, robots: Float64Array, is_tracking: bool) -> None:
        """Discard the stored reports. If `is_tracking`, first fuse them with the `robots` that an image shows."""
        estimator = self._estimator
        for report in self._reports.values():
            offset_s = abs((estimator.stamp_ns or 0) - report.stamp_ns) / NS_PER_S
            if is_tracking and offset_s < _MAX_TIME_OFFSET_S:
                teammate = report.position.copy()
                teammate[_POINT_VARIANCES] += (self._speed_sd_mps * offset_s) ** 2
                image_state, _ = estimator.filter.project_state(
                    estimator.state, observation.camera_index, observation.timing
                )
                fuse_local_detections(estimator.state, image_state.mean, observation.field_of_view, robots, teammate)
        self._reports.clear()


def fuse_local_detections(
    state: Gaussian, image_mean: Float64Array, field_of_view: Float64Array, robots: Float64Array, teammate: Float64Array
) -> None:
    """Update `state` with the one of `robots`, in the robot frame, that matches the reported point `teammate`.

    `image_mean` is the image state. The calibration's uncertainty is neglected: it is far below a teammate's.
    """
    points = np.empty((len(robots), POINT_SIZE))
    jacobians = np.empty((len(robots), POSITION_SIZE, MEASUREMENT_STATE_SIZE))
    fill_points_in_field(image_mean, field_of_view, robots, points, jacobians)
    innovations = teammate[POINT_POSITION] - points[:, POINT_POSITION]
    independent_noises = points[:, _POINT_COVARIANCE_MATRIX]
    correlated_noises = np.broadcast_to(teammate[_POINT_COVARIANCE_MATRIX], independent_noises.shape)
    fuse_unique_candidate(state, innovations, jacobians[..., :CALIBRATION], independent_noises, correlated_noises)


def fuse_remote_detections(state: Gaussian, robots: Float64Array) -> None:
    """Update `state` with the one of a teammate's detected `robots`, in the field frame, that matches its position."""
    innovations = robots[:, POINT_POSITION] - state.mean[POSITION]
    jacobians = np.broadcast_to(np.eye(POSITION_SIZE, CALIBRATION), (len(robots), POSITION_SIZE, CALIBRATION))
    correlated_noises = robots[:, _POINT_COVARIANCE_MATRIX]
    fuse_unique_candidate(state, innovations, jacobians, np.zeros_like(correlated_noises), correlated_noises)
