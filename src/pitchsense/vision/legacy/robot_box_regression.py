"""Decoding of the robot networks' outputs into boxes with log odds.

Each edge of a reference box moves by BOX_DELTA_SCALE times its delta times the box's width or height. The result is
clipped to the image, as labels are.
"""

import numpy as np

from pitchsense.common.array_types import AnyArray, Float32Array, Float64Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.types.percepts import BOX_HEIGHT, BOX_LEFT, BOX_SCORE, BOX_SIZE, BOX_TOP, BOX_WIDTH
from pitchsense.vision.legacy.robot_model import (
    ANCHOR_PX,
    BOX_DELTA_SCALE,
    CELL_PX,
    OUTPUT_BOTTOM,
    OUTPUT_LEFT,
    OUTPUT_LOG_ODDS,
    OUTPUT_RIGHT,
    OUTPUT_TOP,
)

# A strip is a part of one octave in the proposal network's input: its first column of cells in that input, its first
# row in the octave (px), and the octave's downscale factor.
_STRIP_FIRST_COLUMN, _STRIP_TOP, _STRIP_DOWNSCALE_FACTOR = range(3)
_MIN_SIDE_PX = 2  # A smaller box is degenerate, and is dropped.


@inline_kernel
def _append_decoded_box(
    boxes: Float64Array,
    count: int,
    reference: tuple[float, float, float, float],
    output: Float32Array,
    shape: tuple[int, int],
) -> int:
    """Append the box that `output` encodes relative to `reference`, unless it is degenerate. Return the new count."""
    (left, top, width, height), (image_height, image_width) = reference, shape
    right = left + width * (1 + BOX_DELTA_SCALE * output[OUTPUT_RIGHT])
    bottom = top + height * (1 + BOX_DELTA_SCALE * output[OUTPUT_BOTTOM])
    left = max(left + width * BOX_DELTA_SCALE * output[OUTPUT_LEFT], 0.0)
    top = max(top + height * BOX_DELTA_SCALE * output[OUTPUT_TOP], 0.0)
    width, height = min(right, float(image_width)) - left, min(bottom, float(image_height)) - top
    boxes[count, BOX_LEFT], boxes[count, BOX_TOP] = left, top
    boxes[count, BOX_WIDTH], boxes[count, BOX_HEIGHT], boxes[count, BOX_SCORE] = width, height, output[OUTPUT_LOG_ODDS]
    return count + (min(width, height) >= _MIN_SIDE_PX)


@kernel("f8[:, ::1](f4[:, ::1], i8, i8[:, ::1], f8, UniTuple(i8, 2))")
def decode_anchor_boxes(
    outputs: Float32Array, row_count: int, strips: AnyArray, min_log_odds: float, shape: tuple[int, int]
) -> Float64Array:
    """Return the boxes of the proposal network's cells that reach `min_log_odds`, for an image of `shape`.

    `outputs` has a row for each cell of a grid with `row_count` rows, in row-major order.
    """
    boxes, count, column_count = np.empty((len(outputs), BOX_SIZE)), 0, len(outputs) // row_count
    image_height, image_width = shape
    for strip in range(len(strips)):
        first_column, top = strips[strip, _STRIP_FIRST_COLUMN], strips[strip, _STRIP_TOP]
        factor = strips[strip, _STRIP_DOWNSCALE_FACTOR]
        side = float(ANCHOR_PX * factor)
        for row in range(row_count):
            for column in range(image_width // factor // CELL_PX):
                cell = row * column_count + first_column + column
                u, v = (column + 0.5) * CELL_PX * factor, (top + (row + 0.5) * CELL_PX) * factor
                if outputs[cell, OUTPUT_LOG_ODDS] >= min_log_odds and v < image_height:
                    anchor = u - side / 2, v - side / 2, side, side
                    count = _append_decoded_box(boxes, count, anchor, outputs[cell], shape)
    return boxes[:count]


@kernel("f8[:, ::1](f8[:, ::1], f4[:, ::1], UniTuple(i8, 2))")
def decode_refined_boxes(boxes: Float64Array, outputs: Float32Array, shape: tuple[int, int]) -> Float64Array:
    """Return the boxes that the verifier's `outputs` encode relative to `boxes`, for an image of `shape`."""
    refined, count = np.empty((len(boxes), BOX_SIZE)), 0
    for i in range(len(boxes)):
        reference = boxes[i, BOX_LEFT], boxes[i, BOX_TOP], boxes[i, BOX_WIDTH], boxes[i, BOX_HEIGHT]
        count = _append_decoded_box(refined, count, reference, outputs[i], shape)
    return refined[:count]
