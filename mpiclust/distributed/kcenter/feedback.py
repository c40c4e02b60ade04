"""One pass that measures centers on all rows, and finds the rows that their summary lacked."""

from typing import Any

import numpy as np

from mpiclust.arrays import Array, is_sparse
from mpiclust.coreset import Coreset
from mpiclust.data.rows import Block
from mpiclust.distributed.common.fetching import fetch_to_root
from mpiclust.distributed.kcenter.best_of_groups import BestOfGroups
from mpiclust.distributed.kcenter.task import Task
from mpiclust.kernels.compiler import kernel
from mpiclust.kernels.distance import surrogate
from mpiclust.metrics.base import nearest_by
from mpiclust.sequential.kcenter.hochbaum_shmoys import thin
from mpiclust.sequential.objective import surrogates_to

_SPARE_ROWS, _MOST_TOP_ROWS = 128, 512


def survey(task: Task, summary: Coreset, centers: Array, reached: float) -> tuple[float, Coreset]:
    """The true radius of the centers at these positions, and rows to add to the summary.

    `reached` is their radius on the summary. The new rows are those beyond it, the farthest
    around each summary point, and for each center the row that would best take its place.
    """
    metric, k = task.metric, len(centers)
    points, stand_in = summary.points[centers], BestOfGroups(k)
    too_far, find_proxies = BestOfGroups(len(summary)), metric.search(summary.points)
    duties, starts, needed = task.comm.on_root(lambda: _duties(task, summary, centers, reached))

    def watch(block: Block, labels: Array, surrogates: Array) -> None:
        beyond = np.flatnonzero(surrogates > reached)
        if len(beyond):
            proxies, _ = nearest_by(find_proxies, block.points[beyond])
            too_far.offer(block, beyond, proxies, surrogates[beyond])
        if not is_sparse(block.points):
            rows = block.points, block.kernel_weights, labels
            places, radii = _stand_ins(metric.compiled, *rows, duties, starts, needed.copy())
            found = np.flatnonzero(places >= 0)
            stand_in.offer(block, places[found], found.astype(np.int32), -radii[found])

    radius, top = task.measure(points, _SPARE_ROWS, watch)
    stride = len(top.ids) // _MOST_TOP_ROWS + 1
    far = fetch_to_root(task.rows, np.union1d(too_far.ids(task.comm), top.ids[::stride]), task.comm)
    lacking = task.comm.on_root(lambda: _spread(task, summary, far, points, reached, radius))
    return radius, task.fetch(np.union1d(lacking, stand_in.ids(task.comm)))


def _duties(
    task: Task, summary: Coreset, centers: Array, reached: float
) -> tuple[Array, Array, Array]:
    """The points that one center alone covers, center by center and farthest first.

    Also where each center's points start, and the surrogate of its farthest.
    """
    points = summary.points
    labels, values = task.metric.nearest(points, points[centers])
    estimates = task.metric.estimates(points)
    limit, covers = reached * (1 + 2 * estimates.tolerance), np.zeros(len(points), np.int64)
    for some in np.split(centers, range(16, len(centers), 16)):
        covers += (estimates.to(points[some])[:, : len(points)] <= limit).sum(axis=0)
    own = np.flatnonzero((covers == 1) & (task.ceilings(points) > reached))
    own = own[np.lexsort((-values[own], labels[own]))]
    needed = np.zeros(len(centers))
    np.maximum.at(needed, labels[own], values[own])
    return points[own], np.searchsorted(labels[own], np.arange(len(centers) + 1)), needed


def _spread(
    task: Task, summary: Coreset, far: Coreset, centers: Array, reached: float, radius: float
) -> Array:
    """The ids in `far`, less the rows that a nearby one of the summary or of these speaks for."""
    metric = task.metric
    surrogates = np.minimum(surrogates_to(far.points, metric, centers), task.ceilings(far.points))
    distances, (claimed, true) = (
        metric.to_distance(surrogates),
        metric.to_distance([reached, radius]),
    )
    margins = metric.to_surrogate(np.abs(distances - claimed) / 2)
    wanted = surrogates_to(far.points, metric, summary.points) > margins
    if not task.z:
        wanted &= surrogates > reached
    order = np.flatnonzero(wanted)
    order = order[np.argsort(np.abs(distances[order] - true), kind="stable")]
    most = 4 * len(centers) + 64 + min(int(task.usual_outlier_rows), 256)
    return far.ids[order[thin(metric.compiled, far.points[order], margins[order], most)]]


@kernel
def _stand_ins(
    metric: Any,
    points: Array,
    weights: Array,
    labels: Array,
    duties: Array,
    starts: Array,
    radii: Array,
) -> tuple[Array, Array]:
    """For each center, the first row of its cluster that is nearest to all its duties, or -1."""
    k = len(radii)
    places, hardest = np.empty(k, np.int64), np.empty(k, np.int64)
    for center in range(k):
        places[center], hardest[center] = -1, starts[center]
    for i in range(len(points)):
        center = labels[i]
        if center >= k or not radii[center]:
            continue
        # The duty that ruled out the last row usually rules out this one too.
        largest = surrogate(metric, duties, hardest[center], points, i)
        duty = starts[center]
        while largest < radii[center] and duty < starts[center + 1]:
            value = surrogate(metric, duties, duty, points, i)
            if value > largest:
                largest, hardest[center] = value, duty
            duty += 1
        if largest < radii[center] and not (len(weights) and weights[i] == 0):
            places[center], radii[center] = i, largest
    return places, radii
