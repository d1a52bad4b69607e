"""The prediction step of the extended Kalman filter (EKF), with an odometry motion model.

The state (see state_vector) has the position p, the heading h, the camera shake s and the calibration c. Of c, the
motion depends on k_d = DISTANCE_SCALE, k_s = SIDEWAYS_SCALE, k_t = TURN_SCALE, b_m = DRIFT_PER_M and b_s = DRIFT_PER_S.
Odometry reports a step of f forward, l to the left and a rotation r in the time t. With Rot(h) the rotation matrix:

    motion model   d = Rot(h) [f exp(k_d), l exp(k_d + k_s)]
                   p' = p + d
                   h' = h + (1 + k_t) r + b_m sign(t) hypot(f, l) + b_s t
                   s' = a s,  a = exp(-|t| / sensors.shake_decay_s)      a first-order Gauss-Markov process
                   c' = c                                                a random walk
    F              the identity, except for
                   dp'/dh = [-d_y, d_x],  dp'/dk_d = d,  dp'/dk_s = Rot(h) [0, l exp(k_d + k_s)]
                   dh'/dk_t = r,  dh'/db_m = sign(t) hypot(f, l),  dh'/db_s = t,  ds'/ds = a I
    Q              blockdiag(Rot(h) diag(q_forward, q_sideways) Rot(h)^T, q_heading, q_tilt, q_tilt, q_yaw, D |t|)
    covariance     P' = F P F^T + Q

OdometryModel.compute_variances gives the first three q. Those of the shake are its stationary variance times 1 - a^2,
and D is the diagonal diffusion rate of the calibration. PoseFilter.predict assembles them, and multiplies each q by
its adaptive noise scale from innovation_monitor.

Source: EKF localization in Thrun, Burgard and Fox, "Probabilistic Robotics" (2005), with the odometry errors added to
the state. There are two departures. A late image makes t negative: the mean then moves backwards while Q is still
added, which is conservative. And the term b_s t is omitted while odometry reads exact rest, which a drifting gyroscope
never does.
"""

import math

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.jit import kernel
from pitchsense.common.linear_algebra import multiply_matrices, transpose_matrix
from pitchsense.geometry.gaussian2d import rotate_covariance, rotate_vector
from pitchsense.geometry.measurement_model import HEADING, POSE_SIZE, X, Y
from pitchsense.localization.odometry_model import MAX_REST_MOTION
from pitchsense.localization.state_vector import (
    CALIBRATION,
    DISTANCE_SCALE,
    DRIFT_PER_M,
    DRIFT_PER_S,
    LENGTH_ERROR,
    SIDEWAYS_SCALE,
    TURN_SCALE,
)

type ProcessNoise = tuple[float, float, float, float, float]  # q_forward, q_sideways, q_heading, q_tilt, q_yaw.


@kernel("void(f8[::1], f8[:, ::1], UniTuple(f8, 4), UniTuple(f8, 5), f8, f8[::1])")
def predict(
    mean: Float64Array,
    covariance: Float64Array,
    step: tuple[float, float, float, float],
    noise: ProcessNoise,
    shake_decay: float,
    diffusion_per_s: Float64Array,
) -> None:
    """Predict `mean` and `covariance` in place. `step` is (f, l, r, t), `shake_decay` a, and `diffusion_per_s` D."""
    reported_forward_m, reported_left_m, turn_rad, elapsed_s = step
    size, cos, sin = len(mean), math.cos(mean[HEADING]), math.sin(mean[HEADING])
    forward_m = reported_forward_m * math.exp(mean[DISTANCE_SCALE])
    left_m = reported_left_m * math.exp(mean[DISTANCE_SCALE] + mean[SIDEWAYS_SCALE])
    dx, dy = rotate_vector(cos, sin, forward_m, left_m)

    # Only the rows of F for the pose and the shake differ from the identity's. First the terms that are linear in x.
    jacobian = np.zeros((CALIBRATION, size))
    for index in range(CALIBRATION):
        jacobian[index, index] = 1.0 if index < POSE_SIZE else shake_decay
    jacobian[HEADING, TURN_SCALE] = turn_rad
    is_at_rest = abs(forward_m) + abs(left_m) + abs(turn_rad) < MAX_REST_MOTION
    jacobian[HEADING, DRIFT_PER_S] = 0.0 if is_at_rest else elapsed_s
    jacobian[HEADING, DRIFT_PER_M] = math.copysign(math.hypot(reported_forward_m, reported_left_m), elapsed_s)
    predicted_mean = np.zeros(CALIBRATION)
    predicted_mean[X], predicted_mean[Y], predicted_mean[HEADING] = dx, dy, turn_rad
    for row in range(CALIBRATION):
        for column in range(LENGTH_ERROR):
            predicted_mean[row] += jacobian[row, column] * mean[column]
    # Then the derivatives of d.
    jacobian[X, HEADING], jacobian[Y, HEADING] = -dy, dx
    jacobian[X, DISTANCE_SCALE], jacobian[Y, DISTANCE_SCALE] = dx, dy
    jacobian[X, SIDEWAYS_SCALE], jacobian[Y, SIDEWAYS_SCALE] = -sin * left_m, cos * left_m

    upper_rows = multiply_matrices(jacobian, covariance)  # Of F P.
    upper_left_block = multiply_matrices(jacobian, transpose_matrix(upper_rows))  # Of F P F^T.
    for row in range(CALIBRATION):
        mean[row] = predicted_mean[row]
        for column in range(row, size):
            element = upper_left_block[row, column] if column < CALIBRATION else upper_rows[row, column]
            covariance[row, column] = covariance[column, row] = element
    mean[HEADING] = (mean[HEADING] + math.pi) % math.tau - math.pi

    q_forward, q_sideways, q_heading, q_tilt, q_yaw = noise
    q_xx, q_xy, q_yy = rotate_covariance(cos, sin, q_forward, 0.0, q_sideways)
    covariance[X, Y] = covariance[Y, X] = covariance[X, Y] + q_xy
    for index, variance in enumerate((q_xx, q_yy, q_heading, q_tilt, q_tilt, q_yaw)):
        covariance[index, index] += variance
    for index in range(CALIBRATION, size):
        covariance[index, index] += diffusion_per_s[index] * abs(elapsed_s)
