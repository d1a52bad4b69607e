"""The hypothesis store: clusters of tracks that compete for detections, each with its own k best hypotheses.

It is a tuple of four arrays:

    tracks[slot, k]            the track in that slot under hypothesis k of its cluster; see track_state
    cluster_ids[slot]          that cluster, or FREE_SLOT
    hypothesis_counts[cluster]
    log_weights[cluster, k]    relative to the best hypothesis, which is the first
"""

import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.tracking.track_state import EXISTENCE, HISTORY

SLOT_COUNT = 48  # At most 63, the bits of a mask.
FREE_SLOT = -1
BEST = 0  # The index of a cluster's best hypothesis.
_MIN_EXISTENCE = 0.004  # A track is deleted once it is below this under every hypothesis.

STORE_TYPE = "Tuple((f8[:, :, ::1], i8[::1], i8[::1], f8[:, ::1]))"
type HypothesisStore = tuple[Float64Array, AnyArray, AnyArray, Float64Array]


def make_empty_store(max_hypotheses: int, n_scan_depth: int) -> HypothesisStore:
    tracks = np.zeros((SLOT_COUNT, max_hypotheses, HISTORY + n_scan_depth))
    cluster_ids, hypothesis_counts = np.full(SLOT_COUNT, FREE_SLOT), np.zeros(SLOT_COUNT, np.int64)
    return tracks, cluster_ids, hypothesis_counts, np.zeros((SLOT_COUNT, max_hypotheses))


@kernel("i8(i8[::1], i8[::1], f8[::1], i8, f8, i8, i8)")
def insert_top_k(
    first_indices: AnyArray,
    second_indices: AnyArray,
    scores: Float64Array,
    count: int,
    score: float,
    first: int,
    second: int,
) -> int:
    """Insert (first, second) into the `count` best pairs, which stay sorted by score. Return their new count."""
    index = min(count, len(scores) - 1)
    if count == len(scores) and score <= scores[index]:
        return count
    while index > 0 and scores[index - 1] < score:
        scores[index], first_indices[index], second_indices[index] = (
            scores[index - 1],
            first_indices[index - 1],
            second_indices[index - 1],
        )
        index -= 1
    scores[index], first_indices[index], second_indices[index] = score, first, second
    return min(count + 1, len(scores))


@kernel("void(f8[:, ::1], i8[::1], i8)")
def reorder_hypotheses(slot_tracks: Float64Array, source_indices: AnyArray, count: int) -> None:
    """Set slot_tracks[k] to what slot_tracks[source_indices[k]] was, for k below `count`."""
    if count == 1 and source_indices[BEST] == BEST:
        return
    reordered = np.empty((count, slot_tracks.shape[1]))
    for k in range(count):
        for column in range(slot_tracks.shape[1]):
            reordered[k, column] = slot_tracks[source_indices[k], column]
    for k in range(count):
        for column in range(slot_tracks.shape[1]):
            slot_tracks[k, column] = reordered[k, column]


@kernel(f"void({STORE_TYPE}, i8, i8)")
def merge_clusters(store: HypothesisStore, target: int, source: int) -> None:
    """Move `source` into `target`. The clusters are independent, so their hypotheses are the k best of all pairs."""
    tracks, cluster_ids, hypothesis_counts, log_weights = store
    max_count, count = tracks.shape[1], 0
    target_indices, source_indices = np.empty(max_count, np.int64), np.empty(max_count, np.int64)
    scores = np.empty(max_count)
    for target_k in range(hypothesis_counts[target]):
        for source_k in range(hypothesis_counts[source]):
            score = log_weights[target, target_k] + log_weights[source, source_k]
            count = insert_top_k(target_indices, source_indices, scores, count, score, target_k, source_k)
    for slot in range(SLOT_COUNT):
        if cluster_ids[slot] == target or cluster_ids[slot] == source:
            reorder_hypotheses(tracks[slot], source_indices if cluster_ids[slot] == source else target_indices, count)
            cluster_ids[slot] = target
    for k in range(count):
        log_weights[target, k] = scores[k]
    hypothesis_counts[target], hypothesis_counts[source] = count, 0


@kernel(f"void({STORE_TYPE}, i8, b1)")
def detach_from_cluster(store: HypothesisStore, slot: int, should_keep: bool) -> None:
    """Give `slot` a cluster of its own, with its track under the best hypothesis; or free it."""
    _, cluster_ids, hypothesis_counts, log_weights = store
    cluster, cluster_ids[slot] = cluster_ids[slot], FREE_SLOT
    remaining_count = 0
    for other in range(SLOT_COUNT):
        remaining_count += cluster_ids[other] == cluster
    if cluster != FREE_SLOT and not remaining_count:
        hypothesis_counts[cluster] = 0
    if should_keep:
        new_cluster = 0
        while hypothesis_counts[new_cluster]:
            new_cluster += 1
        cluster_ids[slot], hypothesis_counts[new_cluster], log_weights[new_cluster, BEST] = new_cluster, 1, 0.0


@inline_kernel
def _compute_max_existence(store: HypothesisStore, slot: int) -> float:
    tracks, cluster_ids, hypothesis_counts, _ = store
    max_existence = 0.0
    for k in range(hypothesis_counts[cluster_ids[slot]]):
        max_existence = max(max_existence, tracks[slot, k, EXISTENCE])
    return max_existence


@kernel(f"i8({STORE_TYPE}, i8)")
def allocate_slot(store: HypothesisStore, protected_mask: int) -> int:
    """Return a slot with zero existence. If none is free, evict the least probable track outside `protected_mask`."""
    tracks, cluster_ids, _, _ = store
    selected_slot, lowest_existence = 0, np.inf
    for slot in range(SLOT_COUNT):
        existence = -np.inf if cluster_ids[slot] == FREE_SLOT else _compute_max_existence(store, slot)
        if existence < lowest_existence and not protected_mask >> slot & 1:
            selected_slot, lowest_existence = slot, existence
    detach_from_cluster(store, selected_slot, True)
    for column in range(EXISTENCE, tracks.shape[2]):
        tracks[selected_slot, BEST, column] = 0.0
    return selected_slot


@kernel(f"void({STORE_TYPE})")
def split_clusters(store: HypothesisStore) -> None:
    """Delete improbable tracks, and detach each track whose association history is the same under all hypotheses."""
    tracks, cluster_ids, hypothesis_counts, _ = store
    for slot in range(SLOT_COUNT):
        if cluster_ids[slot] == FREE_SLOT:
            continue
        is_resolved = True
        for k in range(1, hypothesis_counts[cluster_ids[slot]]):
            for column in range(HISTORY, tracks.shape[2]):
                is_resolved &= tracks[slot, k, column] == tracks[slot, BEST, column]
        should_keep = _compute_max_existence(store, slot) >= _MIN_EXISTENCE
        if is_resolved or not should_keep:
            detach_from_cluster(store, slot, should_keep)
