"""Commands reject an unusable input with one message, and change no file."""

import shutil

import cv2
import numpy as np
import pytest
from helpers import run_cli, run_cli_in_process


@pytest.fixture
def invalid_inputs(tmp_path, episode, monkeypatch):
    """A working directory with invalid files of each type, and one valid episode."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    for name in (
        "invalid.jpg",
        "invalid.mp4",
        "invalid.npz",
        "invalid.csv",
        "invalid.yaml",
        "invalid.mcap",
        "set/labels.json",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("{invalid")
    (tmp_path / "other_clock.csv").write_text("t,robot,kind,x,y,theta,var_x,cov_xy,var_y\n9000,1,self,0,0,0,1,0,1")
    cv2.imwrite(tmp_path / "oversized.png", np.zeros((4200, 4200), np.uint8))
    for name in ("valid", "truncated", "no_description", "no_percepts"):
        shutil.copytree(episode, name)
    (tmp_path / "truncated" / "percepts.csv.gz").write_bytes((episode / "percepts.csv.gz").read_bytes()[:20_000])
    (tmp_path / "no_description" / "episode.yaml").unlink()
    (tmp_path / "no_percepts" / "percepts.csv.gz").unlink()
    return tmp_path


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("detect missing.jpg", "missing.jpg: No such file"),
        ("detect invalid.jpg", "invalid.jpg: not an image"),
        ("detect empty", "empty: holds no images"),
        ("detect invalid.jpg --model invalid.npz", "invalid.npz: File is not a zip file"),
        ("track invalid.mp4", "invalid.mp4: not an image or a video"),
        ("train empty", "empty: is neither"),
        ("train set", "labels.json: "),
        ("replay missing", "missing: No such file"),
        ("replay empty", "empty: is neither"),
        ("replay truncated", "percepts.csv.gz: Compressed file ended"),
        ("replay no_description", "episode.yaml: No such file"),
        ("replay no_percepts", "percepts.csv.gz: No such file"),
        ("replay invalid.mcap", "invalid.mcap: "),
        ("replay valid --params invalid.yaml", "invalid.yaml: while parsing"),
        ("score valid invalid.csv", "invalid.csv: has no header"),
        ("score valid other_clock.csv", "does not overlap the estimates"),
        ("detect oversized.png", "oversized.png: an image must have from 1 to"),
        ("score missing.csv invalid.csv", "missing.csv: No such file"),
    ],
)
def test_unusable_input_exits_with_status_2_and_one_message(invalid_inputs, command, message):
    entries_before = set(invalid_inputs.iterdir())
    [line] = run_cli(*command.split(), "--out", "out", expected_status=2).stderr.splitlines()
    assert message in line
    assert set(invalid_inputs.iterdir()) == entries_before


@pytest.mark.parametrize("command", ["demo", "simulate"])
def test_simulation_does_not_overwrite_real_recording(tmp_path, command):
    (tmp_path / "bag").mkdir()
    (tmp_path / "bag" / "match.mcap").write_text("a real recording")
    assert "bag: is not a recorded output" in run_cli(command, "--out", tmp_path, expected_status=2).stderr
    assert (tmp_path / "bag" / "match.mcap").read_text() == "a real recording"


def test_simulation_replaces_all_files_of_earlier_simulation(episode, tmp_path):
    shutil.copytree(episode, tmp_path, dirs_exist_ok=True)
    run_cli_in_process("simulate", "--out", tmp_path, "--format", "frames", "--seconds", 1)
    assert {path.name for path in tmp_path.glob("[a-z]*")} == {"images", "labels.json", "truth.csv.gz"}
