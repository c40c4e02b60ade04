"""A k-center problem on the rows of all ranks, and the steps that every method needs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mpiclust.arrays import Array
from mpiclust.comm.collectives import Comm
from mpiclust.coreset import Coreset
from mpiclust.data.rows import Block, Rows
from mpiclust.distributed.common.farthest import Farthest, farthest_rows
from mpiclust.distributed.common.fetching import fetch
from mpiclust.distributed.common.fixed import Fixed, load_fixed, solution_with
from mpiclust.distributed.common.traversal import Traversal
from mpiclust.metrics.base import Metric, nearest_by
from mpiclust.params.kcenter import KCenterParams
from mpiclust.result import Solution
from mpiclust.sequential.kcenter.cover_search import MOST_POINTS
from mpiclust.sequential.objective import surrogates_to

Watch = Callable[[Block, Array, Array], None]
"""Sees each block of a pass, with its labels and surrogates."""


@dataclass
class Task:
    rows: Rows
    comm: Comm
    k: int
    """New centers."""
    z: float
    most_outlier_rows: int
    fixed: Fixed = field(repr=False)
    rng: np.random.Generator
    """In the same state on all ranks: see `root_rng`."""
    effort: float

    @classmethod
    def of(cls, rows: Rows, params: KCenterParams, comm: Comm) -> Task:
        fixed, rng = (
            load_fixed(rows, params.fixed, comm),
            np.random.default_rng(params.random_state),
        )
        k, z = params.n_clusters or rows.n_total, float(params.n_outliers)
        return cls(rows, comm, k, z, _most_rows_within(z, rows, comm), fixed, rng, params.effort)

    @property
    def metric(self) -> Metric:
        return self.rows.metric

    @property
    def usual_outlier_rows(self) -> float:
        return self.z / self.rows.total_weight * self.rows.n_total

    @property
    def most_points(self) -> int:
        """In a summary, all of whose pairs are measured."""
        cost_of_pair = self.rows.n_columns + 7 if self.metric.id_columns == 0 else 10
        return int(np.clip(np.sqrt(1e10 * self.effort / cost_of_pair), 2048, MOST_POINTS))

    @property
    def is_searchable(self) -> bool:
        """With more centers, a summary would leave the search too little choice."""
        points_a_center = 3 if self.z or self.rows.n_total <= self.most_points else 4
        return 0 < points_a_center * self.k <= (MOST_POINTS if self.z else self.most_points)

    def root_rng(self) -> np.random.Generator:
        """For a master step, which would otherwise put the ranks' generators out of step."""
        return np.random.default_rng(self.rng.integers(2**62))

    def fetch(self, ids: Array) -> Coreset:
        return fetch(self.rows, ids, self.comm)

    def traversal(self, start: int | None = None) -> Traversal:
        return Traversal(self.rows, self.comm, start, self.fixed.points)

    def ceilings(self, points: Array) -> Array:
        """Surrogates to the fixed centers."""
        return surrogates_to(points, self.metric, self.fixed.points)

    def floor_for(self, radius: float) -> float:
        """The largest surrogate whose distance is at most `radius`, in spite of rounding."""
        near = self.metric.to_surrogate(radius) * (1 + np.arange(-8, 9) * 2.0**-53)
        return float(near.max(initial=0, where=self.metric.to_distance(near) <= radius) or near[0])

    def measure(
        self, centers: Array, spare_rows: int = 0, watch: Watch | None = None
    ) -> tuple[float, Farthest]:
        """One pass: the radius, as a surrogate, of these and the fixed centers.

        Also the outliers, the row at the radius, and about `spare_rows` after it.
        """
        rows = self.rows
        everyone = np.concatenate([centers, self.fixed.points]) if len(self.fixed.ids) else centers
        search = self.metric.search(everyone)

        def surrogates_of(block: Block) -> Array:
            labels, surrogates = nearest_by(search, block.points)
            if watch is not None:
                watch(block, labels, surrogates)
            return surrogates

        budget = self.z + spare_rows * rows.total_weight / rows.n_total
        far = farthest_rows(rows, surrogates_of, budget, self.comm)
        return float(far.surrogates[far.count_within(self.z) :].max(initial=0)), far

    def solution(self, ids: Array, lower_bound: float, **known: Any) -> Solution:
        return solution_with(
            self.fixed, ids, self.rows, self.comm, lower_bound=lower_bound, **known
        )


def _most_rows_within(z: float, rows: Rows, comm: Comm) -> int:
    weights = rows.weights
    if weights is None or not z:
        return int(z)

    def lightest_of(block: Block) -> float:
        return float(weights[block.span].min(initial=np.inf, where=weights[block.span] > 0))

    lightest = comm.allreduce(min(rows.map(lightest_of, is_pass=False), default=np.inf), min)
    return int(min(z / lightest * (1 + 1e-9), rows.n_total))
