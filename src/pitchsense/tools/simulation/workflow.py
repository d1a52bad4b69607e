"""Writes a simulated match as a bag, an episode or a COCO dataset, for `simulate`."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, Literal

import numpy as np

from pitchsense.common.progress import ProgressCallback
from pitchsense.io.episodes.description import EpisodeCamera, make_episode_description
from pitchsense.io.episodes.estimates import write_truth
from pitchsense.io.episodes.writer import write_episode
from pitchsense.io.images import write_image
from pitchsense.pipeline.graph import StageGraph
from pitchsense.pipeline.stage_registry import VISION_STAGES, StageContext
from pitchsense.tools.evaluation.result_files import write_json
from pitchsense.tools.simulation.kick_sequences import STATIONARY_FRAME_COUNT, render_kick
from pitchsense.tools.simulation.match import START_POSES
from pitchsense.tools.simulation.match_directory import create_match_directory
from pitchsense.tools.simulation.rendering.camera import DEFAULT_CAMERA_MODEL
from pitchsense.tools.simulation.rendering.labels import compute_ball_label, compute_robot_boxes
from pitchsense.tools.simulation.simulator import CAMERA_HEIGHT_M, RenderedFrame, Simulation
from pitchsense.tools.simulation.staging.dataset import write_staged_dataset
from pitchsense.tools.simulation.team_parameters import write_team_parameters
from pitchsense.types.sensors import InitialPose, Odometry
from pitchsense.types.stamped import Stamped

type OutputFormat = Literal["bag", "episode", "frames", "staged"]

# The values below are chosen by hand.
_MIN_VISIBLE_BALL_FRACTION = 0.7  # An image that shows less of the ball, but some of it, is marked as not labelled.
_DATASET_STEP_STRIDE = 5  # Consecutive images add little to a training set.
_STAGED_IMAGES_PER_S = 10
# The match has no hard kicks, so a dataset ends with one kick sequence for each _KICK_PERIOD_S of the match.
_KICK_PERIOD_S = 3
_KICK_SPEED_RANGE_MPS = (5, 10)

_BALL_CATEGORY_ID, _ROBOT_CATEGORY_ID = 1, 2


def write_simulation(
    output_directory: Path,
    duration_s: float,
    seed: int,
    output_format: OutputFormat,
    report_progress: ProgressCallback = lambda description, fraction: None,
) -> None:
    """Write the match and its ground truth. The format `staged` has images of random scenes instead, and no truth."""
    with create_match_directory(output_directory) as directory:
        if output_format == "staged":
            image_count = round(duration_s * _STAGED_IMAGES_PER_S)
            write_staged_dataset(directory, image_count, seed, report_progress)
            return
        is_dataset = output_format == "frames"
        simulation = Simulation(duration_s, seed, is_calibrated=is_dataset)  # A dataset needs no sensor errors.
        frames = _render_match(simulation, _DATASET_STEP_STRIDE if is_dataset else 1, report_progress)
        if output_format == "bag":
            _write_sensor_bag(directory, frames)
        elif output_format == "episode":
            _write_percept_episode(directory, simulation, frames, seed)
        else:
            kick_frames = _render_kicks(simulation, int(duration_s // _KICK_PERIOD_S), seed)
            _write_dataset(directory, chain(frames, kick_frames), f"simulated-{seed}")
        write_truth(directory / "truth.csv.gz", simulation.truth)


def _render_match(simulation: Simulation, stride: int, report_progress: ProgressCallback) -> Iterator[RenderedFrame]:
    """Yield all robots' frames of every `stride`-th step."""
    for step, frames in enumerate(simulation.render_steps()):
        report_progress("simulating", (step + 1) / simulation.step_count)
        if step % stride == 0:
            yield from frames


