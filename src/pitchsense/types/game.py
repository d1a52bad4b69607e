"""Parameters of the game and the team, which several stages use."""

from typing import Literal

from pitchsense.common.parameters import Params, declare_number, declare_parameter

MAX_TEAM_SIZE = 20


class GameParams(Params):
    field: str = declare_parameter("spl", "Name of a file in config/fields, or the path of a field file.")
    ball_radius_m: float = declare_number(0.05, 0.01, 0.5, "Radius of the ball.")
    robot_radius_m: float = declare_number(0.15, 0.02, 1, "Radius of a robot, seen from above.")
    max_speed_mps: float = declare_number(0.4, 0.01, 20, "Maximum speed of a robot of either team.")
    max_opponents: int = declare_number(5, 0, 11, "Maximum number of reported opponents.")


class TeamParams(Params):
    id: int = declare_number(0, 0, 255, "Team number. Packets with another team number are ignored.")
    player: int = declare_number(1, 1, 255, "Player number of this robot, unique within the team.")
    size: int = declare_number(5, 1, MAX_TEAM_SIZE, "Number of robots among which the packet budget is divided.")
    link: Literal["lan", "msl", "hsl", "spl", "none"] = declare_parameter(
        "lan", "Bandwidth and packet limits to apply: lan, msl, hsl, spl or none."
    )
    key: str = declare_parameter(
        "", "Shared secret that authenticates packets. If it is set, forged and replayed packets are dropped."
    )
    budget_share: float = declare_number(
        0.9,
        0.01,
        1,
        "Fraction of the league's packet budget that the team's total may reach, with its other software's packets.",
    )
    message_bytes: int = declare_number(
        16, 0, 48, "Maximum length of the user payload that the behaviour may add to a packet."
    )
