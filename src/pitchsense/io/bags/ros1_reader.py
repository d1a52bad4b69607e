"""Reading a ROS 1 bag one chunk at a time. rosbags' reader keeps an index of every message in memory."""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple, override

from rosbags.interfaces import Connection
from rosbags.rosbag1.reader import ChunkInfo, IndexData, Reader


class _ChunkEntry(NamedTuple):
    connection: Connection | None  # None for the sentinel that precedes a chunk's messages.
    time_ns: int
    data: bytes


class Ros1Reader(Reader):
    @override
    def read_index_data(self, pos: int, indexes: dict[int, list[IndexData]]) -> None:
        """Do nothing: `_read_chunk` reads each chunk's index on demand."""

    def stream_messages(self, connections: Collection[Connection]) -> Iterator[tuple[Connection, int, bytes]]:
        """Yield the same as `messages`, by merging the chunks, which may overlap in time."""
        chunks = [
            self._read_chunk(info, connections)
            for info in self.chunk_infos
            if any(connection.id in info.connection_counts for connection in connections)
        ]
        merged = heapq.merge(*chunks, key=lambda entry: entry.time_ns)
        return ((connection, time_ns, data) for connection, time_ns, data in merged if connection)

    def _read_chunk(self, info: ChunkInfo, connections: Collection[Connection]) -> Iterator[_ChunkEntry]:
        yield _ChunkEntry(None, info.start_time, b"")  # Defers the read until the merge reaches this time.
        assert self.bio
        self.bio.seek(self.chunks[info.pos].datapos + self.chunks[info.pos].datasize)
        self.indexes = defaultdict(list)
        for _ in info.connection_counts:
            super().read_index_data(info.pos, self.indexes)
        for index in self.indexes.values():
            index.sort()
        yield from list(map(_ChunkEntry._make, self.messages(connections)))
