"""Prediction between scans, and the game's rules for the decay and deletion of tracks.

Existence halves in its half-life while a track is not detected. That is short for a tentative track, and for one beyond
the number of objects that the game allows. It is long for a goalkeeper, which also has less process noise.
"""

import math
from typing import NamedTuple

import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.tracking import imm
from pitchsense.tracking.clusters import BEST, FREE_SLOT, SLOT_COUNT, STORE_TYPE, HypothesisStore
from pitchsense.tracking.motion_models import TRANSITION_SIZE, fill_transitions
from pitchsense.tracking.track_estimates import (
    ESTIMATE_EXISTENCE,
    ESTIMATE_VAR_X,
    ESTIMATE_VAR_Y,
    ESTIMATE_X,
    ESTIMATE_Y,
    fill_estimates,
)
from pitchsense.tracking.track_state import (
    DETECTION_COUNT,
    EXISTENCE,
    FILTER_SIZE,
    IDENTITY_AGE_S,
    MODE_COUNT,
    PLAYER_ID,
    TIME_SINCE_DETECTION_S,
    X,
    Y,
)

_MAX_STEP_S, _MAX_STEP_COUNT = 0.25, 40  # An IMM switches mode once in a step, so a long gap takes several.
_CONFIRMATION_COUNT, _CONFIRMED_EXISTENCE = 3, 0.95
_TENTATIVE_HALF_LIFE_S = 0.4
_MIN_DETECTION_AGE_GAP_S = 0.4  # By this much, another track's last detection must be more recent to count as newer.
_MIN_COMPETING_EXISTENCE = 0.5  # A less probable track deletes no other.
_MAX_DUPLICATE_AGE_S = (
    0.5  # A track that has gone undetected for longer may have been passed through by another object.
)


class TrackManagementParams(NamedTuple):
    existence_half_life_s: float
    object_radius_m: float
    identity_timeout_s: float
    goalkeeper_noise_scale: float
    goalkeeper_min_x_m: float  # These four bound absolute values.
    goalkeeper_max_y_m: float
    in_play_max_x_m: float
    in_play_max_y_m: float


_PARAMS_TYPE = f"UniTuple(f8, {len(TrackManagementParams._fields)})"


@inline_kernel
def _is_in_play(track: Float64Array, params: TrackManagementParams) -> bool:
    """X and Y are the stationary mode's mean, which mixing keeps near the combined estimate."""
    return bool(abs(track[X]) < params.in_play_max_x_m and abs(track[Y]) < params.in_play_max_y_m)


@inline_kernel
def _get_goal_side(track: Float64Array, params: TrackManagementParams) -> float:
    """Return the sign of x of the goal that `track` is in front of, or 0."""
    is_at_goal = abs(track[X]) > params.goalkeeper_min_x_m and abs(track[Y]) < params.goalkeeper_max_y_m
    return math.copysign(1.0, track[X]) if is_at_goal else 0.0


@inline_kernel
def _count_newer_tracks(store: HypothesisStore, slot: int, params: TrackManagementParams) -> tuple[int, bool]:
    """Return how many confirmed tracks in play were detected well after this one, and whether one is at its goal."""
    tracks, cluster_ids, _, _ = store
    count, is_at_same_goal, goal_side = 0, False, _get_goal_side(tracks[slot, BEST], params)
    max_time_s = tracks[slot, BEST, TIME_SINCE_DETECTION_S] - _MIN_DETECTION_AGE_GAP_S
    for other in range(SLOT_COUNT if _is_in_play(tracks[slot, BEST], params) else 0):
        is_probable = cluster_ids[other] != FREE_SLOT and tracks[other, BEST, EXISTENCE] > _CONFIRMED_EXISTENCE
        if is_probable and not tracks[other, BEST, PLAYER_ID]:
            track = tracks[other, BEST]
            is_confirmed = track[DETECTION_COUNT] >= _CONFIRMATION_COUNT and _is_in_play(track, params)
            if is_confirmed and track[TIME_SINCE_DETECTION_S] < max_time_s:
                count += 1
                is_at_same_goal |= goal_side * _get_goal_side(track, params) > 0
    return count, is_at_same_goal


