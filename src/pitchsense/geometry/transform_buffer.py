"""A tree of coordinate frames with the recent history of each transform, like tf2's buffer, for nodes and bags."""

from collections.abc import Mapping

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.errors import InvalidReadingError
from pitchsense.geometry.transform3 import Transform3, check_transform, convert_to_matrix
from pitchsense.geometry.transform_history import MissingTransformError, TransformHistory

_MAX_FRAMES = 1000  # It bounds the memory that a faulty publisher can take.


def list_ancestors(frame: str, parents: Mapping[str, str]) -> list[str]:
    """Return `frame`, its parent and so on, up to the root or to the end of a cycle."""
    frames = [frame]
    while (parent := parents.get(frames[-1])) is not None and parent not in frames:
        frames.append(parent)
    return frames


class TransformBuffer:
    def __init__(self) -> None:
        self.frames: set[str] = set()
        # Each is by child frame.
        self.parents: dict[str, str] = {}
        self._static: dict[str, Float64Array] = {}
        self._histories: dict[str, TransformHistory] = {}

    def set_transform(self, parent: str, child: str, parent_from_child: Transform3, stamp_ns: int | None) -> None:
        """Record a transform, which is static if `stamp_ns` is None. Raises InvalidReadingError."""
        check_transform(parent_from_child)
        if len(self.parents) >= _MAX_FRAMES and child not in self.parents:
            raise InvalidReadingError(
                "too_many_frames", f"{child!r} exceeds the limit of {_MAX_FRAMES} coordinate frames"
            )
        if self.parents.get(child) != parent or (child in self._static) != (stamp_ns is None):
            self._static.pop(child, None)
            self._histories.pop(child, None)
            self.parents[child] = parent
            self.frames = {*self.parents, *self.parents.values()}
        if stamp_ns is None:
            self._static[child] = convert_to_matrix(parent_from_child)
            return
        if child not in self._histories:
            self._histories[child] = TransformHistory(f"the transform from {parent[:100]} to {child[:100]}")
        self._histories[child].add_sample(stamp_ns, parent_from_child)

    def is_connected(self, target: str, source: str) -> bool:
        return list_ancestors(target, self.parents)[-1] == list_ancestors(source, self.parents)[-1]

    def list_dynamic_links(self, target: str, source: str) -> list[TransformHistory]:
        """Return the links between two connected frames that are not static, in order from `target`."""
        target_branch, source_branch = self._find_branches(target, source)
        frames = *target_branch, *reversed(source_branch)
        return [self._histories[frame] for frame in frames if frame in self._histories]

    def lookup_static_transform(self, target: str, source: str) -> Float64Array | None:
        """Return `target_from_source` if the frames differ and only static links connect them."""
        if target == source or not self.is_connected(target, source) or self.list_dynamic_links(target, source):
            return None
        return self.lookup_transform(target, source, 0)

    def lookup_transform(self, target: str, source: str, stamp_ns: int) -> Float64Array:
        """Return the 4x4 `target_from_source` at `stamp_ns`. Raises MissingTransformError, which names the link."""
        target_branch, source_branch = self._find_branches(target, source)
        root_from_source = self._compose_chain(source_branch, stamp_ns)
        if not target_branch:
            return root_from_source
        target_from_source: Float64Array = np.linalg.solve(
            self._compose_chain(target_branch, stamp_ns), root_from_source
        )
        return target_from_source

    def _find_branches(self, target: str, source: str) -> tuple[list[str], list[str]]:
        """Return the frames from each of the two up to their common ancestor, which is excluded."""
        target_ancestors, source_ancestors = list_ancestors(target, self.parents), list_ancestors(source, self.parents)
        root = next((frame for frame in source_ancestors if frame in target_ancestors), None)
        if root is None:
            raise MissingTransformError("/tf does not connect them")
        return target_ancestors[: target_ancestors.index(root)], source_ancestors[: source_ancestors.index(root)]

    def _compose_chain(self, frames: list[str], stamp_ns: int) -> Float64Array:
        """Return the transform from the first of `frames` to the parent of the last."""
        chain = np.eye(4)
        for frame in frames:
            if (parent_from_child := self._static.get(frame)) is None:
                parent_from_child = convert_to_matrix(self._histories[frame].get_transform(stamp_ns))
            chain = parent_from_child @ chain
        return chain
