"""The replay command."""

import math
from pathlib import Path
from typing import Annotated, Literal

import typer

from pitchsense.cli.console import print_dropped_counts, print_table, print_warning
from pitchsense.cli.options import MAX_CLOCK_OFFSET_S, CostFile, OutputDirectory, ParameterFile, Seed, Topics
from pitchsense.cli.outputs import RESULT_NAMES
from pitchsense.common.errors import translate_errors


def run_replay(
    recording: Annotated[Path, typer.Argument(metavar="INPUT", help="An episode, a bag, or a directory of bags.")],
    out: OutputDirectory,
    link: Annotated[
        Literal["lan", "msl", "hsl", "spl", "none"] | None,
        typer.Option(help="League whose packet limits apply to the team link. Default: lan."),
    ] = None,
    params: ParameterFile = None,
    seed: Seed = 0,
    report: Annotated[bool, typer.Option(help="Write report.html.")] = True,
    topics: Topics = None,
    images: Annotated[
        bool, typer.Option("--images", help="Run the vision stages on the images, even if the bag has percepts.")
    ] = False,
    offsets: Annotated[
        list[str] | None,
        typer.Option("--offset", metavar="ROBOT=SECONDS", help="Offset to add to a robot's timestamps. Repeatable."),
    ] = None,
    truth: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Ground truth file. Default: the one beside the input.")
    ] = None,
    cost: CostFile = None,
    bag: Annotated[
        bool, typer.Option("--bag", help="Also write the estimates to DIR/beliefs, a bag for rviz or Foxglove.")
    ] = False,
    episode: Annotated[bool, typer.Option("--episode", help="Also export the input as DIR/episode.")] = False,
) -> None:
    """Run a recording through each robot's stages, and score the estimates if there is ground truth."""
    from pitchsense.api import Recording, replay_recording
    from pitchsense.common.atomic_write import write_directory_atomically
    from pitchsense.tools.evaluation.cost import read_cost_params
    from pitchsense.tools.evaluation.replay_writer import ReplayOutputs, ReplayWriter

    offsets_s, cost_params = dict(map(_parse_offset, offsets or ())), read_cost_params(cost)
    opened = Recording(
        recording,
        parameters=params,
        overrides={"team.link": link} if link else None,
        truth=truth,
        topics=topics or (),
        use_images=images,
        offsets_s=offsets_s,
    )
    initial_notes = list(opened.notes)
    for note in initial_notes:
        print_warning(note)
    with write_directory_atomically(out, stale_names=RESULT_NAMES) as directory:
        writer = ReplayWriter(opened._loaded, directory, ReplayOutputs(report, bag, episode))
        with writer.open_streams():
            result = replay_recording(
                opened, seed=seed, on_input=writer.add_input, on_output=writer.add_output, keep_estimates=False
            )
        scores = writer.write_summaries(result.timings, result.calibration, result.faults, cost_params)
    for note in opened.notes[len(initial_notes) :]:
        print_warning(note)
    print_dropped_counts(result.dropped)
    for player, faults in result.faults.items():
        for fault in faults.values():
            interval = f"for {fault.duration_s:.0f} s from t = {fault.first_t:.1f}"
            print_warning(f"robot {player}, {interval}: {fault.message}.")
    print_table(scores or result.timings)


def _parse_offset(text: str) -> tuple[str, float]:
    """Return the robot's name and the offset in seconds from ROBOT=SECONDS."""
    name, _, seconds = text.rpartition("=")
    with translate_errors(f"--offset {text}"):
        if not name or not abs(offset_s := float(seconds or math.nan)) < MAX_CLOCK_OFFSET_S:
            raise ValueError("must have the form ROBOT=SECONDS")
    return name, offset_s
