"""The subscriptions of a node's stage inputs."""

import time
from collections import deque
from collections.abc import Callable, Collection, Iterable
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

from pitchsense.bridge.interface import Qos
from pitchsense.common.array_types import UInt8Array
from pitchsense.common.errors import InvalidReadingError
from pitchsense.config.robot import RobotConfig
from pitchsense.conversions.decode import get_stamp_ns
from pitchsense.conversions.image_assembler import CameraFeed
from pitchsense.conversions.image_stream import StampedImage
from pitchsense.conversions.messages import CompressedImage, PoseWithCovarianceStamped, get_type_name
from pitchsense.conversions.readers import make_message_reader
from pitchsense.conversions.sensor_inputs import SensorInputs, SensorRole, SensorTopic
from pitchsense.conversions.topics import EXTERNAL_POSE_TOPIC, INITIAL_POSE_TOPIC, TOPICS
from pitchsense.pipeline.stage_registry import STAGES
from pitchsense.ros.camera_driver import CameraDriver
from pitchsense.ros.diagnostics import WAITING_FOR_PUBLISHER, DiagnosticsPublisher
from pitchsense.ros.encode import get_message_class
from pitchsense.ros.node import Node, ReceivedMessage, Subscription
from pitchsense.ros.qos import get_queue_depth, make_sensor_qos
from pitchsense.ros.sensor_subscription import SensorSubscription
from pitchsense.types.percepts import FieldPercepts, Percepts
from pitchsense.types.sensors import CameraImage, ExternalPose, InitialPose
from pitchsense.types.stamped import Stamped

type InputCallback = Callable[[Iterable[Stamped]], None]

_SENSOR_TIMEOUT_S = 2.0
_ROLES_WITH_TIMEOUT = SensorRole.IMAGE, SensorRole.ODOMETRY, SensorRole.CAMERA_POSE
_GRAPH_POLL_PERIOD_S = 0.25
_BATCH_PERIOD_S = 0.01  # Of the topics that drivers publish at several hundred hertz.
_MOTION_QUEUE_DEPTH = 100  # Of odometry, poses and transforms, which are interpolated and so should not be skipped.
_EXTERNAL_POSE_QUEUE_DEPTH = 4
_COMPRESSED_QUEUE_DEPTH = 30  # One second of video at 30 Hz.
_BOXES_QUEUE_DEPTH = 8
_BOXED_IMAGE_QUEUE_DEPTH = 4  # A skipped image wastes its boxes, and waiting images are processed in bursts.


