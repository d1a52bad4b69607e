"""The Kalman localizer's status: one state machine, and the PoseState that is published for it.

TRANSITIONS has every change of status. An event leaves a status that is not among its sources unchanged.
PUBLISHED_STATES maps each status to a PoseState. LOCALIZED is published as TRACKING only if nothing else speaks against
the pose: see `StatusMachine.get_pose_state`.
"""

from collections import deque
from enum import Enum, auto
from typing import NamedTuple

from pitchsense.types.estimates import PoseState
from pitchsense.types.stamped import NS_PER_S

_POSE_EPOCH_COUNT = 256  # The epoch is one byte in messages and packets.

# All chosen by hand.
_MIN_PENALTY_NS = 10 * NS_PER_S  # A penalty that ends sooner was revoked, and the robot has not been moved.
# This many divergences within the window indicate a wrong model. TRACKING is then held off for each new pose.
_MAX_DIVERGENCE_COUNT, _DIVERGENCE_WINDOW_NS, _HOLD_OFF_NS = 3, 40 * NS_PER_S, 8 * NS_PER_S
_MAX_UNLOCALIZED_IMAGES = 450  # Consecutive, and with measurements: 15 s at 30 Hz.


class Status(Enum):
    UNINITIALIZED = auto()  # There has been no pose yet.
    CONVERGING = auto()  # The pose is the best mode of the particle localizer, which has not converged.
    LOCALIZED = auto()  # The pose or its mirror image is correct.
    DIVERGED = auto()  # The measurements contradict the pose, or it is too uncertain.
    KIDNAPPED = auto()  # The robot may have been moved without odometry.


class Event(Enum):
    NO_INITIAL_POSE = auto()  # At start-up, if the parameter initial_pose is unset.
    INITIAL_POSE = auto()  # From that parameter or from the topic initialpose.
    EXTERNAL_POSE = auto()
    RESUMED = auto()  # From a checkpoint's pose.
    RESUMED_UNLOCALIZED = auto()  # Follows RESUMED if that pose was not reliable.
    CONVERGED_RESET = auto()  # This and the next two come from the particle localizer.
    UNCONVERGED_RESET = auto()
    PARTICLES_DISAGREE = auto()
    POOR_ESTIMATE = auto()  # The inlier ratio is too low, or the position variance too high.
    DATA_TIMEOUT = auto()
    PENALIZED = auto()
    PENALTY_REVOKED = auto()


class Transition(NamedTuple):
    sources: frozenset[Status]
    target: Status | None  # None: the status before the penalty (a history state).


_ANY = frozenset(Status)
_INITIALIZED = _ANY - {Status.UNINITIALIZED}

TRANSITIONS = {
    Event.NO_INITIAL_POSE: Transition(_ANY, Status.UNINITIALIZED),
    Event.INITIAL_POSE: Transition(_ANY, Status.LOCALIZED),
    Event.EXTERNAL_POSE: Transition(_ANY, Status.LOCALIZED),
    Event.RESUMED: Transition(_ANY, Status.LOCALIZED),
    Event.RESUMED_UNLOCALIZED: Transition(frozenset({Status.LOCALIZED}), Status.KIDNAPPED),
    Event.CONVERGED_RESET: Transition(_ANY, Status.LOCALIZED),
    Event.UNCONVERGED_RESET: Transition(_ANY, Status.CONVERGING),
    Event.PARTICLES_DISAGREE: Transition(frozenset({Status.LOCALIZED}), Status.DIVERGED),
    Event.POOR_ESTIMATE: Transition(frozenset({Status.LOCALIZED, Status.CONVERGING}), Status.DIVERGED),
    Event.DATA_TIMEOUT: Transition(_INITIALIZED, Status.KIDNAPPED),
    Event.PENALIZED: Transition(_INITIALIZED, Status.KIDNAPPED),
    Event.PENALTY_REVOKED: Transition(_INITIALIZED, None),
}

