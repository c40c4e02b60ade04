"""Each row's nearest center, as centers are added."""

import numpy as np

from mpiclust.arrays import Array
from mpiclust.data.rows import Rows
from mpiclust.metrics.pruning import search_after


class Nearest:
    def __init__(
        self, rows: Rows, known: tuple[Array, Array] | None = None, centers: Array | None = None
    ) -> None:
        """`known` is the columns of labels and surrogates, for these `centers` if there are any."""
        self.rows, self.centers = rows, np.empty((0, 0)) if centers is None else centers
        self.labels, self.surrogates = known or (rows.column(np.int32), rows.column(float, np.inf))

    @property
    def n_centers(self) -> int:
        return len(self.centers)

    def add(self, centers: Array) -> "Nearest":
        """One pass, for any number of embedded centers."""
        n_old = self.n_centers
        self.centers = np.concatenate([self.centers, centers]) if n_old else centers
        improve = search_after(self.rows.metric, self.centers, n_old, len(self.rows))
        self.rows.map(lambda b: improve(b.points, self.labels[b.span], self.surrogates[b.span]))
        return self
