"""The planner of World.gaze and World.ball_search_position.

Gains are in metres of expected error, and gain rates in metres per second; pan_selection defines both. Outside TRACKING
no position in the field frame has a bearing, and the pan depends only on `own_ball` and on when each bearing was last
seen. The weights were chosen in simulated matches, on other seeds than those that the benchmarks report.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.jit import get_python_function
from pitchsense.common.parameters import Params, declare_number
from pitchsense.geometry.field_model import Field
from pitchsense.geometry.field_of_view import (
    FOV_FAR,
    FOV_HALF_ANGLE,
    FOV_HEADING,
    FOV_HEIGHT,
    FOV_NEAR,
    NO_FIELD_OF_VIEW,
)
from pitchsense.geometry.gaussian2d import POINT_POSITION
from pitchsense.team.gaze.ball_search import select_search_position
from pitchsense.team.gaze.bearing_values import (
    TARGET_SIZE,
    add_field_values,
    compute_cell_information,
    make_age_values,
    mark_bearings_observed,
)
from pitchsense.team.gaze.pan_selection import BIN_COUNT, GAIN, GAIN_RATE, find_bin, select_pan
from pitchsense.team.gaze.search_grid import BALL_LAYER, SearchGrid
from pitchsense.types.estimates import BallBelief, OpponentTracks, PoseBelief, PoseState, Track, World
from pitchsense.types.game import GameParams
from pitchsense.types.percepts import FieldPercepts
from pitchsense.types.stamped import NS_PER_S
from pitchsense.types.team import TrustedReport

_PLANNING_PERIOD_S = 0.06  # A faster camera's images still update the grid.
_TEAMMATE_VIEW_TIMEOUT_S = 0.5
_MIN_DETECTION_INTERVAL_S = 0.02  # Above the rounding of a track's age.

_BALL_GAIN_PER_S, _MAX_BALL_GAIN = 1.0, 2.0  # By the time since the team detected it.
_BALL_GAIN_RATE, _BALL_GAIN_RATE_DECAY_S = 0.5, 0.5
_BALL_LEAD_S = 0.3  # The head aims this far ahead of a rolling ball.
_OPPONENT_GAIN_PER_SD, _OPPONENT_GAIN_RATE = 1.0, 0.05
_UNTRACKED_OPPONENT_GAIN, _MIN_UNTRACKED_COUNT = 0.5, 0.2
_POSE_GAIN_RATE = 1.0  # Per metre of line, and square metre of the pose's variance across it.
_BEARING_GAIN_PER_S, _UNLOCALIZED_BEARING_GAIN_PER_S = 0.02, 2.0  # By the time since a bearing was seen.
_TEAMMATE_WEIGHT = 0.7  # The fraction of an object's value that a teammate's clear view of it removes.

_HORIZON_FRACTION, _BALL_FRACTION = 0.88, 0.7  # Of the vertical half angle: their maximum offsets from the axis.
_MAX_HALF_ANGLE_RAD = 1.0  # Of a lens whose vertical angle is derived as a pinhole's.

_NO_POSITIONS = np.empty((0, 2))
_find_bin = get_python_function(find_bin)


class GazeParams(Params):
    max_pan_rad: float = declare_number(1.2, 0, math.pi, "Limit of the head's pan, to either side. 0: a fixed camera.")
    pan_rate_radps: float = declare_number(1.6, 0.05, 20, "Rate at which your controller pans the head.")
    tilt_rate_radps: float = declare_number(
        0.2,
        0.01,
        20,
        "Maximum rate of the suggested tilt. Raise it only if `camera.transform_latency_s` is calibrated.",
    )
    image_aspect_ratio: float = declare_number(4 / 3, 0.25, 4, "Width over height of the first camera's images.")


class GazePlan(NamedTuple):
    gaze: Float64Array
    ball_search_position: Float64Array


class _TeammateView(NamedTuple):
    report: TrustedReport
    visibilities: Float64Array


class GazePlanner:
    def __init__(
        self, params: GazeParams, field: Field, game: GameParams, is_head_camera: Callable[[str], bool] = lambda _: True
    ) -> None:
        """`is_head_camera` receives a frame id. The other cameras' images count as seen, too."""
        self._params, self._game, self._is_head_camera = params, game, is_head_camera
        self._grid = SearchGrid(field, game.robot_radius_m)
        self._information = compute_cell_information(field, self._grid.cells_m)
        self._teammate_views: dict[int, _TeammateView] = {}
        self._occluders_m = _NO_POSITIONS
        self._head_view = NO_FIELD_OF_VIEW  # In the robot frame.
        self._observed_s = np.full(BIN_COUNT, -math.inf)  # By bearing in odometry's frame.
        self._ball_id, self._ball_detected_s = 0, -math.inf
        self._planned_s, self._tilt_rad = -math.inf, 0.0
        self._plan = GazePlan(np.zeros(2), _NO_POSITIONS)

    def on_trusted_report(self, report: TrustedReport) -> None:
        """A report that merges several images has no field of view. Its head may have looked anywhere in its range."""
        if report.field_of_view[FOV_FAR]:
            visibilities = self._grid.compute_visibilities(report.field_of_view, self._occluders_m)
        else:
            reach = self._make_teammate_reach(report)
            coverage = self._head_view[FOV_HALF_ANGLE] / reach[FOV_HALF_ANGLE] if reach[FOV_FAR] else 0.0
            visibilities = self._grid.compute_visibilities(reach, self._occluders_m, coverage)
        self._grid.apply_miss(visibilities)
        self._teammate_views[report.player] = _TeammateView(report, visibilities)

    def plan_gaze(
        self,
        world: World,
        belief: PoseBelief,
        ball: BallBelief | None,
        opponents: OpponentTracks | None,
        percepts: FieldPercepts | None,
    ) -> GazePlan:
        """Take the step's images into account, and return the plan for `world`."""
        time_s, is_tracking = world.stamp_ns / NS_PER_S, world.state == PoseState.TRACKING
        if opponents:
            self._occluders_m = opponents.robot_positions_m
        if percepts and (view := percepts.field_of_view)[FOV_FAR]:
            heading_rad = belief.image_odometry.heading_rad + view[FOV_HEADING]
            mark_bearings_observed(self._observed_s, time_s, heading_rad, view[FOV_HALF_ANGLE])
            if self._is_head_camera(percepts.camera):
                self._head_view = view
        if is_tracking and ball and ball.field_of_view[FOV_FAR]:
            self._grid.apply_miss(self._grid.compute_visibilities(ball.field_of_view, self._occluders_m))
        is_searching, elapsed_s = is_tracking and not world.ball, time_s - self._planned_s
        is_current = 0 <= elapsed_s < _PLANNING_PERIOD_S and is_searching == bool(len(self._plan.ball_search_position))
        if is_current or not self._head_view[FOV_FAR]:
            return self._plan
        self._planned_s, elapsed_s = time_s, max(elapsed_s, 0.0)
        self._update_grid(world, elapsed_s)
        gaze = np.array([self._choose_pan_rad(world, belief), self._update_tilt_rad(world, elapsed_s)])
        self._plan = GazePlan(gaze, self._choose_search_position(world) if is_searching else _NO_POSITIONS)
        return self._plan

    def _update_grid(self, world: World, elapsed_s: float) -> None:
        self._grid.predict_layers(elapsed_s)
        for ball in world.ball:
            detected_s = world.stamp_ns / NS_PER_S - ball.time_since_detection_s
            if detected_s > self._ball_detected_s + _MIN_DETECTION_INTERVAL_S or ball.id != self._ball_id:
                self._ball_id, self._ball_detected_s = ball.id, detected_s
                sd_m = _compute_sd_m(ball) + _BALL_LEAD_S * math.hypot(ball.vx, ball.vy)
                self._grid.set_ball_position(*_predict_position_m(ball), sd_m)

    def _choose_pan_rad(self, world: World, belief: PoseBelief) -> float:
        params, is_tracking = self._params, world.state == PoseState.TRACKING
        gain_per_s = _BEARING_GAIN_PER_S if is_tracking else _UNLOCALIZED_BEARING_GAIN_PER_S
        values = make_age_values(self._observed_s, self._planned_s, belief.integrated_odometry.heading_rad, gain_per_s)
        if is_tracking:
            self._add_field_values(values, world, belief.latency_s)
        if world.own_ball and not (is_tracking and world.ball):
            [ball] = world.own_ball
            bin_index = _find_bin(math.atan2(ball.y, ball.x))
            values[bin_index, [GAIN, GAIN_RATE]] += _compute_ball_gains(ball, belief.latency_s)
        pan_rad, half_angle_rad = self._head_view[FOV_HEADING], self._head_view[FOV_HALF_ANGLE]
        return select_pan(values, pan_rad, half_angle_rad, params.max_pan_rad, params.pan_rate_radps)

    def _add_field_values(self, values: Float64Array, world: World, latency_s: float) -> None:
        targets = [
            (each.x, each.y, _OPPONENT_GAIN_PER_SD * _compute_sd_m(each), _OPPONENT_GAIN_RATE)
            for each in world.opponents
        ]
        ball_gain = _MAX_BALL_GAIN
        for ball in world.ball:  # Its gain is the grid's, which also knows where it was missed.
            ball_gain, gain_rate = _compute_ball_gains(ball, latency_s)
            targets.append((*_predict_position_m(ball), 0.0, gain_rate))
        untracked_count = max(self._game.max_opponents - len(world.opponents), 0) + _MIN_UNTRACKED_COUNT
        min_stamp_ns = world.stamp_ns - _TEAMMATE_VIEW_TIMEOUT_S * NS_PER_S
        visibilities = [
            view.visibilities for view in self._teammate_views.values() if view.report.stamp_ns > min_stamp_ns
        ]
        add_field_values(
            values,
            self._make_reach(*world.pose),
            np.array(visibilities).reshape(-1, len(self._grid.cells_m)),
            self._occluders_m,
            self._game.robot_radius_m,
            np.array(targets, float).reshape(-1, TARGET_SIZE),
            self._grid.cells_m,
            self._grid.probabilities,
            self._information,
            world.pose_covariance,
            (ball_gain, _UNTRACKED_OPPONENT_GAIN * untracked_count, _POSE_GAIN_RATE, _TEAMMATE_WEIGHT),
        )

    def _update_tilt_rad(self, world: World, elapsed_s: float) -> float:
        """Keep the horizon just inside the image, unless the ball would then be below it.

        The rate is limited because the localizer learns the latency of the head's pan, but not that of its tilt.
        """
        params, view = self._params, self._head_view
        half_angle_rad = math.atan(math.tan(min(view[FOV_HALF_ANGLE], _MAX_HALF_ANGLE_RAD)) / params.image_aspect_ratio)
        tilt_rad = _HORIZON_FRACTION * half_angle_rad
        for ball in world.own_ball:
            if abs(math.atan2(ball.y, ball.x)) < params.max_pan_rad + view[FOV_HALF_ANGLE]:
                depression_rad = math.atan2(view[FOV_HEIGHT], math.hypot(ball.x, ball.y))
                tilt_rad = max(tilt_rad, depression_rad - _BALL_FRACTION * half_angle_rad)
        max_step_rad = params.tilt_rate_radps * elapsed_s
        self._tilt_rad += min(max(tilt_rad - self._tilt_rad, -max_step_rad), max_step_rad)
        return self._tilt_rad

    def _choose_search_position(self, world: World) -> Float64Array:
        grid, players = self._grid, {teammate.id for teammate in world.teammates}
        reports = [view.report for player, view in self._teammate_views.items() if player in players]
        reaches = np.array([self._make_reach(*world.pose), *map(self._make_teammate_reach, reports)])
        visibilities = np.array([grid.compute_visibilities(reach, self._occluders_m) for reach in reaches])
        probabilities, speed_mps = grid.probabilities[BALL_LAYER], self._game.max_speed_mps
        return np.array([select_search_position(grid.cells_m, probabilities, reaches, visibilities, speed_mps)])

    def _make_teammate_reach(self, report: TrustedReport) -> Float64Array:
        x_m, y_m = report.position[POINT_POSITION].tolist()
        return self._make_reach(x_m, y_m, report.heading_rad)

    def _make_reach(self, x_m: float, y_m: float, heading_rad: float) -> Float64Array:
        """Return the sector that a head like this robot's can cover from a pose, as a field of view."""
        view = self._head_view
        half_angle_rad = view[FOV_HALF_ANGLE] + self._params.max_pan_rad
        return np.array([x_m, y_m, view[FOV_HEIGHT], heading_rad, half_angle_rad, view[FOV_NEAR], view[FOV_FAR]])


def _compute_sd_m(track: Track) -> float:
    return math.sqrt(max(track.var_x + track.var_y, 0.0))


def _predict_position_m(ball: Track) -> tuple[float, float]:
    return ball.x + _BALL_LEAD_S * ball.vx, ball.y + _BALL_LEAD_S * ball.vy


def _compute_ball_gains(ball: Track, latency_s: float) -> tuple[float, float]:
    """Return its gain and its gain rate. The longer it is undetected, the less likely it is to be at its track."""
    age_s = max(ball.time_since_detection_s - latency_s, 0.0)
    return min(_BALL_GAIN_PER_S * age_s, _MAX_BALL_GAIN), _BALL_GAIN_RATE * math.exp(-age_s / _BALL_GAIN_RATE_DECAY_S)
