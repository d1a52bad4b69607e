"""Progress bars, tables and warnings. rich is slow to import, so it is imported only when it is used."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pitchsense.common.progress import MetricTable, ProgressCallback

if TYPE_CHECKING:
    from rich.table import Table

    from pitchsense.tools.tuning.confidence_intervals import IntervalTable

REFRESH_RATE_HZ = 4
# Wider than any table. At the terminal's width rich would truncate numbers; now a narrow terminal wraps the lines.
_TABLE_WIDTH = 200
_INTERVAL_COLUMNS = {  # By metric: heading, scale factor and number of decimals.
    "cost": ("cost", 1, 3),
    "cost_change": ("change\n%", 100, 1),
    "self_accuracy": ("pose\ncm", 100, 1),
    "self_overlooked": ("lost\n%", 100, 1),
    "ball_correct": ("ball\ncorrect %", 100, 1),
    "opponent_correct": ("opponents\ncorrect %", 100, 1),
    "opponent_hallucinated": ("halluci-\nnated %", 100, 1),
    "opponent_overlooked": ("over-\nlooked %", 100, 1),
    "opponent_accuracy": ("accuracy\ncm", 100, 1),
}


@contextmanager
def show_progress_bar() -> Iterator[ProgressCallback]:
    from rich import progress

    columns = progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn()
    title = progress.TextColumn("{task.description}", markup=False)
    with progress.Progress(title, *columns, refresh_per_second=REFRESH_RATE_HZ) as bar:
        task = bar.add_task("", total=1)
        yield lambda description, fraction: bar.update(task, description=description, completed=fraction)


def print_table(rows: Mapping[str, Mapping[str, float]]) -> None:
    from rich.table import Table

    columns = list(dict.fromkeys(name for row in rows.values() for name in row))
    table = Table("", *columns, box=None, pad_edge=False)
    for name, row in rows.items():
        table.add_row(name, *(f"{row[column]:g}" if column in row else "" for column in columns))
    _print_rich_table(table)


def print_interval_table(rows: IntervalTable) -> None:
    """Print each variant's metrics with their confidence intervals."""
    from rich.table import Table

    table = Table("", box=None, pad_edge=False)
    for heading, _, _ in _INTERVAL_COLUMNS.values():
        table.add_column(heading, justify="right")
    for name, row in rows.items():
        cells = (
            f"{scale * interval.value:.{decimals}f} ±{scale * (interval.high - interval.low) / 2:.{decimals}f}"
            if (interval := row.get(metric))
            else ""
            for metric, (_, scale, decimals) in _INTERVAL_COLUMNS.items()
        )
        table.add_row(name, *cells)
    _print_rich_table(table)
    print("± is half the width of the 95% confidence interval.")


def _print_rich_table(table: Table) -> None:
    from rich.console import Console

    Console(width=_TABLE_WIDTH, markup=False).print(table)


def measure_and_print[*Arguments](
    measure: Callable[[*Arguments, ProgressCallback], MetricTable], *arguments: *Arguments
) -> None:
    """Call `measure` with `arguments` and a progress bar, and print the table that it returns."""
    with show_progress_bar() as report_progress:
        table = measure(*arguments, report_progress)
        report_progress("done", 1)
    print_table(table)


def print_status(message: str) -> None:
    """Print `message` at once, even into a pipe, because a long computation follows."""
    print(message, flush=True)


def print_warning(message: object) -> None:
    print(f"pitchsense: {message}", file=sys.stderr)


def print_dropped_counts(counts: Mapping[str, int]) -> None:
    """Warn of the number of inputs that were dropped for each cause."""
    for cause, count in counts.items():
        print_warning(f"dropped {count}: {cause}")


def print_parameter_file_usage(path: object) -> None:
    print(f"Pass {path} to the nodes as params:=FILE, or to replay as --params FILE.")
