"""The elements of the world model's lists. Each has the name and the fields of its message in msg/."""

from enum import IntEnum
from typing import Annotated, NamedTuple

import numpy as np

from pitchsense.common.array_types import Float64Array

PATH_TIME_S, PATH_X, PATH_Y, PATH_VAR_X, PATH_COV_XY, PATH_VAR_Y, PATH_ROW_SIZE = range(7)
PATH_POSITION = slice(PATH_X, PATH_VAR_X)
NO_BALL_PATH = np.empty((0, PATH_ROW_SIZE))

type BallPath = Annotated[Float64Array, (-1, PATH_ROW_SIZE)]


class ObstacleCategory(IntEnum):
    ROBOT = 0
    PERSON = 1
    GOALPOST = 2


class Obstacle(NamedTuple):
    id: int
    category: int  # An ObstacleCategory.
    x: float
    y: float
    vx: float
    vy: float
    var_x: float
    cov_xy: float
    var_y: float
    radius_m: float
    existence: float
    unseen_s: float


class TeammateState(NamedTuple):
    player: int
    state: int  # A PoseState.
    trusted: bool
    fallen: bool
    heading_rad: float
    turn_rate_radps: float
    age_s: float


class GoalLineCrossing(NamedTuple):
    x: float
    y: float
    var_y: float
    time_s: float
    var_time: float
    speed_mps: float
    probability: float
    goal_probability: float


class Interception(NamedTuple):
    player: int
    time_s: float
    has_position: bool
    x: float
    y: float


class Goal(NamedTuple):
    x: float
    y: float
    var_x: float
    cov_xy: float
    var_y: float
    left_post_x: float
    left_post_y: float
    right_post_x: float
    right_post_y: float


# The element type of each field of World that is a list of these.
WORLD_ITEM_TYPES: dict[str, type[NamedTuple]] = {
    "obstacles": Obstacle,
    "teammate_states": TeammateState,
    "goal_line_crossing": GoalLineCrossing,
    "interceptions": Interception,
    "own_goal": Goal,
    "opponent_goal": Goal,
}
