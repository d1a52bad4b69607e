"""Nearest-neighbor association of camera rays with field lines, by angle.

Take a camera at height h, and a line on the ground with unit normal n, at the signed distance d from the point below
the camera. The sine of the angle between a unit ray r and the plane through the camera and the line is

    e = (h n . r_xy + d r_z) / sqrt(h^2 + d^2)

An arc is replaced by its tangent at the point nearest to the ray's ground point.
"""

from typing import NamedTuple

import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.geometry.field_model import Field
from pitchsense.tools.calibration.camera_mount.columns import X, Y, Z

NO_LINE = -1
# Both were chosen by hand.
MIN_DEPRESSION_SINE = 0.06  # A ray that is nearer to the horizon has no usable ground point.
_MAX_OVERSHOOT_RAD = 0.02  # Beyond the end of a line segment.


class LineAssociations(NamedTuple):
    """One entry for each ray."""

    positions_m: Float64Array  # (N, 2): where the ray meets the ground.
    line_indices: AnyArray  # Straight segments come first, then arcs. NO_LINE beyond the end of the nearest line.
    normals: Float64Array  # (N, 2): n.
    distances_m: Float64Array  # d.
    residuals_rad: Float64Array  # e.


def associate_lines(field: Field, rays: Float64Array, camera_positions_m: Float64Array) -> LineAssociations:
    """Return the nearest line for each of `rays`. Both arrays are (N, 3), in the field frame."""
    # Points and directions on the ground are complex numbers. Arrays are (rays, lines), or broadcast to that.
    nadirs = camera_positions_m[:, X, None] + 1j * camera_positions_m[:, Y, None]
    heights_m, rays_z = camera_positions_m[:, Z, None], rays[:, Z, None]
    rays_xy, ranges_m = rays[:, X, None] + 1j * rays[:, Y, None], heights_m / np.maximum(-rays_z, MIN_DEPRESSION_SINE)
    positions = nadirs + rays_xy * ranges_m
    x, y, direction_x, direction_y, half_lengths_m = field.segments.T
    center_x, center_y, radii_m = np.vstack((field.corner_arcs, [(0, 0, field.circle_radius_m)])).T
    centers, radii_m = (center_x + 1j * center_y)[radii_m > 0], radii_m[radii_m > 0]
    arc_normals = np.exp(1j * np.angle(positions - centers))
    normals = np.hstack((np.tile(1j * direction_x - direction_y, (len(rays), 1)), arc_normals))
    line_points = np.hstack((np.tile(x + 1j * y, (len(rays), 1)), centers + radii_m * arc_normals))
    along_m = np.abs(((positions - line_points) * normals.conj()).imag)
    overshoots_m = along_m - np.append(half_lengths_m, np.zeros(len(centers)))
    distances_m = ((line_points - nadirs) * normals.conj()).real
    residuals_rad = (heights_m * (rays_xy * normals.conj()).real + distances_m * rays_z) / np.hypot(
        heights_m, distances_m
    )
    overshoots_rad = overshoots_m.clip(0) * heights_m / ranges_m**2
    line_indices = np.hypot(residuals_rad, overshoots_rad).argmin(axis=1)
    nearest = np.arange(len(rays)), line_indices
    return LineAssociations(
        np.hstack((positions.real, positions.imag)),
        np.where(overshoots_rad[nearest] > _MAX_OVERSHOOT_RAD, NO_LINE, line_indices),
        np.column_stack((normals[nearest].real, normals[nearest].imag)),
        distances_m[nearest],
        residuals_rad[nearest],
    )
