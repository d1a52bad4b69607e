import cv2
import numpy as np
import pytest

from pitchsense.types.percepts import BOX_HEIGHT, BOX_TOP
from pitchsense.vision.field.field_boundary import detect_field_region
from pitchsense.vision.field.foot_refinement import refine_lower_edges

FOOT_ROW = 300


@pytest.fixture(scope="module")
def bgr():
    """Two legs with a shadow below them, on a field with a line that crosses them."""
    pixels = np.full((480, 640, 3), (50, 130, 45), np.uint8)
    pixels[FOOT_ROW : FOOT_ROW + 8, 280:360] //= 2
    cv2.line(pixels, (300, 200), (340, 400), (240, 240, 240), 5)
    pixels[150:FOOT_ROW, 295:310] = pixels[150:FOOT_ROW, 330:345] = 40
    return pixels


def refine_lower_edge(bgr, left, bottom):
    boxes = np.array([[left, 150, 60, bottom - 150, 0.9]], float)
    refine_lower_edges(bgr, detect_field_region(bgr).color, boxes)
    return boxes[0, BOX_TOP] + boxes[0, BOX_HEIGHT]


@pytest.mark.parametrize("error_px", [-15, 0, 18])
def test_lower_edge_moves_to_the_feet(bgr, error_px):
    assert refine_lower_edge(bgr, 290, FOOT_ROW + error_px) == FOOT_ROW


@pytest.mark.parametrize(("left", "bottom"), [(100, 300.5), (290, 475), (580, 152)])
def test_lower_edge_stays_without_feet_in_reach(bgr, left, bottom):
    assert refine_lower_edge(bgr, left, bottom) == bottom
