"""The log-likelihood ratio that two robots' reports describe the same scene, directly or after mirroring one of them.

An *item* is a row: a point in the field frame, its time, and its category (the reporter itself, a robot or a ball). For
an item at z, and the other robot's recent items z_j of a compatible category, the ratio against unrelated scenes is

    L(z) = 1 - P_D + max(P_D, P_0) max_j N(z; z_j, R + R_j + (m^2 + (v dt_j)^2) I) / density

P_D is the probability that the other robot has detected an object at z in its last field of view. P_0 is the
probability that it has done so earlier, m a model error, v the object's speed, dt_j the time between the items, and
`density` that of coincidental matches. Items are taken as independent, so the result is the sum of log L(z), and of log
L(-z) for the mirrored case. The nearest neighbour replaces a sum over associations, because the items include repeated
detections.

All constants were chosen by hand.
"""

import math
from typing import NamedTuple

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.geometry.field_of_view import compute_visibility_probability
from pitchsense.geometry.gaussian2d import (
    POINT_COV_XY,
    POINT_SIZE,
    POINT_VAR_X,
    POINT_VAR_Y,
    POINT_X,
    POINT_Y,
    compute_gated_density,
)
from pitchsense.types.detections import AGE_S
from pitchsense.types.stamped import NS_PER_S
from pitchsense.types.team import TeamReport

ITEM_TIME_S, ITEM_CATEGORY, ITEM_SIZE = range(AGE_S, AGE_S + 3)  # The time replaces a detection's age.
_REPORTER, _ROBOT, _BALL = 0.0, 1.0, 2.0

_MAX_TIME_DIFFERENCE_S = 6.0  # Of two items that are compared.
_MAX_FIELD_OF_VIEW_AGE_S = 0.3  # At a larger time difference, P_D is zero.
_MAX_DETECTION_PROBABILITY = 0.5  # P_D well inside the field of view.
_EARLIER_DETECTION_PROBABILITY = 0.3  # P_0.
_MODEL_ERROR_SD_M = 0.12  # m.
_BALL_SPEED_FACTOR = 2  # v of a ball, over that of a robot.
_GATE = 16.0  # A squared Mahalanobis distance: four deviations.
_CENTRE_RADIUS_M = 0.4  # An item this near the centre mark matches its own mirror image.


class ConsistencyParams(NamedTuple):
    robot_speed_mps: float
    robot_density_per_m2: float
    ball_density_per_m2: float
    goalkeeper_min_x_m: float  # These two bound absolute values.
    goalkeeper_max_y_m: float


def make_items(report: TeamReport, origin_ns: int) -> Float64Array:
    """Return the reporter's position, the balls and the robots as items, with times in seconds from `origin_ns`."""
    first_robot = 1 + len(report.balls)
    items = np.zeros((first_robot + len(report.robots), ITEM_SIZE))
    items[0, :POINT_SIZE] = report.position
    items[1:first_robot, :ITEM_CATEGORY] = report.balls[:, :ITEM_CATEGORY]
    items[first_robot:, :ITEM_CATEGORY] = report.robots[:, :ITEM_CATEGORY]
    items[:, ITEM_TIME_S] = (report.stamp_ns - origin_ns) / NS_PER_S - items[:, AGE_S]
    items[1:first_robot, ITEM_CATEGORY], items[first_robot:, ITEM_CATEGORY] = _BALL, _ROBOT
    return items


@inline_kernel
def _compute_max_density(item: Float64Array, sign: float, other_items: Float64Array, robot_speed_mps: float) -> float:
    """Return the largest density of `other_items` at `item`, or at its mirror image if `sign` is -1."""
    max_density, is_ball = 0.0, item[ITEM_CATEGORY] == _BALL
    for other in other_items:
        time_difference_s = abs(item[ITEM_TIME_S] - other[ITEM_TIME_S])
        are_both_reporters = item[ITEM_CATEGORY] == _REPORTER and other[ITEM_CATEGORY] == _REPORTER
        is_compatible = is_ball == (other[ITEM_CATEGORY] == _BALL) and not are_both_reporters
        if time_difference_s < _MAX_TIME_DIFFERENCE_S and is_compatible:
            motion_m = robot_speed_mps * time_difference_s * (_BALL_SPEED_FACTOR if is_ball else 1)
            added_variance = _MODEL_ERROR_SD_M**2 + motion_m**2
            innovation = (
                sign * item[POINT_X] - other[POINT_X],
                sign * item[POINT_Y] - other[POINT_Y],
                item[POINT_VAR_X] + other[POINT_VAR_X] + added_variance,
                item[POINT_COV_XY] + other[POINT_COV_XY],
                item[POINT_VAR_Y] + other[POINT_VAR_Y] + added_variance,
            )
            max_density = max(max_density, compute_gated_density(innovation, _GATE))
    return max_density


@kernel(f"UniTuple(f8, 2)(f8[:, ::1], f8[:, ::1], f8[::1], f8, UniTuple(f8, {len(ConsistencyParams._fields)}))")
def compute_consistency(
    items: Float64Array,
    other_items: Float64Array,
    other_field_of_view: Float64Array,
    field_of_view_time_s: float,
    param_values: tuple[float, ...],
) -> tuple[float, float]:
    """Return the sums of log L(z) and of log L(-z) over `items`. `param_values` are a ConsistencyParams."""
    params = ConsistencyParams(*param_values)
    direct_log_ratio, mirrored_log_ratio = 0.0, 0.0
    for item in items:
        x_m, y_m, is_ball = item[POINT_X], item[POINT_Y], item[ITEM_CATEGORY] == _BALL
        # Each goal has a goalkeeper, and the centre is its own mirror image: neither distinguishes the sides.
        is_goalkeeper = not is_ball and abs(x_m) > params.goalkeeper_min_x_m and abs(y_m) < params.goalkeeper_max_y_m
        if is_goalkeeper or math.hypot(x_m, y_m) < _CENTRE_RADIUS_M:
            continue
        is_simultaneous = abs(item[ITEM_TIME_S] - field_of_view_time_s) < _MAX_FIELD_OF_VIEW_AGE_S
        sd_m = math.sqrt(item[POINT_VAR_X] + item[POINT_VAR_Y]) + _MODEL_ERROR_SD_M
        coincidence_density = params.ball_density_per_m2 if is_ball else params.robot_density_per_m2
        for sign in (1.0, -1.0):
            detection_probability = 0.0
            if is_simultaneous:
                visibility = compute_visibility_probability(other_field_of_view, sign * x_m, sign * y_m, sd_m)
                detection_probability = _MAX_DETECTION_PROBABILITY * visibility
            match_probability = max(detection_probability, _EARLIER_DETECTION_PROBABILITY)
            density = _compute_max_density(item, sign, other_items, params.robot_speed_mps)
            ratio = 1 - detection_probability + match_probability * density / coincidence_density
            direct_log_ratio += math.log(ratio) * (sign > 0)
            mirrored_log_ratio += math.log(ratio) * (sign < 0)
    return direct_log_ratio, mirrored_log_ratio
