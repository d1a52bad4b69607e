"""Deterministic offline replay of a team: a stage graph for each robot, and a lossless team link between them."""

from array import array
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from pitchsense.pipeline.graph import StageGraph
from pitchsense.pipeline.stage_registry import StageContext
from pitchsense.types.stage import Diagnostics
from pitchsense.types.stamped import NS_PER_S, Stamped
from pitchsense.types.team import IncomingPacket, OutgoingPacket

_LINK_DELAY_NS = NS_PER_S // 100  # Of the simulated team link. Chosen by hand.
_DIAGNOSTICS_PERIOD_NS = NS_PER_S


@dataclass
class FaultRecord:
    """One fault of one robot, over a whole replay. The field names are keys of diagnostics.json."""

    first_t: float  # The time (s) of its first report.
    duration_s: float = 0.0
    message: str = ""  # The most recent text.


class TeamReplay:
    def __init__(self, stages: tuple[str, ...], get_context: Callable[[int], StageContext], seed: int) -> None:
        """`get_context` receives a player number."""
        self._stages, self._get_context, self._seed = stages, get_context, seed
        self._graphs: dict[int, StageGraph] = {}
        self._durations_s: defaultdict[str, array[float]] = defaultdict(lambda: array("f"))
        self._packets_in_transit: deque[tuple[int, IncomingPacket]] = deque()  # With the sender.
        self._last_diagnostics_ns: dict[int, int] = {}
        self.faults: defaultdict[int, dict[str, FaultRecord]] = defaultdict(dict)  # By player, then by key.

    def run(self, inputs: Iterable[tuple[int, Stamped]]) -> Iterator[tuple[int, Stamped]]:
        """Yield `(player, output)` for every stage output, given `(player, input)` in time order."""
        yield from self.process_inputs(inputs)
        for graph in self._graphs.values():
            graph.finish_input()

    def process_inputs(self, inputs: Iterable[tuple[int, Stamped]]) -> Iterator[tuple[int, Stamped]]:
        """Like `run`, for a part of the inputs: the next call continues with the packets that are in transit."""
        packets_in_transit = self._packets_in_transit
        for player, value in inputs:
            while packets_in_transit:
                sender, packet = packets_in_transit[0]
                if packet.stamp_ns > value.stamp_ns:
                    break
                packets_in_transit.popleft()
                for receiver, graph in self._graphs.items():
                    if receiver != sender:
                        yield from ((receiver, output) for output in graph.process_input(packet))
            if player not in self._graphs:
                context = self._get_context(player)
                self._graphs[player] = StageGraph(self._stages, context, self._seed, self._record_duration)
            for output in self._graphs[player].process_input(value):
                if isinstance(output, OutgoingPacket):
                    packet = IncomingPacket(output.stamp_ns + _LINK_DELAY_NS, output.payload)
                    packets_in_transit.append((player, packet))
                yield player, output
            if value.stamp_ns - self._last_diagnostics_ns.setdefault(player, value.stamp_ns) >= _DIAGNOSTICS_PERIOD_NS:
                self._record_faults(player, value.stamp_ns)

    @property
    def dropped(self) -> Counter[str]:
        """The number of readings that the stages of all players have dropped, by key."""
        return sum((graph.dropped for graph in self._graphs.values()), Counter())

    @property
    def drop_details(self) -> dict[str, str]:
        """The message of one error for each key of `dropped` that has one."""
        return {key: details for graph in self._graphs.values() for key, details in graph.drop_details.items()}

    def get_diagnostics(self) -> dict[int, Diagnostics]:
        """Return the current diagnostics, by player."""
        return {player: graph.get_diagnostics() for player, graph in sorted(self._graphs.items())}

    def compute_timings(self) -> dict[str, dict[str, float]]:
        """Return the number of handler calls and statistics of their durations, by stage."""
        timings = {}
        for stage in filter(self._durations_s.__contains__, self._stages):
            times_ms = 1000 * np.array(self._durations_s[stage], dtype=float)
            metrics = {"mean_ms": times_ms.mean(), "p99_ms": np.percentile(times_ms, 99), "max_ms": times_ms.max()}
            timings[stage] = {"calls": len(times_ms)} | {name: round(float(ms), 4) for name, ms in metrics.items()}
        return timings

    def _record_faults(self, player: int, stamp_ns: int) -> None:
        self._last_diagnostics_ns[player] = stamp_ns
        for key, message in self._graphs[player].get_diagnostics().faults.items():
            fault = self.faults[player].setdefault(key, FaultRecord(stamp_ns / NS_PER_S))
            fault.duration_s, fault.message = fault.duration_s + _DIAGNOSTICS_PERIOD_NS / NS_PER_S, message

    def _record_duration(self, stage: str, duration_s: float) -> None:
        self._durations_s[stage].append(duration_s)
