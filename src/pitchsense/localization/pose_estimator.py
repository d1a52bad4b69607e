"""The Kalman localizer's filter over time: it takes odometry and images, and gives a pose for any stamp.

The filter state holds at the exposure of the last image, which is that image's stamp minus the camera's estimated
latency. The pose for a stamp is a copy of the state, predicted by odometry. The state is a Gaussian sum (gaussian_sum)
of extended Kalman filters (pose_filter), nearly always of one.

Departures from a plain EKF, each explained where it is applied: exponential forgetting of the calibration; a
Schmidt-Kalman update while the viewpoint is static; inflation of the mount's variance after the mount has shifted;
and a random walk of the pose after an odometry timeout.

The published covariance is the filter's, times sensors.covariance_scale and innovation_monitor's inflation, plus the
map's variance, plus p d d^T for each alternative hypothesis with the probability p at the position offset d.
"""

import cmath
import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.errors import InvalidReadingError
from pitchsense.geometry.field_model import Field
from pitchsense.geometry.measurement_model import MEASUREMENT_STATE_SIZE, PITCH, POSE_SIZE, YAW
from pitchsense.geometry.pose2 import Pose2
from pitchsense.geometry.sensor_noise import SensorModel
from pitchsense.localization.camera_history import CameraHistory
from pitchsense.localization.ekf_predict import ProcessNoise
from pitchsense.localization.field_size_check import FieldSizeCheck
from pitchsense.localization.gaussian import Gaussian
from pitchsense.localization.gaussian_sum import GaussianSum, compute_log_weight_increments
from pitchsense.localization.image_state import ImageTiming
from pitchsense.localization.innovation_monitor import InnovationMonitor
from pitchsense.localization.odometry_buffer import OdometryBuffer
from pitchsense.localization.odometry_model import MAX_REST_MOTION, OdometryModel
from pitchsense.localization.pose_filter import Calibration, Observation, PoseFilter, UpdateResult
from pitchsense.localization.state_vector import (
    CALIBRATION,
    CAMERA_SIZE,
    FIRST_CAMERA,
    LATENCY,
    MAX_CAMERAS,
    MOUNT_PITCH,
    MOUNT_ROLL,
    ODOMETRY_ERRORS,
    PAN_LATENCY,
    POSE,
    POSITION,
    get_camera_offset,
)
from pitchsense.types.stamped import NS_PER_S


class _Split(NamedTuple):
    """How the prior of one state of a camera is split into a Gaussian sum."""

    block_offset: int
    min_sd: float  # A narrower prior is not split.
    offsets_sd: tuple[float, ...]
    remaining_sd_ratio: float


# All chosen by hand.
_MIN_LATENCY_S, _MAX_LATENCY_S = -0.1, 0.6  # The lower bound is the limit of odometry's extrapolation.
_TWIST_WINDOW_NS, _VELOCITY_WINDOW_NS = 15 * NS_PER_S // 100, NS_PER_S // 5
# The activity is 1, and the noise scales are those at speed, from this fraction of the maximum speed or this turn rate.
_ACTIVE_SPEED_RATIO, _ACTIVE_TURN_RADPS = 0.4, 2.0
# Once odometry has timed out, the pose is a random walk. The position's rate is relative to the squared maximum speed.
_ODOMETRY_TIMEOUT_NS = 3 * NS_PER_S // 10
_NO_ODOMETRY_POSITION_VAR_RATIO, _NO_ODOMETRY_HEADING_VAR_PER_S = 1 / 8, 0.1
# The first images are linearized at the worst calibration and are the most likely to be associated wrongly. So the
# weight of an image grows with the time in motion, to the power of _FORGETTING_EXPONENT.
_FORGETTING_EXPONENT, _FORGETTING_INTERVAL_S, _INITIAL_MOTION_TIME_S = 1.5, 0.3, 2.0
# The latency is split only upwards, because an image is hardly ever exposed after its stamp.
_SPLITS = _Split(MOUNT_PITCH, 0.015, (0, 0.9, -0.9, 1.8, -1.8), 0.35), _Split(LATENCY, 0.06, (0, 1.2), 0.5)
_MAX_MIXTURE_IMAGES = 100  # After these, only the dominant mode is kept.
_MAX_FIXED_CAMERA_NIS_RATIO = 1.6  # Above it, the camera's calibration is updated even from a static viewpoint.
_SNAPSHOT_INTERVAL_NS, _SNAPSHOT_COUNT = NS_PER_S // 2, 5  # A wrong association may go undetected for two seconds.
_MIN_SNAPSHOT_INLIER_RATIO = 0.7
# Shake has zero mean. If its moving average over about 30 images exceeds both limits, the camera's mount has shifted.
# The mount's variance then grows by the square of the last factor times that average.
_SHAKE_SMOOTHING, _MIN_MOUNT_SHIFT_RAD, _MIN_MOUNT_SHIFT_SHAKE_SDS, _MOUNT_SHIFT_SD_FACTOR = 0.03, 0.01, 1.1, 2


