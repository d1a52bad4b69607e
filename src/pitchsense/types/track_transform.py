"""A track's change of coordinate frame."""

import math

from pitchsense.common.jit import get_python_function
from pitchsense.geometry.gaussian2d import rotate_covariance, rotate_vector
from pitchsense.geometry.pose2 import Pose2
from pitchsense.types.estimates import Track


def transform_track(new_from_old: Pose2, track: Track) -> Track:
    cos, sin = math.cos(new_from_old.heading_rad), math.sin(new_from_old.heading_rad)
    x_m, y_m, _ = new_from_old @ Pose2(track.x, track.y)
    velocity = get_python_function(rotate_vector)(cos, sin, track.vx, track.vy)
    covariance = get_python_function(rotate_covariance)(cos, sin, track.var_x, track.cov_xy, track.var_y)
    return Track(track.id, x_m, y_m, *velocity, *covariance, track.existence, track.time_since_detection_s)
