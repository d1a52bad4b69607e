"""Temporary directories. Those that a killed process leaves behind are removed by the next run."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

_PREFIX = ".pitchsense-"
_MARKER = "scratch"  # Created after locking, so a directory without it is new or another program's.


@contextmanager
def lock_directory(directory: Path, is_blocking: bool = True) -> Iterator[None]:
    """Hold an exclusive lock, which the kernel releases when the process dies. Raises BlockingIOError if it is held."""
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX if is_blocking else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def make_scratch_directory(parent: Path | None = None) -> Iterator[Path]:
    """Yield an empty directory under `parent`, by default the system's temporary one, and remove it afterwards."""
    parent = (parent or Path(tempfile.gettempdir())).absolute()
    remove_abandoned_directories(parent)
    with tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent, ignore_cleanup_errors=True) as name:
        root = Path(name)
        with lock_directory(root):
            (root / _MARKER).mkdir()
            yield root / _MARKER


@cache
def remove_abandoned_directories(parent: Path) -> None:
    """Remove, once in a process, the scratch directories in `parent` whose process has died."""
    for root in parent.glob(f"{_PREFIX}*/"):
        if (root / _MARKER).is_dir():
            with suppress(OSError), lock_directory(root, is_blocking=False):
                shutil.rmtree(root)
