import numpy as np
import pytest

from pitchsense.types.sensors import CameraImage
from pitchsense.vision.ball.search_focus import SearchFocus
from pitchsense.vision.ball.size_prior import BallSizePrior

PRIOR = BallSizePrior(480, np.array([[10.0, 100]] * 2))
BALL, OTHER_BALL = (300, 100, 10, 0.99), (50, 400, 30, 0.99)


def search_sequence(balls_by_image, period_ns=33_000_000):
    """Return, for each image, the number of balls found and whether it was searched in full."""
    focus, results, priors = SearchFocus(4), [], []
    for index, balls in enumerate(balls_by_image):

        def search_image(prior, balls=balls):
            priors.append(prior)
            bands_px = prior.compute_search_bands_px(np.array([2.0 * radius for _, _, radius, _ in balls]))
            return np.array(balls)[
                [top <= v <= bottom for (_, v, _, _), (top, bottom) in zip(balls, bands_px, strict=True)]
            ]

        circles = focus.search_image(
            CameraImage(index * period_ns, "camera", np.zeros((1, 1), np.uint8)), PRIOR, search_image
        )
        results.append((len(circles), priors[-1] is PRIOR))
    return results


def test_second_ball_is_found_at_next_full_search_and_ends_the_focus():
    results = search_sequence([[BALL]] + [[BALL, OTHER_BALL]] * 5)
    assert results == [(1, True), (1, False), (1, False), (1, False), (2, True), (2, True)]


def test_ball_that_leaves_the_focus_is_found_in_the_same_image():
    assert search_sequence([[BALL], [OTHER_BALL]]) == [(1, True), (1, True)]


@pytest.mark.parametrize(("ball", "period_ns"), [((300, 100, 10, 0.6), 33_000_000), (BALL, 10**9), (BALL, 0)])
def test_uncertain_ball_or_gap_in_time_gives_full_search(ball, period_ns):
    assert search_sequence([[ball]] * 2, period_ns) == [(1, True)] * 2
