"""Faults and events after which a localizer must not be TRACKING at a wrong pose."""

from dataclasses import replace

import numpy as np
import pytest
from scenarios.localizer_harness import LocalizerHarness, scale_line_covariances

from pitchsense.geometry.field_model import Field
from pitchsense.geometry.gaussian2d import NO_POINTS
from pitchsense.geometry.measurement_model import HEADING
from pitchsense.geometry.pose2 import Pose2
from pitchsense.pipeline.stage_registry import StageContext
from pitchsense.types.checkpoint import LocalizerCheckpoint
from pitchsense.types.estimates import PoseState
from pitchsense.types.referee import INITIAL, PLAYING, READY, SET, SHOOT_OUT, TIMEOUT
from pitchsense.types.sensors import Odometry
from pitchsense.types.stamped import NS_PER_S

IN_OPPONENT_HALF = Pose2(2.2, 0.6, 0.2)
SUBSTITUTE = 14  # A penalty code.


def test_frozen_camera_is_reported_and_state_is_lost_until_it_recovers(field):
    harness = LocalizerHarness(field)
    harness.run_walking(4)
    image = harness.robot.observe_lines()
    for odometry in harness.robot.generate_inputs(60, has_vision=False):
        harness.process_input(odometry)
        harness.process_input(replace(image, stamp_ns=odometry.stamp_ns))
    assert (harness.belief.state, list(harness.graph.get_diagnostics().faults)) == (PoseState.LOST, ["camera.frozen"])
    harness.run_walking(4)
    assert harness.is_tracking_true_pose
    assert harness.graph.get_diagnostics().faults == {}


@pytest.mark.parametrize("ratio", [1.0, 1.1])
def test_field_size_mismatch_is_reported_only_for_wrong_size(field, ratio):
    harness = LocalizerHarness(field)
    sizes = field.field.model_dump() | {"length": 9 * ratio, "width": 6 * ratio}
    harness.context = StageContext(harness.context.config, Field(field=sizes))
    harness.restart_stages()
    harness.run_walking(120)
    assert ("field_size_mismatch" in harness.graph.get_diagnostics().faults) == (ratio != 1)
    assert (harness.belief.state == PoseState.TRACKING) == (ratio == 1)


@pytest.mark.parametrize("is_odometry", [True, False])
def test_timestamp_outlier_is_dropped_when_five_seconds_ahead(field, is_odometry):
    harness = LocalizerHarness(field)
    pose_epoch, robot = harness.run_walking(3).pose_epoch, harness.robot
    value = Odometry(0, robot.odom_from_robot) if is_odometry else robot.observe_lines()
    harness.process_input(replace(value, stamp_ns=robot.stamp_ns + 5 * NS_PER_S))
    assert (harness.run_walking(1).pose_epoch, harness.published_states) == (pose_epoch, {PoseState.TRACKING})
    assert harness.is_tracking_true_pose
    assert harness.graph.dropped == {"timestamp_outlier": 1}


def test_percept_covariance_is_replaced_by_sensor_model_when_zero(field):
    harness = LocalizerHarness(field)
    for value in harness.robot.generate_inputs(150):
        harness.process_input(scale_line_covariances(value, 0))
    assert harness.published_states == {PoseState.TRACKING}
    assert harness.pose_error_m < 0.1
    assert list(harness.graph.dropped) == ["percept_covariance_not_positive_definite"]


def test_covariance_stays_positive_definite_when_first_lines_follow_long_walk(field):
    harness = LocalizerHarness(field)
    harness.run_walking(2)
    for value in harness.robot.generate_inputs(300):
        harness.process_input(value if isinstance(value, Odometry) else replace(value, lines=NO_POINTS))
    harness.run_walking(0.2)
    assert np.linalg.eigvalsh(harness.localizer.estimator.state.covariance).min() > 0
    harness.run_walking(6)
    assert harness.is_tracking_true_pose


def respawn_localizer(harness, is_odometry_restarted=False):
    stored = harness.localizer.make_checkpoint().model_dump_json()
    for _ in range(30):
        harness.robot.advance_frame()
    if is_odometry_restarted:
        harness.robot.odom_from_robot = Pose2()
    harness.restart_stages()
    harness.localizer.restore_checkpoint(LocalizerCheckpoint.model_validate_json(stored), should_resume=True)


