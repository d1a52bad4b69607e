"""Runs a node: signals, exit statuses, and the restart of its bridge."""

import faulthandler
import gc
import math
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing

from pitchsense.common.errors import INPUT_ERROR_STATUS, InputError, NodeFailure
from pitchsense.common.process import prepare_process, stop_requested
from pitchsense.ros.compat.scipy_import import block_scipy_import
from pitchsense.ros.compat.shared_memory_port import CHECK_PERIOD_S, PortDeletedError, PortMonitor, find_data_port

_STOP_SIGNALS = signal.SIGINT, signal.SIGTERM


def run_node(run: Callable[[], None]) -> int:
    """Call `run` with signal and error handling, and return the exit status of the process."""
    faulthandler.enable()  # A crash in DDS or in a compiled kernel would otherwise leave no traceback.
    prepare_process()
    for signal_number in _STOP_SIGNALS:
        signal.signal(signal_number, _on_stop_signal)
    try:
        run()
    except InputError as error:
        print(f"pitchsense: {error}", file=sys.stderr)
        return INPUT_ERROR_STATUS
    except (PortDeletedError, NodeFailure) as error:  # The launcher respawns the node.
        print(f"pitchsense: {error}", file=sys.stderr)
        return 1
    except BaseException:
        if not stop_requested.is_set():  # In rclpy's C code, KeyboardInterrupt may turn into another exception.
            raise
    return 0


def _on_stop_signal(*_: object) -> None:
    """Further signals are ignored, because DDS leaves files in /dev/shm if its cleanup is interrupted."""
    for signal_number in _STOP_SIGNALS:
        signal.signal(signal_number, signal.SIG_IGN)
    stop_requested.set()
    raise KeyboardInterrupt


def run_pipeline_node(node_name: str) -> None:
    """Run the camera, the recorder, one stage or all, until a stop is requested."""
    # Importing the stages loads or compiles their kernels. That must happen after the signal handlers are installed,
    # and before the node appears in the ROS graph.
    block_scipy_import()
    from pitchsense.common.kernel_cache import defer_kernels_outside_stage

    if node_name != "composed":
        defer_kernels_outside_stage("" if node_name in ("camera", "recorder") else node_name)

    from pitchsense.ros.bridge_client import BridgeExitedError
    from pitchsense.ros.node_registry import NODE_NAMES

    if node_name not in NODE_NAMES:
        raise InputError(node_name, f"is not one of the nodes {', '.join(NODE_NAMES)}")
    while not stop_requested.is_set():
        try:
            _spin_node(node_name)
        except BridgeExitedError as error:
            print(f"pitchsense: {error}; restarting it", file=sys.stderr)
        gc.unfreeze()


def _spin_node(node_name: str) -> None:
    from pitchsense.ros.camera_driver import CameraDriver
    from pitchsense.ros.context import open_node
    from pitchsense.ros.diagnostics import DiagnosticsPublisher
    from pitchsense.ros.node_registry import has_recorder, list_node_stages
    from pitchsense.ros.parameters import NodeParameters
    from pitchsense.ros.pipeline_node import PipelineNode
    from pitchsense.ros.recorder import get_recording_directory

    with open_node(node_name, sys.argv, publishes_images=node_name == "camera") as node, ExitStack() as exit_stack:
        parameters, diagnostics = NodeParameters(node, node_name), DiagnosticsPublisher(node)
        config = parameters.config
        if node_name == "camera":
            cameras = [camera for camera in config.camera.by_section.values() if camera.source]
            if not cameras:
                raise InputError("camera.source", "is empty: give a V4L2 device, a video file or an image directory")
            for camera in cameras:
                exit_stack.enter_context(closing(CameraDriver(node, camera, diagnostics)))
        else:
            stage_names = list_node_stages(node_name, config)
            recording_directory = get_recording_directory(node, config) if has_recorder(node_name) else None
            pipeline_node = PipelineNode(node, stage_names, config, recording_directory, diagnostics, exit_stack)
            parameters.allow_changes(pipeline_node.reconfigure_stages, diagnostics)
        if port_path := find_data_port(node.info.pid):
            node.create_timer(CHECK_PERIOD_S, PortMonitor(port_path, node.info.pid).check_port)
        gc.collect()  # After a restart of the bridge, the previous stages must not be frozen.
        gc.freeze()  # A full collection of the start-up objects would occasionally delay a frame.
        node.spin_until(math.inf)
