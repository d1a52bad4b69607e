"""Proposals of pixels that may show a landmark, ranked by heuristic scores for the landmark networks to classify.

Junctions and marks are proposed at
- the endpoints of segments, with the segment's score;
- the intersections of two segments, with the lower score plus a term that grows with the sine of their angle;
- bulges, where a spot's width times contrast exceeds that of its neighbors in the chain, as where another line joins;
- bright spots that belong to no confident segment, such as a penalty mark.

Posts are proposed at the lower ends of vertical bars in the red channel: white and yellow both have more red than the
field. With the bar's level b, the level s beside it and the level f below it, the score is
(min(b - s, 1.5 (b - f)) + 0.2 (b - f)) / (b + 30).

Soft non-maximum suppression selects among the candidates. All constants were chosen by hand.
"""

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array, UInt8Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.vision.field.field_boundary import FieldRegion
from pitchsense.vision.field.line_segments import (
    END_U,
    END_V,
    MEAN_CONTRAST,
    MIN_SEGMENT_SCORE,
    START_U,
    START_V,
    THICKNESS,
    LineSegments,
    project_onto_segment,
)
from pitchsense.vision.field.line_spots import (
    SPOT_CONTRAST,
    SPOT_CONTRAST_TO_NOISE,
    SPOT_DESATURATION,
    SPOT_WIDTH,
    U,
    V,
)
from pitchsense.vision.legacy.landmark_patches import compute_patch_half_size

_SCORE, _CANDIDATE_COLUMN_COUNT = V + 1, V + 2  # A candidate is a row of u, v and score.

# Selection. Distances are in half sizes of a patch.
_MAX_JUNCTIONS, _MAX_POSTS = 20, 6
_JUNCTION_SEPARATION, _POST_SEPARATION = 0.26, 0.5
_MIN_SCORE = 0.06
_BORDER_FRACTION = 0.01  # Candidates this close to the image's left, right or bottom edge are not selected.
# At d separations from a selected candidate, a score is multiplied by min(0.25 + d^2 / 16, 1), or by 0 if d < 1.
_MIN_DECAY_FACTOR, _DECAY_SQUARED_DISTANCE = 0.25, 16

# Segments.
_MAX_SEGMENT_CANDIDATES = 400  # Each spot may add one more.
_MAX_EXTENSION = 0.6  # An intersection may lie this many half widths of a patch beyond a segment's end.
_MIN_INTERSECTION_SINE, _SCORE_PER_SINE = 0.08, 4

# Spots.
_CONFIDENT_SEGMENT_SCORE = 0.5
_MIN_SPOT_SCORE = 0.15
_SCORE_PER_CONTRAST_RATIO, _SCORE_PER_CONTRAST_TO_NOISE, _MAX_ISOLATED_SPOT_SCORE = 1.8, 0.25, 1.2
_MIN_CONTRAST_TO_NOISE, _MIN_DESATURATION = 1.8, 0.1
_BULGE_NEIGHBOR_DISTANCE = 4  # In spots along the chain.
_MIN_BULGE_RATIO, _SCORE_PER_BULGE_RATIO, _MAX_BULGE_SCORE = 1.25, 0.7, 1.3

# Posts. Lengths are in cells, and grow with the depth below the field's top row.
_MIN_POST_SCORE = 0.08
_BAR_HEIGHT, _BAR_HEIGHT_PER_DEPTH, _SIDE_OFFSET, _SIDE_OFFSET_PER_DEPTH = 7, 0.6, 3.5, 0.3
_ROW_MARGIN = 3
_BRIGHTER_SIDE_WEIGHT, _DARKER_SIDE_WEIGHT = 0.65, 0.35
_STEP_LIMIT_WEIGHT, _STEP_WEIGHT, _LEVEL_OFFSET = 1.5, 0.2, 30
_FOOT_OFFSET_CELLS = 0.7  # From the top of the bar's last cell.


def propose_junctions(lines: LineSegments, region: FieldRegion) -> Float64Array:
    """Return (N, 2) pixels that may show a junction or a mark, by descending score."""
    candidates = np.empty((_MAX_SEGMENT_CANDIDATES + len(lines.pixels), _CANDIDATE_COLUMN_COUNT))
    count = _find_junction_candidates(*lines, region.top_row, len(region.boundary_rows), candidates)
    return _select_separated(candidates[:count], region, _MAX_JUNCTIONS, _JUNCTION_SEPARATION)


def propose_posts(region: FieldRegion) -> Float64Array:
    """Return (N, 2) pixels that may show the foot of a goalpost, by descending score."""
    column_count = region.mask.shape[1]
    padding = column_count // 4
    padded_red: AnyArray = cv2.copyMakeBorder(region.red_channel, 0, 0, padding, padding, cv2.BORDER_REFLECT)
    candidates = np.zeros((column_count, _CANDIDATE_COLUMN_COUNT))
    _find_post_candidates(padded_red, region.boundary_rows, region.top_row, region.step_px, candidates)
    return _select_separated(candidates, region, _MAX_POSTS, _POST_SEPARATION)


