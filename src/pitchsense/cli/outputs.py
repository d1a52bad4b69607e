"""The outputs of each command, which `common.output_guard` checks before the command starts."""

import functools
import glob
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from pitchsense.common.errors import InputError
from pitchsense.common.output_guard import OutputGuard, OutputSpec, active_guard
from pitchsense.io.bags.paths import PARAMETERS_FILE, locate_recording
from pitchsense.tools.simulation.output_names import RECORDING_NAMES

SCORE_NAMES = ("scores.json", "cost.json")
RESULT_NAMES = (*SCORE_NAMES, "report.html")
CAMERA_CALIBRATION_NAME = "calibrated.yaml"
OUTPUT_OPTIONS = ("out", "overlays")
_NAME_OR_PATH_OPTIONS = ("model", "study", "field")
_ForceOption = Annotated[
    bool, typer.Option("--force", help="Also overwrite files that pitchsense did not write, but never an input.")
]


def _list_entries(directory: Path, *names: str) -> list[OutputSpec]:
    """Return outputs with fixed `names` in `directory`. Each name also serves as the output's kind in the manifest."""
    return [OutputSpec(directory, name, name) for name in names]


def _list_file(path: Path, kind: str, *sibling_names: str) -> list[OutputSpec]:
    """Return the output `path` and those written beside it. `kind` is stored in manifests, and must not change."""
    if path.is_dir():
        raise InputError(path, "is a directory, where a file name is required")
    siblings = (OutputSpec(path.parent, glob.escape(name), f"companion of {kind}") for name in sibling_names)
    return [OutputSpec(path.parent, glob.escape(path.name), kind), *siblings]


def _list_detections(images: Path, out: Path, overlays: Path | None, **_: object) -> list[OutputSpec]:
    # An overlay is named after its image, including the extension, or after its frame number in a video.
    patterns = ["*.*.jpg"] if images.is_dir() else [f"{glob.escape(images.name)}.jpg", "[0-9]" * 6 + "*.jpg"]
    return _list_file(out, "detections") + [
        OutputSpec(overlays, pattern, "overlay") for pattern in patterns if overlays
    ]


def _list_replay(out: Path, report: bool, bag: bool, episode: bool, **_: object) -> list[OutputSpec]:
    names = ["estimates.csv", "packets.csv", "timings.json", "diagnostics.json", *SCORE_NAMES]
    names += [name for name, is_requested in (("beliefs", bag), ("episode", episode)) if is_requested]
    report_output = OutputSpec(out, "report.html", "report.html", is_written=report)
    return [*_list_entries(out, *names), report_output]


def _list_camera_calibration(out: Path, **_: object) -> list[OutputSpec]:
    return _list_entries(out, CAMERA_CALIBRATION_NAME, *list_camera_fit_image_names().values())


def list_camera_fit_image_names() -> dict[str, str]:
    """Return the name of the image that `calibrate camera` writes for each camera's parameter section."""
    from pitchsense.config.cameras import CAMERA_SECTIONS

    return {section: f"{section}.png" for section in CAMERA_SECTIONS}


def get_calibration_image_name(truth_path: Path) -> str:
    """Return the name of the image of the overhead camera's calibration that `truth` writes beside `truth_path`."""
    return truth_path.name.partition(".")[0] + "-calibration.png"


# By command: a function from its arguments to its outputs.
OUTPUTS: dict[str, Callable[..., list[OutputSpec]]] = {
    "init": lambda out, **_: _list_file(out, "a robot's first parameters"),
    "demo": lambda out, **_: _list_entries(out, *RECORDING_NAMES, *RESULT_NAMES, "estimates.csv"),
    "simulate": lambda out, **_: _list_entries(out, *RECORDING_NAMES),
    "detect": _list_detections,
    "track": _list_detections,
    "train": lambda out, **_: _list_file(out, "model", f"{out.stem}.card.md", f"{out.stem}.misses.jpg"),
    "replay": _list_replay,
    "score": lambda out, **_: _list_entries(out, *RESULT_NAMES),
    "compare": lambda out, **_: _list_entries(out, "comparison.csv"),
    "tune": lambda out, **_: _list_file(out, "tuned parameters"),
    "learn-filter": lambda out, **_: _list_file(out, "filter parameters"),
    "truth": lambda out, **_: _list_file(out, "measured truth", get_calibration_image_name(out)),
    "calibrate camera": _list_camera_calibration,
    "calibrate robot": lambda out, **_: _list_file(out, "a robot's calibration"),
    "calibrate sensors": lambda out, **_: _list_file(out, "sensor models"),
}
_APPENDING_COMMANDS = ("label",)  # These extend a dataset, and overwrite nothing.


def guard_commands(app: typer.Typer, prefix: str = "") -> None:
    """Add the output check and --force to each command with an output option. Raises KeyError if OUTPUTS lacks one."""
    for group in app.registered_groups:
        if group.typer_instance:
            guard_commands(group.typer_instance, f"{prefix}{group.name} ")
    for command in app.registered_commands:
        if command.callback and inspect.signature(command.callback).parameters.keys() & set(OUTPUT_OPTIONS):
            name = f"{prefix}{command.name}"
            if name not in _APPENDING_COMMANDS:
                command.callback = _guard_command(command.callback, OUTPUTS[name], reads_truth=name != "truth")


def _guard_command(
    run: Callable[..., None], list_outputs: Callable[..., list[OutputSpec]], reads_truth: bool
) -> Callable[..., None]:
    signature = inspect.signature(run)

    @functools.wraps(run)
    def run_guarded(**arguments: Any) -> None:
        force = arguments["force"] if "force" in signature.parameters else arguments.pop("force")
        guard = OutputGuard(list_outputs(**arguments), _list_inputs(arguments, reads_truth), force)
        guard.check_outputs()
        with active_guard.set(guard):
            run(**arguments)

    option = inspect.Parameter("force", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=_ForceOption)
    parameters = {**signature.parameters, "force": signature.parameters.get("force", option)}
    vars(run_guarded)["__signature__"] = signature.replace(parameters=list(parameters.values()))
    return run_guarded


def _list_inputs(arguments: Mapping[str, Any], reads_truth: bool) -> Iterator[Path]:
    """Yield each path in `arguments` except the outputs, and the files that are read together with it."""
    for name, values in arguments.items():
        for value in values if isinstance(values, list) else [values]:
            if name not in OUTPUT_OPTIONS and value and (isinstance(value, Path) or name in _NAME_OR_PATH_OPTIONS):
                for path in (Path(value), *_list_recording_companions(Path(value), reads_truth)):
                    yield from (path, *_list_referenced_paths(path))


def _list_recording_companions(path: Path, reads_truth: bool) -> Iterable[Path]:
    _, directory = locate_recording(path)
    return directory / PARAMETERS_FILE, *(directory.glob("truth.csv*") if reads_truth else ())


def _list_referenced_paths(path: Path) -> Iterator[Path]:
    if path.suffix.lower() in (".yaml", ".yml") and path.is_file():
        from pitchsense.config.parameter_file import list_input_paths  # Imports the YAML parser.

        with suppress(InputError):  # The command itself reports an invalid file.
            yield from list_input_paths(path)
