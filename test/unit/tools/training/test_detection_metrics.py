from pathlib import Path

import numpy as np
import pytest

from pitchsense.io.datasets.labelled_image import LabelledImage
from pitchsense.tools.training.detection_metrics import DetectionMatches, MatchedDetection
from pitchsense.tools.training.score_calibration import fit_calibration_weights
from pitchsense.vision.common.score_calibration import IDENTITY_CALIBRATION


def test_metrics_match_worked_example_with_duplicate_and_ignore_region():
    labels = np.array([[0, 0, 20, 20], [50, 0, 20, 20], [100, 0, 20, 20], [200, 0, 8, 8.0]])
    detections = [[1, 0, 20, 20, 0.9], [0, 0, 20, 20, 0.8], [200, 0, 12, 12, 0.7], [50, 0, 20, 20, 0.6]]
    matches = DetectionMatches()
    matches.add_image(LabelledImage(Path(), labels, ""), np.array(detections))
    assert matches.compute_average_precision() == pytest.approx((1 + 2 / 3) / 3)
    assert matches.compute_operating_point(0.7) == pytest.approx((1 / 3, 1))


def test_score_calibration_recovers_true_log_odds(rng):
    scores, sizes_px = rng.normal(0, 4, 40_000), rng.uniform(12, 28, 40_000)
    is_true_positive = rng.random(len(scores)) < 1 / (1 + np.exp(-(0.5 * scores + 2 * np.log(sizes_px / 28) - 1)))
    detections = list(map(MatchedDetection, scores, is_true_positive, sizes_px, strict=True))
    assert fit_calibration_weights(detections, IDENTITY_CALIBRATION) == pytest.approx((0.5, -2, 0, -1), abs=0.15)
