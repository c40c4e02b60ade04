"""Choosing the rows that a summary starts with: some at random, and the rest farthest first."""

import numpy as np

from mpiclust.arrays import Array
from mpiclust.comm.collectives import Comm
from mpiclust.coreset import Coreset
from mpiclust.data.rows import Rows
from mpiclust.distributed.common.fetching import fetch_to_root
from mpiclust.distributed.common.sampling import draw_by_weight
from mpiclust.distributed.common.traversal import Traversal
from mpiclust.distributed.kcenter.task import Task
from mpiclust.sequential.kcenter.cover_search import MOST_POINTS, affordable_size
from mpiclust.sequential.kcenter.gonzalez import farthest_first

_MOST_SAMPLED_VALUES = 2**20
_FEW_CENTERS, _NARROW = 100, 4
"""With more centers, a sample misses too many lone rows. Narrow rows can all be traversed."""


def spread_rows(task: Task, given: Array, limit: float | None) -> Array:
    """Ids to go with those `given`. `limit` is the surrogate of a radius to beat."""
    rows, comm = task.rows, task.comm
    most = max(_MOST_SAMPLED_VALUES // rows.n_columns, 4096, 4 * task.k)
    if is_whole := rows.n_total <= min(most, MOST_POINTS):
        drawn = np.arange(rows.n_total)
    else:
        drawn = draw_by_weight(rows, min(most, max(MOST_POINTS, 6 * task.k)), task.rng, comm)
    sample, rng = fetch_to_root(rows, drawn, comm), task.root_rng()
    sample = sample[sample.weights > 0]
    first, n_far = comm.on_root(lambda: _beginning(task, sample, is_whole, limit, rng))
    if not n_far:
        return first.ids
    known = np.concatenate([task.fetch(given).points, first.points])

    def far_rows(among: Rows, comm: Comm) -> Array:
        return Traversal(among, comm, centers=known).extend(n_far).ids

    if task.k > _FEW_CENTERS and rows.n_columns <= _NARROW:
        return np.append(first.ids, far_rows(rows, comm))
    among = Rows.of(sample, task.metric, rows.threads)
    return np.append(first.ids, comm.on_root(lambda: sample.ids[far_rows(among, Comm())]))


def _beginning(
    task: Task, sample: Coreset, is_whole: bool, limit: float | None, rng: np.random.Generator
) -> tuple[Coreset, int]:
    """Rows of the sample, and how many far ones should join them."""
    if limit is None:
        limit = 0.6 * farthest_first(sample.points, task.metric, task.k + 1)[1][-1]
    size = min(affordable_size(sample.points, task.metric, limit), task.most_points)
    if is_whole and len(sample) <= max(1.5 * size, 1024):
        return sample, 0
    size = min(size, 24 * task.k + 512 + int(2 * task.usual_outlier_rows))
    # Where rows are wide, far ones lie on the rim, and only random rows make centers.
    random = sample[rng.choice(len(sample), min(size // 8, len(sample)), replace=False)]
    # Twins would tie for every row near them, and ties are slow to settle.
    random = random[task.metric.are_first(random.points)]
    return random, size - len(random)
