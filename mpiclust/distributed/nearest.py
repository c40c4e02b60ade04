"""Each row's nearest center, as centers are added."""

import numpy as np

from mpiclust.arrays import Array, rows_at
from mpiclust.data.rows import Block, Rows
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import kernel

_HALF = 0.49
"""A little less, against rounding."""
_FEWEST_ROWS = 4096
_MOST_PICKED_OUT = 0.75
"""Beyond this share of a block, copying rows out costs more than searching them all."""


class Nearest:
    def __init__(
        self, rows: Rows, known: tuple[Array, Array] | None = None, n_centers: int = 0
    ) -> None:
        """`known` is the columns of labels and surrogates for the first `n_centers`."""
        self.rows, self.n_centers = rows, n_centers
        self.labels, self.surrogates = known or (rows.column(np.int32), rows.column(float, np.inf))
        self.batches: list[Array] = []
        """The centers of each `add`."""

    def add(self, centers: Array) -> "Nearest":
        """One pass, for any number of embedded centers."""
        metric, safe = self.rows.metric, self._safe_surrogates(centers)
        improve = metric.search(centers, first_label=self.n_centers)

        def update(block: Block) -> None:
            labels, surrogates = self.labels[block.span], self.surrogates[block.span]
            at = None if safe is None else _places_beyond(labels, surrogates, safe)
            if at is None or len(at) > _MOST_PICKED_OUT * len(block):
                improve(block.points, labels, surrogates)
            elif len(at):
                found = labels.take(at), surrogates.take(at)
                improve(metric.embed(rows_at(block.stored, at)), *found)
                labels[at], surrogates[at] = found

        self.rows.map(update)
        self.n_centers += len(centers)
        self.batches.append(centers)
        return self

    def _safe_surrogates(self, new: Array) -> Array | None:
        """For each old center: its rows keep it if they are under half way to any new one."""
        metric = self.rows.metric
        are_known = 0 < self.n_centers == sum(map(len, self.batches))
        pays = len(self.rows) > max(8 * self.n_centers, _FEWEST_ROWS)
        if not (metric.obeys_triangle and are_known and pays and len(new)):
            return None
        gaps = metric.nearest(np.concatenate(self.batches), new)[1]
        return metric.to_surrogate(_HALF * metric.to_distance(gaps))


@kernel
def _places_beyond(labels: Array, surrogates: Array, limits: Array) -> Array:
    places, count = np.empty(len(labels), np.int64), 0
    for i in range(len(labels)):
        places[np.uint64(count)] = i
        count += surrogates[i] > simd.item(limits, labels[i])
    return places[:count]
