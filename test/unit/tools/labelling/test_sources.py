import cv2
import numpy as np
import pytest
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore

from pitchsense.common.errors import InputError
from pitchsense.tools.labelling.sources import read_source_frames

RED = np.full((8, 16, 3), (0, 0, 255), np.uint8)


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    directory, store = tmp_path_factory.mktemp("bags") / "game", get_typestore(Stores.ROS2_KILTED)
    header = store.types["std_msgs/msg/Header"](store.types["builtin_interfaces/msg/Time"](0, 0), "")
    raw = store.types["sensor_msgs/msg/Image"](header, 8, 16, "rgb8", 0, 48, RED[:, :, ::-1].flatten())
    valid, corrupt = (
        store.types["sensor_msgs/msg/CompressedImage"](header, "png", data)
        for data in (cv2.imencode(".png", RED)[1].flatten(), np.zeros(9, np.uint8))
    )
    with Writer(directory, version=9) as writer:
        for topic, messages in {"/top": [raw] * 3, "/low": [valid, valid, corrupt, valid, valid]}.items():
            message_type = messages[0].__msgtype__
            connection = writer.add_connection(topic, message_type, typestore=store)
            for time_ns, message in enumerate(messages):
                writer.write(connection, time_ns, store.serialize_cdr(message, message_type))
    return directory


@pytest.mark.parametrize(("topic", "expected_indices", "error_count"), [("/top", [0, 2], 0), ("low", [0, 4], 1)])
def test_bag_source_yields_every_nth_readable_image_of_topic(bag, topic, expected_indices, error_count):
    errors = []
    frames = list(read_source_frames(bag, 2, topic, errors.append))
    assert [int(frame.name) for frame in frames] == expected_indices
    assert all((frame.pixels == RED).all() and frame.recording == f"game/{topic.strip('/')}" for frame in frames)
    assert len(errors) == error_count


@pytest.mark.parametrize("topic", [None, "/other"])
def test_bag_source_lists_image_topics_when_topic_is_missing_or_unknown(bag, topic):
    with pytest.raises(InputError, match="--topic: /low /top"):
        next(read_source_frames(bag, 1, topic, print))


def test_video_source_is_one_recording(tmp_path):
    video = cv2.VideoWriter(tmp_path / "final.avi", cv2.VideoWriter.fourcc(*"MJPG"), 10, (16, 8))
    for _ in range(7):
        video.write(RED)
    video.release()
    frames = read_source_frames(tmp_path / "final.avi", 3, None, print)
    assert [(frame.recording, int(frame.name)) for frame in frames] == [("final.avi", n) for n in (0, 3, 6)]
