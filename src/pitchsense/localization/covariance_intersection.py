"""A Kalman update by split covariance intersection, for a position measurement from a teammate.

A teammate's pose may already depend on this robot's, with unknown correlation. So the measurement's noise is split into
an independent part R_i and a possibly correlated part R_d (Julier and Uhlmann, "General decentralized data fusion with
covariance intersection", 2001). For the innovation v, the Jacobian H and a weight w between 0 and 1:

    P_w = P with its pose block divided by w
    K = P_w H^T (H P_w H^T + R_i + R_d / (1 - w))^-1
    x += K v,  P = P_w - K H P_w

Departures from the source: only the pose block is inflated, since only the pose can have reached the teammate; w is
chosen from a grid, to minimize `compute_pose_variance_m2`; and the update is skipped unless it reduces that variance.
"""

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.geometry.measurement_model import HEADING, X, Y
from pitchsense.geometry.pose2 import HEADING_WEIGHT_M_PER_RAD
from pitchsense.localization.gaussian import Gaussian
from pitchsense.localization.state_vector import CALIBRATION, POSE

_GATE = 9.2  # The 99% quantile of chi-squared with two degrees of freedom.
_WEIGHTS = np.array([0.995, 0.98, 0.95, 0.9, 0.75, 0.5, 0.2])[:, None, None]  # The grid of w, chosen by hand.


def compute_pose_variance_m2(covariance: Float64Array) -> float:
    """Return the trace of the pose's block of `covariance`, in the metric of Pose2.compute_distance_m."""
    return float(covariance[X, X] + covariance[Y, Y] + HEADING_WEIGHT_M_PER_RAD**2 * covariance[HEADING, HEADING])


def fuse_unique_candidate(
    state: Gaussian,
    innovations: Float64Array,
    jacobians: Float64Array,
    independent_noises: Float64Array,
    correlated_noises: Float64Array,
) -> None:
    """Update `state` in place, if exactly one of N candidate measurements is inside the gate.

    The arrays are v (N, 2), H (N, 2, CALIBRATION) over the pose and the shake, R_i (N, 2, 2) and R_d (N, 2, 2).
    """
    projected_covariances = jacobians @ state.covariance[:CALIBRATION, :CALIBRATION] @ jacobians.mT
    innovation_covariances = projected_covariances + independent_noises + correlated_noises
    squared_distances = (innovations[:, None] @ np.linalg.solve(innovation_covariances, innovations[..., None])).ravel()
    if (squared_distances < _GATE).sum() != 1:
        return
    match = squared_distances.argmin()
    priors = np.repeat(state.covariance[None], len(_WEIGHTS), axis=0)  # P_w for each w.
    priors[:, POSE, POSE] /= _WEIGHTS
    cross_covariances = priors[:, :, :CALIBRATION] @ jacobians[match].T
    gains = cross_covariances @ np.linalg.inv(
        jacobians[match] @ cross_covariances[:, :CALIBRATION]
        + independent_noises[match]
        + correlated_noises[match] / (1 - _WEIGHTS)
    )
    posteriors = priors - gains @ cross_covariances.mT
    best = min(range(len(posteriors)), key=lambda index: compute_pose_variance_m2(posteriors[index]))
    if compute_pose_variance_m2(posteriors[best]) < compute_pose_variance_m2(state.covariance):
        state.mean += gains[best] @ innovations[match]
        state.covariance = (posteriors[best] + posteriors[best].T) / 2
