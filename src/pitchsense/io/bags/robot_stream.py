"""One robot of a bag: its configuration, completed from the bag's content, and the readers of its topics."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import partial
from typing import Any

from pitchsense.common.errors import InputError
from pitchsense.config.cameras import resolve_topic_name
from pitchsense.config.robot import RobotConfig, make_config
from pitchsense.conversions.decode import get_stamp_ns
from pitchsense.conversions.frame_names import find_odometry_frame, infer_frame_parameters, is_ground_frame
from pitchsense.conversions.image_assembler import CameraFeed
from pitchsense.conversions.message_type_names import BOX_TYPES
from pitchsense.conversions.readers import MessageReader, make_message_reader
from pitchsense.conversions.sensor_inputs import SensorInputs, SensorReader, SensorRole
from pitchsense.conversions.topics import TF_TOPIC
from pitchsense.geometry.field_model import Field, load_field
from pitchsense.geometry.transform_buffer import list_ancestors
from pitchsense.io.bags.reader import BagMessage, BagReader, count_invalid_message
from pitchsense.io.bags.rolling_writer import START_POSE_TOPIC
from pitchsense.io.bags.topic_discovery import RobotTopics
from pitchsense.pipeline.stage_registry import StageContext
from pitchsense.types.referee import FallState
from pitchsense.types.sensors import CameraImage, InitialPose, Odometry
from pitchsense.types.stamped import NS_PER_S, Stamped

_PREVIEW_DURATION_NS = 2 * NS_PER_S  # From the time at which every required topic has had a message. Chosen by hand.


class BagPreview:
    """The first message of each robot's main topics, and the tf tree of the first seconds."""

    def __init__(self, bag: BagReader, robots: Iterable[RobotTopics]) -> None:
        self.first_messages: dict[str, BagMessage] = {}  # By topic.
        self.parent_frames: dict[str, str] = {}  # By child frame id.
        robots = list(robots)
        tf_topics = {topic for robot in robots for topic in robot.transforms}
        required_topics = {topic for robot in robots for topic in (robot.odometry, robot.clock_topic) if topic}
        end_ns = None
        for message in bag.read_messages(tf_topics | required_topics):
            self.first_messages.setdefault(message.topic, message)
            for transform in message.content.transforms if message.topic in tf_topics else ():
                self.parent_frames[transform.child_frame_id.lstrip("/")] = transform.header.frame_id.lstrip("/")
            if end_ns is None and required_topics <= self.first_messages.keys():
                end_ns = message.recorded_ns + _PREVIEW_DURATION_NS
            if end_ns is not None and message.recorded_ns > end_ns:
                break


