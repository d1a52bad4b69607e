"""The input of every check: a topic snapshot, decoded into images and odometry as the robot's nodes would decode it."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from pitchsense.common.errors import InvalidReadingError
from pitchsense.config.cameras import SingleCameraParams, resolve_topic_name
from pitchsense.conversions.decode import get_stamp_ns
from pitchsense.conversions.image_assembler import CameraFeed
from pitchsense.conversions.message_type_names import TRANSFORM_TYPES, strip_package
from pitchsense.conversions.sensor_inputs import SensorInputs, SensorRole, SensorTopic
from pitchsense.pipeline.stage_registry import StageContext
from pitchsense.tools.diagnostics.line_diagnosis import LineDiagnosis, diagnose_lines
from pitchsense.tools.diagnostics.line_fit import LineFitter
from pitchsense.tools.diagnostics.motion_diagnosis import MotionDiagnosis, diagnose_motion
from pitchsense.tools.diagnostics.topic_snapshot import TopicSnapshot
from pitchsense.types.sensors import CameraImage, Odometry
from pitchsense.types.stage import FAULT_PREFIX
from pitchsense.types.stamped import NS_PER_S, Stamped

UNDECIDED_TEXT = "these data do not tell which is wrong"  # Ends a finding that has several possible causes.
# The checks that run vision subsample their input to these intervals.
_MIN_IMAGE_INTERVAL_NS, _MIN_ODOMETRY_INTERVAL_NS = 9 * NS_PER_S // 100, NS_PER_S // 60


class Finding(NamedTuple):
    problem: str
    fix: str = ""  # Empty if the check could not run; `problem` then gives the reason.
    is_note: bool = False  # The robot works as it is, and `fix` is optional.

    @property
    def is_fault(self) -> bool:
        return bool(self.fix) and not self.is_note


class DiagnosticContext:
    def __init__(self, snapshot: TopicSnapshot, robot: StageContext, namespace: str) -> None:
        self.snapshot, self.robot, self.config, self._namespace = snapshot, robot, robot.config, namespace
        self.odometry_topic = resolve_topic_name(namespace, self.config.topics.odometry)
        self.box_errors: list[InvalidReadingError] = []  # Of the boxes that were valid, but not used.
        cameras = self.config.camera.by_section
        image_topics = {f"{section}.image_topic": self.get_image_topic(cameras[section]) for section in cameras}
        self.inputs = SensorInputs(self.config, self._on_dropped, partial(resolve_topic_name, namespace), image_topics)
        self.feeds = self.inputs.feeds
        self.values: list[tuple[int, Stamped]] = []  # Each with its arrival time in nanoseconds.
        self.geometry_warnings: dict[CameraFeed, str] = {}  # The last one of each feed that has had any.
        # The error message of each rejected message, by topic and error key.
        self.rejections = defaultdict[tuple[str, str], list[str]](list)

        topics = self.inputs.list_topics((CameraImage, Odometry), snapshot.list_received_topics(*TRANSFORM_TYPES))
        self.feeds_by_boxes_topic = {each.topic: list(each.feeds) for each in topics if each.role == SensorRole.BOXES}
        topics = [each for each in topics if snapshot.types.get(each.topic, "") in map(strip_package, each.type_names)]
        for topic in topics:
            if topic.role == SensorRole.CAMERA_INFO and (info := snapshot.get_first_message(topic.topic)) is not None:
                topic.read_message(info, 0)  # It also applies to the images that arrived before it.
            if topic.role == SensorRole.IMAGE:
                for arrival_ns, image in snapshot.get_messages(topic.topic)[:1]:
                    self.inputs.clock.add_stamped_arrival(get_stamp_ns(image), arrival_ns)
        self._decode_in_arrival_order(topics)
        self.odometry = [value for _, value in self.values if isinstance(value, Odometry)]

    def _on_dropped(self, error: InvalidReadingError) -> None:
        """Record an error about a message that was accepted at first."""
        if "box" in error.key:
            self.box_errors.append(error)
        else:
            self.rejections[self.odometry_topic, error.key].append(str(error))

    def _decode_in_arrival_order(self, topics: list[SensorTopic]) -> None:
        arrivals = [
            (arrival_ns, topic.topic, topic.read_message, message)
            for topic in topics
            for arrival_ns, message in self.snapshot.get_messages(topic.topic)
        ]
        for arrival_ns, topic, read_message, message in sorted(arrivals, key=itemgetter(0)):
            try:
                self.values += [(arrival_ns, value) for value in read_message(message, arrival_ns)]
            except InvalidReadingError as error:
                self.rejections[topic, error.key].append(str(error))
            self.geometry_warnings |= {feed: feed.warning for feed in self.feeds if feed.warning}

    def get_image_topic(self, camera: SingleCameraParams) -> str:
        """A bag may contain only the compressed copy of the topic to which the robot subscribes."""
        topic = resolve_topic_name(self._namespace, camera.subscribed_image_topic)
        is_missing_from_bag = not self.snapshot.is_live and topic not in self.snapshot.types
        return f"{topic}/compressed" if is_missing_from_bag and not topic.endswith("/compressed") else topic

    def get_info_topic(self, camera: SingleCameraParams) -> str:
        return resolve_topic_name(self._namespace, camera.info_topic)

    def list_reported_statuses(self) -> list[Any]:
        """Return the DiagnosticStatus messages of this robot's running nodes."""
        return [
            status
            for topic in self.snapshot.list_received_topics("DiagnosticArray")
            for _, message in self.snapshot.get_messages(topic)
            for status in message.status
            if status.hardware_id == self._namespace
        ]

    def list_reported_faults(self) -> Iterator[tuple[str, str]]:
        """Yield the identifier and message of each fault that this robot's running nodes publish."""
        for status in self.list_reported_statuses():
            for entry in status.values:
                if entry.key.startswith(FAULT_PREFIX):
                    yield entry.key.removeprefix(FAULT_PREFIX), entry.value

    def list_images(self, frame_id: str) -> list[CameraImage]:
        return [value for _, value in self.values if isinstance(value, CameraImage) and value.camera == frame_id]

    @cached_property
    def line_fitter(self) -> LineFitter:
        """Has the odometry and the images with geometry, subsampled, and without repeated stamps or frames."""
        values: list[Odometry | CameraImage] = []
        last_images: dict[str, CameraImage] = {}
        last_odometry: Odometry | None = None
        for _, value in self.values:
            if isinstance(value, Odometry):
                if not last_odometry or value.stamp_ns - last_odometry.stamp_ns >= _MIN_ODOMETRY_INTERVAL_NS:
                    values.append(last_odometry := value)
            elif isinstance(value, CameraImage) and value.geometry:
                last = last_images.get(value.camera)
                is_due = not last or value.stamp_ns - last.stamp_ns >= _MIN_IMAGE_INTERVAL_NS
                if is_due and not (last and np.array_equal(last.image, value.image)):
                    values.append(value)
                    last_images[value.camera] = value
        return LineFitter(values, self.robot)

    @cached_property
    def line_diagnosis(self) -> LineDiagnosis:
        return diagnose_lines(self.line_fitter, self.robot, [feed.frame_id for feed in self.feeds])

    @cached_property
    def motion_diagnosis(self) -> MotionDiagnosis:
        """Of the first camera."""
        return diagnose_motion(self.line_fitter, self.line_diagnosis, self.feeds[0].frame_id, self.config)
