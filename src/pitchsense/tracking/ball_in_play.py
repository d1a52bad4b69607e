"""Telling the ball in play from a spare one beside the field."""

import math

from pitchsense.geometry.field_model import Field
from pitchsense.tracking.track_estimates import TrackEstimate
from pitchsense.types.stamped import NS_PER_S

SAME_BALL_M = 0.6  # Two robots' detections that are further apart are of different things.
_LINE_MARGIN_M = 0.1  # Beyond the ball's radius outside the lines: a kick-in is taken from the line.
_ROLLED_OUT_PROBABILITY = 0.8  # That a ball which was followed over the line is still the one in play.
_INSIDE_M = 0.3  # A ball that was reported this far inside the lines was in play.
_SPARE_RETENTION_NS = 30 * NS_PER_S
_SPARE_RADIUS_M = 0.9  # Seen from afar, a spare may seem to lie this far from where it does.
_RESOLVING_RANGE_M = 2.0  # From nearer, it is seen where it lies.
_CONFIRMED_EXISTENCE = 0.9


class BallInPlay:
    def __init__(self, field: Field, ball_radius_m: float) -> None:
        self.margin_m = ball_radius_m + _LINE_MARGIN_M
        self._half_size_m = field.half_size_m
        self._in_play_id = 0.0
        self._reported: complex | None = None
        self._spares: dict[float, tuple[int, complex]] = {}  # By track id: when it was last seen, and where.
        self.balls: list[complex] = []  # The confirmed tracks that may be in play.

    def update(self, stamp_ns: int, tracks: list[TrackEstimate], reported: TrackEstimate | None) -> None:
        self._reported = complex(reported.x, reported.y) if reported else None
        if reported and self._get_outside_m(complex(reported.x, reported.y)) < -_INSIDE_M:
            self._in_play_id = reported.id
        self.balls = []
        for ball in tracks:
            if ball.existence > _CONFIRMED_EXISTENCE and self.compute_probability(ball) > 0.5:
                self.balls.append(complex(ball.x, ball.y))
                self._spares.pop(ball.id, None)
            elif ball.existence > _CONFIRMED_EXISTENCE:
                self._spares[ball.id] = (
                    stamp_ns - round(ball.time_since_detection_s * NS_PER_S),
                    complex(ball.x, ball.y),
                )
        if self._spares:
            self._spares = {key: seen for key, seen in self._spares.items() if stamp_ns - seen[0] < _SPARE_RETENTION_NS}

    def compute_probability(self, ball: TrackEstimate) -> float:
        """Return the probability that `ball` is the one in play."""
        outside_m = self._get_outside_m(complex(ball.x, ball.y))
        if outside_m < -_INSIDE_M:
            return 1.0
        probability = math.erfc((outside_m - self.margin_m) / math.sqrt(ball.var_x + ball.var_y)) / 2
        return max(probability, _ROLLED_OUT_PROBABILITY) if ball.id == self._in_play_id else probability

    def is_spare(self, position: complex, observer: complex) -> bool:
        """Return whether a detection at `position` is of a known spare."""
        if not self._spares or (self._reported is not None and abs(position - self._reported) < _SPARE_RADIUS_M):
            return False
        is_resolved = abs(position - observer) < _RESOLVING_RANGE_M and not self.is_outside(position)
        return not is_resolved and any(abs(position - spare) < _SPARE_RADIUS_M for _, spare in self._spares.values())

    def is_outside(self, position: complex) -> bool:
        return self._get_outside_m(position) > self.margin_m

    def _get_outside_m(self, position: complex) -> float:
        """Return the distance beyond the lines; negative inside them."""
        return max(abs(position.real) - self._half_size_m[0], abs(position.imag) - self._half_size_m[1])
