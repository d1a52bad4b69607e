"""The interacting multiple model (IMM) filter against filterpy's."""

import numpy as np
import pytest
from filterpy.kalman import IMMEstimator, KalmanFilter
from scipy.linalg import expm

from pitchsense.tracking import imm
from pitchsense.tracking.motion_models import SWITCHING_RATES, TRANSITION_SIZE, MotionParams, fill_transitions
from pitchsense.tracking.track_state import MODE_COUNT, MODE_PROBABILITY, MODE_SIZE

PARAMS = MotionParams(
    speed_sd_mps=0.4, maneuver_sd_mps=1.0, maneuver_rate_per_s=0.5, mean_stationary_time_s=2, mean_moving_time_s=3
)
STEP_S = 0.1


def discretize_mode(velocity_decay_s, speed_variance, position_diffusion, elapsed_s):
    """Return F and Q of an Ornstein-Uhlenbeck velocity, by Van Loan's method."""
    drift = np.array([[0, 1], [0, -1 / velocity_decay_s]])
    diffusion = np.diag([position_diffusion, 2 * speed_variance / velocity_decay_s])
    block = expm(np.block([[-drift, diffusion], [np.zeros((2, 2)), drift.T]]) * elapsed_s)
    return np.kron(block[2:, 2:].T, np.eye(2)), np.kron(block[2:, 2:].T @ block[:2, 2:], np.eye(2))


def make_filters(rng):
    """Return filterpy's IMM and our track, with three modes that differ in model, mean and covariance."""
    model, filters, probabilities = PARAMS.build_model_table(), [], np.array([0.5, 0.3, 0.2])
    for mode_parameters in model[:, :SWITCHING_RATES]:
        kalman, root = KalmanFilter(dim_x=4, dim_z=2), rng.normal(0, 0.1, (4, 4))
        kalman.x, kalman.P, kalman.H = rng.normal(0, 0.1, 4), root @ root.T, np.eye(2, 4)
        kalman.F, kalman.Q = discretize_mode(*mode_parameters, STEP_S)
        filters.append(kalman)
    switching = np.eye(MODE_COUNT) + STEP_S * model[:, SWITCHING_RATES:]
    reference = IMMEstimator(filters, probabilities, switching / switching.sum(axis=1, keepdims=True))
    modes = [[*kalman.x, *kalman.P.ravel(), mu] for kalman, mu in zip(filters, probabilities, strict=True)]
    return reference, np.ravel(modes)


def compute_transitions(elapsed_s):
    transitions = np.empty((MODE_COUNT, TRANSITION_SIZE))
    fill_transitions(PARAMS.build_model_table(), elapsed_s, transitions)
    return transitions


def test_mixing_likelihood_update_and_combination_match_filterpy(rng):
    (reference, track), noise = make_filters(rng), np.array([[0.010, 0.003], [0.003, 0.006]])
    for kalman in reference.filters:
        kalman.R = noise
    for step in range(20):
        position_m = rng.multivariate_normal((0.08 * max(step - 8, 0), 0), noise)  # At rest, then kicked.
        detection = np.array([*position_m, *noise[np.triu_indices(2)], 0.0])
        imm.predict(track, PARAMS.build_model_table(), compute_transitions(STEP_S), STEP_S, 1.0, np.empty(len(track)))
        likelihood = imm.compute_likelihood(track, detection, compute_transitions(0.0), 100.0)
        imm.update(track, detection, compute_transitions(0.0))
        combined = np.empty(MODE_SIZE)
        imm.combine_modes(track, combined)

        predicted_probabilities = reference.cbar.copy()
        reference.predict()
        reference.update(position_m)
        assert likelihood == pytest.approx(predicted_probabilities @ reference.likelihood, rel=1e-5)
        assert track[MODE_PROBABILITY::MODE_SIZE] == pytest.approx(reference.mu, abs=1e-6)
        assert combined[:MODE_PROBABILITY] == pytest.approx(np.append(reference.x, reference.P), abs=1e-6)


def test_late_detection_matches_kalman_update_with_retrodiction(rng):
    (reference, track), age_s, noise = make_filters(rng), 0.2, 0.01 * np.eye(2)
    imm.update(track, np.array([0.1, -0.05, 0.01, 0, 0.01, age_s]), compute_transitions(age_s))
    modes = track.reshape(MODE_COUNT, -1)
    for kalman, mode_parameters, mode in zip(
        reference.filters, PARAMS.build_model_table()[:, :SWITCHING_RATES], modes, strict=True
    ):
        transition, process_noise = discretize_mode(*mode_parameters, age_s)
        observation = np.hstack((np.eye(2), -transition[:2, 2:]))
        kalman.update(np.array([0.1, -0.05]), noise + process_noise[:2, :2], observation)
        assert mode[:MODE_PROBABILITY] == pytest.approx(np.append(kalman.x, kalman.P), abs=1e-8)
