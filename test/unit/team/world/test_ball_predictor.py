"""A ball whose roll is integrated numerically, and is detected with white noise. Positions are complex."""

import cmath

import numpy as np
import pytest
from helpers import make_gaussian_points

from pitchsense.geometry.gaussian2d import CHI_SQUARED_95
from pitchsense.team.world.ball_predictor import BallPredictor
from pitchsense.types.detections import AGE_S, make_detections
from pitchsense.types.estimates import Track
from pitchsense.types.game import GameParams
from pitchsense.types.stamped import NS_PER_S
from pitchsense.types.world_items import PATH_POSITION, PATH_TIME_S

FRAME_S, SUBSTEP_COUNT, DETECTION_SD_M, LINE_X_M = 0.05, 20, 0.03, -4.5


def simulate_roll(start, velocity, deceleration_mps2=0.5, drag_per_s=0.0):
    """Return the position in each frame: one second at rest, then the roll until it stops."""
    positions, speed_mps, step_s = [start] * 20, abs(velocity), FRAME_S / SUBSTEP_COUNT
    while speed_mps > 0:
        for _ in range(SUBSTEP_COUNT):
            speed_mps = max(speed_mps - (deceleration_mps2 + drag_per_s * speed_mps) * step_s, 0)
            start += cmath.rect(speed_mps * step_s, cmath.phase(velocity))
        positions.append(start)
    return np.array(positions)


def make_ball_detections(position, age_s=0.0):
    detections = make_detections(make_gaussian_points((position.real, position.imag), sd_m=DETECTION_SD_M))
    detections[:, AGE_S] = age_s
    return detections


class Observer:
    def __init__(self, field, seed=0):
        self.predictor, self.stamp_ns = BallPredictor(field, GameParams(), 0.4), 0
        self._rng = np.random.default_rng(seed)

    def observe_ball(self, positions, robots=(), is_detected=True):
        """Return the prediction after the last of `positions`. The track follows them without a velocity."""
        for position in positions:
            self.stamp_ns += round(FRAME_S * NS_PER_S)
            track = Track(1, position.real, position.imag, 0.0, 0.0, 0.02**2, 0.0, 0.02**2, 1.0, 0.0)
            self.predictor.set_context(track, [position + offset for offset in robots])
            if is_detected:
                measured = position + complex(*self._rng.normal(0, DETECTION_SD_M, 2))
                self.predictor.add_detections(self.stamp_ns, make_ball_detections(measured))
            prediction = self.predictor.predict_ball(self.stamp_ns)
        return prediction


@pytest.mark.parametrize(("deceleration_mps2", "drag_per_s"), [(0.2, 0.0), (1.0, 0.0), (0.1, 0.5)])
def test_friction_is_learned_and_predicts_stop_position(field, deceleration_mps2, drag_per_s):
    observer, start = Observer(field), 0j
    for velocity in (1.5, -1.8, 2j, -1.2j, -1 + 1j):
        positions = simulate_roll(start, velocity, deceleration_mps2, drag_per_s)
        observer.observe_ball(positions)
        start = positions[-1]
    positions = simulate_roll(start, 1.5, deceleration_mps2, drag_per_s)
    prediction = observer.observe_ball(positions[:40])
    assert prediction.deceleration_mps2 + prediction.drag_per_s == pytest.approx(
        deceleration_mps2 + drag_per_s, rel=0.15
    )
    assert abs(complex(*prediction.path[-1, PATH_POSITION]) - positions[-1]) < 0.12 * abs(positions[-1] - start)


def test_dribbled_ball_does_not_change_friction(field):
    prediction = Observer(field).observe_ball(np.arange(200) * 0.4 * FRAME_S + 0j, robots=[-0.25])
    assert prediction.deceleration_mps2 == pytest.approx(0.4, abs=0.01)


def test_crossing_and_stop_position_have_consistent_covariances(field):
    rng, crossing_errors, stop_errors = np.random.default_rng(1), [], []
    for seed in range(100):
        start, direction_rad = complex(-1, rng.uniform(-1, 1)), np.pi + rng.uniform(-0.3, 0.3)
        positions = simulate_roll(start, cmath.rect(2.6, direction_rad), rng.uniform(0.3, 0.7), rng.uniform(0, 0.05))
        prediction = Observer(field, seed).observe_ball(positions[:40])
        [crossing], (x_m, y_m, xx, xy, yy) = prediction.crossing, prediction.path[-1, PATH_TIME_S + 1 :]
        true_y_m = np.interp(-LINE_X_M, -positions.real, positions.imag)
        true_time_s = FRAME_S * np.interp(-LINE_X_M, -positions.real, np.arange(len(positions)) - 39)
        errors = np.array([crossing.y - true_y_m, crossing.time_s - true_time_s])
        crossing_errors.append(errors**2 / (crossing.var_y, crossing.var_time))
        error = np.array([x_m - positions[-1].real, y_m - positions[-1].imag])
        stop_errors.append(error @ np.linalg.solve([[xx, xy], [xy, yy]], error))
    # White noise is the best case of the detection model, so the mean of each is below its degrees of freedom.
    assert all(0.1 < mean < 1.3 for mean in np.mean(crossing_errors, axis=0))
    assert 0.3 < np.mean(stop_errors) < 2.6
    assert np.mean(np.less(stop_errors, CHI_SQUARED_95)) > 0.9


@pytest.mark.parametrize(
    ("start", "velocity", "expected_goal_probabilities"),
    [(-2, -2.5, [1]), (-2 + 2j, -2.5, [0]), (-2, 2.5, []), (0, -1.0, []), (-2, 2.5j, []), (-4.6, -1.0, [])],
    ids=["on goal", "wide", "away", "short", "parallel", "behind the line"],
)
def test_crossing_is_reported_only_for_ball_that_reaches_line(field, start, velocity, expected_goal_probabilities):
    prediction = Observer(field).observe_ball(simulate_roll(complex(start), velocity)[:36])
    probabilities = [crossing.goal_probability for crossing in prediction.crossing]
    assert probabilities == pytest.approx(expected_goal_probabilities, abs=0.1)


def test_stationary_ball_has_no_crossing_after_false_detection(field):
    observer = Observer(field)
    observer.observe_ball([-4 + 0j] * 30)
    observer.predictor.add_detections(observer.stamp_ns + NS_PER_S // 50, make_ball_detections(-4.4 + 0.3j))
    prediction = observer.observe_ball([-4 + 0j], is_detected=False)
    assert prediction.crossing == ()
    np.testing.assert_allclose(prediction.path[-1, PATH_POSITION], (-4, 0), atol=0.03)


def test_late_detection_gives_same_path_as_timely_one(field):
    positions, paths = simulate_roll(0j, 2.0), []
    for delay_frames in (0, 4):
        observer = Observer(field)
        observer.observe_ball(positions[: 25 + delay_frames])
        detections = make_ball_detections(positions[24] + 0.05j, FRAME_S * delay_frames + 0.01)
        observer.predictor.add_detections(observer.stamp_ns, detections, teammate=2)
        paths.append(observer.observe_ball(positions[25 + delay_frames : 30]).path)
    np.testing.assert_allclose(*paths, atol=1e-6)


def test_path_restarts_at_moved_track_and_is_empty_without_one(field):
    observer = Observer(field)
    observer.observe_ball([3 + 2j] * 20)
    path = observer.observe_ball([0j], is_detected=False).path
    np.testing.assert_allclose(path[:, PATH_POSITION], 0)
    observer.predictor.set_context(None, [])
    assert len(observer.predictor.predict_ball(observer.stamp_ns).path) == 0
