"""A ROS node that does not depend on rclpy. Its transport is rclpy in this process, or the bridge."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from pitchsense.bridge.interface import NodeInfo, ParameterDeclaration, PublisherInfo, Qos
from pitchsense.common.process import stop_requested
from pitchsense.conversions.messages import (
    deserialize_message,
    get_type_name,
    load_message_class,
    register_message_definition,
    serialize_message,
)

if TYPE_CHECKING:
    from pitchsense.bridge.rclpy_transport import RclpyTransport

_MAX_WAIT_S = 0.1  # Python handles a signal only once rclpy's wait has returned.


class ReceivedMessage(NamedTuple):
    message_class: type
    data: bytes
    arrival_ns: int  # When the middleware received it, on the node's clock.
    source_ns: int  # When it was published, on the publisher's system clock. 0 if unknown.

    def deserialize(self) -> Any:
        """Raises InvalidReadingError."""
        return deserialize_message(self.data, self.message_class)


@dataclass(frozen=True)
class Publisher:
    _node: Node
    _id: int

    @property
    def has_subscribers(self) -> bool:
        """As of the end of the node's last wait. It may be read on any thread."""
        return self._id in self._node._subscribed_publisher_ids

    def publish(self, message: Any) -> None:
        self._node._transport.publish(self._id, serialize_message(message))


@dataclass(frozen=True)
class Subscription:
    _node: Node
    _id: int
    message_class: type
    topic: str  # After remapping.
    qos: Qos
    callback: Callable[[ReceivedMessage], None]

    def count_publishers(self) -> int:
        return self._node._transport.count_publishers(self._id)

    def close(self) -> None:
        del self._node._subscriptions[self._id]
        self._node._transport.destroy_subscription(self._id)


@dataclass
class GuardCondition:
    _node: Node
    callback: Callable[[], None]
    is_triggered: bool = False

    def trigger(self) -> None:
        """Have the node's thread call `callback` after the messages that it has taken. Any thread may trigger."""
        self.is_triggered = True
        if threading.get_ident() != self._node._thread_id:
            self._node._transport.interrupt_wait()


@dataclass
class _Timer:
    period_s: float
    callback: Callable[[], None]
    deadline_s: float


class Node:
    """Callbacks run on the thread that spins. `get_time_ns` and the logging methods may be called on any thread."""

    def __init__(self, transport: RclpyTransport, info: NodeInfo) -> None:
        self._transport, self.info, self._thread_id = transport, info, threading.get_ident()
        self._sim_time_ns = 0 if info.use_sim_time else None
        self._subscribed_publisher_ids: list[int] = []
        self._subscriptions: dict[int, Subscription] = {}
        self._guard_conditions: list[GuardCondition] = []
        self._timers: list[_Timer] = []

    @property
    def qualified_name(self) -> str:
        return f"{self.info.namespace.rstrip('/')}/{self.info.name}"

    @property
    def use_sim_time(self) -> bool:
        return self._sim_time_ns is not None

    def get_time_ns(self) -> int:
        sim_time_ns = self._sim_time_ns
        return time.time_ns() if sim_time_ns is None else sim_time_ns

    def log_warning(self, text: str) -> None:
        self._transport.log_warning(text)

    def log_error(self, text: str) -> None:
        self._transport.log_error(text)

    def declare_parameters(
        self, declarations: list[ParameterDeclaration], on_change: Callable[[dict[str, Any]], str]
    ) -> None:
        """`on_change` receives new values by name, and returns the reason for rejecting them or an empty string."""
        self._transport.on_set_parameters = on_change
        self._transport.declare_parameters(declarations)

    def resolve_topic(self, topic: str) -> str:
        return self._transport.resolve_topic(topic)

    def list_topics(self) -> list[str]:
        return self._transport.list_topics()

    def list_publishers(self, topic: str) -> list[PublisherInfo]:
        return self._transport.list_publishers(topic)

    def load_message_class(self, type_name: str) -> Any:
        """Return the class of any type that the transport's ROS has, or None if its package is not installed."""
        if (definition := self._transport.read_message_definition(type_name)) is None:
            return None
        register_message_definition(type_name, definition)
        return load_message_class(type_name)

    def create_publisher(self, message_class: type, topic: str, depth: int) -> Publisher:
        return Publisher(self, self._transport.create_publisher(get_type_name(message_class), topic, Qos(depth)))

    def create_subscription(
        self,
        message_class: type,
        topic: str,
        callback: Callable[[ReceivedMessage], None],
        qos: Qos,
        logs_qos_mismatch: bool = False,
    ) -> Subscription:
        """Messages that wait on several topics are delivered in the order of subscription, batched ones first."""
        key = self._transport.create_subscription(get_type_name(message_class), topic, qos, logs_qos_mismatch)
        self._subscriptions[key] = Subscription(self, key, message_class, self.resolve_topic(topic), qos, callback)
        return self._subscriptions[key]

    def create_guard_condition(self, callback: Callable[[], None]) -> GuardCondition:
        self._guard_conditions.append(guard_condition := GuardCondition(self, callback))
        return guard_condition

    def create_timer(self, period_s: float, callback: Callable[[], None]) -> None:
        """Create a timer that also fires while simulated time is paused."""
        self._timers.append(_Timer(period_s, callback, time.monotonic() + period_s))

    def spin_once(self, timeout_s: float = _MAX_WAIT_S) -> None:
        """Wait for at most `timeout_s`, then run the callbacks of all that is ready."""
        timer_waits_s = (timer.deadline_s - time.monotonic() for timer in self._timers)
        is_triggered = any(each.is_triggered for each in self._guard_conditions)
        wait_s = 0.0 if is_triggered else max(min(timeout_s, _MAX_WAIT_S, *timer_waits_s), 0.0)
        samples, self._subscribed_publisher_ids, self._sim_time_ns = self._transport.wait_for_events(wait_s)
        for subscription_id, data, arrival_ns, source_ns in samples:
            if subscription := self._subscriptions.get(subscription_id):  # An earlier callback may have closed it.
                subscription.callback(ReceivedMessage(subscription.message_class, data, arrival_ns, source_ns))
        for guard_condition in self._guard_conditions:
            if guard_condition.is_triggered:
                guard_condition.is_triggered = False
                guard_condition.callback()
        for timer in self._timers:
            if (late_s := time.monotonic() - timer.deadline_s) >= 0:
                timer.deadline_s += (late_s // timer.period_s + 1) * timer.period_s  # Missed periods are skipped.
                timer.callback()

    def spin_until(self, deadline_s: float) -> None:
        """Spin until `time.monotonic()` reaches `deadline_s`, or the process is asked to stop."""
        while (remaining_s := deadline_s - time.monotonic()) > 0 and not stop_requested.is_set():
            self.spin_once(remaining_s)
