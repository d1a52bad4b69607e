"""The field's lines and landmarks, and the field file.

The origin is the centre mark, x is along the length, and the team defends -x. Sizes are in metres, to line centres.
"""

import math
from functools import cached_property
from itertools import product
from typing import Annotated, Any, Literal, Self

import numpy as np
import pydantic

from pitchsense.common.array_types import Float64Array
from pitchsense.common.errors import InputError
from pitchsense.common.parameters import Params, parse_model
from pitchsense.common.resources import find_resource
from pitchsense.common.yaml_loader import read_yaml
from pitchsense.geometry.line_topology import convert_to_complex, find_junctions, has_half_turn_symmetry

type Size = Annotated[float, pydantic.Field(ge=0, le=60)]

# The columns of Field.segments. (x, y) is the midpoint, and the direction is a unit vector.
SEGMENT_X, SEGMENT_Y, SEGMENT_DIRECTION_X, SEGMENT_DIRECTION_Y, SEGMENT_HALF_LENGTH, SEGMENT_SIZE = range(6)
# The columns of Field.corner_arcs. (x, y) is the centre.
ARC_X, ARC_Y, ARC_RADIUS, ARC_SIZE = range(4)
# The columns of Field.landmark_rows.
LANDMARK_X, LANDMARK_Y, LANDMARK_CLASS, LANDMARK_SIZE = range(4)

_QUADRANT_SIGNS = tuple(product((-1, 1), repeat=2))
_MAX_SEGMENTS = 100
_MAX_OVERHANG_M = 1.0  # Of a segment beyond `length` and `width`, as the lines of a goal have.
_SYMMETRY_TOLERANCE_M = 0.1  # A camera cannot distinguish the field's halves by a smaller difference.
_JUNCTION_TOLERANCE_LINE_WIDTHS, _MIN_JUNCTION_TOLERANCE_M = 1.5, 0.03
_CIRCLE_CHORD_COUNT = 48
_SIZE_DECIMALS = 6  # Derived sizes are rounded to micrometres.


class Landmark(Params):
    name: str
    x: float
    y: float


class Markings(Params):
    length: float = pydantic.Field(gt=0, le=60)
    width: float = pydantic.Field(gt=0, le=60)
    lines: bool = True
    line_width: float = pydantic.Field(0.05, gt=0, le=0.5)
    circle_diameter: Size = 0.0
    penalty_area: tuple[Size, Size] | None = None  # Depth, width.
    goal_area: tuple[Size, Size] | None = None
    penalty_mark: Size | None = None  # Its distance from the goal line.
    corner_arc: Size = 0.0  # Its radius.
    goal_width: Size = 0.0  # Between the posts' centres.
    # x1, y1, x2, y2 of line centres. If set, these are all the straight lines: the outline and the areas add none.
    segments: tuple[tuple[float, float, float, float], ...] | None = pydantic.Field(None, max_length=_MAX_SEGMENTS)

    @property
    def areas(self) -> dict[str, tuple[float, float]]:
        """The depth and width of each area that the field has, outermost first."""
        areas = {"penalty_area": self.penalty_area, "goal_area": self.goal_area}
        return {name: area for name, area in areas.items() if area}

    @pydantic.model_validator(mode="after")
    def _check_geometry(self) -> Self:
        self._check_sizes()
        self._check_areas()
        self._check_segments()
        return self

    def _check_sizes(self) -> None:
        shorter_side_m = min(self.length, self.width)
        if self.circle_diameter >= shorter_side_m:
            raise ValueError(f"circle_diameter must be less than the length and the width, got {self.circle_diameter}")
        if self.corner_arc >= shorter_side_m / 2:
            raise ValueError(f"corner_arc must be less than half the length and the width, got {self.corner_arc}")
        if self.goal_width >= self.width:
            raise ValueError(f"the goal must be narrower than the field's width of {self.width}, got {self.goal_width}")
        if (self.penalty_mark or 0) >= self.length / 2:
            raise ValueError(
                "penalty_mark is measured from the goal line, and must be less than half the length, "
                f"got {self.penalty_mark}"
            )

    def _check_areas(self) -> None:
        enclosing_name, enclosing_size = "one half of the field", (self.length / 2, self.width)
        for name, area in self.areas.items():
            if not all(self.line_width < size < limit for size, limit in zip(area, enclosing_size, strict=True)):
                raise ValueError(
                    f"{name} is [depth, width], and must be larger than a line and lie inside {enclosing_name}, "
                    f"got {list(area)}"
                )
            enclosing_name, enclosing_size = name, area

    def _check_segments(self) -> None:
        for number, (x1, y1, x2, y2) in enumerate(self.segments or (), 1):
            segment = f"segment {number}, {[x1, y1, x2, y2]},"
            if math.hypot(x2 - x1, y2 - y1) <= self.line_width:
                raise ValueError(f"{segment} must be longer than line_width")
            if max(max(abs(x1), abs(x2)) - self.length / 2, max(abs(y1), abs(y2)) - self.width / 2) > _MAX_OVERHANG_M:
                raise ValueError(f"{segment} lies outside length and width: give metres from the field's centre")