def _render_kicks(simulation: Simulation, count: int, seed: int) -> Iterator[RenderedFrame]:
    """Yield the frames of `count` kicks in which the ball moves."""
    rng = np.random.default_rng(seed)
    for speed_mps in [rng.uniform(*_KICK_SPEED_RANGE_MPS) for _ in range(count)]:
        yield from islice(render_kick(simulation, speed_mps, rng), STATIONARY_FRAME_COUNT, None)


def _write_sensor_bag(directory: Path, frames: Iterable[RenderedFrame]) -> None:
    from pitchsense.io.bags.writer import write_bag  # The other formats need no ROS message libraries.
    from pitchsense.ros.encode import encode_sensor_readings, serialize_for_bag

    configs = write_team_parameters(directory)
    namespaces_and_configs = list(configs.items())
    with write_bag(directory / "bag", configs) as write_message:
        for readings in (frame.readings for frame in frames):
            namespace, config = namespaces_and_configs[readings.player - 1]
            for topic, message in encode_sensor_readings(readings, namespace, config).items():
                write_message(topic, readings.stamp_ns, *serialize_for_bag(message))


def _write_percept_episode(directory: Path, simulation: Simulation, frames: Iterable[RenderedFrame], seed: int) -> None:
    fov_deg = math.degrees(2 * math.atan(DEFAULT_CAMERA_MODEL.width_px / 2 / DEFAULT_CAMERA_MODEL.focal_px))
    max_range_m = simulation.config.sensors.max_range_m
    camera = EpisodeCamera(height=CAMERA_HEIGHT_M, fov_deg=round(fov_deg), max_range=max_range_m)
    description = make_episode_description(StageContext(simulation.config, simulation.field), camera)
    with write_episode(directory, description, exact=False) as writer:
        for player, value in _run_vision_stages(simulation, frames, seed):
            writer.add_value(player, value)


def _run_vision_stages(
    simulation: Simulation, frames: Iterable[RenderedFrame], seed: int
) -> Iterator[tuple[int, Stamped]]:
    """Yield each player's initial pose, odometry and percepts."""
    graphs: dict[int, StageGraph] = {}
    for readings in (frame.readings for frame in frames):
        player, stamp_ns = readings.player, readings.stamp_ns
        if player not in graphs:
            graphs[player] = StageGraph(VISION_STAGES, StageContext(simulation.config, simulation.field), seed)
            yield player, InitialPose(stamp_ns, START_POSES[player - 1])
        yield player, Odometry(stamp_ns, readings.odom_from_robot)
        yield from ((player, value) for value in graphs[player].process_input(readings.make_camera_image()))


def _write_dataset(directory: Path, frames: Iterable[RenderedFrame], recording_name: str) -> None:
    """Write images/ and labels.json in COCO format."""
    (directory / "images").mkdir()
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for image_id, frame in enumerate(frames):
        file_name = f"{image_id:06}.jpg"
        write_image(directory / "images" / file_name, frame.readings.image)
        boxes, is_labelled = [(_ROBOT_CATEGORY_ID, box) for box in compute_robot_boxes(frame).values()], True
        if ball_label := compute_ball_label(frame):
            ball_box, visible_fraction = ball_label
            boxes.append((_BALL_CATEGORY_ID, ball_box))
            is_labelled = visible_fraction >= _MIN_VISIBLE_BALL_FRACTION
        images.append(
            {
                "id": image_id,
                "file_name": file_name,
                "width": DEFAULT_CAMERA_MODEL.width_px,
                "height": DEFAULT_CAMERA_MODEL.height_px,
                "recording": f"{recording_name}/robot{frame.readings.player}",
                "labelled": is_labelled,
            }
        )
        for category_id, box in boxes if is_labelled else ():
            annotations.append({"id": len(annotations), "image_id": image_id, "category_id": category_id, "bbox": box})
    categories = [{"id": _BALL_CATEGORY_ID, "name": "ball"}, {"id": _ROBOT_CATEGORY_ID, "name": "robot"}]
    write_json(directory / "labels.json", {"images": images, "annotations": annotations, "categories": categories})
