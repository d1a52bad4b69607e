"""A few seconds of a robot's messages, from a running ROS graph or from a bag."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pitchsense.conversions.message_type_names import IMAGE_TYPES, TRANSFORM_TYPES

_MAX_IMAGE_BYTES = 300 << 20  # Divided equally among the image topics.
_MAX_MESSAGES_PER_TOPIC = 100_000  # A minute of transforms at over 1 kHz.


class PublisherQos(NamedTuple):
    is_reliable: bool
    is_transient_local: bool


class ReceivedMessage(NamedTuple):
    arrival_ns: int
    message: Any


@dataclass
class TopicSnapshot:
    source: str  # For error messages: the bag's path, or the ROS domain.
    is_live: bool
    vendor: str = ""  # The description whose message types are captured besides the bundled ones.
    types: dict[str, str] = field(default_factory=dict)  # Each topic's message type name, without the package.
    publisher_qos: dict[str, list[PublisherQos]] = field(default_factory=dict)
    messages: dict[str, list[ReceivedMessage]] = field(default_factory=dict)
    packets: list[bytes] | None = None  # UDP payloads on the team's port, or None if it was not captured.
    _image_byte_counts: Counter[str] = field(default_factory=Counter)

    def add_message(self, topic: str, arrival_ns: int, message: Any) -> None:
        """Store `message`, unless `topic` has reached its limit of messages or of image bytes."""
        if self.types[topic] in IMAGE_TYPES:
            self._image_byte_counts[topic] += len(message.data)
        has_capacity = self._image_byte_counts[topic] * len(self._image_byte_counts) <= _MAX_IMAGE_BYTES
        if has_capacity and len(self.get_messages(topic)) < _MAX_MESSAGES_PER_TOPIC:
            self.messages.setdefault(topic, []).append(ReceivedMessage(arrival_ns, message))

    def get_messages(self, topic: str) -> list[ReceivedMessage]:
        return self.messages.get(topic, [])

    def get_first_message(self, topic: str) -> Any:
        """Return None if no message was received on `topic`."""
        return next((message for _, message in self.get_messages(topic)), None)

    def list_received_topics(self, *type_names: str) -> list[str]:
        """Return the topics of these types on which at least one message was received."""
        return sorted(topic for topic, name in self.types.items() if name in type_names and self.get_messages(topic))

    def get_frame_parents(self) -> dict[str, str]:
        """Return the parent of each tf frame."""
        return {
            transform.child_frame_id.lstrip("/"): transform.header.frame_id.lstrip("/")
            for topic in self.list_received_topics(*TRANSFORM_TYPES)
            for _, message in self.get_messages(topic)
            for transform in message.transforms
        }
