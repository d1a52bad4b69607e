"""How often a percept's stated 95% ellipse contains the true position, on rendered frames with camera jitter.

Positions in the plane are complex numbers, x + iy.
"""

import cmath
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.common.progress import MetricTable, ProgressCallback
from pitchsense.config.robot import make_config
from pitchsense.geometry.field_model import Field
from pitchsense.geometry.field_of_view import FOV_HEADING
from pitchsense.geometry.gaussian2d import POINT_POSITION
from pitchsense.geometry.measurement_model import (
    MEASUREMENT_STATE_SIZE,
    PITCH,
    POSE_SIZE,
    ROLL,
    YAW,
    transform_points_to_field,
)
from pitchsense.geometry.pose2 import Pose2
from pitchsense.geometry.transform3 import convert_rpy_to_matrix, convert_to_matrix
from pitchsense.io.episodes.estimates import GroundTruthObject
from pitchsense.pipeline.graph import StageGraph
from pitchsense.pipeline.stage_registry import VISION_STAGES, StageContext
from pitchsense.tools.simulation.simulator import RenderedFrame, Simulation
from pitchsense.types.percepts import BallPercepts, FieldPercepts
from pitchsense.types.stamped import NS_PER_S, Stamped

type _TrueObjects = dict[str, list[GroundTruthObject]]  # By category.

_NEAR_RANGE_M = 2.5
# With the jitter removed, a percept this far from every object of its category is a false positive. Chosen by hand.
_MAX_MATCH_DISTANCE_M = 0.5
_CHI2_95_1D, _CHI2_95_2D = 3.841, 5.991
_JITTER_STATES = [PITCH, ROLL, YAW]


class _PerceptError(NamedTuple):
    is_inside: bool
    squared_distance_m2: float


def measure_covariance_consistency(seeds: range, duration_s: float, report_progress: ProgressCallback) -> MetricTable:
    """Return a row for each category of percept, near and far.

    `inside` and `rms_m` treat the jitter as unknown. `compensated_inside` and `compensated_rms_m` remove it, as an
    ideal localizer would. A line point has no true position along its line, so only its error across the line counts.
    """
    errors: defaultdict[str, list[tuple[_PerceptError, _PerceptError]]] = defaultdict(list)
    config = make_config({"platform": "sim"})
    for match_index, seed in enumerate(seeds):
        simulation = Simulation(duration_s, seed, is_calibrated=True)
        field, graphs = simulation.field, dict[int, StageGraph]()
        for step, frames in enumerate(simulation.render_steps()):
            report_progress("rendering", (match_index + step / simulation.step_count) / len(seeds))
            for frame in frames:
                readings = frame.readings
                if readings.player not in graphs:
                    graphs[readings.player] = StageGraph(VISION_STAGES, StageContext(config, field), seed)
                outputs = graphs[readings.player].process_input(readings.make_camera_image())
                if truth := simulation.truth.get(readings.stamp_ns / NS_PER_S):
                    for name, pair in _evaluate_percepts(outputs, frame, truth, field, config.sensors.shake_variances):
                        errors[name].append(pair)
    table = {}
    for name, pairs in sorted(errors.items()):
        (inside, mean_square_m2), (compensated_inside, compensated_mean_square_m2) = np.mean(pairs, axis=0).tolist()
        metrics = {
            "inside": inside,
            "rms_m": mean_square_m2**0.5,
            "compensated_inside": compensated_inside,
            "compensated_rms_m": compensated_mean_square_m2**0.5,
        }
        table[name] = {"percepts": len(pairs)} | {column: round(value, 3) for column, value in metrics.items()}
    return table


