"""The flight recorder: writes every input of the estimators, and an image at intervals, to rolling MCAP files."""

import os
import threading
from collections import deque
from pathlib import Path
from typing import Any

from pitchsense.config.robot import RobotConfig
from pitchsense.conversions.messages import Bool, String, read_message_definition
from pitchsense.conversions.topics import (
    EXTERNAL_POSE_TOPIC,
    FALL_STATE_TOPIC,
    INITIAL_POSE_TOPIC,
    ODOMETRY_TOPIC,
    TOPICS,
)
from pitchsense.geometry.field_model import load_field
from pitchsense.io.bags.recorded_parameters import PARAMETERS_TOPIC, RecordedParameters
from pitchsense.io.bags.rolling_writer import (
    FLIGHT_BOXES_TOPIC,
    FLIGHT_IMAGE_TOPIC,
    START_POSE_TOPIC,
    RollingMcapWriter,
    SerializedMessage,
)
from pitchsense.pipeline.stage_registry import StageContext
from pitchsense.ros import encode
from pitchsense.ros.diagnostics import DiagnosticsPublisher
from pitchsense.ros.node import Node
from pitchsense.types.estimates import PoseState, World
from pitchsense.types.percepts import BallPercepts, FieldPercepts
from pitchsense.types.referee import FallState, RefereeState
from pitchsense.types.sensors import CameraImage, ExternalPose, InitialPose, Odometry
from pitchsense.types.stamped import NS_PER_S, Stamped
from pitchsense.types.team import LocalReport, ReceivedReport

RECORDED_TYPES = (
    CameraImage,
    Odometry,
    InitialPose,
    ExternalPose,
    BallPercepts,
    FieldPercepts,
    RefereeState,
    FallState,
    ReceivedReport,
    LocalReport,
    World,  # Only its pose, at the start of each file.
)

_FLUSH_PERIOD_S = 0.5
_JOIN_TIMEOUT_S = 3.0
_MAX_QUEUED_MESSAGES = 5000  # A stalled disk loses messages, instead of exhausting memory or blocking the stages.
_MAX_QUEUED_IMAGES = 2  # They are not compressed yet.
_LOCAL_REPORT_PERIOD_NS = NS_PER_S // 5


def get_recording_directory(node: Node, config: RobotConfig) -> Path | None:
    """Return None if recording is off. A simulation must not evict real matches from the default directory."""
    params = config.recorder
    if not params.enabled or (node.use_sim_time and not params.output_directory):
        return None
    return get_robot_directory(node, config)


def get_robot_directory(node: Node, config: RobotConfig) -> Path:
    """Return the directory for the recordings and the localizer checkpoint of the robot in the node's namespace."""
    root = config.recorder.output_directory or Path(os.environ.get("ROS_HOME", "~/.ros"), "pitchsense")
    return Path(root).expanduser() / (node.info.namespace.strip("/").replace("/", "_") or "robot")


