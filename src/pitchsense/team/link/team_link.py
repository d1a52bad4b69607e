"""The stage that converts reports to packets and back, within the league's budget and without synchronized clocks."""

import math
from dataclasses import replace
from typing import Protocol

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.errors import InvalidReadingError
from pitchsense.geometry.field_of_view import NO_FIELD_OF_VIEW
from pitchsense.geometry.gaussian2d import POINT_POSITION
from pitchsense.team.link.codec import (
    MAX_ACKNOWLEDGEMENTS,
    SESSION_ID_COUNT,
    Acknowledgement,
    PacketHeader,
    decode_packet,
    encode_packet,
)
from pitchsense.team.link.detection_accumulator import DetectionAccumulator
from pitchsense.team.link.peer_session import PeerSession
from pitchsense.team.link.rate_limiter import (
    HIGH_PRIORITY_TOKENS,
    IDLE_PRIORITY_TOKENS,
    NORMAL_PRIORITY_TOKENS,
    SPL_MAX_PACKET_BYTES,
    TokenBucketRateLimiter,
)
from pitchsense.types.detections import HIT_COUNT
from pitchsense.types.estimates import OpponentTracks, PoseState, Track
from pitchsense.types.game import MAX_TEAM_SIZE, GameParams, TeamParams
from pitchsense.types.referee import RefereeState
from pitchsense.types.stage import Diagnostics, Stage, count_invalid_readings
from pitchsense.types.stamped import NS_PER_S
from pitchsense.types.team import (
    IncomingPacket,
    LocalMessage,
    LocalReport,
    OutgoingPacket,
    ReceivedMessage,
    ReceivedReport,
    TeamReport,
)

# These were chosen by hand.
_MAX_PACKET_AGE_NS = 2 * NS_PER_S
# A ball has high priority once it has this many hits, and is further than this from its last reported position.
_MIN_BALL_HIT_COUNT, _BALL_MOVED_DISTANCE_M = 3, 0.7
_BALL_SPEED_FACTOR, _ROBOT_SPEED_DIVISOR = 2, 3  # From a robot's maximum speed to the typical speeds.
# After this long without a packet, tracks are sent instead of detections. A track then owes little to the detections
# that the last packet covered.
_MIN_TRACK_INTERVAL_S = 2.0


class RobotSummarizer(Protocol):
    """See tracking.local_robot_tracker."""

    def clear_tracks(self) -> None: ...
    def add_local_report(self, report: LocalReport) -> None: ...
    def summarize_robots(
        self, interval_s: float, opponents: tuple[Track, ...], detections: Float64Array
    ) -> Float64Array: ...


