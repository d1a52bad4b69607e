from itertools import combinations, product

import numpy as np
import pytest

from pitchsense.team.fusion.symmetry_resolver import compute_marginal_log_odds


@pytest.mark.parametrize("robot_count", [1, 2, 5])
def test_marginals_match_product_of_odds(rng, robot_count):
    prior_log_odds, upper = rng.normal(0, 2, robot_count), np.triu(rng.normal(0, 2, (robot_count, robot_count)), 1)
    assignments, weights = np.array(list(product((False, True), repeat=robot_count))), []
    for is_correct in assignments:
        same_side_terms = [
            upper[i, j] for i, j in combinations(range(robot_count), 2) if is_correct[i] == is_correct[j]
        ]
        weights.append(np.exp(prior_log_odds[is_correct].sum() + sum(same_side_terms)))
    expected = np.log((weights @ assignments) / (weights @ ~assignments))
    assert compute_marginal_log_odds(prior_log_odds, upper + upper.T) == pytest.approx(expected)
