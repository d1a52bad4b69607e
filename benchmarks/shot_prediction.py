"""The predicted crossing of our goal line, one second before it, against constant-velocity Kalman filters.

Shots are played in the closed-loop match, and the goalkeeper's world is scored. The reference filters get the same
detections as the goalkeeper, in the order of their times and without the false ones. Positions are complex, x + iy.
"""

import cmath
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from filterpy.common import Q_continuous_white_noise
from filterpy.kalman import predict, update

from pitchsense.common.array_types import Float64Array
from pitchsense.common.progress import MetricTable, ProgressCallback
from pitchsense.tools.simulation.closed_loop import ClosedLoopMatch
from pitchsense.tools.simulation.match import BALL_DECELERATION_MPS2, STEP_S, MatchState
from pitchsense.types.detections import AGE_S
from pitchsense.types.estimates import BallBelief, World
from pitchsense.types.stamped import NS_PER_S
from pitchsense.types.team import TrustedReport

# The scenario's values are chosen by hand.
_GOALKEEPER = 1
_SHOT_COUNT = 5  # For each seed.
_WARM_UP_STEPS, _REST_STEPS, _SHOT_STEPS = 60, 15, 35
_LEAD_TIME_S = 1.0
_START_RANGE_M = (-2.0, -1.8), (0.5, 1.8)  # The lower and upper bounds of x and y.
_ARRIVAL_SPEED_RANGE_MPS = 0.5, 1.5
_GOALKEEPER_POSITION = -4.3 + 0j
_CANDIDATE_COUNT = 30  # Of these random shots, the one that passes furthest from the other robots is taken.
_MAX_DETECTION_ERROR_M = 0.7  # A detection further from the ball's true positions is withheld from the references.
_ACCELERATION_DENSITIES = 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0  # Of the references, in m^2/s^3.
_OBSERVATION_MATRIX = np.eye(2, 4)


class Shot(NamedTuple):
    world: World  # The goalkeeper's, _LEAD_TIME_S before the crossing.
    detections: list[list[float]]  # Since the ball was put down: the time relative to the world's, and a point.
    true_y_m: float
    true_time_s: float


class _Crossing(NamedTuple):
    y_m: float
    time_s: float


def measure_shot_prediction(seed_count: int, parameters: Mapping[str, Any], report: ProgressCallback) -> MetricTable:
    """Return the errors of World.goal_line_crossing, of a straight line through World.ball, and of each reference."""
    shots: list[Shot] = []
    for seed in range(seed_count):
        report("shots", seed / seed_count)
        shots += play_shots(seed, parameters)
    return score_shots(shots, -ClosedLoopMatch(0, 0).field.half_size_m[0])


def score_shots(shots: list[Shot], line_x_m: float) -> MetricTable:
    """Shots for which the goalkeeper has no ball are counted, and scored for no method."""
    known = [shot for shot in shots if shot.world.ball]
    ball_states = [np.array([ball.x, ball.y, ball.vx, ball.vy]) for shot in known for ball in shot.world.ball]
    predictions = {
        "goal_line_crossing": [
            next((_Crossing(each.y, each.time_s) for each in shot.world.goal_line_crossing), None) for shot in known
        ],
        "World.ball, extrapolated": [_extrapolate_state(state, line_x_m) for state in ball_states],
    } | {
        f"constant velocity, q = {density:g}": [
            _extrapolate_state(_run_reference_filter(shot.detections, density), line_x_m) for shot in known
        ]
        for density in _ACCELERATION_DENSITIES
    }
    table: MetricTable = {}
    for name, crossings in predictions.items():
        pairs = [(shot, crossing) for shot, crossing in zip(known, crossings, strict=True) if crossing]
        errors_m = np.array([abs(crossing.y_m - shot.true_y_m) for shot, crossing in pairs])
        errors_s = np.array([abs(crossing.time_s - shot.true_time_s) for shot, crossing in pairs])
        table[name] = {
            "shots": len(shots),
            "predicted": len(pairs),
            "median error (m)": float(np.median(errors_m)),
            "mean error (m)": float(errors_m.mean()),
            "rms error (m)": float(np.sqrt(np.mean(errors_m**2))),
            "mean time error (s)": float(errors_s.mean()),
        }
    return table


