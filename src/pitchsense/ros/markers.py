"""Converts the world model to rviz markers."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.conversions.messages import ColorRGBA, Marker, MarkerArray, Point, Vector3
from pitchsense.geometry.field_model import LANDMARK_X, LANDMARK_Y
from pitchsense.geometry.gaussian2d import CHI_SQUARED_95
from pitchsense.geometry.pose2 import Pose2
from pitchsense.pipeline.stage_registry import StageContext
from pitchsense.ros.encode import encode_pose, make_header
from pitchsense.team.world.obstacles import PERSON_RADIUS_M
from pitchsense.types.estimates import PoseState, World
from pitchsense.types.track_transform import transform_track
from pitchsense.types.world_items import PATH_POSITION

type _Color = tuple[float, float, float]  # Red, green, blue.

_FIELD_COLOR = 1.0, 1.0, 1.0
_TRACKING_COLOR = 0.3, 0.8, 1.0
_UNCERTAIN_COLOR = 0.6, 0.6, 0.6
_TEAMMATE_COLOR = 0.2, 0.45, 0.95
_OPPONENT_COLOR = 1.0, 0.35, 0.35
_PERSON_COLOR = 0.45, 0.9, 0.45
_BALL_COLOR = 1.0, 0.75, 0.2
_OBSTACLE_COLOR = 0.75, 0.5, 0.95
_LANDMARK_SIZE_M = 0.1
_ARROW_LENGTH_M, _ARROW_WIDTH_M = 0.6, 0.12
_ELLIPSE_HEIGHT_M, _ELLIPSE_LINE_WIDTH_M = 0.01, 0.015
_CUBE_HALF_SIDE_PER_RADIUS = 0.7  # About 1 / sqrt(2): the cube is inscribed in the robot's circle.
_ELLIPSE_SEGMENT_COUNT = 16
# Both ends of each segment, as a LINE_LIST needs them.
_ELLIPSE_ANGLES_RAD = np.repeat(np.linspace(0, math.tau, _ELLIPSE_SEGMENT_COUNT + 1), 2)[1:-1]
_STANDARD_ELLIPSE = math.sqrt(CHI_SQUARED_95) * np.array([np.cos(_ELLIPSE_ANGLES_RAD), np.sin(_ELLIPSE_ANGLES_RAD)])


def _make_points(positions_m: Iterable[Iterable[float]], z_m: float) -> list[Any]:
    return [Point(x=float(x_m), y=float(y_m), z=z_m) for x_m, y_m in positions_m]


def _compute_confidence_ellipse(x_m: float, y_m: float, covariance: Float64Array) -> Float64Array:
    """Return the ends of the segments of the 95% ellipse, as (N, 2)."""
    variances, axes = np.linalg.eigh(covariance)
    outline: Float64Array = (axes * np.sqrt(variances.clip(0)) @ _STANDARD_ELLIPSE).T + np.array((x_m, y_m))
    return outline


class WorldMarkers:
    """Each category of object is one marker with a fixed id, so that an update removes the deleted tracks."""

    def __init__(self, context: StageContext) -> None:
        self._game, self._frame_id = context.config.game, context.config.frames.map
        self._line_width_m = context.field.field.line_width
        self._line_points = _make_points(context.field.strokes.reshape(-1, 2), 0.0)
        landmarks_m = context.field.landmark_rows[:, [LANDMARK_X, LANDMARK_Y]]
        self._landmark_points = _make_points(landmarks_m, _LANDMARK_SIZE_M / 2)

    def build_markers(self, world: World) -> Any:
        def make_marker(name: str, shape: int, size_m: float, color: _Color, points: list[Any]) -> Any:
            red, green, blue = color
            return Marker(
                header=make_header(world.stamp_ns, self._frame_id),
                ns=name,
                type=shape,
                action=Marker.ADD if points else Marker.DELETE,
                scale=Vector3(x=size_m) if shape == Marker.LINE_LIST else Vector3(x=size_m, y=size_m, z=size_m),
                color=ColorRGBA(r=red, g=green, b=blue, a=1.0),
                points=points,
            )

        markers = [
            make_marker("field", Marker.LINE_LIST, self._line_width_m, _FIELD_COLOR, self._line_points),
            make_marker("landmarks", Marker.CUBE_LIST, _LANDMARK_SIZE_M, _FIELD_COLOR, self._landmark_points),
        ]
        ellipses = []
        robot_half_size_m = _CUBE_HALF_SIDE_PER_RADIUS * self._game.robot_radius_m
        has_pose = world.state != PoseState.UNLOCALIZED
        people = tuple(transform_track(world.pose, person) for person in world.people if has_pose)
        for name, tracks, shape, half_size_m, color in (
            ("ball", world.ball, Marker.SPHERE_LIST, self._game.ball_radius_m, _BALL_COLOR),
            ("opponents", world.opponents, Marker.CUBE_LIST, robot_half_size_m, _OPPONENT_COLOR),
            ("teammates", world.teammates, Marker.CUBE_LIST, robot_half_size_m, _TEAMMATE_COLOR),
            ("people", people, Marker.SPHERE_LIST, PERSON_RADIUS_M, _PERSON_COLOR),
        ):
            centers = _make_points(((track.x, track.y) for track in tracks), half_size_m)
            markers.append(make_marker(name, shape, 2 * half_size_m, color, centers))
            for track in tracks:
                covariance = np.array([[track.var_x, track.cov_xy], [track.cov_xy, track.var_y]])
                ellipses.append(_compute_confidence_ellipse(track.x, track.y, covariance))
        path_m = np.repeat(world.ball_path[:, PATH_POSITION], 2, axis=0)[1:-1].tolist()
        obstacles_m = [(world.pose @ Pose2(each.x, each.y))[:2] for each in world.obstacles if has_pose]
        crossings_m = [(crossing.x, crossing.y) for crossing in world.goal_line_crossing]
        for name, shape, size_m, color, positions_m in (
            ("ball_path", Marker.LINE_LIST, self._line_width_m, _BALL_COLOR, path_m),
            ("goal_line_crossing", Marker.CUBE_LIST, _LANDMARK_SIZE_M, _BALL_COLOR, crossings_m),
            ("obstacles", Marker.CUBE_LIST, _LANDMARK_SIZE_M, _OBSTACLE_COLOR, obstacles_m),
        ):
            markers.append(make_marker(name, shape, size_m, color, _make_points(positions_m, size_m / 2)))
        arrow_color = _TRACKING_COLOR if world.state == PoseState.TRACKING else _UNCERTAIN_COLOR
        arrow = make_marker("self", Marker.ARROW, _ARROW_WIDTH_M, arrow_color, [])
        if has_pose:
            arrow.action, arrow.pose, arrow.scale.x = Marker.ADD, encode_pose(world.pose), _ARROW_LENGTH_M
            position_covariance = world.pose_covariance[:2, :2]
            ellipses.append(_compute_confidence_ellipse(world.pose.x_m, world.pose.y_m, position_covariance))
        outlines = _make_points((point for ellipse in ellipses for point in ellipse.tolist()), _ELLIPSE_HEIGHT_M)
        uncertainty = make_marker("uncertainty", Marker.LINE_LIST, _ELLIPSE_LINE_WIDTH_M, _UNCERTAIN_COLOR, outlines)
        return MarkerArray(markers=[*markers, arrow, uncertainty])
