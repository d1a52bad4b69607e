"""Operations on mixtures of Gaussians, against their definitions."""

import numpy as np
import pytest
from filterpy import kalman

from pitchsense.localization.calibration_prior import apply_narrow_priors
from pitchsense.localization.gaussian import Gaussian, merge_gaussians
from pitchsense.localization.gaussian_sum import GaussianSum
from pitchsense.localization.particle_set import ParticleSet
from pitchsense.localization.state_vector import FIRST_CAMERA, TURN_SCALE, get_camera_offset

STATE_SIZE = get_camera_offset(1)


def sample_gaussian(rng, scale=0.01):
    root = rng.normal(0, scale, (STATE_SIZE, STATE_SIZE))
    return Gaussian(rng.normal(0, 3 * scale, STATE_SIZE), root @ root.T)


def compute_moments(components, weights):
    mean = np.average([each.mean for each in components], 0, weights)
    second_moment = np.average([each.covariance + np.outer(each.mean, each.mean) for each in components], 0, weights)
    return mean, second_moment - np.outer(mean, mean)


def make_particle_set(field, poses, weights, max_count=10):
    particles = ParticleSet(field, max_count)
    particles.add_particles([Gaussian(np.array(pose, float), np.eye(3)) for pose in poses], np.log(weights))
    return particles


def test_merge_gaussians_matches_mixture_moments(rng):
    components, weights = [sample_gaussian(rng) for _ in range(3)], np.array([3.0, 2.0, 1.0])
    merged, (mean, covariance) = merge_gaussians(components, weights), compute_moments(components, weights)
    assert (merged.mean, merged.covariance) == (pytest.approx(mean), pytest.approx(covariance))


def test_split_preserves_mean_and_covariance_on_fine_grid(rng):
    mixture = GaussianSum(state := sample_gaussian(rng, 0.002))
    mixture.split_components(FIRST_CAMERA, np.linspace(-6, 6, 41), 0.4)
    assert mixture.compute_dominant_mode().mean == pytest.approx(state.mean)
    assert mixture.compute_dominant_mode().covariance == pytest.approx(state.covariance, abs=1e-10)


def test_narrow_prior_yields_moments_of_both_posteriors(rng):
    state, index, wide_variance, narrow_variance = sample_gaussian(rng), TURN_SCALE, 0.01, 1e-4
    state.mean[index] = 0.1
    noise = 1 / (1 / narrow_variance - 1 / wide_variance)
    narrow_posterior = Gaussian(*kalman.update(state.mean, state.covariance, 0.0, noise, np.eye(STATE_SIZE)[[index]]))
    values = np.linspace(-1, 1, 20_001)
    posterior, narrow_prior, wide_prior = (
        np.exp(-np.square(values - mean) / variance / 2) / np.sqrt(variance)
        for mean, variance in ((0.1, state.covariance[index, index]), (0, narrow_variance), (0, wide_variance))
    )
    bayes_factor = np.average(narrow_prior / wide_prior, weights=posterior)
    mean, covariance = compute_moments([narrow_posterior, state], [bayes_factor, 0.1])
    wide_variances = np.full(STATE_SIZE, wide_variance)
    narrow_variances = np.where(np.arange(STATE_SIZE) == index, narrow_variance, wide_variances)
    apply_narrow_priors(state.mean, state.covariance, np.zeros(STATE_SIZE), narrow_variances, wide_variances)
    assert (state.mean, state.covariance) == (pytest.approx(mean), pytest.approx(covariance))


def test_mode_weight_sums_particles_and_mirror_images(field):
    poses = [(3, 0, 0), (1, 1, 0), (1.2, 1, 0), (-1, -1.2, np.pi)]
    representatives, weights = make_particle_set(field, poses, [0.4, 0.3, 0.2, 0.1]).compute_modes()
    assert [state.pose for state in representatives] == [poses[1], poses[0]]
    assert weights == pytest.approx([0.6, 0.4])


@pytest.mark.parametrize(("max_count", "expected_indices"), [(10, [1, 0]), (1, [1])])
def test_prune_removes_duplicate_negligible_and_excess_particles(field, max_count, expected_indices):
    poses = [(3, 0, 0), (1, 1, 0), (1.1, 1, 0), (2, 2, 0)]
    particles = make_particle_set(field, poses, [0.1, 0.5, 0.4, 1e-10], max_count)
    particles.prune_particles()
    assert [state.pose for state in particles.states] == [poses[index] for index in expected_indices]