@pytest.mark.parametrize("is_odometry_restarted", [False, True])
def test_checkpoint_restores_pose_and_calibration_after_respawn(field, is_odometry_restarted):
    harness = LocalizerHarness(
        field, true_pose=IN_OPPONENT_HALF, **{"kalman_localizer.initial_pose": [-2.2, -0.6, 3.3]}
    )
    harness.run_walking(5)
    expected = harness.graph.get_diagnostics().estimates
    respawn_localizer(harness, is_odometry_restarted)
    estimates = harness.graph.get_diagnostics().estimates
    assert {key: value for key, value in estimates.items() if "error" in key and not key.endswith(".sd")} == {
        key: value for key, value in expected.items() if "error" in key and not key.endswith(".sd")
    }
    harness.run_walking(3)
    assert harness.is_tracking_true_pose


def test_side_stays_ambiguous_after_respawn(field):
    harness = LocalizerHarness(field, true_pose=IN_OPPONENT_HALF)
    harness.run_standing(1)
    harness.run_standing(1, state=INITIAL, first_half=0)
    respawn_localizer(harness)
    assert harness.run_walking(3).state == PoseState.AMBIGUOUS


@pytest.mark.parametrize(
    ("kicker", "pose"), [(7, Pose2(2.4, 0, 0)), (99, Pose2(-4.4, 0, 0))], ids=["striker", "goalkeeper"]
)
@pytest.mark.parametrize("is_mirrored", [False, True])
def test_side_is_resolved_by_shoot_out(field, kicker, pose, is_mirrored):
    harness = LocalizerHarness(field, true_pose=pose.get_mirror_pose() if is_mirrored else pose)
    harness.robot.pose = pose
    harness.run_standing(1, phase=SHOOT_OUT, state=INITIAL, kicker=kicker)
    harness.run_standing(1, phase=SHOOT_OUT, state=SET, kicker=kicker)
    assert harness.is_tracking_true_pose
    harness.run_standing(1, phase=SHOOT_OUT, state=PLAYING, kicker=255)
    assert harness.is_tracking_true_pose


def test_striker_relocalizes_in_opponent_half_when_moved_for_shoot_out(field):
    harness = LocalizerHarness(field)
    harness.run_standing(1)
    harness.run_standing(12, phase=SHOOT_OUT, state=INITIAL, penalties={1: SUBSTITUTE})
    harness.robot.pose = Pose2(2.4, 0, 0)
    harness.run_standing(6, phase=SHOOT_OUT, state=SET)
    assert harness.is_tracking_true_pose


@pytest.mark.parametrize("is_kidnapped", [False, True])
def test_side_is_ambiguous_from_game_timeout_until_kick_off(field, is_kidnapped):
    harness = LocalizerHarness(field, true_pose=IN_OPPONENT_HALF)
    harness.run_standing(1)
    harness.run_standing(1, phase=TIMEOUT, state=INITIAL)
    if is_kidnapped:  # To the one other pose that gives the same percepts.
        harness.robot.pose = IN_OPPONENT_HALF.get_mirror_pose()
    assert harness.run_standing(2, state=READY).state == PoseState.AMBIGUOUS
    harness.robot.pose = IN_OPPONENT_HALF.get_mirror_pose()
    harness.run_standing(1, state=SET)
    assert harness.is_tracking_true_pose
    assert np.sign(harness.belief.pose.x_m) == -1


def test_covariance_is_inflated_and_fault_reported_for_large_innovations(field):
    covariances = []
    for nis_ratio in (1.0, 5.2):
        harness = LocalizerHarness(field)
        harness.run_walking(3)
        harness.localizer.estimator.innovation_monitor.nis_ratio = nis_ratio
        covariances.append(harness.run_walking(0.3, has_vision=False).pose_covariance)
    nominal, inflated = covariances
    assert inflated[HEADING, HEADING] == pytest.approx(4 * nominal[HEADING, HEADING])
    assert "large_innovations" in harness.graph.get_diagnostics().faults
