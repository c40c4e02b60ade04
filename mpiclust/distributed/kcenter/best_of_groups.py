"""The row of highest value in each of some groups, over all ranks."""

import threading

import numpy as np

from mpiclust.arrays import Array
from mpiclust.comm.collectives import Comm
from mpiclust.data.rows import Block
from mpiclust.kernels.compiler import kernel

_NO_ID = np.iinfo(np.int64).max


class BestOfGroups:
    """Ties go to the lowest id. Threads may share it."""

    def __init__(self, n_groups: int) -> None:
        self._values, self._ids = np.full(n_groups, -np.inf), np.full(n_groups, _NO_ID)
        self._lock = threading.Lock()

    def offer(self, block: Block, places: Array, groups: Array, values: Array) -> None:
        """The block's rows at these places. Those without weight do not count."""
        if block.weights is not None:
            heavy = block.weights[places] > 0
            places, groups, values = places[heavy], groups[heavy], values[heavy]
        with self._lock:
            _keep_best(self._values, self._ids, groups, values, places + block.first_id)

    def merged(self, comm: Comm) -> tuple[Array, Array]:
        """Each group's value and id, over all ranks."""

        def merge(a: tuple[Array, Array], b: tuple[Array, Array]) -> tuple[Array, Array]:
            _keep_best(*a, np.arange(len(b[0]), dtype=np.int32), *b)
            return a

        return comm.allreduce((self._values, self._ids), merge)

    def ids(self, comm: Comm) -> Array:
        ids = self.merged(comm)[1]
        return ids[ids != _NO_ID]


@kernel
def _keep_best(best: Array, best_ids: Array, groups: Array, values: Array, ids: Array) -> None:
    for i in range(len(groups)):
        group = groups[i]
        if values[i] > best[group] or (values[i] == best[group] and ids[i] < best_ids[group]):
            best[group], best_ids[group] = values[i], ids[i]
