"""The measurement update: an iterated extended Kalman filter (IEKF) with soft data association.

It updates the image state z (see state_vector) from its prior N(z0, P0). The measurement model is implicit:
geometry.measurement_model takes measurement j to a point m_j(z) in the field frame, with the Jacobian J_j and the noise
R_j, and that point must lie on its map feature. One iteration, at the linearization point z_i with the covariance C_i:

    association   W_j = R_j + J_j C_i J_j^T gives the likelihood ratios L_jk of data_association
                  b_j = max_k L_jk / (1 + sum_k L_jk)         the probability that the best match is correct
    noise         R'_j = (R_j + a_i W_j) / b_j                a_i is the annealing factor, zero in the end
    update        from (z, P) = (z0, P0), for each scalar residual r along a direction n, with H = n^T J_j:
                  v = -r - H (z - z_i),  s = H P H^T + n^T R'_j n,  K = P H^T / s
                  z += K v,  P -= K H P
    next          z_i+1 = z,  C_i+1 = P

A line point gives one residual, along the line's normal. A landmark gives two, along directions with independent
errors. Each iteration is a Gauss-Newton step towards the maximum a posteriori state (Bell and Cathey, "The iterated
Kalman filter update as a Gauss-Newton method", 1993). The log likelihood ratio of the image against clutter is
Laplace's approximation, with e_j the factor by which m_j scales lengths or areas:

    -(z_i - z0)^T P0^-1 (z_i - z0) / 2  +  sum_j log(1 + e_j sum_k L_jk)  +  log(det P / det P0) / 2

Departures from the textbook IEKF:
- The association is repeated in every iteration, and the number of iterations is fixed.
- multi_start refines several initial guesses z_1, and uses the result with the highest likelihood ratio.
- J_j is evaluated at the matched map position, not at the measured one. Otherwise the fit would gain by tilting the
  camera until the noise looked small, and a robot that faces a single line would drift steadily.
- A line point's noise is angular, so its r is multiplied by k and its n^T R' n by k^4, where k is the slant range of
  the matched point over that of the measured one.
- On a field with lines, _LANDMARK_INFLATION J C J^T is added to a landmark's R'.
- P is transported along with the position, as in an invariant EKF: see `transport_covariance`.
- Line points that no others support are down-weighted or skipped, and a result with few inliers may be rejected.
"""

import math

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.common.linear_algebra import compute_whitening
from pitchsense.geometry.field_of_view import FOV_HEIGHT
from pitchsense.geometry.gaussian2d import (
    POINT_COV_XY,
    POINT_SIZE,
    POINT_VAR_X,
    POINT_VAR_Y,
    POINT_X,
    POINT_Y,
    rotate_vector,
)
from pitchsense.geometry.measurement_model import (
    HEADING,
    X,
    Y,
    add_state_covariance,
    compute_camera_pose,
    fill_jacobian,
    fill_points_in_field,
)
from pitchsense.localization.data_association import (
    MAP_SEGMENTS,
    MAP_SIZE_RAMPS,
    MAP_TYPE,
    MATCH_BEST_RATIO,
    MATCH_FEATURE,
    MATCH_RESIDUAL,
    MATCH_SIZE,
    MATCH_TOTAL_RATIO,
    MATCH_X,
    MATCH_Y,
    RAMP_END,
    RAMP_START,
    FieldMap,
    associate_measurements,
)
from pitchsense.localization.measurements import LINE_POINT, MEASUREMENT_CLASS, compute_cosine, compute_ray
from pitchsense.localization.state_vector import IMAGE_LENGTH_ERROR, IMAGE_STATE_SIZE, POSITION_SIZE

# All chosen by hand.
_MIN_ASSOCIATION_PROBABILITY = 0.01  # A measurement with a lower b_j is skipped.
# A junction is often misclassified, and its lines already carry its information. So, on a field with lines, this
# multiple of J C J^T is added to a landmark's noise.
_LANDMARK_INFLATION = 10.0
# A line point's support is the number of points that match its line, or 1 if their rays are all within 0.08 rad of its
# own. Below full support, it is skipped if the variance of W along the normal exceeds that of R by this ratio.
_MAX_BLOB_COSINE, _FULL_SUPPORT, _MAX_UNSUPPORTED_VARIANCE_RATIO = math.cos(0.08), 3, 4.0
_ISOLATED_POINT_INFLATION = 10.0  # With a support of 1 or less, this multiple of W is added to its noise.
_MAX_SQUARED_RESIDUAL = 9.0  # Normalized. Limits an outlier's effect on the noise estimate of innovation_monitor.

