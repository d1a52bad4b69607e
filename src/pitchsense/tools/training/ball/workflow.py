"""Trains a ball model from datasets, evaluates it on held-out images, and writes it with its model card."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from pitchsense.common.atomic_write import write_file_atomically
from pitchsense.common.errors import InputError
from pitchsense.common.progress import MetricTable, ProgressCallback
from pitchsense.io.datasets.labelled_image import LabelledImage, LabelQuery, is_same_name
from pitchsense.io.datasets.loader import read_credits, read_dataset
from pitchsense.io.images import write_image
from pitchsense.tools.training.ball.cascade_trainer import DEFAULT_SEARCH_WINDOW
from pitchsense.tools.training.ball.paper_preset import PAPER_SEARCH_WINDOW, train_paper_model
from pitchsense.tools.training.ball.priors import fit_color_projection, fit_size_prior
from pitchsense.tools.training.ball.sampler import BallSampler
from pitchsense.tools.training.ball.trainer import fine_tune_ball_model, load_verifier_network, train_ball_model
from pitchsense.tools.training.dataset_split import DatasetSplit, split_datasets
from pitchsense.tools.training.detection_metrics import DetectionMatches
from pitchsense.tools.training.model_card import draw_worst_misses, format_model_card
from pitchsense.tools.training.options import NO_INITIAL_MODEL, TrainingOptions
from pitchsense.tools.training.score_calibration import calibrate_model
from pitchsense.vision.ball.model import BallModel, load_ball_model

_ROLE = "ball"
_GRAY_MODEL, _COLOR_MODEL = "default", "msl"  # The bundled models that training starts from.
_MIN_BALL_RECALL, _RECALL_IMAGE_COUNT = 0.3, 30  # See `_is_ball_class`. Chosen by hand.

type _Splits = list[DatasetSplit[LabelledImage]]


def train_ball_file(
    datasets: list[Path],
    backgrounds: list[Path],
    credits: list[str],
    category: str,
    output_file: Path,
    options: TrainingOptions,
    report_progress: ProgressCallback,
    log_warning: Callable[[object], None],
) -> MetricTable:
    """`category` is the class name in the datasets, unless `options.labels` gives it."""
    report_progress("reading the images", 0)
    query = LabelQuery(options.labels or [category], options.keep_unannotated)
    splits = _read_splits(datasets, backgrounds, query, options.hold_out, log_warning)
    held_out_sets = [(split.held_out_images, not split.is_background) for split in splits]
    with write_file_atomically(output_file) as temporary_path:
        model = _train_model(splits, query.class_names, options, report_progress, log_warning)
        model = calibrate_model(model, held_out_sets)
        report_progress("evaluating on the held-out images", 0.97)
        matches = sum((DetectionMatches.from_model(model, *held_out) for held_out in held_out_sets), DetectionMatches())
        model.save(temporary_path)
        all_credits = [*credits, *(credit for path in (*datasets, *backgrounds) for credit in read_credits(path))]
        card = format_model_card(model, options.format_values(query.class_names), splits, all_credits, matches)
        temporary_path.with_name(f"{output_file.stem}.card.md").write_text(card, "utf-8")
        if not matches.labels:
            return {}
        write_image(temporary_path.with_name(f"{output_file.stem}.misses.jpg"), draw_worst_misses(matches))
    return {"held out": {"labels": len(matches.labels), "AP50": round(matches.compute_average_precision(), 3)}}


def _train_model(
    splits: _Splits,
    class_names: Sequence[str],
    options: TrainingOptions,
    report_progress: ProgressCallback,
    log_warning: Callable[[object], None],
) -> BallModel:
    images, backgrounds = (_list_training_images(splits, is_background) for is_background in (False, True))
    rng, is_paper_preset = np.random.default_rng(options.seed), options.preset == "paper"
    is_ball = is_paper_preset or _is_ball_class(class_names, images)
    if not is_ball:
        log_warning(f"{' and '.join(class_names)} does not resemble a ball, so the model learns only its appearance")
    initial_model = _load_initial_model(options, use_bundled=is_ball and not is_paper_preset)
    window = PAPER_SEARCH_WINDOW if is_paper_preset else DEFAULT_SEARCH_WINDOW
    window = initial_model.metadata.window if initial_model else window
    if options.colour:
        window = window.model_copy(update={"colour": fit_color_projection(images)})
    sampler = BallSampler(images, backgrounds, window, rng)
    if is_paper_preset:
        model = train_paper_model(sampler, _ROLE, options.effort, rng, report_progress)
    elif initial_model and not options.retrain and initial_model.metadata.window.channel_count == window.channel_count:
        model = fine_tune_ball_model(initial_model, sampler, options.effort, rng, report_progress, is_ball)
    else:
        model = train_ball_model(sampler, _ROLE, options.effort, rng, report_progress, is_ball, initial_model)
    return model.replace_metadata(sizes=fit_size_prior(images)) if options.sizes else model


def _is_ball_class(class_names: Sequence[str], images: Sequence[LabelledImage]) -> bool:
    """Return whether a name says so, or the bundled model detects the labels. A penalty mark is round, but no ball."""
    if any(_ROLE in name.casefold() for name in class_names):
        return True
    labelled_images = [image for image in images if len(image.boxes)]
    selected_images = labelled_images[:: len(labelled_images) // _RECALL_IMAGE_COUNT + 1]
    matches = DetectionMatches.from_model(load_ball_model(_GRAY_MODEL), selected_images)
    return matches.compute_operating_point(0).recall >= _MIN_BALL_RECALL


def _load_initial_model(options: TrainingOptions, use_bundled: bool) -> BallModel | None:
    """Return the model to fine-tune, or None to train a new one. `use_bundled` applies if `options` names none."""
    bundled_name = _COLOR_MODEL if options.colour else _GRAY_MODEL
    name = options.initial_model or (bundled_name if use_bundled else NO_INITIAL_MODEL)
    if name == NO_INITIAL_MODEL:
        return None
    model, advice = load_ball_model(name), f"use --from {bundled_name} or --from {NO_INITIAL_MODEL}"
    try:
        load_verifier_network(model)
    except ValueError as error:
        raise InputError(f"--from {name}", f"cannot be fine-tuned: {error}; {advice}") from error
    return model


def _list_training_images(splits: _Splits, is_background: bool) -> list[LabelledImage]:
    return [image for split in splits if split.is_background == is_background for image in split.training_images]


def _read_splits(
    dataset_paths: list[Path],
    background_paths: list[Path],
    query: LabelQuery,
    held_out_fraction: float,
    log_warning: Callable[[object], None],
) -> _Splits:
    """Read the datasets and then the backgrounds, and split each by recording into training and held-out images."""
    datasets = [read_dataset(path, query, log_warning) for path in dataset_paths]
    for name in query.class_names:  # Otherwise the objects of a misspelt class would be learned as background.
        if not any(is_same_name(name, known_name) for dataset in datasets for known_name in dataset.class_names):
            raise InputError(f"--label {name}", "is a category of none of the sets")
    class_names = list(dict.fromkeys((*query.class_names, _ROLE)))  # A background dataset may use the role's name.
    background_query = LabelQuery(class_names, query.keep_unannotated)
    datasets += [read_dataset(path, background_query, log_warning, is_background=True) for path in background_paths]
    sources = [(path, False) for path in dataset_paths] + [(path, True) for path in background_paths]
    image_sets = [(*source, dataset.images) for source, dataset in zip(sources, datasets, strict=True)]
    return split_datasets(image_sets, held_out_fraction, lambda image: len(image.boxes))
