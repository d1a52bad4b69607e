"""Readers that convert a topic's messages to pipeline values. Nodes, bag replay and `doctor` share them."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from pitchsense.common.errors import InvalidReadingError
from pitchsense.config.robot import FrameIds
from pitchsense.conversions.decode import decode_external_pose, decode_message, decode_planar_pose, get_stamp_ns
from pitchsense.geometry.pose2 import Pose2
from pitchsense.geometry.rotations import convert_to_transform, project_to_plane
from pitchsense.geometry.transform3 import convert_rpy_to_matrix
from pitchsense.geometry.transform_buffer import TransformBuffer
from pitchsense.types.sensors import ExternalPose, InitialPose
from pitchsense.types.stamped import Stamped

# Returns the values that a message completes, which may be none. Raises InvalidReadingError.
type MessageReader = Callable[[Any], Iterable[Stamped] | None]


def make_message_reader(
    value_type: type[Stamped], frames: FrameIds, transforms: TransformBuffer | None = None
) -> MessageReader:
    """Return the reader for the topic of `value_type`. Those of images and odometry are in `sensor_inputs`."""
    if value_type is InitialPose:
        return partial(_read_initial_pose, frames, transforms or TransformBuffer())
    if value_type is ExternalPose:
        return partial(_read_external_pose, frames, transforms or TransformBuffer())
    return lambda message: [decode_message(value_type, message)]


def _read_initial_pose(frames: FrameIds, transforms: TransformBuffer, message: Any) -> list[InitialPose]:
    map_from_frame = _lookup_field_frame(frames, transforms, message)
    pose = decode_planar_pose(message.pose.pose)
    return [InitialPose(get_stamp_ns(message), map_from_frame @ pose if map_from_frame else pose)]


def _read_external_pose(frames: FrameIds, transforms: TransformBuffer, message: Any) -> list[ExternalPose]:
    map_from_frame, value = _lookup_field_frame(frames, transforms, message), decode_external_pose(message)
    if not map_from_frame:
        return [value]
    jacobian = convert_rpy_to_matrix((0, 0, 0), (0, 0, map_from_frame.heading_rad))[:3, :3]
    return [ExternalPose(value.stamp_ns, map_from_frame @ value.pose, jacobian @ value.covariance @ jacobian.T)]


def _lookup_field_frame(frames: FrameIds, transforms: TransformBuffer, message: Any) -> Pose2 | None:
    """Return the pose of the message's frame in frames.map, if static transforms connect them.

    Teams use many names for the field frame, so any other is taken as that, and gives None. But a pose in one of the
    robot's frames, which rviz publishes if that is its fixed frame, is rejected.
    """
    if (frame_id := message.header.frame_id.lstrip("/")) in {frames.odom, frames.base} - {frames.map}:
        raise InvalidReadingError(
            "pose_in_wrong_frame", f"a pose's header.frame_id must be the field frame {frames.map}, got {frame_id}"
        )
    map_from_frame = transforms.lookup_static_transform(frames.map, frame_id)
    return None if map_from_frame is None else project_to_plane(convert_to_transform(map_from_frame))
