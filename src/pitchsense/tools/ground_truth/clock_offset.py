"""The offset between the ground truth's clock and the robots', by normalized cross-correlation of their motion.

Speed and yaw rate do not depend on the coordinate frame, so odometry can be compared with the ground truth without
localization. Both are resampled at a fixed step and differenced over a window. For each robot and each of the two
signals, with a from odometry and b from the ground truth, the Pearson correlation at lag k is

    r(k) = (E[a b] - E[a] E[b]) / sqrt(var(a) var(b))

where each mean is over the n(k) pairs (a[i + k], b[i]) in which both samples exist. Every such sum is a
cross-correlation of masked powers of a and b, which the FFT computes for all lags at once. The signals are pooled as

    score(k) = sum n(k) r(k) / sum n(k)

and the offset is the vertex of the parabola through the highest score and its two neighbours. The model is a constant
offset without drift. A low peak is rejected, as is one whose residual 1 - score is not clearly the smallest.
"""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy.signal import correlate

from pitchsense.common.array_types import Float64Array
from pitchsense.pipeline.stage_registry import StageContext
from pitchsense.tools.ground_truth.setup_file import ObjectLabel
from pitchsense.tools.ground_truth.trajectories import (
    SAMPLE_SIZE,
    Trajectories,
    compute_time_range_s,
    interpolate_trajectory,
)
from pitchsense.types.sensors import Odometry
from pitchsense.types.stamped import NS_PER_S, Stamped

# All are chosen by hand. With them, the offset of rendered videos is found to 3 ms (docs/results.md).
_STEP_S = 0.02
_WINDOW_STEP_COUNT = 20
_MAX_GAP_S = 0.5  # Samples further apart are not interpolated.
_MIN_DURATION_S, _MAX_DURATION_S = 2, 4 * 3600
# A sample is an outlier above FACTOR times this percentile of the signal's magnitude, plus MARGIN (m/s or rad/s).
_OUTLIER_PERCENTILE, _OUTLIER_FACTOR, _OUTLIER_MARGIN = 95, 2, 0.2
_MIN_SIGNAL_SD = 0.01  # m/s or rad/s. A signal that varies less is that of a stationary robot.
_MIN_OVERLAP_FRACTION = 0.5  # Of the largest pair count at any lag.
_MIN_OVERLAP_S = 1
_MIN_CORRELATION = 0.5
_PEAK_HALF_WIDTH_S = 2.0  # Lags further from the best one belong to other peaks.
_MIN_RESIDUAL_RATIO = 1.3  # Of the second-highest peak's residual to the highest one's.
_RESIDUAL_ORIGIN = 1.01  # A residual is this minus the score. Above 1, so that two perfect peaks have the ratio 1.
_CURVATURE_EPSILON = 1e-12  # Avoids a division by zero at a flat peak.


class ClockOffset(NamedTuple):
    offset_s: float  # The robots' clock minus the ground truth's.
    correlation: float


def collect_odometry_trajectories(
    inputs: Iterable[tuple[int, Stamped]], get_context: Callable[[int], StageContext]
) -> Trajectories:
    """Return each player's odometry, with `odometry.lag_s` added so that its times are those of the actual motion."""
    samples = defaultdict[int, array[float]](lambda: array("d"))
    for player, value in inputs:
        if isinstance(value, Odometry):
            time_s = value.stamp_ns / NS_PER_S + get_context(player).config.odometry.lag_s
            samples[player].extend((time_s, *value.odom_from_robot))
    return {ObjectLabel("teammate", player): np.reshape(flat, (-1, SAMPLE_SIZE)) for player, flat in samples.items()}


def estimate_clock_offset(truth: Trajectories, odometry: Trajectories) -> ClockOffset:
    """Raises ValueError unless the score has one distinct peak. The message refers to the robots' recording."""
    labels = sorted(truth.keys() & odometry.keys())
    if not labels:
        raise ValueError("has no odometry of any teammate in the ground truth")
    truth_times_s, odometry_times_s = (
        _make_time_grid({label: trajectories[label] for label in labels}) for trajectories in (truth, odometry)
    )
    weighted_sums, pair_counts = np.zeros((2, len(truth_times_s) + len(odometry_times_s) - 1))
    for label in labels:
        odometry_signals = _compute_motion_signals(odometry[label], odometry_times_s)
        truth_signals = _compute_motion_signals(truth[label], truth_times_s)
        for odometry_signal, truth_signal in zip(odometry_signals, truth_signals, strict=True):
            correlations, counts = _correlate_signals(odometry_signal, truth_signal)
            weighted_sums += correlations * counts
            pair_counts += counts
    min_pair_count = max(_MIN_OVERLAP_FRACTION * pair_counts.max(), _MIN_OVERLAP_S / _STEP_S)
    scores = np.where(pair_counts >= min_pair_count, weighted_sums / pair_counts.clip(1), 0)
    peak_index = _find_distinct_peak(scores)
    before, peak, after = np.pad(scores, 1)[peak_index : peak_index + 3]
    vertex_index = peak_index + (before - after) / (2 * (before - 2 * peak + after) - _CURVATURE_EPSILON)
    lag_steps = vertex_index - (len(truth_times_s) - 1)
    return ClockOffset(float(odometry_times_s[0] - truth_times_s[0] + lag_steps * _STEP_S), float(peak))


