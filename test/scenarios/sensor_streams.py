"""Sensor messages of a robot whose motion is known exactly, and a harness that passes them to SensorInputs."""

import math
from collections import Counter
from functools import partial

import numpy as np

from pitchsense.common.errors import InvalidReadingError
from pitchsense.config.cameras import resolve_topic_name
from pitchsense.config.robot import make_config
from pitchsense.conversions.messages import Image, Odometry, TFMessage, load_message_class
from pitchsense.conversions.sensor_inputs import SensorInputs
from pitchsense.geometry.camera_model import CameraIntrinsics
from pitchsense.geometry.rotations import convert_to_transform, project_to_plane
from pitchsense.geometry.transform3 import BODY_FROM_OPTICAL, convert_rpy_to_matrix
from pitchsense.ros.encode import encode_camera_info, encode_transform, make_header
from pitchsense.types import sensors
from pitchsense.types.referee import FallState
from pitchsense.types.stamped import NS_PER_S

START_NS = 1000 * NS_PER_S
OPTICAL_FRAME = "camera_optical_frame"
INTRINSICS = CameraIntrinsics(32, 24, np.array([[30, 0, 15.5], [0, 30, 11.5], [0, 0, 1]]), np.zeros(0))
_PIXELS = np.zeros((24, 32), np.uint8)


class SensorHarness:
    def __init__(self, values=None):
        self.dropped, self.values = Counter(), []
        resolve_topic = partial(resolve_topic_name, "")
        self.inputs = SensorInputs(make_config(values or {}), self._count_error, resolve_topic)
        topics = self.inputs.list_topics((sensors.CameraImage, sensors.Odometry, FallState))
        self._topics = {each.topic: each for each in topics}

    def send(self, topic, message, arrival_ns=0):
        """Return the values that `message` completes. A topic that is not subscribed to gives none."""
        try:
            values = list(self._topics[topic].read_message(message, arrival_ns)) if topic in self._topics else []
        except InvalidReadingError as error:
            self._count_error(error)
            return []
        self.values += values
        return values

    def list_values(self, value_type):
        return [value for value in self.values if isinstance(value, value_type)]

    def _count_error(self, error):
        self.dropped[error.key] += 1


class Instant:
    """A humanoid that walks along an arc, while its torso sways and its head pans. Each pose is a 4x4 matrix."""

    def __init__(self, index, rate_hz=50):
        self.index, self._rate_hz, time_s = index, rate_hz, index / rate_hz
        self.stamp_ns, heading_rad = START_NS + index * NS_PER_S // rate_hz, 0.4 * time_s
        position_m = math.sin(heading_rad), 1 - math.cos(heading_rad), 0
        self.odom_from_ground = convert_rpy_to_matrix(position_m, (0, 0, heading_rad))
        sway = math.sin(4 * time_s)
        self.ground_from_torso = convert_rpy_to_matrix((0, 0, 0.5 + 0.02 * sway), (0.08 * sway, 0.15, 0))
        self.torso_from_head = convert_rpy_to_matrix((0.02, 0, 0.3), (0, 0.4, 0.8 * math.sin(time_s)))
        self.head_from_camera = convert_rpy_to_matrix((0.05, 0.03, -0.02), (0.01, 0.1, 0.02)) @ BODY_FROM_OPTICAL
        self.odom_from_torso = self.odom_from_ground @ self.ground_from_torso
        self.torso_from_camera = self.torso_from_head @ self.head_from_camera
        self.ground_from_camera = self.ground_from_torso @ self.torso_from_camera
        self.odom_from_camera = self.odom_from_ground @ self.ground_from_camera
        self.planar_pose = project_to_plane(convert_to_transform(self.odom_from_ground))

    def make_tf(self, *links):
        """Each link is a parent, a child and `parent_from_child`."""
        transforms = [encode_transform(self.stamp_ns, *frames, convert_to_transform(pose)) for *frames, pose in links]
        return TFMessage(transforms=transforms)

    def make_odometry(self, child_frame, odom_from_child, parent_frame="odom"):
        message = Odometry(header=make_header(self.stamp_ns, parent_frame), child_frame_id=child_frame)
        message.pose.pose = make_pose(odom_from_child)
        return message

    def make_twist(self, pose_name):
        """Return the twist since the previous instant of the frame whose pose in odom is the attribute `pose_name`."""
        before, after = getattr(Instant(self.index - 1, self._rate_hz), pose_name), getattr(self, pose_name)
        *translation_m, x, y, z, _ = convert_to_transform(np.linalg.inv(before) @ after)
        twist = load_message_class("geometry_msgs/msg/Twist")()
        twist.linear.x, twist.linear.y, twist.linear.z = np.multiply(translation_m, self._rate_hz)
        twist.angular.x, twist.angular.y, twist.angular.z = np.multiply((x, y, z), 2 * self._rate_hz)
        return twist

    def make_imu(self, frame_id, world_from_imu):
        message = load_message_class("sensor_msgs/msg/Imu")(header=make_header(self.stamp_ns, frame_id))
        message.orientation = make_pose(world_from_imu).orientation
        _, _, up_vector = world_from_imu[:3, :3]
        acceleration = message.linear_acceleration
        acceleration.x, acceleration.y, acceleration.z = 9.81 * up_vector
        return message

    def make_camera_messages(self, info_topic="/camera/camera_info", image_topic="/camera/image_raw"):
        header = make_header(self.stamp_ns, OPTICAL_FRAME)
        height, width = _PIXELS.shape
        image = Image(header=header, height=height, width=width, encoding="mono8", step=width, data=_PIXELS.ravel())
        return [
            (info_topic, encode_camera_info(self.stamp_ns, OPTICAL_FRAME, _PIXELS, INTRINSICS)),
            (image_topic, image),
        ]


def make_pose(matrix):
    pose = load_message_class("geometry_msgs/msg/Pose")()
    position, rotation = pose.position, pose.orientation
    position.x, position.y, position.z, rotation.x, rotation.y, rotation.z, rotation.w = convert_to_transform(matrix)
    return pose


def compute_errors(values):
    """Return the errors (m and rad) of each image's camera pose, and of each odometry pose relative to the first."""
    camera_errors, odometry_errors, true_from_reported = [], [], None
    for value in values:
        instant = Instant(round((value.stamp_ns - START_NS) * 50 / NS_PER_S))
        if isinstance(value, sensors.CameraImage) and value.geometry:
            camera_errors.append(np.abs(value.geometry.robot_from_camera - instant.ground_from_camera).max())
        elif isinstance(value, sensors.Odometry):
            true_from_reported = true_from_reported or instant.planar_pose @ value.odom_from_robot.inverse()
            odometry_errors.append((true_from_reported @ value.odom_from_robot).compute_distance_m(instant.planar_pose))
    return camera_errors, odometry_errors
