"""Segments of field lines in the image, from line spots, by split and merge.

1. Chaining. Each spot continues the chain on a preceding scan line whose slope predicts it at the lowest cost.
2. Splitting. A chain is split at its farthest point from the chord until each part is straight (iterative end-point
   fit, as in the Ramer-Douglas-Peucker algorithm).
3. Fitting. Total least squares gives each part's direction, atan2(2 cov_uv, var_u - var_v) / 2. With t along it and n
   across it, least squares then fits n = k (t^2 - mean(t^2)). The sagitta is k (t_max - t_min)^2 / 4.
4. Merging. A segment absorbs shorter collinear ones across gaps, and is fitted again.
5. Scoring. The score is q / (1 + q), where the support q grows with the number of spots and their contrast-to-noise
   ratio. Factors of at most 1 reduce q for a segment that is saturated, short for its thickness, or of much lower
   contrast than the image's best line, as seams and scuffs are.

A step is the spacing of the scan lines. All constants were chosen by hand.
"""

import math
from typing import NamedTuple

import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.types.percepts import BOX_HEIGHT, BOX_LEFT, BOX_SIZE, BOX_TOP, BOX_WIDTH
from pitchsense.types.sensors import CameraImage
from pitchsense.vision.field.field_boundary import FieldRegion
from pitchsense.vision.field.line_spots import (
    SPOT_CONTRAST,
    SPOT_CONTRAST_TO_NOISE,
    SPOT_DESATURATION,
    SPOT_IS_VERTICAL,
    SPOT_POSITION,
    SPOT_SCAN,
    SPOT_WIDTH,
    U,
    V,
    compute_spot_pixels,
    detect_line_spots,
)

# The columns of a segment. Its midpoint lies SAGITTA px to the left of its chord, looking from the start in the image.
START_U, START_V, END_U, END_V, SAGITTA, SPOT_COUNT = range(6)
THICKNESS, MEAN_CONTRAST, MEAN_CONTRAST_TO_NOISE, MEAN_DESATURATION, _SEGMENT_COLUMN_COUNT = range(6, 11)  # Over spots.
ENDPOINTS = slice(SAGITTA)

MIN_SEGMENT_SCORE = 0.1  # A segment with a lower score is not a candidate for anything.

_MAX_SEGMENTS = 300
_MIN_SPOT_COUNT = 3  # Of a segment with a score.
_NO_BOXES = np.empty((0, BOX_SIZE))
_TOLERANCE_STEPS = 0.3  # The constant part of each of the three lateral tolerances below.

# Chaining. The tolerance grows with the spot width, and with the gap or, while a chain has no slope, by a constant.
_MAX_CHAIN_GAP_STEPS = 3
_CHAIN_TOLERANCE_WIDTHS, _CHAIN_TOLERANCE_PER_GAP, _NEW_CHAIN_TOLERANCE_STEPS = 0.25, 0.1, 1.3
_MAX_WIDTH_RATIO, _WIDTH_TOLERANCE_STEPS = 2, 0.5
_RESIDUAL_COST, _SKIPPED_SCAN_COST, _CONTRAST_RATIO_COST, _NEW_CHAIN_COST, _MAX_LINK_COST = 0.5, 0.2, 0.06, 0.2, 1.0
_SLOPE_AVERAGING_LENGTH = 3.0

# Splitting. The tolerance grows with the mean spot width, by more where the contrast-to-noise ratio is low.
_SPLIT_TOLERANCE_WIDTHS, _SPLIT_NOISE_TOLERANCE_WIDTHS = 0.06, 0.35
_MAX_SLOPE = 1.5  # A line that crosses the scan lines more obliquely is left to those of the other direction.
_MIN_EXCESS_CONTRAST_TO_NOISE = 3  # The sum over a part's spots of their ratio minus 1.

# Merging. The gap is limited absolutely, relative to the longer segment, and relative to the shorter one.
_MERGE_TOLERANCE_THICKNESSES = 0.12
_MAX_MERGE_CONTRAST_RATIO = 4
_MAX_GAP_STEPS, _MAX_GAP_PER_LONGER_LENGTH, _MAX_GAP_PER_SHORTER_LENGTH = 25, 0.6, 3

