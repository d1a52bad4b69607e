"""Writing an episode."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from operator import methodcaller
from pathlib import Path
from typing import Any

import yaml

from pitchsense.common.array_types import Float64Array
from pitchsense.conversions.message_fields import build_message_fields
from pitchsense.geometry.field_of_view import FOV_HEADING
from pitchsense.geometry.gaussian2d import POINT_SIZE
from pitchsense.io.episodes.csv_table import write_table
from pitchsense.io.episodes.description import DESCRIPTION_FILE, EpisodeDescription
from pitchsense.io.episodes.ordering import make_sort_key
from pitchsense.io.episodes.percept_table import (
    FIELD_OF_VIEW_COLUMNS,
    MESSAGE_NAMES,
    OPTIONAL_COLUMNS,
    PERCEPTS_FILE,
    POINT_COLUMNS,
    REQUIRED_COLUMNS,
)
from pitchsense.types.percepts import BallPercepts, FieldPercepts, Percepts
from pitchsense.types.sensors import InitialPose, Odometry
from pitchsense.types.stamped import NS_PER_S, Stamped

type _Row = dict[str, Any]  # By column name.

_ALL_COLUMNS = REQUIRED_COLUMNS + OPTIONAL_COLUMNS
_POSE_DECIMALS, _POINT_DECIMALS = 4, 3  # In an episode that is not exact.


class EpisodeWriter:
    """Accepts values of any type in the order of their stamps, and writes those that are inputs of the estimators."""

    def __init__(self, write_cells: Callable[[Sequence[Any]], object], exact: bool) -> None:
        self._write_cells, self._is_exact = write_cells, exact
        self._pending: list[tuple[int, Stamped]] = []  # Players and values, all stamped `_pending_stamp_ns`.
        self._pending_stamp_ns = 0

    def add_value(self, player: int, value: Stamped) -> None:
        if isinstance(value, InitialPose | Odometry | Percepts) or type(value) in MESSAGE_NAMES:
            if value.stamp_ns != self._pending_stamp_ns:
                self.flush()
                self._pending_stamp_ns = value.stamp_ns
            self._pending.append((player, value))

    def flush(self) -> None:
        fields_of_view: dict[tuple[int, str], dict[str, Float64Array]] = {}  # By player and camera, then by detector.
        for player, value in self._pending:
            if isinstance(value, Percepts):
                detector = "ball" if isinstance(value, BallPercepts) else "field"
                fields_of_view.setdefault((player, value.camera), {})[detector] = value.field_of_view
        for player, value in sorted(self._pending, key=lambda item: make_sort_key(*item)):
            common_cells = {"t": f"{(Decimal(value.stamp_ns) / NS_PER_S).normalize():f}", "robot": player}
            rows = list(_build_rows(value))
            if isinstance(value, Percepts):
                common_cells["camera"] = value.camera
                rows = [*self._build_frame_rows(fields_of_view.pop((player, value.camera), {})), *rows]
            for row in rows:
                self._write_row(common_cells | row)
        self._pending.clear()

    def _build_frame_rows(self, fields_of_view: dict[str, Float64Array]) -> Iterator[_Row]:
        """Yield a row for each detector, or one without a name if both have the same field of view."""
        if len(fields_of_view) == 2 and (fields_of_view["ball"] == fields_of_view["field"]).all():
            fields_of_view = {"": fields_of_view["field"]}
        for detector, field_of_view in fields_of_view.items():
            if self._is_exact:
                cells = dict(zip(FIELD_OF_VIEW_COLUMNS, field_of_view.tolist(), strict=True))
            else:
                cells = {"theta": field_of_view.item(FOV_HEADING)}
            yield {"kind": "frame", "name": detector} | cells

    def _write_row(self, row: _Row) -> None:
        if self._is_exact:
            self._write_cells([*map(row.get, _ALL_COLUMNS)])
        elif row["kind"] != "segment":
            decimals, cells = _POSE_DECIMALS if "theta" in row else _POINT_DECIMALS, map(row.get, REQUIRED_COLUMNS)
            self._write_cells([round(cell, decimals) if isinstance(cell, float) else cell for cell in cells])


@contextmanager
def write_episode(directory: Path, description: EpisodeDescription, exact: bool) -> Iterator[EpisodeWriter]:
    """With `exact`, write segments, the optional columns and every digit. Otherwise the reader derives covariances."""
    (directory / DESCRIPTION_FILE).write_text(yaml.safe_dump(description.model_dump(mode="json"), sort_keys=False))
    with write_table(directory / PERCEPTS_FILE, _ALL_COLUMNS if exact else REQUIRED_COLUMNS) as table:
        writer = EpisodeWriter(table.writerow, exact)
        yield writer
        writer.flush()


def _build_rows(value: Stamped) -> Iterator[_Row]:
    match value:
        case InitialPose(pose=pose) | Odometry(odom_from_robot=pose):
            row_type = "start" if isinstance(value, InitialPose) else "odom"
            yield {"kind": row_type, "x": pose.x_m, "y": pose.y_m, "theta": pose.heading_rad}
        case BallPercepts():
            yield from _build_point_rows("ball", value.on_ground)
        case FieldPercepts():
            yield from _build_point_rows("line", value.lines)
            yield from _build_point_rows("robot", value.robots, "teammate", value.teammate_probabilities.tolist())
            yield from _build_point_rows("landmark", value.landmarks, "name", value.landmark_names)
            yield from _build_point_rows("segment", value.segments.reshape(-1, POINT_SIZE))
        case _:
            content = {MESSAGE_NAMES[type(value)]: build_message_fields(value)}
            yield {"kind": "message", "name": json.dumps(content, default=methodcaller("tolist"))}


def _build_point_rows(
    row_type: str, points: Float64Array, extra_column: str = "name", extra_cells: Iterable[object] = ()
) -> Iterator[_Row]:
    """`extra_cells` has one cell for each point, or none."""
    remaining = iter(extra_cells)
    for point in points.tolist():
        yield {"kind": row_type, extra_column: next(remaining, None)} | dict(zip(POINT_COLUMNS, point, strict=True))
