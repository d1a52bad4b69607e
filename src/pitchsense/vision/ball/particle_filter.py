"""The condensation algorithm (a bootstrap particle filter) for one ball in the image.

It follows Treptow, Masselli and Zell, "Real-Time Object Tracking for Soccer-Robots without Color Information" (2003),
section 3, which applies the algorithm of Isard and Blake with a boosted classifier as the measurement model.

    state        x = (p, p'), where p = (u, v, r) is the center and the radius in px, and p' its velocity in px/s
                 relative to the scene
    dynamics     p' += sd_velocity r sqrt(t) n
                 p  += p' t + sd_position r sqrt(t) n + (c_u, c_v, 0)
                 for the time step t, the global image shift c, and an independent n ~ N(0, 1) for each component
    injection    new particles restore the count N after resampling
    weights      w_i = C(x_i) exp(g R(x_i)) if the classifier accepts x_i, otherwise C(x_i), for the classifier weight C
                 and the roundness R of particle_weights, and g = `roundness_gain`
    estimate     sum_i w_i p_i / sum_i w_i over the particles in the top fraction by weight
    resampling   systematic, of N (1 - injection fraction) particles, in every image

The noise variances are proportional to t, so the spread after a time T does not depend on the frame rate, except for
the error of the semi-implicit Euler step: a factor of about 1 + 1.5 t / T on the position variance due to the velocity.

Departures from the paper, which `preset: paper` removes:
- Particles are shifted by the camera's motion c.
- Weights include roundness.
- New particles start at the detector's candidates, or else at the tracked ball's prediction, and only otherwise
  uniformly over the image. Their weights have no importance correction.
- While the ball is occluded the particles are not resampled, so that the occluder does not attract them.
- The filter is skipped while the detector has one confident ball, or has none and there is no track. It then restarts
  from the track's state.

Departures in both presets:
- The noise scales with the radius and the time step; the paper gives no values.
- C is 1 plus the margin above the classifier's threshold, not the weighted sum of the weak classifiers itself.
- New particles replace a fraction of the resampled set; the paper reinitializes those of the lowest weight.
- The estimate excludes particles a radius or more from the best one in u or v, which lie on another object.
- There is no estimate unless the classifier accepts the best particle. The tracker stage then verifies the track's
  prediction instead, if the model has a verifier.
- The tracker stage reports the estimate only if it passes the model's verifier, if there is one, and a threshold.
"""

import math

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.jit import kernel
from pitchsense.common.resampling import resample_systematic
from pitchsense.types.sensors import CameraImage
from pitchsense.vision.ball.model import BallModel
from pitchsense.vision.ball.particle_weights import MIN_ACCEPTED_WEIGHT, compute_classifier_weights, compute_roundness
from pitchsense.vision.ball.scale_pyramid import MIN_LEVEL_DIAMETER_PX
from pitchsense.vision.ball.size_prior import BallSizePrior
from pitchsense.vision.ball.tracker_parameters import BallTrackerParams
from pitchsense.vision.common.boxes import CIRCLE_GEOMETRY

# The state vector. It begins like a circle, so the functions of particle_weights accept particles.
U, V, RADIUS, U_VELOCITY, V_VELOCITY, RADIUS_VELOCITY, STATE_SIZE = range(7)
CENTER, CIRCLE, CENTER_VELOCITY = slice(RADIUS), slice(U_VELOCITY), slice(U_VELOCITY, RADIUS_VELOCITY)

# Chosen by hand.
_INJECTION_SD_RADII = 0.15, 0.15, 0.05, 8.0, 8.0, 0.0  # For each state component; per second for the velocities.
_DEFAULT_DIAMETER_RANGE_PX = MIN_LEVEL_DIAMETER_PX, 10 * MIN_LEVEL_DIAMETER_PX  # Of new particles, without a prior.
_MIN_RADIUS_PX = MIN_LEVEL_DIAMETER_PX / 3  # Somewhat below the smallest ball that the cascade detects.


