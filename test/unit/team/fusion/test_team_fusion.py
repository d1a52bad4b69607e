"""Stationary robots that detect the ball and one opponent, and exchange packets."""

import numpy as np
from helpers import make_gaussian_points

from pitchsense.config.robot import make_config
from pitchsense.geometry.gaussian2d import NO_POINTS
from pitchsense.geometry.pose2 import Pose2
from pitchsense.pipeline.stage_registry import ESTIMATOR_STAGES, StageContext
from pitchsense.pipeline.team_replay import TeamReplay
from pitchsense.types.estimates import PoseState, World
from pitchsense.types.percepts import BallPercepts, FieldPercepts
from pitchsense.types.sensors import InitialPose, Odometry
from pitchsense.types.stamped import NS_PER_S
from pitchsense.types.team import LocalReport

TRUE_POSES = {1: Pose2(-3, 0, 0.6), 2: Pose2(-2, -1, 1.3), 3: Pose2(0.5, 2, 3.3)}
BALL_M, OPPONENT_M = (-1.5, 1.5), (-1, 0.6)
FIELD_OF_VIEW = np.array([0, 0, 0.5, 0, 0.7, 0.3, 4.0])
LOW_NOISE_PARAMETERS = {
    "kalman_localizer.initial_pose_sd_m": 0.02,
    "kalman_localizer.initial_pose_sd_rad": 0.01,
    "odometry.heading_var_per_s": 1e-8,
}


def detect_object(field_from_robot, position_m):
    x_m, y_m, _ = field_from_robot.inverse() @ Pose2(*position_m)
    return make_gaussian_points((x_m, y_m))


def run_team(field, initial_poses, duration_s, start_times_s=None, players_without_ball=(), true_poses=TRUE_POSES):
    """Return the outputs of all estimator stages, by player. An initial pose may be None."""

    def generate_inputs():
        for stamp_ns in range(0, duration_s * NS_PER_S, NS_PER_S // 10):
            for player, initial_pose in initial_poses.items():
                if stamp_ns < (start_ns := (start_times_s or {}).get(player, 0) * NS_PER_S):
                    continue
                if initial_pose and stamp_ns == start_ns:
                    yield player, InitialPose(stamp_ns, initial_pose)
                yield player, Odometry(stamp_ns, Pose2())
                balls = NO_POINTS if player in players_without_ball else detect_object(true_poses[player], BALL_M)
                robots = detect_object(true_poses[player], OPPONENT_M)
                yield player, BallPercepts(stamp_ns, "camera", FIELD_OF_VIEW, balls)
                yield player, FieldPercepts(stamp_ns, "camera", FIELD_OF_VIEW, NO_POINTS, robots, NO_POINTS)

    def make_context(player):
        team = {"team.size": len(initial_poses), "team.player": player}
        return StageContext(make_config(LOW_NOISE_PARAMETERS | team), field)

    outputs = {player: [] for player in initial_poses}
    for player, value in TeamReplay(ESTIMATOR_STAGES, make_context, 0).run(generate_inputs()):
        outputs[player].append(value)
    return outputs


def select_worlds(values):
    return [value for value in values if isinstance(value, World)]


def count_side_changes(outputs):
    """Return a count for each player."""
    sides = ([np.sign(world.pose.x_m) for world in select_worlds(values)] for values in outputs.values())
    return [np.count_nonzero(np.diff(each)) for each in sides]


def test_mirrored_robot_is_corrected_without_corrupting_teammates(field):
    outputs = run_team(field, TRUE_POSES | {2: TRUE_POSES[2].get_mirror_pose()}, 6)
    assert count_side_changes(outputs) == [0, 1, 0]
    assert select_worlds(outputs[2])[-1].state == PoseState.TRACKING
    for world in select_worlds(outputs[1])[12:] + select_worlds(outputs[2])[-10:]:
        positions_m = [(track.x, track.y) for track in world.ball + world.opponents]
        assert np.allclose(positions_m, [BALL_M, OPPONENT_M], atol=0.15)


def test_robot_with_shorter_history_mirrors_once_in_conflict_of_two(field):
    outputs = run_team(field, {1: TRUE_POSES[1].get_mirror_pose(), 2: TRUE_POSES[2]}, 70, start_times_s={1: 40})
    assert count_side_changes(outputs) == [1, 0]


def test_report_has_no_balls_if_robot_is_unlocalized_or_only_received_them(field):
    outputs = run_team(field, {1: TRUE_POSES[1], 2: None, 3: TRUE_POSES[3]}, 3, players_without_ball=[3])
    world = select_worlds(outputs[3])[-1]
    assert [track.id for track in world.teammates] == [1]
    assert world.ball
    assert not any(len(value.balls) for player in (2, 3) for value in outputs[player] if isinstance(value, LocalReport))


def test_mirrored_robot_is_corrected_in_team_of_twenty(field):
    angles_rad = np.linspace(0, 2 * np.pi, 20, endpoint=False)
    poses = {
        player: Pose2(-1.3 + 2 * np.cos(angle_rad), 0.8 + 2 * np.sin(angle_rad), angle_rad - np.pi)
        for player, angle_rad in enumerate(angles_rad, 1)
    }
    outputs = run_team(field, poses | {20: poses[20].get_mirror_pose()}, 3, true_poses=poses)
    assert count_side_changes(outputs) == [0] * 19 + [1]
    assert [track.id for track in select_worlds(outputs[1])[-1].teammates] == list(range(2, 21))
