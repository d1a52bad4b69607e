"""Converts the messages in which a team's own GameController client publishes its packets back to those packets."""

from operator import attrgetter
from typing import Any

from pitchsense.common.errors import InvalidReadingError
from pitchsense.team.referee.codec import HEADER_STRUCT, MAGIC, TEAM_HEADER_STRUCT

GAME_CONTROL_DATA_TYPE = "game_controller_interface/msg/GameControlData"  # Of BoosterRobotics/robocup_demo.

_get_game_fields = attrgetter(
    *("packet_number", "players_per_team", "competition_type", "stopped", "game_phase", "state", "set_play"),
    *("first_half", "kicking_team", "secs_remaining", "secondary_time"),
)
_get_team_fields = attrgetter(
    *("team_number", "field_player_colour", "goalkeeper_colour", "goalkeeper", "score", "penalty_shot"),
    *("single_shots", "message_budget"),
)
_PLAYER_FIELDS_BY_VERSION = {
    19: attrgetter("penalty", "secs_till_unpenalised", "warnings", "cautions"),
    20: attrgetter("penalty", "secs_till_unpenalised", "cautions"),
}


def read_packet_bytes(message: Any) -> bytes:
    """Read a std_msgs/UInt8MultiArray."""
    return bytes(message.data)


def read_game_control_data(message: Any) -> bytes:
    """The layout gives the version: a message with `warnings` has version 19's penalties, whatever its `version`."""
    if not hasattr(message, "stopped"):
        raise InvalidReadingError(
            "unsupported_referee_version", f"GameControlData must be of version 19 or 20, got {message.version}"
        )
    version = 19 if hasattr(message.teams[0].players[0], "warnings") else 20
    packet = HEADER_STRUCT.pack(MAGIC, version, *_get_game_fields(message))
    for team in message.teams:
        packet += TEAM_HEADER_STRUCT.pack(*_get_team_fields(team))
        packet += b"".join(bytes(_PLAYER_FIELDS_BY_VERSION[version](player)) for player in team.players)
    return packet
