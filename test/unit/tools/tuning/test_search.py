"""The study and its storage, with a stub in place of the replay."""

from concurrent.futures import ThreadPoolExecutor

import optuna
import pytest
from optuna.distributions import FloatDistribution
from optuna.trial import TrialState, create_trial

from pitchsense.tools.evaluation.cost import CostParams
from pitchsense.tools.tuning import search
from pitchsense.tools.tuning.search_space import Dimension
from pitchsense.tools.tuning.segments import ReplaySegment
from pitchsense.tools.tuning.storage import make_sqlite_url, open_storage

NAME, VERSION_1_NAME = "sensors.min_position_sd_m", "sensors.floor_sd_m"


@pytest.fixture
def replayed_overrides(monkeypatch):
    """The overrides of each replay. The stub has one part, whose cost is 1."""
    calls = []

    def compute_running_costs(segments, overrides, cost, seed):
        calls.append(overrides)
        yield 1.0

    monkeypatch.setattr(search, "compute_running_costs", compute_running_costs)
    monkeypatch.setattr(search, "PARTS_PER_SEGMENT", 1)
    return calls


@pytest.fixture
def problem(tmp_path):
    space, url = {NAME: Dimension(0.01, 1e-4, 1, False)}, make_sqlite_url(tmp_path / "study.db")
    return search.SearchProblem([ReplaySegment({}, [], False)], space, CostParams(), 0, url)


def test_concurrent_sqlite_workers_never_share_trial(problem, replayed_overrides):
    with search.open_study(problem) as study, ThreadPoolExecutor(4) as pool:
        list(pool.map(search.run_search_worker, [(problem, 60, 40)] * 4))
        assert len(replayed_overrides) == len(study.trials) >= 40


def test_sqlite_storage_has_long_lock_timeout_and_escapes_path(tmp_path):
    path = tmp_path / "50% of?.db"
    with open_storage(make_sqlite_url(path)) as storage, storage.engine.connect() as connection:
        assert connection.exec_driver_sql("PRAGMA busy_timeout").scalar() >= 60_000
    assert path.exists()


def write_version_1_study(url, start_cost, name):
    """Store a failed trial, the start, an accepted step up, and a pruned repetition of that step."""

    def make_trial(state, step, parent, cost, params):
        return create_trial(
            state=state,
            value=cost,
            params=params,
            distributions={key: FloatDistribution(value, value, log=True) for key, value in params.items()},
            user_attrs={"step": step, "parent": parent},
            intermediate_values={1: cost},
        )

    trials = [
        create_trial(state=TrialState.FAIL),
        make_trial(TrialState.COMPLETE, "start", None, start_cost, {}),
        make_trial(TrialState.COMPLETE, f"{name} x 4 (sweep 1)", 1, 0.5, {name: 0.04}),
        make_trial(TrialState.PRUNED, f"{name} x 4 (sweep 1)", 2, 0.7, {name: 0.16}),
    ]
    with open_storage(url) as storage:
        optuna.create_study(storage=storage, study_name="pitchsense-0123456789abcdef").add_trials(trials)


def test_version_1_study_resumes_with_migrated_names(problem, replayed_overrides):
    write_version_1_study(problem.storage_url, 1.0, VERSION_1_NAME)
    search.run_search_worker((problem, 60, 4))
    with search.open_study(problem) as study:
        trials = study.trials
    assert problem.get_trial_values(search.get_best_trial(trials)) == {NAME: 0.04}
    assert [trial.user_attrs["parent"] for trial in trials] == [None, 0, 1, 1]
    assert replayed_overrides == [{}, {NAME: 0.08}]  # One replay identifies the problem; the second sweep follows.


@pytest.mark.parametrize(("start_cost", "name"), [(0.9, VERSION_1_NAME), (1.0, "ball_filter.lifetime_s")])
@pytest.mark.usefixtures("replayed_overrides")
def test_version_1_study_of_other_problem_is_not_imported(problem, start_cost, name):
    write_version_1_study(problem.storage_url, start_cost, name)
    with search.open_study(problem) as study:
        assert study.trials == []
