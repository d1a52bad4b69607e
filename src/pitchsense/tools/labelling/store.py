"""A labelled set on disk. Every change is written durably before it is acknowledged."""

import hashlib
import os
import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from typing import Any

import cv2

from pitchsense.common.array_types import UInt8Array
from pitchsense.common.atomic_write import write_file_atomically
from pitchsense.common.errors import InputError, translate_errors
from pitchsense.common.scratch import lock_directory
from pitchsense.io.images import make_natural_key, read_image
from pitchsense.tools.labelling.document import (
    Annotation,
    Box,
    Category,
    Change,
    Image,
    LabelDocument,
    Review,
    read_document,
)
from pitchsense.tools.labelling.sources import SourceFrame

type ProposeBoxes = Callable[[str, UInt8Array], list[Box]]  # From a category's name and an image.

_JPEG_OPTIONS = cv2.IMWRITE_JPEG_QUALITY, 95, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444
_SAVE_INTERVAL_S = 2.0  # During an import. After a crash, the next import adds the unsaved frames again.
_ROUNDING_TOLERANCE_PX = 0.02  # The page rounds a box's position and its size to 0.01 px each.


class StaleChangeError(Exception):
    """Another tab has changed the image since this one loaded it."""


class LabelStore:
    def __init__(self, directory: Path, categories: Sequence[str]) -> None:
        """Any of `categories` that the set lacks is added to it. The page initially shows the first."""
        self._directory, self._lock = directory, threading.Lock()
        self._document = document = read_document(directory)
        for name in categories:
            if not document.find_category(name):
                last_id = max((category.id for category in document.categories), default=0)
                document.categories.append(Category(id=last_id + 1, name=name))
        document.images = [image.merge_reviews({}, document.categories) for image in document.images]
        self._initial_category = document.find_category(categories[0])
        self._image_indices = {image.file_name: index for index, image in enumerate(document.images)}
        self._saved_document, self._last_save_time_s = document, time.monotonic()
        self.path = directory.resolve()
        # Derived from the path and not stored in labels.json, so that a copy of a set has another id.
        self.set_id = hashlib.sha256(bytes(self.path)).hexdigest()[:16]

    def add_frames(self, frames: Iterable[SourceFrame], propose: ProposeBoxes) -> int:
        """Add the frames that are not in the set yet, and return their count."""
        images = self._document.images
        images_by_hash, initial_count = {image.digest: image for image in images}, len(images)
        last_id = max((image.id for image in images), default=0)
        try:
            for frame in frames:
                pixel_hash = hashlib.sha256(frame.pixels.tobytes()).hexdigest()[:16]
                if pixel_hash not in images_by_hash:
                    last_id += 1
                    image = _make_image_entry(frame, last_id, pixel_hash)
                    image.file_name = self._write_new_image(image.file_name, frame.pixels)
                    self._add_proposals(image, len(self._image_indices), frame.pixels, propose)
                    images_by_hash[pixel_hash], self._image_indices[image.file_name] = image, len(self._image_indices)
                else:
                    path = self._directory / "images" / images_by_hash[pixel_hash].file_name
                    if not path.exists(follow_symlinks=False):
                        _write_durably(path, _encode_jpeg(frame.pixels))
        finally:
            self._save_document(self._document)
        return len(self._image_indices) - initial_count

    def list_unproposed_images(self) -> list[Image]:
        """Return the images that lack the proposals for some category, as after one is added."""
        category_ids = {category.id for category in self._document.categories}
        return [image for image in self._document.images if category_ids - image.reviews.keys()]

    def add_missing_proposals(
        self, images: Iterable[Image], propose: ProposeBoxes, on_unreadable: Callable[[InputError], None]
    ) -> None:
        try:
            for image in images:
                try:
                    pixels = read_image(self._directory / "images" / image.file_name)
                except InputError as error:
                    on_unreadable(error)
                else:
                    self._add_proposals(image, self._image_indices[image.file_name], pixels, propose)
        finally:
            self._save_document(self._document)

    def apply_change(self, change: Change) -> None:
        """Raises ValueError if `change` is invalid, StaleChangeError on a conflict, and InputError if saving fails."""
        with self._lock:
            if (index := self._image_indices.get(change.file_name)) is None:
                raise ValueError(f"the set has no image {change.file_name}")
            if not (category := self._document.find_category(change.category)):
                raise ValueError(f"the set has no category {change.category}")
            image = self._document.images[index]
            review = image.get_review(category)
            if change.tab != review.tab and change.based_on != review.revision:
                raise StaleChangeError
            if change.revision <= review.revision:  # A later revision has already arrived.
                return
            for left, top, width, height in (box.bbox for box in change.boxes):
                if max(-left, -top, left + width - image.width, top + height - image.height) > _ROUNDING_TOLERANCE_PX:
                    bbox = [left, top, width, height]
                    raise ValueError(f"the box {bbox} extends outside the {image.width}x{image.height} image")
            review = Review.model_validate(change.model_dump() | {"labelled": change.reviewed and change.labelled})
            image = image.merge_reviews({category.id: review}, self._document.categories)
            document = self._copy_document_with(image, index, {category.id: change.boxes})
            self._save_document(document)
            self._document = document

    def build_overview(self) -> dict[str, Any]:
        """Return the page's data: the categories, and each image with its review and boxes for each category."""
        document, boxes = self._document, defaultdict(list)
        for label in document.annotations:
            boxes[label.image_id, label.category_id].append(label.model_dump(include=set(Box.model_fields)))
        images = [
            image.model_dump(include={"file_name", "width", "height", "recording", "source_name"})
            | {
                "reviews": [
                    image.get_review(category).model_dump(exclude={"tab"})
                    | {"file_name": image.file_name, "category": category.name, "boxes": boxes[image.id, category.id]}
                    for category in document.categories
                ]
            }
            for image in _sort_images(document.images)
        ]
        return {
            "categories": [category.name for category in document.categories],
            "initial_category_index": [each is self._initial_category for each in document.categories].index(True),
            "images": images,
        }

    def count_images(self) -> int:
        return len(self._document.images)

    def count_reviewed_images(self) -> dict[str, int]:
        """Return the count for each category, by name."""
        return {
            category.name: sum(image.get_review(category).reviewed for image in self._document.images)
            for category in self._document.categories
        }

    def get_image_path(self, file_name: str) -> Path | None:
        return self._directory / "images" / file_name if file_name in self._image_indices else None

    def _add_proposals(self, image: Image, index: int, pixels: UInt8Array, propose: ProposeBoxes) -> None:
        categories = self._document.categories
        boxes = {each.id: propose(each.name, pixels) for each in categories if each.id not in image.reviews}
        existing_ids = {label.category_id for label in self._document.annotations if label.image_id == image.id}
        image = image.merge_reviews({category_id: Review() for category_id in boxes}, categories)
        self._document = self._copy_document_with(
            image, index, {key: boxes[key] for key in boxes if key not in existing_ids}
        )
        if time.monotonic() - self._last_save_time_s > _SAVE_INTERVAL_S:
            self._save_document(self._document)

    def _copy_document_with(self, image: Image, index: int, boxes: dict[int, list[Box]]) -> LabelDocument:
        """Return a copy of the document with `image` at `index`, and its labels replaced by `boxes` (by category id).

        The document itself is unchanged, so that a failed save has no effect.
        """
        document = self._document
        labels = [each for each in document.annotations if each.image_id != image.id or each.category_id not in boxes]
        label_ids = count(max((label.id for label in labels), default=0) + 1)
        for category_id, category_boxes in boxes.items():
            for box in category_boxes:
                ids = {"id": next(label_ids), "image_id": image.id, "category_id": category_id}
                _, _, width, height = box.bbox
                labels.append(Annotation(area=round(width * height, 2), **ids, **box.model_dump()))
        images = [*document.images[:index], image, *document.images[index + 1 :]]
        return document.model_copy(update={"images": images, "annotations": labels})

    def _write_new_image(self, file_name: str, pixels: UInt8Array) -> str:
        """Return the name written: `file_name`, with a number added if another file has that name."""
        data, path, numbers = _encode_jpeg(pixels), self._directory / "images" / file_name, count(2)
        with translate_errors(path):
            while path.exists(follow_symlinks=False):
                if path.is_file() and path.read_bytes() == data:  # Left by an interrupted import.
                    return path.name
                path = path.with_stem(f"{Path(file_name).stem}_{next(numbers)}")
        _write_durably(path, data)
        return path.name

    def _save_document(self, document: LabelDocument) -> None:
        if document is not self._saved_document:
            _write_durably(self._directory / "labels.json", document.model_dump_json(exclude_none=True).encode())
            self._saved_document, self._last_save_time_s = document, time.monotonic()


