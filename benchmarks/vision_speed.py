"""Speed of the vision stages, called as functions, on rendered images of several sizes and on real images."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

import cv2

from benchmarks.peer_detectors import load_opencv_cascade, load_yolo_network
from benchmarks.rendered_sequence import render_sequence
from benchmarks.timing import Task, TaskFactory, compare_with_peers, measure_mean_times_ms, measure_peak_memory_mb
from pitchsense.common.progress import MetricTable, ProgressCallback
from pitchsense.geometry.camera_model import CameraIntrinsics
from pitchsense.pipeline.graph import StageGraph
from pitchsense.pipeline.stage_registry import VISION_STAGES, StageContext
from pitchsense.tools.simulation.rendering.camera import make_camera_model
from pitchsense.tools.simulation.simulator import Simulation
from pitchsense.types.sensors import CameraImage
from pitchsense.types.stamped import NS_PER_S

IMAGE_SIZES_PX = (320, 240), (640, 480), (1280, 720), (1920, 1080)
_DURATION_S, _PLAYER = 0.6, 2
_FRAME_PERIOD_NS = NS_PER_S // 30
_SEQUENCE_DURATION_S, _SEQUENCE_PLAYERS = 3.0, (1, 2, 3)
_BASELINE, _PEER = "baseline", "peer"


def measure_vision_speed(
    sizes_px: Sequence[tuple[int, int]], cascade_file: Path | None, report_progress: ProgressCallback
) -> MetricTable:
    """Return the time and memory per image.

    The baseline is one pass over the pixels, the conversion to greyscale. The peer is OpenCV's cascade, for balls.
    """
    table: MetricTable = {}
    references: dict[str, TaskFactory[CameraImage]] = {
        _BASELINE: lambda image: partial(cv2.cvtColor, image.image, cv2.COLOR_BGR2GRAY)
    }
    if cascade_file:
        create_cascade_task = load_opencv_cascade(cascade_file)
        references[_PEER] = lambda image: create_cascade_task(image.grey)
    for index, (width_px, height_px) in enumerate(sizes_px):
        report_progress(f"vision at {width_px}x{height_px}", index / len(sizes_px))
        simulation = Simulation(_DURATION_S, seed=1, camera_model=make_camera_model(width_px, height_px))
        images = [frame.readings.make_camera_image() for frame in render_sequence(simulation, _PLAYER)]
        context = StageContext(simulation.config, simulation.field)
        subjects = {
            "ball_detector, without geometry": _make_stage_factory(context, ["ball_detector"], with_geometry=False),
            "ball_detector": _make_stage_factory(context, ["ball_detector"]),
            "field_detector": _make_stage_factory(context, ["field_detector"]),
            "all vision": _make_stage_factory(context, VISION_STAGES),
        }
        times_ms = measure_mean_times_ms(subjects | references, images)
        for name, create_task in subjects.items():
            row = {"ms": round(times_ms[name], 2), "MB": measure_peak_memory_mb(create_task(images[-1]))}
            row["times the baseline"] = round(times_ms[name] / times_ms[_BASELINE])
            if cascade_file and name.startswith("ball"):
                row["times as fast as the peer"] = round(times_ms[_PEER] / times_ms[name], 1)
            table[f"{width_px}x{height_px} {name}"] = row
    return table


def compare_with_yolo(images: Sequence[CameraImage], context: StageContext, yolo_file: Path) -> MetricTable:
    """Return the mean time per image of the stages, on one thread, and how many times that the YOLO network takes.

    The last row is all three stages, which share their conversions of an image. The tracker needs the detector.
    """
    cv2.setNumThreads(1)
    images = _share_intrinsics(images)
    create_yolo_task = load_yolo_network(yolo_file)
    subjects = {
        "ball_detector": _make_stage_factory(context, ["ball_detector"]),
        "ball_detector and ball_tracker": _make_stage_factory(context, ["ball_detector", "ball_tracker"]),
        "field_detector": _make_stage_factory(context, ["field_detector"]),
        "all vision": _make_stage_factory(context, VISION_STAGES),
    }
    return compare_with_peers(subjects, {"YOLO": lambda image: create_yolo_task(image.image)}, images)


def compare_sequence_with_yolo(yolo_file: Path) -> MetricTable:
    """As compare_with_yolo, on each robot's images of a simulated match at 30 Hz, with or without the ball in view."""
    images = []
    for player in _SEQUENCE_PLAYERS:
        simulation = Simulation(_SEQUENCE_DURATION_S, seed=1, camera_model=make_camera_model(640, 480))
        images += [frame.readings.make_camera_image() for frame in render_sequence(simulation, player)]
    return compare_with_yolo(images, StageContext(simulation.config, simulation.field), yolo_file)


def _share_intrinsics(images: Sequence[CameraImage]) -> list[CameraImage]:
    """On a robot, a camera's images have one CameraIntrinsics object, by which the stages cache their ray tables."""
    intrinsics_by_matrix: dict[bytes, CameraIntrinsics] = {}
    shared_images = []
    for image in images:
        if geometry := image.geometry:
            key = geometry.intrinsics.camera_matrix.tobytes()
            geometry = replace(geometry, intrinsics=intrinsics_by_matrix.setdefault(key, geometry.intrinsics))
        shared_images.append(replace(image, geometry=geometry))
    return shared_images


def _make_stage_factory(
    context: StageContext, stage_names: Sequence[str], with_geometry: bool = True
) -> TaskFactory[CameraImage]:
    graph, stamps_ns = StageGraph(stage_names, context, seed=0), count(0, _FRAME_PERIOD_NS)

    def create_task(image: CameraImage) -> Task:
        # The copy has none of the original's cached conversions.
        copy = replace(image, stamp_ns=next(stamps_ns), geometry=image.geometry if with_geometry else None)
        return partial(graph.process_input, copy)

    return create_task
