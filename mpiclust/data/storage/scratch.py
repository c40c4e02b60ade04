"""Room for what a rank holds for each row: memory while its budget lasts, then scratch files."""

import mmap
import os
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from typing import Any

import numpy as np

from mpiclust import interrupts
from mpiclust.arrays import Array
from mpiclust.errors import ExpectedError

_HELD_SHARE = 0.75
"""The rest of a budget is for blocks on their way through."""
_RESIDENT_BYTES = 2**23
"""A column on disk gives its pages back once it has handed out this much."""
_FAULT_BYTES = 2**21
"""Touching one byte of a mapped file can bring in this many around it."""
_STRAY_BYTES = 2**28
"""A slow thread may touch its block after it was dropped, so a drop reaches this much farther."""
_SMALLEST_SPILL = 2**20


class Allowance:
    """The bytes of a rank's budget that rows and columns have not taken."""

    def __init__(self, budget: float) -> None:
        self.left = _HELD_SHARE * budget

    def zeros(self, shape: tuple[int, ...], dtype: Any) -> Array:
        size = prod(shape) * np.dtype(dtype).itemsize
        if size > max(self.left, _SMALLEST_SPILL):
            return SpilledColumn(shape, dtype)
        return self.charged(np.zeros(shape, dtype), size)

    def charged(self, holder: Any, size: float) -> Any:
        """`holder`, which counts for `size` bytes as long as it lives."""
        self._credit(-size)
        weakref.finalize(holder, self._credit, size)
        return holder

    def _credit(self, size: float) -> None:
        self.left += size


class Descriptor:
    """An open file, which closes when nothing refers to it."""

    def __init__(self, number: int) -> None:
        self.number = number
        weakref.finalize(self, os.close, number)


def scratch_file() -> Descriptor:
    """It has no name, so that even a killed rank leaves nothing behind."""
    with _scratch_errors(), tempfile.TemporaryFile() as file:
        return Descriptor(os.dup(file.fileno()))


def append(file: Descriptor, data: memoryview) -> None:
    with _scratch_errors():
        while data:
            data = data[os.write(file.number, data) :]


@contextmanager
def _scratch_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ExpectedError(
            f"cannot keep the rows that exceed --memory in {tempfile.gettempdir()}: "
            f"{error.strerror}; set TMPDIR to a folder with more room"
        ) from error


class SpilledColumn(np.ndarray):
    """Zeros in a mapped scratch file. Indexing gives plain arrays, and bounds what is resident."""

    _pages: _Pages | None = None

    def __new__(cls, shape: tuple[int, ...], dtype: Any) -> SpilledColumn:
        size, file = prod(shape) * np.dtype(dtype).itemsize, scratch_file()
        # Writing reserves the blocks, so a full disk shows here and not at some later store. It
        # also makes the kernel cache the file in large pieces, which are 10x cheaper to map again.
        zeros = memoryview(bytes(_FAULT_BYTES))
        for at in range(0, size, len(zeros)):
            interrupts.allow()
            append(file, zeros[: size - at])
        with _scratch_errors():
            mapping = mmap.mmap(file.number, size)
        column = super().__new__(cls, shape, dtype, mapping)
        column._pages = _Pages(mapping, column.strides[0])
        return column

    def __getitem__(self, which: Any) -> Any:
        plain = self.view(np.ndarray)
        rows = which[0] if isinstance(which, tuple) and which else which
        if self._pages is not None and isinstance(rows, slice):
            self._pages.use(*rows.indices(len(self))[:2])
        elif self._pages is not None and _lists_rows(which):
            return self._pages.gather(plain, which)
        return plain[which]

    def __setitem__(self, which: Any, values: Any) -> None:
        self.view(np.ndarray)[which] = values
        if self._pages is not None:
            self._pages.use(
                *(which if isinstance(which, slice) else slice(None)).indices(len(self))[:2]
            )

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array.view(np.ndarray)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.view(np.ndarray).__reduce_ex__(protocol)


def _lists_rows(which: Any) -> bool:
    return isinstance(which, np.ndarray) and which.ndim == 1 and which.dtype.kind in "iu"


class _Pages:
    """Dropping pages loses nothing, even under another thread: they come back when touched."""

    def __init__(self, mapping: mmap.mmap, row_bytes: int) -> None:
        self._mapping, self._row_bytes = mapping, row_bytes
        self._low, self._high = len(mapping), 0
        self._lock = threading.Lock()

    def use(self, start: int, stop: int) -> None:
        low, high = start * self._row_bytes, stop * self._row_bytes
        with self._lock:
            if max(high, self._high) - min(low, self._low) > _RESIDENT_BYTES:
                self._drop()
            self._low, self._high = min(low, self._low), max(high, self._high)

    def gather(self, column: Array, rows: Array) -> Array:
        """Scattered rows, read in the order of the file."""
        found = np.empty((len(rows), *column.shape[1:]), column.dtype)
        places = np.where(rows < 0, rows + len(column), rows)
        order = np.argsort(places)
        regions = places[order].astype(np.int64) * self._row_bytes // _FAULT_BYTES
        for near in np.split(order, np.flatnonzero(np.diff(regions)) + 1) if len(rows) else ():
            self.use(int(places[near[0]]), int(places[near[-1]]) + 1)
            found[near] = column[rows[near]]
        return found

    def _drop(self) -> None:
        low = max(self._low - _STRAY_BYTES, 0) // mmap.PAGESIZE * mmap.PAGESIZE
        if self._low < self._high:
            self._mapping.madvise(mmap.MADV_DONTNEED, low, self._high - low + _STRAY_BYTES)
        self._low, self._high = len(self._mapping), 0
