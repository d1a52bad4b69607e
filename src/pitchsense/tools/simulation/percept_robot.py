"""A robot that walks between random waypoints and outputs percepts without rendering.

Its errors follow the models that the localizers assume, with the values of its own parameters, so a consistent filter
must be consistent on it. N(m, v) has variance v, and ground positions p are complex, relative to the camera.

    motion       true step = commanded step + N(0, OdometryModel.compute_variances)
    odometry     for a commanded distance d and turn a in time dt, it reports d / k_d and (a - b d - w dt) / k_a,
                 where the scale factors k and the drifts b and w are sampled once from their priors
    orientation  (pitch, roll, yaw) = mount error + e. The mount error is sampled once. e is a first-order Gauss-Markov
                 process: e' = N(r e, (1 - r^2) shake_variances), with r = exp(-dt / shake_decay_s)
    tilt         p' = h (p - h c) / (h + Re(p conj(c))), with c = pitch + i roll and camera height h: the homography of
                 the ground plane under a small rotation
    each point   depression angle = atan(h / |p'|) + N(0, elevation_sd_rad^2)
                 bearing = arg(p') - yaw + N(0, bearing_sd_rad^2) / cos(depression angle)
                 then N(0, min_position_sd_m^2) is added to x and to y
    clutter      a Poisson number of false points, uniform in range and bearing within the field of view
"""

import cmath
import math
from collections.abc import Iterator, Sequence

import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.config.robot import RobotConfig
from pitchsense.geometry.field_model import Field
from pitchsense.geometry.field_of_view import FOV_HEADING
from pitchsense.geometry.gaussian2d import NO_POINTS
from pitchsense.geometry.pose2 import Pose2, wrap_angle
from pitchsense.tools.simulation.match import get_position
from pitchsense.types.percepts import FieldPercepts
from pitchsense.types.sensors import Odometry
from pitchsense.types.stamped import NS_PER_S, Stamped

# All constants were chosen by hand.
FRAME_PERIOD_NS = NS_PER_S // 15
_HEIGHT_M, _HALF_ANGLE_RAD, _MIN_RANGE_M, _MAX_RANGE_M = 0.5, math.radians(30), 0.3, 4.2
NOMINAL_FIELD_OF_VIEW = np.array([0, 0, _HEIGHT_M, 0, _HALF_ANGLE_RAD, _MIN_RANGE_M, _MAX_RANGE_M])
_LINE_SAMPLE_COUNT = 600  # Points sampled on all lines of the field for each frame, before the visibility test.
_MAX_LINE_POINTS, _MEAN_LINE_CLUTTER_COUNT = 14, 1.0  # Per frame.
_SPEED_MPS, _MAX_YAW_RATE_RADPS, _WAYPOINT_TOLERANCE_M = 0.2, 0.5, 0.5
_PAN_AMPLITUDE_RAD, _PAN_PERIOD_S = 0.9, 5.0


