"""Groups the values that derive from one image. They may arrive in any order, or be lost.

Values match if their stamp and camera are equal, as in the ExactTime policy of ROS's message_filters. Unlike there, a
primary value is never discarded: it is released with None for each secondary value that is missing. A secondary value
that matches no primary one is reported, with the cause.
"""

from collections import deque
from collections.abc import Callable, Iterator
from typing import cast

from pitchsense.types.estimates import TrackedObjects
from pitchsense.types.percepts import FieldPercepts, Percepts
from pitchsense.types.stamped import NS_PER_S, ImageStamped, Stamped

type UnmatchedCallback = Callable[[str, str], None]  # Receives the diagnostic key and a description.

UNMATCHED_KEYS = "input_too_late", "input_duplicate_stamp", "input_unknown_camera", "input_unmatched_stamp"
_TOO_LATE, _DUPLICATE_STAMP, _UNKNOWN_CAMERA, _UNMATCHED_STAMP = UNMATCHED_KEYS

# The synchronizer has no clock, so durations are measured on the stamps of later values. All chosen by hand.
_TIMEOUT_NS = 15 * NS_PER_S // 100
_RETENTION_NS = 2 * NS_PER_S  # The largest kalman_localizer.max_latency_s.
_MAX_QUEUE_LENGTH = 64
_MAX_RELEASED_VALUES = 4 * _MAX_QUEUE_LENGTH


class _CameraMonitor:
    """Tells whether the recent values of one type all have the same camera."""

    def __init__(self) -> None:
        self.has_one_camera = True
        self._camera, self._changed_ns = "", 0

    def add_value(self, value: ImageStamped) -> None:
        if not value.camera:
            return
        if self._camera and value.camera != self._camera:
            self.has_one_camera, self._changed_ns = False, value.stamp_ns
        elif value.stamp_ns - self._changed_ns > _RETENTION_NS:
            self.has_one_camera = True
        self._camera = value.camera


