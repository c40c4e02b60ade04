"""When Lloyd's algorithm has converged."""

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels.compiler import kernel
from mpiclust.kernels.euclidean import squared_distance


@kernel
def has_converged(means: Array, weights: Array, centers: Array, tol: float) -> bool:
    """Whether the squared moves add up to at most `tol` times the means' variance in a column."""
    k, d = means.shape
    middle, whole, moves, variance = np.zeros((1, d)), 0.0, 0.0, 0.0
    for j in range(k):
        whole += weights[j]
    for j in range(k):
        for f in range(d):
            middle[0, f] += weights[j] / whole * means[j, f]
    for j in range(k):
        variance += weights[j] / whole * squared_distance(means, j, middle, 0)
        moves += squared_distance(means, j, centers, j)
    return moves <= tol * variance / d
