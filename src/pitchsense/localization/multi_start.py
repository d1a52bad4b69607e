"""The outer loop of the iterated update: it runs ekf_update's iterations from several initial guesses z_1.

The result with the highest likelihood ratio is used, unless a minority of inliers would move the state far. The symbols
are those of ekf_update.
"""

import math

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.geometry.gaussian2d import (
    POINT_SIZE,
)
from pitchsense.geometry.measurement_model import (
    HEADING,
    PITCH,
    POSE_SIZE,
    ROLL,
)
from pitchsense.localization.data_association import (
    MAP_SEGMENTS,
    MAP_TYPE,
    MATCH_SIZE,
    MATCH_TOTAL_RATIO,
    FieldMap,
    associate_measurements,
)
from pitchsense.localization.ekf_update import (
    FitStatistics,
    compute_squared_mahalanobis,
    project_measurements,
    run_iteration,
)
from pitchsense.localization.state_vector import IMAGE_STATE_SIZE, POSITION_SIZE

# All chosen by hand.
# a_i. Early iterations take short steps, so that one wrong match cannot move z to where the correct ones are gated out.
_ANNEALING_FACTORS = (2.0, 1.0, 0.5, 0.2, 0.0)
_MAX_SQUARED_STEP_WITHOUT_MAJORITY = 6.0  # The squared Mahalanobis distance from z0 that a minority may cause.

# The initial guesses, as offsets from z0 in prior standard deviations of X, Y, HEADING, PITCH and ROLL. The local ones
# are z0 itself, then a pair of opposite offsets in each of pitch, heading, roll and twice the pitch. They are tried in
# order until the inlier ratio suffices. The global ones are a fixed random sample, of which the best few are refined.
_GUESS_SIZE, _GUESS_OFFSET_SD = ROLL + 1, 1.3
_LOCAL_DIRECTIONS = np.eye(_GUESS_SIZE)[[PITCH, HEADING, ROLL, PITCH]] * [[1], [1], [1], [2]]
_LOCAL_OFFSETS = np.insert(np.kron(_LOCAL_DIRECTIONS, [[_GUESS_OFFSET_SD], [-_GUESS_OFFSET_SD]]), 0, 0, axis=0)
_GLOBAL_SAMPLE_COUNT, _REFINED_GLOBAL_GUESS_COUNT = 400, 10
_GLOBAL_OFFSET_SDS = (*[_GUESS_OFFSET_SD] * POSE_SIZE, 1, 0)
_GLOBAL_OFFSETS = np.random.default_rng(0).normal(size=(_GLOBAL_SAMPLE_COUNT, _GUESS_SIZE)) * _GLOBAL_OFFSET_SDS
_GUESS_OFFSETS = np.concatenate((_LOCAL_OFFSETS, _GLOBAL_OFFSETS))
LOCAL_GUESS_COUNT = len(_LOCAL_OFFSETS)
_SUFFICIENT_INLIER_RATIO = 0.75
# An offset guess covers a part of the prior: C_1 is P0 over the first divisor. For a global guess, the pose's standard
# deviations are also divided by the second.
_GUESS_VARIANCE_DIVISOR, _GLOBAL_POSE_SD_DIVISOR = 4, 2


@inline_kernel
def _copy_gaussian(
    mean: Float64Array, covariance: Float64Array, target_mean: Float64Array, target_covariance: Float64Array
) -> None:
    for row in range(len(target_mean)):
        target_mean[row] = mean[row]
        for column in range(len(target_mean)):
            target_covariance[row, column] = covariance[row, column]


@kernel("void(i8, f8[::1], f8[:, ::1], f8[::1], f8[:, ::1])")
def _make_initial_guess(
    guess_index: int,
    mean: Float64Array,
    covariance: Float64Array,
    guess_mean: Float64Array,
    guess_covariance: Float64Array,
) -> None:
    """Write (z_1, C_1) for a row of _GUESS_OFFSETS. An offset in one state also moves those correlated with it."""
    _copy_gaussian(mean, covariance, guess_mean, guess_covariance)
    pose_divisor = _GLOBAL_POSE_SD_DIVISOR if guess_index >= LOCAL_GUESS_COUNT else 1
    for row in range(IMAGE_STATE_SIZE if guess_index else 0):
        for axis in range(_GUESS_SIZE):
            offset_sd = _GUESS_OFFSETS[guess_index, axis]
            guess_mean[row] += offset_sd * covariance[row, axis] / math.sqrt(covariance[axis, axis])
        for column in range(IMAGE_STATE_SIZE):
            guess_covariance[row, column] /= _GUESS_VARIANCE_DIVISOR * (pose_divisor if row < POSE_SIZE else 1)
            guess_covariance[row, column] /= pose_divisor if column < POSE_SIZE else 1


