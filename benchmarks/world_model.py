"""The agreement on who is first to the ball, and the consistency of the world model's covariances, in the simulator.

The match is the scripted one, on modelled percepts. Positions are complex numbers, x + iy.
"""

import cmath
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from pitchsense.cli.console import print_table
from pitchsense.common.progress import MetricTable, ProgressCallback
from pitchsense.geometry.gaussian2d import CHI_SQUARED_95
from pitchsense.tools.simulation.closed_loop import ClosedLoopMatch
from pitchsense.tools.simulation.match import BALL_DECELERATION_MPS2, HOME_TEAM, STEP_S, MatchState, Player
from pitchsense.types.estimates import PoseState, World
from pitchsense.types.world_items import PATH_TIME_S, ObstacleCategory

_DURATION_S = 40.0
_WARM_UP_S = 5.0  # The localizers converge, and the covariances are not scored.
_OPPONENT_GOAL_X_M = ClosedLoopMatch(0, 0).field.field.length / 2
_MIN_ROLLING_SPEED_MPS, _MIN_ROLLING_STEPS = 0.3, 5
_MAX_MATCH_DISTANCE_M = 1.0  # A ball that is further off is another object.
_NEAR_RANGE_M = 1.5  # Of the robots that matter for walking.

type Steps = list[tuple[MatchState, dict[int, World]]]
type _Error = tuple[str, complex, tuple[float, float, float]]  # A name, an error, and its stated xx, xy and yy.


def measure_world_model(seed_count: int, parameters: Mapping[str, Any], report: ProgressCallback) -> MetricTable:
    """Print the table of the agreement, and return that of the covariances."""
    matches = []
    for seed in range(seed_count):
        report("matches", seed / seed_count)
        matches.append(list(ClosedLoopMatch(_DURATION_S, seed, parameters).play_steps()))
    print_table(score_agreement(matches))
    return score_covariances(matches)


def score_agreement(matches: list[Steps]) -> MetricTable:
    """Score `first_to_ball`, and the rule by which each robot compares its distance to the ball with its teammates'."""
    table: MetricTable = {}
    for name, is_first in (("first_to_ball", _is_first_by_agreement), ("nearest, by each robot", _is_nearest)):
        claims = [[{p for p, world in worlds.items() if is_first(world)} for _, worlds in steps] for steps in matches]
        counts = [np.array([len(players) for players in match]) for match in claims]
        excess_distances_m = [
            _compute_excess_distance_m(state, player)
            for steps, match in zip(matches, claims, strict=True)
            for (state, _), players in zip(steps, match, strict=True)
            for player in players
        ]
        change_count = sum(a != b for match in claims for a, b in pairwise(p for p in match if len(p) == 1))
        all_counts = np.concatenate(counts)
        table[name] = {
            "two or more (%)": 100 * float(np.mean(all_counts > 1)),
            "worst seed (%)": 100 * max(float(np.mean(each > 1)) for each in counts),
            "nobody (%)": 100 * float(np.mean(all_counts == 0)),
            "changes a minute": 60 * change_count / (len(all_counts) * STEP_S),
            "further than the nearest (m)": float(np.mean(excess_distances_m)),
        }
    return table


def score_covariances(matches: list[Steps]) -> MetricTable:
    """Return the errors, and the fraction of them within the 95% ellipse."""
    samples: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)
    for steps in matches:
        for index in range(round(_WARM_UP_S / STEP_S), len(steps)):
            state, worlds = steps[index]
            for world in worlds.values():
                errors = *_list_robot_errors(state, world), *_list_path_errors(steps, index, world)
                for name, error, (xx, xy, yy) in errors:
                    scaled = yy * error.real**2 - 2 * xy * error.real * error.imag + xx * error.imag**2
                    samples[name].append((abs(error), scaled / (xx * yy - xy * xy)))
    table: MetricTable = {}
    for name, rows in sorted(samples.items()):
        errors_m, squared_distances = np.array(rows).T
        table[name] = {
            "samples": len(rows),
            "median error (m)": float(np.median(errors_m)),
            "mean error (m)": float(errors_m.mean()),
            "in 95% ellipse (%)": 100 * float(np.mean(squared_distances < CHI_SQUARED_95)),
            "median NEES": float(np.median(squared_distances)),
        }
    return table


