"""The metrics of scores.json and cost.json, against values computed manually."""

import numpy as np
import pytest

from pitchsense.common.resources import get_share_directory
from pitchsense.io.episodes.estimates import Estimate, GroundTruthObject
from pitchsense.tools.evaluation.cost import CostParams, compute_cost_table, read_cost_params
from pitchsense.tools.evaluation.metrics import compute_scores, is_in_ellipse


def make_estimate(x, y, variance=0.01):
    return Estimate(x, y, variance, 0, variance, 0)


OBJECTS = {
    "teammate": [GroundTruthObject(1, 0, 0, 0)],
    "opponent": [GroundTruthObject(1, 2, 0, 0), GroundTruthObject(2, 3, 0, 0)],
}
TRUTH = dict.fromkeys((0.0, 0.2, 0.4), OBJECTS)
# The belief is scored at 0.0 s and 0.2 s, and is too old at 0.4 s.
ESTIMATES = {1: {0.0: {"self": [make_estimate(0.1, 0)], "opponent": [make_estimate(2.3, 0), make_estimate(-3, 0)]}}}


def test_scores_equal_reference_values():
    scores = compute_scores(TRUTH, ESTIMATES)
    assert scores["self"] == pytest.approx(
        {
            "gospa": 0.7 / 3,
            "correct": 2 / 3,
            "hallucinated": 0,
            "accuracy": 0.1,
            "in_ellipse": 1,
            "rmse": 0.1,
            "lost_s": 0.2,
        },
        abs=1e-4,
    )
    assert scores["opponent"] == pytest.approx(
        {"gospa": 3.6 / 6, "correct": 1 / 3, "hallucinated": 1 / 3, "accuracy": 0.3, "in_ellipse": 0}, abs=1e-4
    )
    assert "ball" not in scores


def test_ellipse_test_equals_nees_threshold_for_correlated_covariance(rng):
    covariance = np.array([[0.04, 0.05], [0.05, 0.09]])
    estimate = Estimate(1, -2, covariance[0, 0], covariance[0, 1], covariance[1, 1], 0)
    errors = rng.multivariate_normal((0, 0), covariance, 500)
    expected = [error @ np.linalg.solve(covariance, error) <= 5.991 for error in errors]
    assert [is_in_ellipse(estimate, GroundTruthObject(0, 1 + dx, -2 + dy, 0)) for dx, dy in errors] == expected
    assert not is_in_ellipse(estimate._replace(cov_xy=0.07), GroundTruthObject(0, 1, -2, 0))  # Indefinite.


def test_cost_metrics_equal_reference_values():
    assert compute_cost_table(TRUTH, ESTIMATES, CostParams()).compute_scores()["opponent"] == pytest.approx(
        {
            "tracks": 4 / 6,
            "correct": 2 / 6,
            "hallucinated": 2 / 6,
            "overlooked": 4 / 6,
            "accuracy": 0.3,
            "cost": 5.6 / 6,
        },
        abs=1e-4,
    )


@pytest.mark.parametrize(("x", "variance", "expected"), [(0.5, 0.01, 0), (0.5, 0.1, 1), (1.1, 100, 0)])
def test_match_region_is_ellipse_clamped_to_radii(x, variance, expected):
    table = compute_cost_table({0: OBJECTS}, {1: {0: {"self": [make_estimate(x, 0, variance)]}}}, CostParams())
    assert table.compute_scores()["self"]["correct"] == expected


def compute_opponent_cost(ball_x, cost_params):
    """Return the cost of an exact estimate of the opponent at x = 2, with the one at x = 3 missed."""
    truth = {0: OBJECTS | {"ball": [GroundTruthObject(0, ball_x, 0, 0)]}}
    table = compute_cost_table(truth, {1: {0: {"opponent": [make_estimate(2, 0)]}}}, cost_params)
    return table.compute_scores()["opponent"]["cost"]


def test_missed_object_costs_more_near_ball():
    weight_at_1_m = 1 + 2 * 0.5 ** (1 / 1.5**2)
    assert compute_opponent_cost(2, CostParams()) == pytest.approx(weight_at_1_m / (3 + weight_at_1_m), abs=1e-4)
    assert compute_opponent_cost(3, CostParams()) == pytest.approx(3 / (3 + weight_at_1_m), abs=1e-4)


def test_cost_file_overrides_weights(tmp_path):
    (tmp_path / "cost.yaml").write_text("opponent: {overlooked: 4}\nnear_ball: {factor: 1}")
    assert compute_opponent_cost(2, read_cost_params(tmp_path / "cost.yaml")) == 2


def test_bundled_cost_file_equals_defaults():
    assert read_cost_params(get_share_directory() / "config" / "cost.yaml") == CostParams()
