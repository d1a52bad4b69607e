"""Resampling for particle filters."""

import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array


def resample_systematic(weights: Float64Array, count: int, rng: np.random.Generator) -> AnyArray:
    """Return `count` particle indices by systematic (low-variance) resampling. `weights` need not be normalized.

    With one uniform sample u, the cumulative weight is inverted at (k + u) / count of its total, for each k below
    `count`. So a particle of normalized weight w is drawn floor(count w) or ceil(count w) times.
    """
    cumulative_weights = np.cumsum(weights)
    positions: Float64Array = (np.arange(count) + rng.random()) * (cumulative_weights[-1] / count)
    return np.searchsorted(cumulative_weights[:-1], positions, side="right")
