"""Passes the items of a blocking iterator from a producer thread to the node's thread."""

import threading
from collections import deque
from collections.abc import Callable, Iterator

from pitchsense.ros.diagnostics import DiagnosticsPublisher
from pitchsense.ros.node import Node

_JOIN_TIMEOUT_S = 2.0


class BoundedCallbackQueue[T]:
    """Calls `callback` for each item, on the node's thread. A full queue discards its oldest item."""

    def __init__(
        self, node: Node, capacity: int, callback: Callable[[T], None], diagnostics: DiagnosticsPublisher
    ) -> None:
        self._items: deque[T] = deque(maxlen=capacity)
        self._callback, self._diagnostics = diagnostics.catch_errors(callback), diagnostics
        self._guard_condition = node.create_guard_condition(self._process_items)
        self._thread: threading.Thread | None = None
        self.close_requested = threading.Event()

    def start_producer(self, source: Iterator[T]) -> None:
        """Iterate over `source` in a thread. It must check `close_requested` several times a second."""
        target = self._diagnostics.catch_errors(self._enqueue_items)
        self._thread = threading.Thread(target=target, args=(source,), daemon=True)
        self._thread.start()

    def close(self) -> None:
        self.close_requested.set()
        if self._thread:
            self._thread.join(_JOIN_TIMEOUT_S)

    def _enqueue_items(self, source: Iterator[T]) -> None:
        for item in source:
            if self.close_requested.is_set():
                return
            self._items.append(item)
            self._guard_condition.trigger()

    def _process_items(self) -> None:
        for _ in range(len(self._items)):
            self._callback(self._items.popleft())
