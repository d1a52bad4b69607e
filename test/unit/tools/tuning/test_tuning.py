"""The commands compare, tune and learn-filter."""

import csv
import os
import re
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import optuna
import pytest
from helpers import find_free_port, run_cli, run_cli_in_process

from pitchsense.config.robot import make_config, read_parameters

DETUNED_PARAMETERS = "opponent_tracker: {min_report_probability: 0.99}\nteam: {id: 4}"
SEARCHED_PARAMETER = "opponent_tracker.min_report_probability"
SEARCH_OPTIONS = "--search", SEARCHED_PARAMETER, "--seconds", 6, "--jobs", 1


@pytest.fixture
def learning_arguments(episode, tmp_path):
    """A training recording, a held-out copy of it, and detuned initial parameters."""
    shutil.copytree(episode, tmp_path / "held_out")
    (tmp_path / "detuned.yaml").write_text(DETUNED_PARAMETERS)
    return episode, "--hold-out", tmp_path / "held_out", "--params", tmp_path / "detuned.yaml"


def test_compare_writes_intervals_for_bundled_study(episode, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(episode, "=other")
    run_cli("compare", episode, "=other", "--out", "out")
    rows = list(csv.DictReader(Path("out/comparison.csv").read_text().splitlines()))
    costs = {row["variant"]: row for row in rows if (row["recording"], row["figure"]) == ("", "cost")}
    assert costs.keys() >= {"cooperating", "alone", "alone, robot 3", "quarter rate", "kalman only", "filtered"}
    assert all(float(row["low"]) <= float(row["value"]) <= float(row["high"]) for row in costs.values())
    assert float(costs["cooperating"]["high"]) < float(costs["alone"]["low"])
    assert "'=other" in {row["recording"] for row in rows}  # Escaped, so that a spreadsheet sees no formula.


def test_tune_resumes_and_writes_loadable_parameter_file(learning_arguments, tmp_path):
    output_path = tmp_path / "tuned.yaml"
    command = "tune", *learning_arguments, *SEARCH_OPTIONS, "--out", output_path
    run_cli_in_process(*command, "--trials", 2)
    assert "2 trials so far" in run_cli_in_process(*command, "--trials", 6).stdout
    config = make_config(read_parameters(output_path))
    assert config.opponent_tracker.min_report_probability < 0.95
    assert config.team.id == 4
    cost_before, cost_after = map(float, re.findall(r"\d\.\d{4}", output_path.read_text().splitlines()[0]))
    assert cost_after < 0.92 * cost_before
    assert (tmp_path / "detuned.yaml").read_text() == DETUNED_PARAMETERS


def test_tune_rejects_training_recording_as_held_out(episode, tmp_path):
    result = run_cli("tune", episode, "--hold-out", episode, "--out", tmp_path / "tuned.yaml", expected_status=2)
    assert "is named twice" in result.stderr


@pytest.fixture
def postgres_url():
    bin_directory = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    if not bin_directory:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs Debian's PostgreSQL server")
    user, port = "postgres" if os.geteuid() == 0 else None, find_free_port()
    with tempfile.TemporaryDirectory() as directory:

        def run_program(program, *arguments):
            command = [bin_directory / program, "-D", f"{directory}/data", *arguments]
            subprocess.run(command, user=user, cwd=directory, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(directory, user)
        run_program("initdb", "--username=tuner", "--auth=trust", "--no-sync")
        run_program("pg_ctl", "start", "-o", f"-p {port} -h 127.0.0.1 -k {directory}")
        try:
            yield f"postgresql+psycopg://tuner@127.0.0.1:{port}/postgres"
        finally:
            run_program("pg_ctl", "stop", "-m", "immediate")


def test_tune_processes_share_study_in_postgresql(learning_arguments, postgres_url, tmp_path):
    def run_tune(output_path):
        options = *SEARCH_OPTIONS, "--out", output_path, "--storage", postgres_url, "--trials", 24
        return run_cli("tune", *learning_arguments, *options).stdout

    output_paths = tmp_path / "one.yaml", tmp_path / "two.yaml"
    with ThreadPoolExecutor() as pool:
        outputs = list(pool.map(run_tune, output_paths))
    storage = optuna.storages.RDBStorage(postgres_url)
    [study] = optuna.get_all_study_summaries(storage)
    storage.engine.dispose()
    assert 24 <= study.n_trials <= 27
    assert all(study.study_name in output for output in outputs)
    assert all(read_parameters(path)[SEARCHED_PARAMETER] < 0.95 for path in output_paths)


def test_learn_filter_prints_but_does_not_write_rules_that_raise_held_out_cost(learning_arguments, tmp_path):
    options = "--out", tmp_path / "filter.yaml", "--ignore-above", 0.001, "--jobs", 1
    result = run_cli_in_process("learn-filter", *learning_arguments, *options)
    assert read_parameters(tmp_path / "filter.yaml")["observation_filter.ignore_robots"] == ""
    assert "Ignore those with" in result.stdout
    assert "holds the settings from before" in result.stderr