class RobotStream:
    def __init__(
        self,
        bag: BagReader,
        namespace: str,
        name: str,
        topics: RobotTopics,
        values: dict[str, Any],
        field: Field | None,
        preview: BagPreview,
    ) -> None:
        """`values` are parameters by dotted name. `field`, if given, replaces the one that `game.field` names."""
        self.bag, self.namespace, self.name, self.topics, self._values = bag, namespace, name, topics, values
        if topics.clock_topic not in preview.first_messages:
            raise InputError(bag.path, f"has only corrupt messages on {topics.clock_topic}")
        first_message = preview.first_messages[topics.clock_topic]
        self.first_stamp_ns, self.first_recorded_ns = get_stamp_ns(first_message.content), first_message.recorded_ns
        camera_names = {f"{section}.name": camera.name for section, camera in topics.cameras.items()}
        boxes_topics = {f"{section}.boxes_topic": each.boxes for section, each in topics.cameras.items() if each.boxes}
        frame_ids = self._infer_frame_ids(preview, make_config(values | camera_names, bag.path))
        config = make_config(frame_ids | values | camera_names | boxes_topics, bag.path)
        self.context, self.player = StageContext(config, field or load_field(config.game.field)), config.team.player
        self._inputs: SensorInputs | None = None
        self._warnings: dict[str, str] = {}  # By their text without numbers.
        parents, frames = preview.parent_frames, config.frames
        is_odometry_on_tf = frames.odom in list_ancestors(frames.base, parents)[1:] or any(
            find_odometry_frame(frame, parents) for frame in (frames.base, frame_ids.get("frames.base", ""))
        )
        self.has_odometry = bool(topics.odometry) or is_odometry_on_tf
        self._has_camera_geometry = False
        for section, camera in topics.cameras.items():
            params, missing = config.camera.by_section[section], []
            if not (camera.info or params.calibration or params.intrinsics):
                missing.append(f"no CameraInfo (or set {section}.calibration)")
            if not (topics.transforms or params.mount_xyz_m):
                missing.append(f"no /tf with the camera's pose (or set {section}.mount_xyz_m, or run `init --robot`)")
            if params.pose_topic and not camera.pose:
                missing.append(f"no messages on {section}.pose_topic {params.pose_topic}")
            if missing:
                raise InputError(bag.path, f"has images on {camera.image}, but {' and '.join(missing)}")

    @property
    def feeds(self) -> list[CameraFeed]:
        """Those of the last call of `create_readers`."""
        return self._inputs.feeds if self._inputs and self.topics.cameras else []

    @property
    def notes(self) -> list[str]:
        """What has been wrong with the sensors so far, and what was corrected or assumed."""
        return [*self._warnings.values(), *(self._inputs.notes if self._inputs else ())]

    @property
    def lacks_camera_geometry(self) -> bool:
        """Whether the robot runs vision, and none of its images so far could be projected to the ground."""
        return bool(self.topics.cameras) and not self._has_camera_geometry

    def create_readers(self, dropped: Counter[str]) -> list[tuple[str, SensorReader]]:
        """Return each topic with its reader, and replace `feeds`. The readers have state: use them for one pass."""
        topics, config = self.topics, self.context.config
        on_dropped, resolve_topic = partial(count_invalid_message, dropped), partial(resolve_topic_name, self.namespace)
        self._inputs = inputs = SensorInputs(config, on_dropped, resolve_topic, self._map_parameters_to_topics())
        inputs.clock.add_stamped_arrival(self.first_stamp_ns, self.first_recorded_ns)
        value_types = [Odometry, FallState, *([CameraImage] if topics.cameras else ())]
        readers: list[tuple[str, SensorReader]] = [
            (each.topic, each.read_message)
            for each in inputs.list_topics(value_types, topics.transforms)
            if each.role != SensorRole.BOXES or each.topic in self.bag.list_topics(*BOX_TYPES)
        ]
        stamped_types = {**topics.percepts, **topics.other_inputs, **dict.fromkeys(topics.initial_poses, InitialPose)}
        for topic, value_type in stamped_types.items():
            read_message = make_message_reader(value_type, config.frames, inputs.transforms)
            readers.append((topic, partial(self._read_stamped_message, topic, read_message)))
        return readers

    def release_waiting_values(self) -> list[Stamped]:
        """After the bag's last message, return the values that still wait for transforms or boxes."""
        return self._inputs.flush() if self._inputs else []

    def list_replaced_topics(self) -> list[str]:
        """Describe each camera topic that the parameters name, and for which another topic of the bag is used."""
        notes = []
        for section, used in self.topics.cameras.items():
            camera = self.context.config.camera.by_section[section]
            for key, used_topic in (("image_topic", used.image), ("info_topic", used.info)):
                topic = resolve_topic_name(self.namespace, getattr(camera, key))
                is_in_bag = not {topic, f"{topic}/compressed"}.isdisjoint(self.bag.types)
                if used_topic and not is_in_bag and f"{section}.{key}" in self._values:
                    notes.append(f"has no messages on {section}.{key} {topic}; {used_topic} is used")
        return notes

    def list_missing_boxes_topics(self) -> list[str]:
        """Return each `boxes_topic` of the replayed cameras on which the bag has no boxes."""
        cameras = (self.context.config.camera.by_section[section] for section in self.topics.cameras)
        topics = {resolve_topic_name(self.namespace, camera.boxes_topic) for camera in cameras if camera.boxes_topic}
        return sorted(topics.difference(self.bag.list_topics(*BOX_TYPES)))

    def record_geometry_status(self, image: CameraImage, dropped: Counter[str]) -> None:
        """Record whether `image` has a camera geometry. If it has none, count the cause in `dropped`."""
        self._has_camera_geometry |= image.geometry is not None
        if image.geometry is None:
            dropped.update(feed.warning for feed in self.feeds if feed.frame_id == image.camera and feed.warning)
        for warning in self._inputs.accuracy_warnings if self._inputs else ():
            self._warnings.setdefault(re.sub(r"[\d.]+ Hz", "", warning), warning)

    def _map_parameters_to_topics(self) -> dict[str, str]:
        """Return the topic of the bag for each topic parameter, or an empty name if it has none."""
        topics = self.topics
        dynamic_tf_topics = (topic for topic in topics.transforms if self.has_odometry and topic.endswith(TF_TOPIC))
        selected = {
            "topics.odometry": topics.odometry or next(dynamic_tf_topics, None),
            "topics.imu": topics.imu,
            "topics.fall_state": topics.fall_state,
        }
        for section in self.context.config.camera.by_section:
            camera = topics.cameras.get(section)
            selected[f"{section}.image_topic"] = camera.image if camera else None
            selected[f"{section}.info_topic"] = camera.info if camera else None
            selected[f"{section}.pose_topic"] = camera.pose if camera else None
        return {name: topic or "" for name, topic in selected.items()}

    def _infer_frame_ids(self, preview: BagPreview, config: RobotConfig) -> dict[str, str]:
        """A mount stays relative to the default frames.base, which is on the ground, as it does in the nodes."""
        odometry = preview.first_messages.get(self.topics.odometry or "")
        header = preview.first_messages[self.topics.clock_topic].content.header
        camera_frame = header.frame_id.lstrip("/") if self.topics.cameras else ""
        frame_ids = infer_frame_parameters(
            preview.parent_frames, camera_frame, odometry.content if odometry else None, self.namespace.lstrip("/")
        )
        has_mount = any(camera.mount_xyz_m for camera in config.camera.by_section.values())
        if (has_mount or not preview.parent_frames) and not is_ground_frame(frame_ids.get("frames.base", "")):
            frame_ids.pop("frames.base", None)
        return frame_ids

    def _read_stamped_message(self, topic: str, read_message: MessageReader, message: Any, _: int) -> list[Stamped]:
        """Every file of a flight recording starts with the current pose. Only the first file's is used."""
        is_redundant = topic.endswith(START_POSE_TOPIC) and get_stamp_ns(message) > self.first_stamp_ns
        return [] if is_redundant else list(read_message(message) or ())
