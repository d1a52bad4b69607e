"""The ball's trajectory through all detections of a video, by the Viterbi algorithm. It uses future frames too.

Detection i has a time t_i, a position p_i and a log odds l_i of being the ball. A path is a sequence of detections with
increasing times, and its score is the sum of their clipped log odds minus the costs of its transitions:

    score(i) = min(l_i, l_max) + the largest of
        start       0
        jump        score(j) - c_restart, for any earlier j
        continue    score(j) - |p_i - p_j|^2 / (2 s^2) with s = s_0 + v (t_i - t_j), for a recent j

A continuation's cost is the exponent of a Gaussian displacement. It omits the normalization, so skipping frames is
free. The result is the path that ends at the highest score, provided that this exceeds c_restart.
"""

import numpy as np

from pitchsense.common.array_types import Float64Array

# The columns of a detection: time (s), position on the field (m), and log odds.
DETECTION_TIME, DETECTION_X, DETECTION_Y, DETECTION_LOG_ODDS, DETECTION_SIZE = range(5)
DETECTION_POSITION = slice(DETECTION_X, DETECTION_LOG_ODDS)

# All are chosen by hand.
_SPEED_SD_MPS = 3.0  # v
_POSITION_SD_M = 0.05  # s_0
_MAX_CONTINUATION_GAP_S = 1.0
_MAX_LOG_ODDS = 4  # l_max
_RESTART_COST = 12.0  # c_restart: as much as three detections at l_max contribute.
_NO_DETECTION = -1


def select_ball_detections(detections: Float64Array) -> Float64Array:
    """Return the rows of `detections`, which are in time order, that form the best path."""
    times_s, positions_m = detections[:, DETECTION_TIME], detections[:, DETECTION_POSITION]
    log_odds = detections[:, DETECTION_LOG_ODDS].clip(max=_MAX_LOG_ODDS)
    scores, predecessors = np.zeros(len(times_s)), np.full(len(times_s), _NO_DETECTION)
    best_before = np.full(len(times_s) + 1, _NO_DETECTION)  # At index i, the argmax of scores[:i].
    # Detection i may continue from those in [start, end): the recent ones of earlier frames.
    starts, ends = np.searchsorted(times_s, times_s - _MAX_CONTINUATION_GAP_S), np.searchsorted(times_s, times_s)
    for index, (start, end) in enumerate(zip(starts.tolist(), ends.tolist(), strict=True)):
        options = {_NO_DETECTION: 0.0}  # The score before this detection, by predecessor.
        if (restart_index := int(best_before[end])) != _NO_DETECTION:
            options[restart_index] = scores[restart_index] - _RESTART_COST
        if start < end:
            sd_m = _POSITION_SD_M + _SPEED_SD_MPS * (times_s[index] - times_s[start:end])
            squared_distances_m2 = np.square(positions_m[start:end] - positions_m[index]).sum(axis=1)
            continued_scores = scores[start:end] - squared_distances_m2 / (2 * sd_m**2)
            continued_index = start + int(continued_scores.argmax())
            options[continued_index] = max(continued_scores.max(), options.get(continued_index, -np.inf))
        predecessors[index] = max(options, key=options.__getitem__)
        scores[index] = options[int(predecessors[index])] + log_odds[index]
        best = best_before[index]
        best_before[index + 1] = index if best == _NO_DETECTION or scores[index] > scores[best] else best
    reversed_path, index = [], int(best_before[-1])
    while index != _NO_DETECTION:
        reversed_path.append(index)
        index = int(predecessors[index])
    return detections[reversed_path[::-1]] if scores.max(initial=0) > _RESTART_COST else detections[:0]
