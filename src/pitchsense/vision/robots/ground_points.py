"""The center of an obstacle on the ground, with its covariance, from its box and its foot pixel.

A box that reaches the image's lower edge may continue below it. The ground point of that edge is then only an upper
bound r_max on the range. The lower bound r_min is the range at which the obstacle touches the observer. The obstacle
is taken to be uniformly distributed over the ground between them, so the density of its range is proportional to r:

    E[r] = 2/3 (r_min^2 + r_min r_max + r_max^2) / (r_min + r_max)        E[r^2] = (r_min^2 + r_max^2) / 2

A box that reaches a side of the image may show only a limb. That adds the variance radius^2 / 2 in each direction.
"""

import cmath
import math
from dataclasses import dataclass

import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.geometry.field_of_view import FOV_X, FOV_Y
from pitchsense.geometry.gaussian2d import NO_POINTS, POINT_COVARIANCE
from pitchsense.geometry.sensor_noise import SensorModel

_EDGE_TOLERANCE = 0.01  # As a fraction of the image's side: a detector's box ends only approximately at the edge.
_CONTACT_RANGE_RADII = 1.5  # Less than two, because the camera is in front of the observer's center.


@dataclass(frozen=True)
class ObstacleProjector:
    sensors: SensorModel  # With the angular noise of foot points.
    radius_m: float
    foot_to_center_m: float

    def make_points(
        self, boxes: Float64Array, foot_offsets_m: AnyArray, image_shape: tuple[int, ...], field_of_view: Float64Array
    ) -> Float64Array:
        """Return a point for each box. `foot_offsets_m` are x + iy on the ground, from the camera to the feet."""
        if not len(boxes):
            return NO_POINTS
        (image_height, image_width), rows = image_shape[:2], []
        for (left, top, width, height, _), offset_m in zip(boxes.tolist(), foot_offsets_m.tolist(), strict=True):
            foot_range_m, bearing_rad = cmath.polar(offset_m)
            range_m, range_variance = foot_range_m + self.foot_to_center_m, 0.0
            if top + height > (1 - _EDGE_TOLERANCE) * image_height:
                range_m, range_variance = _compute_range_moments(_CONTACT_RANGE_RADII * self.radius_m, range_m)
            is_at_side = min(left, image_width - left - width) < _EDGE_TOLERANCE * image_width
            side_variance, cos, sin = is_at_side * self.radius_m**2 / 2, math.cos(bearing_rad), math.sin(bearing_rad)
            covariance = (
                cos * cos * range_variance + side_variance,
                cos * sin * range_variance,
                sin * sin * range_variance + side_variance,
            )
            rows.append(((field_of_view[FOV_X] + range_m * cos, field_of_view[FOV_Y] + range_m * sin), covariance))
        positions_m, covariances = map(np.array, zip(*rows, strict=True))
        points = self.sensors.make_points(positions_m, field_of_view, self.sensors.robot_sd_m)
        points[:, POINT_COVARIANCE] += covariances
        return points


def _compute_range_moments(min_m: float, max_m: float) -> tuple[float, float]:
    """Return the mean and the variance of a range whose density is proportional to it."""
    if max_m <= min_m:
        return max_m, 0.0
    mean_m = 2 / 3 * (min_m**2 + min_m * max_m + max_m**2) / (min_m + max_m)
    return mean_m, max((min_m**2 + max_m**2) / 2 - mean_m**2, 0.0)