class BallParticleFilter:
    """The particle set of one camera.

    For each image, call `predict`, `inject_particles`, `compute_weights` and `compute_estimate`, then either
    `resample_particles` or `discard_injected_particles`.
    """

    def __init__(self, params: BallTrackerParams, model: BallModel, rng: np.random.Generator) -> None:
        self._params, self._model, self._rng = params, model, rng
        self._survivor_count = round(params.particles * (1 - params.injection_fraction))
        self.particles = np.empty((0, STATE_SIZE))

    def predict(self, elapsed_s: float, shift_px: Float64Array) -> None:
        """Apply the dynamics for a time step of `elapsed_s`, in which the whole image moved by `shift_px`."""
        if not len(self.particles):
            return
        params, sqrt_elapsed = self._params, math.sqrt(elapsed_s)
        position_sd = params.position_sd_radii_per_sqrt_s * sqrt_elapsed
        velocity_sd = params.velocity_sd_radii_per_s_per_sqrt_s * sqrt_elapsed
        size_sd = params.size_sd_radii_per_sqrt_s * sqrt_elapsed
        sd_radii = position_sd, position_sd, size_sd, velocity_sd, velocity_sd, size_sd
        _propagate_states(
            self.particles, self._rng.standard_normal(self.particles.shape), sd_radii, shift_px, elapsed_s
        )

    def inject_particles(
        self,
        image: CameraImage,
        candidates: Float64Array,
        predicted_state: Float64Array | None,
        size_prior: BallSizePrior | None,
    ) -> None:
        """Restore the particle count: around the circles `candidates`, or else `predicted_state`, or else uniformly."""
        count = self._params.particles - len(self.particles)
        injected = np.zeros((count, STATE_SIZE))
        if len(candidates):
            injected[:, CIRCLE] = candidates[np.arange(count) % len(candidates), CIRCLE_GEOMETRY]
        elif predicted_state is not None:
            injected[:] = predicted_state
        else:
            injected[:, CIRCLE] = self._sample_uniform_circles(count, image, size_prior)
        _propagate_states(injected, self._rng.standard_normal(injected.shape), _INJECTION_SD_RADII, np.zeros(2), 0.0)
        self.particles = np.concatenate((self.particles, injected))

    def _sample_uniform_circles(self, count: int, image: CameraImage, size_prior: BallSizePrior | None) -> Float64Array:
        """Return rows of u, v and radius: uniform over the image, and log-uniform over the plausible diameters."""
        height, width = image.grey.shape
        u, v, alpha = self._rng.uniform((0, 0, 0), (width, height, 1), (count, 3)).T
        min_px, max_px = size_prior.interpolate_limits(v / height) if size_prior else _DEFAULT_DIAMETER_RANGE_PX
        return np.column_stack((u, v, np.maximum(min_px, 1) ** (1 - alpha) * np.maximum(max_px, 1) ** alpha / 2))

    def compute_weights(self, image: CameraImage, size_prior: BallSizePrior | None) -> Float64Array:
        """Return the unnormalized weight of each particle."""
        particles, params = self.particles, self._params
        is_plausible = size_prior.is_size_plausible(particles) if size_prior else np.ones(len(particles), bool)
        weights = compute_classifier_weights(self._model, image, particles, is_plausible, params.rejected_weight_factor)
        if params.roundness_gain:
            accepted = np.flatnonzero(weights >= MIN_ACCEPTED_WEIGHT)
            weights[accepted] *= self._compute_roundness_factors(image, particles[accepted])
        return weights

    def _compute_roundness_factors(self, image: CameraImage, particles: Float64Array) -> Float64Array:
        return np.exp(self._params.roundness_gain * compute_roundness(image.grey, particles))

    def compute_estimate(self, image: CameraImage, weights: Float64Array) -> tuple[float, float, float, float] | None:
        """Return u, v, radius and the best particle's cascade margin H - r; None if no particle is accepted."""
        best = int(weights.argmax())
        if weights[best] < MIN_ACCEPTED_WEIGHT:
            return None
        excluded_count = min(round(len(weights) * (1 - self._params.estimate_top_fraction)), len(weights) - 1)
        min_weight = np.partition(weights, excluded_count)[excluded_count]
        classifier_weight = weights[best] / self._compute_roundness_factors(image, self.particles[[best]]).item()
        return *_compute_local_mean(self.particles, weights, best, min_weight), classifier_weight - MIN_ACCEPTED_WEIGHT

    def resample_particles(self, weights: Float64Array) -> None:
        """Draw the particles that survive to the next image, in proportion to `weights`."""
        self.particles = self.particles[resample_systematic(weights, self._survivor_count, self._rng)]

    def clear_particles(self) -> None:
        self.particles = self.particles[:0]

    def discard_injected_particles(self) -> None:
        """Keep the survivors of the last resampling, and ignore this image's weights."""
        self.particles = self.particles[: self._survivor_count]


@kernel("UniTuple(f8, 3)(f8[:, ::1], f8[::1], i8, f8)")
def _compute_local_mean(
    particles: Float64Array, weights: Float64Array, best: int, min_weight: float
) -> tuple[float, float, float]:
    """Return the weighted mean circle of the particles of at least `min_weight` within one radius of `best`."""
    sum_u = sum_v = sum_radius = total_weight = 0.0
    for i in range(len(particles)):
        distance = max(abs(particles[i, U] - particles[best, U]), abs(particles[i, V] - particles[best, V]))
        if weights[i] >= min_weight and distance < particles[best, RADIUS]:
            sum_u += weights[i] * particles[i, U]
            sum_v += weights[i] * particles[i, V]
            sum_radius += weights[i] * particles[i, RADIUS]
            total_weight += weights[i]
    return sum_u / total_weight, sum_v / total_weight, sum_radius / total_weight


@kernel("void(f8[:, ::1], f8[:, ::1], UniTuple(f8, 6), f8[::1], f8)")
def _propagate_states(
    particles: Float64Array, noise: Float64Array, sd_radii: tuple[float, ...], shift_px: Float64Array, elapsed_s: float
) -> None:
    """Apply the dynamics in place. `noise` is standard normal; `sd_radii` has each component's deviation per step."""
    for i in range(len(particles)):
        radius = particles[i, RADIUS]
        for position in range(U_VELOCITY):
            velocity = U_VELOCITY + position
            particles[i, velocity] += noise[i, velocity] * sd_radii[velocity] * radius
            displacement = particles[i, velocity] * elapsed_s + noise[i, position] * sd_radii[position] * radius
            particles[i, position] += displacement
        particles[i, U] += shift_px[U]
        particles[i, V] += shift_px[V]
        particles[i, RADIUS] = max(particles[i, RADIUS], _MIN_RADIUS_PX)
