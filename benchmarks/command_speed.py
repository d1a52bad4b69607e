"""Wall time and memory of the commands as subprocesses, on a small input and on one that is ten times as large."""

import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.command_inputs import write_overhead_recording, write_rendered_image, write_team_episode
from benchmarks.timing import measure_time_s
from pitchsense.common.errors import InputError, NodeFailure
from pitchsense.common.progress import MetricTable, ProgressCallback
from pitchsense.common.scratch import make_scratch_directory

COLUMN_SUFFIXES = {1: "", 10: " x10"}  # By the input's scale.
_MATCH_DURATION_S, _EPISODE_DURATION_S = 2, 8  # At scale 1.
_READ_CHUNK_BYTES = 1 << 20
_TRAINING_OPTIONS = "--effort 0.1 --out out/model.npz"
# Each {name} is replaced by an input from LazyInputs. A command without any is run at scale 1 only.
COMMANDS = {
    "--help": "--help",
    "detect one image": "detect {image} --out out/found.json",
    "detect": "detect {frames}/images --out out/found.json",
    "detect robots": "detect {frames}/images --category robot --out out/found.json",
    "detect lines": "detect {frames}/images --category line --out out/found.json",
    "track": "track {frames}/images --out out/found.json",
    "train": f"train {{frames}} {_TRAINING_OPTIONS}",
    "train robots": f"train {{frames}} --category robot {_TRAINING_OPTIONS}",
    "replay an episode": "replay {episode} --out out",
    "replay a bag": "replay {bag} --out out",
    "score": "score {episode} {replayed}/estimates.csv --out out",
    "compare": "compare {episode} --out out",
    "tune": "tune {episode} --hold-out {held_out} --trials 4 --out out/tuned.yaml",
    "learn-filter": "learn-filter {episode} --hold-out {held_out} --out out/filter.yaml",
    "calibrate sensors": "calibrate sensors {episode} --rounds 1 --seconds 30 --out out/sensors.yaml",
    "calibrate camera": "calibrate camera {bag} --robot robot2 --out out",
    "init": "init --bag {bag}/bag --topic robot2/camera/image_raw --league lab --team 1 --player 2 --out out/r.yaml",
    "truth": "truth {overhead}/video.mp4 --setup {overhead}/setup.yaml --offset 0 --out out/truth.csv",
    "simulate": "simulate --seconds {seconds} --out out",
    "demo": "demo --seconds {seconds} --out out",
}
CLI_COMMAND = sys.executable, "-m", "pitchsense.cli.main"
# A child process inherits its parent's peak memory, so each command is started from this small parent.
_MEASURING_PARENT = """import resource, subprocess, sys, time
start_s = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - start_s, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
sys.exit(status)"""


def measure_command_speed(names: Sequence[str], report_progress: ProgressCallback) -> MetricTable:
    """Measure the entries of COMMANDS in `names`, or all if it is empty. MB is the peak of the largest process.

    The baseline is the time to start Python, import NumPy and read the bytes of the largest input.
    """
    if unknown_names := set(names) - COMMANDS.keys():
        raise InputError(min(unknown_names), f"is not one of {', '.join(COMMANDS)}")
    names = names or list(COMMANDS)
    table: MetricTable = {}
    with make_scratch_directory() as input_directory:
        # This import compiles any kernels that are not cached yet.
        run_process([sys.executable, "-c", "import pitchsense.pipeline.stage_registry"], input_directory)
        startup_s, _ = run_process([sys.executable, "-c", "import numpy"], input_directory)
        for index, name in enumerate(names):
            report_progress(name, index / len(names))
            row = table[name] = {}
            for scale in COLUMN_SUFFIXES if "{" in COMMANDS[name] else [1]:
                inputs, suffix = LazyInputs(input_directory, scale), COLUMN_SUFFIXES[scale]
                command = [*CLI_COMMAND, *shlex.split(COMMANDS[name].format_map(inputs))]
                with make_scratch_directory() as working_directory:
                    elapsed_s, peak_mb = run_process(command, working_directory)
                row |= {f"s{suffix}": round(elapsed_s, 2), f"MB{suffix}": round(peak_mb)}
            row["times the baseline"] = round(elapsed_s / (startup_s + measure_time_s(inputs.read_files)), 1)
    return table


class LazyInputs(dict[str, str]):
    """Shell-quoted paths by input name. Each input is written when a command first uses it, and then reused."""

    def __init__(self, directory: Path, scale: int) -> None:
        self._directory, self._scale = directory, scale

    def __missing__(self, name: str) -> str:
        if name == "seconds":
            return str(_MATCH_DURATION_S * self._scale)
        path = self._directory / f"{name}{self._scale}{'.jpg' if name == 'image' else ''}"
        if not path.exists():
            self._write_input(name, path)
        self[name] = shlex.quote(str(path))
        return self[name]

    def _write_input(self, name: str, path: Path) -> None:
        match name:
            case "image":
                write_rendered_image(path, *((640, 480) if self._scale == 1 else (2048, 1536)))
            case "frames":
                self._run_cli("simulate --format frames --seconds {seconds}", path)
            case "bag":
                self._run_cli("simulate --seconds {seconds}", path)
            case "episode":
                write_team_episode(path, _EPISODE_DURATION_S * self._scale, seed=1)
            case "held_out":
                write_team_episode(path, _EPISODE_DURATION_S * self._scale, seed=2)
            case "replayed":
                self._run_cli("replay {episode} --no-report", path)
            case "overhead":
                write_overhead_recording(path, _MATCH_DURATION_S * self._scale)
            case _:
                raise KeyError(name)

    def _run_cli(self, template: str, output_path: Path) -> None:
        arguments = shlex.split(template.format_map(self))
        run_process([*CLI_COMMAND, *arguments, "--out", str(output_path)], self._directory)

    def read_files(self) -> None:
        """Read and discard every byte of the inputs that have been used."""
        for path in (Path(*shlex.split(quoted_path)) for quoted_path in self.values()):
            for file in filter(Path.is_file, (path, *path.rglob("*"))):
                with file.open("rb") as stream:
                    while stream.read(_READ_CHUNK_BYTES):
                        pass


def run_process(command: list[str], working_directory: Path) -> tuple[float, float]:
    """Return the command's wall time in seconds, and the peak memory of its largest process in MB."""
    result = subprocess.run(
        [sys.executable, "-c", _MEASURING_PARENT, *command], cwd=working_directory, capture_output=True, text=True
    )
    if result.returncode:
        raise NodeFailure(f"{shlex.join(command)} failed with status {result.returncode}: {result.stderr.strip()}")
    elapsed_s, peak_mb = map(float, result.stdout.split())
    return elapsed_s, peak_mb
