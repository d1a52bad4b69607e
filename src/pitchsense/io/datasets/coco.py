"""COCO data sets of bounding boxes, as pitchsense, CVAT, Roboflow and Label Studio write them."""

from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import pydantic

from pitchsense.common.array_types import Float64Array
from pitchsense.common.errors import InputError
from pitchsense.io.datasets.coco_schema import (
    LABELS_FILE,
    CocoAnnotation,
    CocoCategory,
    CocoDocument,
    CocoImage,
    read_coco_document,
)
from pitchsense.io.datasets.labelled_image import BBOX_SIZE, Dataset, LabelledImage, LabelQuery, infer_recording_name
from pitchsense.io.images import ImageTooLargeError, read_reduced_size

COCO_FORMAT_VERSION = 2
_LAYOUT_GLOBS = (
    LABELS_FILE,
    "annotations/instances_*.json",
    "_annotations.coco.json",
    "*/_annotations.coco.json",
    "result.json",
)
_PLACEHOLDER_CREDITS = "label studio", "unknown", "exported from roboflow.ai", "exported from roboflow.com"


class _TextIdModel(pydantic.BaseModel, coerce_numbers_to_str=True):
    """Ids are compared as text, because some tools quote them in one table and not in another."""


class _Review(pydantic.BaseModel):
    labelled: bool = True
    reviewed: bool = True


class _Image(CocoImage[str], _Review, _TextIdModel):
    width: float | None = None
    height: float | None = None
    recording: str | None = None
    reviews: dict[str, _Review] | None = None  # By category id, in the data sets that `label` writes.

    def is_labelled(self, category_ids: set[str]) -> bool:
        """Return whether the image's boxes are complete for each of `category_ids`."""
        reviews = [self] if self.reviews is None else [self.reviews.get(category_id) for category_id in category_ids]
        return all(review and review.labelled and review.reviewed for review in reviews)


class _Annotation(CocoAnnotation[str], _TextIdModel):
    category_id: str
    bbox: list[pydantic.FiniteFloat] | None = None  # Other categories may be points or tags.
    segmentation: object = None


class _Category(CocoCategory[str], _TextIdModel):
    pass


class _Document(CocoDocument[_Image, _Annotation]):
    pitchsense_format_version: int = COCO_FORMAT_VERSION
    categories: list[_Category] = pydantic.Field(default_factory=list)
    info: dict[str, Any] | None = None
    licenses: list[dict[str, Any]] | None = None


def find_coco_files(source: Path) -> list[Path]:
    """Return `source` if it is a JSON file, or else the files of the first layout that matches in that directory."""
    if not source.is_dir():
        return [source] if source.suffix.lower() == ".json" else []
    return next((paths for pattern in _LAYOUT_GLOBS if (paths := sorted(source.glob(pattern)))), [])


def read_coco(path: Path, query: LabelQuery) -> Dataset:
    """Return the images that are labelled and reviewed for the classes of `query`."""
    document = _read_document(path)
    root = path.parent
    if (root.name or root.resolve().name) == "annotations":
        root = root.resolve().parent
    is_label_studio = path.name == "result.json" or (document.info or {}).get("contributor") == "Label Studio"
    category_ids = {category.id for category in document.categories if query.matches_class(category.name)}
    annotations = _group_annotations(document, category_ids, path)
    annotated_ids = {annotation.image_id for annotation in document.annotations}
    dataset = Dataset([category.name for category in document.categories])
    for image in document.images:
        if is_label_studio and not query.keep_unannotated and image.id not in annotated_ids:
            dataset.unannotated_count += 1
        elif image.is_labelled(category_ids):
            image_path = _find_image_file(image.file_name, root, path)
            try:
                boxes = _convert_boxes(annotations[image.id], image, image_path, path, is_label_studio)
            except ImageTooLargeError as error:
                dataset.oversize_errors.append(error)
            else:
                recording = image.recording or infer_recording_name(root, image_path)
                dataset.images.append(LabelledImage(image_path, boxes, recording))
    return dataset


def check_format_version(version: int, path: Path) -> None:
    if version > COCO_FORMAT_VERSION:
        raise InputError(path, f"has format version {version}, which needs a newer pitchsense")


