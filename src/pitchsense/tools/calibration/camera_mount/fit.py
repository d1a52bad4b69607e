"""Multi-start estimation of a mount correction, and the decision which of its values the observations determine.

Bundle adjustment is run on a subset of the images from several initial mounts, and the solution with the highest
support is refined on all images. The standard deviation of each value is

    sd = sqrt(max(posterior sd, a)^2 + systematic sd^2)

where a is half its largest difference between the best solution and those with nearly the same support. Such solutions
arise when the same pixels also match other field lines. A value with too large an sd keeps its previous correction.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.geometry.camera_mount import MAX_CORRECTION_DEG, MAX_CORRECTION_M, MountCorrection
from pitchsense.geometry.field_model import Field
from pitchsense.geometry.pose2 import Pose2
from pitchsense.tools.calibration.camera_mount.bundle_adjustment import BundleAdjustment
from pitchsense.tools.calibration.camera_mount.columns import MOUNT_ANGLES, MOUNT_ROLL, MOUNT_SIZE, MOUNT_YAW, XY, X
from pitchsense.tools.calibration.camera_mount.initialization import MountInitializer
from pitchsense.tools.calibration.camera_mount.observations import (
    LineObservation,
    compute_mean_height_m,
    compute_mean_vertical,
    subsample_evenly,
)

CORRECTION_FIELD_NAMES = tuple(MountCorrection.model_fields)
_SI_PER_CORRECTION_UNIT = np.array([math.radians(1)] * 3 + [1.0])  # A MountCorrection is in degrees and metres.

# The remaining constants were chosen by hand.
_MIN_IMAGE_COUNT, _MIN_PIXELS_PER_IMAGE, _MIN_INLIER_RATIO = 5, 10, 0.6
_MULTI_START_IMAGE_COUNT = 20
_HEIGHT_FACTORS = np.arange(0.85, 1.16, 0.05).tolist()
_DUPLICATE_SOLUTION_TOLERANCE = 0.004  # Radians and metres.
_MIN_SUPPORT_RATIO = 0.97  # To the best solution's support.
_MAX_CHANGE_DEG, _MAX_HEIGHT_CHANGE_FRACTION = 10, 0.2
_SYSTEMATIC_SDS = np.array([0.02, 0.02, 0.02, 0.001])  # Degrees and metres. More images do not reduce these.
_MAX_SD_DEG, _MAX_HEIGHT_SD_FRACTION = 0.5, 0.02
_SINGLE_VIEW_RESULTANT_LENGTH, _SINGLE_VIEW_RANGE_M = 0.98, 0.5
_ADVICE = "check game.field and the lens, and that the camera's pose is within 8 degrees and 15% of its height"


@dataclass(frozen=True, eq=False)
class MountFit:
    correction: MountCorrection
    standard_deviations: dict[str, float]  # Of the values that the observations determine. The others are unchanged.
    vertical_axis_angle_name: str  # The angle whose axis is nearest to the vertical. Lines alone do not determine it.
    # The poses that fit best without jitter, under the previous correction and under the new one.
    before: BundleAdjustment
    after: BundleAdjustment


class _Solution(NamedTuple):
    support: float
    mount: Float64Array


def fit_mount(
    observations: Sequence[LineObservation],
    field: Field,
    previous_correction: MountCorrection,
    heading_rad: float | None = None,
) -> MountFit:
    """`heading_rad` is the robot's until it first moves. Raises ValueError if `observations` determine no value."""
    if not len(field.segments):
        raise ValueError("the field has no lines")
    if (image_count := sum(len(each.rays) >= _MIN_PIXELS_PER_IMAGE for each in observations)) < _MIN_IMAGE_COUNT:
        raise ValueError(f"fewer than {_MIN_IMAGE_COUNT} frames show field lines, got {image_count}")
    previous_mount = np.array([value for _, value in previous_correction]) * _SI_PER_CORRECTION_UNIT
    height_m, vertical = compute_mean_height_m(observations), compute_mean_vertical(observations)
    subset = [observations[index] for index in subsample_evenly(np.arange(len(observations)), _MULTI_START_IMAGE_COUNT)]
    solutions = _run_multi_start(subset, field, previous_mount)

    # A rotation about the vertical is unobservable from lines. If the given heading or the odometry does not determine
    # it either, the fit is repeated with the angle nearest to it fixed.
    forward, _, up = np.abs(vertical)
    vertical_index = MOUNT_YAW if up > forward else MOUNT_ROLL
    mounts = [_restore_angle(mount, previous_mount, vertical_index, vertical) for mount in solutions]
    best_mount, initializer = mounts[0], MountInitializer(observations, field)
    for fixed_indices in ([], [vertical_index]):
        bundle = BundleAdjustment(observations, field, *initializer.estimate_height_and_poses(best_mount), heading_rad)
        bundle.optimize_state(previous_mount, fixed_indices)
        if bundle.mount_sds[vertical_index] < math.radians(_MAX_SD_DEG):
            break
    inlier_ratio = bundle.is_inlier.mean()
    if inlier_ratio < _MIN_INLIER_RATIO or not _is_plausible_change(bundle.mount - previous_mount, height_m):
        raise ValueError(f"at most {inlier_ratio:.0%} of its line pixels fit the field: {_ADVICE}")
    if _is_single_view(bundle, observations):
        raise ValueError("all frames show one view, which matches the field ambiguously: turn the head or the robot")

    ambiguities = np.abs(np.subtract(mounts, best_mount)).max(axis=0) / 2
    ambiguities[vertical_index] = ambiguities[MOUNT_ANGLES].max()
    sds = np.hypot(np.maximum(bundle.mount_sds, ambiguities) / _SI_PER_CORRECTION_UNIT, _SYSTEMATIC_SDS)
    is_determined = sds < _make_limits(_MAX_SD_DEG, _MAX_HEIGHT_SD_FRACTION * height_m)
    is_determined &= np.abs(bundle.mount / _SI_PER_CORRECTION_UNIT) < _make_limits(MAX_CORRECTION_DEG, MAX_CORRECTION_M)
    is_determined[fixed_indices] = False
    if not is_determined.any():
        raise ValueError("its lines determine nothing: record nearby corners and parallel lines from several positions")
    new_mount = np.where(is_determined, bundle.mount, previous_mount)

    def fit_poses(mount: Float64Array) -> BundleAdjustment:
        result = BundleAdjustment(observations, field, mount, bundle.poses, None)
        result.optimize_state(mount, range(MOUNT_SIZE), allow_jitter=False)
        return result

    values = (new_mount / _SI_PER_CORRECTION_UNIT).round(4).tolist()
    return MountFit(
        MountCorrection(**dict(zip(CORRECTION_FIELD_NAMES, values, strict=True))),
        {CORRECTION_FIELD_NAMES[index]: float(sds[index]) for index in np.flatnonzero(is_determined)},
        CORRECTION_FIELD_NAMES[vertical_index],
        fit_poses(previous_mount),
        fit_poses(new_mount),
    )


