"""The path of a ball that nobody touches, and its crossing of our goal line, from the hypotheses of kick_filter.

Each hypothesis is predicted by rolling_model, and the results are moment-matched.
"""

import math

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.team.world.kick_filter import copy_hypothesis
from pitchsense.team.world.rolling_model import (
    ATTRIBUTES,
    DECELERATION,
    DRAG,
    MEAN,
    MIN_SPEED_MPS,
    VX,
    VY,
    WEIGHT,
    X,
    Y,
    compute_rms_speed,
    compute_roll,
    compute_stop_time,
    roll_hypothesis,
)
from pitchsense.types.world_items import (
    PATH_COV_XY,
    PATH_ROW_SIZE,
    PATH_TIME_S,
    PATH_VAR_X,
    PATH_VAR_Y,
    PATH_X,
    PATH_Y,
)

_PATH_ROW_COUNT = 12
_MIN_WEIGHT = 0.02  # A less probable hypothesis is not predicted.
_BISECTION_STEP_COUNT = 14  # Under a millisecond for a roll of 10 s.
# A ball that barely reaches the line is too slow for the time's linearization. It is evaluated at these bounds.
_MAX_DISTANCE_FRACTION, _MIN_CROSSING_SPEED_MPS = 0.98, 0.1


@kernel("f8[:, :, ::1](f8[:, :, ::1], f8, f8, f8, f8)")
def select_hypotheses(
    hypotheses: Float64Array, elapsed_s: float, x_m: float, y_m: float, gate_m: float
) -> Float64Array:
    """Return the probable hypotheses after `elapsed_s` that are within `gate_m` of (x_m, y_m), normalized."""
    selected, count, total_weight = np.empty_like(hypotheses), 0, 0.0
    for hypothesis in hypotheses:
        if hypothesis[ATTRIBUTES, WEIGHT] >= _MIN_WEIGHT:
            copy_hypothesis(hypothesis, selected[count])
            roll_hypothesis(selected[count], elapsed_s)
            if math.hypot(selected[count, MEAN, X] - x_m, selected[count, MEAN, Y] - y_m) < gate_m:
                count, total_weight = count + 1, total_weight + hypothesis[ATTRIBUTES, WEIGHT]
    for index in range(count):
        selected[index, ATTRIBUTES, WEIGHT] /= total_weight
    return selected[:count]


@inline_kernel
def _compute_hypothesis_stop_time(hypothesis: Float64Array) -> float:
    return compute_stop_time(compute_rms_speed(hypothesis), hypothesis[MEAN, DECELERATION], hypothesis[MEAN, DRAG])


@kernel("f8[:, ::1](f8[:, :, ::1], UniTuple(f8, 3))")
def predict_path(hypotheses: Float64Array, shared_covariance: tuple[float, float, float]) -> Float64Array:
    """Return the rows of World.ball_path. `shared_covariance` is the xx, xy and yy to add to each."""
    duration_s = 0.0
    for hypothesis in hypotheses:
        duration_s = max(duration_s, _compute_hypothesis_stop_time(hypothesis))
    path = np.zeros((_PATH_ROW_COUNT if duration_s > 0 else 1, PATH_ROW_SIZE))
    predicted = np.empty_like(hypotheses[0])
    for index in range(len(path)):
        row = path[index]
        row[PATH_TIME_S] = duration_s * index / (_PATH_ROW_COUNT - 1)
        xx, xy, yy = shared_covariance
        for hypothesis in hypotheses:
            copy_hypothesis(hypothesis, predicted)
            roll_hypothesis(predicted, row[PATH_TIME_S])
            weight, x_m, y_m = predicted[ATTRIBUTES, WEIGHT], predicted[MEAN, X], predicted[MEAN, Y]
            row[PATH_X], row[PATH_Y] = row[PATH_X] + weight * x_m, row[PATH_Y] + weight * y_m
            xx += weight * (predicted[X, X] + x_m * x_m)
            xy += weight * (predicted[X, Y] + x_m * y_m)
            yy += weight * (predicted[Y, Y] + y_m * y_m)
        row[PATH_VAR_X], row[PATH_VAR_Y] = xx - row[PATH_X] ** 2, yy - row[PATH_Y] ** 2
        row[PATH_COV_XY] = xy - row[PATH_X] * row[PATH_Y]
    return path


