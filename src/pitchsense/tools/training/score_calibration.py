"""Calibration of a detector's raw scores to log odds, by regularized logistic regression on held-out detections.

It extends Platt scaling (Platt, "Probabilistic Outputs for Support Vector Machines", 1999) with the detection's size.
For a raw score s and a size d, `compute_calibration_features` gives

    phi = (s, m, s m, 1),  m = -log(clip(d / 28 px, 0.4, 1))

and the calibrated log odds are w . phi. With y = +1 for a true positive and -1 for a false positive, w minimizes

    -(1 / R) sum_i log sigmoid(y_i w . phi_i) + sum_k lambda_k (w_k - w0_k)^2

where w0 is the model's previous calibration. Each image is evaluated R times, once unchanged and otherwise with color
jitter, so that the calibration also holds under other lighting; the factor 1 / R keeps the weight of one image.
Platt regularizes by smoothing the targets. The penalty here keeps w near w0 when there are few detections.
"""

from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_expit

from pitchsense.common.array_types import Float64Array
from pitchsense.io.datasets.labelled_image import LabelledImage
from pitchsense.tools.training.augmentation.photometric import apply_color_jitter
from pitchsense.tools.training.detection_metrics import DetectionMatches, MatchedDetection
from pitchsense.vision.ball.model import BallModel
from pitchsense.vision.common.score_calibration import IDENTITY_CALIBRATION, compute_calibration_features

_REPEAT_COUNT = 4  # R. Chosen by hand.
_L2_REGULARIZATION_WEIGHTS = (10, 0.6, 3, 1)  # lambda. Chosen by hand.


def fit_calibration_weights(
    detections: Sequence[MatchedDetection], prior_weights: Sequence[float], repeat_count: int = 1
) -> tuple[float, ...]:
    """Return w for `detections` with raw scores. `prior_weights` is w0 and `repeat_count` is R."""
    scores, is_true_positive, sizes_px = np.array(detections, float).reshape(-1, len(MatchedDetection._fields)).T
    signed_features = compute_calibration_features(scores, sizes_px) * (2 * is_true_positive - 1)

    def compute_loss(weights: Float64Array) -> float:
        penalty = np.square(weights - prior_weights) @ _L2_REGULARIZATION_WEIGHTS
        return float(-log_expit(weights @ signed_features).sum() / repeat_count + penalty)

    return tuple(minimize(compute_loss, np.array(prior_weights)).x.tolist())


def calibrate_model(model: BallModel, held_out_sets: Sequence[tuple[Sequence[LabelledImage], bool]]) -> BallModel:
    """Return `model` with its calibration fitted, or unchanged if no label is evaluated.

    `held_out_sets` holds pairs of images and `evaluate_labels`, as for `DetectionMatches.from_model`.
    """
    rng, matches = np.random.default_rng(0), DetectionMatches()
    uncalibrated_model = model.replace_metadata(calibration=IDENTITY_CALIBRATION)
    for (images, evaluate_labels), repeat_index in product(held_out_sets, range(_REPEAT_COUNT)):
        augment = partial(apply_color_jitter, rng=rng) if repeat_index else None
        matches += DetectionMatches.from_model(uncalibrated_model, images, evaluate_labels, augment)
    if not matches.labels:
        return model
    weights = fit_calibration_weights(matches.detections, model.metadata.calibration, _REPEAT_COUNT)
    return model.replace_metadata(calibration=weights)
