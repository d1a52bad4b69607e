"""Reading ROS 1 and ROS 2 bags as a stream of messages, without a running ROS."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from compression import zstd
from pathlib import Path
from typing import Any, NamedTuple

import pydantic
from rosbags.serde import SerdeError

from pitchsense.common.errors import InputError, InvalidReadingError
from pitchsense.common.parameters import parse_model
from pitchsense.common.resources import list_visible_entries
from pitchsense.common.yaml_loader import read_yaml
from pitchsense.conversions.message_type_names import strip_package
from pitchsense.io.bags.deserialization import get_type_name, make_deserializer
from pitchsense.io.bags.paths import FLIGHT_FILE_GLOB, METADATA_FILE, is_storage_file, list_bag_paths
from pitchsense.io.bags.ros1_reader import Ros1Reader
from pitchsense.io.bags.storage_file import StorageFile, make_absolute_topic, open_storage_file, scan_storage_file
from pitchsense.io.drop_causes import describe_drop
from pitchsense.types.stamped import NS_PER_S

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # No CDR message starts with these bytes.
_SPLIT_TOLERANCE_NS = 2 * NS_PER_S  # The gap or overlap between consecutive files of a split bag. Chosen by hand.
_SPLIT_FILE_NAME = re.compile(r"(?P<prefix>.*)_(?P<number>\d+)\.[\w.]+")  # Of rosbag2 and of the flight recorder.
_MAX_LISTED_TOPICS = 20


class BagMessage(NamedTuple):
    topic: str
    recorded_ns: int
    content: Any


class _BagfileInformation(pydantic.BaseModel):
    relative_file_paths: list[str]


class _Metadata(pydantic.BaseModel):
    """metadata.yaml. Everything but the list of files is read from the files themselves."""

    rosbag2_bagfile_information: _BagfileInformation


class BagReader:
    """The output of one recorder, in one storage file or split over several. One file is open at a time."""

    def __init__(self, path: Path, files: list[StorageFile], file_errors: Mapping[Path, InputError]) -> None:
        """`file_errors` has the recording's entirely unreadable files."""
        self.path, self._files, self._file_errors = path, files, file_errors
        self.truncated_files = [file.path for file in files if file.recovered_path]
        self.name, _, _ = (path.absolute().parent if path.name == "bag" else path.absolute()).name.partition(".")
        self.types = dict(sorted(item for file in files for item in file.types.items()))  # By non-empty topic.
        self.message_counts = sum((file.message_counts for file in files), Counter[str]())
        self.start_ns, self.end_ns = min(file.start_ns for file in files), max(file.end_ns for file in files)
        self.duration_ns = self.end_ns - self.start_ns
        self.vendor = ""  # A description with further definitions for the types whose own the bag lacks.

    def concatenate_bag(self, later: BagReader) -> BagReader:
        return BagReader(self.path, self._files + later._files, self._file_errors)

    def list_topics(self, *type_names: str) -> list[str]:
        """Return the topics whose message type, without its package, is one of `type_names`."""
        return [topic for topic, message_type in self.types.items() if strip_package(message_type) in type_names]

    @property
    def topic_summary(self) -> str:
        """The topics and their types, for an error message."""
        entries = [f"{topic} ({strip_package(message_type)})" for topic, message_type in self.types.items()]
        if len(entries) > _MAX_LISTED_TOPICS:
            entries[_MAX_LISTED_TOPICS:] = [f"and {len(entries) - _MAX_LISTED_TOPICS} more"]
        return f"its topics: {', '.join(entries)}" if entries else "it contains no messages"

    def read_first_message(self, topic: str) -> Any:
        """Return None if all of the topic's messages are corrupt."""
        return next((message.content for message in self.read_messages({topic})), None)

    def read_messages(self, topics: Collection[str], dropped: Counter[str] | None = None) -> Iterator[BagMessage]:
        """Yield the messages on `topics` in recording order. `dropped` counts corrupt messages and unreadable files."""
        if dropped is not None:
            dropped |= _count_errors_by_directory(self._file_errors)
        for file in self._files if topics else ():
            with open_storage_file(file.recovered_path or file.path) as reader:
                connections = [each for each in reader.connections if make_absolute_topic(each.topic) in topics]
                is_ros1 = isinstance(reader, Ros1Reader)
                read_records = reader.stream_messages if isinstance(reader, Ros1Reader) else reader.messages
                for connection, recorded_ns, data in read_records(connections) if connections else ():
                    topic = make_absolute_topic(connection.topic)
                    deserialize = make_deserializer(get_type_name(connection), connection.msgdef, is_ros1, self.vendor)
                    is_compressed = not is_ros1 and data[: len(_ZSTD_MAGIC)] == _ZSTD_MAGIC
                    try:
                        content = deserialize(zstd.decompress(data) if is_compressed else data)
                    except SerdeError, zstd.ZstdError:
                        if dropped is not None:
                            dropped[f"corrupt message on {topic}"] += 1
                    else:
                        yield BagMessage(topic, recorded_ns, content)


