"""Camera parameters: image sources, topics and mounts."""

import math
import re
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
import pydantic

from pitchsense.common.array_types import Float64Array
from pitchsense.common.parameters import Params, declare_number, declare_parameter
from pitchsense.geometry.camera_model import CameraIntrinsics
from pitchsense.geometry.camera_mount import MountCorrection
from pitchsense.geometry.transform3 import BODY_FROM_OPTICAL, convert_rpy_to_matrix

type _Vector3 = tuple[float, float, float]
type TopicName = Annotated[
    str, pydantic.StringConstraints(pattern=r"^/?[A-Za-z_][A-Za-z0-9_]*(/[A-Za-z_][A-Za-z0-9_]*)*$")
]

CAMERA_SECTIONS = "camera", "camera.second", "camera.third", "camera.fourth"
_RELATIVE_TOPIC_NAME = re.compile(r"([A-Za-z_]\w*(/[A-Za-z_]\w*)*)?", re.ASCII)
_MAX_MOUNT_OFFSET_M = 10  # Rejects a position that was given in centimetres or millimetres.
_DEFAULT_TEMPLATES = {"frame_id": "{}_optical_frame", "image_topic": "{}/image_raw", "info_topic": "{}/camera_info"}
_NAME_DESCRIPTION = "Camera name. The default topics are NAME/image_raw and NAME/camera_info."
_IMAGE_TOPIC_DESCRIPTION = "Image topic, without any /compressed suffix. Unset: NAME/image_raw."
_INFO_TOPIC_DESCRIPTION = "CameraInfo topic. Unset: NAME/camera_info."


def resolve_topic_name(namespace: str, topic: str) -> str:
    return topic if topic.startswith("/") else f"{namespace.rstrip('/')}/{topic}"


