"""Writes the result files of `replay`, from the values that pass through a replay."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pitchsense.io.episodes.csv_table import write_table
from pitchsense.io.episodes.estimates import write_estimates, write_truth
from pitchsense.io.episodes.export import export_episode
from pitchsense.io.episodes.reader import Episode
from pitchsense.io.loader import LoadedRecording
from pitchsense.pipeline.team_replay import FaultRecord
from pitchsense.tools.evaluation.cost import CostParams
from pitchsense.tools.evaluation.estimate_sampler import EstimateSampler
from pitchsense.tools.evaluation.metrics import Scores
from pitchsense.tools.evaluation.report.writer import CameraSnapshot, RunResults
from pitchsense.tools.evaluation.result_files import write_json, write_results
from pitchsense.tools.evaluation.run_statistics import RunEvent, RunStatistics
from pitchsense.types.estimates import World
from pitchsense.types.stamped import NS_PER_S, Stamped
from pitchsense.types.team import OutgoingPacket, ReceivedReport
from pitchsense.vision.common.overlays import encode_thumbnail

type _Observer = Callable[[int, Stamped], object]  # Takes a player number and one of that player's values.


class ReplayOutputs(NamedTuple):
    """Which of the optional outputs to write."""

    report: bool
    estimate_bag: bool
    episode: bool


class ReplayWriter:
    """Call `add_input` and `add_output` within `open_streams`, and then `write_summaries`."""

    def __init__(self, loaded: LoadedRecording, directory: Path, outputs: ReplayOutputs) -> None:
        self._loaded, self._directory, self._outputs = loaded, directory, outputs
        self._sampler, self._statistics = EstimateSampler(loaded.truth or ()), RunStatistics()

    @contextmanager
    def open_streams(self) -> Iterator[None]:
        """Open the files that are written during the replay."""
        loaded, directory, outputs = self._loaded, self._directory, self._outputs
        world_observers = [self._sampler.add_world] if loaded.truth or outputs.report else []
        with (
            write_estimates(directory / "estimates.csv", *world_observers) as self._estimate_writer,
            write_table(directory / "packets.csv", ("t", "robot", "bytes")) as self._packet_writer,
            _open_exporters(loaded, directory, outputs) as self._exporters,
        ):
            yield

    def add_input(self, player: int, value: Stamped) -> None:
        if self._outputs.report:
            self._statistics.observe_value(player, value)
        for export_value in self._exporters:
            export_value(player, value)

    def add_output(self, player: int, value: Stamped) -> None:
        if self._outputs.report:
            self._statistics.observe_value(player, value)
        if not isinstance(value, ReceivedReport):  # A replay of the export computes these again.
            for export_value in self._exporters:
                export_value(player, value)
        if type(value) is World:
            self._estimate_writer.add_world(value)
        elif type(value) is OutgoingPacket:
            self._packet_writer.writerow((value.stamp_ns / NS_PER_S, player, len(value.payload)))

    def write_summaries(
        self,
        timings: Scores,
        calibration: Mapping[int, dict[str, float]],
        faults: Mapping[int, Mapping[str, FaultRecord]],
        cost: CostParams,
    ) -> Scores | None:
        """Write the remaining files. Return the scores if there is ground truth."""
        (name, recording, truth), directory = self._loaded, self._directory
        robots = {
            player: {"estimates": estimates, "faults": {key: asdict(fault) for key, fault in faults[player].items()}}
            for player, estimates in calibration.items()
        }
        write_json(directory / "timings.json", timings)
        write_json(directory / "diagnostics.json", {"format_version": 1, "robots": robots})
        estimates, read_snapshots = self._sampler.collect_estimates(), partial(_read_snapshots, self._loaded)
        run = RunResults(
            f"replay of {name}", estimates, truth, recording.field, self._statistics, timings, read_snapshots
        )
        return write_results(directory, run, cost, self._outputs.report)


@contextmanager
def _open_exporters(loaded: LoadedRecording, directory: Path, outputs: ReplayOutputs) -> Iterator[list[_Observer]]:
    """Yield the writers of the requested bag and episode. They take the replay's inputs as well as its outputs."""
    get_context, truth = loaded.recording.get_context, loaded.truth
    with ExitStack() as stack:
        exporters: list[_Observer] = []
        if outputs.estimate_bag:
            from pitchsense.tools.evaluation.estimate_bag import write_estimate_bag  # Loads ROS's message libraries.

            exporters.append(stack.enter_context(write_estimate_bag(directory / "beliefs", get_context, truth)))
        if outputs.episode:
            exporters.append(stack.enter_context(export_episode(directory / "episode", get_context)))
            if truth:
                write_truth(directory / "episode" / "truth.csv.gz", truth)
        yield exporters


def _read_snapshots(loaded: LoadedRecording, events: Sequence[RunEvent]) -> Iterator[CameraSnapshot]:
    """Yield a thumbnail of the image nearest to each event. An episode has no images."""
    if not isinstance(loaded.recording, Episode):
        requests = [(event.robot, round(event.t * NS_PER_S)) for event in events]
        for player, stamp_ns, image in loaded.recording.find_nearest_images(requests):
            yield CameraSnapshot(stamp_ns / NS_PER_S, player, encode_thumbnail(image))
