import cmath
from itertools import islice

import numpy as np
import pytest

from pitchsense.config.robot import make_config
from pitchsense.geometry.field_model import load_field
from pitchsense.tools.simulation.match import MatchControl, RobotCommand, simulate_match


@pytest.fixture
def control():
    commands = {player: RobotCommand((0j, 0.0), kick_velocity=0j) for player in (1, 2, 3)}
    return MatchControl(commands, has_open_goals=True, is_away_team_stopped=True)


@pytest.fixture
def play_steps(control):
    """Return a function that advances one match by a number of steps, and returns the last state."""
    game = make_config({"platform": "sim"}).game
    states = simulate_match(load_field(game.field), game, np.random.default_rng(0), control)
    next(states)
    return lambda step_count: list(islice(states, step_count))[-1]


def test_head_follows_command_within_its_rate_and_range(control, play_steps):
    control.commands[1].pan_rad, control.commands[1].tilt_rad = -5.0, 0.9
    player = play_steps(2).players[0]
    assert (player.pan_rad, player.tilt_rad) == pytest.approx((-0.32, 0.82))
    player = play_steps(20).players[0]
    assert (player.pan_rad, player.tilt_rad) == pytest.approx((-1.2, 0.9))


@pytest.mark.parametrize(("offset", "is_kicked"), [(0.35, True), (0.5, False), (-0.35, False)])
def test_kick_applies_once_to_ball_in_reach(control, play_steps, offset, is_kicked):
    player = play_steps(1).players[0]
    forward = cmath.rect(1, player.heading_rad)
    control.ball_placement = player.position + offset * forward, 0j
    assert play_steps(3).ball_velocity == 0
    control.commands[1].kick_velocity = 2 + 1j
    assert play_steps(1).ball_velocity == pytest.approx((2 + 1j) * forward * is_kicked, abs=0.35)
    assert (control.commands[1].kick_velocity == 0) == is_kicked


@pytest.mark.parametrize(
    ("position", "has_open_goals", "expected_score"),
    [(4 + 0.6j, True, (1, 0)), (-4 + 0.6j, True, (0, 1)), (4 + 1.5j, True, (0, 0)), (4 + 0.6j, False, (0, 0))],
)
def test_ball_scores_only_between_posts_of_open_goal(control, play_steps, position, has_open_goals, expected_score):
    control.ball_placement, control.has_open_goals = (position, position.real / 2 + 0j), has_open_goals
    state = play_steps(8)
    assert state.score == expected_score
    assert (state.ball == 0) == any(expected_score)
