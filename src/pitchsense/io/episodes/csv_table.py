"""CSV tables. The reader accepts the separators, decimal commas and title lines that spreadsheets write."""

import csv
import gzip
import io
import math
import zlib
from _csv import Writer
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np

from pitchsense.common.array_types import Float64Array
from pitchsense.common.errors import InputError, translate_errors

MAX_QUOTED_LENGTH = 30  # Of a cell in an error message.
_MAX_HEADER_LINE_NUMBER = 20
_SEPARATORS = ",;\t|"
_BLOCK_ROW_COUNT = 2000


class TableRow(NamedTuple):
    line_number: int
    texts: list[str]
    numbers: list[float]  # NaN for an empty cell.


class _Header(NamedTuple):
    line_number: int
    separator: str
    columns: list[str]


class TableBlock:
    """Consecutive rows of a table, stored by column, which is much faster to convert than row by row."""

    def __init__(self, path: Path, line_numbers: Sequence[int], cells: dict[str, Sequence[str]]) -> None:
        self.line_numbers, self.cells, self._path = line_numbers, cells, path

    def parse_texts(self, column: str) -> list[str]:
        """Return the stripped cells, or empty strings if the table lacks `column`."""
        return [*map(str.strip, self.cells[column])] if column in self.cells else [""] * len(self.line_numbers)

    def parse_numbers(self, column: str) -> Float64Array:
        """Return NaN for each empty cell, and throughout if the table lacks `column`."""
        if column not in self.cells:
            return np.full(len(self.line_numbers), np.nan)
        cells = self.cells[column]
        try:
            return np.array([float(cell) if cell else math.nan for cell in cells])
        except ValueError:
            numbered_cells = zip(self.line_numbers, cells, strict=True)
            return np.array([self._parse_number(cell, line_number) for line_number, cell in numbered_cells])

    def _parse_number(self, cell: str, line_number: int) -> float:
        """A comma is a decimal separator: only times reach the thousands, and those are not written in groups."""
        try:
            return float(cell.strip().replace(",", ".") or math.nan)
        except ValueError:
            cause = f"line {line_number}: {cell[:MAX_QUOTED_LENGTH]!r} is not a number"
            raise InputError(self._path, cause) from None


@contextmanager
def write_table(path: Path, columns: Sequence[str]) -> Iterator[Writer]:
    """Yield a CSV writer after the header. A `path` that ends in .gz is compressed."""
    with _open_text_file(path, "wb", "utf-8") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(columns)
        yield table


def find_table(directory: Path, stem: str) -> Path | None:
    return next((path for path in (directory / f"{stem}.csv.gz", directory / f"{stem}.csv") if path.exists()), None)


def read_blocks(path: Path, columns: Sequence[str], optional_columns: Sequence[str] = ()) -> Iterator[TableBlock]:
    """Other columns, empty rows and the lines above the header are skipped."""
    with translate_errors(path, csv.Error, zlib.error), _open_text_file(path, "rb", "utf-8-sig") as file:
        header = _read_header(file, columns)
        indices = {name: header.columns.index(name) for name in (*columns, *optional_columns) if name in header.columns}
        reader = csv.reader(file, delimiter=header.separator, skipinitialspace=True)
        first_line_number = header.line_number + 1
        while rows := list(islice(reader, _BLOCK_ROW_COUNT)):
            line_numbers: Sequence[int] = range(first_line_number, first_line_number + len(rows))
            first_line_number = header.line_number + reader.line_num + 1
            if set(map(len, rows)) != {len(header.columns)} or not all(map(any, rows)):
                rows_by_line = dict(_normalize_rows(path, zip(line_numbers, rows, strict=True), len(header.columns)))
                line_numbers, rows = list(rows_by_line), list(rows_by_line.values())
            if cells := list(zip(*rows, strict=True)):
                yield TableBlock(path, line_numbers, {name: cells[index] for name, index in indices.items()})


def read_table(path: Path, columns: Sequence[str], text_columns: Sequence[str]) -> Iterator[TableRow]:
    """Yield each row's cells in `text_columns`, and its numbers in the remaining `columns`, in the given order."""
    for block in read_blocks(path, columns):
        texts = [block.parse_texts(name) for name in text_columns]
        numbers = np.column_stack([block.parse_numbers(name) for name in columns if name not in text_columns]).tolist()
        for line_number, row_numbers, *row_texts in zip(block.line_numbers, numbers, *texts, strict=True):
            yield TableRow(line_number, row_texts, row_numbers)


def _open_text_file(path: Path, mode: str, encoding: str) -> TextIO:
    # Without a time in the gzip header, equal rows give equal bytes.
    stream: Any = gzip.GzipFile(path, mode, compresslevel=6, mtime=0) if path.suffix == ".gz" else path.open(mode)
    return io.TextIOWrapper(stream, encoding, newline="")


def _read_header(file: TextIO, required_columns: Sequence[str]) -> _Header:
    """Consume `file` up to the first line that has all `required_columns`, in any letter case."""
    missing = list(required_columns)
    for line_number, line in enumerate(islice(file, _MAX_HEADER_LINE_NUMBER), 1):
        for separator in _SEPARATORS:
            cells: list[str] = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            columns = [cell.strip().lower() for cell in cells]
            missing = min(missing, [name for name in required_columns if name not in columns], key=len)
            if not missing:
                if duplicates := [name for name in required_columns if columns.count(name) > 1]:
                    raise ValueError(f"has two columns named {duplicates[0]}")
                return _Header(line_number, separator, columns)
    raise ValueError(f"has no header with the column{'s' * (len(missing) > 1)} {', '.join(missing)}")


def _normalize_rows(
    path: Path, numbered_rows: Iterable[tuple[int, list[str]]], column_count: int
) -> Iterator[tuple[int, list[str]]]:
    """Skip the empty rows, and pad or trim the others to `column_count` cells."""
    for line_number, row in numbered_rows:
        if any(row[column_count:]):
            raise InputError(path, f"line {line_number} has more cells than the header's {column_count}")
        if "".join(row).strip():
            yield line_number, row[:column_count] + [""] * (column_count - len(row))
