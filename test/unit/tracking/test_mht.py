import numpy as np
import pytest
from filterpy.kalman import predict, update
from helpers import compute_planar_distance, make_gaussian_points
from scipy.linalg import expm

from benchmarks.id_switches import DETECTION_CONDITIONS, count_id_switches
from pitchsense.geometry.field_of_view import NO_FIELD_OF_VIEW
from pitchsense.geometry.gaussian2d import NO_POINTS
from pitchsense.tracking import imm
from pitchsense.tracking.clusters import SLOT_COUNT
from pitchsense.tracking.mht import MultipleHypothesisTracker, TrackerParams
from pitchsense.tracking.motion_models import TRANSITION_SIZE, fill_transitions
from pitchsense.tracking.track_state import MODE_COUNT, MODE_PROBABILITY, VX
from pitchsense.types.detections import make_detections
from pitchsense.types.game import GameParams

WHOLE_FIELD = np.array([0, -9, 1, np.pi / 2, 1.0, 0, 20])
TICK_NS = 10**8


def make_tracker(field, **changes):
    params = TrackerParams(**{"detection_half_range_m": 20, "shared_sd_m": 0} | changes)
    return MultipleHypothesisTracker(params, GameParams(), 0.15, field)


def scan_positions(tracker, tick, *positions_m, field_of_view=WHOLE_FIELD, posts=NO_POINTS, robots=(), sd_m=0.05):
    occluders_m = np.array(robots, float).reshape(-1, 2)
    tracker.update(
        round(tick * TICK_NS),
        make_detections(make_gaussian_points(*positions_m, sd_m=sd_m)),
        field_of_view,
        posts,
        occluders_m,
    )


def list_track_xs(tracker):
    return sorted(round(track.x) for track in tracker.prune_tracks(0.5))


def discretize_motion(elapsed_s, decay_s, speed_var):
    """Van Loan's method."""
    drift, noise = np.array([[0, 1], [0, -1 / decay_s]]), np.diag([0, 2 * speed_var / decay_s])
    block = expm(np.block([[-drift, noise], [np.zeros((2, 2)), drift.T]]) * elapsed_s)
    return np.kron(block[2:, 2:].T, np.eye(2)), np.kron(block[2:, 2:].T @ block[:2, 2:], np.eye(2))


def test_motion_matches_filterpy(rng):
    root, model, transitions = (
        rng.normal(size=(4, 4)),
        np.array([(2.0, 0.5, 0, 0, 0, 0)] * 3),
        np.empty((MODE_COUNT, TRANSITION_SIZE)),
    )
    position_m, noise = np.array([1.0, 2.0]), np.array([[0.3, 0.1], [0.1, 0.2]])
    mean, cov, detection = rng.normal(size=4), root @ root.T, np.array([*position_m, *noise[np.triu_indices(2)], 0])
    track = np.tile([*mean, *cov.ravel(), 1 / 3], 3)
    fill_transitions(model, 0.3, transitions)
    imm.predict(track, model, transitions, 0.3, 1.0, np.empty(len(track)))
    fill_transitions(model, 0.0, transitions)
    imm.update(track, detection, transitions)
    mean, cov = predict(mean, cov, *discretize_motion(0.3, 2.0, 0.5))
    mean, cov = update(mean, cov, position_m, noise, np.eye(2, 4))
    assert track[:MODE_PROBABILITY] == pytest.approx(np.concatenate((mean, cov.ravel())))


def test_tracks_in_clutter_are_consistent(field, rng):
    step, noise = discretize_motion(0.1, 4.0, 0.12**2)
    squared_errors = []
    for _ in range(30):
        tracker, state = make_tracker(field), np.append([0, 0], rng.normal(0, 0.12, 2))
        for tick in range(60):
            state = rng.multivariate_normal(step @ state, noise)
            detected = [rng.normal(state[:VX], 0.05)] * (rng.random() < 0.8)
            scan_positions(tracker, tick, *detected, *rng.uniform(-3, 3, (rng.poisson(0.5), 2)))
            if tick >= 20 and tick % 5 == 0:
                track = min(
                    tracker.prune_tracks(0.5), key=lambda track: compute_planar_distance((track.x, track.y), state)
                )
                squared_errors.append(compute_planar_distance((track.x, track.y), state) ** 2 / track.var_x)
    assert 1.4 < np.mean(squared_errors) < 2.6


