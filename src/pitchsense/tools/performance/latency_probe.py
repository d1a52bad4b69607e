"""A node that publishes one robot's sensor readings, and measures the latency of the World messages that result."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

from pitchsense.bridge.interface import Qos
from pitchsense.common.ros_environment import use_private_domain
from pitchsense.config.robot import RobotConfig
from pitchsense.conversions.decode import get_stamp_ns
from pitchsense.ros.context import open_node
from pitchsense.ros.encode import get_message_class
from pitchsense.ros.node import Node, ReceivedMessage
from pitchsense.tools.simulation.ros.sensor_publisher import SensorPublisher
from pitchsense.types.estimates import World
from pitchsense.types.sensors import SensorReadings
from pitchsense.types.stamped import NS_PER_S

_NAMESPACE = "robot1"
_QUEUE_DEPTH = 100


class LatencyProbe:
    """Times in seconds, other than latencies, are those of `time.monotonic`."""

    def __init__(self, node: Node, config: RobotConfig) -> None:
        self._node, self._publisher = node, SensorPublisher(node, {_NAMESPACE: config})
        self.published_count = 0
        self.latencies_s: dict[int, float] = {}  # By image index.
        self._pending: dict[int, tuple[int, int]] = {}  # By stamp: the image index, and when it was passed to DDS (ns).
        self._response_times_s: list[float] = []
        node.create_subscription(get_message_class(World), f"/{_NAMESPACE}/world", self._on_world, Qos(_QUEUE_DEPTH))

    def publish_readings(self, readings: SensorReadings) -> None:
        self._publisher.publish_readings([readings])
        self._pending[readings.stamp_ns] = self.published_count, self._publisher.last_published_ns
        self.published_count += 1

    def spin_until(self, deadline_s: float) -> None:
        self._node.spin_until(deadline_s)

    def compute_longest_gap_s(self, start_s: float) -> float:
        """Return the longest interval without a World message between `start_s` and now."""
        times_s = start_s, *(time_s for time_s in self._response_times_s if time_s > start_s), time.monotonic()
        return max(later_s - earlier_s for earlier_s, later_s in pairwise(times_s))

    def _on_world(self, received: ReceivedMessage) -> None:
        if pending := self._pending.pop(get_stamp_ns(received.deserialize()), None):
            image_index, published_ns = pending
            self._response_times_s.append(time.monotonic())
            # DDS's source timestamp excludes the time that the message waits for this process.
            self.latencies_s[image_index] = (received.source_ns - published_ns) / NS_PER_S


@contextmanager
def open_latency_probe(config: RobotConfig) -> Iterator[LatencyProbe]:
    """Start the probe in a private ROS domain, which child processes inherit."""
    with open_node("latency_probe", domain_id=use_private_domain(), publishes_images=True) as node:
        yield LatencyProbe(node, config)
