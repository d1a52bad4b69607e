"""Starts the bridge on the robot's own ROS, and calls its RclpyTransport as if that were in this process."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from pitchsense.bridge.channel import BUFFER_BYTES, Channel, ChannelClosedError
from pitchsense.bridge.interface import compute_interface_digest
from pitchsense.common.errors import INPUT_ERROR_STATUS, InputError, NodeFailure
from pitchsense.common.process import MALLOC_VARIABLES
from pitchsense.common.resources import get_share_directory
from pitchsense.common.ros_environment import get_sourced_environment

_START_TIMEOUT_S = 120.0  # For the first call, during which the bridge imports rclpy.
_CALL_TIMEOUT_S = 15.0
_EXIT_TIMEOUT_S = 3.0
_MAX_NOTIFICATION_BYTES = 64 << 10  # A larger message goes through shared memory.


class BridgeExitedError(NodeFailure):
    """The bridge was running, and has died or stopped responding."""


def find_ros_executable(package: str, name: str) -> Path | None:
    """Look in the sourced ROS distribution and workspaces, as `ros2 run` does."""
    prefixes = (os.environ | get_sourced_environment()).get("AMENT_PREFIX_PATH", sys.prefix).split(os.pathsep)
    path = shutil.which(name, path=os.pathsep.join(f"{prefix}/lib/{package}" for prefix in prefixes))
    return Path(path) if path else None


def find_bridge() -> Path | None:
    """Return the bridge's executable, if a sourced colcon workspace has one."""
    return find_ros_executable("pitchsense", "bridge")


class BridgeClient:
    """Has the methods of RclpyTransport. Those that are not defined here are blocking calls."""

    def __init__(self, executable: Path, variables: dict[str, str]) -> None:
        """`variables` are added to the environment of the bridge."""
        self.on_set_parameters: Callable[[dict[str, Any]], str] = lambda _: ""
        self._executable, self._has_responded = executable, False
        self._connection, remote_connection = socket.socketpair()
        self._connection.settimeout(_START_TIMEOUT_S)
        self._event_descriptor = os.eventfd(0)
        with remote_connection, tempfile.TemporaryFile(dir="/dev/shm") as buffer:
            buffer.truncate(BUFFER_BYTES)
            self._channel = Channel(self._connection, buffer.fileno(), self)
            descriptors = remote_connection.fileno(), buffer.fileno(), self._event_descriptor
            self._process = subprocess.Popen(
                [executable, compute_interface_digest(get_share_directory() / "msg"), *map(str, descriptors)],
                env=_make_bridge_environment() | variables,
                pass_fds=descriptors,
                start_new_session=True,  # Ctrl-C reaches only this process, which then closes the channel.
            )

    def __getattr__(self, method_name: str) -> Callable[..., Any]:
        return partial(self._call, method_name)

    def publish(self, publisher_id: int, data: bytes) -> None:
        send = self._call if len(data) > _MAX_NOTIFICATION_BYTES else self._channel.notify
        send("publish", publisher_id, data)

    def log_warning(self, text: str) -> None:
        self._channel.notify("log_warning", text)

    def log_error(self, text: str) -> None:
        self._channel.notify("log_error", text)

    def interrupt_wait(self) -> None:
        os.eventfd_write(self._event_descriptor, 1)

    def close(self) -> None:
        self._channel.close()
        self._stop_process()
        os.close(self._event_descriptor)

    def _call(self, method_name: str, *arguments: Any) -> Any:
        try:
            result = self._channel.call(method_name, *arguments)
        except ChannelClosedError:
            status = self._stop_process()
            if self._has_responded:
                raise BridgeExitedError(f"the bridge ended with status {status}") from None
            if status in (1, INPUT_ERROR_STATUS):  # After a Python traceback, or its own message.
                raise InputError(self._executable, "cannot run, for the reason above") from None
            raise NodeFailure(f"{self._executable} ended at start-up with status {status}") from None
        if not self._has_responded:
            self._has_responded = True
            self._connection.settimeout(_CALL_TIMEOUT_S)
        return result

    def _stop_process(self) -> int:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_TIMEOUT_S)
        self._process.kill()
        return self._process.wait()


def _make_bridge_environment() -> dict[str, str]:
    """Return the user's environment, without what the ROS wheels of this process have added to it."""
    environment = MALLOC_VARIABLES | os.environ | get_sourced_environment()
    environment.pop("_ROS_WHEELS_BOOTSTRAP_COMPLETE", None)
    directories = environment.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    environment["LD_LIBRARY_PATH"] = os.pathsep.join(
        directory for directory in directories if not Path(directory).is_relative_to(sys.prefix)
    )
    return environment
