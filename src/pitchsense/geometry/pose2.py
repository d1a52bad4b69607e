"""Poses in the plane: the group SE(2). `a_from_b` takes coordinates in frame b to frame a."""

import math
from typing import NamedTuple

# The weight of heading in a distance between poses. A rotation by one radian displaces an object at this range, which
# is typical of those in view, by as many metres. Chosen by hand.
HEADING_WEIGHT_M_PER_RAD = 2.0


def wrap_angle(angle_rad: float) -> float:
    """Return the equivalent angle in [-pi, pi]."""
    return math.remainder(angle_rad, math.tau)


class Pose2(NamedTuple):
    """The transform p -> R(heading) p + (x, y). `a_from_b @ b_from_c` is `a_from_c`."""

    x_m: float = 0.0
    y_m: float = 0.0
    heading_rad: float = 0.0

    def __matmul__(self, other: Pose2) -> Pose2:
        cos, sin = math.cos(self.heading_rad), math.sin(self.heading_rad)
        return Pose2(
            self.x_m + cos * other.x_m - sin * other.y_m,
            self.y_m + sin * other.x_m + cos * other.y_m,
            wrap_angle(self.heading_rad + other.heading_rad),
        )

    def inverse(self) -> Pose2:
        cos, sin = math.cos(self.heading_rad), math.sin(self.heading_rad)
        return Pose2(-cos * self.x_m - sin * self.y_m, sin * self.x_m - cos * self.y_m, -self.heading_rad)

    def propagate_by_odometry(self, start_odometry: Pose2, end_odometry: Pose2) -> Pose2:
        """Return this pose after the motion that takes `start_odometry` to `end_odometry`."""
        return self @ start_odometry.inverse() @ end_odometry

    def get_mirror_pose(self) -> Pose2:
        """Return this pose rotated by pi about the origin. A symmetric field looks the same from both."""
        return Pose2(-self.x_m, -self.y_m, wrap_angle(self.heading_rad + math.pi))

    def interpolate_to(self, other: Pose2, alpha: float) -> Pose2:
        """Interpolate linearly from this pose at `alpha` 0 to `other` at 1. A larger `alpha` extrapolates."""
        return Pose2(
            self.x_m + alpha * (other.x_m - self.x_m),
            self.y_m + alpha * (other.y_m - self.y_m),
            wrap_angle(self.heading_rad + alpha * wrap_angle(other.heading_rad - self.heading_rad)),
        )

    def compute_distance_m(self, other: Pose2) -> float:
        """Return the Euclidean distance over x, y and the heading weighted by HEADING_WEIGHT_M_PER_RAD."""
        heading_distance_m = HEADING_WEIGHT_M_PER_RAD * wrap_angle(self.heading_rad - other.heading_rad)
        return math.hypot(self.x_m - other.x_m, self.y_m - other.y_m, heading_distance_m)
