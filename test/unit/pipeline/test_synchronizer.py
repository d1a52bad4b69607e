import pytest
from helpers import EXAMPLE_FIELD_OF_VIEW

from pitchsense.geometry.gaussian2d import NO_POINTS
from pitchsense.pipeline.synchronizer import ExactTimeSynchronizer
from pitchsense.types.percepts import BallPercepts
from pitchsense.types.stamped import ImageStamped

NS_PER_MS = 10**6


def make_primary(stamp_ms, camera="top"):
    return ImageStamped(stamp_ms * NS_PER_MS, camera)


def make_secondary(stamp_ms, camera="top"):
    return BallPercepts(stamp_ms * NS_PER_MS, camera, EXAMPLE_FIELD_OF_VIEW, NO_POINTS)


def run_synchronizer(*values):
    """Return, for each value, `(stamp_ms, has_secondary)` of the primary values that it releases."""
    synchronizer = ExactTimeSynchronizer(ImageStamped, (BallPercepts,), lambda *_: None)
    return [
        [(primary.stamp_ns // NS_PER_MS, bool(secondary)) for primary, secondary in synchronizer.add_value(value)]
        for value in values
    ]


def test_synchronizer_matches_values_in_either_order():
    released = run_synchronizer(make_primary(0), make_secondary(0), make_secondary(30), make_primary(30))
    assert released == [[], [(0, True)], [], [(30, True)]]


def test_synchronizer_releases_unmatched_primary_when_later_secondary_arrives():
    released = run_synchronizer(make_primary(0), make_primary(30), make_secondary(30))
    assert released == [[], [], [(0, False), (30, True)]]


def test_synchronizer_ignores_secondary_of_other_camera():
    values = make_primary(0), make_secondary(0), make_primary(30, "bottom"), make_secondary(30)
    assert run_synchronizer(*values, make_secondary(30, "bottom")) == [[], [(0, True)], [], [], [(30, True)]]


def test_synchronizer_matches_percepts_of_only_camera_under_another_name():
    released = run_synchronizer(make_primary(0), make_secondary(0, "usb"), make_secondary(30, "usb"), make_primary(30))
    assert released == [[], [(0, True)], [], [(30, True)]]


@pytest.mark.parametrize(
    ("cameras", "make_secondaries", "expected_key"),
    [
        (["top"], lambda stamp_ms: [make_secondary(stamp_ms - 250)] * (stamp_ms >= 250), "input_too_late"),
        (["top"], lambda stamp_ms: [make_secondary(stamp_ms + 7)], "input_unmatched_stamp"),
        (["top"], lambda stamp_ms: [make_secondary(stamp_ms + 10**6)], "input_unmatched_stamp"),
        (["top"], lambda stamp_ms: [make_secondary(stamp_ms), make_secondary(stamp_ms)], "input_duplicate_stamp"),
        (["top", "bottom"], lambda stamp_ms: [make_secondary(stamp_ms, "usb")], "input_unknown_camera"),
    ],
)
def test_synchronizer_reports_each_unmatched_secondary_with_its_cause(cameras, make_secondaries, expected_key):
    keys = []
    synchronizer = ExactTimeSynchronizer(ImageStamped, (BallPercepts,), lambda key, _: keys.append(key))
    for stamp_ms in range(0, 6000, 50):
        primaries = [make_primary(stamp_ms, camera) for camera in cameras]
        for value in (*primaries, *(make_secondaries(stamp_ms) if stamp_ms < 5000 else ())):
            list(synchronizer.add_value(value))
    assert keys  # Before the end of the input, as in a node.
    synchronizer.discard_secondaries()
    assert set(keys) == {expected_key}
    assert 95 <= len(keys) <= 100


def test_synchronizer_releases_primary_without_camera_immediately():
    assert run_synchronizer(make_primary(0, camera="")) == [[(0, False)]]


def test_synchronizer_stops_waiting_after_timeout_until_secondary_resumes():
    during_outage = make_primary(0), make_primary(200), make_primary(230)
    released = run_synchronizer(*during_outage, make_secondary(230), make_primary(260), make_secondary(260))
    assert released == [[], [(0, False), (200, False)], [(230, False)], [], [], [(260, True)]]
