"""Replay of a recording in memory, for its scores only."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from pitchsense.common.errors import InputError
from pitchsense.io.episodes.estimates import Estimates, EstimateWriter, GroundTruth
from pitchsense.io.loader import LoadedRecording, open_recording
from pitchsense.pipeline.team_replay import TeamReplay
from pitchsense.tools.evaluation.estimate_sampler import EstimateSampler
from pitchsense.tools.evaluation.metrics import Scores, compute_scores
from pitchsense.types.estimates import World
from pitchsense.types.stamped import Stamped

type ReplayInputs = Iterable[tuple[int, Stamped]]
type ReplayObserver = Callable[[int, Stamped], object]  # Called with the player and each input and output value.


def load_recording_with_truth(
    path: Path, params: Path | None = None, overrides: Mapping[str, Any] | None = None
) -> tuple[LoadedRecording, GroundTruth]:
    loaded = open_recording(path, params, overrides)
    if loaded.truth is None:
        raise InputError(path, "has no truth.csv.gz to score against")
    return loaded, loaded.truth


class SampledReplay:
    """A replay that stores the estimates at the ground truth's times."""

    def __init__(self, replay: TeamReplay, truth: GroundTruth, *observers: ReplayObserver) -> None:
        self._replay, self._observers = replay, observers
        self._sampler = EstimateSampler(truth)
        self._writer = EstimateWriter(self._sampler.add_world)

    def replay_inputs(self, inputs: ReplayInputs) -> Estimates:
        """Continue the replay with `inputs`, and return the estimates of all calls so far."""
        for _, value in self._notify_observers(self._replay.run(self._notify_observers(inputs))):
            if isinstance(value, World):
                self._writer.add_world(value)
        self._writer.flush()
        return self._sampler.collect_estimates()

    def _notify_observers(self, values: ReplayInputs) -> Iterator[tuple[int, Stamped]]:
        for player, value in values:
            for observer in self._observers:
                observer(player, value)
            yield player, value


def replay_and_score(path: Path, overrides: Mapping[str, Any]) -> tuple[Scores, dict[str, dict[str, float]]]:
    """Return the scores and the timings of the stages."""
    loaded, truth = load_recording_with_truth(path, None, overrides)
    replay = TeamReplay(loaded.recording.stages, loaded.recording.get_context, seed=0)
    estimates = SampledReplay(replay, truth).replay_inputs(loaded.recording.read_inputs())
    return compute_scores(truth, estimates), replay.compute_timings()
