"""Bringing rows from their ranks to the root, or to all ranks."""

import operator

import numpy as np

from mpiclust.arrays import Array, dense
from mpiclust.comm.collectives import Comm
from mpiclust.coreset import Coreset
from mpiclust.data.rows import Block, Rows


def fetch(rows: Rows, ids: Array, comm: Comm) -> Coreset:
    """The points with these global ids, in this order, with their own weights."""
    found = comm.broadcast(fetch_to_root(rows, ids, comm))
    return found[np.searchsorted(found.ids, ids)]


def fetch_to_root(rows: Rows, ids: Array, comm: Comm) -> Coreset:
    """The distinct ones, in order of id. Only the root's answer is complete."""
    # Joined on the way up, or the root would unpack a piece from every rank.
    return comm.reduce(rows.take(np.unique(ids[rows.owns(ids)])), lambda *both: Coreset.union(both))


def fetch_stored(rows: Rows, ids: Array, comm: Comm) -> Array:
    """Like `fetch`, but in the input's units."""
    distinct, places = np.unique(ids, return_inverse=True)
    own = rows.stored_at(distinct[rows.owns(distinct)])
    return comm.allreduce(own, lambda *both: np.concatenate(both))[places]


def every_row(rows: Rows, comm: Comm) -> Coreset:
    """All rows that have weight. Complete on the root only."""

    def whole(block: Block) -> Coreset:
        if block.weights is None:
            return Coreset(
                dense(block.points), np.ones(len(block)), block.first_id + np.arange(len(block))
            )
        return rows.take(block.first_id + np.flatnonzero(block.weights))

    return union_on_root(rows, rows.map(whole), comm)


def union_on_root(rows: Rows, parts: list[Coreset], comm: Comm) -> Coreset:
    return Coreset.union(comm.reduce([rows.take(np.empty(0, np.int64)), *parts], operator.add))
