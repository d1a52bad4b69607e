"""rosbags' reader of one ROS 2 storage file, modified to treat a non-ROS schema as absent.

Unmodified, it rejects the entire file for one such schema: JSON, protobuf, or the `unknown` that rosbag2 writes for a
type whose definition it cannot find.
"""

from io import SEEK_END, BytesIO
from typing import override

import apsw
from mcap.data_stream import ReadDataStream, RecordBuilder
from mcap.opcode import Opcode
from mcap.records import Schema
from rosbags import rosbag2
from rosbags.rosbag2.storage_mcap import McapReader, read_sized, write_record
from rosbags.rosbag2.storage_sqlite3 import Sqlite3Reader

_ROS_ENCODINGS = "ros2msg", "ros2idl"


class _McapReader(McapReader):
    @override
    def read_index(self) -> None:
        """Read a copy of the summary section in which the non-ROS schemas are empty."""
        file, data_end, summary = self.bio, self.data_end, BytesIO()
        assert file
        file.seek(data_end)
        while (opcode := ord(file.read(1))) != Opcode.FOOTER:
            content = BytesIO(read_sized(file))
            schema = Schema.read(ReadDataStream(content)) if opcode == Opcode.SCHEMA else None
            if schema and schema.encoding not in _ROS_ENCODINGS:
                Schema(id=schema.id, name=schema.name, encoding="", data=b"").write(builder := RecordBuilder())
                summary.write(builder.end())
            else:
                content.seek(0, SEEK_END)
                write_record(summary, opcode, content)
        summary.write(bytes([Opcode.FOOTER]))
        self.bio, self.data_end = summary, 0
        try:
            super().read_index()
        finally:
            self.bio, self.data_end = file, data_end


class _Sqlite3Reader(Sqlite3Reader):
    @override
    def open(self) -> None:
        """Install a temporary hook, because rosbags creates its SQLite connections internally."""
        apsw.connection_hooks.append(_hide_non_ros_schemas)
        try:
            super().open()
        finally:
            apsw.connection_hooks.remove(_hide_non_ros_schemas)


def _hide_non_ros_schemas(connection: apsw.Connection) -> None:
    """Shadow the table of definitions with a temporary view, which is not written to the file."""
    connection.execute(
        "CREATE TEMP VIEW message_definitions AS "
        f"SELECT * FROM main.message_definitions WHERE encoding IN {_ROS_ENCODINGS}"
    )


class Ros2Reader(rosbag2.Reader):
    STORAGE_PLUGINS = {".mcap": _McapReader, ".db3": _Sqlite3Reader}  # noqa: RUF012