class FlightRecorder:
    """Values are serialized after the node has published its outputs. A thread compresses images and writes."""

    def __init__(self, node: Node, config: RobotConfig, directory: Path, diagnostics: DiagnosticsPublisher) -> None:
        self._node, self._frames, self._namespace = node, config.frames, node.info.namespace.rstrip("/")
        parameters = RecordedParameters.from_context(StageContext(config, load_field(config.game.field)))
        self._writer = RollingMcapWriter(
            directory,
            round(config.recorder.max_mb * 1e6),
            self._serialize_message(0, PARAMETERS_TOPIC, String(data=parameters.model_dump_json())),
            parameters.format_files(),
            read_message_definition,
        )
        self._new_values: list[Stamped] = []
        self._queued_messages: deque[SerializedMessage] = deque(maxlen=_MAX_QUEUED_MESSAGES)
        self._queued_images: deque[tuple[int, CameraImage]] = deque(maxlen=_MAX_QUEUED_IMAGES)  # With the log time.
        self._last_recorded_ns: dict[type[Stamped], int] = {}
        self._min_periods_ns = {
            CameraImage: config.recorder.image_every_s * NS_PER_S,
            LocalReport: _LOCAL_REPORT_PERIOD_NS,
        }
        self._latest_world: World | None = None
        self._write_warning, self._close_requested = "", threading.Event()
        diagnostics.add_warning_source(self._get_warning)
        self._thread = threading.Thread(target=diagnostics.catch_errors(self._write_until_closed), daemon=True)
        self._thread.start()

    def add_value(self, value: Stamped) -> None:
        if isinstance(value, World):
            self._latest_world = value
            return
        value_type = type(value)
        last_ns = self._last_recorded_ns.get(value_type)
        if last_ns is None or abs(value.stamp_ns - last_ns) >= self._min_periods_ns.get(value_type, 0):
            self._last_recorded_ns[value_type] = value.stamp_ns
            self._new_values.append(value)

    def serialize_values(self) -> None:
        """Queue the values that were added since the last call for the writer thread."""
        if not self._new_values:
            return
        values, self._new_values, now_ns = self._new_values, [], self._node.get_time_ns()
        for value in values:
            if isinstance(value, CameraImage):
                self._queued_images.append((now_ns, value))
                if value.external_boxes is not None:
                    boxes = encode.encode_boxes(encode.make_header(value.stamp_ns, value.camera), value.external_boxes)
                    self._queued_messages.append(self._serialize_message(now_ns, FLIGHT_BOXES_TOPIC, boxes))
            else:
                self._queued_messages.append(self._serialize_message(now_ns, *self._encode_value(value)))

    def close(self) -> None:
        self._close_requested.set()
        self._thread.join(_JOIN_TIMEOUT_S)

    def _get_warning(self) -> str:
        if len(self._queued_messages) == _MAX_QUEUED_MESSAGES:
            return "the flight recorder cannot write: the disk does not respond"
        return self._write_warning

    def _encode_value(self, value: Stamped) -> tuple[str, Any]:
        """Return the topic and the message."""
        match value:
            case Odometry(stamp_ns, pose):
                return ODOMETRY_TOPIC, encode.encode_odometry(stamp_ns, pose, self._frames)
            case ExternalPose(stamp_ns, pose, covariance):
                return EXTERNAL_POSE_TOPIC, encode.encode_pose_with_covariance(stamp_ns, pose, covariance, self._frames)
            case FallState(_, fallen):
                return FALL_STATE_TOPIC, Bool(data=fallen)
            case InitialPose(stamp_ns, pose):
                return INITIAL_POSE_TOPIC, encode.encode_pose_with_covariance(stamp_ns, pose, None, self._frames)
        return TOPICS[type(value)].name, encode.encode_message(value, self._frames)

    def _serialize_message(self, log_time_ns: int, topic: str, message: Any) -> SerializedMessage:
        return SerializedMessage(f"{self._namespace}/{topic}", log_time_ns, *encode.serialize_for_bag(message))

    def _compress_image(self, log_time_ns: int, image: CameraImage) -> SerializedMessage:
        message = encode.encode_jpeg(encode.make_header(image.stamp_ns, image.camera), image.bgr)
        return self._serialize_message(log_time_ns, FLIGHT_IMAGE_TOPIC, message)

    def _write_until_closed(self) -> None:
        is_closed = False
        # Each new file starts with the last tracked pose, from which replay starts once earlier files are deleted.
        preamble: list[SerializedMessage] = []
        # These are retried after a failure, so that a brief one loses nothing.
        unwritten: deque[SerializedMessage] = deque(maxlen=_MAX_QUEUED_MESSAGES)
        while not is_closed:
            is_closed = self._close_requested.wait(_FLUSH_PERIOD_S)
            world = self._latest_world
            unwritten += [self._queued_messages.popleft() for _ in range(len(self._queued_messages))]
            unwritten += [self._compress_image(*self._queued_images.popleft()) for _ in range(len(self._queued_images))]
            if not unwritten:
                continue
            has_overflowed = len(unwritten) == _MAX_QUEUED_MESSAGES  # The preamble then precedes the lost messages.
            try:
                self._writer.write_messages(list(unwritten), () if has_overflowed else preamble)
            except OSError as error:
                self._write_warning = f"the flight recorder cannot write: {error.strerror}"
                continue
            self._write_warning = ""
            unwritten.clear()
            preamble = []
            if world and world.state == PoseState.TRACKING:
                pose = encode.encode_pose_with_covariance(world.stamp_ns, world.pose, None, self._frames)
                preamble = [self._serialize_message(0, START_POSE_TOPIC, pose)]
        self._writer.close()
