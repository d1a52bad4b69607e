"""The tune and learn-filter commands. Each learns parameters, evaluates them on held-out recordings and writes them."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pitchsense.cli.console import print_interval_table, print_status, print_warning, show_progress_bar
from pitchsense.cli.options import CostFile, JobCount, OutputFile, ParameterFile, RecordingsWithTruth, Seed
from pitchsense.common.errors import translate_errors

if TYPE_CHECKING:
    from pitchsense.tools.tuning.variants import Experiment
    from pitchsense.tools.tuning.workflow import ParameterChange

HeldOutRecordings = Annotated[
    list[Path], typer.Option(metavar="INPUT", help="Recording that is used only for evaluation. Repeatable.")
]


def run_tune(
    recordings: RecordingsWithTruth,
    hold_out: HeldOutRecordings,
    out: OutputFile,
    params: ParameterFile = None,
    cost: CostFile = None,
    minutes: Annotated[float, typer.Option(min=0, max=1e6, help="Search budget, as CPU time of each worker.")] = 10,
    trials: Annotated[int | None, typer.Option(min=1, help="Stop early once the study has this many trials.")] = None,
    seconds: Annotated[float, typer.Option(min=2, max=3600, help="Duration of recording that a trial replays.")] = 60,
    search: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATTERN",
            help="Parameters to search, such as 'ball_filter.*'. Repeatable. Default: noise terms and both trackers.",
        ),
    ] = None,
    storage: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Study database, which several machines can share. Default: FILE.study.db."),
    ] = None,
    jobs: JobCount = None,
    seed: Seed = 0,
) -> None:
    """Search for parameters that minimize the cost. Running the command again resumes the search."""
    from pitchsense.tools.tuning.comparison import create_experiment, validate_recordings
    from pitchsense.tools.tuning.storage import make_sqlite_url
    from pitchsense.tools.tuning.workflow import SearchBudget, tune_parameters

    experiment = create_experiment(params, cost, seed, jobs)
    validate_recordings([*recordings, *hold_out], experiment)
    if storage is None:
        with translate_errors(out):
            out.parent.mkdir(parents=True, exist_ok=True)
        storage = make_sqlite_url(out.with_name(f"{out.name}.study.db"))
    budget = SearchBudget(60 * minutes, trials, seconds)
    change = tune_parameters(experiment, recordings, budget, search or [], storage, print_status)
    _evaluate_and_write(change, experiment, hold_out, out)


def run_learn_filter(
    recordings: RecordingsWithTruth,
    hold_out: HeldOutRecordings,
    out: OutputFile,
    params: ParameterFile = None,
    cost: CostFile = None,
    ignore_above: Annotated[
        float,
        typer.Option(min=0, max=1, help="Ignore situations in which more than this fraction of detections is wrong."),
    ] = 0.5,
    jobs: JobCount = None,
    seed: Seed = 0,
) -> None:
    """Learn rules for which detections the trackers ignore, and write them as a parameter file."""
    from pitchsense.tools.tuning.comparison import create_experiment, validate_recordings
    from pitchsense.tools.tuning.workflow import learn_observation_filter

    experiment = create_experiment(params, cost, seed, jobs)
    validate_recordings([*recordings, *hold_out], experiment)
    change = learn_observation_filter(experiment, recordings, ignore_above, print_status)
    _evaluate_and_write(change, experiment, hold_out, out)


def _evaluate_and_write(
    change: ParameterChange, experiment: Experiment, held_out: Sequence[Path], output_file: Path
) -> None:
    from pitchsense.tools.tuning.workflow import write_better_parameters

    with show_progress_bar() as report_progress:
        table, is_rejected = write_better_parameters(output_file, change, experiment, held_out, report_progress)
    print("On the held-out recordings:")
    print_interval_table(table)
    if is_rejected:
        print_warning(
            f"the learned parameters raise the held-out cost, so {output_file} holds the settings from before: "
            "learn from more recordings"
        )
