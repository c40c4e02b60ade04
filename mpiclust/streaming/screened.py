"""One-pass `auto` for k-median and k-means: a large sample, and facilities for what it misses.

A sample holds the bulk of the stream well but can miss a small group that deserves a center.
Meyerson's facilities find such groups. A row's cost to the first row bounds its cost to the
facilities, so that one distance tells how likely it is to matter, and most rows need no search.
"""

import copy
from typing import Self

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels.streaming.absorbing import Rule, screen
from mpiclust.kernels.streaming.reservoir import add_up
from mpiclust.result import Solution
from mpiclust.streaming.members import Members
from mpiclust.streaming.meyerson import Phases
from mpiclust.streaming.reservoir import Reservoir
from mpiclust.streaming.summary import Goal, Summary, Use

_SEARCHED_TOGETHER = 2048
_OVERSAMPLING = 4
"""A group that is worth a facility gets at least this many rows past the screen, on average."""


class ScreenedSample(Summary):
    state = (*Summary.state, "reservoir", "facilities", "waiting", "anchors")
    is_sample = True

    def __init__(self, goal: Goal, size: int, n_facilities: int) -> None:
        super().__init__(goal)
        self.reservoir = Reservoir(goal, size)
        self.facilities = Phases(goal, n_facilities)
        self.waiting = goal.no_members()
        self.anchors = goal.no_members()
        """The first row of each stream that is merged here. New rows join the first."""
        self._key = goal.key(Use.SCREEN)

    @property
    def waiting(self) -> Members:
        """Rows that passed the screen, weighted to make up for those that did not."""
        return Members.union(self._passed)

    @waiting.setter
    def waiting(self, rows: Members) -> None:
        self._passed, self._n_waiting = [rows], len(rows)

    def absorb(self, rows: Members) -> None:
        metric, power = self.goal.metric, self.goal.power
        if not len(self.anchors):
            self.anchors = rows[np.array([0])].standing_for_nothing()
        points, anchor = metric.embed(rows.stored), metric.embed(self.anchors.stored[:1])
        costs, start = np.empty(len(rows)), 0
        while start < len(rows):
            price, rest = self.facilities.price / _OVERSAMPLING, slice(start, None)
            at = np.empty(_SEARCHED_TOGETHER - self._n_waiting, np.int64)
            columns = points[rest], rows.weights[rest], rows.ids[rest]
            rule = Rule(price=price, key=self._key)
            taken, count = screen(metric.compiled, *columns, anchor, rule, power, costs[rest], at)
            if count:
                at = at[:count] + start
                passed = rows[at]
                if price:
                    passed.weights[:] *= np.maximum(price / costs[at], 1)
                self._passed.append(passed)
                self._n_waiting += count
            if self._n_waiting == _SEARCHED_TOGETHER:
                self.facilities.absorb(waiting := self.waiting)
                self.waiting = waiting[:0]
            start += taken
        self.reservoir.offer(rows, costs)
        totals = self.anchors.weights, self.anchors.spreads
        totals[0][0], totals[1][0] = add_up(rows.weights, costs, totals[0][0], totals[1][0])

    def absorb_twin(self, other: Self) -> None:
        self.reservoir.merge(other.reservoir, self.n_rows)
        self.facilities.absorb(other._all_facilities().members.following(self.n_rows))
        self.anchors = Members.union([self.anchors, other.anchors.following(self.n_rows)])

    def kept(self) -> Members:
        sample = self.reservoir.sample()
        if self.reservoir.is_whole:
            return sample
        facilities = self._all_facilities()
        if not facilities.price:  # every distinct row is one
            return facilities.members
        members = facilities.members
        labels, _ = sample.nearest(members.stored, self.goal.metric)
        missed = members[np.flatnonzero(np.bincount(labels, minlength=len(members)) == 0)]
        return Members.union([sample, missed]) if len(missed) else sample

    def finish(self, z: float) -> Solution:
        return self.solved(self.kept(), z, is_exact=self._is_exact())

    def upper_bound(self, centers: Array, z: float) -> float:
        members = self.kept() if self._is_exact() else self.anchors
        return members.cost_bound(centers, self.goal.metric, self.goal.power, z)

    def _is_exact(self) -> bool:
        return self.reservoir.is_whole or not (
            self.facilities.price or self._all_facilities().price
        )

    def _all_facilities(self) -> Phases:
        facilities = copy.deepcopy(self.facilities)
        facilities.absorb(self.waiting)
        return facilities
