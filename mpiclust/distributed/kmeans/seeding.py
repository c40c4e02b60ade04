"""First centers for Lloyd. Each way gives embedded points, the same on any number of ranks."""

from functools import partial

import numpy as np

from mpiclust import progress
from mpiclust.arrays import Array
from mpiclust.comm.collectives import Comm
from mpiclust.coreset import Coreset
from mpiclust.data.rows import Block, Rows
from mpiclust.distributed.common.evaluation import evaluate_nearest
from mpiclust.distributed.common.farthest import farthest_rows
from mpiclust.distributed.common.fetching import fetch
from mpiclust.distributed.common.nearest import Nearest
from mpiclust.distributed.common.sampling import draw, draw_by_weight
from mpiclust.kernels.hashing import uniforms
from mpiclust.kernels.kmeans.seeding import accept_proposals, proposal_count

_OVERSAMPLING_ROUNDS = 5


def first_rows(rows: Rows, k: int, rng: np.random.Generator, comm: Comm) -> Array:
    first = farthest_rows(rows, lambda block: np.zeros(len(block)), k - 1, comm, by_weight=False)
    return fetch(rows, first.ids, comm).points


def random_rows(rows: Rows, k: int, rng: np.random.Generator, comm: Comm) -> Array:
    """Without replacement, and in proportion to weight."""
    key = int(rng.integers(2**63))

    def priorities(block: Block) -> Array:
        waits = -np.log(uniforms(key, block.first_id, len(block)))
        return (1 if block.weights is None else block.weights) / waits

    return fetch(
        rows, farthest_rows(rows, priorities, k - 1, comm, by_weight=False).ids, comm
    ).points


def plus_plus(rows: Rows, k: int, rng: np.random.Generator, comm: Comm) -> Array:
    """k-means++ (Arthur and Vassilvitskii 2007), in a few passes in place of k.

    A pass proposes many rows by their cost. Each is accepted with the share of its cost that the
    picks since that pass have left it, which gives exactly the distribution of k-means++.
    """
    nearest = Nearest(rows)
    centers = batch = fetch(rows, draw_by_weight(rows, 1, rng, comm), comm).points
    with progress.task("k-means++", k) as advance:
        while len(centers) < k:
            count = proposal_count(len(centers), k, centers.shape[1])
            ids = _draw_by_cost(nearest.add(batch), count, rng, comm)
            advance(len(batch))
            if not len(ids):
                break
            points, shares = fetch(rows, ids, comm).points, rng.random(count)
            batch = points[comm.on_root(partial(_accepted, rows, points, shares, centers, k))]
            centers = np.concatenate([centers, batch])
    return centers


def parallel_plus(rows: Rows, k: int, rng: np.random.Generator, comm: Comm) -> Array:
    """k-means|| (Bahmani et al. 2012): rounds of k draws by cost, then k-means++ on those."""
    nearest = Nearest(rows)
    parts: list[Coreset] = []
    ids = draw_by_weight(rows, 1, rng, comm)
    while len(ids):
        drawn = fetch(rows, ids, comm)
        parts.append(drawn[np.unique(drawn.points, axis=0, return_index=True)[1]])
        nearest.add(parts[-1].points)
        if len(parts) > _OVERSAMPLING_ROUNDS and nearest.n_centers >= k:
            break
        ids = _draw_by_cost(nearest, k, rng, comm)
    union = Coreset.union(parts)
    candidates = Coreset(union.points, evaluate_nearest(nearest, 2, 0, comm).sizes, union.ids)
    own_rng = np.random.default_rng(rng.integers(2**63))
    return comm.on_root(lambda: plus_plus(Rows.of(candidates, rows.metric), k, own_rng, Comm()))


def _draw_by_cost(nearest: Nearest, count: int, rng: np.random.Generator, comm: Comm) -> Array:
    def costs(block: Block) -> Array:
        return block.weighted(nearest.surrogates[block.span])

    return draw(nearest.rows, costs, count, rng, comm)


def _accepted(rows: Rows, points: Array, shares: Array, centers: Array, k: int) -> Array:
    needed = shares * rows.metric.nearest(points, centers)[1]
    return accept_proposals(points, needed, k - len(centers))


BY_NAME = {
    "k-means++": plus_plus,
    "k-means||": parallel_plus,
    "random": random_rows,
    "first": first_rows,
}
