"""The game state from the GameController, and the datagrams that are exchanged with it."""

from dataclasses import MISSING, dataclass, fields
from enum import IntEnum

from pitchsense.types.stamped import NS_PER_S, Stamped

# A RefereeState expires after this time, so a robot that loses the connection does not stay penalised indefinitely.
REFEREE_TIMEOUT_NS = 5 * NS_PER_S
SPL_VERSION = 18  # Of the protocol: the Standard Platform League's. 19 and 20 are the Humanoid Soccer League's.
TOPIC_ADDRESS = "topic"  # The address of a packet that the team's own client has passed on.
HALF_DURATION_S, EXTRA_HALF_DURATION_S = 600, 300
INITIAL, READY, SET, PLAYING, FINISHED, STANDBY = range(6)  # Game states.
NORMAL, SHOOT_OUT, EXTRA_TIME, TIMEOUT = range(4)  # Game phases.


class SetPlay(IntEnum):
    NONE = 0
    DIRECT_FREE_KICK = 1
    INDIRECT_FREE_KICK = 2
    PENALTY_KICK = 3
    THROW_IN = 4
    GOAL_KICK = 5
    CORNER_KICK = 6
    UNKNOWN = 255


class Penalty(IntEnum):
    """Up to SUBSTITUTE, the numbers are those of protocol version 20."""

    NONE = 0
    ILLEGAL_POSITION = 1
    MOTION_IN_SET = 2
    MOTION_IN_STOP = 3
    LOCAL_GAME_STUCK = 4
    INCAPABLE_ROBOT = 5
    PICK_UP = 6
    BALL_HOLDING = 7
    LEAVING_THE_FIELD = 8
    PLAYING_WITH_HANDS = 9
    PUSHING = 10
    CAUTIONED = 11
    SENT_OFF = 12
    SUBSTITUTE = 13
    MOTION_IN_STANDBY = 14
    PLAYER_STANCE = 15
    MANUAL = 16
    UNKNOWN = 255


@dataclass(frozen=True, eq=False)
class RefereeState(Stamped):
    """msg/RefereeState.msg documents the corresponding message."""

    version: int
    state: int
    first_half: bool
    penalised: bool
    removed_from_field: bool  # The penalty is not one that is served on the field.
    in_own_half: bool
    our_kick: bool
    seconds_left: int
    message_budget: int
    shoot_out_half: int = 0
    in_timeout: bool = False
    stopped: bool = False
    phase: int = 0
    set_play: int = 0
    opponent_kick: bool = False
    seconds_left_in_half: int = 0
    secondary_seconds: int = 0
    penalty: int = 0
    penalty_seconds_left: int = 0
    packet_number: int = 0
    players_per_team: int = 0
    competition_type: int = 0
    competition_phase: int = 0
    defends_left_goal: bool = False
    team_id: int = 0
    score: int = 0
    player_colour: int = 0
    goalkeeper_colour: int = 0
    goalkeeper: int = 0
    shot_count: int = 0
    scored_shots: int = 0
    penalties: bytes = b""
    penalties_seconds_left: bytes = b""
    warnings: bytes = b""
    cautions: bytes = b""
    opponent_team_id: int = 0
    opponent_score: int = 0
    opponent_player_colour: int = 0
    opponent_goalkeeper_colour: int = 0
    opponent_goalkeeper: int = 0
    opponent_shot_count: int = 0
    opponent_scored_shots: int = 0
    opponent_message_budget: int = 0
    opponent_penalties: bytes = b""
    opponent_penalties_seconds_left: bytes = b""
    opponent_warnings: bytes = b""
    opponent_cautions: bytes = b""

    def is_off_field_at(self, stamp_ns: int) -> bool:
        """Return whether this state removes the robot from the field, and has not expired by `stamp_ns`."""
        return self.removed_from_field and stamp_ns - self.stamp_ns < REFEREE_TIMEOUT_NS


# The fields that the first release's message lacks. Each has the same name in the message.
APPENDED_REFEREE_DEFAULTS = {each.name: each.default for each in fields(RefereeState) if each.default is not MISSING}


@dataclass(frozen=True, eq=False)
class FallState(Stamped):
    fallen: bool


@dataclass(frozen=True, eq=False)
class RefereeDatagram(Stamped):
    payload: bytes
    address: str  # The GameController's.


class RefereePacket(RefereeDatagram):
    """A received datagram, stamped on arrival."""


class RefereeReply(RefereeDatagram):
    """A status reply to be sent."""
