import itertools

import cv2
import numpy as np
import pytest
from helpers import compute_planar_distance, make_camera_image

from pitchsense.common.parameters import validate_parameters
from pitchsense.pipeline.graph import StageGraph
from pitchsense.pipeline.stage_registry import StageContext
from pitchsense.tools.simulation.kick_sequences import render_kick
from pitchsense.tools.simulation.rendering.labels import compute_ball_label
from pitchsense.types.percepts import BallCandidates
from pitchsense.types.sensors import CameraImage
from pitchsense.vision.ball.camera_motion import CameraMotionEstimator
from pitchsense.vision.ball.model import load_ball_model
from pitchsense.vision.ball.particle_filter import CENTER, U
from pitchsense.vision.ball.particle_weights import compute_roundness
from pitchsense.vision.ball.size_prior import BallSizePrior
from pitchsense.vision.ball.tracker import _CameraTracker
from pitchsense.vision.ball.tracker_parameters import PAPER_PRESET, BallTrackerParams

PERIOD_NS = 33_000_000
NO_CIRCLES = np.empty((0, 4))


def make_graph(shots, stages, params=None):
    simulation, _ = shots
    config = simulation.config.model_copy(update={"ball_tracker": params}) if params else simulation.config
    return StageGraph(stages, StageContext(config, simulation.field), seed=0)


def make_camera_tracker(rng, **parameters):
    return _CameraTracker(BallTrackerParams(**parameters), 0.3, load_ball_model("default"), itertools.count(1), rng)


def compute_true_circle(rendered_frame):
    """Return the ball's center and radius (px)."""
    (left, top, width, height), _ = compute_ball_label(rendered_frame)
    return np.array([left + width / 2 - 0.5, top + height / 2 - 0.5]), width / 2


def occlude_ball(pixels, center, radius):
    return cv2.rectangle(pixels.copy(), np.int32([*(center - 2 * radius), 4 * radius, 4 * radius]), (90, 90, 90), -1)


@pytest.fixture
def track_ball(shots):
    graph = make_graph(shots, ("ball_detector", "ball_tracker"))
    return lambda image: graph.process_input(image)[-1]


@pytest.fixture
def scene(shots):
    """A camera image, and the center and the radius of the ball in it."""
    _, (rendered_frame, *_) = shots
    return make_camera_image(rendered_frame), *compute_true_circle(rendered_frame)


def test_tracker_keeps_one_track_with_consistent_covariance_during_fast_kick(shots, track_ball, rng):
    simulation, _ = shots
    for rendered_frame in render_kick(simulation, 8.0, rng):
        percepts, (center, _) = track_ball(make_camera_image(rendered_frame)), compute_true_circle(rendered_frame)
        assert percepts.track_id == 1
        (u, v, _, _), (var_u, _, var_v, _) = percepts.in_image[0], percepts.pixel_covariances[0]
        assert (np.square((u, v) - center) / (var_u, var_v)).sum() < 14


def test_tracker_keeps_track_id_without_reporting_during_occlusion(scene, track_ball):
    image, center, radius = scene
    sequence = [image.image] * 3 + [occlude_ball(image.image, center, radius)] * 10 + [image.image]
    track_ids = [
        track_ball(CameraImage(step * PERIOD_NS, "camera", pixels, image.geometry)).track_id
        for step, pixels in enumerate(sequence)
    ]
    assert track_ids == [1] * 3 + [0] * 10 + [1]


def test_tracker_has_separate_track_for_each_camera(scene, track_ball):
    image, (u, v), _ = scene
    pixels_by_camera = {"top": image.image, "bottom": image.image[:, ::-1].copy()}
    percepts = [
        track_ball(CameraImage(step * PERIOD_NS, camera, pixels, image.geometry))
        for step in range(6)
        for camera, pixels in pixels_by_camera.items()
    ]
    assert [each.track_id for each in percepts] == [1, 2] * 6
    *_, top, bottom = percepts
    assert compute_planar_distance(top.in_image[0], (u, v)) < 2
    assert compute_planar_distance(bottom.in_image[0], (639 - u, v)) < 2


def test_tracker_switches_from_distractor_to_ball(shots, scene):
    graph, (image, center, radius) = make_graph(shots, ["ball_tracker"]), scene
    distractor = [100, 400, 20, 0.6]
    for step, circles in enumerate([[distractor]] * 3 + [[[*center, radius, 0.99], distractor]]):
        graph.process_input(CameraImage(step * PERIOD_NS, "camera", image.image))
        [percepts] = graph.process_input(BallCandidates(step * PERIOD_NS, "camera", np.array(circles, float)))
    assert compute_planar_distance(percepts.in_image[0], center) < 3


