"""Both localizer stages together, on a simulated robot."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import compute_planar_distance
from scenarios.localizer_harness import INITIAL_POSE, LocalizerHarness

from benchmarks.localization import run_kidnapping_trial
from pitchsense.config.robot import make_config
from pitchsense.geometry.measurement_model import HEADING, PITCH, X
from pitchsense.geometry.pose2 import Pose2, wrap_angle
from pitchsense.localization.state_vector import POSITION
from pitchsense.tools.simulation.percept_robot import FRAME_PERIOD_NS
from pitchsense.types.estimates import PoseState
from pitchsense.types.referee import INITIAL, READY, SET
from pitchsense.types.sensors import ExternalPose, InitialPose, Odometry
from pitchsense.types.stamped import NS_PER_S

TOUCHLINE = Pose2(-3.2, 3.5, -np.pi / 2)
PUSHING, MOTION_IN_SET = 2, 3  # Penalty codes.


def test_tracking_is_accurate_and_consistent_without_resets(field):
    nees, nis, errors_m, sensors = [], [], [], make_config({"platform": "nao"}).sensors
    for seed in range(12):
        harness = LocalizerHarness(field, seed)
        for _ in range(25):
            before, belief = harness.run_walking(1), harness.run_walking(1 / 15)
            error = np.subtract(belief.pose, harness.robot.pose)
            error[HEADING] = wrap_angle(error[HEADING])
            nees.append(error @ np.linalg.solve(belief.pose_covariance, error))
            errors_m.append(np.hypot(*error[POSITION]))
            # The correction of the shake's pitch has the variance by which the update reduced the predicted one.
            decay = np.exp(-FRAME_PERIOD_NS / NS_PER_S / sensors.shake_decay_s)
            predicted_variance = (
                decay**2 * before.covariance[PITCH, PITCH] + (1 - decay**2) * sensors.shake_tilt_sd_rad**2
            )
            variance_reduction = predicted_variance - belief.covariance[PITCH, PITCH]
            nis.append((belief.mean[PITCH] - decay * before.mean[PITCH]) ** 2 / max(variance_reduction, 1e-9))
        assert (harness.reset_count, harness.published_states) == (0, {PoseState.TRACKING})
    assert np.median(errors_m) < 0.03
    assert np.median(nees) == pytest.approx(2.37, rel=0.3)  # The medians of chi-squared with 3 and 1 degrees.
    assert np.median(nis) == pytest.approx(0.455, rel=0.4)
    assert 0.88 < np.mean(np.less(nees, 7.81)) < 0.99


def test_velocity_matches_true_motion(field):
    harness = LocalizerHarness(field)
    harness.run_walking(8)
    before = harness.robot.pose
    harness.run_walking(0.2)
    assert harness.belief.velocity == pytest.approx(np.divide(before.inverse() @ harness.robot.pose, 0.2), abs=0.1)


@pytest.mark.parametrize("displacement", [Pose2(0.5, -0.7, -0.6), Pose2(0.2, 0.1, 2.5)], ids=["pushed", "fallen"])
@pytest.mark.parametrize("seed", range(3))
def test_relocalization_keeps_side_after_unreported_displacement(field, seed, displacement):
    harness = LocalizerHarness(field, seed)
    harness.run_walking(2)
    harness.robot.pose @= displacement
    assert harness.run_walking(12).is_localized
    assert harness.pose_error_m < 0.3


@pytest.mark.parametrize("data_gap_s", [0, 5])
def test_kidnapped_robot_relocalizes_without_claiming_wrong_side(data_gap_s):
    trials = [run_kidnapping_trial(seed, data_gap_s) for seed in range(12)]
    assert np.median([trial["localized_s"] for trial in trials]) < 4
    assert sum(trial["wrong_pose"] + trial["wrong_side"] for trial in trials) <= 1


def test_global_localization_finds_pose_in_own_half_without_initial_pose(field):
    harness = LocalizerHarness(field, send_initial_pose=False)
    assert harness.run_walking(0.07, has_vision=False).state == PoseState.UNLOCALIZED
    harness.run_walking(6)
    assert harness.is_tracking_true_pose


def test_global_localization_selects_one_of_start_poses(field):
    overrides = {"particle_localizer.start_poses": [-3, 3, -1.5, 2.5, 1, 3.3]}
    harness = LocalizerHarness(field, true_pose=INITIAL_POSE.get_mirror_pose(), send_initial_pose=False, **overrides)
    harness.run_walking(6)
    assert harness.is_tracking_true_pose


def test_initial_pose_overrides_running_global_localization(field):
    harness = LocalizerHarness(field, send_initial_pose=False)
    harness.run_walking(0.2)
    harness.robot.pose = harness.robot.pose.get_mirror_pose()
    harness.process_input(InitialPose(0, harness.robot.pose))
    harness.run_walking(6)
    assert harness.is_tracking_true_pose


def test_relocalization_finds_own_touchline_after_data_timeout(field):
    harness = LocalizerHarness(field, true_pose=Pose2(3, -2.5, 1.5))
    harness.run_walking(2)
    harness.robot.pose, harness.robot.stamp_ns = TOUCHLINE, harness.robot.stamp_ns + 45 * NS_PER_S
    harness.run_walking(4)
    assert harness.is_tracking_true_pose


def test_covariance_grows_without_images_and_tracking_recovers(field):
    harness = LocalizerHarness(field)
    before, after = harness.run_walking(3), harness.run_walking(10, has_vision=False)
    assert after.covariance[X, X] > 10 * before.covariance[X, X]
    harness.run_walking(6)
    assert harness.is_tracking_true_pose


def test_odometry_jump_is_rejected_while_publishing_without_images(field):
    harness = LocalizerHarness(field)
    harness.run_walking(5)
    harness.robot.odom_from_robot = Pose2(40, -3, 2)
    belief = harness.run_walking(0.6, has_vision=False)
    assert belief.camera == ""
    assert harness.robot.stamp_ns - belief.stamp_ns <= 0.2 * NS_PER_S
    assert compute_planar_distance(belief.pose, harness.robot.pose) < 0.2
    assert harness.graph.dropped == {"odometry_jump": 1}


def test_late_percepts_are_applied_once_at_their_stamp(field):
    harness = LocalizerHarness(field)
    harness.run_walking(3)
    harness.run_walking(0.07, has_vision=False)
    pose, late = harness.robot.pose, harness.robot.observe_lines()
    harness.run_walking(0.3, has_vision=False)
    assert harness.graph.process_input(late)[0].pose.compute_distance_m(pose) < 0.15
    assert (
        harness.graph.process_input(late)
        == harness.graph.process_input(replace(late, stamp_ns=late.stamp_ns - NS_PER_S))
        == []
    )
    assert harness.graph.dropped == {"percepts_duplicate_stamp": 1, "percepts_too_old": 1}


def test_localizer_ignores_timestamp_outliers_but_restarts_on_clock_jump(field):
    harness = LocalizerHarness(field)
    harness.run_walking(5)
    for stamp_ns in (0, 0, 0, 0, 10**17):
        harness.process_input(Odometry(stamp_ns, harness.robot.odom_from_robot))
        harness.process_input(replace(harness.robot.observe_lines(), stamp_ns=stamp_ns))
    harness.run_walking(0.2)
    assert harness.is_tracking_true_pose
    for stamp_ns in (0, 10**14):
        harness.process_input(InitialPose(0, harness.robot.pose))
        harness.robot.stamp_ns = stamp_ns
        assert harness.run_walking(0.3, has_vision=False).state == PoseState.UNLOCALIZED


def test_state_is_lost_from_penalty_until_reentry_at_touchline(field):
    harness = LocalizerHarness(field, true_pose=Pose2(3, -2.5, 1.5))
    harness.run_standing(1)
    assert harness.run_standing(1, penalties={1: PUSHING}).state == PoseState.LOST
    harness.robot.pose = TOUCHLINE
    assert harness.run_standing(12, penalties={1: PUSHING}).state == PoseState.LOST
    harness.run_standing(4)
    assert harness.is_tracking_true_pose


@pytest.mark.parametrize(
    ("penalty", "duration_s"), [(MOTION_IN_SET, 15), (PUSHING, 3)], ids=["served_on_field", "revoked"]
)
def test_pose_is_kept_after_penalty_without_removal(field, penalty, duration_s):
    harness = LocalizerHarness(field, true_pose=Pose2(2, 1, 3))
    pose_epoch = harness.run_standing(1).pose_epoch
    harness.run_standing(duration_s, penalties={1: penalty})
    assert harness.run_standing(0.07).pose_epoch == pose_epoch
    assert harness.is_tracking_true_pose


def test_pose_is_mirrored_at_half_time_but_not_for_slow_robot_at_kick_off(field):
    harness = LocalizerHarness(field, true_pose=Pose2(2, 1, 3))
    harness.run_standing(1)
    harness.run_standing(1, state=READY)
    harness.run_standing(1, state=SET)
    assert harness.is_tracking_true_pose
    assert harness.run_standing(1, state=INITIAL, first_half=0).state == PoseState.AMBIGUOUS
    harness.robot.pose = harness.robot.pose.get_mirror_pose()  # The field frame has rotated, not the robot.
    harness.run_standing(1, state=READY, first_half=0)
    assert harness.is_tracking_true_pose


def test_external_poses_are_tracked_in_one_epoch_in_external_mode(field):
    harness = LocalizerHarness(field, send_initial_pose=False, **{"localization.mode": "external"})
    assert harness.run_walking(3).state == PoseState.UNLOCALIZED
    pose_epochs = set()
    for _ in range(5):
        harness.process_input(ExternalPose(harness.robot.stamp_ns, harness.robot.pose, 0.01 * np.eye(3)))
        pose_epochs.add(harness.run_walking(0.3).pose_epoch)
        assert harness.is_tracking_true_pose
    assert len(pose_epochs) == 1
