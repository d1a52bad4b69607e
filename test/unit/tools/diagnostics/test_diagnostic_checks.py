"""init and doctor, on a robot with non-default topic and frame names, and with one injected fault at a time."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from helpers import run_cli
from scenarios.own_detector import make_image_boxes
from tf2_msgs.msg import TFMessage

from pitchsense.config.robot import FrameIds, make_config, read_parameters
from pitchsense.geometry.pose2 import Pose2
from pitchsense.geometry.transform3 import BODY_FROM_OPTICAL, convert_rpy_to_matrix, convert_to_matrix
from pitchsense.io.bags.topic_discovery import BagOptions
from pitchsense.io.bags.writer import write_bag
from pitchsense.pipeline.stage_registry import StageContext
from pitchsense.ros import encode
from pitchsense.team.link.codec import PacketHeader, encode_packet
from pitchsense.tools.diagnostics.checks import CHECKS, run_checks
from pitchsense.tools.diagnostics.context import DiagnosticContext
from pitchsense.tools.diagnostics.discovery import discover_parameters
from pitchsense.tools.diagnostics.processor_check import evaluate_cpu_load
from pitchsense.tools.diagnostics.topic_snapshot import PublisherQos, TopicSnapshot
from pitchsense.types.estimates import PoseState
from pitchsense.types.team import LocalReport

IMAGE_TOPIC, INFO_TOPIC, ODOMETRY_TOPIC = "/head/left/image_color", "/head/left/camera_info", "/motion/odometry"
ROBOT_PARAMETERS = {
    "camera.image_topic": IMAGE_TOPIC,
    "camera.info_topic": INFO_TOPIC,
    "topics.odometry": ODOMETRY_TOPIC,
    "frames.base": "base_footprint",
    "frames.odom": "odom_combined",
}
INIT_OPTIONS = "--league", "HSL-small", "--team", 12, "--player", 2
TEAM_KEY = "team key"
IDENTITY = encode.convert_to_transform3(Pose2())


def encode_messages(readings):
    stamp_ns, frame_ids = readings.stamp_ns, FrameIds(odom="odom_combined", base="base_link")
    links = [("base_link", "base_footprint", IDENTITY), ("base_link", "eye", readings.robot_from_camera)]
    return {
        "/tf": TFMessage(transforms=[encode.encode_transform(stamp_ns, *link) for link in links]),
        ODOMETRY_TOPIC: encode.encode_odometry(stamp_ns, readings.odom_from_robot, frame_ids),
        INFO_TOPIC: encode.encode_camera_info(stamp_ns, "eye", readings.image, readings.intrinsics),
        IMAGE_TOPIC: encode.encode_image(stamp_ns, "eye", readings.image),
    }


def add_messages(snapshot, arrival_ns, messages):
    for topic, message in messages.items():
        snapshot.types[topic] = type(message).__name__
        snapshot.add_message(topic, arrival_ns, message)


def make_teammate_packet():
    no_rows = np.empty((0, 8))
    report = LocalReport(0, 3, PoseState.LOST, 0, np.ones(5), np.zeros(7), no_rows, no_rows, False, 0, 0)
    return encode_packet(PacketHeader(0, 0, 1, 0), report, 512, TEAM_KEY.encode())


@pytest.fixture
def run_check(shots):
    """A function that returns a check's findings, after optional edits of the readings, snapshot and parameters."""
    simulation, frames = shots

    def list_findings(check, edit_readings=lambda readings: readings, edit_snapshot=lambda snapshot: None, **overrides):
        snapshot = TopicSnapshot("robot", is_live=True, packets=[make_teammate_packet()])
        for frame in frames:
            add_messages(snapshot, frame.readings.stamp_ns, encode_messages(edit_readings(frame.readings)))
        edit_snapshot(snapshot)
        config = make_config(ROBOT_PARAMETERS | {"platform": "sim", "team.key": TEAM_KEY} | overrides)
        context = DiagnosticContext(snapshot, StageContext(config, simulation.field), "/robot1")
        return dict(run_checks(context, [each for each in CHECKS if each.name == check]))[check]

    return list_findings


@pytest.mark.parametrize("check", ["images", "messages", "QoS", "calibration", "own detector", "teammates"])
def test_check_passes_without_fault(run_check, check):
    assert run_check(check) == []


