"""The rule by which `init` and `replay` choose sensor topics. docs/sensors.md states it."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache
from pathlib import Path, PurePosixPath
from posixpath import basename, commonpath, dirname
from typing import Any

from pitchsense.common.errors import InputError, InvalidReadingError
from pitchsense.config.vendor_description import MessageRole
from pitchsense.conversions.camera_info import is_rectified
from pitchsense.conversions.imu_attitude import has_attitude
from pitchsense.conversions.intrinsics_source import MAX_ASPECT_ERROR
from pitchsense.conversions.message_type_names import (
    IMAGE_TYPES,
    TRANSFORM_TYPES,
    strip_package,
)
from pitchsense.conversions.sensor_messages import SensorMessageTypes, read_sensor_message
from pitchsense.conversions.topics import TF_TOPIC

_DERIVED_IMAGE_NAME = re.compile(r"debug|disparity|compressedDepth", re.IGNORECASE)
_DEPTH_ENCODING = re.compile(r"16[us]c1|32[fs]c1|64fc1|compressedDepth", re.IGNORECASE)
_NON_COLOUR_WORDS = {"depth", "ir", "infra", "infrared", "confidence", "visual", "colorized", "mask"}
_COLOUR_WORDS = {"color", "colour", "rgb"}


def strip_transport_suffix(topic: str) -> str:
    """Return the base topic, as image_transport defines it."""
    return topic.removesuffix("/compressed")


def match_topic_names(names: Iterable[str], topics: Iterable[str]) -> list[str]:
    """Return the `topics` that one of `names` gives in full or by its last components. A full name gives no other."""
    topics, matches = list(topics), set[str]()
    for suffix in (f"/{name.strip('/')}" for name in names):
        suffix_matches = {
            each for each in topics if any(n.endswith(suffix) for n in (each, strip_transport_suffix(each)))
        }
        matches |= {each for each in suffix_matches if suffix in (each, strip_transport_suffix(each))} or suffix_matches
    return [topic for topic in topics if topic in matches]


class TopicCatalog:
    """The topics of a bag or a ROS graph. A choice among equal candidates raises InputError, which lists them."""

    def __init__(
        self,
        source: Path | str,
        types: Mapping[str, str],
        get_first_message: Callable[[str], Any],
        requested_names: Collection[str],
    ) -> None:
        """`get_first_message` may return None. `requested_names` are the values of --topic, which always win."""
        self._source, self._types, self._requested_names = source, types, requested_names
        self.get_first_message = cache(get_first_message)

    def list_topics(self, *type_names: str) -> list[str]:
        return sorted(topic for topic, name in self._types.items() if strip_package(name) in type_names)

    def select_requested(self, topics: Iterable[str]) -> list[str]:
        requested = match_topic_names(self._requested_names, self._types)
        return [topic for topic in topics if topic in requested]

    def list_camera_images(self, is_configured: Callable[[str], bool]) -> list[str]:
        """Return the image topics that the user names or that can be a camera's, each without its compressed copy."""
        images = self.list_topics(*IMAGE_TYPES)
        requested = self.select_requested(images)
        images = [
            topic
            for topic in images
            if topic in requested or not self._is_derived_image(topic) or is_configured(strip_transport_suffix(topic))
        ]
        originals = {
            base_topic: base_topic
            if base_topic in images and (base_topic in requested or topic not in requested)
            else topic
            for topic in images
            if (base_topic := strip_transport_suffix(topic)) != topic
        }
        return [topic for topic in images if originals.get(strip_transport_suffix(topic), topic) == topic]

    def list_preferred_images(self, candidates: Collection[str]) -> list[str]:
        best_rank = max(map(_rank_image, candidates), default=None)
        return [topic for topic in candidates if _rank_image(topic) == best_rank]

    def select_image(self, candidates: Collection[str], configured_topic: str = "") -> str | None:
        return self._select_best("image", candidates, configured_topic, _rank_image)

    def select_camera_info(
        self, image_topic: str, candidates: Collection[str], cameras: Collection[str], configured_topic: str = ""
    ) -> str | None:
        """Prefer the image's frame id, then the longest common namespace, its shape, and the words of its name.

        `cameras` are the robot's image topics. A CameraInfo that is nearer to another of them belongs to that one.
        """
        base_topic = strip_transport_suffix(image_topic)
        directory = dirname(base_topic)

        def has_image_frame_id(topic: str) -> bool:
            return len({_get_frame_id(self.get_first_message(each)) for each in (image_topic, topic)} - {""}) < 2

        def rank_info(topic: str) -> tuple[Any, ...]:
            image_size, info_size = (_get_size(self.get_first_message(each)) for each in (image_topic, topic))
            name_words = set(_split_words(basename(topic))) - {"camera", "info"}
            image_words = set(_split_words(base_topic))
            return (
                has_image_frame_id(topic),
                _count_common_components(topic, base_topic),
                not (set(_split_words(topic)) - image_words) & _NON_COLOUR_WORDS,
                _has_same_aspect_ratio(image_size, info_size),
                len(name_words & image_words) - len(name_words - image_words),
                dirname(topic) == directory,
                image_size == info_size,
            )

        def is_own(topic: str) -> bool:
            others = [_count_common_components(topic, each) for each in cameras if each != image_topic]
            margin = _count_common_components(topic, base_topic) - max(others, default=0)
            return margin > 0 or (margin == 0 and (dirname(topic) == directory or has_image_frame_id(topic)))

        requested = self.select_requested(candidates)
        own = [topic for topic in candidates if topic == configured_topic or is_own(topic)] or requested
        return self._select_best("CameraInfo", own, configured_topic, rank_info)

    def list_role_topics(self, message_types: SensorMessageTypes, role: MessageRole) -> list[str]:
        return sorted(topic for topic, name in self._types.items() if message_types.has_role(name, role))

    def list_odometry_topics(
        self, message_types: SensorMessageTypes, configured_topic: str, pose_topics: Collection[str | None] = ()
    ) -> list[str]:
        """`pose_topics` are those of the cameras' poses.

        A topic of geometry_msgs may as well hold commands or another frame's pose, so it counts only if it is named.
        """
        topics = [topic for topic in self.list_role_topics(message_types, "odometry") if topic not in pose_topics]
        topics += [topic for topic in self.list_topics(*TRANSFORM_TYPES) if topic.endswith(TF_TOPIC)]
        named = {*self.select_requested(topics), configured_topic}
        return [topic for topic in topics if topic in named or "odom" in strip_package(self._types[topic]).lower()]

    def select_odometry(self, candidates: Collection[str], reference_topic: str, configured_topic: str) -> str | None:
        """Prefer nav_msgs/Odometry, and then the longest common namespace with `reference_topic`."""

        def rank_odometry(topic: str) -> tuple[Any, ...]:
            return strip_package(self._types[topic]) == "Odometry", _count_common_components(topic, reference_topic)

        return self._select_best("odometry", candidates, configured_topic, rank_odometry)

    def select_imu(
        self, candidates: Collection[str], message_types: SensorMessageTypes, configured_topic: str
    ) -> str | None:
        """Unless one is named, return the sensor_msgs/Imu with the shortest name that starts with an attitude."""
        named = {*self.select_requested(candidates), configured_topic}
        usable = [
            topic
            for topic in candidates
            if topic in named
            or (strip_package(self._types[topic]) == "Imu" and self._has_attitude(topic, message_types))
        ]
        return self._select_best("IMU", usable, configured_topic, lambda topic: (-len(topic), topic))

    def select_only(self, description: str, candidates: Collection[str], configured_topic: str) -> str | None:
        return self._select_best(description, candidates, configured_topic, lambda _: ())

    def _select_best(
        self,
        description: str,
        candidates: Collection[str],
        configured_topic: str,
        rank: Callable[[str], tuple[Any, ...]],
    ) -> str | None:
        """Of those that --topic names, or else of all: return `configured_topic`, or else that of the highest rank."""
        candidates = self.select_requested(sorted(candidates)) or sorted(candidates)
        best = [
            topic for topic in candidates if configured_topic in (topic, strip_transport_suffix(topic))
        ] or candidates
        if len(best) > 1:
            ranks = {topic: rank(topic) for topic in best}
            best = [topic for topic in best if ranks[topic] == max(ranks.values())]
        if len(best) > 1:
            raise InputError(self._source, f"has several {description} topics; choose with --topic: {' '.join(best)}")
        return best[0] if best else None

    def _is_derived_image(self, topic: str) -> bool:
        if _DERIVED_IMAGE_NAME.search(topic):
            return True
        message = self.get_first_message(topic)
        label = getattr(message, "encoding", None) or getattr(message, "format", "")
        return bool(_DEPTH_ENCODING.search(label)) or (label.startswith("mono16") and "depth" in topic.lower())

    def _has_attitude(self, topic: str, message_types: SensorMessageTypes) -> bool:
        message, fields = self.get_first_message(topic), message_types.get_fields(self._types[topic])
        try:
            reading = fields and read_sensor_message(message, fields)
        except InvalidReadingError:
            return False
        # A level IMU may start at the default quaternion. REP 145 marks one without an orientation by a variance of -1.
        variance, *_ = getattr(message, "orientation_covariance", (0,))
        return bool(reading and variance >= 0 and (has_attitude(reading) or len(self.list_topics("Imu")) == 1))


