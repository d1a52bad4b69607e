"""The map from the filter state x to the image state z, and the update of x from a posterior of z.

An image's measurements depend on x only through z (see state_vector), so ekf_update iterates on z, whose size does not
grow with the number of cameras. With the position p, the heading h, and the block of the image's camera:

    z = g(x)   position        p + Rot(h) [MOUNT_X, MOUNT_Y] - v (LATENCY - latency_s)
               heading         h - w (LATENCY - latency_s)
               pitch, roll     shake + mount error
               yaw             shake + mount error + pan_offset_rad - pan_radps (PAN_LATENCY - pan_latency_s)
               the rest        copied from x
    prior      S = G P G^T + sensors.stamp_jitter_sd_s^2 [v, w] [v, w]^T,  G = dg/dx
    update     K = P G^T S^-1,  x += K (z' - z),  P += K (S' - S) K^T      for the posterior (z', S') of ekf_update

The update is Gaussian conditioning, exact for a linear g. [v, w] is odometry's twist in the field frame, and the names
in lower case are those of ImageTiming. Latency enters g as motion at that twist, as in Li and Mourikis, "Online
temporal calibration for camera-IMU systems" (2014). Unlike in a plain EKF, S' is transported to the prior's position
before the subtraction, and P to the updated position afterwards: see ekf_update.transport_covariance.
"""

import math
from typing import NamedTuple

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.jit import kernel
from pitchsense.common.linear_algebra import compute_whitening, multiply_matrices, transpose_matrix
from pitchsense.geometry.gaussian2d import rotate_vector
from pitchsense.geometry.measurement_model import ELEVATION, HEADING, PITCH, POSE_SIZE, YAW, X, Y
from pitchsense.localization.ekf_update import transport_covariance
from pitchsense.localization.state_vector import (
    CALIBRATION,
    IMAGE_LENGTH_ERROR,
    IMAGE_STATE_SIZE,
    IMAGE_WIDTH_ERROR,
    LATENCY,
    LENGTH_ERROR,
    MOUNT_PITCH,
    MOUNT_X,
    MOUNT_Y,
    PAN_LATENCY,
    WIDTH_ERROR,
)

_MIN_VARIANCE = 1e-10  # Added to the diagonal of S, to keep it invertible where a state is known exactly.


class ImageTiming(NamedTuple):
    """The linearization of an image's pose in its camera's two latencies."""

    latency_s: float = 0.0  # The linearization point of LATENCY.
    forward_mps: float = 0.0  # Odometry's twist at the exposure, in the robot frame.
    left_mps: float = 0.0
    turn_radps: float = 0.0
    pan_latency_s: float = 0.0  # The linearization point of PAN_LATENCY.
    pan_offset_rad: float = 0.0  # The pan `pan_latency_s` before the stamp, minus the reported pan.
    pan_radps: float = 0.0


