"""The parameters of the particle localizer."""

import pydantic

from pitchsense.common.parameters import Params, declare_number, declare_parameter
from pitchsense.geometry.measurement_model import POSE_SIZE
from pitchsense.localization.pose_prior import ReentryPrior


class ParticleLocalizerParams(Params):
    max_particles: int = declare_number(
        60, 2, 1000, "Upper bound of the particle count. Duplicates and particles of negligible weight are pruned."
    )
    injected_particle_count: int = declare_number(
        16, 1, 500, "Particles that are sampled from the percepts in each update during relocalization."
    )
    max_proposals: int = declare_number(
        800, 20, 20000, "Upper bound of the count of candidate poses from which the injected particles are selected."
    )
    period_s: float = declare_number(0.19, 0, 5, "Minimum time between updates. It is halved during relocalization.")
    relocalization_inlier_ratio: float = declare_number(
        0.7, 0, 1, "Relocalization runs while the Kalman localizer's inlier ratio is below this."
    )
    convergence_update_count: int = declare_number(
        7, 1, 100, "Consecutive updates in which one mode must dominate before the robot counts as localized."
    )
    convergence_weight_fraction: float = declare_number(
        0.98, 0.5, 1, "Fraction of the total particle weight that a mode must have to dominate."
    )
    start_poses: tuple[float, ...] | None = declare_parameter(
        None, "x, y (m) and heading (rad) of each possible start pose, in one list. If unset: anywhere in the own half."
    )
    reentry_prior: ReentryPrior = declare_parameter(
        "at_touchline", "Where a removed robot re-enters the field: at_touchline, in_own_half or anywhere."
    )

    @pydantic.field_validator("start_poses")
    @classmethod
    def _check_pose_count(cls, values: tuple[float, ...] | None) -> tuple[float, ...] | None:
        if values and len(values) % POSE_SIZE:
            raise ValueError(f"needs three numbers for each pose, got {len(values)} in all")
        return values
