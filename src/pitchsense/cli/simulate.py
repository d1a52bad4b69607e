"""The simulate command."""

from typing import Annotated, Literal

import typer

from pitchsense.cli.console import show_progress_bar
from pitchsense.cli.options import MatchDuration, OutputDirectory, Seed


def run_simulate(
    out: OutputDirectory,
    seconds: MatchDuration = 15,
    seed: Seed = 0,
    output_format: Annotated[
        Literal["bag", "episode", "frames", "staged"],
        typer.Option(
            "--format",
            help="bag: sensor messages, 28 MB per second. episode: percepts. frames: labelled images of the match. "
            "staged: labelled images of random venues, robots and people, ten per second.",
        ),
    ] = "bag",
) -> None:
    """Write a simulated match and its ground truth. It replaces all files of an earlier simulation."""
    from pitchsense.tools.simulation.workflow import write_simulation

    with show_progress_bar() as report_progress:
        write_simulation(out, seconds, seed, output_format, report_progress)
