"""Converts odometry of any frame to the planar pose of the robot's base, through the transform tree.

With a for the base and c for the frame that odometry describes, a pose gives odom_from_a = odom_from_c c_from_a.
A twist gives the step a_from_c(t0) exp(twist (t1 - t0)) c_from_a(t1), which excludes the motion of a neck.
"""

import math
from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.errors import InvalidReadingError
from pitchsense.config.robot import FrameIds
from pitchsense.conversions.box_synchronizer import DropCallback
from pitchsense.conversions.decode import check_array, check_planar_pose
from pitchsense.conversions.frame_names import find_odometry_frame, is_body_frame
from pitchsense.conversions.ground_frame import GroundFrame
from pitchsense.conversions.sensor_messages import SensorReading
from pitchsense.geometry.pose2 import Pose2
from pitchsense.geometry.rotations import convert_to_transform, project_to_plane
from pitchsense.geometry.transform3 import Transform3, convert_to_matrix
from pitchsense.geometry.transform_buffer import list_ancestors
from pitchsense.geometry.transform_history import MAX_SAMPLE_INTERVAL_NS, MissingTransformError
from pitchsense.types.sensors import Odometry
from pitchsense.types.stamped import NS_PER_S

# All chosen by hand.
_MAX_PENDING_COUNT = 1000
_MAX_TWIST_INTERVAL_NS = NS_PER_S  # A twist is not integrated over a longer interval.
_MIN_SPEED_MPS, _MIN_TURN_RATE_RADPS = 0.02, 0.05  # A smaller twist beside a constant pose may be noise at rest.


class _PendingReading(NamedTuple):
    stamp_ns: int
    parent_frame: str
    child_frame: str  # Empty for the base.
    pose: Transform3 | None
    twist: Float64Array | None  # Its linear and angular rows. None if the pose is used alone.


class _TwistState(NamedTuple):
    stamp_ns: int
    odom_from_base: Pose2
    base_from_child: Float64Array


