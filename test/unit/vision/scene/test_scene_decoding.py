import math

import numpy as np
import pytest

from pitchsense.vision.scene import layout
from pitchsense.vision.scene.decoding import decode_boundary, decode_landmarks, decode_obstacles

ROW_COUNT, COLUMN_COUNT, WIDTH_PX, HEIGHT_PX = 32, 40, 320.0, 240.0


@pytest.fixture
def outputs():
    return np.full((ROW_COUNT, COLUMN_COUNT, layout.OUTPUT_COUNT), -20, np.float32)


def compute_log_odds(probability):
    return math.log(probability / (1 - probability))


def encode_box(outputs, row, column, box, robot=1e-6, person=1e-6):
    center = (np.array([column, row] * 2) + 0.5) * layout.CELL_PX
    distances = np.log(np.abs(box - center) / layout.BOX_UNIT_PX)
    outputs[row, column, : layout.OUTPUT_LANDMARK] = compute_log_odds(robot), compute_log_odds(person), *distances


def encode_landmark(outputs, row, column, name, pixel, probability):
    index = layout.LANDMARK_CLASSES.index(name)
    outputs[row, column, layout.OUTPUT_LANDMARK + index] = compute_log_odds(probability)
    outputs[row, column, layout.OUTPUT_OFFSET + 2 * index :][:2] = (
        np.divide(pixel, layout.CELL_PX) - (column, row) - 0.5
    )


def test_cells_of_one_object_give_one_box_whatever_their_class(outputs):
    encode_box(outputs, 10, 10, (60, 40, 100, 120), robot=0.5, person=0.3)
    encode_box(outputs, 11, 10, (62, 40, 102, 120), person=0.8 - 1e-3)
    np.testing.assert_allclose(
        decode_obstacles(outputs, WIDTH_PX, HEIGHT_PX), [[61, 40, 101, 120, 0.5, 0.3]], atol=0.01
    )


def test_box_is_clipped_to_the_image_and_dropped_in_the_padding(outputs):
    encode_box(outputs, 25, 1, (-30, 100, 40, 300), robot=0.9)
    encode_box(outputs, 31, 20, (150, 245, 170, 255), robot=0.9)
    np.testing.assert_allclose(decode_obstacles(outputs, WIDTH_PX, HEIGHT_PX), [[0, 100, 40, 240, 0.9, 0]], atol=0.01)


def test_nested_box_loses_score_only_within_its_class(outputs):
    encode_box(outputs, 10, 10, (20, 0, 160, 200), person=0.9)
    encode_box(outputs, 20, 8, (50, 140, 80, 190), robot=0.8)
    encode_box(outputs, 20, 16, (110, 140, 150, 190), person=0.8)
    _, robot, leg = decode_obstacles(outputs, WIDTH_PX, HEIGHT_PX)[:, -2:].sum(axis=1)
    assert robot == pytest.approx(0.8, abs=0.01)
    assert leg < 0.3


def test_landmarks_merge_within_a_class_and_keep_a_near_one_of_another(outputs):
    encode_landmark(outputs, 5, 5, "L", (47, 44), 0.9)
    encode_landmark(outputs, 5, 6, "L", (49, 44), 0.9 - 1e-4)
    encode_landmark(outputs, 5, 5, "T", (48, 44), 0.6)
    encode_landmark(outputs, 5, 6, "X", (54, 44), 0.7)
    outputs[5, 6, layout.OUTPUT_SUBCLASS + layout.CROSS_SUBCLASSES.index("mark")] = 1
    expected = [[48, 44, 0.9, 0, 0], [54, 44, 0.7, layout.CROSS_CLASS, 1]]
    np.testing.assert_allclose(decode_landmarks(outputs, WIDTH_PX, HEIGHT_PX), expected, atol=0.01)


def test_boundary_has_subcell_accuracy_and_ignores_an_isolated_cell(outputs, rng):
    rows_px = np.array([0, HEIGHT_PX, *rng.uniform(30, 200, COLUMN_COUNT - 2)])
    fractions = (np.arange(ROW_COUNT)[:, None] + 1 - rows_px / layout.CELL_PX).clip(1e-6, 1 - 1e-6)
    fractions[0, 2:] = 0.99
    outputs[..., layout.OUTPUT_FIELD] = np.log(fractions / (1 - fractions))
    np.testing.assert_allclose(decode_boundary(outputs, 30), rows_px, atol=0.01)


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e30, 0.0])
def test_extreme_outputs_give_a_bounded_number_of_finite_results(outputs, value):
    outputs[:] = value
    for decode in (decode_obstacles, decode_landmarks):
        results = decode(outputs, WIDTH_PX, HEIGHT_PX)
        assert len(results) < 50
        assert np.isfinite(results).all()


def test_torso_and_legs_merge_but_a_narrower_robot_behind_them_does_not(outputs):
    encode_box(outputs, 20, 10, (60, 100, 110, 200), robot=0.7)
    encode_box(outputs, 8, 10, (64, 20, 108, 120), robot=0.5)
    encode_box(outputs, 2, 10, (75, 2, 95, 50), robot=0.4)
    boxes = decode_obstacles(outputs, WIDTH_PX, HEIGHT_PX)[:, :4]
    np.testing.assert_allclose(boxes, [[60, 20, 110, 200], [75, 2, 95, 50]], atol=0.01)
