"""The step that doubling and Meyerson's algorithm share: a row joins its nearest member or
becomes one.

The shared search finds the nearest of the members that exist when a stretch of rows begins, and a
scalar loop looks at those opened since. The outcome is that of taking one row at a time.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels.streaming.absorbing import Rule, open_members
from mpiclust.metrics.base import Improve, Metric
from mpiclust.streaming.members import Members, Table
from mpiclust.streaming.state import Stateful
from mpiclust.streaming.summary import Goal
from mpiclust.threads import even_spans, thread_map

_FIRST_STRETCH = 1024
"""Stretches double from here, so that little searching is lost when the members overflow."""
_MANY_OPENED = 256
"""Halves the stretch, whose later rows are searched again for each few new members."""
_WORTH_A_THREAD = 2**22
"""In values compared."""
_TIER_ENDS = tuple(4**power for power in range(3, 12))


@dataclass(frozen=True)
class _Seekers(Table):
    """Rows of a stretch, embedded, with the nearest member that each has met."""

    weights: Array
    places: Array
    """In the stretch."""
    labels: Array
    nearest: Array

    @classmethod
    def of(cls, rows: Members, metric: Metric) -> Self:
        n = len(rows)
        none_yet = np.zeros(n, np.int32), np.full(n, np.inf)
        return cls(metric.embed(rows.stored), rows.ids, rows.weights, np.arange(n), *none_yet)


class Leaders(Stateful):
    """Takes rows until it has one member more than `capacity`."""

    state = ("members", "gaps")

    def __init__(self, goal: Goal, capacity: float) -> None:
        self.goal, self.capacity = goal, capacity
        self.members = goal.no_members()
        self.gaps = np.empty(0)
        """From each member to the nearest earlier one."""
        self._stretch = _FIRST_STRETCH
        self._searches: dict[tuple[int, int], Improve] = {}
        self._searched = self.members.stored
        """Tells whether those are still of these members, which `restore` replaces."""

    @property
    def overflows(self) -> bool:
        return len(self.members) > self.capacity

    def emptied(self) -> Leaders:
        return Leaders(self.goal, self.capacity)

    def absorb(self, rows: Members, rule: Rule, in_tiers: bool = False) -> int:
        """Returns how many rows it took.

        `in_tiers`, a row joins the nearest of the first 64 members if that is within the threshold,
        else of the first 256, and so on. Early members cover most rows, so few search them all.
        """
        done = 0
        while done < len(rows) and not self.overflows:
            stretch, known = rows[done : done + self._stretch], len(self.members)
            done += self._absorb_stretch(stretch, rule, _TIER_ENDS if in_tiers else ())
            if len(self.members) - known > max(_MANY_OPENED, known // 16):
                self._stretch = max(len(stretch) // 2, _FIRST_STRETCH)
            else:
                self._stretch = max(self._stretch, 2 * len(stretch))
        return done

    def _absorb_stretch(self, rows: Members, rule: Rule, tier_ends: Sequence[int]) -> int:
        """Stops at an overflow, and when a tier fills, which changes the rule for the next row."""
        metric, known = self.goal.metric, len(self.members)
        full_ends = [0, *(end for end in tier_ends if end <= known)]
        most = min([self.capacity + 1, *(end for end in tier_ends if end > known)])
        searches = self._searches_of(pairwise(sorted({*full_ends, known})))
        tiers = searches[: len(full_ends) - 1]
        everyone = _Seekers.of(rows, metric)
        seekers = self._unserved(everyone, tiers, rule.threshold) if tiers else everyone
        if known > full_ends[-1]:
            self._apply(searches[-1], known - full_ends[-1], seekers)
        opened = self._open(seekers, rule, int(min(most - known, len(rows))))
        taken = int(seekers.places[opened[-1]]) + 1 if known + len(opened) == most else len(rows)
        if len(opened):
            fresh = rows[seekers.places[opened]].standing_for_nothing()
            self.members = Members.union([self.members, fresh])
            self._searched = self.members.stored
            self.gaps = np.concatenate([self.gaps, seekers.nearest[opened]])
            seekers.nearest[opened] = 0
        distances = seekers.nearest
        if tiers:
            distances = metric.to_distance(everyone.nearest)
            everyone.labels[seekers.places] = seekers.labels
            distances[seekers.places] = seekers.nearest
        self.members = self.members.adding(
            rows, everyone.labels[:taken], distances, self.goal.power
        )
        return taken

    def _unserved(self, seekers: _Seekers, tiers: Sequence[Improve], threshold: float) -> _Seekers:
        """Copies of those that no tier has a member for. The others get theirs in place."""
        limit = self.goal.metric.to_surrogate(threshold)

        def search(part: slice) -> _Seekers:
            some = seekers[part]
            for improve in tiers:
                improve(some.stored, some.labels, some.nearest)
                if len(served := np.flatnonzero(some.nearest <= limit)):
                    at = some.places[served]
                    seekers.labels[at], seekers.nearest[at] = (
                        some.labels[served],
                        some.nearest[served],
                    )
                    some = some[np.flatnonzero(some.nearest > limit)]
                if not len(some):
                    break
            return some

        parts = self._parts(seekers, _TIER_ENDS[1])
        return _Seekers.union(thread_map(search, parts, self.goal.threads))

    def _open(self, seekers: _Seekers, rule: Rule, room: int) -> Array:
        """Which become members, up to `room`. Surrogates up to there turn into distances."""
        metric, power, known = self.goal.metric, self.goal.power, len(self.members)
        opened, count, done = np.empty(room, np.int64), 0, 0
        while done < len(seekers) and count < room:
            rest, first_label = seekers[done:], known + count
            # As many comparisons as take the time of one more search.
            patience = 400_000 // (rest.stored.shape[1] + 8) + 2 * len(rest)
            columns, found = (rest.stored, rest.weights, rest.ids), (rest.labels, rest.nearest)
            taken, more = open_members(
                metric.compiled,
                *columns,
                rule,
                power,
                first_label,
                patience,
                *found,
                opened[count:],
            )
            fresh = opened[count : count + more]
            fresh += done
            done, count = done + taken, count + more
            if done < len(seekers) and count < room:
                self._apply(metric.search(seekers.stored[fresh], first_label), more, seekers[done:])
        return opened[:count]

    def _searches_of(self, tiers: Iterable[tuple[int, int]]) -> list[Improve]:
        """Members only join at the end, so the search of a range of them stays good."""
        metric, stored = self.goal.metric, self.members.stored
        kept = self._searches if self._searched is stored else {}
        self._searched, self._searches = (
            stored,
            {
                (start, stop): kept.get((start, stop))
                or metric.search(metric.embed(stored[start:stop]), start)
                for start, stop in tiers
            },
        )
        return [*self._searches.values()]

    def _apply(self, improve: Improve, n_centers: int, seekers: _Seekers) -> None:
        parts = self._parts(seekers, n_centers)
        columns = seekers.stored, seekers.labels, seekers.nearest
        thread_map(
            lambda part: improve(*(each[part] for each in columns)), parts, self.goal.threads
        )

    def _parts(self, seekers: _Seekers, n_centers: int) -> list[slice]:
        """One for each thread that is worth waking."""
        n, d = seekers.stored.shape
        count = min(self.goal.threads, n * (d + 2) * (n_centers + 32) // _WORTH_A_THREAD + 1, n)
        return even_spans(n, count)
