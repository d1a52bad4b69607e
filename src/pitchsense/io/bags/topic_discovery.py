"""Finding the robots in a bag, and assigning its topics to them. Importing this module does not import rosbags."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from os.path import commonpath
from posixpath import basename, dirname
from typing import TYPE_CHECKING

from pitchsense.common.errors import InputError
from pitchsense.config.cameras import CAMERA_SECTIONS, CameraParams, SingleCameraParams, resolve_topic_name
from pitchsense.config.robot import RobotConfig
from pitchsense.conversions.message_type_names import BOX_TYPES, TRANSFORM_TYPES
from pitchsense.conversions.sensor_messages import SensorMessageTypes
from pitchsense.conversions.topic_selection import TopicCatalog, match_topic_names, strip_transport_suffix
from pitchsense.conversions.topics import FALL_STATE_TOPIC, TOPICS
from pitchsense.io.bags.rolling_writer import START_POSE_TOPIC
from pitchsense.types.percepts import BallPercepts, FieldPercepts, Percepts
from pitchsense.types.referee import RefereeState
from pitchsense.types.sensors import ExternalPose
from pitchsense.types.stamped import Stamped
from pitchsense.types.team import ReceivedReport

if TYPE_CHECKING:
    from pitchsense.io.bags.reader import BagReader

_PERCEPT_TYPES: dict[str, type[Percepts]] = {  # By the name of the message type.
    TOPICS[value_type].message: value_type for value_type in (BallPercepts, FieldPercepts)
}


@dataclass(frozen=True)
class BagOptions:
    """The user's options for reading a bag."""

    topics: tuple[str, ...] = ()  # Full names, or their last components.
    use_images: bool = False  # Run vision even if the bag has percepts.
    offsets_s: tuple[tuple[str, float], ...] = ()  # A robot's name or player number, and what to add to its stamps.

    def select_topics(self, topics: Iterable[str]) -> list[str]:
        """Return those of `topics` that the user named."""
        return match_topic_names(self.topics, topics)


@dataclass(frozen=True)
class CameraTopics:
    name: str  # The value of the camera's `name` parameter.
    image: str
    info: str | None
    boxes: str  # Empty if the camera has none, or the bag lacks it.
    pose: str | None  # The head's pose.


@dataclass(frozen=True)
class RobotTopics:
    percepts: dict[str, type[Percepts]]
    cameras: dict[str, CameraTopics]  # By parameter section. Empty if the recorded percepts are used.
    images: list[str]  # For display, whether or not vision runs on them.
    unused_images: list[str]  # Of the cameras that no parameter names.
    unused_inputs: dict[str, str]  # For each further topic that vision could use, why it does not.
    odometry: str | None  # A topic of transforms only if the user names it.
    imu: str | None
    fall_state: str | None
    initial_poses: list[str]
    other_inputs: dict[str, type[Stamped]]  # The estimators' remaining inputs.
    transforms: list[str]

    @property
    def clock_topic(self) -> str:
        """A topic whose stamps are on the robot's clock."""
        return next(iter([camera.image for camera in self.cameras.values()] or self.percepts))


