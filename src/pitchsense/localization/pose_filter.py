"""The extended Kalman filter's operations on one Gaussian over the filter state.

The Kalman localizer and each particle of the particle localizer are such Gaussians. This module supplies the models'
parameters and the order of the steps. The equations are in ekf_predict, image_state and ekf_update.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.geometry.field_model import Field
from pitchsense.geometry.gaussian2d import POINT_COVARIANCE, POINT_POSITION
from pitchsense.geometry.measurement_model import POSE_SIZE
from pitchsense.geometry.pose2 import Pose2
from pitchsense.geometry.sensor_noise import SensorModel
from pitchsense.localization.calibration_prior import (
    apply_narrow_priors,
    make_prior_variances,
    make_wide_prior_variances,
)
from pitchsense.localization.data_association import make_field_map
from pitchsense.localization.ekf_predict import ProcessNoise, predict
from pitchsense.localization.gaussian import Gaussian, compute_position_variance_m2
from pitchsense.localization.image_state import ImageTiming, apply_image_posterior, project_to_image
from pitchsense.localization.measurements import has_valid_covariances, stack_measurements
from pitchsense.localization.multi_start import LOCAL_GUESS_COUNT, update_image_state
from pitchsense.localization.odometry_model import OdometryModel
from pitchsense.localization.state_vector import (
    CALIBRATION,
    CAMERA_SIZE,
    FIRST_CAMERA,
    LATENCY,
    LENGTH_ERROR,
    NOISE_COUNT,
    PERCEPT_NOISE,
    POSE,
    TILT_NOISE,
    YAW_NOISE,
    get_camera_offset,
)
from pitchsense.types.percepts import FieldPercepts

# All chosen by hand.
# The time in which a calibration state's random walk adds its prior variance. Odometry drifts faster than a mount.
_ODOMETRY_DIFFUSION_S, _CAMERA_DIFFUSION_S = 3000.0, 100_000.0
_GLOBAL_SEARCH_SD_M = 0.25  # Above this position deviation, a local guess may reach enough inliers on the wrong lines.


class Calibration(NamedTuple):
    """The filter state from index CALIBRATION on, without its correlations."""

    mean: Float64Array
    variances: Float64Array


class Observation(NamedTuple):
    """The input of a measurement update, from one image."""

    camera_index: int
    timing: ImageTiming
    field_of_view: Float64Array
    measurements: Float64Array


class UpdateResult(NamedTuple):
    prior_mean: Float64Array  # This and the next two are over the image state.
    prior_covariance: Float64Array
    posterior: Gaussian
    inlier_count: float  # This and the next three are ekf_update.FitStatistics.
    log_likelihood_ratio: float
    squared_residual_sum: float
    residual_degrees_of_freedom: float
    score: Float64Array  # u and M of image_state.apply_image_posterior.
    score_covariance: Float64Array

    @property
    def nis(self) -> float:
        """The normalized innovation squared (NIS), of the state's correction instead of the measurement residual.

        It is (z' - z)^T S^-1 (z' - z) for the image state z.
        """
        return float(self.score @ (self.posterior.mean - self.prior_mean))


class PoseFilter:
    """The models. It holds no estimate: each method takes the Gaussian that it operates on."""

    def __init__(self, field: Field, sensors: SensorModel, odometry: OdometryModel) -> None:
        self.field_map = make_field_map(field)
        self.noise_scales = np.ones(NOISE_COUNT)
        self._field, self._sensors, self._odometry = field, sensors, odometry
        self._narrow_variances = self._wide_variances = make_prior_variances(sensors, odometry)
        if len(field.segments):  # Landmarks alone do not determine the calibration under the wide priors.
            self._wide_variances = make_wide_prior_variances(sensors, odometry)
        self.has_narrow_priors = bool((self._narrow_variances < self._wide_variances).any())
        is_odometry = np.arange(len(self._wide_variances)) < LENGTH_ERROR
        diffusion_times_s = np.where(is_odometry, _ODOMETRY_DIFFUSION_S, _CAMERA_DIFFUSION_S)
        self._diffusion_per_s = self._narrow_variances / diffusion_times_s

    def make_prior_calibration(self, latencies_s: Sequence[float]) -> Calibration:
        """Return the wide prior, for cameras with the configured `latencies_s`."""
        mean = np.zeros(get_camera_offset(len(latencies_s)))
        mean[FIRST_CAMERA + LATENCY :: CAMERA_SIZE] = latencies_s
        return Calibration(mean[CALIBRATION:], self._wide_variances[CALIBRATION : len(mean)])

    def widen_calibration(self, calibration: Calibration, prior_fraction: float) -> Calibration:
        """Return `calibration` with each variance raised by `prior_fraction` of its distance to the wide prior's."""
        mean, variances = calibration
        prior_variances = self._wide_variances[CALIBRATION : CALIBRATION + len(mean)]
        return Calibration(mean, variances + prior_fraction * np.maximum(prior_variances - variances, 0))

    def make_state(self, pose: Sequence[float], pose_covariance: Float64Array, calibration: Calibration) -> Gaussian:
        """Return a filter state whose pose, shake and calibration are independent. The shake is stationary."""
        tilt_scale, yaw_scale = self.noise_scales[TILT_NOISE], self.noise_scales[YAW_NOISE]
        shake_variances = self._sensors.shake_variances * (tilt_scale, tilt_scale, yaw_scale)
        covariance = np.diag(np.concatenate((np.zeros(POSE_SIZE), shake_variances, calibration.variances)))
        covariance[POSE, POSE] = pose_covariance
        return Gaussian(np.concatenate((pose, np.zeros(len(shake_variances)), calibration.mean)), covariance)

    def predict(self, state: Gaussian, step: Pose2, elapsed_s: float) -> ProcessNoise:
        """Move `state` in place by odometry's `step`; `elapsed_s` may be negative. Return the noise that was added."""
        sensors = self._sensors
        position_scale, heading_scale, tilt_scale, yaw_scale, _ = self.noise_scales.tolist()
        forward_variance, sideways_variance, heading_variance = self._odometry.compute_variances(step, elapsed_s)
        decay = math.exp(-abs(elapsed_s) / sensors.shake_decay_s)
        noise = (
            position_scale * forward_variance,
            position_scale * sideways_variance,
            heading_scale * heading_variance,
            tilt_scale * sensors.shake_tilt_sd_rad**2 * (1 - decay**2),
            yaw_scale * sensors.shake_yaw_sd_rad**2 * (1 - decay**2),
        )
        predict(state.mean, state.covariance, (*step, elapsed_s), noise, decay, self._diffusion_per_s)
        return noise

    def forget_calibration(self, state: Gaussian, prior: Calibration, fraction: float) -> None:
        """Replace `fraction` of the information on the calibration by that of `prior`, in place.

        This is stabilized exponential forgetting (Kulhavy and Zarrop, 1993). For the calibration N(c, C), the prior
        N(c0, C0) and the fraction f: C' = ((1 - f) C^-1 + f C0^-1)^-1 and c' = c + f C' C0^-1 (c0 - c). The other
        states keep their distribution conditional on the calibration.
        """
        mean, covariance = state.mean[CALIBRATION:], state.covariance[CALIBRATION:, CALIBRATION:]
        information = np.linalg.inv(covariance)
        widened = np.linalg.inv((1 - fraction) * information + np.diag(fraction / prior.variances))
        gain = state.covariance[:, CALIBRATION:] @ information
        state.mean += gain @ widened @ (fraction * (prior.mean - mean) / prior.variances)
        increment = gain @ (widened - covariance) @ gain.T
        state.covariance += (increment + increment.T) / 2

    def apply_platform_priors(self, state: Gaussian, prior: Calibration) -> Gaussian:
        """Return a copy of `state` that also uses the platform's narrow priors: see calibration_prior."""
        result = state.copy()
        if self.has_narrow_priors:
            prior_mean = np.concatenate((np.zeros(CALIBRATION), prior.mean))
            apply_narrow_priors(
                result.mean, result.covariance, prior_mean, self._narrow_variances, self._wide_variances
            )
        return result

    def build_measurements(self, percepts: FieldPercepts, max_line_points: int) -> tuple[Float64Array, bool]:
        """Return the measurements under the adapted noise scale, and whether their covariances were invalid.

        If any was, all are replaced by the sensor model's.
        """
        measurements = stack_measurements(percepts, self._field, max_line_points)
        if had_invalid_covariance := not has_valid_covariances(measurements):
            modelled = self._sensors.make_points(measurements[:, POINT_POSITION], percepts.field_of_view)
            measurements[:, POINT_COVARIANCE] = modelled[:, POINT_COVARIANCE]
        measurements[:, POINT_COVARIANCE] *= self.noise_scales.item(PERCEPT_NOISE)
        return measurements, had_invalid_covariance

    def project_state(self, state: Gaussian, camera_index: int, timing: ImageTiming) -> tuple[Gaussian, Float64Array]:
        """Return the image state's prior, and its cross-covariance with the filter state."""
        mean, covariance, cross_covariance = project_to_image(
            state.mean, state.covariance, get_camera_offset(camera_index), timing[:], self._sensors.stamp_jitter_sd_s
        )
        return Gaussian(mean, covariance), cross_covariance

    def update(self, state: Gaussian, observation: Observation, guess_count: int = LOCAL_GUESS_COUNT) -> UpdateResult:
        """Update `state` in place. A `guess_count` below the default also disables the global initial guesses."""
        prior, cross_covariance = self.project_state(state, observation.camera_index, observation.timing)
        posterior = prior.copy()
        use_global_guesses = (
            guess_count == LOCAL_GUESS_COUNT and compute_position_variance_m2(prior.covariance) > _GLOBAL_SEARCH_SD_M**2
        )
        statistics = update_image_state(
            self.field_map,
            observation.field_of_view,
            observation.measurements,
            guess_count,
            use_global_guesses,
            posterior.mean,
            posterior.covariance,
        )
        score, score_covariance = apply_image_posterior(
            state.mean,
            state.covariance,
            cross_covariance,
            prior.mean,
            prior.covariance,
            posterior.mean,
            posterior.covariance,
        )
        return UpdateResult(prior.mean, prior.covariance, posterior, *statistics, score, score_covariance)

    def update_with_fixed_cameras(self, state: Gaussian, observation: Observation) -> UpdateResult:
        """As `update`, but as a Schmidt-Kalman filter with the cameras' blocks as consider states."""
        mean, covariance = state.mean[FIRST_CAMERA:].copy(), state.covariance[FIRST_CAMERA:, FIRST_CAMERA:].copy()
        result = self.update(state, observation)
        state.mean[FIRST_CAMERA:], state.covariance[FIRST_CAMERA:, FIRST_CAMERA:] = mean, covariance
        return result
