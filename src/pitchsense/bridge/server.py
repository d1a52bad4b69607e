"""The bridge's process: serves an RclpyTransport to the worker that started it, and exits when that worker does."""

import argparse
import faulthandler
import os
import signal
import socket
import threading
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from pitchsense.bridge.channel import Channel, ChannelClosedError
from pitchsense.bridge.interface import compute_interface_digest
from pitchsense.bridge.rclpy_transport import RclpyTransport


def run_bridge(message_directory: Path) -> None:
    """`message_directory` has the .msg files from which this workspace's messages were generated."""
    parser = argparse.ArgumentParser(description="pitchsense's nodes and commands start this program themselves.")
    parser.add_argument("digest")
    for name in ("socket_descriptor", "buffer_descriptor", "event_descriptor"):
        parser.add_argument(name, type=int)
    arguments = parser.parse_args()
    if arguments.digest != compute_interface_digest(message_directory):
        parser.exit(
            2,
            "pitchsense: the colcon workspace and the worker are of different versions: "
            "run `colcon build` and `uv tool install --reinstall` on the same checkout\n",
        )
    faulthandler.enable()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # DDS leaves files in /dev/shm unless it is shut down.
    with closing(RclpyTransport()) as transport, suppress(ChannelClosedError, KeyboardInterrupt):
        channel = Channel(socket.socket(fileno=arguments.socket_descriptor), arguments.buffer_descriptor, transport)
        transport.on_set_parameters = partial(channel.call, "on_set_parameters")
        threading.Thread(target=_forward_interrupts, args=(arguments.event_descriptor, transport), daemon=True).start()
        channel.serve_requests()


def _forward_interrupts(event_descriptor: int, transport: RclpyTransport) -> None:
    """rclpy cannot wait on a file descriptor, so this thread does."""
    while os.eventfd_read(event_descriptor):
        transport.interrupt_wait()
