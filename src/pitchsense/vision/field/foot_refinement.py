"""Moves the lower edge of an obstacle's box to the row at which the carpet begins.

A detector places that edge within some percent of the box's height, which is decimetres on the ground. Near it, each
row has a fraction of pixels without the field's color. The feet end where that fraction first falls close to its
minimum, which accounts for any line that crosses the box. All constants were chosen by hand.
"""

import numpy as np

from pitchsense.common.array_types import Float64Array, UInt8Array
from pitchsense.common.jit import kernel
from pitchsense.types.percepts import BOX_HEIGHT, BOX_LEFT, BOX_TOP, BOX_WIDTH
from pitchsense.vision.field.field_color import (
    BLUE,
    FIELD_COLOR_TYPE,
    GREEN,
    RED,
    FieldColor,
    is_chromatic,
    matches_field_color,
)

_SEARCH_HEIGHTS, _MIN_SEARCH_PX = 0.13, 4  # The reach above and below the edge.
_SAMPLE_COUNT = 32  # In each row.
_MAX_BACKGROUND_FRACTION, _MIN_FOOT_FRACTION = 0.4, 0.12  # The second is above the minimum.


@kernel(f"void(u1[:, :, ::1], {FIELD_COLOR_TYPE}, f8[:, ::1])")
def refine_lower_edges(bgr: UInt8Array, color: FieldColor, boxes: Float64Array) -> None:
    """Modify `boxes` in place. One stays as it is if the image's edge is within reach, or no carpet is found."""
    for box in boxes:
        reach_px = int(_SEARCH_HEIGHTS * box[BOX_HEIGHT]) + _MIN_SEARCH_PX
        first_row = int(box[BOX_TOP] + box[BOX_HEIGHT]) - reach_px
        if not is_chromatic(color) or first_row < box[BOX_TOP] or first_row + 2 * reach_px > len(bgr):
            continue
        fractions, min_fraction = np.zeros(2 * reach_px), 1.0
        for index in range(len(fractions)):
            for sample in range(_SAMPLE_COUNT):
                u = min(int(box[BOX_LEFT] + box[BOX_WIDTH] * (sample + 0.5) / _SAMPLE_COUNT), bgr.shape[1] - 1)
                pixel = bgr[first_row + index, u]
                blue, green, red = np.float32(pixel[BLUE]), np.float32(pixel[GREEN]), np.float32(pixel[RED])
                fractions[index] += (not matches_field_color(blue, green, red, color)) / _SAMPLE_COUNT  # type: ignore[arg-type]
            min_fraction = min(min_fraction, fractions[index])
        threshold = min_fraction + _MIN_FOOT_FRACTION
        for index in range(1, len(fractions) if min_fraction < _MAX_BACKGROUND_FRACTION else 0):
            if fractions[index] < threshold <= fractions[index - 1]:
                box[BOX_HEIGHT] = first_row + index - box[BOX_TOP]
                break
