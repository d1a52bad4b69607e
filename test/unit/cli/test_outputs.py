"""Every command protects its inputs and the user's files, and leaves no partial output."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import typer.main
from helpers import CLI_PATH, run_cli, run_cli_in_process
from typer.testing import CliRunner

from pitchsense.cli.main import app
from pitchsense.cli.outputs import OUTPUTS
from pitchsense.common.errors import InputError

# By command: its arguments except --out, and the names that it writes in a directory, or None if --out is a file.
CASES = {
    "init": ("--bag input", None),
    "demo": ("", "bag params.yaml truth.csv.gz estimates.csv scores.json cost.json report.html"),
    "simulate": ("", "bag images labels.json params.yaml truth.csv.gz episode.yaml percepts.csv.gz"),
    "detect": ("input", None),
    "track": ("input", None),
    "train": ("input", None),
    "replay": ("input --bag --episode", "estimates.csv packets.csv timings.json report.html beliefs episode"),
    "score": ("input other", "scores.json cost.json report.html"),
    "compare": ("input", "comparison.csv"),
    "tune": ("other --hold-out input", None),
    "learn-filter": ("input --hold-out other", None),
    "truth": ("other --robots input", None),
    "calibrate camera": ("input", "calibrated.yaml camera.png camera.second.png"),
    "calibrate robot": ("input", None),
    "calibrate sensors": ("other input", None),
}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read_tree():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def write_file(name, text="user content"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def expect_rejection(command_line):
    """Return the guard's message. The inputs are unreadable, so a command that had started would report them."""
    files_before = read_tree()
    error = CliRunner().invoke(app, command_line.split()).exception
    assert isinstance(error, InputError), error
    assert "would be overwritten" in str(error)
    assert read_tree() == files_before
    return str(error)


def list_commands(group, prefix=""):
    for name, command in group.commands.items():
        yield from list_commands(command, f"{name} ") if hasattr(command, "commands") else [(prefix + name, command)]


def test_every_command_is_guarded_or_known_to_overwrite_nothing():
    commands = dict(list_commands(typer.main.get_command(app)))
    assert commands.keys() == {*CASES, "doctor", "launch", "label", "bench live"}
    assert OUTPUTS.keys() == CASES.keys()
    option_names = {name: [option.name for option in command.params] for name, command in commands.items()}
    assert {name for name in commands if "force" in option_names[name]} == CASES.keys()


@pytest.mark.parametrize("command", CASES)
def test_user_file_as_output_is_rejected_before_any_work(command):
    arguments, names = CASES[command]
    for index, name in enumerate((names or "result").split()):
        write_file(path := f"out{index}/{name}")
        output = f"out{index}" if names else path
        assert expect_rejection(f"{command} {arguments} --out {output}").startswith(f"{path}: is not a recorded output")


@pytest.mark.parametrize("command", [name for name, (arguments, _) in CASES.items() if arguments])
@pytest.mark.parametrize("input_path", ["input", "link", "input/../input"])
def test_file_inside_input_is_not_overwritten_with_force(command, input_path):
    arguments, names = CASES[command]
    write_file(f"input/{(names or 'result').split()[0]}")
    Path("link").symlink_to("input")
    output = input_path if names else f"{input_path}/result"
    assert "lies in the input input" in expect_rejection(f"{command} {arguments} --out {output} --force")


@pytest.mark.parametrize(
    ("command_line", "cause"),
    [
        ("tune a --hold-out b --params robot.yaml --out robot.yaml", "robot.yaml: is an input"),
        ("tune a --hold-out b --params robot.yaml --out field.yaml", "field.yaml: is an input"),
        ("tune a --hold-out b --params robot.yaml --out hard_link.yaml", "hard_link.yaml: is an input"),
        ("detect a --model model.npz --out model.npz", "model.npz: is an input"),
        ("replay lab/episode --episode --out lab", "lab/episode: is an input"),
        ("replay a --params lab/episode/p.yaml --episode --out lab", "lab/episode: holds the input"),
        ("calibrate robot lab/bag --out lab/params.yaml", "lab/params.yaml: is an input"),
        ("calibrate sensors lab/bag/0.mcap --out lab/truth.csv.gz", "lab/truth.csv.gz: is an input"),
        ("detect a --out pipe", "pipe: is a device, pipe or socket"),
    ],
)
def test_input_is_not_overwritten_with_force(command_line, cause):
    for name in (
        "field.yaml",
        "model.npz",
        "lab/episode/p.yaml",
        "lab/bag/0.mcap",
        "lab/params.yaml",
        "lab/truth.csv.gz",
    ):
        write_file(name)
    write_file("robot.yaml", "game: {field: field.yaml}")
    Path("hard_link.yaml").hardlink_to("robot.yaml")
    os.mkfifo("pipe")
    assert expect_rejection(f"{command_line} --force").startswith(cause)


