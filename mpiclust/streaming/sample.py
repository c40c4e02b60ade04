"""Outliers by sampling (Charikar, O'Callaghan and Panigrahy 2003).

The centers may leave out a little more than their share of a uniform sample. They then serve all
but a little more than that share of the stream within `sample_radius`.
"""

import math
from dataclasses import replace
from typing import Self

from mpiclust.arrays import Array
from mpiclust.result import Solution
from mpiclust.sequential.kcenter.charikar import BallSizes, charikar
from mpiclust.sequential.objective import trimmed_maximum
from mpiclust.streaming.members import Members
from mpiclust.streaming.reservoir import Reservoir
from mpiclust.streaming.summary import Goal, Summary, chosen

_BALLS = BallSizes(
    inner=2, outer=4, padded=False
)  # the optimal centers may be absent from a sample


class Sample(Summary):
    state = (*Summary.state, "reservoir")
    is_sample = True

    def __init__(self, goal: Goal, size: int, epsilon: float) -> None:
        super().__init__(goal)
        self.reservoir = Reservoir(goal, size)
        self.epsilon = epsilon

    def absorb(self, rows: Members) -> None:
        self.reservoir.offer(rows)

    def absorb_twin(self, other: Self) -> None:
        self.reservoir.merge(other.reservoir, self.n_rows)

    def kept(self) -> Members:
        return self.reservoir.sample()

    def finish(self, z: float) -> Solution:
        goal, sample = self.goal, self.kept()
        share = z / self.total_weight
        if not self.reservoir.is_whole:
            share = min(share * (1 + self.epsilon), (1 + share) / 2)
        budget = z if self.reservoir.is_whole else share * sample.weights.sum()
        if goal.power == math.inf and len(sample) > goal.k:
            coreset = goal.coreset(sample)
            found = charikar(coreset, goal.metric, goal.k, budget, _BALLS, threads=goal.threads)
            solution = chosen(sample, found.centers)
        else:
            solution = replace(goal.solve(sample, budget), lower_bound=None)
        _, distances = sample.nearest(solution.centers, goal.metric)
        facts = {"sample_radius": trimmed_maximum(distances, sample.weights, budget)}
        return replace(solution, coreset_size=len(sample), facts=solution.facts | facts)

    def upper_bound(self, centers: Array, z: float) -> float | None:
        return super().upper_bound(centers, z) if self.reservoir.is_whole else None
