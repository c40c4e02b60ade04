"""Putting centers that lie near each other into groups."""

import numpy as np

from mpiclust.arrays import Array


def bisected(centers: Array, n_groups: int) -> tuple[Array, Array]:
    """An order of the centers, and where its groups start: near each other, in sizes of fours."""
    k = len(centers)
    starts = np.minimum(np.arange(n_groups + 1) * -(-k // 4) // n_groups * 4, k)
    order, cuts = np.arange(k), np.array([0, n_groups])
    while len(cuts) <= n_groups:
        firsts, sizes = starts[cuts[:-1]], np.diff(starts[cuts])
        part = np.repeat(np.arange(len(sizes)), sizes)
        offsets = centers[order] - (np.add.reduceat(centers[order], firsts) / sizes[:, None])[part]
        offsets /= np.abs(offsets).max() or 1
        along = np.einsum("ij,ij->i", offsets, offsets[firsts][part])
        for _ in range(2):  # towards each part's principal axis
            axes = np.add.reduceat(offsets * along[:, None], firsts)
            along = np.einsum("ij,ij->i", offsets, axes[part])
        order = order[np.lexsort((along, part))]
        cuts = np.union1d(cuts, (cuts[:-1] + cuts[1:]) // 2)
    return order.astype(np.int32), starts
