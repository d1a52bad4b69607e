"""Publishes camera images with their percepts drawn on them, while the topic has a subscriber."""

from collections import deque
from collections.abc import Collection
from typing import Any

from pitchsense.conversions.messages import Image
from pitchsense.conversions.topics import DEBUG_IMAGE_TOPIC
from pitchsense.ros.encode import encode_image
from pitchsense.ros.node import Node
from pitchsense.types.percepts import BallPercepts, FieldPercepts, Percepts
from pitchsense.types.sensors import CameraImage
from pitchsense.types.stamped import Stamped
from pitchsense.vision.common.overlays import draw_percepts

_MAX_PENDING_IMAGES = 8  # Images whose percepts may still arrive.


class DebugImagePublisher:
    def __init__(self, node: Node, percept_types: Collection[type[Stamped]]) -> None:
        """An image is published once its percepts of all `percept_types` have arrived."""
        self._publisher = node.create_publisher(Image, DEBUG_IMAGE_TOPIC, 1)
        self._percept_types = percept_types
        self._pending: deque[tuple[CameraImage, dict[type[Stamped], Any]]] = deque(maxlen=_MAX_PENDING_IMAGES)

    def on_image(self, image: CameraImage) -> None:
        if self._publisher.has_subscribers:
            self._pending.append((image, {}))
        else:
            self._pending.clear()

    def on_percepts(self, percepts: Percepts) -> None:
        for image, received in self._pending:
            if (image.stamp_ns, image.camera) == (percepts.stamp_ns, percepts.camera):
                received[type(percepts)] = percepts
                if len(received) == len(self._percept_types):
                    overlay = draw_percepts(image.image, received.get(FieldPercepts), received.get(BallPercepts))
                    self._publisher.publish(encode_image(image.stamp_ns, image.camera, overlay))
