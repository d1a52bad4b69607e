from dataclasses import replace

import numpy as np
import pytest
from helpers import make_gaussian_points, make_pose_estimate

from pitchsense.config.robot import make_config
from pitchsense.geometry.field_of_view import FOV_HEADING, FOV_SIZE, NO_FIELD_OF_VIEW
from pitchsense.geometry.pose2 import Pose2
from pitchsense.tracking.ball_filter import BallFilter
from pitchsense.types.detections import NO_DETECTIONS, make_detections
from pitchsense.types.estimates import PoseState
from pitchsense.types.percepts import BallPercepts
from pitchsense.types.referee import PLAYING, READY, SET, RefereeState, SetPlay
from pitchsense.types.stamped import NS_PER_S
from pitchsense.types.team import ReceivedReport, TrustedReport

CONFIG = make_config({"platform": "nao"})
FIELD_OF_VIEW = np.array([0, 0, 0.5, 0, 1.2, 0.2, 6.0])
ROBOT_POSE, TICK_S = Pose2(1, 0, 0), 1 / 15


class BallFilterHarness:
    """The ball filter of a robot that stands at ROBOT_POSE."""

    def __init__(self, field, state=PoseState.TRACKING):
        self.filter, self.state, self.tick = BallFilter(CONFIG.ball_filter, field, CONFIG.game), state, 0

    @property
    def stamp_ns(self):
        return round(self.tick * TICK_S * NS_PER_S)

    def detect_balls(self, *positions_m, field_of_view=FIELD_OF_VIEW, **belief_changes):
        """Process the next image, which has balls at `positions_m` in the field frame."""
        self.tick += 1
        belief = make_pose_estimate(self.stamp_ns, ROBOT_POSE, self.state, self.state == PoseState.TRACKING)
        in_robot = make_gaussian_points(*((x - ROBOT_POSE.x_m, y) for x, y in positions_m), sd_m=0.02)
        percepts = BallPercepts(self.stamp_ns, "camera", field_of_view, in_robot)
        return self.filter.step(replace(belief, **belief_changes), percepts)

    def receive_report(self, teammate_m, *balls_m, pose_epoch=1):
        """Process a trusted report of a teammate at `teammate_m`."""
        report = ReceivedReport(
            stamp_ns=self.stamp_ns,
            player=2,
            state=PoseState.TRACKING,
            heading_rad=0.0,
            position=make_gaussian_points(teammate_m).ravel(),
            field_of_view=NO_FIELD_OF_VIEW,
            balls=make_detections(make_gaussian_points(*balls_m)),
            robots=NO_DETECTIONS,
            is_localized=True,
            side_log_odds=4.0,
            pose_epoch=pose_epoch,
        )
        self.filter.on_received_report(report)
        self.filter.on_trusted_report(TrustedReport(**vars(report)))


def test_velocity_and_stop_position_are_estimated_after_kick(field, rng):
    harness, decay_s = BallFilterHarness(field), CONFIG.ball_filter.velocity_decay_s
    for _ in range(30):
        resting = harness.detect_balls(rng.normal((2, -1), 0.02))
    assert np.hypot(resting.tracks[0].vx, resting.tracks[0].vy) < 0.05
    for tick in range(1, 10):
        decay_factor = np.exp(-tick * TICK_S / decay_s)
        rolling = harness.detect_balls(rng.normal((2, -1 + 1.5 * decay_s * (1 - decay_factor)), 0.02))
    assert rolling.tracks[0].vy == pytest.approx(1.5 * decay_factor, abs=0.2)
    assert rolling.stop_positions_m[0] == pytest.approx((2, -1 + 1.5 * decay_s), abs=0.3)


def test_penalty_mark_and_spare_ball_are_not_reported(field):
    harness = BallFilterHarness(field)
    for tick in range(90):
        belief = harness.detect_balls((3, 4.2), *[(3.2, 0)] * (tick % 5 == 0))
        assert belief.tracks == belief.local_tracks == ()


