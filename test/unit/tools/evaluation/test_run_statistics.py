from pitchsense.tools.evaluation.run_statistics import BinnedSeries


def test_binned_series_preserves_sum_with_bounded_bin_count():
    series = BinnedSeries()
    for index in range(50_000):
        series.add_sample(index / 10, 2)
    assert 250 < len(series.get_sums()) <= 1000
    assert sum(series.get_sums().values()) == 100_000
    assert set(series.compute_means().values()) == {2}
