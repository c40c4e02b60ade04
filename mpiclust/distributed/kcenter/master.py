"""The master step of the published methods: its limits, and the bound that goes with it."""

from collections.abc import Callable

import numpy as np

from mpiclust.arrays import Array
from mpiclust.comm.collectives import Comm
from mpiclust.comm.resources import require_memory
from mpiclust.coreset import Coreset
from mpiclust.data.rows import Rows
from mpiclust.distributed.common.traversal import Traversal
from mpiclust.distributed.kcenter.bounds import packing_bound
from mpiclust.distributed.kcenter.task import Task
from mpiclust.errors import InputError
from mpiclust.result import Solution

MOST_FOR_QUADRATIC = 250_000


def check_master_step(
    task: Task, size: int, is_quadratic: bool, mend: Callable[[int], str]
) -> None:
    """Refuses `size` points that the root could not solve. `mend` takes a size that it could."""
    each = 3 * (task.rows.n_columns * max(task.rows.stored.dtype.itemsize, 4) + 24)
    what = f"the master step on {size:,} points"
    if is_quadratic and size > MOST_FOR_QUADRATIC:
        raise InputError(
            f"{what} takes quadratic time, and its limit is {MOST_FOR_QUADRATIC:,}; "
            f"{mend(MOST_FOR_QUADRATIC)}"
        )
    if task.comm.is_root:
        require_memory(size * each, what, lambda room: mend(room // each), task.rows.memory)


def farthest_first_on(task: Task, points: Coreset) -> tuple[Array, float]:
    """The ids of k picks, and a lower bound."""
    ones = Coreset(points.points, np.ones(len(points)), points.ids)
    traversal = Traversal(Rows.of(ones, task.metric, task.rows.threads), Comm()).extend(task.k)
    return points.ids[traversal.ids], 0.0 if task.z else traversal.radius() / 2


def certified(
    task: Task, points: Coreset, master_step: Callable[[], tuple[Array, float]]
) -> Solution:
    """Runs the step, which gives ids and a bound, on the root, where `points` are."""
    ids, bound, size = task.comm.on_root(lambda: (*master_step(), len(points)))
    bound = packing_bound(task, points, bound if task.metric.obeys_triangle else 0.0)
    return task.solution(ids, bound, coreset_size=size)
