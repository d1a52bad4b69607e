"""Remote procedure calls between a worker and its bridge, over a socket pair and one shared memory buffer.

Both are inherited descriptors, so no other process can reach them, and they leave no file behind. A call's arguments
and its result are in the buffer. One buffer is enough, because a caller blocks until the result arrives, and the
receiver copies the contents before it acts. A notification does not block, so it is sent through the socket.
"""

import mmap
import pickle
import socket
import threading
import traceback
from contextlib import suppress
from typing import Any

BUFFER_BYTES = 1 << 30  # Address space: only the pages that are written take memory.
_PICKLE_PROTOCOL = 5  # The latest that Python 3.10 reads.
_CALL, _NOTIFICATION, _RESULT, _ERROR = range(4)


class ChannelClosedError(Exception):
    """The other process has exited, or has not answered within the socket's timeout."""


class Channel:
    """The other process calls the methods of `target`. Only `notify` may be called on more than one thread."""

    def __init__(self, connection: socket.socket, buffer_descriptor: int, target: object) -> None:
        self._connection, self._reader, self._target = connection, connection.makefile("rb"), target
        self._buffer = mmap.mmap(buffer_descriptor, BUFFER_BYTES)
        self._send_lock = threading.Lock()

    def call(self, method_name: str, *arguments: Any) -> Any:
        """Return the remote method's result. Raises RuntimeError for its exception, and ChannelClosedError."""
        self._send_buffered(_CALL, (method_name, arguments))
        return self.serve_requests()

    def notify(self, method_name: str, *arguments: Any) -> None:
        """Call the remote method without waiting. If the channel is closed, the next `call` reports it."""
        self._send(_NOTIFICATION, (method_name, arguments))

    def serve_requests(self) -> Any:
        """Serve calls and notifications until a result arrives, and return it. Raises ChannelClosedError."""
        while True:
            frame_type, content = self._receive()
            if frame_type == _RESULT:
                return content
            if frame_type == _ERROR:
                description, remote_traceback = content
                raise RuntimeError(description) from RuntimeError(remote_traceback)
            method_name, arguments = content
            try:
                reply = _RESULT, getattr(self._target, method_name)(*arguments)
            except ChannelClosedError:
                raise
            except Exception as error:
                if frame_type == _NOTIFICATION:
                    traceback.print_exc()
                reply = _ERROR, (str(error), traceback.format_exc())
            if frame_type == _CALL:
                self._send_buffered(*reply)

    def close(self) -> None:
        self._reader.close()
        self._connection.close()
        self._buffer.close()

    def _send_buffered(self, frame_type: int, content: object) -> None:
        self._buffer.seek(0)
        pickle.dump(content, self._buffer, _PICKLE_PROTOCOL)  # It writes an image without an intermediate copy.
        self._send(frame_type, self._buffer.tell())

    def _send(self, frame_type: int, content: object) -> None:
        with self._send_lock, suppress(OSError):
            self._connection.sendall(pickle.dumps((frame_type, content), _PICKLE_PROTOCOL))

    def _receive(self) -> tuple[int, Any]:
        try:
            frame_type, content = pickle.load(self._reader)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            raise ChannelClosedError from error
        if frame_type == _NOTIFICATION:
            return frame_type, content
        with memoryview(self._buffer)[:content] as view:
            return frame_type, pickle.loads(view)
