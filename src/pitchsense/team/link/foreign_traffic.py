"""Counting of the packets on the team's port that are not pitchsense's, since they use the same budget.

This robot does not receive all of them. With a referee, the missing ones are those that it has counted beyond all that
this robot knows of. Without one, they are taken to be lost as often as teammates' packets, whose sequence numbers show
their losses. All constants were chosen by hand.
"""

_LOSS_AVERAGING_COUNT = 50  # Of teammates' packets.
_MAX_SEQUENCE_STEP = 5  # A longer gap is an outage, which says little about the usual loss.
# The referee's count lags this robot's, and stands still outside play. It may later catch up by this many packets.
_MAX_UNCOUNTED_PACKETS = 30


class ForeignTrafficCounter:
    def __init__(self) -> None:
        self._received_count = self._missed_count = 0  # Foreign packets since the last `take_count`.
        self._sent_per_received = 1.0  # A moving average over teammates' packets.
        self._message_budget: int | None = None  # In the referee's last packet.
        self._uncounted_count = 0  # The known packets of any sender that the referee has not counted.

    def record_own_packet(self) -> None:
        self._uncounted_count += 1

    def record_teammate_packet(self, sequence_step: int) -> None:
        """`sequence_step` is 1 plus the number of that teammate's packets that were lost before this one."""
        step = min(sequence_step, _MAX_SEQUENCE_STEP)
        self._uncounted_count += step
        self._sent_per_received += (step - self._sent_per_received) / _LOSS_AVERAGING_COUNT

    def record_foreign_packet(self) -> None:
        self._received_count += 1
        self._uncounted_count += 1

    def on_referee(self, message_budget: int) -> None:
        if self._message_budget is not None:
            self._uncounted_count -= max(self._message_budget - message_budget, 0)
        self._missed_count += max(-self._uncounted_count, 0)
        self._uncounted_count = min(max(self._uncounted_count, 0), _MAX_UNCOUNTED_PACKETS)
        self._message_budget = message_budget

    def take_count(self, has_referee: bool) -> float:
        """Return the estimated number of foreign packets since the last call."""
        count = self._received_count * (1.0 if has_referee else self._sent_per_received) + self._missed_count
        self._received_count = self._missed_count = 0
        return count
