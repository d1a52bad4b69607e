"""The demo command."""

import sys
from typing import Annotated

import typer

from pitchsense.cli.console import print_status, print_table, show_progress_bar
from pitchsense.cli.options import MatchDuration, OutputDirectory, Seed

# Importing a module compiles its kernels. These two groups take about equally long, and have few kernels in common.
_KERNEL_MODULE_GROUPS = (
    "pitchsense.vision.ball.tracker, pitchsense.vision.field.detector, pitchsense.tools.simulation.simulator",
    "pitchsense.localization.kalman_localizer, pitchsense.tracking.ball_filter, pitchsense.ros.encode",
)


def run_demo(
    out: OutputDirectory,
    seconds: MatchDuration = 15,
    domain_id: Annotated[int | None, typer.Option(min=0, max=232, help="ROS domain ID. Default: random.")] = None,
    seed: Seed = 0,
) -> None:
    """Run a simulated match through real ROS 2 nodes, and score their estimates.

    Writes report.html, scores.json, cost.json, estimates.csv, truth.csv.gz, params.yaml, and `bag`, which has every
    stage's messages and the images as JPEG. All files of an earlier simulation in the directory are replaced.
    """
    import plotly  # noqa: F401  If the extra `lab` is missing, fail now and not after the match.

    from pitchsense.common.ros_environment import use_private_domain
    from pitchsense.tools.simulation.match_directory import create_match_directory

    domain_id = use_private_domain(domain_id)
    with create_match_directory(out) as directory:
        print_status(f"The nodes stay on this machine. Watch them with ROS_DOMAIN_ID={domain_id}")
        with show_progress_bar() as report_progress:
            report_progress("compiling kernels (first run only)", 0)
            _compile_kernels()
            from pitchsense.tools.simulation.ros.demo_match import run_demo_match

            scores = run_demo_match(directory, seconds, domain_id, seed, report_progress)
    print_table(scores or {})
    print(f"Open {out / 'report.html'}")


def _compile_kernels() -> None:
    """Fill the kernel cache once, on two cores. Otherwise all nodes would compile the same kernels concurrently."""
    from pitchsense.ros.compat.launcher import run_child_processes

    commands = {modules: [sys.executable, "-c", f"import {modules}"] for modules in _KERNEL_MODULE_GROUPS}
    # Write bytecode even if the environment disables it: a dozen nodes would each spend seconds on compiling it.
    with run_child_processes(commands, {"PYTHONDONTWRITEBYTECODE": ""}) as processes:
        for process in processes.values():
            process.wait()
