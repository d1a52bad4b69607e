"""The level frame on the ground below a robot's base, in which the stages work.

It has the base's x, y and yaw. Each of the other quantities comes from the first source that provides it:

    height    frames.base_height_m; a base_footprint in /tf; the lower of l_sole and r_sole; odometry's z; zero
    tilt      an IMU's attitude; a base_footprint in /tf; odometry's roll and pitch; none

A base that is named as a ground frame is its own base_footprint, so a drift of odometry in z or tilt has no effect.
"""

import math

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.config.robot import MAX_BASE_HEIGHT_M, FrameIds
from pitchsense.conversions.frame_names import (
    FOOTPRINT_FRAME,
    SOLE_FRAMES,
    get_sibling_frame,
    is_ground_frame,
    select_base_frame,
)
from pitchsense.conversions.imu_attitude import MIN_UPRIGHT_COSINE, ImuAttitude, get_recent_transform
from pitchsense.geometry.rotations import get_translation, get_up_vector, make_levelling_transform
from pitchsense.geometry.transform3 import Transform3, convert_to_matrix
from pitchsense.geometry.transform_buffer import TransformBuffer
from pitchsense.geometry.transform_history import MissingTransformError, TransformHistory
from pitchsense.types.stamped import NS_PER_S

# Chosen by hand.
_MIN_ODOMETRY_HEIGHT_M = 0.02
_ODOMETRY_TOLERANCE_NS = NS_PER_S // 100
_FIRST_ODOMETRY_TIMEOUT_NS = NS_PER_S  # From the first image. Until then, a base is not assumed to be on the ground.
_MAX_AWAITED_PERIOD_NS = NS_PER_S // 4  # Images do not wait for slower odometry.
_MAX_ROUNDING_ERROR = 1e-6  # In metres, or in a quaternion's component.


class _BaseOdometry:
    """The history of `odom_from_base`, and what it says about the base's height and tilt."""

    def __init__(self, base_frame: str) -> None:
        self.base_frame, self.history = base_frame, TransformHistory("odometry", _ODOMETRY_TOLERANCE_NS)
        self.has_height = self._has_tilt = self._is_height_varying = False

    def add_pose(self, stamp_ns: int, odom_from_base: Transform3) -> None:
        """Odometry that starts at z = 0 and leaves it gradually is relative to the first pose, and gives no height."""
        _, _, z_m, x, y, _, _ = odom_from_base
        _, _, previous_z_m, *_ = newest.transform if (newest := self.history.newest) else (0, 0, 0)
        self._is_height_varying |= self.has_height and abs(z_m - previous_z_m) > _MAX_ROUNDING_ERROR
        self.has_height |= previous_z_m == 0 and _MIN_ODOMETRY_HEIGHT_M < z_m < MAX_BASE_HEIGHT_M
        self._has_tilt |= abs(x) + abs(y) > _MAX_ROUNDING_ERROR
        self.history.add_sample(stamp_ns, odom_from_base)

    def lookup_pose(self, stamp_ns: int, can_wait: bool) -> Float64Array:
        """Return the identity if odometry has neither a height nor a tilt."""
        history = self.history
        if not (history.newest and (self.has_height or self._has_tilt)):
            return np.eye(4)
        is_slow = _MAX_AWAITED_PERIOD_NS < history.period_ns < math.inf
        can_wait &= (self._has_tilt or self._is_height_varying) and not is_slow
        return convert_to_matrix(get_recent_transform(history, stamp_ns, can_wait) or history.newest.transform)


