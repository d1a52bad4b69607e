"""YOLO data sets, in the Darknet and the Ultralytics layout.

Images and label files are paired by their paths. Those in data.yaml and train.txt refer to another machine, and are
ignored.
"""

import re
from pathlib import Path

import numpy as np
import pydantic

from pitchsense.common.array_types import Float64Array
from pitchsense.common.errors import InputError, translate_errors
from pitchsense.common.parameters import parse_model
from pitchsense.common.yaml_loader import read_yaml
from pitchsense.io.datasets.labelled_image import BBOX_SIZE, Dataset, LabelledImage, LabelQuery, infer_recording_name
from pitchsense.io.images import IMAGE_SUFFIXES, ImageTooLargeError, make_natural_key, read_reduced_size

_CLASSES_FILE_GLOBS = (
    "data*.yaml",
    "data*.yml",
    "*.names",
    "classes.txt",
    "labels/classes.txt",
    "_darknet.labels",
    "*/_darknet.labels",
)
_NON_LABEL_STEM = re.compile(r"classes|train|val|valid|validation|test|readme.*", re.IGNORECASE)
_LABEL_DIRECTORY = re.compile(r"labels|obj_\w+_data")
_MIN_POLYGON_VALUE_COUNT = 6  # A triangle.
# How far a normalized coordinate may lie outside [0, 1]: exporters round, and do not always clip. Chosen by hand.
_COORDINATE_TOLERANCE = 0.05


class _ClassesFile(pydantic.BaseModel, coerce_numbers_to_str=True):
    names: list[str] | dict[int, str]
    kpt_shape: list[int] | None = None  # Present if keypoints follow each box.
    roboflow: dict[str, str | None] = {}


def find_classes_file(source: Path) -> Path | None:
    """Return `source` if it may be a file of class names, or else the first such file in that directory."""
    if not source.is_dir():
        return source if source.suffix.lower() in (".yaml", ".yml", ".names", ".txt", ".labels") else None
    return next((path for pattern in _CLASSES_FILE_GLOBS for path in sorted(source.glob(pattern))), None)


def read_yolo(root: Path, classes_path: Path, query: LabelQuery) -> Dataset:
    """Return the images under `root`, with their boxes of the classes of `query`."""
    classes = _read_classes_file(classes_path)
    class_names = classes.names if isinstance(classes.names, dict) else dict(enumerate(classes.names))
    is_label_studio, has_keypoints = classes_path.with_name("notes.json").is_file(), classes.kpt_shape is not None
    dataset = Dataset(list(class_names.values()))
    for image_path, label_path in _pair_images_with_labels(root, classes_path):
        if is_label_studio and not query.keep_unannotated and not (label_path and _read_numbered_lines(label_path)):
            dataset.unannotated_count += 1
            continue
        normalized_boxes = _read_boxes(label_path, class_names, has_keypoints, query) if label_path else []
        try:
            width, height, _ = read_reduced_size(image_path)
        except ImageTooLargeError as error:
            dataset.oversize_errors.append(error)
        else:
            boxes = np.array(normalized_boxes, dtype=float).reshape(-1, BBOX_SIZE) * (width, height, width, height)
            dataset.images.append(LabelledImage(image_path, boxes, infer_recording_name(root, image_path)))
    return dataset


def read_yolo_credit(classes_path: Path) -> str:
    roboflow = _read_classes_file(classes_path).roboflow
    return ", ".join(text for key in ("project", "workspace", "url", "license") if (text := roboflow.get(key)))


def _read_classes_file(path: Path) -> _ClassesFile:
    if path.suffix.lower() in (".yaml", ".yml"):
        return parse_model(_ClassesFile, read_yaml(path), path)
    return _ClassesFile(names=[line for _, line in _read_numbered_lines(path)])


def _read_numbered_lines(path: Path) -> list[tuple[int, str]]:
    """Return each non-empty line, stripped, with its line number."""
    with translate_errors(path):
        lines = path.read_text("utf-8-sig").splitlines()
    return [(line_number, line.strip()) for line_number, line in enumerate(lines, 1) if line.strip()]


