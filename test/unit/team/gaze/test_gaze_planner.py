import math
from dataclasses import replace

import numpy as np
import pytest
from helpers import make_pose_estimate

from pitchsense.geometry.field_model import load_field
from pitchsense.geometry.field_of_view import NO_FIELD_OF_VIEW, transform_field_of_view
from pitchsense.geometry.gaussian2d import NO_POINTS
from pitchsense.geometry.pose2 import Pose2
from pitchsense.team.gaze.gaze_planner import GazeParams, GazePlanner
from pitchsense.types.detections import NO_DETECTIONS
from pitchsense.types.estimates import BallBelief, PoseState, Track, World
from pitchsense.types.game import GameParams
from pitchsense.types.percepts import FieldPercepts
from pitchsense.types.stamped import NS_PER_S
from pitchsense.types.team import TrustedReport

HALF_ANGLE_RAD, STEP_S = 0.5, 0.1
NO_POSITIONS = np.empty((0, 2))


def make_view(pan_rad):
    return np.array([0, 0, 0.8, pan_rad, HALF_ANGLE_RAD, 0.2, 6.0])


def make_track(x, y, sd_m=0.05, age_s=0.0):
    return Track(1, x, y, 0.0, 0.0, sd_m**2, 0.0, sd_m**2, 1.0, age_s)


class Head:
    """A robot that stands still, and whose head follows the plan at the stated rate."""

    def __init__(self, pose=Pose2(), field="hsl-s", max_opponents=0, **params):  # noqa: B008
        self.params, self.pose, self.pan_rad, self.stamp_ns = GazeParams(**params), pose, 0.0, 0
        game = GameParams(max_opponents=max_opponents)
        self.planner = GazePlanner(self.params, load_field(field), game, lambda frame_id: frame_id == "head")

    def plan_step(self, state=PoseState.TRACKING, camera="head", view=None, **world_fields):
        self.stamp_ns += round(STEP_S * NS_PER_S)
        belief = make_pose_estimate(self.stamp_ns, self.pose, state)
        view = make_view(self.pan_rad) if view is None else view
        world = World(
            self.stamp_ns, 1, state, self.pose, belief.pose_covariance, (), (), (), np.zeros(3), (), NO_POSITIONS
        )
        ball = BallBelief(
            self.stamp_ns, camera, (), NO_DETECTIONS, transform_field_of_view(self.pose, view), (), NO_POSITIONS
        )
        percepts = FieldPercepts(self.stamp_ns, camera, view, NO_POINTS, NO_POINTS, NO_POINTS)
        plan = self.planner.plan_gaze(replace(world, **world_fields), belief, ball, None, percepts)
        max_step_rad = self.params.pan_rate_radps * STEP_S
        self.pan_rad += np.clip(plan.gaze[0] - self.pan_rad, -max_step_rad, max_step_rad)
        return plan

    def list_pans_rad(self, step_count, **arguments):
        return np.array([(self.plan_step(**arguments), self.pan_rad)[1] for _ in range(step_count)])

    def receive_view(self, pose, field_of_view):
        position = np.array([pose.x_m, pose.y_m, 1e-4, 0, 1e-4])
        arguments = position, field_of_view, NO_DETECTIONS, NO_DETECTIONS, True, 5.0, 1
        self.planner.on_trusted_report(
            TrustedReport(self.stamp_ns, 2, PoseState.TRACKING, pose.heading_rad, *arguments)
        )


@pytest.mark.parametrize("bearing_rad", [-1.3, 0.0, 0.9])
def test_keeps_tracked_ball_in_view(bearing_rad):
    head, ball = Head(Pose2(0, 0, 2.0)), make_track(2 * math.cos(bearing_rad + 2), 2 * math.sin(bearing_rad + 2))
    pans_rad = head.list_pans_rad(40, ball=(ball,))
    assert np.all(abs(pans_rad[10:] - bearing_rad) < HALF_ANGLE_RAD)
    assert not len(head.plan_step(ball=(ball,)).ball_search_position)


