"""Each teammate's last report, predicted to the present.

Its velocity is an Ornstein-Uhlenbeck process with the time constant T and the stationary variance s along each axis.
After t seconds, with a = 1 - exp(-t / T), the velocity is v (1 - a), the displacement is v T a, and the position has
gained the variance s T (2 t - T a (2 + a)). The turn rate decays likewise. All constants were chosen by hand.
"""

import cmath
import math
from dataclasses import dataclass
from typing import NamedTuple

from pitchsense.geometry.pose2 import wrap_angle
from pitchsense.types.estimates import Track
from pitchsense.types.stamped import NS_PER_S
from pitchsense.types.team import TeamReport
from pitchsense.types.world_items import TeammateState

_VELOCITY_DECAY_S, _TURN_RATE_DECAY_S = 2.0, 0.5
_SPEED_SD_FRACTION = 0.4  # Of the maximum speed: the root of s.
_VELOCITY_ERROR_FRACTION = 0.1  # Of the maximum speed: the deviation of a reported velocity.
_INTERVAL_SMOOTHING = 0.2  # The weight of each new interval between reports.
_OVERDUE_INTERVAL_COUNT, _OVERDUE_MARGIN_S = 4, 1.0


class PredictedTeammate(NamedTuple):
    report: TeamReport
    state: TeammateState
    track: Track | None  # If it is trusted.
    is_overdue: bool  # Several of its reports are missing: it may have crashed or left the network.


@dataclass
class _Teammate:
    report: TeamReport
    is_trusted: bool
    mean_interval_s: float


class Teammates:
    def __init__(self, max_speed_mps: float, timeout_s: float) -> None:
        self._max_speed_mps, self._timeout_s = max_speed_mps, timeout_s
        self._by_player: dict[int, _Teammate] = {}

    def add_report(self, report: TeamReport, is_trusted: bool) -> None:
        mean_interval_s = math.inf
        if last := self._by_player.get(report.player):
            interval_s = abs(report.stamp_ns - last.report.stamp_ns) / NS_PER_S
            previous_s = interval_s if math.isinf(last.mean_interval_s) else last.mean_interval_s
            mean_interval_s = previous_s + _INTERVAL_SMOOTHING * (interval_s - previous_s)
        self._by_player[report.player] = _Teammate(report, is_trusted, mean_interval_s)

    def predict_teammates(self, stamp_ns: int) -> list[PredictedTeammate]:
        """Return those whose last report has not timed out, by player number."""
        return [
            self._predict_teammate(teammate, age_s)
            for _, teammate in sorted(self._by_player.items())
            if (age_s := max(stamp_ns - teammate.report.stamp_ns, 0) / NS_PER_S) < self._timeout_s
        ]

    def _predict_teammate(self, teammate: _Teammate, age_s: float) -> PredictedTeammate:
        report, track = teammate.report, None
        forward_mps, left_mps, turn_rate_radps = (0.0, 0.0, 0.0) if report.fallen else report.velocity.tolist()
        turn_decay = -math.expm1(-age_s / _TURN_RATE_DECAY_S)
        state = TeammateState(
            report.player,
            int(report.state),
            teammate.is_trusted,
            report.fallen,
            wrap_angle(report.heading_rad + turn_rate_radps * _TURN_RATE_DECAY_S * turn_decay),
            turn_rate_radps * (1 - turn_decay),
            age_s,
        )
        if teammate.is_trusted:
            velocity = complex(forward_mps, left_mps) * cmath.rect(1, report.heading_rad)
            track = self._predict_track(report, velocity, age_s)
        is_overdue = age_s > _OVERDUE_INTERVAL_COUNT * teammate.mean_interval_s + _OVERDUE_MARGIN_S
        return PredictedTeammate(report, state, track, is_overdue)

    def _predict_track(self, report: TeamReport, velocity: complex, age_s: float) -> Track:
        x_m, y_m, var_x, cov_xy, var_y = report.position.tolist()
        decay = -math.expm1(-age_s / _VELOCITY_DECAY_S)
        gain_s = _VELOCITY_DECAY_S * decay
        variance = self._max_speed_mps**2 * (
            _SPEED_SD_FRACTION**2 * _VELOCITY_DECAY_S * (2 * age_s - gain_s * (2 + decay))
            + (_VELOCITY_ERROR_FRACTION * gain_s) ** 2
        )
        position, velocity = complex(x_m, y_m) + gain_s * velocity, (1 - decay) * velocity
        return Track(
            report.player,
            position.real,
            position.imag,
            velocity.real,
            velocity.imag,
            var_x + variance,
            cov_xy,
            var_y + variance,
            report.trust,
            age_s,
        )
