"""The vision stages' outputs for one image. msg/ documents the corresponding messages."""

from dataclasses import dataclass, field
from typing import Annotated

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.errors import InvalidReadingError
from pitchsense.geometry.field_of_view import FieldOfView
from pitchsense.geometry.gaussian2d import NO_POINTS, Points
from pitchsense.types.stamped import ImageStamped

# The columns of Circles and of Boxes. All but the score are in pixels.
CIRCLE_U, CIRCLE_V, CIRCLE_RADIUS, CIRCLE_SCORE, CIRCLE_SIZE = range(5)
BOX_LEFT, BOX_TOP, BOX_WIDTH, BOX_HEIGHT, BOX_SCORE, BOX_SIZE = range(6)

type Circles = Annotated[Float64Array, (-1, CIRCLE_SIZE)]
type Pixels = Annotated[Float64Array, (-1, 2)]
type Boxes = Annotated[Float64Array, (-1, BOX_SIZE)]


@dataclass(frozen=True, eq=False)
class ClassBoxes:
    """The output of a detector with its own classes, in the pixels of the camera's image."""

    boxes: Boxes = field(default_factory=lambda: np.empty((0, BOX_SIZE)))
    class_names: tuple[str, ...] = ()  # For each row of `boxes`, as the detector names the class.

    def __post_init__(self) -> None:
        _check_equal_counts("boxes and class_names", len(self.boxes), len(self.class_names))


@dataclass(frozen=True, eq=False)
class BallCandidates(ImageStamped):
    in_image: Circles


@dataclass(frozen=True, eq=False)
class Percepts(ImageStamped):
    """Objects on the ground, in the robot frame."""

    field_of_view: FieldOfView


@dataclass(frozen=True, eq=False)
class BallPercepts(Percepts):
    on_ground: Points
    in_image: Circles = field(default_factory=lambda: np.empty((0, CIRCLE_SIZE)))
    # For each row of `in_image`: var_u, cov_uv, var_v, var_radius.
    pixel_covariances: Annotated[Float64Array, (-1, 4)] = field(default_factory=lambda: np.empty((0, 4)))
    track_id: int = 0


@dataclass(frozen=True, eq=False)
class FieldPercepts(Percepts):
    lines: Points
    robots: Points
    landmarks: Points
    landmark_names: tuple[str, ...] = ()
    line_pixels: Pixels = field(default_factory=lambda: np.empty((0, 2)))
    robot_boxes: Boxes = field(default_factory=lambda: np.empty((0, BOX_SIZE)))
    segments: Annotated[Float64Array, (-1, 10)] = field(default_factory=lambda: np.empty((0, 10)))  # Two points each.
    teammate_probabilities: Annotated[Float64Array, (-1,)] = field(default_factory=lambda: np.empty(0))
    segment_pixels: Annotated[Float64Array, (-1, 5)] = field(default_factory=lambda: np.empty((0, 5)))
    landmark_pixels: Annotated[Float64Array, (-1, 3)] = field(default_factory=lambda: np.empty((0, 3)))
    landmark_pixel_names: tuple[str, ...] = ()
    boundary_pixels: Pixels = field(default_factory=lambda: np.empty((0, 2)))
    people: Points = field(default_factory=lambda: NO_POINTS)  # Obstacles, never opponents.
    person_boxes: Boxes = field(default_factory=lambda: np.empty((0, BOX_SIZE)))

    def __post_init__(self) -> None:
        _check_equal_counts("landmarks and landmark_names", len(self.landmarks), len(self.landmark_names))
        _check_equal_counts(
            "landmark_pixels and landmark_pixel_names", len(self.landmark_pixels), len(self.landmark_pixel_names)
        )
        if len(self.teammate_probabilities):
            _check_equal_counts(
                "robots and their teammate probabilities", len(self.robots), len(self.teammate_probabilities)
            )


def _check_equal_counts(field_names: str, first_count: int, second_count: int) -> None:
    if first_count != second_count:
        raise InvalidReadingError(
            "array_size_mismatch", f"{field_names} differ in number: got {first_count} and {second_count}"
        )
