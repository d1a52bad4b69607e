"""The Kalman localizer stage: it updates the pose on every image, and publishes the PoseState that consumers use.

This module only orders the calls. pose_estimator has the filter, status the state machine, field_side the choice
between a pose and its mirror image, teammate_landmarks the use of teammates, and checkpointing the restart.
"""

from collections.abc import Callable

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.errors import InvalidReadingError
from pitchsense.geometry.field_model import Field
from pitchsense.geometry.pose2 import Pose2
from pitchsense.geometry.sensor_noise import SensorModel
from pitchsense.localization.checkpointing import build_checkpoint, predict_resumed_pose, restore_calibration
from pitchsense.localization.diagnostics import build_diagnostics
from pitchsense.localization.field_side import FieldSide
from pitchsense.localization.gaussian import Gaussian, compute_position_variance_m2
from pitchsense.localization.image_state import ImageTiming
from pitchsense.localization.kalman_parameters import KalmanLocalizerParams, LocalizationMode
from pitchsense.localization.odometry_model import OdometryModel
from pitchsense.localization.pose_estimator import PoseEstimator
from pitchsense.localization.pose_filter import Observation
from pitchsense.localization.status import Event, Status, StatusMachine
from pitchsense.localization.teammate_landmarks import TeammateLandmarks
from pitchsense.types.checkpoint import LastPose, LocalizerCheckpoint
from pitchsense.types.estimates import PoseBelief, PoseModes, PoseReset, PoseState, SideDecision
from pitchsense.types.game import GameParams
from pitchsense.types.percepts import FieldPercepts
from pitchsense.types.referee import RefereeState
from pitchsense.types.sensors import ExternalPose, InitialPose, Odometry
from pitchsense.types.stage import Diagnostics, Stage, count_invalid_readings
from pitchsense.types.stamped import NS_PER_S
from pitchsense.types.team import ReceivedReport, TrustedReport

_STANDARD_LANDMARK_NAMES = "L", "T", "X", "circle", "mark", "post"  # Detectors report them on any field.

# All chosen by hand.
_SUPPLIED_SIDE_LOG_ODDS = 4.0  # Of an initial or external pose. It is above CONFIDENT_SIDE_LOG_ODDS.
_MIN_CONSISTENT_WEIGHT = 0.1  # Of the particles that agree with the pose.
_MAX_EXTERNAL_JUMP_M = 0.5  # An external pose that is farther from the prediction starts a new pose epoch.
_RESUME_ODOMETRY_TIMEOUT_NS = NS_PER_S // 2


