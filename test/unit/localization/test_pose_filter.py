"""The extended Kalman filter's steps, against filterpy, numerical derivatives and their definitions."""

import numpy as np
import pytest
from filterpy import kalman
from helpers import EXAMPLE_FIELD_OF_VIEW, make_gaussian_points
from scipy.stats import multivariate_normal

from pitchsense.common.linear_algebra import compute_whitening, multiply_matrices
from pitchsense.config.robot import make_config
from pitchsense.geometry.field_model import ARC_SIZE, LANDMARK_SIZE, SEGMENT_SIZE
from pitchsense.geometry.gaussian2d import POINT_POSITION, POINT_SIZE
from pitchsense.geometry.measurement_model import HEADING, MEASUREMENT_STATE_SIZE, PITCH, fill_points_in_field
from pitchsense.geometry.pose2 import Pose2
from pitchsense.localization.data_association import LANDMARK_CLUTTER_PER_M2
from pitchsense.localization.ekf_predict import predict
from pitchsense.localization.ekf_update import transport_covariance
from pitchsense.localization.gaussian import Gaussian
from pitchsense.localization.image_state import ImageTiming, apply_image_posterior, project_to_image
from pitchsense.localization.measurements import LINE_POINT, stack_measurements
from pitchsense.localization.multi_start import update_image_state
from pitchsense.localization.pose_filter import Calibration, Observation, PoseFilter
from pitchsense.localization.state_vector import (
    CALIBRATION,
    FIRST_CAMERA,
    IMAGE_STATE_SIZE,
    ODOMETRY_ERRORS,
    POSE,
    POSITION,
    get_camera_offset,
)
from pitchsense.tools.simulation.percept_robot import SimulatedRobot

LANDMARK_POSITION = 2.0, 1.0
SIZE_RAMPS = np.array([[5.0, 6], [5, 6]])
ONE_LANDMARK_MAP = np.empty((0, SEGMENT_SIZE)), np.empty((0, ARC_SIZE)), np.array([[*LANDMARK_POSITION, 0]]), SIZE_RAMPS
STATE_SIZE = get_camera_offset(2)
SHAKE = slice(PITCH, CALIBRATION)
NAO_CONFIG = make_config({"platform": "nao"})


def sample_state(rng):
    root = rng.normal(0, 0.1, (STATE_SIZE, STATE_SIZE))
    return np.append([1, 2, 0.5], rng.normal(0, 0.05, STATE_SIZE - PITCH)), root @ root.T


def compute_numerical_jacobian(function, mean):
    steps = 1e-6 * np.eye(len(mean))
    return np.array([(function(mean + step) - function(mean - step)) / 2e-6 for step in steps]).T


def make_calibrated_filter(field):
    """Return a NAO's filter, and a calibration that has converged."""
    pose_filter = PoseFilter(field, NAO_CONFIG.sensors, NAO_CONFIG.odometry)
    mean, variances = pose_filter.make_prior_calibration([0.0])
    return pose_filter, Calibration(mean, variances / 100)


def make_observation(percepts, field):
    return Observation(0, ImageTiming(), percepts.field_of_view, stack_measurements(percepts, field, 30))


def update_with_landmark(measurements, mean, covariance):
    """Return the inlier count and the log likelihood ratio."""
    return update_image_state(ONE_LANDMARK_MAP, EXAMPLE_FIELD_OF_VIEW, measurements, 1, False, mean, covariance)[:2]


def test_matrix_kernels_match_numpy(rng):
    _, covariance = sample_state(rng)
    whitening = compute_whitening(covariance)
    assert multiply_matrices(whitening.T, whitening) == pytest.approx(np.linalg.inv(covariance))


def test_predict_matches_filterpy(rng):
    step, elapsed_s, decay, diffusion_per_s = Pose2(0.3, -0.2, 0.1), 0.5, 0.6, rng.uniform(0.1, 1, STATE_SIZE)

    def apply_motion_model(state):
        distance_error, sideways_error, turn_error, drift_radpm, drift_radps = state[ODOMETRY_ERRORS]
        true_step = Pose2(
            step.x_m * np.exp(distance_error),
            step.y_m * np.exp(distance_error + sideways_error),
            step.heading_rad * (1 + turn_error) + drift_radpm * np.hypot(*step[POSITION]) + drift_radps * elapsed_s,
        )
        return np.concatenate((Pose2(*state[POSE]) @ true_step, decay * state[SHAKE], state[CALIBRATION:]))

    mean, covariance = sample_state(rng)
    noise = np.diag(np.append([0.01, 0.01, 0.02, 0.03, 0.03, 0.04], elapsed_s * diffusion_per_s[CALIBRATION:]))
    expected_mean = apply_motion_model(mean)
    _, expected_covariance = kalman.predict(
        mean, covariance, compute_numerical_jacobian(apply_motion_model, mean), noise
    )
    predict(mean, covariance, (*step, elapsed_s), (0.01, 0.01, 0.02, 0.03, 0.04), decay, diffusion_per_s)
    assert mean == pytest.approx(expected_mean)
    assert covariance == pytest.approx(expected_covariance, abs=1e-6)


