"""The chosen columns and the weights of one file."""

import numpy as np

from mpiclust.arrays import Array, Matrix, dense
from mpiclust.data.formats.table import MANY_COLUMNS, Table, first_rounded, listed
from mpiclust.data.inputs.columns import Columns
from mpiclust.errors import InputError
from mpiclust.params.files import ReadParams
from mpiclust.progress import log


class Selection:
    def __init__(self, table: Table, params: ReadParams, weights: Table | None = None) -> None:
        """`weights` is the dataset that `params.weights` names, unless that is a column."""
        self.table, self.columns = table, Columns(table)
        if not table.fields:  # an empty file has every column that is asked for
            params, weights = ReadParams(), None
        if table.recipe and (params.columns is not None or params.dtype):
            raise InputError(f"{table.name} holds sketches; --columns and --dtype do not apply")
        column = params.weights if weights is None else None
        weight = None if column is None else self.columns.single(column)
        self.has_weight_column = weight is not None
        self._ranges = self.columns.chosen(params.columns, without=weight)
        self._params = params
        self.n_columns = sum(map(len, self._ranges))
        self.names = self.columns.names(self._ranges)
        fields = self.columns.fields(self._ranges)
        self.dtype = np.result_type(np.bool_, *{field.dtype for field in fields if field.dtype})
        self.is_whole = weight is None and len(fields) == 1 and self.n_columns == len(self.columns)
        if weight is not None:
            fields += self.columns.fields([range(weight, weight + 1)])
        table.select(fields)
        self.weights = None if weights is None else Selection(weights, ReadParams())
        if self.weights:
            shape = self.weights.table.n_rows, self.weights.n_columns
            if shape[0] != table.n_rows or (shape[0] and shape[1] != 1):
                raise InputError(
                    f"{table.n_rows} rows need as many weights, but {self.weights.table.name} has "
                    f"shape {shape}"
                )

    def announce_left_out(self) -> None:
        if self._params.columns is None and (names := self.columns.left_out()):
            log.warning("columns left out: %s (choose with --columns)", listed(names))

    def read(self, start: int, stop: int) -> tuple[list[Matrix], Array | None]:
        """The columns in parts, and the column of weights if there is one."""
        parts = self.table.read(start, stop)
        if not self.has_weight_column:
            return parts, None
        last = parts.pop()
        return [*parts, last[:, :-1]], dense(last[:, -1:])[:, 0]

    def copy_into(self, out: Array, parts: list[Array], start: int) -> None:
        at = 0
        if len(parts) >= MANY_COLUMNS and {(p.dtype, p.shape[1]) for p in parts} == {
            (out.dtype, 1)
        }:
            parts = [np.concatenate([part.T for part in parts]).T]
        for part in parts:
            with np.errstate(over="ignore"):  # infinity is refused later, with its place
                out[:, at : at + part.shape[1]] = part
            if not self._params.dtype and (place := first_rounded(part, out.dtype)):
                raise InputError(
                    f"{self.locate(start + place[0], at + place[1])} is {part[place]}, which would "
                    "be rounded beside the other columns; pass --dtype float64 to accept that, or "
                    "choose with --columns"
                )
            at += part.shape[1]

    def locate(self, row: int, column: int | None) -> str:
        if column is not None:
            for numbers in self._ranges:
                if column < len(numbers):
                    return f"{self.table.locate(row)}, column {self.columns.label(numbers[column])}"
                column -= len(numbers)
        return self.table.locate(row)
