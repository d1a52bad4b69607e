"""Where the rules put the ball at a restart of play."""

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.geometry.field_model import Field
from pitchsense.types.referee import PLAYING, READY, SET, SHOOT_OUT, RefereeState, SetPlay


def list_restart_positions(referee: RefereeState, field: Field) -> Float64Array:
    """Return (N, 2) positions in the field frame. N is 2 if the side is left open, and 0 if no position is known."""
    return np.array(_list_positions(referee, field), dtype=float).reshape(-1, 2)


def _list_positions(referee: RefereeState, field: Field) -> list[tuple[float, float]]:
    markings, (half_length_m, half_width_m) = field.field, field.half_size_m
    attack_sign = referee.our_kick - referee.opponent_kick  # Of x, at the goal that the kicking team attacks.
    if referee.state in (READY, SET):
        if referee.set_play != SetPlay.PENALTY_KICK and referee.phase != SHOOT_OUT and not referee.shoot_out_half:
            return [(0.0, 0.0)]
        if attack_sign and markings.penalty_mark:
            return [(attack_sign * (half_length_m - markings.penalty_mark), 0.0)]
    elif referee.state == PLAYING and attack_sign:
        if referee.set_play == SetPlay.CORNER_KICK:
            return [(attack_sign * half_length_m, side * half_width_m) for side in (1, -1)]
        if referee.set_play == SetPlay.GOAL_KICK and markings.goal_area:
            depth_m, width_m = markings.goal_area
            return [(-attack_sign * (half_length_m - depth_m), side * width_m / 2) for side in (1, -1)]
    return []