class TopicFinder:
    """`namespaces` has one entry for each robot. An ambiguous topic raises InputError, which lists the candidates."""

    def __init__(self, bag: BagReader, options: BagOptions, get_cameras: Callable[[str], CameraParams]) -> None:
        """`get_cameras` returns the camera parameters of a namespace."""
        self._bag, self._get_cameras = bag, cache(get_cameras)
        self._catalog = TopicCatalog(bag.path, bag.types, bag.read_first_message, options.topics)
        self._percept_topics = [] if options.use_images else bag.list_topics(*_PERCEPT_TYPES)
        self._image_topics = self._catalog.list_camera_images(self._is_configured_image)
        self.namespaces = self._find_namespaces()

    def find_robot_topics(self, namespace: str, config: RobotConfig) -> RobotTopics:
        """Prefer recorded field percepts to images, and images to ball percepts unless ball_tracker is disabled."""
        bag, percepts = self._bag, self._find_percept_topics(namespace)
        bag.vendor = bag.vendor or config.vendor
        all_images = self._filter_by_robot(namespace, self._image_topics)
        vision_images = [] if FieldPercepts in percepts.values() else all_images
        cameras = self._find_cameras(namespace, vision_images, config.camera) if vision_images else {}
        camera_images = [camera.image for camera in cameras.values()]
        unused_inputs = self._find_unused_boxes(namespace, cameras) if cameras else {}
        if cameras and "ball_tracker" not in (config.disabled_stages or ()):
            unused_inputs |= dict.fromkeys(percepts, "since ball_tracker is not in disabled_stages")
            percepts = {}
        message_types = SensorMessageTypes(config.vendor)
        poses = self._filter_by_robot(namespace, bag.list_topics("PoseWithCovarianceStamped"))
        other_inputs: dict[str, type[Stamped]] = {
            topic: ExternalPose for topic in poses if basename(topic) == "external_pose"
        }
        for value_type in (RefereeState, ReceivedReport):
            if (topic := f"{namespace}/{TOPICS[value_type].name}") in bag.types:
                other_inputs[topic] = value_type
        return RobotTopics(
            percepts=percepts,
            cameras=cameras,
            images=camera_images or all_images,
            unused_images=[topic for topic in vision_images if topic not in camera_images],
            unused_inputs=unused_inputs,
            odometry=self._find_odometry(namespace, config, message_types, cameras),
            imu=self._find_imu(namespace, config, message_types) if cameras else None,
            fall_state=self._find_fall_state(namespace, config, message_types),
            initial_poses=[
                topic for topic in poses if basename(topic) == "initialpose" or topic.endswith(START_POSE_TOPIC)
            ],
            other_inputs=other_inputs,
            transforms=[
                topic for topic in bag.list_topics(*TRANSFORM_TYPES) if self._find_owner(topic) in (None, "", namespace)
            ],
        )

    def _iter_enclosing_cameras(self, topic: str) -> Iterator[tuple[str, SingleCameraParams]]:
        """Yield each namespace that contains `topic`, with each camera that the parameters give it."""
        for slash in re.finditer("/", topic):
            prefix = topic[: slash.start()]
            yield from ((prefix, camera) for camera in self._get_cameras(prefix).by_section.values())

    def _is_configured_image(self, topic: str) -> bool:
        cameras = self._iter_enclosing_cameras(topic)
        return any(topic == resolve_topic_name(prefix, camera.image_topic) for prefix, camera in cameras)

    def _list_candidates(self, namespace: str, topics: Collection[str], configured_topic: str) -> list[str]:
        """Return those of `topics` that are the robot's, and `configured_topic` if it is one of them."""
        return sorted({*self._filter_by_robot(namespace, topics), *{configured_topic}.intersection(topics)})

    def _find_odometry(
        self, namespace: str, config: RobotConfig, message_types: SensorMessageTypes, cameras: dict[str, CameraTopics]
    ) -> str | None:
        configured = resolve_topic_name(namespace, config.topics.odometry)
        topics = self._catalog.list_odometry_topics(message_types, configured, [each.pose for each in cameras.values()])
        reference = next((camera.image for camera in cameras.values()), f"{namespace}/")
        return self._catalog.select_odometry(
            self._list_candidates(namespace, topics, configured), reference, configured
        )

    def _find_imu(self, namespace: str, config: RobotConfig, message_types: SensorMessageTypes) -> str | None:
        topics = self._catalog.list_role_topics(message_types, "imu")
        if not config.topics.imu:
            topics = self._catalog.select_requested(topics)
        configured = resolve_topic_name(namespace, config.topics.imu)
        return self._catalog.select_imu(self._list_candidates(namespace, topics, configured), message_types, configured)

    def _find_fall_state(self, namespace: str, config: RobotConfig, message_types: SensorMessageTypes) -> str | None:
        """A flight recording has the state on the default topic, whichever one the robot read."""
        topics = self._catalog.list_role_topics(message_types, "fall_state")
        names = (resolve_topic_name(namespace, name) for name in (config.topics.fall_state, FALL_STATE_TOPIC))
        return next(filter(topics.__contains__, names), None) if config.topics.fall_state else None

    def _find_namespaces(self) -> list[str]:
        """Return the namespaces of percepts and of configured cameras.

        Any other image topic adds the longest prefix that it has in common with an odometry topic.
        """
        namespaces = {dirname(topic).rstrip("/") for topic in self._percept_topics}
        for topic in self._image_topics:
            for prefix, camera in self._iter_enclosing_cameras(topic):
                if strip_transport_suffix(topic) == f"{prefix}/{camera.name}/image_raw":
                    namespaces.add(prefix)
        odometry_topics = self._bag.list_topics("Odometry")
        common_prefixes = [
            max((commonpath((topic, odometry)).rstrip("/") for odometry in odometry_topics), key=len, default="")
            for topic in self._image_topics
            if not any(topic.startswith(f"{namespace}/") for namespace in namespaces)
        ]
        namespaces |= {
            prefix for prefix in common_prefixes if prefix in map(dirname, odometry_topics) or _ends_with_digit(prefix)
        }
        return sorted(namespaces) or ([""] if common_prefixes else [])

    def _find_percept_topics(self, namespace: str) -> dict[str, type[Percepts]]:
        percepts = {}
        for type_name, value_type in _PERCEPT_TYPES.items():
            topics = set(self._bag.list_topics(type_name)) & set(self._percept_topics)
            default_topic = f"{namespace}/{TOPICS[value_type].name}"
            if topic := self._catalog.select_only(type_name, self._filter_by_robot(namespace, topics), default_topic):
                percepts[topic] = value_type
        return percepts

    def _find_owner(self, topic: str) -> str | None:
        """Return the longest robot namespace that contains `topic`."""
        return max((name for name in self.namespaces if topic.startswith(f"{name}/")), key=len, default=None)

    def _filter_by_robot(self, namespace: str, topics: Collection[str]) -> list[str]:
        """Return the `topics` in `namespace`.

        If there are none, a bag's only robot gets those that the user named and those outside any numbered namespace.
        """
        owned = [topic for topic in topics if self._find_owner(topic) == namespace]
        fallback = [topic for topic in topics if not _ends_with_digit(dirname(topic))]
        fallback += self._catalog.select_requested(topics)
        return sorted(set(owned or (fallback if len(self.namespaces) == 1 else ())))

    def _find_cameras(self, namespace: str, images: list[str], params: CameraParams) -> dict[str, CameraTopics]:
        """Return the cameras that the user named, or else those in `params`, or else the only one."""
        requested = self._catalog.select_requested(images)
        assigned: dict[str, tuple[str, str]] = {}  # By parameter section: the camera's name and its image topic.
        for section, camera in params.by_section.items():
            default_topic = strip_transport_suffix(resolve_topic_name(namespace, camera.image_topic))
            matches = [
                topic
                for topic in requested or images
                if topic.startswith(f"{namespace}/{camera.name}/") or strip_transport_suffix(topic) == default_topic
            ]
            if matches and not (len(matches) > 1 and requested):
                assigned[section] = camera.name, self._catalog.select_image(matches, default_topic) or ""
        unassigned = [topic for topic in requested if topic not in (image for _, image in assigned.values())]
        if not assigned and not unassigned:
            unassigned = [self._catalog.select_image(images) or ""]
        free_sections = [section for section in CAMERA_SECTIONS if section not in assigned]
        if len(unassigned) > len(free_sections):
            cause = f"a robot may have at most {len(CAMERA_SECTIONS)} cameras, got {len(assigned) + len(unassigned)}"
            raise InputError(self._bag.path, cause)
        for section, topic in zip(free_sections, unassigned, strict=False):
            assigned[section] = re.sub(r"\W", "_", "camera" + topic.removeprefix(namespace), flags=re.ASCII), topic
        return {
            section: CameraTopics(
                name,
                image,
                self._find_info_topic(namespace, image, images, params.by_section.get(section)),
                self._find_boxes_topic(namespace, params.by_section.get(section)),
                self._find_pose_topic(namespace, params.by_section.get(section)),
            )
            for section, (name, image) in assigned.items()
        }

    def _find_boxes_topic(self, namespace: str, camera: SingleCameraParams | None) -> str:
        """Boxes replace the models, so they are used only if the user or the camera's `boxes_topic` names them."""
        topics = self._bag.list_topics(*BOX_TYPES)
        configured = resolve_topic_name(namespace, camera.boxes_topic) if camera and camera.boxes_topic else ""
        requested = self._catalog.select_requested(self._filter_by_robot(namespace, topics))
        if configured in (requested or topics):
            return configured
        return self._catalog.select_only("boxes", requested, configured) or ""

    def _find_unused_boxes(self, namespace: str, cameras: dict[str, CameraTopics]) -> dict[str, str]:
        topics = self._filter_by_robot(namespace, self._bag.list_topics(*BOX_TYPES))
        used_topics = {camera.boxes for camera in cameras.values()}
        return {
            topic: "which neither camera.boxes_topic nor --topic names" for topic in topics if topic not in used_topics
        }

    def _find_info_topic(
        self, namespace: str, image_topic: str, images: list[str], camera: SingleCameraParams | None
    ) -> str | None:
        """The default of `info_topic` is only a candidate, because the image need not be on its default topic."""
        topics, parent = self._bag.list_topics("CameraInfo"), dirname(strip_transport_suffix(image_topic))
        configured = resolve_topic_name(namespace, camera.info_topic) if camera else ""
        candidates = {*self._list_candidates(namespace, topics, configured)}
        candidates |= {topic for topic in topics if dirname(topic) == parent}
        if camera and camera.info_topic == f"{camera.name}/camera_info" and dirname(configured) != parent:
            configured = ""
        return self._catalog.select_camera_info(image_topic, candidates, images, configured)

    def _find_pose_topic(self, namespace: str, camera: SingleCameraParams | None) -> str | None:
        topic = resolve_topic_name(namespace, camera.pose_topic) if camera and camera.pose_topic else None
        return topic if topic in self._bag.types else None


def _ends_with_digit(namespace: str) -> bool:
    return namespace[-1:].isdigit()
