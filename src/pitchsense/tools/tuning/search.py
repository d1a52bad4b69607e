"""The parameter search, as an Optuna study that any number of workers share.

A budget of a few hundred replays is too small for Optuna's samplers in dozens of dimensions. So the study begins with a
pattern search over the multiplicative steps of search_space, and continues with TPE (the tree-structured Parzen
estimator) in one section at a time, around the best values. All state is in the trials, so a study can be resumed.

Each trial modifies the values of a parent: the best trial so far. It is accepted if its cost is lower than the parent's
by the fraction _MIN_IMPROVEMENT. With running costs c_k after k of n parts, and p_k for the parent, it is pruned when

    c_k >= p_k + p_n max(_INITIAL_TOLERANCE (1 - k / (n _ZERO_TOLERANCE_PROGRESS)), -_MIN_IMPROVEMENT)

The tolerance is relative to the final cost p_n, because p_k may be small and noisy for small k.
"""

import hashlib
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import optuna
from optuna.trial import FrozenTrial, TrialState

from pitchsense.tools.evaluation.cost import CostParams
from pitchsense.tools.tuning.search_space import SearchSpace, SearchStep, list_search_steps
from pitchsense.tools.tuning.segments import PARTS_PER_SEGMENT, ReplaySegment, compute_running_costs
from pitchsense.tools.tuning.storage import open_storage
from pitchsense.tools.tuning.trials import (
    PARENT_ATTRIBUTE,
    START_STEP,
    STEP_ATTRIBUTE,
    STUDY_NAME_PREFIX,
    import_version_1_trials,
)

# Chosen by hand.
_MIN_IMPROVEMENT = 0.005  # A smaller one is noise; accepting it would let irrelevant parameters drift.
_INITIAL_TOLERANCE, _ZERO_TOLERANCE_PROGRESS = 0.06, 0.4
_TPE_RANGE_FACTOR = 2.0  # TPE samples within this factor of the best value.


class SearchProblem(NamedTuple):
    segments: Sequence[ReplaySegment]
    space: SearchSpace
    cost: CostParams
    seed: int
    storage_url: str

    @property
    def study_name(self) -> str:
        """A hash of everything that defines the problem, as costs are comparable only within one problem."""
        problem_hash = hashlib.sha256(repr((self.space, self.cost, self.seed)).encode())
        for segment in self.segments:
            parts = [
                (len(part.inputs), [(time_s, dict(objects)) for time_s, objects in part.truth.items()])
                for part in segment.parts
            ]
            problem_hash.update(repr((parts, [robot.config for robot in segment.robots.values()])).encode())
        return STUDY_NAME_PREFIX + problem_hash.hexdigest()[:16]

    def get_trial_values(self, trial: FrozenTrial | None) -> dict[str, float]:
        """Return a value for every dimension. A trial stores only those that differ from the start."""
        return {name: dimension.start for name, dimension in self.space.items()} | (trial.params if trial else {})


@contextmanager
def open_study(problem: SearchProblem) -> Iterator[optuna.Study]:
    """Load or create the problem's study. The process that creates it imports matching version 1 trials."""
    name = problem.study_name
    with open_storage(problem.storage_url) as storage:
        try:
            study = optuna.create_study(storage=storage, study_name=name)
        except optuna.exceptions.DuplicatedStudyError:
            study = optuna.load_study(storage=storage, study_name=name)
        else:
            start_costs = compute_running_costs(problem.segments, {}, problem.cost, problem.seed)  # Lazy.
            import_version_1_trials(storage, name, problem.space, start_costs)
        yield study


def list_accepted_trials(trials: Sequence[FrozenTrial]) -> list[FrozenTrial]:
    """Return the complete trials that are start trials, or that improve on their parent by _MIN_IMPROVEMENT."""
    costs = {trial.number: trial.value or 0 for trial in trials if trial.state == TrialState.COMPLETE}
    return [
        trial
        for trial in trials
        if trial.number in costs
        and (
            trial.user_attrs[STEP_ATTRIBUTE] == START_STEP
            or costs[trial.number] < (1 - _MIN_IMPROVEMENT) * costs.get(trial.user_attrs[PARENT_ATTRIBUTE], 0)
        )
    ]


def get_best_trial(trials: Sequence[FrozenTrial]) -> FrozenTrial | None:
    return min(list_accepted_trials(trials), key=lambda trial: trial.value or 0, default=None)


