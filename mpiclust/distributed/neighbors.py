"""The nearest sketches of each query, by banded hashing.

Every rank searches its own rows for all queries. Rows that share a bucket with a query are compared
with it in full, so a reported similarity is always that of the whole sketches.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mpiclust import interrupts, progress
from mpiclust.arrays import Array
from mpiclust.comm.collectives import Comm
from mpiclust.data.recipe import check_comparable
from mpiclust.errors import InputError
from mpiclust.kernels.sketches.lsh import ID_BITS, PLACE_BITS, Search, rank_all, search_buckets
from mpiclust.params.sketches import NeighborParams
from mpiclust.sketches.bands import FULL_SCAN, Plan, as_words, cheapest_plan, random_band
from mpiclust.sketches.base import Sketcher
from mpiclust.sketches.linear import SimHash
from mpiclust.sketches.minhash import MinHash
from mpiclust.threads import thread_map

NO_ROW = -1
_SAMPLED_QUERIES, _SAMPLED_ROWS = 128, 2048
_BATCH_BYTES, _PAIRS_AT_ONCE = 2**28, 2**20


class Neighbors(NamedTuple):
    """A row for each of this rank's queries, most similar first; ties go to the lowest id."""

    ids: Array
    """`NO_ROW` where fewer than k were found."""
    similarities: Array
    """Estimated Jaccard or cosine similarity; NaN beside `NO_ROW`."""
    plan: Plan


def search_neighbors(
    rows: Array, queries: Array | None, sketcher: Sketcher, params: NeighborParams, comm: Comm
) -> Neighbors:
    """Each rank brings its part of both. Without `queries`, each row seeks the others."""
    if not isinstance(sketcher, MinHash | SimHash):
        raise InputError(f"neighbors needs minhash or simhash sketches, not {sketcher.kind}")
    if queries is not None:
        check_comparable(sketcher.check_own(rows), sketcher.check_own(queries))
    k, threshold, threads = params.k, params.threshold, params.n_threads or 1
    size, scale = sketcher.size, sketcher.measure.scale
    first_id, n_rows = _place_among_ranks(len(rows), comm)
    most_differing = size
    if threshold is not None:
        most_differing = math.floor(sketcher.distance_at(threshold) / scale * size + 1e-9)
    index = _Index(as_words(rows), first_id, sketcher, k, most_differing, threads, comm)
    if queries is None:
        asking = _Queries(index.words, np.arange(first_id, first_id + len(rows)))
    else:
        asking = _Queries(as_words(queries), np.full(len(queries), NO_ROW))

    plan = index.plan(asking, n_rows, threshold is not None, params.recall)
    matches = index.search(asking, plan)
    if threshold is None and plan != FULL_SCAN:
        lonely = np.flatnonzero(matches[:, -1] == index.no_match)
        matches[lonely] = index.search(asking.at(lonely), FULL_SCAN)
    found = matches != index.no_match
    similarities = sketcher.similarity_at((matches >> ID_BITS) / size * scale)
    ids = np.where(found, matches % 2**ID_BITS, NO_ROW)
    return Neighbors(ids, np.where(found, similarities, np.nan), plan)


def _is_large(k: int, n_rows: int) -> bool:
    """Whether keeping k matches in order would take longer than comparing all rows."""
    return k * k > n_rows


def _place_among_ranks(count: int, comm: Comm) -> tuple[int, int]:
    counts = comm.allgather(count)
    return sum(counts[: comm.rank]), sum(counts)


