"""Replay input from bags in each storage format, including split and truncated ones."""

import hashlib
import shutil
import sqlite3
import tracemalloc
from compression import zstd
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import pitchsense.msg as generated_messages
import pytest
from helpers import EXAMPLE_FIELD_OF_VIEW, make_gaussian_points, read_scores, run_cli_in_process
from rclpy.serialization import deserialize_message, serialize_message
from rosbags import rosbag2
from rosbags.convert import convert
from rosbags.highlevel import AnyReader
from scenarios.sample_bags import START_NS, TICK_NS, make_messages, read_ticks, write_messages_to_bag

from pitchsense.common.errors import InputError
from pitchsense.config.robot import FrameIds
from pitchsense.conversions.messages import load_typestore
from pitchsense.geometry.gaussian2d import NO_POINTS
from pitchsense.geometry.pose2 import Pose2
from pitchsense.io.bags.topic_discovery import BagOptions
from pitchsense.io.loader import open_recording
from pitchsense.ros.encode import encode_message, encode_odometry, serialize_for_bag
from pitchsense.types.percepts import FieldPercepts
from pitchsense.types.sensors import Odometry
from pitchsense.types.stamped import NS_PER_S

LINE_POINTS = make_gaussian_points(*((x, 1) for x in range(40)))
PERCEPTS = FieldPercepts(0, "camera", EXAMPLE_FIELD_OF_VIEW, LINE_POINTS, NO_POINTS, NO_POINTS)
MCAP, SQLITE = rosbag2.StoragePlugin.MCAP, rosbag2.StoragePlugin.SQLITE3


class InputSummary(NamedTuple):
    player: int
    value_type: type
    elapsed_ns: int


EXPECTED_INPUTS = [
    InputSummary(3, value_type, tick * TICK_NS) for tick in range(100) for value_type in (Odometry, FieldPercepts)
]


def write_rosbag2(
    path, ticks=range(100), namespace="/nao3", storage=MCAP, compression=None, odometry_topics=("odom",), offset_ns=0
):
    writer = rosbag2.Writer(path, version=9, storage_plugin=storage)
    if compression:
        writer.set_compression(compression, rosbag2.CompressionFormat.ZSTD)
    with writer:
        connections = {}
        for tick in ticks:
            stamp_ns = START_NS + offset_ns + tick * TICK_NS
            messages = {name: encode_odometry(stamp_ns, Pose2(tick / 100), FrameIds()) for name in odometry_topics}
            messages["field_percepts"] = encode_message(replace(PERCEPTS, stamp_ns=stamp_ns), FrameIds())
            for name, message in messages.items():
                type_name, data = serialize_for_bag(message)
                if name not in connections:
                    topic = f"{namespace}/{name}"
                    connections[name] = writer.add_connection(topic, type_name, typestore=load_typestore())
                writer.write(connections[name], stamp_ns + 1000, data)
    return path


def summarize_inputs(path, **options):
    recording = open_recording(path, options=BagOptions(**options)).recording
    return [InputSummary(player, type(value), value.stamp_ns - START_NS) for player, value in recording.read_inputs()]


def hash_files(directory):
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in directory.rglob("*") if path.is_file()}


def convert_to_ros1(source, path):
    convert([source], path, "sqlite3", 9, None, "file", None, None, (), (), (), ())
    return path


@pytest.mark.parametrize("storage", [MCAP, SQLITE])
@pytest.mark.parametrize("compression", [None, rosbag2.CompressionMode.FILE, rosbag2.CompressionMode.MESSAGE])
def test_bag_is_read_unmodified_as_directory_as_file_and_without_metadata(tmp_path, storage, compression):
    bag = write_rosbag2(tmp_path / "the final", storage=storage, compression=compression).rename(tmp_path / "final?")
    original_hashes = hash_files(bag)
    assert summarize_inputs(bag) == summarize_inputs(next(bag.glob("the*"))) == EXPECTED_INPUTS
    assert hash_files(bag) == original_hashes
    (bag / "metadata.yaml").unlink()
    assert summarize_inputs(bag) == EXPECTED_INPUTS


def test_serialized_message_has_no_trailing_bytes():
    type_name, data = serialize_for_bag(encode_message(PERCEPTS, FrameIds()))
    store = load_typestore()
    assert len(data) == len(store.serialize_cdr(store.deserialize_cdr(data, type_name), type_name))


def test_message_with_trailing_bytes_is_read(tmp_path):
    _, exact_data = serialize_for_bag(encode_message(PERCEPTS, FrameIds()))
    data = serialize_message(deserialize_message(exact_data, generated_messages.FieldPercepts))
    assert len(data) > len(exact_data)
    bag = write_messages_to_bag(tmp_path / "bag", [("/nao3/field_percepts", 0, "pitchsense/msg/FieldPercepts", data)])
    assert summarize_inputs(bag) == [(3, FieldPercepts, -START_NS)]


def test_ros1_bag_is_read(tmp_path):
    assert summarize_inputs(convert_to_ros1(write_rosbag2(tmp_path / "ros2"), tmp_path / "ros1.bag")) == EXPECTED_INPUTS


