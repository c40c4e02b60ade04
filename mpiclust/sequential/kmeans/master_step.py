"""oneDAL's step 2: new centers from the tally of all ranks."""

from mpiclust.arrays import Array
from mpiclust.sequential.kmeans.tally import Tally


def new_centers(tally: Tally, candidates: Array) -> tuple[Array, Array]:
    """Means, and their clusters' weights.

    Empty clusters take, in order, the `candidates`: the farthest rows, farthest first. As in
    oneDAL, such a row still counts in the mean of its old cluster.
    """
    centers, weights = tally.means_and_weights(candidates.shape[1])
    if len(candidates):
        empty = tally.counts == 0
        centers[empty] = candidates[: empty.sum()]
    return centers, weights
