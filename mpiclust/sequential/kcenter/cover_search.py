"""k-center by set-cover local search, with weights, outliers and fixed centers."""

import math
from typing import NamedTuple

import numpy as np

from mpiclust.arrays import Array
from mpiclust.coreset import Coreset
from mpiclust.kernels.kcenter import cover, pairs
from mpiclust.metrics.base import Metric
from mpiclust.threads import thread_map

MOST_POINTS = 2**15
"""Finding the close pairs takes quadratic time."""
_USUAL_PAIRS = 2**20
_TABLE_SIZE = 2**17


class Budget(NamedTuple):
    work: float
    """Entries of lists to look at: 600 million take about a second."""
    patience: float
    """Steps without success after which the search gives up."""


class CoverSearch:
    """Searches among points that may grow in number, for a radius below a limit that may fall.

    Radii are surrogates here. The close pairs are kept from one search to the next.
    """

    def __init__(self, metric: Metric, limit: float) -> None:
        self._metric = metric
        self._scale = 2.0 ** -max(math.frexp(limit)[1], -1000)  # into the range of float32
        self._lists, self._target = _empty_lists(np.empty(0, np.int64)), np.inf

    @property
    def n_pairs(self) -> int:
        return len(self._lists.members) // 2

    def prepare(self, points: Array, limit: float, threads: int) -> None:
        """Call it whenever there are more points or the limit is lower."""
        self._target, old = float(self._scaled(limit)), self._lists
        ends, values = self._new_pairs(points, len(old.starts), threads)
        sizes = np.zeros(len(points), np.int64)
        pairs.count_members(old, self._target, ends, sizes)
        self._lists = _empty_lists(sizes)
        pairs.merge(old, old.starts.copy(), ends, values, self._lists)

    def run(
        self,
        coreset: Coreset,
        start: Array,
        z: float,
        goal: float,
        ceilings: Array,
        budget: Budget,
        seed: int,
    ) -> tuple[float, Array]:
        """The best radius and the positions of its centers; infinity and `start` if none was found.

        `ceilings` are the surrogates to fixed centers. It ends at `goal`. Threads may share it.
        """
        best = start.astype(np.int64)
        reached = cover.shrink_cover(
            self._lists._replace(ends=self._lists.ends.copy()),
            cover.state_for(start, len(coreset)),
            coreset.weights,
            self._scaled(np.where(coreset.weights > 0, ceilings, 0.0)),
            float(z),
            self._target,
            float(self._scaled(goal)),
            int(budget.work),
            int(budget.patience),
            seed,
            best,
        )
        return reached / self._scale, best[np.sort(np.unique(best, return_index=True)[1])]

    def _scaled(self, surrogates: Array | float) -> Array:
        with np.errstate(over="ignore"):
            return np.multiply(surrogates, self._scale).astype(np.float32)

    def _new_pairs(self, points: Array, n_old: int, threads: int) -> tuple[Array, Array]:
        """Those with a new point, nearest first, and their values."""
        metric, estimates = self._metric, self._metric.estimates(points)
        limits = (1.001 + 2 * estimates.tolerance) * self._target / self._scale, self._scale
        step = max(_TABLE_SIZE // len(points), 16)

        def from_position(first: int) -> tuple[Array, Array]:
            table = estimates.to(points[first : first + step])
            ends, values = pairs.close_pairs(
                metric.compiled, points, first, table, *limits, self._target
            )
            return ends.copy(), values.copy()

        found = thread_map(from_position, range(n_old, len(points), step), threads)
        nothing = np.empty((0, 2), np.int32), np.empty(0, np.float32)
        ends, values = map(np.concatenate, zip(nothing, *found, strict=True))
        # Positive floats order as their bits do. This is several times as fast as a stable argsort.
        keys = np.abs(values).view(np.int32).astype(np.int64) << 32 | np.arange(len(values))
        order = np.sort(keys) & (2**32 - 1)
        return ends.take(order, axis=0), values.take(order)


def _empty_lists(sizes: Array) -> pairs.Lists:
    starts, total = np.cumsum(sizes) - sizes, sizes.sum()
    return pairs.Lists(
        starts, starts.copy(), np.empty(total, np.int32), np.empty(total, np.float32)
    )


def affordable_size(sample: Array, metric: Metric, limit: float) -> int:
    """How many points like these have the usual number of pairs closer than `limit`."""
    some = np.ascontiguousarray(sample[:: len(sample) // 512 + 1])
    share = (np.count_nonzero(metric.pairwise(some, some) < limit) - len(some) + 1) / len(some) ** 2
    return int(min(math.sqrt(2 * _USUAL_PAIRS / max(share, 1e-9)), MOST_POINTS))
