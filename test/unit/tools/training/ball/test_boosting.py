import numpy as np
import pytest

from pitchsense.tools.training.ball.boosting import BoostingStageParams, CascadeBooster, find_leaf_indices, fit_splits
from pitchsense.tools.training.ball.haar_features import BIN_COUNT, compute_bin_upper_edges, make_random_feature_pool


def test_split_matches_brute_force_minimum_of_exponential_loss(rng):
    bins = rng.integers(0, BIN_COUNT, (20, 300), np.uint8)
    informative_feature = 7
    bins[informative_feature, :100] //= 2
    weights, is_positive = rng.integers(1, 5, 300).astype(np.float32), np.arange(300) < 100

    def compute_loss(feature, split_bin):
        sides = bins[feature] > split_bin, bins[feature] <= split_bin
        return sum(np.sqrt(weights[side & is_positive].sum() * weights[side & ~is_positive].sum()) for side in sides)

    feature_indices, split_bins = np.zeros((2, 1), np.int64)
    fit_splits(bins, np.arange(20), np.arange(300), weights, 100, False, feature_indices, split_bins)
    min_loss = min(compute_loss(*split) for split in np.ndindex(20, BIN_COUNT))
    assert compute_loss(feature_indices.item(), split_bins.item()) == min_loss
    expected_leaves = bins[informative_feature] > split_bins.item()
    assert (find_leaf_indices(bins, feature_indices, split_bins) == expected_leaves).all()


def train_stumps_on_one_feature(positives, negatives, params, rng):
    booster = CascadeBooster(make_random_feature_pool(1, 10, rng), np.array([positives], np.uint8), 1, rng)
    booster.add_negatives(np.array([negatives], np.uint8))
    booster.train_stage(params)
    return booster.build_cascade()


@pytest.mark.parametrize(
    ("is_discrete", "expected_leaves"),
    [
        (False, 0.8 * np.log([0.1 / 0.7, 0.9 / 0.3]) / 2),
        (True, np.array([-1, 1]) * np.log(0.8 / 0.2) / 2),  # The class-balanced error is (0.1 + 0.3) / 2.
    ],
)
def test_leaf_values_match_adaboost_formula_with_balanced_classes(rng, is_discrete, expected_leaves):
    params = BoostingStageParams(1, shrinkage=0.8, is_discrete=is_discrete)
    cascade = train_stumps_on_one_feature([40] * 10 + [80] * 90, [40] * 140 + [80] * 60, params, rng)
    assert cascade.leaves.ravel() == pytest.approx(expected_leaves, abs=0.002)


@pytest.mark.parametrize("max_miss_fraction", [0, 0.1])
def test_rejection_thresholds_respect_max_miss_fraction(rng, max_miss_fraction):
    positives, negatives = rng.normal([[80], [50]], 15, (2, 200)).clip(0, BIN_COUNT - 1).astype(np.uint8)
    params = BoostingStageParams(8, max_miss_fraction=max_miss_fraction)
    cascade = train_stumps_on_one_feature(positives, negatives, params, rng)
    leaf_indices = (compute_bin_upper_edges(positives - 0.5) > cascade.thresholds).astype(int)
    partial_scores = np.take_along_axis(cascade.leaves, leaf_indices, axis=1).cumsum(axis=0)
    miss_fraction = (partial_scores < cascade.rejection_thresholds[:, None]).any(axis=0).mean()
    assert max_miss_fraction / 4 <= miss_fraction <= max_miss_fraction
