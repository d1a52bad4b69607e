"""The error model of a camera's percepts: the range correction and the covariance of each ground point.

For a measured range m from the camera, at the angle b off its heading and with the camera at the height H:

    range r             m (range_scale + range_scale_per_rad2 b^2) + range_offset_m
    radial variance     f^2 + (range_sd_share r)^2 + (elevation_sd_rad (r^2 + H^2) / H)^2
    tangential variance f^2 + bearing_sd_rad^2 (r^2 + H^2)

f is min_position_sd_m. The elevation term follows from r = H / tan(depression), and is omitted if H is 0. Errors that
all points of an image share, such as camera shake, are states of measurement_model and not part of this covariance.
"""

import math
from functools import cached_property

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.jit import kernel
from pitchsense.common.parameters import Params, declare_number
from pitchsense.geometry.field_of_view import FOV_HEADING, FOV_HEIGHT, FOV_X, FOV_Y
from pitchsense.geometry.gaussian2d import POINT_COV_XY, POINT_SIZE, POINT_VAR_X, POINT_VAR_Y, POINT_X, POINT_Y

# The parameter values that leave ranges as they were measured.
NO_RANGE_CORRECTION = {"sensors.range_scale": 1.0, "sensors.range_scale_per_rad2": 0.0, "sensors.range_offset_m": 0.0}

# Manufacturing tolerances of robots and fields. A few recordings contain too few of either to estimate them.
TOLERANCE_PARAMETERS = (
    "sensors.mount_height_sd_ratio",
    "sensors.mount_position_sd_m",
    "sensors.latency_sd_s",
    "sensors.map_sd_m",
)


class SensorModel(Params):
    max_range_m: float = declare_number(6.0, 0.5, 30, "Percepts at a greater range are dropped.")
    elevation_sd_rad: float = declare_number(0.0025, 0, 0.1, "Deviation of each percept's independent elevation error.")
    bearing_sd_rad: float = declare_number(0.0025, 0, 0.1, "Deviation of each percept's independent bearing error.")
    range_sd_share: float = declare_number(0.0, 0, 0.5, "Deviation of an additional range error, over the range.")
    min_position_sd_m: float = declare_number(
        0.01, 0.0005, 1, "Deviation of an isotropic position error that every percept has, at any range."
    )
    robot_sd_m: float = declare_number(0.06, 0, 1, "Deviation of the additional error in a detected robot's centre.")
    shake_tilt_sd_rad: float = declare_number(
        0.013, 1e-4, 0.1, "Deviation of the camera's pitch and roll noise, which all percepts of an image share."
    )
    shake_yaw_sd_rad: float = declare_number(
        0.013, 1e-4, 0.1, "Deviation of the camera's yaw noise, which all percepts of an image share."
    )
    shake_decay_s: float = declare_number(0.17, 0.001, 60, "Correlation time of the camera's orientation noise.")
    mount_tilt_sd_rad: float = declare_number(0.03, 1e-5, 0.1, "Prior deviation of a camera mount's pitch and roll.")
    mount_yaw_sd_rad: float = declare_number(0.02, 1e-5, 0.1, "Prior deviation of a camera mount's yaw.")
    mount_height_sd_ratio: float = declare_number(
        0.03, 1e-5, 0.2, "Prior deviation of a camera's height, over that height."
    )
    mount_position_sd_m: float = declare_number(
        0.025, 1e-5, 0.2, "Prior deviation of a camera's x and y relative to the robot's centre of rotation."
    )
    latency_sd_s: float = declare_number(0.12, 1e-5, 0.3, "Prior deviation of a camera's latency from its `latency_s`.")
    stamp_jitter_sd_s: float = declare_number(0.01, 0, 0.1, "Deviation of a single image's latency from its camera's.")
    map_sd_m: float = declare_number(
        0.02,
        0.0005,
        0.5,
        "Deviation of painted lines from the field file: a lower bound on a pose's reported deviation.",
    )
    covariance_scale: float = declare_number(
        1.3, 0.5, 20, "Factor from the filter's pose covariance to the reported one, for unmodelled errors."
    )
    range_scale: float = declare_number(1.0, 0.5, 2, "True range over measured range, along the camera's heading.")
    range_scale_per_rad2: float = declare_number(
        0.0, -1, 1, "Added to `range_scale` for each squared radian off the camera's heading."
    )
    range_offset_m: float = declare_number(0.0, -1, 1, "Added to each range after it is scaled.")

    @cached_property
    def shake_variances(self) -> Float64Array:
        """Of pitch, roll and yaw."""
        return np.square([self.shake_tilt_sd_rad, self.shake_tilt_sd_rad, self.shake_yaw_sd_rad])

    @cached_property
    def mount_variances(self) -> Float64Array:
        """Of pitch, roll and yaw."""
        return np.square([self.mount_tilt_sd_rad, self.mount_tilt_sd_rad, self.mount_yaw_sd_rad])

    def add_angular_noise(self, sd_rad: float) -> SensorModel:
        """Return a copy with an additional independent error of `sd_rad` in elevation and bearing."""
        deviations_rad = {
            "elevation_sd_rad": math.hypot(self.elevation_sd_rad, sd_rad),
            "bearing_sd_rad": math.hypot(self.bearing_sd_rad, sd_rad),
        }
        return self.model_copy(update=deviations_rad)

    def make_points(
        self, positions_m: Float64Array, field_of_view: Float64Array, extra_sd_m: float = 0.0
    ) -> Float64Array:
        """Return the measured `positions_m` (N, 2) in the robot frame as points. `extra_sd_m` adds isotropic noise."""
        points = np.empty((len(positions_m), POINT_SIZE))
        angle_model = self.elevation_sd_rad, self.bearing_sd_rad
        range_model = self.range_sd_share, self.range_scale, self.range_scale_per_rad2, self.range_offset_m
        min_variance = self.min_position_sd_m**2 + extra_sd_m**2
        _fill_points(positions_m, field_of_view, angle_model, range_model, min_variance, points)
        return points


