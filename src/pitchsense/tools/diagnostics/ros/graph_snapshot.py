"""Captures a snapshot of a running ROS graph. It publishes no sensor data and sends no packet."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial

from pitchsense.bridge.interface import Qos
from pitchsense.common.errors import InvalidReadingError
from pitchsense.config.robot import RobotConfig
from pitchsense.conversions.message_type_names import BOX_TYPES, IMAGE_TYPES
from pitchsense.conversions.sensor_messages import is_sensor_topic
from pitchsense.ros.context import open_node
from pitchsense.ros.diagnostics import DiagnosticsPublisher
from pitchsense.ros.node import Node, ReceivedMessage
from pitchsense.ros.udp_socket import UdpSocket, get_team_address
from pitchsense.tools.diagnostics.topic_snapshot import PublisherQos, TopicSnapshot

_CAPTURED_TYPES = *BOX_TYPES, "DiagnosticArray"  # Besides those of sensors.
_IMAGE_QUEUE_DEPTH, _QUEUE_DEPTH = 5, 100
# Fast DDS repeats a lost announcement after 3 s, so on a loaded machine discovery may take several of those periods.
_CAMERA_TIMEOUT_S = 12.0
_DISCOVERY_MARGIN_S = 2.0  # After the first image, for the other publishers to be discovered.
_GRAPH_POLL_PERIOD_S = 0.2


def capture_graph_snapshot(duration_s: float, config: RobotConfig | None, vendor: str = "") -> TopicSnapshot:
    """Listen for `duration_s` once the camera is discovered. With `config`, also capture the team's packets."""
    with open_node("pitchsense_survey") as node, ExitStack() as exit_stack:
        snapshot = TopicSnapshot(f"ROS domain {node.info.domain_id}", is_live=True, vendor=vendor)
        if config:
            snapshot.packets = packets = []
            team_socket = UdpSocket(
                node,
                *get_team_address(node, config),
                DiagnosticsPublisher(node),
                lambda _, payload, __: packets.append(payload),
            )
            exit_stack.enter_context(closing(team_socket))
        _capture_until(node, snapshot, lambda: bool(snapshot.list_received_topics(*IMAGE_TYPES)), _CAMERA_TIMEOUT_S)
        _capture_until(node, snapshot, lambda: False, _DISCOVERY_MARGIN_S + duration_s)
        return snapshot


def _capture_until(node: Node, snapshot: TopicSnapshot, condition: Callable[[], bool], timeout_s: float) -> None:
    deadline_s, polled_at_s = time.monotonic() + timeout_s, 0.0
    while (now_s := time.monotonic()) < deadline_s and not condition():
        if now_s - polled_at_s > _GRAPH_POLL_PERIOD_S:
            polled_at_s = now_s
            _subscribe_to_new_topics(node, snapshot)
        node.spin_once()


def _subscribe_to_new_topics(node: Node, snapshot: TopicSnapshot) -> None:
    def on_message(topic: str, received: ReceivedMessage) -> None:
        with suppress(InvalidReadingError):
            snapshot.add_message(topic, received.arrival_ns, received.deserialize())

    for topic in node.list_topics():
        if topic in snapshot.types or not (publishers := node.list_publishers(topic)):
            continue
        full_type_name = publishers[0].type_name
        snapshot.types[topic] = type_name = full_type_name.rpartition("/")[2]
        snapshot.publisher_qos[topic] = [PublisherQos(each.is_reliable, each.is_transient_local) for each in publishers]
        is_captured = type_name in _CAPTURED_TYPES or is_sensor_topic(topic, type_name, snapshot.vendor)
        if is_captured and (message_class := node.load_message_class(full_type_name)):
            qos = Qos(
                _IMAGE_QUEUE_DEPTH if type_name in IMAGE_TYPES else _QUEUE_DEPTH,
                is_reliable=all(each.is_reliable for each in publishers),
                is_transient_local=all(each.is_transient_local for each in publishers),
            )
            node.create_subscription(message_class, topic, partial(on_message, topic), qos)