def test_multiple_hypotheses_reduce_id_switches():
    one, several = (
        sum(count_id_switches(4, DETECTION_CONDITIONS["sparse detections"], seed, hypotheses) for seed in range(25))
        for hypotheses in (1, 8)
    )
    assert several < 0.8 * one


def test_late_detection_is_applied_at_its_own_time(field):
    tracker = make_tracker(field, speed_sd_mps=0.5)
    for tick in range(30):
        scan_positions(tracker, tick, (0.05 * tick, 0), sd_m=0.02)
    for tick in range(24, 27):
        scan_positions(tracker, tick + 0.5, (0.05 * (tick + 0.5), 0), sd_m=0.02)
    [track] = tracker.prune_tracks(0.5)
    assert (track.x, track.vx) == pytest.approx((1.45, 0.5), abs=0.05)


def test_existence_decays_only_inside_unoccluded_field_of_view(field):
    tracker = make_tracker(field)
    for tick in range(5):
        scan_positions(tracker, tick, (-3, 0), (2, -1.5), (3, 0))
    for tick in range(5, 40):
        scan_positions(tracker, tick, field_of_view=np.array([0, 0, 1, 0, 1.0, 0, 20]), robots=[(1.5, 0)])
    assert list_track_xs(tracker) == [-3, 3]  # One is out of view, and one is occluded.


def test_goalposts_and_detections_outside_field_start_no_tracks(field):
    tracker = make_tracker(field)
    for tick in range(30):
        scan_positions(
            tracker,
            tick,
            (4.5, 0.8),
            (0, 4.5),
            (-2, 0),
            posts=make_gaussian_points((4.5, 0.8)),
            field_of_view=NO_FIELD_OF_VIEW,
        )
    assert list_track_xs(tracker) == [-2]


def test_track_count_is_bounded_under_many_detections(field, rng):
    tracker = make_tracker(field)
    for tick in range(20):
        scan_positions(tracker, tick, *rng.uniform(-3, 3, (500, 2)))
    assert 0 < len(tracker.prune_tracks(0)) <= SLOT_COUNT
    assert np.isfinite(tracker.prune_tracks(0)).all()


@pytest.mark.parametrize(("other_x_m", "is_retained"), [(-4.2, True), (4.2, False)], ids=["other goal", "same goal"])
def test_only_last_detected_robot_at_goal_has_goalkeeper_half_life(field, other_x_m, is_retained):
    tracker = MultipleHypothesisTracker(
        TrackerParams(detection_half_range_m=20), GameParams(), 0.15, field, goalkeeper_noise_scale=0.1
    )
    for tick in range(600):
        scan_positions(tracker, tick, (other_x_m, -0.5), *[(4.2, 0.5)] * (tick < 30), field_of_view=NO_FIELD_OF_VIEW)
    assert any(track.y > 0 for track in tracker.prune_tracks(0.5)) == is_retained


def test_reading_estimates_changes_nothing_and_pruning_deletes_a_duplicate(field):
    tracker = make_tracker(field)
    for tick in range(10):
        scan_positions(tracker, tick, (0, 0), *[(0.1, 0)] * (tick > 3), sd_m=0.02)
    before = [array.copy() for array in tracker.store]
    assert len(tracker.get_estimates(0.5)) == 2
    assert len(tracker.compute_predicted_estimates(10 * TICK_NS, 0.5)) == 1
    np.testing.assert_equal(list(tracker.store), before)
    assert len(tracker.prune_tracks(0.5)) == len(tracker.get_estimates(0.5)) == 1
