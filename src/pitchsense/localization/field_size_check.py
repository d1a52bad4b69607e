"""A Bayesian test of whether the true field has the configured length and width.

A second extended Kalman filter, the *augmented* one, gets the same images as the localizer's *nominal* filter, but has
the wide prior variance v0 on the two size errors. With their posterior means e and variances v, there are two tests:

    Savage-Dickey ratio   log B = sum (e^2 / v + log(v / v0)) / 2       the prior density at zero over the posterior's
    CUSUM (Page, 1954)    c = max(c + l - drift, 0)                     l = log(augmented / nominal likelihood)
    log odds of mismatch  min(_PRIOR_LOG_ODDS + log B, _LOG_ODDS_AT_ZERO_CUSUM (1 - c / threshold))

So both must agree. The CUSUM alone is misled by a nominal filter that is associated with the wrong line, and the ratio
alone by an augmented filter that is. Departures from the textbook tests: v includes the tolerance of a correct field,
and l and c are clipped. The augmented filter stops once the size is confirmed.
"""

import math
from collections.abc import Iterator

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.geometry.field_model import Field
from pitchsense.geometry.measurement_model import X, Y
from pitchsense.geometry.pose2 import Pose2
from pitchsense.localization.gaussian import Gaussian
from pitchsense.localization.pose_filter import Observation, PoseFilter, UpdateResult
from pitchsense.localization.state_vector import LENGTH_ERROR, POSITION, WIDTH_ERROR
from pitchsense.types.stamped import NS_PER_S
from pitchsense.types.team import ReceivedReport

_SIZE_ERRORS = [LENGTH_ERROR, WIDTH_ERROR]

# All chosen by hand.
_MISMATCH_SD_RATIO = 0.06  # The relative size error of a wrong field file.
_TOLERANCE_SD_RATIO = 0.008  # That of a field that was measured with a tape, or laid out from a rule book.
_PRIOR_LOG_ODDS = -3.0  # Of a mismatch.
_CONFIRMED_LOG_FACTOR = -2.8  # log B reaches this when both errors are zero to within about 1.3%.
# The drift absorbs the differences between the two filters that come from noise and linearization.
_MAX_LOG_RATIO_PER_IMAGE, _CUSUM_DRIFT = 3.0, 0.2
_CUSUM_THRESHOLD, _MAX_CUSUM, _LOG_ODDS_AT_ZERO_CUSUM = 25.0, 200.0, -3.5
_CUSUM_THRESHOLD_PER_M = 3000.0  # Of sensors.map_sd_m: slightly misplaced lines also favour the augmented filter.
_RESTART_THRESHOLD = 10.0  # Of the reverse CUSUM, which detects that the augmented filter has diverged.
_MIN_REPORTING_TEAMMATES, _REPORT_TIMEOUT_NS = 2, 12 * NS_PER_S
_INLIER_SMOOTHING, _MIN_INLIER_RATIO = 0.1, 0.6


