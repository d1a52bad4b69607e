"""Relocalization by a Gaussian sum particle filter with sensor resetting.

The posterior is sum_i w_i N(x_i, P_i) over the filter state of state_vector. Each particle is an extended Kalman filter
(pose_filter), because lines are measured far more precisely than any affordable number of point particles could
resolve. For each image:

    prediction         each particle by odometry, with ekf_predict
    sensor resetting   poses are sampled from the measurements (pose_proposals) and ranked by their tempered likelihood
                       times the prior density p (pose_prior). The best, and the prior's component means, are injected
                       with P = _INJECTED_COVARIANCE and log w = min(log(p V), 0) - _INJECTION_LOG_PENALTY, where V is
                       the volume of that Gaussian, and p is taken at the updated pose
    update             each particle with ekf_update
    weighting          log w_i += n l_i, with l_i from gaussian_sum.compute_log_weight_increments, which includes
                       line_visibility's negative information times the particle's inlier ratio. The novelty n is the
                       camera's motion since the last update over _NEW_VIEWPOINT_M, clipped to [_MIN_NOVELTY, 1]; it is
                       1 if there were no particles. A pose off the field also loses _OFF_FIELD_LOG_PENALTY
    normalization      the weights are scaled so that the highest is the *confidence*. It starts at the best p V (at 1
                       if the filter is seeded after a divergence), and grows with each informative image up to 1. So
                       injected particles compete less as time passes
    resampling         deterministic: duplicates and particles of negligible weight are pruned (particle_set)

Sources: Kotecha and Djuric, "Gaussian sum particle filtering" (2003), for the representation; Lenser and Veloso,
"Sensor resetting localization for poorly modelled mobile robots" (2000), for the injection. Departures from them:
- The components are updated by an EKF, not by importance sampling.
- There is no random resampling, since a copy of a Gaussian particle would evolve identically. The count varies.
- Up to `injected_particle_count` particles are injected in every update, whatever the mean likelihood. An asymmetric
  field with lines adds the mirror images of the better half.
- An image is skipped unless some particle matches most of its measurements.
- The normalization, and the inheritance of weights (see _INHERITANCE_RADIUS_M), are heuristics.
"""

import math

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.geometry.measurement_model import MEASUREMENT_STATE_SIZE, PITCH, transform_points_to_field
from pitchsense.geometry.pose2 import Pose2
from pitchsense.localization.data_association import score_poses
from pitchsense.localization.gaussian import Gaussian
from pitchsense.localization.gaussian_sum import INLIER_RATIO_EXPONENT, compute_log_weight_increments
from pitchsense.localization.line_visibility import LineVisibility
from pitchsense.localization.particle_parameters import ParticleLocalizerParams
from pitchsense.localization.particle_set import (
    MODE_RADIUS_M,
    ParticleSet,
    compute_pose_distances_m,
    suppress_non_maxima,
)
from pitchsense.localization.pose_filter import Calibration, Observation, PoseFilter
from pitchsense.localization.pose_prior import PosePrior, is_on_field
from pitchsense.localization.pose_proposals import propose_poses
from pitchsense.localization.state_vector import CALIBRATION, MOUNT_PITCH, POSE, get_camera_offset

# All chosen by hand.
PROPOSAL_COVARIANCE = np.diag([0.08**2, 0.08**2, 0.03**2])  # The pose uncertainty under which a proposal is scored.
_INJECTED_COVARIANCE = np.diag([0.15**2, 0.15**2, 0.08**2])
_LOG_INJECTED_VOLUME = math.log(math.tau**1.5 * np.sqrt(_INJECTED_COVARIANCE.diagonal()).prod())  # sqrt(det(2 pi P)).
_INJECTION_LOG_PENALTY = 3.0  # An injected particle has not been weighted by the earlier images.
_PROPOSAL_LIKELIHOOD_EXPONENT = 0.3
_PROPOSAL_NMS_RADIUS_M = 2 * MODE_RADIUS_M / 3
# Successive injections cycle through these offsets of the mount's pitch, with a reduced variance.
_PITCH_OFFSETS_SD, _PITCH_VARIANCE_RATIO = (0, 0.8, -0.8, 0, 1.6, -1.6), 0.4
_PROPOSAL_PITCH_SD_RATIO = 0.5  # A further reduction, only for scoring the proposals.
# The calibration may have caused the divergence. So its deviation in injected particles grows towards the prior's.
_CALIBRATION_WIDENING_PER_UPDATE = 0.03
_EXISTING_GUESS_COUNT, _INJECTED_GUESS_COUNT = 1, 3  # Initial guesses of multi_start.
_OFF_FIELD_LOG_PENALTY = 5.0
_NEW_VIEWPOINT_M, _MIN_NOVELTY = 0.2, 0.2  # Images from one viewpoint share their errors.
_LOG_CONFIDENCE_PER_UPDATE = 1.5
# An image is uninformative if this many modes fit it nearly as well as the best, as along a single line: poses that
# were not sampled then fit it too.
_MAX_COMPETING_MODES, _MIN_COMPETING_LOG_INCREMENT = 8, -1.0
# An injected particle inherits the weight of an existing one within this radius that has under this fraction of its
# inliers. That one is the same hypothesis, but has converged to a wrong association.
_INHERITANCE_RADIUS_M, _INHERITANCE_INLIER_FRACTION = 0.3, 0.6


