"""Logistic calibration of detector scores.

For a raw score s and an object size of d px, with t = -log(clip(d / 28, 0.4, 1)):

    log odds = w_0 s + w_1 t + w_2 s t + w_3

Training fits w to held-out images. The size enters because small windows are more numerous, and so more often false
positives, and because they contain less detail.
"""

import numpy as np

from pitchsense.common.array_types import Float64Array

IDENTITY_CALIBRATION = (1.0, 0.0, 0.0, 0.0)
# Chosen by hand. The weights in stored models depend on both values.
_REFERENCE_SIZE_PX, _MIN_SIZE_RATIO = 28, 0.4
_MAX_LOG_ODDS = 30  # Keeps exp() finite and each probability strictly between 0 and 1.


def compute_calibration_features(scores: Float64Array, sizes_px: Float64Array) -> Float64Array:
    """Return the rows s, t, s t and 1, with shape (4, N)."""
    size_terms = -np.log((sizes_px / _REFERENCE_SIZE_PX).clip(_MIN_SIZE_RATIO, 1))
    return np.array((scores, size_terms, scores * size_terms, np.ones_like(scores)))


def convert_to_probabilities(log_odds: Float64Array) -> Float64Array:
    """Apply the logistic function."""
    odds: Float64Array = np.exp(log_odds.clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS))
    return odds / (1 + odds)
