"""A node follows the types and the durability of its sensors' publishers, and its flight recording replays alike."""

from contextlib import ExitStack, closing
from dataclasses import replace

import numpy as np
import pytest
from geometry_msgs.msg import Pose, Pose2D
from helpers import EXAMPLE_FIELD_OF_VIEW
from rclpy.qos import DurabilityPolicy, QoSProfile
from scenarios.sensor_streams import Instant
from sensor_msgs.msg import CameraInfo, CompressedImage
from std_msgs.msg import Bool, String

from pitchsense.config.robot import make_config
from pitchsense.conversions.messages import serialize_message
from pitchsense.geometry.gaussian2d import NO_POINTS
from pitchsense.io.loader import open_recording
from pitchsense.ros.diagnostics import DiagnosticsPublisher
from pitchsense.ros.encode import encode_jpeg, make_header
from pitchsense.ros.recorder import FlightRecorder
from pitchsense.ros.subscriptions import Subscriptions
from pitchsense.types.percepts import FieldPercepts
from pitchsense.types.referee import FallState
from pitchsense.types.sensors import CameraImage, Odometry

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
VALUES = {
    "camera.pose_topic": "head_pose",
    "camera.mount_xyz_m": [0.05, 0, -0.02],
    "topics.odometry": "odometer",
    "topics.fall_state": "fall_down",
}


def test_latched_and_unstamped_topics_of_other_types_are_read_and_recorded(ros, tmp_path):
    (_, info), _ = Instant(0).make_camera_messages()
    head_pose = Pose()
    head_pose.position.z = 0.8
    for message_class, topic, message in (
        (CameraInfo, "camera/camera_info", serialize_message(info)),
        (Pose, "head_pose", head_pose),
        (Bool, "fall_down", Bool(data=True)),
    ):
        ros.node.create_publisher(message_class, topic, LATCHED).publish(message)
    node, config, values = ros.open_node(), make_config(VALUES), []
    diagnostics = DiagnosticsPublisher(node)
    Subscriptions(node, config, diagnostics, values.extend, ExitStack()).subscribe_inputs(
        (CameraImage, Odometry, FallState), False
    )
    images = ros.node.create_publisher(CompressedImage, "camera/image_raw", 1)
    odometer = ros.node.create_publisher(Pose2D, "odometer", 1)
    ros.node.create_publisher(String, "imu/data", 1)

    def publish_sensors():
        odometer.publish(Pose2D(x=1.0, y=2.0, theta=0.5))
        images.publish(
            serialize_message(encode_jpeg(make_header(node.get_time_ns(), "eye"), np.zeros((24, 32, 3), np.uint8)))
        )

    def get_latest_values():
        return {type(value): value for value in values if getattr(value, "geometry", True)}

    ros.wait_until(
        lambda: len(get_latest_values()) == 3 and "got std_msgs/msg/String" in "".join(diagnostics.list_warnings()),
        publish_sensors,
    )
    latest = get_latest_values()
    assert latest[CameraImage].geometry.position_m == pytest.approx((0.05, 0, 0.78))
    assert latest[Odometry].odom_from_robot == pytest.approx((1, 2, 0.5))
    percepts = FieldPercepts(node.get_time_ns(), "eye", EXAMPLE_FIELD_OF_VIEW, NO_POINTS, NO_POINTS, NO_POINTS)
    with closing(FlightRecorder(node, config, tmp_path, diagnostics)) as recorder:
        for value in (percepts, replace(latest[Odometry], stamp_ns=percepts.stamp_ns), latest[FallState]):
            recorder.add_value(value)
        recorder.serialize_values()
    replayed = {type(value): value for _, value in open_recording(tmp_path).recording.read_inputs()}
    assert replayed[Odometry].odom_from_robot == pytest.approx((1, 2, 0.5))
    assert replayed[FallState].fallen
