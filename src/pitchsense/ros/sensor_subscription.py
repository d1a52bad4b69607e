"""Subscribes to a sensor topic with the message type and the durability that its publishers use."""

import time
from collections.abc import Callable

from pitchsense.bridge.interface import PublisherInfo, Qos
from pitchsense.conversions.sensor_inputs import SensorRole, SensorTopic
from pitchsense.ros.node import Node, ReceivedMessage, Subscription

# A driver may send these once, with transient-local durability. Reading a message of them twice is harmless.
_LATCHED_ROLES = SensorRole.STATIC_TRANSFORMS, SensorRole.CAMERA_INFO, SensorRole.CAMERA_POSE, SensorRole.FALL_STATE
_ROLES_WITHOUT_DEFAULT_TYPE = SensorRole.BOXES, SensorRole.CAMERA_POSE
_ROLES_WITH_QOS_LOG = SensorRole.IMAGE, SensorRole.ODOMETRY


class SensorSubscription:
    """A latched subscription does not match a volatile publisher, and a volatile one misses what was sent before."""

    def __init__(
        self,
        node: Node,
        sensor_topic: SensorTopic,
        get_qos: Callable[[str], Qos],
        on_message: Callable[[ReceivedMessage], None],
    ) -> None:
        """`get_qos` takes a type name, and returns the QoS for a volatile publisher."""
        self._node, self.sensor_topic, self._get_qos, self._on_message = node, sensor_topic, get_qos, on_message
        self._type_name = ""
        self._subscriptions: dict[bool, Subscription] = {}  # By whether it is latched.
        self._has_new_message = False
        self.last_received_s: float | None = None  # On the monotonic clock.
        self.type_warning = ""
        self.follow_publishers()
        if not (self._subscriptions or self.type_warning or sensor_topic.role in _ROLES_WITHOUT_DEFAULT_TYPE):
            default_type, *_ = sensor_topic.type_names
            is_static = sensor_topic.role == SensorRole.STATIC_TRANSFORMS
            self._subscribe(default_type, [PublisherInfo("", default_type, True, is_static)])

    @property
    def has_publisher(self) -> bool:
        return bool(self.type_warning) or any(each.count_publishers() for each in self._subscriptions.values())

    def follow_publishers(self) -> None:
        """Call it periodically. It queries the ROS graph only if the topic has been silent since the last call."""
        had_new_message, self._has_new_message = self._has_new_message, False
        if had_new_message:
            return
        publishers, self.type_warning = self._node.list_publishers(self.sensor_topic.topic), ""
        type_names = {each.type_name for each in publishers}
        for type_name in sorted(type_names, key=lambda name: (name != self._type_name, name)):
            self.type_warning = self._subscribe(type_name, [each for each in publishers if each.type_name == type_name])
            if not self.type_warning:
                return

    def _subscribe(self, type_name: str, publishers: list[PublisherInfo]) -> str:
        """Add the subscriptions that `publishers` need. Return why their type cannot be read, or an empty string."""
        topic, role = self.sensor_topic.topic, self.sensor_topic.role
        if type_name not in self.sensor_topic.type_names:
            return f"{topic} must have the type {' or '.join(self.sensor_topic.type_names)}, got {type_name}"
        durabilities = {each.is_transient_local and role in _LATCHED_ROLES for each in publishers}
        if type_name == self._type_name and durabilities <= self._subscriptions.keys():
            return ""
        if not (message_class := self._node.load_message_class(type_name)):
            return f"{topic} has the type {type_name}, whose package is not installed"
        while type_name != self._type_name and self._subscriptions:
            _, subscription = self._subscriptions.popitem()
            subscription.close()
        self._type_name = type_name
        for is_latched in durabilities - self._subscriptions.keys():
            qos = self._get_qos(type_name)
            if is_latched:  # Only a reliable subscription is sent the earlier messages.
                is_reliable = all(each.is_reliable for each in publishers if each.is_transient_local)
                qos = qos._replace(is_reliable=is_reliable, is_transient_local=True)
            self._subscriptions[is_latched] = self._node.create_subscription(
                message_class, topic, self._receive_message, qos, logs_qos_mismatch=role in _ROLES_WITH_QOS_LOG
            )
        return ""

    def _receive_message(self, received: ReceivedMessage) -> None:
        self._has_new_message, self.last_received_s = True, time.monotonic()
        if self.sensor_topic.is_due(self._type_name, received.arrival_ns):
            self._on_message(received)
