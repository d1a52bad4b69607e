"""Reading the hypothesis store: each track's state under the best hypothesis, and its existence over all of them."""

import math
from typing import NamedTuple

import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.common.jit import kernel
from pitchsense.tracking import imm
from pitchsense.tracking.clusters import BEST, FREE_SLOT, SLOT_COUNT, STORE_TYPE, HypothesisStore
from pitchsense.tracking.track_state import (
    COV_XY,
    EXISTENCE,
    FILTER_SIZE,
    JERSEY_LOG_ODDS,
    MODE_PROBABILITY,
    MODE_SIZE,
    PLAYER_ID,
    TIME_SINCE_DETECTION_S,
    TRACK_ID,
    VAR_X,
    VAR_Y,
    VX,
    VY,
    X,
    Y,
)

_NEAR_RADIUS_M = 0.9  # Just inside the 1 m within which a track is scored as correct.


class TrackEstimate(NamedTuple):
    id: float
    x: float
    y: float
    vx: float
    vy: float
    var_x: float
    cov_xy: float
    var_y: float
    existence: float
    time_since_detection_s: float
    player_id: float
    jersey_log_odds: float  # For a teammate's.
    near_probability: float  # That the object, if it exists, is within _NEAR_RADIUS_M of (x, y).


ESTIMATE_X, ESTIMATE_Y, ESTIMATE_VAR_X, ESTIMATE_VAR_Y, ESTIMATE_EXISTENCE = map(
    TrackEstimate._fields.index, ("x", "y", "var_x", "var_y", "existence")
)


@kernel(f"i8({STORE_TYPE}, f8[:, ::1], i8[::1])")
def fill_estimates(store: HypothesisStore, estimates: Float64Array, slots: AnyArray) -> int:
    """Write a TrackEstimate row and the slot of each track that the best hypothesis has. Return their count."""
    tracks, cluster_ids, hypothesis_counts, log_weights = store
    combined, count = np.empty(MODE_SIZE), 0
    for slot in range(SLOT_COUNT):
        if cluster_ids[slot] == FREE_SLOT or tracks[slot, BEST, EXISTENCE] == 0:
            continue
        track, weighted_existence, total_weight = tracks[slot, BEST], 0.0, 0.0
        for k in range(hypothesis_counts[cluster_ids[slot]]):
            weight = math.exp(log_weights[cluster_ids[slot], k])
            weighted_existence += weight * tracks[slot, k, EXISTENCE]
            total_weight += weight
        imm.combine_modes(track, combined)
        near_probability = 0.0
        for offset in range(0, FILTER_SIZE, MODE_SIZE):  # Each mode's distance is taken as Rayleigh-distributed.
            dx, dy = track[offset + X] - combined[X], track[offset + Y] - combined[Y]
            mean_square_m2 = track[offset + VAR_X] + track[offset + VAR_Y] + dx**2 + dy**2
            near_probability += track[offset + MODE_PROBABILITY] * -math.expm1(-(_NEAR_RADIUS_M**2) / mean_square_m2)
        estimate = TrackEstimate(
            id=track[TRACK_ID],
            x=combined[X],
            y=combined[Y],
            vx=combined[VX],
            vy=combined[VY],
            var_x=combined[VAR_X],
            cov_xy=combined[COV_XY],
            var_y=combined[VAR_Y],
            existence=weighted_existence / total_weight,
            time_since_detection_s=track[TIME_SINCE_DETECTION_S],
            player_id=track[PLAYER_ID],
            jersey_log_odds=track[JERSEY_LOG_ODDS],
            near_probability=near_probability,
        )
        for column in range(len(estimate)):
            estimates[count, column] = estimate[column]
        slots[count], count = slot, count + 1
    return count
