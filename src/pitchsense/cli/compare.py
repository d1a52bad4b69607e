"""The compare command."""

from pathlib import Path
from typing import Annotated

import typer

from pitchsense.cli.console import print_interval_table, print_warning, show_progress_bar
from pitchsense.cli.options import CostFile, JobCount, OutputDirectory, ParameterFile, RecordingsWithTruth, Seed


def run_compare(
    recordings: RecordingsWithTruth,
    out: OutputDirectory,
    study: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Study file that lists variants. Default without --variant: bundled `paper`."
        ),
    ] = None,
    variant_files: Annotated[
        list[Path] | None, typer.Option("--variant", metavar="FILE", help="Parameter file to compare. Repeatable.")
    ] = None,
    params: ParameterFile = None,
    cost: CostFile = None,
    jobs: JobCount = None,
    seed: Seed = 0,
) -> None:
    """Replay recordings with several parameter variants, and print their metrics with confidence intervals."""
    from pitchsense.common.atomic_write import write_directory_atomically
    from pitchsense.tools.tuning.comparison import (
        create_experiment,
        load_variants,
        validate_recordings,
        write_comparison,
    )

    experiment = create_experiment(params, cost, seed, jobs)
    variants = load_variants(study, variant_files or [], len(recordings), print_warning)
    validate_recordings(recordings, experiment)
    with write_directory_atomically(out) as directory, show_progress_bar() as report_progress:
        table = write_comparison(directory / "comparison.csv", experiment, recordings, variants, report_progress)
    print_interval_table(table)
