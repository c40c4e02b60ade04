"""Each row's nearest center, as centers are added."""

import numpy as np

from mpiclust.arrays import Array
from mpiclust.data.rows import Block, Rows
from mpiclust.metrics.pruning import comes_in_stages, search_after


class Nearest:
    def __init__(
        self, rows: Rows, known: tuple[Array, Array] | None = None, centers: Array | None = None
    ) -> None:
        """`known` is the columns of labels and surrogates. They mean nothing without `centers`."""
        self.rows, self.centers = rows, np.empty((0, 0)) if centers is None else centers
        self.labels, self.surrogates = known or (rows.column(np.int32), rows.column(np.float64))

    @property
    def n_centers(self) -> int:
        return len(self.centers)

    def add(self, centers: Array) -> Nearest:
        """One pass, for any number of embedded centers."""
        n_old = self.n_centers
        self.centers = np.concatenate([self.centers, centers]) if n_old else centers
        improve = search_after(self.rows.metric, self.centers, n_old, len(self.rows))

        def search(block: Block) -> None:
            surrogates = self.surrogates[block.span]
            if not n_old:  # here, to spare a column on disk a sweep of its own
                surrogates.fill(np.inf)
            improve(block.points, self.labels[block.span], surrogates)

        self.rows.map(search)
        return self


def labels_of(rows: Rows, centers: Array) -> Array:
    """One pass, for those who need no distances."""
    if comes_in_stages(centers):
        return Nearest(rows).add(centers).labels
    label, labels = rows.metric.labeller(centers), rows.column(np.int32)
    rows.map(lambda block: label(block.points, labels[block.span]))
    return labels
