"""Overwrite protection for every command's outputs.

An output replaces only an unmodified output of pitchsense in the same category; with `force`, any other file too. It
never replaces an input, a directory that contains one, or a file inside an input other than its own earlier result.
"""

import os
from collections.abc import Collection, Iterable, Sequence
from contextvars import ContextVar
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from pitchsense.common.errors import InputError, translate_errors
from pitchsense.common.output_manifest import (
    Manifest,
    find_unrecorded_file,
    make_record,
    read_manifest,
    write_manifest,
)


class OutputSpec(NamedTuple):
    """The entries of `directory` whose names match the glob `pattern`."""

    directory: Path
    pattern: str
    category: str
    is_written: bool = True  # False: an earlier run's output is removed as stale, and any other match is kept.


class OutputGuard:
    def __init__(self, outputs: Iterable[OutputSpec], inputs: Iterable[Path], force: bool) -> None:
        self._outputs, self._force = list(outputs), force
        self._inputs = {path: path.resolve() for path in inputs if path.exists()}

    def check_outputs(self) -> None:
        """Raise InputError if an output cannot be written, or would replace what it must not."""
        for directory in dict.fromkeys(output.directory for output in self._outputs):
            with translate_errors(directory):
                nearest = find_nearest_directory(directory)
                if not os.access(nearest, os.W_OK | os.X_OK):
                    raise InputError(nearest, "is not writable")
                if directory.is_dir():
                    self._select_replaced(directory, sorted(entry.name for entry in directory.iterdir()), ())

    def has_outputs_in(self, directory: Path) -> bool:
        return any(output.directory == directory for output in self._outputs)

    def approve_entries(self, directory: Path, staged: Path, stale_names: Collection[str]) -> list[str]:
        """Check again before the entries of `staged` move into `directory`, and put the new manifest among them.

        Returns those of `stale_names` that are to be removed.
        """
        names = [entry.name for entry in staged.iterdir()]
        replaced = self._select_replaced(directory, [*names, *stale_names], names)
        manifest = {
            name: record
            for name, record in read_manifest(directory).items()
            if name not in replaced and os.path.lexists(directory / name)
        }
        for name in names:
            is_inside_input = bool(self._find_enclosing_input(directory / name))
            manifest[name] = make_record(staged / name, self._get_category(directory, name), is_inside_input)
        write_manifest(staged, manifest)
        return [name for name in stale_names if name in replaced]

    def _find_output(self, directory: Path, name: str) -> OutputSpec | None:
        matches = (each for each in self._outputs if each.directory == directory and fnmatchcase(name, each.pattern))
        return next(matches, None)

    def _get_category(self, directory: Path, name: str) -> str:
        output = self._find_output(directory, name)
        return output.category if output else name

    def _select_replaced(self, directory: Path, names: Sequence[str], staged_names: Collection[str]) -> set[str]:
        """Return the `names` that exist and may be replaced. Raises InputError for a protected one that is written."""
        manifest, replaced, staged = read_manifest(directory), set(), set(staged_names)
        for name in dict.fromkeys(names):
            output = self._find_output(directory, name)
            if (output or name in staged) and os.path.lexists(directory / name):
                is_written = name in staged or bool(output and output.is_written)
                if not (error := self._find_conflict(directory / name, manifest, self._force and is_written)):
                    replaced.add(name)
                elif is_written:
                    raise error
        return replaced

    def _find_conflict(self, entry: Path, manifest: Manifest, force: bool) -> InputError | None:
        resolved = entry.resolve()
        for path, source in self._inputs.items():
            if source.is_relative_to(resolved) or (entry.exists() and entry.samefile(source)):
                cause = "is an input" if source == resolved or not entry.is_dir() else f"holds the input {path}"
                return InputError(entry, f"{cause}, and would be overwritten: choose another path")
        if entry.exists() and not (entry.is_file() or entry.is_dir()):
            return InputError(entry, "is a device, pipe or socket, and would be overwritten: choose another path")
        record, enclosing = manifest.get(entry.name), self._find_enclosing_input(entry)
        if force and not enclosing:
            return None
        path, cause = entry, ""
        if not record:
            cause = "is not a recorded output of pitchsense"
        elif record.kind != self._get_category(entry.parent, entry.name):
            cause = f"is another kind of output ({record.kind})"
        elif changed := find_unrecorded_file(entry, record):
            path, cause = changed, "was changed or added after pitchsense wrote there"
        if enclosing and (cause or not (record and record.is_inside_input)):
            return InputError(path, f"lies in the input {enclosing}, and would be overwritten: choose another path")
        advice = "choose another path, or give --force"
        return InputError(path, f"{cause}, and would be overwritten: {advice}") if cause else None

    def _find_enclosing_input(self, entry: Path) -> Path | None:
        resolved = entry.parent.resolve() / entry.name
        return next((path for path, source in self._inputs.items() if resolved.is_relative_to(source)), None)


# A command sets this for as long as it runs, and atomic_write checks it.
active_guard = ContextVar[OutputGuard | None]("active_guard", default=None)


def find_nearest_directory(path: Path) -> Path:
    """Return `path`, or its nearest ancestor that exists. Raises InputError if that is not a directory."""
    nearest = next(each for each in (path, *path.absolute().parents) if os.path.lexists(each))
    if not nearest.is_dir():
        raise InputError(nearest, "is a file, where a directory is needed")
    return nearest
