"""The convex solid of which robots, people and furniture are made. An array has one in each row.

In its own frame, divided by its half size, a solid is the part of the cube [-1, 1]^3 that satisfies

    radial (x^2 + y^2) + axial z^2 + taper z <= 1

so one intersection routine serves boxes, rounded boxes, cylinders, ellipsoids and tapered limbs.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pitchsense.common.array_types import Float64Array

type Vector = Sequence[float]
type SolidRow = tuple[float, ...]

# Columns: the centre (m), the three unit axes, the half size along each (m), a Shape, and a Material.
CENTER, AXIS_X, AXIS_Y, AXIS_Z, HALF_SIZE = range(0, 15, 3)
RADIAL, AXIAL, TAPER, SMOOTHING, SOLID_BGR = range(15, 20)
GLOSS, PATTERN, PATTERN_SIZE, PATTERN_CONTRAST, SOLID_SIZE = range(22, 27)
SOLID_CENTER, SOLID_AXES, SOLID_HALF_SIZE = slice(CENTER, AXIS_X), slice(AXIS_X, HALF_SIZE), slice(HALF_SIZE, RADIAL)
NO_SOLIDS = np.empty((0, SOLID_SIZE))

PLAIN, PANELS, SCREWS, FOLDS, PRINT, STRIPES, NET = range(7)  # Values of Material.pattern.

ALONG_Z = 1, 0, 0, 0, 1, 0, 0, 0, 1  # Axes that put the solid's z along an axis of the parent frame.
ALONG_Y = 1, 0, 0, 0, 0, -1, 0, 1, 0
ALONG_X = 0, 0, -1, 0, 1, 0, 1, 0, 0


class Shape(NamedTuple):
    radial: float
    axial: float
    taper: float = 0.0
    smoothing: float = 0.0  # From 0 to 1: how far the normals are bent to shade the edges as fillets.


BOX, ROUNDED_BOX, PILLOW = Shape(0, 0, 0, 0.25), Shape(0.55, 0.42, 0, 0.9), Shape(0.72, 0.62, 0, 0.8)
CYLINDER, BARREL, ELLIPSOID = Shape(1, 0, 0, 0.15), Shape(1, 0.55, 0, 0.2), Shape(1, 1)


class Material(NamedTuple):
    bgr: Vector
    gloss: float = 0.0  # From 0 to 1.
    pattern: int = PLAIN
    pattern_size: float = 1.0  # In the unit of the solid's size.
    pattern_contrast: float = 0.0


def make_tapered_shape(bottom_radius: float, top_radius: float, bulge: float = 0.1) -> Shape:
    """Return a round shape with these end radii, as fractions of the half size. `bulge` adds to the squared waist."""
    waist = (bottom_radius**2 + top_radius**2) / 2 + bulge
    return Shape(1 / waist, bulge / waist, (bottom_radius**2 - top_radius**2) / 2 / waist, 0.1)


def make_solid(shape: Shape, center: Vector, half_size: Vector, material: Material, axes: Vector = ALONG_Z) -> SolidRow:
    bgr, *finish = material
    return (*center, *axes, *half_size, *shape, *bgr, *finish)


def make_rod(start: Vector, end: Vector, radius: float, material: Material, shape: Shape = CYLINDER) -> SolidRow:
    dx, dy, dz = (b - a for a, b in zip(start, end, strict=True))
    azimuth_rad, polar_rad = math.atan2(dy, dx), math.atan2(math.hypot(dx, dy), dz)
    center = [(a + b) / 2 for a, b in zip(start, end, strict=True)]
    half_size = radius, radius, math.hypot(dx, dy, dz) / 2
    return make_solid(shape, center, half_size, material, make_axes(polar_rad, azimuth_rad))


def make_axes(pitch_rad: float, yaw_rad: float = 0.0) -> Vector:
    """Return the columns of Rz(yaw) Ry(pitch)."""
    cp, sp, cy, sy = math.cos(pitch_rad), math.sin(pitch_rad), math.cos(yaw_rad), math.sin(yaw_rad)
    return cy * cp, sy * cp, -sp, -sy, cy, 0, cy * sp, sy * sp, cp


def stack_solids(rows: Sequence[SolidRow]) -> Float64Array:
    return np.array(rows, float).reshape(-1, SOLID_SIZE)
