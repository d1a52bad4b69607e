"""Distinguishes a single wrong timestamp from a jump of the clock, for the inputs of one stage.

A stamp is out of range if it is more than _MAX_BACKWARD_STEP_NS before, or _MAX_FORWARD_STEP_NS after, the last
accepted stamp of the same input type. Up to _MAX_CONSECUTIVE_OUTLIERS such sensor readings are dropped as outliers, so
that one wrong stamp from a driver does not discard the pose. The next one is a clock jump, as when a bag loops. The
output of another stage has been checked already, so for it the first stamp that is out of range is a clock jump.

All limits were chosen by hand.
"""

from collections import Counter
from collections.abc import Collection
from enum import Enum, auto

from pitchsense.types.percepts import FieldPercepts
from pitchsense.types.sensors import CameraImage, Odometry
from pitchsense.types.stamped import NS_PER_S, Stamped

_MAX_BACKWARD_STEP_NS = 2 * NS_PER_S  # Longer than messages are reordered by latency.
_MAX_FORWARD_STEP_NS = 3600 * NS_PER_S  # Longer than a pause in a match.
_MAX_UNCONFIRMED_STEP_NS = NS_PER_S  # A reading that is further ahead of all inputs needs confirmation.
_MAX_CONSECUTIVE_OUTLIERS = 2
_SENSOR_TYPES = CameraImage, Odometry, FieldPercepts  # FieldPercepts may come from a team's own detector.


class StampStatus(Enum):
    CONSISTENT = auto()
    OUTLIER = auto()  # Drop the value.
    CLOCK_JUMP = auto()  # Rebuild the stage, then process the value.


class ClockJumpDetector:
    def __init__(self, monitored_types: Collection[type[Stamped]], confirm_forward_steps: bool) -> None:
        """Values of other types than `monitored_types` are always CONSISTENT.

        `confirm_forward_steps` is for a stage that integrates odometry, and so cannot undo a step forward in time. A
        sensor reading more than _MAX_UNCONFIRMED_STEP_NS ahead is then deferred until the next reading confirms it.
        """
        self._monitored_types, self._confirm_forward_steps = monitored_types, confirm_forward_steps
        self._last_ns: dict[type[Stamped], int] = {}
        self._previous_ns: dict[type[Stamped], int] = {}  # The accepted stamp before the last.
        self._outlier_counts: Counter[type[Stamped]] = Counter()
        self._deferred: Stamped | None = None

    def add_value(self, value: Stamped) -> list[tuple[Stamped, StampStatus]]:
        """Return the values whose status is now known, in order: a deferred one, then `value` unless it is deferred."""
        classified = []
        if self._confirm_forward_steps and type(value) in _SENSOR_TYPES and self._last_ns:
            deferred, self._deferred = self._deferred, None
            if deferred and value.stamp_ns > deferred.stamp_ns - _MAX_UNCONFIRMED_STEP_NS:
                classified.append((deferred, self._register_stamp(deferred)))
            else:
                if deferred:
                    classified.append((deferred, StampStatus.OUTLIER))
                if _MAX_UNCONFIRMED_STEP_NS < value.stamp_ns - max(self._last_ns.values()) <= _MAX_FORWARD_STEP_NS:
                    self._deferred = value
                    return classified
        classified.append((value, self._register_stamp(value)))
        return classified

    def reset(self) -> None:
        """Accept any stamp as the next of each type."""
        self._last_ns.clear()
        self._previous_ns.clear()

    def _register_stamp(self, value: Stamped) -> StampStatus:
        value_type, stamp_ns, status = type(value), value.stamp_ns, StampStatus.CONSISTENT
        if value_type not in self._monitored_types:
            return status
        last_ns = self._last_ns.get(value_type, stamp_ns)
        if 0 < stamp_ns - self._previous_ns.get(value_type, stamp_ns) < _MAX_BACKWARD_STEP_NS < last_ns - stamp_ns:
            last_ns = self._previous_ns[value_type]  # This stamp follows the previous one, so the last was an outlier.
        if not -_MAX_BACKWARD_STEP_NS <= stamp_ns - last_ns <= _MAX_FORWARD_STEP_NS:
            self._outlier_counts[value_type] += stamp_ns != 0  # An unset stamp is no evidence of a jump.
            if value_type in _SENSOR_TYPES and self._outlier_counts[value_type] <= _MAX_CONSECUTIVE_OUTLIERS:
                return StampStatus.OUTLIER
            self.reset()
            last_ns, status = stamp_ns, StampStatus.CLOCK_JUMP
        self._previous_ns[value_type], self._last_ns[value_type] = last_ns, stamp_ns
        self._outlier_counts[value_type] = 0
        return status
