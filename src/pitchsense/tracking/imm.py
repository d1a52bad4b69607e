"""One track's filter: an interacting multiple model (IMM) estimator over the state (x, y, vx, vy).

It follows Bar-Shalom, Li and Kirubarajan, "Estimation with Applications to Tracking and Navigation" (2001). Each mode j
of motion_models has a mean x_j, a covariance P_j and a probability u_j, and p_ij is the switching probability.

    mixing       c_j = sum_i p_ij u_i,  w_ij = p_ij u_i / c_j
                 x0_j = sum_i w_ij x_i,  P0_j = sum_i w_ij (P_i + (x_i - x0_j) (x_i - x0_j)^T)
    prediction   x_j = F_j x0_j,  P_j = F_j P0_j F_j^T + Q_j,  u_j = c_j
    update       S_j = H P_j H^T + R,  K = P_j H^T S_j^-1,  x_j += K (z - H x_j),  P_j -= K H P_j
                 u_j is proportional to u_j N(z; H x_j, S_j)

It departs from the book in two ways. Steps vary in length, so p_ij comes from switching rates r_ij as
(delta_ij + t r_ij) / (1 + t sum_k r_ik). And a detection may be late: then H = [I, -F[0, 1] I] retrodicts over its age,
and Q[0, 0] over that age is added to R. That neglects the correlation of this noise with the state.

A track's `noise_scale` multiplies Q and the rates out of the stationary mode. Likelihoods and mode probabilities have
lower bounds.
"""

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.geometry.gaussian2d import (
    POINT_COV_XY,
    POINT_VAR_X,
    POINT_VAR_Y,
    POINT_X,
    POINT_Y,
    compute_gated_density,
)
from pitchsense.tracking.motion_models import (
    CROSS_NOISE,
    POSITION_NOISE,
    SWITCHING_RATES,
    VELOCITY_DECAY_S,
    VELOCITY_GAIN_S,
    VELOCITY_NOISE,
    VELOCITY_RETENTION,
    VELOCITY_VARIANCE,
)
from pitchsense.tracking.track_state import (
    AXIS_COUNT,
    CONSTANT_VELOCITY,
    FILTER_SIZE,
    HISTORY,
    MANEUVER,
    MODE_COUNT,
    MODE_PROBABILITY,
    MODE_SIZE,
    STATE_SIZE,
    STATIONARY,
    VX,
    VY,
    X,
    Y,
    get_covariance_index,
)
from pitchsense.types.detections import AGE_S

_INITIAL_MODE_PROBABILITIES = 0.45, 0.45, 0.1
_MAX_INITIAL_VARIANCE_RATIO = 9  # A new track's velocity has at most three times the constant-velocity deviation.
_MIN_PROBABILITY = 1e-9  # Keeps every mode recoverable, and the mixing weights defined.
_MIN_LIKELIHOOD_PER_M2 = 1e-9  # Keeps the mode probabilities defined outside every mode's gate.
_UPDATE_GATE = 100.0  # The squared Mahalanobis distance beyond which a mode's likelihood is taken as zero.

type Innovation = tuple[float, float, float, float, float]  # dx, dy, then S as var_x, cov_xy and var_y.


@kernel("void(f8[::1], f8[::1], f8[:, ::1])")
def initialize_track(track: Float64Array, detection: Float64Array, models: Float64Array) -> None:
    """Start every mode at `detection` with zero velocity, and clear the attributes."""
    for column in range(HISTORY):
        track[column] = 0.0
    age_s, max_variance = detection[AGE_S], _MAX_INITIAL_VARIANCE_RATIO * models[CONSTANT_VELOCITY, VELOCITY_VARIANCE]
    for mode in range(MODE_COUNT):
        offset, velocity_variance = mode * MODE_SIZE, min(models[mode, VELOCITY_VARIANCE], max_variance)
        # Ballistic at first and diffusive later: the two asymptotes of an integrated Ornstein-Uhlenbeck process.
        motion_variance = velocity_variance * age_s * min(age_s, 2 * models[mode, VELOCITY_DECAY_S])
        track[offset + X], track[offset + Y] = detection[POINT_X], detection[POINT_Y]
        track[offset + MODE_PROBABILITY] = _INITIAL_MODE_PROBABILITIES[mode]
        track[get_covariance_index(offset, X, X)] = detection[POINT_VAR_X] + motion_variance
        track[get_covariance_index(offset, Y, Y)] = detection[POINT_VAR_Y] + motion_variance
        track[get_covariance_index(offset, X, Y)] = track[get_covariance_index(offset, Y, X)] = detection[POINT_COV_XY]
        track[get_covariance_index(offset, VX, VX)] = track[get_covariance_index(offset, VY, VY)] = velocity_variance


