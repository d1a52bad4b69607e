"""COCO data sets in which each image has a `camera_matrix` with its camera's pose, as HULKs' robots record it."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pydantic

from pitchsense.common.array_types import Float64Array
from pitchsense.common.errors import translate_errors
from pitchsense.geometry.camera_model import CameraIntrinsics
from pitchsense.geometry.ground_projection import CameraGeometry
from pitchsense.geometry.transform3 import BODY_FROM_OPTICAL, check_transform, convert_to_matrix
from pitchsense.io.datasets.coco_schema import LABELS_FILE, CocoAnnotation, CocoDocument, CocoImage, read_coco_document

type _Endpoints = tuple[tuple[float, float], tuple[float, float]]

_PIXEL_CENTRE = 0.5  # COCO's origin is the first pixel's corner, and OpenCV's is its centre.


class _Pose(pydantic.BaseModel, frozen=True):
    translation: tuple[float, float, float]
    rotation: tuple[float, float, float, float]  # A quaternion: x, y, z, w.


class CameraMatrix(pydantic.BaseModel):
    camera_to_ground: _Pose
    camera_to_head: _Pose | None = None
    focal_length: tuple[float, float]
    optical_center: tuple[float, float]

    def reduce_resolution(self, divisor: int) -> Self:
        """Return the matrix of the same image with both sides divided by `divisor`."""
        (fx, fy), (cx, cy) = self.focal_length, self.optical_center
        update = {"focal_length": (fx / divisor, fy / divisor), "optical_center": (cx / divisor, cy / divisor)}
        return self.model_copy(update=update)

    def build_geometry(self, file_name: str, width_px: int, height_px: int) -> CameraGeometry:
        """Raises ValueError for invalid intrinsics or an invalid pose. `file_name` is for that message."""
        (fx, fy), (cx, cy), pose = self.focal_length, self.optical_center, self.camera_to_ground
        camera_matrix = np.array([[fx, 0, cx - _PIXEL_CENTRE], [0, fy, cy - _PIXEL_CENTRE], [0, 0, 1]])
        intrinsics = CameraIntrinsics(width_px, height_px, camera_matrix, np.empty(0))
        _, _, height_m = pose.translation
        if not height_m > 0:
            raise ValueError(f"the camera of {file_name} is not above the ground: camera_to_ground has z = {height_m}")
        robot_from_body = convert_to_matrix(check_transform((*pose.translation, *pose.rotation)))
        return CameraGeometry(intrinsics, robot_from_body @ BODY_FROM_OPTICAL)


class _Image(CocoImage[int]):
    width: int
    height: int
    camera: str = "camera"
    camera_matrix: CameraMatrix


class _Annotation(CocoAnnotation[int]):
    endpoints: _Endpoints | None = None


class _Document(CocoDocument[_Image, _Annotation]):
    images: list[_Image] = pydantic.Field(min_length=1)


class PosedImage(NamedTuple):
    path: Path
    geometry: CameraGeometry
    lines_px: Float64Array  # (N, 2, 2): the endpoints of the labelled lines.


def read_posed_images(directory: Path) -> dict[str, list[PosedImage]]:
    """Return the images by camera. Those with equal `camera_to_head` get the most frequent `camera` among them."""
    path = directory / LABELS_FILE
    document = read_coco_document(_Document, path)
    endpoints_by_image = defaultdict[int, list[_Endpoints]](list)
    for annotation in document.annotations:
        if annotation.endpoints:
            endpoints_by_image[annotation.image_id].append(annotation.endpoints)
    name_counts_by_mount = defaultdict[_Pose | None, Counter[str]](Counter)
    for image in document.images:
        name_counts_by_mount[image.camera_matrix.camera_to_head][image.camera] += 1
    images_by_camera = defaultdict(list)
    for image in document.images:
        camera_name = image.camera
        if mount := image.camera_matrix.camera_to_head:
            [(camera_name, _)] = name_counts_by_mount[mount].most_common(1)
        lines_px = np.reshape(endpoints_by_image[image.id], (-1, 2, 2)) - _PIXEL_CENTRE
        with translate_errors(path):
            geometry = image.camera_matrix.build_geometry(image.file_name, image.width, image.height)
        images_by_camera[camera_name].append(PosedImage(directory / "images" / image.file_name, geometry, lines_px))
    return dict(images_by_camera)
