"""The ball tracker's parameters, and the presets that supply sets of their values."""

from typing import Literal

import pydantic

from pitchsense.common.parameters import Params, declare_number, declare_parameter

# The published tracker: see particle_filter for the source and for the departures that remain.
PAPER_PRESET = {
    "use_detector_candidates": False,
    "compensate_camera_motion": False,
    "inject_at_prediction": False,
    "resample_when_occluded": True,
    "skip_decided_images": False,
    "roundness_gain": 0.0,
}


class BallTrackerParams(Params):
    preset: Literal["default", "paper"] = declare_parameter(
        "default",
        "`paper` selects the published tracker by changing the defaults: use_detector_candidates, "
        "compensate_camera_motion, inject_at_prediction and skip_decided_images to false, resample_when_occluded to "
        "true, roundness_gain to 0. Explicit values override it.",
    )
    use_detector_candidates: bool = declare_parameter(
        True, "Whether the ball detector's candidates initialize injected particles, and can be reported as balls."
    )
    compensate_camera_motion: bool = declare_parameter(
        True, "Whether particles are shifted by the global image motion, measured by phase correlation."
    )
    inject_at_prediction: bool = declare_parameter(
        True, "Whether, without candidates, particles are injected at the tracked ball's prediction, not uniformly."
    )
    resample_when_occluded: bool = declare_parameter(
        False, "Whether particles are resampled while the tracked ball is occluded. They then drift to the occluder."
    )
    skip_decided_images: bool = declare_parameter(
        True,
        "Whether the particles are skipped when the detector has one confident ball, or none and there is no track.",
    )
    # The next three defaults are the paper's.
    particles: int = declare_number(450, 20, 10000, "Number of particles for each camera.")
    injection_fraction: float = declare_number(
        0.1, 0, 0.9, "Fraction of the particles that is replaced by new ones in each image."
    )
    estimate_top_fraction: float = declare_number(
        0.2, 0.01, 1, "Fraction of the particles, those of the highest weight, whose weighted mean is the estimate."
    )
    # The remaining defaults were chosen by hand.
    rejected_weight_factor: float = declare_number(
        0.05, 0, 0.99, "Maximum weight of a particle that the classifier rejects. An accepted one has at least 1."
    )
    roundness_gain: float = declare_number(
        6.0, 0, 30, "Log of the weight ratio between an accepted particle of roundness 1 and one of roundness 0."
    )
    # In a step of 1/30 s, these three give deviations of 0.2 radii, 3 radii/s and 0.05 radii.
    position_sd_radii_per_sqrt_s: float = declare_number(
        1.095, 0, 30, "Deviation of the random walk of a particle's position after one second, in ball radii."
    )
    velocity_sd_radii_per_s_per_sqrt_s: float = declare_number(
        16.43, 0, 600, "Deviation of the random walk of a particle's velocity after one second, in ball radii/s."
    )
    size_sd_radii_per_sqrt_s: float = declare_number(
        0.2739,
        0,
        6,
        "Deviation of the random walk of a particle's radius after one second, in ball radii, and of the radius's rate "
        "of change, in ball radii/s.",
    )
    keep_threshold: float = declare_number(
        0.08, 0, 1, "Minimum score of a ball at the position predicted for the tracked one."
    )
    occlusion_timeout_s: float = declare_number(
        0.7, 0, 10, "Time for which an occluded ball keeps its track. It is not reported meanwhile."
    )
    radius_sd_share: float = declare_number(
        0.05,
        0.01,
        10,
        "Deviation of a ball's measured radius as a fraction of it, in addition to 0.3 px. At 10, the radius does not "
        "affect the range.",
    )
    unresolved_shake_share: float = declare_number(
        0.25,
        0,
        1,
        "Fraction of the camera's orientation noise variance that the localizer does not remove. A larger value gives "
        "a ball's apparent size more weight in its range.",
    )

    @pydantic.model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, values: object) -> object:
        return PAPER_PRESET | values if isinstance(values, dict) and values.get("preset") == "paper" else values