def play_shots(seed: int, parameters: Mapping[str, Any], shot_count: int = _SHOT_COUNT) -> Iterator[Shot]:
    """Yield each shot that nobody has touched until _LEAD_TIME_S before its crossing."""
    period = _REST_STEPS + _SHOT_STEPS
    match = ClosedLoopMatch((_WARM_UP_STEPS + shot_count * period - 1) * STEP_S, seed, parameters)
    match.control.has_open_goals = True
    rng, line_x_m = np.random.default_rng(seed), -match.field.half_size_m[0]
    detections: list[list[float]] = []
    true_positions: list[complex] = []
    target = shot_velocity = 0j  # The velocity is zero while no shot is being scored.
    for step, (state, worlds) in enumerate(match.play_steps(), -_WARM_UP_STEPS):
        true_positions.append(state.ball)
        goalkeeper = state.players[_GOALKEEPER - 1]
        to_position = (_GOALKEEPER_POSITION - goalkeeper.position) * cmath.rect(1, -goalkeeper.heading_rad)
        match.control.commands[_GOALKEEPER].velocity = to_position, -goalkeeper.heading_rad
        detections += _list_true_detections(match, true_positions)
        if shot_velocity:
            crossing = _compute_true_crossing(state, line_x_m)
            if not crossing or abs(cmath.phase(state.ball_velocity / shot_velocity)) > 1e-6:
                shot_velocity = 0j
            elif crossing.time_s < _LEAD_TIME_S + STEP_S / 2:
                world, shot_velocity = worlds[_GOALKEEPER], 0j
                relative = [[stamp_s - world.stamp_ns / NS_PER_S, *point] for stamp_s, *point in sorted(detections)]
                yield Shot(world, relative, *crossing)
        if step >= 0 and step % period == 0:
            start, target = _choose_shot(state, line_x_m, match.field.field.goal_width, rng)
            match.control.ball_placement = start, 0j
            detections, true_positions = [], []
        elif step >= 0 and step % period == _REST_STEPS:
            offset = target - state.ball
            arrival_mps = rng.uniform(*_ARRIVAL_SPEED_RANGE_MPS)
            speed_mps = math.sqrt(arrival_mps**2 + 2 * BALL_DECELERATION_MPS2 * abs(offset))
            shot_velocity = cmath.rect(speed_mps + BALL_DECELERATION_MPS2 * STEP_S / 2, cmath.phase(offset))
            match.control.ball_placement = state.ball, shot_velocity


def _choose_shot(
    state: MatchState, line_x_m: float, goal_width_m: float, rng: np.random.Generator
) -> tuple[complex, complex]:
    """Return the start and the target."""
    starts = rng.uniform(*_START_RANGE_M, (_CANDIDATE_COUNT, 2)) @ np.array([1, 1j])
    targets = line_x_m + 1j * goal_width_m * rng.uniform(-0.5, 0.5, _CANDIDATE_COUNT)
    robots = np.array([player.position for player in state.players[_GOALKEEPER:]])
    best = np.abs(np.linspace(starts, targets)[..., None] - robots).min(axis=(0, 2)).argmax()
    return complex(starts[best]), complex(targets[best])


def _list_true_detections(match: ClosedLoopMatch, true_positions: list[complex]) -> Iterator[list[float]]:
    """Yield the time and the point of each detection of the ball that the goalkeeper got in the last step."""
    for player, value in match.outputs:
        if player == _GOALKEEPER and isinstance(value, BallBelief | TrustedReport):
            rows = value.detections if isinstance(value, BallBelief) else value.balls
            for x_m, y_m, *covariance, age_s in rows[:, : AGE_S + 1].tolist():
                true_position = true_positions[max(len(true_positions) - 1 - round(age_s / STEP_S), 0)]
                if abs(complex(x_m, y_m) - true_position) < _MAX_DETECTION_ERROR_M:
                    yield [value.stamp_ns / NS_PER_S - age_s, x_m, y_m, *covariance]


def _compute_true_crossing(state: MatchState, line_x_m: float) -> _Crossing | None:
    """Return the crossing if nobody touches the ball. The simulator's velocity is that of half a step ago."""
    if state.ball_velocity.real >= 0:
        return None
    to_line = state.ball_velocity * (line_x_m - state.ball.real) / state.ball_velocity.real
    speed_mps = abs(state.ball_velocity) - BALL_DECELERATION_MPS2 * STEP_S / 2
    if (squared_arrival_speed := speed_mps**2 - 2 * BALL_DECELERATION_MPS2 * abs(to_line)) < 0:
        return None
    return _Crossing(
        (state.ball + to_line).imag, (speed_mps - math.sqrt(squared_arrival_speed)) / BALL_DECELERATION_MPS2
    )


def _run_reference_filter(detections: list[list[float]], acceleration_density: float) -> Float64Array:
    """Return x, y, vx and vy at the time 0."""
    mean, covariance, last_s = np.zeros(4), np.diag([100.0, 100.0, 4.0, 4.0]), None
    for time_s, x_m, y_m, xx, xy, yy in detections:
        if last_s is not None:
            noise = Q_continuous_white_noise(2, time_s - last_s, acceleration_density, 2, order_by_dim=False)
            mean, covariance = predict(mean, covariance, np.eye(4) + (time_s - last_s) * np.eye(4, k=2), noise)
        mean, covariance = update(
            mean, covariance, np.array([x_m, y_m]), np.array([[xx, xy], [xy, yy]]), _OBSERVATION_MATRIX
        )
        last_s = time_s
    state: Float64Array = (np.eye(4) - (last_s or 0.0) * np.eye(4, k=2)) @ mean
    return state


def _extrapolate_state(state: Float64Array, line_x_m: float) -> _Crossing | None:
    """Return the crossing at constant velocity, if it is within 5 s."""
    x_m, y_m, vx, vy = state.tolist()
    time_s = (line_x_m - x_m) / vx if vx < 0 else math.inf
    return _Crossing(y_m + vy * time_s, time_s) if time_s < 5 * _LEAD_TIME_S else None
