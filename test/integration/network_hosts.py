"""The programs that test_lossy_network.py runs in its network namespaces.

Usage: network_hosts.py relay DIRECTORY, or network_hosts.py robot DIRECTORY PLAYER. Player N is 10.77.N.2, and the
relay is 10.77.N.1.
"""

import json
import random
import socket
import sys
import threading
import time
from collections import Counter
from pathlib import Path

from pitchsense.msg import TeamReport

from pitchsense.conversions.decode import get_stamp_ns
from pitchsense.ros.context import open_rclpy_transport
from pitchsense.ros.encode import make_header

PORT = 10_000
LOSS_PROBABILITY, DUPLICATION_PROBABILITY = 0.3, 0.1
DELAY_S, JITTER_S, PARTITION_S = 0.15, 0.08, 3
PACKETS_BEFORE_PARTITION = 60
TIME_MODULUS_S = 200  # A report's x encodes the whole seconds of its send time modulo this, in decimetres.


def run_relay(directory):
    """Forward each robot's broadcasts to the other, with loss, duplication, delay and one partition."""
    udp_socket, packet_counts, rng = socket.socket(type=socket.SOCK_DGRAM), Counter(), random.Random(0)
    udp_socket.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
    udp_socket.bind(("", PORT))
    partition_end_s = None
    while True:
        payload, (sender_address, _) = udp_socket.recvfrom(1000)
        *_, sender, host = map(int, sender_address.split("."))
        if host == 1:  # The relay's own broadcast.
            continue
        receiver = 3 - sender
        packet_counts[receiver] += 1
        if partition_end_s is None and min(packet_counts[1], packet_counts[2]) > PACKETS_BEFORE_PARTITION:
            partition_end_s = time.time() + PARTITION_S
            (directory / "partition.json").write_text(json.dumps([partition_end_s - PARTITION_S, partition_end_s]))
        if partition_end_s and time.time() < partition_end_s:
            continue
        for _ in range((rng.random() > LOSS_PROBABILITY) + (rng.random() < DUPLICATION_PROBABILITY)):
            delay_s = DELAY_S + JITTER_S * rng.random()
            threading.Timer(delay_s, udp_socket.sendto, (payload, (f"10.77.{receiver}.255", PORT))).start()


def run_robot(directory, player):
    """Publish reports whose position encodes the send time, and save `(send_time_s, stamp_s)` of those received."""
    received, end_s = [], None
    with open_rclpy_transport("robot", (), None) as (transport, _):
        node = transport.node
        publisher = node.create_publisher(TeamReport, f"/r{player}/team/own_report", 1)

        def on_report(report):
            x_m, y_m, *_ = report.position
            stamp_s, encoded_time_s = get_stamp_ns(report) / 1e9, round(x_m, 2) * 10 + y_m
            offset_s = (encoded_time_s - stamp_s + TIME_MODULUS_S / 2) % TIME_MODULUS_S - TIME_MODULUS_S / 2
            received.append((round(stamp_s + offset_s, 3), stamp_s))

        def publish_report():
            now_ns = time.time_ns()
            position = [now_ns // 10**9 % TIME_MODULUS_S / 10, now_ns % 10**9 / 1e9, 0.01, 0.0, 0.01]
            publisher.publish(TeamReport(header=make_header(now_ns, "map"), player=int(player), position=position))

        node.create_subscription(TeamReport, f"/r{player}/team/heard_reports", on_report, 100)
        node.create_timer(0.05, publish_report)
        while not end_s or time.time() < end_s:
            node.executor.spin_once(timeout_sec=0.1)
            if not end_s and (directory / "partition.json").exists():
                end_s = time.time() + PARTITION_S + 4
    (directory / f"received{player}.json").write_text(json.dumps(received))


if __name__ == "__main__":
    _, program, directory, *arguments = sys.argv
    {"relay": run_relay, "robot": run_robot}[program](Path(directory), *arguments)
