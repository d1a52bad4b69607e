"""An episode's percepts table: its stored names, and its rows, validated and grouped by time, robot and camera."""

from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pitchsense.common.array_types import AnyArray, Float64Array
from pitchsense.common.errors import InputError
from pitchsense.conversions.decode import MAX_MAGNITUDE
from pitchsense.io.episodes.csv_table import TableBlock, read_blocks
from pitchsense.types.referee import RefereeState
from pitchsense.types.sensors import ExternalPose
from pitchsense.types.stamped import NS_PER_S, Stamped
from pitchsense.types.team import ReceivedReport

PERCEPTS_FILE = "percepts.csv.gz"
MAX_PLAYER = 255  # A team packet stores the player number in one byte.

REQUIRED_COLUMNS = "t", "robot", "kind", "name", "x", "y", "theta"
OPTIONAL_COLUMNS = "camera", "var_x", "cov_xy", "var_y", "teammate", "height", "half_angle", "near", "far"
POINT_COLUMNS = "x", "y", "var_x", "cov_xy", "var_y"  # In the order of the POINT_* indices.
FIELD_OF_VIEW_COLUMNS = "x", "y", "height", "theta", "half_angle", "near", "far"  # In the order of the FOV_* indices.
# The columns of RowGroup.numbers. They start with a point, so the POINT_* indices apply.
NUMBER_COLUMNS = *POINT_COLUMNS, "theta", "teammate", "height", "half_angle", "near", "far"
THETA_COLUMN, TEAMMATE_COLUMN = NUMBER_COLUMNS.index("theta"), NUMBER_COLUMNS.index("teammate")

# The values of the column `kind`, in the order in which a group's rows are sorted.
ROW_TYPE_NAMES = "start", "odom", "message", "frame", "ball", "line", "landmark", "segment", "robot"
START, ODOM, MESSAGE, FRAME, BALL, LINE, LANDMARK, SEGMENT, ROBOT, ROW_TYPE_COUNT = range(len(ROW_TYPE_NAMES) + 1)

# By the key of the JSON object in a `message` row.
MESSAGE_TYPES: dict[str, type[Stamped]] = {
    "RefereeState": RefereeState,
    "HeardReport": ReceivedReport,
    "ExternalPose": ExternalPose,
}
MESSAGE_NAMES = {value_type: name for name, value_type in MESSAGE_TYPES.items()}

_UNKNOWN_ROW_TYPE = -1
_ROW_TYPES = {name: row_type for row_type, name in enumerate(ROW_TYPE_NAMES)}
_POSE_COLUMNS = "x", "y", "theta"
_REQUIRED_NUMBERS = {"start": _POSE_COLUMNS, "odom": _POSE_COLUMNS, "frame": ("theta",), "message": ()}
_IS_REQUIRED = np.array(  # By row type and number column.
    [[column in _REQUIRED_NUMBERS.get(name, ("x", "y")) for column in NUMBER_COLUMNS] for name in ROW_TYPE_NAMES]
)
_MAX_TIME_S = 2**31  # The range of the seconds in a ROS stamp.
_MAX_FLOAT_TIME_S = 1e6  # Beyond this, as with Unix times, a float64 loses nanoseconds.
_MAX_ROWS_PER_STAMP = 100_000  # Bounds the memory.


class RowGroup(NamedTuple):
    """The rows with one stamp, robot and camera: those of type k are `offsets[k]:offsets[k + 1]` of both arrays."""

    stamp_ns: int
    player: int
    camera: str
    offsets: list[int]
    numbers: Float64Array
    names: AnyArray


class _Rows(NamedTuple):
    times_s: Float64Array
    players: Float64Array
    row_types: AnyArray
    numbers: Float64Array
    time_texts: AnyArray
    names: AnyArray
    cameras: AnyArray

    def select_rows(self, selection: AnyArray | slice) -> _Rows:
        return _Rows(*(column[selection] for column in self))


