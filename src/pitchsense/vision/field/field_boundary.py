"""Segmentation of the field on a grid of cells, and its boundary in the image.

Each column of cells is scanned upwards with a cumulative score: +1 for a field cell and -_NON_FIELD_COST for any other.
The field's top in that column is the row of the maximum. The boundary is the upper convex hull of these tops, so it
passes behind robots. All constants were chosen by hand.
"""

from typing import NamedTuple

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array, UInt8Array
from pitchsense.common.jit import kernel
from pitchsense.vision.field.field_color import (
    BLUE,
    COLOR_INTENSITY,
    FIELD_COLOR_TYPE,
    GREEN,
    MIN_FIELD_FRACTION,
    RED,
    FieldColor,
    estimate_field_color,
    is_chromatic,
    matches_field_color,
)

_CELLS_PER_ROW = 160
_MIN_STEP_PX, _MIN_IMAGE_SIDE_CELLS = 2, 12
_COLOR_SAMPLING_CELLS = 6
_MIN_INTENSITY_RATIO = 0.25  # Relative to the field's. A black curtain reflects the field's hue.
_NON_FIELD_COST = 1.5
# A column has reached the field once its score exceeds _ON_FIELD_SCORE. Until then the score is at least
# _MIN_INITIAL_SCORE, so that the robot's own body at the bottom of the image does not cancel the field above it.
_ON_FIELD_SCORE, _MIN_INITIAL_SCORE = 5, -3
# A column ends at a gap of more than _MAX_GAP_CELLS + _MAX_GAP_CELLS_PER_ROW * row. That is wider than any line, and a
# neighboring field may lie beyond it.
_MAX_GAP_CELLS, _MAX_GAP_CELLS_PER_ROW = 6, 0.2
_TERMINATED_SCORE, _NO_ROW = -1e6, 1e9
# On a gray field, a cell's intensity is within a relative tolerance of its column's exponential moving average.
_ON_FIELD_TOLERANCE, _INITIAL_TOLERANCE, _INTENSITY_SMOOTHING = 0.2, 0.5, 0.3
_MAX_TEXTURE_DIFFERENCE = 30  # Gray levels. Limits the effect of an edge on the texture noise.
_EROSION_RADIUS_CELLS = 3  # So that a few green columns behind the field do not raise the boundary.


class FieldRegion(NamedTuple):
    color: FieldColor
    step_px: int  # The side of a cell, and the spacing of scan lines.
    mask: UInt8Array  # For each cell: 1 if it has the field's color.
    red_channel: UInt8Array  # For each cell.
    texture_noise: (
        Float64Array  # For each row of cells: the mean absolute difference in green between adjacent field cells.
    )
    boundary_rows: Float64Array  # For each image column: the row at which the field begins.
    top_row: float  # The minimum of `boundary_rows`.


