"""The publishers of a node's stage outputs."""

from collections import defaultdict
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from pitchsense.conversions.messages import MarkerArray, PoseWithCovarianceStamped, TFMessage
from pitchsense.conversions.topics import MARKERS_TOPIC, POSE_TOPIC, TF_TOPIC, TOPICS
from pitchsense.pipeline.stage_registry import StageContext
from pitchsense.ros.encode import encode_map_from_odom, encode_message, encode_world_pose, get_message_class
from pitchsense.ros.markers import WorldMarkers
from pitchsense.ros.node import Node
from pitchsense.ros.qos import get_queue_depth
from pitchsense.types.estimates import PoseBelief, PoseState, World
from pitchsense.types.stamped import Stamped


class Publishers:
    """A value is encoded only for the topics that have a subscriber."""

    def __init__(self, node: Node, context: StageContext, output_types: Collection[type[Stamped]]) -> None:
        self._node, self._config = node, context.config
        self._senders: defaultdict[type[Stamped], list[Callable[[Any], None]]] = defaultdict(list)
        frames = context.config.frames
        for value_type in filter(TOPICS.__contains__, output_types):
            encode = partial(encode_message, frames=frames)
            self._create_publisher(value_type, get_message_class(value_type), TOPICS[value_type].name, encode)
        if PoseBelief in output_types and context.config.localization.mode != "external":
            tolerance_s = context.config.localization.transform_tolerance_s
            encode_tf = partial(encode_map_from_odom, frames=frames, tolerance_s=tolerance_s)
            self._create_publisher(PoseBelief, TFMessage, TF_TOPIC, encode_tf, requires_pose=True)
        if World in output_types:
            encode_pose = partial(encode_world_pose, frames=frames)
            self._create_publisher(World, PoseWithCovarianceStamped, POSE_TOPIC, encode_pose, requires_pose=True)
            self._create_publisher(World, MarkerArray, MARKERS_TOPIC, WorldMarkers(context).build_markers)

    def add_sender[V: Stamped](self, value_type: type[V], send: Callable[[V], None]) -> None:
        self._senders[value_type].append(send)

    def publish_output(self, value: Stamped) -> None:
        for send in self._senders[type(value)]:
            send(value)

    def _create_publisher(
        self,
        value_type: type[Stamped],
        message_class: type,
        topic: str,
        encode: Callable[[Any], Any],
        requires_pose: bool = False,
    ) -> None:
        """With `requires_pose`, nothing is published in the state UNLOCALIZED, which `message_class` cannot express."""
        depth = get_queue_depth(value_type, self._config)
        publisher = self._node.create_publisher(message_class, topic, depth)

        def publish_value(value: Any) -> None:
            if publisher.has_subscribers and not (requires_pose and value.state == PoseState.UNLOCALIZED):
                publisher.publish(encode(value))

        self.add_sender(value_type, publish_value)
