"""labels.json as the label command writes it: COCO, with each image's reviews and each box's origin."""

import json
from collections import Counter
from pathlib import Path
from typing import Annotated, Literal, Self

import pydantic

from pitchsense.common.errors import InputError, translate_errors
from pitchsense.common.parameters import parse_model
from pitchsense.io.datasets.coco import COCO_FORMAT_VERSION, check_format_version, find_coco_files
from pitchsense.io.datasets.coco_schema import CocoAnnotation, CocoCategory, CocoImage
from pitchsense.io.datasets.labelled_image import is_same_name
from pitchsense.io.datasets.yolo import find_classes_file

type Origin = Literal["model-labelled", "corrected", "drawn"]
type Extent = Annotated[float, pydantic.Field(gt=0)]


class _Entry(pydantic.BaseModel, extra="allow", allow_inf_nan=False):
    """Unknown fields, such as a licence that a user has added, are preserved on saving."""


class Box(_Entry, extra="ignore"):
    bbox: tuple[float, float, Extent, Extent]  # Left, top, width, height (px).
    origin: Origin
    score: float | None = None


class Annotation(CocoAnnotation[int], Box, extra="allow"):
    id: int
    category_id: int
    area: float
    iscrowd: int = 0


class Review(_Entry, extra="ignore"):
    """The state of one image for one category: an image reviewed for balls may still have unlabelled robots."""

    reviewed: bool = False
    labelled: bool = False
    revision: int = 0
    tab: str = ""  # The browser tab that made this revision.


class Image(CocoImage[int], _Entry):
    width: int
    height: int
    recording: str
    source_name: str
    digest: str  # A hash of the source's pixels, which identifies a frame even if its source was renamed.
    reviews: dict[int, Review] = {}  # By category id. A category is absent until its proposals have been made.
    # For readers that do not support `reviews`: whether the flag is set for every category.
    reviewed: bool = False
    labelled: bool = False

    def get_review(self, category: Category) -> Review:
        return self.reviews.get(category.id) or Review()

    def merge_reviews(self, reviews: dict[int, Review], categories: list[Category]) -> Self:
        """Return a copy with `reviews` added, and with `reviewed` and `labelled` derived for `categories`."""
        image = self.model_copy(update={"reviews": self.reviews | reviews})
        image.reviewed = all(image.get_review(category).reviewed for category in categories)
        image.labelled = all(image.get_review(category).labelled for category in categories)
        return image


class Category(CocoCategory[int], _Entry):
    pass


class _VersionedDocument(_Entry):
    pitchsense_format_version: int


class LabelDocument(_VersionedDocument):
    categories: list[Category]
    images: list[Image]
    annotations: list[Annotation]

    def find_category(self, name: str) -> Category | None:
        return next((category for category in self.categories if is_same_name(category.name, name)), None)


class Change(_Entry, extra="ignore"):
    """The complete new state of one image for one category, which makes the request idempotent."""

    file_name: str
    category: str
    tab: str = pydantic.Field(min_length=1, max_length=40)
    based_on: int  # The last revision that the tab knows to be saved.
    revision: int = pydantic.Field(ge=1, lt=2**53)
    reviewed: bool
    labelled: bool
    boxes: list[Box]


def read_document(directory: Path) -> LabelDocument:
    """Return the set in `directory` in the current format version, or an empty one if it has no labels.json."""
    path = directory / "labels.json"
    if not path.exists(follow_symlinks=False):
        # A new labels.json would take precedence over the existing labels.
        if directory.is_dir() and (find_coco_files(directory) or find_classes_file(directory)):
            raise InputError(directory, "holds another tool's labels; choose another --out")
        return LabelDocument(pitchsense_format_version=COCO_FORMAT_VERSION, categories=[], images=[], annotations=[])
    with translate_errors(path, RecursionError):
        content = json.loads(path.read_bytes())
    if not isinstance(content, dict) or "pitchsense_format_version" not in content:
        raise InputError(path, "was not written by `pitchsense label`; choose another --out")
    check_format_version(parse_model(_VersionedDocument, content, path).pitchsense_format_version, path)
    document = parse_model(LabelDocument, content, path)
    with translate_errors(path):
        _check_references(document)
        if document.pitchsense_format_version == 1:
            _upgrade_version_1(document)
    return document


def _upgrade_version_1(document: LabelDocument) -> None:
    """Version 1 has one category, and stores the fields of its review directly in the image."""
    for index, image in enumerate(document.images):
        fields = image.model_dump()
        reviews = {category.id: Review.model_validate(fields) for category in document.categories}
        image_fields = {name: value for name, value in fields.items() if name not in ("revision", "tab")}
        document.images[index] = Image.model_validate(image_fields | {"reviews": reviews})
    document.pitchsense_format_version = COCO_FORMAT_VERSION


def _check_references(document: LabelDocument) -> None:
    """Raise ValueError for duplicate keys, dangling references and file names that contain a directory."""
    keys: dict[str, list[int] | list[str]] = {
        "image id": [image.id for image in document.images],
        "image file_name": [image.file_name for image in document.images],
        "category id": [category.id for category in document.categories],
        "category name": [category.name.strip().casefold() for category in document.categories],
    }
    for key, values in keys.items():
        if duplicates := [value for value, count in Counter(values).items() if count > 1]:
            raise ValueError(f"the {key} {duplicates[0]} occurs twice")
    if unknown_ids := {label.image_id for label in document.annotations} - set(keys["image id"]):
        raise ValueError(f"has labels for the image id {min(unknown_ids)}, but no such image")
    if unknown_ids := {label.category_id for label in document.annotations} - set(keys["category id"]):
        raise ValueError(f"has labels for the category id {min(unknown_ids)}, but no such category")
    if invalid_names := [image.file_name for image in document.images if "/" in image.file_name]:
        raise ValueError(f"{invalid_names[0]} is not the name of a file in images/")
