"""Calibrates the mounts of one robot's cameras from a bag or a dataset, for `calibrate camera`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pitchsense.common.array_types import AnyArray
from pitchsense.common.errors import InputError
from pitchsense.common.progress import ProgressCallback
from pitchsense.config.cameras import CAMERA_SECTIONS
from pitchsense.config.robot import make_config, read_parameters
from pitchsense.geometry.field_model import load_field
from pitchsense.io.bags.recording import BagRecording
from pitchsense.io.bags.topic_discovery import BagOptions
from pitchsense.io.datasets.posed_images import read_posed_images
from pitchsense.io.loader import open_recording
from pitchsense.pipeline.stage_registry import StageContext
from pitchsense.tools.calibration.camera_mount.fit import CORRECTION_FIELD_NAMES, MountFit, fit_mount
from pitchsense.tools.calibration.camera_mount.observations import (
    MAX_OBSERVATION_COUNT,
    LineObservation,
    collect_line_observations,
    read_line_observation,
    subsample_evenly,
)
from pitchsense.tools.calibration.camera_mount.visualization import draw_mount_fit

# By a camera's parameter section: its observations, or the reason why it has none.
type ObservationsBySection = dict[str, list[LineObservation] | str]


class CalibrationInput(NamedTuple):
    path: Path
    namespace: str  # To which the result applies. Empty: every namespace.
    parameters: dict[str, Any]
    observations: ObservationsBySection
    dropped_counts: Mapping[str, int]


class CalibratedCamera(NamedTuple):
    name: str
    image_count: int
    fit: MountFit
    fit_image: AnyArray


class CameraCalibration(NamedTuple):
    parameters: dict[str, Any]  # The input's parameters, with the fitted corrections.
    cameras: dict[str, CalibratedCamera]  # By parameter section.
    failures: list[str]  # A message for each camera that could not be calibrated.


def read_calibration_input(path: Path, parameter_file: Path | None, namespace: str | None) -> CalibrationInput:
    """Detect the field lines in the images of a dataset or, for the robot in `namespace`, of a bag."""
    read_input = _read_dataset if (path / "labels.json").exists() else _read_bag
    return read_input(path, parameter_file, namespace)


def calibrate_cameras(
    calibration_input: CalibrationInput, heading_rad: float | None, report_progress: ProgressCallback
) -> CameraCalibration:
    """Fit each camera's mount. Raises InputError if no camera can be calibrated."""
    parameters = dict(calibration_input.parameters)
    config = make_config(parameters, calibration_input.path)
    field = load_field(config.game.field)
    cameras, failure_causes = {}, []
    for number, (section, observations) in enumerate(calibration_input.observations.items(), 1):
        camera = config.camera.by_section[section]
        report_progress(f"fitting {camera.name}", number / (len(calibration_input.observations) + 1))
        if isinstance(observations, str):
            failure_causes.append((camera.name, observations))
            continue
        try:
            fit = fit_mount(observations, field, camera.correction, heading_rad)
        except ValueError as error:
            failure_causes.append((camera.name, str(error)))
            continue
        cameras[section] = CalibratedCamera(
            camera.name, len(observations), fit, draw_mount_fit(fit, observations, field)
        )
        for name in fit.standard_deviations:
            parameters[f"{section}.correction.{name}"] = getattr(fit.correction, name)
    failures = [f"{name} cannot be calibrated: {cause}" for name, cause in failure_causes]
    if not cameras:
        raise InputError(calibration_input.path, "; ".join(failures))
    return CameraCalibration(parameters, cameras, failures)


def _read_bag(path: Path, parameter_file: Path | None, requested_namespace: str | None) -> CalibrationInput:
    recording = open_recording(path, parameter_file).recording
    if not isinstance(recording, BagRecording):
        raise InputError(path, "is an episode, which has no images: pass a bag")
    correction_suffixes = tuple(f"correction.{name}" for name in CORRECTION_FIELD_NAMES)

    def get_uncorrected_parameters(namespace: str) -> dict[str, Any]:
        parameters = recording.get_parameters(namespace)
        return {name: 0.0 if name.endswith(correction_suffixes) else value for name, value in parameters.items()}

    bag = BagRecording(recording.path, get_uncorrected_parameters, BagOptions(use_images=True))
    namespaces = {player: stream.name for player, stream in bag.robot_streams.items()}
    matching_players = [
        player
        for player, namespace in namespaces.items()
        if requested_namespace is None or namespace.removeprefix("/") == requested_namespace.strip("/")
    ]
    if len(matching_players) != 1:
        raise InputError(path, f"choose one of its robots with --robot: {' '.join(namespaces.values())}")
    [selected_player] = matching_players
    context, namespace = bag.get_context(selected_player), namespaces[selected_player]
    inputs = (value for player, value in bag.read_inputs() if player == selected_player)
    observations_by_frame_id = collect_line_observations(inputs, context)
    feeds = bag.robot_streams[selected_player].feeds
    observations: ObservationsBySection = {
        section: observations_by_frame_id.get(feed.frame_id) or feed.warning or f"no usable image on {feed.topic}"
        for section, feed in zip(context.config.camera.by_section, feeds, strict=True)
    }
    return CalibrationInput(
        path,
        namespace if len(namespaces) > 1 else "",
        recording.get_parameters(namespace),
        observations,
        bag.dropped if observations_by_frame_id else {},  # Without any observation, the error gives the cause.
    )


def _read_dataset(path: Path, parameter_file: Path | None, requested_namespace: str | None) -> CalibrationInput:
    """The dataset's cameras become the sections `camera`, `camera.second` and so on, in order of first appearance."""
    namespace = f"/{requested_namespace.strip('/')}" if requested_namespace else ""
    parameters = read_parameters(parameter_file, namespace) if parameter_file else {}
    images_by_camera = read_posed_images(path)
    if len(images_by_camera) > len(CAMERA_SECTIONS):
        raise InputError(path, f"has more than {len(CAMERA_SECTIONS)} cameras: {', '.join(images_by_camera)}")
    config = make_config(parameters, path)
    context = StageContext(config, load_field(config.game.field))
    observations: ObservationsBySection = {}
    for section, (camera_name, images) in zip(CAMERA_SECTIONS, images_by_camera.items(), strict=False):
        if len(images_by_camera) > 1:
            parameters.setdefault(f"{section}.name", camera_name.lower())
        indices = subsample_evenly(np.arange(len(images)), MAX_OBSERVATION_COUNT)
        observations[section] = [read_line_observation(images[index], context) for index in indices]
    return CalibrationInput(path, namespace, parameters, observations, {})
