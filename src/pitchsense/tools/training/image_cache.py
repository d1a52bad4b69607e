"""Decoded training images, within a memory limit."""

import threading
from collections import OrderedDict
from pathlib import Path

from pitchsense.common.array_types import AnyArray
from pitchsense.io.images import read_reduced_image


class ImageCache:
    """An LRU cache bounded in bytes: a dataset may mix camera frames with photographs twenty times as large."""

    def __init__(self, max_bytes: int) -> None:
        self._images = OrderedDict[Path, AnyArray]()
        self._free_bytes = max_bytes
        self._lock = threading.Lock()

    def read_image(self, path: Path) -> AnyArray:
        """Thread-safe. Decoding does not hold the lock."""
        with self._lock:
            if path in self._images:
                self._images.move_to_end(path)
                return self._images[path]
        image = read_reduced_image(path)
        with self._lock:
            if self._images.setdefault(path, image) is image:
                self._free_bytes -= image.nbytes
            while self._free_bytes < 0 and len(self._images) > 1:
                _, evicted_image = self._images.popitem(last=False)
                self._free_bytes += evicted_image.nbytes
        return image
