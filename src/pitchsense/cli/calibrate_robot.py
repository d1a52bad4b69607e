"""The calibrate robot command."""

from pathlib import Path
from typing import Annotated

import typer

from pitchsense.cli.console import print_parameter_file_usage, print_warning, show_progress_bar
from pitchsense.cli.options import OutputParameterFile, ParameterFile


def run_calibrate_robot(
    recording: Annotated[Path, typer.Argument(help="A bag or an episode in which the robot moves around the field.")],
    out: OutputParameterFile,
    params: ParameterFile = None,
    player: Annotated[int | None, typer.Option(min=1, help="Player number, if the recording has several.")] = None,
) -> None:
    """Save the localizer's online estimates as parameters: each camera's latency and mount, and odometry's errors."""
    from pitchsense.io.bags.paths import find_parameter_file
    from pitchsense.tools.calibration.robot_workflow import calibrate_robot
    from pitchsense.tools.tuning.parameter_writer import write_parameters

    with show_progress_bar() as report_progress:
        report_progress("localizing", 0)
        values = calibrate_robot(recording, params, player, print_warning)
        report_progress("done", 1)
    base_file = params or find_parameter_file(recording)
    write_parameters(out, values, base_file, "Includes the localizer's calibration estimates for one robot.")
    for name, value in values.items():
        print(f"  {name}: {value}")
    print_parameter_file_usage(out)