def detect_field_region(bgr: UInt8Array, boundary_rows: Float64Array | None = None) -> FieldRegion | None:
    """Return None if the image shows no field. `boundary_rows`, for each image column, replaces the scan's result."""
    height, width = bgr.shape[:2]
    step_px = max(round(width / _CELLS_PER_ROW), _MIN_STEP_PX)
    if min(height, width) < _MIN_IMAGE_SIDE_CELLS * step_px:
        return None
    color = estimate_field_color(
        bgr, _COLOR_SAMPLING_CELLS * step_px, np.empty(0) if boundary_rows is None else boundary_rows
    )
    if not color[COLOR_INTENSITY]:
        return None
    mask, red_channel = np.empty((2, height // step_px, width // step_px), np.uint8)
    texture_noise, top_rows = np.zeros(len(mask)), np.empty(mask.shape[1], np.float32)
    _segment_field(bgr, step_px, color, mask, red_channel, texture_noise, top_rows)
    if boundary_rows is None:
        if cv2.countNonZero(mask) < MIN_FIELD_FRACTION * mask.size:
            return None
        boundary_rows = _compute_convex_boundary(top_rows, step_px, width)
    return FieldRegion(color, step_px, mask, red_channel, texture_noise, boundary_rows, float(boundary_rows.min()))


@kernel(f"void(u1[:, :, ::1], i8, {FIELD_COLOR_TYPE}, u1[:, ::1], u1[:, ::1], f8[::1], f4[::1])")
def _segment_field(
    bgr: UInt8Array,
    step_px: int,
    color: FieldColor,
    mask: UInt8Array,
    red_channel: UInt8Array,
    texture_noise: Float64Array,
    top_rows: AnyArray,
) -> None:
    """Fill the last four arrays. `top_rows` receives the row of cells at which each column's score is highest."""
    row_count, column_count = mask.shape
    blue, green = np.empty(column_count, np.float32), np.empty(column_count, np.float32)
    red, mean_intensities = np.empty(column_count, np.float32), np.empty(column_count, np.float32)
    scores, best_scores = np.zeros(column_count, np.float32), np.zeros(column_count, np.float32)
    is_field = np.empty(column_count, np.float32)  # As uint8, it would prevent vectorization.
    for x in range(column_count):
        top_rows[x], mean_intensities[x] = row_count, color[COLOR_INTENSITY]
    for y in range(row_count - 1, -1, -1):
        v = y * step_px + step_px // 2
        for x in range(column_count):
            u = np.uint64(x * step_px + step_px // 2)
            blue[x], green[x], red[x] = bgr[v, u, BLUE], bgr[v, u, GREEN], bgr[v, u, RED]
        if is_chromatic(color):
            for x in range(column_count):
                is_bright = blue[x] + green[x] + red[x] > np.float32(_MIN_INTENSITY_RATIO * color[COLOR_INTENSITY])
                is_field[x] = is_bright & matches_field_color(blue[x], green[x], red[x], color)
        else:
            for x in range(column_count):
                change = blue[x] + green[x] + red[x] - mean_intensities[x]
                tolerance = np.float32(_ON_FIELD_TOLERANCE if best_scores[x] > _ON_FIELD_SCORE else _INITIAL_TOLERANCE)
                is_field[x] = abs(change) < mean_intensities[x] * tolerance
                mean_intensities[x] += change * np.float32(_INTENSITY_SMOOTHING) if is_field[x] else np.float32(0)
        max_drop = np.float32(_NON_FIELD_COST * (_MAX_GAP_CELLS + _MAX_GAP_CELLS_PER_ROW * y))
        for x in range(column_count):
            best_score = best_scores[x]
            score = scores[x] + is_field[x] * np.float32(1 + _NON_FIELD_COST) - np.float32(_NON_FIELD_COST)
            is_on_field = best_score > np.float32(_ON_FIELD_SCORE)
            score = max(score, np.float32(_TERMINATED_SCORE) if is_on_field else np.float32(_MIN_INITIAL_SCORE))
            score = np.float32(_TERMINATED_SCORE) if score < best_score - max_drop else score
            top_rows[x] = min(top_rows[x], np.float32(y) if score > best_score else np.float32(_NO_ROW))
            scores[x], best_scores[x] = score, max(best_score, score)
        for x in range(column_count):
            mask[y, x] = np.int32(is_field[x])
        for x in range(column_count):
            red_channel[y, x] = np.int32(red[x])
        total_difference = pair_count = 0
        for x in range(column_count - 1):
            is_pair = mask[y, x] & mask[y, x + 1]
            total_difference += is_pair * min(abs(np.int32(green[x] - green[x + 1])), _MAX_TEXTURE_DIFFERENCE)
            pair_count += is_pair
        texture_noise[y] = total_difference / (pair_count + 1)


@kernel("f8[::1](f4[::1], i8, i8)")
def _compute_convex_boundary(top_rows: AnyArray, step_px: int, width: int) -> Float64Array:
    """Return the image row of the upper convex hull of `top_rows` at each image column, by a monotone chain."""
    hull_u, hull_v, count = np.empty(len(top_rows)), np.empty(len(top_rows)), 0
    for x in range(len(top_rows)):
        u, v = x * (width - 1) / (len(top_rows) - 1), 0.0
        for neighbor in range(max(x - _EROSION_RADIUS_CELLS, 0), min(x + _EROSION_RADIUS_CELLS + 1, len(top_rows))):
            v = max(v, top_rows[neighbor] * step_px)
        while count > 1:
            alpha = (hull_u[count - 1] - hull_u[count - 2]) / (u - hull_u[count - 2])
            if hull_v[count - 1] < hull_v[count - 2] + alpha * (v - hull_v[count - 2]):
                break
            count -= 1
        hull_u[count], hull_v[count] = u, v
        count += 1
    boundary_rows, right = np.empty(width), 1
    for column in range(width):
        right += hull_u[right] < column and right < count - 1
        alpha = (column - hull_u[right - 1]) / (hull_u[right] - hull_u[right - 1])
        boundary_rows[column] = hull_v[right - 1] + alpha * (hull_v[right] - hull_v[right - 1])
    return boundary_rows
