"""Atomic output: results are written to a staging directory, and renamed to their paths only on success."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pitchsense.common.errors import InputError, translate_errors
from pitchsense.common.output_guard import active_guard, find_nearest_directory
from pitchsense.common.scratch import lock_directory, make_scratch_directory, remove_abandoned_directories


@contextmanager
def write_directory_atomically(directory: Path, stale_names: tuple[str, ...] = ()) -> Iterator[Path]:
    """Yield a staging directory. If the block succeeds and the active guard allows it, its entries move to `directory`.

    Other entries of `directory` are kept, except `stale_names`: outputs of an earlier run that would be misleading.
    """
    with ExitStack() as stack:
        with translate_errors(directory):
            nearest = find_nearest_directory(directory)
            remove_abandoned_directories(nearest.absolute().parent)  # `directory` may be newer than a killed run.
            scratch = stack.enter_context(make_scratch_directory(nearest))
            staging, trash = scratch / "new", scratch / "old"
            staging.mkdir()
            trash.mkdir()
        try:
            yield staging
        except OSError as error:
            is_output_error = not isinstance(error.filename, str | Path) or Path(error.filename).is_relative_to(scratch)
            raise InputError(directory if is_output_error else error.filename, error.strerror or str(error)) from error
        with translate_errors(directory):
            if (guard := active_guard.get()) and guard.has_outputs_in(directory):
                stack.enter_context(lock_directory(find_nearest_directory(directory)))  # Commands may share a manifest.
                stale_names = tuple(guard.approve_entries(directory, staging, stale_names))
            _move_entries(staging, directory, trash, stale_names)


def _move_entries(source: Path, target: Path, trash: Path, removed_names: tuple[str, ...]) -> None:
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        source.rename(target)
        return
    for name in {*removed_names, *(entry.name for entry in source.iterdir())}:
        if (source / name).is_file() and not (target / name).is_dir():
            (source / name).replace(target / name)
            continue
        if (target / name).exists(follow_symlinks=False):
            (target / name).rename(trash / name)
        if (source / name).exists():
            (source / name).rename(target / name)


@contextmanager
def write_file_atomically(path: Path) -> Iterator[Path]:
    """Yield a staging path that is renamed to `path` if the block succeeds. Files written next to it are moved too."""
    if path.is_dir():
        raise InputError(path, "is a directory, where a file's name is needed")
    with write_directory_atomically(path.parent) as staging:
        yield staging / path.name