# The inlier count, the log likelihood ratio, and the line points' sum of squared normalized residuals with its degrees
# of freedom.
type FitStatistics = tuple[float, float, float, float]


@kernel("void(f8[:, ::1], f8, f8)")
def transport_covariance(covariance: Float64Array, dx: float, dy: float) -> None:
    """Set P = A P A^T in place, for a mean whose position moves by (dx, dy). A is I, plus [-dy, dx] under HEADING.

    A is the adjoint of that translation in SE(2), as in the invariant EKF (Barrau and Bonnabel, 2017): an uncertain
    rotation about a point of the field remains one about that point. Without it, a robot that sees only the centre
    circle would gain spurious information on its bearing from the centre, which is unobservable.
    """
    for column in range(len(covariance)):
        covariance[X, column] -= dy * covariance[HEADING, column]
        covariance[Y, column] += dx * covariance[HEADING, column]
    for row in range(len(covariance)):
        covariance[row, X] -= dy * covariance[row, HEADING]
        covariance[row, Y] += dx * covariance[row, HEADING]


@kernel("f8(f8[::1], f8[:, ::1], f8[::1], f8[:, ::1], UniTuple(f8, 4), f8[::1])")
def _apply_scalar_update(
    mean: Float64Array,
    covariance: Float64Array,
    linearization_point: Float64Array,
    jacobian: Float64Array,
    constraint: tuple[float, ...],
    cross_covariance: Float64Array,
) -> float:
    """Apply one scalar Kalman update in place, and return half the log of the factor by which det P changes.

    `constraint` is (n_x, n_y, r, n^T R' n). `cross_covariance` is a workspace for P H^T.
    """
    nx, ny, residual, noise_variance = constraint
    innovation, innovation_variance = -residual, noise_variance
    for column in range(IMAGE_STATE_SIZE):
        cross_covariance[column] = 0.0
    for row in range(IMAGE_STATE_SIZE):
        h = nx * jacobian[X, row] + ny * jacobian[Y, row]
        innovation -= h * (mean[row] - linearization_point[row])
        for column in range(IMAGE_STATE_SIZE):
            cross_covariance[column] += covariance[row, column] * h
    for row in range(IMAGE_STATE_SIZE):
        innovation_variance += (nx * jacobian[X, row] + ny * jacobian[Y, row]) * cross_covariance[row]
    inverse_variance = 1 / innovation_variance
    for row in range(IMAGE_STATE_SIZE):
        mean[row] += cross_covariance[row] * innovation * inverse_variance
        for column in range(IMAGE_STATE_SIZE):
            covariance[row, column] -= cross_covariance[row] * cross_covariance[column] * inverse_variance
    return math.log(noise_variance * inverse_variance) / 2


@inline_kernel
def _project_variance(points: Float64Array, row: int, nx: float, ny: float) -> float:
    """Return the variance of `points[row]` along the unit vector (nx, ny)."""
    var_x, cov_xy, var_y = points[row, POINT_VAR_X], points[row, POINT_COV_XY], points[row, POINT_VAR_Y]
    return float(nx * nx * var_x + 2 * nx * ny * cov_xy + ny * ny * var_y)


@inline_kernel
def _compute_determinant(points: Float64Array, row: int) -> float:
    return float(points[row, POINT_VAR_X] * points[row, POINT_VAR_Y] - points[row, POINT_COV_XY] ** 2)


@inline_kernel
def _count_line_support(
    field_of_view: Float64Array, measurements: Float64Array, matches: Float64Array, row: int
) -> int:
    """Return the number of points that match the line of measurement `row`, or 1 if they form a blob in the image."""
    ray, count, has_extent = compute_ray(measurements, row, field_of_view), 0, False
    for other in range(len(measurements)):
        if (
            measurements[other, MEASUREMENT_CLASS] <= LINE_POINT
            and matches[other, MATCH_FEATURE] == matches[row, MATCH_FEATURE]
            and matches[other, MATCH_BEST_RATIO] > 1
        ):
            if not has_extent:
                has_extent = compute_cosine(ray, compute_ray(measurements, other, field_of_view)) < _MAX_BLOB_COSINE
            count += 1
    return count if has_extent else 1


