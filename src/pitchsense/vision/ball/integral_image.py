"""The three integral images that the soft cascade reads, and the contrast that normalizes a window's features.

The channels depend on the model's contrast measure. For an image I, with means over the window and n = _NOISE_FLOOR:

    measure      channel 0   channel 1               channel 2               contrast
    edges        I           |I(x+1, y) - I(x, y)|   |I(x, y+1) - I(x, y)|   mean(channel 1) + mean(channel 2) + n
    deviation    I           high byte of I^2        low byte of I^2         sqrt(mean(I^2) - mean(I)^2 + n^2)

The integrals are stored modulo 2^16. A rectangle's sum is exact if it is below 2^16, which holds for up to
65535 / 255 = 257 pixels.
"""

import math

import numpy as np

from pitchsense.common.array_types import AnyArray, UInt8Array
from pitchsense.common.jit import inline_kernel, kernel

INTEGRAL_CHANNEL_COUNT = 3
MAX_RECTANGLE_PX = 257
CONTRAST_STEP = 1 / 64  # The unit of contrast in gray levels, so that a contrast is a uint16 too.
_NOISE_FLOOR = 2.5  # Gray levels, chosen by hand. Keeps the normalization from amplifying a uniform window's noise.
_PACKED_BITS = 21  # The row sums of all three channels are packed into one int64, with this many bits for each.


@inline_kernel
def compute_rectangle_sum(
    integrals: AnyArray, top_left: int, top_right: int, bottom_left: int, bottom_right: int
) -> np.float32:
    """Return the sum over a rectangle, from the indices of its corners in the flattened `integrals`."""
    top_difference = integrals[np.uint64(top_left)] - integrals[np.uint64(top_right)]
    return np.float32(
        np.uint16(top_difference - integrals[np.uint64(bottom_left)] + integrals[np.uint64(bottom_right)])
    )


@inline_kernel
def _compute_window_mean(integrals: AnyArray, corner: int, row_stride: int, side: int) -> np.float32:
    """Sum the two halves separately, because a whole window may exceed MAX_RECTANGLE_PX."""
    middle, bottom = corner + side // 2 * row_stride, corner + side * row_stride
    upper_sum = compute_rectangle_sum(integrals, corner, corner + side, middle, middle + side)
    lower_sum = compute_rectangle_sum(integrals, middle, middle + side, bottom, bottom + side)
    return np.float32(upper_sum + lower_sum) / np.float32(side * side)


@inline_kernel
def compute_edge_contrast(
    integrals: AnyArray, corner: int, channel_stride: int, row_stride: int, side: int
) -> np.uint16:
    """Return the `edges` contrast of the window at the index `corner`, in units of CONTRAST_STEP."""
    horizontal = _compute_window_mean(integrals, corner + channel_stride, row_stride, side)
    vertical = _compute_window_mean(integrals, corner + 2 * channel_stride, row_stride, side)
    return np.uint16(np.int32((horizontal + vertical + np.float32(_NOISE_FLOOR)) * np.float32(1 / CONTRAST_STEP)))


@inline_kernel
def compute_window_contrast(
    integrals: AnyArray, corner: int, channel_stride: int, row_stride: int, side: int, use_deviation: bool
) -> np.uint16:
    """Return the contrast of the window at the index `corner` by either measure, in units of CONTRAST_STEP."""
    if not use_deviation:
        return compute_edge_contrast(integrals, corner, channel_stride, row_stride, side)
    high_byte = _compute_window_mean(integrals, corner + channel_stride, row_stride, side)
    low_byte = _compute_window_mean(integrals, corner + 2 * channel_stride, row_stride, side)
    variance = 256 * high_byte + low_byte - _compute_window_mean(integrals, corner, row_stride, side) ** 2
    return np.uint16(math.sqrt(float(variance) + _NOISE_FLOOR**2) / CONTRAST_STEP)


@kernel("void(u1[:, ::1], i8, UniTuple(i8, 3), b1, u2[:, ::1], i8)")
def compute_integral_images(
    image: UInt8Array, border: int, region: tuple[int, int, int], use_deviation: bool, integrals: AnyArray, offset: int
) -> None:
    """Write the integrals of `image`, padded by `border` replicated pixels, into `integrals[:, offset:]`.

    `region` is the first row, the end row and the width, in the padded image. Integration starts from zero at the first
    row: the rows above it cancel in every rectangle sum.
    """
    first_row, end_row, padded_width = region
    row_stride = padded_width + 1
    width = min(image.shape[1], row_stride - border)
    flat_integrals, channel_stride = integrals.ravel(), integrals.shape[1]
    row, next_row = np.empty(row_stride, np.uint8), np.empty(row_stride, np.uint8)
    packed_sums = np.zeros(row_stride, np.int64)
    for index in range(offset + first_row * row_stride, offset + (first_row + 1) * row_stride):
        for channel in range(INTEGRAL_CHANNEL_COUNT):
            integrals[channel, index] = 0
    for y in range(first_row - 1, end_row):
        row, next_row = next_row, row
        source_y = np.uint64(min(max(y + 1 - border, 0), len(image) - 1))
        for x in range(width):
            next_row[np.uint64(border + x)] = image[source_y, x]
        for x in range(border):
            next_row[x] = image[source_y, 0]
        for x in range(border + width, row_stride):
            next_row[x] = image[source_y, width - 1]
        if y < first_row:
            continue
        for x in range(row_stride - 1):
            value = np.int64(row[x])
            channel_1 = value * value >> 8 if use_deviation else abs(np.int64(row[x + 1]) - value)
            channel_2 = value * value & 255 if use_deviation else abs(np.int64(next_row[x]) - value)
            packed_sums[x + 1] = value | channel_1 << _PACKED_BITS | channel_2 << 2 * _PACKED_BITS
        prefix_sum = 0
        for x in range(row_stride):
            prefix_sum += packed_sums[x]
            packed_sums[x] = prefix_sum
        for channel in range(INTEGRAL_CHANNEL_COUNT):
            above = channel * channel_stride + offset + y * row_stride
            for x in range(row_stride):
                row_sum = packed_sums[x] >> channel * _PACKED_BITS
                flat_integrals[np.uint64(above + row_stride + x)] = flat_integrals[np.uint64(above + x)] + row_sum
