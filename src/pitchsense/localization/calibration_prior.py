"""The prior variances of the calibration states, and the exchange of one prior for another.

A platform's parameters may specify *narrow* priors. The filter still runs under *wide* ones, because a narrow prior
that is wrong for one robot would corrupt its data association. The published estimate uses the mixture of both priors.

For a state with the prior variances n < w, the narrow prior is the wide one times a pseudo-measurement of the prior
mean with the variance r = 1 / (1/n - 1/w). With e the posterior mean minus the prior mean, and c that column of P:

    Bayes factor     B = N(e; 0, s) / N(0; 0, w + r),  s = c_i + r       narrow against wide
    probability      q = B / (B + _WIDE_PRIOR_ODDS)
    moment matching  x -= q c e / s,  P -= q (1 - (1 - q) e^2 / s) c c^T / s

The states are processed one at a time, which approximates the mixture over all their combinations.
"""

import math

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.jit import kernel
from pitchsense.geometry.sensor_noise import SensorModel
from pitchsense.localization import state_vector
from pitchsense.localization.odometry_model import OdometryModel
from pitchsense.localization.state_vector import CALIBRATION, CAMERA_SIZE, FIRST_CAMERA, MOUNT_ELEVATION, MOUNT_PITCH

# All chosen by hand.
_FIELD_SIZE_SD_M = 1e-4  # Fixes the field's size at the configured one. Only field_size_check estimates it.
_ROLL_SD_RATIO, _ELEVATION_SD_RATIO = 0.6, 0.7  # To the mount's pitch deviation: gravity mostly acts on the pitch.
_WIDE_PRIOR_ODDS = 0.1  # That a robot differs from the others of its platform in one state.
_MAX_NARROW_VARIANCE_RATIO = 0.5  # To the wide variance. A prior that is hardly narrower is skipped.
_WIDENED_SENSOR_PARAMETERS = {"mount_tilt_sd_rad", "mount_yaw_sd_rad", "mount_height_sd_ratio", "latency_sd_s"}


def make_prior_variances(sensors: SensorModel, odometry: OdometryModel) -> Float64Array:
    """Return the prior variances of a filter state with MAX_CAMERAS cameras. Those of pose and shake are zero."""
    sds = np.zeros(FIRST_CAMERA)
    sds[[state_vector.DISTANCE_SCALE, state_vector.SIDEWAYS_SCALE]] = odometry.distance_scale_sd
    sds[state_vector.TURN_SCALE] = odometry.turn_scale_sd
    sds[state_vector.DRIFT_PER_M], sds[state_vector.DRIFT_PER_S] = odometry.drift_sd_radpm, odometry.drift_sd_radps
    sds[[state_vector.LENGTH_ERROR, state_vector.WIDTH_ERROR]] = _FIELD_SIZE_SD_M
    camera_sds = np.empty(CAMERA_SIZE)
    camera_sds[MOUNT_PITCH] = sensors.mount_tilt_sd_rad
    camera_sds[state_vector.MOUNT_ROLL] = _ROLL_SD_RATIO * sensors.mount_tilt_sd_rad
    camera_sds[state_vector.MOUNT_YAW] = sensors.mount_yaw_sd_rad
    camera_sds[state_vector.MOUNT_HEIGHT] = sensors.mount_height_sd_ratio
    camera_sds[MOUNT_ELEVATION] = _ELEVATION_SD_RATIO * sensors.mount_tilt_sd_rad
    camera_sds[[state_vector.MOUNT_X, state_vector.MOUNT_Y]] = sensors.mount_position_sd_m
    camera_sds[[state_vector.LATENCY, state_vector.PAN_LATENCY]] = sensors.latency_sd_s
    return np.square(np.concatenate((sds, np.tile(camera_sds, state_vector.MAX_CAMERAS))))


def make_wide_prior_variances(sensors: SensorModel, odometry: OdometryModel) -> Float64Array:
    """As `make_prior_variances`, but at least the defaults for the errors that any single robot may have."""
    default_variances = make_prior_variances(
        sensors.model_copy(update=SensorModel().model_dump(include=_WIDENED_SENSOR_PARAMETERS)),
        odometry.model_copy(update={"drift_sd_radps": OdometryModel().drift_sd_radps}),
    )
    return np.maximum(make_prior_variances(sensors, odometry), default_variances)


@kernel("void(f8[::1], f8[:, ::1], f8[::1], f8[::1], f8[::1])")
def apply_narrow_priors(
    mean: Float64Array,
    covariance: Float64Array,
    prior_mean: Float64Array,
    narrow_variances: Float64Array,
    wide_variances: Float64Array,
) -> None:
    """Convert a posterior under `wide_variances` into one under their mixture with `narrow_variances`, in place."""
    size, cross_covariance = len(mean), np.empty(len(mean))
    for index in range(size - 1, CALIBRATION - 1, -1):  # Backwards, because the pitch depends on the elevation.
        if narrow_variances[index] > _MAX_NARROW_VARIANCE_RATIO * wide_variances[index]:
            continue
        # MOUNT_PITCH includes the elevation error, so the pitch's prior is on MOUNT_PITCH - MOUNT_ELEVATION.
        is_pitch = index >= FIRST_CAMERA and (index - FIRST_CAMERA) % CAMERA_SIZE == MOUNT_PITCH
        elevation_index = index + MOUNT_ELEVATION - MOUNT_PITCH if is_pitch else index
        for row in range(size):
            cross_covariance[row] = covariance[row, index] - is_pitch * covariance[row, elevation_index]
        error = mean[index] - prior_mean[index] - is_pitch * mean[elevation_index]
        noise = 1 / (1 / narrow_variances[index] - 1 / wide_variances[index])
        variance = cross_covariance[index] - is_pitch * cross_covariance[elevation_index] + noise
        bayes_factor = math.sqrt((wide_variances[index] + noise) / variance) * math.exp(-error * error / variance / 2)
        probability = bayes_factor / (bayes_factor + _WIDE_PRIOR_ODDS)
        reduction = probability * (1 - (1 - probability) * error * error / variance) / variance
        for row in range(size):
            mean[row] -= probability * cross_covariance[row] * error / variance
            for column in range(size):
                covariance[row, column] -= reduction * cross_covariance[row] * cross_covariance[column]
