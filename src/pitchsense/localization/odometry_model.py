"""The parameters of odometry: its known systematic errors, the priors of its unknown ones, and its noise."""

import math

from pitchsense.common.parameters import Params, declare_number
from pitchsense.geometry.pose2 import Pose2

MAX_REST_MOTION = 1e-9  # Metres plus radians in a step. Below it, odometry reads rest up to rounding error.


class OdometryModel(Params):
    lag_s: float = declare_number(0.0, 0, 1, "Delay from the motion that odometry reports to the robot's true motion.")
    distance_scale: float = declare_number(1.0, 0.5, 2, "True distance over reported distance.")
    turn_scale: float = declare_number(1.0, 0.5, 2, "True rotation over reported rotation.")
    sideways_scale: float = declare_number(1.0, 0.5, 2, "A further factor on distance_scale for sideways motion.")
    drift_radpm: float = declare_number(0.0, -1, 1, "Unreported counterclockwise rotation per metre travelled.")
    drift_radps: float = declare_number(
        0.0, -1, 1, "Unreported counterclockwise rotation per second, except while odometry reads rest."
    )
    distance_scale_sd: float = declare_number(
        0.1, 1e-4, 0.5, "Prior standard deviation of one robot's error in distance_scale, which is estimated online."
    )
    turn_scale_sd: float = declare_number(
        0.08, 1e-4, 0.5, "Prior standard deviation of one robot's error in turn_scale, which is estimated online."
    )
    drift_sd_radpm: float = declare_number(
        0.03, 1e-5, 0.5, "Prior standard deviation of one robot's error in drift_radpm, which is estimated online."
    )
    drift_sd_radps: float = declare_number(
        0.03, 1e-6, 0.1, "Prior standard deviation of one robot's error in drift_radps, which is estimated online."
    )
    position_var_per_m: float = declare_number(0.002, 1e-7, 1, "Position variance (m^2) added per metre travelled.")
    position_var_per_s: float = declare_number(0.00005, 1e-8, 1, "Position variance (m^2) added per second.")
    lateral_variance_ratio: float = declare_number(
        1.0, 0.01, 10, "Sideways over forward position variance. It is small for wheels that do not slip."
    )
    heading_var_per_rad: float = declare_number(0.002, 1e-7, 1, "Heading variance (rad^2) added per radian turned.")
    heading_var_per_m: float = declare_number(0.001, 1e-7, 1, "Heading variance (rad^2) added per metre travelled.")
    heading_var_per_s: float = declare_number(0.0001, 1e-8, 1, "Heading variance (rad^2) added per second.")
    max_turn_radps: float = declare_number(8.0, 0.1, 50, "A faster rotation is rejected as a jump of odometry.")
    data_timeout_s: float = declare_number(
        1.0, 0.2, 60, "After this time with neither odometry nor images the state is LOST: the robot may be elsewhere."
    )

    def compute_variances(self, step: Pose2, elapsed_s: float) -> tuple[float, float, float]:
        """Return the forward, sideways and heading variances of `step`.

        They are linear in distance, rotation and time, so their sum over a path does not depend on the frame rate.
        """
        distance_m, elapsed_s = math.hypot(step.x_m, step.y_m), abs(elapsed_s)
        forward = self.position_var_per_m * distance_m + self.position_var_per_s * elapsed_s
        heading = self.heading_var_per_rad * abs(step.heading_rad) + self.heading_var_per_m * distance_m
        return forward, self.lateral_variance_ratio * forward, heading + self.heading_var_per_s * elapsed_s
