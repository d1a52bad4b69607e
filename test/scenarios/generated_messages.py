"""Connects the classes of conversions/messages.py to rclpy, which needs the generated class of a topic."""

from importlib import import_module
from typing import Any

from pitchsense.conversions.messages import get_type_name, serialize_message


def import_generated_class(message_class: type) -> Any:
    package, _, name = get_type_name(message_class).split("/")
    return getattr(import_module(f"{package}.msg"), name)


class SerializedPublisher:
    """An rclpy publisher for messages of any class that `serialize_message` accepts."""

    def __init__(self, publisher: Any) -> None:
        self._publisher = publisher
        self.get_subscription_count = publisher.get_subscription_count

    def publish(self, message: Any) -> None:
        self._publisher.publish(serialize_message(message))


def create_serialized_publisher(
    node: Any, message_class: type, topic: str, qos: Any, **options: Any
) -> SerializedPublisher:
    return SerializedPublisher(node.create_publisher(import_generated_class(message_class), topic, qos, **options))