@kernel(f"void({MAP_TYPE}, f8[::1], f8[:, ::1], f8[::1], f8[:, ::1], f8[::1])")
def _score_global_guesses(
    field_map: FieldMap,
    field_of_view: Float64Array,
    measurements: Float64Array,
    mean: Float64Array,
    covariance: Float64Array,
    scores: Float64Array,
) -> None:
    """Fill `scores` with sum_j log(1 + sum_k L_jk) at each global guess, without refining it."""
    count = len(measurements)
    guess_mean, guess_covariance = np.empty(IMAGE_STATE_SIZE), np.empty((IMAGE_STATE_SIZE, IMAGE_STATE_SIZE))
    field_points, map_points = np.empty((count, POINT_SIZE)), np.empty((count, POINT_SIZE))
    jacobians, matches = np.empty((count, POSITION_SIZE, IMAGE_STATE_SIZE)), np.empty((count, MATCH_SIZE))
    for guess_index in range(LOCAL_GUESS_COUNT, len(_GUESS_OFFSETS)):
        _make_initial_guess(guess_index, mean, covariance, guess_mean, guess_covariance)
        project_measurements(
            field_map, field_of_view, measurements, guess_mean, guess_covariance, field_points, map_points, jacobians
        )
        associate_measurements(field_map, measurements, map_points, guess_mean[HEADING], matches)
        scores[guess_index] = 0.0
        for row in range(count):
            scores[guess_index] += math.log(1 + matches[row, MATCH_TOTAL_RATIO])


@kernel(f"UniTuple(f8, 4)({MAP_TYPE}, f8[::1], f8[:, ::1], i8, b1, f8[::1], f8[:, ::1])")
def update_image_state(
    field_map: FieldMap,
    field_of_view: Float64Array,
    measurements: Float64Array,
    local_guess_count: int,
    use_global_guesses: bool,
    mean: Float64Array,
    covariance: Float64Array,
) -> FitStatistics:
    """Replace the prior `mean` and `covariance` by the posterior, unless the result is rejected.

    It tries up to `local_guess_count` local initial guesses; with `use_global_guesses`, all those and the best global.
    """
    size = IMAGE_STATE_SIZE
    previous_mean, previous_covariance = np.empty(size), np.empty((size, size))
    iterate_mean, iterate_covariance = np.empty(size), np.empty((size, size))
    best_mean, best_covariance = np.empty(size), np.empty((size, size))
    best_log_ratio, best_inlier_count = -math.inf, 0.0
    _copy_gaussian(mean, covariance, best_mean, best_covariance)
    scores = np.zeros(len(_GUESS_OFFSETS) if use_global_guesses else 0)
    if use_global_guesses:
        _score_global_guesses(field_map, field_of_view, measurements, mean, covariance, scores)
    for attempt in range(local_guess_count + _REFINED_GLOBAL_GUESS_COUNT * use_global_guesses):
        guess_index = attempt if attempt < local_guess_count else int(scores.argmax())
        if use_global_guesses:
            scores[guess_index] = -1.0  # Below every score, so that it is not selected again.
        _make_initial_guess(guess_index, mean, covariance, iterate_mean, iterate_covariance)
        inlier_count, log_ratio = 0.0, 0.0
        for annealing_factor in _ANNEALING_FACTORS:
            _copy_gaussian(iterate_mean, iterate_covariance, previous_mean, previous_covariance)
            _copy_gaussian(mean, covariance, iterate_mean, iterate_covariance)
            inlier_count, log_ratio, _, _ = run_iteration(
                field_map,
                field_of_view,
                measurements,
                previous_mean,
                previous_covariance,
                annealing_factor,
                iterate_mean,
                iterate_covariance,
            )
        if log_ratio > best_log_ratio:
            best_log_ratio, best_inlier_count = log_ratio, inlier_count
            _copy_gaussian(iterate_mean, iterate_covariance, best_mean, best_covariance)
            if inlier_count >= _SUFFICIENT_INLIER_RATIO * len(measurements) and not use_global_guesses:
                break
    # A few coincidental matches must neither collapse a wide prior nor move a narrow one far.
    is_large_step = (
        len(field_map[MAP_SEGMENTS]) > 0
        and compute_squared_mahalanobis(best_mean, mean, covariance) > _MAX_SQUARED_STEP_WITHOUT_MAJORITY
    )
    if best_inlier_count <= len(measurements) / 2 and (use_global_guesses or is_large_step):
        return best_inlier_count, best_log_ratio, 0.0, 0.0
    return run_iteration(field_map, field_of_view, measurements, best_mean, best_covariance, 0.0, mean, covariance)