@pytest.mark.parametrize("side", [-1, 1])
def test_turns_to_more_uncertain_opponent(side):
    opponents = make_track(1, 2 * side, sd_m=0.5), make_track(1, -2 * side, sd_m=0.02)
    ball_behind = make_track(-3, 0)
    assert side * Head(max_opponents=2).list_pans_rad(5, opponents=opponents, ball=(ball_behind,))[-1] > 0.5


def test_turns_to_lines_that_constrain_uncertain_pose():
    head = Head(Pose2(2.2, 2.5, 0))  # The touchline is on the left, and the penalty area on the right.
    assert head.list_pans_rad(10, pose_covariance=np.diag([0.3, 1e-6, 1e-6]), ball=(make_track(-3, 2.5),))[-1] < -0.3


@pytest.mark.parametrize("side", [-1, 1])
def test_searches_side_that_teammate_does_not_see(side):
    head, teammate = Head(), Pose2(0, 0, side * math.pi / 2)
    for _ in range(4):
        head.receive_view(teammate, np.array([0, 0, 0.8, teammate.heading_rad, 1.2, 0.2, 6.0]))
        head.plan_step()
    assert side * head.pan_rad < -0.3


@pytest.mark.parametrize("state", [PoseState.UNLOCALIZED, PoseState.LOST, PoseState.AMBIGUOUS])
def test_covers_whole_range_without_pose(state):
    head = Head(max_pan_rad=1.0)
    pans_rad = head.list_pans_rad(80, state=state, own_ball=(make_track(2, 0),))
    assert -1 <= pans_rad.min() < -0.7 and 0.7 < pans_rad.max() <= 1  # noqa: PT018
    assert not len(head.plan_step(state).ball_search_position)


@pytest.mark.parametrize("field", ["hsl-s", "msl", "laboratory"])
def test_search_position_is_where_head_cannot_look(field):
    head = Head(field=field)
    head.list_pans_rad(60)
    [(x_m, y_m)] = head.plan_step().ball_search_position
    assert abs(math.atan2(y_m, x_m)) > 1.7


def test_search_starts_where_ball_was_lost():
    head = Head()
    head.plan_step(ball=(make_track(-2, -1.5),))
    assert head.plan_step().ball_search_position == pytest.approx(np.array([[-2, -1.5]]), abs=0.4)


def test_tilts_down_to_near_ball_at_limited_rate():
    head = Head(tilt_rate_radps=0.5)
    tilts_rad = [head.plan_step().gaze[1]] + [head.plan_step(own_ball=(make_track(0.3, 0),)).gaze[1] for _ in range(15)]
    vertical_half_angle_rad = math.atan(0.75 * math.tan(HALF_ANGLE_RAD))
    assert 0 < tilts_rad[0] < vertical_half_angle_rad
    assert np.diff(tilts_rad).max() == pytest.approx(0.05)
    assert abs(tilts_rad[-1] - math.atan2(0.8, 0.3)) < vertical_half_angle_rad


def test_plan_is_zero_until_head_camera_has_geometry():
    head = Head()
    head.receive_view(Pose2(1, 1, 0), NO_FIELD_OF_VIEW)
    for plan in (head.plan_step(view=NO_FIELD_OF_VIEW), head.plan_step(camera="chest")):
        assert plan.gaze.tolist() == [0, 0]


def test_plan_is_finite_for_omnidirectional_camera_and_ball_outside_field():
    head, view = Head(Pose2(40, 0, 0), max_pan_rad=0), np.array([0, 0, 0, 0, math.pi, 0, 6.0])
    for ball in ((make_track(500, 0),), ()):
        plan = head.plan_step(view=view, ball=ball, own_ball=(make_track(0, 0),))
        assert np.isfinite([*plan.gaze, *plan.ball_search_position.flat]).all()
        assert plan.gaze[0] == 0
