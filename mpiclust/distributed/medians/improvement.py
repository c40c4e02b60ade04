"""Moves each center to a better row of its cluster, as judged by all rows.

A sample says which rows are worth trying; one pass then measures each of them exactly.
"""

from dataclasses import replace

import numpy as np

from mpiclust.arrays import Array, dense
from mpiclust.comm.collectives import Comm
from mpiclust.coreset import Coreset
from mpiclust.data.rows import Block, Rows
from mpiclust.distributed.common.evaluation import OUTLIER, evaluate
from mpiclust.distributed.common.farthest import farthest_rows
from mpiclust.distributed.common.fetching import fetch
from mpiclust.distributed.common.sensitivity import sample_by_chance
from mpiclust.distributed.common.tallies import grain_of, tally
from mpiclust.kernels.medians.medoids import add_savings
from mpiclust.result import Assignment
from mpiclust.sequential.medians.instance import Goal
from mpiclust.sequential.medians.pools import most_central

_MOST_ROUNDS, _LEAST_GAIN = 20, 2e-3
_RIVALS = 3
_NEIGHBOURS, _NEIGHBOUR_BOOST = 8, 16
"""Around a center, as far as this many points of the sample, rows are drawn that much denser."""


def improve(
    rows: Rows, ids: Array, sample: Coreset, goal: Goal, rng: np.random.Generator, comm: Comm
) -> tuple[Array, Assignment, int]:
    """The new centers, their assignment, and the number of rounds. The cost never rises."""
    stage = comm.stage("medoids", rng)
    state = stage.saved or {"ids": ids, "rounds": 0, "is_done": False}
    ids, rounds, is_done = state["ids"], state["rounds"], state["is_done"]
    centers, now = _measured(rows, ids, goal, comm)
    while len(ids) < (goal.k or 0) and now.objective:  # the sample had too few distinct rows
        ids = np.append(ids, farthest_rows(rows, now.distances, 0, comm).ids[0])
        centers, now = _measured(rows, ids, goal, comm)

    while not is_done and (before := now.objective):
        rivals = _rivals(rows, centers, now, sample, goal, rng, comm)
        savings = _savings(rows, fetch(rows, rivals.ravel(), comm).points, now, comm)
        best = np.take_along_axis(rivals, savings.argmax(axis=1)[:, None], 1)[:, 0]
        moved = np.where(savings.max(axis=1) > 0, best, ids)
        if (moved != ids).any():
            del now  # its columns would double the memory
            centers, now = _measured(rows, moved, goal, comm)
            if now.objective > before:  # a heavy row lay across the limit of the outliers
                centers, now = _measured(rows, moved := ids, goal, comm)
        ids, rounds = moved, rounds + 1
        is_done = rounds == _MOST_ROUNDS or now.objective > before * (1 - _LEAST_GAIN)
        stage.offer(ids=ids, rounds=rounds, is_done=is_done)
    return ids, now, rounds


def _measured(rows: Rows, ids: Array, goal: Goal, comm: Comm) -> tuple[Coreset, Assignment]:
    centers = fetch(rows, ids, comm)
    return centers, evaluate(rows, goal.with_fixed(centers.points), 1, goal.z, comm)


def _rivals(
    rows: Rows,
    centers: Coreset,
    now: Assignment,
    sample: Coreset,
    goal: Goal,
    rng: np.random.Generator,
    comm: Comm,
) -> Array:
    """Row ids, a few for each center.

    Rows near the center compete with the sample's, since in many dimensions a few rows are far
    more central than any that a sample holds.
    """
    metric, points = rows.metric, goal.with_fixed(centers.points)
    n_fixed = len(points) - len(centers)

    def neighbourhoods() -> tuple[Array, float]:
        labels, surrogates = metric.nearest(sample.points, points)
        order = np.lexsort((surrogates, labels))
        order = order[surrogates[order] > 0]
        last = np.searchsorted(labels[order], np.arange(len(points))) + _NEIGHBOURS
        ends = np.searchsorted(labels[order], np.arange(len(points)), "right")
        radii = np.full(len(points) + 1, np.inf)
        radii[:-1][last < ends] = metric.to_distance(surrogates[order[last[last < ends]]])
        radii[:n_fixed] = radii[OUTLIER] = 0
        return radii, _NEIGHBOUR_BOOST * len(sample) / rows.total_weight

    radii, rate = comm.on_root(neighbourhoods)

    def chances_of(block: Block) -> Array:
        distances = now.distances[block.span]
        is_near = (distances < radii.take(now.labels[block.span])) & (distances > 0)
        return is_near * (rate if block.weights is None else rate * block.weights)

    near = sample_by_chance(rows, chances_of, rng, comm)
    own_rng = np.random.default_rng(rng.integers(2**63))

    def most_promising() -> Array:
        extra = near[~np.isin(near.ids, sample.ids)]
        both = Coreset.union([sample, replace(extra, weights=np.zeros(len(extra)))])
        labels, surrogates = metric.nearest(both.points, points)
        labels = np.maximum(labels - n_fixed, OUTLIER)
        if now.outlier_distance is not None:
            labels[metric.to_distance(surrogates) > now.outlier_distance] = OUTLIER
        found = most_central(
            both, metric, labels, surrogates, len(centers), _RIVALS, own_rng, rows.threads
        )
        return np.where(found < 0, centers.ids[:, None], both.ids[found])

    return comm.on_root(most_promising)


def _savings(rows: Rows, rivals: Array, now: Assignment, comm: Comm) -> Array:
    """For each cluster and each of its rivals. Sums too large to be exact are negative anyway."""
    shape, grain = (len(rivals) // _RIVALS, _RIVALS), grain_of(now.objective)
    n_fixed = len(now.sizes) - shape[0]

    def add(block: Block, savings: Array) -> None:
        weights = np.array(block.kernel_weights)
        known = now.labels[block.span] - np.int32(n_fixed), np.asarray(now.distances[block.span])
        add_savings(
            rows.metric.compiled, dense(block.points), weights, *known, rivals, grain, savings
        )

    return tally(rows, add, shape, comm)
