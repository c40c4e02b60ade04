"""Rows that are a function of their ids. Beyond the budget they are made again, never stored."""

import threading
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np

from mpiclust.arrays import Array
from mpiclust.clock import Clock
from mpiclust.data.source import Source
from mpiclust.data.storage.disk_rows import DiskRows

Fill = Callable[[Array, int], None]
"""Writes consecutive rows into an array, given the first id. Threads may call it together."""


class ComputedSource(Source):
    def __init__(self, name: str, fill: Fill, shape: tuple[int, int], dtype: Any) -> None:
        self.name, self.fill, self.dtype = name, fill, np.dtype(dtype)
        self.n_rows, self.n_columns = shape

    def read(self, start: int, stop: int) -> Array:
        rows = np.empty((stop - start, self.n_columns), self.dtype)
        self.fill(rows, start)
        return rows

    def as_rows(self, clock: Clock) -> ComputedRows:
        """Making them counts as reading."""
        owner = threading.current_thread()

        def fill(rows: Array, start: int) -> None:
            # A clock serves one thread, whose share of the blocks stands for all.
            with clock.phase("read") if threading.current_thread() is owner else nullcontext():
                self.fill(rows, start)

        return ComputedRows(fill, 0, (self.n_rows, self.n_columns), self.dtype)


class ComputedRows(DiskRows):
    def __init__(self, fill: Fill, first: int, shape: tuple[int, int], dtype: Any) -> None:
        self._fill, self._first, self.shape, self.dtype = fill, first, shape, dtype

    def part(self, start: int, stop: int) -> ComputedRows:
        shape = stop - start, self.shape[1]
        return ComputedRows(self._fill, self._first + start, shape, self.dtype)

    def read_into(self, rows: Array, start: int) -> None:
        self._fill(rows, self._first + start)

    def expect(self, start: int, stop: int) -> None:
        """There is nothing to fetch."""

    def _scattered(self, numbers: Array) -> Array:
        rows = np.empty((len(numbers), self.shape[1]), self.dtype)
        for place, number in enumerate(numbers.tolist()):
            self.read_into(rows[place : place + 1], number)
        return rows