class ParticleFilter:
    """One relocalization, under one prior."""

    def __init__(
        self,
        params: ParticleLocalizerParams,
        prior: PosePrior,
        pose_filter: PoseFilter,
        line_visibility: LineVisibility,
        rng: np.random.Generator,
    ) -> None:
        self.prior, self.particles = prior, ParticleSet(prior.field, params.max_particles)
        self._params, self._filter, self._line_visibility, self._rng = params, pose_filter, line_visibility, rng
        self._field = prior.field
        self._update_count = 0

    def predict(self, step: Pose2, elapsed_s: float) -> None:
        for state in self.particles.states:
            self._filter.predict(state, step, elapsed_s)

    def update(
        self, observation: Observation, calibration: Calibration, integrated_odometry: Pose2, camera_motion_m: float
    ) -> bool:
        """Inject, update, weight and prune the particles.

        `calibration` is the Kalman localizer's, and `camera_motion_m` the motion since the last successful update.
        Return False, and leave the particles unchanged, if none matches a majority of the measurements.
        """
        particles, measurement_count = self.particles, len(observation.measurements)
        self._update_count += 1
        injected = self._sample_injected_particles(observation, calibration, integrated_odometry)
        if not (injected or particles.states):
            return False
        template = self._filter.make_state(Pose2(), _INJECTED_COVARIANCE, calibration)
        existing = [state.resize_like(template).copy() for state in particles.states]
        results = [self._filter.update(state, observation, _EXISTING_GUESS_COUNT) for state in existing]
        results += [self._filter.update(state, observation, _INJECTED_GUESS_COUNT) for state in injected]
        inlier_counts = np.array([result.inlier_count for result in results])
        if inlier_counts.max() <= measurement_count / 2:
            return False

        poses = np.array([state.mean[POSE] for state in existing + injected])
        is_injected = np.arange(len(poses)) >= len(existing)
        visibility_terms = self._line_visibility.compute_log_likelihoods(
            observation.field_of_view, observation.measurements, poses
        )
        visibility_terms *= inlier_counts / measurement_count
        increments = compute_log_weight_increments(results, measurement_count, visibility_terms, is_injected)
        log_priors = self._compute_log_priors(poses[is_injected], integrated_odometry)
        if existing:
            novelty = min(max(camera_motion_m / _NEW_VIEWPOINT_M, _MIN_NOVELTY), 1.0)
            inlier_factor = (inlier_counts.max() / measurement_count) ** INLIER_RATIO_EXPONENT
            log_confidence_increment = (
                _LOG_CONFIDENCE_PER_UPDATE * novelty * inlier_factor * self._is_informative(poses, increments)
            )
            log_confidence = particles.log_weights.max() + log_confidence_increment
        else:
            novelty, log_confidence = 1.0, log_priors.max() + _LOG_INJECTED_VOLUME

        injected_log_weights = np.minimum(log_priors + _LOG_INJECTED_VOLUME, 0) - _INJECTION_LOG_PENALTY
        inherited_log_weights = self._compute_inherited_log_weights(poses, inlier_counts, len(existing))
        particles.states = existing
        particles.add_particles(injected, np.maximum(injected_log_weights, inherited_log_weights))
        particles.log_weights += novelty * increments - _OFF_FIELD_LOG_PENALTY * ~is_on_field(self._field, poses)
        particles.log_weights += min(log_confidence, 0) - particles.log_weights.max()
        particles.prune_particles()
        return True

    def _is_informative(self, poses: Float64Array, increments: Float64Array) -> bool:
        is_competing = increments > _MIN_COMPETING_LOG_INCREMENT
        modes, _ = suppress_non_maxima(
            self._field, poses[is_competing], increments[is_competing], MODE_RADIUS_M, _MAX_COMPETING_MODES
        )
        return len(modes) < _MAX_COMPETING_MODES

    def _compute_inherited_log_weights(
        self, poses: Float64Array, inlier_counts: Float64Array, existing_count: int
    ) -> Float64Array:
        """Return the log weight that each injected particle inherits, or -inf. The existing particles come first."""
        existing, injected = slice(existing_count), slice(existing_count, None)
        fits_worse = inlier_counts[existing, None] < _INHERITANCE_INLIER_FRACTION * inlier_counts[injected]
        is_near = compute_pose_distances_m(self._field, poses[existing], poses[injected]) < _INHERITANCE_RADIUS_M
        candidates = np.where(fits_worse & is_near, self.particles.log_weights[:, None], -np.inf)
        log_weights: Float64Array = candidates.max(axis=0, initial=-np.inf)
        return log_weights

    def _compute_log_priors(self, poses: Float64Array, integrated_odometry: Pose2) -> Float64Array:
        """On a symmetric field, a particle's prior includes that of its mirror image."""
        log_densities, mirror_log_densities = self.prior.compute_log_densities(poses, integrated_odometry)
        return np.logaddexp(log_densities, mirror_log_densities) if self._field.is_symmetric else log_densities

    def _make_injected_calibration(self, calibration: Calibration, camera_index: int) -> Calibration:
        prior_fraction = min(_CALIBRATION_WIDENING_PER_UPDATE * self._update_count, 1.0) ** 2
        mean, variances = self._filter.widen_calibration(calibration, prior_fraction)
        mean, pitch_index = mean.copy(), get_camera_offset(camera_index) + MOUNT_PITCH - CALIBRATION
        offset_sd = _PITCH_OFFSETS_SD[(self._update_count - 1) % len(_PITCH_OFFSETS_SD)]
        mean[pitch_index] += math.sqrt(variances[pitch_index]) * offset_sd
        variances[pitch_index] *= _PITCH_VARIANCE_RATIO
        return Calibration(mean, variances)

    def _sample_injected_particles(
        self, observation: Observation, calibration: Calibration, integrated_odometry: Pose2
    ) -> list[Gaussian]:
        field, field_of_view = self._field, observation.field_of_view
        calibration = self._make_injected_calibration(calibration, observation.camera_index)
        # For a robot at the origin, the transform to the field frame only applies the camera's errors and uncertainty.
        origin = self._filter.make_state(Pose2(), PROPOSAL_COVARIANCE, calibration)
        image_state, _ = self._filter.project_state(origin, observation.camera_index, observation.timing)
        mean = image_state.mean[:MEASUREMENT_STATE_SIZE]
        covariance = image_state.covariance[:MEASUREMENT_STATE_SIZE, :MEASUREMENT_STATE_SIZE].copy()
        covariance[PITCH] *= _PROPOSAL_PITCH_SD_RATIO
        covariance[:, PITCH] *= _PROPOSAL_PITCH_SD_RATIO
        measurements = transform_points_to_field(mean, covariance, field_of_view, observation.measurements)

        proposals = propose_poses(field, measurements, self._params.max_proposals, self._rng)
        scores = np.empty(len(proposals))
        score_poses(self._filter.field_map, measurements, proposals, scores)
        scores += self._line_visibility.compute_log_likelihoods(field_of_view, measurements, proposals)
        scores = scores * _PROPOSAL_LIKELIHOOD_EXPONENT + self._compute_log_priors(proposals, integrated_odometry)
        count = self._params.injected_particle_count
        indices, _ = suppress_non_maxima(field, proposals, scores, _PROPOSAL_NMS_RADIUS_M, count)
        poses = proposals[indices]
        if len(field.segments) and not field.is_symmetric:  # Most lines of an asymmetric field are still symmetric.
            poses = np.array([*poses, *(Pose2(*pose).get_mirror_pose() for pose in poses[: len(poses) // 2].tolist())])
        prior_poses = self.prior.predict_component_poses(integrated_odometry)
        return [self._filter.make_state(pose, _INJECTED_COVARIANCE, calibration) for pose in (*poses, *prior_poses)]