class Subscriptions:
    """Decodes messages, and passes the resulting values to `on_inputs`."""

    def __init__(
        self,
        node: Node,
        config: RobotConfig,
        diagnostics: DiagnosticsPublisher,
        on_inputs: InputCallback,
        exit_stack: ExitStack,
    ) -> None:
        self._node, self._config, self._diagnostics = node, config, diagnostics
        self._forward_inputs, self._exit_stack = on_inputs, exit_stack
        self._inputs = SensorInputs(config, self._count_error, node.resolve_topic)
        self._sensors: list[SensorSubscription] = []
        self._required_subscriptions: list[Subscription] = []
        self._logged_notes: set[str] = set()
        diagnostics.add_warning_source(lambda: "; ".join(self._list_warnings()))

    def subscribe_inputs(self, input_types: Collection[type[Stamped]], can_capture: bool) -> None:
        """With `can_capture`, a camera that has a `source` is captured in this process instead of subscribed to."""
        config = self._config
        # Odometry and transforms are first, so that they are processed before an image that arrives at the same time.
        for topic in self._inputs.list_topics(input_types):
            is_captured = can_capture and any(feed.params.source for feed in topic.feeds)
            if not (is_captured and topic.role in (SensorRole.IMAGE, SensorRole.CAMERA_INFO)):
                self._subscribe_sensor(topic)
            elif topic.role == SensorRole.IMAGE:
                self._capture_camera(*topic.feeds)
        if self._sensors:
            self._node.create_timer(_GRAPH_POLL_PERIOD_S, self._diagnostics.catch_errors(self._poll_sensors))
        if InitialPose in input_types:
            self._subscribe_values(InitialPose, PoseWithCovarianceStamped, INITIAL_POSE_TOPIC, Qos(1), False)
        if ExternalPose in input_types and config.localization.mode == "external":
            qos = make_sensor_qos(_EXTERNAL_POSE_QUEUE_DEPTH, config)
            self._subscribe_values(ExternalPose, PoseWithCovarianceStamped, EXTERNAL_POSE_TOPIC, qos, True)
        for value_type in filter(TOPICS.__contains__, input_types):
            self._subscribe_stage_topic(value_type)

    def _subscribe_stage_topic(self, value_type: type[Stamped]) -> None:
        """If a detector is disabled, the user's own may publish its percepts. Localization needs FieldPercepts."""
        enabled_stages = STAGES.keys() - (self._config.disabled_stages or ())
        is_from_stage = any(value_type in STAGES[name].outputs for name in enabled_stages)
        depth = get_queue_depth(value_type, self._config)
        is_from_user = issubclass(value_type, Percepts) and not is_from_stage
        qos = make_sensor_qos(depth, self._config) if is_from_user else Qos(depth)
        is_required = is_from_stage or value_type is FieldPercepts
        self._subscribe_values(value_type, get_message_class(value_type), TOPICS[value_type].name, qos, is_required)

    def _subscribe_values(
        self, value_type: type[Stamped], message_class: type, topic: str, qos: Qos, is_required: bool
    ) -> None:
        """With `is_required`, /diagnostics warns while the topic has no publisher."""
        read_message = make_message_reader(value_type, self._config.frames, self._inputs.transforms)

        def on_message(received: ReceivedMessage) -> None:
            self._on_inputs(read_message(received.deserialize()))

        subscription = self._node.create_subscription(
            message_class, topic, self._diagnostics.catch_errors(on_message), qos
        )
        if is_required:
            self._required_subscriptions.append(subscription)

    def _subscribe_sensor(self, topic: SensorTopic) -> None:
        on_compressed_image = self._make_compressed_callback(*topic.feeds) if topic.role == SensorRole.IMAGE else None

        def on_message(received: ReceivedMessage) -> None:
            if on_compressed_image and received.message_class is CompressedImage:
                on_compressed_image(received)
            else:
                self._on_inputs(topic.read_message(received.deserialize(), received.arrival_ns))

        get_qos = partial(self._make_qos, topic)
        self._sensors.append(SensorSubscription(self._node, topic, get_qos, self._diagnostics.catch_errors(on_message)))

    def _make_compressed_callback(self, feed: CameraFeed) -> Callable[[ReceivedMessage], None]:
        """A video decoder needs every message, but of those that have queued up the stages get only the newest."""
        newest_image: deque[StampedImage] = deque(maxlen=1)

        def process_newest_image() -> None:
            if newest_image:
                self._on_inputs(feed.on_stamped_image(newest_image.pop()))

        guard_condition = self._node.create_guard_condition(self._diagnostics.catch_errors(process_newest_image))

        def decode_image(received: ReceivedMessage) -> None:
            newest_image.extend(self._inputs.decode_images(feed, received.deserialize(), received.arrival_ns))
            guard_condition.trigger()

        return decode_image

    def _make_qos(self, topic: SensorTopic, type_name: str) -> Qos:
        match topic.role:
            case SensorRole.IMAGE if type_name == get_type_name(CompressedImage):
                depth = _COMPRESSED_QUEUE_DEPTH
            case SensorRole.IMAGE if any(feed.params.boxes_topic for feed in topic.feeds):
                depth = _BOXED_IMAGE_QUEUE_DEPTH
            case SensorRole.IMAGE | SensorRole.CAMERA_INFO | SensorRole.FALL_STATE:
                depth = 1
            case SensorRole.BOXES:
                depth = _BOXES_QUEUE_DEPTH * len(topic.feeds)
            case _:
                depth = _MOTION_QUEUE_DEPTH
        is_batched = topic.role == SensorRole.IMU or type_name in topic.min_periods_ns
        return make_sensor_qos(depth, self._config)._replace(batch_period_s=_BATCH_PERIOD_S * is_batched)

    def _capture_camera(self, feed: CameraFeed) -> None:
        def on_image(info: Any, pixels: UInt8Array) -> None:
            feed.on_camera_info(info)
            self._on_inputs(feed.on_pixels(get_stamp_ns(info), info.header.frame_id, pixels))

        self._exit_stack.enter_context(closing(CameraDriver(self._node, feed.params, self._diagnostics, on_image)))

    def _poll_sensors(self) -> None:
        for sensor in self._sensors:
            sensor.follow_publishers()
        for note in set(self._inputs.notes) - self._logged_notes:
            self._logged_notes.add(note)
            self._node.log_warning(note)

    def _on_inputs(self, values: Iterable[Stamped] | None) -> None:
        values = list(values or ())
        for value in values:
            if isinstance(value, CameraImage) and value.geometry is None:
                self._diagnostics.count_dropped("image_without_geometry", self._inputs.geometry_warning)
        if values:
            self._forward_inputs(values)

    def _count_error(self, error: InvalidReadingError) -> None:
        self._diagnostics.count_dropped(error.key, str(error))

    def _list_warnings(self) -> Iterable[str]:
        required, now_s = [each for each in self._sensors if each.sensor_topic.is_required], time.monotonic()
        missing_topics = [each.sensor_topic.topic for each in required if not each.has_publisher]
        missing_topics += [each.topic for each in self._required_subscriptions if not each.count_publishers()]
        if missing_topics:
            yield f"{WAITING_FOR_PUBLISHER} {', '.join(missing_topics)}"
        silent_topics = [
            each.sensor_topic.topic
            for each in required
            if each.sensor_topic.role in _ROLES_WITH_TIMEOUT
            and now_s - (each.last_received_s or now_s) > _SENSOR_TIMEOUT_S
        ]
        if silent_topics:
            yield f"no message for {_SENSOR_TIMEOUT_S:g} s on {', '.join(silent_topics)}"
        yield from (each.type_warning for each in self._sensors if each.type_warning)
        yield from self._inputs.warnings
        for topic in (each.sensor_topic for each in required if each.sensor_topic.role == SensorRole.BOXES):
            if images := [
                feed.topic for feed in topic.feeds if feed.box_synchronizer and feed.box_synchronizer.is_silent
            ]:
                yield f"no boxes on {topic.topic} for the images of {', '.join(images)}"
