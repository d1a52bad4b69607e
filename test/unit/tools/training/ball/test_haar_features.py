import numpy as np
import pytest
from helpers import compute_reference_channels

from pitchsense.tools.training.ball.haar_features import (
    compute_bin_upper_edges,
    compute_binned_features,
    make_random_feature_pool,
    make_viola_jones_feature_pool,
)
from pitchsense.vision.ball.model import SearchWindow


@pytest.mark.parametrize("contrast", ["edges", "deviation"])
def test_bins_contain_reference_feature_values(rng, contrast):
    windows, pool = rng.integers(0, 256, (300, 11, 11), np.uint8), make_random_feature_pool(20, 10, rng)
    bins = compute_binned_features(pool, windows, SearchWindow(side_px=10, object_px=6, contrast=contrast)).astype(int)
    for index, pixels in enumerate(windows):
        channels, divisor = compute_reference_channels(pixels, contrast)
        sums = [
            [channels[channel, top:bottom, left:right].sum() for channel, left, top, right, bottom in rectangles]
            for rectangles in pool.rectangles
        ]
        values = (pool.weights * sums).sum(axis=1) / divisor
        assert (compute_bin_upper_edges(bins[:, index] - 1.1) <= values).all()
        assert (values <= compute_bin_upper_edges(bins[:, index] + 0.1)).all()


def test_viola_jones_pool_is_complete_with_zero_response_to_uniform_window():
    pool = make_viola_jones_feature_pool(4)
    assert len(pool.weights) == 40 + 40 + 20 + 16
    _, left, top, right, bottom = np.moveaxis(pool.rectangles, -1, 0)
    assert (pool.weights * (right - left) * (bottom - top)).sum(axis=1) == pytest.approx(0, abs=1e-6)
