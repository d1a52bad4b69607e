"""The latency and CPU load that the bridge adds, from one node on each transport.

The node does what any node does around its stages: it decodes each 640x480 bgr8 image at 30 Hz, with its CameraInfo,
odometry and transforms, and publishes a World. Latency is from publishing the image until the World is published.
"""

import math
import sys
import time
from dataclasses import replace

import numpy as np

from pitchsense.bridge.interface import Qos
from pitchsense.common.errors import InputError, NodeFailure
from pitchsense.common.progress import MetricTable, ProgressCallback
from pitchsense.common.ros_environment import use_private_domain
from pitchsense.config.robot import make_config
from pitchsense.conversions.image import decode_pixels
from pitchsense.conversions.messages import CameraInfo, Image, Odometry, Pose, TFMessage
from pitchsense.ros.bridge_client import find_bridge
from pitchsense.ros.compat.launcher import run_child_processes
from pitchsense.ros.context import open_node, open_rclpy_transport
from pitchsense.ros.encode import get_message_class
from pitchsense.ros.main import run_node
from pitchsense.ros.node import Node, ReceivedMessage
from pitchsense.tools.performance.latency_probe import LatencyProbe
from pitchsense.tools.performance.node_processes import list_descendant_pids, read_cpu_time_s
from pitchsense.types.estimates import World

_FRAME_PERIOD_S = 1 / 30
_FAST_TOPICS = "/robot1/fast1", "/robot1/fast2"  # As a Booster's odometry and head pose.
_FAST_MESSAGES_PER_FRAME = 16  # 480 Hz.
_FAST_QOS = Qos(100, is_reliable=False, batch_period_s=0.01)
_START_TIMEOUT_S = 60
_IN_PROCESS, _BRIDGE = "in process", "bridge"


def measure_bridge_speed(duration_s: float, report_progress: ProgressCallback) -> MetricTable:
    if not find_bridge():
        raise InputError("AMENT_PREFIX_PATH", "has no bridge: source a colcon workspace as in docs/install.md")
    table: MetricTable = {}
    for index, (suffix, has_fast_topics) in enumerate({"": False, ", 2 topics at 480 Hz": True}.items()):
        report_progress("measuring", index / 2)
        direct, bridged = (_measure_transport(name, has_fast_topics, duration_s) for name in (_IN_PROCESS, _BRIDGE))
        added = {name: bridged[name] - direct[name] for name in direct}
        for name, row in {_IN_PROCESS: direct, _BRIDGE: bridged, "added": added}.items():
            table[name + suffix] = {column: round(value, 2) for column, value in row.items()}
    return table


def _measure_transport(transport_name: str, has_fast_topics: bool, duration_s: float) -> dict[str, float]:
    from pitchsense.tools.simulation.simulator import Simulation  # The measured node must not load its kernels.

    readings = next(Simulation(1, seed=0).render_steps([1]))[0].readings
    domain_id, command = use_private_domain(), [sys.executable, "-m", __name__, transport_name]
    with (
        open_rclpy_transport("probe", (), domain_id) as (transport, info),
        run_child_processes({"node": command}, {}) as processes,
    ):
        node = Node(transport, info)
        probe, pid = LatencyProbe(node, make_config({})), processes["node"].pid
        fast_publishers = [node.create_publisher(Pose, topic, 10) for topic in _FAST_TOPICS if has_fast_topics]

        def play_frame() -> None:
            start_s = time.monotonic()
            probe.publish_readings(replace(readings, stamp_ns=time.time_ns()))
            for index in range(1, _FAST_MESSAGES_PER_FRAME + 1):
                probe.spin_until(start_s + _FRAME_PERIOD_S * index / _FAST_MESSAGES_PER_FRAME)
                for publisher in fast_publishers:
                    publisher.publish(Pose())

        def read_total_cpu_time_s() -> float:
            return sum(map(read_cpu_time_s, (pid, *list_descendant_pids(pid))))

        deadline_s = time.monotonic() + _START_TIMEOUT_S
        while len(probe.latencies_s) < 1 / _FRAME_PERIOD_S:
            if time.monotonic() > deadline_s:
                raise NodeFailure(f"the node on the transport {transport_name} did not respond")
            play_frame()
        first_index, start_s, start_cpu_s = probe.published_count, time.monotonic(), read_total_cpu_time_s()
        while time.monotonic() < start_s + duration_s:
            play_frame()
        cpu_load = (read_total_cpu_time_s() - start_cpu_s) / (time.monotonic() - start_s)
    latencies_ms = [1000 * latency_s for index, latency_s in probe.latencies_s.items() if index >= first_index]
    median_ms, p99_ms = np.percentile(latencies_ms, (50, 99)).tolist()
    dropped_count = probe.published_count - first_index - len(latencies_ms)
    return {"median ms": median_ms, "p99 ms": p99_ms, "CPU %": 100 * cpu_load, "dropped": dropped_count}


def _run_measured_node() -> None:
    if sys.argv[1] == _BRIDGE:
        with open_node("measured") as node:
            _respond_to_images(node)
    else:
        with open_rclpy_transport("measured", (), None) as (transport, info):
            _respond_to_images(Node(transport, info))


def _respond_to_images(node: Node) -> None:
    world_class = get_message_class(World)
    publisher = node.create_publisher(world_class, "/robot1/world", 4)

    def on_image(received: ReceivedMessage) -> None:
        message = received.deserialize()
        decode_pixels(message)
        publisher.publish(world_class(header=message.header))

    for message_class, topic in (
        (Odometry, "/robot1/odom"),
        (TFMessage, "/tf"),
        (CameraInfo, "/robot1/camera/camera_info"),
    ):
        node.create_subscription(message_class, topic, ReceivedMessage.deserialize, Qos(100, is_reliable=False))
    for topic in _FAST_TOPICS:
        node.create_subscription(Pose, topic, lambda _: None, _FAST_QOS)
    node.create_subscription(Image, "/robot1/camera/image_raw", on_image, Qos(1, is_reliable=False))
    node.spin_until(math.inf)


if __name__ == "__main__":
    sys.exit(run_node(_run_measured_node))
