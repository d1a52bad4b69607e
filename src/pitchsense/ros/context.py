"""Opens a node on the bridge if a sourced workspace has one, and otherwise on rclpy in this process."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, cast

from pitchsense.bridge.interface import NodeInfo
from pitchsense.common.errors import InputError, translate_errors
from pitchsense.common.ros_environment import prepare_in_process_ros
from pitchsense.config.parameter_file import format_for_rcl, read_sections
from pitchsense.ros.bridge_client import BridgeClient, find_bridge
from pitchsense.ros.compat.image_profile import provide_image_profile
from pitchsense.ros.compat.shared_memory_port import use_profile_with_random_port
from pitchsense.ros.node import Node

if TYPE_CHECKING:
    from pitchsense.bridge.rclpy_transport import RclpyTransport


@contextmanager
def open_node(
    name: str, arguments: Sequence[str] = (), domain_id: int | None = None, *, publishes_images: bool = False
) -> Iterator[Node]:
    """`arguments` is a command line, which may have `--ros-args`."""
    bridge_path = find_bridge()
    if not (bridge_path or find_spec("pitchsense.msg")):  # A pure Python wheel has no generated messages.
        raise InputError(
            "AMENT_PREFIX_PATH",
            "has no bridge to ROS: source the colcon workspace in which pitchsense was built, as in docs/install.md",
        )
    with (
        _open_bridge_transport(bridge_path, name, arguments, domain_id, publishes_images)
        if bridge_path
        else open_rclpy_transport(name, arguments, domain_id)
    ) as (transport, info):
        yield Node(transport, info)


@contextmanager
def _open_bridge_transport(
    bridge_path: Path, name: str, arguments: Sequence[str], domain_id: int | None, publishes_images: bool
) -> Iterator[tuple[RclpyTransport, NodeInfo]]:
    """The bridge runs with the robot's own middleware and discovery range."""
    with ExitStack() as exit_stack:
        variables = exit_stack.enter_context(provide_image_profile()) if publishes_images else {}
        transport = exit_stack.enter_context(closing(cast("RclpyTransport", BridgeClient(bridge_path, variables))))
        with _prepare_arguments(arguments) as rcl_arguments:
            transport.init_context(rcl_arguments, domain_id)
            info = transport.create_node(name)
        yield transport, info


@contextmanager
def open_rclpy_transport(
    name: str, arguments: Sequence[str], domain_id: int | None
) -> Iterator[tuple[RclpyTransport, NodeInfo]]:
    prepare_in_process_ros()
    from pitchsense.bridge.rclpy_transport import RclpyTransport

    with closing(RclpyTransport()) as transport:
        with (
            _prepare_arguments(arguments) as rcl_arguments,
            use_profile_with_random_port(transport.init_context(rcl_arguments, domain_id)),
        ):
            info = transport.create_node(name)
        yield transport, info


@contextmanager
def _prepare_arguments(arguments: Sequence[str]) -> Iterator[list[str]]:
    """Yield `arguments` with a copy of each parameter file. In the block, rcl's errors become InputError."""
    with translate_errors("ROS arguments", RuntimeError), ExitStack() as temporary_files:
        yield [
            temporary_files.enter_context(_copy_for_rcl(Path(argument))) if previous == "--params-file" else argument
            for previous, argument in pairwise(("", *arguments))
        ]


@contextmanager
def _copy_for_rcl(path: Path) -> Iterator[str]:
    """Yield the path of a normalized copy, so that a node accepts every parameter file that `replay` accepts."""
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as copy:
        print(format_for_rcl(read_sections(path)), file=copy, flush=True)
        yield copy.name
