"""A Gaussian sum filter, which holds the Kalman localizer's state while a camera's pitch and latency are uncertain.

Under those wide priors the first images match several sets of lines, and a single EKF would commit to the first that it
tried. So the prior is split into components (w_i, x_i, P_i), and each is updated by its own EKF (Alspach and Sorenson,
"Nonlinear Bayesian estimation using Gaussian sum approximations", 1972).

    split along state k   d = P[k] / sqrt(P[k, k]); for each offset o and the remaining deviation ratio r:
                          x_o = x + o d,  P_o = P - (1 - r^2) d d^T,  w_o proportional to w exp(-o^2 / (2 (1 - r^2)))
    reweighting           w_i *= exp(l_i), with l_i from `compute_log_weight_increments`
    reduction             components of negligible weight are pruned, and similar ones merged by moment matching

It departs from the source in l_i, which is tempered and bounded. Nearly always, one component is left within seconds.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.geometry.measurement_model import HEADING
from pitchsense.localization.gaussian import Gaussian, merge_gaussians
from pitchsense.localization.pose_filter import UpdateResult
from pitchsense.localization.state_vector import POSITION

# All chosen by hand.
# Measurements share unmodelled errors, so an image counts as this many independent ones at most, and is then tempered.
_MAX_INDEPENDENT_MEASUREMENTS, _LIKELIHOOD_EXPONENT = 12, 0.3
_LOG_RATIO_TOLERANCE = 2.0  # Laplace's approximation is no more accurate than this.
# In addition to the prior's term in L_i, since the motion model is more reliable than the measurement model.
_INNOVATION_EXPONENT = 0.5
_MAX_LOG_WEIGHT_DECREMENT = 4.0  # Any one image may be an outlier.
INLIER_RATIO_EXPONENT = 1.5  # An image that no hypothesis fits has little effect on the weights.
_MIN_LOG_WEIGHT = -10.0
_MERGE_SQUARED_DISTANCE = 1.0  # Components merge if (x_i - x_j)^2 / (P_i + P_j) is below this in every state.
_MODE_RADIUS_M = 0.5


def compute_log_weight_increments(
    results: Sequence[UpdateResult],
    measurement_count: int,
    extra_log_likelihoods: Float64Array | float = 0.0,
    is_injected: AnyArray | bool = False,
) -> Float64Array:
    """Return l_i, the robust log likelihood of one image under each hypothesis. It is zero for the best.

    With L_i the log likelihood ratio plus `extra_log_likelihoods`, and N = `measurement_count`:

        t = _LIKELIHOOD_EXPONENT min(_MAX_INDEPENDENT_MEASUREMENTS / N, 1)
        g_i = t min(L_i - max L + _LOG_RATIO_TOLERANCE, 0) - _INNOVATION_EXPONENT NIS_i / 2
        l_i = max(g_i - max g, -_MAX_LOG_WEIGHT_DECREMENT) (highest inlier ratio)^INLIER_RATIO_EXPONENT

    A hypothesis that `is_injected` was sampled from this image and made no prediction, so it has no NIS term.
    """
    log_ratios = np.array([result.log_likelihood_ratio for result in results]) + extra_log_likelihoods
    exponent = _LIKELIHOOD_EXPONENT * min(_MAX_INDEPENDENT_MEASUREMENTS / measurement_count, 1.0)
    increments = exponent * np.minimum(log_ratios - log_ratios.max() + _LOG_RATIO_TOLERANCE, 0)
    increments -= _INNOVATION_EXPONENT / 2 * np.array([result.nis for result in results]) * (1 - is_injected)
    inlier_ratio = max(result.inlier_count for result in results) / measurement_count
    bounded: Float64Array = np.maximum(increments - increments.max(), -_MAX_LOG_WEIGHT_DECREMENT)
    return bounded * math.pow(inlier_ratio, INLIER_RATIO_EXPONENT)


class GaussianSum:
    def __init__(self, component: Gaussian) -> None:
        self.components, self._weights = [component], np.ones(1)  # In order of descending weight.

    def split_components(self, state_index: int, offsets_sd: Sequence[float], remaining_sd_ratio: float) -> None:
        """Replace each component by one for each of `offsets_sd` along the state at `state_index`."""
        components, weights, between_variance = [], [], 1 - remaining_sd_ratio**2
        for component, weight in zip(self.components, self._weights.tolist(), strict=True):
            direction = component.covariance[state_index] / math.sqrt(component.covariance[state_index, state_index])
            for offset in offsets_sd:
                covariance = component.covariance - between_variance * np.outer(direction, direction)
                components.append(Gaussian(component.mean + offset * direction, covariance))
                weights.append(weight * math.exp(-(offset**2) / between_variance / 2))
        self._set_components(components, np.array(weights))

    def update_weights(self, log_increments: Float64Array) -> None:
        """Add `log_increments` to the log weights, then prune and merge the components."""
        self._set_components(self.components, self._weights * np.exp(log_increments))
        means = np.array([component.mean for component in self.components])
        variances = np.array([component.covariance.diagonal() for component in self.components])
        differences = means[:, None] - means
        differences[..., HEADING] = (differences[..., HEADING] + math.pi) % math.tau - math.pi
        squared_distances = (np.square(differences) / (variances[:, None] + variances)).max(axis=-1)
        is_unmerged = np.log(self._weights) > _MIN_LOG_WEIGHT
        components, weights = [], []
        while is_unmerged.any():
            indices = np.flatnonzero(is_unmerged & (squared_distances[is_unmerged.argmax()] < _MERGE_SQUARED_DISTANCE))
            components.append(self._merge_components(indices))
            weights.append(self._weights[indices].sum())
            is_unmerged[indices] = False
        self._set_components(components, np.array(weights))

    def compute_dominant_mode(self) -> Gaussian:
        """Return the merged components near the one of highest weight. If that is alone, it is not copied."""
        best = self.components[0]
        if len(self.components) == 1:
            return best
        pose = best.pose
        is_near = [component.pose.compute_distance_m(pose) < _MODE_RADIUS_M for component in self.components]
        return self._merge_components(np.flatnonzero(is_near))

    def iter_alternatives(self) -> Iterator[tuple[Float64Array, float]]:
        """Yield, for each component outside the dominant mode, its position relative to the best, and its weight."""
        best = self.components[0]
        for index, component in enumerate(self.components[1:], 1):
            if component.pose.compute_distance_m(best.pose) >= _MODE_RADIUS_M:
                yield component.mean[POSITION] - best.mean[POSITION], self._weights.item(index)

    def _merge_components(self, indices: AnyArray) -> Gaussian:
        components = [self.components[index] for index in indices]
        return components[0] if len(components) == 1 else merge_gaussians(components, self._weights[indices])

    def _set_components(self, components: list[Gaussian], weights: Float64Array) -> None:
        order = np.argsort(-weights, kind="stable")
        self.components, self._weights = [components[index] for index in order], weights[order] / weights.sum()