def read_row_groups(path: Path, dropped: Counter[str]) -> Iterator[RowGroup]:
    """Yield the groups in the order of stamp, robot and camera. Invalid rows are counted in `dropped`."""
    pending: _Rows | None = None  # The rows with the latest time, which may continue in the next block.
    for block in read_blocks(path, REQUIRED_COLUMNS, OPTIONAL_COLUMNS):
        rows = _parse_block(block, pending.times_s[0] if pending else -np.inf, path, dropped)
        if not len(rows.times_s):
            continue
        if pending:
            rows = _Rows(*map(np.concatenate, zip(pending, rows, strict=True)))
        complete_count = np.searchsorted(rows.times_s, rows.times_s[-1])
        pending = rows.select_rows(slice(complete_count, None))
        if len(pending.times_s) > _MAX_ROWS_PER_STAMP:
            raise InputError(path, f"has more than {_MAX_ROWS_PER_STAMP} rows with t = {pending.times_s[0]}")
        yield from _group_rows(rows.select_rows(slice(complete_count))) if complete_count else ()
    if not pending:
        raise InputError(path, "has no valid rows")
    yield from _group_rows(pending)


def _parse_block(block: TableBlock, previous_time_s: float, path: Path, dropped: Counter[str]) -> _Rows:
    """Return the valid rows. Raises InputError for an invalid player number or a decreasing time."""
    types_by_cell = {cell: _ROW_TYPES.get(cell.strip().lower(), _UNKNOWN_ROW_TYPE) for cell in set(block.cells["kind"])}
    row_types = np.fromiter(map(types_by_cell.__getitem__, block.cells["kind"]), int)
    times_s, players = block.parse_numbers("t"), block.parse_numbers("robot")
    numbers = np.column_stack([block.parse_numbers(name) for name in NUMBER_COLUMNS])
    is_invalid_number = ~(np.abs(numbers) < MAX_MAGNITUDE) & (_IS_REQUIRED[row_types] | ~np.isnan(numbers))
    is_valid = (row_types != _UNKNOWN_ROW_TYPE) & (np.abs(times_s) < _MAX_TIME_S) & ~is_invalid_number.any(axis=1)
    for row_type in row_types[~is_valid].tolist():
        if row_type == _UNKNOWN_ROW_TYPE:
            dropped["row of an unknown kind"] += 1
        else:
            dropped[f"{ROW_TYPE_NAMES[row_type]} row with a missing, non-finite or out-of-range number"] += 1
    texts = (np.array(cells, object) for cells in (block.cells["t"], *map(block.parse_texts, ("name", "camera"))))
    rows = _Rows(times_s, players, row_types, numbers, *texts).select_rows(is_valid)
    block_indices, previous_times_s = np.flatnonzero(is_valid), np.append(previous_time_s, rows.times_s)[:-1]
    for index in np.flatnonzero(rows.players != rows.players.round().clip(1, MAX_PLAYER)):
        cause = f"robot must be an integer from 1 to {MAX_PLAYER}, got {rows.players[index]:g}"
        raise InputError(path, f"line {block.line_numbers[block_indices[index]]}: {cause}")
    for index in np.flatnonzero(rows.times_s < previous_times_s):
        cause = f"rows must be in time order, but t = {rows.times_s[index]} follows {previous_times_s[index]}"
        raise InputError(path, f"line {block.line_numbers[block_indices[index]]}: {cause}")
    return rows


def _group_rows(rows: _Rows) -> Iterator[RowGroup]:
    camera_ranks = {name: rank for rank, name in enumerate(sorted(set(rows.cameras)))}
    cameras = np.fromiter(map(camera_ranks.__getitem__, rows.cameras), int)
    order = np.lexsort((rows.row_types, cameras, rows.players, rows.times_s))
    rows, group_keys = rows.select_rows(order), np.array((rows.times_s, rows.players, cameras))[:, order]
    is_group_start = np.append(True, (group_keys[:, 1:] != group_keys[:, :-1]).any(axis=0))
    first_rows = rows.select_rows(is_group_start)
    # Each pair of a group and a row type is a bucket, and the rows are sorted by bucket.
    buckets = (is_group_start.cumsum() - 1) * ROW_TYPE_COUNT + rows.row_types
    group_indices = np.arange(len(first_rows.times_s))
    offsets = np.searchsorted(buckets, ROW_TYPE_COUNT * group_indices[:, None] + np.arange(ROW_TYPE_COUNT + 1))
    for time_s, time_text, player, camera, group_offsets in zip(
        first_rows.times_s.tolist(),
        first_rows.time_texts,
        first_rows.players.tolist(),
        first_rows.cameras,
        offsets.tolist(),
        strict=True,
    ):
        exact_time_s = time_s if abs(time_s) < _MAX_FLOAT_TIME_S else Decimal(time_text.replace(",", "."))
        yield RowGroup(round(exact_time_s * NS_PER_S), int(player), camera, group_offsets, rows.numbers, rows.names)