def _evaluate_percepts(
    outputs: list[Stamped], frame: RenderedFrame, truth: _TrueObjects, field: Field, jitter_variances: Float64Array
) -> Iterator[tuple[str, tuple[_PerceptError, _PerceptError]]]:
    """Yield each true positive's row name, and its errors with the jitter unknown and with it compensated."""
    true_robot = truth["teammate"][frame.readings.player - 1]
    pose = Pose2(true_robot.x, true_robot.y, true_robot.theta)
    jitter_x_rad, jitter_y_rad, jitter_z_rad = _compute_jitter_rad(frame, pose.heading_rad)
    nominal_mean, jitter_covariance = np.zeros(MEASUREMENT_STATE_SIZE), np.zeros((MEASUREMENT_STATE_SIZE,) * 2)
    nominal_mean[:POSE_SIZE] = pose
    jitter_covariance[_JITTER_STATES, _JITTER_STATES] = jitter_variances
    for category, points, fov, true_positions in _group_percepts(outputs, truth, field):
        tilt = complex(-jitter_y_rad, jitter_x_rad) * cmath.rect(1, -fov[FOV_HEADING])
        true_mean = nominal_mean.copy()
        true_mean[_JITTER_STATES] = tilt.real, tilt.imag, jitter_z_rad
        stated_points = transform_points_to_field(nominal_mean, jitter_covariance, fov, points)
        compensated_points = transform_points_to_field(true_mean, np.zeros_like(jitter_covariance), fov, points)
        for point, stated, compensated in zip(points, stated_points, compensated_points, strict=True):
            position = complex(*compensated[POINT_POSITION])
            if true_positions is None:
                true_position, normal = _project_onto_lines(field, position)
            else:
                true_position, normal = true_positions[np.abs(true_positions - position).argmin()], 0j
            if abs(true_position - position) < _MAX_MATCH_DISTANCE_M:
                range_name = "near" if math.hypot(*point[POINT_POSITION]) < _NEAR_RANGE_M else "far"
                pair = _compute_error(stated, true_position, normal), _compute_error(compensated, true_position, normal)
                yield f"{category} {range_name}", pair


def _compute_jitter_rad(frame: RenderedFrame, heading_rad: float) -> AnyArray:
    """Return the rotation vector, in the robot frame, from the reported camera orientation to the true one."""
    robot_from_true_camera = convert_rpy_to_matrix((0, 0, 0), (0, 0, -heading_rad)) @ frame.field_from_camera
    robot_from_reported_camera = convert_to_matrix(frame.readings.robot_from_camera)
    rotation_vector, _ = cv2.Rodrigues(robot_from_true_camera[:3, :3] @ robot_from_reported_camera[:3, :3].T)
    return rotation_vector.ravel()


def _group_percepts(
    outputs: list[Stamped], truth: _TrueObjects, field: Field
) -> Iterator[tuple[str, Float64Array, Float64Array, AnyArray | None]]:
    """Yield a category, its points, their field of view, and the true positions that they may match (None: lines)."""

    def get_true_positions(*categories: str) -> AnyArray:
        return np.array([complex(item.x, item.y) for category in categories for item in truth[category]])

    for output in outputs:
        if isinstance(output, BallPercepts):
            yield "ball", output.on_ground, output.field_of_view, get_true_positions("ball")
        elif isinstance(output, FieldPercepts):
            yield "line", output.lines, output.field_of_view, None
            yield "robot", output.robots, output.field_of_view, get_true_positions("teammate", "opponent")
            landmark_xs, landmark_ys, landmark_classes = field.landmark_rows.T
            for index, detected_class in enumerate(field.get_landmark_classes(output.landmark_names)):
                positions = (landmark_xs + 1j * landmark_ys)[landmark_classes == detected_class]
                yield "landmark", output.landmarks[index : index + 1], output.field_of_view, positions


def _project_onto_lines(field: Field, position: complex) -> tuple[complex, complex]:
    """Return the point on a field line that is nearest to `position`, and that line's unit normal."""
    starts, ends = (field.strokes @ np.array([1, 1j])).T
    projections = starts + (ends - starts) * ((position - starts) / (ends - starts)).real.clip(0, 1)
    nearest_index = np.abs(projections - position).argmin()
    return projections[nearest_index], 1j * np.sign(ends - starts)[nearest_index]


def _compute_error(point: Float64Array, true_position: complex, normal: complex) -> _PerceptError:
    """Compare a Gaussian point with the truth: along `normal`, or in the plane if `normal` is 0."""
    x, y, var_x, cov_xy, var_y = point
    offset = np.array([x - true_position.real, y - true_position.imag])
    covariance = np.array([[var_x, cov_xy], [cov_xy, var_y]])
    if normal:
        direction = np.array([normal.real, normal.imag])
        squared_m2 = float(offset @ direction) ** 2
        return _PerceptError(squared_m2 < _CHI2_95_1D * float(direction @ covariance @ direction), squared_m2)
    return _PerceptError(float(offset @ np.linalg.solve(covariance, offset)) < _CHI2_95_2D, float(offset @ offset))
