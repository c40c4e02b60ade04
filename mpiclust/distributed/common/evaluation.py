"""The true objective of centers on all rows, with labels, sizes and outliers."""

import math
import threading
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from mpiclust.arrays import Array
from mpiclust.comm.collectives import Comm
from mpiclust.data.rows import Block, Rows
from mpiclust.distributed.common.farthest import NO_ROWS, farthest_rows
from mpiclust.distributed.common.nearest import Nearest
from mpiclust.distributed.common.tallies import grand_total
from mpiclust.kernels.sums import Total, add_by_label, total_of
from mpiclust.result import Assignment

OUTLIER = -1


def evaluate(rows: Rows, centers: Array, power: float, z: float, comm: Comm) -> Assignment:
    """Sums distances to the `power` of 1 or 2, or takes the largest if it is infinite.

    `centers` are embedded. The farthest weight `z` is left out; a row that lies across that
    limit keeps its label and counts with the rest of its weight, as its copies would.
    """
    return evaluate_nearest(Nearest(rows).add(centers), power, z, comm)


def evaluate_nearest(nearest: Nearest, power: float, z: float, comm: Comm) -> Assignment:
    """As `evaluate`. It uses up `nearest`, whose columns become the labels and distances."""
    rows, k = nearest.rows, nearest.n_centers
    labels, values = nearest.labels, nearest.surrogates
    farthest = farthest_rows(rows, values, z, comm) if z or power == math.inf else NO_ROWS
    n_outliers = farthest.count_within(z)
    outliers, edge = farthest.at(slice(n_outliers)), farthest.at(slice(n_outliers, None))
    own_outliers = np.sort(outliers.ids[rows.owns(outliers.ids)])
    unused_budget = z - math.fsum(outliers.weights)

    # Squaring a square root would spoil the last bit.
    costs_are_surrogates = power == 2 and rows.metric.to_surrogate(7.0) == 49
    sizes_by_thread: dict[int, Array] = defaultdict(lambda: np.zeros((4, k + 8)))

    def measure(block: Block) -> Total:
        limits = block.first_id, block.first_id + len(block)
        left_out = own_outliers[slice(*np.searchsorted(own_outliers, limits))] - block.first_id
        labels[block.span][left_out] = OUTLIER
        weights = block.kernel_weights.copy()
        if unused_budget and len(edge.ids) and limits[0] <= edge.ids[0] < limits[1]:
            weights[edge.ids[0] - block.first_id] -= unused_budget
        add_by_label(labels[block.span], weights, sizes_by_thread[threading.get_ident()])
        distances, cost = rows.metric.to_distance(values[block.span]), (0.0, 0.0)
        if power < math.inf:
            costs = values[block.span] if costs_are_surrogates else distances**power
            costs[left_out] = 0
            cost = total_of(costs * weights if len(weights) else costs)
        values[block.span] = distances
        return cost

    costs = rows.map(measure, is_pass=False)
    sizes = comm.sum(sum((part.sum(0)[:k] for part in sizes_by_thread.values()), np.zeros(k)))
    objective = radius = rows.metric.to_distance(edge.surrogates.max(initial=0))
    if power < math.inf:
        objective = grand_total(costs, comm)
    return Assignment(objective, sizes, outliers.ids, labels, values, radius if z else None)


def weight_beyond(
    rows: Rows, distances: Callable[[slice], Array], limit: float, comm: Comm
) -> float:
    """Of the rows farther than `limit`, given the distances of any span of them."""

    def weigh(block: Block) -> Total:
        return total_of(block.weighted(distances(block.span) > limit))

    weight = grand_total(rows.map(weigh, is_pass=False), comm)
    return int(weight) if rows.weights is None else weight


def budget_beyond(nearest: Nearest, limit: float, comm: Comm) -> float:
    """The z that makes outliers of just the rows farther than `limit`."""
    rows, surrogates = nearest.rows, nearest.surrogates
    weight = weight_beyond(rows, lambda at: rows.metric.to_distance(surrogates[at]), limit, comm)
    # The margin keeps the last such row inside the budget, however its sum is rounded.
    return weight if rows.weights is None else weight * (1 + 1e-12)
