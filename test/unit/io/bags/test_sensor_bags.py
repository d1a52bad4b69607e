"""`init` and `replay` select the same topics of a bag, and read a vendor's messages."""

import json
import struct
from dataclasses import replace

import numpy as np
import pytest
from mcap.writer import Writer
from scenarios.sensor_streams import OPTICAL_FRAME, Instant, compute_errors, make_pose

from pitchsense.common.errors import InputError
from pitchsense.config.vendors import load_vendor_parameters
from pitchsense.conversions.messages import Image
from pitchsense.geometry.rotations import convert_to_transform
from pitchsense.geometry.transform3 import convert_rpy_to_matrix
from pitchsense.io.bags.images import read_bag_images
from pitchsense.io.bags.recording import BagRecording
from pitchsense.io.bags.topic_discovery import BagOptions
from pitchsense.ros.encode import make_header, serialize_for_bag
from pitchsense.tools.diagnostics.bag_snapshot import read_bag_snapshot
from pitchsense.tools.diagnostics.discovery import discover_parameters
from pitchsense.types.referee import FallState

INSTANTS = [Instant(index) for index in range(0, 50, 5)]
CDR_HEADER = b"\0\1\0\0"
COMPENSATION = convert_rpy_to_matrix((0, 0, 0.03), np.radians((0, 4, -2)))
BOOSTER_CAMERA = {
    "color_topic": "/StereoNetNode/rectified_image",
    "intrin_topic": "/StereoNetNode/stereonet_depth/camera_info",
    "extrin": (np.linalg.inv(COMPENSATION) @ INSTANTS[0].head_from_camera).tolist(),
    "pitch_compensation": 4,
    "yaw_compensation": -2,
    "z_compensation": 0.03,
}


def write_bag_without_definitions(path, list_messages):
    """As Humble records it. A message may be given as its type name and CDR bytes."""
    with path.open("wb") as file:
        writer, channel_ids = Writer(file), {}
        writer.start("ros2")
        for instant in INSTANTS:
            for topic, message in list_messages(instant):
                type_name, data = message if isinstance(message, tuple) else serialize_for_bag(message)
                if topic not in channel_ids:
                    channel_ids[topic] = writer.register_channel(
                        topic, "cdr", writer.register_schema(type_name, "unknown", b"")
                    )
                writer.add_message(channel_ids[topic], instant.stamp_ns, data, instant.stamp_ns)
        writer.finish()
    return path


def discover_values(bag, topics=(), known_values=None):
    snapshot = read_bag_snapshot(bag, 1.0, (known_values or {}).get("vendor", ""))
    return discover_parameters(snapshot, BagOptions(topics), known_values)


def read_exact_values(bag, values):
    """Return the replayed values, after checking each camera pose and odometry pose."""
    recording = BagRecording(bag, lambda _: values)
    replayed = [value for _, value in recording.read_inputs()]
    camera_errors, odometry_errors = compute_errors(replayed)
    assert (len(camera_errors), len(odometry_errors)) == (len(INSTANTS), len(INSTANTS))
    assert all(cause.endswith("a camera that no parameter names") for cause in recording.dropped)
    assert max(*camera_errors, *odometry_errors) < 1e-4
    return replayed


def write_json(path, content):
    path.write_text(json.dumps(content))
    return path


def make_depth_image(instant):
    data = np.zeros(32, np.uint8)
    return Image(header=make_header(instant.stamp_ns, "depth"), height=4, width=4, encoding="16UC1", step=8, data=data)


def list_robot_messages(instant, image_topics, info_topics):
    """Only the first of `info_topics` is the first image's. One with `frame` in its name is of another frame."""
    (_, info), (_, image) = instant.make_camera_messages()
    other_frame = make_header(instant.stamp_ns, "other")
    return [
        (
            "/tf",
            instant.make_tf(
                ("odom", "base_link", instant.odom_from_torso), ("base_link", OPTICAL_FRAME, instant.torso_from_camera)
            ),
        ),
        *((topic, replace(info, header=other_frame) if "frame" in topic else info) for topic in info_topics),
        *((topic, make_depth_image(instant) if "/depth/" in topic else image) for topic in image_topics),
    ]


@pytest.mark.parametrize(
    ("image_topics", "info_topics"),
    [
        (
            ["/depth_cam/rgb/image_raw", "/depth_cam/depth/image_raw"],
            ["/depth_cam/rgb/camera_info", "/depth_cam/depth/camera_info"],
        ),
        (
            ["/depth_camera/image_raw", "/depth_camera/depth/image_raw"],
            ["/depth_camera/camera_info", "/depth_camera/depth/camera_info"],
        ),
        (["/camera/color/image_raw", "/camera/infra1/image_raw"], ["/camera/color/camera_info", "/camera/camera_info"]),
        (["/cam/image_raw", "/cam/image_rect", "/cam/debug_image"], ["/cam/camera_info", "/cam/depth_camera_info"]),
        (["/cam/left_image"], ["/cam/left_camera_info", "/cam/right_camera_info"]),
        (["/cam/image"], ["/cam/calibration/camera_info", "/cam/frame_info"]),
        (["/stereo/rectified_image"], ["/stereo/stereonet_depth/camera_info"]),
    ],
)
def test_init_and_replay_select_the_same_topics_and_frames(tmp_path, image_topics, info_topics):
    bag = write_bag_without_definitions(
        tmp_path / "a.mcap", lambda t: list_robot_messages(t, image_topics, info_topics)
    )
    frames = {"topics.odometry": "/tf", "frames.base": "base_link", "frames.odom": "odom"}
    assert discover_values(bag) == (
        {"camera.image_topic": image_topics[0], "camera.info_topic": info_topics[0]} | frames,
        [],
    )
    [camera] = BagRecording(bag, lambda _: {}).robot_streams[1].topics.cameras.values()
    assert (camera.image, camera.info) == (image_topics[0], info_topics[0])
    read_exact_values(bag, {})
    assert {topic for topic, _, _ in read_bag_images(bag, None, 1, pytest.fail)} == {image_topics[0]}


