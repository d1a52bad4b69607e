"""The pipeline's external inputs: images, odometry and poses."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, cast

import cv2

from pitchsense.common.array_types import AnyArray, UInt8Array
from pitchsense.common.errors import InvalidReadingError
from pitchsense.common.process import MAX_IMAGE_PIXELS
from pitchsense.geometry.camera_model import CameraIntrinsics
from pitchsense.geometry.ground_projection import CameraGeometry
from pitchsense.geometry.pose2 import Pose2
from pitchsense.geometry.transform3 import Transform3, convert_to_matrix
from pitchsense.types.estimates import PoseCovariance
from pitchsense.types.percepts import ClassBoxes
from pitchsense.types.stamped import ImageStamped, Stamped

_IMAGE_SIZE_RULE = f"an image must have from 1 to {MAX_IMAGE_PIXELS} pixels"


def check_image_size(image: AnyArray) -> None:
    """Raise InvalidReadingError if `image` is empty or has more than MAX_IMAGE_PIXELS."""
    height_px, width_px = image.shape[:2]
    if not 0 < height_px * width_px <= MAX_IMAGE_PIXELS:
        raise InvalidReadingError("invalid_image_size", f"{_IMAGE_SIZE_RULE}, got {width_px}x{height_px}")


def decode_image(data: UInt8Array, flags: int) -> AnyArray:
    """Decode the content of an image file with cv2.imdecode's `flags`. Raises InvalidReadingError."""
    try:
        image = cv2.imdecode(data, flags) if len(data) else None
    except cv2.error as error:  # OpenCV has rejected the size in the file's header.
        raise InvalidReadingError("invalid_image_size", _IMAGE_SIZE_RULE) from error
    if image is None:
        raise InvalidReadingError("undecodable_image", f"not an image, or a corrupt one ({len(data)} bytes)")
    check_image_size(image)
    return image


@dataclass(frozen=True, eq=False)
class CameraImage(ImageStamped):
    image: UInt8Array  # BGR (H, W, 3) or grey (H, W).
    geometry: CameraGeometry | None = None
    # From the user's own detector node. None if there is no such node, or if it has sent nothing for this image.
    external_boxes: ClassBoxes | None = None
    _cache: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        check_image_size(self.image)

    @cached_property
    def grey(self) -> AnyArray:
        return self.image if self.image.ndim == 2 else cv2.cvtColor(self.image, cv2.COLOR_BGR2GRAY)

    @cached_property
    def bgr(self) -> AnyArray:
        return self.image if self.image.ndim == 3 else cv2.cvtColor(self.image, cv2.COLOR_GRAY2BGR)

    def get_or_compute[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return the result of `compute`, memoized under `key` for all the stages in this process."""
        if key not in self._cache:
            self._cache[key] = compute()
        return cast("T", self._cache[key])


@dataclass(frozen=True, eq=False)
class Odometry(Stamped):
    odom_from_robot: Pose2


@dataclass(frozen=True, eq=False)
class InitialPose(Stamped):
    """A pose in the field frame that the user supplies, accurate to a few decimetres."""

    pose: Pose2


@dataclass(frozen=True, eq=False)
class ExternalPose(Stamped):
    """A pose in the field frame from a localizer outside this package."""

    pose: Pose2
    covariance: PoseCovariance


@dataclass(frozen=True, eq=False)
class SensorReadings(Stamped):
    """Everything that a simulated robot's drivers publish for one stamp."""

    player: int
    image: UInt8Array
    intrinsics: CameraIntrinsics
    robot_from_camera: Transform3  # As the joints report it, without the camera's orientation noise.
    odom_from_robot: Pose2

    def make_camera_image(self) -> CameraImage:
        """Return the image as the stages receive it."""
        geometry = CameraGeometry(self.intrinsics, convert_to_matrix(self.robot_from_camera))
        return CameraImage(self.stamp_ns, "camera", self.image, geometry)
