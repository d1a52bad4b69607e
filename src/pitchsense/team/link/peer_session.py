"""The state of the link with one teammate: replay protection, and the offset between the two clocks.

Each robot counts time from the start of its session. A packet's *lag* is its arrival time on the receiver's clock minus
its stamp on the sender's, which is the clock offset plus the network delay. As in NTP, the offsets cancel in the sum of
the two directions' lags, and the delay is taken to be symmetric:

    delay = (local lag + remote lag) / 2,  offset = local lag - delay

The local lag is the lower quartile of the recent ones, because queuing only ever adds to it.
"""

from collections import deque

from pitchsense.common.errors import InvalidReadingError
from pitchsense.team.link.codec import LAG_MODULUS_MS, NS_PER_MS, Acknowledgement, PacketHeader
from pitchsense.types.stamped import NS_PER_S

_MAX_DELAY_NS = NS_PER_S
_MAX_ENDED_SESSIONS, _LAG_WINDOW_SIZE = 32, 16


class PeerSession:
    def __init__(self, player: int) -> None:
        self._player = player
        self._session_id: int | None = None  # Of the last packet that was accepted.
        self._acknowledged_id = 0  # A new session's until it is accepted, or until the accepted one sends again.
        self._ended_ids: deque[int] = deque(maxlen=_MAX_ENDED_SESSIONS)
        self._sequence = 0
        self._lags_ns: deque[int] = deque(maxlen=_LAG_WINDOW_SIZE)
        self._delay_ns = 0

    def accept_packet(
        self,
        header: PacketHeader,
        arrival_ns: int,
        acknowledgement: Acknowledgement | None,
        requires_acknowledgement: bool,
    ) -> int:
        """Update the session, and return by how much its sequence number has grown, which is 1 for a new session.

        Raises InvalidReadingError if the packet is not known to be new.
        A signature proves who wrote a packet, but not when. An `acknowledgement` of the local random session id does.
        """
        session_id = header.session_id
        if session_id in self._ended_ids or (session_id == self._session_id and header.sequence <= self._sequence):
            raise InvalidReadingError(
                "packet_out_of_order",
                f"packet {header.sequence} of player {self._player}'s session {session_id} is repeated or late",
            )
        if session_id != self._acknowledged_id:
            self._acknowledged_id, self._delay_ns = session_id, 0
            self._lags_ns.clear()
        self._lags_ns.append(arrival_ns - header.session_time_ns)
        if session_id != self._session_id:
            if requires_acknowledgement and not acknowledgement:
                raise InvalidReadingError(
                    "unacknowledged_session", f"player {self._player} has not acknowledged this robot's session yet"
                )
            if self._session_id is not None:
                self._ended_ids.append(self._session_id)
            self._session_id, self._sequence = session_id, header.sequence - 1
        if acknowledgement:
            lag_sum_ms = acknowledgement.lag_ms + self._lag_ns // NS_PER_MS
            round_trip_ms = (lag_sum_ms + LAG_MODULUS_MS // 2) % LAG_MODULUS_MS - LAG_MODULUS_MS // 2
            self._delay_ns = min(max(round_trip_ms * NS_PER_MS // 2, 0), _MAX_DELAY_NS)
        sequence_step, self._sequence = header.sequence - self._sequence, header.sequence
        return sequence_step

    @property
    def offset_ns(self) -> int:
        """Add this to the teammate's session time to get this robot's."""
        return self._lag_ns - self._delay_ns

    def make_acknowledgement(self) -> Acknowledgement:
        return Acknowledgement(self._player, self._acknowledged_id, self._lag_ns // NS_PER_MS % LAG_MODULUS_MS)

    @property
    def _lag_ns(self) -> int:
        return sorted(self._lags_ns)[len(self._lags_ns) // 4]
