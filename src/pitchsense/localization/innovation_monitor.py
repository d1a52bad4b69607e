"""The consistency check of the filter's innovations, and the adaptive estimation of its noise levels.

Each process noise has a scale q. With the score u and its covariance M from image_state.apply_image_posterior, and Q
that noise's sum since the last image, the scales follow by recursive maximum likelihood with Fisher scoring (Mehra,
"Approaches to adaptive filtering", 1972):

    gradient by log q    g = (u^T Q u - tr(M Q)) / 2
    Fisher information   I += tr(M Q M Q) / 2
    step                 log q += g / I

For the percepts' scale, g is proportional to the sum of squared normalized residuals minus its degrees of freedom, and
the increment of I to those degrees of freedom. Departures from the source: u, I, the step and q are bounded; and since
a camera shakes more in motion, each log q is estimated twice, at rest and at speed, and interpolated by the *activity*.

The remaining inconsistency shows in the normalized innovation squared (NIS), u^T (z' - z), whose mean is tr(M S).
"""

import math

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.jit import kernel
from pitchsense.geometry.measurement_model import HEADING, PITCH, ROLL, YAW, X, Y
from pitchsense.localization.ekf_predict import ProcessNoise
from pitchsense.localization.pose_filter import UpdateResult
from pitchsense.localization.state_vector import NOISE_COUNT, PERCEPT_NOISE

# For each process noise, the first and the last index of the image state that it acts on.
_FIRST_INDEX, _LAST_INDEX = (X, HEADING, PITCH, YAW), (Y, HEADING, ROLL, YAW)
_REGIME_COUNT = 2  # At rest, and at speed.
_NIS_WINDOW = 60.0  # Degrees of freedom. Chosen by hand.
_NIS_TOLERANCE = 1.3  # The 95% quantile of chi-squared with 60 degrees of freedom, over 60.

# The rest are chosen by hand.
# The bounds of each scale. Percepts share errors that residuals do not show, so their scale is never below 1.
_MIN_LOG_SCALES = np.log([0.3, 0.3, 0.03, 0.03, 1.0])
_MAX_LOG_SCALES = np.log([30.0, 30.0, 10.0, 10.0, 25.0])
_PRIOR_INFORMATION, _MAX_INFORMATION = 4.0, 60.0  # The bounds of I, and so of the learning rate.
_MAX_SQUARED_SCORE = 16.0  # Normalized. One wrong association must not set a noise level.
_PERCEPT_INFORMATION = 0.02  # Per residual. Independent ones would give 0.5.
_MIN_INLIER_RATIO = 0.5  # Below this the pose may be wrong, and the residuals do not measure the noise.
_MAX_LOG_STEP = 0.5
_MAX_NIS = 50.0


class InnovationMonitor:
    def __init__(self, noise_scales: Float64Array, inlier_window: int) -> None:
        """`noise_scales` is updated in place. `inlier_window` is the count of measurements in `inlier_ratio`."""
        self.log_scales = np.zeros((_REGIME_COUNT, NOISE_COUNT))
        self.is_adaptive = True
        self._noise_scales, self._inlier_window = noise_scales, inlier_window
        self._information = np.full((_REGIME_COUNT, NOISE_COUNT), _PRIOR_INFORMATION)
        self._activity = 0.0
        self._process_noise = np.zeros(PERCEPT_NOISE)
        self.reset()

    def reset(self) -> None:
        self.inlier_ratio = 1.0  # An exponential moving average.
        self.nis_ratio = 1.0  # The recent NIS over its expected value.

    @property
    def covariance_inflation(self) -> float:
        return max(self.nis_ratio / _NIS_TOLERANCE, 1.0)

    def set_activity(self, activity: float) -> None:
        """Set the noise scales for an `activity` from 0, at rest, to 1, at speed."""
        self._activity = activity
        np.exp((1 - activity, activity) @ self.log_scales, out=self._noise_scales)

    def add_process_noise(self, noise: ProcessNoise) -> None:
        q_forward, q_sideways, q_heading, q_tilt, q_yaw = noise
        self._process_noise += (q_forward + q_sideways) / 2, q_heading, q_tilt, q_yaw

    def add_update(self, result: UpdateResult, measurement_count: int) -> None:
        inlier_ratio = result.inlier_count / measurement_count
        smoothing = -math.expm1(-measurement_count / self._inlier_window)
        self.inlier_ratio += smoothing * (inlier_ratio - self.inlier_ratio)
        if self.is_adaptive and min(inlier_ratio, self.inlier_ratio) > _MIN_INLIER_RATIO:
            expected_nis = float(np.vdot(result.score_covariance, result.prior_covariance))
            self.nis_ratio += (min(result.nis, _MAX_NIS) - expected_nis * self.nis_ratio) / _NIS_WINDOW
            _adapt_scales(
                result.score,
                result.score_covariance,
                self._process_noise,
                (result.squared_residual_sum, result.residual_degrees_of_freedom),
                self._activity,
                self._information,
                self.log_scales,
            )
        self._process_noise.fill(0)


@kernel("void(f8[::1], f8[:, ::1], f8[::1], UniTuple(f8, 2), f8, f8[:, ::1], f8[:, ::1])")
def _adapt_scales(
    score: Float64Array,
    score_covariance: Float64Array,
    process_noise: Float64Array,
    residual_statistics: tuple[float, float],
    activity: float,
    information: Float64Array,
    log_scales: Float64Array,
) -> None:
    """Apply one Fisher scoring step to `information` and `log_scales`, in place."""
    squared_residual_sum, degrees_of_freedom = residual_statistics
    for noise in range(NOISE_COUNT):
        gradient = fisher_information = 0.0
        if noise == PERCEPT_NOISE:
            gradient = _PERCEPT_INFORMATION * (squared_residual_sum - degrees_of_freedom)
            fisher_information = _PERCEPT_INFORMATION * degrees_of_freedom
        else:
            for row in range(_FIRST_INDEX[noise], _LAST_INDEX[noise] + 1):
                expected = max(score_covariance[row, row], 0.0)
                gradient += process_noise[noise] * (min(score[row] ** 2, _MAX_SQUARED_SCORE * expected) - expected) / 2
                for column in range(_FIRST_INDEX[noise], _LAST_INDEX[noise] + 1):
                    fisher_information += (process_noise[noise] * score_covariance[row, column]) ** 2 / 2
        for regime, weight in enumerate((1 - activity, activity)):
            information[regime, noise] = min(information[regime, noise] + weight * fisher_information, _MAX_INFORMATION)
            log_scale = log_scales[regime, noise] + weight * min(gradient / information[regime, noise], _MAX_LOG_STEP)
            log_scales[regime, noise] = min(max(log_scale, _MIN_LOG_SCALES[noise]), _MAX_LOG_SCALES[noise])
