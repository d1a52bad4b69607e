"""Converts the localizer's online calibration estimates to parameter values."""

import math
from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.parameters import get_bounds, iter_declarations
from pitchsense.config.cameras import SingleCameraParams
from pitchsense.config.robot import RobotConfig
from pitchsense.geometry.camera_mount import MountCorrection
from pitchsense.geometry.transform3 import BODY_FROM_OPTICAL, convert_rpy_to_matrix
from pitchsense.tools.calibration.camera_mount.columns import TRANSLATION, XYZ, Z

_BOUNDS = {name: bounds for name, info in iter_declarations(RobotConfig) if (bounds := get_bounds(info))}
# For each noise source: the parameters that its estimated variance scale applies to, and the exponent of that scale,
# which is 1 for a variance and 0.5 for a standard deviation.
_NOISE_PARAMETERS = {
    "position": (("odometry.position_var_per_m", "odometry.position_var_per_s"), 1.0),
    "heading": (("odometry.heading_var_per_rad", "odometry.heading_var_per_m", "odometry.heading_var_per_s"), 1.0),
    "tilt": (("sensors.shake_tilt_sd_rad",), 0.5),
    "yaw": (("sensors.shake_yaw_sd_rad",), 0.5),
    "percept": (("sensors.elevation_sd_rad", "sensors.bearing_sd_rad", "sensors.min_position_sd_m"), 0.5),
}


def compute_calibrated_values(
    config: RobotConfig, estimates: Mapping[str, float], cameras: Mapping[str, tuple[str, Float64Array | None]]
) -> dict[str, Any]:
    """Return, by dotted name, the parameter values under which the errors in `estimates` would have been zero.

    `cameras` maps each frame id to the camera's parameter section and its typical corrected robot_from_camera, which is
    None if there were no images.
    """
    odometry, current_values = config.odometry, config.model_dump()
    distance_factor = math.exp(estimates["odometry.distance_scale_error"])
    turn_factor = 1 + estimates["odometry.turn_scale_error"]
    drift_radpm = odometry.drift_radpm * turn_factor + estimates["odometry.drift_error_radpm"]
    values: dict[str, Any] = {
        "odometry.distance_scale": odometry.distance_scale * distance_factor,
        "odometry.sideways_scale": odometry.sideways_scale * math.exp(estimates["odometry.sideways_scale_error"]),
        "odometry.turn_scale": odometry.turn_scale * turn_factor,
        "odometry.drift_radpm": drift_radpm / distance_factor,
        "odometry.drift_radps": odometry.drift_radps * turn_factor + estimates["odometry.drift_error_radps"],
    }
    for noise, (names, exponent) in _NOISE_PARAMETERS.items():
        scale = max(estimates[f"noise.{noise}_scale_{regime}"] for regime in ("at_rest", "at_speed"))
        for name in names:
            section, _, key = name.partition(".")
            values[name] = current_values[section][key] * scale**exponent
    for frame_id, (section, robot_from_camera) in cameras.items():
        camera_estimates = {key.removeprefix(f"{frame_id}."): value for key, value in estimates.items()}
        camera_values = _compute_camera_values(config.camera.by_section[section], camera_estimates, robot_from_camera)
        values |= {f"{section}.{key}": value for key, value in camera_values.items()}
        if len(cameras) > 1:  # The localizer looks up each camera's latency by its frame id.
            values[f"{section}.frame_id"] = frame_id
    for name in values.keys() & _BOUNDS.keys():
        lower_bound, upper_bound = _BOUNDS[name]
        values[name] = min(max(float(f"{values[name]:.4g}"), lower_bound), upper_bound)
    return values


def _compute_camera_values(
    camera: SingleCameraParams, estimates: Mapping[str, float], robot_from_camera: Float64Array | None
) -> dict[str, Any]:
    values: dict[str, Any] = {"latency_s": estimates["latency_s"]}
    if robot_from_camera is None:
        return values
    if camera.mount_xyz_m is None or camera.pose_topic:
        values["transform_latency_s"] = camera.transform_latency_s + estimates["transform_latency_error_s"]
    else:
        x_m, y_m, z_m = camera.mount_xyz_m
        values["mount_xyz_m"] = [round(x_m + estimates["x_error_m"], 4), round(y_m + estimates["y_error_m"], 4), z_m]
    # The estimated angles are about horizontal axes aligned with the optical axis; a correction is about the camera's.
    axis_x, axis_y, _ = robot_from_camera[XYZ, Z].tolist()
    level_from_camera = convert_rpy_to_matrix((0, 0, 0), (0, 0, -math.atan2(axis_y, axis_x))) @ robot_from_camera
    error_angles_rad = np.radians([estimates[f"{axis}_error_deg"] for axis in ("roll", "pitch", "yaw")])
    error = convert_rpy_to_matrix((0, 0, 0), error_angles_rad)
    previous_correction = camera.correction.correct_transform(np.eye(4))
    correction = previous_correction @ np.linalg.inv(level_from_camera) @ error @ level_from_camera
    angles_deg, *_ = cv2.RQDecomp3x3((BODY_FROM_OPTICAL @ correction @ BODY_FROM_OPTICAL.T)[XYZ, XYZ])
    height_error_m = robot_from_camera.item(Z, TRANSLATION) * math.expm1(estimates["height_scale_error"])
    height_m = camera.correction.height_m + height_error_m
    corrections = zip(MountCorrection.model_fields, (*angles_deg, height_m), strict=True)
    return values | {f"correction.{name}": value for name, value in corrections}
