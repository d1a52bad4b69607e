"""Converts pipeline values to ROS messages."""

import math
from typing import Any

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array, UInt8Array
from pitchsense.config.robot import FrameIds, RobotConfig
from pitchsense.conversions.decode import PLANAR_POSE_AXES
from pitchsense.conversions.message_fields import build_message_fields
from pitchsense.conversions.messages import (
    CameraInfo,
    CompressedImage,
    Header,
    Image,
    Odometry,
    Pose,
    PoseWithCovarianceStamped,
    TFMessage,
    Time,
    TransformStamped,
    get_type_name,
    load_message_class,
    serialize_message,
)
from pitchsense.conversions.topics import CAMERA_INFO_TOPIC, IMAGE_TOPIC, ODOMETRY_TOPIC, TF_TOPIC, TOPICS
from pitchsense.geometry.camera_model import CameraIntrinsics
from pitchsense.geometry.pose2 import Pose2
from pitchsense.geometry.transform3 import Transform3
from pitchsense.types.estimates import PoseBelief, World
from pitchsense.types.percepts import ClassBoxes
from pitchsense.types.sensors import SensorReadings
from pitchsense.types.stamped import NS_PER_S, Stamped

# The entries for x, y and yaw in a row-major 6x6 covariance.
_PLANAR_COVARIANCE_INDICES = [6 * row + column for row in PLANAR_POSE_AXES for column in PLANAR_POSE_AXES]
_JPEG_QUALITY = 90


