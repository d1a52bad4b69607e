"""All of a robot's sensor topics, and their conversion to images, odometry and fall states.

Nodes, bag replay and `doctor` each pass the messages of `list_topics` to one SensorInputs, in their order of arrival.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from enum import StrEnum, auto
from functools import partial
from statistics import median_low
from typing import Any

from pitchsense.common.errors import InvalidReadingError
from pitchsense.config.robot import RobotConfig
from pitchsense.config.vendor_description import MessageRole
from pitchsense.conversions.box_synchronizer import DropCallback
from pitchsense.conversions.decode import decode_transform, get_stamp_ns
from pitchsense.conversions.ground_frame import GroundFrame
from pitchsense.conversions.image_assembler import CameraFeed, CameraImageAssembler
from pitchsense.conversions.image_stream import StampedImage
from pitchsense.conversions.message_type_names import BOX_TYPE_NAMES
from pitchsense.conversions.messages import get_type_name
from pitchsense.conversions.odometry_source import OdometrySource
from pitchsense.conversions.sensor_messages import SensorMessageTypes, SensorReading, read_sensor_message
from pitchsense.conversions.topics import TF_STATIC_TOPIC, TF_TOPIC
from pitchsense.geometry.transform3 import check_transform
from pitchsense.geometry.transform_buffer import TransformBuffer
from pitchsense.types.referee import FallState
from pitchsense.types.sensors import CameraImage, Odometry
from pitchsense.types.stamped import NS_PER_S, Stamped

type SensorReader = Callable[[Any, int], Sequence[Stamped]]  # Takes a message and its arrival time in nanoseconds.

_TF_TYPE_NAMES = "tf2_msgs/msg/TFMessage", "tf/msg/tfMessage"
_IMAGE_TYPE_NAMES = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
_MAX_LATENCY_NS = NS_PER_S  # An image that is older or newer on arrival is stamped by another clock. Chosen by hand.
_CLOCK_SAMPLE_COUNT = 9


class SensorRole(StrEnum):
    TRANSFORMS = auto()
    STATIC_TRANSFORMS = auto()
    ODOMETRY = auto()
    IMU = auto()
    CAMERA_POSE = auto()
    FALL_STATE = auto()
    CAMERA_INFO = auto()
    IMAGE = auto()
    BOXES = auto()


class SensorTopic:
    def __init__(
        self,
        topic: str,
        role: SensorRole,
        type_names: Sequence[str],
        read_message: SensorReader,
        feeds: Sequence[CameraFeed] = (),
        is_required: bool = False,
        min_periods_ns: Mapping[str, int] | None = None,
    ) -> None:
        """`type_names` are full names, and the first is the default. `feeds` are the cameras that the topic is for."""
        self.topic, self.role, self.type_names, self.feeds = topic, role, type_names, feeds
        self.is_required, self.min_periods_ns = is_required, min_periods_ns or {}  # The periods are by type name.
        self._read_message, self._last_arrival_ns = read_message, 0

    def is_due(self, type_name: str, arrival_ns: int) -> bool:
        """Return whether `read_message` would use such a message, and not skip it for the type's rate limit."""
        return not (
            self._last_arrival_ns and 0 <= arrival_ns - self._last_arrival_ns < self.min_periods_ns.get(type_name, 0)
        )

    def read_message(self, message: Any, arrival_ns: int) -> Sequence[Stamped]:
        """Return the values that `message` completes, of this topic or others. Raises InvalidReadingError."""
        if self.min_periods_ns and not self.is_due(get_type_name(type(message)), arrival_ns):
            return ()
        self._last_arrival_ns = arrival_ns
        return self._read_message(message, arrival_ns)


class ArrivalClock:
    """Stamps the messages that have no header, on the clock of the images."""

    def __init__(self) -> None:
        self._delays_ns: deque[int] = deque(maxlen=_CLOCK_SAMPLE_COUNT)
        self._offset_ns = 0

    def add_stamped_arrival(self, stamp_ns: int, arrival_ns: int) -> None:
        self._delays_ns.append(arrival_ns - stamp_ns)
        delay_ns = median_low(self._delays_ns)
        self._offset_ns = delay_ns if abs(delay_ns) > _MAX_LATENCY_NS else 0

    def convert_to_stamp(self, arrival_ns: int) -> int:
        return arrival_ns - self._offset_ns


