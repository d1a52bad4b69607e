"""The train command."""

from pathlib import Path
from typing import Annotated

import typer

from pitchsense.cli.console import print_table, print_warning, show_progress_bar
from pitchsense.cli.options import Backgrounds, Effort, OutputFile, Preset, Seed


def run_train(
    sets: Annotated[list[Path], typer.Argument(help="Labelled datasets in COCO or YOLO format.")],
    out: OutputFile,
    category: Annotated[
        str,
        typer.Option(help="The role: ball, robot, person or landmark. Another NAME means ball with --label NAME."),
    ] = "ball",
    labels: Annotated[
        list[str] | None,
        typer.Option("--label", metavar="NAME", help="Class name in the datasets, if not the role's name. Repeatable."),
    ] = None,
    keep_unannotated: Annotated[
        bool, typer.Option("--keep-unannotated", help="Use Label Studio tasks without annotations as background.")
    ] = False,
    backgrounds: Backgrounds = None,
    initial_model: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="MODEL",
            help="Model to start from: a path, a bundled set, or `scratch`. By default, a bundled model.",
        ),
    ] = None,
    retrain: Annotated[
        bool, typer.Option("--retrain", help="For a large set of balls: train in full from --from, and not briefly.")
    ] = False,
    input_side_px: Annotated[
        int | None,
        typer.Option(
            "--input-side",
            metavar="PX",
            min=64,
            max=1280,
            help="Longer side of the network's input, for robots, people and landmarks.",
        ),
    ] = None,
    preset: Preset = "default",
    effort: Effort = 1.0,
    hold_out: Annotated[
        float, typer.Option(min=0, max=0.5, help="Fraction of each dataset to hold out for evaluation.")
    ] = 0.15,
    colour: Annotated[bool, typer.Option(help="Also learn the ball's colour.")] = False,
    sizes: Annotated[
        bool, typer.Option(help="Also learn the ball's size at each image row, for a fixed camera.")
    ] = False,
    credits: Annotated[
        list[str] | None, typer.Option("--credit", help="Attribution line for the model card. Repeatable.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Train a detector on labelled images, and write its model card beside it."""
    from pitchsense.tools.training.options import TrainingOptions
    from pitchsense.tools.training.workflow import train_model_file

    options = TrainingOptions(
        preset,
        effort,
        hold_out,
        colour,
        sizes,
        seed,
        labels or (),
        keep_unannotated,
        initial_model,
        input_side_px,
        retrain,
    )
    with show_progress_bar() as report_progress:
        metrics = train_model_file(
            sets, backgrounds or [], credits or [], category, out, options, report_progress, print_warning
        )
        report_progress("trained", 1)
    if metrics:
        print_table(metrics)
    print(f"Wrote {out} and {out.stem}.card.md")
