"""Subsampling of a replay's estimates to those that are scored or displayed."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable

from pitchsense.io.episodes.estimates import Belief, Estimates, convert_to_belief
from pitchsense.tools.evaluation.metrics import TIME_TOLERANCE_S
from pitchsense.types.estimates import World
from pitchsense.types.stamped import NS_PER_S

MIN_BIN_WIDTH_S = 0.2
MAX_SAMPLE_COUNT = 3200  # Per robot. A longer recording is displayed with wider bins.


def compute_bin_index(time_s: float, bin_width_s: float) -> int:
    """Return n for a time in ((n - 1) bin_width_s, n bin_width_s]."""
    return math.ceil((time_s - TIME_TOLERANCE_S) / bin_width_s)


class EstimateSampler:
    """Stores each robot's latest belief at each of `times`.

    Without `times` it stores one per time bin, and doubles the bin width whenever MAX_SAMPLE_COUNT is exceeded.
    """

    def __init__(self, times: Iterable[float] = ()) -> None:
        self._times, self._bin_width_s = sorted(times), MIN_BIN_WIDTH_S
        self._samples: defaultdict[float, dict[float, Belief]] = defaultdict(dict)
        self._latest_worlds: dict[int, World] = {}

    def add_world(self, world: World) -> None:
        """Each robot's worlds must be added in time order."""
        previous = self._latest_worlds.get(world.player)
        self._latest_worlds[world.player] = world
        if previous and self._find_bin(previous.stamp_ns / NS_PER_S) != self._find_bin(world.stamp_ns / NS_PER_S):
            self._store_world(previous)

    def collect_estimates(self) -> Estimates:
        """Flush each robot's latest world into the samples, and return them."""
        for world in self._latest_worlds.values():
            self._store_world(world)
        return self._samples

    def _find_bin(self, time_s: float) -> int:
        if self._times:
            return bisect_left(self._times, time_s - TIME_TOLERANCE_S)
        return compute_bin_index(time_s, self._bin_width_s)

    def _store_world(self, world: World) -> None:
        samples = self._samples[world.player]
        if belief := convert_to_belief(world):  # An empty belief has no rows in estimates.csv either.
            samples[world.stamp_ns / NS_PER_S] = belief
        if not self._times and len(samples) > MAX_SAMPLE_COUNT:
            self._bin_width_s *= 2
            for player, beliefs in self._samples.items():
                last_time_by_bin = {self._find_bin(time_s): time_s for time_s in beliefs}
                self._samples[player] = {time_s: beliefs[time_s] for time_s in last_time_by_bin.values()}
