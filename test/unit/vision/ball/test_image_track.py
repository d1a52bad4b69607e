import itertools

import numpy as np
import pytest

from pitchsense.types.stamped import NS_PER_S
from pitchsense.vision.ball.image_track import ImageTrack
from pitchsense.vision.ball.tracker_parameters import BallTrackerParams

STEP_S = 0.02
STEP_NS = round(STEP_S * NS_PER_S)


@pytest.fixture
def track():
    """A track at (100, 100) with a radius of 10 px, at the time 0."""
    track = ImageTrack(BallTrackerParams(), 0.3, itertools.count(1))
    track.update(0, np.array([[100, 100, 10, 0.9]]))
    return track


def test_update_adopts_detection_and_filters_velocity_relative_to_scene(track):
    track.predict(STEP_NS, STEP_S, np.array([5.0, 0.0]))
    track.update(STEP_NS, np.array([[115, 98, 11, 0.9]]))
    assert track.state == pytest.approx([115, 98, 11, 0.6 * 10 / STEP_S, 0.6 * -2 / STEP_S, 0])
    track.predict(2 * STEP_NS, STEP_S, np.zeros(2))
    assert track.state == pytest.approx([121, 96.8, 11, 300, -60, 0])


@pytest.mark.parametrize(
    ("circle", "expected_track_id"),
    [((134, 100, 10), 1), ((136, 100, 10), 2), ((100, 100, 13), 1), ((100, 100, 14), 2)],
)
def test_update_starts_new_track_only_outside_gate(track, circle, expected_track_id):
    track.update(STEP_NS, np.array([[*circle, 0.9]]))
    assert track.track_id == expected_track_id


@pytest.mark.parametrize(("other_score", "expected_track_id"), [(0.69, 1), (0.71, 2)])
def test_update_switches_object_only_beyond_hysteresis_margin(track, other_score, expected_track_id):
    track.update(STEP_NS, np.array([[400, 100, 10, other_score], [100, 100, 10, 0.5]]))
    assert track.track_id == expected_track_id


def test_update_accepts_low_score_only_at_prediction(track):
    at_prediction, elsewhere = [110, 100, 10, 0.1], [120, 100, 10, 0.2]
    assert track.update(STEP_NS, np.array([elsewhere, at_prediction])).tolist() == [at_prediction]


@pytest.mark.parametrize(("time_s", "is_deleted"), [(0.69, False), (0.71, True), (-0.01, True)])
def test_predict_deletes_state_after_timeout_or_backward_time_jump(track, time_s, is_deleted):
    track.predict(round(time_s * NS_PER_S), STEP_S, np.zeros(2))
    assert (track.state is None) == is_deleted
