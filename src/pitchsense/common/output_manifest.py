"""The record, in each output directory, of what commands have written there. docs/formats.md describes its file."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

MANIFEST_NAME = ".pitchsense.json"
_FORMAT_VERSION = 1


class OutputRecord(NamedTuple):
    """The record of one file or subdirectory. Its field names are keys of the manifest file."""

    kind: str  # The output's category.
    is_inside_input: bool  # It was written inside an input directory of its command.
    sha256: dict[str, str]  # By each file's path from the manifest's directory.


type Manifest = dict[str, OutputRecord]  # By the entry's name.


def read_manifest(directory: Path) -> Manifest:
    """Return the manifest of `directory`, or an empty one if it is missing or corrupt."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        content = json.loads((directory / MANIFEST_NAME).read_bytes())
        if content["format_version"] == _FORMAT_VERSION:
            records = {name: OutputRecord(**record) for name, record in content["outputs"].items()}
            return {name: record._replace(sha256=dict(record.sha256)) for name, record in records.items()}
    return {}


def write_manifest(directory: Path, manifest: Manifest) -> None:
    outputs = {name: manifest[name]._asdict() for name in sorted(manifest)}
    (directory / MANIFEST_NAME).write_text(
        json.dumps({"format_version": _FORMAT_VERSION, "outputs": outputs}, indent=1)
    )


def make_record(entry: Path, category: str, is_inside_input: bool) -> OutputRecord:
    return OutputRecord(category, is_inside_input, {key: _compute_sha256(file) for key, file in _list_files(entry)})


def find_unrecorded_file(entry: Path, record: OutputRecord) -> Path | None:
    """Return a file at or under `entry` that was added or changed after `record` was made."""
    for key, file in _list_files(entry):
        is_regular = file.is_file(follow_symlinks=False)
        if not (is_regular and key in record.sha256 and _compute_sha256(file) == record.sha256[key]):
            return file
    return None


def _list_files(entry: Path, prefix: str = "") -> Iterator[tuple[str, Path]]:
    if entry.is_dir(follow_symlinks=False):
        for child in sorted(entry.iterdir()):
            yield from _list_files(child, f"{prefix}{entry.name}/")
    else:
        yield prefix + entry.name, entry


def _compute_sha256(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
