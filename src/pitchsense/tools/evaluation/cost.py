"""The metrics of cost.json: a weighted cost of false, missed and inaccurate estimates. See docs/scoring.md.

The metrics are those of Schmitt, Hanek and Beetz, "Developing Comprehensive State Estimators for Robot Soccer". An
estimate matches ("designates", in the paper) a true object in its MatchRegion; pairs are matched greedily, nearest
first. The paper's terms are the public keys: an unmatched estimate is `hallucinated`, an unmatched object `overlooked`.

For one category, over any set of comparisons:

    penalty = sum over matches of w accuracy_per_m distance + sum over missed objects of w overlooked
              + sum over false estimates of w hallucinated
    cost = penalty / sum over true objects of w,  where a comparison without true objects adds 1 to the denominator
    w = 1 + (factor - 1) 2^-(r / halved_at_m)^2,  at a distance r from the true ball; w = 1 for the ball itself

The total cost is the sum over the categories. The form of w, the bounds of the region and the default weights are this
project's, and were chosen by hand.
"""

import math
from collections.abc import Iterator
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np
import pydantic

from pitchsense.common.array_types import Float64Array
from pitchsense.common.parameters import (
    Params,
    declare_number,
    declare_parameter,
    flatten_parameters,
    validate_parameters,
)
from pitchsense.common.yaml_loader import read_yaml
from pitchsense.io.episodes.estimates import Estimate, Estimates, GroundTruth, GroundTruthObject
from pitchsense.tools.evaluation.metrics import Comparison, Scores, compute_distance_m, is_in_ellipse, list_comparisons

CATEGORIES = ("self", "ball", "opponent")
# The last axis of an array of sums. They are additive, so any set of rows reduces to metrics.
OBJECT_COUNT, MATCH_COUNT, FALSE_COUNT, DISTANCE_SUM, PENALTY_SUM, WEIGHT_SUM, SUMS_SIZE = range(7)
SUMS_SHAPE = len(CATEGORIES), SUMS_SIZE

_ROW_DTYPE = np.dtype([("time_s", float), ("robot", float), ("sums", float, SUMS_SHAPE)])
_EMPTY_SUMS = (0.0,) * SUMS_SIZE


class CostWeights(Params):
    hallucinated: float = declare_number(0.5, 0, 1000, "Cost of an estimate that matches no true object.")
    overlooked: float = declare_number(1.0, 0, 1000, "Cost of a true object that no estimate matches.")
    accuracy_per_m: float = declare_number(1.0, 0, 1000, "Cost per metre between an estimate and its true object.")


class BallCostWeights(CostWeights):
    overlooked: float = declare_number(1.5, 0, 1000, "Cost of a missed ball; higher, as a robot cannot play without.")


class BallProximityWeight(Params):
    factor: float = declare_number(3.0, 0.01, 1000, "Weight of an error at the ball, relative to one far from it.")
    halved_at_m: float = declare_number(1.5, 0.01, 100, "Distance from the ball at which the weight above 1 halves.")

    def compute_weight(self, position: Estimate | GroundTruthObject, balls: list[GroundTruthObject]) -> float:
        """Return w of the module docstring, or 1 if `balls` is empty."""
        distance = compute_distance_m(position, balls[0]) / self.halved_at_m if balls else math.inf
        return 1 + (self.factor - 1) * 0.5 ** (distance * distance) if math.isfinite(distance) else 1.0


class Match(NamedTuple):
    estimate_index: int
    distance_m: float


class MatchRegion(Params):
    """An estimate's 95% ellipse, clamped between two radii.

    The minimum allows for errors in the ground truth. The maximum keeps a large covariance from being rewarded.
    """

    least_m: float = declare_number(0.3, 0, 100, "Minimum radius of the region in which an estimate matches an object.")
    most_m: float = declare_number(1.0, 0.01, 100, "Maximum radius of the region in which an estimate matches.")

    @pydantic.model_validator(mode="after")
    def _validate_radii(self) -> Self:
        if self.least_m > self.most_m:
            raise ValueError(f"least_m must be at most most_m ({self.most_m:g}), got {self.least_m:g}")
        return self

    def match_objects(self, estimates: list[Estimate], objects: list[GroundTruthObject]) -> dict[int, Match]:
        """Return the matches by object index, assigned greedily in order of distance."""
        candidates = sorted(
            (distance_m, estimate_index, object_index)
            for estimate_index, estimate in enumerate(estimates)
            for object_index, true_object in enumerate(objects)
            if (distance_m := compute_distance_m(estimate, true_object)) <= self.most_m
            and (distance_m <= self.least_m or is_in_ellipse(estimate, true_object))
        )
        matches: dict[int, Match] = {}
        matched_estimates = set()
        for distance_m, estimate_index, object_index in candidates:
            if estimate_index not in matched_estimates and object_index not in matches:
                matches[object_index] = Match(estimate_index, distance_m)
                matched_estimates.add(estimate_index)
        return matches


