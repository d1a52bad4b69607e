"""The commands that measure speed."""

from pathlib import Path
from typing import Annotated

import typer

from benchmarks.options import EpisodePath, PosedDataset
from pitchsense.cli.console import measure_and_print, print_table
from pitchsense.cli.options import ModelName, ParameterFile
from pitchsense.common.errors import InputError

app = typer.Typer()

CascadeFile = Annotated[Path | None, typer.Option(help="An OpenCV cascade to compare with.")]


@app.command("all")
def run_all(cascade: CascadeFile = None) -> None:
    """Time every feature as a function, in live nodes and as a command, on small and large simulated inputs."""
    from benchmarks.live_speed import measure_live_speed

    run_stages(cascade)
    measure_and_print(measure_live_speed)
    run_commands()
    run_library()


@app.command("stages")
def run_stages(cascade: CascadeFile = None) -> None:
    """Time the stages as functions: four image sizes, teams of 1 to 11, a large field, heavy clutter."""
    from benchmarks.team_speed import SCENARIOS, measure_team_speed
    from benchmarks.vision_speed import IMAGE_SIZES_PX, measure_vision_speed

    measure_and_print(measure_vision_speed, IMAGE_SIZES_PX, cascade)
    measure_and_print(measure_team_speed, SCENARIOS)


@app.command("commands")
def run_commands(
    names: Annotated[
        list[str] | None, typer.Argument(help="Rows to measure, such as 'replay a bag'. Default: all.")
    ] = None,
) -> None:
    """Time the commands from start to exit, on a simulated input and on one that is ten times as large."""
    from benchmarks.command_speed import measure_command_speed

    measure_and_print(measure_command_speed, names or [])


@app.command("library")
def run_library() -> None:
    """Time `pitchsense.api` against the commands, on a simulated input and on one that is ten times as large."""
    from benchmarks.library_speed import TASKS, measure_library_speed

    measure_and_print(measure_library_speed, list(TASKS))


@app.command("bridge-speed")
def run_bridge_speed(seconds: Annotated[float, typer.Option(min=1, help="Duration of each row.")] = 20) -> None:
    """Measure the latency and CPU load that the bridge adds. Source a workspace that has the bridge first."""
    from benchmarks.bridge_speed import measure_bridge_speed

    measure_and_print(measure_bridge_speed, seconds)


@app.command("ball-speed")
def run_ball_speed(
    images: Annotated[Path, typer.Argument(help="A directory of images. The first 100 are used.")],
    model: ModelName = "default",
    sizes: Annotated[
        tuple[float, float], typer.Option(help="Range of ball diameters of the restricted search, in pixels.")
    ] = (28, 100),
    cascade: CascadeFile = None,
    networks: Annotated[
        tuple[Path, Path] | None, typer.Option(help="B-Human's search and patch networks (ONNX), to compare with.")
    ] = None,
) -> None:
    """Time the ball detector and the ball tracker on one thread."""
    from benchmarks.ball_speed import measure_ball_speed
    from pitchsense.vision.ball.model import load_ball_model

    print_table(measure_ball_speed(images, load_ball_model(model), sizes, cascade, networks))


@app.command("field-speed")
def run_field_speed(labelled: PosedDataset, cascade: CascadeFile = None) -> None:
    """Time the field detector on one thread."""
    from benchmarks.field_speed import measure_field_speed
    from pitchsense.io.datasets.markings import read_markings

    print_table(measure_field_speed(read_markings(labelled), cascade))


@app.command("sequence-speed")
def run_sequence_speed(yolo: Annotated[Path, typer.Option(help="A YOLO file (ONNX) to compare with.")]) -> None:
    """Time all vision stages on a simulated match at 30 Hz, interleaved with a YOLO network, on one thread."""
    from benchmarks.vision_speed import compare_sequence_with_yolo

    print_table(compare_sequence_with_yolo(yolo))


@app.command("vision-speed")
def run_vision_speed(
    labelled: PosedDataset,
    yolo: Annotated[Path, typer.Option(help="A YOLO file (ONNX) to compare with.")],
    params: ParameterFile = None,
) -> None:
    """Time all vision stages on real images with camera geometry, interleaved with a YOLO network, on one thread."""
    from benchmarks.vision_speed import compare_with_yolo
    from pitchsense.config.robot import make_config, read_parameters
    from pitchsense.geometry.field_model import load_field
    from pitchsense.io.datasets.markings import read_markings
    from pitchsense.pipeline.stage_registry import StageContext
    from pitchsense.types.sensors import CameraImage

    images = [
        CameraImage(0, "camera", each.read_image(), each.geometry) for each in read_markings(labelled) if each.geometry
    ]
    if not images:
        raise InputError(labelled, "has no image with a camera_matrix")
    config = make_config(read_parameters(params) if params else {})
    print_table(compare_with_yolo(images, StageContext(config, load_field(config.game.field)), yolo))


@app.command("estimation-speed")
def run_estimation_speed(episode: EpisodePath) -> None:
    """Time the estimators and replay, interleaved with Stone Soup's tracker."""
    from benchmarks.estimation_speed import measure_estimation_speed

    measure_and_print(measure_estimation_speed, episode)


@app.command("gaze-speed")
def run_gaze_speed() -> None:
    """Time the gaze planner in a simulated match."""
    from benchmarks.gaze import measure_planner_speed

    measure_and_print(measure_planner_speed)
