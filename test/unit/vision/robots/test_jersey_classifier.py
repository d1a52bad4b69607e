import numpy as np
import pytest

from pitchsense.tools.simulation.figures.colors import JERSEYS_BGR
from pitchsense.vision.common.image_pyramid import ImagePyramid
from pitchsense.vision.robots.jersey_classifier import JerseyClassifier


def classify_robot(teammate_colors, opponent_colors, jersey_bgr, light_bgr=(1, 1, 1)):
    """Return the teammate probability of a white robot with a jersey of `jersey_bgr`."""
    pixels = np.full((80, 40, 3), 230.0)
    pixels[14:42, 10:30] = jersey_bgr
    pyramid, boxes = ImagePyramid((pixels * light_bgr).astype(np.uint8)), np.array([(0, 4, 40, 76, 1.0)])
    [probability] = JerseyClassifier(teammate_colors, opponent_colors).compute_teammate_probabilities(pyramid, boxes)
    return probability


@pytest.mark.parametrize("name", sorted(set(JERSEYS_BGR) - {"white"}))
def test_classifier_distinguishes_each_color_from_all_others_in_dim_light(name):
    robot = JERSEYS_BGR[name], (0.45, 0.5, 0.55)
    for other in set(JERSEYS_BGR) - {name}:
        assert classify_robot([name], [other], *robot) > 0.7, other
        assert classify_robot([other], [name], *robot) < 0.3, other


def test_classifier_assigns_other_colors_to_opponents_given_only_teammate_color():
    assert classify_robot(["blue"], [], JERSEYS_BGR["blue"]) > 0.7
    assert classify_robot(["blue"], [], JERSEYS_BGR["red"]) < 0.3


def test_classifier_is_undecided_without_configured_colors():
    assert classify_robot([], [], JERSEYS_BGR["red"]) == 0.5


def test_classifier_is_undecided_for_white_robot_in_colored_light():
    assert classify_robot(["cyan"], ["red"], 230, (1, 0.9, 0.4)) == pytest.approx(0.5, abs=0.1)
