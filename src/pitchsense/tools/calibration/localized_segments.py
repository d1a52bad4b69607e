"""Segments of a recording in which one robot stayed localized, kept so that other sensor models can be run on them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.geometry.field_of_view import FOV_HEIGHT
from pitchsense.geometry.gaussian2d import POINT_POSITION, POINT_SIZE
from pitchsense.geometry.pose2 import Pose2
from pitchsense.geometry.sensor_noise import SensorModel
from pitchsense.io.loader import LoadedRecording
from pitchsense.pipeline.graph import StageGraph
from pitchsense.pipeline.stage_registry import StageContext
from pitchsense.types.estimates import PoseBelief, PoseState
from pitchsense.types.percepts import FieldPercepts
from pitchsense.types.sensors import Odometry
from pitchsense.types.stamped import NS_PER_S

_STAGES = ("field_detector", "kalman_localizer", "particle_localizer")
_MIN_DURATION_S, _MAX_DURATION_S = 5, 80  # Chosen by hand.


class ModelFreePercepts:
    """One image's field percepts, with the sensor model's contribution to their covariances removed."""

    def __init__(self, percepts: FieldPercepts, sensors: SensorModel) -> None:
        self._percepts, self.stamp_ns = percepts, percepts.stamp_ns
        points = np.concatenate((percepts.lines, percepts.landmarks, percepts.segments.reshape(-1, POINT_SIZE)))
        self.uses_ground_projection = bool(percepts.field_of_view[FOV_HEIGHT] > 0)
        self._positions_m = points[:, POINT_POSITION]
        self._detector_terms = points - sensors.make_points(self._positions_m, percepts.field_of_view)

    def apply_sensor_model(self, sensors: SensorModel) -> FieldPercepts:
        percepts = self._percepts
        points: Float64Array = sensors.make_points(self._positions_m, percepts.field_of_view) + self._detector_terms
        landmarks_start, segments_start = len(percepts.lines), len(percepts.lines) + len(percepts.landmarks)
        return replace(
            percepts,
            lines=points[:landmarks_start],
            landmarks=points[landmarks_start:segments_start],
            segments=points[segments_start:].reshape(-1, 2 * POINT_SIZE),
        )


@dataclass
class LocalizedSegment:
    context: StageContext
    initial_pose: Pose2
    inputs: list[Odometry | ModelFreePercepts]
    true_poses_by_ms: dict[int, Pose2]

    @property
    def uses_ground_projection(self) -> bool:
        return any(isinstance(value, ModelFreePercepts) and value.uses_ground_projection for value in self.inputs)

    @property
    def duration_s(self) -> float:
        return (self.inputs[-1].stamp_ns - self.inputs[0].stamp_ns) / NS_PER_S if self.inputs else 0.0


def extract_localized_segments(loaded: LoadedRecording) -> Iterator[LocalizedSegment]:
    """Localize each robot on its own, with the recording's parameters, and yield the segments that are long enough.

    A segment ends when the robot is lost or its pose is reset. `loaded` must have been opened with NO_RANGE_CORRECTION.
    """
    recording, true_poses = loaded.recording, _collect_true_poses(loaded)
    graphs: dict[int, StageGraph] = {}
    open_segments: dict[int, tuple[int, LocalizedSegment]] = {}  # By player, with the pose epoch at its start.
    for player, value in recording.read_inputs():
        context = recording.get_context(player)
        if player not in graphs:
            graphs[player] = StageGraph([name for name in _STAGES if name in recording.stages], context, seed=0)
        for result in (value, *graphs[player].process_input(value)):
            pose_epoch, segment = open_segments.get(player, (0, None))
            if segment and isinstance(result, Odometry):
                segment.inputs.append(result)
            elif segment and isinstance(result, FieldPercepts):
                segment.inputs.append(ModelFreePercepts(result, context.config.sensors))
            elif segment and isinstance(result, PoseBelief):
                if not (
                    result.is_localized and result.pose_epoch == pose_epoch and segment.duration_s < _MAX_DURATION_S
                ):
                    del open_segments[player]
                    if segment.duration_s >= _MIN_DURATION_S:
                        yield segment
            elif isinstance(result, PoseBelief) and result.is_localized:
                truth = true_poses.get(player, {}) if result.state == PoseState.TRACKING else {}
                open_segments[player] = result.pose_epoch, LocalizedSegment(context, result.pose, [], truth)
    yield from (segment for _, segment in open_segments.values() if segment.duration_s >= _MIN_DURATION_S)


def _collect_true_poses(loaded: LoadedRecording) -> dict[int, dict[int, Pose2]]:
    """Return the ground truth poses by player, then by time in milliseconds."""
    poses: dict[int, dict[int, Pose2]] = {}
    for time_s, objects_by_category in (loaded.truth or {}).items():
        for player, *pose in objects_by_category.get("teammate", ()):
            poses.setdefault(round(player), {})[round(1000 * time_s)] = Pose2(*pose)
    return poses
