"""Nesterov's momentum, for the long slow drift of Lloyd's centers on overlapping clusters."""

from mpiclust.arrays import Array
from mpiclust.kernels import simd
from mpiclust.kernels.compiler import kernel

_SHARE = 0.8


@kernel
def push_ahead(means: Array, earlier_means: Array, centers: Array, is_wanted: bool) -> None:
    """Given that `centers` led to `means`, moves them to where to try next.

    A center that overshot goes only to its mean. `earlier_means` become `means`.
    """
    k, d = means.shape
    for j in range(k):
        onward = simd.splat(means.dtype.type(0), 8)
        for f in range(0, d if is_wanted else 0, 8):
            mean = simd.load_first(means, j * d + f, d - f, 8)
            drift = mean - simd.load_first(earlier_means, j * d + f, d - f, 8)
            onward = onward + drift * (mean - simd.load_first(centers, j * d + f, d - f, 8))
        share = means.dtype.type(_SHARE if simd.lane_sum(onward) > 0 else 0)
        for f in range(d):
            mean = means[j, f]
            centers[j, f] = mean + share * (mean - earlier_means[j, f]) if share else mean
            earlier_means[j, f] = mean
