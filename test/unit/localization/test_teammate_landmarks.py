import numpy as np
import pytest
from helpers import make_gaussian_points

from pitchsense.geometry.measurement_model import X
from pitchsense.localization.gaussian import Gaussian
from pitchsense.localization.state_vector import FIRST_CAMERA, POSITION_SIZE
from pitchsense.localization.teammate_landmarks import fuse_remote_detections


def make_uncertain_position():
    variances = np.where(np.arange(FIRST_CAMERA) < POSITION_SIZE, 0.04, 4e-5)
    return Gaussian(np.zeros(FIRST_CAMERA), np.diag(variances))


def test_repeated_remote_detection_reduces_variance_no_further_than_its_own():
    state = make_uncertain_position()
    for _ in range(50):
        fuse_remote_detections(state, make_gaussian_points((0.2, 0), sd_m=0.05))
    assert state.mean[X] == pytest.approx(0.2, abs=0.04)
    assert 0.05**2 * 0.99 < state.covariance[X, X] < 0.1**2


@pytest.mark.parametrize("positions", [[(1, 0)], [(0.2, 0), (0, 0.2)]], ids=["none_in_gate", "two_in_gate"])
def test_remote_detections_are_ignored_without_unique_match(positions):
    state = make_uncertain_position()
    fuse_remote_detections(state, make_gaussian_points(*positions, sd_m=0.05))
    assert not state.mean.any()
    assert np.array_equal(state.covariance, make_uncertain_position().covariance)
