"""Trains a scene model from datasets, evaluates it on held-out images, and writes it with its model card."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path

import torch

from pitchsense.common.atomic_write import write_file_atomically
from pitchsense.common.errors import InputError, translate_errors
from pitchsense.common.progress import MetricTable, ProgressCallback
from pitchsense.io.datasets.labelled_image import LabelQuery, is_same_name
from pitchsense.io.datasets.loader import read_credits, read_dataset
from pitchsense.io.datasets.scene_labels import SceneImage, read_scene_images
from pitchsense.io.images import write_image
from pitchsense.tools.training.dataset_split import DatasetSplit, split_datasets
from pitchsense.tools.training.model_card import draw_worst_misses, format_scene_card
from pitchsense.tools.training.options import NO_INITIAL_MODEL, TrainingOptions
from pitchsense.tools.training.scene.batches import prepare_source_images
from pitchsense.tools.training.scene.evaluation import RELATIVE_TOLERANCE, evaluate_landmarks, match_obstacles
from pitchsense.tools.training.scene.export import export_scene_model
from pitchsense.tools.training.scene.network import SceneNetwork
from pitchsense.tools.training.scene.trainer import train_scene_network
from pitchsense.tools.training.torch_support import load_onnx_weights
from pitchsense.vision.scene.model import SCENE_CATEGORY, SceneModel, SceneModelMetadata, load_scene_model

# A set is sampled in proportion to its size, up to this many images, so that a large set of renders does not dominate.
_MAX_SET_WEIGHT = 1000
_BACKGROUND_WEIGHT, _ROBOT_IMAGE_WEIGHT = 0.5, 2.0  # Chosen by hand.


def train_scene_file(
    datasets: list[Path],
    backgrounds: list[Path],
    credits: list[str],
    role: str,
    output_file: Path,
    options: TrainingOptions,
    report_progress: ProgressCallback,
    log_warning: Callable[[object], None],
) -> MetricTable:
    """Learn all that the sets label, and return the held-out metrics of `role`: "robot", "person" or "landmark".

    A set that is listed n times is sampled n times as often.
    """
    report_progress("reading the images", 0)
    splits, set_weights = read_scene_splits(datasets, backgrounds, role, options, log_warning)
    held_out_images = [image for split in splits for image in split.held_out_images]
    with write_file_atomically(output_file) as temporary_path:
        model = train_scene_model([split.training_images for split in splits], set_weights, options, report_progress)
        model.save(temporary_path)
        report_progress("evaluating on the held-out images", 1)
        matches = match_obstacles(model, held_out_images, "person" if role == "person" else "robot")
        landmark_metrics = evaluate_landmarks(model, [image.markings for image in held_out_images])
        all_credits = [
            *credits,
            *(credit for path in dict.fromkeys((*datasets, *backgrounds)) for credit in read_credits(path)),
        ]
        card = format_scene_card(role, options, splits, all_credits, matches, landmark_metrics, RELATIVE_TOLERANCE)
        temporary_path.with_name(f"{output_file.stem}.card.md").write_text(card, "utf-8")
        if role == "landmark":
            return landmark_metrics
        if not matches.labels:
            return {}
        write_image(temporary_path.with_name(f"{output_file.stem}.misses.jpg"), draw_worst_misses(matches))
    return {"held out": {"labels": len(matches.labels), "AP50": round(matches.compute_average_precision(), 3)}}


def train_scene_model(
    image_sets: Sequence[Sequence[SceneImage]],
    set_weights: Sequence[float],
    options: TrainingOptions,
    report_progress: ProgressCallback,
) -> SceneModel:
    images = list(chain.from_iterable(image_sets))
    weights = list(chain.from_iterable(map(compute_sampling_weights, image_sets, set_weights, strict=True)))
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(options.seed)
        network = SceneNetwork()
    metadata, initial_model = SceneModelMetadata(category=SCENE_CATEGORY), options.initial_model or "default"
    if is_fine_tuned := initial_model != NO_INITIAL_MODEL:
        model = load_scene_model(initial_model)
        metadata = model.metadata
        with translate_errors(initial_model):
            load_onnx_weights(network.fold_normalization(), model.float_onnx)
    metadata = metadata.model_copy(update={"input_side_px": options.input_side_px or metadata.input_side_px})
    sources, side_px = prepare_source_images(images), metadata.input_side_px
    inputs = train_scene_network(
        network, is_fine_tuned, sources, weights, side_px, options.effort, options.seed, report_progress
    )
    return export_scene_model(network, inputs, metadata)


def compute_sampling_weights(images: Sequence[SceneImage], set_weight: float) -> list[float]:
    weights = [_ROBOT_IMAGE_WEIGHT if len(image.boxes.get("robot", ())) else 1.0 for image in images]
    scale = set_weight * min(len(images), _MAX_SET_WEIGHT) / max(sum(weights), 1)
    return [scale * weight for weight in weights]


def read_scene_splits(
    dataset_paths: list[Path],
    background_paths: list[Path],
    role: str,
    options: TrainingOptions,
    log_warning: Callable[[object], None],
) -> tuple[list[DatasetSplit[SceneImage]], list[float]]:
    """Return the split and the sampling weight of each distinct set. At least one must label `role`."""
    sources = {(path, False): float(count) for path, count in Counter(dataset_paths).items()}
    sources |= {(path, True): _BACKGROUND_WEIGHT for path in background_paths}
    query = LabelQuery(options.labels or [role], options.keep_unannotated)
    background_query = LabelQuery([*query.class_names, role], query.keep_unannotated)
    datasets, class_names = [], list[str]()
    for path, is_background in sources:
        set_query = background_query if is_background else query
        images, names = read_scene_images(path, role, set_query, log_warning, is_background)
        datasets.append((path, is_background, images))
        class_names += names
    if not any(
        image.count_labels(role) for _, is_background, images in datasets if not is_background for image in images
    ):
        if role != "landmark":
            read_dataset(dataset_paths[0], query, log_warning)  # Raises the error that lists the set's classes.
        raise InputError(dataset_paths[0], f"has no {role} labels")
    for name in options.labels:  # Otherwise the objects of a misspelt class would be learned as background.
        if not any(is_same_name(name, known_name) for known_name in class_names):
            raise InputError(f"--label {name}", "is a category of none of the sets")
    return split_datasets(datasets, options.hold_out, lambda image: image.count_labels(role)), list(sources.values())
