"""All use of private parts of rclpy, and its differences between distributions.

Checked against rclpy 3.3 (Humble), 7.1 (Jazzy) and 9.1 (Kilted).
"""

from collections.abc import Container, Iterator
from typing import Any

from rclpy import publisher, subscription
from rclpy.impl.implementation_singleton import rclpy_implementation

# By default, each publisher and subscription has event handlers that log a QoS mismatch. Each slows the executor.
# The classes are defined in rclpy.qos_event on Humble, and in rclpy.event_handler later.
NO_PUBLISHER_EVENTS = publisher.PublisherEventCallbacks(use_default_callbacks=False)
NO_SUBSCRIPTION_EVENTS = subscription.SubscriptionEventCallbacks(use_default_callbacks=False)


def get_undeclared_overrides(node: Any) -> dict[str, Any]:
    """Return the values from `-p` and `--params-file` by name, except those of parameters such as use_sim_time.

    rclpy exposes only the overrides of declared parameters, so a misspelt name would be ignored silently. Remove this
    function when rclpy has a public accessor, as rclcpp has in `get_parameter_overrides`.
    """
    declared = node.get_parameters_by_prefix("")
    return {name: parameter.value for name, parameter in node._parameter_overrides.items() if name not in declared}


def count_matched_publishers(node: Any, entity: Any) -> int:
    """On Humble, the count for the subscription `entity` includes publishers with an incompatible QoS."""
    if hasattr(entity, "get_publisher_count"):
        return int(entity.get_publisher_count())
    return int(node.count_publishers(entity.topic_name))


def take_messages(entity: Any) -> Iterator[tuple[Any, dict[str, int]]]:
    """Yield each queued message of the subscription `entity`, with its timestamps.

    The limit is one queue depth, so that a flood on one topic cannot starve the others.
    """
    for _ in range(entity.qos_profile.depth):
        if (result := entity.handle.take_message(entity.msg_type, entity.raw)) is None:
            return
        yield result


class WaitSet:
    """A reusable wait set for a node's present subscriptions, guard conditions and services.

    For each message, rclpy's executor builds a wait set and a task, and wakes itself twice more. That costs
    milliseconds per frame. Remove this class when `pitchsense bench live` shows the same latency and CPU load with a
    public executor.
    """

    def __init__(self, node: Any) -> None:
        subscriptions, guards, services = list(node.subscriptions), list(node.guards), list(node.services)
        timer_count = client_count = event_count = 0
        self._wait_set = wait_set = rclpy_implementation.WaitSet(
            len(subscriptions), len(guards), timer_count, client_count, len(services), event_count, node.context.handle
        )
        self._subscriptions = [(each, each.handle.pointer) for each in subscriptions]
        self._other_handles: list[tuple[Any, Any]] = [(wait_set.add_guard_condition, each.handle) for each in guards]
        self._other_handles += [(wait_set.add_service, each.handle) for each in services]

    def wait(self, timeout_s: float, polled_subscriptions: Container[Any]) -> tuple[list[Any], bool]:
        """Return the subscriptions that may have a message, and whether a service has a request.

        A message on one of `polled_subscriptions` does not end the wait, and they are always returned.
        """
        wait_set = self._wait_set
        wait_set.clear_entities()
        for each, _ in self._subscriptions:
            if each not in polled_subscriptions:
                wait_set.add_subscription(each.handle)
        for add_handle, handle in self._other_handles:
            add_handle(handle)
        wait_set.wait(round(timeout_s * 1e9))
        pointers = wait_set.get_ready_entities("subscription")
        ready = [each for each, pointer in self._subscriptions if pointer in pointers or each in polled_subscriptions]
        return ready, bool(wait_set.get_ready_entities("service"))