def test_tracker_reports_airborne_ball_without_ground_position(scene, track_ball):
    image, center, radius = scene
    ball_patch = cv2.getRectSubPix(image.image, (round(4 * radius),) * 2, tuple(center))
    pixels = np.full_like(image.image, (50, 110, 45))
    pixels[:100, 200:300] = cv2.resize(ball_patch, (100, 100))
    percepts = track_ball(CameraImage(0, "camera", pixels, image.geometry))
    assert compute_planar_distance(percepts.in_image[0], (249.5, 49.5)) < 5
    assert len(percepts.on_ground) == 0


def test_paper_preset_supplies_values_that_explicit_values_override():
    defaults = BallTrackerParams().model_dump()
    assert all(defaults[name] != value for name, value in PAPER_PRESET.items())
    overrides = {"preset": "paper", "compensate_camera_motion": True}
    params = validate_parameters(BallTrackerParams, overrides, "robot.yaml")
    assert params.model_dump() == defaults | PAPER_PRESET | overrides


@pytest.mark.parametrize("is_enabled", [True, False])
def test_tracker_reports_candidate_only_with_use_detector_candidates(shots, is_enabled):
    graph = make_graph(shots, ["ball_tracker"], BallTrackerParams(use_detector_candidates=is_enabled))
    graph.process_input(CameraImage(0, "camera", np.zeros((120, 160), np.uint8)))
    [percepts] = graph.process_input(BallCandidates(0, "camera", np.array([[80, 60, 10, 0.9]])))
    assert len(percepts.in_image) == is_enabled


@pytest.mark.parametrize("is_enabled", [True, False])
def test_prediction_adds_image_motion_only_with_compensate_camera_motion(scene, rng, is_enabled):
    no_noise = {"position_sd_radii_per_sqrt_s": 0, "velocity_sd_radii_per_s_per_sqrt_s": 0}
    tracker, (image, _, _) = make_camera_tracker(rng, compensate_camera_motion=is_enabled, **no_noise), scene
    tracker.predict(CameraImage(0, "camera", image.image))
    tracker.particle_filter.particles = np.array([[300.0, 200, 20, 400, -200, 100]])
    tracker.predict(CameraImage(100_000_000, "camera", np.roll(image.image, 24, axis=1)))
    [center] = tracker.particle_filter.particles[:, CENTER]
    assert center == pytest.approx([300 + 40 + 24 * is_enabled, 200 - 20], abs=6)  # The shift's resolution is 13 px.


def test_prediction_adds_noise_with_occlusion_timeout_of_zero(rng):
    tracker = make_camera_tracker(rng, occlusion_timeout_s=0)
    tracker.particle_filter.particles = np.tile([80.0, 60, 20, 0, 0, 0], (100, 1))
    tracker.predict(CameraImage(PERIOD_NS, "camera", np.zeros((120, 160), np.uint8)))
    assert tracker.particle_filter.particles[:, U].std() > 2


@pytest.mark.parametrize("inject_at_prediction", [True, False])
@pytest.mark.parametrize("resample_when_occluded", [True, False])
def test_injection_and_resampling_follow_parameters_during_occlusion(rng, inject_at_prediction, resample_when_occluded):
    tracker = make_camera_tracker(
        rng, inject_at_prediction=inject_at_prediction, resample_when_occluded=resample_when_occluded
    )
    tracker.track.update(0, np.array([[80, 60, 10, 0.9]]))
    noise_image = CameraImage(0, "camera", rng.integers(0, 256, (120, 160), np.uint8))
    size_prior = BallSizePrior(120, np.array([[20.0, 40]] * 2))  # Excludes half of the particles around the track.
    assert len(tracker.step(noise_image, NO_CIRCLES, size_prior)) == 0
    particles = tracker.particle_filter.particles
    assert (np.abs(particles[:, CENTER] - (80, 60)).max() < 10) == inject_at_prediction
    assert (len(np.unique(particles, axis=0)) < len(particles)) == resample_when_occluded


def test_camera_motion_estimator_measures_image_shift(scene):
    estimator, (image, _, _) = CameraMotionEstimator(), scene
    estimator.update(CameraImage(0, "", image.image[20:460, 60:620].copy()))
    shift_px = estimator.update(CameraImage(1, "", image.image[30:470, 10:570].copy()))
    assert shift_px == pytest.approx((50, -10), abs=6)


def test_roundness_is_higher_for_bright_or_dark_disc_than_for_stripe():
    gray = np.full((60, 180), 120, np.uint8)
    cv2.circle(gray, (30, 30), 15, 220, -1)
    cv2.circle(gray, (90, 30), 15, 30, -1)
    gray[:, 135:165] = 220
    bright, dark, stripe = compute_roundness(gray, np.array([[30.0, 30, 15], [90, 30, 15], [150, 30, 15]]))
    assert min(bright, dark) > stripe + 0.4