class SingleCameraParams(Params):
    name: str = declare_parameter("", f"{_NAME_DESCRIPTION} Empty: this camera does not exist.")
    image_topic: TopicName = declare_parameter("", _IMAGE_TOPIC_DESCRIPTION)
    info_topic: TopicName = declare_parameter("", _INFO_TOPIC_DESCRIPTION)
    boxes_topic: TopicName | Literal[""] = declare_parameter(
        "", "Topic of your own detector's pixel boxes: pitchsense/ImageBoxes or vision_msgs/Detection2DArray."
    )
    boxes_timeout_s: float = declare_number(0.25, 0.01, 0.6, "Maximum time that an image waits for its boxes.")
    source: str = declare_parameter(
        "", "V4L2 device, video file or image directory to capture from. Empty: another node publishes the images."
    )
    calibration: str = declare_parameter(
        "", "ROS or OpenCV calibration file, for `source` and for images without a valid CameraInfo."
    )
    intrinsics: tuple[float, float, float, float] | None = declare_parameter(
        None, "fx, fy, cx and cy in pixels of the images, for use without a valid CameraInfo or `calibration`."
    )
    distortion: tuple[float, ...] | None = declare_parameter(None, "OpenCV's pinhole coefficients for `intrinsics`.")
    aspect_mismatch: Literal["reject", "stretch", "crop"] = declare_parameter(
        "reject",
        "What an image is if its aspect ratio is not the calibration's: without geometry, the whole view resized, or "
        "its centre.",
    )
    frame_id: str = declare_parameter(
        "camera_optical_frame", "Coordinate frame of the images. Unset: NAME_optical_frame."
    )
    rate_hz: float = declare_number(
        30.0, 0.1, 240, "Playback rate of a file or directory, or the frame rate requested from the V4L2 device."
    )
    loop: bool = declare_parameter(False, "Whether playback of a file or directory restarts at its end.")
    width_px: int = declare_number(
        640,
        16,
        4096,
        "Image width requested from the V4L2 device. If width_px and height_px are unset and the calibration has "
        "another aspect ratio, the calibration's size is requested.",
    )
    height_px: int = declare_number(480, 16, 4096, "Image height requested from the V4L2 device. See width_px.")
    compressed: bool = declare_parameter(False, "Whether to subscribe to image_topic/compressed.")
    pose_topic: TopicName | Literal[""] = declare_parameter(
        "", "Topic of the pose in frames.base of the head that carries the camera, for a robot without /tf."
    )
    mount_xyz_m: _Vector3 | None = declare_parameter(
        None, "Position of the camera in frames.base, or on the head of pose_topic. Unset: /tf provides its pose."
    )
    mount_rpy_deg: _Vector3 = declare_parameter(
        (0.0, 0.0, 0.0), "Roll, pitch (positive: down) and yaw (positive: left) of the camera at mount_xyz_m."
    )
    latency_s: float = declare_number(
        0.0, -0.1, 0.6, "Time from an image's exposure to its stamp, measured on the odometry's clock."
    )
    transform_latency_s: float = declare_number(
        0.0, 0, 0.6, "Time subtracted from an image's stamp to look up the camera's pose."
    )
    correction: MountCorrection = MountCorrection()

    @pydantic.model_validator(mode="before")
    @classmethod
    def _derive_defaults_from_name(cls, values: Any) -> Any:
        if isinstance(values, dict) and (name := values.get("name")):
            return {key: template.format(name) for key, template in _DEFAULT_TEMPLATES.items()} | values
        return values

    @pydantic.field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        if not _RELATIVE_TOPIC_NAME.fullmatch(name):
            raise ValueError(f"must be a relative topic name such as camera_top, got {name!r}")
        return name

    @pydantic.model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if not self.name and self.model_fields_set:
            raise ValueError(f"a camera that sets {', '.join(sorted(self.model_fields_set))} needs a name")
        if self.intrinsics:
            self.build_configured_intrinsics(1, 1)  # Its InvalidReadingError is a ValueError.
        elif self.distortion:
            raise ValueError("distortion needs intrinsics, which is unset")
        if self.mount_xyz_m is None:
            if self.pose_topic:
                raise ValueError("pose_topic needs mount_xyz_m, the camera's position on the head, which is unset")
            if any(self.mount_rpy_deg):
                raise ValueError(f"mount_rpy_deg {list(self.mount_rpy_deg)} needs mount_xyz_m, which is unset")
            return self
        x_m, y_m, z_m = self.mount_xyz_m
        min_z_m = -_MAX_MOUNT_OFFSET_M if self.pose_topic else 0
        if not (min_z_m < z_m < _MAX_MOUNT_OFFSET_M and math.hypot(x_m, y_m) < _MAX_MOUNT_OFFSET_M):
            raise ValueError(
                f"mount_xyz_m must be above the ground and within {_MAX_MOUNT_OFFSET_M} m, got {[x_m, y_m, z_m]}"
            )
        return self

    @property
    def subscribed_image_topic(self) -> str:
        return self.image_topic.removesuffix("/compressed") + "/compressed" if self.compressed else self.image_topic

    def build_configured_intrinsics(self, width_px: int, height_px: int) -> CameraIntrinsics | None:
        """Return the model that `intrinsics` and `distortion` give for images of this size."""
        if not self.intrinsics:
            return None
        fx, fy, cx, cy = self.intrinsics
        camera_matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])
        return CameraIntrinsics(width_px, height_px, camera_matrix, np.array(self.distortion or (), dtype=float))

    @cached_property
    def fixed_mount(self) -> Float64Array | None:
        """The optical frame's pose in frames.base or on the head, before the correction. None: /tf provides it."""
        if self.mount_xyz_m is None:
            return None
        return convert_rpy_to_matrix(self.mount_xyz_m, [*map(math.radians, self.mount_rpy_deg)]) @ BODY_FROM_OPTICAL


class CameraParams(SingleCameraParams):
    """The first camera, with a subsection for each further one."""

    name: str = declare_parameter("camera", _NAME_DESCRIPTION)
    image_topic: TopicName = declare_parameter("camera/image_raw", _IMAGE_TOPIC_DESCRIPTION)
    info_topic: TopicName = declare_parameter("camera/camera_info", _INFO_TOPIC_DESCRIPTION)
    second: SingleCameraParams = SingleCameraParams()
    third: SingleCameraParams = SingleCameraParams()
    fourth: SingleCameraParams = SingleCameraParams()

    @property
    def by_section(self) -> dict[str, SingleCameraParams]:
        """The cameras that exist, by the dotted name of their parameter section."""
        cameras = zip(CAMERA_SECTIONS, (self, self.second, self.third, self.fourth), strict=True)
        return {section: camera for section, camera in cameras if camera.name}

    def find_section(self, frame_id: str) -> str | None:
        """Return the section of the camera with `frame_id`. A single camera's driver may use any frame id."""
        sections = self.by_section
        return next((name for name in sections if sections[name].frame_id == frame_id or len(sections) == 1), None)

    def get_latency_s(self, frame_id: str) -> float:
        section = self.find_section(frame_id)
        return self.by_section[section].latency_s if section else 0.0

    @pydantic.model_validator(mode="after")
    def _check_cameras_distinct(self) -> Self:
        for key in ("name", "frame_id", "image_topic"):
            values = [getattr(camera, key) for camera in self.by_section.values()]
            if len(set(values)) < len(values):
                raise ValueError(f"{key} must differ between cameras, got {values}")
        return self
