"""Maximum-likelihood estimation of the odometry and percept noise parameters from recordings.

The Kalman localizer is run over each localized segment, with its noise adaptation off. The parameters theta maximize

    L(theta) = sum_k log p(z_k | z_1 .. z_k-1, theta)  +  w sum_j log t(e_j; P_j + R)

The first sum is the prediction error decomposition of the likelihood, which the localizer accumulates as a log
likelihood ratio. The second exists only with ground truth, and ties the stated covariance to the real error. There e_j
is the pose error, P_j the localizer's covariance, R the covariance of the ground truth, and t Student's t density:

    log t(e; C) = -(nu + 3) / 2 log(1 + e^T C^-1 e / nu) - log(det C) / 2 + constant

Each round has two steps, and a third follows the last round.

1. Expectation-maximization for the biases that the filter holds in its state. Each segment s ends with a posterior mean
   m_s and variance v_s of each bias. An odometry scale is multiplied by exp(mu), where mu = mean(m_s). The prior
   standard deviation becomes sqrt(mean((m_s - mu)^2 + v_s)), with mu = 0 for the other biases.
2. Coordinate ascent for the other parameters, in log space unless a parameter has an additive step. L is evaluated one
   step below and above the current value, and then at the vertex of the parabola through the three points.
3. With ground truth, `sensors.covariance_scale` is multiplied by the 95% quantile of the position's normalized
   estimation error squared (NEES) over the same quantile of chi-squared. Real errors are heavy-tailed, so the
   maximum-likelihood scale would leave too many of them outside the 95% ellipse.

Step 3 departs from maximum likelihood. So does step 2, which keeps a value unless L rises by a minimum gain.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.parameters import get_bounds, iter_declarations
from pitchsense.common.progress import ProgressCallback
from pitchsense.config.robot import RobotConfig
from pitchsense.geometry.gaussian2d import CHI_SQUARED_95
from pitchsense.geometry.pose2 import Pose2, wrap_angle
from pitchsense.geometry.sensor_noise import NO_RANGE_CORRECTION, TOLERANCE_PARAMETERS, SensorModel
from pitchsense.localization import state_vector
from pitchsense.localization.kalman_localizer import KalmanLocalizer
from pitchsense.localization.odometry_model import OdometryModel
from pitchsense.tools.calibration.localized_segments import LocalizedSegment, ModelFreePercepts
from pitchsense.types.estimates import PoseBelief
from pitchsense.types.sensors import InitialPose

type ParameterValues = dict[str, float]  # By dotted name.

_EXCLUDED_PARAMETERS = {
    "odometry.max_turn_radps",
    "odometry.data_timeout_s",
    "sensors.max_range_m",
    "sensors.robot_sd_m",
    *TOLERANCE_PARAMETERS,
    # These belong to one robot, not to its platform.
    "odometry.sideways_scale",
    "odometry.drift_radpm",
    "odometry.drift_radps",
}
_BOUNDS = {
    name: bounds
    for name, info in iter_declarations(RobotConfig)
    if name.startswith(("sensors.", "odometry.")) and name not in _EXCLUDED_PARAMETERS and (bounds := get_bounds(info))
}
_GROUND_PROJECTION_PARAMETERS, _RANGE_CORRECTION_PARAMETERS = {"sensors.elevation_sd_rad"}, set(NO_RANGE_CORRECTION)
_COVARIANCE_SCALE_PARAMETER = "sensors.covariance_scale"
# The parameters of step 1, each with the index of its bias in the filter state.
_BIAS_SCALE_INDICES = {
    "odometry.distance_scale": state_vector.DISTANCE_SCALE,
    "odometry.turn_scale": state_vector.TURN_SCALE,
}
_BIAS_SD_INDICES = {
    "odometry.distance_scale_sd": state_vector.DISTANCE_SCALE,
    "odometry.turn_scale_sd": state_vector.TURN_SCALE,
    "odometry.drift_sd_radpm": state_vector.DRIFT_PER_M,
    "odometry.drift_sd_radps": state_vector.DRIFT_PER_S,
    "sensors.mount_tilt_sd_rad": state_vector.FIRST_CAMERA + state_vector.MOUNT_PITCH,
    "sensors.mount_yaw_sd_rad": state_vector.FIRST_CAMERA + state_vector.MOUNT_YAW,
}
_POSITION, _HEADING, _POSE_SIZE = slice(2), 2, 3  # Within a pose.

# The remaining constants were chosen by hand.
_TRUTH_WEIGHT = 0.5  # w.
_DEGREES_OF_FREEDOM = 30.0  # nu. The heavy tail keeps one match with the wrong line from dominating L.
_TRUTH_COVARIANCE = np.diag([0.001**2, 0.001**2, 0.003**2])  # R.
_EM_ITERATION_COUNT = 3
_ADDITIVE_STEPS = {  # For any other parameter, one step is a factor of sqrt(e).
    "odometry.lag_s": 0.05,
    "sensors.range_scale": 0.01,
    "sensors.range_scale_per_rad2": 0.1,
    "sensors.range_offset_m": 0.02,
}
_MAX_VERTEX_DISTANCE = 3  # In units of the distance to the first two trials.
_MIN_START_FRACTION = 1e-3  # Of the upper bound. A multiplicative step could not leave a value of 0.
_MIN_LOG_LIKELIHOOD_GAIN = 8.0  # So that a parameter which the recording does not constrain keeps its value.


@dataclass
class SensorModelEvaluation:
    log_likelihood: float = 0.0  # L.
    image_count: int = 0
    position_errors_m: list[float] = field(default_factory=list)
    position_nees: list[float] = field(default_factory=list)
    final_states: list[tuple[Float64Array, Float64Array]] = field(default_factory=list)  # m_s and v_s.

    def compute_metrics(self) -> dict[str, float]:
        metrics = {"log_likelihood_per_frame": self.log_likelihood / max(self.image_count, 1)}
        if self.position_errors_m:
            coverage = np.less_equal(self.position_nees, CHI_SQUARED_95).mean()
            metrics |= {"mean_error_m": float(np.mean(self.position_errors_m)), "in_ellipse": float(coverage)}
        return {name: round(value, 4) for name, value in metrics.items()}


class _Trial(NamedTuple):
    log_likelihood: float
    values: ParameterValues


def get_fitted_parameters(config: RobotConfig, uses_ground_projection: bool) -> ParameterValues:
    """Return the values in `config` of the parameters that are to be fitted.

    Ranges from ground projection get no range correction, because a camera tilt explains the same error.
    """
    unused_names = _RANGE_CORRECTION_PARAMETERS if uses_ground_projection else _GROUND_PROJECTION_PARAMETERS
    return {name: attrgetter(name)(config) for name in _BOUNDS if name not in unused_names}


def fit_sensor_parameters(
    segments: Sequence[LocalizedSegment], values: ParameterValues, round_count: int, report_progress: ProgressCallback
) -> ParameterValues:
    """Return the fitted parameters, starting from `values`."""
    names = [name for name in values if name not in _BIAS_SCALE_INDICES | _BIAS_SD_INDICES]
    names.sort(key=lambda name: (name not in _ADDITIVE_STEPS, name.startswith("odometry")))
    for round_index in range(round_count):
        for _ in range(_EM_ITERATION_COUNT):
            values = _update_bias_priors(segments, values)
        best = _Trial(evaluate_sensor_parameters(segments, values).log_likelihood, values)
        for index, name in enumerate(names, round_index * len(names)):
            report_progress(name, index / (len(names) * round_count))
            best = _optimize_parameter(segments, best, name)
        values = best.values
    if position_nees := evaluate_sensor_parameters(segments, values).position_nees:
        scale = values[_COVARIANCE_SCALE_PARAMETER] * np.quantile(position_nees, 0.95) / CHI_SQUARED_95
        values = values | {_COVARIANCE_SCALE_PARAMETER: _step_parameter(_COVARIANCE_SCALE_PARAMETER, scale, 0)}
    return values


def evaluate_sensor_parameters(segments: Sequence[LocalizedSegment], values: ParameterValues) -> SensorModelEvaluation:
    """Run the localizer over `segments`, with `values` overriding each segment's parameters."""
    evaluation = SensorModelEvaluation()
    for segment in segments:
        config = segment.context.config
        sensors = SensorModel(**config.sensors.model_dump() | _select_section(values, "sensors."))
        odometry = OdometryModel(**config.odometry.model_dump() | _select_section(values, "odometry."))
        models = config.game, sensors, odometry, config.camera.get_latency_s
        localizer = KalmanLocalizer(config.kalman_localizer, config.localization.mode, segment.context.field, *models)
        # With noise adaptation, all stated noise levels would fit equally well.
        localizer.estimator.innovation_monitor.is_adaptive = False
        localizer.estimator.field_size_check.is_enabled = False
        localizer.on_initial_pose(InitialPose(0, segment.initial_pose))
        beliefs_by_ms: dict[int, PoseBelief] = {}
        for value in segment.inputs:
            if isinstance(value, ModelFreePercepts):
                evaluation.image_count += 1
                belief: PoseBelief | None = localizer.step(value.apply_sensor_model(sensors))
            else:
                belief = localizer.on_odometry(value)
            if belief and (stamp_ms := round(belief.stamp_ns / 1e6)) in segment.true_poses_by_ms:
                beliefs_by_ms[stamp_ms] = belief
        evaluation.log_likelihood += localizer.log_likelihood_ratio
        estimator, state_size = localizer.estimator, state_vector.get_camera_offset(1)
        state = estimator.filter.apply_platform_priors(estimator.mixture.compute_dominant_mode(), estimator.prior)
        evaluation.final_states.append((state.mean[:state_size], state.covariance.diagonal()[:state_size]))
        if beliefs_by_ms:
            beliefs = list(beliefs_by_ms.values())
            true_poses = [segment.true_poses_by_ms[stamp_ms] for stamp_ms in beliefs_by_ms]
            if segment.context.field.is_symmetric:
                true_poses = _mirror_to_same_side(true_poses, beliefs[0].pose)
            _add_truth_terms(evaluation, beliefs, true_poses)
    return evaluation


