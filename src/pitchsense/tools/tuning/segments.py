"""Short segments of a recording, held in memory so that the estimators can replay them under many parameter values."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.errors import InputError
from pitchsense.config.robot import RobotConfig
from pitchsense.geometry.gaussian2d import POINT_POSITION
from pitchsense.geometry.sensor_noise import NO_RANGE_CORRECTION, SensorModel
from pitchsense.io.episodes.estimates import GroundTruth
from pitchsense.io.episodes.reader import Episode
from pitchsense.pipeline.stage_registry import ESTIMATOR_STAGES, STAGES, StageContext
from pitchsense.pipeline.team_replay import TeamReplay
from pitchsense.tools.evaluation.cost import CostParams, compute_cost_table, compute_total_cost
from pitchsense.tools.evaluation.metrics import TIME_TOLERANCE_S
from pitchsense.tools.evaluation.scored_replay import SampledReplay, load_recording_with_truth
from pitchsense.types.estimates import PoseBelief, PoseState
from pitchsense.types.percepts import BallPercepts, FieldPercepts
from pitchsense.types.sensors import InitialPose
from pitchsense.types.stamped import NS_PER_S, Stamped

PARTS_PER_SEGMENT = 4  # The cost is reported after each part, so that a bad trial can be pruned early.
# The parameters of a percept's own covariance. Unless the recording is an episode, vision has already applied them.
PERCEPT_NOISE_PARAMETERS = tuple(
    f"sensors.{name}"
    for name in ("elevation_sd_rad", "bearing_sd_rad", "range_sd_share", "min_position_sd_m", "robot_sd_m")
)

_EDGES_PER_SEGMENT = PARTS_PER_SEGMENT + 1
_EDGE_OFFSET_S = 2 * TIME_TOLERANCE_S  # A frame at a truth time must fall before an edge at that time.
# Chosen by hand.
_WARM_UP_FRACTION = 0.1  # Of each segment, which is not scored.
_MAX_INITIAL_POSE_AGE_S = 0.5
_REORDERING_MARGIN_S = 1  # Inputs are read this far past the last edge, as their stamps are not strictly ordered.

_OUTPUT_TYPES = {value_type for name in ESTIMATOR_STAGES for value_type in STAGES[name].outputs}
_INPUT_TYPES = {value_type for name in ESTIMATOR_STAGES for value_type in STAGES[name].inputs} - _OUTPUT_TYPES


class SegmentPart(NamedTuple):
    inputs: list[tuple[int, Stamped]]
    truth: GroundTruth


@dataclass(frozen=True)
class ReplaySegment:
    robots: dict[int, StageContext]
    parts: list[SegmentPart]
    uses_sensor_model: bool  # Whether the percepts' covariances can be recomputed from PERCEPT_NOISE_PARAMETERS.

    def replay_parts(self, overrides: Mapping[str, float], cost: CostParams, seed: int) -> Iterator[Float64Array]:
        """Replay the estimators with these parameter `overrides`, and yield each part's CostTable sums."""
        robots = {
            player: StageContext(_override_parameters(robot.config, overrides), robot.field)
            for player, robot in self.robots.items()
        }
        has_new_noise = self.uses_sensor_model and any(name in overrides for name in PERCEPT_NOISE_PARAMETERS)
        models = {player: _disable_range_correction(robot.config.sensors) for player, robot in robots.items()}
        truth = {time_s: objects for part in self.parts for time_s, objects in part.truth.items()}
        replay = SampledReplay(TeamReplay(ESTIMATOR_STAGES, robots.__getitem__, seed), truth)
        for part in self.parts:
            estimates = replay.replay_inputs(
                (player, _recompute_covariances(value, models[player]) if has_new_noise else value)
                for player, value in part.inputs
            )
            yield compute_cost_table(part.truth, estimates, cost).sums.sum(axis=0)


def compute_running_costs(
    segments: Sequence[ReplaySegment], overrides: Mapping[str, float], cost: CostParams, seed: int
) -> Iterator[float]:
    """Yield the cost of all parts so far, after each. Segments run round-robin, so early costs cover all of them."""
    replays, sums = [segment.replay_parts(overrides, cost, seed) for segment in segments], []
    for replay in replays * PARTS_PER_SEGMENT:
        sums.append(next(replay))
        yield float(compute_total_cost(np.sum(sums, axis=0)))


class SegmentRequest(NamedTuple):
    recording: Path
    params: Path | None
    max_count: int
    length_s: float
    seed: int


class _SegmentCollector:
    """A replay observer that stores the estimators' inputs within each part, and the poses before each segment."""

    def __init__(self, starts_s: list[float], length_s: float) -> None:
        self._starts_s = starts_s
        self.edges_s = [
            start_s + length_s * part_index / PARTS_PER_SEGMENT + _EDGE_OFFSET_S
            for start_s in starts_s
            for part_index in range(_EDGES_PER_SEGMENT)
        ]
        self.edges_s[0] -= 2 * _EDGE_OFFSET_S  # The first segment includes the frames at its start.
        self.inputs = defaultdict[int, list[tuple[int, Stamped]]](list)  # By the index of the preceding edge.
        self.initial_poses = defaultdict[int, dict[int, InitialPose]](dict)  # By segment index, then player.

    def observe_value(self, player: int, value: Stamped) -> None:
        time_s = value.stamp_ns / NS_PER_S
        edge_index = bisect_right(self.edges_s, time_s) - 1
        if type(value) in _INPUT_TYPES and edge_index % _EDGES_PER_SEGMENT < PARTS_PER_SEGMENT:
            self.inputs[edge_index].append((player, value))
        elif isinstance(value, PoseBelief) and value.state == PoseState.TRACKING:
            next_index = bisect_right(self._starts_s, time_s - _EDGE_OFFSET_S)
            if next_index < len(self._starts_s) and self._starts_s[next_index] - time_s < _MAX_INITIAL_POSE_AGE_S:
                self.initial_poses[next_index][player] = InitialPose(value.stamp_ns, value.pose)


