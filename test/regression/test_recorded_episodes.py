"""The accuracy targets on the shared episodes, scored by the reference scorer."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from helpers import read_scores, run_cli_in_process, run_reference_scorer


class Targets(NamedTuple):
    max_gospa: dict[str, float]  # By category.
    max_lost_s: float


TARGETS = {
    "mrclam-1": Targets({"self": 0.05}, 20),
    "mrclam-6": Targets({"self": 0.075, "opponent": 0.31}, 20),
    "nao-a": Targets({"self": 0.023, "ball": 0.048, "opponent": 0.18}, 8),
    "nao-b": Targets({"self": 0.05, "ball": 0.055, "opponent": 0.16}, 8),
    "nao-mirrored": Targets({"self": 0.05, "ball": 0.055, "opponent": 0.18}, 8),
    "msl-a": Targets({"self": 0.027, "ball": 0.05, "opponent": 0.245}, 9),
    "msl-carried": Targets({"self": 0.05, "ball": 0.17, "opponent": 0.35}, 9),
}
EXTENDED_NAMES = "mrclam-1", "nao-a", "msl-carried"  # Each platform has another episode.
MAX_CORRECT_ERROR_M, MAX_CONFIDENT_VARIANCE_M2 = 0.3, 1
MIN_JUMP_M, MIN_WRONG_ERROR_M = 0.3, 0.5


def count_false_resets(truth_file, estimates_file):
    """Return how often a position that is confident and correct jumps to a wrong one."""
    teammates, reset_count = pd.read_csv(truth_file).query("kind == 'teammate'"), 0
    for player, poses in pd.read_csv(estimates_file).query("kind == 'self'").groupby("robot"):
        true_poses, positions = teammates[teammates.id == player], (poses.x + 1j * poses.y).to_numpy()
        errors_m = np.abs(positions - np.interp(poses.t, true_poses.t, true_poses.x + 1j * true_poses.y))
        is_confident = (poses.var_x + poses.var_y < MAX_CONFIDENT_VARIANCE_M2).to_numpy()
        was_correct = (is_confident & (errors_m < MAX_CORRECT_ERROR_M))[:-1]
        has_jumped = np.abs(np.diff(positions)) > MIN_JUMP_M
        reset_count += np.sum(was_correct & has_jumped & (errors_m[1:] > MIN_WRONG_ERROR_M))
    return reset_count


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.extended) if name in EXTENDED_NAMES else name for name in TARGETS]
)
def test_replay_meets_targets_on_episode(shared, tmp_path, name):
    episode, estimates_file = shared / "data" / "episodes" / name, tmp_path / "estimates.csv"
    run_cli_in_process("replay", episode, "--out", tmp_path, "--no-report")
    scores = run_reference_scorer(shared, "score_episode.py", episode, estimates_file)
    assert count_false_resets(episode / "truth.csv.gz", estimates_file) == 0
    assert read_scores(tmp_path) == {category: pytest.approx(row, abs=0.002) for category, row in scores.items()}
    assert scores["self"]["lost_s"] <= TARGETS[name].max_lost_s
    for category, max_gospa in TARGETS[name].max_gospa.items():
        assert scores[category]["gospa"] <= max_gospa, category
        assert 0.9 <= scores[category]["in_ellipse"] <= 0.98, category
