"""Accuracy of `calibrate camera`: on rendered images with a known error, and on real images with labelled lines."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.progress import MetricTable, ProgressCallback
from pitchsense.config.robot import make_config
from pitchsense.geometry.camera_mount import MountCorrection
from pitchsense.geometry.field_model import load_field
from pitchsense.geometry.ground_projection import CameraGeometry
from pitchsense.geometry.pose2 import Pose2
from pitchsense.geometry.transform3 import convert_to_matrix
from pitchsense.io.datasets.posed_images import read_posed_images
from pitchsense.pipeline.stage_registry import StageContext
from pitchsense.tools.calibration.camera_mount.fit import CORRECTION_FIELD_NAMES, MountFit, fit_mount
from pitchsense.tools.calibration.camera_mount.observations import (
    LineObservation,
    collect_line_observations,
    read_line_observation,
)
from pitchsense.tools.simulation.match import START_POSES, MatchState, Player
from pitchsense.tools.simulation.rendering.camera import DEFAULT_CAMERA_MODEL
from pitchsense.tools.simulation.simulator import Simulation, make_camera_transform
from pitchsense.types.sensors import CameraImage, Odometry
from pitchsense.types.stamped import NS_PER_S, Stamped

_Z, _TRANSLATION = 2, 3  # A row and a column of a homogeneous transform.
# The scenarios' values are chosen by hand.
_MAX_ERRORS = np.array([5, 5, 5, 0.05])  # In the order of CORRECTION_FIELD_NAMES: three angles (deg), height (m).
_INJECTED_ERROR = MountCorrection(roll_deg=3, pitch_deg=-4, height_m=0.03)
_MATCH_DURATION_S = 8
_STANDING_POSE_BOUNDS = (-3, -2, -0.6), (1, 2, 0.6)  # Minimum and maximum of x (m), y (m) and heading (rad).
_SCAN_FRAME_COUNT, _SCAN_RATE_HZ, _MAX_PAN_RAD = 80, 10, 1.2


def measure_rendered_mount_errors(seeds: range, report_progress: ProgressCallback) -> MetricTable:
    """Return the residual errors after calibrating mounts with random errors, for a standing and a playing robot.

    `tilt_deg` is the angle between the true vertical and the calibrated one.
    """
    residuals: defaultdict[str, list[float]] = defaultdict(list)
    for index, seed in enumerate(seeds):
        report_progress("rendering and fitting", index / len(seeds))
        rng, simulation = np.random.default_rng(seed), Simulation(_MATCH_DURATION_S, seed, is_calibrated=True)
        context, pose = StageContext(simulation.config, simulation.field), Pose2(*rng.uniform(*_STANDING_POSE_BOUNDS))
        for case, inputs, heading_rad in (
            ("standing", simulate_head_scan(simulation, pose, _SCAN_FRAME_COUNT, rng), pose.heading_rad),
            ("playing", _simulate_play(simulation, 1 + seed % len(START_POSES)), None),
        ):
            error_values = rng.uniform(-_MAX_ERRORS, _MAX_ERRORS).tolist()
            error = MountCorrection(**dict(zip(CORRECTION_FIELD_NAMES, error_values, strict=True)))
            true_observations = collect_line_observations(inputs, context)["camera"]
            observations = _inject_mount_error(true_observations, error)
            fit = fit_mount(observations, context.field, MountCorrection(), heading_rad)
            for name, residual in _compute_residuals(fit, error, true_observations[0], observations[0]):
                residuals[f"{case} {name}"].append(residual)
    return {
        name: {
            "runs": len(seeds),
            "determined": len(values),
            "rms": round(math.sqrt(np.mean(np.square(values))), 3),
            "worst": round(max(values), 3),
        }
        for name, values in sorted(residuals.items())
    }


def simulate_head_scan(
    simulation: Simulation, pose: Pose2, frame_count: int, rng: np.random.Generator
) -> Iterator[Stamped]:
    """Yield the odometry and images of a robot that stands alone on the field and pans its camera, with jitter."""
    viewer = Player(1, 1, complex(pose.x_m, pose.y_m), pose.heading_rad)
    state = MatchState(0.0, [viewer], 1 + 1j, np.eye(3))
    scene = simulation.scene_builder.build_scene(state, viewer)
    for step, pan_rad in enumerate(np.linspace(-_MAX_PAN_RAD, _MAX_PAN_RAD, frame_count), _SCAN_RATE_HZ):
        field_from_camera = convert_to_matrix(make_camera_transform(pose.x_m, pose.y_m, pose.heading_rad + pan_rad))
        jitter_rotation, _ = cv2.Rodrigues(rng.normal(0, simulation.config.sensors.shake_tilt_sd_rad, 3))
        field_from_camera[:3, :3] @= jitter_rotation
        pixels = simulation.renderer.render_image(field_from_camera, scene, 0.5)
        geometry = CameraGeometry(DEFAULT_CAMERA_MODEL, convert_to_matrix(make_camera_transform(0, 0, pan_rad)))
        stamp_ns = step * NS_PER_S // _SCAN_RATE_HZ
        yield Odometry(stamp_ns, Pose2())
        yield CameraImage(stamp_ns, "camera", pixels, geometry)


def _simulate_play(simulation: Simulation, player: int) -> Iterator[Stamped]:
    for [frame] in simulation.render_steps([player]):
        yield Odometry(frame.readings.stamp_ns, frame.readings.odom_from_robot)
        yield frame.readings.make_camera_image()


def apply_mount_error(robot_from_camera: Float64Array, error: MountCorrection) -> Float64Array:
    """Return the transform that becomes `robot_from_camera` when it is corrected by `error`."""
    lowered = robot_from_camera.copy()
    lowered[_Z, _TRANSLATION] -= error.height_m
    return lowered @ np.linalg.inv(error.model_copy(update={"height_m": 0.0}).correct_transform(np.eye(4)))


def _inject_mount_error(observations: Sequence[LineObservation], error: MountCorrection) -> list[LineObservation]:
    def convert_geometry(geometry: CameraGeometry) -> CameraGeometry:
        return CameraGeometry(geometry.intrinsics, apply_mount_error(geometry.robot_from_camera, error))

    return [replace(observation, geometry=convert_geometry(observation.geometry)) for observation in observations]


def _compute_residuals(
    fit: MountFit, error: MountCorrection, true_observation: LineObservation, observation: LineObservation
) -> Iterator[tuple[str, float]]:
    """Yield the name and absolute error of the tilt, and of each component that the fit determined."""
    calibrated_up = fit.correction.correct_transform(observation.geometry.robot_from_camera)[_Z, :_TRANSLATION]
    true_up = true_observation.geometry.robot_from_camera[_Z, :_TRANSLATION]
    yield "tilt_deg", math.degrees(math.acos(min(float(calibrated_up @ true_up), 1)))
    for name in fit.standard_deviations:
        residual = abs(getattr(fit.correction, name) - getattr(error, name))
        if name == "height_m":
            yield "height_mm", 1000 * residual
        elif "yaw_deg" in fit.standard_deviations:  # Otherwise roll and pitch also absorb the tilt due to yaw.
            yield name, residual


def measure_labelled_line_skew(dataset: Path) -> MetricTable:
    """Return how far pairs of labelled lines are from parallel or perpendicular (deg), before and after calibration.

    Each camera is calibrated as recorded and with an injected error. The fit uses detected pixels only, not the labels,
    and each half of the images is evaluated with the correction that was fitted to the other half.
    """
    config = make_config({"platform": "nao"})
    context, table = StageContext(config, load_field(config.game.field)), {}
    for camera, images in read_posed_images(dataset).items():
        recorded_observations = [read_line_observation(image, context) for image in images]
        for case, error in (("as recorded", MountCorrection()), ("with injected error", _INJECTED_ERROR)):
            observations = _inject_mount_error(recorded_observations, error)
            skews_deg: dict[str, list[float]] = {"before": [], "after": []}
            for half in (0, 1):
                correction = fit_mount(observations[1 - half :: 2], context.field, MountCorrection()).correction
                for image, observation in zip(images[half::2], observations[half::2], strict=True):
                    skews_deg["before"] += _compute_skews_deg(image.lines_px, observation.geometry, MountCorrection())
                    skews_deg["after"] += _compute_skews_deg(image.lines_px, observation.geometry, correction)
            table[f"{camera} {case}"] = {"frames": float(len(images))} | {
                f"{statistic} {stage}": round(float(compute_statistic(values)), 2)
                for statistic, compute_statistic in (("median", np.median), ("mean", np.mean))
                for stage, values in skews_deg.items()
            }
    return table


def _compute_skews_deg(
    lines_px: Float64Array, reported_geometry: CameraGeometry, correction: MountCorrection
) -> Iterator[float]:
    """Yield, for each pair of lines on the ground, the difference of their angle from a multiple of 90 degrees."""
    robot_from_camera = correction.correct_transform(reported_geometry.robot_from_camera)
    geometry = CameraGeometry(reported_geometry.intrinsics, robot_from_camera)
    plane_normals = [np.cross(*geometry.compute_rays(endpoints)) for endpoints in lines_px]
    for first_deg, second_deg in combinations((math.degrees(math.atan2(y, x)) for x, y, _ in plane_normals), 2):
        yield abs(math.remainder(first_deg - second_deg, 90))
