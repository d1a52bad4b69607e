"""An rclpy node with an interface of plain values and serialized messages, which another process can call too."""

import itertools
import os
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import rclpy
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.signals import SignalHandlerOptions

from pitchsense.bridge import rclpy_compat
from pitchsense.bridge.interface import (
    IDLE_BATCH_PERIOD_FACTOR,
    Events,
    NodeInfo,
    ParameterDeclaration,
    PublisherInfo,
    Qos,
    Sample,
)
from pitchsense.bridge.message_types import format_message_definition, import_message_class

_EVENT_PERIOD_S = 1.0  # Of the executor's runs for the event handlers, which log a QoS mismatch.


class RclpyTransport:
    """`interrupt_wait` and the logging methods may be called on any thread.

    rclpy installs no signal handlers, so Ctrl-C raises KeyboardInterrupt and `finally` blocks run.
    """

    def __init__(self) -> None:
        # Receives the changed values by name. Returns the reason for rejecting them, or an empty string.
        self.on_set_parameters: Callable[[dict[str, Any]], str] = lambda _: ""
        self.node: Any = None
        self._context = rclpy.Context()
        self._publishers: list[Any] = []
        self._subscriptions: dict[int, Any] = {}
        self._batch_periods_s: dict[int, float] = {}  # By subscription id.
        self._batch_deadlines_s: dict[int, float] = {}  # The same, on the monotonic clock.
        self._subscription_ids = itertools.count()
        self._taken_messages: list[tuple[int, bytes, dict[str, int]]] = []
        self._wait_set: rclpy_compat.WaitSet | None = None
        self._next_executor_run_s = 0.0

    def init_context(self, arguments: list[str], domain_id: int | None) -> int:
        """Return the id of the domain."""
        options = SignalHandlerOptions.NO
        rclpy.init(args=arguments, context=self._context, domain_id=domain_id, signal_handler_options=options)
        return int(self._context.get_domain_id())

    def create_node(self, name: str) -> NodeInfo:
        self.node = node = rclpy.create_node(name, context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(node)
        self._guard_condition = node.create_guard_condition(lambda: None)
        return NodeInfo(
            node.get_name(),
            node.get_namespace(),
            self._context.get_domain_id(),
            os.getpid(),
            node.get_clock().ros_time_is_active,
            rclpy_compat.get_undeclared_overrides(node),
        )

    def close(self) -> None:
        self._wait_set = None
        if self.node:
            self._executor.shutdown()
            self.node.destroy_node()
        self._context.try_shutdown()

    def declare_parameters(self, declarations: list[ParameterDeclaration]) -> None:
        """Declare them with their given values. Later changes are passed to `on_set_parameters`."""
        parameters = [(each.name, each.value, _make_descriptor(each)) for each in declarations]
        self.node.declare_parameters("", parameters, ignore_override=True)
        self.node.add_on_set_parameters_callback(self._check_parameters)

    def log_warning(self, text: str) -> None:
        self.node.get_logger().warning(text)

    def log_error(self, text: str) -> None:
        self.node.get_logger().error(text)

    def resolve_topic(self, topic: str) -> str:
        return str(self.node.resolve_topic_name(topic))

    def list_topics(self) -> list[str]:
        return [topic for topic, _ in self.node.get_topic_names_and_types()]

    def list_publishers(self, topic: str) -> list[PublisherInfo]:
        return [
            PublisherInfo(
                each.node_name,
                each.topic_type,
                each.qos_profile.reliability == ReliabilityPolicy.RELIABLE,
                each.qos_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL,
            )
            for each in self.node.get_publishers_info_by_topic(topic)
        ]

    def read_message_definition(self, type_name: str) -> str | None:
        """Return None if the type's package is not installed."""
        try:
            return format_message_definition(type_name)
        except (ImportError, AttributeError):
            return None

    def create_publisher(self, type_name: str, topic: str, qos: Qos) -> int:
        """Return the publisher's id."""
        publisher = self.node.create_publisher(
            import_message_class(type_name), topic, _make_profile(qos), event_callbacks=rclpy_compat.NO_PUBLISHER_EVENTS
        )
        self._publishers.append(publisher)
        return len(self._publishers) - 1

    def publish(self, publisher_id: int, data: bytes) -> None:
        self._publishers[publisher_id].publish(data)

    def create_subscription(self, type_name: str, topic: str, qos: Qos, logs_qos_mismatch: bool) -> int:
        """Return the subscription's id."""
        subscription_id, self._wait_set = next(self._subscription_ids), None
        self._subscriptions[subscription_id] = self.node.create_subscription(
            import_message_class(type_name),
            topic,
            partial(self._add_message, subscription_id),
            _make_profile(qos),
            event_callbacks=None if logs_qos_mismatch else rclpy_compat.NO_SUBSCRIPTION_EVENTS,
            raw=True,
        )
        self._batch_periods_s[subscription_id] = qos.batch_period_s
        return subscription_id

    def destroy_subscription(self, subscription_id: int) -> None:
        self._wait_set = None
        self._batch_deadlines_s.pop(subscription_id, None)
        del self._batch_periods_s[subscription_id]
        self.node.destroy_subscription(self._subscriptions.pop(subscription_id))

    def count_publishers(self, subscription_id: int) -> int:
        return rclpy_compat.count_matched_publishers(self.node, self._subscriptions[subscription_id])

    def interrupt_wait(self) -> None:
        self._guard_condition.trigger()

    def wait_for_events(self, timeout_s: float) -> Events:
        """Return as soon as a message is there, and serve the parameter services meanwhile.

        Messages are taken only here. So while the caller is busy, they wait in the middleware's queues, to which each
        subscription's QoS applies.
        """
        self._wait_set = self._wait_set or rclpy_compat.WaitSet(self.node)
        now_s = time.monotonic()
        waits_s = {key: end_s - now_s for key, end_s in self._batch_deadlines_s.items() if end_s > now_s}
        polled_subscriptions = [self._subscriptions[key] for key in waits_s]
        ready_subscriptions, has_request = self._wait_set.wait(
            min([timeout_s, *waits_s.values()]), polled_subscriptions
        )
        for subscription in ready_subscriptions:
            for message, timestamps in rclpy_compat.take_messages(subscription):
                if subscription.raw:
                    subscription.callback(message, timestamps=timestamps)
                else:  # rclpy's own subscription to /clock.
                    subscription.callback(message)
        if has_request or time.monotonic() > self._next_executor_run_s:
            self._next_executor_run_s = time.monotonic() + _EVENT_PERIOD_S
            self._wait_set = None  # A change of use_sim_time adds or removes a subscription.
            self._executor.spin_once(timeout_sec=0)
        return self._collect_events()

    def _add_message(self, subscription_id: int, data: bytes, *, timestamps: dict[str, int] | None = None) -> None:
        self._taken_messages.append((subscription_id, data, timestamps or {}))

    def _schedule_batches(self, taken_ids: set[int]) -> None:
        """A wake-up costs more than many small messages. A batch is urgent only if another message may wait for it."""
        now_s = time.monotonic()
        has_other_message = any(not self._batch_periods_s.get(key) for key in taken_ids)
        for key, period_s in self._batch_periods_s.items():
            if period_s and key in taken_ids:
                self._batch_deadlines_s[key] = now_s + IDLE_BATCH_PERIOD_FACTOR * period_s
            if has_other_message and key in self._batch_deadlines_s:
                self._batch_deadlines_s[key] = min(self._batch_deadlines_s[key], now_s + period_s)

    def _collect_events(self) -> Events:
        clock = self.node.get_clock()
        sim_time_ns = clock.now().nanoseconds if clock.ros_time_is_active else None
        messages = sorted(self._taken_messages, key=lambda message: not self._batch_periods_s.get(message[0]))
        self._taken_messages = []
        self._schedule_batches({subscription_id for subscription_id, _, _ in messages})
        samples = [
            Sample(
                subscription_id,
                data,
                # Some middlewares report no reception time.
                (timestamps.get("received_timestamp") or time.time_ns()) if sim_time_ns is None else sim_time_ns,
                timestamps.get("source_timestamp", 0),
            )
            for subscription_id, data, timestamps in messages
        ]
        subscribed_ids = [index for index, each in enumerate(self._publishers) if each.get_subscription_count()]
        return Events(samples, subscribed_ids, sim_time_ns)

    def _check_parameters(self, parameters: list[Any]) -> Any:
        reason = self.on_set_parameters({each.name: each.value for each in parameters})
        return SetParametersResult(successful=not reason, reason=reason)


def _make_profile(qos: Qos) -> Any:
    return QoSProfile(
        depth=qos.depth,
        reliability=ReliabilityPolicy.RELIABLE if qos.is_reliable else ReliabilityPolicy.BEST_EFFORT,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if qos.is_transient_local else DurabilityPolicy.VOLATILE,
    )


def _make_descriptor(declaration: ParameterDeclaration) -> Any:
    descriptor = ParameterDescriptor(
        description=declaration.description,
        read_only=declaration.is_read_only,
        dynamic_typing=declaration.has_dynamic_type,
    )
    if declaration.bounds:
        lower, upper = declaration.bounds
        if isinstance(lower, int):
            descriptor.integer_range = [IntegerRange(from_value=lower, to_value=upper)]
        else:
            descriptor.floating_point_range = [FloatingPointRange(from_value=lower, to_value=upper)]
    return descriptor
