"""Recovery of a storage file that was truncated, as by a power loss: its readable part is copied to a valid file."""

import bz2
import shutil
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing, suppress
from io import SEEK_CUR, BytesIO
from pathlib import Path
from typing import BinaryIO

import lz4.frame
import zstandard
from mcap.exceptions import McapError
from mcap.records import Channel, Message, Schema
from mcap.stream_reader import StreamReader
from mcap.writer import Writer
from rosbags import rosbag1
from rosbags.interfaces import Connection
from rosbags.rosbag1.reader import Header, RecordType, read_bytes, read_uint32
from rosbags.typesys.msg import normalize_msgtype

SQLITE_JOURNAL_SUFFIXES = "-wal", "-journal"  # SQLite leaves these files beside a database that it did not close.
_MAX_MCAP_RECORD_BYTES = 1 << 30  # Bounds the allocation that a corrupt length field can cause.


def recover_storage_file(damaged_path: Path, original_path: Path, output_path: Path) -> None:
    """`damaged_path` has the decompressed content of `original_path`. The suffix of `output_path` gives the format."""
    if output_path.suffix == ".db3":
        _recover_sqlite(damaged_path, original_path, output_path)
        return
    with damaged_path.open("rb") as file:
        (_recover_ros1 if output_path.suffix == ".bag" else _recover_mcap)(file, output_path)


def _recover_mcap(file: BinaryIO, output_path: Path) -> None:
    writer = Writer(str(output_path))
    schema_ids, channel_ids = dict[int, int](), dict[int, int]()  # From the ids in `file` to those in the output.
    writer.start("ros2")
    with suppress(McapError, ValueError, LookupError, RuntimeError, struct.error, zstandard.ZstdError):
        for record in StreamReader(file, validate_crcs=True, record_size_limit=_MAX_MCAP_RECORD_BYTES).records:
            if isinstance(record, Schema) and record.id not in schema_ids:
                schema_ids[record.id] = writer.register_schema(record.name, record.encoding, record.data)
            elif isinstance(record, Channel) and record.id not in channel_ids:
                schema_id = schema_ids.get(record.schema_id, 0)
                channel_ids[record.id] = writer.register_channel(record.topic, record.message_encoding, schema_id)
            elif isinstance(record, Message):
                writer.add_message(channel_ids[record.channel_id], record.log_time, record.data, record.publish_time)
    writer.finish()


def _recover_sqlite(damaged_path: Path, original_path: Path, output_path: Path) -> None:
    """Open a copy, because SQLite modifies the database when it applies the journal."""
    copy_path = shutil.copyfile(damaged_path, output_path.with_name("copy.db3"))
    for suffix in SQLITE_JOURNAL_SUFFIXES:
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{original_path}{suffix}", f"{copy_path}{suffix}")
    with closing(sqlite3.connect(copy_path)) as source, closing(sqlite3.connect(output_path)) as target, target:
        source.execute("PRAGMA writable_schema = ON")  # Otherwise it rejects a file shorter than its header states.
        for table in ("schema", "metadata", "topics", "message_definitions", "messages"):
            columns = [name for _, name, *_ in source.execute(f"PRAGMA table_info({table})")]
            if columns and all(name.isidentifier() for name in columns):
                target.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
                with suppress(sqlite3.DatabaseError):
                    rows = source.execute(f"SELECT * FROM {table}")
                    target.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})", rows)
        target.execute("CREATE INDEX timestamp_idx ON messages (timestamp)")


def _recover_ros1(file: BinaryIO, output_path: Path) -> None:
    connections: dict[int, Connection] = {}
    file.readline()  # The version line.
    with (
        rosbag1.Writer(output_path) as writer,
        suppress(rosbag1.ReaderError, OSError, EOFError, RuntimeError, LookupError),
    ):
        for header, data in _read_ros1_records(file):
            if header.get_uint8("op") == RecordType.MSGDATA:
                writer.write(connections[header.get_uint32("conn")], header.get_time("time"), data)
            elif header.get_uint8("op") == RecordType.CONNECTION and header.get_uint32("conn") not in connections:
                connection_header = Header.read(BytesIO(struct.pack("<L", len(data)) + data))
                connections[header.get_uint32("conn")] = writer.add_connection(
                    header.get_string("topic"),
                    normalize_msgtype(connection_header.get_string("type")),
                    msgdef=connection_header.get_string("message_definition"),
                    md5sum=connection_header.get_string("md5sum"),
                    callerid=str(header.get_uint32("conn")),
                )


def _read_ros1_records(file: BinaryIO) -> Iterator[tuple[Header, bytes]]:
    """Flatten the chunks. An uncompressed chunk's records follow its header, even if it was never closed."""
    while file.read(1):
        file.seek(-1, SEEK_CUR)
        header, size_bytes = Header.read(file), read_uint32(file)
        if header.get_uint8("op") != RecordType.CHUNK:
            yield header, read_bytes(file, size_bytes)
        elif (compression := header.get_string("compression")) != "none":
            decompress = bz2.decompress if compression == "bz2" else lz4.frame.decompress
            yield from _read_ros1_records(BytesIO(decompress(read_bytes(file, size_bytes))))