class KalmanLocalizer(Stage):
    def __init__(
        self,
        params: KalmanLocalizerParams,
        mode: LocalizationMode,
        field: Field,
        game: GameParams,
        sensors: SensorModel,
        odometry: OdometryModel,
        get_latency_s: Callable[[str], float],
    ) -> None:
        super().__init__()
        self._params, self._mode, self._field, self._game, self._sensors = params, mode, field, game, sensors
        self.estimator = PoseEstimator(
            field, sensors, odometry, game.max_speed_mps, params.recent_percepts, get_latency_s
        )
        self.log_likelihood_ratio = 0.0  # Of all percepts so far against clutter: how well the sensor models fit.
        self._odometry, self._data_timeout_ns = self.estimator.odometry, odometry.data_timeout_s * NS_PER_S
        self._landmark_names = {*_STANDARD_LANDMARK_NAMES, *(landmark.name for landmark in field.landmarks)}
        self._machine = StatusMachine()
        self._side = FieldSide(field)
        self._teammates = TeammateLandmarks(self.estimator, game.max_speed_mps)
        self._referee: RefereeState | None = None
        self._belief: PoseBelief | None = None
        self._published_at_ns: int | None = None  # On the odometry clock, which a camera's latency does not delay.
        self._pose_to_resume: LastPose | None = None
        self._resume_deadline_ns: int | None = None
        self._initialize_pose()

    @count_invalid_readings
    def step(self, percepts: FieldPercepts) -> PoseBelief | None:
        estimator, stamp_ns, newest_ns = self.estimator, percepts.stamp_ns, self._odometry.newest_ns
        if newest_ns is not None and newest_ns - stamp_ns > self._params.max_latency_s * NS_PER_S:
            raise InvalidReadingError(
                "percepts_too_old",
                f"percepts are {(newest_ns - stamp_ns) / NS_PER_S:.3f} s older than odometry, "
                f"but kalman_localizer.max_latency_s is {self._params.max_latency_s:g}",
            )
        camera = estimator.register_camera(percepts.camera)
        if stamp_ns == camera.stamp_ns:
            raise InvalidReadingError(
                "percepts_duplicate_stamp", f"percepts of camera {percepts.camera!r} repeat stamp_ns {stamp_ns}"
            )
        if self._pose_to_resume:  # Wait for odometry, which gives the motion since the checkpoint.
            self._resume_deadline_ns = self._resume_deadline_ns or stamp_ns + _RESUME_ODOMETRY_TIMEOUT_NS
            if stamp_ns < self._resume_deadline_ns:
                return None
            self._resume_pose(self._pose_to_resume, stamp_ns, None)
        integrated_odometry = self._advance_time(stamp_ns)
        camera.add_image(percepts, integrated_odometry)
        timing = estimator.predict_to_image(stamp_ns, camera)
        measurements, had_invalid_covariance = estimator.filter.build_measurements(
            percepts, self._params.max_line_points
        )
        if had_invalid_covariance:
            self.dropped["percept_covariance_not_positive_definite"] += 1
        for name in percepts.landmark_names:
            if name not in self._landmark_names:
                expected = ", ".join(sorted(self._landmark_names))
                self.count_dropped("unknown_landmark", f"landmark_names must be among {expected}, got {name[:50]!r}")
        observation, image_state = Observation(camera.index, timing, percepts.field_of_view, measurements), None
        if len(measurements) and not camera.is_repeating and not self._is_off_field_at(stamp_ns):
            self._machine.count_image()
            if self._machine.status is not Status.UNINITIALIZED and self._mode in ("both", "kalman"):
                result = estimator.update(observation, camera)
                image_state = result.posterior
                self.log_likelihood_ratio += result.log_likelihood_ratio
                if self._machine.is_localized:
                    estimator.snapshot_calibration(stamp_ns)
        if self._teammates.has_reports and len(percepts.robots) and not camera.is_repeating:
            self._teammates.consume_reports(observation, percepts.robots, self._is_tracking)
        return self._update_belief(stamp_ns, integrated_odometry, percepts.camera, observation, image_state)

    def on_odometry(self, odometry: Odometry) -> PoseBelief | None:
        stamp_ns = odometry.stamp_ns
        if self._pose_to_resume:
            self._resume_pose(self._pose_to_resume, stamp_ns, odometry.odom_from_robot)
        if (newest_ns := self._odometry.newest_ns) is not None and stamp_ns <= newest_ns:
            self.dropped["odometry_out_of_order"] += 1
            return None
        if not self._odometry.add_reading(odometry):
            self.dropped["odometry_jump"] += 1
        image_timeout_ns = self._params.image_timeout_s * NS_PER_S
        if self._published_at_ns is not None and stamp_ns - self._published_at_ns < image_timeout_ns:
            return None
        integrated_odometry = self._advance_time(stamp_ns)
        self.estimator.predict_without_image(stamp_ns)
        return self._update_belief(stamp_ns, integrated_odometry, "", None, None)

    def on_initial_pose(self, initial: InitialPose) -> None:
        """Apply the pose at the newest odometry. Its stamp is ignored, because rviz may use another clock."""
        sds = self._params.initial_pose_sd_m, self._params.initial_pose_sd_m, self._params.initial_pose_sd_rad
        stamp_ns = self._machine.stamp_ns = self._odometry.newest_ns
        self._set_pose(Event.INITIAL_POSE, stamp_ns, initial.pose, np.diag(np.square(sds)), _SUPPLIED_SIDE_LOG_ODDS)
        self.estimator.field_size_check.start_filter(self.estimator.state, is_pose_from_lines=False)

    def on_external_pose(self, external: ExternalPose) -> None:
        machine, stamp_ns = self._machine, external.stamp_ns
        predicted = self.estimator.state.pose.propagate_by_odometry(
            self.estimator.integrated_odometry, self._odometry.get_integrated_pose(stamp_ns)
        )
        is_continuous = machine.is_localized and predicted.compute_distance_m(external.pose) < _MAX_EXTERNAL_JUMP_M
        previous_epoch, machine.stamp_ns = machine.pose_epoch, stamp_ns
        covariance = external.covariance / self._sensors.covariance_scale
        self._set_pose(Event.EXTERNAL_POSE, stamp_ns, external.pose, covariance, _SUPPLIED_SIDE_LOG_ODDS)
        if is_continuous:
            machine.pose_epoch = previous_epoch

    def on_referee(self, referee: RefereeState) -> None:
        was_removed, self._referee = bool(self._referee and self._referee.removed_from_field), referee
        if self._mode == "external":
            return
        self._side.on_referee(referee)
        if not referee.removed_from_field:
            self._machine.end_penalty(referee.stamp_ns)
        elif not was_removed:
            self._machine.begin_penalty(referee.stamp_ns)
            self.estimator.field_size_check.stop_filter()
        self._apply_side_rules(referee.stamp_ns)

    @count_invalid_readings
    def on_reset(self, reset: PoseReset) -> None:
        if self._is_off_field_at(reset.stamp_ns) or self._pose_to_resume:
            return
        if self._machine.is_localized and self._mode != "particles":
            return  # The reset is stale: an initial pose or an earlier reset has been applied since it was computed.
        estimator = self.estimator
        state = Gaussian(reset.mean, reset.covariance.reshape(len(reset.mean), -1))
        if not ((variances := state.covariance.diagonal()) > 0).all():
            raise InvalidReadingError(
                "reset_variance_not_positive",
                f"the variances of a pose reset must be positive, got {variances.min():g}",
            )
        estimator.reset(state, reset.stamp_ns, reset.integrated_odometry)
        if reset.is_converged and not estimator.field_size_check.is_tracking:
            estimator.field_size_check.start_filter(estimator.state, is_pose_from_lines=True)
        self._machine.handle_event(Event.CONVERGED_RESET if reset.is_converged else Event.UNCONVERGED_RESET)
        self._side.reset_log_odds(reset.side_log_odds, is_supplied=False)
        self._apply_side_rules(reset.stamp_ns)

    def on_modes(self, modes: PoseModes) -> None:
        if modes.consistent_weight < _MIN_CONSISTENT_WEIGHT and modes.stamp_ns > self._machine.pose_set_ns:
            self._machine.handle_event(Event.PARTICLES_DISAGREE)

    def on_side_decision(self, decision: SideDecision) -> None:
        is_current = decision.pose_epoch == self._machine.pose_epoch and self._machine.is_localized
        if is_current and self._mode != "external" and self._side.apply_decision(decision):
            self._mirror_pose()

    def on_trusted_report(self, report: TrustedReport) -> None:
        if self._mode != "external" and self._teammates.can_improve_pose(report):
            self._teammates.add_report(report, self._is_tracking)

    def on_received_report(self, report: ReceivedReport) -> None:
        self.estimator.field_size_check.on_report(report)

    def get_diagnostics(self) -> Diagnostics:
        if self._mode == "external":
            return super().get_diagnostics()
        return build_diagnostics(self.estimator, self._field, self._machine.has_poor_fit)

    def make_checkpoint(self) -> LocalizerCheckpoint | None:
        """Return None before the first input, so that a node that dies again at once keeps the previous checkpoint."""
        if not self._belief:
            return None
        return build_checkpoint(self.estimator, self._belief, self._side.is_known, self._has_fault)

    def restore_checkpoint(self, checkpoint: LocalizerCheckpoint, should_resume: bool) -> None:
        """Before any input, load the calibration and, if `should_resume`, use the last pose instead of initial_pose.

        Raises ValueError if the sizes of the checkpoint's arrays do not match its cameras.
        """
        restore_calibration(self.estimator, checkpoint)
        self._initialize_pose()
        self._pose_to_resume = checkpoint.last_pose if should_resume and self._mode != "external" else None

    @property
    def _has_fault(self) -> bool:
        return self._mode != "external" and self.estimator.has_fault

    @property
    def _is_tracking(self) -> bool:
        return self._get_pose_state() == PoseState.TRACKING

    def _get_pose_state(self) -> PoseState:
        return self._machine.get_pose_state(self._side.is_known, self._has_fault)

    def _is_off_field_at(self, stamp_ns: int) -> bool:
        return bool(self._referee and self._referee.is_off_field_at(stamp_ns))

    def _initialize_pose(self) -> None:
        self.on_initial_pose(InitialPose(0, Pose2(*self._params.initial_pose or ())))
        if self._params.initial_pose is None:
            self._machine.handle_event(Event.NO_INITIAL_POSE)
            self.estimator.field_size_check.stop_filter()

    def _resume_pose(self, last: LastPose, stamp_ns: int, odom_from_robot: Pose2 | None) -> None:
        self._pose_to_resume = None
        resumed = predict_resumed_pose(last, stamp_ns, odom_from_robot, self._odometry, self._game.max_speed_mps)
        if not resumed:
            return
        self._odometry.origin, self._machine.pose_epoch = resumed.integrated_odometry, last.fix
        side_log_odds = last.side_log_odds if last.place_known else 0.0
        self._set_pose(Event.RESUMED, None, resumed.pose, resumed.covariance, side_log_odds)
        if last.place_known:
            self.estimator.field_size_check.start_filter(self.estimator.state, is_pose_from_lines=True)
        else:
            self._machine.handle_event(Event.RESUMED_UNLOCALIZED)
            self.estimator.field_size_check.stop_filter()

    def _set_pose(
        self, event: Event, stamp_ns: int | None, pose: Pose2, covariance: Float64Array, side_log_odds: float
    ) -> None:
        estimator, self._pose_to_resume = self.estimator, None
        state = estimator.filter.make_state(pose, covariance, estimator.trusted_calibration)
        estimator.reset(state, stamp_ns, self._odometry.get_integrated_pose(stamp_ns or 0))
        self._machine.handle_event(event)
        self._side.reset_log_odds(side_log_odds, is_supplied=True)

    def _apply_side_rules(self, stamp_ns: int) -> None:
        if self._machine.is_localized and self._side.apply_rules(self.estimator.state.pose, stamp_ns):
            self._mirror_pose()

    def _mirror_pose(self) -> None:
        for component in self.estimator.mixture.components:
            component.mirror_pose()
        self._machine.increment_pose_epoch()

    def _advance_time(self, stamp_ns: int) -> Pose2:
        """Advance every timer to `stamp_ns`, for which a belief is due. Return the integrated odometry at that time."""
        machine = self._machine
        elapsed_ns = 0 if machine.stamp_ns is None else stamp_ns - machine.stamp_ns
        if elapsed_ns > self._data_timeout_ns:
            machine.handle_event(Event.DATA_TIMEOUT)
            self.estimator.field_size_check.stop_filter()
        machine.stamp_ns = stamp_ns
        self.estimator.field_size_check.expire_reports(stamp_ns)
        self._side.advance_time(elapsed_ns / NS_PER_S)
        self._published_at_ns = max(stamp_ns, self._odometry.newest_ns or 0)
        return self._odometry.get_integrated_pose(stamp_ns)

    def _update_belief(
        self,
        stamp_ns: int,
        integrated_odometry: Pose2,
        camera: str,
        observation: Observation | None,
        image_state: Gaussian | None,
    ) -> PoseBelief:
        """Check the estimate at `stamp_ns` against the limits of the parameters, then store and return its belief."""
        estimator, inlier_ratio = self.estimator, self.estimator.innovation_monitor.inlier_ratio
        estimate = estimator.compute_estimate(stamp_ns, integrated_odometry, observation, image_state)
        is_uncertain = compute_position_variance_m2(estimate.pose_covariance) > self._params.lost_above_sd_m**2
        if is_uncertain or inlier_ratio < self._params.min_inlier_ratio:
            self._machine.handle_event(Event.POOR_ESTIMATE)
        self._belief = PoseBelief(
            stamp_ns=stamp_ns,
            camera=camera,
            state=self._get_pose_state(),
            pose=estimate.pose,
            pose_covariance=estimate.pose_covariance,
            mean=estimate.measurement_state.mean,
            covariance=estimate.measurement_state.covariance,
            odom_from_robot=self._odometry.get_reported_pose(stamp_ns),
            integrated_odometry=integrated_odometry,
            velocity=estimator.compute_velocity(stamp_ns),
            is_localized=self._machine.is_localized,
            side_log_odds=self._side.log_odds,
            inlier_ratio=inlier_ratio,
            pose_epoch=self._machine.pose_epoch,
            image_odometry=estimator.integrated_odometry if observation else integrated_odometry,
            latency_s=estimate.latency_s,
            latency_sd_s=estimate.latency_sd_s,
            image_timing=np.array(observation.timing if observation else ImageTiming()),
            camera_index=observation.camera_index if observation else 0,
            image_repeated=bool(observation) and estimator.cameras[camera].is_repeating,
            image_stale=bool(observation) and estimator.cameras[camera].is_stale,
            has_field_mismatch=estimator.field_size_check.has_mismatch,
            calibration=np.array(estimator.trusted_calibration).T.copy(),
            noise_scales=estimator.filter.noise_scales.copy(),
        )
        return self._belief