def _rank_image(topic: str) -> tuple[bool, bool]:
    """Prefer colour to depth and infrared, and then an unrectified image to a rectified one."""
    words = [word for word in _split_words(topic) if word in _NON_COLOUR_WORDS | _COLOUR_WORDS]
    is_colour = not (words and words[-1] in _NON_COLOUR_WORDS)  # The last counts, as in /depth_cam/rgb/image_raw.
    return is_colour, not is_rectified(topic)


def _split_words(name: str) -> list[str]:
    return re.findall(r"[a-z]+", name.lower())


def _count_common_components(first: str, second: str) -> int:
    return len(PurePosixPath(commonpath((first, second))).parts)


def _get_frame_id(message: Any) -> str:
    return str(getattr(getattr(message, "header", None), "frame_id", "")).lstrip("/")


def _get_size(message: Any) -> tuple[int, int]:
    """Return zeros for a compressed image."""
    return getattr(message, "width", 0), getattr(message, "height", 0)


def _has_same_aspect_ratio(first_size: tuple[int, int], second_size: tuple[int, int]) -> bool:
    (first_width, first_height), (second_width, second_height) = first_size, second_size
    return (
        abs(first_width * second_height - second_width * first_height) <= MAX_ASPECT_ERROR * first_width * second_height
    )
