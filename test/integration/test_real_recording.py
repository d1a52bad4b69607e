"""A real robot's bag, played into the nodes of the launch file. Playback waits for each image's result."""

import time

import pytest
from diagnostic_msgs.msg import DiagnosticArray
from helpers import find_free_port, run_cli_in_process
from nav_msgs.msg import Odometry
from pitchsense.msg import World
from rclpy.serialization import deserialize_message
from rosbags.highlevel import AnyReader
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, CompressedImage

from pitchsense.config.robot import format_parameter_file, read_parameters
from pitchsense.conversions.decode import decode_message, get_stamp_ns
from pitchsense.io.episodes.estimates import read_estimates, read_truth, write_estimates
from pitchsense.ros.diagnostics import WAITING_FOR_PUBLISHER
from pitchsense.ros.encode import encode_time
from pitchsense.tools.evaluation.metrics import compute_scores
from pitchsense.types import estimates

DURATION_S = 30
IMAGE_TIMEOUT_S = 10  # After this long, a message was lost because its publisher had not discovered the subscriber.
MESSAGE_CLASSES = {message_class.__name__: message_class for message_class in (CameraInfo, CompressedImage, Odometry)}


@pytest.fixture(scope="module")
def recording(shared):
    return shared / "data" / "recordings" / "robocin-a"


@pytest.fixture(scope="module")
def replayed_estimates(recording, tmp_path_factory):
    directory = tmp_path_factory.mktemp("replayed")
    run_cli_in_process("replay", recording / "bag", "--out", directory, "--no-report")
    return read_estimates(directory / "estimates.csv")


def list_statuses(reports):
    return [status for report in reports for status in report.status]


def is_calibration_status(status):
    return status.name.endswith(": calibration")


def list_connected_nodes(reports):
    return {status.name for status in list_statuses(reports) if WAITING_FOR_PUBLISHER not in status.message}


def wait_for_world(ros, worlds, stamp_ns):
    deadline_s = time.monotonic() + IMAGE_TIMEOUT_S
    while not (worlds and get_stamp_ns(worlds[-1]) >= stamp_ns) and time.monotonic() < deadline_s:
        ros.node.executor.spin_once(timeout_sec=0.1)


@pytest.mark.parametrize("composed", ["true", "false"])
def test_live_nodes_localize_as_well_as_replay(ros, recording, replayed_estimates, tmp_path, composed):
    parameters = read_parameters(recording / "params.yaml") | {
        "network.port": find_free_port(),
        "network.reliable_sensors": True,
    }
    (tmp_path / "robot.yaml").write_text(format_parameter_file(parameters))
    worlds, reports = (
        ros.collect_messages(World, "/robot1/world"),
        ros.collect_messages(DiagnosticArray, "/diagnostics"),
    )
    nodes = ros.launch_nodes("robot.launch.xml", composed=composed, params=tmp_path / "robot.yaml", use_sim_time="true")
    clock = ros.node.create_publisher(Clock, "/clock", 1)
    with AnyReader([recording / "bag"]) as bag:
        message_classes = {each.topic: MESSAGE_CLASSES[each.msgtype.rpartition("/")[2]] for each in bag.connections}
        publishers = {
            topic: ros.node.create_publisher(message_classes[topic], f"/robot1{topic}", 10) for topic in message_classes
        }
        ros.wait_until(lambda: nodes.keys() <= list_connected_nodes(reports))
        ros.wait_until(lambda: all(publisher.get_subscription_count() for publisher in publishers.values()))
        image_stamps_ns = []
        for connection, stamp_ns, data in bag.messages(stop=bag.start_time + DURATION_S * 10**9):
            message = deserialize_message(bytes(data), message_classes[connection.topic])
            clock.publish(Clock(clock=encode_time(stamp_ns)))
            publishers[connection.topic].publish(message)
            if isinstance(message, CompressedImage):
                image_stamps_ns.append(get_stamp_ns(message))
                wait_for_world(ros, worlds, image_stamps_ns[-1])
    reports.clear()
    ros.wait_until(lambda: any(map(is_calibration_status, list_statuses(reports))))
    assert len({get_stamp_ns(world) for world in worlds}.intersection(image_stamps_ns)) > 0.98 * len(image_stamps_ns)

    with write_estimates(tmp_path / "live.csv") as writer:
        for world in worlds:
            writer.add_world(decode_message(estimates.World, world))
    truth = {
        time_s: objects for time_s, objects in read_truth(recording / "truth.csv.gz").items() if time_s < stamp_ns / 1e9
    }
    live = compute_scores(truth, read_estimates(tmp_path / "live.csv"))
    replayed = compute_scores(truth, replayed_estimates)
    assert live["self"]["gospa"] < replayed["self"]["gospa"] + 0.02
    *_, status = filter(is_calibration_status, list_statuses(reports))
    [latency_s] = (float(entry.value) for entry in status.values if entry.key.endswith(".latency_s"))
    assert latency_s == pytest.approx(0.15, abs=0.05)