def _select_section(values: ParameterValues, prefix: str) -> ParameterValues:
    return {name.removeprefix(prefix): value for name, value in values.items() if name.startswith(prefix)}


def _mirror_to_same_side(true_poses: list[Pose2], first_estimate: Pose2) -> list[Pose2]:
    """Return `true_poses` or their mirror images, whichever start nearer. The wrong side is not a sensor error."""
    mirror_poses = [pose.get_mirror_pose() for pose in true_poses]
    position_m = first_estimate.x_m, first_estimate.y_m
    return min(true_poses, mirror_poses, key=lambda poses: math.dist(position_m, (poses[0].x_m, poses[0].y_m)))


def _add_truth_terms(evaluation: SensorModelEvaluation, beliefs: list[PoseBelief], true_poses: list[Pose2]) -> None:
    errors = np.array([belief.pose for belief in beliefs]) - true_poses
    # The heading is NaN in ground truth that has none.
    errors[:, _HEADING] = np.nan_to_num([wrap_angle(angle) for angle in errors[:, _HEADING].tolist()])
    covariances = np.array([belief.pose_covariance for belief in beliefs]) + _TRUTH_COVARIANCE
    log_kernels = np.log1p(_compute_nees(errors, covariances) / _DEGREES_OF_FREEDOM)
    log_densities = -(_DEGREES_OF_FREEDOM + _POSE_SIZE) / 2 * log_kernels - np.linalg.slogdet(covariances).logabsdet / 2
    evaluation.log_likelihood += _TRUTH_WEIGHT * log_densities.sum()
    evaluation.position_nees += _compute_nees(errors[:, _POSITION], covariances[:, _POSITION, _POSITION]).tolist()
    evaluation.position_errors_m += np.hypot(*errors[:, _POSITION].T).tolist()