class OdometrySource:
    """A reading waits for the transforms at its stamp. No method blocks."""

    def __init__(self, frames: FrameIds, ground_frame: GroundFrame, on_dropped: DropCallback) -> None:
        self._frames, self._ground_frame, self._on_dropped = frames, ground_frame, on_dropped
        self._transforms = ground_frame.transforms
        self._pending: deque[_PendingReading] = deque()
        self._first_pose: Transform3 | None = None
        self._has_position = self._has_orientation = False  # Whether that part of the pose has ever changed.
        self._twist_state: _TwistState | None = None
        self._last_tf_stamp_ns: int | None = None
        self.is_integrated = False  # Whether the messages have a twist, and no position.
        self.warning = ""

    def add_reading(self, stamp_ns: int, reading: SensorReading) -> None:
        """Queue a message's reading. Raises InvalidReadingError."""
        pose, linear, angular = reading.pose, reading.linear_velocity_mps, reading.angular_velocity_radps
        is_moving = bool(linear and angular) and (
            math.hypot(*linear or ()) > _MIN_SPEED_MPS
            or (math.hypot(*angular or ()) > _MIN_TURN_RATE_RADPS and not self._has_orientation)
        )
        if pose and not any(pose) and not self._has_position and (is_moving or self.is_integrated):
            pose = None  # Not even the quaternion is filled in.
        if pose:
            check_planar_pose(pose)
            self._track_pose_changes(pose)
        self.is_integrated = not self._has_position and (self.is_integrated or is_moving or pose is None)
        twist = check_array("twist", (linear, angular), (2, 3)) if self.is_integrated else None
        # A message without a pose has its twist's frame in the header.
        parent, child = (reading.frame_id, reading.child_frame_id) if reading.pose else ("", reading.frame_id)
        self._ground_frame.odometry_child_frame = child
        self._pending.append(_PendingReading(stamp_ns, parent, child, pose, twist))

    def sample_transform_tree(self) -> None:
        """For odometry on /tf: queue the chain from the odometry frame to the base, at its fastest link's new stamp."""
        base_frame = self._ground_frame.base_frame
        if not (odometry_frame := self._find_tf_odometry_frame(base_frame)):
            return
        links = self._transforms.list_dynamic_links(odometry_frame, base_frame)
        fastest_link = min(links, key=lambda link: link.period_ns, default=None)
        stamp_ns = fastest_link.last_added_ns if fastest_link else None
        if stamp_ns is not None and stamp_ns != self._last_tf_stamp_ns:
            self._last_tf_stamp_ns = stamp_ns
            self._pending.append(_PendingReading(stamp_ns, odometry_frame, "", None, None))

    def pop_ready_values(self, can_wait: bool = True) -> list[Odometry]:
        """Return the values of the queued readings, up to the first that should wait for a transform."""
        values = []
        while self._pending:
            reading = self._pending[0]
            is_within_timeout = 0 <= self._pending[-1].stamp_ns - reading.stamp_ns <= MAX_SAMPLE_INTERVAL_NS
            try:
                values.append(Odometry(reading.stamp_ns, self._convert_reading(reading)))
            except MissingTransformError as error:
                if error.is_pending and can_wait and is_within_timeout and len(self._pending) < _MAX_PENDING_COUNT:
                    break
                cause = f"odometry cannot be transformed to {self._ground_frame.base_frame}: {error}"
                self._on_dropped(InvalidReadingError("odometry_without_transform", cause))
            except InvalidReadingError as error:
                self._on_dropped(error)
            self._pending.popleft()
        return values

    def _track_pose_changes(self, pose: Transform3) -> None:
        self._first_pose = self._first_pose or pose
        (x_m, y_m, _, *quaternion), (first_x_m, first_y_m, _, *first_quaternion) = pose, self._first_pose
        self._has_position |= (x_m, y_m) != (first_x_m, first_y_m)
        self._has_orientation |= quaternion != first_quaternion

    def _find_tf_odometry_frame(self, base_frame: str) -> str | None:
        """Return frames.odom, or else an ancestor with `odom` in its name, or else the first outside the body."""
        if self._transforms.is_connected(self._frames.odom, base_frame):
            return self._frames.odom
        parents = self._transforms.parents
        _, *ancestors = list_ancestors(base_frame, parents)
        outside_frame = next((frame for frame in ancestors if not is_body_frame(frame)), None)
        return find_odometry_frame(base_frame, parents) or outside_frame

    def _convert_reading(self, reading: _PendingReading) -> Pose2:
        stamp_ns, parent_frame, child_frame, pose, twist = reading
        child_from_base = self._lookup_child_from_base(child_frame, stamp_ns)
        if pose is None and twist is None:
            base_frame = self._ground_frame.base_frame
            pose = convert_to_transform(self._transforms.lookup_transform(parent_frame, base_frame, stamp_ns))
        elif pose:
            # Only static links: the others may include the transform from frames.map that the localizer publishes.
            odom_from_parent = self._transforms.lookup_static_transform(self._frames.odom, parent_frame)
            if child_from_base is not None:
                pose = convert_to_transform(convert_to_matrix(pose) @ child_from_base)
            if odom_from_parent is not None:
                pose = convert_to_transform(odom_from_parent @ convert_to_matrix(pose))
        planar_pose = check_planar_pose(pose) if pose else None
        if pose:
            self._ground_frame.add_odometry_pose(stamp_ns, pose)
        if planar_pose and twist is None and self._has_position:
            return planar_pose
        return self._integrate_twist(stamp_ns, twist, planar_pose, child_from_base)

    def _lookup_child_from_base(self, child_frame: str, stamp_ns: int) -> Float64Array | None:
        """Return None if odometry is taken to describe the base. Raises MissingTransformError."""
        base_frame, self.warning = self._ground_frame.base_frame, ""
        if child_frame in ("", base_frame):
            return None
        if self._transforms.is_connected(child_frame, base_frame):
            return self._transforms.lookup_transform(child_frame, base_frame, stamp_ns)
        if self._transforms.frames and not is_body_frame(child_frame):
            self.warning = (
                f"odometry describes {child_frame[:100]}, which /tf does not connect to {base_frame}; "
                f"it is taken as the pose of {base_frame}"
            )
        return None

    def _integrate_twist(
        self, stamp_ns: int, twist: Float64Array | None, pose: Pose2 | None, child_from_base: Float64Array | None
    ) -> Pose2:
        """Without `twist`, start again from `pose`. With both, a heading that changes comes from `pose`."""
        child_from_base = np.eye(4) if child_from_base is None else child_from_base
        state = self._twist_state
        if twist is None or state is None:
            odom_from_base = pose or Pose2()
        elif 0 < (interval_ns := stamp_ns - state.stamp_ns) <= _MAX_TWIST_INTERVAL_NS:
            step = state.base_from_child @ _compute_twist_step(twist, interval_ns / NS_PER_S) @ child_from_base
            odom_from_base = state.odom_from_base @ project_to_plane(convert_to_transform(step))
            if pose and self._has_orientation:
                odom_from_base = odom_from_base._replace(heading_rad=pose.heading_rad)
        elif -_MAX_TWIST_INTERVAL_NS <= interval_ns <= 0:  # Out of order: its interval is already integrated.
            return state.odom_from_base
        else:
            odom_from_base = state.odom_from_base
        self._twist_state = _TwistState(stamp_ns, odom_from_base, np.linalg.inv(child_from_base))
        return odom_from_base


def _compute_twist_step(twist: Float64Array, interval_s: float) -> Float64Array:
    """Return the 4x4 motion at a constant twist, by the midpoint rule."""
    translation_m, rotation_vector_rad = twist * interval_s
    half_rotation, _ = cv2.Rodrigues(rotation_vector_rad / 2)
    step = np.eye(4)
    step[:3, :3], step[:3, 3] = half_rotation @ half_rotation, half_rotation @ translation_m
    return step
