"""Recent odometry, interpolated to any stamp.

The *reported* pose is odometry as it arrived. The *integrated* pose composes the steps between readings, with jumps
rejected and the odometry model's scales, drifts and lag applied, so that the difference between two stamps is motion.
"""

import cmath
import math
from collections import deque
from typing import NamedTuple

from pitchsense.geometry.pose2 import Pose2, wrap_angle
from pitchsense.localization.odometry_model import MAX_REST_MOTION, OdometryModel
from pitchsense.types.sensors import Odometry
from pitchsense.types.stamped import NS_PER_S

# All chosen by hand.
_MAX_SAMPLES = 2000  # 2 s at 1 kHz, the upper bound of kalman_localizer.max_latency_s.
_MAX_EXTRAPOLATION_NS = NS_PER_S // 10
_MAX_ALPHA = 4.0  # Two readings in a burst give no usable velocity, so extrapolation spans three intervals at most.
# Before the first reading, the pose is extrapolated backwards at the mean velocity of an initial window.
_INITIAL_WINDOW_NS = 14 * NS_PER_S // 100
_MAX_BACKWARD_EXTRAPOLATION_NS = 2 * _INITIAL_WINDOW_NS
_MIN_INITIAL_WINDOW_NS = NS_PER_S // 50
# A step is a jump if it exceeds the speed limit times this factor, or the turn rate limit, by this margin (m or rad).
_JUMP_SPEED_FACTOR, _JUMP_MARGIN = 2, 0.15


class _Sample(NamedTuple):
    stamp_ns: int
    reported: Pose2
    integrated: Pose2


class OdometryBuffer:
    def __init__(self, model: OdometryModel, max_speed_mps: float) -> None:
        self._model = model
        self._max_speed_mps = max_speed_mps
        self._samples: deque[_Sample] = deque(maxlen=_MAX_SAMPLES)
        self.origin = Pose2()  # The integrated pose at the first reading.

    @property
    def newest_ns(self) -> int | None:
        return self._samples[-1].stamp_ns if self._samples else None

    @property
    def has_velocity(self) -> bool:
        return len(self._samples) > 1

    def add_reading(self, odometry: Odometry) -> bool:
        """Append a reading that is newer than `newest_ns`. Return False for a jump, which is not taken as motion."""
        if not self._samples:
            self._samples.append(_Sample(odometry.stamp_ns, odometry.odom_from_robot, self.origin))
            return True
        last = self._samples[-1]
        elapsed_s = (odometry.stamp_ns - last.stamp_ns) / NS_PER_S
        step = self._compute_step(last.reported, odometry.odom_from_robot, elapsed_s)
        # A jump is bridged at constant velocity.
        integrated = self._interpolate_integrated(odometry.stamp_ns) if step is None else last.integrated @ step
        self._samples.append(_Sample(odometry.stamp_ns, odometry.odom_from_robot, integrated))
        return step is not None

    def compute_step_across_gap(self, before: Pose2, after: Pose2, elapsed_s: float) -> Pose2 | None:
        """Return the motion between two readings that are seconds apart, or None if odometry restarted in between."""
        has_restarted = after.compute_distance_m(Pose2()) < min(_JUMP_MARGIN, before.compute_distance_m(after) / 2)
        return None if has_restarted else self._compute_step(before, after, elapsed_s)

    def get_reported_pose(self, stamp_ns: int) -> Pose2:
        before, after, alpha = self._find_bracketing_samples(stamp_ns)
        return before.reported.interpolate_to(after.reported, alpha)

    def get_integrated_pose(self, stamp_ns: int) -> Pose2:
        return self._interpolate_integrated(stamp_ns - round(self._model.lag_s * NS_PER_S))

    def compute_twist(self, end_ns: int, window_ns: int) -> tuple[float, float, float]:
        """Return the mean forward (m/s), left (m/s) and angular (rad/s) velocity over `window_ns`.

        The window ends at `end_ns` or at `newest_ns`, whichever is earlier.
        """
        end_ns = min(end_ns, self.newest_ns or 0)
        start_ns = end_ns - window_ns
        start, end = self.get_integrated_pose(start_ns), self.get_integrated_pose(end_ns)
        middle, rate_hz = start.interpolate_to(end, 0.5), NS_PER_S / (end_ns - start_ns)
        velocity = complex(end.x_m - start.x_m, end.y_m - start.y_m) * cmath.rect(rate_hz, -middle.heading_rad)
        return velocity.real, velocity.imag, wrap_angle(end.heading_rad - start.heading_rad) * rate_hz

    def _compute_step(self, before: Pose2, after: Pose2, elapsed_s: float) -> Pose2 | None:
        """Return the corrected motion between two reported poses, or None if it is a jump."""
        model, (x_m, y_m, turn_rad) = self._model, before.inverse() @ after
        is_too_far = math.hypot(x_m, y_m) > _JUMP_SPEED_FACTOR * self._max_speed_mps * elapsed_s + _JUMP_MARGIN
        if is_too_far or abs(turn_rad) > model.max_turn_radps * elapsed_s + _JUMP_MARGIN:
            return None
        x_m, y_m = x_m * model.distance_scale, y_m * model.distance_scale * model.sideways_scale
        is_moving = abs(x_m) + abs(y_m) + abs(turn_rad) >= MAX_REST_MOTION
        drift_rad = model.drift_radpm * math.hypot(x_m, y_m) + model.drift_radps * elapsed_s * is_moving
        return Pose2(x_m, y_m, turn_rad * model.turn_scale + drift_rad)

    def _interpolate_integrated(self, stamp_ns: int) -> Pose2:
        # An image with latency may have been exposed before the first reading.
        if self._samples and stamp_ns < (first := self._samples[0]).stamp_ns:
            window_end_ns = first.stamp_ns + _INITIAL_WINDOW_NS
            later = next((sample for sample in self._samples if sample.stamp_ns >= window_end_ns), self._samples[-1])
            if later is not first:
                offset_ns = max(stamp_ns - first.stamp_ns, -_MAX_BACKWARD_EXTRAPOLATION_NS)
                alpha = offset_ns / max(later.stamp_ns - first.stamp_ns, _MIN_INITIAL_WINDOW_NS)
                return first.integrated.interpolate_to(later.integrated, alpha)
        before, after, alpha = self._find_bracketing_samples(stamp_ns)
        return before.integrated.interpolate_to(after.integrated, alpha)

    def _find_bracketing_samples(self, stamp_ns: int) -> tuple[_Sample, _Sample, float]:
        """Return the samples before and after `stamp_ns`, and its interpolation factor: above 1 past the newest."""
        newest_first = reversed(self._samples)
        after = next(newest_first, _Sample(stamp_ns, Pose2(), self.origin))
        stamp_ns = min(stamp_ns, after.stamp_ns + _MAX_EXTRAPOLATION_NS)
        for before in newest_first:
            if before.stamp_ns <= stamp_ns:
                return before, after, min((stamp_ns - before.stamp_ns) / (after.stamp_ns - before.stamp_ns), _MAX_ALPHA)
            after = before
        return after, after, 0.0
