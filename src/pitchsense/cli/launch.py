"""The launch command."""

from typing import Annotated

import typer


def run_launch_file(
    file: Annotated[str, typer.Argument(help="Name of a bundled launch file, such as robot.launch.xml, or a path.")],
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME:=VALUE]...", help="Arguments of the launch file.")
    ] = None,
) -> None:
    """Run a launch file on a machine without the ros2 command."""
    from pitchsense.ros.compat.launcher import run_launch

    raise typer.Exit(run_launch(file, arguments or []))
