"""Locating bags and their parameter files by name, without importing rosbags."""

import re
from pathlib import Path

from pitchsense.common.resources import list_visible_entries

PARAMETERS_FILE, FIELD_FILE, METADATA_FILE = "params.yaml", "field.yaml", "metadata.yaml"
FLIGHT_FILE_GLOB = "flight_*.mcap"
_STORAGE_SUFFIXES = ".mcap", ".db3", ".bag", ".mcap.zstd", ".db3.zstd"
_RUN_DIRECTORY_NAME = re.compile(r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d_\d+")


def is_storage_file(path: Path) -> bool:
    return path.name.lower().endswith(_STORAGE_SUFFIXES) and path.is_file()


def is_bag(path: Path) -> bool:
    """Return whether `path` is a storage file, or a directory with storage files or rosbag2's metadata."""
    if not path.is_dir():
        return is_storage_file(path)
    return (path / METADATA_FILE).exists() or any(map(is_storage_file, list_visible_entries(path)))


def is_run_directory(path: Path) -> bool:
    """Return whether `path` is named like a flight recording: by the recorder's start time and process id."""
    return bool(_RUN_DIRECTORY_NAME.fullmatch(path.name))


def list_bag_paths(path: Path) -> list[Path]:
    """Return the bags among `path`, its subdirectories, and the `bag` directory in each of those.

    Flight recordings are also found in NAMESPACE/START_TIME and in ROBOT/NAMESPACE/START_TIME.
    """
    if not path.is_dir() or (path / METADATA_FILE).exists():
        return [path] if is_bag(path) else []
    subdirectories = [
        entry / "bag" if (entry / "bag").is_dir() else entry for entry in list_visible_entries(path) if entry.is_dir()
    ]
    runs = sorted({file.parent for levels in ("*/*", "*/*/*") for file in path.glob(f"{levels}/{FLIGHT_FILE_GLOB}")})
    visible_runs = [run for run in runs if not any(part.startswith(".") for part in run.relative_to(path).parts)]
    return list(filter(is_bag, dict.fromkeys((path, *subdirectories, *visible_runs))))


def locate_recording(path: Path) -> tuple[Path, Path]:
    """Return the recording, and the directory of its parameter and truth files: for a `bag` directory, the parent."""
    if (path / "bag").is_dir():
        path = path / "bag"
    directory = path.absolute() if path.is_dir() else path.absolute().parent
    return path, directory.parent if directory.name == "bag" else path


def find_parameter_file(path: Path) -> Path | None:
    """Return the parameter file of the recording at `path`. An empty one, as a full disk leaves it, is ignored."""
    _, directory = locate_recording(path)
    file = directory / PARAMETERS_FILE
    return file if file.exists() and file.stat().st_size else None
