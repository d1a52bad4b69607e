"""The team's agreement on which robot plays the ball.

Robots that compare their own estimates disagree whenever two times are close. So the decision is a replicated
last-writer-wins register: each report carries a player and a term, and every robot adopts the pair with the later term,
or the lower player in the same term. Only two robots may start a new term. One that is clearly earlier than the holder
takes over, and the holder hands over to one that is. Two robots then both believe that they are first only until a
packet of the new term arrives. One that takes over therefore waits for a packet's usual delay before it acts.
"""

import math
from collections.abc import Sequence

from pitchsense.types.stamped import NS_PER_S
from pitchsense.types.world_items import Interception

NO_PLAYER = 0
_TERM_COUNT = 256  # Terms wrap, and are compared as serial numbers (RFC 1982).
# These were chosen by hand.
_MARGIN_FRACTION = 0.1  # Of the holder's time, in addition to the fixed margin.
_DEBOUNCE_NS = NS_PER_S * 6 // 10  # For which the holder must be late. The times are erratic just after a kick.
_PROPAGATION_DELAY_NS = NS_PER_S // 20  # Of a packet that is sent at once.


class FirstToBall:
    def __init__(self, player: int, margin_s: float) -> None:
        self._player, self._margin_s = player, margin_s
        self.holder, self.term = NO_PLAYER, 0
        self._late_since_ns: int | None = None  # Of the holder.
        self._claimed_ns: int | None = None  # When this robot last took over.

    def merge_register(self, holder: int, term: int) -> None:
        """Adopt a teammate's `holder` and `term` if they are later than this robot's."""
        lead = (term - self.term) % _TERM_COUNT
        is_later = holder < self.holder if lead in (0, _TERM_COUNT // 2) else lead < _TERM_COUNT // 2
        if holder != NO_PLAYER and (is_later or self.holder == NO_PLAYER):
            self.holder, self.term, self._late_since_ns = holder, term, None

    def update_holder(self, stamp_ns: int, interceptions: Sequence[Interception]) -> int:
        """Return the holder, or NO_PLAYER if it cannot play the ball yet. `interceptions` has the earliest first."""
        times_s = {each.player: each.time_s for each in interceptions}
        if not interceptions or (
            interceptions[0].time_s + self._margin_s >= (1 - _MARGIN_FRACTION) * times_s.get(self.holder, math.inf)
        ):
            self._late_since_ns = None
        else:
            if self._late_since_ns is None:
                self._late_since_ns = stamp_ns
            is_due = self.holder not in times_s or stamp_ns - self._late_since_ns >= _DEBOUNCE_NS
            if is_due and self._player in (interceptions[0].player, self.holder):
                self.holder, self.term, self._late_since_ns = (
                    interceptions[0].player,
                    (self.term + 1) % _TERM_COUNT,
                    None,
                )
                self._claimed_ns = stamp_ns if self.holder == self._player else None
        is_waiting = self._claimed_ns is not None and 0 <= stamp_ns - self._claimed_ns < _PROPAGATION_DELAY_NS
        return self.holder if self.holder in times_s and not is_waiting else NO_PLAYER