@contextmanager
def open_store(directory: Path, *categories: str) -> Iterator[LabelStore]:
    """Lock the set, because two processes would overwrite each other's saves. The lock ends with the process."""
    read_document(directory)  # Nothing is created in a directory that is rejected.
    with translate_errors(directory):
        if directory.is_file():
            raise ValueError("is a file, but a directory is required")
        # The lock is on images/, because other commands lock the set's directory while they write a result into it.
        (directory / "images").mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        with translate_errors(directory):
            try:
                stack.enter_context(lock_directory(directory / "images", is_blocking=False))
            except BlockingIOError as error:
                raise InputError(directory, "is open in another `pitchsense label`") from error
        yield LabelStore(directory, categories)


def _sort_images(images: list[Image]) -> list[Image]:
    """Return recordings in the order that they were added, and the frames of each in natural order."""
    ranks = {recording: rank for rank, recording in enumerate(dict.fromkeys(image.recording for image in images))}
    return sorted(images, key=lambda image: (ranks[image.recording], make_natural_key(image.source_name)))


def _encode_jpeg(pixels: UInt8Array) -> bytes:
    _, jpeg = cv2.imencode(".jpg", pixels, _JPEG_OPTIONS)
    return jpeg.tobytes()


def _make_image_entry(frame: SourceFrame, image_id: int, pixel_hash: str) -> Image:
    # File names need not be valid UTF-8; JSON must be.
    recording, name = (text.encode(errors="replace").decode() for text in (frame.recording, frame.name))
    stem = re.sub(r"[^A-Za-z0-9]+", "_", f"{recording[-40:]} {Path(name).stem[-40:]}").strip("_")
    return Image(
        id=image_id,
        file_name=f"{stem}_{pixel_hash}.jpg",
        width=frame.pixels.shape[1],
        height=frame.pixels.shape[0],
        recording=recording,
        source_name=name,
        digest=pixel_hash,
    )


def _write_durably(path: Path, data: bytes) -> None:
    with translate_errors(path), write_file_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())  # Otherwise a power failure could leave the new name on an empty file.
