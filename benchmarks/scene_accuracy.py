"""Accuracy of the scene network at venues that it was not trained on."""

import warnings
from collections.abc import Sequence
from pathlib import Path

from pitchsense.common.errors import InputError
from pitchsense.common.progress import MetricTable, ProgressCallback
from pitchsense.tools.training.detection_metrics import DetectionMatches
from pitchsense.tools.training.options import NO_INITIAL_MODEL, TrainingOptions
from pitchsense.tools.training.scene.evaluation import match_obstacles
from pitchsense.tools.training.scene.workflow import read_scene_splits, train_scene_model


def cross_validate_by_venue(
    datasets: list[Path],
    backgrounds: list[Path],
    folds: Sequence[str],
    effort: float,
    report_progress: ProgressCallback,
) -> MetricTable:
    """Train from scratch without each fold, a comma-separated list of venues. Return the robots' AP50 there."""
    options = TrainingOptions(effort=effort, hold_out=0, initial_model=NO_INITIAL_MODEL)
    splits, set_weights = read_scene_splits(
        datasets, backgrounds, "robot", options, lambda text: warnings.warn(str(text), stacklevel=1)
    )
    image_sets, matches = [split.training_images for split in splits], dict[str, DetectionMatches]()
    for fold in folds:
        venues = fold.split(",")
        if not (test_images := [each for images in image_sets for each in images if each.markings.venue in venues]):
            raise InputError(f"--fold {fold}", "is the venue of no image")
        training_sets = [[each for each in images if each.markings.venue not in venues] for images in image_sets]
        model = train_scene_model(training_sets, set_weights, options, report_progress)
        matches[fold] = match_obstacles(model, test_images, "robot")
    matches["pooled"] = sum(matches.values(), DetectionMatches())
    return {
        name: {"labels": len(each.labels), "AP50": round(each.compute_average_precision(), 3)}
        for name, each in matches.items()
    }
