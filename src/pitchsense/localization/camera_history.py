"""The recent images of one camera: the motion of its pan, and whether it repeats a frame.

The *viewpoint* is the robot's integrated odometry, rotated by the camera's pan.
"""

import math
from bisect import bisect
from collections import deque

from pitchsense.geometry.field_of_view import FOV_HEADING
from pitchsense.geometry.gaussian2d import POINT_SIZE
from pitchsense.geometry.pose2 import Pose2, wrap_angle
from pitchsense.types.percepts import FieldPercepts
from pitchsense.types.stamped import NS_PER_S

# All chosen by hand.
_HISTORY_LENGTH = 64
_MAX_PAN_INTERVAL_NS = NS_PER_S // 2  # Across a longer gap the pan rate is unknown.
_NEW_VIEWPOINT_M, _STATIC_AFTER_NS = 0.15, NS_PER_S
_FROZEN_AFTER_NS = NS_PER_S // 2  # A driver may send an image twice to keep its rate.
_MAX_UNOBSERVED_MOTION_M = 0.05  # A camera at rest may correctly give the same image again, as in a simulator.
# Fewer than three points may repeat by coincidence where ranges are quantized. They count only after more motion.
_MIN_FINGERPRINT_VALUES, _SHORT_FINGERPRINT_MOTION_M = 3 * POINT_SIZE, 2 * _MAX_UNOBSERVED_MOTION_M


class CameraHistory:
    def __init__(self, index: int) -> None:
        self.index = index  # Of the camera's block in the filter state.
        self.stamp_ns: int | None = None  # Of the last image.
        self.is_repeating = False  # The last image had exactly the percepts of the one before.
        self._stamps_ns: deque[int] = deque(maxlen=_HISTORY_LENGTH)
        self._pans_rad: deque[float] = deque(maxlen=_HISTORY_LENGTH)  # Unwrapped.
        self._fingerprint = b""
        self._viewpoint, self._viewpoint_ns = Pose2(math.inf), 0
        self._changed_ns, self._changed_viewpoint = 0, Pose2()  # When and where the percepts last changed.
        self._unobserved_motion_m = 0.0  # How far the viewpoint has moved since then.

    @property
    def is_stale(self) -> bool:
        """Whether the image repeats although the viewpoint has moved."""
        return self.is_repeating and self._unobserved_motion_m > _MAX_UNOBSERVED_MOTION_M

    @property
    def is_frozen(self) -> bool:
        """Whether the image has repeated for longer than _FROZEN_AFTER_NS."""
        return self.is_repeating and (self.stamp_ns or 0) - self._changed_ns > _FROZEN_AFTER_NS

    @property
    def is_viewpoint_static(self) -> bool:
        return (self.stamp_ns or 0) - self._viewpoint_ns > _STATIC_AFTER_NS

    def mark_new_viewpoint(self) -> None:
        """Call when the camera has shifted on its mount."""
        self._viewpoint_ns = self.stamp_ns or 0

    def add_image(self, percepts: FieldPercepts, integrated_odometry: Pose2) -> None:
        self.stamp_ns, pan_rad = percepts.stamp_ns, percepts.field_of_view.item(FOV_HEADING)
        if not self._stamps_ns or percepts.stamp_ns > self._stamps_ns[-1]:
            previous_pan_rad = self._pans_rad[-1] if self._pans_rad else 0.0
            self._pans_rad.append(previous_pan_rad + wrap_angle(pan_rad - previous_pan_rad))
            self._stamps_ns.append(percepts.stamp_ns)
        viewpoint = integrated_odometry @ Pose2(heading_rad=pan_rad)
        if viewpoint.compute_distance_m(self._viewpoint) > _NEW_VIEWPOINT_M:
            self._viewpoint, self._viewpoint_ns = viewpoint, percepts.stamp_ns
        # Pixels are preferred: when the head turns a frozen camera, they stay the same and ground points do not.
        arrays = [percepts.line_pixels, percepts.boundary_pixels, percepts.robot_boxes]
        if not len(percepts.line_pixels):
            arrays = [percepts.lines, percepts.landmarks, percepts.robots]
        previous_fingerprint, self._fingerprint = self._fingerprint, b"".join(array.tobytes() for array in arrays)
        if self._fingerprint and self._fingerprint == previous_fingerprint:
            motion_m = viewpoint.compute_distance_m(self._changed_viewpoint)
            self._unobserved_motion_m = max(self._unobserved_motion_m, motion_m)
            is_long = len(self._fingerprint) >= _MIN_FINGERPRINT_VALUES * percepts.lines.itemsize
            self.is_repeating = is_long or self._unobserved_motion_m > _SHORT_FINGERPRINT_MOTION_M
        else:
            self.is_repeating, self._unobserved_motion_m = False, 0.0
            self._changed_ns, self._changed_viewpoint = percepts.stamp_ns, viewpoint

    def compute_pan_motion(self, latency_s: float) -> tuple[float, float]:
        """Return the pan `latency_s` before the last image minus that image's pan (rad), and its rate then (rad/s)."""
        if len(self._stamps_ns) < 2:
            return 0.0, 0.0
        stamp_ns = self._stamps_ns[-1] - round(latency_s * NS_PER_S)
        after = min(max(bisect(self._stamps_ns, stamp_ns), 1), len(self._stamps_ns) - 1)
        interval_ns = self._stamps_ns[after] - self._stamps_ns[after - 1]
        if interval_ns > _MAX_PAN_INTERVAL_NS:
            return 0.0, 0.0
        rate_radps = (self._pans_rad[after] - self._pans_rad[after - 1]) * NS_PER_S / interval_ns
        pan_rad = self._pans_rad[after] + rate_radps * (stamp_ns - self._stamps_ns[after]) / NS_PER_S
        return pan_rad - self._pans_rad[-1], rate_radps
