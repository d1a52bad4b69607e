"""Estimates and ground truth as tables in memory, with the rows and columns of estimates.csv and truth.csv.gz."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from pitchsense.common.errors import InputError
from pitchsense.io.episodes.csv_table import TableRow
from pitchsense.io.episodes.estimates import ESTIMATE_COLUMNS, TRUTH_COLUMNS, GroundTruth, format_estimate_rows
from pitchsense.types.estimates import World

type Table = NDArray[np.void]  # A structured array. An empty cell is NaN.

_COLUMN_TYPES = {"robot": "i8", "kind": "U8", "id": "i8"}  # Any other column is a float.
_ESTIMATE_DTYPE = np.dtype([(name, _COLUMN_TYPES.get(name, "f8")) for name in ESTIMATE_COLUMNS])
_TRUTH_DTYPE = np.dtype([(name, "U8" if name == "kind" else "f8") for name in TRUTH_COLUMNS])  # An id may be empty.
_BLOCK_ROW_COUNT = 2000


class TableLike(Protocol):
    """Columns by name, such as a structured array, a data frame or a dict of lists."""

    def __getitem__(self, column: str, /) -> Any: ...


class EstimateTableBuilder:
    """The numbers are rounded as in estimates.csv, so that both have the same scores."""

    def __init__(self) -> None:
        self._blocks: list[Table] = []
        self._rows: list[tuple[Any, ...]] = []

    def add_world(self, world: World) -> None:
        self._rows += (tuple(math.nan if cell == "" else cell for cell in row) for row in format_estimate_rows(world))
        if len(self._rows) >= _BLOCK_ROW_COUNT:
            self._convert_rows()

    def build_table(self) -> Table:
        self._convert_rows()
        return np.concatenate(self._blocks)

    def _convert_rows(self) -> None:
        self._blocks.append(np.array(self._rows, _ESTIMATE_DTYPE))
        self._rows.clear()


def convert_truth_to_table(truth: GroundTruth) -> Table:
    rows = [
        (time_s, category, *each)
        for time_s, objects_by_category in truth.items()
        for category, objects in objects_by_category.items()
        for each in objects
    ]
    return np.array(rows, _TRUTH_DTYPE)


def iterate_table_rows(table: TableLike, columns: Sequence[str], source: str) -> Iterator[TableRow]:
    """Like `read_table`, with `kind` as the text column. A row's `line_number` is its index."""
    arrays = {}
    for name in columns:
        try:
            column = table[name]
        except LookupError, ValueError, TypeError:
            raise InputError(source, f"must be a path, or a table with the columns {', '.join(columns)}") from None
        try:
            arrays[name] = np.asarray(column, str if name == "kind" else float)
        except ValueError, TypeError:
            raise InputError(source, f"the column {name} must consist of numbers") from None
    shapes = {name: array.shape for name, array in arrays.items()}
    kinds = arrays.pop("kind")
    if kinds.ndim != 1 or len(set(shapes.values())) > 1:
        raise InputError(source, f"the columns must be one-dimensional and of equal length, got the shapes {shapes}")
    numbers = np.column_stack(list(arrays.values()))
    for index, kind in enumerate(kinds.tolist()):
        yield TableRow(index, [kind], numbers[index].tolist())
