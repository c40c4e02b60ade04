"""Other ways to do farthest-first from row 0."""

from collections.abc import Callable
from functools import partial

import numpy as np

from mpiclust.arrays import Array, Matrix, dense, is_sparse


def farthest_first_peers(rows: Matrix, k: int) -> dict[str, Callable[[], Array]]:
    """fpsample takes up to 8 columns, and there it is far ahead of the loop on many rows."""
    n, d = rows.shape
    peers: dict[str, Callable[[], Array]] = {}
    if d <= 8:
        heights = (3, 5) if n < 10_000 else (7, 9)
        peers = {f"fpsample h={h}": partial(_bucket_sampling, rows, k, h) for h in heights}
    if d > 8 or k <= 100:
        peers["NumPy"] = partial(numpy_farthest_first, rows, k)
    return peers


def numpy_farthest_first(rows: Matrix, k: int, with_weights: bool = False) -> Array:
    norms = (
        rows.multiply(rows).sum(axis=1) if is_sparse(rows) else np.einsum("ij,ij->i", rows, rows)
    )
    least, labels = np.full(len(norms), np.inf, rows.dtype), np.zeros(len(norms), np.int32)
    picks = [0]
    for number in range(k):
        values = rows @ (-2 * dense(rows[picks[-1] : picks[-1] + 1])[0])
        values += norms
        values += norms[picks[-1]]
        if with_weights:
            labels[values < least] = number
        picks.append(np.minimum(least, values, out=least).argmax())
    return np.bincount(labels) if with_weights else np.array(picks[:k])


def _bucket_sampling(rows: Array, k: int, height: int) -> Array:
    import fpsample

    return fpsample.bucket_fps_kdline_sampling(rows, k, h=height, start_idx=0)
