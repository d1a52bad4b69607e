"""The prior density of the pose for relocalization. On a symmetric field, only it tells a pose from its mirror image.

It is defined at one odometry reading. A later pose is moved back by odometry to (p, h), and d is the deviation that
this adds. With V the volume of the pose space and e(p) a factor that decays outside the lines:

    density = e(p) (uniform_weight + own_half_weight (1 - tanh(p_x / (_HALFWAY_BLUR_M + d)))) / V
              + sum_k w_k N(p; p_k, (sd_m_k^2 + d^2) I) VonMises(h; h_k, 1 / (sd_rad_k^2 + (d / 2)^2))

The weights and deviations of the three priors at the end of this module are chosen by hand.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.geometry.field_model import Field
from pitchsense.geometry.measurement_model import HEADING, POSE_SIZE, X, Y
from pitchsense.geometry.pose2 import HEADING_WEIGHT_M_PER_RAD, Pose2
from pitchsense.localization.state_vector import POSITION
from pitchsense.types.estimates import PoseBelief

type ReentryPrior = Literal["at_touchline", "in_own_half", "anywhere"]

# All chosen by hand.
_BORDER_M = 0.9  # How far outside the lines a robot may stand.
_MAX_SIDE_LOG_ODDS = 5.0
_MIN_OFF_FIELD_FACTOR = 1e-3  # The lower bound of e(p): the robot may have been moved since, or odometry may be wrong.
_HALFWAY_BLUR_M = 0.25
_UNIFORM_HEADING_SD_RAD = 10.0
_ODOMETRY_SD_RATIO = 0.1  # d over the distance travelled.
_REENTRY_OFFSET_M = 0.3  # Outside the touchline.
_REENTRY_WEIGHTS = {
    "at_touchline": (0.2, 0.005),
    "in_own_half": (0.8, 0.01),
    "anywhere": (0.0, 0.8),
}  # Own half, uniform.


def is_on_field(field: Field, poses: Float64Array) -> AnyArray:
    """Return a mask of the `poses` (N, 3) that are inside the lines or on the border around them."""
    mask: AnyArray = (np.abs(poses[:, POSITION]) < np.add(field.half_size_m, _BORDER_M)).all(axis=1)
    return mask


class MixtureComponent(NamedTuple):
    pose: Pose2
    sd_m: float
    sd_rad: float
    weight: float


@dataclass(frozen=True)
class PosePrior:
    field: Field
    integrated_odometry: Pose2  # The reading at which the prior is defined.
    components: Sequence[MixtureComponent]
    own_half_weight: float
    uniform_weight: float
    max_side_log_odds: float = _MAX_SIDE_LOG_ODDS  # A side is no more certain than the pose that it is inferred from.

    def predict_component_poses(self, integrated_odometry: Pose2) -> Float64Array:
        """Return the components' means (N, 3), moved by odometry to the reading `integrated_odometry`."""
        step = self.integrated_odometry.inverse() @ integrated_odometry
        return np.array([component.pose @ step for component in self.components]).reshape(-1, POSE_SIZE)

    def compute_log_densities(
        self, poses: Float64Array, integrated_odometry: Pose2
    ) -> tuple[Float64Array, Float64Array]:
        """Return the log densities of `poses` (N, 3) and of their mirror images at `integrated_odometry`."""
        step_back = integrated_odometry.inverse() @ self.integrated_odometry
        # Positions are complex, x + iy. The first row has the poses, and the second their mirror images.
        positions = (
            poses[:, X] + 1j * poses[:, Y] + complex(step_back.x_m, step_back.y_m) * np.exp(1j * poses[:, HEADING])
        )
        positions = np.outer((1, -1), positions)
        headings = poses[:, HEADING] + step_back.heading_rad + np.array([[0], [math.pi]])
        odometry_sd_m = _ODOMETRY_SD_RATIO * math.hypot(step_back.x_m, step_back.y_m)

        volume = math.tau * math.prod(2 * (half_size_m + _BORDER_M) for half_size_m in self.field.half_size_m)
        own_half_factors = 1 - np.tanh(positions.real / (_HALFWAY_BLUR_M + odometry_sd_m))
        densities = (self.uniform_weight + self.own_half_weight * own_half_factors) / volume
        half_length_m, half_width_m = self.field.half_size_m
        outside_m = np.maximum(np.abs(positions.real) - half_length_m, np.abs(positions.imag) - half_width_m).clip(0)
        densities *= np.exp(-np.square(outside_m / (_BORDER_M / 2 + odometry_sd_m)) / 2) + _MIN_OFF_FIELD_FACTOR

        for pose, sd_m, sd_rad, weight in self.components:
            variance = sd_m**2 + odometry_sd_m**2
            concentration = 1 / (sd_rad**2 + (odometry_sd_m / HEADING_WEIGHT_M_PER_RAD) ** 2)
            squared_distances = np.abs(positions - complex(pose.x_m, pose.y_m)) ** 2
            normal = np.exp(-squared_distances / (2 * variance)) / (math.tau * variance)
            von_mises = np.exp(concentration * np.cos(headings - pose.heading_rad)) / (math.tau * np.i0(concentration))
            densities += weight * normal * von_mises
        log_densities, mirror_log_densities = np.log(densities)
        return log_densities, mirror_log_densities


def make_startup_prior(field: Field, belief: PoseBelief, start_poses: Sequence[Pose2]) -> PosePrior:
    """The robot is at one of `start_poses`, or else in its own half."""
    components = [MixtureComponent(pose, sd_m=0.3, sd_rad=0.2, weight=0.95 / len(start_poses)) for pose in start_poses]
    own_half_weight = 0.05 if components else 0.99
    return PosePrior(field, belief.integrated_odometry, components, own_half_weight, uniform_weight=0.005)


def make_divergence_prior(field: Field, last_good: PoseBelief) -> PosePrior:
    """The filter matched the wrong line or the robot was pushed; or it fell and got up; or it was kidnapped."""
    displaced = MixtureComponent(last_good.pose, sd_m=0.5, sd_rad=0.25, weight=0.6)
    fallen = MixtureComponent(last_good.pose, sd_m=0.3, sd_rad=_UNIFORM_HEADING_SD_RAD, weight=0.3)
    return PosePrior(
        field,
        last_good.integrated_odometry,
        (displaced, fallen),
        own_half_weight=0.0,
        uniform_weight=0.1,
        max_side_log_odds=last_good.side_log_odds,
    )


def make_reentry_prior(
    field: Field, last_good: PoseBelief | None, belief: PoseBelief, reentry: ReentryPrior
) -> PosePrior:
    """After a penalty or a data timeout, the robot has not moved, or has re-entered as `reentry` says."""
    components = [MixtureComponent(last_good.pose, sd_m=0.2, sd_rad=0.15, weight=0.2)] if last_good else []
    max_side_log_odds = last_good.side_log_odds if last_good and reentry == "anywhere" else _MAX_SIDE_LOG_ODDS
    if reentry == "at_touchline":  # Level with its own penalty mark, and facing into the field.
        half_length_m, half_width_m = field.half_size_m
        x_m = (field.field.penalty_mark or half_length_m / 3) - half_length_m
        for sign in (-1, 1):
            pose = Pose2(x_m, sign * (half_width_m + _REENTRY_OFFSET_M), -sign * math.pi / 2)
            components.append(MixtureComponent(pose, sd_m=0.6, sd_rad=1.0, weight=0.3))
    return PosePrior(field, belief.integrated_odometry, components, *_REENTRY_WEIGHTS[reentry], max_side_log_odds)