class SensorInputs:
    def __init__(
        self,
        config: RobotConfig,
        on_dropped: DropCallback,
        resolve_topic: Callable[[str], str],
        selected_topics: Mapping[str, str] | None = None,
    ) -> None:
        """`selected_topics` replace those of the parameters with these dotted names; an empty one is not read.

        Raises InputError for a file that `config` names.
        """
        self._config, self._resolve_topic, self._selected_topics = config, resolve_topic, selected_topics or {}
        self._message_types = SensorMessageTypes(config.vendor)
        self.transforms, self.clock = TransformBuffer(), ArrivalClock()
        self.ground_frame = GroundFrame(config.frames, self.transforms)
        self.odometry = OdometrySource(config.frames, self.ground_frame, on_dropped)
        self.assembler = CameraImageAssembler(self.ground_frame, config.camera, on_dropped)
        self.feeds = self.assembler.feeds
        self._odometry_topic = self._get_topic("topics.odometry", config.topics.odometry)
        self._has_tf_odometry = self._odometry_topic.endswith(TF_TOPIC)
        self._is_odometry_requested = True
        self._transform_warning = ""

    @property
    def geometry_warning(self) -> str:
        """Why images currently have no geometry, with the last rejected transform. Empty if all have geometry."""
        feed_warnings = "; ".join(feed.warning for feed in self.feeds if feed.warning)
        return feed_warnings and feed_warnings + self._transform_warning

    @property
    def accuracy_warnings(self) -> list[str]:
        """What currently makes results less accurate."""
        slow_links = (warning for feed in self.feeds for warning in feed.describe_slow_links())
        return list(dict.fromkeys(filter(None, (*slow_links, self.ground_frame.imu.warning, self.odometry.warning))))

    @property
    def warnings(self) -> list[str]:
        return list(filter(None, (self.geometry_warning, *self.accuracy_warnings)))

    @property
    def notes(self) -> list[str]:
        """What has been corrected or assumed so far."""
        notes = [
            f"the images on {feed.topic} have each pair of bytes exchanged for their encoding {feed.encoding[:20]}, "
            "as YUYV is to UYVY; they are decoded in their true order"
            for feed in self.feeds
            if feed.stream.byte_order.is_swapped
        ]
        if self.odometry.is_integrated:
            notes.append(f"the position on {self._odometry_topic} does not change; its twist is integrated")
        ground_frame = self.ground_frame
        if any(feed.has_used_base_height for feed in self.feeds) and not ground_frame.height_source:
            notes.append(
                f"neither /tf nor odometry gives the height of {ground_frame.base_frame}, so it is taken to be on the "
                "ground; if it is not, set frames.base_height_m"
            )
        return notes

    def list_topics(
        self, value_types: Collection[type[Stamped]], transform_topics: Sequence[str] = (TF_STATIC_TOPIC, TF_TOPIC)
    ) -> list[SensorTopic]:
        """Return the topics from which `value_types` are made. Call it once: each topic has state."""
        config, has_images = self._config, CameraImage in value_types
        self._is_odometry_requested = Odometry in value_types
        topics: list[SensorTopic] = []
        if has_images or self._is_odometry_requested:  # Images need the base's height and tilt.
            topics += self._list_motion_topics(transform_topics)
        if has_images:
            imu_topic = self._get_topic("topics.imu", config.topics.imu)
            topics += [self._make_reading_topic(imu_topic, "imu", self._on_imu), *self._list_camera_topics()]
        if FallState in value_types:
            fall_topic = self._get_topic("topics.fall_state", config.topics.fall_state)
            topics.append(self._make_reading_topic(fall_topic, "fall_state", self._on_fall_state))
        return [topic for topic in topics if topic.topic]

    def decode_images(self, feed: CameraFeed, message: Any, arrival_ns: int) -> list[StampedImage]:
        """Do the first part of reading an image, for a caller that passes only some on to `feed.on_stamped_image`."""
        self.clock.add_stamped_arrival(get_stamp_ns(message), arrival_ns)
        return feed.stream.add_message(message)

    def flush(self) -> list[Stamped]:
        """After the last message of a recording, return the values that still wait for transforms or boxes."""
        values = self._pop_ready_values(can_wait=False)
        for feed in self.feeds:
            values += feed.box_synchronizer.release_images(is_end_of_input=True) if feed.box_synchronizer else ()
        return values

    def _get_topic(self, parameter: str, configured_topic: str) -> str:
        if parameter in self._selected_topics:
            return self._selected_topics[parameter]
        return configured_topic and self._resolve_topic(configured_topic)

    def _list_motion_topics(self, transform_topics: Sequence[str]) -> Iterator[SensorTopic]:
        odometry_topic, is_required = self._odometry_topic, self._is_odometry_requested
        tf_topics = [*map(self._resolve_topic, transform_topics), *[odometry_topic] * self._has_tf_odometry]
        for topic in dict.fromkeys(tf_topics):
            is_static = topic.endswith("_static")
            role = SensorRole.STATIC_TRANSFORMS if is_static else SensorRole.TRANSFORMS
            read_message = partial(self._on_transforms, is_static)
            yield SensorTopic(topic, role, _TF_TYPE_NAMES, read_message, (), is_required and topic == odometry_topic)
        if not self._has_tf_odometry:
            yield self._make_reading_topic(odometry_topic, "odometry", self._on_odometry, is_required=is_required)

    def _list_camera_topics(self) -> Iterator[SensorTopic]:
        for section, feed in zip(self._config.camera.by_section, self.feeds, strict=True):
            camera = feed.params
            pose_topic = self._get_topic(f"{section}.pose_topic", camera.pose_topic)
            yield self._make_reading_topic(pose_topic, "camera_pose", partial(self._on_head_pose, feed), [feed], True)
            info_topic = self._get_topic(f"{section}.info_topic", camera.info_topic)
            read_info, is_required = partial(self._on_camera_info, feed), not (camera.calibration or camera.intrinsics)
            info_types = ["sensor_msgs/msg/CameraInfo"]
            yield SensorTopic(info_topic, SensorRole.CAMERA_INFO, info_types, read_info, [feed], is_required)
            image_topic = self._get_topic(f"{section}.image_topic", camera.subscribed_image_topic)
            feed.topic = image_topic or feed.topic
            image_types = _IMAGE_TYPE_NAMES[:: -1 if camera.compressed else 1]
            yield SensorTopic(image_topic, SensorRole.IMAGE, image_types, partial(self._on_image, feed), [feed], True)
        for topic, feeds in self.assembler.group_feeds_by_boxes_topic(self._resolve_topic).items():
            yield SensorTopic(
                topic, SensorRole.BOXES, BOX_TYPE_NAMES, partial(self._on_boxes, topic, feeds), feeds, True
            )

    def _make_reading_topic(
        self,
        topic: str,
        role: MessageRole,
        on_reading: Callable[[int, SensorReading], Sequence[Stamped]],
        feeds: Sequence[CameraFeed] = (),
        is_required: bool = False,
    ) -> SensorTopic:
        """`on_reading` takes a stamp, which is the arrival time for a message that has none."""
        type_names = self._message_types.list_type_names(role)

        def read_message(message: Any, arrival_ns: int) -> Sequence[Stamped]:
            fields = self._message_types.get_fields(type_name := get_type_name(type(message)))
            if not (fields and role in fields.roles):
                cause = f"{topic} must have one of the types {', '.join(type_names)}, got {type_name}"
                raise InvalidReadingError("message_type_unsupported", cause)
            reading = read_sensor_message(message, fields)
            # Odometry may start at zero with a simulation, and the stages reject a zero stamp in any other case.
            is_unstamped = reading.stamp_ns is None or (reading.stamp_ns == 0 and role != "odometry")
            return on_reading(
                self.clock.convert_to_stamp(arrival_ns) if is_unstamped else reading.stamp_ns or 0, reading
            )

        min_periods_ns = {
            name: round(NS_PER_S / fields.max_rate_hz)
            for name in type_names
            if (fields := self._message_types.get_fields(name)) and fields.max_rate_hz
        }
        return SensorTopic(topic, SensorRole(role), type_names, read_message, feeds, is_required, min_periods_ns)

    def _on_transforms(self, is_static: bool, message: Any, _: int) -> list[Stamped]:
        """As in tf2, an invalid transform does not affect the others in the message."""
        for link in message.transforms:
            parent, child = link.header.frame_id.lstrip("/"), link.child_frame_id.lstrip("/")
            stamp_ns = None if is_static else get_stamp_ns(link)
            try:
                self.transforms.set_transform(parent, child, decode_transform(link.transform), stamp_ns)
            except InvalidReadingError as error:
                self._transform_warning = f"; the transform to {child[:100]} was rejected: {error}"
        if self._has_tf_odometry:
            self.odometry.sample_transform_tree()
        return self._pop_ready_values()

    def _on_odometry(self, stamp_ns: int, reading: SensorReading) -> list[Stamped]:
        self.odometry.add_reading(stamp_ns, reading)
        return self._pop_ready_values()

    def _on_imu(self, stamp_ns: int, reading: SensorReading) -> list[Stamped]:
        self.ground_frame.imu.add_reading(stamp_ns, reading)
        return self._pop_ready_values()

    def _on_head_pose(self, feed: CameraFeed, stamp_ns: int, reading: SensorReading) -> list[Stamped]:
        if reading.pose:
            feed.head_poses.add_sample(stamp_ns, check_transform(reading.pose))
        return self._pop_ready_values()

    def _on_fall_state(self, stamp_ns: int, reading: SensorReading) -> list[Stamped]:
        return [FallState(stamp_ns, reading.is_fallen)]

    def _on_camera_info(self, feed: CameraFeed, message: Any, _: int) -> list[Stamped]:
        feed.on_camera_info(message)
        return []

    def _on_image(self, feed: CameraFeed, message: Any, arrival_ns: int) -> list[CameraImage]:
        images = self.decode_images(feed, message, arrival_ns)
        return [image for stamped_image in images for image in feed.on_stamped_image(stamped_image)]

    def _on_boxes(self, topic: str, feeds: list[CameraFeed], message: Any, _: int) -> list[CameraImage]:
        return self.assembler.on_boxes(topic, feeds, message)

    def _pop_ready_values(self, can_wait: bool = True) -> list[Stamped]:
        odometry = self.odometry.pop_ready_values(can_wait)
        return [*(odometry if self._is_odometry_requested else ()), *self.assembler.pop_ready_images(can_wait)]
