"""Giving each rank its checked slice of a source."""

from collections.abc import Callable
from itertools import pairwise, starmap
from typing import Any

import numpy as np

from mpiclust import interrupts, progress
from mpiclust.arrays import Array, Matrix
from mpiclust.comm import resources
from mpiclust.comm.collectives import Comm
from mpiclust.data.checking import first_fault
from mpiclust.data.inputs.computed import ComputedSource
from mpiclust.data.inputs.in_memory import ArraySource
from mpiclust.data.rows import Block, Rows
from mpiclust.data.source import Source
from mpiclust.data.storage.disk_rows import DiskRows, Extent
from mpiclust.data.storage.scratch import Allowance
from mpiclust.data.storage.spill import Collector, SparseCollector, fits
from mpiclust.errors import InputError
from mpiclust.kernels.sums import add_totals
from mpiclust.metrics.base import Metric
from mpiclust.params.common import RunParams


def as_source(data: Any, weights: Any = None) -> Source:
    if not isinstance(data, Source):
        return ArraySource(data, weights)
    if weights is not None:
        raise InputError("name the weights of a file with mpiclust.open(..., weights=NAME)")
    return data


def load_rows(
    source: Source, metric: Metric, params: RunParams, comm: Comm, streaming: bool = False
) -> Rows:
    """Ranks share out a file, which stays on disk if it exceeds the budget or is `streaming`.

    An array is already the rank's own part.
    """
    threads = resources.threads_for(params.n_threads, comm)
    memory = resources.memory_for(params.memory, comm)
    with comm.clock.phase("read"):
        source.prepare(comm, threads, memory)
    metric.check_columns(source.n_columns)
    is_own = isinstance(source, ArraySource)
    if is_own:
        start, stop = 0, source.n_rows
    else:
        # A stream's summary depends on where slices end, so a resumed one keeps the old ends.
        count = comm.first_size if streaming else comm.size
        first, last = (-(-count * rank // comm.size) for rank in (comm.rank, comm.rank + 1))
        ends = [source.n_rows * share // count for share in range(first, last + 1)]
        start, stop = ends[0], ends[-1]
    counts, widths, types, weighted = zip(
        *comm.allgather((stop - start, source.n_columns, source.dtype, source.has_weights)),
        strict=True,
    )
    _check_shapes(source.name, counts, widths)

    check = _Check(source, metric, start, f"rank {comm.rank}, " if is_own and comm.size > 1 else "")
    allowance = Allowance(0 if streaming and not is_own else memory)
    numbers = sum(counts[: comm.rank]), sum(counts), sum(counts)
    rows = Rows(None, None, metric, *numbers, threads, memory, allowance)
    with comm.clock.phase("read"):
        if is_own:
            rows.shares = {comm.rank: range(rows.offset, rows.offset + stop)}
            rows.stored = source.read(start, stop).astype(np.result_type(*types), copy=False)
            rows.weights = source.read_weights(start, stop)
            if any(weighted) and rows.weights is None:
                rows.weights = np.ones(len(rows))
            rows.map(check.block, is_pass=False)
        else:
            rows.shares = dict(enumerate(starmap(range, pairwise(ends)), first))
            if source.has_weights or source.drops_rows:
                rows.weights = allowance.zeros((stop - start,), np.float64)
                rows.weights_mark_drops = not source.has_weights
            if isinstance(source, ComputedSource):
                made = source.as_rows(comm.clock)
                _read_directly(rows, source, made, range(start, stop), check, streaming)
            elif (parts := source.raw_parts()) is None:
                _read_in_pieces(rows, source, range(start, stop), check)
            else:
                whole = DiskRows([Extent(*part) for part in parts], source.n_columns, source.dtype)
                _read_directly(rows, source, whole, range(start, stop), check, streaming)
    if rows.weights is not None:
        rows.total_weight = add_totals(comm.allgather(rows.own_weight()))[0]
        if not rows.total_weight and not any(weighted):
            raise InputError(
                f"every row of {source.name} has a missing value; "
                "leave out the empty columns with --columns"
            )
        if not rows.total_weight:
            raise InputError("every weight is zero, so there is nothing to cluster")
    return rows


class _Check:
    """Refuses the bad values of a slice that begins at row `start` of the source."""

    def __init__(self, source: Source, metric: Metric, start: int, prefix: str) -> None:
        self._source, self._metric, self._start, self._prefix = source, metric, start, prefix
        self._good_rows = 0

    def __call__(self, at: int, stored: Matrix, weights: Array | None) -> None:
        if at + stored.shape[0] <= self._good_rows:
            return
        if fault := first_fault(stored, weights, self._metric):
            place = self._source.locate(self._start + at + fault.row, fault.column)
            raise InputError(f"{self._prefix}{place} {fault.reason}")
        if at <= self._good_rows:
            self._good_rows = at + stored.shape[0]

    def block(self, block: Block) -> None:
        self(block.span.start, block.stored, block.weights)


def _read_directly(
    rows: Rows, source: Source, whole: DiskRows, own: range, check: _Check, streaming: bool
) -> None:
    """Rows that lie in their files just as in memory need no library, and no scratch copy."""
    rows.stored = on_disk = whole.part(own.start, own.stop)
    if rows.weights is not None:
        for span in rows.spans():
            rows.weights[span] = source.read_weights(own.start + span.start, own.start + span.stop)
    if fits(len(own), source.bytes_per_row, rows.allowance):
        rows.stored = rows.allowance.zeros(on_disk.shape, on_disk.dtype)

        def read_and_check(block: Block) -> None:
            on_disk.read_into(block.stored, block.span.start)
            check.block(block)  # while the block is still in cache

        _sweep(rows, read_and_check)
    elif streaming and rows.weights is None:
        rows.first_read = check
    else:
        _sweep(rows, check.block)


def _sweep(rows: Rows, work: Callable[[Block], None]) -> None:
    with progress.task("reading", len(rows)) as advance:

        def work_and_report(block: Block) -> None:
            work(block)
            advance(len(block))

        rows.map(work_and_report, is_pass=False)


def _read_in_pieces(rows: Rows, source: Source, own: range, check: _Check) -> None:
    """Each row is decoded once, so later passes are quick even beyond the budget."""
    collector: Collector | SparseCollector
    if source.is_sparse:
        no_rows = source.read(0, 0)
        collector = SparseCollector(len(own), source.bytes_per_row, no_rows, rows.allowance)
    else:
        collector = Collector(len(own), source.n_columns, source.dtype, rows.allowance)
    with progress.task("reading", len(own)) as advance:
        for start, stop in source.pieces(own, rows.memory):
            interrupts.allow()
            piece, weights = source.read(start, stop), source.read_weights(start, stop)
            check(start - own.start, piece, weights)
            collector.append(piece)
            if rows.weights is not None:
                rows.weights[start - own.start : stop - own.start] = weights
            advance(stop - start)
    rows.stored = collector.finish()


def _check_shapes(name: str, counts: tuple[int, ...], widths: tuple[int, ...]) -> None:
    if len(set(widths)) > 1:
        raise InputError(f"the ranks bring different numbers of columns: {sorted(set(widths))}")
    shape = sum(counts), widths[0]
    if 0 in shape:
        what = "feature(s)" if shape[0] else "sample(s)"
        raise InputError(f"{name} has 0 {what} (shape={shape}) while a minimum of 1 is required.")
