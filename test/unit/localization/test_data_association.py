"""The likelihood ratios of data association, against scipy's densities."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal, norm

from pitchsense.geometry.field_model import ARC_SIZE
from pitchsense.localization.data_association import (
    LANDMARK_CLUTTER_PER_M2,
    LINE_CLUTTER_PER_M,
    MATCH_SIZE,
    associate_measurements,
)
from pitchsense.localization.measurements import LINE_POINT, SEGMENT_END

LINES = np.array([[0.0, 0, 1, 0, 2], [0, 0.3, 1, 0, 2]])  # y = 0 and y = 0.3, from x = -2 to 2.
LANDMARKS = np.array([[1.0, 1, 0], [1.2, 1, 0], [1.05, 1, 1]])
FIELD_MAP = LINES, np.empty((0, ARC_SIZE)), LANDMARKS, np.ones((2, 2))
SD_X_M, SD_Y_M = 0.2, 0.1


def match_point(x_m, y_m, measurement_class, direction_rad=0.0):
    measurements = np.array([[x_m, y_m, SD_X_M**2, 0, SD_Y_M**2, measurement_class, direction_rad]])
    matches = np.empty((1, MATCH_SIZE))
    associate_measurements(FIELD_MAP, measurements, measurements, 0.0, matches)
    return matches.ravel()


@pytest.mark.parametrize("overshoot_m", [0, 0.1])
def test_line_point_matches_nearest_line_with_ratios_of_both(overshoot_m):
    end_factor = np.exp(-((overshoot_m / SD_X_M) ** 2) / 2)
    ratios = norm.pdf([0.2, -0.1], scale=SD_Y_M) * end_factor / LINE_CLUTTER_PER_M
    assert match_point(2 + overshoot_m, 0.2, LINE_POINT) == pytest.approx([1, 0, 1, -0.1, ratios.max(), ratios.sum()])


def test_landmark_matches_only_its_own_class():
    densities = multivariate_normal.pdf([(0.05, 0.1), (-0.15, 0.1)], cov=np.diag([SD_X_M**2, SD_Y_M**2]))
    ratios = densities / LANDMARK_CLUTTER_PER_M2
    assert match_point(1.05, 1.1, 0) == pytest.approx([0, 0.05, 0.1, 0, ratios.max(), ratios.sum()])


@pytest.mark.parametrize(
    "measurement", [(0, -0.6, LINE_POINT), (0, 0, SEGMENT_END, np.pi / 2)], ids=["outside_gate", "wrong_direction"]
)
def test_measurement_is_clutter_without_compatible_line(measurement):
    feature, *_, total_ratio = match_point(*measurement)
    assert (feature, total_ratio) == (-1, 0)
