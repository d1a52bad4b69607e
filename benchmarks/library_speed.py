"""Wall time of scripts that use `pitchsense.api`, and of the commands that do the same work."""

import shlex
import sys
from collections.abc import Sequence
from typing import NamedTuple

from benchmarks.command_speed import CLI_COMMAND, COLUMN_SUFFIXES, LazyInputs, run_process
from benchmarks.timing import ROUND_COUNT
from pitchsense.common.progress import MetricTable, ProgressCallback
from pitchsense.common.scratch import make_scratch_directory


class _Task(NamedTuple):
    command: str  # Each {name} is an input from LazyInputs.
    script_arguments: str
    setup: str  # The part of the script that a long-running program executes once.
    call: str  # It has the script's arguments in `paths`.


_READ_IMAGES = "map(api.read_image, sorted(Path(paths[0]).iterdir()))"
TASKS = {
    "import": _Task("--help", "", "", "pass"),
    "detect one image": _Task(
        "detect {image} --out out/found.json",
        "{image}",
        "detector = api.Detector('ball')",
        "detector.detect_objects(api.read_image(paths[0]))",
    ),
    "detect balls": _Task(
        "detect {frames}/images --out out/found.json",
        "{frames}/images",
        "detector = api.Detector('ball')",
        f"[detector.detect_objects(image) for image in {_READ_IMAGES}]",
    ),
    "detect robots": _Task(
        "detect {frames}/images --category robot --out out/found.json",
        "{frames}/images",
        "detector = api.Detector('robot')",
        f"[detector.detect_objects(image) for image in {_READ_IMAGES}]",
    ),
    "step pipelines": _Task(  # The command also runs the team link.
        "replay {bag} --no-report --out out",
        "{bag}",
        "",
        "recording = api.Recording(paths[0]); "
        "pipelines = {n: api.Pipeline(f'{paths[0]}/params.yaml', namespace=f'robot{n}') for n in recording.robots}; "
        "[pipelines[robot].step(*readings) for robot, *readings in recording.read_frames()]",
    ),
    **{
        f"replay and score {noun}": _Task(
            f"replay {source} --no-report --out out",
            source,
            "",
            "recording = api.Recording(paths[0]); "
            "api.score_estimates(recording.truth, api.replay_recording(recording).estimates)",
        )
        for noun, source in (("an episode", "{episode}"), ("a bag", "{bag}"))
    },
    "score": _Task(  # The command also writes the report.
        "score {episode} {replayed}/estimates.csv --out out",
        "{episode} {replayed}/estimates.csv",
        "",
        "api.score_estimates(*paths)",
    ),
}
_SCRIPT = """import sys, time
from pathlib import Path
from pitchsense import api
call_count, *paths = sys.argv[1:]
{setup}
for _ in range(int(call_count)):
    start_s = time.perf_counter()
    {call}
Path("call_s").write_text(str(time.perf_counter() - start_s))"""


def measure_library_speed(
    names: Sequence[str], report_progress: ProgressCallback, round_count: int = ROUND_COUNT
) -> MetricTable:
    """Return a row for each of the TASKS in `names` and each input scale, with the fastest of interleaved rounds.

    `command` and `script` are whole processes. `call` is the script's work when it is repeated in the same process.
    """
    table: MetricTable = {}
    with make_scratch_directory() as input_directory:
        # This import compiles any kernels that are not cached yet.
        run_process([sys.executable, "-c", "import pitchsense.pipeline.stage_registry"], input_directory)
        for index, name in enumerate(names):
            report_progress(name, index / len(names))
            for scale in COLUMN_SUFFIXES if TASKS[name].script_arguments else [1]:
                inputs = LazyInputs(input_directory, scale)
                table[name + COLUMN_SUFFIXES[scale]] = _measure_task(TASKS[name], inputs, round_count)
    return table


def _measure_task(task: _Task, inputs: LazyInputs, round_count: int) -> dict[str, float]:
    command = [*CLI_COMMAND, *shlex.split(task.command.format_map(inputs))]
    script = [sys.executable, "-c", _SCRIPT.format(setup=task.setup, call=task.call)]
    paths = shlex.split(task.script_arguments.format_map(inputs))
    with make_scratch_directory() as directory:
        command_runs, script_runs = [], []
        for _ in range(round_count):
            command_runs.append(run_process(command, directory))
            script_runs.append(run_process([*script, "1", *paths], directory))
        run_process([*script, "2", *paths], directory)
        call_s = float((directory / "call_s").read_text())
    (command_s, command_mb), (script_s, script_mb) = min(command_runs), min(script_runs)
    return {
        "command s": round(command_s, 2),
        "script s": round(script_s, 2),
        "script / command": round(script_s / command_s, 2),
        "call s": round(call_s, 4),
        "command MB": round(command_mb),
        "script MB": round(script_mb),
    }