def _compute_nees(errors: Float64Array, covariances: Float64Array) -> Float64Array:
    """Return e^T C^-1 e for each row e of `errors`."""
    return np.ravel(errors[:, None] @ np.linalg.solve(covariances, errors[..., None]))


def _update_bias_priors(segments: Sequence[LocalizedSegment], values: ParameterValues) -> ParameterValues:
    """Return `values` after one iteration of expectation-maximization."""
    means, variances = np.array(evaluate_sensor_parameters(segments, values).final_states).swapaxes(0, 1)
    prior_means = means.mean(axis=0) * [index in _BIAS_SCALE_INDICES.values() for index in range(means.shape[1])]
    second_moments = np.square(means - prior_means) + variances
    updates = {name: values[name] * math.exp(prior_means[index]) for name, index in _BIAS_SCALE_INDICES.items()}
    updates |= {name: math.sqrt(second_moments[:, index].mean()) for name, index in _BIAS_SD_INDICES.items()}
    return values | {name: _step_parameter(name, value, 0) for name, value in updates.items()}


def _optimize_parameter(segments: Sequence[LocalizedSegment], current: _Trial, name: str) -> _Trial:
    """Return the best trial along the parameter `name`, or `current` if no trial gains enough."""

    def run_trial(step_count: float) -> _Trial:
        values = current.values | {name: _step_parameter(name, current.values[name], step_count)}
        return _Trial(evaluate_sensor_parameters(segments, values).log_likelihood, values)

    spacing = 2.0 if "_var_" in name else 1.0  # Two steps of a variance are one of its standard deviation.
    below, above = trials = [run_trial(-spacing), run_trial(spacing)]
    slope = (above.log_likelihood - below.log_likelihood) / 2
    curvature = below.log_likelihood + above.log_likelihood - 2 * current.log_likelihood
    if abs(slope) > _MIN_LOG_LIKELIHOOD_GAIN:
        vertex = -slope / curvature if curvature < 0 else math.copysign(_MAX_VERTEX_DISTANCE, slope)
        trials.append(run_trial(spacing * min(max(vertex, -_MAX_VERTEX_DISTANCE), _MAX_VERTEX_DISTANCE)))
    best = max(trials, key=lambda trial: trial.log_likelihood)
    return best if best.log_likelihood > current.log_likelihood + _MIN_LOG_LIKELIHOOD_GAIN else current


def _step_parameter(name: str, value: float, step_count: float) -> float:
    """Return `value` after `step_count` steps, rounded to three significant digits and clamped to its bounds."""
    lower_bound, upper_bound = _BOUNDS[name]
    if name in _ADDITIVE_STEPS:
        value += step_count * _ADDITIVE_STEPS[name]
    else:
        value = max(value, _MIN_START_FRACTION * upper_bound * (lower_bound == 0)) * math.exp(step_count / 2)
    return min(max(float(f"{value:.3g}"), lower_bound), upper_bound)