def _find_distinct_peak(scores: Float64Array) -> int:
    peak_index = int(scores.argmax())
    peak = scores[peak_index]
    if peak < _MIN_CORRELATION:
        raise ValueError(
            f"its odometry matches the ground truth at no offset: the highest correlation is {peak:.2f}, "
            f"and at least {_MIN_CORRELATION} is required"
        )
    second_peak = scores[np.abs(np.arange(len(scores)) - peak_index) * _STEP_S > _PEAK_HALF_WIDTH_S].max(initial=0)
    if _RESIDUAL_ORIGIN - second_peak < _MIN_RESIDUAL_RATIO * (_RESIDUAL_ORIGIN - peak):
        raise ValueError(
            f"its motion is too uniform: several offsets fit, with correlations {peak:.2f} and {second_peak:.2f}"
        )
    return peak_index


def _make_time_grid(trajectories: Trajectories) -> Float64Array:
    start_s, end_s = compute_time_range_s(trajectories)
    if not _MIN_DURATION_S <= end_s - start_s <= _MAX_DURATION_S:
        raise ValueError(
            f"its odometry and the ground truth must each last from {_MIN_DURATION_S} to {_MAX_DURATION_S} s, "
            f"got {end_s - start_s:.1f} s"
        )
    return start_s + _STEP_S * np.arange((end_s - start_s) / _STEP_S, dtype=float)


def _compute_motion_signals(trajectory: Float64Array, times_s: Float64Array) -> Float64Array:
    """Return speed and yaw rate (2, N). Outliers, from a carried robot or an odometry jump, become NaN like gaps."""
    window_s = _WINDOW_STEP_COUNT * _STEP_S
    end_poses = interpolate_trajectory(trajectory, times_s + window_s / 2, _MAX_GAP_S)
    start_poses = interpolate_trajectory(trajectory, times_s - window_s / 2, _MAX_GAP_S)
    dx_m, dy_m, rotations_rad = (end_poses - start_poses).T
    signals: Float64Array = np.array((np.hypot(dx_m, dy_m), (rotations_rad + np.pi) % (2 * np.pi) - np.pi)) / window_s
    for signal in signals:
        if len(magnitudes := np.abs(signal[np.isfinite(signal)])):
            threshold = _OUTLIER_FACTOR * np.percentile(magnitudes, _OUTLIER_PERCENTILE) + _OUTLIER_MARGIN
            signal[np.abs(signal) > threshold] = np.nan
    return signals


def _correlate_signals(a: Float64Array, b: Float64Array) -> tuple[Float64Array, Float64Array]:
    """Return r(k) and n(k) of the module docstring. n(k) is zero where both signals are constant."""
    a_powers, b_powers = (
        [np.nan_to_num(signal) ** exponent * np.isfinite(signal) for exponent in range(3)] for signal in (a, b)
    )

    def compute_sums(a_exponent: int, b_exponent: int) -> Float64Array:
        return np.asarray(correlate(a_powers[a_exponent], b_powers[b_exponent], method="fft"))

    counts = compute_sums(0, 0).round()

    def compute_moment(a_exponent: int, b_exponent: int) -> Float64Array:
        return np.asarray(compute_sums(a_exponent, b_exponent) / counts.clip(1))

    a_mean, b_mean = compute_moment(1, 0), compute_moment(0, 1)
    a_variance, b_variance = compute_moment(2, 0) - a_mean**2, compute_moment(0, 2) - b_mean**2
    sd_product = np.sqrt(a_variance.clip(_MIN_SIGNAL_SD**2) * b_variance.clip(_MIN_SIGNAL_SD**2))
    has_motion = np.maximum(a_variance, b_variance) > _MIN_SIGNAL_SD**2
    return (compute_moment(1, 1) - a_mean * b_mean) / sd_product, counts * has_motion
