"""A rate-limited UDP broadcast socket, for team packets and for the GameController's packets."""

import socket
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from ipaddress import IPv4Address

from pitchsense.common.errors import translate_errors
from pitchsense.config.robot import LOOPBACK_BROADCAST, RobotConfig
from pitchsense.ros.callback_queue import BoundedCallbackQueue
from pitchsense.ros.diagnostics import DiagnosticsPublisher
from pitchsense.ros.node import Node
from pitchsense.ros.udp_capture import MAX_HEADER_BYTES, extract_payload, open_capture_socket
from pitchsense.team.link.codec import MAX_PACKET_BYTES
from pitchsense.types.stamped import NS_PER_S

type PacketCallback = Callable[[int, bytes, str], None]  # Receives arrival time (ns), payload and sender address.

_LEAGUE_BASE_PORT = 10_000
_MAX_PACKETS_PER_S = 1000  # From one address. Many times the rate of a whole simulated team.
_RATE_WINDOW_S = 0.1
_MAX_SENDERS_PER_WINDOW = 32  # Bounds the total rate.
_MAX_STAMP_OFFSET_S = 5  # From the node's clock, for a packet that leaves the machine.
_RECEIVE_TIMEOUT_S = 0.2  # Bounds the time that `close` takes.
_QUEUE_CAPACITY = 128
_MAX_RECEIVED_BYTES = MAX_PACKET_BYTES + 1  # One more reveals an oversize.


def get_team_address(node: Node, config: RobotConfig) -> tuple[str, int]:
    """Return the team's broadcast address and port.

    With use_sim_time the address is always loopback, because a simulation or a bag must never reach a real team.
    """
    address = LOOPBACK_BROADCAST if node.use_sim_time else config.network.address
    with translate_errors(f"network.address {address}"):
        return str(IPv4Address(address)), config.network.port or _LEAGUE_BASE_PORT + config.team.id


class UdpSocket:
    """Receives in a thread, and calls `on_packet` on the node's thread."""

    def __init__(
        self,
        node: Node,
        address: str,
        port: int,
        diagnostics: DiagnosticsPublisher,
        on_packet: PacketCallback,
        is_passive: bool = False,
    ) -> None:
        """With `is_passive`, it does not bind `port`, and raises PermissionError without CAP_NET_RAW."""
        self._node, self._diagnostics = node, diagnostics
        self._is_loopback = IPv4Address(address).is_loopback
        self._port, self._capture_socket = port, open_capture_socket(port) if is_passive else None
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        for option in (socket.SO_REUSEADDR, socket.SO_BROADCAST):
            self._socket.setsockopt(socket.SOL_SOCKET, option, 1)
        receiving_socket = self._capture_socket or self._socket
        receiving_socket.settimeout(_RECEIVE_TIMEOUT_S)
        with translate_errors(f"address {address}:{port}"):
            # Wi-Fi may connect after the node starts, and its broadcast address cannot be bound until it has.
            receiving_socket.bind((address if self._is_loopback else "", port))  # A raw socket ignores the port.
        self._queue = BoundedCallbackQueue[tuple[int, bytes, str]](
            node, _QUEUE_CAPACITY, lambda packet: on_packet(*packet), diagnostics
        )
        self._queue.start_producer(self._receive_packets())

    def send_packet(self, stamp_ns: int, payload: bytes, address: str, port: int) -> None:
        """Send without blocking. A stamp far from the node's clock indicates a bag played without use_sim_time."""
        if not self._is_loopback:
            offset_s = (stamp_ns - self._node.get_time_ns()) / NS_PER_S
            if abs(offset_s) > _MAX_STAMP_OFFSET_S:
                details = f"stamp must be within {_MAX_STAMP_OFFSET_S} s of the node's clock, got {offset_s:+.1f} s"
                self._diagnostics.count_dropped("outgoing_packet_not_live", details)
                return
        try:
            self._socket.sendto(payload, socket.MSG_DONTWAIT, (address, port))
        except OSError as error:
            self._diagnostics.count_dropped("packet_send_failed", f"{address}:{port}: {error.strerror or error}")

    def close(self) -> None:
        self._queue.close()
        self._socket.close()
        if self._capture_socket:
            self._capture_socket.close()

    def _receive_datagram(self) -> tuple[bytes, str]:
        """Return the payload and the sender's address. Raises TimeoutError."""
        if not self._capture_socket:
            datagram, (sender, _) = self._socket.recvfrom(_MAX_RECEIVED_BYTES)
            return datagram, sender
        while True:
            ip_packet, (sender, _) = self._capture_socket.recvfrom(MAX_HEADER_BYTES + _MAX_RECEIVED_BYTES)
            if (payload := extract_payload(ip_packet, self._port)) is not None:
                return payload, sender

    def _receive_packets(self) -> Iterator[tuple[int, bytes, str]]:
        """Limit the rate of each sender, so that a flood from one address does not displace the others' packets."""
        packet_counts, window_start_s = Counter[str](), time.monotonic()
        while not self._queue.close_requested.is_set():
            with suppress(TimeoutError):
                payload, sender = self._receive_datagram()
                if (now_s := time.monotonic()) - window_start_s > _RATE_WINDOW_S:
                    packet_counts, window_start_s = Counter(), now_s
                packet_counts[sender] += 1
                if packet_counts[sender] > _MAX_PACKETS_PER_S * _RATE_WINDOW_S:
                    details = f"{sender} sends more than {_MAX_PACKETS_PER_S} packets per second"
                    self._diagnostics.count_dropped("packet_rate_exceeded", details)
                elif len(packet_counts) > _MAX_SENDERS_PER_WINDOW:
                    details = f"more than {_MAX_SENDERS_PER_WINDOW} addresses send within {_RATE_WINDOW_S} s"
                    self._diagnostics.count_dropped("packet_rate_exceeded", details)
                elif self._is_loopback or not sender.startswith("127."):  # A real robot ignores a local simulation.
                    yield self._node.get_time_ns(), payload, sender