def test_undetected_ball_expires_sooner_inside_field_of_view(field):
    track_durations = {}
    for name, field_of_view in (
        ("inside", FIELD_OF_VIEW),
        ("outside", FIELD_OF_VIEW + np.eye(FOV_SIZE)[FOV_HEADING] * np.pi),
    ):
        harness = BallFilterHarness(field)
        for _ in range(15):
            harness.detect_balls((2, 0.5))
        while (belief := harness.detect_balls(field_of_view=field_of_view)).tracks:
            assert belief.tracks[0].time_since_detection_s == pytest.approx((harness.tick - 15) * TICK_S, abs=1e-3)
            assert harness.tick < 2000
        track_durations[name] = harness.tick - 15
    assert 3 * track_durations["inside"] < track_durations["outside"]


def test_lost_robot_has_local_track_but_no_field_track(field):
    harness = BallFilterHarness(field, PoseState.LOST)
    for _ in range(10):
        belief = harness.detect_balls((2.5, 0.5))
    assert (belief.local_tracks[0].x, belief.local_tracks[0].y) == pytest.approx((1.5, 0.5), abs=0.01)
    assert (belief.tracks, len(belief.detections)) == ((), 0)


def test_spare_ball_outside_line_does_not_replace_ball_in_play(field, rng):
    harness = BallFilterHarness(field)
    for tick in range(150):
        belief = harness.detect_balls(rng.normal((3, 3.4), 0.03), *[(2, 0.5)] * (tick < 60 and tick % 3 == 0))
        assert all(track.y < 1 for track in belief.tracks)
        assert belief.tracks or not 15 < tick < 60


@pytest.mark.parametrize("ball", [(-2, 1), (1.6, 0.05)], ids=["foot", "dribbled"])
def test_detection_at_feet_is_clutter_only_if_ball_is_detected_elsewhere(field, ball):
    harness = BallFilterHarness(field)
    for tick in range(90):
        if tick % 3 == 0:
            harness.receive_report((-3, -1), ball)
        belief = harness.detect_balls((1.6, 0.05))
    assert (belief.tracks[0].x, belief.tracks[0].y) == pytest.approx(ball, abs=0.1)
    assert len(belief.detections) == (ball == (1.6, 0.05))


@pytest.mark.parametrize(("new_position", "is_retracted"), [((3, 1), True), ((-3.2, -1), False)])
def test_teammate_ball_is_retracted_if_its_pose_is_mirrored(field, new_position, is_retracted):
    harness = BallFilterHarness(field)
    for _ in range(15):
        harness.receive_report((-3, -1), (-2, 1))
        belief = harness.detect_balls()
    assert belief.tracks
    harness.receive_report(new_position, pose_epoch=2)
    assert (harness.detect_balls().tracks == ()) == is_retracted


def test_stale_image_is_ignored(field):
    harness = BallFilterHarness(field)
    for _ in range(20):
        belief = harness.detect_balls((2.5, 0), image_repeated=True, image_stale=True)
        assert (belief.tracks, belief.local_tracks, len(belief.detections)) == ((), (), 0)


def test_repeated_image_is_used_but_not_sent_until_teammate_contradicts_it(field):
    harness = BallFilterHarness(field)
    for _ in range(20):
        belief = harness.detect_balls((2.5, 0), image_repeated=True)
    assert (belief.tracks[0].x, belief.local_tracks[0].x, len(belief.detections)) == pytest.approx(
        (2.5, 1.5, 0), abs=0.01
    )
    for _ in range(20):
        harness.receive_report((-3, -1), (-2, 1))
        belief = harness.detect_balls((2.5, 0), image_repeated=True)
    assert belief.tracks[0].x == pytest.approx(-2, abs=0.05)
    assert (
        len(harness.detect_balls((2.7, 0), image_repeated=True).detections) == 1
    )  # The ball moves, although the lines are unchanged.


