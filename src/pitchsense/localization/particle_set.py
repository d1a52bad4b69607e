"""A weighted set of Gaussian particles, and its reduction and clustering by non-maximum suppression (NMS).

On a symmetric field each particle also represents its mirror image, and distances are to whichever of the two is
nearer in heading.
"""

import math

import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.geometry.field_model import Field
from pitchsense.geometry.measurement_model import HEADING, POSE_SIZE, X, Y
from pitchsense.geometry.pose2 import HEADING_WEIGHT_M_PER_RAD, Pose2
from pitchsense.localization.gaussian import Gaussian
from pitchsense.localization.state_vector import POSE

# All chosen by hand.
MODE_RADIUS_M = 0.4  # Particles within this distance belong to one mode.
_DUPLICATE_RADIUS_M = 0.15
_MIN_RELATIVE_LOG_WEIGHT = -20.0
_CANDIDATES_PER_MAXIMUM = 8  # Bounds the quadratic cost of NMS.


def compute_pose_distances_m(field: Field, poses: Float64Array, other_poses: Float64Array) -> Float64Array:
    """Return Pose2.compute_distance_m from each of `poses` (N, 3) to each of `other_poses` (M, 3), as (N, M).

    On a symmetric field it is to the other pose or its mirror image, whichever is nearer in heading.
    """
    angles = (poses[:, None, HEADING] - other_poses[:, HEADING] + math.pi) % math.tau - math.pi
    signs = np.where(np.abs(angles) > math.pi / 2, -1, 1) if field.is_symmetric else np.ones_like(angles)
    angles = np.where(signs < 0, math.pi - np.abs(angles), angles)
    dx, dy = poses[:, None, X] - signs * other_poses[:, X], poses[:, None, Y] - signs * other_poses[:, Y]
    distances_m: Float64Array = np.sqrt(dx * dx + dy * dy + HEADING_WEIGHT_M_PER_RAD**2 * angles * angles)
    return distances_m


def suppress_non_maxima(
    field: Field, poses: Float64Array, scores: Float64Array, radius_m: float, max_count: int
) -> tuple[list[int], AnyArray]:
    """Greedily select up to `max_count` poses that are at least `radius_m` apart, by descending score.

    Return their indices, and for every pose the rank of the selected one that suppresses it, or -1.
    """
    order = np.argsort(-scores, kind="stable")[: _CANDIDATES_PER_MAXIMUM * max_count]
    is_near = compute_pose_distances_m(field, poses[order], poses[order]) < radius_m
    maxima, labels, is_unassigned = list[int](), np.full(len(poses), -1), np.ones(len(order), bool)
    while is_unassigned.any() and len(maxima) < max_count:
        rank = int(is_unassigned.argmax())
        labels[order[is_near[rank] & is_unassigned]] = len(maxima)
        maxima.append(int(order[rank]))
        is_unassigned &= ~is_near[rank]
    return maxima, labels


class ParticleSet:
    def __init__(self, field: Field, max_count: int) -> None:
        self._field, self._max_count = field, max_count
        self.states: list[Gaussian] = []
        self.log_weights: Float64Array = np.empty(0)

    @property
    def poses(self) -> Float64Array:
        return np.array([state.mean[POSE] for state in self.states]).reshape(-1, POSE_SIZE)

    @property
    def weights(self) -> Float64Array:
        """Normalized to a sum of one."""
        weights: Float64Array = np.exp(self.log_weights - self.log_weights.max())
        return weights / weights.sum()

    def add_particles(self, states: list[Gaussian], log_weights: Float64Array) -> None:
        self.states, self.log_weights = self.states + states, np.concatenate((self.log_weights, log_weights))

    def prune_particles(self) -> None:
        """Remove duplicates and particles of negligible weight, and keep up to `max_count`, by descending weight."""
        indices, _ = suppress_non_maxima(
            self._field, self.poses, self.log_weights, _DUPLICATE_RADIUS_M, self._max_count
        )
        min_log_weight = self.log_weights[indices[0]] + _MIN_RELATIVE_LOG_WEIGHT
        indices = [index for index in indices if self.log_weights[index] > min_log_weight]
        self.states, self.log_weights = [self.states[index] for index in indices], self.log_weights[indices]

    def compute_modes(self) -> tuple[list[Gaussian], Float64Array]:
        """Return each mode's best particle and the mode's total weight, by descending weight."""
        maxima, labels = suppress_non_maxima(self._field, self.poses, self.log_weights, MODE_RADIUS_M, len(self.states))
        weights = np.bincount(labels, self.weights).astype(float)
        order = np.argsort(-weights, kind="stable")
        return [self.states[maxima[mode]] for mode in order], weights[order]

    def compute_weight_near(self, pose: Pose2, radius_m: float) -> float:
        distances_m = compute_pose_distances_m(self._field, self.poses, np.array([pose])).ravel()
        return float(self.weights @ (distances_m < radius_m))
