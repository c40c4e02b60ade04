"""A sample of the stream in which a row's chance follows its share of the weight and the cost."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels.streaming.reservoir import add_up, chances, draw
from mpiclust.streaming.members import Members, Table
from mpiclust.streaming.state import Stateful
from mpiclust.streaming.summary import Goal, Use

_MOST_PIECES = 512
_SHARE_BY_COST = 0.25


@dataclass(frozen=True)
class Drawn(Table):
    weights: Array
    costs: Array
    lots: Array


class Reservoir(Stateful):
    """All rows while they fit, and after that at most `size` in expectation.

    A row stays while its random lot is below its chance. Chances only fall, so it makes no
    difference when the losers are swept out.
    """

    state = ("n_offered", "totals", "drawn")

    def __init__(self, goal: Goal, size: int) -> None:
        self.size, self.key = size, goal.key(Use.LOTS)
        self.n_offered = 0
        self.totals = np.zeros(2)
        """Of the weights and the costs."""
        none = goal.no_members()
        self.drawn = Drawn(none.stored, none.ids, *np.empty((3, 0)))

    @property
    def is_whole(self) -> bool:
        return self.n_offered <= self.size

    @property
    def drawn(self) -> Drawn:
        self._sweep()
        return self._pieces[0]

    @drawn.setter
    def drawn(self, drawn: Drawn) -> None:
        self._pieces, self._n_held = [drawn], len(drawn)

    def offer(self, rows: Members, costs: Array | None = None) -> None:
        """Without costs, the sample is uniform by weight."""
        costs = np.zeros(len(rows)) if costs is None else costs
        self.n_offered += len(rows)
        self.totals[:] = add_up(rows.weights, costs, *self.totals)
        at, lots = draw(self.key, rows.ids, rows.weights, costs, self._rates())
        self._hold(Drawn(rows.stored.take(at, 0), rows.ids[at], rows.weights[at], costs[at], lots))

    def merge(self, other: Self, n_rows_before: int) -> None:
        self.n_offered += other.n_offered
        self.totals += other.totals
        self._hold(other.drawn.following(n_rows_before))

    def sample(self) -> Members:
        """Weighted so that its cost for any centers is that of the stream in expectation."""
        drawn = self.drawn
        weights = drawn.weights / self._chances(drawn)
        return Members(drawn.stored, drawn.ids, weights, np.zeros(len(drawn)))

    def _hold(self, drawn: Drawn) -> None:
        self._pieces.append(drawn)
        self._n_held += len(drawn)
        if self._n_held > 2 * self.size or len(self._pieces) > _MOST_PIECES:
            self._sweep()

    def _sweep(self) -> None:
        if len(self._pieces) > 1:
            for place, piece in enumerate(self._pieces):
                if not (stays := piece.lots < self._chances(piece)).all():
                    self._pieces[place] = piece[np.flatnonzero(stays)]
            self.drawn = Drawn.union(self._pieces)

    def _chances(self, drawn: Drawn) -> Array:
        return chances(drawn.weights, drawn.costs, self._rates())

    def _rates(self) -> tuple[float, float]:
        if self.is_whole:
            return math.inf, 0.0
        weight, cost = self.totals.tolist()
        if not cost:
            return self.size / weight, 0.0
        return self.size * (1 - _SHARE_BY_COST) / weight, self.size * _SHARE_BY_COST / cost
