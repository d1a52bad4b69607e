"""The referee's packets reach the stage beside a team's own client, from the port or from a topic."""

import socket
from contextlib import ExitStack

import pytest
from helpers import find_free_port, make_referee_packet
from std_msgs.msg import UInt8MultiArray

from pitchsense.config.robot import LOOPBACK_BROADCAST, make_config
from pitchsense.geometry.field_model import load_field
from pitchsense.pipeline.stage_registry import StageContext
from pitchsense.ros.diagnostics import DiagnosticsPublisher
from pitchsense.ros.publishers import Publishers
from pitchsense.ros.udp_links import open_udp_links
from pitchsense.types.referee import TOPIC_ADDRESS, RefereePacket

PACKET = make_referee_packet(20)


@pytest.fixture
def exit_stack(ros):
    with ExitStack() as stack:
        yield stack


def open_referee_link(ros, exit_stack, parameters):
    """Return the list of received packets."""
    node, config, packets = ros.open_node(), make_config(parameters), []
    publishers = Publishers(node, StageContext(config, load_field("spl")), ())
    open_udp_links(node, config, [RefereePacket], packets.extend, publishers, DiagnosticsPublisher(node), exit_stack)
    return packets


def can_capture():
    try:
        socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_UDP).close()
    except PermissionError:
        return False
    return True


@pytest.mark.parametrize("is_client_first", [True, False])
def test_exclusive_client_keeps_port_in_either_start_order(ros, exit_stack, is_client_first):
    port, other_port = find_free_port(), find_free_port()
    client, referee = (exit_stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in range(2))
    if is_client_first:
        client.bind((LOOPBACK_BROADCAST, port))
    packets = open_referee_link(ros, exit_stack, {"game_controller.port": port})
    if not is_client_first:
        client.bind((LOOPBACK_BROADCAST, port))
    referee.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
    referee.sendto(b"for another port", (LOOPBACK_BROADCAST, other_port))
    referee.sendto(PACKET, (LOOPBACK_BROADCAST, port))
    client.settimeout(30)
    assert client.recv(1000) == PACKET
    if can_capture():
        ros.wait_until(lambda: packets)
        assert [(packet.payload, packet.address) for packet in packets] == [(PACKET, "127.0.0.1")]


def test_packet_is_received_from_topic(ros, exit_stack):
    packets = open_referee_link(ros, exit_stack, {"game_controller.socket": "none"})
    publisher = ros.node.create_publisher(UInt8MultiArray, "/referee_packets", 1)
    ros.wait_until(lambda: packets, lambda: publisher.publish(UInt8MultiArray(data=PACKET)))
    assert (packets[0].payload, packets[0].address) == (PACKET, TOPIC_ADDRESS)
