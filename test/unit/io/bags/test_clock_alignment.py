"""The clock offset between robots, and jumps of one robot's clock."""

import numpy as np
import pytest
from helpers import EXAMPLE_FIELD_OF_VIEW
from scenarios.sample_bags import START_NS, TICK_NS, make_messages, read_ticks, write_messages_to_bag

from pitchsense.config.robot import FrameIds
from pitchsense.conversions.topics import TOPICS
from pitchsense.io.bags.rolling_writer import SerializedMessage
from pitchsense.io.loader import open_recording
from pitchsense.ros.encode import encode_message, serialize_for_bag
from pitchsense.types.estimates import PoseState
from pitchsense.types.team import LocalReport, ReceivedReport

TICK_COUNT, OFFSET_TICKS = 30, 12


def make_report_messages(report_type, namespace, first_tick):
    """Return the reports of player 2, whose position identifies each one."""
    messages = []
    for index in range(10):
        stamp_ns, no_detections = START_NS + (first_tick + index) * TICK_NS, np.empty((0, 8))
        report = report_type(
            stamp_ns,
            player=2,
            state=PoseState.TRACKING,
            heading_rad=0.0,
            position=np.array([index / 10, 0, 0.01, 0, 0.01]),
            field_of_view=EXAMPLE_FIELD_OF_VIEW,
            balls=no_detections,
            robots=no_detections,
            is_localized=True,
            side_log_odds=0.0,
            pose_epoch=0,
        )
        type_name, data = serialize_for_bag(encode_message(report, FrameIds()))
        messages.append(SerializedMessage(f"{namespace}/{TOPICS[report_type].name}", stamp_ns, type_name, data))
    return messages


def test_offset_within_one_bag_comes_from_recorder_clock(tmp_path):
    shifted = make_messages(range(OFFSET_TICKS, OFFSET_TICKS + TICK_COUNT), "/robot2")
    messages = make_messages(range(TICK_COUNT))
    messages += [message._replace(time_ns=message.time_ns - OFFSET_TICKS * TICK_NS) for message in shifted]
    recording = open_recording(write_messages_to_bag(tmp_path / "bag", messages)).recording
    assert read_ticks(recording) == {1: list(range(TICK_COUNT)), 2: list(range(TICK_COUNT))}


def test_offset_between_overlapping_bags_comes_from_team_reports(tmp_path):
    received = make_report_messages(ReceivedReport, "/robot1", first_tick=5)
    sent = make_report_messages(LocalReport, "/robot2", first_tick=5 + OFFSET_TICKS)
    write_messages_to_bag(tmp_path / "first", make_messages(range(TICK_COUNT)) + received)
    write_messages_to_bag(tmp_path / "second", make_messages(range(TICK_COUNT), "/robot2") + sent)
    recording = open_recording(tmp_path).recording
    assert read_ticks(recording)[2] == list(range(-OFFSET_TICKS, TICK_COUNT - OFFSET_TICKS))


@pytest.mark.parametrize(("jump_duration_ticks", "lost_tick_count"), [(1, 1), (40, 19)])
def test_team_clock_is_continuous_across_stamp_jump(tmp_path, jump_duration_ticks, lost_tick_count):
    """Stamps are outliers until they have persisted for 2 s."""
    ticks, jump_ticks = range(50), range(10, 10 + jump_duration_ticks)
    messages = [
        message._replace(time_ns=START_NS + tick * TICK_NS)
        for tick in ticks
        for message in make_messages([tick + 1000 * (tick in jump_ticks)])
    ]
    recording = open_recording(write_messages_to_bag(tmp_path / "bag", messages)).recording
    assert read_ticks(recording) == {1: [*ticks[:10], *ticks[10 + lost_tick_count :]]}
