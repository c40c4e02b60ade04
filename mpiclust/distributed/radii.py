"""Sum of radii: solve a farthest-first coreset, and fit its balls to all rows."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from mpiclust.arrays import Array, dense
from mpiclust.comm.collectives import Comm
from mpiclust.coreset import Coreset
from mpiclust.data.rows import Block, Rows
from mpiclust.distributed.common.evaluation import evaluate_nearest
from mpiclust.distributed.common.farthest import Farthest, farthest_rows
from mpiclust.distributed.common.fetching import every_row, fetch, fetch_stored
from mpiclust.distributed.common.nearest import Nearest
from mpiclust.distributed.common.sampling import draw_by_weight
from mpiclust.distributed.common.traversal import Traversal
from mpiclust.errors import InputError
from mpiclust.kernels.radii import move_into_balls
from mpiclust.metrics.base import Metric
from mpiclust.params.sumradii import SumOfRadiiParams
from mpiclust.result import Assignment, Solution
from mpiclust.sequential.radii import MOST_POINTS, Balls, cheapest, fitted, improved, solve

MOST_BALLS = 2000
_EXTREMES, _ALL_ROWS = 512, MOST_POINTS
_DRAWN = 256
"""Farthest-first finds the rim, but good centers lie inside."""
_MOST_ROUNDS, _ADDED_A_ROUND, _CLOSE_ENOUGH = 3, 128, 2e-3
_MISJUDGED, _FEW_BALLS = 1.02, (8, 24)
"""If a cover costs that much more on all rows than on the coreset, so few balls are tried too."""


def auto(rows: Rows, params: SumOfRadiiParams, comm: Comm) -> Solution:
    k, metric = params.n_clusters, rows.metric
    bound: float | None
    if MOST_BALLS < k < rows.n_total:
        raise InputError(f"k={k} is beyond the limit of {MOST_BALLS:,} balls")
    if rows.n_total <= _ALL_ROWS and k < rows.n_total:
        coreset = comm.broadcast(every_row(rows, comm))
        balls, bound = comm.on_root(lambda: solve(_distances(coreset, metric), k))
        best = Balls(coreset.ids[balls.centers], balls.radii)
    else:
        picks, radius = _extremes(rows, max(_EXTREMES, 2 * k), comm)
        if len(picks) <= k:
            return _solution(rows, picks, np.full(len(picks), radius), 0.0, len(picks), comm)
        coreset = replace(_with_drawn(rows, picks, params.random_state, comm), radius=radius)
        balls, bound = comm.on_root(partial(_solve_for_all, coreset, metric, k))
        found = [_lifted(rows, coreset, balls, k, comm)]
        if found[0].cost > balls.cost * _MISJUDGED and metric.obeys_triangle:
            coarse = _with_drawn(rows, picks[:_EXTREMES], params.random_state, comm)
            found += _with_fewer(rows, coarse, k, comm)
        best = cheapest(_peeled(rows, balls, k, comm) for balls in found)
    # Balls that have grown may now hold rows of others, which then shrink for good.
    assignment, radii = label_by_balls(
        rows, fetch(rows, best.centers, comm).points, best.radii, comm
    )
    is_used = assignment.sizes > 0
    return _solution(rows, best.centers[is_used], radii[is_used], bound, len(coreset), comm)


def _extremes(rows: Rows, count: int, comm: Comm) -> tuple[Array, float]:
    traversal = Traversal(rows, comm).extend(count)
    return traversal.ids, traversal.radius()


def _with_drawn(rows: Rows, picks: Array, seed: int, comm: Comm) -> Coreset:
    drawn = draw_by_weight(rows, _DRAWN, np.random.default_rng(seed), comm)
    return fetch(rows, np.append(picks, np.setdiff1d(drawn, picks)), comm)


def _with_fewer(rows: Rows, coreset: Coreset, k: int, comm: Comm) -> Iterator[Balls]:
    """Other covers, for when many small balls looked cheap between sparse points, and were not."""

    def solved(count: int, charges: Array | float) -> Balls:
        return comm.on_root(lambda: solve(_distances(coreset, rows.metric) + charges, count)[0])

    # A ball is charged for the rows around the points that it holds.
    halos = label_by_balls(rows, coreset.points, np.full(len(coreset), np.inf), comm)[1]
    cautious = solved(k, halos[:, None])
    yield _lifted(rows, coreset, cautious, len(cautious.centers), comm)
    for count in _FEW_BALLS:
        if count < k:
            yield _lifted(rows, coreset, solved(count, 0.0), count, comm)


def _lifted(rows: Rows, coreset: Coreset, balls: Balls, k: int, comm: Comm) -> Balls:
    """Balls around row ids that hold all rows. Rows that stick out join the coreset for a refit."""
    tried: list[Balls] = []
    while True:
        assignment, radii = label_by_balls(rows, coreset.points[balls.centers], balls.radii, comm)
        tried.append(Balls(coreset.ids[balls.centers], radii))
        if len(tried) == _MOST_ROUNDS or radii.sum() <= balls.cost * (1 + _CLOSE_ENOUGH):
            return cheapest(tried)
        outermost = _outermost(rows, assignment, balls.radii, _ADDED_A_ROUND, comm)
        protruding = np.setdiff1d(outermost.ids[outermost.surrogates > 0], coreset.ids)
        coreset = Coreset.union([coreset, fetch(rows, protruding, comm)])
        balls = comm.on_root(partial(_refit, coreset, rows.metric, balls, k))


def _peeled(rows: Rows, balls: Balls, k: int, comm: Comm) -> Balls:
    """Spends the balls that are left on the rows nearest to the rims, one each."""
    if not (spare := k - len(balls.centers)):
        return balls
    assignment = label_by_balls(rows, fetch(rows, balls.centers, comm).points, balls.radii, comm)[0]
    rims = np.where(balls.radii > 0, balls.radii, np.inf)
    outermost = _outermost(rows, assignment, rims, spare, comm).ids[:spare]
    centers = np.append(balls.centers, np.setdiff1d(outermost, balls.centers))
    radii = np.pad(balls.radii, (0, len(centers) - len(balls.centers)))
    return Balls(centers, label_by_balls(rows, fetch(rows, centers, comm).points, radii, comm)[1])


def label_by_balls(
    rows: Rows, centers: Array, radii: Array, comm: Comm
) -> tuple[Assignment, Array]:
    """Each row joins the nearest ball that holds it, or else the one that must grow least.

    Also returns the radii that this takes, whose sum is the objective.
    """
    nearest = evaluate_nearest(Nearest(rows).add(centers), 1, 0, comm)

    def relabel(block: Block) -> Array:
        labels, distances = nearest.labels[block.span], nearest.distances[block.span]
        move_into_balls(
            rows.metric.compiled, dense(block.points), centers, radii, labels, distances
        )
        reach = np.zeros(len(centers))
        np.maximum.at(
            reach, labels, distances if block.weights is None else distances * (block.weights > 0)
        )
        return np.stack([reach, np.bincount(labels, block.weights, len(centers))])

    reach, sizes = np.stack([np.zeros((2, len(centers))), *rows.map(relabel)], axis=1)
    needed = comm.allreduce(reach.max(axis=0), np.maximum)
    return replace(nearest, objective=math.fsum(needed), sizes=comm.sum(sizes.sum(axis=0))), needed


def _solve_for_all(coreset: Coreset, metric: Metric, k: int) -> tuple[Balls, float | None]:
    """Balls for the coreset, and a lower bound for the rows that it stands for."""
    distances = _distances(coreset, metric)
    balls, bound = solve(distances, k)
    if not metric.obeys_triangle:
        return balls, None
    # A ball of the optimum, moved to a coreset point, grows by the coreset's radius or doubles.
    # And two of the first k + 1 picks share a ball.
    return balls, max(bound - k * coreset.radius, bound / 2, float(distances[k, :k].min()) / 2)


def _refit(coreset: Coreset, metric: Metric, balls: Balls, k: int) -> Balls:
    distances = _distances(coreset, metric)
    return improved(distances, fitted(distances, balls), k)


def _distances(coreset: Coreset, metric: Metric) -> Array:
    return metric.to_distance(metric.pairwise(coreset.points, coreset.points))


def _outermost(
    rows: Rows, assignment: Assignment, radii: Array, count: int, comm: Comm
) -> Farthest:
    """The rows that lie farthest outside their balls, or least deep inside."""

    def excess(block: Block) -> Array:
        return assignment.distances[block.span] - radii[assignment.labels[block.span]]

    return farthest_rows(rows, excess, count, comm, by_weight=False)


def _solution(
    rows: Rows, ids: Array, radii: Array, bound: float | None, size: int, comm: Comm
) -> Solution:
    centers = fetch_stored(rows, ids, comm)
    return Solution(centers, ids, bound, coreset_size=size, arrays={"radii": radii})
