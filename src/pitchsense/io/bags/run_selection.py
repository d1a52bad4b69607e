"""Selection of one run for each robot. A run is the flight recording of one recorder process."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from itertools import pairwise
from operator import attrgetter

from pitchsense.io.bags.reader import BagReader
from pitchsense.types.stamped import NS_PER_S

_MAX_RESPAWN_GAP_NS = 10 * NS_PER_S  # Chosen by hand.


def select_runs(
    robot_keys: Mapping[BagReader, Hashable], parameters: Mapping[BagReader, object]
) -> tuple[list[BagReader], list[str]]:
    """Return one bag for each distinct value of `robot_keys`, and a note for each robot that has other runs.

    The latest runs that overlap in time are selected. If the robots' clocks give no overlap, each robot's latest is.
    """
    runs_by_robot = defaultdict[Hashable, list[BagReader]](list)
    for run in sorted(robot_keys, key=attrgetter("path")):
        runs_by_robot[robot_keys[run]].append(run)
    candidates = [_join_respawns(runs, parameters) for runs in runs_by_robot.values()]
    selected = [runs[-1] for runs in candidates]
    for reference in sorted((run for runs in candidates for run in runs), key=attrgetter("start_ns"), reverse=True):
        overlapping = [max(runs, key=lambda run: _compute_overlap_ns(run, reference)) for runs in candidates]
        if len(candidates) > 1 and all(_compute_overlap_ns(run, reference) > 0 for run in overlapping):
            selected = overlapping
            break
    notes = [
        f"selected {run.path} of that robot's {len(runs)} flight recordings; to replay another, pass its directory"
        for run, runs in zip(selected, candidates, strict=True)
        if len(runs) > 1
    ]
    return selected, notes


def _join_respawns(runs: list[BagReader], parameters: Mapping[BagReader, object]) -> list[BagReader]:
    """Append each run to the previous one if it starts within _MAX_RESPAWN_GAP_NS and has equal `parameters`."""
    joined = runs[:1]
    for previous, run in pairwise(runs):
        if 0 <= run.start_ns - previous.end_ns < _MAX_RESPAWN_GAP_NS and parameters[run] == parameters[previous]:
            joined[-1] = joined[-1].concatenate_bag(run)
        else:
            joined.append(run)
    return joined


def _compute_overlap_ns(first: BagReader, second: BagReader) -> int:
    return min(first.end_ns, second.end_ns) - max(first.start_ns, second.start_ns)
