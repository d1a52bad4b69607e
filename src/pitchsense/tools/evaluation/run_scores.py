"""All scores of one run's estimates against its ground truth."""

from dataclasses import dataclass, field

from pitchsense.common.errors import InputError
from pitchsense.io.episodes.estimates import Estimates, GroundTruth
from pitchsense.tools.evaluation.cost import CostParams, CostTable, compute_cost_table
from pitchsense.tools.evaluation.metrics import Scores, compute_scores

_MAX_CLOCK_GAP_S = 1  # Between the time ranges of the ground truth and of the estimates. Chosen by hand.


@dataclass(frozen=True, eq=False)
class RunScores:
    """`metrics` and `cost` are the contents of scores.json and cost.json, by category and then by metric."""

    metrics: Scores
    cost: Scores
    # What the report is drawn from.
    cost_table: CostTable = field(repr=False)
    truth: GroundTruth = field(repr=False)
    estimates: Estimates = field(repr=False)


def score_run(truth: GroundTruth, estimates: Estimates, cost: CostParams) -> RunScores:
    _validate_time_overlap(truth, estimates)
    cost_table = compute_cost_table(truth, estimates, cost)
    return RunScores(compute_scores(truth, estimates), cost_table.compute_scores(), cost_table, truth, estimates)


def _validate_time_overlap(truth: GroundTruth, estimates: Estimates) -> None:
    """Raise InputError if the two are on different clocks, in which case every object would be scored as missed."""
    times_s = [time_s for robot_estimates in estimates.values() for time_s in robot_estimates]
    if times_s and (min(truth) > max(times_s) + _MAX_CLOCK_GAP_S or min(times_s) > max(truth) + _MAX_CLOCK_GAP_S):
        raise InputError(
            "the ground truth",
            f"runs from {min(truth):.1f} to {max(truth):.1f} s, and does not overlap the estimates, from "
            f"{min(times_s):.1f} to {max(times_s):.1f} s: align its clock with `truth --robots`",
        )
