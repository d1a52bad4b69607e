"""COCO data sets of field markings: points for landmarks, endpoints for lines, and masks of the field."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pydantic

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.common.errors import InputError, translate_errors
from pitchsense.geometry.ground_projection import CameraGeometry
from pitchsense.io.datasets.coco_schema import (
    LABELS_FILE,
    CocoAnnotation,
    CocoCategory,
    CocoDocument,
    CocoImage,
    read_coco_document,
)
from pitchsense.io.datasets.posed_images import CameraMatrix
from pitchsense.io.images import read_reduced_image, read_reduced_size

type _Pixel = tuple[pydantic.FiniteFloat, pydantic.FiniteFloat]

_LANDMARK_CLASSES = {  # By COCO category.
    "L_intersection": "L",
    "T_intersection": "T",
    "X_intersection": "X",
    "penalty_mark": "mark",
    "center_mark": "circle",
    "goalpost_foot": "post",
    "goalpost": "post",
}
# The centre of a post's base is this many box widths above the box's lower edge. Chosen by hand.
_POST_BASE_OFFSET_RATIO = 0.2
_BORDER_PX = 3  # A post that ends this close to the image's lower edge has its base outside the image.


@dataclass(frozen=True, eq=False)
class MarkedImage:
    path: Path
    recording: str
    # Every visible landmark of these classes is labelled. Without "mark", an "X" may be any cross.
    labelled_classes: frozenset[str]
    pixels: Float64Array  # (N, 2): the landmarks' positions.
    names: tuple[str, ...]  # Their classes. An empty name marks a position to ignore, such as a half-occluded landmark.
    lines: Float64Array = field(default_factory=lambda: np.empty((0, 2, 2)))  # The endpoints of some of the lines.
    geometry: CameraGeometry | None = None
    mask_path: Path | None = None  # An image that is 0 beyond the field boundary.
    instances_path: Path | None = None  # An image with another value for each robot and person, and 0 elsewhere.
    venue: str = ""

    def read_image(self) -> AnyArray:
        return read_reduced_image(self.path)


class _Image(CocoImage[int]):
    recording: str = ""
    labelled: bool = True
    camera_matrix: CameraMatrix | None = None
    venue: str = ""
    mask: str | None = None
    instances: str | None = None


class _Annotation(CocoAnnotation[int]):
    category_id: int
    bbox: tuple[float, float, float, float]
    endpoints: tuple[_Pixel, _Pixel] | None = None
    polygon: list[_Pixel] = pydantic.Field(default_factory=list)
    concealed: bool = False

    def is_visible(self, class_name: str, image_height_px: float) -> bool:
        _, top, _, height = self.bbox
        return not (self.concealed or (class_name == "post" and top + height > image_height_px - _BORDER_PX))

    def compute_landmark_pixel(self, class_name: str) -> _Pixel:
        """Return the centre of the box, which has zero size for a point, or for a post the centre of its base."""
        left, top, width, height = self.bbox
        if class_name == "post" and len(self.polygon) > 2:  # A slanted post's base is not under its box's centre.
            (first_u, first_v), (second_u, second_v) = sorted(self.polygon, key=lambda pixel: -pixel[1])[:2]
            base_v = (first_v + second_v) / 2 - _POST_BASE_OFFSET_RATIO * abs(first_u - second_u)
            return (first_u + second_u) / 2, base_v
        offset_v = height - min(_POST_BASE_OFFSET_RATIO * width, height / 2) if class_name == "post" else height / 2
        return left + width / 2, top + offset_v


class _Document(CocoDocument[_Image, _Annotation]):
    categories: list[CocoCategory[int]] = pydantic.Field(default_factory=list)


class _Categories(pydantic.BaseModel):
    categories: list[CocoCategory[object]] = pydantic.Field(default_factory=list)


def has_markings(directory: Path) -> bool:
    """Return whether `directory` has a labels.json with a category of landmarks."""
    path = directory / LABELS_FILE
    return path.is_file() and any(
        category.name in _LANDMARK_CLASSES for category in read_coco_document(_Categories, path).categories
    )


def read_markings(directory: Path) -> list[MarkedImage]:
    """Read the labelled images of a `directory` that contains labels.json and images/."""
    path = directory / LABELS_FILE
    document = read_coco_document(_Document, path)
    classes_by_id = {
        category.id: _LANDMARK_CLASSES[category.name]
        for category in document.categories
        if category.name in _LANDMARK_CLASSES
    }
    annotations_by_image = defaultdict(list)
    for annotation in document.annotations:
        annotations_by_image[annotation.image_id].append(annotation)

    def read_marked_image(entry: _Image) -> MarkedImage:
        image_path, annotations = directory / "images" / entry.file_name, annotations_by_image[entry.id]
        width_px, height_px, divisor = read_reduced_size(image_path)
        landmarks = [(each, name) for each in annotations if (name := classes_by_id.get(each.category_id))]
        endpoints = [each.endpoints for each in annotations if each.endpoints]
        geometry = None
        if camera := entry.camera_matrix:
            with translate_errors(path):
                geometry = camera.reduce_resolution(divisor).build_geometry(entry.file_name, width_px, height_px)
        return MarkedImage(
            path=image_path,
            recording=entry.recording,
            labelled_classes=frozenset(classes_by_id.values()),
            pixels=np.array([each.compute_landmark_pixel(name) for each, name in landmarks]).reshape(-1, 2) / divisor,
            names=tuple(name if each.is_visible(name, height_px * divisor) else "" for each, name in landmarks),
            lines=np.array(endpoints).reshape(-1, 2, 2) / divisor,
            geometry=geometry,
            venue=entry.venue,
            mask_path=directory / entry.mask if entry.mask else None,
            instances_path=directory / entry.instances if entry.instances else None,
        )

    if not (images := [read_marked_image(entry) for entry in document.images if entry.labelled]):
        raise InputError(path, "has no labelled images")
    return images
