"""Decoding of the scene network's outputs into boxes, landmarks and the field boundary, in input pixels.

Boxes and landmarks go through greedy non-maximum suppression with voting: the result has the score of the best cell,
and the mean geometry of the cells that agree with it, weighted by their scores. Constants were chosen by hand.
"""

import math

import numpy as np

from pitchsense.common.array_types import Float32Array, Float64Array
from pitchsense.common.jit import inline_kernel, kernel
from pitchsense.vision.scene.layout import (
    BOX_UNIT_PX,
    CELL_PX,
    CROSS_CLASS,
    CROSS_SUBCLASSES,
    LANDMARK_CLASSES,
    MAX_LOG_DISTANCE,
    OUTPUT_DISTANCE,
    OUTPUT_FIELD,
    OUTPUT_LANDMARK,
    OUTPUT_OBSTACLE,
    OUTPUT_OFFSET,
    OUTPUT_SUBCLASS,
    PERSON_CLASS,
    ROBOT_CLASS,
)

# The columns of decoded obstacles, and of decoded landmarks.
LEFT, TOP, RIGHT, BOTTOM, ROBOT_SCORE, PERSON_SCORE, _OBSTACLE_SIZE = range(7)
LANDMARK_U, LANDMARK_V, LANDMARK_SCORE, LANDMARK_CLASS, LANDMARK_SUBCLASS, _LANDMARK_SIZE = range(6)

_MIN_OBSTACLE_LOG_ODDS, _MIN_LANDMARK_LOG_ODDS = -4.0, -3.0
_MAX_OBSTACLE_COUNT, _MAX_LANDMARK_COUNT = 32, 48
_DUPLICATE_IOU, _VOTING_IOU = 0.45, 0.6
# A box with more than this fraction of its area inside a better one of its class is usually a part of that object.
_NESTED_FRACTION, _NESTED_SCORE_FACTOR = 0.8, 0.35
_FRAGMENT_WIDTH_IOU, _MIN_FRAGMENT_SCORE = 0.55, 0.25
_MIN_SIDE_PX = 1.0
_SAME_CLASS_RADIUS_PX, _OTHER_CLASS_RADIUS_PX = 9.0, 3.5  # Of the suppression around a landmark.
_VOTING_RADIUS_PX = 4.0
_LANDMARK_CLASS_COUNT, _SUBCLASS_COUNT = len(LANDMARK_CLASSES), len(CROSS_SUBCLASSES)


@inline_kernel
def _compute_probability(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))


@inline_kernel
def _compute_area(box: Float64Array) -> float:
    return float((box[RIGHT] - box[LEFT]) * (box[BOTTOM] - box[TOP]))


@inline_kernel
def _find_maximum(scores: Float64Array, count: int) -> int:
    """Return the index of the largest positive one of the first `count` scores, or -1."""
    best, best_score = -1, 0.0
    for index in range(count):
        if scores[index] > best_score:
            best, best_score = index, scores[index]
    return best


@inline_kernel
def _collect_boxes(outputs: Float32Array, width_px: float, height_px: float, boxes: Float64Array) -> int:
    """Fill `boxes` with those of the cells that may show an obstacle, clipped to the image. Return their number."""
    count = 0
    for row in range(outputs.shape[0]):
        for column in range(outputs.shape[1]):
            robot = outputs[row, column, OUTPUT_OBSTACLE + ROBOT_CLASS]
            person = outputs[row, column, OUTPUT_OBSTACLE + PERSON_CLASS]
            if not max(robot, person) > _MIN_OBSTACLE_LOG_ODDS:
                continue
            box = boxes[count]
            for edge in range(BOTTOM + 1):
                index, limit_px = (column, width_px) if edge % 2 == LEFT else (row, height_px)
                distance_px = BOX_UNIT_PX * math.exp(
                    min(outputs[row, column, OUTPUT_DISTANCE + edge], MAX_LOG_DISTANCE)
                )
                position_px = (index + 0.5) * CELL_PX + (distance_px if edge >= RIGHT else -distance_px)
                box[edge] = min(max(position_px, 0.0), limit_px)
            box[ROBOT_SCORE], box[PERSON_SCORE] = _compute_probability(robot), _compute_probability(person)
            count += box[RIGHT] - box[LEFT] > _MIN_SIDE_PX and box[BOTTOM] - box[TOP] > _MIN_SIDE_PX
    return count