def find_bags(path: Path) -> list[BagReader]:
    """Return the bag at `path`, or the bags in that directory. Raises InputError if none is readable."""
    file_errors: dict[Path, InputError] = {}
    if bags := [bag for bag_path in list_bag_paths(path) for bag in _open_bags(bag_path, file_errors)]:
        return bags
    if file_errors:
        raise next(iter(file_errors.values()))
    raise InputError(path, "is not a bag (.mcap, .db3 or .bag), nor a directory that contains one")


def open_single_bag(path: Path) -> BagReader:
    bags = find_bags(path)
    if len(bags) > 1:
        raise InputError(path, f"contains several bags; pass one of them: {' '.join(str(bag.path) for bag in bags)}")
    return bags[0]


def count_invalid_message(dropped: Counter[str], error: InvalidReadingError) -> None:
    """Count `error` in one entry for its key, which quotes the first such error. Later ones differ only in values."""
    prefix = describe_drop(error.key, "")
    dropped[next((cause for cause in dropped if cause.startswith(prefix)), f"{prefix}{error}")] += 1


def _count_errors_by_directory(file_errors: Mapping[Path, InputError]) -> Counter[str]:
    first_errors = {path.parent: file_errors[path] for path in reversed(list(file_errors))}
    return Counter(f"unreadable file, such as {first_errors[path.parent]}" for path in file_errors)


def _open_bags(path: Path, file_errors: dict[Path, InputError]) -> list[BagReader]:
    """Return the bags that the storage files at `path` form. Unreadable files are added to `file_errors`."""
    if not path.is_dir():
        return [BagReader(path, [scan_storage_file(path)], file_errors)]
    if (metadata_path := path / METADATA_FILE).exists():
        metadata = parse_model(_Metadata, read_yaml(metadata_path), metadata_path)
        if not (names := metadata.rosbag2_bagfile_information.relative_file_paths):
            raise InputError(metadata_path, "relative_file_paths is empty")
        groups = [_scan_files([path / Path(name).name for name in names], file_errors)]
    else:
        file_paths = sorted(filter(is_storage_file, list_visible_entries(path)), key=_make_numeric_sort_key)
        files = _scan_files(file_paths, file_errors)
        # A flight recorder's directory is one bag, regardless of gaps and clock jumps.
        is_flight_recording = all(file_path.match(FLIGHT_FILE_GLOB) for file_path in file_paths)
        groups = [files] if is_flight_recording else _group_split_files(files)
    return [BagReader(path if len(groups) == 1 else group[0].path, group, file_errors) for group in groups if group]


def _make_numeric_sort_key(path: Path) -> tuple[int, str]:
    return len(path.name), path.name  # 10 sorts after 9.


def _scan_files(paths: list[Path], file_errors: dict[Path, InputError]) -> list[StorageFile]:
    files = []
    for path in paths:
        try:
            files.append(scan_storage_file(path))
        except InputError as error:
            file_errors[path] = error
    return files


def _group_split_files(files: list[StorageFile]) -> list[list[StorageFile]]:
    groups: list[list[StorageFile]] = []
    for file in sorted(files, key=lambda file: file.start_ns):
        if group := next((group for group in groups if _is_continuation(group[-1], file)), None):
            group.append(file)
        else:
            groups.append([file])
    return sorted(groups, key=lambda group: group[0].path)


def _is_continuation(earlier: StorageFile, later: StorageFile) -> bool:
    """Return whether the names differ only in digits and `later` follows in time, unlike another robot's file."""
    has_similar_name = len({re.sub(r"\d+", "", file.path.name) for file in (earlier, later)}) == 1
    overlap_ns, duration_ns = earlier.end_ns - later.start_ns, earlier.end_ns - earlier.start_ns
    # Each missing file may have lasted up to twice as long as `earlier`.
    max_gap_ns = _SPLIT_TOLERANCE_NS + 2 * duration_ns * _count_missing_files(earlier.path, later.path)
    return has_similar_name and -max_gap_ns < overlap_ns < min(_SPLIT_TOLERANCE_NS, duration_ns / 2)


def _count_missing_files(earlier: Path, later: Path) -> int:
    first, second = _SPLIT_FILE_NAME.fullmatch(earlier.name), _SPLIT_FILE_NAME.fullmatch(later.name)
    if not (first and second and first["prefix"] == second["prefix"]):
        return 0
    return max(int(second["number"]) - int(first["number"]) - 1, 0)
