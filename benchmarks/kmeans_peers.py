"""Other libraries' Lloyd, on all rows, for a fixed number of iterations. Each returns centers."""

from collections.abc import Callable
from functools import partial

import numpy as np

import mpiclust
from benchmarks.harness import CORES
from mpiclust.arrays import Array, Matrix, is_sparse

_MOST_ELKAN_BOUNDS = 2**27


def cost_on(rows: Matrix, centers: Array, weights: Array | None = None) -> float:
    model = mpiclust.KMeans(len(centers), init=centers, max_iter=0)
    return model.fit(rows, sample_weight=weights).inertia_


def lloyd_peers(
    rows: Matrix, start: Array, iterations: int, weights: Array | None = None
) -> dict[str, Callable[[], Array]]:
    """Those that take such rows."""
    peers: dict[str, Callable[..., Array]] = {
        "scikit-learn": partial(_scikit_learn, algorithm="lloyd", weights=weights)
    }
    if rows.shape[0] * len(start) <= _MOST_ELKAN_BOUNDS:
        peers["scikit-learn (Elkan)"] = partial(_scikit_learn, algorithm="elkan", weights=weights)
    if weights is None:
        peers["daal4py"] = _daal4py
    if rows.dtype == np.float32 and not is_sparse(rows):
        peers["faiss"] = partial(_faiss, weights=weights)
        if weights is None:
            peers["SuperKMeans (own start)"] = _superkmeans
    return {name: partial(peer, rows, start, iterations) for name, peer in peers.items()}


def _scikit_learn(
    rows: Matrix, start: Array, iterations: int, algorithm: str, weights: Array | None
) -> Array:
    from sklearn.cluster import KMeans

    model = KMeans(len(start), init=start, max_iter=iterations, tol=0, algorithm=algorithm)
    return model.fit(rows, sample_weight=weights).cluster_centers_


def _daal4py(rows: Matrix, start: Array, iterations: int) -> Array:
    import daal4py

    daal4py.daalinit(CORES)
    algorithm = daal4py.kmeans(
        len(start),
        iterations,
        fptype="float" if rows.dtype == np.float32 else "double",
        method="lloydCSR" if is_sparse(rows) else "defaultDense",
        assignFlag=True,
    )
    return algorithm.compute(rows, start).centroids


def _faiss(rows: Array, start: Array, iterations: int, weights: Array | None) -> Array:
    import faiss

    model = faiss.Kmeans(
        rows.shape[1], len(start), niter=iterations, max_points_per_centroid=len(rows)
    )
    model.train(rows, weights, init_centroids=start)
    return model.centroids


def _superkmeans(rows: Array, start: Array, iterations: int) -> Array:
    """It takes no start, so only its time compares."""
    from superkmeans import SuperKMeans

    model = SuperKMeans(
        len(start),
        rows.shape[1],
        hierarchical=False,
        iters=iterations,
        sampling_fraction=1.0,
        max_points_per_cluster=len(rows),
        early_termination=False,
    )
    return model.train(rows)
