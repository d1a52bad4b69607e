"""The metrics of scores.json: GOSPA, position error and coverage of the stated covariance. See docs/scoring.md.

For each truth time, teammate and category, the estimates X are assigned one to one to the true objects Y so as to
minimize the sum of min(distance, c), with the cutoff c = GOSPA_CUTOFF_M. Pairs closer than c are matches.

    GOSPA = sum of the matches' distances + (c / 2) (|X| + |Y| - 2 |matches|)

This is the metric of Rahmathullah, Garcia-Fernandez and Svensson, "Generalized optimal sub-pattern assignment metric"
(2017), with p = 1 and alpha = 2. The score departs from it by its normalization: the sum over all comparisons is
divided by the total number of true objects.

For a match with position error e and stated covariance P, the normalized estimation error squared is NEES = e^T P^-1 e.
For a consistent estimator it is chi-squared with 2 degrees of freedom. The score `in_ellipse` is the coverage: the
fraction of matches whose NEES is at most the 95% quantile. Errors beyond c are not matches, so it omits them.
"""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from pitchsense.geometry.gaussian2d import CHI_SQUARED_95
from pitchsense.io.episodes.estimates import Belief, Estimate, Estimates, GroundTruth, GroundTruthObject

# These three are part of the scores' definition.
GOSPA_CUTOFF_M = 1.0
MAX_ESTIMATE_AGE_S = 0.25
MAX_LOCALIZED_ERROR_M = 0.5  # A larger position error counts towards `lost_s`.

TIME_TOLERANCE_S = 1e-6  # Absorbs rounding between stamps in nanoseconds and times in CSV files.
_DEFAULT_TRUTH_PERIOD_S = 0.2  # For ground truth with a single time.

type Scores = dict[str, dict[str, float]]  # By category, then metric.


class EstimateLookup:
    def __init__(self, estimates: Estimates) -> None:
        self._estimates = estimates
        self._times = {robot: sorted(beliefs) for robot, beliefs in estimates.items()}

    def get_belief(self, robot: float, time_s: float) -> Belief:
        """Return the robot's latest belief at `time_s`, or an empty one if it is older than MAX_ESTIMATE_AGE_S."""
        times = self._times.get(robot, [])
        index = bisect_right(times, time_s + TIME_TOLERANCE_S) - 1
        is_recent = index >= 0 and time_s - times[index] <= MAX_ESTIMATE_AGE_S
        return self._estimates[robot][times[index]] if is_recent else {}


@dataclass
class MetricAccumulator:
    object_count: int = 0
    estimate_count: int = 0
    match_count: int = 0
    in_ellipse_count: int = 0
    distance_sum_m: float = 0.0

    def add_comparison(self, estimates: list[Estimate], objects: list[GroundTruthObject]) -> None:
        self.object_count += len(objects)
        self.estimate_count += len(estimates)
        if not (estimates and objects):
            return
        from scipy.optimize import linear_sum_assignment  # In the extra `lab`. The other definitions here need none.

        distances_m = [
            [min(GOSPA_CUTOFF_M, compute_distance_m(estimate, true_object)) for true_object in objects]
            for estimate in estimates
        ]
        for row, column in zip(*linear_sum_assignment(distances_m), strict=True):
            if distances_m[row][column] < GOSPA_CUTOFF_M:
                self.match_count += 1
                self.distance_sum_m += distances_m[row][column]
                self.in_ellipse_count += is_in_ellipse(estimates[row], objects[column])

    def compute_metrics(self) -> dict[str, float]:
        """Return the scores by their public keys. Requires object_count > 0."""
        unmatched_count = self.object_count + self.estimate_count - 2 * self.match_count
        return {
            "gospa": (self.distance_sum_m + GOSPA_CUTOFF_M / 2 * unmatched_count) / self.object_count,
            "correct": self.match_count / self.object_count,
            "hallucinated": (self.estimate_count - self.match_count) / self.object_count,
            "accuracy": self.distance_sum_m / self.match_count if self.match_count else GOSPA_CUTOFF_M,
            "in_ellipse": self.in_ellipse_count / max(self.match_count, 1),
        }


def compute_distance_m(first: Estimate | GroundTruthObject, second: GroundTruthObject) -> float:
    return math.hypot(first.x - second.x, first.y - second.y)


def is_in_ellipse(estimate: Estimate, true_object: GroundTruthObject) -> bool:
    """Return whether NEES <= CHI_SQUARED_95. It is False if the covariance is not positive definite.

    By the LDL^T factorization, NEES = dx^2 / var_x + (dy - k dx)^2 / (var_y - k cov_xy), with k = cov_xy / var_x.
    """
    if not estimate.var_x > 0:
        return False
    dx, slope = true_object.x - estimate.x, estimate.cov_xy / estimate.var_x
    residual_y, conditional_var_y = true_object.y - estimate.y - slope * dx, estimate.var_y - slope * estimate.cov_xy
    if not conditional_var_y > 0:
        return False
    return dx * dx / estimate.var_x + residual_y * residual_y / conditional_var_y <= CHI_SQUARED_95


class Comparison(NamedTuple):
    time_s: float
    robot: float
    category: str  # "self", "ball" or "opponent".
    estimates: list[Estimate]
    objects: list[GroundTruthObject]


def list_comparisons(truth: GroundTruth, estimates: Estimates) -> Iterator[Comparison]:
    """Yield the estimates and the true objects for each truth time, teammate and category, in that order."""
    lookup = EstimateLookup(estimates)
    for time_s, objects in truth.items():
        for robot in objects.get("teammate", []):
            belief = lookup.get_belief(robot.id, time_s)
            yield Comparison(time_s, robot.id, "self", belief.get("self", []), [robot])
            if objects.get("ball"):  # Ground truth without a ball means that its position is unknown.
                yield Comparison(time_s, robot.id, "ball", belief.get("ball", []), objects["ball"])
            yield Comparison(time_s, robot.id, "opponent", belief.get("opponent", []), objects.get("opponent", []))


def compute_scores(truth: GroundTruth, estimates: Estimates) -> Scores:
    accumulators: defaultdict[str, MetricAccumulator] = defaultdict(MetricAccumulator)
    position_errors_m = []
    for _, _, category, category_estimates, objects in list_comparisons(truth, estimates):
        accumulators[category].add_comparison(category_estimates, objects)
        if category == "self" and category_estimates:
            position_errors_m.append(compute_distance_m(category_estimates[0], objects[0]))
    scores = {
        category: accumulator.compute_metrics()
        for category, accumulator in accumulators.items()
        if accumulator.object_count
    }
    truth_period_s = median([end - start for start, end in pairwise(sorted(truth))] or [_DEFAULT_TRUTH_PERIOD_S])
    if finite_errors_m := [error_m for error_m in position_errors_m if math.isfinite(error_m)]:
        scores["self"]["rmse"] = math.hypot(*finite_errors_m) / math.sqrt(len(finite_errors_m))
    localized_count = sum(error_m <= MAX_LOCALIZED_ERROR_M for error_m in finite_errors_m)
    scores["self"]["lost_s"] = truth_period_s * (accumulators["self"].object_count - localized_count)
    return {category: {name: round(value, 4) for name, value in row.items()} for category, row in scores.items()}
