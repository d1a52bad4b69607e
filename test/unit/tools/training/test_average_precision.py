"""AP50 against a reference implementation: greedy matching by score, and all-point interpolation as in PASCAL VOC."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import precision_recall_curve

from pitchsense.io.datasets.labelled_image import LabelledImage
from pitchsense.tools.training.detection_metrics import DetectionMatches
from pitchsense.types.percepts import BOX_SCORE


def compute_iou(first, second):
    (x1, y1, width1, height1, *_), (x2, y2, width2, height2) = first, second
    width = max(min(x1 + width1, x2 + width2) - max(x1, x2), 0)
    height = max(min(y1 + height1, y2 + height2) - max(y1, y2), 0)
    return width * height / (width1 * height1 + width2 * height2 - width * height)


def match_detections(detections, labels):
    unmatched = list(labels)
    for detection in detections:
        ious = [compute_iou(detection, label) for label in unmatched]
        if is_true_positive := max(ious, default=0) >= 0.5:
            del unmatched[np.argmax(ious)]
        yield is_true_positive, detection[BOX_SCORE]


@pytest.mark.parametrize("seed", range(3))
def test_average_precision_matches_reference(seed):
    rng, matches, reference_matches, label_count = np.random.default_rng(seed), DetectionMatches(), [], 0
    for _ in range(40):
        labels = rng.uniform((0, 0, 20, 20), (60, 60, 40, 40), (rng.integers(1, 5), 4))
        boxes = rng.normal(rng.choice(labels, rng.integers(1, 7)), 4)
        detections = np.column_stack((boxes, np.sort(rng.random(len(boxes)))[::-1]))
        matches.add_image(LabelledImage(Path(), labels, ""), detections)
        reference_matches += match_detections(detections, labels)
        label_count += len(labels)
    is_true_positive, scores = np.transpose(reference_matches)
    precisions, recalls, _ = precision_recall_curve(is_true_positive, scores)
    area = -np.diff(recalls) @ np.maximum.accumulate(precisions)[:-1]
    assert matches.compute_average_precision() == pytest.approx(area * is_true_positive.sum() / label_count)
