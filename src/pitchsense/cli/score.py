"""The score command."""

from pathlib import Path
from typing import Annotated

import typer

from pitchsense.cli.console import print_table
from pitchsense.cli.options import CostFile, OutputDirectory


def run_score(
    truth: Annotated[Path, typer.Argument(help="A ground truth file, or a directory that contains one.")],
    estimates: Annotated[Path, typer.Argument(help="An estimates.csv file.")],
    out: OutputDirectory,
    cost: CostFile = None,
) -> None:
    """Score estimates against ground truth."""
    from pitchsense.api import score_estimates
    from pitchsense.common.atomic_write import write_directory_atomically
    from pitchsense.tools.evaluation.report.writer import RunResults
    from pitchsense.tools.evaluation.result_files import read_truth_field, write_scored_results
    from pitchsense.tools.evaluation.run_statistics import RunStatistics

    scores = score_estimates(truth, estimates, cost=cost)
    run = RunResults(estimates.name, scores.estimates, scores.truth, read_truth_field(truth), RunStatistics())
    with write_directory_atomically(out) as directory:
        write_scored_results(directory, run, scores)
    print_table(scores.metrics)
    print("Region-based metrics, as in the paper:")
    print_table(scores.cost)
