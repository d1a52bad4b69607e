"""The bench and bench live commands. The other benchmarks are in the repository's benchmarks/ directory."""

from typing import Annotated

import typer

from pitchsense.cli.console import measure_and_print, print_table, show_progress_bar
from pitchsense.common.errors import InputError

ImageSize = Annotated[tuple[int, int], typer.Option(metavar="WIDTH HEIGHT", help="Image size in pixels.")]
FrameRate = Annotated[float, typer.Option(min=1, max=240, help="Frame rate of the camera.")]
TeammateCount = Annotated[int, typer.Option(min=0, max=19, help="Number of teammates that send packets.")]

_MIN_SIDE_PX, _MAX_SIDE_PX = 64, 4096
_CPU_HEADROOM = 0.3  # Fraction of a core reserved for frames that take longer than average. Chosen by hand.


def run_bench(
    context: typer.Context, size: ImageSize = (640, 480), rate_hz: FrameRate = 30, teammates: TeammateCount = 4
) -> None:
    """Measure the frame rate that this machine sustains. `bench live` measures in more detail."""
    if context.invoked_subcommand:
        return
    from pitchsense.tools.performance.live_benchmark import CORE_THROUGHPUT, LiveScenario, measure_live_summary

    _validate_image_size(size)
    with show_progress_bar() as report_progress:
        metrics = measure_live_summary(LiveScenario(size, rate_hz, teammates), report_progress)
        report_progress("done", 1)
    print_table({"{}x{} at {:g} Hz".format(*size, rate_hz): metrics})
    max_rate_hz = (1 - _CPU_HEADROOM) * metrics[CORE_THROUGHPUT]
    print(f"On one core, this machine sustains about {max_rate_hz:.0f} frames per second. `bench live` measures more.")


def run_bench_live(
    seconds: Annotated[float, typer.Option(min=2, max=7200, help="Duration of the measurement.")] = 40,
    rate_hz: FrameRate = 30,
    size: ImageSize = (640, 480),
    teammates: TeammateCount = 4,
    composed: Annotated[
        bool, typer.Option("--composed/--separate", help="Run all stages in one process, or one node per stage.")
    ] = True,
    cpu_fraction: Annotated[
        float, typer.Option("--cpu-share", min=0.05, max=1, help="Fraction of the time in which the nodes may run.")
    ] = 1,
    inject_faults: Annotated[
        bool,
        typer.Option(
            "--mishaps/--no-mishaps", help="Between the parts of the run, kill a node and cut the team link for 30 s."
        ),
    ] = False,
) -> None:
    """Measure one robot's real nodes on this machine: latency, dropped frames, CPU, memory and start-up time."""
    from pitchsense.tools.performance.live_benchmark import LiveScenario, measure_live_nodes

    _validate_image_size(size)
    scenario = LiveScenario(size, rate_hz, teammates, composed, cpu_fraction, inject_faults)
    measure_and_print(measure_live_nodes, scenario, seconds)


def _validate_image_size(size_px: tuple[int, int]) -> None:
    if not _MIN_SIDE_PX <= min(size_px) <= max(size_px) <= _MAX_SIDE_PX:
        raise InputError("--size", f"width and height must be from {_MIN_SIDE_PX} to {_MAX_SIDE_PX}, got {size_px}")
