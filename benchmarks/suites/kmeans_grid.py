"""k-means on every shape of data: the default fit, Lloyd, predict, and the command line."""

import math

import numpy as np

import mpiclust
from benchmarks.harness import CORES, benchmark, command, figure, race
from benchmarks.kmeans_peers import cost_on, lloyd_peers
from benchmarks.shapes import EVERY_SHAPE, Shape
from mpiclust.arrays import Array, Matrix, dense

_PATIENCE = 4e9
"""Rows times centers times columns, beyond which a peer's default fit takes too long."""


def _work_of(shape: Shape, rows: Matrix) -> float:
    return shape.k * (rows.size + 30 * shape.n)


def _some_of(rows: Matrix, k: int) -> Array:
    """Distinct, so that libraries do not differ in how they fill empty clusters."""
    rng = np.random.default_rng(0)
    drawn = dense(rows[rng.choice(rows.shape[0], min(5 * k, rows.shape[0]), replace=False)])
    return drawn[np.sort(np.unique(drawn, axis=0, return_index=True)[1])[:k]]


@benchmark(*EVERY_SHAPE)
def default(shape: Shape) -> None:
    """Where scikit-learn would take minutes it fits a share of the rows, and the target shrinks."""
    from sklearn.cluster import KMeans

    rows, weights = shape.rows(), shape.weights()
    step = math.ceil(_work_of(shape, rows) / _PATIENCE)
    share = rows[::step].copy(), None, None if weights is None else weights[::step]
    name = "scikit-learn" + f" (1/{step} of the rows)" * (step > 1)
    race(
        lambda: mpiclust.KMeans(shape.k).fit(rows, sample_weight=weights).cluster_centers_,
        {name: lambda: KMeans(shape.k, random_state=0).fit(*share).cluster_centers_},
        2 / step,
        lambda centers: cost_on(rows, centers, weights),
    )


@benchmark(*EVERY_SHAPE)
def lloyd(shape: Shape) -> None:
    """20 iterations from one start, or 5 where peers are slow."""
    rows, weights = shape.rows(), shape.weights()
    start, iterations = _some_of(rows, shape.k), 20 if _work_of(shape, rows) < _PATIENCE else 5
    model = mpiclust.KMeans(shape.k, init=start, max_iter=iterations, tol=0)
    race(
        lambda: model.fit(rows, sample_weight=weights).cluster_centers_,
        lloyd_peers(rows, start, iterations, weights),
        2,
        lambda centers: cost_on(rows, centers, weights),
    )


@benchmark(*EVERY_SHAPE)
def predict(shape: Shape) -> None:
    """And `transform`, where its answer fits in memory."""
    from sklearn.cluster import KMeans

    rows = shape.rows()
    start = _some_of(rows, shape.k)
    ours, theirs = (kind(shape.k, init=start).fit(start) for kind in (mpiclust.KMeans, KMeans))
    race(lambda: ours.predict(rows), {"scikit-learn": lambda: theirs.predict(rows)}, 2)
    if shape.n * shape.k <= 2**25:
        peers = {"scikit-learn's transform": lambda: theirs.transform(rows)}
        race(lambda: ours.transform(rows), peers, 2)


@benchmark(*EVERY_SHAPE)
def ranks(shape: Shape) -> None:
    """The default fit of a file: one process with a thread a core, and a rank a core."""
    with shape.file() as source:
        words = "kmeans", *source, "-k", shape.k
        command(*words)  # compiles
        threads, processes = (command(*words, ranks=count) for count in (None, CORES))
    seconds = threads["seconds"]["total"], processes["seconds"]["total"]
    figure("seconds with threads", seconds[0])
    figure("seconds with ranks", seconds[1])
    figure(
        "gap between their costs", abs(threads["objective"] / processes["objective"] - 1), at_most=0
    )
