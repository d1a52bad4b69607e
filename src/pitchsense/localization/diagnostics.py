"""The localizer's calibration estimates by their public keys, and the likely faults when its models do not fit."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from pitchsense.geometry.field_model import Field
from pitchsense.localization import state_vector
from pitchsense.localization.pose_estimator import PoseEstimator
from pitchsense.types.stage import Diagnostics

_DEG_PER_RAD = math.degrees(1)
_CALIBRATION_ADVICE = "It is corrected online; `pitchsense calibrate robot` saves the correction"

# These and the warning limits below are chosen by hand.
_MAX_NIS_RATIO = 3.0
_MIN_SIGNIFICANCE_SDS = 3.0


class _Quantity(NamedTuple):
    state_index: int  # For a camera, relative to its block.
    factor: float = 1.0  # From the state's unit and sign to the key's.
    warning_limit: float = math.inf  # Of the difference from the configured value.
    warning_template: str = ""


_ODOMETRY_QUANTITIES = {
    "distance_scale_error": _Quantity(state_vector.DISTANCE_SCALE),
    "sideways_scale_error": _Quantity(state_vector.SIDEWAYS_SCALE),
    "turn_scale_error": _Quantity(state_vector.TURN_SCALE),
    "drift_error_radpm": _Quantity(state_vector.DRIFT_PER_M),
    "drift_error_radps": _Quantity(
        state_vector.DRIFT_PER_S, 1.0, 0.03, "odometry's heading drifts by {error:+.3f} rad/s. {advice}"
    ),
}
# With the signs of MountCorrection, but about level axes.
_CAMERA_QUANTITIES = {
    "latency_s": _Quantity(
        state_vector.LATENCY, 1.0, 0.08, "the latency of {name} is {error:+.2f} s off the configured one. {advice}"
    ),
    "transform_latency_error_s": _Quantity(state_vector.PAN_LATENCY),
    "pitch_error_deg": _Quantity(
        state_vector.MOUNT_PITCH, -_DEG_PER_RAD, 1.5, "the pitch of {name} is off by {error:+.1f} degrees. {advice}"
    ),
    "roll_error_deg": _Quantity(
        state_vector.MOUNT_ROLL, _DEG_PER_RAD, 1.5, "the roll of {name} is off by {error:+.1f} degrees. {advice}"
    ),
    "yaw_error_deg": _Quantity(state_vector.MOUNT_YAW, _DEG_PER_RAD),
    "height_scale_error": _Quantity(
        state_vector.MOUNT_HEIGHT,
        1.0,
        0.12,
        "the height of {name} is off by {error:+.0%}. Check its height, and the field's size in game.field",
    ),
    "elevation_error_deg": _Quantity(state_vector.MOUNT_ELEVATION, -_DEG_PER_RAD),
    "x_error_m": _Quantity(state_vector.MOUNT_X),
    "y_error_m": _Quantity(state_vector.MOUNT_Y),
}
_NOISE_NAMES = "position", "heading", "tilt", "yaw", "percept"  # In the order of the noise scales.
_REGIME_NAMES = "at_rest", "at_speed"


def build_diagnostics(estimator: PoseEstimator, field: Field, has_poor_fit: bool) -> Diagnostics:
    """`has_poor_fit` is that of status.StatusMachine."""
    estimates, faults = dict[str, float](), dict(_iter_faults(estimator, field, has_poor_fit))
    groups = [("odometry", 0, _ODOMETRY_QUANTITIES)]
    for frame_id, camera in estimator.cameras.items():
        groups.append((frame_id, state_vector.get_camera_offset(camera.index), _CAMERA_QUANTITIES))
    (means, variances), prior_means = estimator.trusted_calibration, estimator.prior.mean
    for name, offset, quantities in groups:
        for key, (state_index, factor, warning_limit, warning_template) in quantities.items():
            index = offset + state_index - state_vector.CALIBRATION
            error = factor * (means.item(index) - prior_means.item(index))
            sd = abs(factor) * math.sqrt(variances[index])
            estimates[f"{name}.{key}"] = factor * means.item(index)
            estimates[f"{name}.{key}.sd"] = sd
            is_large = abs(error) > max(warning_limit, _MIN_SIGNIFICANCE_SDS * sd)
            if is_large and not estimator.field_size_check.has_mismatch:
                faults[f"{name}.{key}.large"] = warning_template.format(
                    name=name, error=error, advice=_CALIBRATION_ADVICE
                )
    monitor = estimator.innovation_monitor
    for regime, log_scales in zip(_REGIME_NAMES, monitor.log_scales.tolist(), strict=True):
        for noise, log_scale in zip(_NOISE_NAMES, log_scales, strict=True):
            estimates[f"noise.{noise}_scale_{regime}"] = math.exp(log_scale)
    estimates["inlier_ratio"], estimates["nis_ratio"] = monitor.inlier_ratio, monitor.nis_ratio
    return Diagnostics(estimates, faults)


def _iter_faults(estimator: PoseEstimator, field: Field, has_poor_fit: bool) -> Iterator[tuple[str, str]]:
    for name, camera in estimator.cameras.items():
        if camera.is_frozen:
            yield f"{name}.frozen", f"{name} is frozen: it repeats one frame. Restart its driver, and check its cable"
    size_check, nis_ratio = estimator.field_size_check, estimator.innovation_monitor.nis_ratio
    if size_check.has_mismatch:
        (length_m, width_m), configured = size_check.size_m, field.field
        sizes = f"about {length_m:.1f} x {width_m:.1f} m, against {configured.length:g} x {configured.width:g} m"
        yield "field_size_mismatch", f"the field's size is not the configured one: {sizes}. Correct game.field"
    elif size_check.has_team_mismatch:
        cause = "teammates report that the field's size is not the configured one"
        yield "field_size_mismatch", f"{cause}. Correct game.field"
    elif has_poor_fit:
        advice = "Check game.field, the camera's intrinsics and mount, and odometry's axes"
        yield "poor_fit", f"no pose matches the percepts for long. {advice}"
    elif nis_ratio > _MAX_NIS_RATIO:
        cause = f"innovations have {nis_ratio:.0f} times their predicted variance, so the pose covariance is inflated"
        yield "large_innovations", f"{cause}. Check for slipping odometry, a loose camera and jitter in the stamps"