class CostParams(Params):
    """The content of a cost file. The field names here and in its sections are the file's keys."""

    format_version: Literal[1] = declare_parameter(1, "The version of the cost file's format.")
    self: CostWeights = CostWeights()
    ball: BallCostWeights = BallCostWeights()
    opponent: CostWeights = CostWeights()
    near_ball: BallProximityWeight = BallProximityWeight()
    region: MatchRegion = MatchRegion()


def read_cost_params(path: Path | None) -> CostParams:
    return validate_parameters(CostParams, flatten_parameters(read_yaml(path)), path) if path else CostParams()


class CostTable(NamedTuple):
    """One row for each truth time and teammate."""

    times: Float64Array
    robots: Float64Array
    sums: Float64Array  # (rows, *SUMS_SHAPE).

    def compute_scores(self) -> Scores:
        total_sums = self.sums.sum(axis=0)
        metrics = compute_cost_metrics(total_sums)
        scores = {
            category: {name: round(float(values[index]), 4) for name, values in metrics.items() if values[index] >= 0}
            for index, category in enumerate(CATEGORIES)
            if total_sums[index, OBJECT_COUNT] + total_sums[index, FALSE_COUNT]
        }
        return scores | {"total": {"cost": round(float(compute_total_cost(total_sums)), 4)}}


def compute_cost_table(truth: GroundTruth, estimates: Estimates, cost: CostParams) -> CostTable:
    def generate_rows() -> Iterator[tuple[float, float, list[tuple[float, ...]]]]:
        for (time_s, robot), group in groupby(list_comparisons(truth, estimates), attrgetter("time_s", "robot")):
            balls = truth[time_s].get("ball", [])
            sums = {comparison.category: _compute_sums(comparison, balls, cost) for comparison in group}
            yield time_s, robot, [sums.get(category, _EMPTY_SUMS) for category in CATEGORIES]

    rows = np.fromiter(generate_rows(), _ROW_DTYPE)
    return CostTable(rows["time_s"], rows["robot"], rows["sums"])


def _compute_sums(comparison: Comparison, balls: list[GroundTruthObject], cost: CostParams) -> tuple[float, ...]:
    _, _, category, estimates, objects = comparison
    weights: CostWeights = getattr(cost, category)
    matches = cost.region.match_objects(estimates, objects)
    if category == "ball":
        balls = []  # With proximity weights, a false ball would cost less the further it is from the true one.
    object_weights = [cost.near_ball.compute_weight(true_object, balls) for true_object in objects]
    penalty = sum(
        weight * (weights.accuracy_per_m * matches[index].distance_m if index in matches else weights.overlooked)
        for index, weight in enumerate(object_weights)
    )
    matched_estimates = {match.estimate_index for match in matches.values()}
    false_weights = [
        cost.near_ball.compute_weight(estimate, balls)
        for index, estimate in enumerate(estimates)
        if index not in matched_estimates
    ]
    penalty += weights.hallucinated * sum(false_weights)
    distance_sum_m = sum(match.distance_m for match in matches.values())
    return len(objects), len(matches), len(false_weights), distance_sum_m, penalty, sum(object_weights) or 1.0


def compute_cost_metrics(sums: Float64Array) -> dict[str, Float64Array]:
    """Reduce (..., categories, SUMS_SIZE) to (..., categories) for each metric. A zero denominator gives NaN."""

    def divide_by_column(numerator: Float64Array, column: int) -> Float64Array:
        return numerator / np.where(sums[..., column] > 0, sums[..., column], np.nan)

    return {
        "tracks": divide_by_column(sums[..., MATCH_COUNT] + sums[..., FALSE_COUNT], OBJECT_COUNT),
        "correct": divide_by_column(sums[..., MATCH_COUNT], OBJECT_COUNT),
        "hallucinated": divide_by_column(sums[..., FALSE_COUNT], OBJECT_COUNT),
        "overlooked": divide_by_column(sums[..., OBJECT_COUNT] - sums[..., MATCH_COUNT], OBJECT_COUNT),
        "accuracy": divide_by_column(sums[..., DISTANCE_SUM], MATCH_COUNT),
        "cost": divide_by_column(sums[..., PENALTY_SUM], WEIGHT_SUM),
    }


def compute_total_cost(sums: Float64Array) -> Float64Array:
    total: Float64Array = np.nansum(compute_cost_metrics(sums)["cost"], axis=-1)
    return total
