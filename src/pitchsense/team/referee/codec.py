"""Decoding of the GameController's packet, versions 18 to 20, and encoding of the robot's status reply.

The layouts and numbers are those of RoboCupGameControlData.h, in RoboCup-SPL/GameController3 (version 18) and
RoboCup-HumanoidSoccerLeague/GameController (19 and 20).
"""

import struct
from typing import Any, NamedTuple

from pitchsense.common.errors import InvalidReadingError
from pitchsense.geometry.pose2 import Pose2
from pitchsense.types.estimates import Track
from pitchsense.types.referee import SPL_VERSION, STANDBY, Penalty, RefereeState, SetPlay

REPLY_PORT = 3939

MAGIC, _REPLY_MAGIC, _REPLY_VERSION = b"RGme", b"RGrt", 4
HEADER_STRUCT, TEAM_HEADER_STRUCT = struct.Struct("<4s10Bhh"), struct.Struct("<6BHH")
_REPLY = struct.Struct("<4s4B6f")
_MAX_PLAYERS = 20
_NO_TEAM = 255
_NO_BALL = -1, 0, 0  # Its age, x and y in a reply.
_MM_PER_M = 1000
_ON_FIELD_PENALTIES = Penalty.NONE, Penalty.MOTION_IN_SET, Penalty.MOTION_IN_STANDBY


class _Header(NamedTuple):
    magic: bytes
    version: int
    packet_number: int
    players_per_team: int
    competition: int  # Its phase in version 18, and then its type.
    competition_type_or_stopped: int  # The former in version 18.
    phase: int
    state: int
    set_play: int
    first_half: int
    kicking_team: int
    seconds_left_in_half: int
    secondary_seconds: int


class _TeamHeader(NamedTuple):
    """The names are RefereeState's."""

    team_id: int
    player_colour: int
    goalkeeper_colour: int
    goalkeeper: int
    score: int
    shot_count: int
    scored_shots: int
    message_budget: int


class _Protocol(NamedTuple):
    player_fields: tuple[str, ...]  # The RefereeState field of each byte of a player's record.
    set_plays: dict[int, SetPlay]  # Both are by the number in the packet.
    penalties: dict[int, Penalty]

    @property
    def team_bytes(self) -> int:
        return TEAM_HEADER_STRUCT.size + _MAX_PLAYERS * len(self.player_fields)

    @property
    def packet_bytes(self) -> int:
        return HEADER_STRUCT.size + 2 * self.team_bytes


_PLAYER_FIELDS = "penalties", "penalties_seconds_left", "warnings", "cautions"
_HSL_SET_PLAYS = {set_play.value: set_play for set_play in SetPlay}
_PROTOCOLS = {
    SPL_VERSION: _Protocol(
        ("penalties", "penalties_seconds_left"),
        {
            0: SetPlay.NONE,
            1: SetPlay.GOAL_KICK,
            2: SetPlay.DIRECT_FREE_KICK,
            3: SetPlay.CORNER_KICK,
            4: SetPlay.THROW_IN,
            5: SetPlay.PENALTY_KICK,
        },
        {
            0: Penalty.NONE,
            1: Penalty.BALL_HOLDING,
            2: Penalty.PUSHING,
            3: Penalty.MOTION_IN_SET,
            4: Penalty.INCAPABLE_ROBOT,
            5: Penalty.ILLEGAL_POSITION,
            6: Penalty.LEAVING_THE_FIELD,
            7: Penalty.PICK_UP,
            8: Penalty.LOCAL_GAME_STUCK,
            9: Penalty.ILLEGAL_POSITION,
            10: Penalty.PLAYER_STANCE,
            11: Penalty.MOTION_IN_STANDBY,
            14: Penalty.SUBSTITUTE,
            15: Penalty.MANUAL,
        },
    ),
    19: _Protocol(
        _PLAYER_FIELDS,
        _HSL_SET_PLAYS,
        {
            0: Penalty.NONE,
            1: Penalty.ILLEGAL_POSITION,
            2: Penalty.MOTION_IN_SET,
            3: Penalty.LOCAL_GAME_STUCK,
            4: Penalty.INCAPABLE_ROBOT,
            5: Penalty.PICK_UP,
            6: Penalty.BALL_HOLDING,
            7: Penalty.LEAVING_THE_FIELD,
            8: Penalty.PLAYING_WITH_HANDS,
            9: Penalty.PUSHING,
            10: Penalty.SENT_OFF,
            11: Penalty.SUBSTITUTE,
        },
    ),
    20: _Protocol(
        ("penalties", "penalties_seconds_left", "cautions"),
        _HSL_SET_PLAYS,
        {penalty.value: penalty for penalty in Penalty if penalty <= Penalty.SUBSTITUTE},
    ),
}