def test_explicit_topic_names_override_discovery(tmp_path):
    def list_messages(t):
        messages = list_robot_messages(t, ["/camera/image_raw", "/debug/image"], ["/camera/camera_info", "/frame/info"])
        return [*messages, ("/odom", t.make_odometry("base_link", np.eye(4)))]

    bag = write_bag_without_definitions(tmp_path / "a.mcap", list_messages)
    expected = {"camera.image_topic": "/debug/image", "camera.info_topic": "/frame/info", "topics.odometry": "/tf"}
    names = tuple(expected.values())
    assert discover_values(bag, names).parameters.items() >= expected.items()
    for recording in (BagRecording(bag, lambda _: expected), BagRecording(bag, lambda _: {}, BagOptions(names))):
        topics = recording.robot_streams[1].topics
        assert [(camera.image, camera.info, topics.odometry) for camera in topics.cameras.values()] == [names]
    read_exact_values(bag, expected)


def list_booster_messages(instant):
    low_state = CDR_HEADER + struct.pack("<9f2I", 0.08, 0.15, 0, *[0] * 6, 0, 0)
    return [
        *instant.make_camera_messages(BOOSTER_CAMERA["intrin_topic"], BOOSTER_CAMERA["color_topic"]),
        ("/odometer_state", ("booster_interface/msg/Odometer", CDR_HEADER + struct.pack("<3f", *instant.planar_pose))),
        ("/head_pose", make_pose(instant.ground_from_torso @ instant.torso_from_head)),
        ("/low_state", ("booster_interface/msg/LowState", low_state)),
        (
            "/fall_down",
            ("booster_interface/msg/FallDownState", CDR_HEADER + struct.pack("<I?", instant.index // 15, True)),
        ),
    ]


def test_booster_bag_is_read_with_the_extrinsics_of_its_vision_file(tmp_path):
    bag = write_bag_without_definitions(tmp_path / "a.mcap", list_booster_messages)
    files = [
        write_json(tmp_path / "vision.yaml", {"camera": BOOSTER_CAMERA | {"pitch_compensation": 0}}),
        write_json(tmp_path / "vision_local.yaml", {"camera": {"pitch_compensation": 4}}),
    ]
    values, warnings = discover_values(bag, known_values=load_vendor_parameters("booster", files))
    assert warnings == []
    replayed = read_exact_values(bag, values)
    assert [value.fallen for value in replayed if isinstance(value, FallState)] == [False] * 3 + [True] * 7
    tilted = [value for _, value in BagRecording(bag, lambda _: values | {"topics.imu": "/low_state"}).read_inputs()]
    tilt = convert_rpy_to_matrix((0, 0, 0), (0.08, 0.15, 0))
    assert tilted[-1].geometry.robot_from_camera == pytest.approx(tilt @ INSTANTS[-1].ground_from_camera, abs=1e-4)


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ({"camera": {"color_topic": "/image"}}, "has no camera.extrin"),
        ({"camera": BOOSTER_CAMERA | {"extrin": [[1, 0], [0]]}}, "camera.extrin must be 4 by 4 finite numbers"),
        ({"camera": BOOSTER_CAMERA | {"extrin": np.transpose(BOOSTER_CAMERA["extrin"]).tolist()}}, "the last row"),
        ({"camera": BOOSTER_CAMERA | {"yaw_compensation": "left"}}, "yaw_compensation must be a finite number"),
        ({"camera": BOOSTER_CAMERA | {"color_topic": "no topic"}}, "camera.image_topic"),
        ({"camera": BOOSTER_CAMERA, "calibration": {"auto_calibrate": True}}, "auto_calibrate is not supported"),
    ],
)
def test_invalid_vision_file_is_rejected(tmp_path, content, expected_message):
    with pytest.raises(InputError, match=f"vision.yaml: .*{expected_message}"):
        load_vendor_parameters("booster", [write_json(tmp_path / "vision.yaml", content)])


def test_another_vendor_needs_only_a_description_file(tmp_path):
    def list_messages(t):
        *position_m, x, y, z, w = convert_to_transform(t.odom_from_torso)
        state = "acme_msgs/msg/BodyState", CDR_HEADER + struct.pack("<7d", *position_m, w, x, y, z)
        return [
            ("/body_state", state),
            ("/tf", t.make_tf(("base_link", OPTICAL_FRAME, t.torso_from_camera))),
            *t.make_camera_messages(),
        ]

    fields = {
        "roles": ["odometry", "imu"],
        "position_m": "position",
        "quaternion": [f"wxyz.{index}" for index in (1, 2, 3, 0)],
    }
    description = {
        "parameters": {"topics": {"odometry": "/body_state", "imu": "/body_state"}},
        "messages": {"acme_msgs/msg/BodyState": fields},
        "definitions": {"acme_msgs/msg/BodyState": ["float64[3] position", "float64[4] wxyz"]},
    }
    known_values = load_vendor_parameters(str(write_json(tmp_path / "acme.yaml", description)))
    bag = write_bag_without_definitions(tmp_path / "a.mcap", list_messages)
    values, warnings = discover_values(bag, known_values=known_values)
    assert warnings == []
    read_exact_values(bag, values)
