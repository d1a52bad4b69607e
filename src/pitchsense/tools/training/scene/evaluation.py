"""Accuracy of a scene model on labelled images."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.special import logit

from pitchsense.common.array_types import Float64Array
from pitchsense.common.progress import MetricTable
from pitchsense.io.datasets.markings import MarkedImage
from pitchsense.io.datasets.scene_labels import SceneImage
from pitchsense.io.images import read_reduced_image
from pitchsense.tools.training.detection_metrics import DetectionMatches
from pitchsense.types.percepts import BOX_SCORE
from pitchsense.types.sensors import CameraImage
from pitchsense.vision.field.detector import DEFAULT_LANDMARK_THRESHOLD
from pitchsense.vision.scene.detector import detect_scene
from pitchsense.vision.scene.layout import CROSS_SUBCLASSES
from pitchsense.vision.scene.model import SceneModel

RELATIVE_TOLERANCE = 10 / 640  # For matching a landmark to a label: 10 px at an image width of 640 px.
_JUNCTION_CLASSES = ("L", "T", "X")
_MAX_PROBABILITY = 1 - 1e-9


def match_obstacles(model: SceneModel, images: Iterable[SceneImage], class_name: str) -> DetectionMatches:
    """Match the detections of "robot" or "person" in those of `images` that label it. Scores are log odds."""
    matches = DetectionMatches()
    for image in images:
        if class_name in image.boxes:
            detections = detect_scene(model, CameraImage(0, "", read_reduced_image(image.path)))
            boxes = detections.robots if class_name == "robot" else detections.people
            boxes[:, BOX_SCORE] = logit(boxes[:, BOX_SCORE] * _MAX_PROBABILITY)
            matches.add_image(image.select_class(class_name), boxes, True)
    return matches


def evaluate_landmarks(model: SceneModel, images: Iterable[MarkedImage], threshold: float | None = None) -> MetricTable:
    """Return the label count, recall and precision of each landmark class, and of all junctions together."""
    threshold = DEFAULT_LANDMARK_THRESHOLD if threshold is None else threshold
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for image in images:
        if image.labelled_classes:
            pixels = image.read_image()
            detections = detect_scene(model, CameraImage(0, "", pixels))
            landmarks = [
                (np.array(pixel) + 0.5, name)
                for (*pixel, score), name in zip(detections.landmark_pixels, detections.landmark_names, strict=True)
                if score >= threshold
            ]
            _count_matches(image, landmarks, RELATIVE_TOLERANCE * pixels.shape[1], counts)
    rows = dict(sorted(counts.items()))
    rows["junctions"] = sum((counts[name] for name in _JUNCTION_CLASSES), Counter[str]())
    return {
        name: {
            "labels": row["labels"],
            "recall": round(row["true_positives"] / row["labels"], 3),
            "precision": round(row["true_positives"] / max(row["detections"], 1), 3),
        }
        for name, row in rows.items()
        if row["labels"]
    }


def _count_matches(
    image: MarkedImage,
    landmarks: Sequence[tuple[Float64Array, str]],
    tolerance_px: float,
    counts: dict[str, Counter[str]],
) -> None:
    """Each of `landmarks` in turn takes the nearest unmatched label of its class within `tolerance_px`.

    A detection is ignored if the image does not label its class, or if it matches only a concealed label.
    """
    unmatched_indices = set(range(len(image.names)))
    for name in filter(None, image.names):
        counts[name]["labels"] += 1
    for pixel, detected_name in landmarks:
        # A dataset without the class `mark` labels every cross as X.
        name = "X" if detected_name in CROSS_SUBCLASSES and "mark" not in image.labelled_classes else detected_name
        distances_px = np.linalg.norm(image.pixels - pixel, axis=1)
        near_indices = [index for index in unmatched_indices if distances_px[index] <= tolerance_px]
        if candidates := [index for index in near_indices if image.names[index] == name]:
            unmatched_indices.remove(min(candidates, key=distances_px.item))
            counts[name].update(detections=1, true_positives=1)
        elif name in image.labelled_classes and all(image.names[index] for index in near_indices):
            counts[name].update(detections=1)
