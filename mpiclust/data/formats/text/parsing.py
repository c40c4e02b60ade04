"""From a piece of text to numbers."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa
from pyarrow import csv

from mpiclust.arrays import Array
from mpiclust.data.formats.table import Field
from mpiclust.data.formats.text.cells import MISSING, Record, looks_numeric, number_in, records_in
from mpiclust.data.formats.text.cutting import Piece
from mpiclust.data.formats.text.layout import Layout
from mpiclust.data.formats.text.lines import count_filled_lines, has_only_simple_quotes, tidied
from mpiclust.errors import InputError
from mpiclust.params.files import ReadParams

_MARKS = {
    "--decimal ,": (",", None),
    "--decimal .": (".", None),
    "--thousands ,": (".", ","),
    "--thousands .": (",", "."),
    "--thousands space": (".", " "),
    "--thousands space --decimal ,": (",", " "),
    '--thousands "\'"': (".", "'"),
}
_NEAR_THE_TOP = 20
_LONG_INTEGER = re.compile(rb"(?<![\d.])\d{16}")


class Parser:
    """Arrow reads nearly every piece. What it rejects is read cell by cell, or explained."""

    def __init__(
        self, name: str, layout: Layout, fields: Sequence[Field], params: ReadParams
    ) -> None:
        self._name, self._layout, self._thousands = name, layout, params.thousands
        self._may_round = params.dtype is not None
        self._columns = [at for field in fields for at in range(field.offset, field.span.stop)]
        self._watched = layout.unfilled if params.columns is None else []
        self._watched = [at for at in self._watched if at not in self._columns]
        self._names = [str(at) for at in range(len(layout.fields))]
        types = dict.fromkeys(map(str, self._columns), pa.float64())
        types |= dict.fromkeys(map(str, self._watched), pa.binary())
        self._conversion = csv.ConvertOptions(
            column_types=types,
            include_columns=list(types),
            null_values=[*MISSING, *(f" {mark}" for mark in MISSING)],
            strings_can_be_null=True,
            decimal_point=layout.decimal,
        )

    def parse(self, piece: Piece) -> Array:
        text = tidied(piece.text, self._layout.separator)
        try:
            table = csv.read_csv(
                pa.py_buffer(text),
                csv.ReadOptions(use_threads=False, block_size=len(text), column_names=self._names),
                csv.ParseOptions(delimiter=self._layout.separator),
                self._conversion,
            )
        except pa.ArrowInvalid:
            return self._parse_slowly(piece)
        if not table.num_rows or self._finds_number_in_watched(table):
            return self._parse_slowly(piece)
        (batch,) = table.select([*map(str, self._columns)]).combine_chunks().to_batches()
        rows = batch.to_tensor(null_to_nan=True).to_numpy()
        is_large = max(np.fmax.reduce(rows, None), -np.fmin.reduce(rows, None)) >= 2**53
        if is_large and not self._may_round and _LONG_INTEGER.search(text):
            return self._parse_slowly(piece)
        return rows

    def count(self, piece: Piece) -> int:
        """The rows that `parse` would give, found quickly."""
        text = tidied(piece.text, self._layout.separator)
        if has_only_simple_quotes(text, self._layout.separator):
            return count_filled_lines(text)
        return len(self.parse(piece))

    def line_of(self, piece: Piece, row: int) -> int:
        return next(islice(self._records(piece), row, None)).line

    def _finds_number_in_watched(self, table: pa.Table) -> bool:
        filled = (table[str(at)] for at in self._watched if table[str(at)].null_count < len(table))
        cells = {cell for column in filled for cell in column.to_pylist() if cell}
        return any(looks_numeric(cell.decode(errors="replace").strip()) for cell in cells)

    def _records(self, piece: Piece) -> Iterator[Record]:
        return records_in(piece.text, self._layout.separator, piece.first_line)

    def _parse_slowly(self, piece: Piece) -> Array:
        rows = [self._numbers(record) for record in self._records(piece)]
        return np.array(rows, np.float64).reshape(len(rows), len(self._columns))

    def _numbers(self, record: Record) -> list[float | None]:
        cells, layout = record.cells, self._layout
        if len(cells) != len(layout.fields):
            raise InputError(
                f"{self._name}: line {record.line} has {len(cells)} field(s), not "
                f"{len(layout.fields)}; "
                f"{self._if_no_row(record)}; check --separator (now {layout.separator!r})"
            )
        for at in self._watched:
            if looks_numeric(cells[at]):
                raise InputError(
                    f"{self._place(record, at)} is {cells[at]!r}, but that "
                    "column begins empty; say which columns to use with --columns"
                )
        numbers = [number_in(cells[at], layout.decimal, self._thousands) for at in self._columns]
        if None in numbers:
            at = self._columns[numbers.index(None)]
            raise InputError(
                f"{self._place(record, at)} is {cells[at][:40]!r}, not a "
                f"number; {self._mend(record, cells[at])}"
            )
        for at, number in zip(self._columns, numbers, strict=True):
            is_long = 15 < len(cells[at]) < 22 and cells[at].lstrip("+-").isdecimal()
            if is_long and int(cells[at]) != number and not self._may_round:
                raise InputError(
                    f"{self._place(record, at)} is {cells[at]}, which would be rounded; pass "
                    "--dtype float64 to accept that, or choose with --columns"
                )
        return numbers

    def _place(self, record: Record, at: int) -> str:
        return f"{self._name}: line {record.line}, column {self._layout.fields[at].name or at}"

    def _mend(self, record: Record, cell: str) -> str:
        if flags := [flag for flag, marks in _MARKS.items() if number_in(cell, *marks) is not None]:
            return f"pass {' or '.join(flags[:1] if flags[0] == '--decimal .' else flags[:2])}"
        leave_out = "leave the column out with --columns"
        if record.line == self._layout.first_line and record.has_number:
            is_named = any(field.name for field in self._layout.fields)
            leave_out += "" if is_named else ", or pass --header yes if this line names the columns"
        if record.has_number:
            return f"mend it, empty it and pass --missing drop, or {leave_out}"
        return f"{self._if_no_row(record, is_header=True)}; or {leave_out}"

    def _if_no_row(self, record: Record, is_header: bool = False) -> str:
        above = record.line - (self._layout.first_line or 1) < _NEAR_THE_TOP
        skip = f"--skip {record.line - is_header} if the table begins " + (
            "here" if is_header else "below it"
        )
        footer = "--skip-footer N if it is among N last lines that are no rows"
        return f"mend it, or pass {f'{skip}, or ' if above else ''}{footer}"