def _evenly_spread(count: int, wanted: int, comm: Comm) -> Array:
    """This rank's part of a sample that is the same for any number of ranks."""
    first, total = _place_among_ranks(count, comm)
    picks = np.unique(np.arange(wanted) * total // wanted) - first
    return picks[(picks >= 0) & (picks < count)]


class _Queries(NamedTuple):
    words: Array
    own_ids: Array

    def at(self, which: Array | slice) -> _Queries:
        return _Queries(self.words[which], self.own_ids[which])


@dataclass
class _Index:
    """One rank's rows. Its methods are collective."""

    words: Array
    first_id: int
    sketcher: MinHash | SimHash
    k: int
    most_differing: int
    threads: int
    comm: Comm

    @property
    def no_match(self) -> int:
        return (self.most_differing + 1) << ID_BITS

    def plan(self, queries: _Queries, n_rows: int, to_threshold: bool, recall: float) -> Plan:
        """Bands for the pairs at the threshold, or else for the true neighbours of a sample."""
        comm, size, measure = self.comm, self.sketcher.size, self.sketcher.measure
        n_queries = comm.sum(len(queries.words))
        if recall == 1 or n_queries <= 2 * _SAMPLED_QUERIES or n_rows < 2:
            return FULL_SCAN
        if _is_large(self.k, n_rows) and not to_threshold:
            return FULL_SCAN
        sample = queries.at(_evenly_spread(len(queries.words), _SAMPLED_QUERIES, comm))
        if to_threshold:
            wanted = np.bincount([self.most_differing], minlength=size + 1)
        else:
            differing = self.search(sample, FULL_SCAN).ravel() >> ID_BITS
            wanted = comm.sum(np.bincount(differing, minlength=size + 2)[:-1])
        some_rows = self.words[_evenly_spread(len(self.words), _SAMPLED_ROWS, comm)]
        some_queries = np.concatenate(comm.allgather(sample.words))
        shares = measure.pairwise(some_rows.view(np.uint8), some_queries.view(np.uint8))
        counts = np.rint(shares / measure.scale * 64 * self.words.shape[1] / measure.bits)
        typical = comm.sum(np.bincount(counts.astype(np.int64).ravel(), minlength=size + 1))
        typical[0] = 0  # a query itself, or copies, which end its search at once
        shape = size, self.words.shape[1], n_queries, n_rows
        return comm.on_root(lambda: cheapest_plan(wanted, typical, *shape, recall))

    def search(self, queries: _Queries, plan: Plan) -> Array:
        """The best matches of this rank's queries among the rows of all ranks."""
        comm = self.comm
        matches = np.empty((len(queries.words), self.k), np.int64)
        step = max(_BATCH_BYTES // (8 * (self.k + self.words.shape[1])) // comm.size, 1)
        starts = range(0, comm.allreduce(len(matches), max), step)
        with progress.task("searching", len(starts) * plan.bands) as advance:
            for start in starts:
                batches = comm.allgather(queries.at(slice(start, start + step)))
                words, own_ids = zip(*batches, strict=True)
                everyones = _Queries(np.concatenate(words), np.concatenate(own_ids))
                found = self._search_own_rows(everyones, plan, advance)
                mine = comm.exchange(np.split(found, np.cumsum([*map(len, words)])[:-1]))
                best = mine[0] if comm.size == 1 else np.sort(np.hstack(mine))
                matches[start : start + step] = best[:, : self.k]
        return matches

    def _search_own_rows(self, queries: _Queries, plan: Plan, advance: progress.Advance) -> Array:
        matches = np.full((len(queries.words), self.k), self.no_match)
        measure = self.sketcher.measure
        search = Search(*queries, self.words, self.first_id, measure.compiled.low, matches)
        if plan == FULL_SCAN and _is_large(self.k, len(self.words)):
            self._rank_all(search, advance)
            return matches
        numbers = np.arange(max(len(self.words), len(matches)))
        same_rows = np.array_equal(queries.own_ids, self.first_id + numbers[: len(self.words)])

        def entries(number: int) -> tuple[Array, Array]:
            band = random_band(number, plan.length, self.sketcher.size, measure.bits)
            stored = band.sorted_entries(self.words, numbers, PLACE_BITS)
            if same_rows:
                return stored, stored
            return band.sorted_entries(queries.words, numbers, PLACE_BITS), stored

        for first in range(0, plan.bands, self.threads):
            bands = range(first, min(first + self.threads, plan.bands))
            for asking, stored in thread_map(entries, bands, self.threads):
                self._search_band(search, asking, stored, advance)
        return matches

    def _rank_all(self, search: Search, advance: progress.Advance) -> None:
        queries, rows = search.queries.view(np.uint8), search.rows.view(np.uint8)
        step = _PAIRS_AT_ONCE // (len(rows) + self.k) + 1

        def rank_some(first: int) -> None:
            interrupts.allow()
            rank_all(
                search, some := queries[first : first + step], rows, first, self.most_differing
            )
            advance(len(some) / len(queries))

        thread_map(rank_some, range(0, len(queries), step), self.threads)

    def _search_band(
        self, search: Search, asking: Array, stored: Array, advance: progress.Advance
    ) -> None:
        def search_part(part: Array) -> None:
            interrupts.allow()
            start = np.searchsorted(stored, part[0] >> PLACE_BITS << PLACE_BITS)
            search_buckets(search, part, stored[start:])
            advance(len(part) / len(asking))

        # A band holds each query once, so threads never write to the same matches.
        step = min(max(-(-len(asking) // (2 * self.threads)), 64), 2**14)
        parts = [asking[at : at + step] for at in range(0, len(asking), step)]
        thread_map(search_part, parts, self.threads)
