"""k-center, with or without outliers, on a weighted net of the stream."""

from dataclasses import replace
from typing import Self

from mpiclust.arrays import Array
from mpiclust.result import Solution
from mpiclust.sequential.kcenter.charikar import charikar
from mpiclust.sequential.kcenter.gonzalez import farthest_first
from mpiclust.streaming.members import Members
from mpiclust.streaming.net import FullNet, Net
from mpiclust.streaming.reservoir import Reservoir
from mpiclust.streaming.summary import Goal, Summary, chosen


class NetCoreset(Summary):
    """Finished by Charikar's greedy, so the radius is at most 3 optima and 5 times the spread."""

    state = (*Summary.state, "net")

    def __init__(self, goal: Goal, net: Net) -> None:
        super().__init__(goal)
        self.net = net

    @classmethod
    def by_doubling(cls, goal: Goal, size: int) -> NetCoreset:
        """Ceccarello, Pietracaprina and Pucci (2019). Their phi is a quarter of the spacing."""
        return cls(goal, Net(goal, size, slack=2))

    @classmethod
    def at_spacing(cls, goal: Goal, size: int, spacing: float) -> NetCoreset:
        """Their second pass. The spacing grows only if `size` is too small for it."""
        net = FullNet(goal, size)
        net.spacing = spacing
        return cls(goal, net)

    def absorb(self, rows: Members) -> None:
        self.net.absorb(rows)

    def kept(self) -> Members:
        return self.net.members

    def finish(self, z: float) -> Solution:
        goal, members = self.goal, self.kept()
        if len(members) <= goal.k:
            return chosen(members, lower_bound=0.0)
        found = charikar(goal.coreset(members), goal.metric, goal.k, z, threads=goal.threads)
        return chosen(members, found.centers, max(found.lower_bound, self._packing_bound(z)))

    def _packing_bound(self, z: float) -> float:
        """Of k + z + 1 rows, two share a cluster."""
        goal, count = self.goal, self.goal.k + int(z) + 1
        if (z and self.is_weighted) or count > len(self.kept()):
            return 0.0
        _, gaps = farthest_first(goal.metric.embed(self.kept().stored), goal.metric, count)
        return goal.metric.to_distance(gaps[-1]) / 2


class NetAndSample(NetCoreset):
    """One-pass `auto`. The net keeps what is far out; where that is more than it has room for, as
    with a share of outliers, a uniform sample shows the bulk better."""

    state = (*NetCoreset.state, "reservoir")

    def __init__(self, goal: Goal, net_size: int, sample_size: int) -> None:
        super().__init__(goal, FullNet(goal, net_size))
        self.reservoir = Reservoir(goal, sample_size)

    def absorb(self, rows: Members) -> None:
        self.net.absorb(rows)
        self.reservoir.offer(rows)

    def absorb_twin(self, other: Self) -> None:
        self.net.absorb(other.net.members.following(self.n_rows))
        self.reservoir.merge(other.reservoir, self.n_rows)

    def finish(self, z: float) -> Solution:
        if self.reservoir.is_whole:
            return self.solved(self.reservoir.sample(), z, is_exact=True)
        if z / self.total_weight * self.n_rows > self.net.leaders.capacity / 4:
            solution = self.solved(self.reservoir.sample(), z, is_exact=False)
            return replace(solution, lower_bound=self._packing_bound(z))
        solution = self.solved(self.kept(), z, is_exact=True)
        # Moving the rows and the optimal centers to their members costs two spreads at most.
        moved = (solution.lower_bound or 0) - 2 * float(self.kept().spreads.max())
        return replace(solution, lower_bound=max(moved, self._packing_bound(z)))

    def upper_bound(self, centers: Array, z: float) -> float:
        members = self.reservoir.sample() if self.reservoir.is_whole else self.kept()
        return members.cost_bound(centers, self.goal.metric, self.goal.power, z)