class TeamLink(Stage):
    def __init__(
        self, team: TeamParams, game: GameParams, rng: np.random.Generator, summarizer: RobotSummarizer | None = None
    ) -> None:
        super().__init__()
        self._summarizer, self._last_sent_session_ns = summarizer, 0
        self._opponents: tuple[Track, ...] = ()
        self._team, self._key = team, team.key.encode()
        self._limiter = TokenBucketRateLimiter(team)
        self._session_id = int(rng.integers(SESSION_ID_COUNT))
        self._session_start_ns: int | None = None
        self._peers: dict[int, PeerSession] = {}
        self._accepted_players: set[int] = set()
        self._balls = DetectionAccumulator(_BALL_SPEED_FACTOR * game.max_speed_mps)
        self._robots = DetectionAccumulator(game.max_speed_mps / _ROBOT_SPEED_DIVISOR)
        self._has_accumulated_reports = False
        self._pose_epoch: int | None = None  # Of the accumulated reports.
        self._last_sent_status: tuple[int, int, bool] | None = None  # In the last packet.
        self._reported_claim = 0, 0  # `first_to_ball` and its term in the last packet, of any robot.
        self._reported_ball_m: list[float] | None = None  # In the last packet with a ball, of any robot.
        self._pending_message = b""

    def step(self, report: LocalReport) -> OutgoingPacket | None:
        """Send `report` unchanged if the bucket is full and nothing is pending. Otherwise accumulate its detections."""
        session_time_ns = report.stamp_ns - self._start_session_once(report.stamp_ns)
        if report.pose_epoch != self._pose_epoch or not report.is_localized:
            self._clear_accumulators(report.pose_epoch)  # Their detections depend on a pose that was abandoned.
            if self._summarizer:
                self._summarizer.clear_tracks()
        if summarizer := self._get_active_summarizer():
            summarizer.add_local_report(report)
        limiter = self._limiter
        limiter.refill_tokens(report.stamp_ns, self._team_size)
        if self._has_accumulated_reports or not limiter.can_send(IDLE_PRIORITY_TOKENS):
            self._balls.add_detections(report.stamp_ns, report.balls)
            self._robots.add_detections(report.stamp_ns, report.robots)
            self._has_accumulated_reports = True
            if not limiter.can_send(HIGH_PRIORITY_TOKENS):
                return None
            best_ball, robots = self._balls.get_detections()[:1], self._robots.get_detections()
            report = replace(report, field_of_view=NO_FIELD_OF_VIEW, balls=best_ball, robots=robots)
            if not limiter.can_send(self._get_priority_tokens(report)):
                return None
            interval_s = (session_time_ns - self._last_sent_session_ns) / NS_PER_S
            if summarizer and interval_s >= _MIN_TRACK_INTERVAL_S and report.state == PoseState.TRACKING:
                report = replace(report, robots=summarizer.summarize_robots(interval_s, self._opponents, robots))
        return self._send_report(report, session_time_ns)

    def on_message(self, message: LocalMessage) -> None:
        """Queue `message` for the next packet. It replaces one that has not been sent yet."""
        if len(message.payload) > self._team.message_bytes:
            self.dropped["team_message_too_long"] += 1
        else:
            self._pending_message = message.payload

    def on_opponents(self, opponents: OpponentTracks) -> None:
        self._opponents = opponents.tracks

    def on_referee(self, referee: RefereeState) -> None:
        self._limiter.on_referee(referee, self._team_size)

    @count_invalid_readings
    def on_packet(self, packet: IncomingPacket) -> tuple[ReceivedReport | ReceivedMessage, ...] | None:
        try:
            header, report = decode_packet(packet.payload, self._team.id, self._key)
            if report.player == self._team.player and header.session_id == self._session_id:
                return None  # A broadcast is also delivered to its sender.
            peer = self._register_peer(report.player)
            arrival_ns = packet.stamp_ns - self._start_session_once(packet.stamp_ns)
            sequence_step = peer.accept_packet(header, arrival_ns, self._find_acknowledgement(header), bool(self._key))
        except InvalidReadingError:
            self._limiter.traffic.record_foreign_packet()  # The referee counts it, whatever it holds.
            raise
        self._limiter.traffic.record_teammate_packet(sequence_step)
        self._accepted_players.add(report.player)
        age_ns = max(arrival_ns - report.stamp_ns - peer.offset_ns, 0)
        if age_ns > _MAX_PACKET_AGE_NS:
            raise InvalidReadingError(
                "packet_too_old",
                f"a packet may be {_MAX_PACKET_AGE_NS / NS_PER_S:g} s old, got {age_ns / NS_PER_S:g} s",
            )
        report = replace(report, stamp_ns=packet.stamp_ns - age_ns)
        self._record_reported_content(report)
        if header.message:
            return report, ReceivedMessage(report.stamp_ns, report.player, header.message)
        return (report,)

    def get_diagnostics(self) -> Diagnostics:
        if not self._limiter.is_exhausted:
            return Diagnostics({}, {})
        text = (
            "no team packets are sent, because the team's packet budget leaves none for pitchsense. "
            "Send fewer packets from other software on the team's port"
        )
        return Diagnostics({}, {"packet_budget_exhausted": text})

    @property
    def _team_size(self) -> int:
        return max(self._team.size, len(self._accepted_players) + 1)

    def _get_active_summarizer(self) -> RobotSummarizer | None:
        """Only a link with a budget of packets can be slow enough to need it."""
        return self._summarizer if 0 < self._limiter.limits.packets_per_game < math.inf else None

    def _start_session_once(self, stamp_ns: int) -> int:
        """Start the session at `stamp_ns` unless it has started. Return the stamp of its start."""
        if self._session_start_ns is None:
            self._session_start_ns = stamp_ns
        return self._session_start_ns

    def _send_report(self, report: LocalReport, session_time_ns: int) -> OutgoingPacket:
        self._limiter.record_sent_packet()
        self._last_sent_session_ns = session_time_ns
        header = PacketHeader(
            self._team.id,
            self._session_id,
            self._limiter.sent_count,
            session_time_ns,
            self._select_acknowledgements(),
            self._pending_message,
        )
        self._clear_accumulators(report.pose_epoch)
        self._record_reported_content(report)
        self._last_sent_status, self._pending_message = _get_status(report), b""
        payload = encode_packet(header, report, self._limiter.limits.max_packet_bytes, self._key)
        return OutgoingPacket(report.stamp_ns, payload)

    def _register_peer(self, player: int) -> PeerSession:
        """Return the session with `player`, which is created at its first packet."""
        if player == self._team.player:
            raise InvalidReadingError("duplicate_player_number", f"another robot has team.player {player}")
        if player not in self._peers:
            if len(self._peers) >= MAX_TEAM_SIZE:
                raise InvalidReadingError(
                    "too_many_teammates", f"player {player} exceeds the limit of {MAX_TEAM_SIZE} teammates"
                )
            self._peers[player] = PeerSession(player)
        return self._peers[player]

    def _find_acknowledgement(self, header: PacketHeader) -> Acknowledgement | None:
        """Return the acknowledgement of this robot's current session, if `header` has one."""
        for acknowledgement in header.acknowledgements:
            if acknowledgement.player == self._team.player and acknowledgement.session_id == self._session_id:
                return acknowledgement
        return None

    def _select_acknowledgements(self) -> tuple[Acknowledgement, ...]:
        """Acknowledge the teammates in round-robin order. A small packet has one, unless signing requires them."""
        peers = list(self._peers.values())
        is_small = self._limiter.limits.max_packet_bytes <= SPL_MAX_PACKET_BYTES
        count = 1 if is_small and not self._key else MAX_ACKNOWLEDGEMENTS
        first = self._limiter.sent_count * count
        return tuple(peers[(first + k) % len(peers)].make_acknowledgement() for k in range(min(count, len(peers))))

    def _clear_accumulators(self, pose_epoch: int) -> None:
        self._balls.clear_detections()
        self._robots.clear_detections()
        self._has_accumulated_reports, self._pose_epoch = False, pose_epoch

    def _record_reported_content(self, report: TeamReport) -> None:
        self._reported_claim = _get_claim(report)
        if len(report.balls):
            self._reported_ball_m = report.balls[0, POINT_POSITION].tolist()

    def _get_priority_tokens(self, report: LocalReport) -> float:
        """The priority is high for a ball that has moved, a pending message, a new status, or a new claim."""
        has_new_status = self._last_sent_status != _get_status(report) or self._reported_claim != _get_claim(report)
        if self._has_ball_moved(report) or self._pending_message or has_new_status:
            return HIGH_PRIORITY_TOKENS
        return NORMAL_PRIORITY_TOKENS if report.is_localized else IDLE_PRIORITY_TOKENS

    def _has_ball_moved(self, report: LocalReport) -> bool:
        if not len(report.balls) or report.balls[0, HIT_COUNT] < _MIN_BALL_HIT_COUNT:
            return False
        ball_m = report.balls[0, POINT_POSITION].tolist()
        return self._reported_ball_m is None or math.dist(ball_m, self._reported_ball_m) > _BALL_MOVED_DISTANCE_M


def _get_status(report: TeamReport) -> tuple[int, int, bool]:
    return report.state, report.pose_epoch, report.fallen


def _get_claim(report: TeamReport) -> tuple[int, int]:
    return report.first_to_ball, report.first_to_ball_term
