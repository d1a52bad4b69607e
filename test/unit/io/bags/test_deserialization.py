"""Bags with non-ROS, missing or incomplete schemas, and the metadata that `write_bag` produces."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
import yaml
from helpers import PROJECT_DIRECTORY
from mcap.writer import IndexType, Writer
from rosbags import rosbag2
from rosbags.interfaces import MessageDefinition, MessageDefinitionFormat
from scenarios.sample_bags import START_NS, make_messages, read_ticks, write_messages_to_bag

from pitchsense.common.errors import InputError
from pitchsense.conversions.decode import decode_message
from pitchsense.conversions.messages import load_typestore
from pitchsense.conversions.topics import TOPICS
from pitchsense.io.bags.deserialization import make_deserializer
from pitchsense.io.bags.storage_file import open_storage_file
from pitchsense.io.loader import open_recording
from pitchsense.types.estimates import World
from pitchsense.types.percepts import FieldPercepts
from pitchsense.types.team import ReceivedReport

EXPECTED_TICKS = {1: list(range(20))}
UNINDEXED = {"index_types": IndexType.NONE, "repeat_schemas": False, "repeat_channels": False, "use_statistics": False}


def write_mcap(path, edit_schema=lambda text: ("ros2msg", text), extra_schema=None, **options):
    with path.open("wb") as file:
        writer, channel_ids = Writer(file, **options), {}
        writer.start("ros2")
        if extra_schema:
            *schema, message_encoding = extra_schema
            channel_id = writer.register_channel("/robot1/status", message_encoding, writer.register_schema(*schema))
            writer.add_message(channel_id, START_NS, b"{}", START_NS)
        for topic, time_ns, type_name, data in make_messages(range(20)):
            if topic not in channel_ids:
                definition, _ = load_typestore().generate_msgdef(type_name, ros_version=2)
                encoding, text = edit_schema(definition)
                schema_id = writer.register_schema(type_name, encoding, text.encode())
                channel_ids[topic] = writer.register_channel(topic, "cdr", schema_id)
            writer.add_message(channel_ids[topic], time_ns, data, time_ns)
        writer.finish()
    return path


@pytest.mark.parametrize("is_indexed", [True, False])
@pytest.mark.parametrize(
    "extra_schema",
    [
        ("team_msgs/msg/Status", "unknown", b"", "cdr"),
        ("Status", "jsonschema", b"{}", "json"),
        ("sensor_msgs/msg/Image", "jsonschema", b"{}", "json"),
        ("team.Status", "protobuf", b"\x0a\xff\xfe", "protobuf"),
        ("team_msgs/msg/Status", "ros2msg", b"= ? =", "cdr"),
    ],
)
def test_unrelated_topic_with_non_ros_schema_is_ignored(tmp_path, extra_schema, is_indexed):
    path = write_mcap(tmp_path / "match.mcap", extra_schema=extra_schema, **({} if is_indexed else UNINDEXED))
    recording = open_recording(path).recording
    assert read_ticks(recording) == EXPECTED_TICKS
    assert not recording.robot_streams[1].topics.images
    assert not (is_indexed and recording.robot_streams[1].bag.truncated_files)  # No recovered copy is needed.


@pytest.mark.parametrize(
    "edit_schema",
    [
        lambda text: ("ros2msg", text.partition("=" * 80)[0]),
        lambda text: ("ros2msg", text.rpartition("=" * 80)[0]),
        lambda text: ("ros2msg", "= ? ="),
        lambda text: ("unknown", ""),
    ],
    ids=["no nested types", "one nested type missing", "unparsable", "unknown"],
)
def test_bundled_types_are_read_with_incomplete_definitions(tmp_path, edit_schema):
    assert read_ticks(open_recording(write_mcap(tmp_path / "match.mcap", edit_schema)).recording) == EXPECTED_TICKS


@pytest.mark.parametrize("recording", ["flight", "match/bag"])
def test_first_release_messages_are_read_without_stored_definitions(recording):
    """Humble's recorder stores no definitions, and the bundled ones have gained fields since that release."""
    value_types = {f"pitchsense/msg/{TOPICS[each].message}": each for each in (FieldPercepts, ReceivedReport, World)}
    no_definition, compared_count = MessageDefinition(MessageDefinitionFormat.NONE, ""), 0
    with open_storage_file(
        next((PROJECT_DIRECTORY / "test/data/release_0546478" / recording).glob("*.mcap"))
    ) as reader:
        for connection, _, data in reader.messages(
            [each for each in reader.connections if each.msgtype in value_types]
        ):
            expected, value = (
                decode_message(
                    value_types[connection.msgtype], make_deserializer(connection.msgtype, each, False)(data)
                )
                for each in (connection.msgdef, no_definition)
            )
            np.testing.assert_equal(vars(value), vars(expected))
            compared_count += 1
    assert compared_count


def test_error_names_undefined_nested_type(tmp_path):
    path = write_mcap(tmp_path / "match.mcap", lambda text: ("ros2msg", f"team_msgs/Extra extra\n{text}"))
    with pytest.raises(InputError, match="but not the definition of team_msgs/msg/Extra"):
        open_recording(path)


def test_sqlite_bag_with_unknown_encodings_is_read_without_recovery(tmp_path):
    with rosbag2.Writer(tmp_path / "match", version=9) as writer:
        connections = {}
        for topic, time_ns, type_name, data in make_messages(range(20)):
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, type_name, typestore=load_typestore())
            writer.write(connections[topic], time_ns, data)
    with closing(sqlite3.connect(tmp_path / "match" / "match.db3")) as database, database:
        database.execute("UPDATE message_definitions SET encoding = 'unknown', encoded_message_definition = ''")
    recording = open_recording(tmp_path / "match").recording
    assert read_ticks(recording) == EXPECTED_TICKS
    assert not recording.robot_streams[1].bag.truncated_files


def test_written_metadata_has_types_that_humble_and_jazzy_parse(tmp_path):
    """See `decode` in rosbag2_storage: metadata_io.cpp of 0.15.17 (Humble), and yaml.hpp of Jazzy."""
    write_messages_to_bag(tmp_path / "bag", make_messages(range(2)))
    metadata = yaml.safe_load((tmp_path / "bag" / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
    profiles = [topic["topic_metadata"]["offered_qos_profiles"] for topic in metadata["topics_with_message_count"]]
    assert profiles == ["", ""]  # Humble requires a string in any version, and Jazzy below version 9.
    assert metadata["version"] == 8
    assert isinstance(metadata["custom_data"], dict)
