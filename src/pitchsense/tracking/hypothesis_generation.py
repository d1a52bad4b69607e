"""One scan of the multiple-hypothesis tracker (MHT): gate, cluster, expand, prune and update.

The method is Reid's, "An algorithm for tracking multiple targets" (1979). A child hypothesis assigns each detection z
to a track that has no other, or to a new one. With existence r, detection probability P_D and likelihood g, its weight
is its parent's times

    prod over missed tracks (1 - r P_D) * prod over associations r P_D g(z) * prod over new (birth + clutter density)

An association sets r = _MAX_EXISTENCE. The children are pruned by weight ratio, by count and by N-scan depth.

It departs from Reid in three ways. Each track has an existence probability, so "new" and "false" are one hypothesis
with r = birth / (birth + clutter), and a miss gives r (1 - P_D) / (1 - r P_D). The k best children are found by a beam
search over the detections, where an exact method would use Murty's algorithm. And a track's filter is an IMM.
"""

import math

import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.tracking import imm
from pitchsense.tracking.clusters import (
    BEST,
    SLOT_COUNT,
    STORE_TYPE,
    HypothesisStore,
    allocate_slot,
    insert_top_k,
    reorder_hypotheses,
    split_clusters,
)
from pitchsense.tracking.detection_model import ASSOCIATION_PARAMS_TYPE, AssociationParams
from pitchsense.tracking.gating import fill_likelihood_ratios, merge_competing_clusters
from pitchsense.tracking.motion_models import TRANSITION_SIZE, fill_transitions
from pitchsense.tracking.track_state import (
    CLUTTER_DENSITY,
    DETECTION_COUNT,
    EXISTENCE,
    HISTORY,
    IDENTITY_AGE_S,
    JERSEY_LOG_ODDS,
    MODE_COUNT,
    OBSERVER_BIT,
    OBSERVER_MASK,
    PLAYER_ID,
    REPORTING_PLAYER_ID,
    TIME_SINCE_DETECTION_S,
    TRACK_ID,
)
from pitchsense.types.detections import AGE_S, HIT_COUNT, TEAMMATE_PROBABILITY

MAX_DETECTIONS = 24  # In one scan. With the slot and hypothesis counts, this bounds a scan's work.
_MISSED = -1  # In place of a detection's index.
_BEAM_WIDTH_FACTOR = 3  # Times the number of hypotheses that are kept.
_MAX_EXISTENCE = 0.999  # At 1, no miss could lower it.
# Successive images share a jersey classifier's errors, so its output is bounded, and counts half.
_MIN_JERSEY_PROBABILITY, _MAX_JERSEY_PROBABILITY, _JERSEY_WEIGHT, _MAX_JERSEY_LOG_ODDS = 0.1, 0.9, 0.5, 6.0


@inline_kernel
def _compute_existence_after_miss(existence: float, detection_probability: float) -> float:
    return existence * (1 - detection_probability) / (1 - existence * detection_probability)


@inline_kernel
def _update_attributes(track: Float64Array, detection: Float64Array) -> None:
    if detection[REPORTING_PLAYER_ID]:
        track[PLAYER_ID], track[IDENTITY_AGE_S] = detection[REPORTING_PLAYER_ID], detection[AGE_S]
    probability = min(max(detection[TEAMMATE_PROBABILITY], _MIN_JERSEY_PROBABILITY), _MAX_JERSEY_PROBABILITY)
    log_odds = track[JERSEY_LOG_ODDS] + _JERSEY_WEIGHT * math.log(probability / (1 - probability))
    track[JERSEY_LOG_ODDS] = min(max(log_odds, -_MAX_JERSEY_LOG_ODDS), _MAX_JERSEY_LOG_ODDS)
    track[TIME_SINCE_DETECTION_S] = min(track[TIME_SINCE_DETECTION_S], detection[AGE_S])
    track[DETECTION_COUNT] += detection[HIT_COUNT]
    track[OBSERVER_MASK] = int(track[OBSERVER_MASK]) | int(detection[OBSERVER_BIT])


