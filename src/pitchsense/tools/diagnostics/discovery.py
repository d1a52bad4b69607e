"""Infers a robot's camera, odometry and tf frame parameters from a snapshot of its topics."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pitchsense.common.errors import InputError
from pitchsense.config.cameras import CAMERA_SECTIONS
from pitchsense.conversions.frame_names import find_odometry_frame, infer_frame_parameters, is_ground_frame
from pitchsense.conversions.message_type_names import TRANSFORM_TYPES
from pitchsense.conversions.sensor_messages import SensorMessageTypes
from pitchsense.conversions.topic_selection import TopicCatalog, match_topic_names, strip_transport_suffix
from pitchsense.conversions.topics import TF_TOPIC
from pitchsense.geometry.transform_buffer import list_ancestors
from pitchsense.io.bags.topic_discovery import BagOptions
from pitchsense.tools.diagnostics.topic_snapshot import TopicSnapshot

_TOPIC_PARAMETERS = "camera.image_topic", "camera.info_topic", "camera.pose_topic", "topics.odometry"


class DiscoveryResult(NamedTuple):
    parameters: dict[str, Any]
    warnings: list[str]  # What is missing, and how the user can supply it.


def discover_parameters(
    snapshot: TopicSnapshot, options: BagOptions, known_values: Mapping[str, Any] | None = None
) -> DiscoveryResult:
    """The result includes `known_values`, such as a vendor's. Only the topics in `options` replace them."""
    for name in options.topics:
        if not match_topic_names((name,), snapshot.types):
            raise InputError(snapshot.source, f"has no topic {name}")
    discovery = _Discovery(snapshot, options, dict(known_values or {}))
    image_topics = discovery.select_image_topics()
    for section, image_topic in zip(CAMERA_SECTIONS, image_topics, strict=False):
        discovery.add_camera_parameters(section, image_topic)
    discovery.add_motion_parameters(image_topics[0])
    discovery.check_known_topics()
    return DiscoveryResult(discovery.values, discovery.warnings)


class _Discovery:
    def __init__(self, snapshot: TopicSnapshot, options: BagOptions, values: dict[str, Any]) -> None:
        self._snapshot, self.values, self.warnings = snapshot, values, list[str]()
        self._types = {topic: name for topic, name in snapshot.types.items() if snapshot.get_messages(topic)}
        self._catalog = TopicCatalog(snapshot.source, self._types, snapshot.get_first_message, options.topics)
        self._message_types = SensorMessageTypes(values.get("vendor", ""))
        self._known_image = strip_transport_suffix(values.get("camera.image_topic", ""))
        self._images = self._catalog.list_camera_images(self._known_image.__eq__)

    def select_image_topics(self) -> list[str]:
        snapshot, images = self._snapshot, self._images
        topics = self._catalog.select_requested(images)
        if not topics and self._known_image:
            topics = [each for each in images if strip_transport_suffix(each) == self._known_image]
            topics = topics or [self.values["camera.image_topic"]]
        if not (topics or images):
            advice = "; is the camera's driver running, with this ROS_DOMAIN_ID?" if snapshot.is_live else ""
            raise InputError(snapshot.source, f"has no camera images{advice}")
        topics = topics or self._catalog.list_preferred_images(images)
        if len(topics) > 1 and not self._catalog.select_requested(topics):
            cause = f"has several cameras; choose with --topic, once for each: {' '.join(topics)}"
            raise InputError(snapshot.source, cause)
        if len(topics) > len(CAMERA_SECTIONS):
            raise InputError("--topic", f"a robot may have at most {len(CAMERA_SECTIONS)} cameras, got {len(topics)}")
        return topics

    def add_camera_parameters(self, section: str, image_topic: str) -> None:
        values, base_topic = self.values, strip_transport_suffix(image_topic)
        if self._known_image and base_topic != self._known_image:  # The known CameraInfo is of another camera.
            values.pop(f"{section}.info_topic", None)
        if section != CAMERA_SECTIONS[0]:
            values[f"{section}.name"] = section.replace(".", "_")
        values[f"{section}.image_topic"] = base_topic
        if base_topic != image_topic:
            values[f"{section}.compressed"] = True
        known_info, infos = values.get(f"{section}.info_topic", ""), self._catalog.list_topics("CameraInfo")
        if known_info and not self._catalog.select_requested(infos):
            return
        if info_topic := self._catalog.select_camera_info(image_topic, infos, self._images, known_info):
            values[f"{section}.info_topic"] = info_topic
        elif not (known_info or values.get(f"{section}.intrinsics")):
            self.warnings.append(
                f"{base_topic} has no CameraInfo: calibrate the camera, or no detection can be projected to the ground"
            )

    def add_motion_parameters(self, image_topic: str) -> None:
        values, catalog, parents = self.values, self._catalog, self._snapshot.get_frame_parents()
        image = self._snapshot.get_first_message(image_topic)
        camera_frame = image.header.frame_id.lstrip("/") if image else ""
        if "camera.pose_topic" in values:
            requested = catalog.select_requested(catalog.list_role_topics(self._message_types, "camera_pose"))
            values["camera.pose_topic"] = next(iter(requested), values["camera.pose_topic"])
        odometry_topic = self._select_odometry_topic(image_topic)
        odometry = self._snapshot.get_first_message(odometry_topic) if odometry_topic else None
        frame_ids = infer_frame_parameters(parents, camera_frame, odometry)
        base_frame = frame_ids.get("frames.base", "")
        if "camera.mount_xyz_m" not in values:
            self._check_camera_transform(camera_frame, base_frame, parents)
        elif not is_ground_frame(base_frame):  # The mount is relative to the ground.
            frame_ids.pop("frames.base", None)
        tf_topics = [topic for topic in catalog.list_topics(*TRANSFORM_TYPES) if topic.endswith(TF_TOPIC)]
        if not odometry_topic and find_odometry_frame(base_frame, parents):
            odometry_topic = next(iter(tf_topics), None)
        if odometry_topic:
            values["topics.odometry"] = odometry_topic
        else:
            self.warnings.append("there is no odometry: publish a nav_msgs/Odometry and set topics.odometry")
        values |= frame_ids | values
        imu_topics = catalog.list_role_topics(self._message_types, "imu")
        if "topics.imu" in values:
            imu_topics = catalog.select_requested(imu_topics)
        if imu_topic := catalog.select_imu(imu_topics, self._message_types, ""):
            values["topics.imu"] = imu_topic

    def check_known_topics(self) -> None:
        for name in _TOPIC_PARAMETERS:
            topic = self.values.get(name)
            if topic and {topic, f"{topic}/compressed"}.isdisjoint(self._types):
                self.warnings.append(f"no message was received on {name} {topic}; name another topic with --topic")

    def _select_odometry_topic(self, image_topic: str) -> str | None:
        known_topic: str = self.values.get("topics.odometry", "")
        pose_topics = [self.values.get("camera.pose_topic")]
        topics = self._catalog.list_odometry_topics(self._message_types, known_topic, pose_topics)
        if known_topic and not self._catalog.select_requested(topics):
            return known_topic
        return self._catalog.select_odometry(topics, image_topic, known_topic)

    def _check_camera_transform(self, camera_frame: str, base_frame: str, parents: dict[str, str]) -> None:
        camera_root, base_root = (list_ancestors(frame, parents)[-1] for frame in (camera_frame, base_frame))
        if camera_root != base_root or camera_frame == base_frame:
            fix = "publish one, or set camera.mount_xyz_m and camera.mount_rpy_deg"
            self.warnings.append(f"there is no transform from {camera_frame or 'the image'} to the robot: {fix}")
