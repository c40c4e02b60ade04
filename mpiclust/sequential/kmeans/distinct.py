"""Equal points of a coreset as one, in an order that does not depend on the order of the rows."""

from typing import NamedTuple

import numpy as np

from mpiclust.arrays import Array
from mpiclust.coreset import Coreset
from mpiclust.kernels.euclidean import squared_gaps, widen_box
from mpiclust.kernels.hashing import uniforms


class Distinct(NamedTuple):
    points: Array
    """As given, since they may be too large to copy."""
    order: Array
    """The places in `points` of the distinct ones."""
    weights: Array
    low: Array
    high: Array
    """The corners of their box, in float64."""

    @staticmethod
    def of(coreset: Coreset) -> Distinct:
        if not coreset.weights.all():
            coreset = coreset[coreset.weights > 0]
        points = np.ascontiguousarray(coreset.points)
        low, high = points[0].astype(np.float64), points[0].astype(np.float64)
        widen_box(points, low, high)
        # Distinct points all but never lie at one distance from a generic place.
        keys = squared_gaps(points, (low + (high - low) * uniforms(0, 0, len(low)))[None])
        order = keys.argsort()
        keys = keys[order]
        is_first = np.ones(len(order), bool)
        ties = (keys[1:] == keys[:-1]).nonzero()[0]
        if len(ties):  # whose order would differ between machines
            order = order[np.lexsort((order, keys))]
            is_first[ties + 1] = (points[order[ties]] != points[order[ties + 1]]).any(axis=1)
        firsts = is_first.nonzero()[0]
        weights = np.add.reduceat(coreset.weights[order], firsts)
        return Distinct(points, order[firsts], weights, low, high)
