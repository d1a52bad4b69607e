"""Runs any subset of the stage registry: one stage in a node, or all stages in one process."""

import time
import zlib
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Iterator

import numpy as np

from pitchsense.pipeline.clock_jump import ClockJumpDetector, StampStatus
from pitchsense.pipeline.stage_registry import STAGES, StageContext, StageOutput
from pitchsense.pipeline.synchronizer import ExactTimeSynchronizer
from pitchsense.types.sensors import Odometry
from pitchsense.types.stage import Diagnostics, Stage
from pitchsense.types.stamped import Stamped

type DurationCallback = Callable[[str, float], None]  # Receives the stage name and the seconds of each handler call.
type _HandlerCall = tuple[Callable[..., StageOutput], tuple[Stamped | None, ...]]  # Unbound method, and arguments.


class _StageRunner:
    """One stage, with the timestamp checks and the synchronizer of its inputs."""

    def __init__(self, name: str, context: StageContext, seed: int | None) -> None:
        self.name, self.spec, self._context = name, STAGES[name], context
        # Each stage has its own generator, so that its random draws do not depend on which other stages run.
        entropy = None if seed is None else (seed, context.config.team.player, zlib.crc32(name.encode()))
        self._rng = np.random.default_rng(entropy)
        self.stage: Stage = self.spec.build(context, self._rng)
        self._synchronizer = self._make_synchronizer()
        self._clock_jump_detector = ClockJumpDetector(
            (self.spec.primary_input, Odometry), confirm_forward_steps=Odometry in self.spec.async_handlers
        )

    def accept_input(self, value: Stamped) -> Iterator[_HandlerCall]:
        """Yield the handler calls that `value` makes due. Make each on `self.stage` before taking the next."""
        for classified, status in self._clock_jump_detector.add_value(value):
            if status is StampStatus.OUTLIER:
                self.stage.dropped["timestamp_outlier"] += 1
                continue
            if status is StampStatus.CLOCK_JUMP:
                self.stage.dropped["clock_jump"] += 1
                self._rebuild_stage(self._context)  # No state from before the jump may remain.
            if handler := self.spec.async_handlers.get(type(classified)):
                yield handler, (classified,)
            else:
                for arguments in self._synchronizer.add_value(classified):
                    yield self.spec.step, arguments

    def finish_input(self) -> None:
        self._synchronizer.discard_secondaries()

    def reconfigure_stage(self, context: StageContext) -> None:
        self._rebuild_stage(context)
        self._clock_jump_detector.reset()

    def _rebuild_stage(self, context: StageContext) -> None:
        previous = self.stage
        self.stage, self._context = self.spec.build(context, self._rng), context
        self.stage.dropped.update(previous.dropped)
        self.stage.drop_details |= previous.drop_details
        self._synchronizer = self._make_synchronizer()

    def _make_synchronizer(self) -> ExactTimeSynchronizer:
        primary_type, *secondary_types = self.spec.synchronized_inputs
        return ExactTimeSynchronizer(primary_type, tuple(secondary_types), self.stage.count_dropped)


class StageGraph:
    """Passes each value to the stages that have its type as an input, breadth first."""

    def __init__(
        self,
        stage_names: Iterable[str],
        context: StageContext,
        seed: int | None = None,
        on_duration: DurationCallback | None = None,
    ) -> None:
        self._runners = [_StageRunner(name, context, seed) for name in stage_names]
        self._on_duration = on_duration
        self._consumers: dict[type[Stamped], list[_StageRunner]] = {}
        for runner in self._runners:
            for value_type in runner.spec.inputs:
                self._consumers.setdefault(value_type, []).append(runner)
        self.outputs = [value_type for runner in self._runners for value_type in runner.spec.outputs]
        self.external_inputs = [value_type for value_type in self._consumers if value_type not in self.outputs]

    @property
    def dropped(self) -> Counter[str]:
        """The number of readings that the stages have dropped, by key."""
        return sum((runner.stage.dropped for runner in self._runners), Counter())

    @property
    def drop_details(self) -> dict[str, str]:
        """The message of one error for each key of `dropped` that has one."""
        return {key: details for runner in self._runners for key, details in runner.stage.drop_details.items()}

    def get_stage[S: Stage](self, stage_type: type[S]) -> S:
        """Return the current instance. A clock jump or `reconfigure` replaces it."""
        return next(runner.stage for runner in self._runners if isinstance(runner.stage, stage_type))

    def get_diagnostics(self) -> Diagnostics:
        merged = Diagnostics({}, {})
        for estimates, faults in (runner.stage.get_diagnostics() for runner in self._runners):
            merged.estimates.update(estimates)
            merged.faults.update(faults)
        return merged

    def reconfigure(self, context: StageContext, stage_names: Collection[str]) -> None:
        """Rebuild the stages in `stage_names` from `context`. They lose their state."""
        for runner in self._runners:
            if runner.name in stage_names:
                runner.reconfigure_stage(context)

    def finish_input(self) -> None:
        """After the last input of a recording, count the values that are still unmatched in `dropped`."""
        for runner in self._runners:
            runner.finish_input()

    def process_input(self, value: Stamped, on_output: Callable[[Stamped], None] | None = None) -> list[Stamped]:
        """Process one external input, and return all outputs that result from it, directly or through other stages.

        `on_output` receives each output as soon as its stage returns it, before the downstream stages run.
        """
        all_outputs: list[Stamped] = []
        queue = deque([value])
        while queue:
            value = queue.popleft()
            for runner in self._consumers.get(type(value), ()):
                for handler, arguments in runner.accept_input(value):
                    start_s = time.perf_counter()
                    result = handler(runner.stage, *arguments)
                    if self._on_duration:
                        self._on_duration(runner.name, time.perf_counter() - start_s)
                    if result is not None:
                        outputs = result if isinstance(result, tuple) else (result,)
                        all_outputs += outputs
                        queue += outputs
                        if on_output:
                            for output in outputs:
                                on_output(output)
        return all_outputs
