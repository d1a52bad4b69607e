"""People on the field, and the choice of one class for an object that is detected as both a robot and a person."""

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.parameters import Params, declare_number, declare_parameter
from pitchsense.types.percepts import BOX_SCORE
from pitchsense.vision.common.boxes import compute_pairwise_iou
from pitchsense.vision.objects.parameters import MODEL_CHOICES
from pitchsense.vision.robots.foot_points import filter_by_boundary

# Chosen by hand.
_SAME_OBJECT_IOU = 0.5
_BOUNDARY_MARGIN = 0.03  # As a fraction of a box's height. It is small, because spectators stand right at the boundary.
PERSON_RADIUS_M = 0.25


class PersonDetectorParams(Params):
    model: str = declare_parameter(
        "",
        f"The person model: {MODEL_CHOICES}. Empty: the robot model if it detects people, or else the landmark model.",
    )
    threshold: float = declare_number(0.3, 0, 1, "Minimum score of a person detection.")


def remove_spectators(person_boxes: Float64Array, boundary_rows: Float64Array | None) -> Float64Array:
    """Return the people whose feet are not beyond the field boundary."""
    return filter_by_boundary(person_boxes, boundary_rows, _BOUNDARY_MARGIN)


def resolve_class_conflicts(robot_boxes: Float64Array, person_boxes: Float64Array) -> tuple[Float64Array, Float64Array]:
    """Return both sets of boxes, without the one of the lower score wherever a robot and a person coincide."""
    if not (len(robot_boxes) and len(person_boxes)):
        return robot_boxes, person_boxes
    is_same = compute_pairwise_iou(robot_boxes, person_boxes) > _SAME_OBJECT_IOU
    is_robot = np.greater.outer(robot_boxes[:, BOX_SCORE], person_boxes[:, BOX_SCORE])
    return robot_boxes[~(is_same & ~is_robot).any(axis=1)], person_boxes[~(is_same & is_robot).any(axis=0)]