def encode_time(stamp_ns: int) -> Any:
    return Time(sec=stamp_ns // NS_PER_S, nanosec=stamp_ns % NS_PER_S)


def make_header(stamp_ns: int, frame_id: str) -> Any:
    return Header(stamp=encode_time(stamp_ns), frame_id=frame_id)


def serialize_for_bag(message: Any) -> tuple[str, bytes]:
    """Return the message's type name and its CDR bytes, as a bag stores them."""
    return get_type_name(type(message)), serialize_message(message)


def get_message_class(value_type: type[Stamped]) -> Any:
    return load_message_class(f"pitchsense/msg/{TOPICS[value_type].message}")


def encode_message(value: Stamped, frames: FrameIds) -> Any:
    """Encode `value` as its message in msg/."""
    fields = build_message_fields(value, lambda name: load_message_class(f"pitchsense/msg/{name}"))
    frame_id = {"camera": fields.get("camera", ""), "base": frames.base, "map": frames.map}[TOPICS[type(value)].frame]
    return get_message_class(type(value))(header=make_header(value.stamp_ns, frame_id), **fields)


def convert_to_transform3(pose: Pose2) -> Transform3:
    return pose.x_m, pose.y_m, 0.0, 0.0, 0.0, math.sin(pose.heading_rad / 2), math.cos(pose.heading_rad / 2)


def _fill_pose_fields(position: Any, rotation: Any, transform: Transform3) -> None:
    position.x, position.y, position.z, rotation.x, rotation.y, rotation.z, rotation.w = map(float, transform)


def encode_pose(pose: Pose2) -> Any:
    message = Pose()
    _fill_pose_fields(message.position, message.orientation, convert_to_transform3(pose))
    return message


def encode_transform(stamp_ns: int, parent: str, child: str, transform: Transform3) -> Any:
    message = TransformStamped(header=make_header(stamp_ns, parent), child_frame_id=child)
    _fill_pose_fields(message.transform.translation, message.transform.rotation, transform)
    return message


def encode_map_from_odom(belief: PoseBelief, frames: FrameIds, tolerance_s: float) -> Any:
    """Return the transform from the map frame to the odometry frame, which a localizer publishes under REP 105.

    tf does not extrapolate, and odometry is always newer than the last processed image. So, as in nav2's AMCL, the
    stamp is `tolerance_s` after the image's.
    """
    stamp_ns = belief.stamp_ns + round(tolerance_s * NS_PER_S)
    map_from_odom = convert_to_transform3(belief.pose @ belief.odom_from_robot.inverse())
    return TFMessage(transforms=[encode_transform(stamp_ns, frames.map, frames.odom, map_from_odom)])


def encode_pose_with_covariance(stamp_ns: int, pose: Pose2, covariance: Float64Array | None, frames: FrameIds) -> Any:
    message = PoseWithCovarianceStamped(header=make_header(stamp_ns, frames.map))
    _fill_pose_fields(message.pose.pose.position, message.pose.pose.orientation, convert_to_transform3(pose))
    if covariance is not None:
        message.pose.covariance[_PLANAR_COVARIANCE_INDICES] = covariance.ravel()
    return message


def encode_world_pose(world: World, frames: FrameIds) -> Any:
    return encode_pose_with_covariance(world.stamp_ns, world.pose, world.pose_covariance, frames)


def encode_odometry(stamp_ns: int, odom_from_robot: Pose2, frames: FrameIds) -> Any:
    message = Odometry(header=make_header(stamp_ns, frames.odom), child_frame_id=frames.base)
    _fill_pose_fields(message.pose.pose.position, message.pose.pose.orientation, convert_to_transform3(odom_from_robot))
    return message


def encode_image(stamp_ns: int, frame_id: str, bgr: AnyArray) -> Any:
    height, width, channel_count = bgr.shape
    return Image(
        header=make_header(stamp_ns, frame_id),
        height=height,
        width=width,
        encoding="bgr8",
        step=channel_count * width,
        data=bgr.ravel(),
    )


def encode_jpeg(header: Any, bgr: AnyArray) -> Any:
    _, jpeg = cv2.imencode(".jpg", bgr, (cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY))
    return CompressedImage(header=header, format="bgr8; jpeg compressed bgr8", data=jpeg.ravel())


def encode_boxes(header: Any, content: ClassBoxes) -> Any:
    message_class = load_message_class("pitchsense/msg/ImageBoxes")
    return message_class(header=header, boxes=content.boxes.ravel(), class_names=list(content.class_names))


def encode_camera_info(stamp_ns: int, frame_id: str, bgr: UInt8Array, intrinsics: CameraIntrinsics | None) -> Any:
    """Without `intrinsics`, K stays zero, which marks a CameraInfo as uncalibrated."""
    message = CameraInfo(header=make_header(stamp_ns, frame_id), height=bgr.shape[0], width=bgr.shape[1])
    if intrinsics:
        camera_matrix = intrinsics.scale_to_size(message.width, message.height).camera_matrix
        message.distortion_model, message.d = intrinsics.distortion_model, intrinsics.distortion.copy()
        message.k, message.r = camera_matrix.flatten(), np.eye(3).ravel()
        message.p = (camera_matrix @ np.eye(3, 4)).ravel()
    return message


def encode_sensor_readings(readings: SensorReadings, namespace: str, config: RobotConfig) -> dict[str, Any]:
    """Return the messages by topic, in the order of publication: the image after its transforms and calibration."""
    stamp_ns, frames, camera_frame = readings.stamp_ns, config.frames, config.camera.frame_id
    links = [
        encode_transform(stamp_ns, frames.odom, frames.base, convert_to_transform3(readings.odom_from_robot)),
        encode_transform(stamp_ns, frames.base, camera_frame, readings.robot_from_camera),
    ]
    camera_info = encode_camera_info(stamp_ns, camera_frame, readings.image, readings.intrinsics)
    return {
        TF_TOPIC: TFMessage(transforms=links),
        f"/{namespace}/{ODOMETRY_TOPIC}": encode_odometry(stamp_ns, readings.odom_from_robot, frames),
        f"/{namespace}/{CAMERA_INFO_TOPIC}": camera_info,
        f"/{namespace}/{IMAGE_TOPIC}": encode_image(stamp_ns, camera_frame, readings.image),
    }
