"""Feeds the team's ball detections to kick_filter in the order of their times, and predicts the ball's path.

ball_filter decides whether there is a ball, and which. Its track gates the detections and the hypotheses here, and
restarts them if none is near it. A late detection, as a teammate's is, reruns the filter from its time.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.geometry.field_model import Field
from pitchsense.team.world.ball_path import predict_crossing, predict_path, select_hypotheses
from pitchsense.team.world.kick_filter import HYPOTHESIS_COUNT, BallMeasurement, merge_hypotheses, update_hypotheses
from pitchsense.team.world.rolling_model import (
    ATTRIBUTES,
    DECELERATION,
    DRAG,
    HYPOTHESIS_ROW_COUNT,
    MEAN,
    STATE_SIZE,
    WEIGHT,
    X,
    Y,
)
from pitchsense.types.detections import AGE_S
from pitchsense.types.estimates import Track
from pitchsense.types.game import GameParams
from pitchsense.types.stamped import NS_PER_S
from pitchsense.types.team import compute_timing_variance_s2
from pitchsense.types.world_items import NO_BALL_PATH, BallPath, GoalLineCrossing

# All constants were chosen by hand.
_FRICTION = slice(DECELERATION, DRAG + 1)
_PRIOR_DRAG_PER_S, _PRIOR_DRAG_SD_PER_S, _PRIOR_DECELERATION_SD_MPS2 = 0.1, 0.15, 0.3
_MIN_KICK_SD_MPS = 1.5  # Along each axis. Fast robots kick harder: it is at least their maximum speed.
_RESTART_SPEED_SD_MPS = 0.3  # Of the track's velocity.
_MAX_HISTORY_LENGTH = 16  # Bounds the work for a late detection. One from before these is not used.
_GATE_M, _GATE_DEVIATIONS = 1.0, 3.0  # Around the track.
_OWN_CORRELATED_FRACTION = 0.5
# A teammate's errors are not states. Its detections within this time count as one, by a factor on their covariance.
_TEAMMATE_CORRELATION_S, _MIN_DETECTION_INTERVAL_S = 0.5, 0.02
_MIN_SHARED_FRACTION, _UNSEEN_KICK_TIME_S = 0.03, 1.0
_MIN_VARIANCE_M2 = 0.005**2
_REACH_MARGIN_M = 0.2  # Between the surfaces of a robot and a ball that it may be touching.
_MIN_CROSSING_PROBABILITY = 0.1
_MAX_CROSSING_SD_M = 10.0  # Beyond it the ball rolls along the line, and the linearization has failed.


class BallPrediction(NamedTuple):
    path: BallPath
    crossing: tuple[GoalLineCrossing, ...]
    deceleration_mps2: float
    drag_per_s: float


class _Step(NamedTuple):
    stamp_s: float
    measurement: Float64Array  # The fields of a BallMeasurement.
    hypotheses: Float64Array  # After it.


class BallPredictor:
    def __init__(self, field: Field, game: GameParams, prior_deceleration_mps2: float) -> None:
        self._line_x_m, self._goal_half_width_m = -field.field.length / 2, field.field.goal_width / 2
        self._kick_sd_mps = max(_MIN_KICK_SD_MPS, game.max_speed_mps)
        self._reach_m = game.robot_radius_m + game.ball_radius_m + _REACH_MARGIN_M
        self._mixture = np.zeros((HYPOTHESIS_ROW_COUNT, STATE_SIZE))  # Of the last prediction.
        self._mixture[MEAN, _FRICTION] = prior_deceleration_mps2, _PRIOR_DRAG_PER_S
        self._mixture[_FRICTION, _FRICTION] = np.diag(np.square([_PRIOR_DECELERATION_SD_MPS2, _PRIOR_DRAG_SD_PER_S]))
        self._history: list[_Step] = []
        self._track: Track | None = None
        self._robots: Sequence[complex] = ()
        self._latency_variance_s2 = 0.0
        self._last_detection_s: dict[int, float] = {}  # By teammate.

    def set_context(self, track: Track | None, robots: Sequence[complex], latency_sd_s: float = 0.0) -> None:
        """Set the team's ball, the known robots' positions and the camera's timing error, for the calls that follow."""
        self._track, self._robots, self._latency_variance_s2 = track, robots, latency_sd_s**2

    def add_detections(self, stamp_ns: int, detections: Float64Array, teammate: int | None = None) -> None:
        """Add the one of an image's or a report's `detections` that is nearest to the track."""
        if not (self._history and len(detections)):
            return
        rows, track = detections[:, : AGE_S + 1].tolist(), self._track
        x_m, y_m, xx, xy, yy, age_s = min(rows, key=lambda row: math.dist(row[:2], (track.x, track.y)) if track else 0)
        if track:
            gate_m = _compute_gate_m(track) + _GATE_DEVIATIONS * math.sqrt(max(xx + yy, 0))
            if math.hypot(x_m - track.x, y_m - track.y) > gate_m + self._kick_sd_mps * track.time_since_detection_s:
                return
        if not (xx >= 0 and yy >= 0 and xy * xy <= xx * yy):
            return
        stamp_s, factor = stamp_ns / NS_PER_S - age_s, 1.0
        if teammate is not None:
            interval_s = abs(stamp_s - self._last_detection_s.get(teammate, -math.inf))
            factor = max(_TEAMMATE_CORRELATION_S / max(interval_s, _MIN_DETECTION_INTERVAL_S), 1.0)
            self._last_detection_s[teammate] = stamp_s
            if track:  # The errors of its latency and of ours displace a moving ball along its velocity.
                variance_s2 = compute_timing_variance_s2(self._latency_variance_s2)
                xx, yy = xx + variance_s2 * track.vx**2, yy + variance_s2 * track.vy**2
                xy += variance_s2 * track.vx * track.vy
        position = complex(x_m, y_m)
        self._insert_measurement(
            BallMeasurement(
                stamp_s,
                x_m,
                y_m,
                factor * xx + _MIN_VARIANCE_M2,
                factor * xy,
                factor * yy + _MIN_VARIANCE_M2,
                correlated_fraction=_OWN_CORRELATED_FRACTION if teammate is None else 0.0,
                is_near_robot=any(abs(robot - position) < self._reach_m for robot in self._robots),
            )
        )

    def predict_ball(self, stamp_ns: int) -> BallPrediction:
        if not (track := self._track):
            return BallPrediction(NO_BALL_PATH, (), *self._mixture[MEAN, _FRICTION].tolist())
        hypotheses = self._select_hypotheses(stamp_ns / NS_PER_S, track)
        merge_hypotheses(hypotheses, self._mixture)
        shared_covariance = self._compute_shared_covariance(track)
        crossing = GoalLineCrossing(
            self._line_x_m, *predict_crossing(hypotheses, shared_covariance, self._line_x_m, self._goal_half_width_m)
        )
        is_reported = crossing.probability >= _MIN_CROSSING_PROBABILITY and crossing.var_y < _MAX_CROSSING_SD_M**2
        return BallPrediction(
            predict_path(hypotheses, shared_covariance),
            (crossing._replace(var_time=crossing.var_time + self._latency_variance_s2),) if is_reported else (),
            *self._mixture[MEAN, _FRICTION].tolist(),
        )

    def _compute_shared_covariance(self, track: Track) -> tuple[float, float, float]:
        """Return xx, xy and yy of the errors that the hypotheses omit.

        A part of the track's covariance stands for the poses' errors and an unseen kick. The offset from the track
        stands for a motion that is no roll, such as a dribble.
        """
        fraction = min(_MIN_SHARED_FRACTION + (track.time_since_detection_s / _UNSEEN_KICK_TIME_S) ** 4, 1.0)
        dx, dy = float(self._mixture[MEAN, X]) - track.x, float(self._mixture[MEAN, Y]) - track.y
        return fraction * track.var_x + dx * dx, fraction * track.cov_xy + dx * dy, fraction * track.var_y + dy * dy

    def _insert_measurement(self, measurement: BallMeasurement) -> None:
        history = self._history
        if not (index := bisect_right(history, measurement.stamp_s, key=lambda step: step.stamp_s)):
            return
        pending = [(measurement.stamp_s, np.array(measurement)), *((s.stamp_s, s.measurement) for s in history[index:])]
        del history[index:]
        for stamp_s, values in pending:
            last = history[-1]
            hypotheses = update_hypotheses(last.hypotheses, last.stamp_s, values, self._kick_sd_mps)
            history.append(_Step(stamp_s, values, hypotheses))
        del history[:-_MAX_HISTORY_LENGTH]

    def _select_hypotheses(self, stamp_s: float, track: Track) -> Float64Array:
        """Return the hypotheses near `track` at `stamp_s`. If there are none, restart from it."""
        if self._history:
            last = self._history[-1]
            elapsed_s = max(stamp_s - last.stamp_s, 0.0)
            selected = select_hypotheses(last.hypotheses, elapsed_s, track.x, track.y, _compute_gate_m(track))
            if len(selected):
                return selected
        hypothesis = np.zeros_like(self._mixture)
        hypothesis[:STATE_SIZE] = np.diag([track.var_x, track.var_y, *[_RESTART_SPEED_SD_MPS**2] * 2, 0, 0, 1, 1])
        hypothesis[_FRICTION, _FRICTION] = self._mixture[_FRICTION, _FRICTION]
        hypothesis[MEAN] = track.x, track.y, track.vx, track.vy, *self._mixture[MEAN, _FRICTION], 0, 0
        hypotheses = np.tile(hypothesis, (HYPOTHESIS_COUNT, 1, 1))
        hypotheses[0, ATTRIBUTES, WEIGHT] = 1.0
        self._history = [_Step(stamp_s, np.empty(0), hypotheses)]
        return hypotheses[:1]


def _compute_gate_m(track: Track) -> float:
    return _GATE_M + _GATE_DEVIATIONS * math.sqrt(max(track.var_x + track.var_y, 0))
