"""Files, in order, as one table."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from mpiclust.arrays import Array, Matrix
from mpiclust.comm.collectives import Comm
from mpiclust.data.formats.table import Uncounted, listed
from mpiclust.data.inputs.missing import drop_incomplete
from mpiclust.data.inputs.selection import Selection
from mpiclust.data.source import RawPart, Source, sparse_bytes
from mpiclust.errors import InputError
from mpiclust.params.files import ReadParams

_USUAL_MEMORY = 2**32


class FileSource(Source):
    def __init__(
        self,
        name: str,
        files: Sequence[Selection],
        params: ReadParams,
        reopen: Callable[[ReadParams], Source] | None = None,
    ) -> None:
        self.name, self._params, self._reopen = name, params, reopen
        self._files = [file for file in files if not file.table.is_empty]
        first = (self._files or files)[0]
        for file in self._files:
            if file.table.recipe != first.table.recipe:
                one, other = (
                    f"{each.table.name} ({each.table.recipe or 'no sketches'})"
                    for each in (first, file)
                )
                raise InputError(
                    f"{one} and {other} cannot be compared; sketch them with the same settings"
                )
            if file.n_columns != first.n_columns:
                one, other = (
                    f"{each.table.name} has {each.n_columns}"
                    + (f" ({listed(each.names)})" if each.names else "")
                    for each in (first, file)
                )
                raise InputError(f"the inputs differ in their columns: {one}, but {other}")
        self.n_columns, self.column_names = first.n_columns, first.names
        types = {file.dtype for file in (first, *self._files)}
        self.dtype = np.dtype(params.dtype or np.result_type(*types))
        self.default_metric, self.recipe = first.table.default_metric, first.table.recipe
        self.is_sparse = any(file.table.stored_values is not None for file in self._files)
        self.has_weights = params.weights is not None
        self.drops_rows = params.missing == "drop"
        self._weights_come_with_rows = self.drops_rows or any(f.has_weight_column for f in files)
        self._uncounted = [f.table for f in self._files if isinstance(f.table, Uncounted)]
        self._last_read = threading.local()

    def prepare(self, comm: Comm, threads: int, memory: int = 0) -> None:
        for table in self._uncounted:
            table.threads = threads
        self._count_rows(comm, memory)

    def _count_rows(self, comm: Comm, memory: int) -> None:
        if tables := self._uncounted:
            own = tables[comm.rank :: comm.size]
            room = memory // 4 // len(tables) if comm.size == 1 else 0
            indexes = comm.allgather([table.count_rows(room) for table in own])
            for at, table in enumerate(tables):
                table.adopt(indexes[at % comm.size][at // comm.size])

    @cached_property
    def _starts(self) -> Array:
        self._count_rows(Comm(), _USUAL_MEMORY)  # unless `prepare` has
        return np.cumsum([0, *(file.table.n_rows for file in self._files)])

    @cached_property
    def n_rows(self) -> int:  # type: ignore[override]
        return int(self._starts[-1])

    @property
    def bytes_per_row(self) -> float:
        if not self.is_sparse:
            return super().bytes_per_row
        counts = [(file.table.stored_values, file.table.n_rows) for file in self._files]
        n_values = sum(n * self.n_columns if held is None else held for held, n in counts)
        return sparse_bytes(n_values, self.dtype) / self.n_rows

    def chunk_start(self, row: int) -> int:
        if row >= self.n_rows:
            return row
        ((file, own_row, _, _),) = self._overlaps(row, row + 1)
        return row - own_row % file.table.chunk_rows

    def matched_to(self, names: list[str]) -> Source:
        has_them = all(file.columns.has(name) for file in self._files for name in names)
        if (
            self._reopen
            and has_them
            and self._params.columns is None
            and names != self.column_names
        ):
            return self._reopen(replace(self._params, columns=names))
        return self

    def raw_parts(self) -> list[RawPart] | None:
        parts = []
        for file in self._files:
            place = file.is_whole and file.dtype == self.dtype and file.table.raw_place()
            if not place or self.drops_rows:
                return None
            parts.append(RawPart(*place, file.table.n_rows))
        return parts

    def read(self, start: int, stop: int) -> Matrix:
        weights = self._weight_datasets(start, stop)
        rows = (self._read_sparse if self.is_sparse else self._read_dense)(start, stop, weights)
        if self.drops_rows:
            weights = drop_incomplete(rows, weights)
        self._last_read.weights = {(start, stop): weights}
        return rows

    def read_weights(self, start: int, stop: int) -> Array | None:
        if (start, stop) not in getattr(self._last_read, "weights", ()):
            if not self._weights_come_with_rows:
                return self._weight_datasets(start, stop)
            self.read(start, stop)
        return self._last_read.weights.pop((start, stop))

    def locate(self, row: int, column: int | None = None) -> str:
        ((file, own_row, _, _),) = self._overlaps(row, row + 1)
        return file.locate(own_row, column)

    def _overlaps(self, start: int, stop: int) -> Iterator[tuple[Selection, int, int, int]]:
        """Each file with rows in the range, their own range, and the shift into the answer."""
        index = int(np.searchsorted(self._starts, start, "right")) - 1
        while (first := int(self._starts[index])) < stop and start < stop:
            end = min(stop, int(self._starts[index + 1]))
            yield self._files[index], max(start - first, 0), end - first, first - start
            index += 1

    def _weight_datasets(self, start: int, stop: int) -> Array | None:
        """With room left for the weights that come in a column."""
        if not self.has_weights:
            return None
        weights = np.empty(stop - start)
        for file, first, end, shift in self._overlaps(start, stop):
            if file.weights:
                for low, high in file.weights.table.steps(first, end):
                    weights[shift + low : shift + high] = file.weights.read(low, high)[0][0][:, 0]
        return weights

    def _read_dense(self, start: int, stop: int, weights: Array | None) -> Array:
        rows = np.empty((stop - start, self.n_columns), self.dtype)
        for file, first, end, shift in self._overlaps(start, stop):
            as_stored = file.is_whole and file.dtype == self.dtype
            if as_stored and file.table.read_into(rows[shift + first : shift + end], first):
                continue
            for low, high in file.table.steps(first, end):
                parts, own_weights = file.read(low, high)
                file.copy_into(rows[shift + low : shift + high], parts, low)
                if weights is not None and own_weights is not None:
                    weights[shift + low : shift + high] = own_weights
        return rows

    def _read_sparse(self, start: int, stop: int, weights: Array | None) -> Matrix:
        from scipy import sparse

        blocks = []
        for file, first, end, shift in self._overlaps(start, stop):
            parts, own_weights = file.read(first, end)
            parts = [sparse.csr_array(part, dtype=self.dtype) for part in parts]
            blocks.append(parts[0] if len(parts) == 1 else sparse.hstack(parts, "csr"))
            if weights is not None and own_weights is not None:
                weights[shift + first : shift + end] = own_weights
        if not blocks:
            return sparse.csr_array((0, self.n_columns), dtype=self.dtype)
        rows = blocks[0] if len(blocks) == 1 else sparse.vstack(blocks, "csr")
        rows.sum_duplicates()
        return rows