@pytest.mark.parametrize(
    ("edit_boxes", "topic", "expected"),
    [
        (lambda boxes: None, "/yolo", None),
        (lambda boxes: None, "/other", "boxes are published on /other"),
        (lambda boxes: setattr(boxes.header.stamp, "nanosec", 5 * 10**7), "/yolo", "copy each image's header"),
        (lambda boxes: setattr(boxes, "boxes", [900.0, 0.0, 9.0, 9.0, 1.0]), "/yolo", "pixels of the 640x480 image"),
        (lambda boxes: setattr(boxes, "class_names", ["traffic cone"]), "/yolo", "vision.class_map"),
    ],
)
def test_own_detector_check_names_why_boxes_are_unused(run_check, edit_boxes, topic, expected):
    def add_boxes(snapshot):
        del snapshot.messages[IMAGE_TOPIC][8:]
        for arrival_ns, _ in snapshot.messages[IMAGE_TOPIC]:
            edit_boxes(boxes := make_image_boxes(arrival_ns, frame_id="eye"))
            add_messages(snapshot, arrival_ns + 10**7, {topic: boxes})

    findings = run_check("own detector", edit_snapshot=add_boxes, **{"camera.boxes_topic": "/yolo"})
    assert [expected in f"{finding.problem} {finding.fix}" for finding in findings] == [True] * bool(expected)


def test_own_detector_check_reports_rising_count_of_running_node(run_check):
    def add_statuses(snapshot):
        for count in range(6):
            values = [
                KeyValue(key="input_too_late", value="7"),
                KeyValue(key="input_unmatched_stamp", value=str(count)),
            ]
            status = DiagnosticStatus(name="/robot1/composed", hardware_id="/robot1", values=values)
            add_messages(snapshot, count, {"/diagnostics": DiagnosticArray(status=[status])})

    [finding] = run_check("own detector", edit_snapshot=add_statuses, disabled_stages=["ball_tracker"])
    assert finding.problem == "/robot1/composed is dropping its inputs: input_unmatched_stamp"


def rotate_camera(rpy_deg, is_optical_frame=True):
    """Return a fault that rotates the camera's transform about its body axes, or publishes its body frame."""

    def edit_readings(readings):
        rotation = convert_rpy_to_matrix((0, 0, 0), np.radians(rpy_deg))
        matrix = convert_to_matrix(readings.robot_from_camera) @ BODY_FROM_OPTICAL.T @ rotation
        matrix = matrix @ BODY_FROM_OPTICAL if is_optical_frame else matrix
        rotation_vector, _ = cv2.Rodrigues(matrix[:3, :3])
        angle_rad = np.linalg.norm(rotation_vector)
        quaternion = *(rotation_vector.ravel() / angle_rad * np.sin(angle_rad / 2)), np.cos(angle_rad / 2)
        return replace(readings, robot_from_camera=(*matrix[:3, 3], *quaternion))

    return {"edit_readings": edit_readings}


def set_publisher_qos(topic, is_reliable):
    qos = PublisherQos(is_reliable, is_transient_local=False)
    return {"edit_snapshot": lambda snapshot: snapshot.publisher_qos.update({topic: [qos]})}


def clear_camera_matrix(snapshot):
    for _, message in snapshot.get_messages(INFO_TOPIC):
        message.k[:] = 0


def corrupt_odometry(snapshot):
    for (_, message), x_m in zip(snapshot.get_messages(ODOMETRY_TOPIC), (np.nan, np.inf), strict=False):
        message.pose.pose.position.x = x_m


def delay_odometry(snapshot):
    messages = snapshot.messages[ODOMETRY_TOPIC]
    messages[:] = [received._replace(arrival_ns=received.arrival_ns + 37 * 10**9) for received in messages]