@inline_kernel
def _match_moments(
    track: Float64Array, weights: tuple[float, float, float], result: Float64Array, result_offset: int
) -> None:
    """Write the mean and covariance of the modes, under `weights` that sum to one, as a block of `result`."""
    for row in range(STATE_SIZE):
        result[result_offset + row] = 0.0
        for mode in range(MODE_COUNT):
            result[result_offset + row] += weights[mode] * track[mode * MODE_SIZE + row]
    for row in range(STATE_SIZE):
        for column in range(row + 1):
            element = 0.0
            for mode in range(MODE_COUNT):
                offset = mode * MODE_SIZE
                row_deviation = track[offset + row] - result[result_offset + row]
                spread_of_means = row_deviation * (track[offset + column] - result[result_offset + column])
                element += weights[mode] * (track[get_covariance_index(offset, row, column)] + spread_of_means)
            result[get_covariance_index(result_offset, row, column)] = element
            result[get_covariance_index(result_offset, column, row)] = element


@kernel("void(f8[::1], f8[::1])")
def combine_modes(track: Float64Array, estimate: Float64Array) -> None:
    """Write the track as one Gaussian into `estimate`, which has the layout of a mode's block."""
    probabilities = (
        track[STATIONARY * MODE_SIZE + MODE_PROBABILITY],
        track[CONSTANT_VELOCITY * MODE_SIZE + MODE_PROBABILITY],
        track[MANEUVER * MODE_SIZE + MODE_PROBABILITY],
    )
    _match_moments(track, probabilities, estimate, 0)


@inline_kernel
def _compute_joint_mode_probability(
    track: Float64Array, models: Float64Array, source: int, target: int, elapsed_s: float, noise_scale: float
) -> float:
    """Return p_ij u_i: the probability of having been in mode `source`, and now being in `target`."""
    time_s, total_rate = elapsed_s * (noise_scale if source == STATIONARY else 1.0), 0.0
    for mode in range(MODE_COUNT):
        total_rate += models[source, SWITCHING_RATES + mode]
    numerator = 1.0 if source == target else time_s * models[source, SWITCHING_RATES + target]
    return float(numerator / (1 + time_s * total_rate) * track[source * MODE_SIZE + MODE_PROBABILITY])


@inline_kernel
def _mix_modes(
    track: Float64Array, models: Float64Array, elapsed_s: float, noise_scale: float, workspace: Float64Array
) -> None:
    for mode in range(MODE_COUNT):
        stationary = _compute_joint_mode_probability(track, models, STATIONARY, mode, elapsed_s, noise_scale)
        moving = _compute_joint_mode_probability(track, models, CONSTANT_VELOCITY, mode, elapsed_s, noise_scale)
        maneuvering = _compute_joint_mode_probability(track, models, MANEUVER, mode, elapsed_s, noise_scale)
        total = stationary + moving + maneuvering
        _match_moments(track, (stationary / total, moving / total, maneuvering / total), workspace, mode * MODE_SIZE)
        workspace[mode * MODE_SIZE + MODE_PROBABILITY] = total
    for column in range(FILTER_SIZE):
        track[column] = workspace[column]


@inline_kernel
def _apply_transition(
    track: Float64Array, position_index: int, velocity_index: int, gain_s: float, retention: float
) -> None:
    """Multiply one (position, velocity) pair by F."""
    track[position_index] += gain_s * track[velocity_index]
    track[velocity_index] *= retention


@kernel("void(f8[::1], f8[:, ::1], f8[:, ::1], f8, f8, f8[::1])")
def predict(
    track: Float64Array,
    models: Float64Array,
    transitions: Float64Array,
    elapsed_s: float,
    noise_scale: float,
    workspace: Float64Array,
) -> None:
    """Mix and predict in place. `noise_scale` multiplies Q, and the rate of leaving the stationary mode."""
    _mix_modes(track, models, elapsed_s, noise_scale, workspace)
    for mode in range(MODE_COUNT):
        offset = mode * MODE_SIZE
        gain_s, retention = transitions[mode, VELOCITY_GAIN_S], transitions[mode, VELOCITY_RETENTION]
        for axis in range(AXIS_COUNT):  # F x and F P.
            _apply_transition(track, offset + axis, offset + VX + axis, gain_s, retention)
            for column in range(STATE_SIZE):
                position_index = get_covariance_index(offset, axis, column)
                _apply_transition(
                    track, position_index, get_covariance_index(offset, VX + axis, column), gain_s, retention
                )
        for axis in range(AXIS_COUNT):  # (F P) F^T.
            for row in range(STATE_SIZE):
                position_index = get_covariance_index(offset, row, axis)
                _apply_transition(
                    track, position_index, get_covariance_index(offset, row, VX + axis), gain_s, retention
                )
        for axis in range(AXIS_COUNT):
            track[get_covariance_index(offset, axis, axis)] += transitions[mode, POSITION_NOISE] * noise_scale
            track[get_covariance_index(offset, axis, VX + axis)] += transitions[mode, CROSS_NOISE] * noise_scale
            track[get_covariance_index(offset, VX + axis, axis)] += transitions[mode, CROSS_NOISE] * noise_scale
            track[get_covariance_index(offset, VX + axis, VX + axis)] += transitions[mode, VELOCITY_NOISE] * noise_scale


