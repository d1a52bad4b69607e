"""Injects one fault at a time into a robot's messages, and classifies what `doctor` reports."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from pitchsense.common.progress import MetricTable, ProgressCallback
from pitchsense.config.robot import FrameIds, make_config, read_parameters
from pitchsense.conversions.messages import TFMessage
from pitchsense.geometry.camera_mount import compute_optical_rotation
from pitchsense.geometry.field_model import load_field
from pitchsense.geometry.pose2 import Pose2
from pitchsense.geometry.transform3 import Transform3, convert_to_matrix
from pitchsense.pipeline.stage_registry import StageContext
from pitchsense.ros import encode
from pitchsense.tools.calibration.camera_mount.observations import interpolate_odometry
from pitchsense.tools.diagnostics.bag_snapshot import read_bag_snapshot
from pitchsense.tools.diagnostics.checks import CHECKS, run_checks
from pitchsense.tools.diagnostics.context import UNDECIDED_TEXT, DiagnosticContext, Finding
from pitchsense.tools.diagnostics.league_presets import LEAGUES
from pitchsense.tools.diagnostics.stream_check import compute_rate_hz
from pitchsense.tools.diagnostics.topic_snapshot import TopicSnapshot
from pitchsense.tools.simulation.match import RobotCommand
from pitchsense.tools.simulation.simulator import Simulation
from pitchsense.types.sensors import SensorReadings

type ReadingsEdit = Callable[[Sequence[SensorReadings]], Sequence[SensorReadings]]

CLIP_DURATION_S = 6  # The default of `doctor --seconds`.
SIMULATED_PARAMETERS = LEAGUES["hsl-small"].parameters | {"game.field": "hsl-s"}
_OUTCOMES = "correct", "undecided", "unchecked", "missed", "false_finding"
_SENSOR_CHECKS = [check for check in CHECKS if check.name not in ("teammates", "processor")]


class Clip(NamedTuple):
    readings: Sequence[SensorReadings]
    parameters: Mapping[str, Any]


class Fault(NamedTuple):
    check_name: str = ""  # Of the check that should report it. Empty for a sound robot.
    expected_text: str = ""
    edit_readings: ReadingsEdit = list
    parameters: Mapping[str, Any] = {}
    transform_stride: int = 1  # Only every n-th transform is published.
    image_stride: int = 1


def _edit_each(edit: Callable[[SensorReadings], dict[str, Any]]) -> ReadingsEdit:
    return lambda readings: [replace(each, **edit(each)) for each in readings]


def _edit_odometry(edit: Callable[[float, float, float], tuple[float, float, float]]) -> ReadingsEdit:
    return _edit_each(lambda each: {"odom_from_robot": Pose2(*edit(*each.odom_from_robot))})


def _freeze_attribute(name: str) -> ReadingsEdit:
    return lambda readings: [replace(each, **{name: getattr(readings[0], name)}) for each in readings]


def _convert_to_transform(matrix: Any) -> Transform3:
    return (*matrix[:3, 3].tolist(), *Rotation.from_matrix(matrix[:3, :3]).as_quat().tolist())


def _edit_mount(rpy_deg: tuple[float, float, float] = (0, 0, 0), height_scale: float = 1.0) -> ReadingsEdit:
    def edit_transform(readings: SensorReadings) -> dict[str, Any]:
        matrix = convert_to_matrix(readings.robot_from_camera) @ compute_optical_rotation(np.radians(rpy_deg))
        matrix[2, 3] *= height_scale  # The translation's z.
        return {"robot_from_camera": _convert_to_transform(matrix)}

    return _edit_each(edit_transform)


def _scale_robot(scale: float) -> ReadingsEdit:
    """Scale the camera's height and odometry, which is equivalent to a real field of `scale` times the size."""
    scale_odometry = _edit_odometry(lambda x, y, heading: (scale * x, scale * y, heading))
    return lambda readings: scale_odometry(_edit_mount(height_scale=scale)(readings))