class FieldSizeCheck:
    def __init__(self, field: Field, pose_filter: PoseFilter, map_sd_m: float) -> None:
        self.is_enabled = len(field.segments) > 0
        self._filter, self._half_size_m = pose_filter, np.array(field.half_size_m)
        self._threshold = _CUSUM_THRESHOLD + _CUSUM_THRESHOLD_PER_M * map_sd_m
        self._prior_variances = np.square(_MISMATCH_SD_RATIO * self._half_size_m)
        self._augmented: Gaussian | None = None
        self._errors_m, self._variances = np.zeros(len(_SIZE_ERRORS)), self._prior_variances
        self._cusum, self._reverse_cusum, self._inlier_ratio = 0.0, 0.0, 1.0
        self._log_odds = -math.inf  # Of a mismatch.
        self._is_confirmed = False
        self._mismatch_reports_ns: dict[int, int] = {}  # By player: when it last reported a mismatch.

    @property
    def has_mismatch(self) -> bool:
        return self._log_odds > 0

    @property
    def has_team_mismatch(self) -> bool:
        """Whether teammates report a mismatch. A robot that sees only one corner cannot observe the size itself."""
        return len(self._mismatch_reports_ns) >= _MIN_REPORTING_TEAMMATES and not self._is_confirmed

    @property
    def size_m(self) -> Float64Array:
        """The estimated length and width."""
        size_m: Float64Array = 2 * (self._half_size_m - self._errors_m)
        return size_m

    @property
    def is_running(self) -> bool:
        return self._augmented is not None

    @property
    def is_tracking(self) -> bool:
        return self.is_running and self._inlier_ratio > _MIN_INLIER_RATIO

    def on_report(self, report: ReceivedReport) -> None:
        if report.has_field_mismatch:
            self._mismatch_reports_ns[report.player] = report.stamp_ns
        else:
            self._mismatch_reports_ns.pop(report.player, None)

    def expire_reports(self, stamp_ns: int) -> None:
        if self._mismatch_reports_ns:
            self._mismatch_reports_ns = {
                player: report_ns
                for player, report_ns in self._mismatch_reports_ns.items()
                if stamp_ns - report_ns < _REPORT_TIMEOUT_NS
            }

    def start_filter(self, state: Gaussian, is_pose_from_lines: bool) -> None:
        """Start the augmented filter at `state`. If `is_pose_from_lines`, its position may include the size error."""
        if not self.is_enabled:
            return
        if not self.has_mismatch:
            self._errors_m, self._variances, self._cusum = np.zeros(len(_SIZE_ERRORS)), self._prior_variances, 0.0
        self._augmented, self._reverse_cusum, self._inlier_ratio = state.copy(), 0.0, 1.0
        self._is_confirmed = False
        self._augmented.mean[_SIZE_ERRORS] = self._errors_m
        self._augmented.covariance[_SIZE_ERRORS, _SIZE_ERRORS] += self._variances
        self._augmented.covariance[[X, Y], [X, Y]] += is_pose_from_lines * (self._variances + np.square(self._errors_m))

    def stop_filter(self) -> None:
        """Discard the augmented filter, as when the robot has been kidnapped. The test's result is kept."""
        self._augmented = None

    def predict(self, step: Pose2, elapsed_s: float) -> None:
        if self._augmented:
            self._filter.predict(self._augmented, step, elapsed_s)

    def update(self, observation: Observation, nominal_state: Gaussian, nominal_result: UpdateResult) -> None:
        """Update the augmented filter and both tests, after the nominal filter has been updated with `observation`."""
        if not self._augmented:
            return
        augmented = self._augmented = self._augmented.resize_like(nominal_state)
        result = self._filter.update(augmented, observation)
        inlier_ratio = result.inlier_count / len(observation.measurements)
        self._inlier_ratio += _INLIER_SMOOTHING * (inlier_ratio - self._inlier_ratio)
        log_ratio = result.log_likelihood_ratio - nominal_result.log_likelihood_ratio
        log_ratio = min(max(log_ratio, -_MAX_LOG_RATIO_PER_IMAGE), _MAX_LOG_RATIO_PER_IMAGE)
        drift = 0.0 if self.has_mismatch else _CUSUM_DRIFT
        self._cusum = min(max(self._cusum + log_ratio - drift, 0.0), _MAX_CUSUM)
        self._reverse_cusum = max(self._reverse_cusum - log_ratio - _CUSUM_DRIFT, 0.0)
        if self._reverse_cusum > _RESTART_THRESHOLD and not self._cusum:
            self._log_odds = -math.inf
            self.start_filter(nominal_state, is_pose_from_lines=True)
            return
        self._errors_m, self._variances = augmented.mean[_SIZE_ERRORS], augmented.covariance.diagonal()[_SIZE_ERRORS]
        variances = self._variances + np.square(_TOLERANCE_SD_RATIO * self._half_size_m)
        terms = np.square(self._errors_m) / variances + np.log(variances / self._prior_variances)
        log_bayes_factor = float(terms.sum()) / 2
        cusum_log_odds = _LOG_ODDS_AT_ZERO_CUSUM * (1 - self._cusum / self._threshold)
        self._log_odds = min(_PRIOR_LOG_ODDS + log_bayes_factor, cusum_log_odds)
        if log_bayes_factor < _CONFIRMED_LOG_FACTOR:
            self._augmented, self._log_odds, self._is_confirmed = None, -math.inf, True

    def iter_alternatives(self, nominal_pose: Pose2) -> Iterator[tuple[Float64Array, float]]:
        """Yield the augmented filter's position relative to `nominal_pose`, and the probability of a mismatch."""
        if self._augmented:
            # The nominal pose may have been mirrored since the start, so use the nearer of the two mirror images.
            offsets_m = self._augmented.mean[POSITION] * [[1], [-1]] - nominal_pose[POSITION]
            yield offsets_m[np.abs(offsets_m).sum(axis=1).argmin()], (1 + math.tanh(self._log_odds / 2)) / 2