class PoseEstimate(NamedTuple):
    """The fields of a PoseBelief that follow from the filter state."""

    pose: Pose2
    pose_covariance: Float64Array
    measurement_state: Gaussian  # The state of geometry.measurement_model, at the image's exposure.
    latency_s: float
    latency_sd_s: float


class PoseEstimator:
    def __init__(
        self,
        field: Field,
        sensors: SensorModel,
        odometry: OdometryModel,
        max_speed_mps: float,
        inlier_window: int,
        get_latency_s: Callable[[str], float],
    ) -> None:
        """`get_latency_s` returns the configured latency of the camera with a frame id."""
        self.filter = PoseFilter(field, sensors, odometry)
        self.odometry = OdometryBuffer(odometry, max_speed_mps)
        self.innovation_monitor = InnovationMonitor(self.filter.noise_scales, inlier_window)
        self.field_size_check = FieldSizeCheck(field, self.filter, sensors.map_sd_m)
        self.cameras: dict[str, CameraHistory] = {}
        self.prior = self.filter.make_prior_calibration([0.0])
        self.mixture = GaussianSum(self.filter.make_state(Pose2(), np.eye(POSE_SIZE), self.prior))
        self.stamp_ns: int | None = None  # The time of the state, on the odometry clock.
        self.integrated_odometry = Pose2()  # At that time.
        self._sensors, self._get_latency_s = sensors, get_latency_s
        self._active_speed_mps = _ACTIVE_SPEED_RATIO * max_speed_mps
        position_var_per_s = _NO_ODOMETRY_POSITION_VAR_RATIO * max_speed_mps**2
        self._no_odometry_noise_per_s = np.diag(
            [position_var_per_s, position_var_per_s, _NO_ODOMETRY_HEADING_VAR_PER_S]
        )
        self._map_covariance = np.diag([sensors.map_sd_m**2, sensors.map_sd_m**2, 0.0])
        self._snapshots, self._snapshot_ns = deque([self.prior], maxlen=_SNAPSHOT_COUNT), 0
        # Time weighted by activity: up to the last forgetting step, and since then.
        self._motion_time_s, self._pending_motion_time_s = _INITIAL_MOTION_TIME_S, 0.0
        self._image_count = 0  # Since the last reset.
        self._lacked_velocity = False
        self._mean_shakes_rad = np.zeros((MAX_CAMERAS, YAW - PITCH))  # Pitch and roll.

    @property
    def state(self) -> Gaussian:
        """The component with the highest weight."""
        return self.mixture.components[0]

    @property
    def trusted_calibration(self) -> Calibration:
        """The oldest snapshot, which precedes any wrong association that may still be undetected."""
        return self._snapshots[0]

    @property
    def has_fault(self) -> bool:
        """Whether the field's size is wrong or every camera is frozen. Relocalization would correct neither."""
        cameras, size_check = self.cameras.values(), self.field_size_check
        are_all_frozen = bool(cameras) and all(camera.is_frozen and camera.is_stale for camera in cameras)
        return size_check.has_mismatch or size_check.has_team_mismatch or are_all_frozen

    def snapshot_calibration(self, stamp_ns: int) -> None:
        """Store the calibration, if a snapshot is due and the inlier ratio is high. Call only while localized."""
        is_due = abs(stamp_ns - self._snapshot_ns) >= _SNAPSHOT_INTERVAL_NS
        if is_due and self.innovation_monitor.inlier_ratio > _MIN_SNAPSHOT_INLIER_RATIO:
            state, self._snapshot_ns = self.mixture.compute_dominant_mode(), stamp_ns
            variances = state.covariance.diagonal()[CALIBRATION:].copy()
            self._snapshots.append(Calibration(state.mean[CALIBRATION:].copy(), variances))

    def load_calibration(self, calibration: Calibration, frame_ids: Sequence[str]) -> None:
        """Use a calibration that was estimated for the cameras `frame_ids`, in that order, from the next `reset` on."""
        for frame_id in frame_ids:
            self.register_camera(frame_id)
        self._set_trusted_calibration(calibration)

    def register_camera(self, frame_id: str) -> CameraHistory:
        """Return the camera's history. A new camera gets a block in the state.

        Raises InvalidReadingError if there are already MAX_CAMERAS.
        """
        if frame_id not in self.cameras:
            if len(self.cameras) == MAX_CAMERAS:
                raise InvalidReadingError(
                    "too_many_cameras", f"camera {frame_id!r} exceeds the limit of {MAX_CAMERAS}: {list(self.cameras)}"
                )
            size = get_camera_offset(len(self.cameras))  # Without the new block.
            self.cameras[frame_id] = CameraHistory(len(self.cameras))
            self.prior = self.filter.make_prior_calibration([*map(self._get_latency_s, self.cameras)])
            self.mixture.components = [
                self._add_missing_cameras(Gaussian(each.mean[:size], each.covariance[:size, :size]), self.prior)
                for each in self.mixture.components
            ]
            existing_columns = np.array(self.trusted_calibration)[:, : size - CALIBRATION]
            new_columns = np.array(self.prior)[:, size - CALIBRATION :]
            self._set_trusted_calibration(Calibration(*np.hstack((existing_columns, new_columns))))
        return self.cameras[frame_id]

    def reset(self, state: Gaussian, stamp_ns: int | None, integrated_odometry: Pose2) -> None:
        """Replace the state by `state`, which holds at `stamp_ns`. Missing cameras get the trusted calibration."""
        self._predict_field_size_check(stamp_ns, integrated_odometry)
        self.mixture = GaussianSum(self._add_missing_cameras(state.copy(), self.trusted_calibration))
        self.stamp_ns, self.integrated_odometry, self._image_count = stamp_ns, integrated_odometry, 0
        self._set_trusted_calibration(self.trusted_calibration)
        self.innovation_monitor.reset()

    def predict_without_image(self, stamp_ns: int) -> None:
        """Predict the state forwards to the earliest exposure that an image with `stamp_ns` could have."""
        latency_s = min(self.state.mean[FIRST_CAMERA + LATENCY :: CAMERA_SIZE].max(), _MAX_LATENCY_S)
        exposure_ns = stamp_ns - round(max(latency_s, 0.0) * NS_PER_S)
        if self.stamp_ns is None or exposure_ns > self.stamp_ns:
            self._predict_mixture(exposure_ns)

    def predict_to_image(self, stamp_ns: int, camera: CameraHistory) -> ImageTiming:
        """Predict the state to the exposure of the image of `camera` that has `stamp_ns`."""
        offset = get_camera_offset(camera.index)
        latency_s = min(max(self.state.mean.item(offset + LATENCY), _MIN_LATENCY_S), _MAX_LATENCY_S)
        pan_latency_s = min(max(self.state.mean.item(offset + PAN_LATENCY), -_MAX_LATENCY_S), _MAX_LATENCY_S)
        exposure_ns = stamp_ns - round(latency_s * NS_PER_S)
        twist = self.odometry.compute_twist(exposure_ns + _TWIST_WINDOW_NS // 2, _TWIST_WINDOW_NS)
        forward_mps, left_mps, turn_radps = twist
        velocity_mps = complex(forward_mps, left_mps)
        activity = min(abs(velocity_mps) / self._active_speed_mps + abs(turn_radps) / _ACTIVE_TURN_RADPS, 1.0)
        self.innovation_monitor.set_activity(activity)
        elapsed_s = abs(exposure_ns - (self.stamp_ns or exposure_ns)) / NS_PER_S
        self._pending_motion_time_s += activity * min(elapsed_s, _FORGETTING_INTERVAL_S)
        self._predict_mixture(exposure_ns)
        if self._lacked_velocity and self.odometry.has_velocity:
            # The images so far were linearized at zero twist. Add the pose error that an unknown latency causes at the
            # true twist, or the next image would wrongly confirm the assumed latency.
            velocity_mps *= cmath.rect(1, self.state.pose.heading_rad)
            field_twist = np.array([velocity_mps.real, velocity_mps.imag, turn_radps])
            noise = self.state.covariance[offset + LATENCY, offset + LATENCY] * np.outer(field_twist, field_twist)
            for component in self.mixture.components:
                component.covariance[POSE, POSE] += noise
        self._lacked_velocity = not self.odometry.has_velocity
        return ImageTiming(latency_s, *twist, pan_latency_s, *camera.compute_pan_motion(pan_latency_s))

    def update(self, observation: Observation, camera: CameraHistory) -> UpdateResult:
        """Update every component and its weight. Return the result of the one that had the highest weight."""
        if self._pending_motion_time_s > _FORGETTING_INTERVAL_S:
            self._forget_calibration()
        if self._image_count == 0:
            self._split_mixture(get_camera_offset(observation.camera_index))
        elif self._image_count == _MAX_MIXTURE_IMAGES:
            self.mixture = GaussianSum(self.mixture.compute_dominant_mode())
        self._image_count += 1
        # Further images from one viewpoint carry no new information on the camera. But each is linearized at its own
        # estimate, which adds spurious information, and the calibration would drift along its unobservable directions.
        is_fixed = camera.is_viewpoint_static and self.innovation_monitor.nis_ratio < _MAX_FIXED_CAMERA_NIS_RATIO
        update = self.filter.update_with_fixed_cameras if is_fixed else self.filter.update
        results = [update(component, observation) for component in self.mixture.components]
        best_result, measurement_count = results[0], len(observation.measurements)
        if len(results) > 1:
            self.mixture.update_weights(compute_log_weight_increments(results, measurement_count))
        self.innovation_monitor.add_update(best_result, measurement_count)
        self.field_size_check.update(observation, self.state, best_result)
        self._update_mount_shift_detector(camera)
        return best_result

    def compute_estimate(
        self, stamp_ns: int, integrated_odometry: Pose2, observation: Observation | None, image_state: Gaussian | None
    ) -> PoseEstimate:
        """Return the estimate at `stamp_ns`. `image_state` is the posterior of `observation`, if that was used."""
        state = self.filter.apply_platform_priors(self.mixture.compute_dominant_mode(), self.prior)
        latency_s = latency_sd_s = 0.0
        if observation:
            latency_index = get_camera_offset(observation.camera_index) + LATENCY
            latency_s = min(max(state.mean.item(latency_index), 0.0), _MAX_LATENCY_S)
            latency_sd_s = math.sqrt(max(state.covariance.item(latency_index, latency_index), 0.0))
            if not image_state or self.filter.has_narrow_priors or len(self.mixture.components) > 1:
                image_state, _ = self.filter.project_state(state, observation.camera_index, observation.timing)
        self._predict_state(state, stamp_ns, integrated_odometry)
        if not image_state:
            image_state, _ = self.filter.project_state(state, 0, ImageTiming())
        inflation = self._sensors.covariance_scale * self.innovation_monitor.covariance_inflation
        pose_covariance = inflation * state.covariance[POSE, POSE] + self._map_covariance
        covariance = inflation * image_state.covariance[:MEASUREMENT_STATE_SIZE, :MEASUREMENT_STATE_SIZE]
        covariance[POSE, POSE] += self._map_covariance
        alternatives = *self.field_size_check.iter_alternatives(self.state.pose), *self.mixture.iter_alternatives()
        for offset_m, probability in alternatives:
            spread_of_means = probability * np.outer(offset_m, offset_m)
            pose_covariance[POSITION, POSITION] += spread_of_means
            covariance[POSITION, POSITION] += spread_of_means
        measurement_state = Gaussian(image_state.mean[:MEASUREMENT_STATE_SIZE], covariance)
        return PoseEstimate(state.pose, pose_covariance, measurement_state, latency_s, latency_sd_s)

    def compute_velocity(self, stamp_ns: int) -> Float64Array:
        """Return odometry's recent twist in the robot frame, corrected by its estimated errors."""
        forward_mps, left_mps, turn_radps = self.odometry.compute_twist(stamp_ns, _VELOCITY_WINDOW_NS)
        distance_error, sideways_error, turn_error, drift_radpm, drift_radps = self.state.mean[ODOMETRY_ERRORS].tolist()
        drift_radps *= abs(forward_mps) + abs(left_mps) + abs(turn_radps) >= MAX_REST_MOTION
        turn_radps += turn_error * turn_radps + drift_radps + drift_radpm * math.hypot(forward_mps, left_mps)
        forward_scale, left_scale = math.exp(distance_error), math.exp(distance_error + sideways_error)
        return np.array([forward_mps * forward_scale, left_mps * left_scale, turn_radps])

    def _set_trusted_calibration(self, calibration: Calibration) -> None:
        self._snapshots = deque([calibration], maxlen=_SNAPSHOT_COUNT)

    def _add_missing_cameras(self, state: Gaussian, calibration: Calibration) -> Gaussian:
        return state.resize_like(self.filter.make_state(state.pose, np.eye(POSE_SIZE), calibration))

    def _forget_calibration(self) -> None:
        self._motion_time_s += self._pending_motion_time_s
        # After long motion without an update the ratio exceeds 1, which would give negative variances.
        fraction = min(_FORGETTING_EXPONENT * self._pending_motion_time_s / self._motion_time_s, 1.0)
        for component in self.mixture.components:
            self.filter.forget_calibration(component, self.prior, fraction)
        self._pending_motion_time_s = 0.0

    def _split_mixture(self, camera_offset: int) -> None:
        for split in _SPLITS:
            index = camera_offset + split.block_offset
            if self.state.covariance.item(index, index) > split.min_sd**2:
                self.mixture.split_components(index, split.offsets_sd, split.remaining_sd_ratio)

    def _update_mount_shift_detector(self, camera: CameraHistory) -> None:
        """Inflate the variances of the mount's pitch and roll if the camera's shake no longer has zero mean."""
        mean_shake_rad = self._mean_shakes_rad[camera.index]
        mean_shake_rad += _SHAKE_SMOOTHING * (self.state.mean[PITCH:YAW] - mean_shake_rad)
        limit_rad = max(_MIN_MOUNT_SHIFT_RAD, _MIN_MOUNT_SHIFT_SHAKE_SDS * self._sensors.shake_tilt_sd_rad)
        if math.hypot(*mean_shake_rad.tolist()) > limit_rad:
            indices = get_camera_offset(camera.index) + np.array([MOUNT_PITCH, MOUNT_ROLL])
            self.state.covariance[indices, indices] += np.square(_MOUNT_SHIFT_SD_FACTOR * mean_shake_rad)
            mean_shake_rad.fill(0)
            camera.mark_new_viewpoint()

    def _predict_mixture(self, stamp_ns: int) -> None:
        """Predict to `stamp_ns`, also backwards, so that late percepts are compared with the pose of their exposure."""
        integrated_odometry = self.odometry.get_integrated_pose(stamp_ns)
        noises = [
            self._predict_state(component, stamp_ns, integrated_odometry) for component in self.mixture.components
        ]
        self.innovation_monitor.add_process_noise(noises[0])
        self._predict_field_size_check(stamp_ns, integrated_odometry)
        self.stamp_ns, self.integrated_odometry = stamp_ns, integrated_odometry

    def _predict_field_size_check(self, stamp_ns: int | None, integrated_odometry: Pose2) -> None:
        if self.field_size_check.is_running and self.stamp_ns is not None and stamp_ns is not None:
            step = self.integrated_odometry.inverse() @ integrated_odometry
            self.field_size_check.predict(step, (stamp_ns - self.stamp_ns) / NS_PER_S)

    def _predict_state(self, state: Gaussian, stamp_ns: int, integrated_odometry: Pose2) -> ProcessNoise:
        """Predict `state` in place from `self.stamp_ns` to `stamp_ns`. Return the motion model's noise."""
        elapsed_s = 0.0 if self.stamp_ns is None else (stamp_ns - self.stamp_ns) / NS_PER_S
        noise = self.filter.predict(state, self.integrated_odometry.inverse() @ integrated_odometry, elapsed_s)
        newest_ns = self.odometry.newest_ns
        if newest_ns is None or stamp_ns - newest_ns > _ODOMETRY_TIMEOUT_NS:
            state.covariance[POSE, POSE] += abs(elapsed_s) * self._no_odometry_noise_per_s
        return noise
