"""The earliest point of the ball's path that a robot can reach.

A robot turns towards a point and then walks straight to it, each at a constant rate, until it touches the ball.
"""

import math

from pitchsense.common.array_types import Float64Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.types.world_items import PATH_TIME_S, PATH_X, PATH_Y

_STEPS_PER_ROW = 4  # A fast ball may pass a robot between two rows of the path.

# Speed (m/s), turn rate (rad/s), and the distance between the centres of a robot and a ball in contact (m).
type Mobility = tuple[float, float, float]


@inline_kernel
def _compute_travel_time(pose: tuple[float, float, float], mobility: Mobility, x_m: float, y_m: float) -> float:
    robot_x_m, robot_y_m, heading_rad = pose
    speed_mps, turn_rate_radps, contact_distance_m = mobility
    dx, dy = x_m - robot_x_m, y_m - robot_y_m
    turn_rad = abs((math.atan2(dy, dx) - heading_rad + math.pi) % math.tau - math.pi)
    return turn_rad / turn_rate_radps + max(math.hypot(dx, dy) - contact_distance_m, 0.0) / speed_mps


@kernel("UniTuple(f8, 3)(f8[:, ::1], UniTuple(f8, 3), UniTuple(f8, 3), f8)")
def find_interception(
    path: Float64Array, pose: tuple[float, float, float], mobility: Mobility, delay_s: float
) -> tuple[float, float, float]:
    """Return the time, x and y, for a robot that starts after `delay_s`. `path` and `pose` are in one frame."""
    time_s, x_m, y_m = path[0, PATH_TIME_S], path[0, PATH_X], path[0, PATH_Y]
    lateness_s = delay_s + _compute_travel_time(pose, mobility, x_m, y_m) - time_s
    for index in range(1, len(path)):
        step_s = (path[index, PATH_TIME_S] - time_s) / _STEPS_PER_ROW
        dx, dy = (path[index, PATH_X] - x_m) / _STEPS_PER_ROW, (path[index, PATH_Y] - y_m) / _STEPS_PER_ROW
        for _ in range(_STEPS_PER_ROW):
            next_lateness_s = delay_s + _compute_travel_time(pose, mobility, x_m + dx, y_m + dy) - time_s - step_s
            if next_lateness_s < 0:
                alpha = lateness_s / (lateness_s - next_lateness_s)
                return time_s + alpha * step_s, x_m + alpha * dx, y_m + alpha * dy
            time_s, x_m, y_m, lateness_s = time_s + step_s, x_m + dx, y_m + dy, next_lateness_s
    return time_s + lateness_s, x_m, y_m
