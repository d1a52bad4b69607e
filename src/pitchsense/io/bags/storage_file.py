"""Opening one storage file of a bag, which may be compressed or truncated."""

import atexit
import sqlite3
import struct
from collections import Counter
from collections.abc import Iterator
from compression import zstd
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import apsw
from mcap.exceptions import McapError
from rosbags import rosbag1, rosbag2
from rosbags.typesys import TypesysError

from pitchsense.common.errors import InputError, translate_errors
from pitchsense.common.scratch import make_scratch_directory
from pitchsense.io.bags.deserialization import get_type_name
from pitchsense.io.bags.recovery import SQLITE_JOURNAL_SUFFIXES, recover_storage_file
from pitchsense.io.bags.ros1_reader import Ros1Reader
from pitchsense.io.bags.ros2_reader import Ros2Reader

_LIBRARY_ERRORS = (
    rosbag1.ReaderError,
    rosbag2.ReaderError,
    TypesysError,
    apsw.Error,
    zstd.ZstdError,
    struct.error,
    McapError,
)
# rosbags raises these built-in exceptions for corrupt content that it does not validate.
_CORRUPTION_ERRORS = AssertionError, LookupError, TypeError, RuntimeError, OverflowError, MemoryError


class StorageFile(NamedTuple):
    path: Path
    recovered_path: Path | None  # For a truncated file: a valid copy of its readable part.
    start_ns: int
    end_ns: int
    types: dict[str, str]  # By topic, for the topics that have messages.
    message_counts: Counter[str]


def scan_storage_file(path: Path) -> StorageFile:
    """Read the file's summary, recovering the file if necessary. Raises InputError if no message is readable."""
    has_journal = any(Path(f"{path}{suffix}").exists() for suffix in SQLITE_JOURNAL_SUFFIXES)
    try:
        return _read_summary(path, _make_recovered_copy(path) if has_journal else None)
    except InputError as error:
        with suppress(InputError):
            if (recovered := _read_summary(path, _make_recovered_copy(path))).message_counts:
                return recovered
        raise error from None


@contextmanager
def open_storage_file(path: Path) -> Iterator[Ros1Reader | Ros2Reader]:
    """Raises InputError for corrupt content, also from within the `with` block."""
    with translate_errors(path, zstd.ZstdError), _make_readable_path(path) as readable_path, ExitStack() as stack:
        try:
            reader = Ros1Reader(readable_path) if readable_path.suffix == ".bag" else Ros2Reader(readable_path)
            reader.open()
            stack.callback(reader.close)
            yield reader
        except (*_LIBRARY_ERRORS, *_CORRUPTION_ERRORS) as error:
            cause = str(error).replace(str(readable_path), path.name).rstrip(".")
            raise ValueError(f"cannot be read as a bag ({cause or 'corrupt content'})") from error


def make_absolute_topic(topic: str) -> str:
    return "/" + topic.lstrip("/")


def _read_summary(path: Path, recovered_path: Path | None) -> StorageFile:
    with open_storage_file(recovered_path or path) as reader:
        infos = {make_absolute_topic(topic): info for topic, info in reader.topics.items() if info.msgcount}
        types = {topic: get_type_name(info.connections[0]) for topic, info in infos.items()}
        message_counts = Counter({topic: info.msgcount for topic, info in infos.items()})
        return StorageFile(path, recovered_path, reader.start_time, reader.end_time, types, message_counts)


@cache
def _make_recovered_copy(path: Path) -> Path:
    """Return a valid copy of the readable part of `path`. It is deleted when the process exits."""
    stack = ExitStack()
    directory = stack.enter_context(make_scratch_directory())
    atexit.register(stack.close)
    with (
        translate_errors(path, sqlite3.Error, zstd.ZstdError),
        _make_readable_path(path, allow_truncation=True) as damaged_path,
    ):
        recover_storage_file(damaged_path, path, directory / damaged_path.name)
    return directory / damaged_path.name


@contextmanager
def _make_readable_path(path: Path, allow_truncation: bool = False) -> Iterator[Path]:
    """Yield a temporary link to `path`, or a decompressed copy of it, named bag.SUFFIX.

    rosbags requires a lowercase suffix, and inserts the path into SQLite's URI without quoting it.
    """
    path.stat()
    with make_scratch_directory() as directory:
        readable_path = Path(directory, "bag" + Path(path.name.lower().removesuffix(".zstd")).suffix)
        if path.suffix.lower() == ".zstd":
            ignored_errors = (EOFError,) if allow_truncation else ()
            with zstd.open(path) as source, readable_path.open("wb") as target, suppress(*ignored_errors):
                target.writelines(iter(source.read1, b""))
        else:
            readable_path.symlink_to(path.absolute())
        yield readable_path
