"""A Gaussian-sum filter of the ball, with a hypothesis for each time at which it may last have been touched.

It is Bayesian online change-point detection (Adams and MacKay, 2007) over extended Kalman filters. Between touches a
hypothesis follows rolling_model, with little process noise, so all detections since a kick determine its direction.
Each detection adds three hypotheses from the moment-matched mixture: the ball was kicked, was deflected slightly, or
was stopped and displaced. The friction is part of the state and passes to each of them, which is how it is learned.
The hypotheses at rest are merged, and those of least weight are replaced.

A detection z with the covariance R is modelled as

    z = p + R^(1/2) (sqrt(c) b + sqrt(1 - c) w)

where w is white, b is a first-order Gauss-Markov process, and c is the correlated fraction of the variance. A
hypothesis under which z is more probably clutter is not updated. All constants were chosen by hand, on simulated shots.
"""

import math
from typing import NamedTuple

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.geometry.gaussian2d import compute_gated_density
from pitchsense.team.world.rolling_model import (
    ATTRIBUTES,
    DECELERATION,
    DRAG,
    ERROR_X,
    ERROR_Y,
    HYPOTHESIS_ROW_COUNT,
    MEAN,
    MIN_SPEED_MPS,
    STATE_SIZE,
    VX,
    VY,
    WEIGHT,
    X,
    Y,
    compute_rms_speed,
    roll_hypothesis,
)

HYPOTHESIS_COUNT = 12
_MIN_DECELERATION_MPS2, _MIN_DRAG_PER_S = 0.03, 0.001
_GATE = 50.0  # A squared Mahalanobis distance. Clutter is more probable well before it.
_CLUTTER_PER_M2 = 0.02
_ERROR_DECAY_S = 0.3  # The correlation time of b.
_POSITION_DIFFUSION_M2PS = 0.005**2  # The drift of the pose, which moves the detections of a ball at rest.
# The rate of each kind of touch, with and without a known robot within reach of the ball.
_TOUCH_RATE_PER_S, _UNEXPLAINED_TOUCH_RATE_PER_S = 0.7, 0.1
_DEFLECTION_FRACTION = 0.15  # Of the deviation of a kick's velocity.
_MAX_KICK_AGE_S = 1.0  # After a longer gap between detections, an earlier kick counts as a displacement.
_DISPLACEMENT_SD_M, _DISPLACEMENT_SPEED_MPS = 0.05, 0.7


class BallMeasurement(NamedTuple):
    stamp_s: float
    x: float
    y: float
    var_x: float
    cov_xy: float
    var_y: float
    correlated_fraction: float  # c.
    is_near_robot: float  # 1 or 0. A robot may be pushing the ball, so the friction is then not updated.


@kernel("void(f8[:, :, ::1], f8[:, ::1])")
def merge_hypotheses(hypotheses: Float64Array, merged: Float64Array) -> None:
    """Write the total weight of `hypotheses`, and the mean and covariance of their mixture, to `merged`."""
    merged[:] = 0.0
    for hypothesis in hypotheses:
        merged[ATTRIBUTES, WEIGHT] += hypothesis[ATTRIBUTES, WEIGHT]
    for hypothesis in hypotheses:
        for row in range(STATE_SIZE):
            merged[MEAN, row] += hypothesis[ATTRIBUTES, WEIGHT] / merged[ATTRIBUTES, WEIGHT] * hypothesis[MEAN, row]
    for hypothesis in hypotheses:
        weight = hypothesis[ATTRIBUTES, WEIGHT] / merged[ATTRIBUTES, WEIGHT]
        for row in range(STATE_SIZE):
            offset = hypothesis[MEAN, row] - merged[MEAN, row]
            for column in range(STATE_SIZE):
                spread = offset * (hypothesis[MEAN, column] - merged[MEAN, column])
                merged[row, column] += weight * (hypothesis[row, column] + spread)


@inline_kernel
def copy_hypothesis(source: Float64Array, target: Float64Array) -> None:
    for row in range(HYPOTHESIS_ROW_COUNT):
        for column in range(STATE_SIZE):
            target[row, column] = source[row, column]


