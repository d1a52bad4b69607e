"""The pixel at which an obstacle touches the ground, and whether that pixel is on the field.

Rays are interpolated bilinearly on a coarse grid. All constants were chosen by hand.
"""

from functools import lru_cache

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.geometry.camera_model import CameraIntrinsics
from pitchsense.geometry.ground_projection import CameraGeometry
from pitchsense.types.percepts import BOX_HEIGHT, BOX_LEFT, BOX_TOP, BOX_WIDTH
from pitchsense.types.sensors import CameraImage
from pitchsense.vision.common.boxes import BOX_CORNER, BOX_EXTENT

RAY_X, RAY_Y, RAY_Z = range(3)
GRID_ROWS, GRID_COLUMNS = 33, 9

_U, _V = range(2)
_BOUNDARY_MARGIN = 0.15  # As a fraction of a box's height: a robot that stands at the boundary occludes it.
_MIN_FOOT_FRACTION, _MAX_FOOT_FRACTION = 0.15, 0.85  # Of a box's width.


def compute_foot_pixels(boxes: Float64Array, image: CameraImage) -> Float64Array:
    """Return the pixel on each box's lower edge with the bearing of its center: a tilted camera tilts verticals."""
    if not (image.geometry and len(boxes)):
        return boxes[:, BOX_CORNER] + boxes[:, BOX_EXTENT] * (0.5, 1) - 0.5
    shape = image.image.shape[:2]
    return _compute_foot_pixels(boxes, compute_grid_rays(image.geometry, shape), shape)


def filter_by_boundary(
    boxes: Float64Array, boundary_rows: Float64Array | None, margin: float = _BOUNDARY_MARGIN
) -> Float64Array:
    """Return the boxes whose lower edge is at most `margin` times their height above the field boundary, if any."""
    if boundary_rows is None or not len(boxes):
        return boxes
    columns = (boxes[:, BOX_LEFT] + boxes[:, BOX_WIDTH] / 2).astype(int)
    return boxes[boxes[:, BOX_TOP] + (1 + margin) * boxes[:, BOX_HEIGHT] >= boundary_rows.take(columns, mode="clip")]


def compute_grid_rays(geometry: CameraGeometry, shape: tuple[int, int]) -> Float64Array:
    """Return the rays in the robot frame through a regular grid over an image of `shape`, in row-major order."""
    return _compute_camera_rays(geometry.intrinsics, shape) @ geometry.robot_from_camera[:3, :3].T


@lru_cache(maxsize=8)
def _compute_camera_rays(intrinsics: CameraIntrinsics, shape: tuple[int, int]) -> Float64Array:
    fractions = np.mgrid[0 : 1 : GRID_ROWS * 1j, 0 : 1 : GRID_COLUMNS * 1j].reshape(2, -1).T
    return intrinsics.compute_rays((fractions * shape)[:, ::-1] - 0.5)


@inline_kernel
def interpolate_ray(rays: Float64Array, shape: tuple[int, int], u: float, v: float, axis: int) -> float:
    """Return the component `axis` of the ray through (u, v)."""
    x, y = u / shape[1] * (GRID_COLUMNS - 1), v / shape[0] * (GRID_ROWS - 1)
    column, row = min(max(int(x), 0), GRID_COLUMNS - 2), min(max(int(y), 0), GRID_ROWS - 2)
    above, below, alpha = row * GRID_COLUMNS + column, (row + 1) * GRID_COLUMNS + column, x - column
    upper: float = (1 - alpha) * rays[above, axis] + alpha * rays[above + 1, axis]
    lower: float = (1 - alpha) * rays[below, axis] + alpha * rays[below + 1, axis]
    return upper + (y - row) * (lower - upper)


@inline_kernel
def _compute_bearing_offset(
    rays: Float64Array, shape: tuple[int, int], center_x: float, center_y: float, u: float, v: float
) -> float:
    """Return the horizontal cross product of the center's ray and that through (u, v): positive to the left."""
    return center_x * interpolate_ray(rays, shape, u, v, RAY_Y) - center_y * interpolate_ray(rays, shape, u, v, RAY_X)


@kernel("f8[:, ::1](f8[:, ::1], f8[:, ::1], UniTuple(i8, 2))")
def _compute_foot_pixels(boxes: Float64Array, rays: Float64Array, shape: tuple[int, int]) -> Float64Array:
    pixels = np.empty((len(boxes), 2))
    for i in range(len(boxes)):
        left, top, width, height = boxes[i, BOX_LEFT], boxes[i, BOX_TOP], boxes[i, BOX_WIDTH], boxes[i, BOX_HEIGHT]
        center_x = interpolate_ray(rays, shape, left + width / 2, top + height / 2, RAY_X)
        center_y = interpolate_ray(rays, shape, left + width / 2, top + height / 2, RAY_Y)
        left_offset = _compute_bearing_offset(rays, shape, center_x, center_y, left, top + height)
        right_offset = _compute_bearing_offset(rays, shape, center_x, center_y, left + width, top + height)
        fraction = left_offset / (left_offset - right_offset) if left_offset > right_offset else 0.5
        pixels[i, _U] = left + min(max(fraction, _MIN_FOOT_FRACTION), _MAX_FOOT_FRACTION) * width - 0.5
        pixels[i, _V] = top + height - 0.5
    return pixels
