"""Robust bundle adjustment of a camera's mount correction, the odometry biases, and the pose of each image.

State
    mount       roll, pitch and yaw (the rotation M), and a height offset dh
    odometry    forward, lateral and turn scale errors s_x, s_y, s_t; heading drift per metre k; sideslip angle b
    each image  the robot's pose (x, y, theta); a jitter rotation J about the robot's axes; a height jitter j_h

For the reported robot_from_camera (R, t), the camera has the rotation Rz(theta) J R M in the field frame, and the
position Rz(theta) t + (x, y, dh + j_h).

Residuals, each divided by its standard deviation
    line pixel  the angle e of line_association. A distance on the ground would reward a lower camera, which shrinks
                every distance. Tukey's biweight has the cutoff c, and the deviation is 2 max(1.48 median |e|, c / 10).
    jitter      the rotation vector of J, and j_h.
    odometry    for the measured step (u, v, w) of length l, and the step (u', v', w') between the estimated poses:
                u' - u - s_x u + b v,   v' - v - s_y v - b u,   w' - w - s_t w - k l.
                The deviation is sigma sqrt(l) for the first two, and sigma sqrt(|w| + l / 2) for the third.
    heading     theta minus the given heading, modulo a quarter turn, until the robot first moves.
    prior       the mount minus its initial value, and the odometry biases.
Jitter and odometry residuals have Student's t weights, so that a stumble or a wrong pose has little effect.

The solver is Gauss-Newton with iteratively reweighted least squares, as in Triggs and others, "Bundle Adjustment: A
Modern Synthesis" (2000). With the weighted residuals r and their Jacobian A, the prior x0 and its information matrix L,
and a diagonal damping D:

    x -= (A^T A + L + D)^-1 (A^T r + L (x - x0))

It departs from the usual form in three ways. The landmarks are the known field lines, and are not estimated. Pixels are
associated again in each of a fixed number of iterations, with a shrinking cutoff c. And the last iterations also do
variance component estimation: for the n residuals r_g of each noise source g, and C = (A^T A + L + D)^-1,

    sigma_g *= sqrt((n0 + r_g^T r_g) / (n0 + n - trace(A_g C A_g^T)))
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.spatial.transform import Rotation

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.geometry.camera_mount import compute_optical_rotation
from pitchsense.geometry.field_model import Field
from pitchsense.geometry.pose2 import Pose2
from pitchsense.tools.calibration.camera_mount.columns import (
    MOUNT_ANGLES,
    MOUNT_HEIGHT,
    MOUNT_SIZE,
    TRANSLATION,
    XY,
    XYZ,
    X,
    Y,
    Z,
)
from pitchsense.tools.calibration.camera_mount.line_association import MIN_DEPRESSION_SINE, NO_LINE, associate_lines
from pitchsense.tools.calibration.camera_mount.observations import LineObservation, compute_mean_height_m

type _NoiseSource = Literal["rotation_jitter", "height_jitter", "odometry"]

# The state is the mount, then s_x, s_y, s_t, k and b, then one block for each image.
_ODOMETRY_BIAS_COUNT = 5
_SHARED_SIZE = MOUNT_SIZE + _ODOMETRY_BIAS_COUNT
_MOUNT, _ODOMETRY_BIASES, _SIDESLIP = slice(MOUNT_SIZE), slice(MOUNT_SIZE, _SHARED_SIZE), _SHARED_SIZE - 1
_POSE_X, _POSE_Y, _HEADING, _JITTER_X, _JITTER_Y, _JITTER_Z, _HEIGHT_JITTER, _BLOCK_SIZE = range(8)
_POSITION, _POSE, _ROTATION_JITTER = slice(_HEADING), slice(_JITTER_X), slice(_JITTER_X, _HEIGHT_JITTER)
_JITTER_SOURCES: dict[int, _NoiseSource] = {
    _JITTER_X: "rotation_jitter",
    _JITTER_Y: "rotation_jitter",
    _JITTER_Z: "rotation_jitter",
    _HEIGHT_JITTER: "height_jitter",
}

_SD_PER_MEDIAN_DEVIATION = 1.48  # Of a Gaussian: 1 / Phi^-1(3 / 4).
_FIXED_SD = 1e-7  # A prior this narrow holds a variable constant.
_FINITE_DIFFERENCE_RAD = 1e-6

# The remaining constants were chosen by hand.
_CUTOFFS_PX = (30, 30, 20, 14, 10, 7, 5, 4, 4, 4, 4, 4)  # c, for each iteration.
_HEIGHT_DAMPING_ITERATIONS = 5  # While c is large, a lower camera would gain inliers.
_HEIGHT_DAMPING_SD_FRACTION = 0.003  # Of the camera's height.
_POSE_DAMPING = 0.1  # Keeps the pose of an image without lines or odometry determined.
_FIRST_VARIANCE_ITERATION = 7
_MIN_INLIERS_PER_LINE = 4  # In one image. Fewer are taken to be clutter.
_PIXEL_SD_INFLATION = 2.0  # The errors of neighboring pixels are correlated.
_SUPPORT_SCALE_PX = 2
_MIN_CAMERA_HEIGHT_M = 0.01
_ANGLE_PRIOR_SD_RAD, _HEIGHT_PRIOR_SD_FRACTION, _ODOMETRY_BIAS_PRIOR_SD = 0.1, 0.1, 0.2
# The narrow prior assumes that the robot moves as odometry says, which makes yaw observable.
_NARROW_SIDESLIP_SD_RAD, _WIDE_SIDESLIP_SD_RAD = 1e-3, 0.1
_MAX_STEP_ERROR_M = 0.5  # An odometry step that differs more from the estimated poses gives no residual.
_MIN_STEP_SD = 1e-4
_MAX_STATIONARY_DISTANCE_M = 1e-3
_HEADING_SD_RAD = 3e-4
_DEGREES_OF_FREEDOM = 5  # Of Student's t.
_INITIAL_NOISE_SDS: dict[_NoiseSource, float] = {"rotation_jitter": 0.01, "height_jitter": 0.005, "odometry": 0.05}
_MIN_NOISE_SDS: dict[_NoiseSource, float] = {"rotation_jitter": 5e-4, "height_jitter": 0.003, "odometry": 0.003}
_PRIOR_RESIDUAL_COUNT = 3.0  # n0, which keeps sigma_g near its value when there are few residuals.


class _ResidualBlock(NamedTuple):
    """N weighted residuals, each of which depends on K state variables."""

    residuals: Float64Array
    state_indices: AnyArray  # (N, K).
    derivatives: Float64Array  # (N, K), weighted.
    noise_source: _NoiseSource | None = None


class BundleAdjustment:
    def __init__(
        self,
        observations: Sequence[LineObservation],
        field: Field,
        mount: Float64Array,
        poses: Float64Array,
        heading_rad: float | None,
    ) -> None:
        """`mount` and the (N, 3) `poses` are initial estimates. `heading_rad` is the robot's until it first moves."""
        self._observations, self._field, self._heading_rad = observations, field, heading_rad
        self._rays = np.vstack([each.rays for each in observations])
        self.image_indices = np.repeat(np.arange(len(observations)), [len(each.rays) for each in observations])
        self.is_inlier = np.zeros(len(self._rays), bool)
        self._robot_from_cameras = np.array([each.geometry.robot_from_camera for each in observations])
        self._rad_per_px = 1 / float(np.mean([each.geometry.intrinsics.focal_px for each in observations]))
        self._state = np.zeros(_SHARED_SIZE + _BLOCK_SIZE * len(observations))
        self._block_starts = _SHARED_SIZE + _BLOCK_SIZE * np.arange(len(observations))
        # These three are views of the state.
        self.mount, self._blocks = self._state[_MOUNT], self._state[_SHARED_SIZE:].reshape(-1, _BLOCK_SIZE)
        self.poses = self._blocks[:, _POSE]
        self.mount[:], self.poses[:] = mount, poses
        self.mount_sds = np.full(MOUNT_SIZE, np.inf)
        self._noise_sds = dict(_INITIAL_NOISE_SDS)

    def optimize_state(
        self, prior_mount: Float64Array, fixed_indices: Sequence[int] = (), allow_jitter: bool = True
    ) -> None:
        """Run all iterations. The mount's entries at `fixed_indices` stay at those of `prior_mount`."""
        height_m = compute_mean_height_m(self._observations)
        prior_state = np.concatenate((prior_mount, np.zeros(len(self._state) - MOUNT_SIZE)))
        prior_information = self._make_prior_sds(height_m, fixed_indices) ** -2.0
        self.mount[list(fixed_indices)] = prior_mount[list(fixed_indices)]
        damping = np.zeros(len(self._state))
        damping[_SHARED_SIZE:].reshape(-1, _BLOCK_SIZE)[:, _POSE] = _POSE_DAMPING
        height_damping = (_HEIGHT_DAMPING_SD_FRACTION * height_m) ** -2
        for iteration, cutoff_px in enumerate(_CUTOFFS_PX):
            damping[MOUNT_HEIGHT] = height_damping if iteration < _HEIGHT_DAMPING_ITERATIONS else 0
            line_block, self.is_inlier = self._linearize_lines(cutoff_px * self._rad_per_px)
            if not allow_jitter:
                self._blocks[:, list(_JITTER_SOURCES)] = 0
            blocks = [
                line_block,
                *self._linearize_jitter(allow_jitter),
                *self._linearize_odometry(),
                *self._linearize_heading(),
            ]
            jacobian = sparse.vstack([_build_jacobian(block, len(self._state)) for block in blocks])
            residuals = np.concatenate([block.residuals for block in blocks])
            cholesky = linalg.cho_factor((jacobian.T @ jacobian).toarray() + np.diag(prior_information + damping))
            gradient = jacobian.T @ residuals + (self._state - prior_state) * prior_information
            self._state -= linalg.cho_solve(cholesky, gradient)
            if iteration >= _FIRST_VARIANCE_ITERATION and allow_jitter:
                covariance = linalg.cho_solve(cholesky, np.eye(len(self._state)))
                self.mount_sds = np.sqrt(covariance.diagonal()[_MOUNT])
                self._update_variance_components(blocks, covariance)

    def compute_camera_poses(self) -> tuple[Float64Array, Float64Array]:
        """Return each image's camera rotation (N, 3, 3) and position (N, 3) in the field frame, with its jitter."""
        headings = Rotation.from_rotvec(np.outer(self.poses[:, _HEADING], (0, 0, 1))).as_matrix()
        jitters = Rotation.from_rotvec(self._blocks[:, _ROTATION_JITTER]).as_matrix()
        mount_rotation = compute_optical_rotation(self.mount[MOUNT_ANGLES])[XYZ, XYZ]
        rotations = headings @ jitters @ self._robot_from_cameras[:, XYZ, XYZ] @ mount_rotation
        lever_arms_m = (headings @ self._robot_from_cameras[:, XYZ, TRANSLATION:]).squeeze(axis=2)
        height_offsets_m = self.mount[MOUNT_HEIGHT] + self._blocks[:, _HEIGHT_JITTER]
        return rotations, lever_arms_m + np.column_stack((self.poses[:, _POSITION], height_offsets_m))

    def project_line_pixels(self) -> tuple[Float64Array, Float64Array]:
        """Return the ground position (N, 2) of each line pixel below the horizon, and its absolute residual (px)."""
        rays, camera_positions_m = self._transform_rays_to_field()
        associations = associate_lines(self._field, rays, camera_positions_m)
        is_below_horizon = rays[:, Z] < -MIN_DEPRESSION_SINE
        residuals_px = np.abs(associations.residuals_rad[is_below_horizon]) / self._rad_per_px
        return associations.positions_m[is_below_horizon], residuals_px

    def compute_support(self) -> float:
        """Return the number of inliers, each weighted by a Gaussian kernel of its residual."""
        residuals_rad = associate_lines(self._field, *self._transform_rays_to_field()).residuals_rad[self.is_inlier]
        return float(np.exp(-np.square(residuals_rad / (_SUPPORT_SCALE_PX * self._rad_per_px))).sum())

    def _make_prior_sds(self, height_m: float, fixed_indices: Sequence[int]) -> Float64Array:
        sds = np.full(len(self._state), np.inf)
        sds[MOUNT_ANGLES], sds[MOUNT_HEIGHT] = _ANGLE_PRIOR_SD_RAD, _HEIGHT_PRIOR_SD_FRACTION * height_m
        sds[_ODOMETRY_BIASES] = _ODOMETRY_BIAS_PRIOR_SD
        is_yaw_from_odometry = not fixed_indices and self._heading_rad is None
        sds[_SIDESLIP] = _NARROW_SIDESLIP_SD_RAD if is_yaw_from_odometry else _WIDE_SIDESLIP_SD_RAD
        sds[list(fixed_indices)] = _FIXED_SD
        return sds

    def _update_variance_components(self, blocks: list[_ResidualBlock], covariance: Float64Array) -> None:
        for source, min_sd in _MIN_NOISE_SDS.items():
            sum_of_squares = redundancy = _PRIOR_RESIDUAL_COUNT
            for residuals, indices, derivatives, _ in (block for block in blocks if block.noise_source == source):
                covariances = covariance[indices[:, :, None], indices[:, None]]
                redundancy += len(residuals) - np.einsum("na,nab,nb", derivatives, covariances, derivatives)
                sum_of_squares += float(residuals @ residuals)
            self._noise_sds[source] = max(self._noise_sds[source] * math.sqrt(sum_of_squares / redundancy), min_sd)

    def _transform_rays_to_field(self) -> tuple[Float64Array, Float64Array]:
        """Return each line pixel's ray and its camera's position, both (N, 3) in the field frame."""
        rotations, positions_m = self.compute_camera_poses()
        positions_m[:, Z] = positions_m[:, Z].clip(_MIN_CAMERA_HEIGHT_M)
        return np.einsum("nab,nb->na", rotations[self.image_indices], self._rays), positions_m[self.image_indices]

    def _linearize_lines(self, cutoff_rad: float) -> tuple[_ResidualBlock, AnyArray]:
        """Return the line pixels' residuals, and which pixels are inliers."""
        images, (rays, camera_positions_m) = self.image_indices, self._transform_rays_to_field()
        _, line_indices, normals, distances_m, residuals = associate_lines(self._field, rays, camera_positions_m)
        is_gated = (np.abs(residuals) < cutoff_rad) & (rays[:, Z] < -MIN_DEPRESSION_SINE) & (line_indices != NO_LINE)
        keys = (line_indices - NO_LINE) * len(self._observations) + images  # One for each pair of a line and an image.
        is_inlier = is_gated & (np.bincount(keys, is_gated)[keys] >= _MIN_INLIERS_PER_LINE)
        sd_rad = _SD_PER_MEDIAN_DEVIATION * np.median(np.abs(residuals[is_inlier])) if is_inlier.any() else 0
        weights = is_inlier * (1 - np.square(residuals / cutoff_rad))  # The square root of Tukey's biweight.
        weights /= _PIXEL_SD_INFLATION * max(sd_rad, cutoff_rad / 10)

        # Each de_dq is the derivative of the residual e with respect to q. The rotation is about the field's axes.
        heights_m = camera_positions_m[:, Z]
        slant_ranges_m = np.hypot(heights_m, distances_m)
        plane_normals = np.column_stack((normals * heights_m[:, None], distances_m)) / slant_ranges_m[:, None]
        de_drotation = np.cross(rays, plane_normals)
        de_dposition = -normals * ((rays[:, Z] - residuals * distances_m / slant_ranges_m) / slant_ranges_m)[:, None]
        de_dheight = ((normals * rays[:, XY]).sum(axis=1) - residuals * heights_m / slant_ranges_m) / slant_ranges_m
        lever_x, lever_y = (camera_positions_m[:, XY] - self.poses[images, _POSITION]).T
        de_dheading = de_drotation[:, Z] + de_dposition[:, Y] * lever_x - de_dposition[:, X] * lever_y
        de_dtilt = (de_drotation[:, X] + 1j * de_drotation[:, Y]) * np.exp(-1j * self.poses[images, _HEADING])
        de_dangles = np.einsum("na,nab->nb", de_drotation, self._compute_mount_axes()[images])
        de_dblock = de_dposition, de_dheading, de_dtilt.real, de_dtilt.imag, de_drotation[:, Z], de_dheight
        derivatives = np.column_stack((de_dangles, de_dheight, *de_dblock))
        mount_indices = np.tile(np.arange(MOUNT_SIZE), (len(images), 1))
        state_indices = np.hstack((mount_indices, self._block_starts[images, None] + np.arange(_BLOCK_SIZE)))
        return _ResidualBlock(residuals * weights, state_indices, derivatives * weights[:, None]), is_inlier

    def _compute_mount_axes(self) -> Float64Array:
        """Return (N, 3, 3): for each image, the columns are the field-frame rotation axes of roll, pitch and yaw."""
        angles = self.mount[MOUNT_ANGLES]
        inverse = compute_optical_rotation(angles)[XYZ, XYZ].T
        steps = _FINITE_DIFFERENCE_RAD * np.eye(len(angles))
        increments = [inverse @ compute_optical_rotation(angles + step)[XYZ, XYZ] for step in steps]
        rotations, _ = self.compute_camera_poses()
        return np.asarray(rotations @ Rotation.from_matrix(increments).as_rotvec().T / _FINITE_DIFFERENCE_RAD)

    def _linearize_jitter(self, allow_jitter: bool) -> list[_ResidualBlock]:
        blocks = []
        for column, source in _JITTER_SOURCES.items():
            indices, sd = self._block_starts[:, None] + column, self._noise_sds[source] if allow_jitter else _FIXED_SD
            blocks.append(_weight_by_student_t(self._blocks[:, column], indices, np.ones(indices.shape), sd, source))
        return blocks

    def _linearize_odometry(self) -> list[_ResidualBlock]:
        """Return the residuals of the steps between consecutive images, where odometry and the poses roughly agree."""
        poses, steps = [Pose2(*pose) for pose in self.poses.tolist()], []
        for index, (before, after) in enumerate(pairwise(each.odom_from_robot for each in self._observations)):
            if before and after:
                measured, estimated = before.inverse() @ after, poses[index].inverse() @ poses[index + 1]
                if measured.compute_distance_m(estimated) < _MAX_STEP_ERROR_M:
                    steps.append((index, *measured, *estimated))
        if not steps:
            return []
        indices, u, v, w, estimated_u, estimated_v, estimated_w = np.array(steps).T
        images = indices.astype(int)
        cos, sin = np.cos(self.poses[images, _HEADING]), np.sin(self.poses[images, _HEADING])
        zero, one, lengths_m = np.zeros(len(steps)), np.ones(len(steps)), np.hypot(u, v)
        pose_offsets = np.arange(_BLOCK_SIZE)[_POSE]
        state_indices = np.hstack(
            (
                np.tile(np.arange(_SHARED_SIZE)[_ODOMETRY_BIASES], (len(steps), 1)),
                self._block_starts[images, None] + pose_offsets,
                self._block_starts[images + 1, None] + pose_offsets,
            )
        )
        blocks = []
        # For u, v and w: the difference, its derivatives by the biases and both poses, and its variance / sigma^2.
        for difference, bias_derivatives, pose_derivatives, variance_factors in (
            (estimated_u - u, (-u, zero, zero, zero, v), (-cos, -sin, estimated_v, cos, sin, zero), lengths_m),
            (estimated_v - v, (zero, -v, zero, zero, -u), (sin, -cos, -estimated_u, -sin, cos, zero), lengths_m),
            (
                estimated_w - w,
                (zero, zero, -w, -lengths_m, zero),
                (zero, zero, -one, zero, zero, one),
                np.abs(w) + lengths_m / 2,
            ),
        ):
            residuals = difference + self._state[_ODOMETRY_BIASES] @ np.array(bias_derivatives)
            derivatives = np.column_stack((*bias_derivatives, *pose_derivatives))
            sds = self._noise_sds["odometry"] * np.sqrt(variance_factors) + _MIN_STEP_SD
            blocks.append(_weight_by_student_t(residuals, state_indices, derivatives, sds, "odometry"))
        return blocks

    def _linearize_heading(self) -> list[_ResidualBlock]:
        if self._heading_rad is None:
            return []
        odometry = [each.odom_from_robot for each in self._observations]
        first = odometry[0]
        is_at_start = [
            pose == first or bool(pose and first and pose.compute_distance_m(first) < _MAX_STATIONARY_DISTANCE_M)
            for pose in odometry
        ]
        images = np.flatnonzero(np.logical_and.accumulate(is_at_start))
        errors_rad = (self.poses[images, _HEADING] - self._heading_rad + math.pi / 4) % (math.pi / 2) - math.pi / 4
        derivatives = np.full((len(images), 1), 1 / _HEADING_SD_RAD)
        return [_ResidualBlock(errors_rad / _HEADING_SD_RAD, self._block_starts[images, None] + _HEADING, derivatives)]


def _weight_by_student_t(
    residuals: Float64Array,
    state_indices: AnyArray,
    derivatives: Float64Array,
    sds: Float64Array | float,
    noise_source: _NoiseSource,
) -> _ResidualBlock:
    """Return the block with the weights sqrt((nu + 1) / (nu + (r / sd)^2)) / sd."""
    weights = np.sqrt((_DEGREES_OF_FREEDOM + 1) / (_DEGREES_OF_FREEDOM + np.square(residuals / sds))) / sds
    return _ResidualBlock(residuals * weights, state_indices, derivatives * weights[:, None], noise_source)


def _build_jacobian(block: _ResidualBlock, state_size: int) -> sparse.csr_array[np.float64, tuple[int, int]]:
    row_count, entries_per_row = block.state_indices.shape
    row_starts = np.arange(row_count + 1) * entries_per_row
    entries = block.derivatives.ravel(), block.state_indices.ravel(), row_starts
    return sparse.csr_array(entries, shape=(row_count, state_size))
