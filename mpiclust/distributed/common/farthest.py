"""The rows farthest from their centers, over all ranks, without sorting or gathering the rest."""

import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mpiclust.arrays import Array
from mpiclust.comm.collectives import Comm
from mpiclust.data.rows import Block, Rows

_STRIDE = 29
"""Between the rows of a block's sample. A prime, so that periodic data is sampled evenly."""


class Farthest(NamedTuple):
    """Rows, farthest first and then by id."""

    surrogates: Array
    ids: Array
    weights: Array

    def at(self, which: Array | slice) -> Farthest:
        return Farthest(self.surrogates[which], self.ids[which], self.weights[which])

    def count_within(self, budget: float) -> int:
        """How many of the first rows weigh at most `budget` together."""
        return int(np.searchsorted(np.cumsum(self.weights), budget, "right"))


NO_ROWS = Farthest(np.empty(0), np.empty(0, np.int64), np.empty(0))


def farthest_rows(
    rows: Rows,
    surrogates: Array | Callable[[Block], Array],
    budget: float,
    comm: Comm,
    by_weight: bool = True,
) -> Farthest:
    """The farthest rows that fit in `budget`, and the next one if there is any.

    `surrogates` is a column, or gives a block's values in a pass over the data.
    The budget is a weight, or a count unless `by_weight`. Rows of weight 0 never take part.
    """
    pool = _Pool(budget)

    def offer(block: Block) -> None:
        values = surrogates(block) if callable(surrogates) else surrogates[block.span]
        floor, floor_id = pool.last_needed
        ties_win = block.first_id < floor_id
        ahead = values >= floor if ties_win else values > floor
        if block.weights is not None:
            ahead &= block.weights > 0
        elif budget < len(sample := values[::_STRIDE]) // 2:  # which rules out most of the others
            ahead &= values >= np.partition(sample, -int(budget) - 1)[-int(budget) - 1]
        at = np.flatnonzero(ahead)
        weights = block.weights[at] if by_weight and block.weights is not None else np.ones(len(at))
        pool.add(_narrowed(Farthest(values[at], at + block.first_id, weights), budget))

    rows.map(offer, is_pass=callable(surrogates))
    return comm.allreduce(merged(pool.parts, budget), lambda a, b: merged([a, b], budget))


def merged(parts: list[Farthest], budget: float) -> Farthest:
    union = _narrowed(Farthest(*map(np.concatenate, zip(NO_ROWS, *parts, strict=True))), budget)
    ordered = union.at(farthest_order(union.surrogates, union.ids))
    return ordered.at(slice(ordered.count_within(budget) + 1))


def farthest_order(surrogates: Array, ids: Array) -> Array:
    """Farthest first, and then by id. A stable sort is slow, so only ties get one."""
    order = np.argsort(-surrogates)
    values = surrogates[order]
    ranks = np.cumsum(values != np.roll(values, 1))
    tied = np.flatnonzero(np.bincount(ranks)[ranks] > 1)
    order[tied] = order[tied][np.lexsort((ids[order[tied]], ranks[tied]))]
    return order


def _narrowed(unordered: Farthest, budget: float) -> Farthest:
    """Drops, in linear time, most rows that cannot be needed."""
    values = unordered.surrogates
    count = int(min(budget / unordered.weights.mean(), len(values))) + 1 if len(values) else 1
    while 2 * count < len(values):
        keep = np.flatnonzero(values >= np.partition(values, -count)[-count])
        if unordered.weights[keep].sum() > budget * (1 + 1e-9):
            return unordered.at(keep)
        count *= 4
    return unordered


class _Pool:
    """Gathers rows from several threads, and tells them which rows are no longer worth offering."""

    def __init__(self, budget: float) -> None:
        self.parts: list[Farthest] = []
        self.last_needed = (-np.inf, 0)
        self._budget = budget
        self._weight = 0.0
        self._lock = threading.Lock()

    def add(self, part: Farthest) -> None:
        with self._lock:
            self.parts.append(part)
            self._weight += part.weights.sum()
            if self._weight > 2 * self._budget:
                best = merged(self.parts, self._budget)
                self.parts, self._weight = [best], self._budget
                if best.count_within(self._budget) < len(best.ids):
                    self.last_needed = best.surrogates[-1], best.ids[-1]