def decode_control_packet(stamp_ns: int, payload: bytes, team: int, player: int) -> RefereeState:
    """Return the packet's content. The fields that depend on earlier packets are left at zero.

    Raises InvalidReadingError for anything but a complete packet about a game of `team`.
    """
    header, protocol = _decode_header(payload)
    if player > _MAX_PLAYERS:
        raise InvalidReadingError(
            "player_not_in_referee_packet", f"team.player must be at most {_MAX_PLAYERS} for a referee, got {player}"
        )
    left = _decode_team(payload[HEADER_STRUCT.size : -protocol.team_bytes], protocol)
    right = _decode_team(payload[-protocol.team_bytes :], protocol)
    if team not in (left["team_id"], right["team_id"]):
        raise InvalidReadingError("referee_packet_of_other_game", f"neither team in the packet has team.id {team}")
    ours, opponent = (left, right) if left["team_id"] == team else (right, left)
    penalty, is_spl = ours["penalties"][player - 1], header.version == SPL_VERSION
    return RefereeState(
        stamp_ns=stamp_ns,
        version=header.version,
        state=header.state,
        first_half=bool(header.first_half),
        penalised=penalty != Penalty.NONE,
        removed_from_field=penalty not in _ON_FIELD_PENALTIES,
        in_own_half=False,
        our_kick=header.kicking_team == team,
        seconds_left=0,
        stopped=not is_spl and bool(header.competition_type_or_stopped),
        phase=header.phase,
        set_play=protocol.set_plays.get(header.set_play, SetPlay.UNKNOWN).value,
        opponent_kick=header.kicking_team not in (team, _NO_TEAM),
        seconds_left_in_half=header.seconds_left_in_half,
        secondary_seconds=header.secondary_seconds,
        penalty=penalty,
        penalty_seconds_left=ours["penalties_seconds_left"][player - 1],
        packet_number=header.packet_number,
        players_per_team=header.players_per_team,
        competition_type=header.competition_type_or_stopped if is_spl else header.competition,
        competition_phase=header.competition if is_spl else 0,
        defends_left_goal=ours is left,
        **ours,
        **{f"opponent_{name}": value for name, value in opponent.items()},
    )


def _decode_header(payload: bytes) -> tuple[_Header, _Protocol]:
    if len(payload) < HEADER_STRUCT.size or not payload.startswith(MAGIC):
        raise InvalidReadingError(
            "unknown_referee_packet_format",
            f"not a GameController packet: {len(payload)} bytes, starting {payload[: len(MAGIC)]!r}",
        )
    header = _Header._make(HEADER_STRUCT.unpack_from(payload))
    if not (protocol := _PROTOCOLS.get(header.version)):
        raise InvalidReadingError(
            "unsupported_referee_version", f"the version must be one of {list(_PROTOCOLS)}, got {header.version}"
        )
    if len(payload) != protocol.packet_bytes or header.state > STANDBY or header.first_half > 1:
        raise InvalidReadingError(
            "malformed_referee_packet",
            f"expected {protocol.packet_bytes} bytes, state <= {STANDBY} and first_half <= 1, "
            f"got {len(payload)}, {header.state} and {header.first_half}",
        )
    return header, protocol


def _decode_team(data: bytes, protocol: _Protocol) -> dict[str, Any]:
    """Return one team's fields, by their names in RefereeState."""
    records, record_bytes = data[TEAM_HEADER_STRUCT.size :], len(protocol.player_fields)
    columns = dict.fromkeys(_PLAYER_FIELDS, bytes(_MAX_PLAYERS))
    columns |= {name: records[offset::record_bytes] for offset, name in enumerate(protocol.player_fields)}
    columns["penalties"] = bytes(protocol.penalties.get(code, Penalty.UNKNOWN) for code in columns["penalties"])
    return _TeamHeader._make(TEAM_HEADER_STRUCT.unpack_from(data))._asdict() | columns


def encode_status_reply(team: int, player: int, is_fallen: bool, pose: Pose2, ball: Track | None) -> bytes:
    """`pose` is in the field frame, and `ball` in the robot frame."""
    pose_values = _MM_PER_M * pose.x_m, _MM_PER_M * pose.y_m, pose.heading_rad
    ball_values = (ball.time_since_detection_s, _MM_PER_M * ball.x, _MM_PER_M * ball.y) if ball else _NO_BALL
    return _REPLY.pack(_REPLY_MAGIC, _REPLY_VERSION, player, team, is_fallen, *pose_values, *ball_values)