class ExactTimeSynchronizer:
    """Releases each primary value once, in order of arrival, with one value or None for each secondary type.

    Percepts may come from a user's detectors, which need not agree on a camera's name. While there is only one camera,
    they therefore match by stamp alone.
    """

    def __init__(
        self, primary_type: type[Stamped], secondary_types: tuple[type[Stamped], ...], on_unmatched: UnmatchedCallback
    ) -> None:
        self._primary_type, self._on_unmatched = primary_type, on_unmatched
        self._primary_queue: deque[ImageStamped] = deque()
        self._secondary_queues: dict[type[Stamped], deque[ImageStamped]] = {each: deque() for each in secondary_types}
        self._camera_monitors = {value_type: _CameraMonitor() for value_type in (primary_type, *secondary_types)}
        self._unmatched: set[ImageStamped] = set()  # The queued secondary values that have not been released.
        # The stamp and camera of each recent primary value, and the secondary types that it lacked.
        self._released: deque[tuple[int, str, list[type[Stamped]]]] = deque(maxlen=_MAX_RELEASED_VALUES)
        self._timed_out_types: set[type[Stamped]] = set()  # Not waited for until a value of the type arrives again.

    def add_value(self, value: Stamped) -> Iterator[tuple[Stamped | None, ...]]:
        """Yield `(primary, *secondaries)` for each primary value that `value` releases."""
        if not self._secondary_queues:
            yield (value,)
            return
        self._enqueue_value(cast("ImageStamped", value))
        while queue := self._primary_queue:
            primary = queue[0]
            matches = {value_type: self._find_secondary(value_type, primary) for value_type in self._secondary_queues}
            pending_types = {value_type for value_type, (_, is_final) in matches.items() if not is_final}
            pending_types -= self._timed_out_types
            if not all(map(self._has_timed_out, pending_types)):
                return
            self._timed_out_types |= pending_types
            queue.popleft()
            secondaries = [secondary for secondary, _ in matches.values()]
            self._unmatched.difference_update(secondaries)
            missing_types = [value_type for value_type, (secondary, _) in matches.items() if not secondary]
            self._released.append((primary.stamp_ns, primary.camera, missing_types))
            yield primary, *secondaries

    def discard_secondaries(self) -> None:
        """At the end of the input, report the unmatched values, except those whose primary value is still waiting."""
        for value_type, queue in self._secondary_queues.items():
            self._unmatched.difference_update(self._find_secondary(value_type, each)[0] for each in self._primary_queue)
            while queue:
                self._discard_secondary(queue.popleft())

    def _enqueue_value(self, value: ImageStamped) -> None:
        self._camera_monitors[type(value)].add_value(value)
        if type(value) is self._primary_type:
            self._primary_queue.append(value)
            return
        queue = self._secondary_queues[type(value)]
        queue.append(value)
        self._timed_out_types.discard(type(value))
        if not isinstance(value, FieldPercepts):  # The localizer counts those for which it publishes no pose.
            self._unmatched.add(value)
        while len(queue) > _MAX_QUEUE_LENGTH or self._has_expired(queue[0]):
            self._discard_secondary(queue.popleft())
            if not queue:
                return

    def _has_timed_out(self, value_type: type[Stamped]) -> bool:
        """A tracker's output gets one more primary value of time, since the tracker may itself wait for percepts."""
        queue = self._primary_queue
        latest = queue[-2] if issubclass(value_type, TrackedObjects) and len(queue) > 1 else queue[-1]
        return latest.stamp_ns - queue[0].stamp_ns > _TIMEOUT_NS or len(queue) > _MAX_QUEUE_LENGTH

    def _has_expired(self, secondary: ImageStamped) -> bool:
        newest_ns, _, _ = self._released[-1] if self._released else (secondary.stamp_ns, "", [])
        return newest_ns - secondary.stamp_ns > _RETENTION_NS

    def _find_secondary(self, value_type: type[Stamped], primary: ImageStamped) -> tuple[ImageStamped | None, bool]:
        """Return the match of `primary` or None, and whether that result is final.

        Each camera's values arrive in order, so None is final if the last value of the same camera is a later one.
        """
        if not primary.camera and issubclass(value_type, Percepts):  # A pose from odometry alone has no percepts.
            return None, True
        ignores_camera, last_ns = self._ignores_camera(value_type), None
        for secondary in reversed(self._secondary_queues[value_type]):
            if ignores_camera or secondary.camera == primary.camera:
                if secondary.stamp_ns == primary.stamp_ns:
                    return secondary, True
                last_ns = secondary.stamp_ns if last_ns is None else last_ns
        return None, last_ns is not None and last_ns > primary.stamp_ns

    def _ignores_camera(self, value_type: type[Stamped]) -> bool:
        monitors = self._camera_monitors
        has_one_camera = monitors[value_type].has_one_camera and monitors[self._primary_type].has_one_camera
        return has_one_camera and issubclass(value_type, Percepts)

    def _discard_secondary(self, value: ImageStamped) -> None:
        if value in self._unmatched:
            self._unmatched.remove(value)
            key, cause = self._find_cause(value)
            stamp_s = value.stamp_ns / NS_PER_S
            self._on_unmatched(
                key, f"{type(value).__name__} of camera {value.camera[:50]!r} at {stamp_s:.6f} s {cause}"
            )

    def _find_cause(self, value: ImageStamped) -> tuple[str, str]:
        """Return the key and the description of why `value` has not matched."""
        primary_name, ignores_camera = self._primary_type.__name__, self._ignores_camera(type(value))
        for stamp_ns, camera, missing_types in self._released:
            if stamp_ns == value.stamp_ns and (camera == value.camera or (camera and ignores_camera)):
                if type(value) in missing_types:
                    return _TOO_LATE, f"arrived over {_TIMEOUT_NS / NS_PER_S:g} s after its {primary_name}"
                return _DUPLICATE_STAMP, "repeats a stamp; publish one message for each image"
        cameras = sorted({camera[:50] for _, camera, _ in self._released if camera})
        if cameras and value.camera not in cameras and not ignores_camera:
            return _UNKNOWN_CAMERA, f"must have one of the cameras of {primary_name}: {', '.join(cameras)}"
        return _UNMATCHED_STAMP, f"has no {primary_name} with that stamp; its image was skipped, or had another stamp"
