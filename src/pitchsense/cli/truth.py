"""The truth command."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pitchsense.cli.console import print_dropped_counts, print_warning, show_progress_bar
from pitchsense.cli.options import MAX_CLOCK_OFFSET_S, OutputFile, ParameterFile, Topics
from pitchsense.cli.outputs import get_calibration_image_name
from pitchsense.common.errors import InputError

if TYPE_CHECKING:
    from pitchsense.tools.ground_truth.trajectories import Trajectories


def run_truth(
    source: Annotated[Path, typer.Argument(help="An overhead video, a bag with motion capture, or a CSV table.")],
    out: OutputFile,
    setup_file: Annotated[
        Path | None, typer.Option("--setup", metavar="FILE", help="Description of the tracked objects and the camera.")
    ] = None,
    robots: Annotated[
        Path | None, typer.Option(metavar="RECORDING", help="The robots' bag or episode, to estimate the clock offset.")
    ] = None,
    offset_s: Annotated[
        float | None,
        typer.Option("--offset", metavar="SECONDS", help="The robots' clock minus the source's clock, if known."),
    ] = None,
    params: ParameterFile = None,
    topics: Topics = None,
) -> None:
    """Create a ground truth file with timestamps on the robots' clock."""
    from pitchsense.common.atomic_write import write_file_atomically
    from pitchsense.io.images import write_image
    from pitchsense.tools.ground_truth.overhead_video import measure_video
    from pitchsense.tools.ground_truth.setup_file import GroundTruthSetup, read_setup
    from pitchsense.tools.ground_truth.trajectories import compute_time_range_s
    from pitchsense.tools.ground_truth.workflow import (
        compute_coverage,
        read_recorded_trajectories,
        read_team_data,
        write_ground_truth,
    )

    if not out.name.endswith((".csv", ".csv.gz")):
        raise InputError(out, "must end in .csv or .csv.gz")
    if offset_s is not None and not abs(offset_s) < MAX_CLOCK_OFFSET_S:
        raise InputError("--offset", f"must be a number of seconds below {MAX_CLOCK_OFFSET_S}, got {offset_s}")
    setup, dropped_counts = read_setup(setup_file) if setup_file else GroundTruthSetup(), Counter[str]()
    config, field, odometry = read_team_data(robots, params, topics or [], with_odometry=offset_s is None)
    with write_file_atomically(out) as temporary_path:
        trajectories = read_recorded_trajectories(source, setup, dropped_counts)
        if trajectories is None:
            with show_progress_bar() as report_progress:
                measurement = measure_video(
                    source, setup, config, field, dropped_counts, lambda done: report_progress("measuring", done)
                )
            trajectories, image_name = measurement.trajectories, get_calibration_image_name(out)
            write_image(temporary_path.with_name(image_name), measurement.calibration_image)
            residual_cm = 100 * measurement.calibration.median_residual_m
            print(f"Median residual of the field lines {residual_cm:.1f} cm: see {out.with_name(image_name)}")
        if offset_s is None:
            offset_s = _estimate_offset_s(trajectories, odometry, robots)
        truth = write_ground_truth(temporary_path, trajectories, offset_s, source)
    print_dropped_counts(dropped_counts)
    start_s, end_s = compute_time_range_s(trajectories)
    print(f"From {start_s + offset_s:.1f} to {end_s + offset_s:.1f} s, the ground truth has")
    for (category, object_id), fraction in compute_coverage(truth, trajectories, setup).items():
        print(f"  {category} {object_id}: {fraction:.0%} of the time")


def _estimate_offset_s(trajectories: Trajectories, odometry: Trajectories, recording: Path | None) -> float:
    """Return the robots' clock minus the source's clock, or 0 without a `recording` of the robots."""
    from pitchsense.tools.ground_truth.clock_offset import estimate_clock_offset

    if recording is None:
        print_warning(
            "timestamps stay on the source's clock: pass --robots RECORDING to estimate the offset, or --offset SECONDS"
        )
        return 0.0
    try:
        offset = estimate_clock_offset(trajectories, odometry)
    except ValueError as error:
        raise InputError(recording, f"{error}; pass --offset SECONDS") from error
    print(f"Clock offset {offset.offset_s:+.3f} s, robots' minus source's (correlation {offset.correlation:.2f})")
    return offset.offset_s
