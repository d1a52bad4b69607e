"""The function h(state, p) that takes a ground point p from the robot frame to the field frame, and its Jacobian.

The *measurement state* is the robot's pose when an image was taken, then that image's camera errors:

    PITCH, ROLL, YAW   orientation errors. Positive pitch is up, and positive roll raises the left side
    HEIGHT_SCALE       s, the logarithm of the camera's true height over its reported height H
    ELEVATION          e, the part of the pitch that is the same elevation error at every bearing, as from a lens model
                       or a mirror

Let d be p relative to the camera, along its forward and left axes, at the bearing b. Tilting the ray (d, -H) to first
order and intersecting it with the ground again gives

    t  = (pitch + e (cos b - 1), roll + e sin b)
    d' = exp(s) (d + H t) H / (H - t . d)
    h  = (the camera's position in the field) + R(heading + pan + yaw) d'

Where ranges do not come from the ground plane, H is 0 and d' = (1 + pitch + roll b) d: pitch is the relative range
error and roll is its slope across the image. s and e then have no effect.

The Jacobian J = dh / dstate is exact at zero tilt, and is evaluated at h. A point's covariance in the field frame is
G R G^T + J P J^T, for its own covariance R and the state's P. G rotates and scales R with the point's ray.
"""

import math

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.geometry.field_of_view import FOV_FAR, FOV_HEADING, FOV_HEIGHT, FOV_NEAR, FOV_X, FOV_Y
from pitchsense.geometry.gaussian2d import (
    POINT_COV_XY,
    POINT_VAR_X,
    POINT_VAR_Y,
    POINT_X,
    POINT_Y,
    compute_unit_vector,
    rotate_covariance,
    rotate_vector,
)

X, Y, HEADING, PITCH, ROLL, YAW, HEIGHT_SCALE, ELEVATION, MEASUREMENT_STATE_SIZE = range(9)
POSE_SIZE = 3
# The lower bound on (H - t . d) / H. It keeps a tilted ray below the horizon: a range grows at most fivefold.
_MIN_RAY_DESCENT_RATIO = 0.2
_MIN_RANGE_M = 1e-9  # Avoids a division by zero under the camera.


@inline_kernel
def _correct_camera_errors(
    state: Float64Array, field_of_view: Float64Array, forward: float, left: float
) -> tuple[float, float, float, float]:
    """Return d' for d = (`forward`, `left`), then the scale factors on lengths across and along the ray."""
    height, pitch, roll = field_of_view[FOV_HEIGHT], state[PITCH], state[ROLL]
    if height <= 0:
        scale = 1 + pitch + roll * math.atan2(left, forward)
        return scale * forward, scale * left, scale, scale
    cos, sin = compute_unit_vector(forward, left)
    pitch, roll = pitch + state[ELEVATION] * (cos - 1), roll + state[ELEVATION] * sin
    tilt_scale = height / max(height - pitch * forward - roll * left, _MIN_RAY_DESCENT_RATIO * height)
    scale = tilt_scale * math.exp(state[HEIGHT_SCALE])
    return scale * (forward + height * pitch), scale * (left + height * roll), scale, scale * tilt_scale


@inline_kernel
def compute_camera_pose(state: Float64Array, field_of_view: Float64Array) -> tuple[float, float, float, float]:
    """Return the camera's x and y in the field frame, and the cosine and sine of its heading."""
    x, y = rotate_vector(math.cos(state[HEADING]), math.sin(state[HEADING]), field_of_view[FOV_X], field_of_view[FOV_Y])
    heading = state[HEADING] + field_of_view[FOV_HEADING] + state[YAW]
    return state[X] + x, state[Y] + y, math.cos(heading), math.sin(heading)


@inline_kernel
def fill_jacobian(
    state: Float64Array, height: float, camera_pose: tuple[float, ...], x: float, y: float, jacobian: Float64Array
) -> None:
    """Fill `jacobian` (2, MEASUREMENT_STATE_SIZE) for the point whose field position is (x, y)."""
    camera_x, camera_y, cos, sin = camera_pose
    dx, dy = x - camera_x, y - camera_y
    forward, left = rotate_vector(cos, -sin, dx, dy)
    jacobian[X, X], jacobian[Y, X], jacobian[X, Y], jacobian[Y, Y] = 1.0, 0.0, 0.0, 1.0
    jacobian[X, HEADING], jacobian[Y, HEADING] = state[Y] - y, x - state[X]
    jacobian[X, YAW], jacobian[Y, YAW] = -dy, dx
    # Each gain is the relative change of the range for a unit change of that state.
    if height > 0:
        height, range_m = height * math.exp(state[HEIGHT_SCALE]), math.sqrt(dx * dx + dy * dy) + _MIN_RANGE_M
        pitch_gain, roll_gain = forward / height, left / height
        height_gain, elevation_gain = 1.0, range_m / height + height / range_m
    else:
        pitch_gain, roll_gain, height_gain, elevation_gain = 1.0, math.atan2(left, forward), 0.0, 1.0
    jacobian[X, PITCH], jacobian[Y, PITCH] = dx * pitch_gain + height * cos, dy * pitch_gain + height * sin
    jacobian[X, ROLL], jacobian[Y, ROLL] = dx * roll_gain - height * sin, dy * roll_gain + height * cos
    jacobian[X, HEIGHT_SCALE], jacobian[Y, HEIGHT_SCALE] = dx * height_gain, dy * height_gain
    jacobian[X, ELEVATION] = dx * elevation_gain - jacobian[X, PITCH]
    jacobian[Y, ELEVATION] = dy * elevation_gain - jacobian[Y, PITCH]