def _delay_images(readings: Sequence[SensorReadings]) -> list[SensorReadings]:
    """Delay the images, and not the transforms or odometry, by five frames."""
    return [replace(each, image=earlier.image) for earlier, each in zip(readings, readings[5:], strict=False)]


def _halve_focal_length(readings: Sequence[SensorReadings]) -> list[SensorReadings]:
    intrinsics = readings[0].intrinsics
    intrinsics = replace(intrinsics, camera_matrix=intrinsics.camera_matrix @ np.diag([0.5, 0.5, 1]))
    return [replace(each, intrinsics=intrinsics) for each in readings]


_ROTATE_IMAGES = _edit_each(lambda each: {"image": np.ascontiguousarray(each.image[::-1, ::-1])})
FAULTS = {
    "sound": Fault(),
    "sound, half the frame rate": Fault(image_stride=2),
    "low frame rate": Fault("frame rate", "below the minimum", image_stride=5),
    "frozen camera": Fault("frame rate", "is frozen", _freeze_attribute("image")),
    "slow transform": Fault("transforms", "eye", transform_stride=10),
    "transform at 2.5 Hz": Fault("transforms", "eye", transform_stride=4),
    "frozen head transform": Fault("odometry", "neither its transform nor", _freeze_attribute("robot_from_camera")),
    "upside-down transform": Fault("transforms", "upside down", _edit_mount((180, 0, 0))),
    "upside-down images": Fault("camera pose", "upside down", _ROTATE_IMAGES),
    "late images": Fault("odometry", "than their stamps", _delay_images),
    "wrong field, same size": Fault("field", "game.field", parameters={"game.field": "spl"}),
    "wrong field, larger": Fault("field", "game.field", parameters={"game.field": "hsl-m"}),
    "wrong field, 0.6 times the size": Fault("field", "game.field", _scale_robot(0.6)),
    "base raised by 15%": Fault("camera pose", "height", _edit_mount(height_scale=0.85)),
    "base raised by 55%": Fault("camera pose", "height", _edit_mount(height_scale=0.45)),
    "pitch off by 5 degrees": Fault("camera pose", "pitch", _edit_mount((0, 5, 0))),
    "pitch off by 12 degrees": Fault("camera pose", "pitch", _edit_mount((0, 12, 0))),
    "half the focal length": Fault("camera pose", "focal length", _halve_focal_length),
    "frozen odometry": Fault("odometry", "frozen", _freeze_attribute("odom_from_robot")),
    "odometry in millimetres": Fault("odometry", "units", _edit_odometry(lambda x, y, a: (1000 * x, 1000 * y, a))),
    "odometry in feet": Fault("odometry", "odometry's", _edit_odometry(lambda x, y, a: (3.28 * x, 3.28 * y, a))),
    "odometry in degrees": Fault("odometry", "rotation", _edit_odometry(lambda x, y, a: (x, y, math.degrees(a)))),
    "odometry reversed": Fault("odometry", "translation is the opposite", _edit_odometry(lambda x, y, a: (-x, -y, a))),
    "odometry with y right": Fault("odometry", "rotation is the opposite", _edit_odometry(lambda x, y, a: (x, -y, -a))),
    "odometry with x and y turned": Fault("odometry", "degrees off", _edit_odometry(lambda x, y, a: (-y, x, a))),
}


def diagnose_clip(clip: Clip, fault: Fault) -> dict[str, list[Finding]]:
    """Return the findings of each check of the sensors, for `clip` with `fault`."""
    snapshot = TopicSnapshot("clip", is_live=True)
    for index, readings in enumerate(fault.edit_readings(clip.readings)):
        stamp_ns = readings.stamp_ns
        messages = {"/odom": encode.encode_odometry(stamp_ns, readings.odom_from_robot, FrameIds())}
        if index % fault.transform_stride == 0:
            link = encode.encode_transform(stamp_ns, FrameIds().base, "eye", readings.robot_from_camera)
            messages["/tf"] = TFMessage(transforms=[link])
        if index % fault.image_stride == 0:
            messages["/camera/camera_info"] = encode.encode_camera_info(
                stamp_ns, "eye", readings.image, readings.intrinsics
            )
            messages["/camera/image_raw"] = encode.encode_image(stamp_ns, "eye", readings.image)
        for topic, message in messages.items():
            snapshot.types[topic] = type(message).__name__
            snapshot.add_message(topic, stamp_ns, message)
    config = make_config({**clip.parameters, **fault.parameters})
    context = DiagnosticContext(snapshot, StageContext(config, load_field(config.game.field)), "/")
    return dict(run_checks(context, _SENSOR_CHECKS))


