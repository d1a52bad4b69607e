"""The parameters that `init` writes for each league.

Team sizes, fields and balls are from the rule books. Ranges and speeds are chosen by hand, for the division's robots.
"""

from typing import Any, NamedTuple

from pitchsense.common.parameters import flatten_parameters
from pitchsense.geometry.sensor_noise import SensorModel
from pitchsense.localization.odometry_model import OdometryModel


class League(NamedTuple):
    field_names: tuple[str, ...]  # The bundled fields on which it plays. The first is the default.
    team_size: int
    parameters: dict[str, Any]


_DIVISION_NAMES = "hsl-small", "hsl-middle", "hsl-large"
# The Humanoid Soccer League's values, in the order of _DIVISION_NAMES.
_DIVISION_VALUES = {
    "game.ball_radius_m": (0.07, 0.1, 0.11),
    "game.robot_radius_m": (0.18, 0.2, 0.25),
    "game.max_speed_mps": (1.0, 1.5, 2.0),
    "sensors.max_range_m": (7.0, 9.0, 12.0),
    "field_detector.foot_to_centre_m": (0.08, 0.1, 0.12),
    "ball_filter.detection_half_range_m": (4.5, 5.5, 6.5),
    "ball_filter.speed_sd_mps": (0.4, 0.7, 0.9),
    "ball_filter.maneuver_sd_mps": (1.5, 2.0, 3.0),
    "opponent_tracker.detection_half_range_m": (4.5, 6.0, 8.0),
    "opponent_tracker.speed_sd_mps": (0.2, 0.3, 0.4),
    "opponent_tracker.maneuver_sd_mps": (0.25, 0.4, 0.5),
}


def _get_division_parameters(division_name: str) -> dict[str, Any]:
    index = _DIVISION_NAMES.index(division_name)
    division_values = {name: values[index] for name, values in _DIVISION_VALUES.items()}
    return {"platform": "generic", "team.link": "hsl"} | division_values


_MSL_MODELS = dict.fromkeys(
    ("ball_detector.model", "field_detector.robots.model", "field_detector.landmark_model"), "msl"
)
LEAGUES = {
    "spl": League(("spl",), 7, {"platform": "nao", "team.link": "spl"}),
    "hsl-small": League(("hsl-s",), 7, _get_division_parameters("hsl-small")),
    "hsl-middle": League(("hsl-m", "hsl-s-middle"), 5, _get_division_parameters("hsl-middle")),
    "hsl-large": League(("hsl-l", "hsl-m-large"), 5, _get_division_parameters("hsl-large")),
    "msl": League(("msl", "msl-small"), 5, {"platform": "msl", "team.link": "msl"} | _MSL_MODELS),
    "lab": League(("laboratory",), 5, _get_division_parameters("hsl-middle") | {"team.link": "lan"}),
}
LEAGUE_PARAMETER_NAMES = frozenset(name for league in LEAGUES.values() for name in league.parameters)

_PLATFORM_SENSOR_PARAMETERS = {"max_range_m", "robot_sd_m"}
# The platform files' noise values were tuned on modelled sensors. These defaults override them until `calibrate` has
# been run on the real ones.
UNCALIBRATED_PARAMETERS = flatten_parameters(
    {"sensors": SensorModel().model_dump(exclude=_PLATFORM_SENSOR_PARAMETERS), "odometry": OdometryModel().model_dump()}
)
