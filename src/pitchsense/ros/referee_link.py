"""Connects the stage `game_controller` to the GameController's packets, from the network and from topics."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from ipaddress import IPv4Address
from typing import Any

from pitchsense.bridge.interface import Qos
from pitchsense.config.robot import RobotConfig
from pitchsense.conversions.referee_packets import GAME_CONTROL_DATA_TYPE, read_game_control_data, read_packet_bytes
from pitchsense.ros.diagnostics import DiagnosticsPublisher
from pitchsense.ros.node import Node, ReceivedMessage
from pitchsense.ros.publishers import Publishers
from pitchsense.ros.subscriptions import InputCallback
from pitchsense.ros.udp_socket import UdpSocket, get_team_address
from pitchsense.team.referee.codec import REPLY_PORT
from pitchsense.types.referee import TOPIC_ADDRESS, RefereePacket, RefereeReply

_TOPIC_QOS = Qos(4, is_reliable=False)  # It matches any publisher, and each packet has the whole state.


class RefereeLink:
    def __init__(
        self, node: Node, config: RobotConfig, on_inputs: InputCallback, diagnostics: DiagnosticsPublisher
    ) -> None:
        self._node, self._config, self._on_inputs, self._diagnostics = node, config, on_inputs, diagnostics
        self._warning = ""
        diagnostics.add_warning_source(lambda: self._warning)

    def subscribe_topics(self) -> None:
        topics = self._config.topics
        self._subscribe_topic("std_msgs/msg/UInt8MultiArray", topics.referee_packets, read_packet_bytes)
        self._subscribe_topic(GAME_CONTROL_DATA_TYPE, topics.referee_data, read_game_control_data)

    def open_socket(self, publishers: Publishers, exit_stack: ExitStack) -> None:
        params, (address, _) = self._config.game_controller, get_team_address(self._node, self._config)
        if params.socket == "none":
            return
        try:
            udp_socket = UdpSocket(
                self._node, address, params.port, self._diagnostics, self._on_packet, params.socket == "passive"
            )
        except PermissionError:
            self._report_missing_capability(address)
            return
        exit_stack.enter_context(closing(udp_socket))
        publishers.add_sender(
            RefereeReply,
            lambda reply: udp_socket.send_packet(reply.stamp_ns, reply.payload, reply.address, REPLY_PORT),
        )

    def _report_missing_capability(self, address: str) -> None:
        """It is a lasting warning only on a team's network, where there may be a referee."""
        port, topic = self._config.game_controller.port, self._config.topics.referee_packets
        text = (
            f"port {port} is not read, because game_controller.socket passive needs CAP_NET_RAW: set it to bind if no "
            f"other program on this robot uses that port, or publish the referee's packets on {topic}"
        )
        if not self._node.use_sim_time:
            self._node.log_warning(text)
        if not IPv4Address(address).is_loopback:
            self._warning = text

    def _subscribe_topic(self, type_name: str, topic: str, read_payload: Callable[[Any], bytes]) -> None:
        def on_message(received: ReceivedMessage) -> None:
            self._on_packet(received.arrival_ns, read_payload(received.deserialize()), TOPIC_ADDRESS)
            self._warning = ""

        if message_class := self._node.load_message_class(type_name):
            self._node.create_subscription(message_class, topic, self._diagnostics.catch_errors(on_message), _TOPIC_QOS)

    def _on_packet(self, stamp_ns: int, payload: bytes, sender_address: str) -> None:
        self._on_inputs([RefereePacket(stamp_ns, payload, sender_address)])
