"""Splitting a dataset into training and held-out images."""

from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from pitchsense.io.datasets.labelled_image import LabelledImage
from pitchsense.io.datasets.scene_labels import SceneImage


class DatasetSplit[I](NamedTuple):
    name: str
    is_background: bool  # Whether the dataset supplies negative samples only.
    training_images: list[I]
    held_out_images: list[I]


def split_by_recording[I: (LabelledImage, SceneImage)](
    images: Sequence[I], held_out_fraction: float
) -> tuple[list[I], list[I]]:
    """Return the training images and the held-out images.

    The smallest recordings that together fit in `held_out_fraction` are held out. No recording is divided, because
    its images are correlated.
    """
    sorted_images = sorted(images, key=lambda image: image.recording)
    recordings = sorted((list(group) for _, group in groupby(sorted_images, lambda image: image.recording)), key=len)
    held_out_images: list[I] = []
    while len(held_out_images) + len(recordings[0]) <= held_out_fraction * len(images):
        held_out_images += recordings.pop(0)
    return [image for recording in recordings for image in recording], held_out_images


def split_datasets[I: (LabelledImage, SceneImage)](
    datasets: Sequence[tuple[Path, bool, Sequence[I]]], held_out_fraction: float, count_labels: Callable[[I], int]
) -> list[DatasetSplit[I]]:
    """Split each of `datasets`: a path, whether it is a background, and its images.

    If that holds out no label, the end of the first is held out, unless training would then have no labels.
    """
    splits = [
        DatasetSplit(
            path.absolute().as_posix().removesuffix("/images").rpartition("/")[-1],
            is_background,
            *split_by_recording(images, held_out_fraction),
        )
        for path, is_background, images in datasets
    ]
    if not any(count_labels(image) for split in splits if not split.is_background for image in split.held_out_images):
        name, is_background, images, held_out_images = splits[0]
        training_count = len(images) - int(held_out_fraction * len(images))
        if any(map(count_labels, images[:training_count])):
            held_out_images = held_out_images + images[training_count:]
            splits[0] = DatasetSplit(name, is_background, images[:training_count], held_out_images)
    return splits
