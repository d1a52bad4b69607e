"""Variants of the pipeline, and their replay over several recordings."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pydantic

from pitchsense.common.errors import InputError
from pitchsense.common.parameters import (
    Params,
    declare_number,
    declare_parameter,
    flatten_parameters,
    parse_model,
    validate_parameters,
)
from pitchsense.common.progress import ProgressCallback
from pitchsense.common.resources import find_resource
from pitchsense.common.yaml_loader import read_yaml
from pitchsense.config.migration import migrate_parameters, reject_renamed_parameters
from pitchsense.config.robot import RobotConfig
from pitchsense.pipeline.team_replay import TeamReplay
from pitchsense.tools.evaluation.cost import CostParams, CostTable, compute_cost_table
from pitchsense.tools.evaluation.scored_replay import ReplayInputs, SampledReplay, load_recording_with_truth
from pitchsense.tools.tuning.filter_examples import DetectionLabeller, FilterExamples
from pitchsense.tools.tuning.filter_rules import convert_rules_to_parameters, learn_rules
from pitchsense.tools.tuning.process_pool import map_in_processes
from pitchsense.types.stamped import ImageStamped, Stamped

UNFILTERED_PARAMETERS = {"observation_filter.ignore_balls": "", "observation_filter.ignore_robots": ""}


class Variant(Params):
    """One variant of a study file. The field names are the file's keys."""

    parameters: dict[str, Any] = declare_parameter({}, "Parameter values that override all other sources.")
    every_nth_frame: int = declare_number(1, 1, 1000, "Use one frame in this many from each camera, and drop the rest.")
    each_robot: bool = declare_parameter(False, "Add a row for each robot to the table.")
    learn_filter: bool = declare_parameter(
        False, "Filter each recording with rules learned from the other recordings of its platform."
    )

    def override_parameters(self, overrides: Mapping[str, Any]) -> Variant:
        return self.model_copy(update={"parameters": flatten_parameters(self.parameters) | dict(overrides)})


class _StudyFile(Params):
    format_version: Literal[1, 2] = 1  # That of the parameter names.
    variants: dict[str, Variant] = pydantic.Field(min_length=1)


def read_study(name: str) -> dict[str, Variant]:
    """Return the variants of a bundled study or a study file, with version 1 parameter names migrated."""
    path = find_resource(name, "config/studies", ".yaml")
    study, variants = parse_model(_StudyFile, read_yaml(path), path), {}
    for variant_name, variant in study.variants.items():
        parameters = flatten_parameters(variant.parameters)
        if study.format_version == 1:
            parameters = migrate_parameters(parameters, path)
        reject_renamed_parameters(parameters, path)
        validate_parameters(RobotConfig, parameters, path)
        variants[variant_name] = variant.model_copy(update={"parameters": parameters})
    return variants


class ReplayJob(NamedTuple):
    recording: Path
    params: Path | None
    variant: Variant
    cost: CostParams
    seed: int
    collect_examples: bool = False


class ReplayResult(NamedTuple):
    cost_table: CostTable
    examples: FilterExamples  # Without rows, unless the job has collect_examples.
    platform: str


def run_replay_job(job: ReplayJob) -> ReplayResult:
    loaded, truth = load_recording_with_truth(job.recording, job.params, flatten_parameters(job.variant.parameters))
    recording = loaded.recording
    labeller = DetectionLabeller(truth, recording.field, job.cost.region)
    observers = [labeller.observe_value] if job.collect_examples else []
    replay = SampledReplay(TeamReplay(recording.stages, recording.get_context, job.seed), truth, *observers)
    estimates = replay.replay_inputs(_decimate_frames(recording.read_inputs(), job.variant.every_nth_frame))
    if not estimates:
        raise InputError(job.recording, "produces no estimates to score")
    platform = recording.get_context(int(min(estimates))).config.platform
    return ReplayResult(compute_cost_table(truth, estimates, job.cost), labeller.get_examples(), platform)


def _decimate_frames(inputs: ReplayInputs, factor: int) -> Iterator[tuple[int, Stamped]]:
    """Yield the first of every `factor` images or percepts of each camera, and all other inputs."""
    frame_counts: Counter[object] = Counter()
    for player, value in inputs:
        if isinstance(value, ImageStamped):
            frame_counts[stream := (player, value.camera, type(value))] += 1
            if (frame_counts[stream] - 1) % factor:
                continue
        yield player, value


class Experiment(NamedTuple):
    """The settings that all replays of one comparison share."""

    params: Path | None
    cost: CostParams
    seed: int
    worker_count: int

    def make_job(self, recording: Path, variant: Variant, collect_examples: bool = False) -> ReplayJob:
        return ReplayJob(recording, self.params, variant, self.cost, self.seed, collect_examples)

    def compare_variants(
        self, recordings: Sequence[Path], variants: Mapping[str, Variant], report_progress: ProgressCallback
    ) -> dict[str, list[CostTable]]:
        """Return each variant's cost table for each recording.

        Filter rules are learned from the first variant's replays, by leave-one-out cross-validation over recordings.
        """
        filtered_names = [name for name, variant in variants.items() if variant.learn_filter]
        baseline_name = next(iter(variants))
        if baseline_name in filtered_names:
            raise InputError(
                baseline_name, "the first variant cannot set learn_filter: filters are learned from its replays"
            )
        results: defaultdict[str, list[ReplayResult]] = defaultdict(list)

        def run_jobs(named_jobs: list[tuple[str, ReplayJob]]) -> None:
            pending_results = map_in_processes(run_replay_job, [job for _, job in named_jobs], self.worker_count)
            for name, job in named_jobs:
                progress = sum(map(len, results.values())) / (len(variants) * len(recordings))
                report_progress(f"{name}: {job.recording.name}", progress)
                results[name].append(next(pending_results))

        run_jobs(
            [
                (name, self.make_job(recording, variant, bool(filtered_names) and name == baseline_name))
                for name, variant in variants.items()
                for recording in recordings
                if name not in filtered_names
            ]
        )
        if filtered_names:
            rules = [_learn_from_other_recordings(results[baseline_name], result) for result in results[baseline_name]]
            run_jobs(
                [
                    (name, self.make_job(recording, variants[name].override_parameters(rule_parameters)))
                    for name in filtered_names
                    for recording, rule_parameters in zip(recordings, rules, strict=True)
                ]
            )
        report_progress("compared", 1)
        return {name: [result.cost_table for result in results[name]] for name in variants}


def _learn_from_other_recordings(results: list[ReplayResult], held_out: ReplayResult) -> dict[str, str]:
    """Return filter parameters from the other recordings of the same platform or, if there is none, of any."""
    others = [result for result in results if result is not held_out]
    same_platform = [result for result in others if result.platform == held_out.platform]
    return convert_rules_to_parameters(learn_rules([result.examples for result in same_platform or others]))
