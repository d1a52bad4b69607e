"""The stage that receives the GameController's packets for this game, and sends the status reply."""

import math
from dataclasses import replace
from typing import Literal

from pitchsense.common.errors import InvalidReadingError
from pitchsense.common.parameters import Params, declare_number, declare_parameter
from pitchsense.geometry.pose2 import Pose2
from pitchsense.team.referee.codec import decode_control_packet, encode_status_reply
from pitchsense.types.estimates import Track, World
from pitchsense.types.game import TeamParams
from pitchsense.types.referee import (
    EXTRA_HALF_DURATION_S,
    EXTRA_TIME,
    HALF_DURATION_S,
    INITIAL,
    PLAYING,
    READY,
    REFEREE_TIMEOUT_NS,
    SET,
    SHOOT_OUT,
    STANDBY,
    TIMEOUT,
    TOPIC_ADDRESS,
    FallState,
    RefereePacket,
    RefereeReply,
    RefereeState,
)
from pitchsense.types.stage import Stage, count_invalid_readings
from pitchsense.types.stamped import NS_PER_S

_MIN_REPLY_INTERVAL_NS = 9 * NS_PER_S // 10  # Packets arrive at 2 Hz, so with jitter every second one gets a reply.
# SET implies kick-off positions only for this long: it is still sent during play, for up to 15 s after the whistle.
_SET_POSITION_TIMEOUT_NS = 5 * NS_PER_S


class GameControllerParams(Params):
    port: int = declare_number(3838, 1, 65535, "The UDP port that the GameController broadcasts to.")
    socket: Literal["passive", "bind", "none"] = declare_parameter(
        "passive",
        "How the port is read. passive: without binding it, so that other programs can; it needs CAP_NET_RAW. "
        "bind: shared only with programs that set SO_REUSEADDR. none: packets come only from topics.",
    )
    reply: bool = declare_parameter(True, "Send the status reply. Disable it if the team's own code sends one.")


class GameController(Stage):
    def __init__(self, params: GameControllerParams, team: TeamParams) -> None:
        super().__init__()
        self._params, self._team = params, team
        self._last_packet: RefereePacket | None = None
        self._last_reply_ns: int | None = None
        self._is_before_half, self._set_start_ns = False, math.inf
        self._shoot_out_half, self._in_timeout = 0, False
        self._half_duration_s = HALF_DURATION_S
        self._pose, self._is_fallen = Pose2(), False
        self._ball: Track | None = None

    def on_world(self, world: World) -> None:
        self._pose, self._ball = world.pose, next(iter(world.own_ball), None)

    def on_fallen(self, fall_state: FallState) -> None:
        self._is_fallen = fall_state.fallen

    @count_invalid_readings
    def step(self, packet: RefereePacket) -> tuple[RefereeState | RefereeReply, ...]:
        team, last, stamp_ns = self._team, self._last_packet, packet.stamp_ns
        control = decode_control_packet(stamp_ns, packet.payload, team.id, team.player)
        if (
            last
            and last.address not in (packet.address, TOPIC_ADDRESS)
            and stamp_ns - last.stamp_ns < REFEREE_TIMEOUT_NS
        ):
            if packet.address == TOPIC_ADDRESS:  # A copy of what the socket receives, which can also be answered.
                return ()
            raise InvalidReadingError(
                "second_referee", f"both {last.address} and {packet.address} send packets for team.id {team.id}"
            )
        self._last_packet = packet
        self._update_game_phase(control, stamp_ns)
        state = replace(
            control,
            in_own_half=self._is_in_own_half(control, stamp_ns),
            seconds_left=control.seconds_left_in_half + self._half_duration_s * control.first_half,
            shoot_out_half=self._shoot_out_half,
            in_timeout=self._in_timeout,
        )
        is_reply_due = self._last_reply_ns is None or stamp_ns - self._last_reply_ns >= _MIN_REPLY_INTERVAL_NS
        if not (self._params.reply and is_reply_due) or packet.address == TOPIC_ADDRESS:
            return (state,)
        self._last_reply_ns = stamp_ns
        reply = encode_status_reply(team.id, team.player, self._is_fallen, self._pose, self._ball)
        return state, RefereeReply(stamp_ns, reply, packet.address)

    def _update_game_phase(self, control: RefereeState, stamp_ns: int) -> None:
        # Before a half, robots enter from their half's touchlines. In READY after a goal, they may be anywhere.
        self._is_before_half = control.state in (INITIAL, STANDBY) or (self._is_before_half and control.state == READY)
        self._set_start_ns = min(self._set_start_ns, stamp_ns) if control.state == SET else math.inf
        # After a timeout, robots may start from where they stood. Only the next SET constrains their positions.
        self._in_timeout = control.phase == TIMEOUT or (self._in_timeout and control.state not in (SET, PLAYING))
        if control.phase != TIMEOUT:
            self._half_duration_s = EXTRA_HALF_DURATION_S if control.phase == EXTRA_TIME else HALF_DURATION_S
        if control.phase != SHOOT_OUT or control.state not in (SET, PLAYING):
            self._shoot_out_half = 0
        elif control.our_kick or control.opponent_kick:  # After the kick, the packet may name neither team.
            self._shoot_out_half = 1 if control.our_kick else -1

    def _is_in_own_half(self, control: RefereeState, stamp_ns: int) -> bool:
        """Return whether the rules require this robot to be in its own half."""
        is_at_kick_off = 0 <= stamp_ns - self._set_start_ns < _SET_POSITION_TIMEOUT_NS and not control.set_play
        is_entering = self._is_before_half and control.state != INITIAL and not self._in_timeout
        return (is_at_kick_off or is_entering) and control.phase != SHOOT_OUT