class Field(pydantic.BaseModel, frozen=True):
    """The field model that the stages use. It is also a part of an episode's description."""

    format_version: Literal[1] = 1
    field: Markings
    landmarks: tuple[Landmark, ...] = pydantic.Field((), validate_default=True)  # Without those derived from lines.

    @pydantic.field_validator("landmarks")
    @classmethod
    def _add_default_posts(cls, listed: tuple[Landmark, ...], info: pydantic.ValidationInfo) -> tuple[Landmark, ...]:
        markings = info.data.get("field")
        if not (markings and markings.goal_width) or any(landmark.name == "post" for landmark in listed):
            return listed
        x_m, y_m = markings.length / 2, markings.goal_width / 2
        return *listed, *(Landmark(name="post", x=sign_x * x_m, y=sign_y * y_m) for sign_x, sign_y in _QUADRANT_SIGNS)

    @cached_property
    def half_size_m(self) -> tuple[float, float]:
        return self.field.length / 2, self.field.width / 2

    @cached_property
    def circle_radius_m(self) -> float:
        return self.field.circle_diameter / 2 if self.field.lines else 0.0

    @cached_property
    def segments(self) -> Float64Array:
        """The straight lines, as rows with the SEGMENT_ columns."""
        if not self.field.lines:
            return np.empty((0, SEGMENT_SIZE))
        if self.field.segments is not None:
            starts, ends = np.reshape(self.field.segments, (-1, 2, 2)).swapaxes(0, 1)
            lengths_m = np.linalg.norm(ends - starts, axis=1, keepdims=True)
            return np.hstack(((starts + ends) / 2, (ends - starts) / lengths_m, lengths_m / 2))
        half_length_m, half_width_m = self.half_size_m
        rows = [(0.0, 0.0, 0.0, 1.0, half_width_m)]
        for sign in (-1, 1):
            rows += [(0, sign * half_width_m, 1, 0, half_length_m), (sign * half_length_m, 0, 0, 1, half_width_m)]
            for depth, width in self.field.areas.values():
                rows.append((sign * (half_length_m - depth), 0, 0, 1, width / 2))
                rows += [(sign * (half_length_m - depth / 2), y, 1, 0, depth / 2) for y in (-width / 2, width / 2)]
        return np.array(rows, dtype=float)

    @cached_property
    def corner_arcs(self) -> Float64Array:
        """Rows with the ARC_ columns. Each arc is the quarter of its circle that lies on the field."""
        (x_m, y_m), radius_m = self.half_size_m, self.field.corner_arc if self.field.lines else 0.0
        arcs = [(sign_x * x_m, sign_y * y_m, radius_m) for sign_x, sign_y in _QUADRANT_SIGNS if radius_m]
        return np.array(arcs).reshape(-1, ARC_SIZE)

    @cached_property
    def strokes(self) -> Float64Array:
        """The end points (N, 2, 2) of each straight line, then of the chords that approximate the circle and arcs."""
        midpoints, directions, half_lengths = np.hsplit(self.segments, [SEGMENT_DIRECTION_X, SEGMENT_HALF_LENGTH])
        angles = np.linspace(0, 2 * np.pi, _CIRCLE_CHORD_COUNT + 1)
        unit_circle = np.column_stack((np.cos(angles), np.sin(angles)))
        first_quadrant = unit_circle[: _CIRCLE_CHORD_COUNT // 4 + 1]
        curves = [self.circle_radius_m * unit_circle] if self.circle_radius_m else []
        for arc in self.corner_arcs:
            centre = arc[[ARC_X, ARC_Y]]
            curves.append(centre - np.sign(centre) * arc[ARC_RADIUS] * first_quadrant)
        starts = np.vstack((midpoints - directions * half_lengths, *(curve[:-1] for curve in curves)))
        ends = np.vstack((midpoints + directions * half_lengths, *(curve[1:] for curve in curves)))
        return np.stack((starts, ends), axis=1)

    @cached_property
    def penalty_marks(self) -> Float64Array:
        """Their positions (N, 2), that at -x first."""
        if self.field.penalty_mark is None:
            return np.empty((0, 2))
        half_length_m, _ = self.half_size_m
        x_m = half_length_m - self.field.penalty_mark
        return np.array([(-x_m, 0.0), (x_m, 0.0)])

    @cached_property
    def _all_landmarks(self) -> list[tuple[str, float, float]]:
        """The name, x and y of the listed landmarks, then of those that are derived from the markings."""
        landmarks = [(landmark.name, landmark.x, landmark.y) for landmark in self.landmarks]
        if not self.field.lines:
            return landmarks
        (half_length_m, half_width_m), radius_m = self.half_size_m, self.field.corner_arc
        tolerance_m = max(_JUNCTION_TOLERANCE_LINE_WIDTHS * self.field.line_width, _MIN_JUNCTION_TOLERANCE_M)
        landmarks += find_junctions(self.strokes[: len(self.segments)], self.circle_radius_m, tolerance_m)
        first_quadrant = [("mark", x, y) for x, y in self.penalty_marks.tolist() if x > 0]
        if self.circle_radius_m:
            first_quadrant.append(("circle", 0.0, 0.0))
        if radius_m:
            first_quadrant.append(("T", half_length_m - radius_m, half_width_m))
            first_quadrant.append(("T", half_length_m, half_width_m - radius_m))
        for name, x, y in first_quadrant:  # Adding 0.0 converts -0.0 to 0.0.
            landmarks += [(name, sign_x * x + 0.0, sign_y * y + 0.0) for sign_x, sign_y in _QUADRANT_SIGNS]
        return list(dict.fromkeys(landmarks))

    @cached_property
    def _landmark_classes(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(dict.fromkeys(name for name, _, _ in self._all_landmarks))}

    def get_landmark_classes(self, names: tuple[str, ...]) -> Float64Array:
        """Return the LANDMARK_CLASS of each name, or -1 for a name that the field does not have."""
        return np.array([self._landmark_classes.get(name, -1) for name in names], dtype=float)

    @cached_property
    def landmark_rows(self) -> Float64Array:
        """Rows with the LANDMARK_ columns. Landmarks of one name look the same, and have the same class.

        They are the listed ones, each "post" and penalty "mark", the "circle"'s centre, and the junctions "L", "T",
        "X".
        """
        rows = [(x, y, self._landmark_classes[name]) for name, x, y in self._all_landmarks]
        return np.array(rows, dtype=float).reshape(-1, LANDMARK_SIZE)

    @cached_property
    def is_symmetric(self) -> bool:
        """Whether the field looks the same after a rotation by pi about its centre."""
        positions = convert_to_complex(self.landmark_rows[:, [LANDMARK_X, LANDMARK_Y]])
        classes = self.landmark_rows[:, LANDMARK_CLASS]
        is_opposite = np.abs(positions[:, None] + positions) < _SYMMETRY_TOLERANCE_M
        has_mirror_image = (is_opposite & (classes[:, None] == classes)).any(axis=1)
        return bool(has_mirror_image.all()) and has_half_turn_symmetry(self.strokes, _SYMMETRY_TOLERANCE_M)


class _FileMarkings(Markings):
    """Markings as a field file states them, from a rule book or a tape measure."""

    measured_to: Literal["line_centres", "outer_edges"]
    goal_inner_width: Size = 0.0
    post_width: Size = 0.1

    def convert_to_line_centres(self) -> dict[str, Any]:
        """Return the fields of the equivalent Markings."""
        sizes = self.model_dump(include=set(Markings.model_fields))
        if self.goal_inner_width:
            sizes["goal_width"] = round(self.goal_inner_width + self.post_width, _SIZE_DECIMALS)
        if self.measured_to == "outer_edges":
            excess_line_widths = dict.fromkeys(("length", "width", "circle_diameter", "corner_arc", *self.areas), 1.0)
            for name, count in (excess_line_widths | {"penalty_mark": 0.5}).items():
                if sizes[name]:
                    sizes[name] = np.subtract(sizes[name], count * self.line_width).round(_SIZE_DECIMALS).tolist()
        return sizes


class _FieldFile(Params):
    format_version: Literal[1] = 1
    field: _FileMarkings
    landmarks: tuple[Landmark, ...] = ()


def load_field(name: str) -> Field:
    """Load the bundled field `name`, or the field file at that path. Raises InputError."""
    path = find_resource(name, "config/fields", ".yaml")
    content = read_yaml(path)
    if isinstance(content.get("field"), dict) and "measured_to" not in content["field"]:
        raise InputError(path, "add `measured_to: line_centres` or `measured_to: outer_edges` under `field`")
    file = parse_model(_FieldFile, content, path)
    if file.field.goal_width and file.field.goal_inner_width:
        raise InputError(path, "give either goal_width, between the posts' centres, or goal_inner_width")
    return parse_model(Field, {"field": file.field.convert_to_line_centres(), "landmarks": file.landmarks}, path)
