from dataclasses import replace

import numpy as np
import pytest
from helpers import make_pose_estimate

from benchmarks.shot_prediction import play_shots
from benchmarks.world_model import score_agreement, score_covariances
from pitchsense.geometry.field_of_view import NO_FIELD_OF_VIEW
from pitchsense.geometry.pose2 import Pose2
from pitchsense.team.world.world_model import WorldModel, WorldModelParams
from pitchsense.tools.simulation.closed_loop import ClosedLoopMatch
from pitchsense.types.detections import NO_DETECTIONS
from pitchsense.types.estimates import BallBelief, PoseState, Track
from pitchsense.types.game import GameParams
from pitchsense.types.referee import PLAYING, RefereeState
from pitchsense.types.stamped import NS_PER_S
from pitchsense.types.team import ReceivedReport, TrustedReport

BALL = Track(1, 2.0, 0.0, 0.0, 0.0, 0.01, 0.0, 0.01, 1.0, 0.0)
REFEREE = RefereeState(0, 20, PLAYING, True, False, False, False, False, 600, 1000)


@pytest.fixture
def model(field):
    return WorldModel(WorldModelParams(), field, GameParams(), 1)


def make_report(report_type=TrustedReport, stamp_ns=0, **fields):
    """Return the report of player 2, at (1, 0) and facing +y."""
    position = np.array([1, 0, 0.01, 0, 0.01])
    pose = PoseState.TRACKING, np.pi / 2, position
    return report_type(stamp_ns, 2, *pose, NO_FIELD_OF_VIEW, NO_DETECTIONS, NO_DETECTIONS, True, 5.0, 0, **fields)


def make_world(model, time_s=0.0, pose=Pose2(), state=PoseState.TRACKING, team_ball=(BALL,)):  # noqa: B008
    stamp_ns = round(time_s * NS_PER_S)
    ball = BallBelief(stamp_ns, "camera", team_ball, NO_DETECTIONS, NO_FIELD_OF_VIEW, (BALL,), np.empty((0, 2)))
    return model.make_world(make_pose_estimate(stamp_ns, pose, state), ball, None, None)


def list_players(world):
    return [interception.player for interception in world.interceptions]


def test_teammate_is_predicted_to_stamp(model):
    model.add_report(make_report(velocity=np.array([0.3, 0, 0.5])))
    world = make_world(model, 0.2)
    [track], [state] = world.teammates, world.teammate_states
    assert (track.x, track.y, track.vx, track.vy) == pytest.approx((1, 0.06, 0, 0.28), abs=0.01)
    assert (state.player, state.heading_rad, state.age_s) == pytest.approx((2, np.pi / 2 + 0.09, 0.2), abs=0.01)
    assert make_world(model, 5).teammates[0].var_x > 10 * track.var_x
    assert make_world(model, 12.5).teammate_states == ()


def test_untrusted_fallen_teammate_has_state_and_no_track(model):
    model.add_report(make_report(ReceivedReport, fallen=True))
    world = make_world(model)
    assert (world.teammates, [(state.trusted, state.fallen) for state in world.teammate_states]) == (
        (),
        [(False, True)],
    )


def test_goals_are_in_robot_frame_only_while_tracking(model):
    world = make_world(model, pose=Pose2(1, 1, np.pi / 2))
    [own], [opponent] = world.own_goal, world.opponent_goal
    assert (own.x, own.y, opponent.x, opponent.y) == pytest.approx((-1, 5.5, -1, -3.5))
    assert own.left_post_x < own.right_post_x
    assert opponent.left_post_x > opponent.right_post_x
    ambiguous = make_world(model, state=PoseState.AMBIGUOUS)
    assert ambiguous.own_goal == ambiguous.opponent_goal == ()


def test_goal_covariance_matches_sampled_poses(model):
    covariance = 1e-3 * np.array([[2, 0.5, -0.4], [0.5, 1, 0.3], [-0.4, 0.3, 0.5]])
    belief = replace(make_pose_estimate(0, Pose2(1, 2, 0.7), PoseState.TRACKING), pose_covariance=covariance)
    [goal] = model.make_world(belief, None, None, None).opponent_goal
    poses = np.random.default_rng(0).multivariate_normal(belief.pose, covariance, 5000)
    (xx, xy), (_, yy) = np.cov([(Pose2(*pose).inverse() @ Pose2(4.5, 0))[:2] for pose in poses], rowvar=False)
    assert (goal.var_x, goal.cov_xy, goal.var_y) == pytest.approx((xx, xy, yy), rel=0.1)


def test_fallen_robot_hands_over_to_teammate(model):
    model.add_report(make_report(time_to_ball_s=8.0))
    make_world(model)
    world = make_world(model, 0.1)
    assert (world.first_to_ball, [each.time_s for each in world.interceptions]) == (1, pytest.approx([6, 8]))
    model.is_fallen = True
    assert [make_world(model, time_s).first_to_ball for time_s in (0.2, 0.9)] == [1, 2]


def test_robot_without_pose_gets_time_from_own_ball(model):
    world = make_world(model, state=PoseState.LOST, team_ball=())
    assert [(each.time_s, each.has_position) for each in world.interceptions] == [(pytest.approx(9), False)]
    assert make_world(model, 0.1, state=PoseState.LOST, team_ball=()).first_to_ball == 1


def test_penalised_robots_have_no_interception_until_referee_timeout(model):
    model.add_report(make_report(time_to_ball_s=1.0))
    model.referee = replace(REFEREE, penalties=bytes([0, 1]))
    assert list_players(make_world(model)) == [1]
    model.referee = replace(REFEREE, penalised=True)
    assert list_players(make_world(model)) == [2]
    assert list_players(make_world(model, 6)) == [2, 1]


def test_silent_holder_is_replaced(model):
    for stamp_ns in (0, NS_PER_S // 2):
        model.add_report(make_report(stamp_ns=stamp_ns, time_to_ball_s=1.0, first_to_ball=2, first_to_ball_term=1))
    assert [make_world(model, time_s).first_to_ball for time_s in (1, 3, 4, 4.1)] == [2, 2, 0, 1]


def test_simulated_team_agrees_and_has_consistent_covariances():
    matches = [list(ClosedLoopMatch(25, seed, {"team.link": "hsl"}).play_steps()) for seed in (0, 1)]
    agreement = score_agreement(matches)["first_to_ball"]
    assert agreement["two or more (%)"] < 5
    assert agreement["nobody (%)"] < 10
    for name, row in score_covariances(matches).items():
        assert row["samples"] < 200 or (row["in 95% ellipse (%)"] > 85 and row["median NEES"] > 0.05), (name, row)


def test_simulated_shots_cross_where_predicted():
    shots = list(play_shots(0, {"team.link": "hsl"}))
    errors_m = [abs(crossing.y - shot.true_y_m) for shot in shots for crossing in shot.world.goal_line_crossing]
    assert len(errors_m) == len(shots) > 0
    assert np.median(errors_m) < 0.1
