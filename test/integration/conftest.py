import itertools
import os
import secrets
import time
from contextlib import ExitStack

import pytest

from pitchsense.ros.compat.launcher import build_node_commands, run_child_processes
from pitchsense.ros.context import open_node, open_rclpy_transport

_DOMAIN_COUNT = 100
_MAX_WORKER_COUNT = 4
_POLL_PERIOD_S = 0.05
_domain_counter = itertools.count(secrets.randbelow(_DOMAIN_COUNT))


class RosHarness:
    """A node for the test, in a private DDS domain. The processes that it starts join that domain."""

    def __init__(self, exit_stack):
        worker_index = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
        # Tests that run concurrently must not share a domain.
        self.domain_id = 1 + (_MAX_WORKER_COUNT * next(_domain_counter) + worker_index) % _DOMAIN_COUNT
        self._exit_stack = exit_stack
        transport, _ = exit_stack.enter_context(open_rclpy_transport("observer", (), self.domain_id))
        self.node = transport.node  # Of rclpy, as a user's node is.
        self._product_nodes = []

    def open_node(self, name="product", arguments=()):
        """Return a pitchsense Node in this process, which spins whenever the harness does."""
        self._product_nodes.append(self._exit_stack.enter_context(open_node(name, arguments, self.domain_id)))
        return self._product_nodes[-1]

    def start_processes(self, commands):
        return self._exit_stack.enter_context(run_child_processes(commands, {"ROS_DOMAIN_ID": str(self.domain_id)}))

    def launch_nodes(self, file, **arguments):
        return self.start_processes(build_node_commands(file, {name: str(value) for name, value in arguments.items()}))

    def collect_messages(self, message_class, topic):
        """Return a list to which the topic's messages are appended while the harness spins."""
        messages = []
        self.node.create_subscription(message_class, topic, messages.append, 1000)
        return messages

    def call_service(self, service_class, name, on_poll=lambda: None, **request):
        client = self.node.create_client(service_class, name)
        self.wait_until(client.service_is_ready)
        future = client.call_async(service_class.Request(**request))
        self.wait_until(future.done, on_poll)
        return future.result()

    def wait_until(self, condition, on_poll=lambda: None, timeout_s=120):
        deadline_s = time.monotonic() + timeout_s
        while not condition():
            assert time.monotonic() < deadline_s, f"the condition was not met within timeout_s = {timeout_s}"
            on_poll()
            self.spin_for(_POLL_PERIOD_S)

    def spin_for(self, duration_s):
        deadline_s = time.monotonic() + duration_s
        while (remaining_s := deadline_s - time.monotonic()) > 0:
            self.node.executor.spin_once(timeout_sec=min(remaining_s, _POLL_PERIOD_S))
            for node in self._product_nodes:
                node.spin_once(0)


@pytest.fixture
def ros(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("ROS_HOME", str(tmp_path_factory.mktemp("ros_home")))  # No test resumes another's checkpoint.
    with ExitStack() as exit_stack:
        yield RosHarness(exit_stack)
