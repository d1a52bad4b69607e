"""World.gaze and World.ball_search_position against a fixed head sweep, in closed loop on modelled percepts.

The sweep is a triangle wave over the head's whole range at its full rate, with a different phase on each robot.
"""

import cmath
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from itertools import product
from typing import Any, Literal
from unittest.mock import patch

import numpy as np

from pitchsense.common.progress import MetricTable, ProgressCallback
from pitchsense.geometry.pose2 import wrap_angle
from pitchsense.io.episodes.estimates import Estimates, convert_to_belief
from pitchsense.team.gaze.gaze_planner import GazePlanner
from pitchsense.tools.evaluation.metrics import compute_scores
from pitchsense.tools.simulation.closed_loop import ClosedLoopMatch
from pitchsense.tools.simulation.match import (
    HOME_TEAM,
    MAX_HEAD_RATE_RADPS,
    MAX_PAN_RAD,
    STEP_S,
    MatchState,
    RobotCommand,
)
from pitchsense.types.estimates import World
from pitchsense.types.stamped import NS_PER_S

type HeadPolicy = Literal["sweep", "gaze"]
type BodyPolicy = Literal["stand", "turn", "search"]

LINKS = "lan", "hsl"
_MATCH_S = 20
_HEAD_POLICIES: tuple[HeadPolicy, ...] = "sweep", "gaze"
_SEARCH_POLICIES: tuple[tuple[HeadPolicy, BodyPolicy], ...] = (
    ("sweep", "stand"),
    ("sweep", "turn"),
    ("gaze", "turn"),
    ("gaze", "search"),
)
_MOVE_TIME_RANGE_S, _SEARCH_TIMEOUT_S = (4, 8), 20
_MIN_MOVE_M, _LINE_MARGIN_M, _FOUND_DISTANCE_M = 2.0, 0.3, 0.5
_VIEW_HALF_ANGLE_RAD, _VIEW_RANGE_M = 0.75, 6.0  # Just over the simulated camera's.
_SPEED_MPS, _TURN_RATE_RADPS, _TURN_GAIN_PER_S = 0.5, 1.0, 3.0


def measure_gaze_gospa(seeds: range, report_progress: ProgressCallback) -> MetricTable:
    """Return the mean gospa in scripted matches, which are the same for both heads."""
    table: MetricTable = {}
    for index, (link, head) in enumerate(cases := list(product(LINKS, _HEAD_POLICIES))):
        report_progress(f"{link}, {head}", index / len(cases))
        scores = [score_match(seed, link, head) for seed in seeds]
        table[f"{link}, {head}"] = {name: float(np.mean([each[name] for each in scores])) for name in scores[0]}
    return table


def measure_search_times(seeds: range, report_progress: ProgressCallback) -> MetricTable:
    table: MetricTable = {}
    for index, (link, (head, body)) in enumerate(cases := list(product(LINKS, _SEARCH_POLICIES))):
        report_progress(name := f"{link}, {head}, {body}", index / len(cases))
        times_s = np.array([measure_search_time_s(seed, link, head, body) for seed in seeds])
        table[name] = {
            "mean_s": float(times_s.mean()),
            "median_s": float(np.median(times_s)),
            "p90_s": float(np.percentile(times_s, 90)),
            "timeouts": int((times_s == _SEARCH_TIMEOUT_S).sum()),
        }
    return table


def measure_planner_speed(report_progress: ProgressCallback) -> MetricTable:
    """Return the planner's mean time in one match, for each call of its two entry points."""
    durations_s: dict[str, list[float]] = {"plan_gaze": [], "on_trusted_report": []}

    def patch_with_timer(name: str) -> Any:
        method: Callable[..., object] = getattr(GazePlanner, name)

        def call_method(*arguments: object) -> object:
            start_s, result = time.perf_counter(), method(*arguments)
            durations_s[name].append(time.perf_counter() - start_s)
            return result

        return patch.object(GazePlanner, name, call_method)

    with patch_with_timer("plan_gaze"), patch_with_timer("on_trusted_report"):
        score_match(0, "lan", "gaze")
    return {name: {"calls": len(each), "mean_ms": 1000 * float(np.mean(each))} for name, each in durations_s.items()}