def _is_first_by_agreement(world: World) -> bool:
    return world.first_to_ball == world.player


def _is_nearest(world: World) -> bool:
    return any(
        all(
            abs(complex(ball.x - world.pose.x_m, ball.y - world.pose.y_m)) < abs(complex(ball.x - t.x, ball.y - t.y))
            for t in world.teammates
        )
        for ball in world.ball
    )


def _get_home_players(state: MatchState) -> dict[int, Player]:
    return {player.number: player for player in state.players if player.side == HOME_TEAM}


def _compute_stop_position(state: MatchState) -> complex:
    """The simulator's velocity is that of half a step ago."""
    speed_mps = max(abs(state.ball_velocity) - BALL_DECELERATION_MPS2 * STEP_S / 2, 0)
    return state.ball + cmath.rect(speed_mps**2 / (2 * BALL_DECELERATION_MPS2), cmath.phase(state.ball_velocity))


def _compute_excess_distance_m(state: MatchState, player: int) -> float:
    """Return how much further `player` is than the nearest robot from where the ball will stop."""
    stop = _compute_stop_position(state)
    distances_m = {number: abs(each.position - stop) for number, each in _get_home_players(state).items()}
    return distances_m[player] - min(distances_m.values())


def _list_robot_errors(state: MatchState, world: World) -> Iterator[_Error]:
    players = _get_home_players(state)
    viewer = players[world.player]

    def transform_to_robot(position: complex) -> complex:
        return (position - viewer.position) * cmath.rect(1, -viewer.heading_rad)

    for track in world.teammates:
        error = complex(track.x, track.y) - players[track.id].position
        yield "teammates", error, (track.var_x, track.cov_xy, track.var_y)
    for goal in world.opponent_goal:
        error = complex(goal.x, goal.y) - transform_to_robot(_OPPONENT_GOAL_X_M)
        yield "opponent_goal", error, (goal.var_x, goal.cov_xy, goal.var_y)
    others = [transform_to_robot(each.position) for each in state.players if each is not viewer]
    people = [transform_to_robot(state.referee.position)] if state.referee else []
    for obstacle in world.obstacles:
        position, candidates = complex(obstacle.x, obstacle.y), people if obstacle.category else others
        name = f"obstacles: {ObstacleCategory(obstacle.category).name.lower()}"
        name += ", over 1 s unseen" if obstacle.unseen_s > 1 else ", near" if abs(position) < _NEAR_RANGE_M else ", far"
        error = min((position - candidate for candidate in candidates), key=abs)
        yield name, error, (obstacle.var_x, obstacle.cov_xy, obstacle.var_y)


def _list_path_errors(steps: Steps, index: int, world: World) -> Iterator[_Error]:
    """Score the path while the ball is followed, and nobody has touched it for _MIN_ROLLING_STEPS."""
    states = [state for state, _ in steps[index - _MIN_ROLLING_STEPS : index + 1]]
    state, stop = states[-1], _compute_stop_position(states[-1])
    is_untouched = all(abs(_compute_stop_position(each) - stop) < 0.02 for each in states)
    if not (is_untouched and world.state == PoseState.TRACKING and len(world.ball_path)):
        return
    [ball] = world.ball
    if (
        ball.time_since_detection_s > _MIN_ROLLING_STEPS * STEP_S
        or abs(complex(ball.x, ball.y) - state.ball) > _MAX_MATCH_DISTANCE_M
    ):
        return
    motion = "rolling" if abs(state.ball_velocity) > _MIN_ROLLING_SPEED_MPS else "slow"
    for name, row, true_position in (("now", world.ball_path[0], state.ball), ("at rest", world.ball_path[-1], stop)):
        x_m, y_m, xx, xy, yy = row[PATH_TIME_S + 1 :].tolist()
        yield f"ball_path, {motion}: {name}", complex(x_m, y_m) - true_position, (xx, xy, yy)
