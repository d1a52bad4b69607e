"""Junctions, marks and goalpost feet in the image: two small networks classify and refine the landmark proposals.

For a patch with the center p and the half sizes h, a network has three outputs for each class: the log odds that a
landmark of that class lies within LANDMARK_MATCH_RADIUS half sizes of p, and an offset d. The landmark is at
p + LANDMARK_OFFSET_SCALE h d. Greedy non-maximum suppression then removes detections of the same landmark from several
proposals. All constants were chosen by hand.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.types.sensors import CameraImage
from pitchsense.vision.common.model_file import (
    ArraysByKey,
    CalibratedModel,
    ModelMetadata,
    deserialize_network,
    read_model,
    serialize_network,
)
from pitchsense.vision.common.network import DEFAULT_PROVIDERS, ExecutionProviders, Network, Signature
from pitchsense.vision.common.score_calibration import convert_to_probabilities
from pitchsense.vision.field.field_boundary import FieldRegion
from pitchsense.vision.field.line_segments import LineSegments
from pitchsense.vision.legacy.landmark_patches import (
    LANDMARK_PATCH_CHANNEL_COUNT,
    LANDMARK_PATCH_PX,
    extract_landmark_patches,
)
from pitchsense.vision.legacy.landmark_proposals import propose_junctions, propose_posts
from pitchsense.vision.objects.landmarks import LandmarkDetections

LANDMARK_CATEGORY = "landmark"
JUNCTION_CLASSES, POST_CLASSES = ("L", "T", "X"), ("post",)
# The network detects these as an X. Two further outputs are their logits, relative to a logit of 0 for a plain X.
CROSS_SUBCLASSES = ("mark", "circle")
LANDMARK_MATCH_RADIUS = 0.36  # Also the suppression radius within a class.
LANDMARK_OFFSET_SCALE = 0.1
OUTPUTS_PER_CLASS = 3  # The logit, then the offset.

_INPUT_SHAPE = 2, LANDMARK_PATCH_PX, LANDMARK_PATCH_PX, LANDMARK_PATCH_CHANNEL_COUNT
_JUNCTION_OUTPUT_COUNT = OUTPUTS_PER_CLASS * len(JUNCTION_CLASSES) + len(CROSS_SUBCLASSES)
_JUNCTION_SIGNATURE = Signature(np.float32, _INPUT_SHAPE, (2, _JUNCTION_OUTPUT_COUNT))
_POST_SIGNATURE = Signature(np.float32, _INPUT_SHAPE, (2, OUTPUTS_PER_CLASS * len(POST_CLASSES)))
_INTERCLASS_SUPPRESSION_RADIUS = 0.1  # In half sizes of a patch.


class _Detection(NamedTuple):
    score: float
    u: float
    v: float
    name: str
    class_index: int


@dataclass(frozen=True, eq=False)
class LandmarkModel(CalibratedModel[ModelMetadata]):
    junctions: Network
    posts: Network

    def save(self, path: Path) -> None:
        self._write_archive(
            path, serialize_network(self.junctions, "junctions") | serialize_network(self.posts, "posts")
        )


def load_landmark_model(name: str, providers: ExecutionProviders = DEFAULT_PROVIDERS) -> LandmarkModel:
    """`name` is the name of a bundled model set, or a path. Raises InputError."""

    def build_model(metadata: ModelMetadata, arrays: ArraysByKey) -> LandmarkModel:
        junctions = deserialize_network(arrays, "junctions", _JUNCTION_SIGNATURE, providers)
        posts = deserialize_network(arrays, "posts", _POST_SIGNATURE, providers)
        return LandmarkModel(metadata, junctions, posts)

    return read_model(name, LANDMARK_CATEGORY, ModelMetadata, build_model)


def detect_landmarks(
    model: LandmarkModel,
    image: CameraImage,
    region: FieldRegion,
    lines: LineSegments,
    threshold: float,
) -> LandmarkDetections:
    """Return the landmarks whose probability is at least `threshold`."""
    junction_pixels, post_pixels = propose_junctions(lines, region), propose_posts(region)
    detections = _classify_proposals(model.junctions, JUNCTION_CLASSES, image, region, junction_pixels, threshold)
    detections += _classify_proposals(model.posts, POST_CLASSES, image, region, post_pixels, threshold)
    detections.sort(reverse=True)
    rows = np.array([(each.u, each.v, each.score) for each in detections]).reshape(-1, 3)
    return LandmarkDetections(rows, tuple(each.name for each in detections))


def _classify_proposals(
    network: Network,
    classes: tuple[str, ...],
    image: CameraImage,
    region: FieldRegion,
    pixels: Float64Array,
    threshold: float,
) -> list[_Detection]:
    if not len(pixels):
        return []
    patches, half_sizes = extract_landmark_patches(image.grey, image.bgr, region, pixels, classes == POST_CLASSES)
    outputs = network.run(patches)
    scores = convert_to_probabilities(outputs[:, : OUTPUTS_PER_CLASS * len(classes) : OUTPUTS_PER_CLASS].astype(float))
    candidates = [(scores[i, k], i, k) for i, k in np.argwhere(scores >= threshold).tolist()]
    detections: list[_Detection] = []
    for score, i, class_index in sorted(candidates, reverse=True):
        (u, v), (half_width, half_height), output = pixels[i].tolist(), half_sizes[i].tolist(), outputs[i].tolist()
        _, offset_u, offset_v = output[OUTPUTS_PER_CLASS * class_index : OUTPUTS_PER_CLASS * (class_index + 1)]
        u, v = u + LANDMARK_OFFSET_SCALE * half_width * offset_u, v + LANDMARK_OFFSET_SCALE * half_height * offset_v
        if any(
            ((u - other.u) / half_width) ** 2 + ((v - other.v) / half_height) ** 2
            < (LANDMARK_MATCH_RADIUS if other.class_index == class_index else _INTERCLASS_SUPPRESSION_RADIUS) ** 2
            for other in detections
        ):
            continue
        name = classes[class_index]
        if name == "X":
            _, name = max(zip((0.0, *output[-len(CROSS_SUBCLASSES) :]), ("X", *CROSS_SUBCLASSES), strict=True))
        detections.append(_Detection(float(score), u, v, name, class_index))
    return detections
