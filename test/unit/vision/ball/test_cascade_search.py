import cv2
import numpy as np
import pytest
from helpers import compute_reference_channels

from pitchsense.tools.training.ball.haar_features import make_random_feature_pool
from pitchsense.types.sensors import CameraImage
from pitchsense.vision.ball.cascade_search import scan_pyramid
from pitchsense.vision.ball.model import SearchWindow
from pitchsense.vision.ball.scale_pyramid import get_scale_pyramid
from pitchsense.vision.ball.soft_cascade import SoftCascade

TREE_COUNT = 6


def compute_reference_score(cascade, pixels, contrast_measure):
    """Evaluate the cascade on one window without integral images. Return None if it rejects the window."""
    channels, contrast = compute_reference_channels(pixels, contrast_measure)
    score = 0.0
    for rectangles, weights, thresholds, leaves, rejection_threshold in zip(*vars(cascade).values(), strict=True):
        node = 0
        while node < len(thresholds):
            sums = [
                channels[index, top:bottom, left:right].sum() for index, left, top, right, bottom in rectangles[node]
            ]
            node = 2 * node + 1 + (weights[node] @ sums > thresholds[node] * contrast)
        score += leaves[node - len(thresholds)]
        if score < rejection_threshold:
            return None
    return score


def make_random_cascade(node_count, side_px, rng):
    pool = make_random_feature_pool(TREE_COUNT * node_count, side_px, rng)
    return SoftCascade(
        pool.rectangles.reshape(TREE_COUNT, node_count, 2, 5),
        pool.weights.reshape(TREE_COUNT, node_count, 2),
        rng.normal(0, 0.003, (TREE_COUNT, node_count)).astype(np.float32),
        rng.normal(size=(TREE_COUNT, node_count + 1)).astype(np.float32),
        np.full(TREE_COUNT, -0.8, np.float32),
    )


@pytest.mark.parametrize(("node_count", "side_px", "contrast"), [(3, 16, "edges"), (1, 15, "deviation")])
def test_scan_pyramid_matches_reference_cascade(rng, node_count, side_px, contrast):
    cascade = make_random_cascade(node_count, side_px, rng)
    gray, window = (
        rng.integers(0, 256, (23, 31), np.uint8),
        SearchWindow(side_px=side_px, object_px=14, contrast=contrast),
    )
    circles = scan_pyramid(cascade, get_scale_pyramid(CameraImage(0, "", gray), window))

    padded = cv2.copyMakeBorder(gray, *[side_px // 2, side_px // 2 + 1] * 2, cv2.BORDER_REPLICATE).astype(float)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (side_px + 1, side_px + 1))
    offset_px = side_px % 2 / 2 - 0.5
    scores = {
        (x + offset_px, y + offset_px): compute_reference_score(cascade, windows[y, x], contrast)
        for y, x in np.ndindex(windows.shape[:2])
    }
    expected = {center: score for center, score in scores.items() if score is not None}
    assert 0 < len(expected) < len(scores)
    assert {(u, v): score for u, v, radius, score in circles if radius == 7} == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("seed_tree_count", [2, TREE_COUNT])
def test_odd_rows_are_evaluated_only_beside_a_window_that_passes_the_seed_trees(rng, seed_tree_count):
    cascade, gray = make_random_cascade(3, 16, rng), rng.integers(0, 256, (24, 300), np.uint8)

    def scan_first_level(cascade, seed_tree_count):
        window = SearchWindow(side_px=16, object_px=14, seed_tree_count=seed_tree_count)
        circles = scan_pyramid(cascade, get_scale_pyramid(CameraImage(0, "", gray), window))
        return sorted((u + 0.5, v + 0.5, round(score, 3)) for u, v, radius, score in circles.tolist() if radius == 7)

    seed_cascade = SoftCascade(*(array[:seed_tree_count] for array in vars(cascade).values()))
    seeds = {(x, y) for x, y, _ in scan_first_level(seed_cascade, 0) if y % 2 == 0}
    all_windows = scan_first_level(cascade, 0)
    expected = [(x, y, score) for x, y, score in all_windows if seeds & {(x, y - 1), (x, y), (x, y + 1)}]
    assert 0 < len(expected) < len(all_windows)
    assert scan_first_level(cascade, seed_tree_count) == expected
