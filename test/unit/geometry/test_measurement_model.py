import numpy as np
import pytest
from helpers import EXAMPLE_FIELD_OF_VIEW, make_gaussian_points

from pitchsense.geometry.field_of_view import FOV_HEADING, FOV_X
from pitchsense.geometry.gaussian2d import POINT_COVARIANCE, POINT_POSITION, POINT_SIZE
from pitchsense.geometry.measurement_model import (
    MEASUREMENT_STATE_SIZE,
    fill_points_in_field,
    transform_points_to_field,
)

FIELD_OF_VIEW = EXAMPLE_FIELD_OF_VIEW.copy()
FIELD_OF_VIEW[[FOV_X, FOV_HEADING]] += 0.1
POINTS = make_gaussian_points((2, 1), (4, -1))
STATE_SDS = 2, 2, 2, 0, 0, 0.01, 0.05, 0  # The tilts are zero, where the Jacobian is exact.


def evaluate_model(state):
    """Return the positions of POINTS in the field frame, and their Jacobians."""
    in_field, jacobians = np.empty((len(POINTS), POINT_SIZE)), np.empty((len(POINTS), 2, MEASUREMENT_STATE_SIZE))
    fill_points_in_field(state, FIELD_OF_VIEW, POINTS, in_field, jacobians)
    return in_field[:, POINT_POSITION], jacobians


def test_jacobians_match_finite_differences(rng):
    for state in rng.normal(0, STATE_SDS, (10, MEASUREMENT_STATE_SIZE)):
        differences = []
        for step in np.eye(MEASUREMENT_STATE_SIZE) * 1e-6:
            (after_m, _), (before_m, _) = evaluate_model(state + step), evaluate_model(state - step)
            differences.append((after_m - before_m) / 2e-6)
        _, jacobians = evaluate_model(state)
        assert jacobians == pytest.approx(np.moveaxis(differences, 0, 2), abs=1e-5)


def test_state_covariance_is_propagated_through_jacobian(rng):
    state, root = rng.normal(0, STATE_SDS), rng.normal(0, 0.1, (MEASUREMENT_STATE_SIZE, MEASUREMENT_STATE_SIZE))
    covariance, (_, jacobians) = root @ root.T, evaluate_model(state)
    certain, uncertain = (
        transform_points_to_field(state, scale * covariance, FIELD_OF_VIEW, POINTS) for scale in (0, 1)
    )
    expected = [(jacobian @ covariance @ jacobian.T)[np.triu_indices(2)] for jacobian in jacobians]
    assert (uncertain - certain)[:, POINT_COVARIANCE] == pytest.approx(np.array(expected))
