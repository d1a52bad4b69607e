"""Migration of parameters from format version 1 to version 2. CHANGELOG.md lists the same table."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pydantic

from pitchsense.common.errors import InputError

PARAMETER_FORMAT_VERSION = 2

_TRACKER_NAMES = {
    "abrupt_per_s": "maneuver_rate_per_s",
    "abrupt_sd_mps": "maneuver_sd_mps",
    "detection": "detection_probability",
    "detection_range_m": "detection_half_range_m",
    "gate": "gate_mahalanobis_squared",
    "hypotheses": "max_hypotheses",
    "least_chance": "min_report_probability",
    "least_likelihood": "min_hypothesis_weight_ratio",
    "lifetime_s": "existence_half_life_s",
    "lookalike_rate": "landmark_confusion_probability",
    "moving_s": "mean_moving_time_s",
    "scans": "n_scan_depth",
    "shared_error_factor": "pose_covariance_inflation",
    "still_s": "mean_stationary_time_s",
    "wander_m2ps": "position_diffusion_m2ps",
}
_NAMES_BY_SECTION = {
    "sensors": {"floor_sd_m": "min_position_sd_m"},
    "odometry": {"away_s": "data_timeout_s", "sideways_share": "lateral_variance_ratio"},
    "ball_tracker": {
        "answer_share": "estimate_top_fraction",
        "memory_s": "occlusion_timeout_s",
        "paper": "preset",
        "penalty": "rejected_weight_factor",
        "position_sd_radii": "position_sd_radii_per_sqrt_s",
        "renewed_share": "injection_fraction",
        "size_sd_share": "size_sd_radii_per_sqrt_s",
        "velocity_sd_radii_per_s": "velocity_sd_radii_per_s_per_sqrt_s",
    },
    "field_detector": {"most_line_points": "max_line_points"},
    "field_detector.robots": {"most_verified": "max_verified_candidates"},
    "kalman_localizer": {
        "hint_sd_m": "initial_pose_sd_m",
        "hint_sd_rad": "initial_pose_sd_rad",
        "idle_s": "image_timeout_s",
        "lost_below_share": "min_inlier_ratio",
        "start_pose": "initial_pose",
    },
    "particle_localizer": {
        "doubt_below_share": "relocalization_inlier_ratio",
        "fresh_particles": "injected_particle_count",
        "particles": "max_particles",
        "proposals": "max_proposals",
        "returns": "reentry_prior",
        "settle_share": "convergence_weight_fraction",
        "settle_updates": "convergence_update_count",
    },
    "ball_filter": _TRACKER_NAMES,
    "opponent_tracker": _TRACKER_NAMES | {"keeper_liveliness": "goalkeeper_process_noise_scale"},
    "team_fusion": {
        "least_trust": "min_trust",
        "teammate_kept_s": "teammate_timeout_s",
        "yield_after_s": "side_conflict_timeout_s",
    },
    "recorder": {"folder": "output_directory"},
}
# The name in version 2 of each renamed parameter of version 1.
RENAMED_PARAMETERS = {"without_stages": "disabled_stages", "kalman_localizer.filters": "localization.mode"} | {
    f"{section}.{old_name}": f"{section}.{new_name}"
    for section, names in _NAMES_BY_SECTION.items()
    for old_name, new_name in names.items()
}
_PER_IMAGE_DEVIATIONS = {
    f"ball_tracker.{name}" for name in ("position_sd_radii", "size_sd_share", "velocity_sd_radii_per_s")
}
_VERSION_1_IMAGE_RATE_HZ = 30  # The camera's default rate, for which the deviations per image were chosen.


def is_version_1(values: Mapping[str, Any]) -> bool:
    """Return whether `format_version` is 1, quoted or not. A file without it is of version 1."""
    return str(values.get("format_version", 1)) in ("1", "1.0")


def migrate_parameters(values: Mapping[str, Any], source: Path | str) -> dict[str, Any]:
    """Return the version 1 `values`, by dotted name, as version 2 has them. Names of version 2 pass unchanged."""
    migrated = {}
    for name, value in values.items():
        new_name = RENAMED_PARAMETERS.get(name, name)
        if new_name != name and new_name in values:
            raise InputError(source, f"{name} is the former name of {new_name}, which is given too; remove one")
        try:
            migrated[new_name] = _convert_value(name, value)
        except pydantic.ValidationError as error:
            raise InputError(source, f"{name}: {error.errors()[0]['msg']}, got {value!r}") from error
    if "ball_tracker.paper" in values and migrated["ball_tracker.preset"] == "paper":
        migrated.pop("ball_tracker.roundness_gain", None)  # Version 1 ignored it there; now it overrides the preset.
    return migrated


def _convert_value(name: str, value: object) -> object:
    if name == "format_version":
        return PARAMETER_FORMAT_VERSION
    if name == "ball_tracker.paper":
        return "paper" if pydantic.TypeAdapter(bool).validate_python(value) else "default"
    if name in _PER_IMAGE_DEVIATIONS:
        return pydantic.TypeAdapter(float).validate_python(value) * math.sqrt(_VERSION_1_IMAGE_RATE_HZ)
    return value


def reject_renamed_parameters(values: Mapping[str, Any], source: Path | str) -> None:
    """Raise InputError for a version 1 name outside a version 1 file, such as after `-p`."""
    for name in values:
        if name in RENAMED_PARAMETERS:
            raise InputError(source, f"parameter {name} is named {RENAMED_PARAMETERS[name]} since format version 2")
