"""The motion of a rolling ball, and the layout of one Gaussian hypothesis of its state.

A ball at speed s decelerates by a + k s along a straight line, until it stops at T = ln(1 + k s / a) / k. With
t' = min(t, T) and e = (1 - exp(-k t')) / k, after t seconds

    speed = s - (a + k s) e,    distance = s e - a (t' - e) / k

Friction opposes the velocity v, whose direction is undefined when its mean is within its uncertainty. So the model is
evaluated at the root-mean-square speed s = sqrt(|v|^2 + tr P_v), and scales v by speed / s: a statistical linearization
that holds from a kick of unknown direction to a ball at rest.
"""

import math

from pitchsense.common.array_types import Float64Array
from pitchsense.common.jit import inline_kernel, kernel

# The state: position, velocity, a, k, and the time-correlated part of this robot's detection error, at unit variance.
X, Y, VX, VY, DECELERATION, DRAG, ERROR_X, ERROR_Y, STATE_SIZE = range(9)
# A hypothesis is a matrix: the covariance, a row with the mean, and a row whose first column is the weight.
MEAN, ATTRIBUTES, HYPOTHESIS_ROW_COUNT = range(STATE_SIZE, STATE_SIZE + 3)
WEIGHT = 0

MIN_SPEED_MPS = 1e-3  # A slower ball is at rest.
# The velocity variance gained for each metre rolled, from the carpet's unevenness and the ball's spin. Chosen by hand.
_ALONG_VARIANCE_PER_M, _ACROSS_VARIANCE_PER_M = 0.04**2, 0.015**2
# The variance that a and k gain for each metre rolled, so that they follow a change of carpet or ball.
_DECELERATION_VARIANCE_PER_M, _DRAG_VARIANCE_PER_M = 0.015**2, 0.01**2


@inline_kernel
def compute_rms_speed(hypothesis: Float64Array) -> float:
    return math.sqrt(hypothesis[MEAN, VX] ** 2 + hypothesis[MEAN, VY] ** 2 + hypothesis[VX, VX] + hypothesis[VY, VY])


@inline_kernel
def compute_stop_time(speed_mps: float, deceleration_mps2: float, drag_per_s: float) -> float:
    return math.log1p(drag_per_s * speed_mps / deceleration_mps2) / drag_per_s


@inline_kernel
def compute_roll(
    speed_mps: float, deceleration_mps2: float, drag_per_s: float, elapsed_s: float
) -> tuple[tuple[float, float, float, float], tuple[float, float, float, float]]:
    """Return the distance and the speed after `elapsed_s`, each followed by its derivatives by s, a and k."""
    s, a, k = speed_mps, deceleration_mps2, drag_per_s
    t = min(elapsed_s, compute_stop_time(s, a, k))
    e = -math.expm1(-k * t) / k
    e_by_k = (t * (1 - k * e) - e) / k
    distance = s * e - a * (t - e) / k, e, (e - t) / k, (s + a / k) * e_by_k + a * (t - e) / k**2
    if t < elapsed_s:
        return distance, (0.0, 0.0, 0.0, 0.0)
    return distance, (s - (a + k * s) * e, 1 - k * e, -e, -s * e - (a + k * s) * e_by_k)


@inline_kernel
def _apply_jacobian(
    along: tuple[float, float, float, float], gain: float, ux: float, uy: float, state: Float64Array
) -> tuple[float, float]:
    """Return J `state`, where J is the Jacobian of `along` times (ux, uy) = v / s, and `gain` is `along` / s."""
    _, by_speed, by_deceleration, by_drag = along
    change = (by_speed - gain) * (ux * state[VX] + uy * state[VY])
    change += by_deceleration * state[DECELERATION] + by_drag * state[DRAG]
    return gain * state[VX] + ux * change, gain * state[VY] + uy * change


@kernel("void(f8[:, ::1], f8)")
def roll_hypothesis(hypothesis: Float64Array, elapsed_s: float) -> None:
    """Apply the extended Kalman filter's prediction over `elapsed_s` to the position, velocity and friction."""
    s, mean = compute_rms_speed(hypothesis), hypothesis[MEAN]
    if s == 0:
        return
    distance, speed = compute_roll(s, mean[DECELERATION], mean[DRAG], elapsed_s)
    distance_m, _, _, _ = distance
    speed_mps, _, _, _ = speed
    ux, uy = mean[VX] / s, mean[VY] / s
    mean[X], mean[Y] = mean[X] + ux * distance_m, mean[Y] + uy * distance_m
    mean[VX], mean[VY] = ux * speed_mps, uy * speed_mps
    for _ in range(2):  # P F^T, transposed, and multiplied by F^T again.
        for row in range(STATE_SIZE):
            state = hypothesis[row]
            dx, dy = _apply_jacobian(distance, distance_m / s, ux, uy, state)
            state[VX], state[VY] = _apply_jacobian(speed, speed_mps / s, ux, uy, state)
            state[X], state[Y] = state[X] + dx, state[Y] + dy
        for row in range(STATE_SIZE):
            for column in range(row):
                hypothesis[row, column], hypothesis[column, row] = hypothesis[column, row], hypothesis[row, column]
    # White noise in the acceleration. Its effect on the position is that over the time for which the ball rolls.
    rolling_s = min(elapsed_s, compute_stop_time(s, mean[DECELERATION], mean[DRAG]))
    is_rolling = speed_mps > 0
    for row, u_row in ((X, ux), (Y, uy)):
        for column, u_column in ((X, ux), (Y, uy)):
            variance = (_ALONG_VARIANCE_PER_M - _ACROSS_VARIANCE_PER_M) * u_row * u_column
            variance = distance_m * (variance + _ACROSS_VARIANCE_PER_M * (row == column))
            hypothesis[row, column] += variance * rolling_s**2 / 3
            hypothesis[row, VX + column] += is_rolling * variance * rolling_s / 2
            hypothesis[VX + row, column] += is_rolling * variance * rolling_s / 2
            hypothesis[VX + row, VX + column] += is_rolling * variance
    hypothesis[DECELERATION, DECELERATION] += _DECELERATION_VARIANCE_PER_M * distance_m
    hypothesis[DRAG, DRAG] += _DRAG_VARIANCE_PER_M * distance_m