def test_update_through_image_state_matches_filterpy_on_full_state(rng):
    (mean, covariance), timing = sample_state(rng), ImageTiming(0.1, 1.0, -0.3, 0.7, 0.05, -0.02, 0.4)

    def project_state(state):
        return project_to_image(state, covariance, get_camera_offset(1), timing[:], 0.0)

    jacobian = compute_numerical_jacobian(lambda state: project_state(state)[0], mean)
    image_mean, image_covariance, cross_covariance = project_state(mean)
    assert cross_covariance == pytest.approx(jacobian @ covariance, abs=1e-6)

    measurement_matrix, innovation = rng.normal(size=(3, IMAGE_STATE_SIZE)), rng.normal(0, 0.1, 3)
    noise = 0.1 * np.eye(3)
    step, expected_covariance = kalman.update(0 * mean, covariance, innovation, noise, measurement_matrix @ jacobian)
    image_step, image_posterior = kalman.update(0 * image_mean, image_covariance, innovation, noise, measurement_matrix)
    transport_covariance(expected_covariance, *step[POSITION])
    transport_covariance(image_posterior, *image_step[POSITION])
    expected_mean = mean + step
    apply_image_posterior(
        mean, covariance, cross_covariance, image_mean, image_covariance, image_mean + image_step, image_posterior
    )
    assert mean == pytest.approx(expected_mean, abs=1e-6)
    assert covariance == pytest.approx(expected_covariance, abs=1e-6)


def test_transport_covariance_applies_adjoint(rng):
    (_, covariance), adjoint = sample_state(rng), np.eye(STATE_SIZE)
    adjoint[POSITION, HEADING] = -0.7, 0.3
    expected = adjoint @ covariance @ adjoint.T
    transport_covariance(covariance, 0.3, 0.7)
    assert covariance == pytest.approx(expected)


def test_forget_calibration_restores_prior_at_fraction_one(field, rng):
    pose_filter = PoseFilter(field, NAO_CONFIG.sensors, NAO_CONFIG.odometry)
    prior, state = pose_filter.make_prior_calibration([0.1, 0.0]), Gaussian(*sample_state(rng))
    pose_filter.forget_calibration(state, prior, 1.0)
    assert state.mean[CALIBRATION:] == pytest.approx(prior.mean, abs=1e-9)
    assert state.covariance[CALIBRATION:, CALIBRATION:] == pytest.approx(np.diag(prior.variances), abs=1e-9)


def test_landmark_update_and_likelihood_match_filterpy():
    mean = np.zeros(IMAGE_STATE_SIZE)
    covariance = np.diag([1e-4, 2e-4, 1e-5, 1e-7, 1e-7, 1e-6, 1e-6, 1e-7, 1e-8, 1e-8])
    measurements = np.array([[2.01, 0.99, 0.002, 0.0007, 0.001, 0, 0]])
    noise = np.array([[0.002, 0.0007], [0.0007, 0.001]])
    points, jacobians = np.empty((1, POINT_SIZE)), np.zeros((1, 2, IMAGE_STATE_SIZE))
    fill_points_in_field(mean[:MEASUREMENT_STATE_SIZE], EXAMPLE_FIELD_OF_VIEW, measurements, points, jacobians)
    [point], [jacobian] = points, jacobians
    innovation = LANDMARK_POSITION - point[POINT_POSITION]
    expected_mean, expected_covariance = kalman.update(mean, covariance, innovation, noise, jacobian)
    density = multivariate_normal.pdf(innovation, cov=jacobian @ covariance @ jacobian.T + noise)
    expected_log_ratio = np.log(density / LANDMARK_CLUTTER_PER_M2)
    assert update_with_landmark(measurements, mean, covariance) == pytest.approx((1, expected_log_ratio), abs=0.2)
    assert mean == pytest.approx(expected_mean, abs=3e-5)
    assert covariance == pytest.approx(expected_covariance, abs=1e-6)