@inline_kernel
def _scale_states(hypothesis: Float64Array, first: int, second: int, factor: float) -> None:
    for state in (first, second):
        hypothesis[MEAN, state] *= factor
        for other in range(STATE_SIZE):
            hypothesis[state, other] *= factor
            hypothesis[other, state] *= factor


@inline_kernel
def _predict_hypothesis(hypothesis: Float64Array, elapsed_s: float) -> None:
    roll_hypothesis(hypothesis, elapsed_s)
    decay_factor = math.exp(-elapsed_s / _ERROR_DECAY_S)
    _scale_states(hypothesis, ERROR_X, ERROR_Y, decay_factor)
    for axis in (X, Y):
        hypothesis[axis, axis] += _POSITION_DIFFUSION_M2PS * elapsed_s
        hypothesis[ERROR_X + axis, ERROR_X + axis] += 1 - decay_factor**2


@inline_kernel
def _replace_least_probable(hypotheses: Float64Array, count: int, source: Float64Array) -> Float64Array:
    """Move the least probable of the first `count` hypotheses to the last of them, and overwrite it with `source`."""
    least = 0
    for index in range(count):
        if hypotheses[index, ATTRIBUTES, WEIGHT] < hypotheses[least, ATTRIBUTES, WEIGHT]:
            least = index
    last: Float64Array = hypotheses[count - 1]
    copy_hypothesis(last, hypotheses[least])
    copy_hypothesis(source, last)
    return last


@inline_kernel
def _add_touch_hypotheses(hypotheses: Float64Array, elapsed_s: float, rate_per_s: float, kick_sd_mps: float) -> None:
    """Add the hypotheses of a touch at a uniformly distributed time in the last `elapsed_s`."""
    mixture = np.empty((HYPOTHESIS_ROW_COUNT, STATE_SIZE))
    merge_hypotheses(hypotheses, mixture)
    mixture[ATTRIBUTES, WEIGHT] *= rate_per_s * min(elapsed_s, 1 / rate_per_s)
    age_s, count = min(elapsed_s, _MAX_KICK_AGE_S), HYPOTHESIS_COUNT
    for sd_mps in (kick_sd_mps, _DEFLECTION_FRACTION * kick_sd_mps):
        kicked = _replace_least_probable(hypotheses, count, mixture)
        count -= 1
        for axis in (X, Y):
            kicked[axis, axis] += sd_mps**2 * age_s**2 / 3
            kicked[axis, VX + axis] += sd_mps**2 * age_s / 2
            kicked[VX + axis, axis] += sd_mps**2 * age_s / 2
            kicked[VX + axis, VX + axis] += sd_mps**2
    stopped = _replace_least_probable(hypotheses, count, mixture)
    _scale_states(stopped, VX, VY, 0.0)
    for axis in (X, Y):
        stopped[axis, axis] += _DISPLACEMENT_SD_M**2 + (_DISPLACEMENT_SPEED_MPS * elapsed_s) ** 2


@inline_kernel
def _update_hypothesis(hypothesis: Float64Array, measurement: BallMeasurement, cross: Float64Array) -> None:
    """Apply the Kalman update, and multiply the weight by the likelihood. `cross` is space for P H^T."""
    _, x_m, y_m, xx, xy, yy, correlated_fraction, is_near_robot = measurement
    # The symmetric square root of c R, by the Cayley-Hamilton theorem.
    root_determinant = math.sqrt(max(xx * yy - xy * xy, 0.0))
    scale = math.sqrt(correlated_fraction / (xx + yy + 2 * root_determinant))
    l_xx, l_xy, l_yy = scale * (xx + root_determinant), scale * xy, scale * (yy + root_determinant)
    for row in range(MEAN + 1):  # The last row is H times the mean.
        state = hypothesis[row]
        cross[X, row] = state[X] + l_xx * state[ERROR_X] + l_xy * state[ERROR_Y]
        cross[Y, row] = state[Y] + l_xy * state[ERROR_X] + l_yy * state[ERROR_Y]
    white_fraction = 1 - correlated_fraction
    s_xx = cross[X, X] + l_xx * cross[X, ERROR_X] + l_xy * cross[X, ERROR_Y] + white_fraction * xx
    s_xy = cross[Y, X] + l_xx * cross[Y, ERROR_X] + l_xy * cross[Y, ERROR_Y] + white_fraction * xy
    s_yy = cross[Y, Y] + l_xy * cross[Y, ERROR_X] + l_yy * cross[Y, ERROR_Y] + white_fraction * yy
    dx, dy = x_m - cross[X, MEAN], y_m - cross[Y, MEAN]
    density = compute_gated_density((dx, dy, s_xx, s_xy, s_yy), _GATE)
    hypothesis[ATTRIBUTES, WEIGHT] *= density + _CLUTTER_PER_M2
    if density < _CLUTTER_PER_M2:
        return
    determinant = s_xx * s_yy - s_xy * s_xy
    for row in range(STATE_SIZE):
        gain_x = (s_yy * cross[X, row] - s_xy * cross[Y, row]) / determinant
        gain_y = (s_xx * cross[Y, row] - s_xy * cross[X, row]) / determinant
        is_frozen = is_near_robot > 0 and DECELERATION <= row <= DRAG  # Schmidt's consider update.
        if not is_frozen:
            hypothesis[MEAN, row] += gain_x * dx + gain_y * dy
        for column in range(row + 1):
            if not (is_frozen and column >= DECELERATION):
                hypothesis[row, column] -= gain_x * cross[X, column] + gain_y * cross[Y, column]
                hypothesis[column, row] = hypothesis[row, column]


