"""A *detection* is a row: a point (see geometry.gaussian2d), then three attributes. msg/TeamReport.msg has it too."""

from typing import Annotated

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.geometry.gaussian2d import POINT_SIZE

AGE_S = POINT_SIZE  # Seconds before the stamp of the value that holds it.
HIT_COUNT = AGE_S + 1  # The number of images that were merged into it.
TEAMMATE_PROBABILITY = HIT_COUNT + 1  # From a robot's jersey.
DETECTION_ROW_SIZE = TEAMMATE_PROBABILITY + 1
NO_DETECTIONS = np.empty((0, DETECTION_ROW_SIZE))

type DetectionRows = Annotated[Float64Array, (-1, DETECTION_ROW_SIZE)]

_DEFAULT_ATTRIBUTES = 0.0, 1.0, 0.5  # No age, one image, and an unknown team.


def make_detections(points: Float64Array, teammate_probabilities: Float64Array | None = None) -> Float64Array:
    """Return `points` as detections from one image at the current stamp."""
    detections = np.empty((len(points), DETECTION_ROW_SIZE))
    detections[:, :POINT_SIZE], detections[:, POINT_SIZE:] = points, _DEFAULT_ATTRIBUTES
    if teammate_probabilities is not None and len(teammate_probabilities):
        detections[:, TEAMMATE_PROBABILITY] = teammate_probabilities
    return detections
