import pytest

from pitchsense.geometry.pose2 import Pose2
from pitchsense.pipeline.clock_jump import ClockJumpDetector, StampStatus
from pitchsense.types.sensors import InitialPose, Odometry
from pitchsense.types.stamped import NS_PER_S

CONSISTENT, OUTLIER, CLOCK_JUMP = StampStatus.CONSISTENT, StampStatus.OUTLIER, StampStatus.CLOCK_JUMP


def classify_stamps(stamps_s, value_type=Odometry, confirm_forward_steps=False):
    """Return, for each stamp, `(stamp_s, status)` of the values that it releases."""
    detector = ClockJumpDetector((value_type,), confirm_forward_steps)
    values = (value_type(round(stamp_s * NS_PER_S), Pose2()) for stamp_s in stamps_s)
    return [[(each.stamp_ns / NS_PER_S, status) for each, status in detector.add_value(value)] for value in values]


@pytest.mark.parametrize(
    ("stamps_s", "expected"),
    [
        pytest.param([100, 99, 160], [CONSISTENT] * 3, id="reordering_and_pause"),
        pytest.param(
            [100, 5, 101, 5, 5, 102], [CONSISTENT, OUTLIER, CONSISTENT, OUTLIER, OUTLIER, CONSISTENT], id="outliers"
        ),
        pytest.param([100, 5, 6, 7, 8], [CONSISTENT, OUTLIER, OUTLIER, CLOCK_JUMP, CONSISTENT], id="backward_jump"),
        pytest.param([100, 4000, 4001, 4002], [CONSISTENT, OUTLIER, OUTLIER, CLOCK_JUMP], id="forward_jump"),
        pytest.param([100, 0, 0, 0, 0], [CONSISTENT] + [OUTLIER] * 4, id="unset_stamps"),
        pytest.param([100, 200, 101, 102, 103], [CONSISTENT] * 5, id="one_stamp_ahead"),
    ],
)
def test_detector_classifies_sensor_stamps(stamps_s, expected):
    assert [status for [(_, status)] in classify_stamps(stamps_s)] == expected


def test_detector_reports_jump_at_first_stamp_for_other_than_sensor_readings():
    assert classify_stamps([100, 5], InitialPose) == [[(100, CONSISTENT)], [(5, CLOCK_JUMP)]]


@pytest.mark.parametrize(("next_stamp_s", "expected_status"), [(105.5, CONSISTENT), (100.5, OUTLIER)])
def test_detector_defers_forward_step_until_next_reading(next_stamp_s, expected_status):
    released = classify_stamps([100, 105, next_stamp_s], confirm_forward_steps=True)
    assert released == [[(100, CONSISTENT)], [], [(105, expected_status), (next_stamp_s, CONSISTENT)]]
