"""Opening a bag or an episode, together with its parameter file and ground truth."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from pitchsense.common.errors import InputError, translate_errors
from pitchsense.config.robot import read_parameters
from pitchsense.io.bags.paths import find_parameter_file, list_bag_paths, locate_recording
from pitchsense.io.bags.topic_discovery import BagOptions
from pitchsense.io.episodes.csv_table import find_table
from pitchsense.io.episodes.description import DESCRIPTION_FILE
from pitchsense.io.episodes.estimates import GroundTruth, read_truth
from pitchsense.io.episodes.reader import Episode

if TYPE_CHECKING:
    from pitchsense.io.bags.recording import BagRecording


class LoadedRecording(NamedTuple):
    name: str
    recording: Episode | BagRecording
    truth: GroundTruth | None


def open_recording(
    path: Path,
    params_path: Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    options: BagOptions | None = None,
    truth_file: Path | None = None,
) -> LoadedRecording:
    """Each parameter comes from the first of: `overrides`, `params_path`, the recording's file, the recording."""
    with translate_errors(path):
        path.stat()
    path, directory = locate_recording(path)
    parameter_files = [file for file in (find_parameter_file(path), params_path) if file]

    def lookup_parameters(namespace: str) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for file in parameter_files:
            values = read_parameters(file, namespace, values)
        return values | dict(overrides or {})

    recording: Episode | BagRecording
    if (path / DESCRIPTION_FILE).exists() or find_table(path, "percepts"):
        if options not in (None, BagOptions()):
            raise InputError(path, "is an episode, but --topic, --images and --offset apply only to bags")
        recording = Episode(path, lookup_parameters)
    elif list_bag_paths(path):
        from pitchsense.io.bags.recording import BagRecording  # Imports rosbags, which is slow.

        recording = BagRecording(path, lambda _: dict(overrides or {}), options, parameter_files)
    else:
        raise InputError(path, "is neither an episode (a directory with episode.yaml) nor a bag (.mcap, .db3 or .bag)")
    truth_file = truth_file or find_table(directory, "truth")
    return LoadedRecording(directory.absolute().name, recording, read_truth(truth_file) if truth_file else None)