def read_coco_credit(path: Path) -> str:
    """Return the description, contributor, URL and licences, without the placeholders that tools insert."""
    document = _read_document(path)
    parts = [(document.info or {}).get(key) for key in ("description", "contributor", "url")]
    parts += [licence.get("name") or licence.get("url") for licence in document.licenses or []]
    texts = [str(part).strip() for part in parts if part]
    return ", ".join(
        text for text in texts if text.lower() not in _PLACEHOLDER_CREDITS and not text.endswith("/undefined")
    )


def _read_document(path: Path) -> _Document:
    document = read_coco_document(_Document, path)
    check_format_version(document.pitchsense_format_version, path)
    return document


def _group_annotations(document: _Document, category_ids: set[str], path: Path) -> dict[str, list[_Annotation]]:
    """Return the annotations of `category_ids` by image id. Raises InputError for inconsistent ids."""
    declared_ids = {category.id for category in document.categories}
    annotations: dict[str, list[_Annotation]] = {}
    for image in document.images:
        if image.id in annotations:
            raise InputError(path, f"two images have the id {image.id}")
        annotations[image.id] = []
    for index, annotation in enumerate(document.annotations):
        if annotation.image_id not in annotations:
            raise InputError(path, f"annotations.{index}: no image has the id {annotation.image_id}")
        if annotation.category_id not in declared_ids:
            raise InputError(path, f"annotations.{index}: no category has the id {annotation.category_id}")
        if annotation.category_id in category_ids:
            if annotation.bbox is None or len(annotation.bbox) != BBOX_SIZE:
                cause = f"bbox must be [left, top, width, height], got {annotation.bbox}"
                raise InputError(path, f"annotations.{index}: {cause}")
            annotations[annotation.image_id].append(annotation)
    return annotations


def _find_image_file(file_name: str, root: Path, labels_path: Path) -> Path:
    relative_path = PureWindowsPath(file_name)  # Accepts both separators.
    if relative_path.anchor or ".." in relative_path.parts:  # Label Studio writes the path on its server.
        relative_path = PureWindowsPath(relative_path.name)
    split_name = labels_path.stem.removeprefix("instances_")
    for directory in (root / "images" / split_name, root / "images", root / split_name, root):
        if (image_path := directory / relative_path.as_posix()).is_file():
            return image_path
    raise InputError(labels_path, f"its image {file_name} is missing; export the data set with its images")


def _convert_boxes(
    annotations: list[_Annotation], image: _Image, image_path: Path, labels_path: Path, is_label_studio: bool
) -> Float64Array:
    """Return the boxes in the pixels of the upright, reduced image. Raises InputError if they do not fit it."""
    *reduced_size, divisor = read_reduced_size(image_path)
    boxes: Float64Array = np.array([each.bbox for each in annotations], dtype=float).reshape(-1, BBOX_SIZE)
    if not annotations:
        return boxes
    width, height = size = divisor * np.array(reduced_size)
    stated_size = np.array([image.width or width, image.height or height])
    if np.abs(stated_size - size).max() >= divisor:  # A reduced size is rounded up.
        *unrotated_size, _ = read_reduced_size(image_path, apply_exif=False)
        if np.abs(stated_size - divisor * np.array(unrotated_size)).max() >= divisor:
            stated = "{:g}x{:g}".format(*stated_size)
            raise InputError(labels_path, f"{image.file_name} is {width}x{height} px, not the stated {stated} px")
        if not is_label_studio:
            raise InputError(
                labels_path,
                f"states the size of {image.file_name} before its EXIF rotation, so its boxes are ambiguous; state "
                f"{width}x{height} if they were drawn on the upright image, or else remove its EXIF orientation",
            )
        # Label Studio draws on the upright image. It scales rectangles by that size, but polygons by the stated one.
        is_polygon = [bool(annotation.segmentation) for annotation in annotations]
        boxes[is_polygon] *= np.tile(stated_size[::-1] / stated_size, 2)
    for left, top, box_width, box_height in boxes.tolist():
        if min(box_width, box_height) <= 0 or not (-box_width < left < width and -box_height < top < height):
            box = f"[{left:g}, {top:g}, {box_width:g}, {box_height:g}]"
            cause = f"the box {box} is empty or lies outside {image.file_name} ({width}x{height} px)"
            raise InputError(labels_path, cause)
    boxes /= divisor
    return boxes
