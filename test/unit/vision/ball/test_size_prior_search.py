"""The stricter search that a model may select when there is a size prior."""

import cv2
import numpy as np

from pitchsense.types.percepts import CIRCLE_SCORE, CIRCLE_V
from pitchsense.types.sensors import CameraImage
from pitchsense.vision.ball.detector import detect_balls
from pitchsense.vision.ball.model import SizePriorSearch, load_ball_model
from pitchsense.vision.ball.size_prior import BallSizePrior

# A ball on the ground is from 0 px at the top to between 64 and 128 px at the bottom.
SIZE_PRIOR = BallSizePrior(256, np.array([[0.0, 0], [64, 128]]), airborne_min_diameter_px=30)


def test_airborne_bands_are_the_rows_above_the_ground_bands():
    ground_px, airborne_px = SIZE_PRIOR.split_search_bands_px(np.array([16.0, 32, 200]))
    np.testing.assert_array_equal(ground_px, [[32, 64], [64, 128], [1, 0]])
    np.testing.assert_array_equal(airborne_px, [[1, 0], [0, 63], [0, 256]])


def test_airborne_margin_rejects_only_the_airborne_ball():
    pixels = np.full((256, 256), 70, np.uint8)
    for center in (60, 40), (180, 140):
        cv2.circle(pixels, center, 24, 230, cv2.FILLED)
        for angle_rad in np.linspace(0, 2 * np.pi, 5, endpoint=False):
            cv2.circle(pixels, np.add(center, (15 * np.cos(angle_rad), 15 * np.sin(angle_rad))).astype(int), 5, 20, -1)

    def detect_rows_px(model):
        circles = detect_balls(model, CameraImage(0, "", pixels), SIZE_PRIOR)
        return sorted(circles[circles[:, CIRCLE_SCORE] > 0.5, CIRCLE_V].round(-1))

    model = load_ball_model("default")
    strict_search = SizePriorSearch(margins_by_tree=((0, 0.2),), airborne_factor=100)
    assert detect_rows_px(model) == [40, 140]
    assert detect_rows_px(model.replace_metadata(size_prior_search=strict_search)) == [140]
