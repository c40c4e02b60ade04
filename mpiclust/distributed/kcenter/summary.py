"""The rows that stand for all others in the search. They do not depend on the ranks."""

import numpy as np

from mpiclust.arrays import Array
from mpiclust.coreset import Coreset
from mpiclust.data.rows import Block
from mpiclust.distributed.common.farthest import farthest_rows
from mpiclust.distributed.common.fetching import fetch_to_root
from mpiclust.distributed.common.nearest import Nearest
from mpiclust.distributed.kcenter.best_of_groups import BestOfGroups
from mpiclust.distributed.kcenter.spreading import spread_rows
from mpiclust.distributed.kcenter.task import Task
from mpiclust.distributed.kcenter.weighing import as_coreset
from mpiclust.sequential.kcenter.gonzalez import farthest_first
from mpiclust.sequential.objective import surrogates_to

_MOST_EXTRA_PASSES = 12


class Summary:
    """Some rows, on all ranks. With outliers, each has the weight of the rows nearest to it."""

    def __init__(self, task: Task, ids: Array) -> None:
        self._task, self.coreset = task, task.fetch(ids)
        self._cells = None
        if task.z and not self.is_everything:
            self._cells = Nearest(task.rows).add(self.coreset.points)
            self.coreset = as_coreset(self._cells, self.coreset, task.comm)

    @classmethod
    def around(cls, task: Task, ids: Array, limit: float | None) -> Summary:
        """These rows, and others that are spread over the input. `limit` is a radius to beat."""
        chosen = spread_rows(task, ids, limit)
        summary = cls(task, np.concatenate([ids, np.setdiff1d(chosen, ids)]))
        if task.z:
            summary._reach_far_rows()
        return summary

    @property
    def is_everything(self) -> bool:
        return len(self.coreset) == self._task.rows.n_total

    def positions(self, ids: Array) -> Array:
        order = np.argsort(self.coreset.ids)
        return order[np.searchsorted(self.coreset.ids, ids, sorter=order)]

    def add(self, more: Coreset) -> None:
        more = more[~np.isin(more.ids, self.coreset.ids)]
        if len(more):
            self.coreset = Coreset.union([self.coreset, more])
            if self._cells is not None:
                cells = self._cells.add(more.points)
                self.coreset = as_coreset(cells, self.coreset, self._task.comm)

    def cell_radii(self) -> Array:
        """With outliers: the distance from each point to the farthest row that it stands for."""
        if self._cells is None:
            return np.zeros(len(self.coreset))
        surrogates = self._farthest_in(self._cells).merged(self._task.comm)[0]
        return self._task.metric.to_distance(np.maximum(surrogates, 0))

    def _farthest_in(self, cells: Nearest) -> BestOfGroups:
        best = BestOfGroups(len(self.coreset))

        def offer(block: Block) -> None:
            everyone = np.arange(len(block))
            best.offer(block, everyone, cells.labels[block.span], cells.surrogates[block.span])

        self._task.rows.map(offer, is_pass=False)
        return best

    def _reach_far_rows(self) -> None:
        """Adds what the sample missed, until the coreset's radius is at most twice the optimum.

        That is so once k + z + 1 of its points lie at least that radius apart.
        """
        task, cells = self._task, self._cells
        count = task.k + task.most_outlier_rows + 1
        most = min(count + 64, 2048)
        for _ in range(_MOST_EXTRA_PASSES if count > most else count):
            if cells is None or not self.coreset.radius or self._is_fine_enough(count):
                return
            self._add_farthest(cells, most // 4 if count > most else most)
            if count > most and len(self.coreset) > 2 * most:
                return

    def _is_fine_enough(self, count: int) -> bool:
        metric, coreset = self._task.metric, self.coreset

        def judge() -> bool:
            gaps = farthest_first(coreset.points, metric, count)[1]
            return len(gaps) == count and coreset.radius <= metric.to_distance(gaps[-1])

        return count <= len(coreset) and self._task.comm.on_root(judge)

    def _add_farthest(self, cells: Nearest, most: int) -> None:
        task, best = self._task, self._farthest_in(cells)
        top = farthest_rows(task.rows, cells.surrogates, 2 * most, task.comm, by_weight=False)
        far = fetch_to_root(task.rows, np.union1d(best.ids(task.comm), top.ids), task.comm)

        def choose() -> Coreset:
            surrogates = surrogates_to(far.points, task.metric, self.coreset.points)
            return far[farthest_first(far.points, task.metric, most, surrogates)[0]]

        self.add(task.comm.on_root(choose))