def classify_findings(findings: Mapping[str, list[Finding]], fault: Fault) -> str:
    """Return one of _OUTCOMES. An `undecided` finding names several causes. With `missed`, the check passed."""
    problems = [finding.problem for each in findings.values() for finding in each if finding.is_fault]
    if not fault.check_name:
        return "false_finding" if problems else "correct"
    if len(problems) == 1 and UNDECIDED_TEXT in problems[0]:
        return "undecided"
    if problems:
        return "correct" if len(problems) == 1 and fault.expected_text in problems[0] else "false_finding"
    return "unchecked" if any(not finding.fix for finding in findings[fault.check_name]) else "missed"


def iter_simulated_clips(
    seeds: Sequence[int], is_standing: bool = False, duration_s: float = CLIP_DURATION_S
) -> Iterator[Clip]:
    """Yield a clip of one robot of each match. It has the simulator's latency, mount error and drift."""
    for seed in seeds:
        simulation, player = Simulation(duration_s, seed), seed % 3 + 1
        if is_standing:
            simulation.control.commands[player] = RobotCommand((0j, 0.0))
        yield Clip([frame.readings for [frame] in simulation.render_steps([player])], SIMULATED_PARAMETERS)


def iter_recorded_clips(directory: Path, clip_count: int, duration_s: float = CLIP_DURATION_S) -> Iterator[Clip]:
    """Yield `clip_count` evenly spaced clips of the recording in `directory`, which has bag/ and params.yaml."""
    parameters = read_parameters(directory / "params.yaml")
    config = make_config(parameters)
    snapshot = read_bag_snapshot(directory / "bag", math.inf)
    context = DiagnosticContext(snapshot, StageContext(config, load_field(config.game.field)), "/")
    readings = [
        SensorReadings(
            image.stamp_ns, 1, image.image, geometry.intrinsics, _convert_to_transform(geometry.robot_from_camera), pose
        )
        for image in context.list_images(context.feeds[0].frame_id)
        if (geometry := image.geometry) and (pose := interpolate_odometry(context.odometry, image.stamp_ns))
    ]
    # The camera's pose becomes a transform, and the initial pose holds only for the first clip.
    parameters = {name: value for name, value in parameters.items() if name.startswith("game.")}
    image_count = min(round(duration_s * compute_rate_hz([each.stamp_ns for each in readings])), len(readings))
    for start_index in np.linspace(0, len(readings) - image_count, clip_count).astype(int):
        yield Clip(readings[start_index : start_index + image_count], parameters)


def measure_doctor_outcomes(
    clips: Sequence[Clip], fault_names: Sequence[str], report_progress: ProgressCallback
) -> MetricTable:
    """Count the outcomes of each fault. A fault that leaves a clip's camera pose unchanged is no fault of that clip."""
    table: MetricTable = {}
    for index, name in enumerate(fault_names):
        counts, fault = Counter[str](), FAULTS[name]
        for clip in clips:
            counts[classify_findings(diagnose_clip(clip, fault), select_expectation(clip, name))] += 1
        table[name] = {outcome: counts[outcome] for outcome in _OUTCOMES}
        report_progress("diagnosing", (index + 1) / len(fault_names))
    return table


def select_expectation(clip: Clip, fault_name: str) -> Fault:
    """A slow or frozen transform of a fixed camera is sound."""
    is_fixed = len({each.robot_from_camera for each in clip.readings}) == 1
    fault = FAULTS[fault_name]
    return Fault() if is_fixed and (fault.transform_stride > 1 or fault_name == "frozen head transform") else fault
