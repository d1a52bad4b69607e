"""An image's ground points in the frame of the integrated odometry, which needs no pose on the field."""

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.geometry.measurement_model import MEASUREMENT_STATE_SIZE, POSE_SIZE, transform_points_to_field
from pitchsense.types.estimates import PoseBelief

# In odometry's frame, the camera's errors remain, and the pose has odometry's short-term error of 1 cm and 0.01 rad.
_CAMERA_ERROR_MASK = np.outer(*[np.arange(MEASUREMENT_STATE_SIZE) >= POSE_SIZE] * 2)
_ODOMETRY_COVARIANCE = np.diag(0.01**2 * (np.arange(MEASUREMENT_STATE_SIZE) < POSE_SIZE))


def transform_points_to_odometry(
    belief: PoseBelief, covariance_inflation: float, field_of_view: Float64Array, in_robot: Float64Array
) -> Float64Array:
    """Return the points, with the camera errors' covariance times `covariance_inflation`. Other columns are copied."""
    state = np.concatenate((belief.image_odometry, belief.mean[POSE_SIZE:]))
    covariance = covariance_inflation * _CAMERA_ERROR_MASK * belief.covariance + _ODOMETRY_COVARIANCE
    return transform_points_to_field(state, covariance, field_of_view, in_robot)