PUBLISHED_STATES = {
    Status.UNINITIALIZED: PoseState.UNLOCALIZED,
    Status.CONVERGING: PoseState.AMBIGUOUS,
    Status.LOCALIZED: PoseState.TRACKING,
    Status.DIVERGED: PoseState.LOST,
    Status.KIDNAPPED: PoseState.LOST,
}

_SUPPLIED_POSE_EVENTS = frozenset({Event.INITIAL_POSE, Event.EXTERNAL_POSE, Event.RESUMED})
_NEW_POSE_EVENTS = _SUPPLIED_POSE_EVENTS | {Event.CONVERGED_RESET, Event.UNCONVERGED_RESET}


class StatusMachine:
    def __init__(self) -> None:
        self.status = Status.UNINITIALIZED
        self.stamp_ns: int | None = None  # The time of events: the stamp of the last input that gave a pose.
        self.pose_epoch = 0  # Changes whenever the pose does not follow from the previous one.
        self.pose_set_ns = 0  # When the pose was last replaced.
        self._divergences_ns = deque[int](maxlen=_MAX_DIVERGENCE_COUNT)
        self._penalty_start_ns: int | None = None
        self._status_before_penalty = self.status
        self._unlocalized_image_count = 0

    @property
    def is_localized(self) -> bool:
        return self.status is Status.LOCALIZED

    @property
    def has_poor_fit(self) -> bool:
        """Whether the pose has diverged repeatedly, or has long been unknown although there are measurements."""
        return self._is_held_off or self._unlocalized_image_count > _MAX_UNLOCALIZED_IMAGES

    def get_pose_state(self, is_side_known: bool, has_fault: bool) -> PoseState:
        """`has_fault` says that the pose is unreliable for a reason that relocalization would not remove."""
        if self.is_localized and has_fault:
            return PoseState.LOST
        if self.is_localized and (not is_side_known or self._is_held_off):
            return PoseState.AMBIGUOUS
        return PUBLISHED_STATES[self.status]

    def handle_event(self, event: Event) -> None:
        sources, target = TRANSITIONS[event]
        if self.status not in sources:
            return
        if self.is_localized and target is Status.DIVERGED:
            self._divergences_ns.append(self.stamp_ns or 0)
        if event in _SUPPLIED_POSE_EVENTS:
            self._divergences_ns.clear()
        if event in _NEW_POSE_EVENTS:
            self.pose_set_ns = self.stamp_ns or 0
            self.increment_pose_epoch()
        if event is Event.INITIAL_POSE:  # It supersedes the status before a penalty.
            self._penalty_start_ns = None
        self.status = target or self._status_before_penalty

    def begin_penalty(self, stamp_ns: int) -> None:
        if self.status in TRANSITIONS[Event.PENALIZED].sources:
            self._penalty_start_ns, self._status_before_penalty = stamp_ns, self.status
            self.handle_event(Event.PENALIZED)

    def end_penalty(self, stamp_ns: int) -> None:
        """Does nothing unless a penalty has begun."""
        start_ns, self._penalty_start_ns = self._penalty_start_ns, None
        if start_ns is not None and stamp_ns - start_ns < _MIN_PENALTY_NS:
            self.handle_event(Event.PENALTY_REVOKED)

    def increment_pose_epoch(self) -> None:
        self.pose_epoch = (self.pose_epoch + 1) % _POSE_EPOCH_COUNT

    def count_image(self) -> None:
        """Call for each image that has usable measurements."""
        self._unlocalized_image_count = 0 if self.is_localized else self._unlocalized_image_count + 1

    @property
    def _is_held_off(self) -> bool:
        if len(self._divergences_ns) < _MAX_DIVERGENCE_COUNT:
            return False
        is_unstable = self._divergences_ns[-1] - self._divergences_ns[0] < _DIVERGENCE_WINDOW_NS
        return is_unstable and (self.stamp_ns or 0) - self.pose_set_ns < _HOLD_OFF_NS