def test_velocity_has_correct_sign_after_kick_with_latency(field):
    harness, latency_s, decay_s = BallFilterHarness(field), 0.2, CONFIG.ball_filter.velocity_decay_s
    for tick in range(-30, 15):
        detected_m, true_m = (
            -1.5 * decay_s * np.expm1(-max(tick * TICK_S - age_s, 0) / decay_s) for age_s in (latency_s, 0)
        )
        belief = harness.detect_balls((2, detected_m - 1), latency_s=latency_s, latency_sd_s=0.01)
        assert tick < 0 or belief.tracks[0].vy > -0.05
    assert belief.tracks[0].y == pytest.approx(true_m - 1, abs=0.04)
    assert belief.tracks[0].time_since_detection_s == pytest.approx(latency_s)


def announce_restart(harness, state, set_play=SetPlay.NONE, our_kick=True, **fields):
    fields |= {"set_play": set_play, "opponent_kick": not our_kick}
    harness.filter.on_referee(
        RefereeState(harness.stamp_ns, 20, state, True, False, False, False, our_kick, 0, 0, **fields)
    )


def run_restart(harness, duration_s, *args, balls_m=(), field_of_view=NO_FIELD_OF_VIEW, **fields):
    """Return the positions of the balls that are reported after `duration_s` of one referee state."""
    for _ in range(round(duration_s / TICK_S)):
        announce_restart(harness, *args, **fields)
        belief = harness.detect_balls(*balls_m, field_of_view=FIELD_OF_VIEW if balls_m else field_of_view)
    return np.array([(ball.x, ball.y) for ball in belief.tracks]).ravel().tolist()


@pytest.mark.parametrize(
    ("state", "set_play", "our_kick", "expected_m"),
    [
        (READY, SetPlay.NONE, True, [0, 0]),
        (SET, SetPlay.NONE, False, [0, 0]),
        (SET, SetPlay.PENALTY_KICK, False, [-3.2, 0]),
        (PLAYING, SetPlay.CORNER_KICK, True, [4.5, -3]),
        (PLAYING, SetPlay.GOAL_KICK, False, [3.9, -1.1]),
        (PLAYING, SetPlay.DIRECT_FREE_KICK, True, [4, -1.5]),
    ],
)
def test_unseen_ball_is_expected_at_restart_position(field, state, set_play, our_kick, expected_m):
    harness = BallFilterHarness(field)
    run_restart(harness, 1, PLAYING, balls_m=[(4, -1.5)])
    assert run_restart(harness, 3, state, set_play, our_kick) == pytest.approx(expected_m, abs=0.05)


def test_detected_ball_overrides_expected_ball(field):
    harness = BallFilterHarness(field)
    assert run_restart(harness, 6, SET) == [0, 0]
    assert run_restart(harness, 1, SET, balls_m=[(2, 1)]) == pytest.approx([2, 1], abs=0.05)
    assert run_restart(harness, 3, SET) == pytest.approx([2, 1], abs=0.05)  # It was played after the whistle.


def test_empty_restart_position_selects_other_side(field):
    harness, left_field_of_view = BallFilterHarness(field), np.array([0, 0, 0.5, 0.5, 0.4, 0.2, 6.0])
    assert run_restart(harness, 1, PLAYING, SetPlay.GOAL_KICK, False) == []
    reported_m = run_restart(harness, 1, PLAYING, SetPlay.GOAL_KICK, False, field_of_view=left_field_of_view)
    assert reported_m == pytest.approx([3.9, -1.1])


def test_expected_ball_becomes_track_when_play_starts(field):
    harness = BallFilterHarness(field)
    run_restart(harness, 1, SET)
    assert run_restart(harness, 1, PLAYING) == pytest.approx([0, 0], abs=0.01)
    assert run_restart(harness, 20, PLAYING) == []