@inline_kernel
def compute_squared_mahalanobis(state: Float64Array, mean: Float64Array, covariance: Float64Array) -> float:
    whitening, total = compute_whitening(covariance), 0.0
    for row in range(IMAGE_STATE_SIZE):
        whitened = 0.0
        for column in range(row + 1):
            whitened += whitening[row, column] * (state[column] - mean[column])
        total += whitened * whitened
    return total


@kernel(f"void({MAP_TYPE}, f8[::1], f8[:, ::1], f8[::1], f8[:, ::1], f8[:, ::1], f8[:, ::1], f8[:, :, ::1])")
def project_measurements(
    field_map: FieldMap,
    field_of_view: Float64Array,
    measurements: Float64Array,
    linearization_point: Float64Array,
    linearization_covariance: Float64Array,
    field_points: Float64Array,
    map_points: Float64Array,
    jacobians: Float64Array,
) -> None:
    """Fill the last three arrays for the measurements.

    `field_points` are on the true field, with the noise R. `map_points` are m: moved onto the configured map by the
    size errors, with the covariance W. `jacobians` are J.
    """
    fill_points_in_field(linearization_point, field_of_view, measurements, field_points, jacobians)
    ramps = field_map[MAP_SIZE_RAMPS]
    for row in range(len(measurements)):
        for column in range(POINT_SIZE):
            map_points[row, column] = field_points[row, column]
        for axis in range(POSITION_SIZE):
            coordinate, start, end = field_points[row, axis], ramps[axis, RAMP_START], ramps[axis, RAMP_END]
            weight = math.copysign(min(max((abs(coordinate) - start) / (end - start), 0.0), 1.0), coordinate)
            size_error_index = IMAGE_LENGTH_ERROR + axis
            map_points[row, axis] += weight * linearization_point[size_error_index]
            jacobians[row, axis, size_error_index], jacobians[row, 1 - axis, size_error_index] = weight, 0.0
    add_state_covariance(jacobians, linearization_covariance, map_points)


