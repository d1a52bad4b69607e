"""All that a data set labels in its images: robots, people, landmarks and the field."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.errors import InputError
from pitchsense.io.datasets.labelled_image import LabelledImage, LabelQuery
from pitchsense.io.datasets.loader import read_dataset, read_optional_dataset
from pitchsense.io.datasets.markings import MarkedImage, has_markings, read_markings

UNCERTAIN_PERSON = "uncertain_person"  # The category of a region that is neither a person nor background.
_BOX_CLASSES = "robot", "person", UNCERTAIN_PERSON


@dataclass(frozen=True, eq=False)
class SceneImage:
    path: Path
    recording: str
    boxes: dict[str, Float64Array]  # Only for the classes that are labelled in this image, as in LabelledImage.
    markings: MarkedImage

    def count_labels(self, role: str) -> int:
        return sum(map(bool, self.markings.names)) if role == "landmark" else len(self.boxes.get(role, ()))

    def select_class(self, class_name: str) -> LabelledImage:
        return LabelledImage(self.path, self.boxes[class_name], self.recording)


def read_scene_images(
    source: Path, role: str, query: LabelQuery, warn: Callable[[str], None], is_background: bool = False
) -> tuple[list[SceneImage], Sequence[str]]:
    """Return the images and the class names. The class `role` has the names in `query`, and any other its own.

    A set need not label `role`. With `is_background`, its images are then taken to show no such object.
    """
    markings = {image.path: image for image in read_markings(source)} if has_markings(source) else {}
    images = {path: SceneImage(path, image.recording, {}, image) for path, image in markings.items()}
    class_names: Sequence[str] = ()
    for class_name in _BOX_CLASSES:
        if class_name != role and query.matches_class(class_name):
            continue  # --label has given this class to the role.
        is_role = class_name == role
        class_query = query if is_role else LabelQuery([class_name], query.keep_unannotated)
        dataset = read_optional_dataset(source, class_query, warn if is_role else lambda _: None, is_background)
        class_names = dataset.class_names
        if any(len(image.boxes) for image in dataset.images) or (is_background and is_role):
            for image in dataset.images:
                no_markings = MarkedImage(image.path, image.recording, frozenset(), np.empty((0, 2)), ())
                images.setdefault(image.path, SceneImage(image.path, image.recording, {}, no_markings))
                images[image.path].boxes[class_name] = image.boxes
    if not images and role in _BOX_CLASSES:
        read_dataset(source, query, warn, is_background)  # Raises the error that names the missing class.
    if not images:
        raise InputError(source, "has no landmark labels")
    return list(images.values()), class_names
