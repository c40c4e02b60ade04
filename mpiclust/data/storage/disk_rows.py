"""Rows that stay in files. They answer `[slice]` and `[row numbers]` as an array would."""

import os
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from mpiclust.arrays import Array, Matrix
from mpiclust.data.storage.read_ahead import read_ahead
from mpiclust.data.storage.scratch import Descriptor
from mpiclust.errors import InputError

_OPEN_FILES = 32


class Extent(NamedTuple):
    """C-ordered rows that lie one after another in a file."""

    file: str | Descriptor
    offset: int
    n_rows: int


class DiskRows:
    def __init__(self, extents: Sequence[Extent], n_columns: int, dtype: np.dtype[Any]) -> None:
        self._extents = extents
        self._starts = [0, *accumulate(extent.n_rows for extent in extents)]
        self._row_bytes = n_columns * dtype.itemsize
        self._open = lru_cache(_OPEN_FILES)(_opened)
        self.shape, self.dtype = (self._starts[-1], n_columns), dtype

    def part(self, start: int, stop: int) -> DiskRows:
        return DiskRows([*self._covering(start, stop)], self.shape[1], self.dtype)

    def __getitem__(self, which: slice | Array) -> Array:
        if isinstance(which, slice):
            start, stop, _ = which.indices(self.shape[0])
            rows = np.empty((stop - start, self.shape[1]), self.dtype)
            self.read_into(rows, start)
            return rows
        return self._scattered(np.asarray(which, np.int64))

    def read_into(self, rows: Array, start: int) -> None:
        """Threads may call it together."""
        unfilled = rows.reshape(-1).view(np.uint8).data
        for file, offset, n_rows in self._covering(start, start + len(rows)):
            size = n_rows * self._row_bytes
            _fill(unfilled[:size], self._open(file), offset, file)
            unfilled = unfilled[size:]

    def expect(self, start: int, stop: int) -> None:
        """Has these rows fetched into the page cache while the caller computes."""
        for file, offset, n_rows in self._covering(start, min(stop, self.shape[0])):
            read_ahead(self._open(file), offset, n_rows * self._row_bytes)

    def _scattered(self, numbers: Array) -> Array:
        size, rows = self._row_bytes, np.empty((len(numbers), self.shape[1]), self.dtype)
        target = rows.reshape(-1).view(np.uint8).data
        homes = np.searchsorted(self._starts, numbers, "right") - 1
        for home in np.unique(homes):
            file, offset, _ = self._extents[home]
            opened, places = self._open(file), np.flatnonzero(homes == home)
            offsets = offset + (numbers[places] - self._starts[home]) * size
            for at, source in zip((places * size).tolist(), offsets.tolist(), strict=True):
                _fill(target[at : at + size], opened, source, file)
        return rows

    def _covering(self, start: int, stop: int) -> Iterator[Extent]:
        while start < stop:
            home = bisect_right(self._starts, start) - 1
            file, offset, _ = self._extents[home]
            n_rows = min(stop, self._starts[home + 1]) - start
            yield Extent(file, offset + (start - self._starts[home]) * self._row_bytes, n_rows)
            start += n_rows


class SparseDiskRows:
    """CSR rows. `values` and `indices` have one column, and `ends` is CSR's row pointer."""

    def __init__(self, values: DiskRows, indices: DiskRows, ends: DiskRows, n_columns: int) -> None:
        self._values, self._indices, self._ends = values, indices, ends
        self.shape, self.dtype = (ends.shape[0] - 1, n_columns), values.dtype
        self.nnz = int(np.ptp(ends[np.array([0, self.shape[0]])]))

    def part(self, start: int, stop: int) -> SparseDiskRows:
        ends = self._ends.part(start, stop + 1)
        return SparseDiskRows(self._values, self._indices, ends, self.shape[1])

    def __getitem__(self, which: slice | Array) -> Matrix:
        from scipy.sparse import csr_matrix

        if isinstance(which, slice):
            start, stop, _ = which.indices(self.shape[0])
            ends = self._ends[start : stop + 1].ravel()
            runs, ends = [slice(ends[0], ends[-1])], ends - ends[0]
        else:
            firsts, lasts = self._ends[which].ravel(), self._ends[np.add(which, 1)].ravel()
            runs = [slice(0), *map(slice, firsts, lasts, strict=True)]
            ends = np.cumsum([0, *(lasts - firsts)])
        values, indices = (
            np.concatenate([entries[run] for run in runs]).ravel()
            for entries in (self._values, self._indices)
        )
        return csr_matrix((values, indices, ends), (len(ends) - 1, self.shape[1]))

    def expect(self, start: int, stop: int) -> None:
        limits = self._ends[np.minimum([start, stop], self.shape[0])].ravel().tolist()
        self._values.expect(*limits)
        self._indices.expect(*limits)


def _opened(file: str | Descriptor) -> Descriptor:
    try:
        return Descriptor(os.open(file, os.O_RDONLY)) if isinstance(file, str) else file
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from error


def _fill(buffer: memoryview, opened: Descriptor, offset: int, name: object) -> None:
    while buffer:
        if not (count := os.preadv(opened.number, [buffer], offset)):
            raise InputError(f"{name} is truncated: it ends at byte {offset}, within its rows")
        buffer, offset = buffer[count:], offset + count
