"""For each robot of the team, the probability that its pose is correct, and not mirrored or wrong altogether.

The state is a side s_i for each robot: 1 if its pose is correct, -1 if the mirror image is. The robot's own history
gives the log odds h_i for s_i = 1, and each pair's reports give the log odds w_ij for s_i = s_j. The posterior is an
Ising model, which counts each piece of evidence once:

    p(s) is proportional to exp(sum_i h_i s_i / 2 + sum_{i<j} w_ij s_i s_j / 2)

Its marginals are computed by enumeration. A team of more than _MAX_BLOCK_SIZE is split into blocks, and each block is
enumerated given the others' expected sides: a structured mean-field approximation.

With the direct and mirrored log-likelihood ratios a and b of report_consistency, a report of robot i updates

    w_ij = clip(g w_ij + clip(T sign(a - b) min(|a - b|, 2 max(a, b, 0))))
    c_i  = clip(g c_i + T sum_j (a if w_ij >= 0 else b))

g = exp(-dt / _MEMORY_S) discounts old evidence, and T tempers reports that are not independent. An exact update would
add a - b. The minimum makes a missed detection count only together with a match on the other side, since misses have
many causes and persist. c_i is the evidence that the pose is correct up to symmetry. With the marginal log odds l_i,

    P(correct) = 1 / (1 + exp(-l_i) + exp(-_LOCALIZED_PRIOR_LOG_ODDS - c_i))

The term exp(-l_i) is omitted on an asymmetric field. All constants were chosen by hand.
"""

import math
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.geometry.field_model import Field
from pitchsense.geometry.field_of_view import NO_FIELD_OF_VIEW
from pitchsense.geometry.goalkeeper_zone import SYMMETRY_GOALKEEPER_ZONE
from pitchsense.team.fusion.report_consistency import (
    ITEM_SIZE,
    ITEM_TIME_S,
    ConsistencyParams,
    compute_consistency,
    make_items,
)
from pitchsense.types.game import MAX_TEAM_SIZE, GameParams
from pitchsense.types.stamped import NS_PER_S
from pitchsense.types.team import TEAMMATE_STATE_TIMEOUT_S, TeamReport

_MAX_BLOCK_SIZE = 11  # A full team of association football, with 2048 assignments.
_MEAN_FIELD_SWEEP_COUNT = 2
_MIN_REPORT_INTERVAL_NS = NS_PER_S // 5  # Reports at shorter intervals are almost fully correlated.
_MAX_ITEMS = 48  # The newest that are kept for each robot.
_LIKELIHOOD_EXPONENT = 0.35  # T.
_MAX_LOG_ODDS_STEP, _MAX_PAIR_LOG_ODDS = 4.0, 12.0  # Bounds on one report's change of w_ij, and on w_ij.
_MEMORY_S = 20.0
_LOCALIZED_PRIOR_LOG_ODDS = 6.0  # It is also the upper bound on c_i, and twice its negative is the lower bound.
_TIE_BREAK_LOG_ODDS = 1e-4  # For each player number. Over 255 numbers it stays below a packet's resolution of 0.1.
_MIN_WEIGHT = 1e-12  # Keeps the marginal log odds finite.
_TYPICAL_SPEED_DIVISOR = 3  # A robot's maximum speed over its typical speed.
# Robots gather around the ball and both teams line up alike. So objects and their mirror images coincide more often
# than under a uniform density, by these factors.
_ROBOT_DENSITY_FACTOR, _BALL_DENSITY_FACTOR = 6, 5


@dataclass
class _PlayerState:
    index: int  # Of its row and column in the matrix w.
    pose_epoch: int
    stamp_ns: int
    prior_log_odds: float = 0.0  # h_i.
    consistency_log_odds: float = 0.0  # c_i.
    marginal_log_odds: float = 0.0  # l_i.
    field_of_view: Float64Array = field(default_factory=lambda: NO_FIELD_OF_VIEW)
    items: Float64Array = field(default_factory=lambda: np.empty((0, ITEM_SIZE)))  # The last report's come first.


@cache
def _enumerate_side_assignments(robot_count: int) -> Float64Array:
    """Return every assignment of sides to `robot_count` robots, as rows of 1 and -1."""
    return 1.0 - 2 * (np.arange(2**robot_count)[:, None] >> np.arange(robot_count) & 1)


def compute_marginal_log_odds(prior_log_odds: Float64Array, pair_log_odds: Float64Array) -> Float64Array:
    """Return l for the vector h and the symmetric matrix w, whose diagonal is zero."""
    log_odds, block_count = prior_log_odds.copy(), math.ceil(len(prior_log_odds) / _MAX_BLOCK_SIZE)
    sweep_count = 1 if block_count == 1 else _MEAN_FIELD_SWEEP_COUNT
    for block in np.array_split(np.arange(len(prior_log_odds)), block_count) * sweep_count:
        expected_sides, sides = np.tanh(log_odds / 2), _enumerate_side_assignments(len(block))
        expected_sides[block] = 0.0
        block_priors = prior_log_odds[block] + pair_log_odds[block] @ expected_sides
        log_weights = (sides * (block_priors / 2 + sides @ pair_log_odds[block][:, block] / 4)).sum(axis=1)
        weights = np.exp(log_weights - log_weights.max())
        log_odds[block] = np.log((weights @ (sides > 0) + _MIN_WEIGHT) / (weights @ (sides < 0) + _MIN_WEIGHT))
    return log_odds


