"""Matching detections to labels, and the average precision at an IoU of 0.5 (AP50).

Matching is greedy. In order of decreasing score, each detection takes the unmatched label of its image with which it
has the highest IoU. It is a true positive if that IoU is at least 0.5, and otherwise a false positive.

AP uses all-point interpolation, as PASCAL VOC does from 2010. With the detections of all images sorted by decreasing
score, N labels, and TP_k true positives among the first k detections:

    precision   p_k = TP_k / k
    AP = (1 / N) sum over the true positives k of max(p_j for j >= k)

It departs from VOC in two ways. A detection whose best label is already matched may take another label, as in COCO.
And labels below 12 px are ignore regions: they are not counted in N, and an unmatched detection that overlaps one is
discarded.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.io.datasets.labelled_image import LabelledImage
from pitchsense.io.images import read_reduced_image
from pitchsense.types.sensors import CameraImage
from pitchsense.vision.ball.detector import rank_ball_candidates
from pitchsense.vision.ball.model import BallModel
from pitchsense.vision.common.boxes import BOX_EXTENT, compute_pairwise_iou, convert_circles_to_boxes

_MIN_MATCH_IOU = 0.5  # The definition of AP50.
_MIN_EVALUATED_SIZE_PX = 12  # A label whose longer side is below this is an ignore region. Chosen by hand.
_IGNORE_REGION_IOU = 0.1  # An unmatched detection above this IoU with an ignore region is discarded. Chosen by hand.


class MatchedDetection(NamedTuple):
    score: float
    is_true_positive: bool
    size_px: float  # The longer side of its box.


class MatchedLabel(NamedTuple):
    score: float  # Of the detection that matched it; -inf if there is none.
    image: LabelledImage
    box: Float64Array


class OperatingPoint(NamedTuple):
    recall: float
    false_positives_per_image: float


@dataclass
class DetectionMatches:
    image_count: int = 0
    detections: list[MatchedDetection] = field(default_factory=list)
    labels: list[MatchedLabel] = field(default_factory=list)

    @classmethod
    def from_model(
        cls,
        model: BallModel,
        images: Iterable[LabelledImage],
        evaluate_labels: bool = True,
        augment: Callable[[AnyArray], AnyArray] | None = None,
    ) -> Self:
        """Run `model` on `images`, after `augment` if it is given. Scores are log odds."""
        matches = cls()
        needs_color = bool(model.metadata.window.colour)
        for image in images:
            pixels = read_reduced_image(image.path, needs_color)
            camera_image = CameraImage(0, "", augment(pixels) if augment else pixels)
            boxes = convert_circles_to_boxes(rank_ball_candidates(model, camera_image), pixels.shape)
            matches.add_image(image, boxes, evaluate_labels)
        return matches

    def add_image(self, image: LabelledImage, detected_boxes: Float64Array, evaluate_labels: bool = True) -> None:
        """Match `detected_boxes`, rows of left, top, width, height and score in order of decreasing score.

        Without `evaluate_labels`, as for a background dataset, every label of `image` is an ignore region.
        """
        self.image_count += 1
        is_evaluated = (image.boxes[:, BOX_EXTENT].max(axis=1) >= _MIN_EVALUATED_SIZE_PX) & evaluate_labels
        label_scores = np.full(len(image.boxes), -np.inf)
        pairwise_ious = compute_pairwise_iou(detected_boxes, image.boxes)
        for (_, _, width, height, score), ious in zip(detected_boxes.tolist(), pairwise_ious, strict=True):
            unmatched_ious = ious * (is_evaluated & np.isinf(label_scores))
            if unmatched_ious.max(initial=0) >= _MIN_MATCH_IOU:
                label_scores[unmatched_ious.argmax()] = score
                self.detections.append(MatchedDetection(score, True, max(width, height)))
            elif not (ious[~is_evaluated] > _IGNORE_REGION_IOU).any():
                self.detections.append(MatchedDetection(score, False, max(width, height)))
        self.labels += [MatchedLabel(label_scores[i], image, image.boxes[i]) for i in np.flatnonzero(is_evaluated)]

    def __add__(self, other: DetectionMatches) -> DetectionMatches:
        return DetectionMatches(
            self.image_count + other.image_count, self.detections + other.detections, self.labels + other.labels
        )

    def compute_average_precision(self) -> float:
        ranked = sorted(self.detections, key=lambda detection: -detection.score)
        is_true_positive = np.array([detection.is_true_positive for detection in ranked], bool)
        precisions = (np.cumsum(is_true_positive) / np.arange(1, len(ranked) + 1))[is_true_positive]
        return float(np.maximum.accumulate(precisions[::-1]).sum() / max(len(self.labels), 1))

    def compute_operating_point(self, min_score: float) -> OperatingPoint:
        is_true_positive = [detection.is_true_positive for detection in self.detections if detection.score >= min_score]
        true_positive_count = sum(is_true_positive)
        return OperatingPoint(
            true_positive_count / max(len(self.labels), 1),
            (len(is_true_positive) - true_positive_count) / max(self.image_count, 1),
        )
