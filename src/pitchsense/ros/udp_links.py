"""Connects the stages `team_link` and `game_controller` to the network."""

from collections.abc import Collection
from contextlib import ExitStack, closing

from pitchsense.config.robot import RobotConfig
from pitchsense.ros.diagnostics import DiagnosticsPublisher
from pitchsense.ros.node import Node
from pitchsense.ros.publishers import Publishers
from pitchsense.ros.referee_link import RefereeLink
from pitchsense.ros.subscriptions import InputCallback
from pitchsense.ros.udp_socket import UdpSocket, get_team_address
from pitchsense.types.referee import RefereePacket
from pitchsense.types.stamped import Stamped
from pitchsense.types.team import IncomingPacket, OutgoingPacket


def open_udp_links(
    node: Node,
    config: RobotConfig,
    input_types: Collection[type[Stamped]],
    on_inputs: InputCallback,
    publishers: Publishers,
    diagnostics: DiagnosticsPublisher,
    exit_stack: ExitStack,
) -> None:
    """Open a socket for each packet type in `input_types`, and add a sender for its outgoing type to `publishers`."""
    address, team_port = get_team_address(node, config)

    def on_team_packet(stamp_ns: int, payload: bytes, _sender_address: str) -> None:
        on_inputs([IncomingPacket(stamp_ns, payload)])

    if IncomingPacket in input_types:
        team_socket = UdpSocket(node, address, team_port, diagnostics, on_team_packet)
        exit_stack.enter_context(closing(team_socket))
        publishers.add_sender(
            OutgoingPacket, lambda packet: team_socket.send_packet(packet.stamp_ns, packet.payload, address, team_port)
        )
    if RefereePacket in input_types:
        referee_link = RefereeLink(node, config, on_inputs, diagnostics)
        referee_link.subscribe_topics()
        referee_link.open_socket(publishers, exit_stack)
