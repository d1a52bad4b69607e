"""Where robots can appear in an image, and at what size, from the camera geometry and the field boundary.

A robot of the height H at the distance d appears f H / d px tall, for the focal length f. If the unit ray to its feet
has the vertical component z, then d = h / -z for the camera height h, and the expected height is -z f H / h px. All
constants were chosen by hand.
"""

import math

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.geometry.ground_projection import CameraGeometry
from pitchsense.types.percepts import BOX_HEIGHT, BOX_LEFT, BOX_SIZE, BOX_TOP, BOX_WIDTH
from pitchsense.vision.legacy.robot_model import MIN_BOX_SIDE_PX
from pitchsense.vision.legacy.robot_proposals import SearchBand, list_pyramid_scales
from pitchsense.vision.robots.foot_points import GRID_COLUMNS, RAY_Z, compute_grid_rays, interpolate_ray

_HEIGHT_RADII = 4.0  # A robot's approximate height over its radius, in any league.
_MIN_CAMERA_HEIGHT_M = 1e-3
_POSTURES = ((0.5, 1.2), (0.5, 0.75), (1.0, 0.35))  # Width and height over H: standing, crouching, fallen.
# An octave is searched for the longer sides within these multiples of MIN_BOX_SIDE_PX: its range of 1 to 2, plus 15%.
_MIN_OCTAVE_SIZE_RATIO, _MAX_OCTAVE_SIZE_RATIO = 0.85, 2.3
_BAND_MARGIN_PX = 2  # In the octave's pixels.
_FULL_SEARCH_HEIGHT_PX = 32  # A lower octave is searched entirely, for near robots whose feet are out of view.
_MIN_SIZE_RATIO, _MAX_SIZE_RATIO = 0.3, 2.0  # A box's longer side over the expected height.
_TRUNCATION_MARGIN = 0.1  # A box within this fraction of its height of the image's top or bottom may be truncated.


class RobotScalePrior:
    """A robot's expected size and apparent tilt at each position in one image."""

    def __init__(
        self, geometry: CameraGeometry, shape: tuple[int, int], radius_m: float, boundary_rows: Float64Array
    ) -> None:
        self._shape, self._boundary_rows = shape, boundary_rows
        self._rays = compute_grid_rays(geometry, shape)
        self._height_at_1_m_px = geometry.intrinsics.focal_px * _HEIGHT_RADII * radius_m
        self._nadir_height_px = self._height_at_1_m_px / max(geometry.position_m.item(RAY_Z), _MIN_CAMERA_HEIGHT_M)

    def compute_search_bands(self, range_m: float) -> list[SearchBand]:
        """Return, for each octave, the rows that can hold the center of a robot of its size within `range_m`."""
        min_height_px, image_height, bands = self._height_at_1_m_px / range_m, self._shape[0], list[SearchBand]()
        for factor in list_pyramid_scales(self._shape):
            if image_height < _FULL_SEARCH_HEIGHT_PX * factor:
                bands.append(SearchBand(factor, 0, image_height - factor))
            elif 2 * MIN_BOX_SIDE_PX * factor > min_height_px:
                first_row, last_row = _compute_center_row_range(
                    self._rays, self._nadir_height_px, self._boundary_rows, self._shape, min_height_px, factor
                )
                if first_row <= last_row:
                    margin_px = _BAND_MARGIN_PX * factor
                    bands.append(SearchBand(factor, first_row - margin_px, last_row + margin_px))
        return bands

    def filter_by_size(self, boxes: Float64Array) -> Float64Array:
        """Return the boxes of about the expected size. A box that the image's edge truncates has no minimum size."""
        return _filter_by_size(boxes, self._rays, self._nadir_height_px, self._shape)


@inline_kernel
def _copy_box(boxes: Float64Array, index: int, box: Float64Array) -> None:
    for column in range(BOX_SIZE):
        boxes[index, column] = box[column]


@kernel("UniTuple(f8, 2)(f8[:, ::1], f8, f8[::1], UniTuple(i8, 2), f8, i8)")
def _compute_center_row_range(
    rays: Float64Array,
    nadir_height_px: float,
    boundary_rows: Float64Array,
    shape: tuple[int, int],
    min_height_px: float,
    downscale_factor: int,
) -> tuple[float, float]:
    """Return the range of box centers, over foot positions and postures, that suit one octave; first > last if none."""
    (image_height, image_width), first_row, last_row = shape, math.inf, -math.inf
    for column in range(GRID_COLUMNS):
        u = column * (image_width - 1) // (GRID_COLUMNS - 1)
        for v in range(image_height, 0, -downscale_factor):
            height_px = -nadir_height_px * interpolate_ray(rays, shape, float(u), float(v), RAY_Z)
            if v + downscale_factor < boundary_rows[u] or height_px < min_height_px / 2:
                continue
            height_px = max(height_px, min_height_px)
            for width_ratio, height_ratio in _POSTURES:
                visible_height_px = min(height_ratio * height_px, v)
                size_ratio = max(visible_height_px, width_ratio * height_px) / (MIN_BOX_SIDE_PX * downscale_factor)
                if _MIN_OCTAVE_SIZE_RATIO < size_ratio < _MAX_OCTAVE_SIZE_RATIO:
                    center_row = v - visible_height_px / 2
                    first_row, last_row = min(first_row, center_row), max(last_row, center_row)
    return first_row, last_row


@kernel("f8[:, ::1](f8[:, ::1], f8[:, ::1], f8, UniTuple(i8, 2))")
def _filter_by_size(
    boxes: Float64Array, rays: Float64Array, nadir_height_px: float, shape: tuple[int, int]
) -> Float64Array:
    selected, count = np.empty_like(boxes), 0
    for box in boxes:
        _copy_box(selected, count, box)
        left, top, width, height = box[BOX_LEFT], box[BOX_TOP], box[BOX_WIDTH], box[BOX_HEIGHT]
        size_px = max(width, height)
        expected_px = -nadir_height_px * interpolate_ray(rays, shape, left + width / 2, top + height, RAY_Z)
        is_truncated = top < _TRUNCATION_MARGIN * height or top + (1 + _TRUNCATION_MARGIN) * height > shape[0]
        count += (is_truncated or size_px > _MIN_SIZE_RATIO * expected_px) and size_px < _MAX_SIZE_RATIO * expected_px
    return selected[:count]