def test_likelihood_of_wrong_pose_is_never_far_above_true_pose(field, rng):
    """An update that has not converged must not be scored as if it had."""
    robot, (pose_filter, calibration) = SimulatedRobot(field, NAO_CONFIG, rng), make_calibrated_filter(field)

    def compute_log_ratio(pose, sd_m):
        state = pose_filter.make_state(pose, sd_m**2 * np.diag([1, 1, 0.25]), calibration)
        return pose_filter.update(state, observation, guess_count=3).log_likelihood_ratio

    for _ in range(30):
        robot.pose = robot.sample_pose()
        observation = make_observation(robot.observe_lines(), field)
        best_wrong = max(compute_log_ratio(robot.sample_pose(), 0.15) for _ in range(60))
        assert best_wrong < compute_log_ratio(robot.pose, 0.01) + 15


def test_update_converges_to_true_pose_from_wide_prior(field, rng):
    robot, (pose_filter, calibration) = SimulatedRobot(field, NAO_CONFIG, rng), make_calibrated_filter(field)
    sds, errors_m = np.array([0.2, 0.2, 0.1]), []
    while len(errors_m) < 40:
        robot.pose = robot.sample_pose()
        percepts = robot.observe_lines()
        points_per_line = np.bincount(robot.observed_stroke_indices.clip(max=len(field.segments)), minlength=1)
        if (points_per_line >= 3).sum() >= 3:
            state = pose_filter.make_state(rng.normal(robot.pose, sds), np.diag(sds**2), calibration)
            pose_filter.update(state, make_observation(percepts, field))
            errors_m.append(state.pose.compute_distance_m(robot.pose))
    assert np.mean(np.less(errors_m, 0.3)) >= 0.9


def test_likelihood_includes_prior_cost_of_large_correction():
    def compute_log_ratio(innovation_m):
        mean, covariance = np.zeros(IMAGE_STATE_SIZE), np.diag([0.01, 0.01, *[1e-9] * 8])
        measurements = np.array([[2.0 + innovation_m, 1.0, 1e-4, 0, 1e-4, 0, 0]])
        _, log_ratio = update_with_landmark(measurements, mean, covariance)
        return log_ratio

    assert compute_log_ratio(0.0) - compute_log_ratio(0.2) == pytest.approx(0.2**2 / (0.01 + 1e-4) / 2, abs=0.05)


def test_stamp_jitter_adds_variance_along_twist(rng):
    (mean, covariance), timing = sample_state(rng), ImageTiming(0.1, 1.0, -0.3, 0.7)
    _, without_jitter, _ = project_to_image(mean, covariance, FIRST_CAMERA, timing[:], 0.0)
    _, with_jitter, _ = project_to_image(mean, covariance, FIRST_CAMERA, timing[:], 0.02)
    twist = np.array([*(Pose2(0, 0, mean[HEADING]) @ Pose2(1.0, -0.3))[POSITION], 0.7])
    assert (with_jitter - without_jitter)[POSE, POSE] == pytest.approx(0.02**2 * np.outer(twist, twist))


def test_mirror_pose_transforms_covariance_by_its_jacobian(rng):
    mean, covariance = sample_state(rng)
    state, jacobian = Gaussian(mean.copy(), covariance.copy()), np.diag([-1, -1, *[1] * (STATE_SIZE - 2)])
    state.mirror_pose()
    assert state.pose == pytest.approx(Pose2(*mean[POSE]).get_mirror_pose())
    assert state.covariance == pytest.approx(jacobian @ covariance @ jacobian)


def test_shake_variance_is_stationary(field):
    pose_filter, calibration = make_calibrated_filter(field)
    state = pose_filter.make_state(Pose2(), np.eye(3), calibration)
    for elapsed_s in (0.03, 0.1, 2.0):
        pose_filter.predict(state, Pose2(), elapsed_s)
        assert state.covariance.diagonal()[SHAKE] == pytest.approx(NAO_CONFIG.sensors.shake_variances)


def test_residual_degrees_of_freedom_are_equal_on_both_sides_of_a_line():
    line_map = np.array([[2.0, 0, 0, 1, 3]]), np.empty((0, ARC_SIZE)), np.empty((0, LANDMARK_SIZE)), SIZE_RAMPS

    def compute_degrees_of_freedom(range_m):
        points = make_gaussian_points(*((range_m, y_m) for y_m in np.linspace(-0.8, 0.8, 9)), sd_m=0.1)
        measurements = np.column_stack((points, np.full(len(points), LINE_POINT)))
        mean, covariance = np.zeros(IMAGE_STATE_SIZE), 1e-12 * np.eye(IMAGE_STATE_SIZE)  # No point has any leverage.
        *_, degrees_of_freedom = update_image_state(
            line_map, EXAMPLE_FIELD_OF_VIEW, measurements, 1, False, mean, covariance
        )
        return degrees_of_freedom

    assert compute_degrees_of_freedom(1.9) == pytest.approx(compute_degrees_of_freedom(2.1), rel=1e-3)
    assert 7 < compute_degrees_of_freedom(2.1) < 9
