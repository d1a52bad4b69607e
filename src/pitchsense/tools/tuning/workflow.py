"""Learns parameters from recordings and validates them on held-out recordings, for `tune` and `learn-filter`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pitchsense.common.errors import InputError
from pitchsense.common.progress import ProgressCallback
from pitchsense.tools.tuning.confidence_intervals import IntervalTable, compute_interval_table
from pitchsense.tools.tuning.filter_rules import convert_rules_to_parameters, learn_rules
from pitchsense.tools.tuning.parameter_writer import write_parameters
from pitchsense.tools.tuning.process_pool import map_in_processes
from pitchsense.tools.tuning.search import SearchProblem, get_best_trial, open_study, run_search_worker
from pitchsense.tools.tuning.search_space import build_search_space
from pitchsense.tools.tuning.segments import SegmentRequest, extract_segments
from pitchsense.tools.tuning.storage import open_storage
from pitchsense.tools.tuning.variants import UNFILTERED_PARAMETERS, Experiment, Variant, run_replay_job
from pitchsense.tracking.observation_filter import format_rules

_MAX_SEGMENT_DURATION_S = 20.0  # Chosen by hand.


class SearchBudget(NamedTuple):
    worker_cpu_s: float
    max_trial_count: int | None
    trial_duration_s: float  # Of the recordings, replayed by each trial.


class ParameterChange(NamedTuple):
    platform: str
    before: Mapping[str, Any]
    after: Mapping[str, Any]


def tune_parameters(
    experiment: Experiment,
    recordings: Sequence[Path],
    budget: SearchBudget,
    name_patterns: Sequence[str],
    storage_url: str,
    report_status: Callable[[str], None],
) -> ParameterChange:
    """Start or resume the study in `storage_url`, and return the values that its best trial changes."""
    parameter_file, cost, seed, worker_count = experiment
    with open_storage(storage_url):  # An unusable database fails here, before the replay.
        report_status("Replaying once, to extract the segments to tune on")
    segment_count = max(round(budget.trial_duration_s / _MAX_SEGMENT_DURATION_S / len(recordings)), 1)
    segment_duration_s = min(_MAX_SEGMENT_DURATION_S, budget.trial_duration_s)
    requests = [SegmentRequest(path, parameter_file, segment_count, segment_duration_s, seed) for path in recordings]
    segments = [segment for batch in map_in_processes(extract_segments, requests, worker_count) for segment in batch]
    platform = _get_common_platform(robot.config.platform for segment in segments for robot in segment.robots.values())
    problem = SearchProblem(segments, build_search_space(segments, name_patterns), cost, seed, storage_url)
    with open_study(problem) as study:
        report_status(f"Study {problem.study_name}: {len(problem.space)} parameters, {len(study.trials)} trials so far")
        jobs = [(problem, budget.worker_cpu_s, budget.max_trial_count)] * worker_count
        list(map_in_processes(run_search_worker, jobs, worker_count))
        trials = study.trials
    best_values = problem.get_trial_values(get_best_trial(trials))
    changed_values = {name: value for name, value in best_values.items() if value != problem.space[name].start}
    report_status(f"After {len(trials)} trials:")
    for name, value in changed_values.items():
        report_status(f"  {name}: {problem.space[name].start:g} -> {value:g}")
    return ParameterChange(platform, {}, changed_values)


def learn_observation_filter(
    experiment: Experiment, recordings: Sequence[Path], ignore_threshold: float, report_status: Callable[[str], None]
) -> ParameterChange:
    """Learn rules for the situations in which the fraction of wrong detections exceeds `ignore_threshold`."""
    unfiltered = Variant(parameters=UNFILTERED_PARAMETERS)
    jobs = [experiment.make_job(path, unfiltered, collect_examples=True) for path in recordings]
    report_status("Replaying, to compare each detection with the ground truth")
    results = list(map_in_processes(run_replay_job, jobs, experiment.worker_count))
    platform = _get_common_platform(result.platform for result in results)
    rules_by_category = learn_rules([result.examples for result in results], ignore_threshold)
    for category, rules in rules_by_category.items():
        labels = [is_wrong for result in results for *_, is_wrong in result.examples[category].tolist()]
        decision = "Ignore those with" if rules else "Ignore none."
        report_status(f"Of {len(labels)} detections of {category}, {sum(labels):.0f} are wrong. {decision}")
        for rule, matched_fraction, wrong_fraction in rules:
            statistics = f"{matched_fraction:.1%} of all; {wrong_fraction:.0%} of them are wrong"
            report_status(f"  {format_rules([rule])}  ({statistics})")
    return ParameterChange(platform, UNFILTERED_PARAMETERS, convert_rules_to_parameters(rules_by_category))


def write_better_parameters(
    output_file: Path,
    change: ParameterChange,
    experiment: Experiment,
    held_out_recordings: Sequence[Path],
    report_progress: ProgressCallback,
) -> tuple[IntervalTable, bool]:
    """Write `change.after`, or `change.before` if that has the lower cost on the held-out recordings.

    Returns the metrics of both, and whether the change was rejected.
    """
    variants = {"before": Variant(parameters=dict(change.before)), "after": Variant(parameters=dict(change.after))}
    table = compute_interval_table(experiment.compare_variants(held_out_recordings, variants, report_progress))
    cost_before, cost_after = (table[name]["cost"].value for name in variants)
    is_rejected = not cost_after <= cost_before
    comment = (
        f"On the held-out recordings, the learned values change the cost from {cost_before:.4f} to {cost_after:.4f}."
    )
    if is_rejected:
        comment += " So this file holds the settings from before."
    values = {"platform": change.platform, **(change.before if is_rejected else change.after)}
    write_parameters(output_file, values, experiment.params, comment)
    return table, is_rejected


def _get_common_platform(platforms: Iterable[str]) -> str:
    distinct_platforms = sorted(set(platforms))
    if len(distinct_platforms) > 1:
        raise InputError(" and ".join(distinct_platforms), "one parameter file cannot serve several platforms")
    return distinct_platforms[0]