def increase_frame_rate(readings):
    return replace(readings, stamp_ns=readings.stamp_ns // 1000)


@pytest.mark.parametrize(
    ("check", "fault", "expected_text"),
    [
        ("images", {"camera.image_topic": "camera/image_raw"}, "no images on /robot1/camera/image_raw"),
        ("messages", {"edit_snapshot": corrupt_odometry}, f"2 messages on {ODOMETRY_TOPIC} are rejected"),
        ("QoS", set_publisher_qos(IMAGE_TOPIC, is_reliable=False) | {"network.reliable_sensors": True}, IMAGE_TOPIC),
        ("QoS", set_publisher_qos("/tf_static", is_reliable=True), "/tf_static"),
        ("calibration", {"edit_snapshot": clear_camera_matrix}, "is unusable"),
        ("calibration", {"camera.info_topic": "info"}, "no CameraInfo"),
        ("transforms", {"frames.base": "torso"}, "no transform from eye to torso"),
        ("transforms", rotate_camera((0, 0, 0), is_optical_frame=False), "points upwards"),
        ("clocks", {"edit_snapshot": delay_odometry}, f"{ODOMETRY_TOPIC} are from another clock: -37.0 s"),
        ("odometry", {"topics.odometry": "odom"}, "no odometry"),
        ("teammates", {"team.key": "another"}, "another team key"),
        ("processor", {"edit_readings": increase_frame_rate}, "too slow"),
    ],
)
def test_check_reports_fault_with_fix(run_check, check, fault, expected_text):
    findings = run_check(check, **fault)
    assert any(expected_text in finding.problem and finding.is_fault for finding in findings), findings


def test_silent_teammates_are_reported_but_are_no_fault(run_check):
    [finding] = run_check("teammates", edit_snapshot=lambda snapshot: snapshot.packets.clear())
    assert "no packet from a teammate" in finding.problem
    assert not finding.is_fault


@pytest.mark.parametrize(("duration_s", "expected_fix"), [(0.02, None), (0.072, None), (0.08, "to 8 Hz"), (1, "size")])
def test_processor_check_advises_only_a_lower_rate(duration_s, expected_fix):
    findings = list(evaluate_cpu_load(duration_s, 10.0, is_live=True))
    assert [expected_fix in finding.fix and finding.is_fault for finding in findings] == [True] * bool(expected_fix)
    assert not any(finding.is_fault for finding in evaluate_cpu_load(duration_s, 10.0, is_live=False))


def test_discovery_warns_of_missing_odometry_if_odom_transform_is_static(shots):
    _, (frame, *_) = shots
    messages = encode_messages(frame.readings)
    transforms = [*messages["/tf"].transforms]
    transforms[0] = encode.encode_transform(frame.readings.stamp_ns, "odom", "base_link", IDENTITY)
    snapshot = TopicSnapshot("robot", is_live=True)
    add_messages(snapshot, 0, {IMAGE_TOPIC: messages[IMAGE_TOPIC], "/tf_static": TFMessage(transforms=transforms)})
    parameters, warnings = discover_parameters(snapshot, BagOptions(()))
    assert "topics.odometry" not in parameters
    assert any("there is no odometry" in warning for warning in warnings)


def test_init_writes_private_file_with_shareable_key_and_never_overwrites(shots, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    _, frames = shots
    with write_bag(tmp_path / "walk") as record:
        for frame in frames:
            for topic, message in encode_messages(frame.readings).items():
                record(topic, frame.readings.stamp_ns, *encode.serialize_for_bag(message))
    assert "--league: is needed" in run_cli("init", "--bag", "walk", expected_status=2).stderr
    result = run_cli("init", "--bag", "walk", *INIT_OPTIONS)
    parameters = read_parameters(tmp_path / "robot.yaml")
    assert parameters.items() >= (ROBOT_PARAMETERS | {"team.id": 12, "team.player": 2, "team.link": "hsl"}).items()
    assert len(parameters["team.key"]) > 20
    assert parameters["team.key"] not in result.stdout + result.stderr
    assert (tmp_path / "robot.yaml").stat().st_mode & 0o077 == 0
    assert "exists already" in run_cli("init", "--bag", "walk", *INIT_OPTIONS, expected_status=2).stderr
    run_cli("init", "--bag", "walk", "--key-from", "robot.yaml", "--player", 3, "--out", "three.yaml")
    assert read_parameters(tmp_path / "three.yaml") == parameters | {"team.player": 3}

    assert "WRONG" not in run_cli("doctor", "--bag", "walk").stdout
    run_cli("replay", "walk", "--params", "robot.yaml", "--out", "out", "--no-report")
    assert ",2,self,2," in (tmp_path / "out" / "estimates.csv").read_text()
