import numpy as np
import pytest
from helpers import make_gaussian_points, make_pose_estimate

from pitchsense.config.robot import make_config
from pitchsense.geometry.field_of_view import FOV_FAR, FOV_HALF_ANGLE
from pitchsense.geometry.gaussian2d import NO_POINTS, POINT_X
from pitchsense.geometry.pose2 import Pose2
from pitchsense.pipeline.stage_registry import STAGES, StageContext
from pitchsense.types.detections import TEAMMATE_PROBABILITY
from pitchsense.types.estimates import PoseState
from pitchsense.types.percepts import BallPercepts, FieldPercepts

FIELD_OF_VIEW = np.array([0, 0, 0.5, 0, 1.0, 0.2, 6.0])
BELIEF = make_pose_estimate(0, Pose2(), PoseState.TRACKING)
POINTS = make_gaussian_points((1.5, 0), (2.5, 0), (1.2, 1.2))
RULES = {"observation_filter.ignore_balls": "distance_m > 2", "observation_filter.ignore_robots": "off_axis_rad > 0.5"}


def build_stage(name, field, rng):
    config = make_config(RULES)
    return STAGES[name].build(StageContext(config, field), rng)


def test_ball_filter_ignores_matching_detections_and_shrinks_field_of_view(field, rng):
    ball = build_stage("ball_filter", field, rng).step(BELIEF, BallPercepts(0, "camera", FIELD_OF_VIEW, POINTS))
    assert ball.detections[:, POINT_X] == pytest.approx([1.5, 1.2])
    assert ball.field_of_view[[FOV_FAR, FOV_HALF_ANGLE]] == pytest.approx([2, 0.5])


def test_opponent_tracker_ignores_matching_detections_with_their_teammate_probabilities(field, rng):
    probabilities = np.array([0.1, 0.2, 0.3])
    percepts = FieldPercepts(
        0, "camera", FIELD_OF_VIEW, NO_POINTS, POINTS, NO_POINTS, teammate_probabilities=probabilities
    )
    opponents = build_stage("opponent_tracker", field, rng).step(BELIEF, percepts)
    assert opponents.detections[:, [POINT_X, TEAMMATE_PROBABILITY]] == pytest.approx(np.array([[1.5, 0.1], [2.5, 0.2]]))
    assert opponents.field_of_view[[FOV_FAR, FOV_HALF_ANGLE]] == pytest.approx([2, 0.5])
