"""The pan that collects the most value, given the value of looking at each bearing.

A bearing has a *gain*, the error that one detection there would remove, and a *gain rate*, the error per second that
keeping it in view prevents. Each candidate turns the head at its full rate and then holds it. For a bearing that is in
view from t0 to t1 on that path, with the discount rate d = 1 / _HORIZON_S and the detection rate r:

    value = gain r / (r + d) exp(-d t0) (1 - exp(-(r + d)(t1 - t0)))  +  gain rate (exp(-d t0) - exp(-d t1)) / d

The choice is made again for every image, as in receding-horizon control. The value is summed over two widths of the
view, so that an object is worth more near the image's centre than at its edge.
"""

import math

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.jit import inline_kernel, kernel

BIN_COUNT = 72
BIN_WIDTH_RAD = math.tau / BIN_COUNT
GAIN, GAIN_RATE, VALUE_SIZE = range(3)  # The columns of a table with a row for each bin of bearings, from -pi.

_CANDIDATE_COUNT = 25
_HORIZON_S, _DETECTION_RATE_PER_S = 1.0, 5.0
_VIEW_FRACTIONS = 0.95, 0.7  # Of the half angle.


@inline_kernel
def find_bin(bearing_rad: float) -> int:
    return math.floor((bearing_rad + math.pi) / BIN_WIDTH_RAD) % BIN_COUNT


@inline_kernel
def get_bin_bearing_rad(bin_index: int) -> float:
    return (bin_index + 0.5) * BIN_WIDTH_RAD - math.pi


@kernel("f8(f8[:, ::1], f8, f8, f8, f8)")
def select_pan(
    values: Float64Array,
    pan_rad: float,
    half_angle_rad: float,
    max_pan_rad: float,
    rate_radps: float,
) -> float:
    """Return the best pan within `max_pan_rad`, for a head that is at `pan_rad` and turns at `rate_radps`."""
    candidates_rad, scores = np.linspace(-max_pan_rad, max_pan_rad, _CANDIDATE_COUNT), np.zeros(_CANDIDATE_COUNT)
    discount_per_s = 1 / _HORIZON_S
    total_per_s = _DETECTION_RATE_PER_S + discount_per_s
    for bin_index in range(BIN_COUNT):
        gain = values[bin_index, GAIN] * _DETECTION_RATE_PER_S / total_per_s
        held_gain = values[bin_index, GAIN_RATE] * _HORIZON_S
        for direction in (-1.0, 1.0):
            for fraction in _VIEW_FRACTIONS:
                offset_rad = direction * (get_bin_bearing_rad(bin_index) - pan_rad)
                entry_rad = max(offset_rad - fraction * half_angle_rad, 0.0)
                exit_rad = offset_rad + fraction * half_angle_rad
                if exit_rad < 0 or entry_rad > max_pan_rad - direction * pan_rad:
                    continue
                entry_discount = math.exp(-discount_per_s * entry_rad / rate_radps)
                duration_s = (exit_rad - entry_rad) / rate_radps
                held_value = entry_discount * (gain + held_gain)
                passed_value = held_value - entry_discount * (
                    gain * math.exp(-total_per_s * duration_s) + held_gain * math.exp(-discount_per_s * duration_s)
                )
                for index in range(_CANDIDATE_COUNT):
                    turn_rad = direction * (candidates_rad[index] - pan_rad)
                    if turn_rad >= entry_rad and (turn_rad > 0 or direction > 0):
                        scores[index] += held_value if turn_rad <= exit_rad else passed_value
    best_index = _CANDIDATE_COUNT // 2
    for index in range(_CANDIDATE_COUNT):
        if scores[index] > scores[best_index]:
            best_index = index
    return float(candidates_rad[best_index])
