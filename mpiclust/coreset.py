"""The weighted point set that summaries produce and sequential solvers take."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from mpiclust.arrays import Array


@dataclass(frozen=True)
class Coreset:
    points: Array
    """Dense, and embedded by the metric."""
    weights: Array
    """float64: the weight of the rows that each point stands for."""
    ids: Array
    """int64: the global row id of each point."""
    radius: float = 0.0
    """No row is farther than this from the point that stands for it."""

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, which: Array | slice) -> Coreset:
        return Coreset(self.points[which], self.weights[which], self.ids[which], self.radius)

    @staticmethod
    def union(parts: Iterable[Coreset]) -> Coreset:
        parts = list(parts)
        return Coreset(
            np.concatenate([part.points for part in parts]),
            np.concatenate([part.weights for part in parts]),
            np.concatenate([part.ids for part in parts]),
            max(part.radius for part in parts),
        )