def _select_separated(candidates: Float64Array, region: FieldRegion, max_count: int, separation: float) -> Float64Array:
    pixels, image_size = np.empty((max_count, 2)), (len(region.boundary_rows), len(region.mask) * region.step_px)
    return pixels[: _suppress_candidates(candidates, region.top_row, image_size, separation, pixels)]


@inline_kernel
def _append_candidate(candidates: Float64Array, count: int, u: float, v: float, score: float) -> int:
    candidates[count, U], candidates[count, V], candidates[count, _SCORE] = u, v, score
    return count + 1


@inline_kernel
def _append_segment_candidates(
    segments: Float64Array, scores: Float64Array, top_row: float, image_width: int, candidates: Float64Array
) -> tuple[int, float]:
    """Write endpoints and intersections. Return their count, and the image's highest score-weighted line contrast."""
    count, reference_contrast = 0, 1.0
    for a in range(len(segments)):
        if scores[a] < MIN_SEGMENT_SCORE or count + 2 > _MAX_SEGMENT_CANDIDATES:
            continue
        reference_contrast = max(reference_contrast, scores[a] * segments[a, MEAN_CONTRAST])
        start_u, start_v = segments[a, START_U], segments[a, START_V]
        count = _append_candidate(candidates, count, start_u, start_v, scores[a])
        count = _append_candidate(candidates, count, segments[a, END_U], segments[a, END_V], scores[a])
        du_a, dv_a = segments[a, END_U] - start_u, segments[a, END_V] - start_v
        for b in range(a):
            if scores[b] < MIN_SEGMENT_SCORE or count == _MAX_SEGMENT_CANDIDATES:
                continue
            du_b, dv_b = segments[b, END_U] - segments[b, START_U], segments[b, END_V] - segments[b, START_V]
            cross = du_a * dv_b - dv_a * du_b
            t = ((segments[b, START_U] - start_u) * dv_b - (segments[b, START_V] - start_v) * du_b) / cross
            u, v = start_u + t * du_a, start_v + t * dv_a
            half_width, _ = compute_patch_half_size(v, top_row, image_width)
            extension, is_near_both, length_product = _MAX_EXTENSION * half_width, True, 1.0
            for index in (a, b):
                position, _, length = project_onto_segment(segments, index, u, v)
                is_near_both = is_near_both and -extension < position < length + extension
                length_product *= length
            if is_near_both and abs(cross) > _MIN_INTERSECTION_SINE * length_product:
                score = min(scores[a], scores[b]) + min(_SCORE_PER_SINE * abs(cross) / length_product, 1.0)
                count = _append_candidate(candidates, count, u, v, score)
    return count, reference_contrast


@kernel("i8(f8[:, ::1], f8[::1], f8[:, ::1], i8[::1], f8[:, ::1], i8[::1], f8, i8, f8[:, ::1])")
def _find_junction_candidates(
    segments: Float64Array,
    scores: Float64Array,
    spots: Float64Array,
    successors: AnyArray,
    pixels: Float64Array,
    segment_indices: AnyArray,
    top_row: float,
    image_width: int,
    candidates: Float64Array,
) -> int:
    """Fill `candidates` from the fields of a LineSegments. Return the number of rows written."""
    count, reference_contrast = _append_segment_candidates(segments, scores, top_row, image_width, candidates)
    for first in range(len(spots)):
        i, score = first, 0.0
        if segment_indices[i] < 0 or scores[segment_indices[i]] < _CONFIDENT_SEGMENT_SCORE:
            contrast_to_noise = spots[i, SPOT_CONTRAST_TO_NOISE]
            score = min(
                _SCORE_PER_CONTRAST_RATIO * spots[i, SPOT_CONTRAST] / reference_contrast,
                _MAX_ISOLATED_SPOT_SCORE,
                _SCORE_PER_CONTRAST_TO_NOISE * contrast_to_noise,
            )
            score *= contrast_to_noise > _MIN_CONTRAST_TO_NOISE and spots[i, SPOT_DESATURATION] > _MIN_DESATURATION
            # Scan lines of the other direction also leave spots on a confident segment.
            for index in range(len(segments) if score > _MIN_SPOT_SCORE else 0):
                if scores[index] >= _CONFIDENT_SEGMENT_SCORE:
                    position, distance, length = project_onto_segment(segments, index, pixels[i, U], pixels[i, V])
                    score *= not (0 < position < length and distance < 0.5 * segments[index, THICKNESS])
        else:  # Spot i is midway along the chain from `first` to `last`.
            last = first
            for link in range(2 * _BULGE_NEIGHBOR_DISTANCE):
                last = successors[last] if successors[last] >= 0 else last
                i = last if link < _BULGE_NEIGHBOR_DISTANCE else i
            neighbor_area = max(
                spots[first, SPOT_WIDTH] * spots[first, SPOT_CONTRAST],
                spots[last, SPOT_WIDTH] * spots[last, SPOT_CONTRAST],
            )
            ratio = spots[i, SPOT_WIDTH] * spots[i, SPOT_CONTRAST] / neighbor_area
            is_bulge = ratio > _MIN_BULGE_RATIO + 1 / spots[i, SPOT_CONTRAST_TO_NOISE]
            score = min(_SCORE_PER_BULGE_RATIO * ratio, _MAX_BULGE_SCORE) * is_bulge
        if score > _MIN_SPOT_SCORE:
            count = _append_candidate(candidates, count, pixels[i, U], pixels[i, V], score)
    return count


