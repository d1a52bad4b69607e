"""Saves the Kalman localizer's calibration and last pose. A respawn restores both, a new start the calibration."""

import hashlib
import os
import threading
import time
from contextlib import suppress
from pathlib import Path

import pydantic

from pitchsense.common.atomic_write import write_file_atomically
from pitchsense.common.errors import InputError
from pitchsense.localization.kalman_localizer import KalmanLocalizer
from pitchsense.pipeline.graph import StageGraph
from pitchsense.pipeline.stage_registry import StageContext
from pitchsense.ros.diagnostics import DiagnosticsPublisher
from pitchsense.ros.node import Node
from pitchsense.ros.recorder import get_robot_directory
from pitchsense.types.checkpoint import LocalizerCheckpoint

_WRITE_PERIOD_S = 0.5
_JOIN_TIMEOUT_S = 3.0
_MAX_RESUME_AGE_S = 60.0  # After a longer interruption the robot may be anywhere. Chosen by hand.
_START_TIME_INDEX = 19  # In /proc/PID/stat, counted from the field after the command name.
_FORMAT_VERSION = "2"  # A file of another version, which may name the cameras differently, is ignored.
_CAMERA_GEOMETRY_FIELDS = {"frame_id", "mount_xyz_m", "mount_rpy_deg", "correction", "latency_s", "transform_latency_s"}


class _CheckpointFile(LocalizerCheckpoint, frozen=True):
    parameters_digest: str  # The calibration estimates are relative to these parameters, and invalid if they change.
    written_at_s: float  # On the system clock.
    launch_id: str
    start_pose: tuple[float, float, float] | None  # kalman_localizer.initial_pose. A new value means a new start.
    is_closed: bool  # Whether the node shut down normally.


class CheckpointStore:
    def __init__(self, node: Node, context: StageContext, graph: StageGraph, diagnostics: DiagnosticsPublisher) -> None:
        """Restore the localizer in `graph`, then write its checkpoint from a thread until `close` is called."""
        self._graph, self._parameters_digest = graph, _compute_parameters_digest(context)
        self._launch_id = _read_launch_id()
        self._initial_pose = context.config.kalman_localizer.initial_pose
        is_simulated = node.use_sim_time
        file_name = ".localizer_simulated.json" if is_simulated else ".localizer.json"  # Hidden among the recordings.
        self._path = get_robot_directory(node, context.config) / file_name
        if stored := _read_checkpoint(self._path, self._parameters_digest):
            self._restore_localizer(stored, is_simulated)
        self._latest_checkpoint: LocalizerCheckpoint | None = None
        self._warning, self._close_requested = "", threading.Event()
        diagnostics.add_warning_source(lambda: self._warning)
        node.create_timer(_WRITE_PERIOD_S, diagnostics.catch_errors(self._collect_checkpoint))
        self._thread = threading.Thread(target=diagnostics.catch_errors(self._write_until_closed), daemon=True)
        self._thread.start()

    @property
    def _localizer(self) -> KalmanLocalizer:
        return self._graph.get_stage(KalmanLocalizer)

    def close(self) -> None:
        self._collect_checkpoint()
        self._close_requested.set()
        self._thread.join(_JOIN_TIMEOUT_S)

    def _restore_localizer(self, stored: _CheckpointFile, is_simulated: bool) -> None:
        is_recent = 0 <= time.time() - stored.written_at_s < _MAX_RESUME_AGE_S
        # A launcher also respawns a node that shut down normally, if only that node was stopped.
        was_interrupted = stored.launch_id == self._launch_id or not stored.is_closed
        is_respawn = is_recent and was_interrupted and stored.start_pose == self._initial_pose
        should_resume = is_respawn or (is_recent and not self._initial_pose)  # The last pose is then the best prior.
        if is_respawn or not is_simulated:  # A new simulation has new robots, with other calibration errors.
            with suppress(ValueError):  # The file's array sizes do not match its cameras.
                self._localizer.restore_checkpoint(stored, should_resume)

    def _collect_checkpoint(self) -> None:
        with suppress(pydantic.ValidationError):  # Estimates that are out of range are not saved.
            self._latest_checkpoint = self._localizer.make_checkpoint()

    def _write_until_closed(self) -> None:
        is_closed, last_written = False, None
        while not is_closed:
            is_closed = self._close_requested.wait(_WRITE_PERIOD_S)
            if (checkpoint := self._latest_checkpoint) and (is_closed or checkpoint != last_written):
                content = _CheckpointFile(
                    **dict(checkpoint),
                    parameters_digest=self._parameters_digest,
                    written_at_s=time.time(),
                    launch_id=self._launch_id,
                    start_pose=self._initial_pose,
                    is_closed=is_closed,
                )
                try:
                    with write_file_atomically(self._path) as path:
                        path.write_text(content.model_dump_json(), "utf-8")
                    last_written, self._warning = checkpoint, ""
                except (OSError, InputError) as error:
                    self._warning = f"the localizer's checkpoint cannot be written: {error}"


def _read_checkpoint(path: Path, parameters_digest: str) -> _CheckpointFile | None:
    """Return None if the file is missing, corrupt or for other parameters. Calibration then starts from its prior."""
    with suppress(OSError, pydantic.ValidationError):
        stored = _CheckpointFile.model_validate_json(path.read_bytes())
        return stored if stored.parameters_digest == parameters_digest else None
    return None


def _read_launch_id() -> str:
    """Return the parent's process id and start time. The id alone repeats when a container is restarted."""
    _, _, stat_after_name = Path(f"/proc/{os.getppid() or 'self'}/stat").read_bytes().rpartition(b")")
    return f"{os.getppid()}:{int(stat_after_name.split()[_START_TIME_INDEX])}"


def _compute_parameters_digest(context: StageContext) -> str:
    config = context.config
    parts = [_FORMAT_VERSION]
    parts += [model.model_dump_json() for model in (config.sensors, config.odometry, context.field)]
    parts += [camera.model_dump_json(include=_CAMERA_GEOMETRY_FIELDS) for camera in config.camera.by_section.values()]
    return hashlib.sha256("".join(parts).encode()).hexdigest()
