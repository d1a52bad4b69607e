"""The condensation tracker's dynamics, injection, weights, estimate and resampling against their definitions."""

import numpy as np
import pytest
from helpers import make_camera_image

from pitchsense.common.resampling import resample_systematic
from pitchsense.tools.simulation.rendering.labels import compute_ball_label
from pitchsense.types.sensors import CameraImage
from pitchsense.vision.ball.model import load_ball_model
from pitchsense.vision.ball.particle_filter import CENTER, CIRCLE, RADIUS, STATE_SIZE, U_VELOCITY, BallParticleFilter, U
from pitchsense.vision.ball.particle_weights import compute_roundness
from pitchsense.vision.ball.size_prior import BallSizePrior
from pitchsense.vision.ball.tracker_parameters import BallTrackerParams

NO_NOISE = {"position_sd_radii_per_sqrt_s": 0, "velocity_sd_radii_per_s_per_sqrt_s": 0, "size_sd_radii_per_sqrt_s": 0}
NO_SHIFT, NO_CIRCLES = np.zeros(2), np.empty((0, 4))
RADIUS_PX = 50
STATIONARY_STATE = 300, 200, RADIUS_PX, 0, 0, 0
BLANK_IMAGE = CameraImage(0, "camera", np.zeros((480, 640), np.uint8))


@pytest.fixture(scope="module")
def model():
    return load_ball_model("default")


@pytest.fixture
def make_filter(model, rng):
    def make_particle_filter(states=(), **parameters):
        particle_filter = BallParticleFilter(BallTrackerParams(**parameters), model, rng)
        particle_filter.particles = np.array(states, float).reshape(-1, STATE_SIZE)
        return particle_filter

    return make_particle_filter


def test_predict_adds_velocity_and_image_shift(make_filter):
    particle_filter = make_filter([300, 200, 20, 400, -200, 100], **NO_NOISE)
    particle_filter.predict(0.1, np.array([24.0, -3.0]))
    [state] = particle_filter.particles
    assert state == pytest.approx([300 + 40 + 24, 200 - 20 - 3, 30, 400, -200, 100])


@pytest.mark.parametrize("rate_hz", [15, 30, 120])
@pytest.mark.parametrize(
    ("parameter", "component", "expected_sd_radii"),
    [
        ("position_sd_radii_per_sqrt_s", U, 0.1),
        ("velocity_sd_radii_per_s_per_sqrt_s", U_VELOCITY, 0.1),
        ("velocity_sd_radii_per_s_per_sqrt_s", U, 0.1 * np.sqrt(1 / 3)),  # An integrated random walk.
        ("size_sd_radii_per_sqrt_s", RADIUS, 0.1 * np.sqrt(1 + 1 / 3)),  # The sum of both.
    ],
)
def test_spread_after_one_second_is_independent_of_frame_rate(
    make_filter, rate_hz, parameter, component, expected_sd_radii
):
    particle_filter = make_filter([STATIONARY_STATE] * 2000, **NO_NOISE | {parameter: 0.1})
    for _ in range(rate_hz):
        particle_filter.predict(1 / rate_hz, NO_SHIFT)
    # The tolerance covers sampling, and the Euler error of 5% at 15 Hz. Noise per step would give a factor of 2.8.
    assert particle_filter.particles[:, component].std() == pytest.approx(expected_sd_radii * RADIUS_PX, rel=0.1)


def test_default_noise_has_documented_deviations_at_30_hz(make_filter):
    particle_filter = make_filter([STATIONARY_STATE] * 20_000)
    particle_filter.predict(1 / 30, NO_SHIFT)
    position_sd_radii = np.hypot(0.2, 3 / 30)
    expected_sd_radii = [position_sd_radii, position_sd_radii, 0.05, 3, 3, 0.05]
    assert particle_filter.particles.std(axis=0) / RADIUS_PX == pytest.approx(expected_sd_radii, rel=0.02)


def test_injection_prefers_candidates_to_predicted_state(make_filter):
    for candidates, expected_circle in ((np.array([[100, 50, 10, 0.9]]), (100, 50, 10)), (NO_CIRCLES, (300, 200, 50))):
        particle_filter = make_filter()
        particle_filter.inject_particles(BLANK_IMAGE, candidates, np.array(STATIONARY_STATE), None)
        assert len(particle_filter.particles) == 450
        assert particle_filter.particles[:, CIRCLE].mean(axis=0) == pytest.approx(expected_circle, rel=0.02)


