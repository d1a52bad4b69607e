"""The range of plausible ball diameters at each image row."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.geometry.camera_model import RAY_GRID_SHAPE
from pitchsense.geometry.ground_projection import CameraGeometry
from pitchsense.types.percepts import CIRCLE_RADIUS, CIRCLE_V

_BAND_ROW_COUNT = 65  # Search bands have a resolution of 1/64 of the image height.
_EMPTY_BAND_PX = 1.0, 0.0
_MIN, _MAX = range(2)


@dataclass(frozen=True, eq=False)
class BallSizePrior:
    """A row fraction is an image row divided by `height_px`."""

    height_px: int
    limits_px: Float64Array  # The minimum and maximum diameter on the ground, at evenly spaced rows from top to bottom.
    airborne_min_diameter_px: float = np.inf  # A ball at least this large may exceed the maximum: it may be airborne.
    # The first and last row, and the minimum and maximum diameter, to which the search bands are restricted.
    search_limits_px: tuple[float, float, float, float] = (0.0, np.inf, 0.0, np.inf)

    @classmethod
    def from_geometry(
        cls, geometry: CameraGeometry, radius_m: float, tolerance: float, airborne_min_diameter_px: float
    ) -> Self:
        """Take each row's range of projected diameters, and widen it by the factor `tolerance` at both ends."""
        radii_px = geometry.compute_ball_radii_px(None, radius_m).reshape(RAY_GRID_SHAPE)
        limits_px = _compute_row_limits(radii_px, tolerance)
        return cls(geometry.intrinsics.height_px, limits_px, airborne_min_diameter_px)

    def interpolate_limits(self, row_fractions: Float64Array) -> tuple[Float64Array, Float64Array]:
        """Return the minimum and the maximum diameter (px) of a ball on the ground at each row fraction."""
        positions, indices = row_fractions * (len(self.limits_px) - 1), np.arange(len(self.limits_px))
        minima_px, maxima_px = self.limits_px.T
        return np.interp(positions, indices, minima_px), np.interp(positions, indices, maxima_px)

    def is_on_ground(self, circles: Float64Array) -> AnyArray:
        """Return a mask of the circles that are no larger than a ball on the ground at their row."""
        return _check_on_ground(self.limits_px, self.height_px, circles)

    def is_size_plausible(self, circles: Float64Array) -> AnyArray:
        """Return a mask of the circles with a size that a ball, on the ground or airborne, can have at their row."""
        return _check_sizes(self.limits_px, self.height_px, self.airborne_min_diameter_px, circles)

    def compute_search_bands_px(self, diameters_px: Float64Array) -> Float64Array:
        """Return the first and the last row at which each diameter is plausible; first > last if there is none."""
        return _compute_bands(
            self.limits_px, self.height_px, self.airborne_min_diameter_px, self.search_limits_px, diameters_px
        )

    def split_search_bands_px(self, diameters_px: Float64Array) -> tuple[Float64Array, Float64Array]:
        """Return the search bands for balls on the ground, and the remainder, in which they are airborne.

        If the camera looks backward or is upside down, the remainder may also cover the band on the ground.
        """
        ground_px = _compute_bands(self.limits_px, self.height_px, np.inf, self.search_limits_px, diameters_px)
        airborne_px = self.compute_search_bands_px(diameters_px)
        ends_together = ground_px[:, _MAX] == airborne_px[:, _MAX]
        airborne_px[ends_together, _MAX] = ground_px[ends_together, _MIN] - 1
        airborne_px[diameters_px < self.airborne_min_diameter_px] = _EMPTY_BAND_PX
        return ground_px, airborne_px


@kernel("f8[:, ::1](f8[:, ::1], f8)")
def _compute_row_limits(radii_px: Float64Array, tolerance: float) -> Float64Array:
    limits_px = np.empty((len(radii_px), 2))
    for row in range(len(radii_px)):
        limits_px[row, _MIN], limits_px[row, _MAX] = (
            2 * radii_px[row].min() / tolerance,
            2 * radii_px[row].max() * tolerance,
        )
    return limits_px


@inline_kernel
def _interpolate_limit(limits_px: Float64Array, row_fraction: float, column: int) -> float:
    last_row = len(limits_px) - 1
    position = min(row_fraction, 1.0) * last_row if row_fraction > 0 else 0.0
    above_px, below_px = limits_px[int(position), column], limits_px[min(int(position) + 1, last_row), column]
    return float(above_px + (position - int(position)) * (below_px - above_px))


@inline_kernel
def _is_plausible(limits_px: Float64Array, airborne_min_px: float, row_fraction: float, diameter_px: float) -> bool:
    return diameter_px >= _interpolate_limit(limits_px, row_fraction, _MIN) and (
        diameter_px >= airborne_min_px or diameter_px <= _interpolate_limit(limits_px, row_fraction, _MAX)
    )


@kernel("b1[::1](f8[:, :], i8, f8[:, :])")
def _check_on_ground(limits_px: Float64Array, height_px: int, circles: Float64Array) -> AnyArray:
    mask = np.empty(len(circles), np.bool_)
    for i in range(len(circles)):
        mask[i] = 2 * circles[i, CIRCLE_RADIUS] <= _interpolate_limit(limits_px, circles[i, CIRCLE_V] / height_px, _MAX)
    return mask


@kernel("b1[::1](f8[:, :], i8, f8, f8[:, :])")
def _check_sizes(limits_px: Float64Array, height_px: int, airborne_min_px: float, circles: Float64Array) -> AnyArray:
    mask = np.empty(len(circles), np.bool_)
    for i in range(len(circles)):
        mask[i] = _is_plausible(
            limits_px, airborne_min_px, circles[i, CIRCLE_V] / height_px, 2 * circles[i, CIRCLE_RADIUS]
        )
    return mask


@kernel("f8[:, ::1](f8[:, :], i8, f8, UniTuple(f8, 4), f8[:])")
def _compute_bands(
    limits_px: Float64Array,
    height_px: int,
    airborne_min_px: float,
    search_limits_px: tuple[float, float, float, float],
    diameters_px: Float64Array,
) -> Float64Array:
    min_row_px, max_row_px, min_diameter_px, max_diameter_px = search_limits_px
    bands_px, has_band = np.empty((len(diameters_px), 2)), False
    for i, diameter_px in enumerate(diameters_px):
        first_px, last_px = np.inf, -np.inf
        for row in range(_BAND_ROW_COUNT):
            row_fraction = row / (_BAND_ROW_COUNT - 1)
            if _is_plausible(limits_px, airborne_min_px, row_fraction, diameter_px):
                first_px, last_px = min(first_px, row_fraction * height_px), row_fraction * height_px
        top_px, bottom_px = max(first_px, min_row_px), min(last_px, max_row_px)
        if top_px <= bottom_px and min_diameter_px <= diameter_px <= max_diameter_px:
            bands_px[i, _MIN], bands_px[i, _MAX] = top_px, bottom_px
        elif first_px <= last_px and not has_band:
            # The smallest plausible diameter keeps one row, because the cascade's size bias is relative to it.
            bands_px[i, _MIN] = bands_px[i, _MAX] = first_px
        else:
            bands_px[i, _MIN], bands_px[i, _MAX] = _EMPTY_BAND_PX
        has_band |= first_px <= last_px
    return bands_px
