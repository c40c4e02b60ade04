"""The papers' partitions of the input, each whole on one rank, alike on any number of ranks."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from mpiclust.arrays import Array, Matrix, is_sparse, rows_at
from mpiclust.comm.collectives import Comm
from mpiclust.coreset import Coreset
from mpiclust.data.rows import Block, Rows
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import kernel
from mpiclust.kernels.hashing import uniform_at
from mpiclust.threads import thread_map

_MOST_WAVES = 8
"""A rank receives its partitions in this many passes, and holds one pass's share at a time."""
_BYTES_A_BLOCK = 2**26
"""Of the budget, for each block that is under way."""


class Partition(NamedTuple):
    number: int
    rows: Rows
    """Numbered from 0, in the order of the input."""
    global_ids: Callable[[Array], Array]


def union_of_coresets(
    rows: Rows,
    count: int,
    rng: np.random.Generator | None,
    coreset_of: Callable[[Rows, Comm], Coreset],
    comm: Comm,
) -> Coreset:
    """Each partition's coreset, joined in order. Only the root's answer is complete."""
    own = {-1: rows.take(np.empty(0, np.int64))}
    for part in partitions(rows, count, rng, comm):
        coreset = coreset_of(part.rows, comm.alone(f"partition-{part.number}"))
        own[part.number] = replace(coreset, ids=part.global_ids(coreset.ids))
    found = comm.reduce(own, dict.__or__)
    return Coreset.union(found[number] for number in sorted(found))