def score_match(seed: int, link: str, head: HeadPolicy) -> dict[str, float]:
    """Return the gospa by category."""
    match = ClosedLoopMatch(_MATCH_S, seed, {"team.link": link})
    estimates: Estimates = defaultdict(dict)
    for _, worlds in _play_with_heads(match, head, seed):
        for player, world in worlds.items():
            estimates[player][world.stamp_ns / NS_PER_S] = convert_to_belief(world)
    return {category: row["gospa"] for category, row in compute_scores(match.truth, estimates).items()}


def measure_search_time_s(seed: int, link: str, head: HeadPolicy, body: BodyPolicy) -> float:
    """Move the ball out of every view during a match. Return the time until some robot's World.ball is right again.

    From the move on, our robots act on their worlds alone. The opponents, whose script knows the ball, stand still.
    """
    rng = np.random.default_rng(seed)
    move_time_s = rng.uniform(*_MOVE_TIME_RANGE_S)
    match = ClosedLoopMatch(move_time_s + _SEARCH_TIMEOUT_S, seed, {"team.link": link})
    steps = _play_with_heads(match, head, seed)
    start = next(state for state, _ in steps if state.t_s >= move_time_s)
    position = _sample_unseen_position(match, start, rng)
    match.control.ball_placement, match.control.is_away_team_stopped = (position, 0j), True
    for command in match.control.commands.values():
        command.velocity, command.kick_velocity = (0j, 0.0), 0j
    for state, worlds in steps:
        balls = [complex(ball.x, ball.y) for world in worlds.values() for ball in world.ball]
        if any(abs(ball - state.ball) < _FOUND_DISTANCE_M for ball in balls):
            return min(state.t_s - start.t_s - STEP_S, _SEARCH_TIMEOUT_S)
        for player, world in worlds.items():
            match.control.commands[player].velocity = _choose_velocity(world, body)
    return _SEARCH_TIMEOUT_S


def _play_with_heads(
    match: ClosedLoopMatch, head: HeadPolicy, seed: int
) -> Iterator[tuple[MatchState, Mapping[int, World]]]:
    commands: dict[int, RobotCommand] = match.control.commands
    phases = np.random.default_rng([seed, 1]).uniform(0, 4 * MAX_PAN_RAD, len(commands))
    for state, worlds in match.play_steps():
        for (player, command), phase in zip(commands.items(), phases.tolist(), strict=True):
            if head == "gaze":
                command.pan_rad, command.tilt_rad = worlds[player].gaze.tolist()
            else:
                travel_rad = (phase + MAX_HEAD_RATE_RADPS * state.t_s) % (4 * MAX_PAN_RAD)
                command.pan_rad = abs(travel_rad - 2 * MAX_PAN_RAD) - MAX_PAN_RAD
        yield state, worlds


def _sample_unseen_position(match: ClosedLoopMatch, state: MatchState, rng: np.random.Generator) -> complex:
    limits_m = np.subtract(match.field.half_size_m, _LINE_MARGIN_M)
    viewers = [player for player in state.players if player.side == HOME_TEAM]
    while True:
        position = complex(*rng.uniform(-limits_m, limits_m))
        offsets = [(position - each.position) * cmath.rect(1, -each.heading_rad - each.pan_rad) for each in viewers]
        is_seen = any(abs(each) < _VIEW_RANGE_M and abs(cmath.phase(each)) < _VIEW_HALF_ANGLE_RAD for each in offsets)
        if not is_seen and abs(position - state.ball) > _MIN_MOVE_M:
            return position


def _choose_velocity(world: World, body: BodyPolicy) -> tuple[complex, float]:
    if world.ball or body == "stand":
        return 0j, 0.0
    if body == "turn" or not len(world.ball_search_position):
        return 0j, _TURN_RATE_RADPS
    [(x_m, y_m)] = world.ball_search_position.tolist()
    bearing_rad = wrap_angle(math.atan2(y_m - world.pose.y_m, x_m - world.pose.x_m) - world.pose.heading_rad)
    return cmath.rect(_SPEED_MPS, bearing_rad), _TURN_GAIN_PER_S * bearing_rad
