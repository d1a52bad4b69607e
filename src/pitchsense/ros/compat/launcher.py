"""Runs the nodes of a launch file as child processes, none of which outlives its parent.

`ros2 launch` has no working wheel. When it has one, remove `run_launch` and the parsing of launch files.
"""

import ctypes
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from pitchsense.common.errors import INPUT_ERROR_STATUS, InputError
from pitchsense.common.resources import find_resource
from pitchsense.common.ros_environment import get_sourced_environment
from pitchsense.ros.bridge_client import find_ros_executable
from pitchsense.ros.compat.launch_xml import NodeCommand, read_launch_file

type ChildProcesses = dict[str, subprocess.Popen[bytes]]

_PR_SET_PDEATHSIG = 1  # From <linux/prctl.h>.
_TERMINATE_TIMEOUT_S = 10.0
_POLL_PERIOD_S = 0.1


def run_launch(file: str, assignments: Sequence[str]) -> int:
    """Run a launch file with `name:=value` arguments, and return the exit status.

    It ends at Ctrl-C, when a node rejects its input at its first start, or when all nodes have exited.
    """
    for assignment in assignments:
        if ":=" not in assignment:
            raise InputError(assignment, "a launch argument must have the form name:=value")
    nodes = _read_nodes(file, dict(assignment.split(":=", 1) for assignment in assignments))
    commands, respawned_names = {node.name: _build_command(node) for node in nodes}, set[str]()
    with suppress(KeyboardInterrupt), run_child_processes(commands, {}) as processes:
        while True:
            statuses = {name: process.poll() for name, process in processes.items()}
            if any(status == INPUT_ERROR_STATUS for name, status in statuses.items() if name not in respawned_names):
                return INPUT_ERROR_STATUS
            names_to_respawn = [node.name for node in nodes if node.respawn and statuses[node.name] is not None]
            if not names_to_respawn and None not in statuses.values():
                return int(any(statuses.values()))
            for name in names_to_respawn:
                print(f"pitchsense: {name} exited with status {statuses[name]}; restarting it", file=sys.stderr)
                processes[name] = _start_process(commands[name], {})
            respawned_names.update(names_to_respawn)
            time.sleep(_POLL_PERIOD_S)
    return 0


def build_node_commands(file: str, arguments: Mapping[str, str]) -> dict[str, list[str]]:
    """Return the command line of each node of a launch file, by fully qualified node name."""
    return {node.name: _build_command(node) for node in _read_nodes(file, arguments)}


@contextmanager
def run_child_processes(
    commands: Mapping[str, Sequence[str]], environment: Mapping[str, str]
) -> Iterator[ChildProcesses]:
    """Start `commands` with the additional variables in `environment`, and stop them when the context exits."""
    processes: ChildProcesses = {}
    try:
        for name, command in commands.items():
            processes[name] = _start_process(command, environment)
        yield processes
    finally:
        _stop_processes(processes)


def _start_process(command: Sequence[str], environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
    # The kernel sends the child SIGTERM when this process dies, even of SIGKILL.
    set_parent_death_signal = partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, int(signal.SIGTERM))
    sourced_environment = {} if Path(command[0]).is_relative_to(sys.prefix) else get_sourced_environment()
    env = {"AMENT_PREFIX_PATH": sys.prefix} | os.environ | sourced_environment | dict(environment)
    return subprocess.Popen(command, env=env, process_group=0, preexec_fn=set_parent_death_signal)


def _stop_processes(processes: ChildProcesses) -> None:
    deadline_s = time.monotonic() + _TERMINATE_TIMEOUT_S
    try:
        for process in processes.values():
            process.terminate()
        for process in processes.values():
            with suppress(subprocess.TimeoutExpired):
                process.wait(max(deadline_s - time.monotonic(), 0))
    finally:  # Also after a second Ctrl-C.
        for process in processes.values():
            process.kill()
            process.wait()


def _read_nodes(file: str, arguments: Mapping[str, str]) -> list[NodeCommand]:
    name_or_path = file if Path(file).exists() else file.removesuffix(".launch.xml")
    return read_launch_file(find_resource(name_or_path, "launch", ".launch.xml"), arguments)


def _build_command(node: NodeCommand) -> list[str]:
    if node.package == "pitchsense":
        return [sys.executable, "-m", "pitchsense.cli.worker", node.executable, *node.arguments]
    executable_path = find_ros_executable(node.package, node.executable)
    if executable_path is None:
        advice = "; source a ROS 2 that has it, or give rviz:=false" if node.package == "rviz2" else ""
        raise InputError(f"{node.package}/{node.executable}", f"is not installed under AMENT_PREFIX_PATH{advice}")
    return [str(executable_path), *node.arguments]