@inline_kernel
def _is_same_class(box: Float64Array, other: Float64Array) -> bool:
    return bool((box[ROBOT_SCORE] > box[PERSON_SCORE]) == (other[ROBOT_SCORE] > other[PERSON_SCORE]))


@inline_kernel
def _merge_fragments(boxes: Float64Array, count: int) -> int:
    """Extend each box by the weaker ones that are the upper or lower part of its object. Return the number left.

    A near robot is often detected as a torso and a pair of legs. Another robot behind it would be narrower.
    """
    kept_count = 0
    for index in range(count):
        other, is_merged = boxes[index], False
        for kept_index in range(kept_count if other[ROBOT_SCORE] + other[PERSON_SCORE] > _MIN_FRAGMENT_SCORE else 0):
            box = boxes[kept_index]
            overlap_px = min(box[RIGHT], other[RIGHT]) - max(box[LEFT], other[LEFT])
            span_px = max(box[RIGHT], other[RIGHT]) - min(box[LEFT], other[LEFT])
            is_touching = min(box[BOTTOM], other[BOTTOM]) > max(box[TOP], other[TOP])
            if is_touching and overlap_px > _FRAGMENT_WIDTH_IOU * span_px and _is_same_class(box, other):
                box[TOP], box[BOTTOM], is_merged = min(box[TOP], other[TOP]), max(box[BOTTOM], other[BOTTOM]), True
                break
        if not is_merged:
            for column in range(_OBSTACLE_SIZE):
                boxes[kept_count, column] = other[column]
            kept_count += 1
    return kept_count


@kernel("f8[:, ::1](f4[:, :, ::1], f8, f8)")
def decode_obstacles(outputs: Float32Array, width_px: float, height_px: float) -> Float64Array:
    """Return one box for each object, by the descending sum of its two scores. Suppression ignores the class."""
    boxes = np.empty((outputs.shape[0] * outputs.shape[1], _OBSTACLE_SIZE))
    count = _collect_boxes(outputs, width_px, height_px, boxes)
    weights, scores = np.empty(count), np.empty(count)
    for index in range(count):
        weights[index] = scores[index] = boxes[index, ROBOT_SCORE] + boxes[index, PERSON_SCORE]
    maxima = np.zeros((_MAX_OBSTACLE_COUNT, _OBSTACLE_SIZE))
    for maximum_index in range(_MAX_OBSTACLE_COUNT):
        best = _find_maximum(scores, count)
        if best < 0:
            return maxima[: _merge_fragments(maxima, maximum_index)]
        box, maximum, total_weight = boxes[best], maxima[maximum_index], 0.0
        for column in range(ROBOT_SCORE, _OBSTACLE_SIZE):
            maximum[column] = box[column] * scores[best] / weights[best]
        for index in range(count):
            other = boxes[index]
            overlap_width_px = min(box[RIGHT], other[RIGHT]) - max(box[LEFT], other[LEFT])
            overlap_height_px = min(box[BOTTOM], other[BOTTOM]) - max(box[TOP], other[TOP])
            intersection = max(overlap_width_px, 0.0) * max(overlap_height_px, 0.0)
            iou = intersection / (_compute_area(box) + _compute_area(other) - intersection)
            if iou > _VOTING_IOU:
                total_weight += weights[index] ** 2
                for edge in range(BOTTOM + 1):
                    maximum[edge] += weights[index] ** 2 * other[edge]
            if iou > _DUPLICATE_IOU:
                scores[index] = 0.0
            elif _is_same_class(box, other) and intersection > _NESTED_FRACTION * _compute_area(other):
                scores[index] = min(scores[index], _NESTED_SCORE_FACTOR * weights[index])
        for edge in range(BOTTOM + 1):
            maximum[edge] /= total_weight
    return maxima[: _merge_fragments(maxima, _MAX_OBSTACLE_COUNT)]


