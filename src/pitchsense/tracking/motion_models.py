"""The three motion models of the IMM filter, and the rates at which an object switches between them.

Along each axis, velocity is an Ornstein-Uhlenbeck process with time constant T and stationary variance s, and position
also diffuses with intensity q. With a = 1 - exp(-t / T), the exact discretization over t seconds is

    F = [[1, T a], [0, 1 - a]]
    Q = [[s T (2 t - T a (2 + a)) + q t, s T a^2], [s T a^2, s a (2 - a)]]

The modes differ in T and s. For a ball they are at rest, rolling with friction, and just kicked.
"""

import math

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.jit import kernel
from pitchsense.common.parameters import Params, declare_number
from pitchsense.tracking.track_state import MODE_COUNT

# The columns of a model table, which has a row for each mode. SWITCHING_RATES is the first of one for each target mode.
VELOCITY_DECAY_S, VELOCITY_VARIANCE, POSITION_DIFFUSION, SWITCHING_RATES = range(4)
# The columns of a transition table, likewise: F[0, 1], F[1, 1], Q[0, 0], Q[0, 1] and Q[1, 1].
VELOCITY_GAIN_S, VELOCITY_RETENTION, POSITION_NOISE, CROSS_NOISE, VELOCITY_NOISE, TRANSITION_SIZE = range(6)

_MANEUVER_DURATION_S = 0.2  # The mean time in that mode: a few frames.
# In the stationary mode, velocity decays with a time constant of 50 ms to a standard deviation of 1 mm/s.
_STATIONARY_DECAY_S, _STATIONARY_VELOCITY_VARIANCE = 0.05, 1e-6


class MotionParams(Params):
    speed_sd_mps: float = declare_number(
        0.12, 0.005, 10, "Deviation of the velocity along each axis, at constant velocity."
    )
    velocity_decay_s: float = declare_number(4.0, 0.05, 60, "Time constant of the velocity's decay, as by friction.")
    maneuver_sd_mps: float = declare_number(
        0.15, 0.005, 20, "Deviation of the velocity change in a maneuver, such as a kick."
    )
    maneuver_rate_per_s: float = declare_number(0.1, 0.001, 10, "Rate at which maneuvers start.")
    mean_stationary_time_s: float = declare_number(
        8.0, 0.1, 600, "Mean time for which an object is stationary before it starts to move."
    )
    mean_moving_time_s: float = declare_number(10.0, 0.1, 600, "Mean time for which an object moves before it stops.")
    position_diffusion_m2ps: float = declare_number(
        0.0002, 1e-7, 1, "Position variance gained in a second, in every mode."
    )

    def build_model_table(self) -> Float64Array:
        # Velocity variance grows at 2 s / T, so this adds maneuver_sd_mps squared over a maneuver's duration.
        maneuver_variance = self.maneuver_sd_mps**2 * self.velocity_decay_s / (2 * _MANEUVER_DURATION_S)
        dynamics = (
            (_STATIONARY_DECAY_S, _STATIONARY_VELOCITY_VARIANCE, self.position_diffusion_m2ps),
            (self.velocity_decay_s, self.speed_sd_mps**2, self.position_diffusion_m2ps),
            (self.velocity_decay_s, maneuver_variance, self.position_diffusion_m2ps),
        )
        switching_rates = (
            (0, 1 / self.mean_stationary_time_s, self.maneuver_rate_per_s),
            (1 / self.mean_moving_time_s, 0, self.maneuver_rate_per_s),
            (0, 1 / _MANEUVER_DURATION_S, 0),
        )
        return np.hstack((dynamics, switching_rates))


@kernel("void(f8[:, ::1], f8, f8[:, ::1])")
def fill_transitions(models: Float64Array, elapsed_s: float, transitions: Float64Array) -> None:
    """Fill the transition table for a step of `elapsed_s`."""
    for mode in range(MODE_COUNT):
        decay_s, variance = models[mode, VELOCITY_DECAY_S], models[mode, VELOCITY_VARIANCE]
        decay = -math.expm1(-elapsed_s / decay_s)
        integrated_variance = variance * decay_s * (2 * elapsed_s - decay_s * decay * (2 + decay))
        transitions[mode, VELOCITY_GAIN_S] = decay_s * decay
        transitions[mode, VELOCITY_RETENTION] = 1 - decay
        transitions[mode, POSITION_NOISE] = integrated_variance + models[mode, POSITION_DIFFUSION] * elapsed_s
        transitions[mode, CROSS_NOISE] = variance * decay_s * decay * decay
        transitions[mode, VELOCITY_NOISE] = variance * decay * (2 - decay)
