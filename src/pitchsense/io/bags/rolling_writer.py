"""The flight recorder's storage: MCAP files of bounded total size, synchronized so that a power cut loses little."""

import os
import shutil
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, NamedTuple

from mcap.writer import Writer

from pitchsense.io.bags.paths import FIELD_FILE, FLIGHT_FILE_GLOB, PARAMETERS_FILE

FORMAT_METADATA = {"pitchsense_format_version": "1"}  # Of every bag that pitchsense writes.
START_POSE_TOPIC, FLIGHT_IMAGE_TOPIC = "flight/start_pose", "flight/image/compressed"
FLIGHT_BOXES_TOPIC = "flight/boxes"
_FILE_COUNT = 10  # The size limit is divided among this many files, so that deleting the oldest loses a tenth.
_MIN_FREE_BYTES = 100 << 20  # Reserved for the robot's other programs.


class SerializedMessage(NamedTuple):
    topic: str
    time_ns: int
    message_type: str
    data: bytes


class _OpenFile(NamedTuple):
    file: BinaryIO
    writer: Writer


class RollingMcapWriter:
    """Writes one run's files to a new directory under `root`. It deletes only files that a recorder wrote."""

    def __init__(
        self,
        root: Path,
        max_bytes: int,
        parameters: SerializedMessage,
        text_files: Mapping[str, str],
        get_definition: Callable[[str], str],
    ) -> None:
        """`max_bytes` limits all runs under `root` together. `parameters` is the first message of every file.

        `text_files`, by name, are written to the same directory. `get_definition` maps a message type to its text.
        """
        self._root, self._max_bytes, self._get_definition = root, max_bytes, get_definition
        self._parameters, self._text_files = parameters, text_files
        self._directory = root / f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{os.getpid()}"
        self._current: _OpenFile | None = None
        self._channel_ids: dict[str, int] = {}
        self._file_number = self._synced_bytes = 0

    def write_messages(self, messages: Sequence[SerializedMessage], preamble: Iterable[SerializedMessage]) -> None:
        """Write `messages` and wait until they are on the disk. If they start a file, `preamble` precedes them.

        After an OSError, none of `messages` is on the disk, so the call may be repeated.
        """
        if self._current and (self._synced_bytes > self._max_bytes / _FILE_COUNT or self._is_disk_full()):
            self.close()
        if not self._current:
            header = [message._replace(time_ns=messages[0].time_ns) for message in (self._parameters, *preamble)]
            messages = [*header, *messages]
            self._current, self._synced_bytes = self._open_next_file(), 0
        file, writer = self._current
        try:
            if not self._synced_bytes:
                writer.start("ros2", "pitchsense")
                writer.add_metadata("pitchsense", FORMAT_METADATA)
                writer.flush()  # On a failing disk, raise before `messages` are compressed.
            for topic, time_ns, message_type, data in messages:
                writer.add_message(self._register_channel(writer, topic, message_type), time_ns, data, time_ns)
            writer.flush()
            os.fdatasync(file)
            self._synced_bytes = file.tell()
        except OSError:
            self._roll_back(file)
            raise

    def close(self) -> None:
        current, self._current, self._channel_ids = self._current, None, {}
        if current:
            with suppress(OSError), current.file:  # Replay also reads a file that lacks its index.
                current.writer.finish()

    def _roll_back(self, file: BinaryIO) -> None:
        """Close `file` and remove the bytes of the failed write."""
        self._current, self._channel_ids = None, {}
        with suppress(OSError):
            file.close()
        with suppress(OSError):
            if self._synced_bytes:
                os.truncate(file.name, self._synced_bytes)
            else:
                Path(file.name).unlink()

    def _open_next_file(self) -> _OpenFile:
        self._root.mkdir(parents=True, exist_ok=True)
        self._evict_oldest_files()
        if self._is_disk_full():
            raise OSError(None, f"the disk is nearly full: less than {_MIN_FREE_BYTES >> 20} MiB are free")
        self._directory.mkdir(exist_ok=True)
        for name, text in self._text_files.items():
            if not (self._directory / name).exists():
                _write_atomically(self._directory / name, text)
        self._file_number += 1
        file = (self._directory / f"flight_{self._file_number:05}.mcap").open("xb")
        return _OpenFile(file, Writer(file))

    def _evict_oldest_files(self) -> None:
        """Free space for one file. This run counts as the newest, because a robot's clock may restart at 1970."""
        total_bytes = self._max_bytes / _FILE_COUNT
        paths = self._root.glob(f"*/{FLIGHT_FILE_GLOB}")
        for path in sorted(paths, key=lambda path: (path.parent == self._directory, path), reverse=True):
            total_bytes += path.stat().st_size
            if total_bytes > self._max_bytes:
                path.unlink()
                if {entry.name for entry in path.parent.iterdir()} <= {PARAMETERS_FILE, FIELD_FILE}:
                    shutil.rmtree(path.parent)

    def _is_disk_full(self) -> bool:
        return shutil.disk_usage(self._root).free < _MIN_FREE_BYTES

    def _register_channel(self, writer: Writer, topic: str, message_type: str) -> int:
        """Return the channel id of `topic`, registering it on its first use in the current file."""
        if topic not in self._channel_ids:
            schema_id = writer.register_schema(message_type, "ros2msg", self._get_definition(message_type).encode())
            self._channel_ids[topic] = writer.register_channel(topic, "cdr", schema_id)
        return self._channel_ids[topic]


def _write_atomically(path: Path, text: str) -> None:
    temporary_path = path.with_name(f".{path.name}")
    with temporary_path.open("w", encoding="utf-8") as file:
        print(text, end="", file=file, flush=True)
        os.fdatasync(file)
    temporary_path.replace(path)
