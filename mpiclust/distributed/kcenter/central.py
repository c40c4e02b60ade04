"""The sequential algorithms as methods: the root gathers all rows and solves alone."""

from mpiclust.arrays import Array
from mpiclust.comm.collectives import Comm
from mpiclust.coreset import Coreset
from mpiclust.data.rows import Rows
from mpiclust.distributed.common.fetching import every_row
from mpiclust.distributed.kcenter.master import certified, check_master_step
from mpiclust.distributed.kcenter.task import Task
from mpiclust.params.kcenter import KCenterParams
from mpiclust.result import Solution
from mpiclust.sequential.kcenter import charikar as greedy_balls
from mpiclust.sequential.kcenter import hochbaum_shmoys as thresholds
from mpiclust.sequential.kcenter.gonzalez import complete


def charikar(rows: Rows, params: KCenterParams, comm: Comm) -> Solution:
    task = Task.of(rows, params, comm)
    points = _all_rows(task, is_quadratic=True)

    def master_step() -> tuple[Array, float]:
        found = greedy_balls.charikar(points, rows.metric, task.k, task.z, threads=rows.threads)
        return points.ids[found.centers], found.lower_bound

    return certified(task, points, master_step)


def hochbaum_shmoys(rows: Rows, params: KCenterParams, comm: Comm) -> Solution:
    task = Task.of(rows, params, comm)
    points = _all_rows(task, is_quadratic=False)

    def master_step() -> tuple[Array, float]:
        centers, bound = thresholds.hochbaum_shmoys(points, rows.metric, task.k)
        return points.ids[complete(points, rows.metric, centers, task.k)], 0.0 if task.z else bound

    return certified(task, points, master_step)


def _all_rows(task: Task, is_quadratic: bool) -> Coreset:
    rows = task.rows
    check_master_step(task, rows.n_total, is_quadratic, lambda _: "use --method auto or coreset")
    return every_row(rows, task.comm)
