"""The percepts of a team's own detector, from their message to the world model."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import EXAMPLE_FIELD_OF_VIEW, make_gaussian_points

from pitchsense.config.robot import FrameIds, make_config
from pitchsense.conversions.decode import decode_message
from pitchsense.geometry.field_of_view import NO_FIELD_OF_VIEW
from pitchsense.geometry.gaussian2d import NO_POINTS
from pitchsense.geometry.pose2 import Pose2
from pitchsense.pipeline.graph import StageGraph
from pitchsense.pipeline.stage_registry import ESTIMATOR_STAGES, StageContext
from pitchsense.ros.encode import encode_message
from pitchsense.ros.markers import WorldMarkers
from pitchsense.types.estimates import World
from pitchsense.types.percepts import BallPercepts, FieldPercepts
from pitchsense.types.sensors import ExternalPose, Odometry
from pitchsense.types.stamped import NS_PER_S
from pitchsense.types.team import LocalReport

FRAME_NS = NS_PER_S // 20
POINT = make_gaussian_points((2.0, 0.5))
BALLS = BallPercepts(0, "top", EXAMPLE_FIELD_OF_VIEW, POINT)
FIELD = FieldPercepts(0, "top", EXAMPLE_FIELD_OF_VIEW, NO_POINTS, NO_POINTS, NO_POINTS)


@pytest.fixture
def context(field):
    return StageContext(make_config({"localization.mode": "external", "team.size": 1}), field)


def run_frames(graph, percepts, frames=range(1, 21), speed_mps=0.0):
    """Send `percepts` in each frame of a robot that starts at (-1, 0). Return the outputs by type, the last of each."""
    outputs = {}
    for frame in frames:
        stamp_ns = frame * FRAME_NS
        x_m = speed_mps * stamp_ns / NS_PER_S
        messages = [(type(each), encode_message(replace(each, stamp_ns=stamp_ns), FrameIds())) for each in percepts]
        poses = Odometry(stamp_ns, Pose2(x_m)), ExternalPose(stamp_ns, Pose2(x_m - 1), 1e-4 * np.eye(3))
        for value in (*poses, *(decode_message(*each) for each in messages)):
            outputs |= {type(output): output for output in graph.process_input(value)}
    return outputs


@pytest.mark.parametrize(
    ("ball_camera", "field_camera"), [("usb_cam", "top"), ("", "top"), ("top", ""), ("/top", "top")]
)
def test_percepts_of_one_camera_are_used_under_any_name(context, ball_camera, field_camera):
    graph = StageGraph(ESTIMATOR_STAGES, context, seed=0)
    robots = make_gaussian_points((3.0, -0.5))
    percepts = replace(BALLS, camera=ball_camera), replace(FIELD, camera=field_camera, robots=robots)
    world = run_frames(graph, percepts)[World]
    graph.finish_input()
    assert [(track.x, track.y) for track in (*world.ball, *world.opponents)] == [
        pytest.approx(position_m, abs=0.05) for position_m in ((1, 0.5), (2, -0.5))
    ]
    assert not graph.dropped


@pytest.mark.parametrize(
    ("percepts", "expected_key"),
    [
        (
            replace(BALLS, on_ground=NO_POINTS, in_image=np.ones((1, 4)), field_of_view=NO_FIELD_OF_VIEW),
            "percepts_without_ground_points",
        ),
        (replace(FIELD, robot_boxes=np.ones((1, 5)), field_of_view=NO_FIELD_OF_VIEW), "percepts_without_ground_points"),
        (replace(BALLS, on_ground=POINT * (1, 1, -1, 1, 1)), "percept_covariance_not_positive_definite"),
        (replace(FIELD, robots=POINT.repeat(25, axis=0)), "too_many_percepts"),
        (replace(FIELD, landmarks=POINT, landmark_names=("goalpost",)), "unknown_landmark"),
    ],
)
def test_unusable_percepts_are_counted_once_for_each_image(context, percepts, expected_key):
    graph = StageGraph(ESTIMATOR_STAGES, context, seed=0)
    run_frames(graph, ({BallPercepts: BALLS, FieldPercepts: FIELD} | {type(percepts): percepts}).values(), range(1, 4))
    assert graph.dropped == {expected_key: 3}


def test_world_keeps_ball_while_ball_filter_waits_for_stalled_detector(context):
    graph = StageGraph(ESTIMATOR_STAGES, context, seed=0)
    run_frames(graph, (BALLS, FIELD))
    worlds = [world for frame in range(21, 27) if (world := run_frames(graph, [FIELD], [frame]).get(World))]
    graph.finish_input()
    assert [len(world.ball) for world in worlds] == [1, 1]
    assert not graph.dropped


def test_people_are_obstacles_with_markers_and_never_opponents(context):
    outputs = run_frames(StageGraph(ESTIMATOR_STAGES, context, seed=0), (BALLS, replace(FIELD, people=POINT)))
    world = outputs[World]
    assert (world.opponents, len(outputs[LocalReport].robots)) == ((), 0)
    assert [(person.x, person.y) for person in world.people] == [pytest.approx((2, 0.5))]
    markers = {marker.ns: marker.points for marker in WorldMarkers(context).build_markers(world).markers}
    assert [(point.x, point.y) for point in markers["people"]] == [pytest.approx((1, 0.5), abs=0.01)]


def test_people_of_other_camera_follow_odometry_and_expire(context):
    graph, bottom = (
        StageGraph(ESTIMATOR_STAGES, context, seed=0),
        [replace(each, camera="bottom") for each in (BALLS, FIELD)],
    )
    run_frames(graph, (BALLS, replace(FIELD, people=POINT)), range(1, 6), speed_mps=0.5)
    [person] = run_frames(graph, bottom, range(6, 10), speed_mps=0.5)[World].people
    assert (person.x, person.time_since_detection_s) == pytest.approx((1.9, 0.2), abs=0.01)
    assert run_frames(graph, bottom, range(10, 16), speed_mps=0.5)[World].people == ()