@kernel("Tuple((f8[::1], f8[:, ::1], f8[:, ::1]))(f8[::1], f8[:, ::1], i8, UniTuple(f8, 7), f8)")
def project_to_image(
    mean: Float64Array,
    covariance: Float64Array,
    camera_offset: int,
    timing_values: tuple[float, ...],
    jitter_sd_s: float,
) -> tuple[Float64Array, Float64Array, Float64Array]:
    """Return z, S and G P for the camera whose block starts at `camera_offset`. `timing_values` is an ImageTiming."""
    timing = ImageTiming(*timing_values)
    cos, sin = math.cos(mean[HEADING]), math.sin(mean[HEADING])
    jacobian, image_mean = np.zeros((IMAGE_STATE_SIZE, len(mean))), np.zeros(IMAGE_STATE_SIZE)
    for index in range(CALIBRATION):
        jacobian[index, index] = 1.0
    for index in range(PITCH, ELEVATION + 1):
        jacobian[index, camera_offset + MOUNT_PITCH + index - PITCH] = 1.0
    jacobian[IMAGE_LENGTH_ERROR, LENGTH_ERROR] = 1.0
    jacobian[IMAGE_WIDTH_ERROR, WIDTH_ERROR] = 1.0
    jacobian[X, camera_offset + MOUNT_X], jacobian[Y, camera_offset + MOUNT_X] = cos, sin
    jacobian[X, camera_offset + MOUNT_Y], jacobian[Y, camera_offset + MOUNT_Y] = -sin, cos
    twist = (*rotate_vector(cos, sin, timing.forward_mps, timing.left_mps), timing.turn_radps)
    for index in range(POSE_SIZE):
        jacobian[index, camera_offset + LATENCY] = -twist[index]
        image_mean[index] = twist[index] * timing.latency_s
    jacobian[YAW, camera_offset + PAN_LATENCY] = -timing.pan_radps
    image_mean[YAW] = timing.pan_offset_rad + timing.pan_radps * timing.pan_latency_s
    for row in range(IMAGE_STATE_SIZE):  # At a fixed heading, g is affine with the entries so far.
        for column in range(len(mean)):
            image_mean[row] += jacobian[row, column] * mean[column]
    jacobian[X, HEADING], jacobian[Y, HEADING] = mean[Y] - image_mean[Y], image_mean[X] - mean[X]

    cross_covariance = multiply_matrices(jacobian, covariance)
    image_covariance = multiply_matrices(jacobian, transpose_matrix(cross_covariance))
    for row in range(IMAGE_STATE_SIZE):
        image_covariance[row, row] += _MIN_VARIANCE
    for row in range(POSE_SIZE):
        for column in range(POSE_SIZE):
            image_covariance[row, column] += jitter_sd_s**2 * twist[row] * twist[column]
    return image_mean, image_covariance, cross_covariance


@kernel("Tuple((f8[::1], f8[:, ::1]))(f8[::1], f8[:, ::1], f8[:, ::1], f8[::1], f8[:, ::1], f8[::1], f8[:, ::1])")
def apply_image_posterior(
    mean: Float64Array,
    covariance: Float64Array,
    cross_covariance: Float64Array,
    prior_mean: Float64Array,
    prior_covariance: Float64Array,
    posterior_mean: Float64Array,
    posterior_covariance: Float64Array,
) -> tuple[Float64Array, Float64Array]:
    """Update x = `mean` and P = `covariance` in place, given G P, the prior (z, S) and the posterior (z', S').

    Return the score u = S^-1 (z' - z) and M = S^-1 (S - S') S^-1. Under a correct model, u has mean zero and covariance
    M. In these terms the update is x += (G P)^T u and P -= (G P)^T M (G P).
    """
    size = len(prior_mean)
    whitening = compute_whitening(prior_covariance)
    information = multiply_matrices(whitening.T, whitening)
    reduction, score = transpose_matrix(posterior_covariance), np.zeros(size)  # A copy of S', which becomes S - S'.
    transport_covariance(reduction, prior_mean[X] - posterior_mean[X], prior_mean[Y] - posterior_mean[Y])
    for row in range(size):
        for column in range(size):
            reduction[row, column] = prior_covariance[row, column] - reduction[row, column]
            score[row] += information[row, column] * (posterior_mean[column] - prior_mean[column])
    score_covariance = multiply_matrices(multiply_matrices(information, reduction), information)
    decrement = multiply_matrices(cross_covariance.T, multiply_matrices(score_covariance, cross_covariance))
    prior_x_m, prior_y_m = mean[X], mean[Y]
    for row in range(len(mean)):
        for index in range(size):
            mean[row] += cross_covariance[index, row] * score[index]
        for column in range(row + 1):  # From one triangle, so that rounding cannot make P asymmetric.
            covariance[row, column] = covariance[column, row] = covariance[row, column] - decrement[row, column]
    transport_covariance(covariance, mean[X] - prior_x_m, mean[Y] - prior_y_m)
    return score, score_covariance
