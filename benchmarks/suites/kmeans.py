"""Lloyd's iterations and the default fit of k-means, against other libraries."""

from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import numpy as np

import mpiclust
from benchmarks import datasets
from benchmarks.harness import CORES, UnavailableError, benchmark, command, figure, race
from benchmarks.kmeans_peers import cost_on, lloyd_peers
from mpiclust.arrays import Array, Matrix, dense

ITERATIONS = 20


def rows_named(name: str) -> Matrix:
    """A real set, or `KIND-N-D` for a synthetic one."""
    if name == "coast32":
        return datasets.load("coast").astype(np.float32)
    if "-" not in name:
        return datasets.load(name)
    kind, n, d = name.split("-")[0], *map(int, name.split("-")[1:])
    rng = np.random.default_rng(1)
    if kind == "csr":
        return _topics(n, d, rng)
    if kind == "separated":
        means = rng.uniform(-10, 10, (50, d)).astype(np.float32)
        return means[rng.integers(50, size=n)] + rng.standard_normal((n, d), np.float32)
    rows = datasets.blobs(n, d, "float64" if kind == "float64" else "float32")
    return rows[np.argsort(rows[:, 0])] if kind == "sorted" else rows


def _topics(n: int, d: int, rng: np.random.Generator) -> Matrix:
    """Like word counts: 40 draws a row from one of 100 shifted power laws."""
    import scipy.sparse

    shifts = rng.integers(d, size=100)[rng.integers(100, size=(n, 1))]
    columns = (rng.zipf(1.2, (n, 40)) + shifts * (rng.random((n, 40)) < 0.5)) % d
    places = np.repeat(np.arange(n, dtype=np.int32), 40), columns.ravel().astype(np.int32)
    return scipy.sparse.csr_matrix((rng.random(n * 40, np.float32), places), (n, d))


@benchmark(
    ("blobs-1000000-2", 256, 6),
    ("blobs-1000003-3", 67, 6),
    ("blobs-1000000-7", 8, 3),
    ("blobs-1000000-7", 100, 6),
    ("sorted-1000000-7", 100, 6),
    ("blobs-1000000-16", 64, 6),
    ("separated-1000000-16", 64, 6),
    ("blobs-200001-13", 509, 6),
    ("coast32", 64, 6),
    ("glove", 60, 2.5),
    ("glove", 256, 2.5),
    ("blobs-100000-128", 256, 2),
    ("blobs-30001-257", 1001, 2),
    ("fashion", 10, 2),
    ("fashion", 100, 2),
    ("float64-1000000-7", 100, 2),
    ("float64-200000-50", 60, 2),
    ("csr-200000-20000", 50, 2),
)
def lloyd(name: str, k: int, target: float) -> None:
    """Quality is the cost of the centers after the same iterations from the same start."""
    rows = rows_named(name)
    start = dense(rows[np.random.default_rng(0).choice(rows.shape[0], k, replace=False)])
    model = mpiclust.KMeans(k, method="lloyd", init=start, max_iter=ITERATIONS, tol=0)
    peers = lloyd_peers(rows, start, ITERATIONS)
    race(lambda: model.fit(rows).cluster_centers_, peers, target, lambda c: cost_on(rows, c))


@benchmark(
    ("blobs-1000000-7", 8),
    ("blobs-1000000-7", 100),
    ("blobs-1000000-2", 20),
    ("separated-1000000-16", 50),
    ("separated-1000000-50", 20),
    ("coast", 50),
)
def default(name: str, k: int) -> None:
    """Against scikit-learn's default. faiss's, which fits only a sample, is shown beside it."""
    import faiss
    from sklearn.cluster import KMeans

    rows, costs = rows_named(name), []

    def sampled_faiss() -> Array:
        model = faiss.Kmeans(rows.shape[1], k)
        model.train(rows)
        model.assign(rows)
        return model.centroids

    def cost(centers: Array) -> float:
        costs.append(cost_on(rows, centers))
        return costs[-1]

    race(
        lambda: mpiclust.KMeans(k).fit(rows).cluster_centers_,
        {"scikit-learn": lambda: KMeans(k, random_state=0).fit(rows).cluster_centers_},
        10,
        cost,
        beside={"faiss (on a sample)": sampled_faiss},
    )
    figure("cost over scikit-learn's", costs[0] / costs[1], at_most=1)


@benchmark()
def sipu() -> None:
    """Mean cost over 10 seeds, over that of Lloyd from the true centers."""
    known = [row for row in datasets.known_values("kmeans") if row["file"].startswith("sipu")]
    for row in known:
        source, k = mpiclust.open(datasets.reference(row["file"])), int(row["k"])
        costs = [mpiclust.KMeans(k, random_state=seed).fit(source).inertia_ for seed in range(10)]
        figure(row["file"], float(np.mean(costs)) / float(row["value"]), at_most=1.005)


@benchmark(("blobs-11M-7", 100), ("glove", 256))
def two_ranks(name: str, k: int) -> None:
    """Lloyd on one thread a rank: the compute phases of two ranks against one, and their memory."""
    if CORES < 2:
        raise UnavailableError("this needs two cores")
    path = datasets.path_of(name)
    flags = "-k", k, "--init", "random", "--max-iter", ITERATIONS, "--threads", 1
    with TemporaryDirectory() as folder, h5py.File(path, locking=False) as file:
        n, size = len(file["points"]), file["points"].nbytes
        np.save(tiny := Path(folder, "tiny.npy"), file["points"][: 40 * k])
        command("kmeans", path, *flags, "--max-iter", 1)  # compiles
        idle = command("kmeans", tiny, *flags, ranks=2)
    one, two = (command("kmeans", path, *flags, ranks=ranks) for ranks in (1, 2))

    def computing(summary: dict) -> float:
        return summary["seconds"]["total"] - summary["seconds"]["read"]

    # The tiny run shows what loading the kernels takes, and what the interpreter holds.
    speed_up = (computing(one) - computing(idle)) / (computing(two) - computing(idle))
    figure("speed of two ranks over one", speed_up, at_least=1.7)
    added = two["peak_memory"] - idle["peak_memory"]
    figure(
        "memory over 1.5x the slice + 16 B a row", added / ((1.5 * size + 16 * n) / 2), at_most=1
    )