@kernel("void(f8[:, :], f8[::1], UniTuple(f8, 2), UniTuple(f8, 4), f8, f8[:, ::1])")
def _fill_points(
    positions_m: Float64Array,
    field_of_view: Float64Array,
    angle_model: tuple[float, float],
    range_model: tuple[float, float, float, float],
    min_variance: float,
    points: Float64Array,
) -> None:
    elevation_sd_rad, bearing_sd_rad = angle_model
    range_sd_share, scale, scale_per_rad2, offset_m = range_model
    height_m = field_of_view[FOV_HEIGHT]
    for row in range(len(positions_m)):
        dx, dy = positions_m[row, POINT_X] - field_of_view[FOV_X], positions_m[row, POINT_Y] - field_of_view[FOV_Y]
        bearing_rad = math.atan2(dy, dx)
        off_axis_rad = (bearing_rad - field_of_view[FOV_HEADING] + math.pi) % math.tau - math.pi
        range_m = math.hypot(dx, dy) * (scale + scale_per_rad2 * off_axis_rad * off_axis_rad) + offset_m
        slant_range_m2 = range_m * range_m + height_m * height_m
        radial_variance = min_variance + (range_sd_share * range_m) ** 2
        if height_m > 0:
            radial_variance += (elevation_sd_rad * slant_range_m2 / height_m) ** 2
        tangential_variance = min_variance + bearing_sd_rad * bearing_sd_rad * slant_range_m2
        cos, sin = math.cos(bearing_rad), math.sin(bearing_rad)
        points[row, POINT_X] = field_of_view[FOV_X] + range_m * cos
        points[row, POINT_Y] = field_of_view[FOV_Y] + range_m * sin
        points[row, POINT_VAR_X] = cos * cos * radial_variance + sin * sin * tangential_variance
        points[row, POINT_COV_XY] = cos * sin * (radial_variance - tangential_variance)
        points[row, POINT_VAR_Y] = sin * sin * radial_variance + cos * cos * tangential_variance