def run_search_worker(job: tuple[SearchProblem, float, int | None]) -> None:
    """Run trials for `cpu_time_s` of this process's CPU time, or until the study has `max_trial_count`."""
    problem, cpu_time_s, max_trial_count = job
    deadline_s = time.process_time() + cpu_time_s
    with open_study(problem) as study:
        while time.process_time() < deadline_s:
            if max_trial_count is not None and len(_list_unfailed_trials(study)) >= max_trial_count:
                return
            study.optimize(lambda trial: _evaluate_trial(problem, trial), n_trials=1)


def _list_unfailed_trials(study: optuna.Study) -> list[FrozenTrial]:
    return [trial for trial in study.get_trials(deepcopy=False) if trial.state != TrialState.FAIL]


class _TrialPlan(NamedTuple):
    step_key: str
    parent: FrozenTrial | None
    values: dict[str, float]
    sampled_names: Sequence[str] = ()  # TPE samples these around their `values`.


def _plan_trial(problem: SearchProblem, trials: list[FrozenTrial]) -> _TrialPlan:
    """Each worker plans its own trials: from Optuna's queue in SQLite, two workers may take the same one."""
    best_trial = get_best_trial(trials)
    values = problem.get_trial_values(best_trial)
    if not best_trial:
        # Another worker's start trial may never complete, and a duplicate is harmless, so do not wait for it.
        return _TrialPlan(START_STEP, None, values)
    if step := _find_next_step(problem.space, values, trials):
        return _TrialPlan(step.format_key(), best_trial, step.apply_to(problem.space, values))
    sections = sorted({name.partition(".")[0] for name in problem.space})
    section = sections[len(trials) % len(sections)]
    sampled_names = [name for name in problem.space if name.startswith(f"{section}.")]
    return _TrialPlan(f"TPE in {section}", best_trial, values, sampled_names)


def _find_next_step(space: SearchSpace, values: dict[str, float], trials: list[FrozenTrial]) -> SearchStep | None:
    """Return the first step that is neither rejected nor running. An accepted step repeats; its inverse is skipped."""
    accepted_numbers = {trial.number for trial in list_accepted_trials(trials)}
    accepted_keys = {trial.user_attrs[STEP_ATTRIBUTE] for trial in trials if trial.number in accepted_numbers}
    closed_keys = {trial.user_attrs.get(STEP_ATTRIBUTE) for trial in trials if trial.number not in accepted_numbers}
    for step in list_search_steps(space):
        is_open = step.format_key() not in closed_keys and step.format_key(is_reversed=True) not in accepted_keys
        if is_open and step.apply_to(space, values) != values:
            return step
    return None


def _suggest_overrides(trial: optuna.Trial, space: SearchSpace, plan: _TrialPlan) -> dict[str, float]:
    """Return the values that differ from the start. A fixed value is suggested from a range of zero width."""
    overrides = {}
    for name, dimension in space.items():
        low = high = value = plan.values[name]
        if name in plan.sampled_names:
            low, high = (dimension.scale_value(value, factor) for factor in (1 / _TPE_RANGE_FACTOR, _TPE_RANGE_FACTOR))
        elif value == dimension.start:
            continue
        if dimension.is_integer:
            overrides[name] = float(trial.suggest_int(name, int(low), int(high), log=True))
        else:
            overrides[name] = trial.suggest_float(name, low, high, log=True)
    return overrides


def _evaluate_trial(problem: SearchProblem, trial: optuna.Trial) -> float:
    plan = _plan_trial(problem, _list_unfailed_trials(trial.study))
    trial.set_user_attr(STEP_ATTRIBUTE, plan.step_key)
    trial.set_user_attr(PARENT_ATTRIBUTE, plan.parent and plan.parent.number)
    overrides = _suggest_overrides(trial, problem.space, plan)
    part_count = PARTS_PER_SEGMENT * len(problem.segments)
    running_costs = compute_running_costs(problem.segments, overrides, problem.cost, problem.seed)
    for part_number, cost in enumerate(running_costs, 1):
        trial.report(cost, part_number)
        if plan.parent and part_number >= len(problem.segments) - 1:
            tolerance = _INITIAL_TOLERANCE * (1 - part_number / part_count / _ZERO_TOLERANCE_PROGRESS)
            parent_costs = plan.parent.intermediate_values
            if cost >= parent_costs[part_number] + max(tolerance, -_MIN_IMPROVEMENT) * parent_costs[part_count]:
                raise optuna.TrialPruned
    print(f"trial {trial.number}: cost {cost:.4f} after {plan.step_key}", flush=True)
    return cost
