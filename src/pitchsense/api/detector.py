"""Detection in single images, and tracking of a ball through a sequence."""

from collections.abc import Iterable, Sequence
from typing import Literal

from pitchsense.api.arguments import Overrides, PathLike, describe_value, parse_integer, parse_number
from pitchsense.api.camera import Camera, make_camera_image
from pitchsense.api.detections import CATEGORIES, Category, Detections, convert_percepts
from pitchsense.api.stamps import StampValidator, parse_stamp
from pitchsense.api.vision_setup import VisionSetup
from pitchsense.common.array_types import UInt8Array
from pitchsense.common.errors import InputError


class Detector:
    """Detects balls, robots, people, lines and landmarks. The result for an image does not depend on earlier ones."""

    def __init__(
        self,
        categories: Category | Iterable[Category] = CATEGORIES,
        *,
        model: PathLike | None = None,
        threshold: float | None = None,
        ball_diameters_px: tuple[float, float] | None = None,
        class_map: Sequence[str] = (),
        providers: Sequence[str] = (),
        parameters: PathLike | None = None,
        namespace: str = "",
        overrides: Overrides | None = None,
    ) -> None:
        """Load the models.

        model: a bundled set (default or msl), a model file, or a YOLO file (.onnx). It must have all `categories`.
        threshold: the minimum score, from 0 to 1. Default: that of each category's parameter.
        ball_diameters_px: the minimum and maximum diameter to search for in an image without a camera.
        class_map: NAME=CATEGORY for the classes of a YOLO file.
        providers: ONNX Runtime execution providers, such as CUDA.
        parameters, namespace, overrides: as for Pipeline. The arguments above take precedence.
        """
        self._categories = _parse_categories(categories)
        threshold = None if threshold is None else parse_number("threshold", threshold, 0, 1)
        setup = VisionSetup(model, ball_diameters_px, class_map, providers, parameters, namespace, overrides)
        field_categories = [category for category in self._categories if category != "ball"]
        self._detect_balls = setup.build_ball_detector(threshold) if "ball" in self._categories else None
        self._detect_field = setup.build_field_detector(field_categories, threshold) if field_categories else None
        self._cameras = setup.cameras
        self.needs_color = setup.needs_color  # False: a grey image gives the same results.

    def detect_objects(self, image: UInt8Array, camera: Camera | None = None) -> Detections:
        """`image` is BGR (height, width, 3) or grey (height, width).

        With a `camera`, the result has `on_ground`, and balls of an impossible size are rejected.
        """
        camera_image = make_camera_image(0, image, camera, self._cameras)
        balls = self._detect_balls(camera_image) if self._detect_balls else None
        field = self._detect_field(camera_image) if self._detect_field else None
        return convert_percepts(camera_image, balls, field, self._categories)


class BallTracker:
    """Tracks one ball through a sequence of images."""

    def __init__(
        self,
        *,
        model: PathLike | None = None,
        preset: Literal["default", "paper"] | None = None,
        ball_diameters_px: tuple[float, float] | None = None,
        class_map: Sequence[str] = (),
        providers: Sequence[str] = (),
        parameters: PathLike | None = None,
        namespace: str = "",
        overrides: Overrides | None = None,
        seed: int = 0,
    ) -> None:
        """The `preset` paper is the published method without extensions. The other arguments are Detector's."""
        setup = VisionSetup(model, ball_diameters_px, class_map, providers, parameters, namespace, overrides)
        self._track_ball = setup.build_ball_tracker(preset, parse_integer("seed", seed))
        self._cameras, self._stamps = setup.cameras, StampValidator()
        self.needs_color = setup.needs_color  # False: a grey image gives the same results.

    def step(self, stamp_ns: int, image: UInt8Array, camera: Camera | None = None) -> Detections:
        """Return the balls in the next image: the tracked one first, and none while it is occluded."""
        camera_image = make_camera_image(parse_stamp(stamp_ns), image, camera, self._cameras)
        self._stamps.accept_stamp(camera_image.stamp_ns, camera_image.camera)
        return convert_percepts(camera_image, self._track_ball(camera_image), None)


def _parse_categories(categories: Category | Iterable[Category]) -> tuple[Category, ...]:
    names = list(categories) if isinstance(categories, Iterable) and not isinstance(categories, str) else [categories]
    if not names or not all(isinstance(name, str) and name in CATEGORIES for name in names):
        raise InputError("categories", f"must be among {', '.join(CATEGORIES)}, got {describe_value(categories)}")
    return tuple(category for category in CATEGORIES if category in names)
