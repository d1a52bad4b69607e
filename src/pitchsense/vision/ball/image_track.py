"""The track of one ball in the image: an alpha-beta filter with gating, which gives the ball its track ID.

The state is that of particle_filter. With the time t since the last detection, and a detection z = (u, v, r):

    prediction    (u, v) += (u', v') * time step + global image shift
    gate          |log(r_z / r)| < 0.3 + t / (1 s), and distance / r < 1.5 + _MAX_SPEED_RADII_PER_S * min(t, 0.1 s)
    selection     the detection with the highest score, where one inside the gate has a bonus (hysteresis). It
                  must reach the detector's threshold, or only `keep_threshold` if it is near the prediction
    update        inside the gate: (u', v') += beta (z - (u, v)) / t; otherwise a new track starts with zero velocity
                  in both cases (u, v, r) = z, so alpha = 1

All constants were chosen by hand.
"""

from collections.abc import Iterator

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.types.percepts import CIRCLE_RADIUS, CIRCLE_SCORE
from pitchsense.types.stamped import NS_PER_S
from pitchsense.vision.ball.particle_filter import CENTER, CENTER_VELOCITY, CIRCLE, RADIUS, STATE_SIZE
from pitchsense.vision.ball.tracker_parameters import BallTrackerParams
from pitchsense.vision.common.boxes import CIRCLE_CENTER, CIRCLE_GEOMETRY

_POSITION_GATE_RADII = 1.5
_LOG_RADIUS_GATE = 0.3
_MAX_SPEED_RADII_PER_S = 100  # 8 m/s for a ball with a diameter of 16 cm.
_MAX_GATE_GROWTH_S = 0.1
_HYSTERESIS_MARGIN = 0.2  # A detection outside the gate must exceed the score of one inside it by this much.
_BETA = 0.6
_MIN_INTERVAL_S = 1e-3  # Keeps the velocity update finite for equal timestamps.
_MIN_RADIUS_PX = 1


class ImageTrack:
    def __init__(self, params: BallTrackerParams, detection_threshold: float, track_ids: Iterator[int]) -> None:
        self._params, self._detection_threshold, self._track_ids = params, detection_threshold, track_ids
        self._detection_stamp_ns = 0
        self.state: Float64Array | None = None  # None before the first detection, and after the occlusion timeout.
        self.track_id = 0

    def predict(self, stamp_ns: int, elapsed_s: float, shift_px: Float64Array) -> None:
        """Advance the state to `stamp_ns`, and delete it after the occlusion timeout or a backward time jump."""
        if self.state is not None:
            self.state[CENTER] += shift_px + self.state[CENTER_VELOCITY] * elapsed_s
            if not 0 <= stamp_ns - self._detection_stamp_ns <= self._params.occlusion_timeout_s * NS_PER_S:
                self.state = None

    def update(self, stamp_ns: int, circles: Float64Array) -> Float64Array:
        """Update with the best of `circles`. Return those above their score threshold, the tracked one first."""
        if not len(circles):
            return circles
        thresholds, is_gated = np.full(len(circles), self._detection_threshold), np.zeros(len(circles), bool)
        interval_s = max((stamp_ns - self._detection_stamp_ns) / NS_PER_S, _MIN_INTERVAL_S)
        scores = circles[:, CIRCLE_SCORE]
        if (state := self.state) is not None:
            distances_radii = np.hypot(*(circles[:, CIRCLE_CENTER] - state[CENTER]).T) / state[RADIUS]
            log_radius_ratios = np.log(circles[:, CIRCLE_RADIUS].clip(_MIN_RADIUS_PX) / state[RADIUS])
            is_similar_size = np.abs(log_radius_ratios) < _LOG_RADIUS_GATE + interval_s
            gate_radii = _POSITION_GATE_RADII + _MAX_SPEED_RADII_PER_S * min(interval_s, _MAX_GATE_GROWTH_S)
            is_gated = is_similar_size & (distances_radii < gate_radii)
            is_at_prediction = is_similar_size & (distances_radii < _POSITION_GATE_RADII)
            thresholds[is_at_prediction] = min(self._params.keep_threshold, self._detection_threshold)
        order = np.argsort(-(scores + _HYSTERESIS_MARGIN * is_gated), kind="stable")
        order = order[(scores >= thresholds)[order]]
        if len(order):
            self._update_state(circles[order[0]], is_gated[order[0]], interval_s)
            self._detection_stamp_ns = stamp_ns
        return circles[order]

    def _update_state(self, circle: Float64Array, is_gated: bool, interval_s: float) -> None:
        state = np.zeros(STATE_SIZE)
        state[CIRCLE] = circle[CIRCLE_GEOMETRY]
        state[RADIUS] = max(state[RADIUS], _MIN_RADIUS_PX)
        if is_gated and self.state is not None:
            residual_px = circle[CIRCLE_CENTER] - self.state[CENTER]
            state[CENTER_VELOCITY] = self.state[CENTER_VELOCITY] + _BETA * residual_px / interval_s
        else:
            self.track_id = next(self._track_ids)
        self.state = state
