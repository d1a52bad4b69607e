"""Line spots: the points at which vertical and horizontal scan lines cross a field line.

1. Smoothing. On artificial turf, the blades are ridges too, and break up a near line. Rows with that much texture are
   blurred, more strongly the further they are below the boundary, because lines are wider there.
2. Ridge detection. Each scan line is repeatedly downsampled by two. At some scale, a field line is a local maximum s_i
   with s_i > m (1 + 1/16) + noise, where m = max(s_(i-2), s_(i+2)) and `noise` grows with the row's texture.
3. Measurement. The two edges lie where the scan line crosses half of the ridge's height, with subpixel interpolation.
   The spot is their midpoint.
4. Validation. Both sides must have the field's color, and the spot must not be much greener than they are. Of
   overlapping spots, the one of the highest contrast remains.

A step is the spacing of the scan lines. All constants were chosen by hand.
"""

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array, Int32Array, UInt8Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.vision.field.field_boundary import FieldRegion
from pitchsense.vision.field.field_color import (
    BLUE,
    COLOR_INTENSITY,
    FIELD_COLOR_TYPE,
    GREEN,
    RED,
    FieldColor,
    compute_greenness,
    is_chromatic,
    matches_field_color,
)

U, V = range(2)  # The columns of a pixel.
# The columns of a spot.
SPOT_SCAN = 0  # The scan line's image coordinate: u if it is vertical, otherwise v.
SPOT_POSITION = 1  # The other coordinate, along the scan line.
SPOT_IS_VERTICAL = 2  # 1 on a vertical scan line, otherwise 0.
SPOT_WIDTH = 3  # Along the scan line (px).
SPOT_CONTRAST = 4  # In gray levels above the brighter side.
SPOT_CONTRAST_TO_NOISE = 5
SPOT_DESATURATION = 6  # 1 minus the spot's greenness over that of its sides.
_SPOT_COLUMN_COUNT = 7
# The columns of a ridge: the scan line's index, the position on it, the sample size (px), and three gray levels.
_RIDGE_SCAN, _RIDGE_POSITION, _RIDGE_SCALE, _RIDGE_BEFORE, _RIDGE_PEAK, _RIDGE_AFTER, _RIDGE_COLUMN_COUNT = range(7)

_MIN_TURF_NOISE = 3.5  # Gray levels.
# Each band begins at this depth below the boundary, in image widths. It has a box filter with this radius, in steps,
# which leaves about this fraction of the texture noise.
_TURF_BANDS = (0.03, 0.25, 0.45), (0.17, 0.5, 0.26)
_MAX_RIDGES = 6000
_MIN_CONTRAST, _TEXTURE_NOISE_FACTOR = 1.5, 2.0  # The noise threshold is the first plus the second times the texture.
_RELATIVE_CONTRAST_SHIFT = 4  # A ridge also exceeds its sides by 2^-4 of their gray level.
_MAX_SCALE_STEPS = 8
# A scale is searched only down to where it is this fraction of the distance below the boundary. Turf and seams are
# thinner than lines. Foreshortening makes lines thinner on vertical scan lines, so these are searched further down.
_MIN_SCALE_PER_DEPTH, _VERTICAL_DEPTH_FACTOR = 0.012, 2.5
_TOP_MARGIN_STEPS, _TOP_MARGIN_SAMPLES = 4, 6  # Sampled above the field's top row, as neighbors for ridges at the top.
_FLAGS_PER_WORD = 8
# Blur reduces the contrast of distant lines only. The minimum contrast, relative to the image's typical one, rises
# linearly from 0 at the boundary to _MIN_NEAR_CONTRAST_RATIO at a depth of _NEAR_DEPTH_WIDTHS image widths.
_MIN_NEAR_CONTRAST_RATIO, _NEAR_DEPTH_WIDTHS = 0.3, 0.15
# A ridge needs this many times the contrast of an overlapping spot to replace it. The larger ratio applies if the spot
# is much narrower, so that a bright patch of field does not replace a line.
_REPLACEMENT_CONTRAST_RATIO, _WIDE_REPLACEMENT_CONTRAST_RATIO = 1.15, 2.5
# A side is sampled this many spot widths, plus half a step, from the midpoint. If that is not field, which may be due
# to an adjacent line, a second sample is taken further out by the second fraction.
_SIDE_OFFSET_WIDTHS, _SECOND_SIDE_OFFSET_FRACTION = 0.6, 0.6
_MIN_SIDE_INTENSITY_RATIO, _MAX_SIDE_INTENSITY_RATIO = 0.35, 3  # On a gray field, relative to its intensity.
_GRAY_FIELD_DESATURATION, _MIN_DESATURATION = 0.5, -0.2
_MIN_WIDTH_PER_SCALE = 0.6