@inline_kernel
def _compute_cross_covariance(track: Float64Array, offset: int, row: int, axis: int, gain_s: float) -> float:
    """Return (P H^T)[row, axis], for H = [I, -gain_s I]."""
    position_term = track[get_covariance_index(offset, row, axis)]
    return float(position_term - gain_s * track[get_covariance_index(offset, row, VX + axis)])


@inline_kernel
def _add_projected_covariance(
    noise: float, track: Float64Array, offset: int, row: int, axis: int, gain_s: float
) -> float:
    """Return noise + (H P H^T)[row, axis]."""
    position_term = _compute_cross_covariance(track, offset, row, axis, gain_s)
    return noise + position_term - gain_s * _compute_cross_covariance(track, offset, VX + row, axis, gain_s)


@inline_kernel
def _compute_innovation(
    track: Float64Array, mode: int, detection: Float64Array, age_transitions: Float64Array
) -> Innovation:
    offset = mode * MODE_SIZE
    gain_s, motion_variance = age_transitions[mode, VELOCITY_GAIN_S], age_transitions[mode, POSITION_NOISE]
    return (
        detection[POINT_X] - track[offset + X] + gain_s * track[offset + VX],
        detection[POINT_Y] - track[offset + Y] + gain_s * track[offset + VY],
        _add_projected_covariance(detection[POINT_VAR_X] + motion_variance, track, offset, X, X, gain_s),
        _add_projected_covariance(detection[POINT_COV_XY], track, offset, X, Y, gain_s),
        _add_projected_covariance(detection[POINT_VAR_Y] + motion_variance, track, offset, Y, Y, gain_s),
    )


@kernel("f8(f8[::1], f8[::1], f8[:, ::1], f8)")
def compute_likelihood(
    track: Float64Array, detection: Float64Array, age_transitions: Float64Array, gate: float
) -> float:
    """Return sum_j u_j N(z; H x_j, S_j) over the modes within `gate`. `age_transitions` span the detection's age."""
    density = 0.0
    for mode in range(MODE_COUNT):
        innovation = _compute_innovation(track, mode, detection, age_transitions)
        density += track[mode * MODE_SIZE + MODE_PROBABILITY] * compute_gated_density(innovation, gate)
    return density


@kernel("void(f8[::1], f8[::1], f8[:, ::1])")
def update(track: Float64Array, detection: Float64Array, age_transitions: Float64Array) -> None:
    """Update each mode and its probability in place. `age_transitions` span the detection's age."""
    cross_covariance, total_probability = np.empty((STATE_SIZE, AXIS_COUNT)), 0.0
    for mode in range(MODE_COUNT):
        offset, gain_s = mode * MODE_SIZE, age_transitions[mode, VELOCITY_GAIN_S]
        innovation = _compute_innovation(track, mode, detection, age_transitions)
        dx, dy, var_x, cov_xy, var_y = innovation
        track[offset + MODE_PROBABILITY] *= compute_gated_density(innovation, _UPDATE_GATE) + _MIN_LIKELIHOOD_PER_M2
        total_probability += track[offset + MODE_PROBABILITY]
        inverse_determinant = 1 / (var_x * var_y - cov_xy * cov_xy)
        for row in range(STATE_SIZE):
            for axis in range(AXIS_COUNT):
                cross_covariance[row, axis] = _compute_cross_covariance(track, offset, row, axis, gain_s)
        for row in range(STATE_SIZE):
            gain_x = (cross_covariance[row, X] * var_y - cross_covariance[row, Y] * cov_xy) * inverse_determinant
            gain_y = (cross_covariance[row, Y] * var_x - cross_covariance[row, X] * cov_xy) * inverse_determinant
            track[offset + row] += gain_x * dx + gain_y * dy
            for column in range(row + 1):  # From one triangle, so that rounding cannot make P asymmetric.
                index = get_covariance_index(offset, row, column)
                track[index] -= gain_x * cross_covariance[column, X] + gain_y * cross_covariance[column, Y]
                track[get_covariance_index(offset, column, row)] = track[index]
    for mode in range(MODE_COUNT):
        index = mode * MODE_SIZE + MODE_PROBABILITY
        track[index] = max(track[index] / total_probability, _MIN_PROBABILITY)
