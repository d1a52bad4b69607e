"""A robot without a pose, whose odometry is exact."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import EXAMPLE_FIELD_OF_VIEW, make_gaussian_points, make_pose_estimate

from pitchsense.geometry.gaussian2d import NO_POINTS
from pitchsense.geometry.pose2 import Pose2
from pitchsense.team.world.obstacles import ObstacleTracker
from pitchsense.types.estimates import PoseState
from pitchsense.types.game import GameParams
from pitchsense.types.percepts import FieldPercepts
from pitchsense.types.stamped import NS_PER_S
from pitchsense.types.world_items import ObstacleCategory

EMPTY = FieldPercepts(0, "camera", EXAMPLE_FIELD_OF_VIEW, NO_POINTS, NO_POINTS, NO_POINTS)
ONE_ROBOT = replace(EMPTY, robots=make_gaussian_points((2.0, 0.0)))


@pytest.fixture
def tracker():
    return ObstacleTracker(GameParams(), 6.0)


def run_frames(tracker, frames, percepts, odometry=Pose2()):  # noqa: B008
    """Return the obstacles after the last of `frames`, which are at 10 Hz."""
    for frame in frames:
        belief = make_pose_estimate(frame * NS_PER_S // 10, Pose2(), PoseState.UNLOCALIZED, is_localized=False)
        obstacles = tracker.update(replace(belief, integrated_odometry=odometry, image_odometry=odometry), percepts)
    return obstacles


def test_each_category_is_listed_nearest_first(tracker):
    landmarks = make_gaussian_points((3.0, 1.0), (1.0, 0.0))
    percepts = replace(
        ONE_ROBOT, people=make_gaussian_points((1.5, -0.5)), landmarks=landmarks, landmark_names=("post", "L")
    )
    obstacles = run_frames(tracker, range(5), percepts)
    categories = [ObstacleCategory.PERSON, ObstacleCategory.ROBOT, ObstacleCategory.GOALPOST]
    assert [obstacle.category for obstacle in obstacles] == categories
    np.testing.assert_allclose([(each.x, each.y) for each in obstacles], [(1.5, -0.5), (2, 0), (3, 1)], atol=0.01)


def test_obstacle_out_of_view_follows_odometry_until_timeout(tracker):
    [detected], turned = run_frames(tracker, range(10), ONE_ROBOT), Pose2(1, 0, np.pi / 2)
    [predicted] = run_frames(tracker, range(10, 60), EMPTY, turned)
    assert (predicted.id, predicted.x, predicted.y, predicted.unseen_s) == pytest.approx(
        (detected.id, 0, -1, 5), abs=0.02
    )
    assert predicted.var_x > 10 * detected.var_x
    assert run_frames(tracker, range(60, 72), None, turned) == ()


def test_obstacle_missed_in_view_is_removed(tracker):
    run_frames(tracker, range(10), ONE_ROBOT)
    assert len(run_frames(tracker, range(10, 15), EMPTY)) == 1
    assert run_frames(tracker, range(15, 35), EMPTY) == ()


def test_single_detection_is_not_reported(tracker):
    assert run_frames(tracker, [0], ONE_ROBOT) == run_frames(tracker, [1], EMPTY) == ()


def test_moving_obstacle_has_velocity(tracker):
    for frame in range(30):
        obstacles = run_frames(tracker, [frame], replace(EMPTY, people=make_gaussian_points((3.0, 0.06 * frame - 1))))
    assert [(each.vx, each.vy) for each in obstacles] == [pytest.approx((0, 0.6), abs=0.12)]


def test_nearest_obstacle_is_reported_among_hundreds_of_detections(tracker):
    positions_m = [(6 - 0.01 * index, 0.0) for index in range(300)]
    nearest, *_ = run_frames(tracker, range(5), replace(EMPTY, robots=make_gaussian_points(*positions_m, (1.0, 0.0))))
    assert nearest.x == pytest.approx(1, abs=0.01)


def test_false_detection_does_not_capture_uncertain_track(tracker):
    run_frames(tracker, range(10), replace(EMPTY, people=make_gaussian_points((4.0, 0.0))))
    run_frames(tracker, range(10, 50), None)
    [person] = run_frames(tracker, [50], replace(EMPTY, people=make_gaussian_points((1.0, 0.0))))
    assert person.x == pytest.approx(4, abs=0.01)
