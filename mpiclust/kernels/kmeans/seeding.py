"""The inner loop of k-means++."""

import numpy as np

from mpiclust.arrays import Array
from mpiclust.kernels.compiler import kernel
from mpiclust.kernels.euclidean import squared_distance

_PROPOSALS_A_CENTER, _MOST_PROPOSALS, _MOST_PROPOSED_VALUES = 16, 8192, 2**23


def proposal_count(n_picked: int, k: int, d: int) -> int:
    wanted = _PROPOSALS_A_CENTER * (k - n_picked) if n_picked else 1
    return min(wanted, _MOST_PROPOSALS, _MOST_PROPOSED_VALUES // d + 1)


@kernel
def accept_proposals(points: Array, needed: Array, most: int) -> Array:
    """In order, up to `most` points whose squared distance to those before exceeds `needed`."""
    accepted, count = np.empty(min(most, len(points)), np.int64), 0
    for i in range(len(points)):
        j = 0
        while j < count and squared_distance(points, i, points, accepted[j]) > needed[i]:
            j += 1
        if j == count and count < most:
            accepted[count] = i
            count += 1
        if count == most:
            break
    return accepted[:count]