@inline_kernel
def _push_history(track: Float64Array, detection_index: int) -> None:
    for column in range(len(track) - 1, HISTORY, -1):
        track[column] = track[column - 1]
    track[HISTORY] = detection_index + 1


@kernel(f"i8({STORE_TYPE}, i8, i8[::1], i8[::1], f8[::1], f8[:, ::1], f8[:, :, ::1], f8, i8[::1], i8[:, ::1])")
def _expand_hypotheses(
    store: HypothesisStore,
    cluster: int,
    member_slots: AnyArray,
    new_slots: AnyArray,
    new_densities: Float64Array,
    detection_probabilities: Float64Array,
    likelihood_ratios: Float64Array,
    min_log_ratio: float,
    parent_indices: AnyArray,
    associations: AnyArray,
) -> int:
    """Find the best children of the cluster's hypotheses, store their log weights, and return their count.

    Fills `parent_indices[k]`, and `associations[k, slot]` with a detection's index or _MISSED.
    """
    tracks, cluster_ids, hypothesis_counts, log_weights = store
    max_count = tracks.shape[1]
    # Level 0 of the beam has the parents with every track missed. Each further level assigns one detection.
    shape = len(new_slots) + 1, _BEAM_WIDTH_FACTOR * max_count
    previous_nodes, assigned_slots, scores = np.empty(shape, np.int64), np.empty(shape, np.int64), np.empty(shape)
    parents, used_masks = np.empty(shape, np.int64), np.empty(shape, np.int64)
    level = node_count = 0
    for k in range(hypothesis_counts[cluster]):
        miss_probability = 1.0
        for slot in member_slots:
            miss_probability *= 1 - tracks[slot, k, EXISTENCE] * detection_probabilities[slot, k]
        score = log_weights[cluster, k] + math.log(miss_probability)
        node_count = insert_top_k(parents[level], used_masks[level], scores[level], node_count, score, k, 0)

    level_detections = np.empty(len(new_slots) + 1, np.int64)
    for index in range(len(new_slots)):
        if cluster_ids[new_slots[index]] != cluster:
            continue
        previous_count, node_count, level = node_count, 0, level + 1
        level_detections[level] = index
        for node in range(previous_count):
            for slot in member_slots:
                is_new = slot == new_slots[index]
                factor = new_densities[index] if is_new else likelihood_ratios[slot, parents[level - 1, node], index]
                if factor > 0 and not used_masks[level - 1, node] >> slot & 1:
                    score = scores[level - 1, node] + math.log(factor)
                    node_count = insert_top_k(
                        previous_nodes[level], assigned_slots[level], scores[level], node_count, score, node, slot
                    )
        for node in range(node_count):
            previous = previous_nodes[level, node]
            parents[level, node] = parents[level - 1, previous]
            used_masks[level, node] = used_masks[level - 1, previous] | 1 << assigned_slots[level, node]

    count, oldest_scan = 0, tracks.shape[2] - 1
    for node in range(node_count):
        parent, log_weight = parents[level, node], scores[level, node] - scores[level, BEST]
        is_kept = log_weight >= min_log_ratio and count < max_count
        for slot in member_slots:  # N-scan pruning: the best hypothesis's association in the oldest scan is final.
            is_kept &= (
                level == 0 or tracks[slot, parent, oldest_scan] == tracks[slot, parents[level, BEST], oldest_scan]
            )
        if not is_kept:
            continue
        for slot in member_slots:
            associations[count, slot] = _MISSED
        ancestor = node
        for ancestor_level in range(level, 0, -1):
            associations[count, assigned_slots[ancestor_level, ancestor]] = level_detections[ancestor_level]
            ancestor = previous_nodes[ancestor_level, ancestor]
        parent_indices[count], log_weights[cluster, count] = parent, log_weight
        count += 1
    return count


