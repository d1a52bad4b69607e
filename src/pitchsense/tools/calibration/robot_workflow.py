"""Replays one robot's localizer and converts its online calibration estimates to parameters, for `calibrate robot`."""

from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from pitchsense.common.array_types import Float64Array
from pitchsense.common.errors import InputError
from pitchsense.io.episodes.reader import Episode
from pitchsense.io.loader import open_recording
from pitchsense.pipeline.graph import StageGraph
from pitchsense.tools.calibration.self_calibration import compute_calibrated_values
from pitchsense.types.estimates import PoseBelief, PoseState
from pitchsense.types.sensors import CameraImage

_STAGES = ("field_detector", "kalman_localizer", "particle_localizer")
_MIN_IMAGE_COUNT = 50  # Images that a camera must deliver while the robot is localized. Chosen by hand.


def calibrate_robot(
    path: Path, parameter_file: Path | None, requested_player: int | None, log_warning: Callable[[str], None]
) -> Mapping[str, Any]:
    """Return the calibrated parameter values by name. `requested_player` may be None if there is only one robot."""
    recording = open_recording(path, parameter_file).recording
    stages = [name for name in _STAGES if name in recording.stages]
    graph, selected_player = None, requested_player
    robot_from_cameras: dict[str, Float64Array] = {}  # By frame id.
    image_counts = Counter[str]()
    for player, value in recording.read_inputs():
        selected_player = selected_player or player
        if player != selected_player:
            if requested_player is None:
                raise InputError(path, f"has the robots {selected_player} and {player}: choose one with --player")
            continue
        graph = graph or StageGraph(stages, recording.get_context(selected_player), seed=0)
        if isinstance(value, CameraImage) and value.geometry:
            robot_from_cameras[value.camera] = value.geometry.robot_from_camera
        for output in graph.process_input(value):
            if isinstance(output, PoseBelief) and output.is_localized and output.state != PoseState.LOST:
                image_counts[output.camera] += 1
    if not (graph and selected_player):
        raise InputError(path, f"has no robot {requested_player}")

    config = recording.get_context(selected_player).config
    estimates, faults = graph.get_diagnostics()
    frame_ids = [frame_id for frame_id, count in image_counts.items() if frame_id and count >= _MIN_IMAGE_COUNT]
    if not frame_ids or "field_size_mismatch" in faults:
        cause = f"robot {selected_player} is localized in fewer than {_MIN_IMAGE_COUNT} images"
        raise InputError(path, "; ".join(faults.values()) or cause)

    sections_by_frame_id: dict[str, str] = {}
    if not isinstance(recording, Episode):  # A driver's frame ids may differ from those in the parameters.
        feeds = recording.robot_streams[selected_player].feeds
        sections_by_frame_id = dict(zip((feed.frame_id for feed in feeds), config.camera.by_section, strict=False))
    cameras = {}
    for frame_id in frame_ids:
        if section := sections_by_frame_id.get(frame_id) or config.camera.find_section(frame_id):
            cameras[frame_id] = section, robot_from_cameras.get(frame_id)
        else:
            log_warning(f"{frame_id} is not calibrated: no camera in the parameters has that frame_id")
    if not robot_from_cameras:
        log_warning("the camera mounts are not calibrated: that requires a bag with images")
    return compute_calibrated_values(config, estimates, cameras)