class SymmetryResolver:
    def __init__(self, field: Field, game: GameParams, local_player: int) -> None:
        self._is_field_symmetric, self._local_player = field.is_symmetric, local_player
        area_m2 = field.field.length * field.field.width
        # As a plain tuple, which numba types faster than a named one.
        self._consistency_values = ConsistencyParams(
            game.max_speed_mps / _TYPICAL_SPEED_DIVISOR,
            _ROBOT_DENSITY_FACTOR * (2 * game.max_opponents + 1) / area_m2,
            _BALL_DENSITY_FACTOR / area_m2,
            *SYMMETRY_GOALKEEPER_ZONE.compute_bounds_m(field),
        )[:]
        self._players: dict[int, _PlayerState] = {}
        self._pair_log_odds = np.zeros((MAX_TEAM_SIZE, MAX_TEAM_SIZE))  # w.
        self._origin_ns: int | None = None

    def get_side_log_odds(self, player: int) -> float:
        """Return the log odds for that robot's pose against its mirror image; zero for an unknown robot."""
        return self._players[player].marginal_log_odds if player in self._players else 0.0

    def compute_trust(self, player: int) -> float:
        """Return the probability that this robot's pose is correct; zero for an unknown robot."""
        if player not in self._players:
            return 0.0
        state = self._players[player]
        mirrored_odds = math.exp(-state.marginal_log_odds) if self._is_field_symmetric else 0.0
        return 1 / (1 + mirrored_odds + math.exp(-_LOCALIZED_PRIOR_LOG_ODDS - state.consistency_log_odds))

    def update(self, report: TeamReport) -> bool:
        """Process a report of any robot, including this one. Return whether the marginals were recomputed."""
        existing = self._players.get(report.player)
        if existing and (existing.pose_epoch != report.pose_epoch or not report.is_localized):
            del self._players[report.player]
            existing = None
        if not report.is_localized or (existing and abs(report.stamp_ns - existing.stamp_ns) < _MIN_REPORT_INTERVAL_NS):
            return False
        state = existing or self._register_player(report)
        if state is None:
            return False
        self._accumulate_evidence(state, report)
        # Rounded as in a packet, with ties in favour of the lower number, so two robots never both mirror their poses.
        state.prior_log_odds = round(report.side_log_odds, 1) - _TIE_BREAK_LOG_ODDS * report.player
        if existing and report.player != self._local_player and self._local_player in self._players:
            return False  # This robot's next report recomputes them.
        self._update_marginals()
        return True

    def _register_player(self, report: TeamReport) -> _PlayerState | None:
        """Discard the robots that have timed out, and add this one. Return None if there is no free index."""
        self._players = {
            player: state
            for player, state in self._players.items()
            if report.stamp_ns - state.stamp_ns < TEAMMATE_STATE_TIMEOUT_S * NS_PER_S
        }
        free_indices = set(range(MAX_TEAM_SIZE)) - {state.index for state in self._players.values()}
        if not free_indices:
            return None
        state = self._players[report.player] = _PlayerState(min(free_indices), report.pose_epoch, report.stamp_ns)
        self._pair_log_odds[state.index] = self._pair_log_odds[:, state.index] = 0.0
        return state

    def _accumulate_evidence(self, state: _PlayerState, report: TeamReport) -> None:
        """Update w_ij for every other robot j, then c_i, and store the report's items."""
        self._origin_ns = report.stamp_ns if self._origin_ns is None else self._origin_ns
        items = make_items(report, self._origin_ns)
        decay_factor = math.exp(-abs(report.stamp_ns - state.stamp_ns) / NS_PER_S / _MEMORY_S)
        consistency = 0.0
        for other in self._players.values():
            if other is state or not len(other.items):
                continue
            direct, mirrored = compute_consistency(
                items, other.items, other.field_of_view, other.items[0, ITEM_TIME_S], self._consistency_values
            )
            difference = math.copysign(min(abs(direct - mirrored), 2 * max(direct, mirrored, 0.0)), direct - mirrored)
            step = min(max(_LIKELIHOOD_EXPONENT * difference, -_MAX_LOG_ODDS_STEP), _MAX_LOG_ODDS_STEP)
            log_odds = decay_factor * self._pair_log_odds[state.index, other.index] + step
            log_odds = min(max(log_odds, -_MAX_PAIR_LOG_ODDS), _MAX_PAIR_LOG_ODDS)
            self._pair_log_odds[state.index, other.index] = self._pair_log_odds[other.index, state.index] = log_odds
            consistency += _LIKELIHOOD_EXPONENT * (
                direct if log_odds >= 0 or not self._is_field_symmetric else mirrored
            )
        consistency = decay_factor * state.consistency_log_odds + consistency
        state.consistency_log_odds = min(max(consistency, -2 * _LOCALIZED_PRIOR_LOG_ODDS), _LOCALIZED_PRIOR_LOG_ODDS)
        state.stamp_ns, state.field_of_view = report.stamp_ns, report.field_of_view
        state.items = np.concatenate((items, state.items))[:_MAX_ITEMS]

    def _update_marginals(self) -> None:
        states = list(self._players.values())
        indices = [state.index for state in states]
        prior_log_odds = np.array([state.prior_log_odds for state in states])
        marginals = compute_marginal_log_odds(prior_log_odds, self._pair_log_odds[indices][:, indices])
        for state, log_odds in zip(states, marginals.tolist(), strict=True):
            state.marginal_log_odds = log_odds