def test_user_file_named_like_model_card_or_overlay_is_not_overwritten():
    write_file("ball.card.md"), write_file("overlays/000001.jpg"), write_file("match.mp4")
    assert expect_rejection("train input --out ball.npz").startswith("ball.card.md")
    assert expect_rejection("track match.mp4 --out track.json --overlays overlays").startswith("overlays/000001.jpg")


def test_repeated_replay_overwrites_only_its_own_outputs(episode):
    command = "replay", episode, "--out", "lab", "--episode"
    run_cli_in_process(*command)
    run_cli_in_process("score", episode, "lab/estimates.csv", "--out", "lab")
    run_cli_in_process(*command, "--no-report")
    assert not Path("lab/report.html").exists()
    write_file("lab/report.html"), write_file("lab/episode/notes.txt")
    assert "lab/episode/notes.txt: was changed or added" in run_cli(*command, "--no-report", expected_status=2).stderr
    run_cli_in_process(*command, "--no-report", "--force")
    assert (Path("lab/report.html").read_text(), Path("lab/episode/notes.txt").exists()) == ("user content", False)
    assert "another kind of output" in expect_rejection("detect input --out lab/scores.json")


def test_repeated_detect_overwrites_output_inside_input_unless_edited(frames):
    Path("images").mkdir()
    shutil.copy(min((frames / "images").glob("*.jpg")), "images")
    command_line = "detect images --out images/detections.json --overlays overlays"
    run_cli_in_process(*command_line.split()), run_cli_in_process(*command_line.split())
    assert "lies in the input overlays" in expect_rejection(
        f"detect overlays --out overlays/{min(Path('overlays').glob('*.jpg')).name}"
    )
    write_file("images/detections.json", "[]")
    assert "lies in the input images" in expect_rejection(f"{command_line} --force")


def test_repeated_simulation_keeps_files_added_by_user(frames):
    shutil.copytree(frames, "sim")
    write_file("sim/images/photograph.jpg")
    assert expect_rejection("simulate --out sim").startswith("sim/images/photograph.jpg: was changed or added")
    Path("sim/images/photograph.jpg").unlink()
    write_file("sim/bag/final.mcap")
    assert expect_rejection("simulate --out sim").startswith("sim/bag: is not a recorded output")


@pytest.mark.parametrize(
    "command_line",
    [
        "simulate --seconds 1 --out out",
        "simulate --seconds 1 --format frames --out out",
        "replay {episode} --bag --episode --out out",
        "detect {frames}/images --out detections.json --overlays out",
    ],
)
def test_write_failure_prints_one_message_and_leaves_no_file(episode, frames, command_line):
    result = subprocess.run(
        [CLI_PATH, *command_line.format(episode=episode, frames=frames).split()],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
        capture_output=True,
        text=True,
        check=False,
    )
    assert (result.returncode, result.stderr, list(Path().iterdir())) == (2, "pitchsense: out: File too large\n", [])


def wait_until(condition, timeout_s=60):
    deadline_s = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.02)


def test_next_run_removes_scratch_directory_of_killed_run_only():
    command = "simulate", "--format", "episode", "--out", "out", "--seconds"
    with subprocess.Popen([CLI_PATH, *command, "3600"], stdout=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: any(Path().glob(".pitchsense-*/*/new")))
            process.send_signal(signal.SIGSTOP)
            run_cli(*command, 1)
            assert any(Path().glob(".pitchsense-*"))
        finally:
            process.kill()
    run_cli(*command, 1)
    assert [path.name for path in Path().iterdir()] == ["out"]
    assert not any(Path("out").glob(".pitchsense-*"))


def test_workers_exit_when_parent_is_killed():
    write_file(
        "parent.py",
        "import os, pathlib, time\n"
        "from pitchsense.tools.tuning.process_pool import map_in_processes\n"
        "def work(_): pathlib.Path(f'{os.getpid()}.pid').touch(); time.sleep(600)\n"
        "if __name__ == '__main__': list(map_in_processes(work, [1, 2], 2))\n",
    )
    with subprocess.Popen([sys.executable, "parent.py"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as parent:
        try:
            wait_until(lambda: len(list(Path().glob("*.pid"))) == 2)
        finally:
            parent.kill()
        parent.communicate(timeout=30)  # The pipe closes once every descendant has exited.
    assert parent.returncode == -signal.SIGKILL
