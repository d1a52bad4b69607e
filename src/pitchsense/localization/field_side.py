"""The log odds of the pose against its mirror image on a symmetric field.

Lines cannot tell the two apart. The pose's history, the team's decision and the rules of the game can.
"""

import math

from pitchsense.geometry.field_model import Field
from pitchsense.geometry.pose2 import Pose2
from pitchsense.types.estimates import CONFIDENT_SIDE_LOG_ODDS, SideDecision
from pitchsense.types.referee import REFEREE_TIMEOUT_NS, RefereeState

_OWN_HALF_SIGN = -1  # Of x.

# All chosen by hand.
_TOUCHLINE_MARGIN_M = 0.3
_MIN_INWARD_COSINE = 0.7  # A robot faces into the field to within about 45 degrees.
_AGE_SCALE_S = 60  # Confident log odds gain log(1 + age / _AGE_SCALE_S) / 2.


class FieldSide:
    def __init__(self, field: Field) -> None:
        self._field = field
        self._referee: RefereeState | None = None
        self._is_relocalized_in_timeout = False  # The pose has been replaced since the game's timeout began.
        self._set_log_odds(0.0)

    @property
    def is_known(self) -> bool:
        return not self._field.is_symmetric or (self._log_odds >= CONFIDENT_SIDE_LOG_ODDS and not self._is_contested)

    @property
    def log_odds(self) -> float:
        """The published log odds. Confident ones grow with the time for which they have not been contradicted."""
        is_confident = self._log_odds >= CONFIDENT_SIDE_LOG_ODDS
        return self._log_odds + is_confident * math.log1p(max(self._age_s, 0) / _AGE_SCALE_S) / 2

    def advance_time(self, elapsed_s: float) -> None:
        self._age_s += elapsed_s

    def reset_log_odds(self, log_odds: float, is_supplied: bool) -> None:
        """Call for a new pose. Unless it `is_supplied`, it comes from the particle localizer."""
        self._is_relocalized_in_timeout = bool(self._referee and self._referee.in_timeout)
        self._set_log_odds(0.0 if self._is_relocalized_in_timeout and not is_supplied else log_odds)

    def on_referee(self, referee: RefereeState) -> None:
        previous, self._referee = self._referee or referee, referee
        # At half-time the field frame rotates by 180 degrees. In a timeout, robots are moved by hand.
        if referee.first_half != previous.first_half or (referee.in_timeout and not previous.in_timeout):
            self._set_log_odds(0.0)
            self._is_relocalized_in_timeout = False

    def apply_decision(self, decision: SideDecision) -> bool:
        """Apply the team's decision, except in a shoot-out. Return whether the pose must be mirrored."""
        if self._get_shoot_out_sign(decision.stamp_ns):
            return False
        self._is_contested = decision.log_odds < 0 and not decision.should_mirror
        if decision.should_mirror or self._log_odds < CONFIDENT_SIDE_LOG_ODDS <= decision.log_odds:
            self._set_log_odds(CONFIDENT_SIDE_LOG_ODDS)
        return decision.should_mirror

    def apply_rules(self, pose: Pose2, stamp_ns: int) -> bool:
        """Apply the half that the rules require at `stamp_ns`, if any. Return whether `pose` must be mirrored."""
        referee = self._get_current_referee(stamp_ns)
        if not referee or not self._field.is_symmetric or abs(pose.x_m) <= self._field.circle_radius_m:
            return False
        sign = self._get_shoot_out_sign(stamp_ns)
        should_be_in_own_half = referee.in_own_half or (
            referee.in_timeout and self._is_relocalized_in_timeout and self._is_at_touchline(pose)
        )
        # This does not override a confident side, because a slow robot may not have reached its own half yet.
        if not sign and should_be_in_own_half and self._log_odds < CONFIDENT_SIDE_LOG_ODDS:
            sign = _OWN_HALF_SIGN
        if sign and (sign * pose.x_m < 0 or not self.is_known):
            self._set_log_odds(CONFIDENT_SIDE_LOG_ODDS)
        return sign * pose.x_m < 0

    def _get_current_referee(self, stamp_ns: int) -> RefereeState | None:
        return self._referee if self._referee and stamp_ns - self._referee.stamp_ns < REFEREE_TIMEOUT_NS else None

    def _get_shoot_out_sign(self, stamp_ns: int) -> int:
        """Return the sign of x that a penalty shoot-out requires of this robot, or 0."""
        referee = self._get_current_referee(stamp_ns)
        return referee.shoot_out_half if referee else 0

    def _is_at_touchline(self, pose: Pose2) -> bool:
        _, half_width_m = self._field.half_size_m
        is_facing_inward = -math.copysign(1, pose.y_m) * math.sin(pose.heading_rad) > _MIN_INWARD_COSINE
        return is_facing_inward and abs(pose.y_m) > half_width_m - _TOUCHLINE_MARGIN_M

    def _set_log_odds(self, log_odds: float) -> None:
        self._log_odds, self._is_contested, self._age_s = log_odds, False, 0.0