@inline_kernel
def _compute_normal_probability(margin: float, variance: float) -> float:
    """Return the probability that a normal variable with mean zero and `variance` is below `margin`."""
    return math.erfc(-margin / math.sqrt(2 * variance)) / 2


@inline_kernel
def _find_roll_time(hypothesis: Float64Array, distance_m: float) -> float:
    speed_mps, low_s, high_s = compute_rms_speed(hypothesis), 0.0, _compute_hypothesis_stop_time(hypothesis)
    for _ in range(_BISECTION_STEP_COUNT):
        middle_s = (low_s + high_s) / 2
        (rolled_m, _, _, _), _ = compute_roll(
            speed_mps, hypothesis[MEAN, DECELERATION], hypothesis[MEAN, DRAG], middle_s
        )
        low_s, high_s = (middle_s, high_s) if rolled_m < distance_m else (low_s, middle_s)
    return (low_s + high_s) / 2


@kernel("UniTuple(f8, 7)(f8[:, :, ::1], UniTuple(f8, 3), f8, f8)")
def predict_crossing(
    hypotheses: Float64Array, shared_covariance: tuple[float, float, float], line_x_m: float, goal_half_width_m: float
) -> tuple[float, float, float, float, float, float, float]:
    """Return the fields of a GoalLineCrossing after x, for a ball that rolls towards -x. Zeros if none does."""
    shared_xx, shared_xy, shared_yy = shared_covariance
    probability = goal_probability = sum_y = sum_yy = sum_t = sum_tt = sum_speed = 0.0
    predicted = np.empty_like(hypotheses[0])
    for hypothesis in hypotheses:
        x_m, vx, vy = hypothesis[MEAN, X], hypothesis[MEAN, VX], hypothesis[MEAN, VY]
        if x_m <= line_x_m or vx > -MIN_SPEED_MPS:
            continue
        copy_hypothesis(hypothesis, predicted)
        roll_hypothesis(predicted, _compute_hypothesis_stop_time(hypothesis))
        overshoot_m = line_x_m - predicted[MEAN, X]
        weight = hypothesis[ATTRIBUTES, WEIGHT] * _compute_normal_probability(overshoot_m, predicted[X, X] + shared_xx)
        fraction = min((x_m - line_x_m) / (x_m - predicted[MEAN, X]), _MAX_DISTANCE_FRACTION)
        time_s = _find_roll_time(hypothesis, fraction * (predicted[MEAN, X] - x_m) * compute_rms_speed(hypothesis) / vx)
        copy_hypothesis(hypothesis, predicted)
        roll_hypothesis(predicted, time_s)
        xx, xy, yy = predicted[X, X] + shared_xx, predicted[X, Y] + shared_xy, predicted[Y, Y] + shared_yy
        slope = vy / vx
        y_m, var_y = hypothesis[MEAN, Y] + slope * (line_x_m - x_m), yy - 2 * slope * xy + slope * slope * xx
        probability += weight
        goal_probability += weight * (
            _compute_normal_probability(goal_half_width_m - y_m, var_y)
            - _compute_normal_probability(-goal_half_width_m - y_m, var_y)
        )
        sum_y, sum_yy = sum_y + weight * y_m, sum_yy + weight * (var_y + y_m * y_m)
        var_time = xx / max(-predicted[MEAN, VX], _MIN_CROSSING_SPEED_MPS) ** 2
        sum_t, sum_tt = sum_t + weight * time_s, sum_tt + weight * (var_time + time_s * time_s)
        sum_speed += weight * math.hypot(predicted[MEAN, VX], predicted[MEAN, VY])
    if probability == 0:
        return 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    y_m, time_s = sum_y / probability, sum_t / probability
    var_y, var_time = sum_yy / probability - y_m * y_m, sum_tt / probability - time_s * time_s
    return y_m, var_y, time_s, var_time, sum_speed / probability, probability, goal_probability
