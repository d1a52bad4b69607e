import numpy as np
import pytest

from pitchsense.geometry.pose2 import Pose2


def convert_to_matrix(pose):
    x_m, y_m, heading_rad = pose
    cos, sin = np.cos(heading_rad), np.sin(heading_rad)
    return np.array([[cos, -sin, x_m], [sin, cos, y_m], [0, 0, 1]])


def test_composition_and_inverse_match_homogeneous_matrices(rng):
    for first, second in rng.uniform(-7, 7, (50, 2, 3)):
        expected = np.linalg.inv(convert_to_matrix(first)) @ convert_to_matrix(second)
        assert convert_to_matrix(Pose2(*first).inverse() @ Pose2(*second)) == pytest.approx(expected)
