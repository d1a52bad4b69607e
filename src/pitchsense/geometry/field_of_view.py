"""A camera's field of view on the ground: an annular sector, stored as a row.

The columns are the camera's x, y and height (m), the heading of its optical axis and the sector's half angle (rad), and
its near and far ranges (m). A height of zero means that ranges are not measured by projection onto the ground plane.
"""

import math
from typing import Annotated

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.jit import inline_kernel
from pitchsense.geometry.gaussian2d import rotate_vector
from pitchsense.geometry.pose2 import Pose2

FOV_X, FOV_Y, FOV_HEIGHT, FOV_HEADING, FOV_HALF_ANGLE, FOV_NEAR, FOV_FAR, FOV_SIZE = range(8)
NO_FIELD_OF_VIEW = np.zeros(FOV_SIZE)

type FieldOfView = Annotated[Float64Array, (FOV_SIZE,)]


@inline_kernel
def compute_visibility_probability(field_of_view: Float64Array, x: float, y: float, sd_m: float) -> float:
    """Return a conservative probability that an object at (x, y), with deviation `sd_m`, is inside `field_of_view`.

    It is a linear ramp from 0 on the sector's boundary to 1 at two deviations inside it. All are in one frame.
    """
    heading_rad = field_of_view[FOV_HEADING]
    forward, left = rotate_vector(
        math.cos(heading_rad), -math.sin(heading_rad), x - field_of_view[FOV_X], y - field_of_view[FOV_Y]
    )
    range_m = math.sqrt(forward * forward + left * left)
    margin_m = min(range_m - field_of_view[FOV_NEAR], field_of_view[FOV_FAR] - range_m)
    margin_m = min(margin_m, (field_of_view[FOV_HALF_ANGLE] - math.atan2(abs(left), forward)) * range_m)
    return float(min(max(margin_m / (2 * sd_m), 0.0), 1.0))


def transform_field_of_view(field_from_robot: Pose2, field_of_view: Float64Array) -> Float64Array:
    """Return a copy of `field_of_view`, which is in the robot frame, in the field frame."""
    robot_from_camera = Pose2(field_of_view[FOV_X], field_of_view[FOV_Y], field_of_view[FOV_HEADING])
    in_field = field_of_view.copy()
    in_field[FOV_X], in_field[FOV_Y], in_field[FOV_HEADING] = field_from_robot @ robot_from_camera
    return in_field
