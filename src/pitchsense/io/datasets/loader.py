"""Reading a data set of bounding boxes, in COCO or YOLO format."""

import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np

from pitchsense.common.errors import InputError, translate_errors
from pitchsense.io.datasets.coco import find_coco_files, read_coco, read_coco_credit
from pitchsense.io.datasets.labelled_image import BBOX_SIZE, Dataset, LabelledImage, LabelQuery
from pitchsense.io.datasets.yolo import find_classes_file, read_yolo, read_yolo_credit
from pitchsense.io.images import ImageTooLargeError, list_image_files, read_reduced_size


def read_labelled_images(source: Path, class_name: str) -> list[LabelledImage]:
    return read_dataset(source, LabelQuery([class_name]), warnings.warn).images


def read_background_images(source: Path, class_name: str) -> list[LabelledImage]:
    return read_dataset(source, LabelQuery([class_name]), warnings.warn, is_background=True).images


def read_dataset(source: Path, query: LabelQuery, warn: Callable[[str], None], is_background: bool = False) -> Dataset:
    """Read a data set from its directory or its labels file, skipping the unlabelled and unreviewed images.

    With `is_background`, `source` may also be a directory without labels, whose images show none of the classes.
    """
    dataset = read_optional_dataset(source, query, warn, is_background)
    if not dataset.images:
        raise InputError(source, f"has no images that are labelled and reviewed for {' and '.join(query.class_names)}")
    if not (is_background and _is_image_directory(source)) and not any(len(image.boxes) for image in dataset.images):
        cause = f"has no labels of the category {' or '.join(query.class_names)}"
        advice = "" if any(map(query.matches_class, dataset.class_names)) else "; choose one with --label"
        raise InputError(source, f"{cause}; its categories: {', '.join(dataset.class_names) or 'none'}{advice}")
    return dataset


def read_optional_dataset(source: Path, query: LabelQuery, warn: Callable[[str], None], is_background: bool) -> Dataset:
    """As `read_dataset`, but the result may have no image or no label."""
    if is_background and _is_image_directory(source):
        splits = [_read_image_directory(source)]
    elif paths := find_coco_files(source):
        splits = [read_coco(path, query) for path in paths]
    else:
        splits = [read_yolo(source if source.is_dir() else source.parent, _require_classes_file(source), query)]
    for error in (error for split in splits for error in split.oversize_errors):
        warn(f"{error}; it is skipped")
    if unannotated_count := sum(split.unannotated_count for split in splits):
        warn(
            f"{source}: skipped {unannotated_count} Label Studio task(s) without any label, which may be unannotated; "
            "if every task was annotated, pass --keep-unannotated to `train` to use them as background"
        )
    class_names = sorted({name for split in splits for name in split.class_names})
    return Dataset(class_names, [image for split in splits for image in split.images])


def read_credits(source: Path) -> list[str]:
    """Return the distinct authors and licences that the data set's files state."""
    credit_lines = [read_coco_credit(path) for path in find_coco_files(source)]
    if not credit_lines and (classes_path := find_classes_file(source)):
        credit_lines = [read_yolo_credit(classes_path)]
    return list(dict.fromkeys(filter(None, credit_lines)))


def _is_image_directory(source: Path) -> bool:
    return not (find_coco_files(source) or find_classes_file(source))


def _read_image_directory(directory: Path) -> Dataset:
    dataset = Dataset([])
    for path in list_image_files(directory):
        try:
            read_reduced_size(path)
        except ImageTooLargeError as error:
            dataset.oversize_errors.append(error)
        else:
            dataset.images.append(LabelledImage(path, np.empty((0, BBOX_SIZE)), ""))
    return dataset


def _require_classes_file(source: Path) -> Path:
    """Return the YOLO classes file of a `source` that is not in COCO format. Raises InputError if it has none."""
    with translate_errors(source):
        source.stat()
    if path := find_classes_file(source):
        return path
    if source.suffix.lower() == ".zip":
        raise InputError(source, "is an archive; extract it and pass the directory")
    raise InputError(
        source,
        "is neither a COCO data set (labels.json, annotations/instances_*.json, _annotations.coco.json, result.json) "
        "nor a YOLO data set (data.yaml, obj.names, classes.txt)",
    )
