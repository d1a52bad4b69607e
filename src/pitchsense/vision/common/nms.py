"""Greedy non-maximum suppression (NMS) with box voting, for circles and for boxes.

Both variants take the candidate with the highest score, suppress those whose intersection over union (IoU) with it
exceeds a threshold, and repeat. The geometry that they return is a weighted mean over the candidates that overlap the
maximum closely (box voting); the score is that of the maximum. They differ in the voting weights and in what happens
to nested candidates. All constants were chosen by hand.
"""

import math

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.types.percepts import (
    BOX_HEIGHT,
    BOX_LEFT,
    BOX_SCORE,
    BOX_SIZE,
    BOX_TOP,
    BOX_WIDTH,
    CIRCLE_RADIUS,
    CIRCLE_SCORE,
    CIRCLE_SIZE,
    CIRCLE_U,
    CIRCLE_V,
)

type _Edges = tuple[float, float, float, float]  # Left, top, right, bottom.

_CIRCLE_VOTING_IOU, _BOX_VOTING_IOU = 0.3, 0.55  # A candidate votes if its IoU with the maximum exceeds this.
# A box's voting weight is its odds within these limits, so that all confident boxes have the same weight.
_MIN_VOTING_LOG_ODDS, _MAX_VOTING_LOG_ODDS = -20.0, 2.0
_NESTED_AREA_FRACTION = 0.75  # Two boxes are nested if they intersect in more than this fraction of the smaller one.
_NESTED_PENALTY_LOG_ODDS = 2.0


@inline_kernel
def _compute_overlap(edges: _Edges, area: float, other_edges: _Edges, other_area: float) -> tuple[float, float]:
    """Return the intersection area and the IoU of two rectangles."""
    left, top, right, bottom = edges
    other_left, other_top, other_right, other_bottom = other_edges
    width = min(right, other_right) - max(left, other_left)
    height = min(bottom, other_bottom) - max(top, other_top)
    intersection = max(width, 0.0) * max(height, 0.0)
    return intersection, intersection / (area + other_area - intersection)


@inline_kernel
def _compute_circle_bounds(circles: Float64Array, index: int) -> tuple[_Edges, float]:
    """Return the edges and the area of a circle's bounding square."""
    u, v, radius = circles[index, CIRCLE_U], circles[index, CIRCLE_V], circles[index, CIRCLE_RADIUS]
    return (u - radius, v - radius, u + radius, v + radius), 4 * radius * radius


@inline_kernel
def _compute_box_bounds(boxes: Float64Array, index: int) -> tuple[_Edges, float]:
    """Return the edges and the area of a box."""
    left, top = boxes[index, BOX_LEFT], boxes[index, BOX_TOP]
    width, height = boxes[index, BOX_WIDTH], boxes[index, BOX_HEIGHT]
    return (left, top, left + width, top + height), width * height


def suppress_circles(
    circles: Float64Array,
    iou_threshold: float,
    max_count: int,
    voting_temperature: float = 0.0,
    containment_threshold: float = math.inf,
) -> Float64Array:
    """Return up to `max_count` maxima by descending score. The IoU is that of the circles' bounding squares.

    A suppressed circle votes with the weight exp((score - maximum score) / voting_temperature); 0 disables voting.
    A circle is also suppressed if more than the fraction `containment_threshold` of it lies inside a maximum.
    """
    ranked = np.ascontiguousarray(circles[np.argsort(-circles[:, CIRCLE_SCORE], kind="stable"), :CIRCLE_SIZE])
    maxima = np.empty((max_count, CIRCLE_SIZE))
    return maxima[: _suppress_ranked_circles(ranked, iou_threshold, containment_threshold, voting_temperature, maxima)]


@kernel("i8(f8[:, ::1], f8, f8, f8, f8[:, ::1])")
def _suppress_ranked_circles(
    ranked: Float64Array,
    iou_threshold: float,
    containment_threshold: float,
    voting_temperature: float,
    maxima: Float64Array,
) -> int:
    """Fill `maxima` from circles sorted by descending score. Return the number of rows written."""
    is_suppressed, count = np.zeros(len(ranked), np.bool_), 0
    for best in range(len(ranked)):
        if is_suppressed[best] or count == len(maxima):
            continue
        edges, area = _compute_circle_bounds(ranked, best)
        score, total_weight = ranked[best, CIRCLE_SCORE], 1.0
        sum_u, sum_v, sum_radius = ranked[best, CIRCLE_U], ranked[best, CIRCLE_V], ranked[best, CIRCLE_RADIUS]
        for other in range(best + 1, len(ranked)):
            other_edges, other_area = _compute_circle_bounds(ranked, other)
            intersection, iou = _compute_overlap(edges, area, other_edges, other_area)
            if not is_suppressed[other] and (iou > iou_threshold or intersection > containment_threshold * other_area):
                is_suppressed[other] = True
                if voting_temperature > 0 and iou > _CIRCLE_VOTING_IOU:
                    weight = math.exp((ranked[other, CIRCLE_SCORE] - score) / voting_temperature)
                    total_weight += weight
                    sum_u += weight * ranked[other, CIRCLE_U]
                    sum_v += weight * ranked[other, CIRCLE_V]
                    sum_radius += weight * ranked[other, CIRCLE_RADIUS]
        maxima[count, CIRCLE_U], maxima[count, CIRCLE_V] = sum_u / total_weight, sum_v / total_weight
        maxima[count, CIRCLE_RADIUS], maxima[count, CIRCLE_SCORE] = sum_radius / total_weight, score
        count += 1
    return count


@kernel("f8[:, ::1](f8[:, ::1], f8, i8)")
def suppress_boxes(boxes: Float64Array, iou_threshold: float, max_count: int) -> Float64Array:
    """Return up to `max_count` maxima by descending score. Scores are log odds.

    A box that is nested with a maximum, inside or around it, is more often a part of that object or of its surroundings
    than a second object. It is kept, with its score reduced once by _NESTED_PENALTY_LOG_ODDS.
    """
    maxima, count, scores = np.empty((max_count, BOX_SIZE)), 0, np.empty(len(boxes))
    for index in range(len(boxes)):
        scores[index] = boxes[index, BOX_SCORE]
    while count < max_count:
        best, best_score, total_weight = -1, -math.inf, 0.0
        for index in range(len(boxes)):
            if scores[index] > best_score:
                best, best_score = index, scores[index]
        if best < 0:
            break
        edges, area = _compute_box_bounds(boxes, best)
        for column in range(BOX_SCORE):
            maxima[count, column] = 0
        for other in range(len(boxes)):
            other_edges, other_area = _compute_box_bounds(boxes, other)
            intersection, iou = _compute_overlap(edges, area, other_edges, other_area)
            if iou > _BOX_VOTING_IOU:
                weight = math.exp(min(max(boxes[other, BOX_SCORE], _MIN_VOTING_LOG_ODDS), _MAX_VOTING_LOG_ODDS))
                total_weight += weight
                for column in range(BOX_SCORE):
                    maxima[count, column] += weight * boxes[other, column]
            if iou > iou_threshold or other == best:
                scores[other] = -math.inf
            elif intersection > _NESTED_AREA_FRACTION * min(other_area, area):
                scores[other] = min(scores[other], boxes[other, BOX_SCORE] - _NESTED_PENALTY_LOG_ODDS)
        for column in range(BOX_SCORE):
            maxima[count, column] /= total_weight
        maxima[count, BOX_SCORE] = best_score
        count += 1
    return maxima[:count]