def detect_line_spots(gray: AnyArray, bgr: UInt8Array, region: FieldRegion) -> Float64Array:
    """Return the spots in the order of their scan lines, the vertical ones first."""
    step_px, top_row = region.step_px, region.top_row
    gray, texture_noise = _smooth_turf(gray, region)
    noise = _MIN_CONTRAST + _TEXTURE_NOISE_FACTOR * texture_noise
    spots, spot_count = np.empty((_MAX_RIDGES, _SPOT_COLUMN_COUNT)), 0
    ridge_buffer = np.empty((_MAX_RIDGES, _RIDGE_COLUMN_COUNT), np.int32)
    for is_vertical in (True, False):
        ridge_count = _detect_ridges(gray, is_vertical, step_px, noise, region.boundary_rows, top_row, ridge_buffer)
        ridges, scan_lines = ridge_buffer[:ridge_count], gray.T if is_vertical else gray
        order = _order_by_key(ridges[:, _RIDGE_SCAN])
        spot_count = _measure_ridges(
            ridges, order, scan_lines, is_vertical, step_px, top_row, noise, bgr, region.color, spots, spot_count
        )
    return spots[:spot_count]


def _smooth_turf(gray: AnyArray, region: FieldRegion) -> tuple[AnyArray, Float64Array]:
    """Return the image and the texture noise of each row of cells, after the bands with turf have been blurred."""
    step_px, (end_row, width_px) = region.step_px, gray.shape
    smoothed, noise = gray, region.texture_noise.copy()
    for depth, radius_steps, noise_fraction in reversed(_TURF_BANDS):
        first_cell = int((region.top_row + depth * width_px) / step_px)
        remaining_noise = region.texture_noise[first_cell:]
        if remaining_noise.sum() > _MIN_TURF_NOISE * len(remaining_noise) and first_cell * step_px < end_row:
            smoothed = gray.copy() if smoothed is gray else smoothed
            rows, side_px = slice(first_cell * step_px, end_row), 2 * round(radius_steps * step_px) + 1
            cv2.blur(gray[rows], (side_px, side_px), smoothed[rows])
            noise[first_cell : end_row // step_px] *= noise_fraction
            end_row = rows.start
    return smoothed, noise


@kernel("i8[::1](i4[:])")
def _order_by_key(keys: Int32Array) -> AnyArray:
    """Return the stable order of small, non-negative `keys`, by counting sort."""
    starts, order = np.zeros(keys.max() + 2 if len(keys) else 0, np.int64), np.empty(len(keys), np.int64)
    for key in keys:
        starts[key + 1] += 1
    for key in range(1, len(starts)):
        starts[key] += starts[key - 1]
    for index, key in enumerate(keys):
        order[starts[key]] = index
        starts[key] += 1
    return order


@kernel("f8[:, ::1](f8[:, ::1])")
def compute_spot_pixels(spots: Float64Array) -> Float64Array:
    """Return the image coordinates (u, v) of each spot."""
    pixels = np.empty((len(spots), 2))
    for i in range(len(spots)):
        scan_axis = U if spots[i, SPOT_IS_VERTICAL] else V
        pixels[i, scan_axis], pixels[i, U + V - scan_axis] = spots[i, SPOT_SCAN], spots[i, SPOT_POSITION]
    return pixels


@kernel("i8(u1[:, ::1], b1, i8, f8[::1], f8[::1], f8, i4[:, ::1])")
def _detect_ridges(
    gray: UInt8Array,
    is_vertical: bool,
    step_px: int,
    noise: Float64Array,
    boundary_rows: Float64Array,
    top_row: float,
    ridges: Int32Array,
) -> int:
    """Fill `ridges`, from the finest scale to the coarsest. Return the number of rows written.

    `samples` holds all scan lines as one image. Indices are unsigned so that the loops vectorize.
    """
    row_count, width = len(gray) // (1 if is_vertical else step_px), gray.shape[1] // (step_px if is_vertical else 1)
    samples, count, scale = np.zeros(row_count * width, np.uint8), 0, 1
    first_row = max(int(top_row) - _TOP_MARGIN_STEPS * step_px, 0) if is_vertical else int(top_row / step_px)
    for y in range(first_row, row_count):
        target = np.uint64(y * width)
        if is_vertical:
            for x in range(width):
                samples[target + np.uint64(x)] = gray[y, np.uint64(x * step_px + step_px // 2)]
        else:
            for x in range(width):
                samples[target + np.uint64(x)] = gray[np.uint64(y * step_px + step_px // 2), x]
    column_count, stride, one = width, np.uint64(width if is_vertical else 1), np.uint64(1)
    row_buffer = np.zeros((width // _FLAGS_PER_WORD + 1) * _FLAGS_PER_WORD, np.uint8)  # Ridge flags, then new samples.
    flag_words = row_buffer.view(np.uint64)  # One comparison skips eight samples without a ridge.
    while scale <= _MAX_SCALE_STEPS * step_px:
        row_spacing, row_margin = (scale, 2) if is_vertical else (step_px, 0)  # The second neighbors must exist.
        bottom_row = top_row + scale / _MIN_SCALE_PER_DEPTH * (_VERTICAL_DEPTH_FACTOR if is_vertical else 1.0)
        end_row = min(int(bottom_row / row_spacing), row_count - row_margin)
        for y in range(max(int(top_row / row_spacing) - 1, row_margin), end_row):
            v, start = y * row_spacing + row_spacing // 2, np.uint64(y * width + 2 - row_margin)
            sample_count = column_count - 2 * (2 - row_margin)
            min_contrast = np.int16(noise[min(v // step_px, len(noise) - 1)])
            for x in range(sample_count):
                index = start + np.uint64(x)
                value, side = samples[index], max(samples[index - stride - stride], samples[index + stride + stride])
                is_peak = (value >= samples[index - stride]) & (value > samples[index + stride]) & (side > 0)
                threshold = np.int16(side + (side >> _RELATIVE_CONTRAST_SHIFT) + min_contrast)
                row_buffer[x] = is_peak & (np.int16(value) > threshold)
            for word in range((sample_count + _FLAGS_PER_WORD - 1) // _FLAGS_PER_WORD):
                first_flag = _FLAGS_PER_WORD * word
                for x in range(first_flag, min(first_flag + _FLAGS_PER_WORD, sample_count) if flag_words[word] else 0):
                    if not row_buffer[x] or count == len(ridges):
                        continue
                    index = start + np.uint64(x)
                    u = x * step_px + step_px // 2 if is_vertical else (x + 2) * scale + scale // 2
                    if v >= boundary_rows[u] - step_px:
                        ridges[count, _RIDGE_SCAN] = x if is_vertical else y
                        ridges[count, _RIDGE_POSITION] = v if is_vertical else u
                        ridges[count, _RIDGE_SCALE] = scale
                        ridges[count, _RIDGE_BEFORE] = samples[index - stride - stride]
                        ridges[count, _RIDGE_PEAK] = samples[index]
                        ridges[count, _RIDGE_AFTER] = samples[index + stride + stride]
                        count += 1
        scale *= 2
        row_count, column_count = (row_count // 2, column_count) if is_vertical else (row_count, column_count // 2)
        for y in range(max(int(top_row / (scale if is_vertical else step_px)) - _TOP_MARGIN_SAMPLES, 0), row_count):
            target, source = np.uint64(y * width), np.uint64(y * width * (2 if is_vertical else 1))
            if is_vertical:
                for x in range(column_count):
                    index = source + np.uint64(x)
                    row_buffer[x] = (samples[index] + samples[index + stride] + one) >> one
            else:
                for x in range(column_count):
                    index = source + np.uint64(2 * x)
                    row_buffer[x] = (samples[index] + samples[index + one] + one) >> one
            for x in range(column_count):
                samples[target + np.uint64(x)] = row_buffer[x]
    return count


@inline_kernel
def _locate_edge(scan_lines: UInt8Array, scan: int, outside: int, inside: int, level: float) -> float:
    """Return the subpixel position at which a scan line first reaches `level`, going from `outside` to `inside`."""
    direction = 1 if inside > outside else -1
    while outside != inside and scan_lines[scan, outside + direction] < level:
        outside += direction
    low, high = float(scan_lines[scan, outside]), float(scan_lines[scan, outside + direction])
    return outside + direction * min(max((level - low) / max(high - low, 1.0), 0.0), 1.0)


@inline_kernel
def _is_field_pixel(blue: float, green: float, red: float, color: FieldColor) -> bool:
    if is_chromatic(color):
        return matches_field_color(blue, green, red, color)
    return _MIN_SIDE_INTENSITY_RATIO < (blue + green + red) / color[COLOR_INTENSITY] < _MAX_SIDE_INTENSITY_RATIO


@kernel(f"i8(i4[:, ::1], i8[::1], u1[:, :], b1, i8, f8, f8[::1], u1[:, :, ::1], {FIELD_COLOR_TYPE}, f8[:, ::1], i8)")
def _measure_ridges(
    ridges: Int32Array,
    order: AnyArray,
    scan_lines: UInt8Array,
    is_vertical: bool,
    step_px: int,
    top_row: float,
    noise: Float64Array,
    bgr: UInt8Array,
    color: FieldColor,
    spots: Float64Array,
    count: int,
) -> int:
    """Append the valid ridges to the first `count` rows of `spots`, and return the new count.

    `order` sorts the ridges by scan line.
    """
    contrast_sum, contrast_square_sum = 1.0, 0.0
    for ridge in range(len(ridges)):
        contrast = ridges[ridge, _RIDGE_PEAK] - max(ridges[ridge, _RIDGE_BEFORE], ridges[ridge, _RIDGE_AFTER])
        contrast_sum, contrast_square_sum = contrast_sum + contrast, contrast_square_sum + contrast * contrast
    min_near_contrast = _MIN_NEAR_CONTRAST_RATIO * contrast_square_sum / contrast_sum
    near_depth_px = _NEAR_DEPTH_WIDTHS * bgr.shape[1]
    first_on_scan, previous_scan = count, -1
    for ridge in order:
        scan, center, scale = ridges[ridge, _RIDGE_SCAN], ridges[ridge, _RIDGE_POSITION], ridges[ridge, _RIDGE_SCALE]
        before, peak, after = ridges[ridge, _RIDGE_BEFORE], ridges[ridge, _RIDGE_PEAK], ridges[ridge, _RIDGE_AFTER]
        first_on_scan, previous_scan = first_on_scan if scan == previous_scan else count, scan
        contrast, scan_px = peak - max(before, after), scan * step_px + step_px // 2
        row = center if is_vertical else scan_px
        if contrast < min_near_contrast * min((row - top_row) / near_depth_px, 1.0):
            continue
        is_suppressed = count == len(spots)
        for other in range(first_on_scan, count):
            other_width = spots[other, SPOT_WIDTH]
            overlaps = abs(spots[other, SPOT_POSITION] - center) < (other_width + scale) / 2 + 0.5
            ratio = _REPLACEMENT_CONTRAST_RATIO if 2 * other_width > scale else _WIDE_REPLACEMENT_CONTRAST_RATIO
            is_suppressed |= overlaps & (ratio * spots[other, SPOT_CONTRAST] > contrast)
        if is_suppressed:
            continue
        rising_edge = _locate_edge(scan_lines, scan_px, center - 2 * scale, center, (before + peak) / 2)
        falling_edge = _locate_edge(scan_lines, scan_px, center + 2 * scale, center, (after + peak) / 2)
        midpoint, width = (rising_edge + falling_edge) / 2, falling_edge - rising_edge
        spot_greenness, side_greenness, field_side_count = 0.0, 0.0, 0
        for direction in range(-1, 2):
            for attempt in range(2 if direction else 1):
                offset = direction * (_SIDE_OFFSET_WIDTHS * width + 0.5 * step_px + 0.5)
                offset *= 1 + _SECOND_SIDE_OFFSET_FRACTION * attempt
                position = min(max(int(midpoint + 0.5 + offset), 0), scan_lines.shape[1] - 1)
                v, u = (position, scan_px) if is_vertical else (scan_px, position)
                blue, green, red = float(bgr[v, u, BLUE]), float(bgr[v, u, GREEN]), float(bgr[v, u, RED])
                if not direction:
                    spot_greenness = compute_greenness(green, red)
                elif _is_field_pixel(blue, green, red, color):
                    side_greenness += compute_greenness(green, red) / 2
                    field_side_count += 1
                    break
        desaturation = 1 - spot_greenness / side_greenness if is_chromatic(color) else _GRAY_FIELD_DESATURATION
        if field_side_count < 2 or desaturation < _MIN_DESATURATION or width < _MIN_WIDTH_PER_SCALE * scale:
            continue
        index = first_on_scan
        for other in range(first_on_scan, count):  # Remove the spots that the new one overlaps.
            if abs(spots[other, SPOT_POSITION] - midpoint) > (spots[other, SPOT_WIDTH] + width) / 2:
                for column in range(spots.shape[1]):
                    spots[index, column] = spots[other, column]
                index += 1
        spots[index, SPOT_SCAN], spots[index, SPOT_POSITION] = scan_px, midpoint
        spots[index, SPOT_IS_VERTICAL], spots[index, SPOT_WIDTH] = is_vertical, width
        spots[index, SPOT_CONTRAST], spots[index, SPOT_DESATURATION] = contrast, desaturation
        spots[index, SPOT_CONTRAST_TO_NOISE] = contrast / noise[min(row // step_px, len(noise) - 1)]
        count = index + 1
    return count
