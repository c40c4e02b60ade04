"""Turning picks into a coreset, by the rows that are nearest to each."""

import threading

import numpy as np

from mpiclust.comm.collectives import Comm
from mpiclust.coreset import Coreset
from mpiclust.data.rows import Block
from mpiclust.distributed.common.nearest import Nearest
from mpiclust.distributed.common.tallies import floored_weights


def as_coreset(nearest: Nearest, picks: Coreset, comm: Comm) -> Coreset:
    """The picks, each with the weight of the rows that are nearest to it."""
    rows = nearest.rows
    weights, radius = np.zeros(len(picks)), 0.0
    lock = threading.Lock()

    def tally(block: Block) -> None:
        nonlocal radius
        values, own = nearest.surrogates[block.span], block.weights
        sums = np.bincount(nearest.labels[block.span], floored_weights(block, rows.total_weight))
        largest = values.max(initial=0, where=True if own is None else own > 0)
        with lock:
            weights[: len(sums)] += sums
            radius = max(radius, largest)

    rows.map(tally, is_pass=False)
    radius = rows.metric.to_distance(comm.allreduce(radius, max))
    return Coreset(picks.points, comm.sum(weights), picks.ids, radius)