@kernel(f"void({STORE_TYPE}, f8[:, ::1], f8, i8, {_PARAMS_TYPE})")
def predict_tracks(
    store: HypothesisStore,
    models: Float64Array,
    elapsed_s: float,
    max_object_count: int,
    param_values: tuple[float, ...],
) -> None:
    """Predict and decay every track in place. `max_object_count` does not include identified teammates."""
    tracks, cluster_ids, hypothesis_counts, _ = store
    params = TrackManagementParams(*param_values)
    step_count = min(math.ceil(elapsed_s / _MAX_STEP_S), _MAX_STEP_COUNT)
    transitions, workspace = np.empty((MODE_COUNT, TRANSITION_SIZE)), np.empty(FILTER_SIZE)
    fill_transitions(models, elapsed_s / step_count, transitions)
    for slot in range(SLOT_COUNT):
        if cluster_ids[slot] == FREE_SLOT:
            continue
        newer_count, has_other_goalkeeper = _count_newer_tracks(store, slot, params)
        for k in range(hypothesis_counts[cluster_ids[slot]]):
            track = tracks[slot, k]
            if track[EXISTENCE] == 0:
                continue
            is_goalkeeper = _get_goal_side(track, params) != 0 and not has_other_goalkeeper
            noise_scale = params.goalkeeper_noise_scale if is_goalkeeper else 1.0
            for _ in range(step_count):
                imm.predict(track, models, transitions, elapsed_s / step_count, noise_scale, workspace)
            half_life_s = params.existence_half_life_s / noise_scale
            if not track[PLAYER_ID] and (
                newer_count >= max_object_count or track[DETECTION_COUNT] < _CONFIRMATION_COUNT
            ):
                half_life_s = min(_TENTATIVE_HALF_LIFE_S, params.existence_half_life_s)
            track[EXISTENCE] *= math.exp(-math.log(2.0) * elapsed_s / half_life_s)
            track[TIME_SINCE_DETECTION_S] += elapsed_s
            track[IDENTITY_AGE_S] += elapsed_s


@inline_kernel
def _is_duplicate(estimates: Float64Array, row: int, other_row: int, radius_m: float) -> bool:
    """Return whether two estimates lie within `radius_m`, and the one in `row` has the larger variance."""
    dx = estimates[row, ESTIMATE_X] - estimates[other_row, ESTIMATE_X]
    dy = estimates[row, ESTIMATE_Y] - estimates[other_row, ESTIMATE_Y]
    variance = estimates[row, ESTIMATE_VAR_X] + estimates[row, ESTIMATE_VAR_Y]
    other_variance = estimates[other_row, ESTIMATE_VAR_X] + estimates[other_row, ESTIMATE_VAR_Y]
    return bool(math.hypot(dx, dy) < radius_m and variance > other_variance)


@kernel(f"i8({STORE_TYPE}, {_PARAMS_TYPE}, f8[:, ::1], i8[::1])")
def prune_tracks(
    store: HypothesisStore, param_values: tuple[float, ...], estimates: Float64Array, slots: AnyArray
) -> int:
    """Delete duplicates, and clear identities that have timed out or moved to another track.

    Fills `estimates` and `slots` as fill_estimates does, with zero existence for a deleted track. Returns their count.
    """
    tracks, cluster_ids, hypothesis_counts, _ = store
    params, count = TrackManagementParams(*param_values), fill_estimates(store, estimates, slots)
    for row in range(count):
        track = tracks[slots[row], BEST]
        player_id, should_delete = track[PLAYER_ID], False
        is_identity_lost = player_id > 0 and track[IDENTITY_AGE_S] > params.identity_timeout_s
        may_be_duplicate = not player_id and track[TIME_SINCE_DETECTION_S] < _MAX_DUPLICATE_AGE_S
        for other_row in range(count):
            if other_row == row or estimates[other_row, ESTIMATE_EXISTENCE] < _MIN_COMPETING_EXISTENCE:
                continue
            is_same_player = player_id > 0 and tracks[slots[other_row], BEST, PLAYER_ID] == player_id
            is_identity_lost |= (
                is_same_player and tracks[slots[other_row], BEST, IDENTITY_AGE_S] < track[IDENTITY_AGE_S]
            )
            should_delete |= may_be_duplicate and _is_duplicate(estimates, row, other_row, params.object_radius_m)
        # Only the teammate's own reports had supported it.
        should_delete |= is_identity_lost and track[TIME_SINCE_DETECTION_S] >= track[IDENTITY_AGE_S]
        for k in range(hypothesis_counts[cluster_ids[slots[row]]] if is_identity_lost or should_delete else 0):
            tracks[slots[row], k, PLAYER_ID] = 0.0
            tracks[slots[row], k, EXISTENCE] *= not should_delete
        estimates[row, ESTIMATE_EXISTENCE] *= not should_delete
    return count
