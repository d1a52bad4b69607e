"""What was detected in one image, in pixels and on the ground."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from pitchsense.api.images import parse_image
from pitchsense.common.array_types import Float64Array, UInt8Array
from pitchsense.geometry.gaussian2d import POINT_SIZE
from pitchsense.types.percepts import BallPercepts, FieldPercepts
from pitchsense.types.sensors import CameraImage
from pitchsense.vision.common.boxes import convert_circles_to_boxes
from pitchsense.vision.common.overlays import draw_detections

type Category = Literal["ball", "robot", "person", "line", "landmark"]
type Pixel = tuple[float, float]  # u and v: to the right and down from the first pixel's centre.
type Box = tuple[float, float, float, float]  # Left, top, width and height, from the first pixel's corner as in COCO.

CATEGORIES: tuple[Category, ...] = get_args(Category.__value__)
_PIXEL_DECIMALS = 2


class Ball(NamedTuple):
    """`box_px` is clipped to the image. Every score is from 0 to 1."""

    center_px: Pixel
    radius_px: float
    box_px: Box
    score: float


class ObstacleBox(NamedTuple):
    """A robot or a person. It touches the ground at `foot_px`."""

    foot_px: Pixel
    box_px: Box
    score: float


class Line(NamedTuple):
    """A straight segment of a field line."""

    start_px: Pixel
    end_px: Pixel
    score: float


class Landmark(NamedTuple):
    """`name` is L, T or X for a junction, circle for the centre mark, mark for a penalty mark, or post."""

    name: str
    point_px: Pixel
    score: float


class GroundPoint(NamedTuple):
    """A position in the robot frame, with its covariance in square metres."""

    x_m: float
    y_m: float
    var_x: float
    cov_xy: float
    var_y: float


@dataclass(frozen=True)
class GroundDetections:
    """The detections that stand on the ground within `sensors.max_range_m`, as the estimators receive them."""

    balls: tuple[GroundPoint, ...] = ()
    robots: tuple[GroundPoint, ...] = ()  # Their centres, like those of `people`.
    people: tuple[GroundPoint, ...] = ()
    lines: tuple[tuple[GroundPoint, GroundPoint], ...] = ()  # The ends of each straight line.
    line_points: tuple[GroundPoint, ...] = ()  # Samples of all lines, including the centre circle.
    landmarks: tuple[tuple[str, GroundPoint], ...] = ()  # With their names.


@dataclass(frozen=True)
class Detections:
    """The objects in one image. `on_ground` is empty without a camera, and so is each category that is not selected."""

    balls: tuple[Ball, ...] = ()
    robots: tuple[ObstacleBox, ...] = ()
    people: tuple[ObstacleBox, ...] = ()
    lines: tuple[Line, ...] = ()
    landmarks: tuple[Landmark, ...] = ()
    on_ground: GroundDetections = GroundDetections()

    def to_records(self) -> list[dict[str, Any]]:
        """Return the entries that the `detect` command writes as JSON, without `file_name`."""
        boxed: dict[str, tuple[Ball | ObstacleBox, ...]] = {
            "ball": self.balls,
            "robot": self.robots,
            "person": self.people,
        }
        records: list[dict[str, Any]] = [
            {
                "category": category,
                "bbox": [round(value, _PIXEL_DECIMALS) for value in each.box_px],
                "score": each.score,
            }
            for category, objects in boxed.items()
            for each in objects
        ]
        records += [
            {"category": "line", "endpoints": np.round(endpoints, _PIXEL_DECIMALS).tolist(), "score": score}
            for *endpoints, score in self.lines
        ]
        # The center mark lies on the halfway line, and label sets have it as a crossing.
        records += [
            {
                "category": "X" if name == "circle" else name,
                "point": np.round(point_px, _PIXEL_DECIMALS).tolist(),
                "score": score,
            }
            for name, point_px, score in self.landmarks
        ]
        return records

    def draw_overlay(self, image: UInt8Array) -> UInt8Array:
        """Return a BGR copy of `image` with the detections drawn on it."""
        return draw_detections(parse_image(image), self.to_records())


def convert_percepts(
    image: CameraImage,
    balls: BallPercepts | None,
    field: FieldPercepts | None,
    categories: tuple[Category, ...] = CATEGORIES,
) -> Detections:
    """Return those of the vision stages' results for `image` that are in `categories`."""
    in_image: dict[str, Any] = {}
    on_ground: dict[str, Any] = {}
    if balls and "ball" in categories:
        boxes = convert_circles_to_boxes(balls.in_image, image.image.shape).tolist()
        in_image["balls"] = [
            Ball((u, v), radius_px, tuple(box), score)
            for (u, v, radius_px, score), (*box, _) in zip(balls.in_image.tolist(), boxes, strict=True)
        ]
        on_ground["balls"] = _convert_points(balls.on_ground)
    if field and "robot" in categories:
        in_image["robots"] = _convert_obstacles(field.robot_boxes, image)
        on_ground["robots"] = _convert_points(field.robots)
    if field and "person" in categories:
        in_image["people"] = _convert_obstacles(field.person_boxes, image)
        on_ground["people"] = _convert_points(field.people)
    if field and "line" in categories:
        in_image["lines"] = [
            Line((start_u, start_v), (end_u, end_v), score)
            for start_u, start_v, end_u, end_v, score in field.segment_pixels.tolist()
        ]
        on_ground["lines"] = [tuple(_convert_points(row.reshape(-1, POINT_SIZE))) for row in field.segments]
        on_ground["line_points"] = _convert_points(field.lines)
    if field and "landmark" in categories:
        in_image["landmarks"] = [
            Landmark(name, (u, v), score)
            for name, (u, v, score) in zip(field.landmark_pixel_names, field.landmark_pixels.tolist(), strict=True)
        ]
        on_ground["landmarks"] = zip(field.landmark_names, _convert_points(field.landmarks), strict=True)
    ground_detections = GroundDetections(**{name: tuple(objects) for name, objects in on_ground.items()})
    return Detections(**{name: tuple(objects) for name, objects in in_image.items()}, on_ground=ground_detections)


def _convert_points(points: Float64Array) -> list[GroundPoint]:
    return list(map(GroundPoint._make, points.tolist()))


def _convert_obstacles(boxes: Float64Array, image: CameraImage) -> list[ObstacleBox]:
    from pitchsense.vision.robots.foot_points import compute_foot_pixels  # Balls do not need its kernel.

    rows = zip(compute_foot_pixels(boxes, image).tolist(), boxes.tolist(), strict=True)
    return [ObstacleBox((u, v), tuple(box), score) for (u, v), (*box, score) in rows]
