"""A token bucket that keeps one robot within its part of a league's limits, which apply to the whole team.

For a team of n robots that may send R packets a second, of which other software has sent k in dt, the bucket gains

    tokens = min(tokens + (R dt - k) / n, _BUCKET_CAPACITY)

so it is negative while other software has used more than R. A packet costs one token, but is sent only once the bucket
holds the threshold of its priority. So a reserve remains for urgent content. The bucket starts empty, so a restart
gains nothing.

The budget is the configured fraction of the league's packets per game. The nominal R is the budget over the game's
duration, or that fraction of the league's bit rate in packets of the largest size, whichever is lower. It holds at all
times, so any 20 minutes of play stay within the budget, wherever they start and however long half-time lasts. A referee
reports the packets that remain. R is then the remaining budget over the remaining time, up to _MAX_RATE_FACTOR times
the nominal R. All constants but the leagues' limits were chosen by hand.
"""

import math
from dataclasses import dataclass

from pitchsense.team.link.codec import MAX_PACKET_BYTES
from pitchsense.team.link.foreign_traffic import ForeignTrafficCounter
from pitchsense.types.game import TeamParams
from pitchsense.types.referee import (
    FINISHED,
    HALF_DURATION_S,
    INITIAL,
    REFEREE_TIMEOUT_NS,
    SHOOT_OUT,
    SPL_VERSION,
    STANDBY,
    RefereeState,
)
from pitchsense.types.stamped import NS_PER_S

_GAME_DURATION_S = 2 * HALF_DURATION_S
# The game clock is stopped at times while packets still count: in READY and SET before each half, and occasionally.
_KICK_OFF_TIME_S, _STOPPAGE_TIME_S = 60, 30
_MAX_BREAK_TIME_S = 900  # Half-time and a timeout, by which a game outlasts its clock.
_WIRE_OVERHEAD_BYTES = 66  # UDP, IP and Ethernet.
_BUCKET_CAPACITY = 2.0  # Packets. It bounds a burst.
_MAX_RATE_FACTOR = 1.5  # Unused budget is spent at no more than this multiple of the nominal rate.
# The most that the bucket may owe, as time at the nominal rate. A referee's count already has the earlier packets.
_MAX_DEBT_WITH_REFEREE_S, _MAX_DEBT_AT_BIT_RATE_S = 30, 1
HIGH_PRIORITY_TOKENS, NORMAL_PRIORITY_TOKENS, IDLE_PRIORITY_TOKENS = 1.0, 1.4, _BUCKET_CAPACITY

SPL_MAX_PACKET_BYTES = 128


@dataclass(frozen=True)
class LinkLimits:
    max_packet_bytes: int = MAX_PACKET_BYTES
    packets_per_game: float = math.inf
    bits_per_s: float = math.inf

    @property
    def packets_per_s(self) -> float:
        packet_bits = 8 * (self.max_packet_bytes + _WIRE_OVERHEAD_BYTES)
        return min(self.packets_per_game / _GAME_DURATION_S, self.bits_per_s / packet_bits)


_LIMITS_BY_LINK = {
    "lan": LinkLimits(),
    "msl": LinkLimits(bits_per_s=2.2e6),
    "hsl": LinkLimits(packets_per_game=12_000),
    "spl": LinkLimits(max_packet_bytes=SPL_MAX_PACKET_BYTES, packets_per_game=1_200),
    "none": LinkLimits(packets_per_game=0),
}


class TokenBucketRateLimiter:
    def __init__(self, team: TeamParams) -> None:
        self._budget_fraction = team.budget_share
        self.limits = _LIMITS_BY_LINK[team.link]
        self.traffic = ForeignTrafficCounter()
        self._refill_ns: int | None = None
        self._referee_ns = self._game_end_ns = -math.inf
        self._referee_rate_per_s = 0.0  # R, by the referee's last packet.
        self._rate_per_s = self._nominal_rate_per_s
        self._tokens = 0.0
        self.sent_count = 0  # Since this robot's start.

    @property
    def is_exhausted(self) -> bool:
        """Whether the budget leaves this robot nothing, although its link allows packets."""
        return bool(self.limits.packets_per_game) and (not self._rate_per_s or self._tokens < -_BUCKET_CAPACITY)

    def refill_tokens(self, stamp_ns: int, team_size: int) -> None:
        """Advance to `stamp_ns`."""
        elapsed_s = 0.0 if self._refill_ns is None else max(stamp_ns - self._refill_ns, 0) / NS_PER_S
        self._refill_ns = max(stamp_ns, self._refill_ns or stamp_ns)
        has_referee = stamp_ns - self._referee_ns <= REFEREE_TIMEOUT_NS
        foreign_count = self.traffic.take_count(has_referee)
        self._rate_per_s = self._select_rate_per_s(stamp_ns, has_referee)
        if self._rate_per_s == math.inf:
            self._tokens = _BUCKET_CAPACITY
            return
        max_debt_s = _MAX_DEBT_WITH_REFEREE_S if has_referee else _GAME_DURATION_S
        if self.limits.packets_per_game == math.inf:
            max_debt_s = _MAX_DEBT_AT_BIT_RATE_S
        tokens = self._tokens + (self._rate_per_s * elapsed_s - foreign_count) / team_size
        min_tokens = -max_debt_s * self._nominal_rate_per_s / team_size
        self._tokens = min(max(tokens, min_tokens), _BUCKET_CAPACITY if self._rate_per_s else 0.0)

    def can_send(self, priority_tokens: float) -> bool:
        return self._tokens >= priority_tokens

    def record_sent_packet(self) -> None:
        self._tokens -= 1
        self.sent_count += 1
        self.traffic.record_own_packet()

    def on_referee(self, referee: RefereeState, team_size: int) -> None:
        """Adopt the referee's count, and its league's limits unless `team.link` is none."""
        if not self.limits.packets_per_game:
            return
        self.limits = _LIMITS_BY_LINK["spl" if referee.version == SPL_VERSION else "hsl"]
        self.traffic.on_referee(referee.message_budget)
        kick_off_count = referee.first_half + (referee.state in (INITIAL, STANDBY))
        remaining_s = max(referee.seconds_left, 0) + _KICK_OFF_TIME_S * kick_off_count + _STOPPAGE_TIME_S
        self._referee_ns = referee.stamp_ns
        self._game_end_ns = referee.stamp_ns + (remaining_s + _MAX_BREAK_TIME_S) * NS_PER_S
        # Every robot's bucket may be full.
        reserve_count = (1 - self._budget_fraction) * self.limits.packets_per_game + _BUCKET_CAPACITY * team_size
        rate_per_s = max(referee.message_budget - reserve_count, 0) / remaining_s
        if referee.phase == SHOOT_OUT or (referee.state == FINISHED and not referee.first_half):
            rate_per_s = self._nominal_rate_per_s  # No more packets count against this budget.
        self._referee_rate_per_s = min(rate_per_s, _MAX_RATE_FACTOR * self._nominal_rate_per_s)

    @property
    def _nominal_rate_per_s(self) -> float:
        return self._budget_fraction * self.limits.packets_per_s

    def _select_rate_per_s(self, stamp_ns: int, has_referee: bool) -> float:
        """Return R. A referee that has timed out still limits it until its game must have ended."""
        if has_referee:
            return self._referee_rate_per_s
        if stamp_ns < self._game_end_ns:
            return min(self._referee_rate_per_s, self._nominal_rate_per_s)
        return self._nominal_rate_per_s
