"""Scores of estimates against ground truth."""

import os

from pitchsense.api.arguments import PathLike, parse_optional_path, parse_path
from pitchsense.common.errors import InputError
from pitchsense.common.extras import explain_missing_extra
from pitchsense.io.episodes.csv_table import find_table
from pitchsense.io.episodes.estimate_arrays import TableLike, iterate_table_rows
from pitchsense.io.episodes.estimates import (
    SCORED_COLUMNS,
    TRUTH_COLUMNS,
    Estimates,
    GroundTruth,
    parse_estimate_rows,
    parse_truth_rows,
    read_estimates,
    read_truth,
)
from pitchsense.tools.evaluation.cost import read_cost_params
from pitchsense.tools.evaluation.run_scores import RunScores, score_run


def score_estimates(
    truth: TableLike | PathLike | None, estimates: TableLike | PathLike, *, cost: PathLike | None = None
) -> RunScores:
    """Score estimates as docs/scoring.md defines it. It needs the extra `lab`.

    truth: a ground truth file, a directory that contains one, or a table such as Recording.truth.
    estimates: an estimates.csv file, or a table such as ReplayResult.estimates.
    cost: a file with the weights of the cost function.

    A table is anything that gives a column by its name: a structured array, a data frame or a dict of lists.
    """
    cost_params = read_cost_params(parse_optional_path("cost", cost))
    with explain_missing_extra("score_estimates"):
        return score_run(_load_truth(truth), _load_estimates(estimates), cost_params)


def _load_truth(truth: TableLike | PathLike | None) -> GroundTruth:
    if truth is None:
        raise InputError("truth", "is None: the recording has no ground truth")
    if not isinstance(truth, str | os.PathLike):
        return parse_truth_rows(iterate_table_rows(truth, TRUTH_COLUMNS, "truth"), "truth", "row")
    path = parse_path("truth", truth)
    if (file := find_table(path, "truth") if path.is_dir() else path) is None:
        raise InputError(path, "contains no truth.csv.gz")
    return read_truth(file)


def _load_estimates(estimates: TableLike | PathLike) -> Estimates:
    if isinstance(estimates, str | os.PathLike):
        return read_estimates(parse_path("estimates", estimates))
    return parse_estimate_rows(iterate_table_rows(estimates, SCORED_COLUMNS, "estimates"), "estimates", "row")