def _run_multi_start(
    observations: Sequence[LineObservation], field: Field, previous_mount: Float64Array
) -> list[Float64Array]:
    """Return the mount with the highest support, then the others with nearly as much. Raises ValueError for none."""
    initializer, height_m = MountInitializer(observations, field), compute_mean_height_m(observations)

    def fit_from(mount: Float64Array, height_factors: Sequence[float]) -> BundleAdjustment:
        initial_estimate = initializer.estimate_height_and_poses(mount, height_factors)
        bundle = BundleAdjustment(observations, field, *initial_estimate, None)
        bundle.optimize_state(previous_mount)
        return bundle

    proposals = initializer.propose_mounts(previous_mount)
    solutions: list[_Solution] = []
    for proposal, height_factors in ((proposals[0], [1.0]), *((each, _HEIGHT_FACTORS) for each in proposals)):
        mount = fit_from(proposal, height_factors).mount
        if not any(np.allclose(mount, other, rtol=0, atol=_DUPLICATE_SOLUTION_TOLERANCE) for _, other in solutions):
            refined = fit_from(mount, [1.0])  # With the fitted mount, more initial poses are correct.
            if _is_plausible_change(refined.mount - previous_mount, height_m):
                solutions.append(_Solution(refined.compute_support(), refined.mount))
    if not solutions:
        raise ValueError(f"its line pixels do not fit the field: {_ADVICE}")
    solutions.sort(key=lambda solution: -solution.support)
    return [mount for support, mount in solutions if support >= _MIN_SUPPORT_RATIO * solutions[0].support]


def _is_single_view(bundle: BundleAdjustment, observations: Sequence[LineObservation]) -> bool:
    """Return whether the camera neither turned nor moved. Directions are compared modulo a quarter turn."""
    rotations, _ = bundle.compute_camera_poses()
    right_directions = rotations[:, XY, X] @ np.array([1, 1j])
    resultant_length = abs(np.exp(4j * np.angle(right_directions)).mean())
    poses = [each.odom_from_robot for each in observations if each.odom_from_robot] or [Pose2()]
    range_m = np.ptp(np.array(poses)[:, XY], axis=0).max()
    return bool(resultant_length > _SINGLE_VIEW_RESULTANT_LENGTH and range_m < _SINGLE_VIEW_RANGE_M)


def _is_plausible_change(mount_change: Float64Array, height_m: float) -> bool:
    limits = _make_limits(_MAX_CHANGE_DEG, _MAX_HEIGHT_CHANGE_FRACTION * height_m)
    return bool((np.abs(mount_change / _SI_PER_CORRECTION_UNIT) < limits).all())


def _make_limits(angle_deg: float, height_m: float) -> tuple[float, ...]:
    return angle_deg, angle_deg, angle_deg, height_m


def _restore_angle(
    mount: Float64Array, previous_mount: Float64Array, angle_index: int, vertical: Float64Array
) -> Float64Array:
    """Return `mount` rotated about `vertical` until its angle at `angle_index` equals that of `previous_mount`."""
    direction: Float64Array = np.append(vertical, 0)
    return mount + direction * float((previous_mount - mount)[angle_index] / direction[angle_index])
