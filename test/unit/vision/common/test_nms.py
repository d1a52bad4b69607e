import numpy as np
import pytest

from pitchsense.vision.common.nms import suppress_boxes, suppress_circles


def test_suppress_circles_keeps_best_of_overlapping_circles():
    circles = np.array([[10, 10, 5, 1.0], [50, 10, 5, 0.5], [11, 10, 5, 2.0]])
    assert suppress_circles(circles, 0.3, 5).tolist() == [[11, 10, 5, 2.0], [50, 10, 5, 0.5]]


def test_suppress_circles_weights_votes_by_score_difference():
    circles = np.array([[10, 10, 5, 2.0], [13, 10, 5, 2 - np.log(2)]])
    [maximum] = suppress_circles(circles, 0.3, 5, voting_temperature=1)
    assert maximum == pytest.approx([11, 10, 5, 2])


def test_suppress_circles_removes_contained_circle_only_with_containment_threshold():
    circles = np.array([[50, 50, 20, 2.0], [55, 50, 4, 1.0]])
    assert len(suppress_circles(circles, 0.3, 5)) == 2
    assert len(suppress_circles(circles, 0.3, 5, containment_threshold=0.8)) == 1


def test_suppress_boxes_averages_overlapping_boxes_and_penalizes_nested_box():
    boxes = np.array([(0, 0, 40, 80, 3), (2, 0, 40, 80, 2.5), (10, 10, 15, 20, 2), (100, 0, 40, 80, 1)], float)
    assert suppress_boxes(boxes, 0.35, 9).tolist() == [[1, 0, 40, 80, 3], [100, 0, 40, 80, 1], [10, 10, 15, 20, 0]]
