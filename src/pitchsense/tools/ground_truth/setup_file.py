"""The setup file, which describes how the ground truth was measured. docs/truth.md has examples.

The field names of the pydantic models are the file's keys.
"""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import pydantic

from pitchsense.common.parameters import Params, parse_model
from pitchsense.common.yaml_loader import read_yaml
from pitchsense.io.episodes.percept_table import MAX_PLAYER

type ObjectCategory = Literal["teammate", "opponent", "ball"]

_NAME_PATTERNS: dict[ObjectCategory, str] = {  # The first that matches applies.
    "ball": r"(?<![a-z])ball",
    "opponent": r"opp",
    "teammate": r"teammate|robot|player",
}


class ObjectLabel(NamedTuple):
    category: ObjectCategory
    id: int


class TrackedObject(Params):
    kind: ObjectCategory
    id: int = pydantic.Field(0, ge=0, le=MAX_PLAYER)
    height_m: float | None = pydantic.Field(None, ge=0, le=3)  # Of its ArUco marker.
    mount: tuple[float, float, float] = (0.0, 0.0, 0.0)  # The marker in the robot frame: x, y (m) and yaw (deg).

    @property
    def label(self) -> ObjectLabel:
        return ObjectLabel(self.kind, self.id)


class PointCorrespondence(Params):
    pixel: tuple[float, float]
    field: tuple[float, float]  # Metres.


class OverheadCameraSetup(Params):
    height_m: float | None = pydantic.Field(None, gt=0.5, le=50)
    calibration: str = ""  # The path of a camera calibration file.
    points: Annotated[tuple[PointCorrespondence, ...], pydantic.Field(min_length=4, max_length=500)] | None = None
    own_goal: Literal["left", "right"] = "left"  # In the image.
    dictionary: str = "4X4_50"  # Of the ArUco markers.
    rate_hz: float | None = pydantic.Field(None, gt=0, le=1000)
    ball_radius_m: float | None = pydantic.Field(None, ge=0.01, le=0.5)
    ball_model: str | None = None


class GroundTruthSetup(Params):
    format_version: Literal[1] = 1
    field: str | None = None
    objects: dict[str, TrackedObject] = pydantic.Field(default_factory=dict)  # By marker id, or by name in the source.
    camera: OverheadCameraSetup = OverheadCameraSetup()
    origin: tuple[float, float, float] = (0.0, 0.0, 0.0)  # The source's frame in the field frame: x, y (m), yaw (deg).
    metres_per_unit: float = pydantic.Field(1.0, gt=0)
    up: Literal["y", "z"] = "z"  # The source's vertical axis.

    @pydantic.model_validator(mode="after")
    def _check_labels(self) -> GroundTruthSetup:
        labels = [tracked.label for tracked in self.objects.values()]
        if duplicate := next((label for label in labels if labels.count(label) > 1), None):
            raise ValueError(f"two objects have the kind {duplicate.category} and the id {duplicate.id}")
        if ObjectLabel("teammate", 0) in labels:
            raise ValueError("a teammate's id must be its player number, got 0")
        return self

    def identify_objects(self, names: Collection[str]) -> dict[str, TrackedObject]:
        """Map a source's `names` to objects: by `objects`, or if that is empty by the names themselves.

        Names that denote no object are omitted. Raises ValueError if the result is ambiguous or has no teammate.
        """
        configured = {name.strip("/"): tracked for name, tracked in self.objects.items()}
        available = " ".join(sorted(names))
        if missing := configured.keys() - {name.strip("/") for name in names}:
            raise ValueError(f"has no poses of {min(missing)}; its names: {available}")
        objects = {
            name: tracked
            for name in names
            if (tracked := configured.get(name.strip("/")) if configured else _infer_object(name))
        }
        labels = [tracked.label for tracked in objects.values()]
        if len(set(labels)) < len(labels) or not any(label.category == "teammate" for label in labels):
            raise ValueError(f"needs a --setup file whose `objects` gives each name's kind and id: {available}")
        return objects


def read_setup(path: Path) -> GroundTruthSetup:
    return parse_model(GroundTruthSetup, read_yaml(path), path)


def _infer_object(name: str) -> TrackedObject | None:
    """The category comes from _NAME_PATTERNS, and a robot's id is the last number in `name`."""
    category = next(
        (category for category, pattern in _NAME_PATTERNS.items() if re.search(pattern, name.lower())), None
    )
    if category == "ball":
        return TrackedObject(kind=category)
    numbers = re.findall(r"\d+", name)
    if category and numbers and (object_id := int(numbers[-1])) <= MAX_PLAYER:
        return TrackedObject(kind=category, id=object_id)
    return None
