"""A ball's position on the ground, from its position in the image and from its apparent size.

Both measure the depression angle a of the ray to the ball's center. They are fused as angles, in which their errors are
nearly Gaussian. For a camera at the height h and a ball of the radius R, whose center lies d = h - R below the camera:

    ray        a_r = atan2(-z, hypot(x, y)) for the ray (x, y, z), with the variance V_r from the error of the center
    size       a_s = asin(d sin(b) / R) for the angular radius b, with the variance V_s = (tan(a) sd_radius / radius)^2
    residual   e = a_s - a_r, with the variance V_e = V_s + V_r + V_o
    fusion     a = a_r + w e,  w = (V_r + k V_o) / max(V_e, e^2 / _GATE)
    range      r = d / tan(a), with the sensitivity J = |dr/da| = d / sin(a)^2
    variance   J^2 ((1 - w)^2 V_r + w^2 V_s + max(e^2 - _GATE V_e, 0) / 4) + V_o max((T - A)^2, T^2 - A^2)

V_o is the variance of the camera's tilt noise, which affects a_r but not a_s, and k is the fraction of it that the
localizer does not remove. With k = 1 and e inside the gate, w is the minimum-variance weight.

Outside the gate, either the ball is airborne or its radius is wrong, and one image cannot tell which. Then w falls, and
the variance grows with the excess.

The last term concerns later stages, which correct every point for the estimated tilt as if it lay on the ground. They
assume the sensitivity A = r^2 / h + h, where the ball has T = (1 - w) J. The variance that they miss is (T - A)^2 V_o
if the tilt is known and (T^2 - A^2) V_o if it is not; the larger of the two is added.
"""

import math

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.geometry.field_of_view import FOV_HEIGHT
from pitchsense.geometry.gaussian2d import NO_POINTS, POINT_COVARIANCE
from pitchsense.geometry.ground_projection import CameraGeometry
from pitchsense.geometry.sensor_noise import SensorModel
from pitchsense.types.percepts import CIRCLE_RADIUS
from pitchsense.vision.common.boxes import CIRCLE_CENTER

# Chosen by hand. The tests check the resulting covariances against rendered balls.
_RADIUS_SD_PX = 0.3
_CENTER_SD_RADII = 0.06
_GATE = 9.0  # The squared Mahalanobis distance within which the two angles are consistent: three deviations.
_MIN_HEIGHT_DIFFERENCE_M = 1e-3  # Keeps d positive for a camera below the ball's center.
_MAX_SINE = 0.99  # Keeps a_s defined, and tan(a_s) finite, for a circle that is too large.


def estimate_ball_positions(
    circles: Float64Array,
    radius_m: float,
    geometry: CameraGeometry,
    field_of_view: Float64Array,
    sensors: SensorModel,
    radius_relative_sd: float,
    residual_variance_ratio: float,
) -> Float64Array:
    """Return a point with covariance, in the robot frame, for each circle within the sensor model's maximum range.

    `radius_relative_sd` is the part of sd_radius / radius that does not depend on the radius;
    `residual_variance_ratio` is k.
    """
    if not len(circles):
        return NO_POINTS
    rays, scales_px_per_rad = geometry.intrinsics.compute_rays_and_scales(circles[:, CIRCLE_CENTER])
    rays = rays @ geometry.robot_from_camera[:3, :3].T
    height_m = field_of_view.item(FOV_HEIGHT)
    height_difference_m = max(height_m - radius_m, _MIN_HEIGHT_DIFFERENCE_M)
    elevation_variance, tilt_variance = sensors.elevation_sd_rad**2, sensors.shake_tilt_sd_rad**2
    rows = []
    for (x, y, z), radius_px, px_per_rad in zip(
        rays.tolist(), circles[:, CIRCLE_RADIUS].tolist(), scales_px_per_rad.tolist(), strict=True
    ):
        ray_angle = math.atan2(-z, math.hypot(x, y))
        ray_variance = elevation_variance + (_CENTER_SD_RADII * radius_px / px_per_rad) ** 2
        angular_radius = math.atan(radius_px / px_per_rad)
        size_angle = math.asin(min(height_difference_m * math.sin(angular_radius) / radius_m, _MAX_SINE))
        relative_sd = radius_relative_sd + _RADIUS_SD_PX / max(radius_px, 1)
        size_variance = math.tan(max(size_angle, ray_angle)) ** 2 * relative_sd**2
        residual, residual_variance = size_angle - ray_angle, size_variance + ray_variance + tilt_variance
        inflated_variance = max(residual_variance, residual * residual / _GATE)
        size_weight = (ray_variance + residual_variance_ratio * tilt_variance) / inflated_variance
        ray_weight, angle = 1 - size_weight, ray_angle + size_weight * residual
        if math.sin(angle) * sensors.max_range_m <= height_difference_m:
            continue
        range_m, m_per_rad = height_difference_m / math.tan(angle), height_difference_m / math.sin(angle) ** 2
        outlier_variance = max(residual * residual - _GATE * residual_variance, 0) / 4
        variance = m_per_rad**2 * (ray_weight**2 * ray_variance + size_weight**2 * size_variance + outlier_variance)
        true_m_per_rad, assumed_m_per_rad = ray_weight * m_per_rad, range_m**2 / height_m + height_m
        variance += tilt_variance * max(
            (true_m_per_rad - assumed_m_per_rad) ** 2, true_m_per_rad**2 - assumed_m_per_rad**2
        )
        extra_variance = max(variance - assumed_m_per_rad**2 * elevation_variance, 0)  # The sensor model adds the rest.
        bearing = math.atan2(y, x)
        rows.append((range_m, math.cos(bearing), math.sin(bearing), extra_variance))
    ranges_m, cos, sin, extra_variances = np.reshape(rows, (-1, 4)).T
    positions_m = geometry.position_m[:2] + np.column_stack((ranges_m * cos, ranges_m * sin))
    points = sensors.make_points(positions_m, field_of_view, _CENTER_SD_RADII * radius_m)
    points[:, POINT_COVARIANCE] += (extra_variances * (cos * cos, cos * sin, sin * sin)).T
    return points
