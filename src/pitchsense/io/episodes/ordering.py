"""The order in which a recording's values are replayed, which is the same for bags and episodes."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pitchsense.types.percepts import FieldPercepts
from pitchsense.types.referee import RefereeState
from pitchsense.types.sensors import CameraImage, ExternalPose, InitialPose, Odometry
from pitchsense.types.stamped import NS_PER_S, Stamped
from pitchsense.types.team import ReceivedReport

_REORDER_WINDOW_NS = NS_PER_S  # Chosen by hand.
_TYPE_RANKS: dict[type[Stamped], int] = {  # Images and percepts follow these.
    value_type: rank
    for rank, value_type in enumerate((InitialPose, Odometry, RefereeState, ReceivedReport, ExternalPose))
}
_IMAGE_RANKS: dict[type[Stamped], int] = {FieldPercepts: 1, CameraImage: 2}  # An image's ball percepts come first.


class SortKey(NamedTuple):
    stamp_ns: int
    player: int
    type_rank: int
    source: str  # The camera, or the sender of a report.
    image_rank: int


def make_sort_key(player: int, value: Stamped) -> SortKey:
    value_type = type(value)
    source = f"{value.player:03}" if isinstance(value, ReceivedReport) else getattr(value, "camera", "")
    type_rank = _TYPE_RANKS.get(value_type, len(_TYPE_RANKS))
    return SortKey(value.stamp_ns, player, type_rank, source, _IMAGE_RANKS.get(value_type, 0))


def reorder_inputs(inputs: Iterable[tuple[int, Stamped]], dropped: Counter[str]) -> Iterator[tuple[int, Stamped]]:
    """Sort (player, value) pairs that arrive up to 1 s late. Later ones and duplicates are counted in `dropped`."""
    pending: dict[SortKey, Stamped] = {}
    heap: list[SortKey] = []
    last_key: SortKey | None = None
    for player, value in inputs:
        if (key := make_sort_key(player, value)) in pending:
            dropped["message with a duplicate stamp"] += 1
        elif last_key and key <= last_key:
            dropped["message recorded more than 1 s late"] += 1
        else:
            pending[key] = value
            heapq.heappush(heap, key)
            while heap[0].stamp_ns < value.stamp_ns - _REORDER_WINDOW_NS:
                last_key = heapq.heappop(heap)
                yield last_key.player, pending.pop(last_key)
    yield from ((key.player, pending[key]) for key in sorted(heap))
