"""A Gaussian over a state vector that starts with a pose."""

from collections.abc import Sequence

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.geometry.measurement_model import HEADING, X, Y
from pitchsense.geometry.pose2 import Pose2, wrap_angle
from pitchsense.localization.state_vector import POSE, POSITION


class Gaussian:
    __slots__ = ("covariance", "mean")

    def __init__(self, mean: Float64Array, covariance: Float64Array) -> None:
        self.mean, self.covariance = mean, covariance

    @property
    def pose(self) -> Pose2:
        return Pose2(*self.mean[POSE].tolist())

    def copy(self) -> Gaussian:
        return Gaussian(self.mean.copy(), self.covariance.copy())

    def resize_like(self, template: Gaussian) -> Gaussian:
        """Return this Gaussian at the size of `template`, which supplies any missing states; itself at equal size."""
        if len(self.mean) == len(template.mean):
            return self
        size = min(len(self.mean), len(template.mean))
        resized = Gaussian(template.mean.copy(), np.zeros_like(template.covariance))
        resized.mean[:size], resized.covariance[:size, :size] = self.mean[:size], self.covariance[:size, :size]
        resized.covariance[size:, size:] = template.covariance[size:, size:]
        return resized

    def mirror_pose(self) -> None:
        """Rotate the pose by 180 degrees about the field's centre, in place."""
        self.mean[POSE] = self.pose.get_mirror_pose()
        self.covariance[POSITION] *= -1
        self.covariance[:, POSITION] *= -1


def compute_position_variance_m2(covariance: Float64Array) -> float:
    """Return the trace of the position's block of `covariance`."""
    return covariance.item(X, X) + covariance.item(Y, Y)


def merge_gaussians(components: Sequence[Gaussian], weights: Float64Array) -> Gaussian:
    """Return the Gaussian with the mixture's moments: x = sum w_i x_i, P = sum w_i (P_i + (x_i - x) (x_i - x)^T)."""
    reference_mean = components[0].mean
    offsets = np.array([component.mean for component in components]) - reference_mean
    offsets[:, HEADING] = [wrap_angle(angle_rad) for angle_rad in offsets[:, HEADING].tolist()]
    weights = weights / weights.sum()
    mean_offset = weights @ offsets
    offsets -= mean_offset
    mean_covariance = np.tensordot(weights, [component.covariance for component in components], 1)
    return Gaussian(reference_mean + mean_offset, mean_covariance + (offsets.T * weights) @ offsets)
