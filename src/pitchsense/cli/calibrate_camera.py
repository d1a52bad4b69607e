"""The calibrate camera command."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pitchsense.cli.console import (
    print_dropped_counts,
    print_parameter_file_usage,
    print_warning,
    show_progress_bar,
)
from pitchsense.cli.options import ParameterFile
from pitchsense.cli.outputs import CAMERA_CALIBRATION_NAME, list_camera_fit_image_names
from pitchsense.common.errors import InputError

if TYPE_CHECKING:
    from pitchsense.tools.calibration.camera_mount.fit import MountFit

_LINES_ADVICE = "record crossing and parallel lines, across the whole image"
_HEADING_ADVICE = "align the robot with the field lines and pass --heading-deg 0, or record a long straight walk"


def run_calibrate_camera(
    recording: Annotated[
        Path, typer.Argument(help="A bag, or a dataset directory whose labels.json has a camera_matrix for each image.")
    ],
    out: Annotated[
        Path,
        typer.Option(metavar="DIR", help="Output directory for calibrated.yaml and an image of each camera's fit."),
    ],
    params: ParameterFile = None,
    robot: Annotated[
        str | None, typer.Option(metavar="NAMESPACE", help="Robot to calibrate, if the bag has several.")
    ] = None,
    heading_deg: Annotated[
        float | None,
        typer.Option(min=-360, max=360, help="The robot's heading until it first moves. 0 is aligned with the lines."),
    ] = None,
) -> None:
    """Estimate the roll, pitch, yaw and height errors of each camera's mount from field lines."""
    from pitchsense.common.atomic_write import write_directory_atomically
    from pitchsense.config.robot import format_parameter_file
    from pitchsense.io.images import write_image
    from pitchsense.tools.calibration.camera_mount.workflow import calibrate_cameras, read_calibration_input

    if heading_deg is not None and math.isnan(heading_deg):
        raise InputError("--heading-deg", f"must be a number, got {heading_deg}")
    heading_rad = None if heading_deg is None else math.radians(heading_deg)
    image_names = list_camera_fit_image_names()
    with (
        write_directory_atomically(out, stale_names=tuple(image_names.values())) as directory,
        show_progress_bar() as report_progress,
    ):
        report_progress("detecting lines", 0)
        calibration_input = read_calibration_input(recording, params, robot)
        print_dropped_counts(calibration_input.dropped_counts)
        calibration = calibrate_cameras(calibration_input, heading_rad, report_progress)
        for section, camera in calibration.cameras.items():
            write_image(directory / image_names[section], camera.fit_image)
        parameter_file = directory / CAMERA_CALIBRATION_NAME
        parameter_file.touch(0o600 if calibration.parameters.get("team.key") else 0o666)
        parameter_file.write_text(format_parameter_file(calibration.parameters, f"{calibration_input.namespace}/**"))
        report_progress("done", 1)
    for failure in calibration.failures:
        print_warning(failure)
    for camera in calibration.cameras.values():
        print(f"{camera.name}, from {camera.image_count} frames", *_describe_fit(camera.fit), sep="\n  ")
    print_parameter_file_usage(out / CAMERA_CALIBRATION_NAME)


def _describe_fit(fit: MountFit) -> Iterator[str]:
    from pitchsense.tools.calibration.camera_mount.visualization import compute_median_residual_px

    for name, value in fit.correction:
        decimals = 3 if name == "height_m" else 2
        if name in fit.standard_deviations:
            yield f"{name:10}{value:+7.{decimals}f} +- {fit.standard_deviations[name]:.{decimals}f}"
        else:
            advice = _HEADING_ADVICE if name == fit.vertical_axis_angle_name else _LINES_ADVICE
            yield f"{name:10}not determined, left at {value:g}: {advice}"
    before_px, after_px = compute_median_residual_px(fit.before), compute_median_residual_px(fit.after)
    yield f"median distance from a line: {before_px:.1f} px before, {after_px:.1f} px after"