class SimulatedRobot:
    def __init__(self, field: Field, config: RobotConfig, rng: np.random.Generator, clutter_factor: float = 1) -> None:
        self._mean_line_clutter_count = clutter_factor * _MEAN_LINE_CLUTTER_COUNT
        self._field, self._sensors, self._odometry, self._rng = field, config.sensors, config.odometry, rng
        self.pose, self.odom_from_robot, self.stamp_ns = self.sample_pose(), Pose2(), 0
        # For each true line point of the last frame, its index in Field.strokes.
        self.observed_stroke_indices = np.empty(0, int)
        self._waypoint = self.sample_pose()
        self._mount_error_rad = rng.normal(0, np.sqrt(self._sensors.mount_variances))
        self._orientation_noise_rad = np.zeros(3)
        model = self._odometry
        scale_errors = rng.normal(1, (model.distance_scale_sd, model.turn_scale_sd))
        self._distance_scale, self._turn_scale = scale_errors * (model.distance_scale, model.turn_scale)
        self._drifts = rng.normal(0, (model.drift_sd_radpm, model.drift_sd_radps))
        self._stroke_starts, self._stroke_ends = (field.strokes @ np.array([1, 1j])).T
        lengths_m = np.abs(self._stroke_ends - self._stroke_starts)
        self._stroke_probabilities = lengths_m / lengths_m.sum()

    def sample_pose(self) -> Pose2:
        """Return a pose sampled uniformly on the field."""
        return Pose2(*(self._rng.uniform(-1, 1, 3) * (*self._field.half_size_m, math.pi)).tolist())

    def generate_inputs(self, frame_count: int, has_vision: bool = True) -> Iterator[Stamped]:
        for _ in range(frame_count):
            self.advance_frame()
            yield Odometry(self.stamp_ns, self.odom_from_robot)
            if has_vision:
                yield self.observe_lines()

    def advance_frame(self) -> None:
        """Advance the pose, the odometry and the orientation noise by FRAME_PERIOD_NS."""
        self.stamp_ns, elapsed_s = self.stamp_ns + FRAME_PERIOD_NS, FRAME_PERIOD_NS / NS_PER_S
        robot_from_waypoint = self.pose.inverse() @ self._waypoint
        if math.hypot(robot_from_waypoint.x_m, robot_from_waypoint.y_m) < _WAYPOINT_TOLERANCE_M:
            self._waypoint = self.sample_pose()
        bearing_rad = math.atan2(robot_from_waypoint.y_m, robot_from_waypoint.x_m)
        turn_rad = min(max(bearing_rad, -_MAX_YAW_RATE_RADPS), _MAX_YAW_RATE_RADPS) * elapsed_s
        step = Pose2(_SPEED_MPS * elapsed_s * max(math.cos(bearing_rad), 0), 0, turn_rad)
        self.pose @= Pose2(*self._rng.normal(step, np.sqrt(self._odometry.compute_variances(step, elapsed_s))).tolist())
        drift_rad = self._drifts @ (step.x_m, elapsed_s)
        self.odom_from_robot @= Pose2(step.x_m / self._distance_scale, 0, (turn_rad - drift_rad) / self._turn_scale)
        decay_factor = math.exp(-elapsed_s / self._sensors.shake_decay_s)
        self._orientation_noise_rad = self._rng.normal(
            decay_factor * self._orientation_noise_rad, np.sqrt((1 - decay_factor**2) * self._sensors.shake_variances)
        )

    def observe_lines(self) -> FieldPercepts:
        stroke_indices = self._rng.choice(len(self._stroke_starts), _LINE_SAMPLE_COUNT, p=self._stroke_probabilities)
        starts, ends = self._stroke_starts[stroke_indices], self._stroke_ends[stroke_indices]
        samples = starts + (ends - starts) * self._rng.random(_LINE_SAMPLE_COUNT)
        in_camera, is_visible = self._transform_to_camera(samples)
        self.observed_stroke_indices = stroke_indices[is_visible][:_MAX_LINE_POINTS]
        lines = self._make_points(in_camera[is_visible][:_MAX_LINE_POINTS], self._mean_line_clutter_count)
        return FieldPercepts(self.stamp_ns, "camera", self._field_of_view, lines, NO_POINTS, NO_POINTS)

    def observe_objects(
        self, positions: Sequence[complex] | AnyArray, mean_clutter_count: float, are_robots: bool = False
    ) -> Float64Array:
        """Return points in the robot frame for those of the field `positions` that are visible, plus clutter."""
        in_camera, is_visible = self._transform_to_camera(np.asarray(positions))
        return self._make_points(in_camera[is_visible], mean_clutter_count, self._sensors.robot_sd_m * are_robots)

    @property
    def _pan_rad(self) -> float:
        return _PAN_AMPLITUDE_RAD * math.sin(math.tau * self.stamp_ns / NS_PER_S / _PAN_PERIOD_S)

    @property
    def _field_of_view(self) -> Float64Array:
        field_of_view = NOMINAL_FIELD_OF_VIEW.copy()
        field_of_view[FOV_HEADING] = self._pan_rad
        return field_of_view

    def _transform_to_camera(self, positions: AnyArray) -> tuple[AnyArray, AnyArray]:
        """Return the field `positions` relative to the camera's position and yaw, and a mask of the visible ones."""
        yaw_rad = wrap_angle(self.pose.heading_rad + self._pan_rad)
        in_camera = (positions - get_position(self.pose)) * cmath.exp(-1j * yaw_rad)
        ranges_m = np.abs(in_camera)
        is_in_range = (ranges_m > _MIN_RANGE_M) & (ranges_m < _MAX_RANGE_M)
        return in_camera, is_in_range & (np.abs(np.angle(in_camera)) < _HALF_ANGLE_RAD)

    def _make_points(self, in_camera: AnyArray, mean_clutter_count: float, extra_sd_m: float = 0.0) -> Float64Array:
        """Add noise and clutter. `extra_sd_m` enlarges only the stated covariance."""
        clutter_count = self._rng.poisson(mean_clutter_count)
        clutter_ranges_m = self._rng.uniform(_MIN_RANGE_M, _MAX_RANGE_M, clutter_count)
        clutter = clutter_ranges_m * np.exp(1j * _HALF_ANGLE_RAD * self._rng.uniform(-1, 1, clutter_count))
        in_robot = np.concatenate((self._add_measurement_noise(in_camera), clutter)) * cmath.exp(1j * self._pan_rad)
        positions_m: AnyArray = np.column_stack((in_robot.real, in_robot.imag))
        return self._sensors.make_points(positions_m, self._field_of_view, extra_sd_m)

    def _add_measurement_noise(self, in_camera: AnyArray) -> AnyArray:
        sensors = self._sensors
        pitch_rad, roll_rad, yaw_rad = self._mount_error_rad + self._orientation_noise_rad
        elevation_noise, bearing_noise, x_noise, y_noise = self._rng.normal(size=(4, len(in_camera)))
        tilt = complex(pitch_rad, roll_rad)
        tilted = _HEIGHT_M * (in_camera - _HEIGHT_M * tilt) / (_HEIGHT_M + (in_camera * tilt.conjugate()).real)
        depressions_rad = np.arctan2(_HEIGHT_M, np.abs(tilted)) + sensors.elevation_sd_rad * elevation_noise
        bearings_rad = np.angle(tilted) - yaw_rad + sensors.bearing_sd_rad * bearing_noise / np.cos(depressions_rad)
        measured: AnyArray = _HEIGHT_M / np.tan(depressions_rad) * np.exp(1j * bearings_rad)
        measured += sensors.min_position_sd_m * (x_noise + 1j * y_noise)
        return measured