@kernel(f"void({STORE_TYPE}, f8[:, ::1], f8[::1], f8[:, ::1], f8[:, ::1], i8, {ASSOCIATION_PARAMS_TYPE})")
def process_scan(
    store: HypothesisStore,
    scan: Float64Array,
    field_of_view: Float64Array,
    occluders_m: Float64Array,
    models: Float64Array,
    first_track_id: int,
    param_values: tuple[float, ...],
) -> None:
    """Update `store` in place. A track that the detection at `index` starts has the id `first_track_id + index`."""
    tracks, cluster_ids, hypothesis_counts, _ = store
    params, detection_count, max_count = AssociationParams(*param_values), len(scan), tracks.shape[1]
    min_log_ratio = params.min_log_weight_ratio
    age_transitions = np.empty((detection_count, MODE_COUNT, TRANSITION_SIZE))
    new_densities, new_slots, new_mask = np.empty(detection_count), np.empty(detection_count, np.int64), 0
    for index in range(detection_count):
        fill_transitions(models, scan[index, AGE_S], age_transitions[index])
        new_densities[index] = params.birth_density_per_m2 + scan[index, CLUTTER_DENSITY]
        new_slots[index] = allocate_slot(store, new_mask)
        new_mask |= 1 << new_slots[index]

    probabilities, ratios = np.empty((SLOT_COUNT, max_count)), np.empty((SLOT_COUNT, max_count, detection_count))
    fill_likelihood_ratios(
        store, scan, age_transitions, field_of_view, occluders_m, param_values, probabilities, ratios
    )
    if merge_competing_clusters(store, ratios, new_slots, new_densities, min_log_ratio):
        fill_likelihood_ratios(
            store, scan, age_transitions, field_of_view, occluders_m, param_values, probabilities, ratios
        )

    parents, associations = np.empty(max_count, np.int64), np.empty((max_count, SLOT_COUNT), np.int64)
    slot_buffer = np.empty(SLOT_COUNT, np.int64)
    for cluster in range(SLOT_COUNT):
        member_count, has_detections = 0, False
        for slot in range(SLOT_COUNT if hypothesis_counts[cluster] else 0):
            if cluster_ids[slot] == cluster:
                slot_buffer[member_count], member_count = slot, member_count + 1
                has_detections = has_detections or new_mask >> slot & 1 > 0
        if not member_count:
            continue
        members = slot_buffer[:member_count]
        if not has_detections and hypothesis_counts[cluster] == 1:  # The common case needs no search.
            for slot in members:
                existence = tracks[slot, BEST, EXISTENCE]
                tracks[slot, BEST, EXISTENCE] = _compute_existence_after_miss(existence, probabilities[slot, BEST])
            continue
        hypothesis_counts[cluster] = _expand_hypotheses(
            store,
            cluster,
            members,
            new_slots,
            new_densities,
            probabilities,
            ratios,
            min_log_ratio,
            parents,
            associations,
        )
        for slot in members:
            reorder_hypotheses(tracks[slot], parents, hypothesis_counts[cluster])
            for k in range(hypothesis_counts[cluster]):
                track, index = tracks[slot, k], associations[k, slot]
                if index == _MISSED:
                    track[EXISTENCE] = _compute_existence_after_miss(track[EXISTENCE], probabilities[slot, parents[k]])
                elif slot == new_slots[index]:
                    imm.initialize_track(track, scan[index], models)
                    track[TRACK_ID], track[TIME_SINCE_DETECTION_S] = first_track_id + index, scan[index, AGE_S]
                    track[EXISTENCE] = min(params.birth_density_per_m2 / new_densities[index], _MAX_EXISTENCE)
                else:
                    imm.update(track, scan[index], age_transitions[index])
                    track[EXISTENCE] = _MAX_EXISTENCE
                if index != _MISSED:
                    _update_attributes(track, scan[index])
                if has_detections:  # Only these scans count towards the N-scan depth.
                    _push_history(track, index)
    split_clusters(store)
