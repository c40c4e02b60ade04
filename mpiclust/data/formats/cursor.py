"""Reading by row range from a format that decodes only forwards."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import pairwise

import numpy as np

from mpiclust.arrays import Array


def worked_ahead[Item, Answer](
    work: Callable[[Item], Answer], items: Iterable[Item], threads: int
) -> Iterator[Answer]:
    """`work` of each item, in order. The next few are under way while the caller uses one."""
    # No `with`: the collector may close this generator on any thread, where a join can deadlock.
    pool = ThreadPoolExecutor(threads)
    under_way: deque[Future[Answer]] = deque()
    for item in items:
        under_way.append(pool.submit(work, item))
        if len(under_way) > threads:
            yield under_way.popleft().result()
    yield from (answer.result() for answer in under_way)


def cut_at(cuts: Array, start: int, stop: int) -> Iterator[tuple[int, int]]:
    """The range in parts. Those that end with a batch are read without a copy."""
    inner = cuts[np.searchsorted(cuts, start, "right") : np.searchsorted(cuts, stop)]
    return pairwise([start, *np.unique(inner).tolist(), stop])


class Cursor:
    """Goes on from the last read where it can, so that ascending reads decode each row once."""

    def __init__(self, batches: Callable[[int], Iterator[list[Array]]], entries: Array) -> None:
        """`batches(i)` decodes from row `entries[i]` on. The last entry is the number of rows."""
        self._batches_from, self._entries = batches, entries
        self._lock = threading.Lock()
        self._rewind()

    def _rewind(self) -> None:
        self._batches: Iterator[list[Array]] = iter(())
        self._batch: list[Array] = []
        self._first = self._end = -1

    def read(self, start: int, stop: int) -> list[Array]:
        with self._lock:
            try:
                found = list(self._parts(start, stop))
            except BaseException:
                self._rewind()
                raise
            if stop == self._entries[-1]:
                self._rewind()  # closes the file
        return found[0] if len(found) == 1 else [*map(np.concatenate, zip(*found, strict=True))]

    def _parts(self, start: int, stop: int) -> Iterator[list[Array]]:
        entry = int(np.searchsorted(self._entries, start, "right")) - 1
        if start < self._first or self._entries[entry] > self._end:
            self._batches = self._batches_from(entry)
            self._first = self._end = int(self._entries[entry])
        while start < stop:
            while self._end <= start:
                self._batch = next(self._batches)
                self._first, self._end = self._end, self._end + len(self._batch[0])
            yield [part[start - self._first : stop - self._first] for part in self._batch]
            start = self._end
