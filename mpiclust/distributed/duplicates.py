"""Groups of near-duplicates from MinHash sketches, in time linear in their number.

Band by band, each rank takes a range of bucket keys, fetches the sketches of the buckets that hold
more than one, and links the similar ones. A group is a connected component of all links.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from mpiclust import interrupts, progress
from mpiclust.arrays import Array
from mpiclust.comm.collectives import Comm
from mpiclust.kernels.components import least_connected
from mpiclust.kernels.sketches.linking import link_similar
from mpiclust.params.sketches import DedupParams
from mpiclust.sketches.bands import Band, Plan, as_words, disjoint_plan
from mpiclust.sketches.minhash import MinHash
from mpiclust.threads import thread_map

BITS = 8
"""Of a position: a quarter of the memory and traffic, for under 2% more variance from 0.2 up."""
_BANDS_AT_ONCE = 4


class Duplicates(NamedTuple):
    groups: Array
    """For each of this rank's documents, the id of the first document of its group."""
    keep: Array
    """The ids of this rank's documents that are the first of their group."""
    plan: Plan


class _Bucketed(NamedTuple):
    """The documents of one band that share their bucket."""

    keys: Array
    ids: Array


def sketcher_for(params: DedupParams, **shingling: Any) -> MinHash:
    threads = params.n_threads
    return MinHash(params.size, params.random_state, bits=BITS, n_threads=threads, **shingling)


def group_duplicates(
    sketches: Array, sketcher: MinHash, params: DedupParams, comm: Comm
) -> Duplicates:
    """`sketches` are this rank's, by `sketcher_for`."""
    size, differing = sketcher.size, (1 - params.threshold) / sketcher.measure.scale
    plan = disjoint_plan(size, 1 - differing, params.recall)
    firsts = np.cumsum([0, *comm.allgather(len(sketches))])
    own_ids = np.arange(firsts[comm.rank], firsts[comm.rank + 1])
    documents = _Documents(
        as_words(sketches, multiple=32), own_ids, firsts, size, params.n_threads or 1
    )
    # Exact copies go first, so that they crowd no bucket, and at home, to swamp no other rank.
    links = [documents.drop_copies(Comm())]
    if comm.size > 1:
        links.append(documents.drop_copies(comm))
    starts = range(0, plan.bands * plan.length, plan.length)
    bands = [range(start, start + plan.length) for start in starts]
    with progress.task("comparing", len(bands)) as advance:
        for at in range(0, len(bands), _BANDS_AT_ONCE):
            interrupts.allow()
            some = bands[at : at + _BANDS_AT_ONCE]
            links += documents.links(some, math.floor(differing * size + 1e-9), comm)
            advance(len(some))
    forest = comm.reduce(_flattened(*links), _flattened)
    own = documents.send_home(forest if comm.is_root else forest[:0], comm)
    groups = own_ids.copy()
    groups[own[:, 0] - firsts[comm.rank]] = own[:, 1]
    return Duplicates(groups, own_ids[groups == own_ids], plan)


def _flattened(*links: Array) -> Array:
    """The same components as sorted pairs: each document but the first, and the first."""
    nodes = np.concatenate(links)
    if (n_ids := nodes.max(initial=0) + 1) < 4 * nodes.size:  # quicker than renumbering them
        ids = np.arange(n_ids)
    else:
        ids, nodes = np.unique(nodes, return_inverse=True)
    return _pairs(ids, least_connected(len(ids), nodes.reshape(-1, 2)))


def _pairs(ids: Array, linked_to: Array) -> Array:
    linked = np.flatnonzero(linked_to != np.arange(len(ids)))
    return np.column_stack([ids[linked], ids[linked_to[linked]]])


class _Documents:
    """The sketches of one rank that still take part. Methods with a `comm` are collective."""

    def __init__(self, words: Array, ids: Array, firsts: Array, size: int, threads: int) -> None:
        self.words, self.ids, self.threads = words, ids, threads
        self.first_id, self.places = ids[:1], np.arange(len(ids))
        self.firsts, self.size = firsts, size
        self.id_bits = int(firsts[-1]).bit_length()

    def drop_copies(self, comm: Comm) -> Array:
        """Returns the link of each dropped document to the first with the same sketch."""
        (links,) = self.links([range(self.size)], 0, comm)
        copies = self.send_home(links[np.argsort(links[:, 0])], comm)
        if len(copies):
            gone = self.places[copies[:, 0] - self.first_id]
            self.words, self.ids = np.delete(self.words, gone, axis=0), np.delete(self.ids, gone)
            self.places[self.ids - self.first_id] = np.arange(len(self.ids))
        return links

    def send_home(self, links: Array, comm: Comm) -> Array:
        """Gives each of these sorted links to the rank of its first document."""
        return np.concatenate(comm.exchange(np.split(links, self._cuts(links[:, 0], comm))))

    def links(self, bands: list[range], most_differing: int, comm: Comm) -> list[Array]:
        """For each band, the links within this rank's buckets."""
        n_keys = 2**64 >> self.id_bits
        limits = np.array(
            [n_keys * rank // comm.size << self.id_bits for rank in range(1, comm.size)], np.uint64
        )

        def entries_by_rank(band: range) -> list[Array]:
            entries = Band(np.array(band), BITS).sorted_entries(self.words, self.ids, self.id_bits)
            return np.split(entries, np.searchsorted(entries, limits))

        outgoing = thread_map(entries_by_rank, bands, self.threads)
        incoming = comm.exchange(list(zip(*outgoing, strict=True)))
        found = thread_map(self._sharing_a_bucket, list(zip(*incoming, strict=True)), self.threads)
        fetched = [self._fetch(members.ids, comm) for members in found]

        def link(at: int) -> Array:
            (keys, ids), (words, rows) = found[at], fetched[at]
            following = (bands[at].stop + np.arange(8)) % self.size
            return _pairs(
                ids, link_similar(keys, rows, words.view(np.uint8), following, most_differing)
            )

        return thread_map(link, range(len(bands)), self.threads)

    def _sharing_a_bucket(self, parts: tuple[Array, ...]) -> _Bucketed:
        entries = parts[0] if len(parts) == 1 else np.sort(np.concatenate(parts))
        keys = entries >> self.id_bits
        as_before = np.zeros(len(keys) + 1, bool)
        as_before[1:-1] = keys[1:] == keys[:-1]
        shared = np.flatnonzero(as_before[:-1] | as_before[1:])
        return _Bucketed(keys[shared], (entries[shared] % 2**self.id_bits).astype(np.int64))

    def _fetch(self, ids: Array, comm: Comm) -> tuple[Array, Array]:
        """Sketches, and the row of each id among them."""
        if comm.size == 1:
            return self.words, self.places[ids - self.first_id]
        order, rows = np.argsort(ids), np.empty_like(ids)
        rows[order] = np.arange(len(ids))
        asked = comm.exchange(np.split(ids[order], self._cuts(ids[order], comm)))
        answers = [self.words.take(self.places[some - self.first_id], axis=0) for some in asked]
        return np.concatenate(comm.exchange(answers)), rows

    def _cuts(self, sorted_ids: Array, comm: Comm) -> Array:
        return np.searchsorted(sorted_ids, self.firsts[1 : comm.size])