@kernel("void(f8[::1], f8[::1], f8[:, ::1], f8[:, ::1], f8[:, :, ::1])")
def fill_points_in_field(
    state: Float64Array,
    field_of_view: Float64Array,
    in_robot: Float64Array,
    in_field: Float64Array,
    jacobians: Float64Array,
) -> None:
    """For each point of `in_robot`, write h and G R G^T to `in_field`, and J to `jacobians`."""
    camera_pose = compute_camera_pose(state, field_of_view)
    camera_x, camera_y, camera_cos, camera_sin = camera_pose
    pan_cos, pan_sin = math.cos(field_of_view[FOV_HEADING]), math.sin(field_of_view[FOV_HEADING])
    for row in range(len(in_robot)):
        dx, dy = in_robot[row, POINT_X] - field_of_view[FOV_X], in_robot[row, POINT_Y] - field_of_view[FOV_Y]
        forward, left = rotate_vector(pan_cos, -pan_sin, dx, dy)
        forward, left, across, along = _correct_camera_errors(state, field_of_view, forward, left)
        x, y = rotate_vector(camera_cos, camera_sin, forward, left)
        xx, xy, yy = in_robot[row, POINT_VAR_X], in_robot[row, POINT_COV_XY], in_robot[row, POINT_VAR_Y]
        cos, sin = compute_unit_vector(dx, dy)
        xx, xy, yy = rotate_covariance(cos, -sin, xx, xy, yy)
        cos, sin = compute_unit_vector(x, y)
        xx, xy, yy = rotate_covariance(cos, sin, along * along * xx, along * across * xy, across * across * yy)
        x, y = camera_x + x, camera_y + y
        in_field[row, POINT_X], in_field[row, POINT_Y] = x, y
        in_field[row, POINT_VAR_X], in_field[row, POINT_COV_XY], in_field[row, POINT_VAR_Y] = xx, xy, yy
        fill_jacobian(state, field_of_view[FOV_HEIGHT], camera_pose, x, y, jacobians[row])


@kernel("void(f8[:, :, ::1], f8[:, ::1], f8[:, ::1])")
def add_state_covariance(jacobians: Float64Array, covariance: Float64Array, in_field: Float64Array) -> None:
    """Add J P J^T to the covariance of each point of `in_field`, where P is `covariance`."""
    size = len(covariance)
    for row in range(len(in_field)):
        xx, xy, yy = 0.0, 0.0, 0.0
        for i in range(size):
            x, y = 0.0, 0.0  # Row i of P J^T.
            for j in range(size):
                x += covariance[i, j] * jacobians[row, X, j]
                y += covariance[i, j] * jacobians[row, Y, j]
            xx, xy, yy = xx + jacobians[row, X, i] * x, xy + jacobians[row, X, i] * y, yy + jacobians[row, Y, i] * y
        in_field[row, POINT_VAR_X] += xx
        in_field[row, POINT_COV_XY] += xy
        in_field[row, POINT_VAR_Y] += yy


def transform_points_to_field(
    state: Float64Array, covariance: Float64Array, field_of_view: Float64Array, in_robot: Float64Array
) -> Float64Array:
    """Return the points in the field frame, with the covariance G R G^T + J P J^T. Further columns are copied."""
    in_field, jacobians = in_robot.copy(), np.empty((len(in_robot), 2, MEASUREMENT_STATE_SIZE))
    fill_points_in_field(state, field_of_view, in_robot, in_field, jacobians)
    add_state_covariance(jacobians, covariance, in_field)
    return in_field


@kernel("f8[::1](f8[::1], f8[::1])")
def correct_field_of_view(state: Float64Array, field_of_view: Float64Array) -> Float64Array:
    """Return the part of `field_of_view` that is still visible under the camera errors in `state`."""
    near_m, far_m = field_of_view[FOV_NEAR], field_of_view[FOV_FAR]
    corrected_near_m, _, _, _ = _correct_camera_errors(state, field_of_view, near_m, 0.0)
    corrected_far_m, _, _, _ = _correct_camera_errors(state, field_of_view, far_m, 0.0)
    corrected = field_of_view.copy()
    corrected[FOV_NEAR] = max(corrected_near_m, near_m)
    corrected[FOV_FAR] = min(corrected_far_m, far_m) if far_m else 0.0
    return corrected
