"""Gaussians in the plane. A *point* is one stored as a row: x, y (m), var_x, cov_xy, var_y (m^2)."""

import math
from typing import Annotated

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.jit import inline_kernel

CHI_SQUARED_95 = 5.991  # The squared Mahalanobis distance of the 95% ellipse in two dimensions.
POINT_X, POINT_Y, POINT_VAR_X, POINT_COV_XY, POINT_VAR_Y, POINT_SIZE = range(6)
POINT_POSITION, POINT_COVARIANCE = slice(POINT_VAR_X), slice(POINT_VAR_X, POINT_SIZE)
NO_POINTS = np.empty((0, POINT_SIZE))

# The annotation is the array's shape.
type Point = Annotated[Float64Array, (POINT_SIZE,)]
type Points = Annotated[Float64Array, (-1, POINT_SIZE)]


@inline_kernel
def rotate_vector(cos: float, sin: float, x: float, y: float) -> tuple[float, float]:
    """Return R (x, y), where R = [[cos, -sin], [sin, cos]]."""
    return cos * x - sin * y, sin * x + cos * y


@inline_kernel
def compute_unit_vector(x: float, y: float) -> tuple[float, float]:
    """Return (x, y) normalized, or (1, 0) for the zero vector."""
    length = math.sqrt(x * x + y * y)
    return (x / length, y / length) if length > 0 else (1.0, 0.0)


@inline_kernel
def rotate_covariance(cos: float, sin: float, xx: float, xy: float, yy: float) -> tuple[float, float, float]:
    """Return the entries xx, xy and yy of R P R^T, where P = [[xx, xy], [xy, yy]]."""
    return (
        cos * cos * xx - 2 * cos * sin * xy + sin * sin * yy,
        cos * sin * (xx - yy) + (cos * cos - sin * sin) * xy,
        sin * sin * xx + 2 * cos * sin * xy + cos * cos * yy,
    )


@inline_kernel
def compute_gated_density(innovation: tuple[float, float, float, float, float], gate: float) -> float:
    """Return N(v; 0, S) = exp(-d / 2) / (2 pi sqrt(det S)), with d = v^T S^-1 v; or zero if d is at least `gate`.

    `innovation` is v = (dx, dy), then the entries xx, xy and yy of S.
    """
    dx, dy, xx, xy, yy = innovation
    determinant = xx * yy - xy * xy
    scaled_distance = yy * dx * dx - 2 * xy * dx * dy + xx * dy * dy  # d det S
    if not 0 <= scaled_distance < gate * determinant:
        return 0.0
    return math.exp(-scaled_distance / determinant / 2) / (math.tau * math.sqrt(determinant))
