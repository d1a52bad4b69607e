"""Sets up an experiment from files, and writes the comparison of its variants, for `compare`."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from pitchsense.common.errors import InputError
from pitchsense.common.progress import ProgressCallback
from pitchsense.config.robot import read_parameters
from pitchsense.io.episodes.csv_table import write_table
from pitchsense.tools.evaluation.cost import read_cost_params
from pitchsense.tools.evaluation.scored_replay import load_recording_with_truth
from pitchsense.tools.tuning.confidence_intervals import IntervalTable, compute_interval_table
from pitchsense.tools.tuning.variants import Experiment, Variant, read_study

_COLUMNS = ("recording", "variant", "figure", "value", "low", "high")
_DECIMALS = 5
_BASELINE_VARIANT = "as it is"  # Appears in comparison.csv.


def create_experiment(
    parameter_file: Path | None, cost_file: Path | None, seed: int, worker_count: int | None
) -> Experiment:
    """`worker_count` defaults to the number of available cores."""
    return Experiment(parameter_file, read_cost_params(cost_file), seed, worker_count or os.process_cpu_count() or 1)


def validate_recordings(recordings: Sequence[Path], experiment: Experiment) -> None:
    """Raise InputError now, before any long replay, if a recording is unreadable, lacks ground truth or is repeated."""
    for index, path in enumerate(recordings):
        load_recording_with_truth(path, experiment.params)
        if any(path.samefile(earlier_path) for earlier_path in recordings[:index]):
            raise InputError(path, "is named twice; use a recording once, either for training or for evaluation")


def load_variants(
    study: str | None, parameter_files: Sequence[Path], recording_count: int, log_warning: Callable[[str], None]
) -> dict[str, Variant]:
    """Return the variants of `study`, and one for each parameter file, by name.

    Without a study, the parameter files are compared with the unchanged parameters. With neither, the study is `paper`.
    """
    variants = read_study(study or "paper") if study or not parameter_files else {_BASELINE_VARIANT: Variant()}
    for path in parameter_files:
        variants[str(path)] = Variant(parameters=read_parameters(path))
    for name in [name for name, variant in variants.items() if variant.learn_filter and recording_count == 1]:
        log_warning(f"leaving out the variant {name}: it needs a second recording to learn from")
        del variants[name]
    if not variants:
        raise InputError(study or "", "has no variant that works with one recording")
    return variants


def write_comparison(
    output_file: Path,
    experiment: Experiment,
    recordings: Sequence[Path],
    variants: dict[str, Variant],
    report_progress: ProgressCallback,
) -> IntervalTable:
    """Replay every variant, and write the metrics of all recordings pooled, then of each. Return the pooled ones."""
    per_robot_variants = [name for name, variant in variants.items() if variant.each_robot]
    costs_by_variant = experiment.compare_variants(recordings, variants, report_progress)
    pooled_table = compute_interval_table(costs_by_variant, per_robot_variants)
    tables = {"": pooled_table}
    for index, path in enumerate(recordings):
        recording_costs = {name: [costs[index]] for name, costs in costs_by_variant.items()}
        tables[str(path)] = compute_interval_table(recording_costs, per_robot_variants)
    with write_table(output_file, _COLUMNS) as writer:
        writer.writerows(
            (_escape_cell(recording), _escape_cell(name), metric, *(round(value, _DECIMALS) for value in interval))
            for recording, table in tables.items()
            for name, row in table.items()
            for metric, interval in row.items()
        )
    return pooled_table


def _escape_cell(text: str) -> str:
    """Prefix an apostrophe if a spreadsheet would evaluate `text` as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