def partitions(
    rows: Rows, count: int, rng: np.random.Generator | None, comm: Comm
) -> Iterator[Partition]:
    """This rank's partitions that have weight: random ones, or contiguous ones without `rng`.

    All ranks must run it to its end.
    """
    limits = np.array([rows.n_total * number // count for number in range(count + 1)])
    key = -1 if rng is None or count == 1 else int(rng.integers(2**62))
    owners, stays = np.arange(count) % comm.size, np.zeros(count, bool)
    if key < 0:
        ends = np.cumsum(comm.allgather(len(rows)))
        first, owners, last = (
            np.searchsorted(ends, ids, "right")
            for ids in (limits[:-1], (limits[:-1] + limits[1:]) // 2, limits[1:] - 1)
        )
        stays = first >= last

    def in_place() -> Iterator[Partition]:
        for number in np.flatnonzero(stays & (owners == comm.rank)).tolist():
            start, stop = limits[number : number + 2].tolist()
            yield Partition(
                number, rows.part(start - rows.offset, stop - rows.offset), _plus(start)
            )

    def moved() -> Iterator[Partition]:
        queues = [np.flatnonzero(~stays & (owners == rank)) for rank in range(comm.size)]
        n_waves = min(max(map(len, queues)), _MOST_WAVES)
        sizes = _own_sizes(rows, limits, key) if n_waves else np.empty(0)
        for wave in range(n_waves):
            wanted = [queue[wave::n_waves] for queue in queues]
            yield from _move(rows, limits, key, sizes, wanted, comm)

    most_of_a_part = 0
    for source in (in_place, moved):
        for part in source():
            if part.rows.total_weight:
                yield part
            most_of_a_part = max(most_of_a_part, part.rows.passes)
    rows.passes += most_of_a_part


def _plus(start: int) -> Callable[[Array], Array]:
    return lambda ids: ids + start


def _own_sizes(rows: Rows, limits: Array, key: int) -> Array:
    """How many of this rank's rows each partition has."""
    every = np.arange(len(limits) - 1)

    def ends_in(block: Block) -> Array:
        return _group(block.first_id, len(block), limits, key, every, len(every))[1]

    return np.diff(sum(rows.map(ends_in, is_pass=False), np.zeros_like(every)), prepend=0)


def _move(
    rows: Rows, limits: Array, key: int, own_sizes: Array, wanted: list[Array], comm: Comm
) -> Iterator[Partition]:
    """Brings the partitions wanted[r] to rank r, in one pass and a few blocks at a time."""
    numbers = np.concatenate(wanted)
    slots = np.full(len(limits) - 1, len(numbers))
    slots[numbers] = np.arange(len(numbers))
    slots_of_rank = [slots[own] for own in wanted]

    def pieces_of(block: Block) -> list[_Piece]:
        places, ends = _group(block.first_id, len(block), limits, key, slots, len(numbers))
        return [_piece(block, some) for some in np.split(places, ends[:-1])]

    sizes_by_sender = np.array(comm.exchange([own_sizes[own] for own in wanted]))
    arrivals = [_Arrival(rows, sizes) for sizes in sizes_by_sender.T]

    blocks, at_once = rows.blocks(), min(max(rows.memory // _BYTES_A_BLOCK, 1), 16)
    for _ in range(comm.allreduce(len(rows.spans()) // at_once + 1, max)):
        by_block = thread_map(pieces_of, list(islice(blocks, at_once)), rows.threads)
        outgoing = [[[pieces[s] for s in own] for pieces in by_block] for own in slots_of_rank]
        for sender, letters in enumerate(comm.exchange(outgoing)):
            for pieces in letters:
                for arrival, piece in zip(arrivals, pieces, strict=True):
                    arrival.put(sender, piece)
    for number in wanted[comm.rank].tolist():
        yield arrivals.pop(0).partition(number)


class _Piece(NamedTuple):
    ids: Array
    stored: Matrix
    weights: Array | None


def _piece(block: Block, places: Array) -> _Piece:
    stored = rows_at(block.stored, places) if len(places) else None
    weights = None if block.weights is None else block.weights[places]
    return _Piece(places + block.first_id, stored, weights)


class _Arrival:
    """A partition that comes in pieces. Each sender's rows have their stretch of it."""

    def __init__(self, rows: Rows, sizes_by_sender: Array) -> None:
        self._like, self._next = rows, np.cumsum(sizes_by_sender) - sizes_by_sender
        size, room = int(sizes_by_sender.sum()), rows.allowance.zeros
        self._sparse: dict[int, Matrix] = {}
        width = 0 if hasattr(rows.stored, "nnz") else rows.n_columns
        self._stored = room((size, width), rows.stored.dtype)
        self._weights = None if rows.weights is None else room((size,), np.float64)
        self._ids = room((size,), np.min_scalar_type(rows.n_total))

    def put(self, sender: int, piece: _Piece) -> None:
        if not len(piece.ids):
            return
        span = slice(int(self._next[sender]), int(self._next[sender]) + len(piece.ids))
        self._next[sender], self._ids[span] = span.stop, piece.ids
        if self._weights is not None:
            self._weights[span] = piece.weights
        if is_sparse(piece.stored):
            self._sparse[span.start] = piece.stored
        else:
            self._stored[span] = piece.stored

    def partition(self, number: int) -> Partition:
        stored, ids = self._stored, self._ids
        if self._sparse:
            from scipy.sparse import vstack

            stored = vstack([self._sparse[start] for start in sorted(self._sparse)], "csr")
        size, weights = len(ids), self._weights
        part = replace(self._like, stored=stored, weights=weights, offset=0, n_total=size)
        part.total_weight = size if weights is None else part.own_weight()[0]
        return Partition(number, part, lambda local: ids[local].astype(np.int64))


@kernel
def _group(
    first_id: int, size: int, limits: Array, key: int, slots: Array, n_slots: int
) -> tuple[Array, Array]:
    """The places in a block of the rows of each slot, and where each slot's end."""
    places, found = np.empty(size, np.int32), np.empty(size, np.int32)
    count = number = 0
    for i in range(size):
        if key >= 0:
            number = int(uniform_at(key, first_id + i) * len(slots))
        while key < 0 and limits[number + 1] <= first_id + i:
            number += 1
        slot = simd.item(slots, number)
        places[np.uint64(count)], found[np.uint64(count)] = i, slot
        count += slot < n_slots
    ends, ordered = np.zeros(n_slots + 1, np.int64), np.empty(count, np.int64)
    for i in range(count):
        ends[found[i] + 1] += 1
    for slot in range(n_slots):
        ends[slot + 1] += ends[slot]
    for i in range(count):
        ordered[ends[found[i]]] = places[i]
        ends[found[i]] += 1
    return ordered, ends[:n_slots]