def test_split_bag_is_one_recording_when_last_file_is_empty(tmp_path):
    (tmp_path / "split").mkdir()
    for index in range(4):
        source = write_rosbag2(tmp_path / str(index), range(25 * index, 25 * index + 25)) / f"{index}.mcap"
        source.rename(tmp_path / "split" / f"match_{index + 8}.mcap")
    (tmp_path / "split" / "match_12.mcap").write_bytes(b"")
    assert summarize_inputs(tmp_path / "split") == EXPECTED_INPUTS


@pytest.mark.parametrize("suffix", ["mcap", "db3", "mcap.zstd", "db3.zstd", "bag"])
def test_truncated_file_yields_its_readable_part_and_is_not_modified(tmp_path, suffix):
    bag = write_rosbag2(tmp_path / "intact", range(1500), storage=SQLITE if "db3" in suffix else MCAP)
    data = (convert_to_ros1(bag, tmp_path / "ros1.bag") if suffix == "bag" else next(bag.glob("intact*"))).read_bytes()
    data = zstd.compress(data) if "zstd" in suffix else data
    (directory := tmp_path / "truncated").mkdir()
    (directory / f"match.{suffix}").write_bytes(data[: 3 * len(data) // 4])
    original_hashes, inputs = hash_files(directory), summarize_inputs(directory)
    assert inputs[: len(EXPECTED_INPUTS)] == EXPECTED_INPUTS
    assert 1500 < len(inputs) < 3000
    assert hash_files(directory) == original_hashes


def test_messages_in_sqlite_write_ahead_log_are_read(tmp_path):
    file = write_rosbag2(tmp_path / "open", storage=SQLITE) / "open.db3"
    with closing(sqlite3.connect(file, isolation_level=None)) as recorder:
        rows = recorder.execute("SELECT * FROM messages").fetchall()
        recorder.executescript("DELETE FROM messages WHERE id > 10; PRAGMA journal_mode = WAL")
        recorder.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", rows[10:])
        snapshot = shutil.copytree(tmp_path / "open", tmp_path / "snapshot", ignore=shutil.ignore_patterns("*.yaml"))
    original_hashes = hash_files(snapshot)
    assert summarize_inputs(snapshot) == EXPECTED_INPUTS
    assert hash_files(snapshot) == original_hashes


def test_bags_without_time_overlap_start_together_unless_offset_is_given(tmp_path):
    write_rosbag2(tmp_path / "nao3", namespace="")
    write_rosbag2(tmp_path / "nao5", namespace="", offset_ns=3600 * NS_PER_S)
    expected = [*EXPECTED_INPUTS, *(summary._replace(player=5) for summary in EXPECTED_INPUTS)]
    assert summarize_inputs(tmp_path) == sorted(expected, key=lambda summary: (summary.elapsed_ns, summary.player))
    assert summarize_inputs(tmp_path, offsets_s=(("nao5", -3599.0),))[-1] == (5, FieldPercepts, 109 * TICK_NS)


def test_ambiguous_odometry_topic_is_rejected_with_its_candidates(tmp_path):
    bag = write_rosbag2(tmp_path / "bag", odometry_topics=("wheels", "fused"))
    with pytest.raises(InputError, match="choose with --topic: /nao3/fused /nao3/wheels"):
        summarize_inputs(bag)
    assert summarize_inputs(bag, topics=("fused",)) == EXPECTED_INPUTS


def test_invalid_messages_with_different_values_are_counted_in_one_entry(tmp_path):
    invalid_messages = [
        ("/robot1/odom", START_NS, *serialize_for_bag(encode_odometry(START_NS, Pose2(x_m), FrameIds())))
        for x_m in (1e8, 2e8, 3e8)
    ]
    bag = write_messages_to_bag(tmp_path / "bag", [*invalid_messages, *make_messages(range(5))])
    recording = open_recording(bag).recording
    assert read_ticks(recording) == {1: list(range(5))}
    assert list(recording.dropped.values()) == [len(invalid_messages)]


def test_peak_memory_is_independent_of_bag_length(tmp_path):
    def measure_peak_bytes(tick_count):
        bag = write_rosbag2(tmp_path / str(tick_count), range(tick_count), storage=SQLITE)
        recording = open_recording(bag).recording
        tracemalloc.start()
        try:
            assert sum(1 for _ in recording.read_inputs()) == 2 * tick_count
            _, peak_bytes = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
        return peak_bytes

    measure_peak_bytes(50)  # Fills the caches.
    assert measure_peak_bytes(2000) < 1.5 * measure_peak_bytes(200)


def test_replay_exports_readable_bag_and_episode_with_equal_scores(match_bag, tmp_path):
    run_cli_in_process("replay", match_bag, "--out", tmp_path / "first", "--bag", "--episode", "--no-report")
    with AnyReader([tmp_path / "first" / "beliefs"]) as bag:
        topics = {
            connection.topic for connection, _, data in bag.messages() if bag.deserialize(data, connection.msgtype)
        }
    assert topics >= {"/tf", "/truth/markers", "/robot2/world", "/robot2/markers", "/robot2/pose"}
    run_cli_in_process("replay", tmp_path / "first" / "episode", "--out", tmp_path / "second", "--no-report")
    assert read_scores(tmp_path / "second") == read_scores(tmp_path / "first")