@kernel(f"UniTuple(f8, 4)({MAP_TYPE}, f8[::1], f8[:, ::1], f8[::1], f8[:, ::1], f8, f8[::1], f8[:, ::1])")
def run_iteration(
    field_map: FieldMap,
    field_of_view: Float64Array,
    measurements: Float64Array,
    linearization_point: Float64Array,
    linearization_covariance: Float64Array,
    annealing_factor: float,
    mean: Float64Array,
    covariance: Float64Array,
) -> FitStatistics:
    """Associate the measurements at (z_i, C_i), and update `mean` and `covariance` in place from (z0, P0)."""
    count = len(measurements)
    field_points, map_points = np.empty((count, POINT_SIZE)), np.empty((count, POINT_SIZE))
    jacobians = np.empty((count, POSITION_SIZE, IMAGE_STATE_SIZE))
    matches, workspace = np.empty((count, MATCH_SIZE)), np.empty(IMAGE_STATE_SIZE)
    project_measurements(
        field_map,
        field_of_view,
        measurements,
        linearization_point,
        linearization_covariance,
        field_points,
        map_points,
        jacobians,
    )
    associate_measurements(field_map, measurements, map_points, linearization_point[HEADING], matches)

    transport_covariance(covariance, linearization_point[X] - mean[X], linearization_point[Y] - mean[Y])
    log_ratio = -compute_squared_mahalanobis(linearization_point, mean, covariance) / 2
    inlier_count = squared_residual_sum = degrees_of_freedom = 0.0
    camera_pose, height = compute_camera_pose(linearization_point, field_of_view), field_of_view[FOV_HEIGHT]
    camera_x, camera_y, _, _ = camera_pose
    cos, sin = math.cos(linearization_point[HEADING]), math.sin(linearization_point[HEADING])
    for row in range(count):
        is_landmark = measurements[row, MEASUREMENT_CLASS] > LINE_POINT
        match_x, match_y, total_ratio = matches[row, MATCH_X], matches[row, MATCH_Y], matches[row, MATCH_TOTAL_RATIO]
        probability = matches[row, MATCH_BEST_RATIO] / (1 + total_ratio)
        inlier_count += total_ratio > 1

        # e_j. Clutter is uniform in the measured coordinates, so a state that shrinks all ranges must not gain by it.
        if is_landmark or matches[row, MATCH_FEATURE] < 0:
            scale = math.sqrt(_compute_determinant(field_points, row) / _compute_determinant(measurements, row))
        else:
            robot_nx, robot_ny = rotate_vector(cos, -sin, match_x, match_y)
            measured_variance = _project_variance(measurements, row, robot_nx, robot_ny)
            scale = math.sqrt(_project_variance(field_points, row, match_x, match_y) / measured_variance)
        log_ratio += math.log(1 + scale * total_ratio)
        if probability < _MIN_ASSOCIATION_PROBABILITY:
            continue

        # R'_j.
        var_x = (field_points[row, POINT_VAR_X] + annealing_factor * map_points[row, POINT_VAR_X]) / probability
        cov_xy = (field_points[row, POINT_COV_XY] + annealing_factor * map_points[row, POINT_COV_XY]) / probability
        var_y = (field_points[row, POINT_VAR_Y] + annealing_factor * map_points[row, POINT_VAR_Y]) / probability
        x, y, jacobian = field_points[row, POINT_X], field_points[row, POINT_Y], jacobians[row]

        if is_landmark:
            fill_jacobian(linearization_point, height, camera_pose, x - match_x, y - match_y, jacobian)
            if len(field_map[MAP_SEGMENTS]):
                var_x += _LANDMARK_INFLATION * (map_points[row, POINT_VAR_X] - field_points[row, POINT_VAR_X])
                cov_xy += _LANDMARK_INFLATION * (map_points[row, POINT_COV_XY] - field_points[row, POINT_COV_XY])
                var_y += _LANDMARK_INFLATION * (map_points[row, POINT_VAR_Y] - field_points[row, POINT_VAR_Y])
            slope = cov_xy / var_x  # The LDL^T factorization of R': x and y - slope x have independent errors.
            constraint = (1.0, 0.0, match_x, var_x)
            log_ratio += _apply_scalar_update(mean, covariance, linearization_point, jacobian, constraint, workspace)
            constraint = (-slope, 1.0, match_y - slope * match_x, var_y - slope * cov_xy)
            log_ratio += _apply_scalar_update(mean, covariance, linearization_point, jacobian, constraint, workspace)
            continue

        # The foot is the point of the line that is nearest in Mahalanobis distance: m - R' n r / (n^T R' n).
        nx, ny, residual = match_x, match_y, matches[row, MATCH_RESIDUAL]
        shift_x, shift_y = var_x * nx + cov_xy * ny, cov_xy * nx + var_y * ny
        variance = nx * shift_x + ny * shift_y
        foot_x, foot_y = x - shift_x * residual / variance, y - shift_y * residual / variance
        fill_jacobian(linearization_point, height, camera_pose, foot_x, foot_y, jacobian)
        # The noise is in the ray's angle, and range goes as 1 / angle: rescale the residual and variance to the foot.
        squared_foot_range = (foot_x - camera_x) ** 2 + (foot_y - camera_y) ** 2 + height**2
        squared_range_ratio = squared_foot_range / ((x - camera_x) ** 2 + (y - camera_y) ** 2 + height**2)
        residual, variance = residual * math.sqrt(squared_range_ratio), variance * squared_range_ratio**2
        # A blob or a pair of points may be clutter, and is skipped unless the state already predicts its line. Clutter
        # occurs only within the detection range, so it would pull a line beyond that range nearer with every image.
        support = _count_line_support(field_of_view, measurements, matches, row)
        total_variance = _project_variance(map_points, row, nx, ny)
        point_variance = _project_variance(field_points, row, nx, ny)
        if support < _FULL_SUPPORT and total_variance > _MAX_UNSUPPORTED_VARIANCE_RATIO * point_variance:
            continue
        if support <= 1:
            variance += _ISOLATED_POINT_INFLATION * total_variance
        else:
            noise_variance = variance * probability
            squared_residual_sum += probability * min(residual * residual / noise_variance, _MAX_SQUARED_RESIDUAL)
            degrees_of_freedom += probability * max(2 - total_variance / point_variance, 0.0)  # 1 - leverage.
        constraint = (nx, ny, residual, variance)
        log_ratio += _apply_scalar_update(mean, covariance, linearization_point, jacobian, constraint, workspace)
    transport_covariance(covariance, mean[X] - linearization_point[X], mean[Y] - linearization_point[Y])
    return inlier_count, log_ratio, squared_residual_sum, degrees_of_freedom
