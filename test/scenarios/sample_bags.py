"""The messages of a robot that drives along x, for tests that read and write bags. A tick is 0.1 s."""

import shutil
import tempfile
from contextlib import closing
from dataclasses import replace
from itertools import batched
from pathlib import Path

from helpers import EXAMPLE_FIELD_OF_VIEW, make_gaussian_points
from std_msgs.msg import String

from pitchsense.config.robot import FrameIds, make_config
from pitchsense.conversions.messages import read_message_definition
from pitchsense.geometry.field_model import load_field
from pitchsense.geometry.gaussian2d import NO_POINTS
from pitchsense.geometry.pose2 import Pose2
from pitchsense.io.bags.recorded_parameters import PARAMETERS_TOPIC, RecordedParameters
from pitchsense.io.bags.rolling_writer import RollingMcapWriter, SerializedMessage
from pitchsense.io.bags.writer import write_bag
from pitchsense.pipeline.stage_registry import StageContext
from pitchsense.ros.encode import encode_message, encode_odometry, serialize_for_bag
from pitchsense.types.percepts import FieldPercepts
from pitchsense.types.stamped import NS_PER_S

START_NS, TICK_NS = 1_700_000_000 * NS_PER_S, NS_PER_S // 10
_PERCEPTS = FieldPercepts(
    0, "camera", EXAMPLE_FIELD_OF_VIEW, make_gaussian_points((1, 1), (2, 1)), NO_POINTS, NO_POINTS
)


def make_messages(ticks, namespace="/robot1"):
    """Return an odometry and a field percepts message for each tick."""
    messages = []
    for tick in ticks:
        stamp_ns = START_NS + tick * TICK_NS
        odometry = encode_odometry(stamp_ns, Pose2(tick / 100), FrameIds())
        percepts = encode_message(replace(_PERCEPTS, stamp_ns=stamp_ns), FrameIds())
        messages.append(SerializedMessage(f"{namespace}/odom", stamp_ns, *serialize_for_bag(odometry)))
        messages.append(SerializedMessage(f"{namespace}/field_percepts", stamp_ns, *serialize_for_bag(percepts)))
    return messages


def write_messages_to_bag(directory, messages, configs=None):
    with write_bag(directory, configs) as write_message:
        for message in messages:
            write_message(*message)
    return directory


def read_ticks(recording):
    """Return the ticks of each player's percepts."""
    ticks = {}
    for player, value in recording.read_inputs():
        if isinstance(value, FieldPercepts):
            ticks.setdefault(player, []).append((value.stamp_ns - START_NS) // TICK_NS)
    return ticks


def make_parameters_message(text, namespace="/robot1"):
    return SerializedMessage(f"{namespace}/{PARAMETERS_TOPIC}", 0, *serialize_for_bag(String(data=text)))


def make_rolling_writer(root, values=None, namespace="/robot1", max_bytes=10**8):
    config = make_config(values or {})
    recorded = RecordedParameters.from_context(StageContext(config, load_field(config.game.field)))
    parameters = make_parameters_message(recorded.model_dump_json(), namespace)
    return RollingMcapWriter(root, max_bytes, parameters, recorded.format_files(), read_message_definition)


def write_run(directory, ticks, values=None, namespace="/robot1", max_bytes=10**8):
    """Write a flight recording in batches of one second, and copy it to `directory`."""
    with tempfile.TemporaryDirectory() as root:
        with closing(make_rolling_writer(Path(root), values, namespace, max_bytes)) as writer:
            for batch in batched(ticks, NS_PER_S // TICK_NS, strict=False):
                writer.write_messages(make_messages(batch, namespace), ())
        [run] = Path(root).iterdir()
        return shutil.copytree(run, directory)
