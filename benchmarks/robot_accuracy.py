"""Recall, position error, team classification and speed of the robot detector on rendered frames.

Positions in the plane are complex numbers, x + iy.
"""

import math
from collections.abc import Sequence
from functools import partial
from itertools import chain, islice

import numpy as np

from benchmarks.timing import TaskFactory, measure_mean_times_ms
from pitchsense.common.progress import MetricTable, ProgressCallback
from pitchsense.geometry.ground_projection import CameraGeometry
from pitchsense.tools.simulation.match import HOME_TEAM
from pitchsense.tools.simulation.rendering.labels import compute_robot_boxes
from pitchsense.tools.simulation.rendering.scene import TEAM_JERSEYS_BGR
from pitchsense.tools.simulation.simulator import RenderedFrame, Simulation
from pitchsense.tools.simulation.staging.frames import render_staged_frames
from pitchsense.types.sensors import CameraImage
from pitchsense.vision.common.boxes import compute_pairwise_iou
from pitchsense.vision.robots.detector import RobotDetector, RobotDetectorParams

# The evaluation's thresholds are chosen by hand.
_MAX_EVALUATED_RANGE_M = 7.0
_MIN_MATCH_IOU = 0.5
_MAX_FALSE_POSITIVE_IOU = 0.2
_MAX_TEAM_PROBABILITY_ERROR = 0.3


def measure_robot_detector(
    model_name: str, frame_count: int, seed: int, report_progress: ProgressCallback
) -> MetricTable:
    """Return a column for the upright robots of a match, and one for the fallen ones in staged images."""
    simulation = Simulation(frame_count, seed, is_calibrated=True)
    params = RobotDetectorParams(model=model_name, teammate_jerseys=("blue",), opponent_jerseys=("red",))
    detector = RobotDetector(params, simulation.config.game)
    report_progress("rendering a match", 0)
    every_second_step = islice(simulation.render_steps(), 0, None, 2)
    match_frames = list(islice(chain.from_iterable(every_second_step), frame_count))
    report_progress("rendering staged images", 0.5)
    staged_frames = [staged.frame for staged in render_staged_frames(frame_count, seed)]
    report_progress("detecting robots", 0.9)
    columns = {
        "match": evaluate_robot_detector(detector, match_frames, fallen=False),
        "fallen": evaluate_robot_detector(detector, staged_frames, fallen=True),
    }
    factories: dict[str, TaskFactory[RenderedFrame]] = {
        "ms with geometry": lambda frame: partial(
            detector.detect_robots, _make_camera_image(frame, _make_true_geometry(frame)), None
        ),
        "ms without geometry": lambda frame: partial(detector.detect_robots, _make_camera_image(frame, None), None),
    }
    columns["match"] |= measure_mean_times_ms(factories, match_frames)
    return {
        metric: {name: round(column[metric], 3) for name, column in columns.items() if metric in column}
        for metric in columns["match"]
    }


def evaluate_robot_detector(detector: RobotDetector, frames: Sequence[RenderedFrame], fallen: bool) -> dict[str, float]:
    """Evaluate the detections of the fallen robots, or of the upright ones. Teammates wear blue, and opponents red.

    A detection's foot pixel is projected to the ground with the camera's true pose, and compared with the point below
    the robot's pelvis. The range bias is positive if the foot is nearer, and the lateral bias if it is to the left.
    """
    robot_count, false_positive_count = 0, 0
    offsets_m, is_team_correct = [], []  # An offset's real part is along the line of sight.
    for frame in frames:
        geometry, true_boxes = _make_true_geometry(frame), compute_robot_boxes(frame)
        boxes, foot_pixels, teammate_probabilities = detector.detect_robots(_make_camera_image(frame, geometry), None)
        ious = compute_pairwise_iou(np.reshape(list(true_boxes.values()), (-1, 4)), boxes)
        false_positive_count += int((ious.max(axis=0, initial=0) < _MAX_FALSE_POSITIVE_IOU).sum())
        camera_x, camera_y, _ = geometry.position_m
        camera_position = complex(camera_x, camera_y)
        for robot_index, robot_ious in zip(true_boxes, ious, strict=True):
            robot = frame.scene.figures[robot_index]
            true_position = robot.position - camera_position
            if abs(true_position) > _MAX_EVALUATED_RANGE_M or robot.is_fallen != fallen:
                continue
            robot_count += 1
            if robot_ious.max(initial=0) >= _MIN_MATCH_IOU:
                match_index = robot_ious.argmax()
                [foot_position], _ = geometry.intersect_plane(foot_pixels[match_index][None])
                offset = complex(*foot_position) - camera_position - true_position
                offsets_m.append(offset / true_position * abs(true_position))
                is_teammate = robot.build.jersey_bgr == TEAM_JERSEYS_BGR[HOME_TEAM]
                probability_error = abs(teammate_probabilities[match_index] - is_teammate)
                is_team_correct.append(probability_error < _MAX_TEAM_PROBABILITY_ERROR)
    offsets = np.array(offsets_m or [math.nan], complex)
    range_bias_m = -float(np.median(offsets.real))
    unbiased_errors_m = np.abs(offsets + range_bias_m)
    metrics = {
        f"robots within {_MAX_EVALUATED_RANGE_M:g} m": robot_count,
        "recall": len(offsets_m) / max(robot_count, 1),
        "false positives per frame": false_positive_count / len(frames),
        "range bias, median (m)": range_bias_m,
        "lateral bias, median (m)": float(np.median(offsets.imag)),
        "error without range bias, median (m)": float(np.median(unbiased_errors_m)),
        "error without range bias, 90% (m)": float(np.percentile(unbiased_errors_m, 90)),
    }
    return metrics if fallen else metrics | {"team accuracy": sum(is_team_correct) / max(len(is_team_correct), 1)}


def _make_true_geometry(frame: RenderedFrame) -> CameraGeometry:
    """Return the camera's geometry with the field frame as the robot frame."""
    return CameraGeometry(frame.readings.intrinsics, frame.field_from_camera)


def _make_camera_image(frame: RenderedFrame, geometry: CameraGeometry | None) -> CameraImage:
    return CameraImage(0, "camera", frame.readings.image, geometry)
