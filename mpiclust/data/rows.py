"""This rank's slice of the input, as algorithms see it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from mpiclust import interrupts
from mpiclust.arrays import Array, Matrix, dense, row_range
from mpiclust.coreset import Coreset
from mpiclust.data.storage.disk_rows import DiskRows, SparseDiskRows
from mpiclust.data.storage.scratch import Allowance
from mpiclust.kernels.sums import Total, add_totals, total_of
from mpiclust.metrics.base import Metric
from mpiclust.threads import thread_map

_BLOCK_BYTES = 2**22
"""Long enough to hide Python's cost, short enough to stay in cache."""
_FEWEST_BYTES = 2**16
_LONGEST_BLOCK = 2**17
_FEWEST_SHARED = 2**18
"""Values in a block that is worth waking a thread for."""
ROW_MULTIPLE = 256
"""Blocks start at a multiple of this within the slice."""


@dataclass
class Block:
    """Consecutive rows. No answer may depend on where blocks begin and end."""

    span: slice
    """Its place in the rank's slice, and so in any `Rows.column`."""
    _rows: Rows

    def __len__(self) -> int:
        return self.span.stop - self.span.start

    @property
    def first_id(self) -> int:
        return self._rows.offset + self.span.start

    @property
    def weights(self) -> Array | None:
        return None if self._rows.weights is None else self._rows.weights[self.span]

    @property
    def kernel_weights(self) -> Array:
        """As kernels take them: empty if all are 1."""
        return np.empty(0) if self.weights is None else self.weights

    def weighted(self, values: Array) -> Array:
        return values if self.weights is None else values * self.weights

    @cached_property
    def stored(self) -> Matrix:
        rows = self._rows
        if rows.is_on_disk:
            ahead = rows.threads * len(self)
            rows.stored.expect(self.span.start + ahead, self.span.stop + ahead)
        stored = row_range(rows.stored, self.span)
        if rows.first_read is not None:
            rows.first_read(self.span.start, stored, self.weights)
        return stored

    @cached_property
    def points(self) -> Matrix:
        """Embedded by the metric, and read only if asked for."""
        return self._rows.metric.embed(self.stored)


@dataclass
class Rows:
    stored: Matrix
    """In the input's own type and units. On disk, it offers only `shape`, `dtype` and indexing."""
    weights: Array | None
    """float64. A row of weight 0 gets a label but is never a center and adds no cost."""
    metric: Metric
    offset: int
    """The global id of the first row."""
    n_total: int
    total_weight: float
    """Like `n_total`, of all ranks."""
    threads: int = 1
    memory: int = 2**32
    """The rank's budget in bytes."""
    allowance: Allowance = field(default_factory=lambda: Allowance(2**32))
    """What is left of the budget."""
    first_read: Callable[[int, Matrix, Array | None], None] | None = None
    """Refuses the bad values of a stream, given a block's place in the slice, rows and weights."""
    weights_mark_drops: bool = False
    """Whether the user gave no weights, and they only take out rows with a missing value."""
    shares: dict[int, range] = field(default_factory=dict, init=False)
    """The global ids that this rank holds, by the rank that held them when the run began.

    That is its own slice, except in a stream that resumes on another number of ranks.
    """
    passes: int = field(default=0, init=False)

    @classmethod
    def of(cls, coreset: Coreset, metric: Metric, threads: int = 1) -> Rows:
        """A coreset as rows numbered from 0, so that any algorithm can run on it with `Comm()`."""
        points, weights, total = coreset.points, coreset.weights, float(coreset.weights.sum())
        return cls(points, weights, metric.of_points(), 0, len(coreset), total, threads)

    def __len__(self) -> int:
        return self.stored.shape[0]

    @property
    def n_columns(self) -> int:
        return self.stored.shape[1]

    @property
    def is_on_disk(self) -> bool:
        return isinstance(self.stored, DiskRows | SparseDiskRows)

    def part(self, start: int, stop: int) -> Rows:
        """A stretch of the slice as rows of their own, numbered from 0, for a single rank."""
        stored = self.stored.part(start, stop) if self.is_on_disk else self.stored[start:stop]
        size = stop - start
        part = replace(self, stored=stored, offset=0, n_total=size, total_weight=size)
        if (check := self.first_read) is not None:
            part.first_read = lambda row, stored, weights: check(start + row, stored, weights)
        if (whole := self.weights) is not None:
            part.weights = weights = part.column(np.float64)
            for span in part.spans():
                weights[span] = whole[start + span.start : start + span.stop]
            part.total_weight = part.own_weight()[0]
        return part

    def own_weight(self) -> Total:
        if (weights := self.weights) is None:
            return float(len(self)), 0.0
        return add_totals(self.map(lambda block: total_of(weights[block.span]), is_pass=False))

    def blocks(self, start: int = 0) -> Iterator[Block]:
        """One pass from row `start` of the slice, in order and on the caller's thread."""
        self.passes += 1
        for span in self.spans():
            if span.stop > start:
                interrupts.allow()
                yield Block(slice(max(span.start, start), span.stop), self)

    def map[Answer](self, work: Callable[[Block], Answer], is_pass: bool = True) -> list[Answer]:
        """`work` of each block, in order, on the rank's threads.

        Work that touches only columns is no pass over the data, and says so with `is_pass`.
        """
        self.passes += is_pass

        def work_on(span: slice) -> Answer:
            interrupts.allow()
            return work(Block(span, self))

        return thread_map(work_on, self.spans(), self.threads)

    def spans(self) -> list[slice]:
        per_row = getattr(self.stored, "nnz", len(self) * self.n_columns) / max(len(self), 1)
        block_bytes = min(_BLOCK_BYTES, max(self.memory / (5 * self.threads), _FEWEST_BYTES))
        longest = min(block_bytes / (4 * per_row + 4), _LONGEST_BLOCK)
        if self.threads > 1:
            longest = min(
                longest, max(len(self) / (2 * self.threads), _FEWEST_SHARED / (per_row + 8))
            )
        length = (int(longest) // ROW_MULTIPLE + 1) * ROW_MULTIPLE
        return [slice(at, min(at + length, len(self))) for at in range(0, len(self), length)]

    def column(self, dtype: Any, fill: float = 0, width: int | None = None) -> Array:
        """A value (or `width` values) for each row. Sweep it only inside `map`, block by block."""
        shape = (len(self),) if width is None else (len(self), width)
        values = self.allowance.zeros(shape, dtype)
        if fill:
            self.map(lambda block: values[block.span].fill(fill), is_pass=False)
        return values

    def owns(self, ids: Array) -> Array:
        return (ids >= self.offset) & (ids < self.offset + len(self))

    def stored_at(self, ids: Array) -> Array:
        """Rows of this rank, by global id, dense and in the input's units."""
        return dense(self.stored[ids - self.offset])

    def take(self, ids: Array) -> Coreset:
        """Rows of this rank, by global id, with their own weights."""
        weights = np.ones(len(ids)) if self.weights is None else self.weights[ids - self.offset]
        return Coreset(self.metric.embed(self.stored_at(ids)), weights, np.asarray(ids, np.int64))
