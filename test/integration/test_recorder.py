"""The flight recorder on a disk that fails or stalls."""

import errno
import os
import threading
from contextlib import closing

import numpy as np
import pytest

from pitchsense.config.robot import make_config
from pitchsense.conversions.decode import get_stamp_ns
from pitchsense.geometry.pose2 import Pose2
from pitchsense.io.bags.reader import open_single_bag
from pitchsense.ros.diagnostics import DiagnosticsPublisher
from pitchsense.ros.recorder import FlightRecorder
from pitchsense.types.sensors import CameraImage, Odometry
from pitchsense.types.stamped import NS_PER_S

IMAGE = np.zeros((48, 64, 3), np.uint8)


@pytest.fixture
def node(ros):
    return ros.open_node()


@pytest.fixture
def diagnostics(node):
    return DiagnosticsPublisher(node)


def get_warnings(diagnostics):
    return "".join(diagnostics.list_warnings())


def record_values(recorder, *values):
    for value in values:
        recorder.add_value(value)
    recorder.serialize_values()


def read_stamps(directory, topic):
    return [get_stamp_ns(message.content) for message in open_single_bag(directory).read_messages({topic})]


def test_recorder_retries_messages_after_write_failure(ros, node, diagnostics, tmp_path, monkeypatch):
    def fail_sync(file):
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    with closing(FlightRecorder(node, make_config({}), tmp_path, diagnostics)) as recorder:
        record_values(recorder, Odometry(1, Pose2()))
        ros.wait_until(lambda: any(file.stat().st_size > 500 for file in tmp_path.glob("*/*.mcap")))
        with monkeypatch.context() as patch:
            patch.setattr(os, "fdatasync", fail_sync)
            record_values(recorder, Odometry(2, Pose2()))
            ros.wait_until(lambda: "cannot write: Input/output error" in get_warnings(diagnostics))
            record_values(recorder, Odometry(3, Pose2()))
        ros.wait_until(lambda: not get_warnings(diagnostics))
    assert read_stamps(tmp_path, "/odom") == [1, 2, 3]


def test_recorder_resumes_images_after_stall_overflows_queue(ros, node, diagnostics, tmp_path, monkeypatch):
    is_stalled, is_released = threading.Event(), threading.Event()

    def stall_sync(file):
        is_stalled.set()
        is_released.wait(60)

    monkeypatch.setattr(os, "fdatasync", stall_sync)
    with closing(FlightRecorder(node, make_config({}), tmp_path, diagnostics)) as recorder:
        record_values(recorder, Odometry(0, Pose2()))
        ros.wait_until(is_stalled.is_set)
        record_values(recorder, *(CameraImage(seconds * NS_PER_S, "camera", IMAGE) for seconds in (10, 20, 30)))
        record_values(recorder, *(Odometry(stamp_ns, Pose2()) for stamp_ns in range(1, 5100)))
        assert "the disk does not respond" in get_warnings(diagnostics)
        is_released.set()
        ros.wait_until(lambda: not get_warnings(diagnostics))
        record_values(recorder, CameraImage(40 * NS_PER_S, "camera", IMAGE))
    assert read_stamps(tmp_path, "/flight/image/compressed")[-2:] == [30 * NS_PER_S, 40 * NS_PER_S]
