"""The entry point of `train`: validates the options, and selects the trainer of the category."""

from collections.abc import Callable
from pathlib import Path

from pitchsense.common.errors import InputError
from pitchsense.common.progress import MetricTable, ProgressCallback
from pitchsense.io.datasets.labelled_image import is_same_name
from pitchsense.tools.training.ball.workflow import train_ball_file
from pitchsense.tools.training.options import NO_INITIAL_MODEL, TrainingOptions
from pitchsense.tools.training.scene.workflow import train_scene_file

_SCENE_ROLES = ("robot", "person", "landmark")


def train_model_file(
    datasets: list[Path],
    backgrounds: list[Path],
    credits: list[str],
    category: str,
    output_file: Path,
    options: TrainingOptions,
    report_progress: ProgressCallback = lambda description, fraction: None,
    log_warning: Callable[[object], None] = print,
) -> MetricTable:
    """Write the model, its card and an image of its worst misses. Return its metrics on the held-out labels, if any.

    A `category` that is neither "ball" nor in _SCENE_ROLES is the class name for a ball model.
    """
    role = next((name for name in _SCENE_ROLES if is_same_name(name, category)), "ball")
    _validate_options(category, role, options, bool(backgrounds))
    if role in _SCENE_ROLES:
        return train_scene_file(
            datasets, backgrounds, credits, role, output_file, options, report_progress, log_warning
        )
    return train_ball_file(datasets, backgrounds, credits, category, output_file, options, report_progress, log_warning)


def _validate_options(category: str, role: str, options: TrainingOptions, has_backgrounds: bool) -> None:
    source = f"--category {category}"
    if options.labels and not is_same_name(category, role):
        raise InputError(source, f"must be one of ball, {', '.join(_SCENE_ROLES)} when --label names the class")
    if role in _SCENE_ROLES and (options.colour or options.sizes or options.retrain or options.preset != "default"):
        raise InputError(source, "takes none of --colour, --sizes, --retrain and --preset, which are for balls")
    if options.preset == "paper" and options.initial_model not in (None, NO_INITIAL_MODEL):
        raise InputError("--preset paper", "takes no --from, because it has no network to fine-tune")
    if role == "ball" and options.input_side_px:
        raise InputError(source, "takes no --input-side, which is for robots, people and landmarks")
    if role == "landmark" and has_backgrounds:
        raise InputError(source, "takes no --background, because any image of a field may contain landmarks")
    if role == "landmark" and (options.labels or options.keep_unannotated):
        raise InputError(source, "takes neither --label nor --keep-unannotated")