def _pair_images_with_labels(root: Path, classes_path: Path) -> list[tuple[Path, Path | None]]:
    """Return each image with its label file, if any. A directory in which no image has one is skipped as unlabelled."""
    all_paths = (path.relative_to(root) for path in root.rglob("*", recurse_symlinks=True) if path != classes_path)
    paths = sorted(path for path in all_paths if not any(part.startswith((".", "__MACOSX")) for part in path.parts))
    paths.sort(key=lambda path: [make_natural_key(part) for part in path.parts])
    text_paths = {path.with_suffix(""): path for path in paths if path.suffix.lower() == ".txt"}
    labels_by_image: dict[Path, Path | None] = {}
    for image_path in (path for path in paths if path.suffix.lower() in IMAGE_SUFFIXES):
        darknet_stem = image_path.with_suffix("")
        ultralytics_stem = Path(*("labels" if part.lower() == "images" else part for part in darknet_stem.parts))
        labels_by_image[image_path] = text_paths.get(ultralytics_stem) or text_paths.get(darknet_stem)
    paired_paths = {path for path in labels_by_image.values() if path}
    label_directories = {path.parent for path in paired_paths}
    for path in text_paths.values():
        is_among_labels = path.parent in label_directories or any(map(_LABEL_DIRECTORY.fullmatch, path.parent.parts))
        if is_among_labels and path not in paired_paths and not _NON_LABEL_STEM.fullmatch(path.stem):
            raise InputError(root / path, "its image is missing; export the data set with its images")
    labelled_directories = {image_path.parent for image_path, label_path in labels_by_image.items() if label_path}
    return [
        (root / image_path, label_path and root / label_path)
        for image_path, label_path in labels_by_image.items()
        if image_path.parent in labelled_directories
    ]


def _read_boxes(path: Path, class_names: dict[int, str], has_keypoints: bool, query: LabelQuery) -> list[Float64Array]:
    """Return left, top, width and height for the classes of `query`, as fractions of the image's size."""
    boxes = []
    for line_number, line in _read_numbered_lines(path):
        with translate_errors(f"{path}, line {line_number}"):
            class_id, *values = map(float, line.split())
            if not class_id.is_integer() or int(class_id) not in class_names:
                raise ValueError(f"class {class_id:g} is not among the data set's {len(class_names)} classes")
            top_left, size = _parse_bounds(np.array(values[:BBOX_SIZE] if has_keypoints else values))
            if query.matches_class(class_names[int(class_id)]):
                if (size <= 0).any():
                    raise ValueError(f"the box is empty: its size is {size.tolist()}")
                boxes.append(np.concatenate((top_left, size)))
    return boxes


def _parse_bounds(values: Float64Array) -> tuple[Float64Array, Float64Array]:
    """Return the top left corner and the size of a box, or of a polygon's bounding box."""
    if len(values) in (BBOX_SIZE, BBOX_SIZE + 1):  # The extra value is a track id or a score.
        values = values[:BBOX_SIZE]
        centre, size = values.reshape(2, 2)
        top_left = centre - size / 2
    elif len(values) >= _MIN_POLYGON_VALUE_COUNT and len(values) % 2 == 0:
        vertices = values.reshape(-1, 2)
        top_left, size = vertices.min(axis=0), np.ptp(vertices, axis=0)
    else:
        raise ValueError(
            f"expected a class, then a centre and a size or a polygon's vertices, got {len(values)} coordinates"
        )
    is_in_range = (values >= -_COORDINATE_TOLERANCE) & (values <= 1 + _COORDINATE_TOLERANCE)
    if not is_in_range.all() or (top_left > 1).any() or (top_left + size < 0).any():
        raise ValueError(
            "lies outside the image: coordinates must be fractions of its size from 0 to 1, "
            f"got {values.min():g} to {values.max():g}"
        )
    return top_left, size
