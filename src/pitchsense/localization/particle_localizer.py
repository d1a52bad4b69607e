"""The particle localizer stage: it detects that the Kalman localizer has diverged, relocalizes, and resets it.

It runs at a lower rate than the Kalman localizer, as in Schmitt, Hanek and Beetz, "Developing Comprehensive State
Estimators for Robot Soccer". Unlike there, it is idle while the Kalman pose has a high inlier ratio, and then reports
that pose as its only mode. This module decides when particle_filter runs, under which prior, and when it has converged.
"""

import math
from collections import deque
from itertools import batched

import numpy as np

from pitchsense.geometry.field_model import Field
from pitchsense.geometry.field_of_view import FOV_HEADING, FOV_X, FOV_Y
from pitchsense.geometry.measurement_model import POSE_SIZE
from pitchsense.geometry.pose2 import Pose2
from pitchsense.geometry.sensor_noise import SensorModel
from pitchsense.localization.gaussian import Gaussian, compute_position_variance_m2
from pitchsense.localization.image_state import ImageTiming
from pitchsense.localization.kalman_parameters import LocalizationMode
from pitchsense.localization.line_visibility import LineVisibility
from pitchsense.localization.measurements import LINE_POINT, MEASUREMENT_CLASS
from pitchsense.localization.odometry_model import OdometryModel
from pitchsense.localization.particle_filter import PROPOSAL_COVARIANCE, ParticleFilter
from pitchsense.localization.particle_parameters import ParticleLocalizerParams
from pitchsense.localization.particle_set import MODE_RADIUS_M
from pitchsense.localization.pose_filter import Calibration, Observation, PoseFilter
from pitchsense.localization.pose_prior import PosePrior, make_divergence_prior, make_reentry_prior, make_startup_prior
from pitchsense.localization.state_vector import POSE
from pitchsense.types.estimates import PoseBelief, PoseModes, PoseReset, PoseState
from pitchsense.types.percepts import FieldPercepts
from pitchsense.types.referee import RefereeState
from pitchsense.types.stage import Stage
from pitchsense.types.stamped import NS_PER_S

# All chosen by hand.
_MIN_LINE_POINTS, _MAX_LINE_POINTS = 4, 20  # An image with fewer, and with no landmark, is skipped.
_GOOD_BELIEF_COUNT = 6  # A divergence is detected late, so the last good pose is taken from this many updates before.
_SEED_COVARIANCE = PROPOSAL_COVARIANCE / 4  # Added to a Kalman pose that becomes a particle.
_MAX_CONVERGED_SD_M = 0.25
_MAX_PUBLISHED_MODES = 8


