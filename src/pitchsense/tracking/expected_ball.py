"""The ball that the referee's state implies, which is reported until a robot detects the real one.

It is a discrete Bayes filter over the restart's positions and "elsewhere". A scan that has a position in view and no
detection there multiplies its probability by 1 - P_D. Between scans the probabilities relax to the prior, since the
referee may not have put the ball down yet. Of two positions, the prior favours the side on which the ball went out.
All constants were chosen by hand.
"""

import math

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.geometry.field_model import Field
from pitchsense.geometry.gaussian2d import POINT_POSITION
from pitchsense.tracking.ball_in_play import SAME_BALL_M
from pitchsense.tracking.restart_positions import list_restart_positions
from pitchsense.tracking.track_estimates import TrackEstimate
from pitchsense.types.estimates import Track
from pitchsense.types.referee import PLAYING, READY, REFEREE_TIMEOUT_NS, SET, RefereeState
from pitchsense.types.stamped import NS_PER_S

EXPECTED_BALL_ID = 0  # No track has it.
PLACEMENT_SD_M = 0.15
_PLACED_PROBABILITY, _SAME_SIDE_PROBABILITY = 0.95, 0.9
_RELAXATION_S = 10.0
_MIN_SIDE_OFFSET_M, _MAX_SIDE_AGE_NS = 0.5, 15 * NS_PER_S  # For a ball's last position to show where it went out.
RECENT_DETECTION_S = 2.0  # A ball that was detected this recently is reported where it is.
# By game state: after this long, a ball that is detected elsewhere has been played. SET outlasts the whistle.
_PLACEMENT_TIME_S = {READY: math.inf, SET: 5.0, PLAYING: 20.0}
_NO_POSITIONS = np.empty((0, 2))


class ExpectedBall:
    def __init__(self, field: Field) -> None:
        self._field = field
        self._referee: RefereeState | None = None
        self.positions_m = _NO_POSITIONS  # Empty while no ball is expected.
        self._prior = self._probabilities = np.ones(1)  # Of each position, and then of "elsewhere".
        self._start_ns = self._stamp_ns = 0
        self._placement_end_ns = math.inf
        self._last_ball: tuple[int, float] | None = None  # The stamp of its detection, and y.

    def on_referee(self, referee: RefereeState) -> Track | None:
        """If play resumes with the ball still undetected, return it, for the tracker to take over."""
        previous, self._referee = self._referee, referee
        if previous and _get_restart_key(previous) == _get_restart_key(referee):
            return None
        undetected = self.get_track(referee.stamp_ns)
        self.positions_m = list_restart_positions(referee, self._field)
        if not len(self.positions_m):
            return undetected if referee.state == PLAYING else None
        if not (previous and np.array_equal(list_restart_positions(previous, self._field), self.positions_m)):
            self._prior = self._compute_prior(referee.stamp_ns)
        self._probabilities, self._start_ns, self._stamp_ns = self._prior.copy(), referee.stamp_ns, referee.stamp_ns
        placement_time_s = math.inf if referee.stopped else _PLACEMENT_TIME_S[referee.state]
        self._placement_end_ns = referee.stamp_ns + placement_time_s * NS_PER_S
        return None

    def update(self, stamp_ns: int, ball: TrackEstimate | None) -> bool:
        """Advance to `stamp_ns`, given the tracker's `ball`. Return whether the referee has since moved that."""
        if ball:
            detected_ns = stamp_ns - round(ball.time_since_detection_s * NS_PER_S)
            self._last_ball = detected_ns, ball.y
        if self._referee and stamp_ns - self._referee.stamp_ns > REFEREE_TIMEOUT_NS:
            self.positions_m = _NO_POSITIONS
        if not len(self.positions_m):
            return False
        relaxation = -math.expm1(-max(stamp_ns - self._stamp_ns, 0) / NS_PER_S / _RELAXATION_S)
        self._probabilities += relaxation * (self._prior - self._probabilities)
        self._stamp_ns = max(stamp_ns, self._stamp_ns)
        if not ball:
            return False
        distance_m = float(np.linalg.norm(self.positions_m - (ball.x, ball.y), axis=1).min())
        if detected_ns > (self._start_ns if distance_m < SAME_BALL_M else self._placement_end_ns) and self._is_playable:
            self.positions_m = _NO_POSITIONS
            return False
        return distance_m > 2 * PLACEMENT_SD_M and ball.time_since_detection_s > RECENT_DETECTION_S

    def add_scan(self, detections: Float64Array, detection_probabilities: Float64Array) -> None:
        """`detections` are in the field frame. `detection_probabilities` has P_D for each of `positions_m`."""
        offsets_m = self.positions_m[:, np.newaxis] - detections[:, POINT_POSITION]
        is_missed = (np.linalg.norm(offsets_m, axis=-1) > SAME_BALL_M).all(axis=1)
        self._probabilities[:-1] *= 1 - is_missed * detection_probabilities
        self._probabilities /= self._probabilities.sum()

    def get_track(self, stamp_ns: int) -> Track | None:
        """Return the most probable position. Its time since detection counts from the referee's announcement."""
        if not len(self.positions_m):
            return None
        index = int(self._probabilities[:-1].argmax())
        (x_m, y_m), variance = self.positions_m[index].tolist(), PLACEMENT_SD_M**2
        existence, age_s = float(self._probabilities[index]), max(stamp_ns - self._start_ns, 0) / NS_PER_S
        return Track(EXPECTED_BALL_ID, x_m, y_m, 0.0, 0.0, variance, 0.0, variance, existence, age_s)

    @property
    def _is_playable(self) -> bool:
        """While the ball may not be played, it is expected again if its track is lost."""
        return bool(self._referee and self._referee.state != READY and not self._referee.stopped)

    def _compute_prior(self, stamp_ns: int) -> Float64Array:
        weights = np.ones(len(self.positions_m))
        if self._last_ball:
            detected_ns, ball_y_m = self._last_ball
            if stamp_ns - detected_ns < _MAX_SIDE_AGE_NS and abs(ball_y_m) > _MIN_SIDE_OFFSET_M:
                is_same_side = [y_m * ball_y_m > 0 for _, y_m in self.positions_m]
                weights = np.where(is_same_side, _SAME_SIDE_PROBABILITY, 1 - _SAME_SIDE_PROBABILITY)
        return np.append(_PLACED_PROBABILITY * weights / weights.sum(), 1 - _PLACED_PROBABILITY)


def _get_restart_key(referee: RefereeState) -> tuple[int, ...]:
    """It changes when a restart is announced, and when the stop in which the referee places the ball has ended."""
    is_placing = referee.stopped and referee.state == PLAYING
    return referee.state, referee.set_play, referee.our_kick, referee.opponent_kick, is_placing
