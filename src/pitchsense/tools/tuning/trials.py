"""The content of a study's trials, and the import of trials that were stored in format version 1."""

import re
from collections.abc import Container, Iterable, Sequence

import optuna
from optuna.trial import FrozenTrial, TrialState

from pitchsense.config.migration import RENAMED_PARAMETERS, migrate_parameters

STUDY_NAME_PREFIX = "pitchsense-v2-"  # Followed by a hash of the problem.
# A trial's user attributes: the key of its search step, and the number of the trial whose values it modified.
STEP_ATTRIBUTE, PARENT_ATTRIBUTE = "step", "parent"
START_STEP = "start"  # The step of a trial with the unmodified parameters.

_VERSION_1_STUDY_NAME = re.compile(r"pitchsense-[0-9a-f]{16}")
_MIGRATED_STATES = TrialState.COMPLETE, TrialState.PRUNED


def import_version_1_trials(
    storage: optuna.storages.BaseStorage,
    study_name: str,
    parameter_names: Container[str],
    start_costs: Iterable[float],
) -> None:
    """Copy the trials of a version 1 study of the same problem into the study `study_name`, with migrated names.

    A version 1 study's name is a hash that includes the former parameter names, so it cannot be recomputed. Instead,
    the problem is the same if the start trial has the same running costs, which depend on the recordings, the
    parameters, the cost weights and the seed, and if all searched parameters are in `parameter_names`. Of several such
    studies, the largest is copied. `start_costs` costs a replay, so it is consumed only if there is a candidate.
    """
    candidates = []
    for study in storage.get_all_studies():
        if _VERSION_1_STUDY_NAME.fullmatch(study.study_name):
            trials = storage.get_all_trials(storage.get_study_id_from_name(study.study_name), states=_MIGRATED_STATES)
            for trial in trials:
                _migrate_trial(trial, study.study_name)
            if trials and all(name in parameter_names for trial in trials for name in trial.params):
                candidates.append(trials)
    if not candidates:
        return
    expected_costs = list(start_costs)
    matching = [trials for trials in candidates if _get_start_costs(trials) == expected_costs]
    study_id, new_numbers = storage.get_study_id_from_name(study_name), dict[int, int]()
    for trial in max(matching, key=len, default=[]):
        trial.user_attrs[PARENT_ATTRIBUTE] = new_numbers.get(trial.user_attrs[PARENT_ATTRIBUTE])
        new_numbers[trial.number] = storage.get_trial_number_from_id(storage.create_new_trial(study_id, trial))


def _migrate_trial(trial: FrozenTrial, source: str) -> None:
    """Rename the parameters in this copy of a stored trial. A step's key may begin with a parameter's name."""
    trial.params = migrate_parameters(trial.params, source)
    trial.distributions = {RENAMED_PARAMETERS.get(name, name): value for name, value in trial.distributions.items()}
    title, separator, remainder = trial.user_attrs[STEP_ATTRIBUTE].partition(" ")
    trial.user_attrs[STEP_ATTRIBUTE] = RENAMED_PARAMETERS.get(title, title) + separator + remainder


def _get_start_costs(trials: Sequence[FrozenTrial]) -> list[float]:
    for trial in trials:
        if trial.user_attrs[STEP_ATTRIBUTE] == START_STEP:
            return [cost for _, cost in sorted(trial.intermediate_values.items())]
    return []
