"""Publishes sensor readings to running nodes one step at a time, and records all that they publish.

The next step is published when every robot has processed the last, so a slow machine changes only the run time.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from pitchsense.bridge.interface import Qos
from pitchsense.common.errors import NodeFailure
from pitchsense.config.robot import RobotConfig
from pitchsense.conversions.decode import decode_message
from pitchsense.conversions.messages import (
    DiagnosticArray,
    Image,
    MarkerArray,
    PoseWithCovarianceStamped,
    TFMessage,
    get_type_name,
)
from pitchsense.conversions.topics import TOPICS
from pitchsense.ros import encode
from pitchsense.ros.compat.launcher import ChildProcesses
from pitchsense.ros.context import open_node
from pitchsense.ros.diagnostics import WAITING_FOR_PUBLISHER
from pitchsense.ros.node import Node, ReceivedMessage
from pitchsense.tools.simulation.ros.sensor_publisher import SensorPublisher
from pitchsense.types.estimates import PoseBelief, World
from pitchsense.types.percepts import BallPercepts, FieldPercepts
from pitchsense.types.sensors import SensorReadings
from pitchsense.types.stamped import Stamped
from pitchsense.types.team import LocalReport

type RecordCallback = Callable[[str, int, str, bytes], None]  # Topic, time (ns), message type, serialized message.

_NODE_TIMEOUT_S = 180.0  # For the nodes to start, and for any step to be processed.
_STEP_TIMEOUT_S = 10.0  # A step takes about 0.1 s. After this long, one of its messages has been lost.
_DRAIN_S = 0.3  # For the messages that follow from the last step.
_POLL_PERIOD_S = 0.1
_QOS = Qos(depth=100)
_MIN_CONNECTED_STATUS_COUNT = 2  # The second leaves time for the publisher to discover each connection too.
_STEP_OUTPUT_TYPES = (BallPercepts, FieldPercepts, PoseBelief, World, LocalReport)


class LockstepPlayer:
    def __init__(
        self, node: Node, robots: Mapping[str, RobotConfig], processes: ChildProcesses, record: RecordCallback
    ) -> None:
        self._node, self._robots, self._processes, self._record = node, robots, processes, record
        self._step_stamp_ns = 0
        self._connected_status_counts: Counter[str] = Counter()  # By node: consecutive statuses with all inputs.
        self._step_outputs: dict[str, list[Stamped]] = {namespace: [] for namespace in robots}
        self._sensor_publisher = SensorPublisher(node, robots)
        node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, _QOS)
        self._add_subscription(TFMessage, "/tf")
        for namespace in robots:
            for value_type, topic in TOPICS.items():
                callback = partial(self._on_output, namespace, value_type) if value_type in _STEP_OUTPUT_TYPES else None
                self._add_subscription(encode.get_message_class(value_type), f"/{namespace}/{topic.name}", callback)
            self._add_subscription(PoseWithCovarianceStamped, f"/{namespace}/pose")
            self._add_subscription(MarkerArray, f"/{namespace}/markers")

    def wait_for_nodes(self, on_progress: Callable[[float], None]) -> None:
        def list_unconnected_nodes() -> list[str]:
            counts = self._connected_status_counts
            names = [name for name in self._processes if counts[name] < _MIN_CONNECTED_STATUS_COUNT]
            on_progress(1 - len(names) / len(self._processes))
            return names

        if not self._spin_until(lambda: not list_unconnected_nodes(), _NODE_TIMEOUT_S):
            raise NodeFailure(f"{', '.join(list_unconnected_nodes())} did not start within {_NODE_TIMEOUT_S:g} s")

    def play_steps(
        self, steps: Iterator[Sequence[SensorReadings]], step_timeout_s: float = _STEP_TIMEOUT_S
    ) -> Iterator[tuple[Sequence[SensorReadings], list[list[Stamped]]]]:
        """Yield each step's readings, in the order of `robots`, with each robot's percepts and estimates from them.

        DDS drops a message whose publisher has not discovered the subscriber yet, and no node can tell when all have.
        A step that is not processed within `step_timeout_s` is therefore skipped, as a robot skips a lost image.
        """
        next_readings, last_processed_at_s = next(steps, None), time.monotonic()
        while readings := next_readings:
            self._publish_step(readings)
            next_readings = next(steps, None)  # Rendered while the nodes work.
            if self._spin_until(lambda: not self._list_pending_robots(), step_timeout_s):
                self._node.spin_once(0)
                yield readings, list(self._step_outputs.values())
                last_processed_at_s = time.monotonic()
            elif time.monotonic() - last_processed_at_s > _NODE_TIMEOUT_S:
                robots = ", ".join(self._list_pending_robots())
                raise NodeFailure(f"the nodes of {robots} processed no image for {_NODE_TIMEOUT_S:g} s")
        self._spin_until(lambda: False, _DRAIN_S)

    def _list_pending_robots(self) -> list[str]:
        return [namespace for namespace, outputs in self._step_outputs.items() if not _is_step_complete(outputs)]

    def _publish_step(self, readings: Sequence[SensorReadings]) -> None:
        stamp_ns = self._step_stamp_ns = readings[0].stamp_ns
        self._step_outputs = {namespace: [] for namespace in self._robots}
        published = self._sensor_publisher.publish_readings(readings)
        self._node.spin_once(0)
        for topic, message, reading in published:
            if isinstance(message, Image):  # A JPEG has a tenth of the size.
                compressed = encode.encode_jpeg(message.header, reading.image)
                self._record(f"{topic}/compressed", stamp_ns, *encode.serialize_for_bag(compressed))
            elif topic != "/tf":  # /tf is recorded by its subscription, with the nodes' own transforms.
                self._record(topic, stamp_ns, *encode.serialize_for_bag(message))

    def _add_subscription(self, message_class: type, topic: str, callback: Callable[[Any], None] | None = None) -> None:
        def on_message(received: ReceivedMessage) -> None:
            self._record(topic, self._step_stamp_ns, get_type_name(message_class), received.data)
            if callback:
                callback(received.deserialize())

        self._node.create_subscription(message_class, topic, on_message, _QOS)

    def _on_output(self, namespace: str, value_type: type[Stamped], message: Any) -> None:
        if (value := decode_message(value_type, message)).stamp_ns == self._step_stamp_ns:
            self._step_outputs[namespace].append(value)

    def _on_diagnostics(self, received: ReceivedMessage) -> None:
        counts = self._connected_status_counts
        for status in received.deserialize().status:
            counts[status.name] = 0 if WAITING_FOR_PUBLISHER in status.message else counts[status.name] + 1

    def _spin_until(self, condition: Callable[[], bool], timeout_s: float) -> bool:
        """Return whether `condition` held within `timeout_s`. Raises NodeFailure if a node has exited."""
        started_at_s = polled_at_s = time.monotonic()
        while not condition():
            self._node.spin_once(_POLL_PERIOD_S)
            if (now_s := time.monotonic()) - polled_at_s > _POLL_PERIOD_S:
                polled_at_s = now_s
                for name, process in self._processes.items():
                    if process.poll() is not None:
                        raise NodeFailure(f"{name} ended with exit status {process.returncode}")
                if now_s - started_at_s > timeout_s:
                    return False
        return True


def _is_step_complete(outputs: list[Stamped]) -> bool:
    """Odometry alone may have given a pose for this step too, and with it a further World and LocalReport."""
    counts = Counter(map(type, outputs))
    has_image_pose = any(isinstance(value, PoseBelief) and value.camera for value in outputs)
    has_all_types = len(counts) == len(_STEP_OUTPUT_TYPES)
    return has_image_pose and has_all_types and counts[World] == counts[LocalReport] == counts[PoseBelief]


@contextmanager
def open_lockstep_player(
    domain_id: int, robots: Mapping[str, RobotConfig], processes: ChildProcesses, record: RecordCallback
) -> Iterator[LockstepPlayer]:
    with open_node("simulator", domain_id=domain_id, publishes_images=True) as node:
        yield LockstepPlayer(node, robots, processes, record)
