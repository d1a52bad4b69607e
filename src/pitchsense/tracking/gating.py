"""The likelihood ratio of each pair of track and detection, and the clustering that follows from them.

For a track with existence r, detection probability P_D and likelihood g(z), the ratio against a missed detection is

    r P_D g(z) / (1 - r P_D)

It is zero outside the gate. In the numerator, P_D is at least half its maximum: a detection shows that the object was
visible, whatever the detection model expected. For a teammate's own position, it is 1 if the track has that identity,
and _IDENTITY_CHANGE_PROBABILITY otherwise.
"""

import math

import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.common.jit import kernel
from pitchsense.tracking import imm
from pitchsense.tracking.clusters import FREE_SLOT, SLOT_COUNT, STORE_TYPE, HypothesisStore, merge_clusters
from pitchsense.tracking.detection_model import (
    ASSOCIATION_PARAMS_TYPE,
    AssociationParams,
    compute_detection_probability,
)
from pitchsense.tracking.track_state import EXISTENCE, MODE_SIZE, PLAYER_ID, REPORTING_PLAYER_ID

# In place of P_D, for a teammate's own position against a track that is not identified as that teammate.
_IDENTITY_CHANGE_PROBABILITY = 0.03


@kernel(
    f"void({STORE_TYPE}, f8[:, ::1], f8[:, :, ::1], f8[::1], f8[:, ::1], {ASSOCIATION_PARAMS_TYPE}, f8[:, ::1], "
    "f8[:, :, ::1])"
)
def fill_likelihood_ratios(
    store: HypothesisStore,
    scan: Float64Array,
    age_transitions: Float64Array,
    field_of_view: Float64Array,
    occluders_m: Float64Array,
    param_values: tuple[float, ...],
    detection_probabilities: Float64Array,
    likelihood_ratios: Float64Array,
) -> None:
    """Fill `detection_probabilities[slot, k]` and `likelihood_ratios[slot, k, detection]`, for each hypothesis k."""
    tracks, cluster_ids, hypothesis_counts, _ = store
    params, estimate = AssociationParams(*param_values), np.empty(MODE_SIZE)
    for slot in range(SLOT_COUNT):
        for k in range(0 if cluster_ids[slot] == FREE_SLOT else hypothesis_counts[cluster_ids[slot]]):
            track = tracks[slot, k]
            existence, detection_probability = track[EXISTENCE], 0.0
            if existence > 0:
                imm.combine_modes(track, estimate)
                detection_probability = compute_detection_probability(estimate, field_of_view, occluders_m, params)
            detection_probabilities[slot, k] = detection_probability
            for index in range(len(scan)):
                player_id = scan[index, REPORTING_PLAYER_ID]
                if player_id:
                    probability = 1.0 if player_id == track[PLAYER_ID] else _IDENTITY_CHANGE_PROBABILITY
                else:
                    probability = max(detection_probability, params.max_detection_probability / 2)
                density, gate = 0.0, params.gate_mahalanobis_squared
                if existence > 0:
                    density = imm.compute_likelihood(track, scan[index], age_transitions[index], gate)
                miss_probability = 1 - existence * detection_probability
                likelihood_ratios[slot, k, index] = existence * probability * density / miss_probability


@kernel(f"b1({STORE_TYPE}, f8[:, :, ::1], i8[::1], f8[::1], f8)")
def merge_competing_clusters(
    store: HypothesisStore,
    likelihood_ratios: Float64Array,
    new_slots: AnyArray,
    new_densities: Float64Array,
    min_log_ratio: float,
) -> bool:
    """Merge each detection's new slot with the cluster of every track whose association with it could survive pruning.

    Returns whether that reordered any hypotheses, which invalidates `likelihood_ratios`.
    """
    _, cluster_ids, hypothesis_counts, _ = store
    gated_masks = np.empty(SLOT_COUNT, np.int64)  # For each slot, a bit for each detection.
    for slot in range(SLOT_COUNT):
        gated_masks[slot] = 0
        for k in range(0 if cluster_ids[slot] == FREE_SLOT else hypothesis_counts[cluster_ids[slot]]):
            for index in range(len(new_slots)):
                is_gated = likelihood_ratios[slot, k, index] > new_densities[index] * math.exp(min_log_ratio)
                gated_masks[slot] |= int(is_gated) << index
    is_reordered = False
    for index in range(len(new_slots)):
        for slot in range(SLOT_COUNT):
            target, source = cluster_ids[slot], cluster_ids[new_slots[index]]
            if gated_masks[slot] >> index & 1 and target != source:
                is_reordered |= hypothesis_counts[target] * hypothesis_counts[source] > 1
                merge_clusters(store, target, source)
    return is_reordered
