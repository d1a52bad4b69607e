"""Publishes a simulated team's sensor readings and /clock."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from pitchsense.common.process import stop_requested
from pitchsense.config.robot import RobotConfig
from pitchsense.conversions.messages import CameraInfo, Clock, Image, Odometry, TFMessage
from pitchsense.conversions.topics import CAMERA_INFO_TOPIC, IMAGE_TOPIC, ODOMETRY_TOPIC
from pitchsense.ros import encode
from pitchsense.ros.node import Node
from pitchsense.types.sensors import SensorReadings

_SENSOR_MESSAGE_TYPES = {ODOMETRY_TOPIC: Odometry, CAMERA_INFO_TOPIC: CameraInfo, IMAGE_TOPIC: Image}


class SensorPublisher:
    def __init__(self, node: Node, robots: Mapping[str, RobotConfig]) -> None:
        """`robots` maps each robot's namespace to its parameters."""
        self._node, self._robots = node, robots
        self.last_published_ns = 0  # The system time at which the last image was passed to DDS.
        self._clock_publisher = node.create_publisher(Clock, "/clock", 1)
        self._publishers = {"/tf": node.create_publisher(TFMessage, "/tf", 100)}
        for namespace in robots:
            for name, message_type in _SENSOR_MESSAGE_TYPES.items():
                topic = f"/{namespace}/{name}"
                self._publishers[topic] = node.create_publisher(message_type, topic, 2)

    def wait_for_robots(self) -> None:
        """Block until every image topic has a subscriber: the robots' initial poses hold only for the first frames."""
        image_publishers = [self._publishers[f"/{namespace}/{IMAGE_TOPIC}"] for namespace in self._robots]
        while not all(publisher.has_subscribers for publisher in image_publishers):
            if stop_requested.is_set():
                return
            self._node.spin_once()

    def publish_readings(self, readings: Sequence[SensorReadings]) -> list[tuple[str, Any, SensorReadings]]:
        """Publish one element of `readings` for each robot, in order. Return each topic, message and its source."""
        self._clock_publisher.publish(Clock(clock=encode.encode_time(readings[0].stamp_ns)))
        published = []
        for (namespace, config), reading in zip(self._robots.items(), readings, strict=True):
            for topic, message in encode.encode_sensor_readings(reading, namespace, config).items():
                self.last_published_ns = time.time_ns()
                self._publishers[topic].publish(message)
                published.append((topic, message, reading))
        return published