def extract_segments(request: SegmentRequest) -> list[ReplaySegment]:
    """Return segments spaced evenly over the ground truth. Their initial poses come from one full replay."""
    loaded, truth = load_recording_with_truth(request.recording, request.params)
    recording, first_time_s, duration_s = loaded.recording, min(truth), max(truth) - min(truth)
    count = max(min(request.max_count, int(duration_s / request.length_s)), 1)
    length_s = min(request.length_s, duration_s)
    starts_s = [first_time_s + (index + 0.5) * duration_s / count - length_s / 2 for index in range(count)]

    collector = _SegmentCollector(starts_s, length_s)
    edges_s = collector.edges_s

    def is_before_end(player_input: tuple[int, Stamped]) -> bool:
        _, value = player_input
        return value.stamp_ns / NS_PER_S < edges_s[-1] + _REORDERING_MARGIN_S

    replay = TeamReplay(recording.stages, recording.get_context, request.seed)
    SampledReplay(replay, truth, collector.observe_value).replay_inputs(
        takewhile(is_before_end, recording.read_inputs())
    )

    segments = []
    for segment_index, start_s in enumerate(starts_s):
        parts, first_edge_index = [], segment_index * _EDGES_PER_SEGMENT
        for edge_index in range(first_edge_index, first_edge_index + PARTS_PER_SEGMENT):
            scoring_start_s, end_s = (
                max(edges_s[edge_index], start_s + _WARM_UP_FRACTION * length_s),
                edges_s[edge_index + 1],
            )
            part_truth = {time_s: objects for time_s, objects in truth.items() if scoring_start_s < time_s <= end_s}
            parts.append(SegmentPart(collector.inputs[edge_index], part_truth))
        if not (inputs := [player_input for part in parts for player_input in part.inputs]):
            continue
        contexts = {player: recording.get_context(player) for player in sorted({player for player, _ in inputs})}
        robots = {player: StageContext(context.config, context.field) for player, context in contexts.items()}
        uses_sensor_model = isinstance(recording, Episode) and all(
            _has_model_covariances(value, robots[player].config.sensors) for player, value in inputs
        )
        initial_poses = collector.initial_poses[segment_index]
        parts[0].inputs[:0] = [(player, pose) for player, pose in initial_poses.items() if player in robots]
        segments.append(ReplaySegment(robots, parts, uses_sensor_model))
    if not segments:
        raise InputError(
            request.recording,
            f"has no inputs in the time range of its ground truth, {min(truth):.1f} to {max(truth):.1f} s; "
            "check that both use the same clock",
        )
    return segments


def _override_parameters(config: RobotConfig, overrides: Mapping[str, float]) -> RobotConfig:
    overrides_by_section: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for dotted_name, value in overrides.items():
        section_name, _, name = dotted_name.partition(".")
        overrides_by_section[section_name][name] = value
    new_sections = {}
    for section_name, values in overrides_by_section.items():
        section = getattr(config, section_name)
        new_sections[section_name] = type(section)(**section.model_dump() | values)
    return config.model_copy(update=new_sections)


def _disable_range_correction(sensors: SensorModel) -> SensorModel:
    """Return the model for points whose ranges have already been corrected."""
    return sensors.model_copy(
        update={name.removeprefix("sensors."): value for name, value in NO_RANGE_CORRECTION.items()}
    )


def _recompute_covariances(value: Stamped, sensors: SensorModel) -> Stamped:
    def recompute_points(points: Float64Array, field_of_view: Float64Array, extra_sd_m: float = 0.0) -> Float64Array:
        return sensors.make_points(points[:, POINT_POSITION], field_of_view, extra_sd_m) if len(points) else points

    if isinstance(value, BallPercepts) and len(value.on_ground):
        return replace(value, on_ground=recompute_points(value.on_ground, value.field_of_view))
    if isinstance(value, FieldPercepts):
        return replace(
            value,
            lines=recompute_points(value.lines, value.field_of_view),
            landmarks=recompute_points(value.landmarks, value.field_of_view),
            robots=recompute_points(value.robots, value.field_of_view, sensors.robot_sd_m),
        )
    return value


def _has_model_covariances(value: Stamped, sensors: SensorModel) -> bool:
    """Return False for robot detections with covariances other than the model's, which an episode may store."""
    if not isinstance(value, FieldPercepts) or not len(value.robots):
        return True
    positions_m = value.robots[:, POINT_POSITION]
    expected = _disable_range_correction(sensors).make_points(positions_m, value.field_of_view, sensors.robot_sd_m)
    return np.allclose(expected, value.robots)