@inline_kernel
def _constrain_friction(hypothesis: Float64Array) -> None:
    """Project the mean onto the lower bounds of a and k, along its covariance."""
    for state, minimum in ((DRAG, _MIN_DRAG_PER_S), (DECELERATION, _MIN_DECELERATION_MPS2)):
        step = max(minimum - hypothesis[MEAN, state], 0.0) / hypothesis[state, state]
        for row in range(STATE_SIZE):
            hypothesis[MEAN, row] += step * hypothesis[state, row]
    hypothesis[MEAN, DRAG] = max(hypothesis[MEAN, DRAG], _MIN_DRAG_PER_S)


@inline_kernel
def _merge_stationary(hypotheses: Float64Array) -> None:
    """Merge the hypotheses at rest into one, and give the others no weight."""
    stationary, count, target = np.empty_like(hypotheses), 0, 0
    for index in range(HYPOTHESIS_COUNT):
        if hypotheses[index, ATTRIBUTES, WEIGHT] > 0 and compute_rms_speed(hypotheses[index]) < MIN_SPEED_MPS:
            copy_hypothesis(hypotheses[index], stationary[count])
            hypotheses[index, ATTRIBUTES, WEIGHT], count, target = 0.0, count + 1, index
    if count:
        merge_hypotheses(stationary[:count], hypotheses[target])


@kernel("f8[:, :, ::1](f8[:, :, ::1], f8, f8[::1], f8)")
def update_hypotheses(
    previous: Float64Array, previous_stamp_s: float, values: Float64Array, kick_sd_mps: float
) -> Float64Array:
    """Return the hypotheses at the time of a BallMeasurement, whose fields are `values`, and updated with it."""
    stamp_s, x_m, y_m, xx, xy, yy, correlated_fraction, is_near_robot = values
    measurement = BallMeasurement(stamp_s, x_m, y_m, xx, xy, yy, correlated_fraction, is_near_robot)
    hypotheses, elapsed_s = previous.copy(), stamp_s - previous_stamp_s
    if elapsed_s > 0:
        for index in range(HYPOTHESIS_COUNT):
            _predict_hypothesis(hypotheses[index], elapsed_s)
        rate_per_s = _TOUCH_RATE_PER_S if is_near_robot else _UNEXPLAINED_TOUCH_RATE_PER_S
        _add_touch_hypotheses(hypotheses, elapsed_s, rate_per_s, kick_sd_mps)
    cross, total_weight = np.empty((2, MEAN + 1)), 0.0
    for index in range(HYPOTHESIS_COUNT):
        hypothesis = hypotheses[index]
        _update_hypothesis(hypothesis, measurement, cross)
        _constrain_friction(hypothesis)
        total_weight += hypothesis[ATTRIBUTES, WEIGHT]
    for index in range(HYPOTHESIS_COUNT):
        hypotheses[index, ATTRIBUTES, WEIGHT] /= total_weight
    _merge_stationary(hypotheses)
    return hypotheses