@inline_kernel
def _collect_landmarks(outputs: Float32Array, width_px: float, height_px: float, landmarks: Float64Array) -> int:
    """Fill `landmarks` with each cell's likely ones that lie inside the image. Return their number."""
    count = 0
    for row in range(outputs.shape[0]):
        for column in range(outputs.shape[1]):
            for class_index in range(_LANDMARK_CLASS_COUNT):
                log_odds = outputs[row, column, OUTPUT_LANDMARK + class_index]
                if not log_odds > _MIN_LANDMARK_LOG_ODDS:
                    continue
                cell, landmark, subclass = outputs[row, column], landmarks[count], 0
                u = (column + 0.5 + cell[OUTPUT_OFFSET + 2 * class_index + LANDMARK_U]) * CELL_PX
                v = (row + 0.5 + cell[OUTPUT_OFFSET + 2 * class_index + LANDMARK_V]) * CELL_PX
                for other in range(_SUBCLASS_COUNT if class_index == CROSS_CLASS else 0):
                    if cell[OUTPUT_SUBCLASS + other] > cell[OUTPUT_SUBCLASS + subclass]:
                        subclass = other
                landmark[LANDMARK_U], landmark[LANDMARK_V] = u, v
                landmark[LANDMARK_SCORE] = _compute_probability(log_odds)
                landmark[LANDMARK_CLASS], landmark[LANDMARK_SUBCLASS] = class_index, subclass
                count += 0 <= u <= width_px and 0 <= v <= height_px
    return count


@kernel("f8[:, ::1](f4[:, :, ::1], f8, f8)")
def decode_landmarks(outputs: Float32Array, width_px: float, height_px: float) -> Float64Array:
    """Return one row for each landmark, by descending score."""
    landmarks = np.empty((outputs.shape[0] * outputs.shape[1] * _LANDMARK_CLASS_COUNT, _LANDMARK_SIZE))
    count = _collect_landmarks(outputs, width_px, height_px, landmarks)
    scores, maxima = np.empty(count), np.empty((_MAX_LANDMARK_COUNT, _LANDMARK_SIZE))
    for index in range(count):
        scores[index] = landmarks[index, LANDMARK_SCORE]
    for maximum_index in range(_MAX_LANDMARK_COUNT):
        best = _find_maximum(scores, count)
        if best < 0:
            return maxima[:maximum_index]
        landmark, maximum = landmarks[best], maxima[maximum_index]
        total_weight = sum_u = sum_v = 0.0
        for index in range(count):
            u, v = landmarks[index, LANDMARK_U], landmarks[index, LANDMARK_V]
            distance_px = math.sqrt((u - landmark[LANDMARK_U]) ** 2 + (v - landmark[LANDMARK_V]) ** 2)
            is_same_class = landmarks[index, LANDMARK_CLASS] == landmark[LANDMARK_CLASS]
            if is_same_class and distance_px < _VOTING_RADIUS_PX:
                weight = scores[index] ** 2
                total_weight, sum_u, sum_v = total_weight + weight, sum_u + weight * u, sum_v + weight * v
            if distance_px < (_SAME_CLASS_RADIUS_PX if is_same_class else _OTHER_CLASS_RADIUS_PX):
                scores[index] = 0.0
        for column in range(_LANDMARK_SIZE):
            maximum[column] = landmark[column]
        maximum[LANDMARK_U], maximum[LANDMARK_V] = sum_u / total_weight, sum_v / total_weight
    return maxima


@kernel("f8[::1](f4[:, :, ::1], i8)")
def decode_boundary(outputs: Float32Array, row_count: int) -> Float64Array:
    """Return, for each column of cells, the input row at which the field begins. It reads `row_count` rows of cells.

    That is the split with the most expected field cells below it, less the other cells below it. The probabilities of
    the two cells beside the split give its position within a cell.
    """
    rows_px, probabilities = np.empty(outputs.shape[1]), np.zeros(row_count + 2)
    probabilities[row_count + 1] = 1.0  # Row r is at the index r + 1, between a row without field and one with.
    for column in range(outputs.shape[1]):
        split, total, best_total = row_count, 0.0, 0.0
        for row in range(row_count - 1, -1, -1):
            probabilities[row + 1] = _compute_probability(outputs[row, column, OUTPUT_FIELD])
            total += probabilities[row + 1] - 0.5
            if total > best_total:
                split, best_total = row, total
        rows_px[column] = CELL_PX * (split + 1 - probabilities[split] - probabilities[split + 1])
    return rows_px
