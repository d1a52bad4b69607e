"""Reads the inputs of `truth`, and writes and summarizes its result."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pitchsense.common.errors import InputError
from pitchsense.config.robot import RobotConfig, make_config, read_parameters
from pitchsense.geometry.field_model import Field, load_field
from pitchsense.io.bags.paths import is_bag
from pitchsense.io.bags.topic_discovery import BagOptions
from pitchsense.io.episodes.estimates import GroundTruth, write_truth
from pitchsense.io.loader import open_recording
from pitchsense.tools.ground_truth.clock_offset import collect_odometry_trajectories
from pitchsense.tools.ground_truth.motion_capture import read_motion_capture, read_pose_table
from pitchsense.tools.ground_truth.setup_file import GroundTruthSetup, ObjectLabel
from pitchsense.tools.ground_truth.trajectories import Trajectories, build_ground_truth

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".gz")


class TeamData(NamedTuple):
    config: RobotConfig
    field: Field
    odometry: Trajectories


def read_team_data(
    recording_path: Path | None, parameter_file: Path | None, topics: Sequence[str], with_odometry: bool
) -> TeamData:
    """Return the robots' configuration: that of the first robot in their recording, or else of `parameter_file`."""
    config = make_config(read_parameters(parameter_file) if parameter_file else {})
    if not recording_path:
        return TeamData(config, load_field(config.game.field), {})
    recording = open_recording(recording_path, parameter_file, options=BagOptions(tuple(topics))).recording
    first_player, _ = next(recording.read_inputs())
    config, field = recording.get_context(first_player).config, recording.field
    odometry = collect_odometry_trajectories(recording.read_inputs(), recording.get_context) if with_odometry else {}
    return TeamData(config, field, odometry)


def read_recorded_trajectories(
    source: Path, setup: GroundTruthSetup, dropped_counts: Counter[str]
) -> Trajectories | None:
    """Return the trajectories in a motion capture bag or a table. None means that `source` is neither: a video."""
    if source.is_dir() or is_bag(source):
        return read_motion_capture(source, setup, dropped_counts)
    if source.suffix.lower() in _TABLE_SUFFIXES:
        return read_pose_table(source, setup)
    return None


def write_ground_truth(output_file: Path, trajectories: Trajectories, offset_s: float, source: Path) -> GroundTruth:
    """Resample `trajectories` on the robots' clock, and write and return them. `source` is named in errors."""
    truth = build_ground_truth(trajectories, offset_s)
    if not any("teammate" in objects_by_category for objects_by_category in truth.values()):
        raise InputError(source, "has no teammate's poses less than a second apart: times must be in seconds")
    write_truth(output_file, truth)
    return truth


def compute_coverage(
    truth: GroundTruth, trajectories: Trajectories, setup: GroundTruthSetup
) -> dict[ObjectLabel, float]:
    """Return the fraction of the truth's timestamps that have the ball, and each measured or configured object."""
    counts = Counter(
        (category, true_object.id)
        for objects_by_category in truth.values()
        for category, objects in objects_by_category.items()
        for true_object in objects
    )
    labels = {*trajectories, ObjectLabel("ball", 0), *(tracked.label for tracked in setup.objects.values())}
    return {label: counts[label] / len(truth) for label in sorted(labels)}
