"""Training of a soft cascade: Real AdaBoost on shallow decision trees over binned Haar features.

Boosting follows Schapire and Singer, "Improved Boosting Algorithms Using Confidence-rated Predictions" (1999). The
score is F(x) = sum_t f_t(x). For labels y_i = +1 or -1, with W+ and W- the weights of the positives and of the
negatives in a region, each round computes

    weights   w_i = exp(-y_i F(x_i)), normalized so that each class sums to 1/2
    split     at each node, the feature and bin that minimize sqrt(W+ W-) summed over both sides
    leaf      f_t = shrinkage log((W+ + eps) / (W- + eps)) / 2

As in Bourdev and Brandt, "Robust Object Detection via Soft Cascade" (2005), a window is rejected as soon as its partial
score falls below the rejection threshold r_t of tree t. Over a stage of T trees and N positives, r_t is set just below
the score of the lowest positive that must pass, if at most floor(N max_miss_fraction t / T) may have been rejected.

It departs from these sources in four ways. The classes are rebalanced in every round. Splits are searched on a random
subset of the features and a systematic resample of the samples, although leaves use all samples. Thresholds are set on
the training positives as the trees are added, and rejected positives get zero weight. And between stages, the rejected
samples are dropped and the caller adds hard negatives.

With `is_discrete`, it is Discrete AdaBoost as in Viola and Jones, "Rapid Object Detection using a Boosted Cascade of
Simple Features" (2001). Then w_i = exp(-y_i F(x_i)) / (the size of its class), a split minimizes the weighted error e,
each leaf is +-log((1 - e) / e) / 2, and no sample is rejected.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pitchsense.common.array_types import AnyArray, Float32Array, Float64Array, UInt8Array
from pitchsense.common.jit import kernel
from pitchsense.common.resampling import resample_systematic
from pitchsense.tools.training.ball.haar_features import BIN_COUNT, FeaturePool, compute_bin_upper_edges
from pitchsense.vision.ball.soft_cascade import SoftCascade

_LEAF_SMOOTHING = 1e-4  # eps, which bounds the value of a leaf that holds only one class. Chosen by hand.
_THRESHOLD_MARGIN = 1e-4  # Lets the positive that defines a rejection threshold pass despite float32 rounding.
_MAX_LOG_WEIGHT = 50  # Keeps the weights and their sum far from overflow.
_MIN_CLASS_WEIGHT = 1e-300  # Avoids a division by zero.


@dataclass(frozen=True)
class BoostingStageParams:
    """One stage: consecutive trees that are trained on the same negatives. The defaults were chosen by hand."""

    tree_count: int
    features_per_tree: int = 256  # Drawn uniformly from the pool.
    max_miss_fraction: float = 0.0  # The fraction of the positives that this stage's thresholds may reject.
    shrinkage: float = 0.5
    samples_per_tree: int = 5000  # Drawn by weight.
    is_discrete: bool = False


class _Tree(NamedTuple):
    """A complete binary tree, with its nodes in heap order."""

    feature_indices: AnyArray  # Into the pool.
    split_bins: AnyArray  # The last bin that goes to the left child.
    leaf_values: Float64Array
    rejection_threshold: float


class CascadeBooster:
    """Trains one soft cascade in stages. Samples are (features, N) bins, as from `compute_binned_features`."""

    def __init__(self, pool: FeaturePool, positives: UInt8Array, tree_depth: int, rng: np.random.Generator) -> None:
        self._pool, self._node_count, self._rng = pool, 2**tree_depth - 1, rng
        self._bins, self._positive_count = positives, positives.shape[1]  # The positives always come first.
        self._scores, self._is_accepted = np.zeros(self._positive_count), np.ones(self._positive_count, bool)
        self._trees: list[_Tree] = []

    def build_cascade(self) -> SoftCascade:
        feature_indices, split_bins, leaf_values, rejection_thresholds = map(np.array, zip(*self._trees, strict=True))
        return SoftCascade(
            self._pool.rectangles[feature_indices],
            self._pool.weights[feature_indices],
            compute_bin_upper_edges(split_bins).astype(np.float32),
            leaf_values.astype(np.float32),
            rejection_thresholds.astype(np.float32),
        )

    def add_negatives(self, negatives: UInt8Array) -> None:
        """Append `negatives`, and drop the samples that the cascade has rejected."""
        scores = np.zeros(negatives.shape[1])
        for tree in self._trees:
            scores += tree.leaf_values[find_leaf_indices(negatives, tree.feature_indices, tree.split_bins)]
        self._positive_count = int(self._is_accepted[: self._positive_count].sum())
        self._bins = np.hstack((self._bins.take(np.flatnonzero(self._is_accepted), axis=1), negatives))
        self._scores = np.concatenate((self._scores[self._is_accepted], scores))
        self._is_accepted = np.ones(len(self._scores), bool)

    def train_stage(self, params: BoostingStageParams) -> None:
        positive_count, scores, is_accepted = self._positive_count, self._scores, self._is_accepted
        is_positive = np.arange(len(scores)) < positive_count
        for tree_number in range(1, params.tree_count + 1):
            weights = self._compute_sample_weights(is_positive, params.is_discrete)
            feature_indices, split_bins = self._sample_and_fit_splits(weights, params)
            leaf_indices = find_leaf_indices(self._bins, feature_indices, split_bins)
            class_weights = np.bincount(2 * leaf_indices + is_positive, weights, 2 * (self._node_count + 1))
            leaf_values = _compute_leaf_values(class_weights + _LEAF_SMOOTHING, params)
            scores += leaf_values[leaf_indices]
            positive_scores = scores[:positive_count][is_accepted[:positive_count]]
            max_miss_count = int(positive_count * params.max_miss_fraction * tree_number / params.tree_count)
            new_miss_count = max(max_miss_count - (positive_count - len(positive_scores)), 0)
            rejection_threshold = np.partition(positive_scores, new_miss_count)[new_miss_count] - _THRESHOLD_MARGIN
            is_accepted &= params.is_discrete | (scores >= rejection_threshold)
            self._trees.append(_Tree(feature_indices, split_bins, leaf_values, rejection_threshold))

    def _compute_sample_weights(self, is_positive: AnyArray, is_discrete: bool) -> Float64Array:
        log_weights = np.where(is_positive, -self._scores, self._scores)
        weights: Float64Array = np.exp(log_weights.clip(-_MAX_LOG_WEIGHT, _MAX_LOG_WEIGHT))
        weights[: self._positive_count] *= self._is_accepted[: self._positive_count]
        for class_weights in (weights[: self._positive_count], weights[self._positive_count :]):
            class_weights /= max(len(class_weights) if is_discrete else class_weights.sum(), _MIN_CLASS_WEIGHT)
        weights /= weights.sum()
        return weights

    def _sample_and_fit_splits(self, weights: Float64Array, params: BoostingStageParams) -> tuple[AnyArray, AnyArray]:
        """Return the feature index and the split bin of each node of a new tree."""
        sample_indices, draw_counts = np.unique_counts(resample_systematic(weights, params.samples_per_tree, self._rng))
        candidate_features = self._rng.permutation(len(self._bins))[: params.features_per_tree]
        feature_indices, split_bins = np.zeros((2, self._node_count), np.int64)
        fit_splits(
            self._bins,
            candidate_features,
            sample_indices,
            draw_counts.astype(np.float32),
            self._positive_count,
            params.is_discrete,
            feature_indices,
            split_bins,
        )
        return feature_indices, split_bins


def _compute_leaf_values(class_weights: Float64Array, params: BoostingStageParams) -> Float64Array:
    """Return f_t for each leaf. `class_weights` alternates W- + eps and W+ + eps."""
    negative_weights, positive_weights = class_weights[::2], class_weights[1::2]
    leaf_values: Float64Array = params.shrinkage * np.log(positive_weights / negative_weights) / 2
    if params.is_discrete:
        error = np.minimum(positive_weights, negative_weights).sum() / class_weights.sum()
        leaf_values = np.sign(leaf_values) * np.log((1 - error) / error) / 2
    return leaf_values


@kernel("i8[::1](u1[:, ::1], i8[::1], i8[::1])")
def find_leaf_indices(bins: UInt8Array, feature_indices: AnyArray, split_bins: AnyArray) -> AnyArray:
    """Return the leaf that each sample of the (features, N) `bins` reaches in one tree."""
    leaf_indices = np.empty(bins.shape[1], np.int64)
    for i in range(len(leaf_indices)):
        node = 0
        while node < len(split_bins):
            node = 2 * node + 1 + (bins[feature_indices[node], i] > split_bins[node])
        leaf_indices[i] = node - len(split_bins)
    return leaf_indices


@kernel("void(u1[:, ::1], i8[::1], i8[::1], f4[::1], i8, b1, i8[::1], i8[::1])")
def fit_splits(
    bins: UInt8Array,
    candidate_features: AnyArray,
    sample_indices: AnyArray,
    weights: Float32Array,
    positive_count: int,
    minimize_error: bool,
    feature_indices: AnyArray,
    split_bins: AnyArray,
) -> None:
    """Fill `feature_indices` and `split_bins` for one tree, greedily and level by level.

    A split minimizes the exponential loss, or with `minimize_error` the weighted error. `weights` belong to
    `sample_indices`, and the samples below index `positive_count` are the positives.
    """
    selected_bins = np.empty((len(candidate_features), len(sample_indices)), np.uint8)
    for candidate in range(len(candidate_features)):
        feature_bins = bins[candidate_features[candidate]]
        for i in range(len(sample_indices)):
            selected_bins[candidate, i] = feature_bins[np.uint64(sample_indices[i])]
    # There is one histogram for each node of the current level and each class: node-major, negatives first.
    histogram_offsets = np.empty(len(sample_indices), np.uint32)
    for i in range(len(sample_indices)):
        histogram_offsets[i] = BIN_COUNT * (sample_indices[i] < positive_count)
    level_start, level_size = 0, 1
    losses = np.empty(BIN_COUNT, np.float32)
    while level_start < len(split_bins):
        histograms = np.empty(2 * level_size * BIN_COUNT, np.float32)
        min_losses, best_candidates = np.full(level_size, np.inf), np.zeros(level_size, np.int64)
        for candidate in range(len(candidate_features)):
            histograms[:] = 0
            for i in range(len(sample_indices)):
                histograms[np.uint64(histogram_offsets[i] + selected_bins[candidate, i])] += weights[i]
            for node in range(level_size):
                left_negative = histograms[2 * node * BIN_COUNT :]
                left_positive = histograms[(2 * node + 1) * BIN_COUNT :]
                total_negative = total_positive = np.float32(0)
                for b in range(BIN_COUNT):  # Cumulative sums, in place.
                    total_negative += left_negative[b]
                    total_positive += left_positive[b]
                    left_negative[b], left_positive[b] = total_negative, total_positive
                for b in range(BIN_COUNT):
                    right_negative = total_negative - left_negative[b]
                    right_positive = total_positive - left_positive[b]
                    error = min(left_negative[b] + right_positive, left_positive[b] + right_negative)
                    losses[b] = (
                        error
                        if minimize_error
                        else np.sqrt(left_negative[b] * left_positive[b]) + np.sqrt(right_negative * right_positive)
                    )
                for b in range(BIN_COUNT):
                    if losses[b] < min_losses[node]:
                        min_losses[node], best_candidates[node], split_bins[level_start + node] = (
                            losses[b],
                            candidate,
                            b,
                        )
        for node in range(level_size):
            feature_indices[level_start + node] = candidate_features[best_candidates[node]]
        for i in range(len(sample_indices)):
            node, is_positive = divmod(int(histogram_offsets[i]) // BIN_COUNT, 2)
            child = 2 * node + (selected_bins[best_candidates[node], i] > split_bins[level_start + node])
            histogram_offsets[i] = BIN_COUNT * (2 * child + is_positive)
        level_start, level_size = level_start + level_size, 2 * level_size
