"""The multiple-hypothesis tracker's hypotheses against an enumeration of every association."""

from itertools import product

import numpy as np
import pytest
from helpers import make_gaussian_points
from scipy.stats import multivariate_normal

from pitchsense.geometry.field_of_view import FOV_X, FOV_Y
from pitchsense.geometry.gaussian2d import NO_POINTS
from pitchsense.tracking.clusters import FREE_SLOT, merge_clusters
from pitchsense.tracking.mht import MultipleHypothesisTracker, TrackerParams
from pitchsense.tracking.track_state import DETECTION_COUNT, EXISTENCE
from pitchsense.types.detections import make_detections
from pitchsense.types.game import GameParams
from pitchsense.types.stamped import NS_PER_S

FIELD_OF_VIEW = np.array([0, -5, 1, np.pi / 2, 1.0, 0, 20])
DETECTION_SD_M = 0.2
UNPRUNED = {
    "max_hypotheses": 100,
    "min_hypothesis_weight_ratio": 1e-9,
    "gate_mahalanobis_squared": 100,
    "detection_probability": 0.8,
    "detection_half_range_m": 10,
}
PARAMS = TrackerParams(**UNPRUNED, clutter_per_m2=0.3, birth_per_m2=0.1)


def scan_positions(tracker, positions_m, stamp_ns=0):
    detections = make_detections(make_gaussian_points(*positions_m, sd_m=DETECTION_SD_M))
    tracker.update(stamp_ns, detections, FIELD_OF_VIEW, NO_POINTS, np.empty((0, 2)))


def make_tracker(params, positions_m):
    """Each detection starts a track with its own covariance, and an existence of birth / (birth + clutter)."""
    tracker = MultipleHypothesisTracker(params, GameParams(), 1e-6, None)
    scan_positions(tracker, positions_m)
    return tracker


def enumerate_associations(tracks_m, detections_m):
    """Return each association's weight, and each track's existence under it. A detection's None is birth or clutter."""
    new_density = PARAMS.birth_per_m2 + PARAMS.clutter_per_m2
    prior = PARAMS.birth_per_m2 / new_density
    ranges_m = np.linalg.norm(tracks_m - FIELD_OF_VIEW[[FOV_X, FOV_Y]], axis=1)
    detection_probabilities = PARAMS.detection_probability * 0.5 ** np.square(ranges_m / PARAMS.detection_half_range_m)
    weights, existences = [], []
    for association in product([None, *range(len(tracks_m))], repeat=len(detections_m)):
        if all(association.count(index) <= 1 for index in range(len(tracks_m))):
            weight, existence = new_density ** association.count(None), []
            for index, probability in enumerate(detection_probabilities):
                if index in association:
                    detection_m = detections_m[association.index(index)]
                    density = multivariate_normal.pdf(detection_m, tracks_m[index], 2 * DETECTION_SD_M**2)
                    weight *= prior * probability * density
                    existence.append(0.999)
                else:
                    weight *= 1 - prior * probability
                    existence.append(prior * (1 - probability) / (1 - prior * probability))
            weights.append(weight), existences.append(existence)
    return np.array(weights), np.array(existences)


def get_log_weights(tracker):
    _, clusters, sizes, log_weights = tracker.store
    cluster = max(set(clusters.tolist()) - {FREE_SLOT}, key=sizes.item)
    return log_weights[cluster, : sizes[cluster]]


@pytest.mark.parametrize(("track_count", "detection_count"), [(1, 3), (3, 2), (3, 3), (4, 3)])
def test_weights_and_existences_match_enumeration(rng, track_count, detection_count):
    tracks_m, detections_m = rng.normal(0, 0.2, (track_count, 2)), rng.normal(0, 0.2, (detection_count, 2))
    tracker = make_tracker(PARAMS, tracks_m)
    scan_positions(tracker, detections_m)
    weights, existences = enumerate_associations(tracks_m, detections_m)
    assert get_log_weights(tracker) == pytest.approx(np.log(np.sort(weights)[::-1] / weights.max()))
    by_id = {track.id: track.existence for track in tracker.get_estimates(0)}
    assert [by_id[index + 1] for index in range(track_count)] == pytest.approx(weights @ existences / weights.sum())


@pytest.mark.parametrize("limit", [{"max_hypotheses": 5}, {"min_hypothesis_weight_ratio": 0.3}])
def test_pruning_keeps_best_associations(rng, limit):
    tracks_m, detections_m = rng.normal(0, 0.2, (2, 3, 2))
    tracker = make_tracker(params := PARAMS.model_copy(update=limit), tracks_m)
    scan_positions(tracker, detections_m)
    weights, _ = enumerate_associations(tracks_m, detections_m)
    ratios = np.sort(weights)[::-1][: params.max_hypotheses] / weights.max()
    assert get_log_weights(tracker) == pytest.approx(np.log(ratios[ratios >= params.min_hypothesis_weight_ratio]))


def test_merged_clusters_have_every_pair_of_their_hypotheses():
    tracker, separate = (
        make_tracker(PARAMS.model_copy(update={"gate_mahalanobis_squared": 16}), [(-0.8, 0), (0.8, 0)]),
        [],
    )
    detections_m = [(-0.7, 0.1), (0.6, 0)]
    scan_positions(tracker, detections_m)
    for track_m, detection_m in zip([(-0.8, 0), (0.8, 0)], detections_m, strict=True):
        weights, _ = enumerate_associations(np.array([track_m]), [detection_m])
        separate.append(np.log(weights / weights.max()))
    _, clusters, sizes, _ = tracker.store
    merge_clusters(tracker.store, *(cluster for cluster in set(clusters.tolist()) - {FREE_SLOT} if sizes[cluster] > 1))
    assert get_log_weights(tracker) == pytest.approx(np.sort(np.add.outer(*separate).ravel())[::-1])


def test_hypotheses_differ_only_in_last_n_scans(rng):
    counts = {}
    for depth in (1, 8):
        tracker = make_tracker(PARAMS.model_copy(update={"n_scan_depth": depth}), [(0, 0)])
        for _ in range(2):
            scan_positions(tracker, rng.normal(0, 0.1, (1, 2)))
        counts[depth] = len(get_log_weights(tracker))
    assert counts == {1: 2, 8: 5}  # The Bell number of three detections: every way to group them into objects.


def test_existence_halves_in_its_half_life():
    tracker = make_tracker(PARAMS.model_copy(update={"existence_half_life_s": 5}), [(0, 0)])
    tracks, _, _, _ = tracker.store
    tracks[0, 0, [DETECTION_COUNT, EXISTENCE]] = 10, 0.8
    tracker.predict(5 * NS_PER_S)
    assert tracker.get_estimates(0)[0].existence == pytest.approx(0.4)


def test_missed_detection_reweights_each_hypothesis_by_its_tracks():
    tracker = make_tracker(PARAMS, [(0, 0)])
    scan_positions(tracker, [(0, 0)])
    scan_positions(tracker, [])
    (new_weight, same_weight), _ = enumerate_associations(np.zeros((1, 2)), [(0, 0)])
    probability, prior = PARAMS.detection_probability * 0.5**0.25, 0.25
    missed_existence = prior * (1 - probability) / (1 - prior * probability)
    same_weight *= 1 - 0.999 * probability
    new_weight *= (1 - missed_existence * probability) * (1 - prior * probability)
    assert get_log_weights(tracker) == pytest.approx([0, -abs(np.log(same_weight / new_weight))])