class ParticleLocalizer(Stage):
    def __init__(
        self,
        params: ParticleLocalizerParams,
        mode: LocalizationMode,
        field: Field,
        sensors: SensorModel,
        odometry: OdometryModel,
        rng: np.random.Generator,
    ) -> None:
        super().__init__()
        self._params, self._mode, self._field, self._rng = params, mode, field, rng
        self._pose_filter, self._line_visibility = PoseFilter(field, sensors, odometry), LineVisibility(field)
        self._data_timeout_ns = odometry.data_timeout_s * NS_PER_S
        self._particle_filter: ParticleFilter | None = None  # None while idle.
        self._good_beliefs: deque[PoseBelief] = deque(maxlen=_GOOD_BELIEF_COUNT)
        self._previous_belief: PoseBelief | None = None
        self._last_update_belief: PoseBelief | None = None
        self._referee: RefereeState | None = None
        self._was_off_field = False
        self._camera_pose = Pose2()  # In the frame of integrated odometry, at the last successful update.
        self._best_pose, self._dominant_update_count = Pose2(), 0  # Of the best mode, predicted by odometry.

    def step(self, belief: PoseBelief, percepts: FieldPercepts | None) -> tuple[PoseModes | PoseReset, ...] | None:
        if self._mode in ("kalman", "external"):
            return None
        if self._referee and self._referee.is_off_field_at(belief.stamp_ns):
            self._was_off_field = True
            return None
        self._handle_discontinuity(belief)
        is_good = belief.is_localized and belief.inlier_ratio >= self._params.relocalization_inlier_ratio
        period_ns = self._params.period_s * NS_PER_S / (1 if is_good else 2)
        last = self._last_update_belief
        if not percepts or (last and belief.stamp_ns - last.stamp_ns < period_ns):
            return None
        if is_good and self._mode != "particles":
            self._particle_filter, self._last_update_belief = None, belief
            self._good_beliefs.append(belief)
            return (PoseModes(belief.stamp_ns, np.array([(*belief.pose, 1.0)]), 1.0),)
        return self._relocalize_robot(belief, percepts)

    def on_referee(self, referee: RefereeState) -> None:
        self._referee = referee

    def _handle_discontinuity(self, belief: PoseBelief) -> None:
        """Restart or stop the filter after an event that its motion model does not cover."""
        previous, self._previous_belief = self._previous_belief, belief
        was_off_field, self._was_off_field = self._was_off_field, False
        if was_off_field and not belief.is_localized:
            last_good = self._good_beliefs[0] if self._good_beliefs else None
            self._start_filter(make_reentry_prior(self._field, last_good, belief, self._params.reentry_prior))
        elif belief.state == PoseState.UNLOCALIZED:
            if not self._particle_filter:
                poses = [Pose2(*pose) for pose in batched(self._params.start_poses or (), POSE_SIZE, strict=True)]
                self._start_filter(make_startup_prior(self._field, belief, poses))
        elif previous and belief.stamp_ns - previous.stamp_ns > self._data_timeout_ns and not belief.is_localized:
            last_good = previous if previous.is_localized else None
            self._start_filter(make_reentry_prior(self._field, last_good, belief, self._params.reentry_prior))
        elif previous and belief.pose_epoch != previous.pose_epoch and belief.is_localized and self._mode == "both":
            self._particle_filter = None
            self._good_beliefs.clear()
            self._good_beliefs.append(belief)

    def _start_filter(self, prior: PosePrior) -> ParticleFilter:
        self._particle_filter = ParticleFilter(self._params, prior, self._pose_filter, self._line_visibility, self._rng)
        self._best_pose, self._dominant_update_count = Pose2(), 0
        return self._particle_filter

    def _start_filter_after_divergence(self, belief: PoseBelief, calibration: Calibration) -> ParticleFilter:
        """Start with particles of full weight, for the images that they have already matched.

        One is the Kalman pose. The other is the last good pose, predicted by odometry alone, because the Kalman filter
        may have matched a wrong line since.
        """
        last_good = self._good_beliefs[0] if self._good_beliefs else belief
        particle_filter = self._start_filter(make_divergence_prior(self._field, last_good))
        make_state = self._pose_filter.make_state
        seeds = [make_state(belief.image_pose, belief.covariance[POSE, POSE] + _SEED_COVARIANCE, calibration)]
        if last_good is not belief:
            seed = make_state(last_good.pose, last_good.pose_covariance + _SEED_COVARIANCE, calibration)
            step = last_good.integrated_odometry.inverse() @ belief.image_odometry
            self._pose_filter.predict(seed, step, (_get_exposure_ns(belief) - last_good.stamp_ns) / NS_PER_S)
            seeds.append(seed)
        particle_filter.particles.add_particles(seeds, np.zeros(len(seeds)))
        return particle_filter

    def _relocalize_robot(
        self, belief: PoseBelief, percepts: FieldPercepts
    ) -> tuple[PoseModes | PoseReset, ...] | None:
        self._pose_filter.noise_scales = belief.noise_scales
        measurements, _ = self._pose_filter.build_measurements(percepts, _MAX_LINE_POINTS)
        has_too_few = len(measurements) < _MIN_LINE_POINTS and (measurements[:, MEASUREMENT_CLASS] <= LINE_POINT).all()
        if belief.image_stale or has_too_few:
            return None
        last, self._last_update_belief = self._last_update_belief or belief, belief
        calibration = Calibration(*belief.calibration.T)
        if particle_filter := self._particle_filter:
            step = last.image_odometry.inverse() @ belief.image_odometry
            particle_filter.predict(step, (_get_exposure_ns(belief) - _get_exposure_ns(last)) / NS_PER_S)
            self._best_pose @= step
        else:
            particle_filter = self._start_filter_after_divergence(belief, calibration)

        field_of_view = percepts.field_of_view
        observation = Observation(belief.camera_index, _get_timing(belief), field_of_view, measurements)
        robot_from_camera = Pose2(field_of_view[FOV_X], field_of_view[FOV_Y], field_of_view[FOV_HEADING])
        camera_pose = belief.image_odometry @ robot_from_camera
        camera_motion_m = camera_pose.compute_distance_m(self._camera_pose)
        if not particle_filter.update(observation, calibration, belief.image_odometry, camera_motion_m):
            return None
        self._camera_pose = camera_pose

        particles = particle_filter.particles
        representatives, weights = particles.compute_modes()
        reset = self._select_reset(particle_filter.prior, representatives[0], float(weights[0]), belief)
        published = zip(representatives, weights[:_MAX_PUBLISHED_MODES], strict=False)
        radius_m = MODE_RADIUS_M + math.sqrt(compute_position_variance_m2(belief.covariance))
        modes = PoseModes(
            belief.stamp_ns,
            np.array([(*state.pose, weight) for state, weight in published]),
            particles.compute_weight_near(belief.image_pose, radius_m),
        )
        return (modes, reset) if self._mode == "particles" or not belief.is_localized else (modes,)

    def _select_reset(self, prior: PosePrior, best: Gaussian, weight: float, belief: PoseBelief) -> PoseReset:
        """Mirror `best` to the side that `prior` favours, update the convergence test, and return the reset."""
        [log_density], [mirror_log_density] = prior.compute_log_densities(best.mean[None, POSE], belief.image_odometry)
        log_odds = float(log_density - mirror_log_density)
        if log_odds < 0 and self._field.is_symmetric:
            best.mirror_pose()
        previous_poses = self._best_pose, self._best_pose.get_mirror_pose()
        is_same_mode = min(pose.compute_distance_m(best.pose) for pose in previous_poses) < MODE_RADIUS_M
        is_dominant = (
            (not belief.is_localized or self._mode == "particles")
            and compute_position_variance_m2(best.covariance) < _MAX_CONVERGED_SD_M**2
            and weight >= self._params.convergence_weight_fraction
        )
        self._dominant_update_count = is_same_mode * self._dominant_update_count + 1 if is_dominant else 0
        self._best_pose = best.pose
        return PoseReset(
            stamp_ns=_get_exposure_ns(belief),
            mean=best.mean.copy(),
            covariance=best.covariance.flatten(),
            integrated_odometry=belief.image_odometry,
            side_log_odds=min(abs(log_odds), prior.max_side_log_odds),
            is_converged=self._dominant_update_count >= self._params.convergence_update_count,
        )


def _get_timing(belief: PoseBelief) -> ImageTiming:
    return ImageTiming(*belief.image_timing.tolist())


def _get_exposure_ns(belief: PoseBelief) -> int:
    return belief.stamp_ns - round(_get_timing(belief).latency_s * NS_PER_S)