class GroundFrame:
    def __init__(self, frames: FrameIds, transforms: TransformBuffer) -> None:
        self._frames, self.transforms = frames, transforms
        self.imu = ImuAttitude(transforms)
        self.odometry_child_frame = ""
        self._odometry = _BaseOdometry(frames.base)
        self._first_lookup_ns: int | None = None
        self._is_first_odometry_expected = True

    @property
    def base_frame(self) -> str:
        """frames.base, unless that is a ground frame which neither /tf nor odometry has. It is then derived."""
        configured, tf_frames = self._frames.base, self.transforms.frames
        if configured in tf_frames or configured == self.odometry_child_frame or not is_ground_frame(configured):
            return configured
        return select_base_frame(tf_frames, self.odometry_child_frame) or configured

    @property
    def height_source(self) -> str:
        """What gives the base's height. Empty if nothing does."""
        base_frame = self.base_frame
        if self._frames.base_height_m is not None:
            return "frames.base_height_m"
        if footprint := self._find_footprint_frame(base_frame):
            return footprint
        return " and ".join(self._list_sole_frames(base_frame)) or "odometry" * self._odometry.has_height

    def add_odometry_pose(self, stamp_ns: int, odom_from_base: Transform3) -> None:
        if self._odometry.base_frame != (base_frame := self.base_frame):
            self._odometry = _BaseOdometry(base_frame)
        self._odometry.add_pose(stamp_ns, odom_from_base)

    def lookup_frame_pose(self, frame: str, stamp_ns: int, can_wait: bool) -> Float64Array:
        """Return `ground_from_frame` for a frame in /tf. Raises MissingTransformError.

        Without `can_wait`, a recent height and tilt stand in for ones that are about to arrive.
        """
        base_frame = self.base_frame
        base_from_frame = self.transforms.lookup_transform(base_frame, frame, stamp_ns)
        ground_from_base = self._lookup_base_pose(base_frame, stamp_ns, can_wait)
        if base_frame != self._frames.base and not self.height_source:
            raise MissingTransformError(
                f"/tf has no {self._frames.base}, and nothing gives the height of {base_frame}: "
                "set frames.base_height_m"
            )
        return base_from_frame if ground_from_base is None else ground_from_base @ base_from_frame

    def lookup_mount_pose(self, base_from_mount: Float64Array, stamp_ns: int, can_wait: bool) -> Float64Array:
        """Return `ground_from_mount` for a pose in frames.base, which need not be in /tf."""
        base_frame = self.base_frame
        is_derived = base_frame != self._frames.base
        ground_from_base = self._lookup_base_pose(base_frame, stamp_ns, can_wait, has_height=not is_derived)
        return base_from_mount if ground_from_base is None else ground_from_base @ base_from_mount

    def _lookup_base_pose(
        self, base_frame: str, stamp_ns: int, can_wait: bool, has_height: bool = True
    ) -> Float64Array | None:
        """Return `ground_from_base`, or None for the identity."""
        imu_up_vector = self.imu.lookup_up_vector(base_frame, stamp_ns, can_wait)
        if footprint := self._find_footprint_frame(base_frame):
            if footprint == base_frame and imu_up_vector is None and not self._frames.base_height_m:
                return None
            level_from_base = self.transforms.lookup_transform(footprint, base_frame, stamp_ns)
        else:
            level_from_base = self._lookup_odometry_pose(stamp_ns, can_wait, has_height)
        up_vector = get_up_vector(level_from_base) if imu_up_vector is None else imu_up_vector
        if (tilt_cosine := up_vector.item(-1)) < MIN_UPRIGHT_COSINE:
            tilt_deg = math.degrees(math.acos(max(tilt_cosine, -1)))
            raise MissingTransformError(f"{base_frame} is tilted by {tilt_deg:.0f} degrees, as after a fall")
        if not has_height:
            height_m = 0.0
        elif self._frames.base_height_m is not None:
            height_m = self._frames.base_height_m
        elif not footprint and (soles := self._list_sole_frames(base_frame)):
            poses = (self.transforms.lookup_transform(base_frame, sole, stamp_ns) for sole in soles)
            height_m = max(-float(up_vector @ get_translation(pose)) for pose in poses)
        else:
            _, _, z_m = get_translation(level_from_base)
            height_m = z_m if footprint or self._odometry.has_height else 0.0
        return make_levelling_transform(up_vector, height_m)

    def _lookup_odometry_pose(self, stamp_ns: int, can_wait: bool, needs_height: bool) -> Float64Array:
        if self._odometry.history.newest is None:
            if self._first_lookup_ns is None:
                self._first_lookup_ns = stamp_ns
            self._is_first_odometry_expected &= abs(stamp_ns - self._first_lookup_ns) < _FIRST_ODOMETRY_TIMEOUT_NS
            if self._is_first_odometry_expected and needs_height and not self.height_source:
                raise MissingTransformError(f"odometry has not given the height of {self.base_frame} yet", True)
        return self._odometry.lookup_pose(stamp_ns, can_wait)

    def _find_footprint_frame(self, base_frame: str) -> str | None:
        if is_ground_frame(base_frame):
            return base_frame
        footprint = get_sibling_frame(base_frame, FOOTPRINT_FRAME)
        return footprint if self.transforms.is_connected(base_frame, footprint) else None

    def _list_sole_frames(self, base_frame: str) -> list[str]:
        soles = (get_sibling_frame(base_frame, name) for name in SOLE_FRAMES)
        return [sole for sole in soles if self.transforms.is_connected(base_frame, sole)]
