"""Both goals in the robot frame."""

import math

from pitchsense.common.jit import get_python_function
from pitchsense.geometry.field_model import Field
from pitchsense.geometry.gaussian2d import rotate_covariance, rotate_vector
from pitchsense.types.estimates import PoseBelief, PoseState
from pitchsense.types.world_items import Goal

OWN_SIDE, OPPONENT_SIDE = -1, 1  # The sign of x at the goal.

_rotate_vector, _rotate_covariance = get_python_function(rotate_vector), get_python_function(rotate_covariance)


def locate_goal(field: Field, side: int, belief: PoseBelief) -> tuple[Goal, ...]:
    """Return the goal at `side`, or nothing if the field has no goals or the pose may be wrong or mirrored."""
    if belief.state != PoseState.TRACKING or not field.field.goal_width:
        return ()
    x_m, y_m, heading_rad = belief.pose
    cos, sin = math.cos(heading_rad), -math.sin(heading_rad)
    dx, dy, left_m = side * field.field.length / 2 - x_m, -y_m, side * field.field.goal_width / 2
    # J P J^T along the field's axes, with J = [[-1, 0, dy], [0, -1, -dx]].
    (xx, xy, xh), (_, yy, yh), (_, _, hh) = belief.pose_covariance.tolist()
    covariance = xx - 2 * dy * xh + dy * dy * hh, xy + dx * xh - dy * yh - dx * dy * hh, yy + 2 * dx * yh + dx * dx * hh
    return (
        Goal(
            *_rotate_vector(cos, sin, dx, dy),
            *_rotate_covariance(cos, sin, *covariance),
            *_rotate_vector(cos, sin, dx, dy + left_m),
            *_rotate_vector(cos, sin, dx, dy - left_m),
        ),
    )