@kernel("void(u1[:, ::1], f8[::1], f8, i8, f8[:, ::1])")
def _find_post_candidates(
    red: UInt8Array, boundary_rows: Float64Array, top_row: float, step_px: int, candidates: Float64Array
) -> None:
    """Write the best foot point of each column of cells to `candidates`. `red` is padded on the left and the right."""
    column_count = len(candidates)
    padding, first_rows = (red.shape[1] - column_count) // 2, np.empty(column_count, np.float32)
    best_scores, best_rows = np.empty(column_count, np.float32), np.zeros(column_count, np.float32)
    for x in range(column_count):
        first_rows[x], best_scores[x] = boundary_rows[x * step_px] / step_px - 1, _MIN_POST_SCORE
    top_cell, one = int(top_row / step_px), np.uint64(1)
    for y in range(max(top_cell, _ROW_MARGIN), min(len(red) - _ROW_MARGIN, top_cell + column_count // 2)):
        depth = y - top_row / step_px
        height = min(int(_BAR_HEIGHT + _BAR_HEIGHT_PER_DEPTH * depth), y)
        side_offset = np.uint64(min(int(_SIDE_OFFSET + _SIDE_OFFSET_PER_DEPTH * depth), padding))
        base_y, lower_y, upper_y, top_y = y - 1 - height // 8, y - height // 3, y - 2 * height // 3, y - height
        below_y = min(y + 2 + height // 8, len(red) - 1)
        for x in range(column_count):
            column = np.uint64(x + padding)
            upper_level = min(  # A post may lean by one cell.
                max(red[upper_y, column - one], red[upper_y, column], red[upper_y, column + one]),
                max(red[top_y, column - one], red[top_y, column], red[top_y, column + one]),
            )
            bar = np.float32(min(red[y, column], red[base_y, column], red[lower_y, column], upper_level))
            left = min(red[y, column - side_offset], red[base_y, column - side_offset])
            right = min(red[y, column + side_offset], red[base_y, column + side_offset])
            brighter, darker = np.float32(max(left, right)), np.float32(min(left, right))
            sides = np.float32(_BRIGHTER_SIDE_WEIGHT) * brighter + np.float32(_DARKER_SIDE_WEIGHT) * darker
            further_below = min(red[y + 2, column], red[below_y, column])
            below = np.float32(0.5) * (np.float32(red[y + 1, column]) + np.float32(further_below))
            step = bar - below
            score = np.minimum(bar - sides, np.float32(_STEP_LIMIT_WEIGHT) * step) + np.float32(_STEP_WEIGHT) * step
            score /= bar + np.float32(_LEVEL_OFFSET)
            is_better = np.float32((score > best_scores[x]) & (np.float32(y) >= first_rows[x]))  # Avoids a branch.
            best_scores[x] = max(best_scores[x], score * is_better)
            best_rows[x] = max(best_rows[x], np.float32(y) * is_better)
    for x in range(column_count):
        candidates[x, U], candidates[x, V] = x * step_px + step_px // 2, (best_rows[x] + _FOOT_OFFSET_CELLS) * step_px
        candidates[x, _SCORE] = best_scores[x] if best_rows[x] else 0


@kernel("i8(f8[:, ::1], f8, UniTuple(i8, 2), f8, f8[:, ::1])")
def _suppress_candidates(
    candidates: Float64Array, top_row: float, image_size: tuple[int, int], separation: float, pixels: Float64Array
) -> int:
    """Fill `pixels` by soft NMS, which changes the scores in `candidates`. Return the number of rows written."""
    width, height = image_size
    for count in range(len(pixels)):
        best, best_score = -1, _MIN_SCORE
        for i in range(len(candidates)):
            if (
                candidates[i, _SCORE] > best_score
                and _BORDER_FRACTION * width < candidates[i, U] < (1 - _BORDER_FRACTION) * width
                and 0 < candidates[i, V] < (1 - _BORDER_FRACTION) * height
            ):
                best, best_score = i, candidates[i, _SCORE]
        if best < 0:
            return count
        u, v = candidates[best, U], candidates[best, V]
        pixels[count, U], pixels[count, V] = u, v
        half_width, half_height = compute_patch_half_size(v, top_row, width)
        for i in range(len(candidates)):
            du = (candidates[i, U] - u) * (1 / half_width / separation)
            dv = (candidates[i, V] - v) * (1 / half_height / separation)
            squared_distance = du * du + dv * dv
            decay_factor = min(_MIN_DECAY_FACTOR + squared_distance / _DECAY_SQUARED_DISTANCE, 1.0)
            candidates[i, _SCORE] *= 0.0 if squared_distance < 1 else decay_factor
    return len(pixels)
