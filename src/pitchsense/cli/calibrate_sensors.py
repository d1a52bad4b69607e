"""The calibrate sensors command."""

from pathlib import Path
from typing import Annotated

import typer

from pitchsense.cli.console import print_table, show_progress_bar
from pitchsense.cli.options import OutputParameterFile, ParameterFile


def run_calibrate_sensors(
    recordings: Annotated[list[Path], typer.Argument(help="Episodes or bags of one platform.")],
    out: OutputParameterFile,
    params: ParameterFile = None,
    truth: Annotated[bool, typer.Option(help="Use the ground truth beside each recording, if there is any.")] = True,
    seconds: Annotated[float, typer.Option(min=5, help="Duration of data to fit, summed over all robots.")] = 600,
    rounds: Annotated[int, typer.Option(min=1, max=20, help="Number of passes over the parameters.")] = 2,
) -> None:
    """Fit a platform's odometry and measurement noise models."""
    from pitchsense.tools.calibration.sensor_workflow import calibrate_sensors
    from pitchsense.tools.tuning.parameter_writer import write_parameters

    with show_progress_bar() as report_progress:
        calibration = calibrate_sensors(recordings, params, truth, seconds, rounds, report_progress)
    before, after = calibration.initial_parameters, calibration.fitted_parameters
    values = {"platform": calibration.platform, **after}
    write_parameters(out, values, params, "Includes fitted `sensors` and `odometry` parameters.")
    print_table({name: {"before": before[name], "after": after[name]} for name in after})
    print_table({"before": calibration.compute_metrics(before), "after": calibration.compute_metrics(after)})