def test_injection_is_uniform_in_position_and_log_size_without_candidates_or_prediction(make_filter):
    particle_filter = make_filter(particles=4000)
    particle_filter.inject_particles(BLANK_IMAGE, NO_CIRCLES, None, BallSizePrior(480, np.array([[10.0, 160]] * 2)))
    quartiles = np.percentile(particle_filter.particles[:, CIRCLE], (25, 50, 75), axis=0)
    assert quartiles == pytest.approx(np.array([(160, 120, 10), (320, 240, 20), (480, 360, 40)]), rel=0.1)


def test_weights_include_roundness_only_for_accepted_particles(shots, make_filter, rng):
    _, (rendered_frame, *_) = shots
    image, ((left, top, width, height), _) = make_camera_image(rendered_frame), compute_ball_label(rendered_frame)
    particles = rng.normal([left + width / 2, top + height / 2, width / 2, 0, 0, 0], width / 8, (100, STATE_SIZE))
    weights, classifier_weights = (
        make_filter(particles, roundness_gain=gain).compute_weights(image, None) for gain in (6, 0)
    )
    is_accepted = classifier_weights >= 1
    assert 0 < is_accepted.sum() < len(particles)
    assert classifier_weights[~is_accepted].max() <= BallTrackerParams().rejected_weight_factor
    assert weights == pytest.approx(
        classifier_weights * np.exp(6 * is_accepted * compute_roundness(image.grey, particles))
    )
    too_small = BallSizePrior(len(image.image), np.array([[1.0, 2.0]] * 2))
    assert make_filter(particles).compute_weights(image, too_small).max() < 1e-6


def test_estimate_is_weighted_mean_of_top_particles_near_best_one(make_filter):
    circles = [(100, 100, 10), (104, 96, 14), (300, 100, 10), (96, 100, 10), (97, 100, 10)]
    particle_filter = make_filter(np.pad(circles, ((0, 0), (0, 3))), estimate_top_fraction=0.6)
    assert particle_filter.compute_estimate(BLANK_IMAGE, np.array([6, 2, 5, 1.5, 1])) == pytest.approx((101, 99, 11, 5))
    assert particle_filter.compute_estimate(BLANK_IMAGE, np.full(5, 0.99)) is None


def test_resampling_follows_weights_and_reserves_injection_fraction(make_filter):
    particle_filter = make_filter([(u, 0, 10, 0, 0, 0) for u in range(3)], particles=100, injection_fraction=0.2)
    particle_filter.resample_particles(np.array([3.0, 0.0, 1.0]))
    assert particle_filter.particles[:, CENTER].tolist() == [[0, 0]] * 60 + [[2, 0]] * 20


def test_systematic_resampling_draws_each_index_in_proportion_to_within_one(rng):
    for _ in range(50):
        weights = rng.exponential(size=20) * (rng.random(20) < 0.7)
        counts = np.bincount(resample_systematic(weights, 100, rng), minlength=20)
        assert np.abs(counts - 100 * weights / weights.sum()).max() < 1


def test_estimate_score_is_cascade_margin_without_roundness(shots, make_filter):
    _, (rendered_frame, *_) = shots
    image, ((left, top, width, height), _) = make_camera_image(rendered_frame), compute_ball_label(rendered_frame)
    state = left + width / 2, top + height / 2, width / 2, 0, 0, 0
    filters = [make_filter([state], roundness_gain=gain) for gain in (6, 0)]
    with_roundness, without_roundness = (f.compute_estimate(image, f.compute_weights(image, None)) for f in filters)
    assert with_roundness is not None
    assert with_roundness == pytest.approx(without_roundness)


def test_weights_stay_positive_with_zero_rejected_weight_factor(make_filter):
    weights = make_filter([STATIONARY_STATE] * 3, rejected_weight_factor=0).compute_weights(BLANK_IMAGE, None)
    assert 0 < weights.min() <= weights.max() < 1e-6
