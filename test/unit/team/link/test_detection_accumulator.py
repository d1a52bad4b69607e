import numpy as np
import pytest
from filterpy.kalman import update
from helpers import make_gaussian_points

from pitchsense.geometry.gaussian2d import POINT_COVARIANCE, POINT_POSITION
from pitchsense.team.link.detection_accumulator import DetectionAccumulator
from pitchsense.types.detections import HIT_COUNT, NO_DETECTIONS, make_detections
from pitchsense.types.stamped import NS_PER_S

UPPER_TRIANGLE = np.triu_indices(2)


def test_fusion_matches_filterpy_kalman_update():
    speed_mps, elapsed_s, accumulator = 0.4, 0.5, DetectionAccumulator(0.4)
    first_m, first_covariance = np.array([1.0, 2.0]), np.array([[0.04, 0.01], [0.01, 0.02]])
    second_m, second_covariance = np.array([1.2, 1.9]), np.array([[0.03, -0.01], [-0.01, 0.05]])
    for time_s, position_m, covariance in ((0, first_m, first_covariance), (elapsed_s, second_m, second_covariance)):
        point = np.array([[*position_m, *covariance[UPPER_TRIANGLE]]])
        accumulator.add_detections(round(time_s * NS_PER_S), make_detections(point))
    predicted_covariance = first_covariance + speed_mps**2 * elapsed_s * (elapsed_s + 0.2) * np.eye(2)
    expected_m, expected_covariance = update(first_m, predicted_covariance, second_m, second_covariance, np.eye(2))
    [row] = accumulator.get_detections()
    assert row[POINT_POSITION] == pytest.approx(expected_m)
    assert row[POINT_COVARIANCE] == pytest.approx(expected_covariance[UPPER_TRIANGLE])
    assert row[HIT_COUNT] == 2


def test_repeated_detection_ranks_first_and_expires_last():
    accumulator = DetectionAccumulator(0.4)
    accumulator.add_detections(0, make_detections(make_gaussian_points((-3, 0), (3, 0))))
    accumulator.add_detections(0, make_detections(make_gaussian_points((3, 0))))
    assert accumulator.get_detections()[:, POINT_POSITION].tolist() == [[3, 0], [-3, 0]]
    accumulator.add_detections(2 * NS_PER_S, NO_DETECTIONS)
    assert accumulator.get_detections()[:, POINT_POSITION].tolist() == [[3, 0]]
