"""Replay of a recording through each robot's stages."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from pitchsense.api.arguments import PathLike, parse_integer
from pitchsense.api.recording import Recording
from pitchsense.io.drop_causes import describe_drop
from pitchsense.io.episodes.estimate_arrays import EstimateTableBuilder, Table
from pitchsense.io.episodes.estimates import EstimateWriter
from pitchsense.pipeline.team_replay import FaultRecord, TeamReplay
from pitchsense.types.estimates import World
from pitchsense.types.stamped import Stamped

type Observer = Callable[[int, Stamped], object]  # Takes a player number and one of that player's values.


@dataclass(frozen=True, eq=False)
class ReplayResult:
    """What a replay estimated, and how it ran."""

    estimates: Table  # A structured array with the rows and columns of estimates.csv.
    timings: dict[str, dict[str, float]]  # By stage: calls, mean_ms, p99_ms and max_ms.
    dropped: dict[str, int]  # The number of invalid readings, by cause.
    faults: dict[int, dict[str, FaultRecord]]  # By player, then by key: first_t, duration_s and message.
    calibration: dict[int, dict[str, float]]  # By player: the values that /diagnostics would report at the end.


def replay_recording(
    recording: Recording | PathLike,
    *,
    seed: int = 0,
    on_input: Observer | None = None,
    on_output: Observer | None = None,
    keep_estimates: bool = True,
) -> ReplayResult:
    """Run a recording through each robot's stages, with the team link between them.

    on_input, on_output: called with a player number and each input or output of its stages, such as a World.
    keep_estimates: False leaves the table empty, so that memory does not grow with the recording's length.
    """
    seed = parse_integer("seed", seed)
    source = (recording if isinstance(recording, Recording) else Recording(recording))._start_pass().recording
    replay, table = TeamReplay(source.stages, source.get_context, seed), EstimateTableBuilder()
    writer = EstimateWriter(table.add_world)
    inputs = source.read_inputs()
    for player, value in replay.run(_notify_observer(inputs, on_input) if on_input else inputs):
        if on_output:
            on_output(player, value)
        if keep_estimates and type(value) is World:
            writer.add_world(value)
    writer.flush()
    diagnostics, details = replay.get_diagnostics(), replay.drop_details
    return ReplayResult(
        estimates=table.build_table(),
        timings=replay.compute_timings(),
        dropped={**source.dropped, **{describe_drop(key, details.get(key)): n for key, n in replay.dropped.items()}},
        faults={player: replay.faults[player] for player in diagnostics},
        calibration={player: each.estimates for player, each in diagnostics.items()},
    )


def _notify_observer(inputs: Iterator[tuple[int, Stamped]], observe: Observer) -> Iterator[tuple[int, Stamped]]:
    for player, value in inputs:
        observe(player, value)
        yield player, value