# Scoring. The image's reference contrast is the highest among the segments with this many spots and this elongation.
_MIN_REFERENCE_SPOT_COUNT, _MIN_REFERENCE_ELONGATION = 10, 6
_CONTRAST_TO_NOISE_OFFSET, _MAX_SUPPORT_PER_SPOT, _SUPPORT_SCALE = 0.8, 3.0, 10
# Each factor of the support reaches 1 at these values. Blur reduces the contrast of a line below the last thickness.
_FULL_DESATURATION, _FULL_ELONGATION, _FULL_CONTRAST_RATIO, _UNBLURRED_THICKNESS_STEPS = 0.25, 4, 0.4, 1.2


class LineSegments(NamedTuple):
    segments: Float64Array
    scores: Float64Array  # From 0 to 1. A short segment, such as a penalty mark, has a low score.
    spots: Float64Array
    successors: AnyArray  # For each spot: the index of the next one in its chain, or -1.
    pixels: Float64Array  # For each spot: u and v.
    segment_indices: AnyArray  # For each spot: the index of its segment, or -1.

    def get_scored_endpoints(self, selection: AnyArray) -> Float64Array:
        """Return rows of start u, start v, end u, end v and score. `selection` is a mask or an array of indices."""
        return np.column_stack((self.segments[selection, ENDPOINTS], self.scores[selection]))

    def sample_line_pixels(self, selection: AnyArray, max_count: int) -> Float64Array:
        """Return the pixels of the selected segments' spots, subsampled evenly to at most `max_count`."""
        is_selected = np.zeros(len(self.scores) + 1, bool)  # The extra element is for the segment index -1.
        is_selected[selection] = True
        indices = is_selected[self.segment_indices].nonzero()[0]
        indices = indices[self.segment_indices[indices].argsort(kind="stable")]
        if len(indices) > max_count:
            indices = indices[(2 * np.arange(max_count) + 1) * len(indices) // (2 * max_count)]
        return self.pixels[indices]


def detect_line_segments(
    image: CameraImage, region: FieldRegion, obstacle_boxes: Float64Array = _NO_BOXES
) -> LineSegments:
    """Return all segments with their scores. One that lies entirely inside one of `obstacle_boxes` has the score 0."""
    spots, step_px = detect_line_spots(image.grey, image.bgr, region), region.step_px
    pixels = compute_spot_pixels(spots)
    successors, segment_indices = np.full((2, len(spots)), -1)
    _chain_spots(spots, step_px, successors)
    segment_count = _split_chains(spots, pixels, successors, step_px, segment_indices)
    segments = np.zeros((segment_count, _SEGMENT_COLUMN_COUNT))
    _fit_segments(spots, pixels, segment_indices, segments)
    _merge_segments(segments, np.argsort(-segments[:, SPOT_COUNT]), step_px, segment_indices)
    _fit_segments(spots, pixels, segment_indices, segments)
    scores = _score_segments(segments, step_px, obstacle_boxes)
    return LineSegments(segments, scores, spots, successors, pixels, segment_indices)


@inline_kernel
def project_onto_segment(segments: Float64Array, index: int, u: float, v: float) -> tuple[float, float, float]:
    """Return a pixel's position along a segment from its start, its distance from the line, and the length."""
    du, dv = segments[index, END_U] - segments[index, START_U], segments[index, END_V] - segments[index, START_V]
    u, v = u - segments[index, START_U], v - segments[index, START_V]
    length = math.sqrt(du * du + dv * dv) + 1e-9
    return (u * du + v * dv) / length, abs(u * dv - v * du) / length, length


@kernel("void(f8[:, ::1], i8, i8[::1])")
def _chain_spots(spots: Float64Array, step_px: int, successors: AnyArray) -> None:
    """Fill `successors`. A spot may replace a costlier successor on its own scan line."""
    slopes, link_counts, costs = np.zeros(len(spots)), np.zeros(len(spots)), np.zeros(len(spots))
    for i in range(len(spots)):
        best, best_cost = -1, _MAX_LINK_COST
        for j in range(i - 1, -1, -1):
            gap = spots[i, SPOT_SCAN] - spots[j, SPOT_SCAN]
            if gap > _MAX_CHAIN_GAP_STEPS * step_px or spots[i, SPOT_IS_VERTICAL] != spots[j, SPOT_IS_VERTICAL]:
                break
            min_width = min(spots[i, SPOT_WIDTH], spots[j, SPOT_WIDTH])
            max_width = max(spots[i, SPOT_WIDTH], spots[j, SPOT_WIDTH])
            residual = abs(spots[i, SPOT_POSITION] - spots[j, SPOT_POSITION] - slopes[j] * gap)
            slope_tolerance = _CHAIN_TOLERANCE_PER_GAP * gap if link_counts[j] else _NEW_CHAIN_TOLERANCE_STEPS * step_px
            tolerance = _TOLERANCE_STEPS * step_px + _CHAIN_TOLERANCE_WIDTHS * min_width + slope_tolerance
            width_limit = _MAX_WIDTH_RATIO * min_width + _WIDTH_TOLERANCE_STEPS * step_px
            if gap == 0 or residual > tolerance or max_width > width_limit:
                continue
            min_contrast = min(spots[i, SPOT_CONTRAST], spots[j, SPOT_CONTRAST])
            max_contrast = max(spots[i, SPOT_CONTRAST], spots[j, SPOT_CONTRAST])
            cost = (
                _RESIDUAL_COST * residual / tolerance
                + _SKIPPED_SCAN_COST * (gap / step_px - 1)
                + _CONTRAST_RATIO_COST * (max_contrast / min_contrast - 1)
                + (0 if link_counts[j] else _NEW_CHAIN_COST)
            )
            if cost < best_cost and (
                successors[j] < 0 or (cost < costs[j] and spots[successors[j], SPOT_SCAN] == spots[i, SPOT_SCAN])
            ):
                best, best_cost = j, cost
        if best >= 0:
            gap = spots[i, SPOT_SCAN] - spots[best, SPOT_SCAN]
            slope = (spots[i, SPOT_POSITION] - spots[best, SPOT_POSITION]) / gap
            successors[best], costs[best], link_counts[i] = i, best_cost, link_counts[best] + 1
            slopes[i] = slopes[best] + (slope - slopes[best]) / min(link_counts[i], _SLOPE_AVERAGING_LENGTH)


@kernel("i8(f8[:, ::1], f8[:, ::1], i8[::1], i8, i8[::1])")
def _split_chains(
    spots: Float64Array, pixels: Float64Array, successors: AnyArray, step_px: int, segment_indices: AnyArray
) -> int:
    """Fill `segment_indices` with an index for each straight part of a chain. Return the number of parts."""
    chain, is_visited, segment_count = np.empty(len(spots), np.int64), np.zeros(len(spots), np.bool_), 0
    for head in range(len(spots)):
        spot, chain_length = head, 0
        while spot >= 0 and not is_visited[spot]:
            chain[chain_length], is_visited[spot] = spot, True
            spot, chain_length = successors[spot], chain_length + 1
        first, last = 0, chain_length - 1
        while first < chain_length and segment_count < _MAX_SEGMENTS:
            start, end = chain[first], chain[last]
            du, dv = pixels[end, U] - pixels[start, U], pixels[end, V] - pixels[start, V]
            farthest, max_cross, chord_length = -1, 0.0, math.hypot(du, dv)
            width_sum = contrast_to_noise_sum = 0.0
            for k in range(first, last + 1):
                i = chain[k]
                cross = abs((pixels[i, U] - pixels[start, U]) * dv - (pixels[i, V] - pixels[start, V]) * du)
                width_sum += spots[i, SPOT_WIDTH]
                contrast_to_noise_sum += spots[i, SPOT_CONTRAST_TO_NOISE]
                if cross > max_cross:
                    farthest, max_cross = k, cross
            count = last - first + 1
            tolerance_widths = _SPLIT_TOLERANCE_WIDTHS + _SPLIT_NOISE_TOLERANCE_WIDTHS * count / contrast_to_noise_sum
            if max_cross > chord_length * (_TOLERANCE_STEPS * step_px + width_sum / count * tolerance_widths):
                last = farthest
                continue
            rise = abs(spots[end, SPOT_POSITION] - spots[start, SPOT_POSITION])
            is_oblique = rise > _MAX_SLOPE * (spots[end, SPOT_SCAN] - spots[start, SPOT_SCAN])
            is_significant = contrast_to_noise_sum - count > _MIN_EXCESS_CONTRAST_TO_NOISE
            if not is_oblique and is_significant and (count >= _MIN_SPOT_COUNT or count == chain_length):
                for k in range(first, last + 1):
                    segment_indices[chain[k]] = segment_count
                segment_count += 1
            first, last = last + 1, chain_length - 1
    return segment_count


@kernel("void(f8[:, ::1], f8[:, ::1], i8[::1], f8[:, ::1])")
def _fit_segments(spots: Float64Array, pixels: Float64Array, segment_indices: AnyArray, segments: Float64Array) -> None:
    """Fill each row of `segments` from its spots. A segment without spots only has its SPOT_COUNT set to 0."""
    members, member_counts = np.empty((len(segments), len(spots)), np.int16), np.zeros(len(segments), np.int64)
    for i, index in enumerate(segment_indices):
        if index >= 0:
            members[index, member_counts[index]] = i
            member_counts[index] += 1
    for index in range(len(segments)):
        segment, count = segments[index], member_counts[index]
        segment[SPOT_COUNT] = count
        if count == 0:
            continue
        mean_u = mean_v = mean_uu = mean_uv = mean_vv = 0.0
        for k in range(count):
            u, v = pixels[members[index, k], U], pixels[members[index, k], V]
            mean_u, mean_v = mean_u + u / count, mean_v + v / count
            mean_uu, mean_uv, mean_vv = mean_uu + u * u / count, mean_uv + u * v / count, mean_vv + v * v / count
        variance_difference = mean_uu - mean_u * mean_u - mean_vv + mean_v * mean_v
        angle = math.atan2(2 * (mean_uv - mean_u * mean_v), variance_difference) / 2
        cos, sin = math.cos(angle), math.sin(angle)
        t_min = t_max = sum_t2 = sum_t4 = sum_nt2 = thickness = contrast = contrast_to_noise = desaturation = 0.0
        for k in range(count):
            i = members[index, k]
            du, dv = pixels[i, U] - mean_u, pixels[i, V] - mean_v
            t, n = du * cos + dv * sin, dv * cos - du * sin
            t_min, t_max = min(t_min, t), max(t_max, t)
            sum_t2, sum_t4, sum_nt2 = sum_t2 + t * t, sum_t4 + t * t * t * t, sum_nt2 + n * t * t
            thickness += spots[i, SPOT_WIDTH] * abs(cos if spots[i, SPOT_IS_VERTICAL] else sin)
            contrast += spots[i, SPOT_CONTRAST]
            contrast_to_noise += spots[i, SPOT_CONTRAST_TO_NOISE]
            desaturation += spots[i, SPOT_DESATURATION]
        coefficient = sum_nt2 / (sum_t4 - sum_t2 * sum_t2 / count + 1)  # The 1 regularizes a fit to one or two spots.
        n_start, n_end = coefficient * (t_min * t_min - sum_t2 / count), coefficient * (t_max * t_max - sum_t2 / count)
        segment[START_U], segment[START_V] = mean_u + t_min * cos - n_start * sin, mean_v + t_min * sin + n_start * cos
        segment[END_U], segment[END_V] = mean_u + t_max * cos - n_end * sin, mean_v + t_max * sin + n_end * cos
        segment[SAGITTA], segment[THICKNESS] = coefficient * (t_max - t_min) * (t_max - t_min) / 4, thickness / count
        segment[MEAN_CONTRAST], segment[MEAN_CONTRAST_TO_NOISE] = contrast / count, contrast_to_noise / count
        segment[MEAN_DESATURATION] = desaturation / count


@kernel("void(f8[:, ::1], i8[::1], i8, i8[::1])")
def _merge_segments(segments: Float64Array, order: AnyArray, step_px: int, segment_indices: AnyArray) -> None:
    """Reassign the spots of each segment to a collinear one with more spots. `order` sorts by descending count."""
    for rank in range(len(segments)):
        index, has_grown = order[rank], True
        segment = segments[index]
        while has_grown and segment[SPOT_COUNT] >= _MIN_SPOT_COUNT:
            has_grown = False
            for other_rank in range(rank + 1, len(segments)):
                other_index = order[other_rank]
                other = segments[other_index]
                if not other[SPOT_COUNT]:
                    continue
                contrast_ratio = other[MEAN_CONTRAST] / segment[MEAN_CONTRAST]
                if not 1 / _MAX_MERGE_CONTRAST_RATIO < contrast_ratio < _MAX_MERGE_CONTRAST_RATIO:
                    continue
                t_start, start_distance, length = project_onto_segment(segments, index, other[START_U], other[START_V])
                t_end, end_distance, _ = project_onto_segment(segments, index, other[END_U], other[END_V])
                t_min, t_max = min(t_start, t_end), max(t_start, t_end)
                gap, extrapolation = max(t_min - length, -t_max), max(t_max - length, -t_min, 0.0)
                tolerance = _TOLERANCE_STEPS * step_px + _MERGE_TOLERANCE_THICKNESSES * segment[THICKNESS]
                tolerance *= 1 + min(extrapolation / length, 1.0)
                max_gap = min(
                    _MAX_GAP_STEPS * step_px,
                    _MAX_GAP_PER_LONGER_LENGTH * length,
                    _MAX_CHAIN_GAP_STEPS * step_px + _MAX_GAP_PER_SHORTER_LENGTH * (t_max - t_min),
                )
                if max(start_distance, end_distance) > tolerance or gap > max_gap:
                    continue
                near_end, far_end = (START_U, END_U) if t_start < t_end else (END_U, START_U)
                if t_min < 0:
                    segment[START_U], segment[START_V] = other[near_end + U], other[near_end + V]
                if t_max > length:
                    segment[END_U], segment[END_V] = other[far_end + U], other[far_end + V]
                other[SPOT_COUNT], has_grown = 0, True
                for i in range(len(segment_indices)):
                    segment_indices[i] = index if segment_indices[i] == other_index else segment_indices[i]


@inline_kernel
def _is_inside_box(boxes: Float64Array, index: int, u: float, v: float) -> bool:
    du, dv = u - boxes[index, BOX_LEFT], v - boxes[index, BOX_TOP]
    return bool(0 < du < boxes[index, BOX_WIDTH] and 0 < dv < boxes[index, BOX_HEIGHT])


@kernel("f8[::1](f8[:, ::1], i8, f8[:, :])")
def _score_segments(segments: Float64Array, step_px: int, obstacle_boxes: Float64Array) -> Float64Array:
    scores, reference_contrast = np.zeros(len(segments)), 1.0
    for i in range(len(segments)):
        count = segments[i, SPOT_COUNT]
        if count >= _MIN_REFERENCE_SPOT_COUNT and count * step_px > _MIN_REFERENCE_ELONGATION * segments[i, THICKNESS]:
            reference_contrast = max(reference_contrast, segments[i, MEAN_CONTRAST])
    for i in range(len(segments)):
        segment = segments[i]
        length = math.hypot(segment[END_U] - segment[START_U], segment[END_V] - segment[START_V])
        support_per_spot = min(segment[MEAN_CONTRAST_TO_NOISE] - _CONTRAST_TO_NOISE_OFFSET, _MAX_SUPPORT_PER_SPOT)
        support = (segment[SPOT_COUNT] - (_MIN_SPOT_COUNT - 1)) * support_per_spot / _SUPPORT_SCALE
        desaturation_factor = min(max(segment[MEAN_DESATURATION], 0.0) / _FULL_DESATURATION, 1.0)
        support *= desaturation_factor * min(length / segment[THICKNESS] / _FULL_ELONGATION, 1.0) ** 3
        blur_attenuation = min(segment[THICKNESS] / (_UNBLURRED_THICKNESS_STEPS * step_px), 1.0) ** 2
        contrast_ratio = segment[MEAN_CONTRAST] / reference_contrast / blur_attenuation
        support *= min(contrast_ratio / _FULL_CONTRAST_RATIO, 1.0) ** 4
        for box in range(len(obstacle_boxes)):
            support *= not (
                _is_inside_box(obstacle_boxes, box, segment[START_U], segment[START_V])
                and _is_inside_box(obstacle_boxes, box, segment[END_U], segment[END_V])
            )
        scores[i] = support / (1 + support) if segment[SPOT_COUNT] >= _MIN_SPOT_COUNT and support > 0 else 0.0
    return scores
