"""Making sketches."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks import datasets, texts
from benchmarks.harness import benchmark, command, figure, race, show
from benchmarks.shapes import EVERY_SHAPE, SHAPES, Shape
from mpiclust.arrays import Array, Matrix
from mpiclust.sketches import EmdSketch, MinHash, RandomProjection, SimHash, StableSketch


def _documents(entries_each: int) -> list[str]:
    entries = texts.entries()
    return [
        " ".join(entries[at : at + entries_each]) for at in range(0, len(entries), entries_each)
    ]


def _rensa(tokens: list[list[str]]) -> object:
    from rensa import RMinHash

    return RMinHash.digest_matrix_from_token_sets(tokens, 128, 0)


@benchmark((1,), (30,))
def minhash_of_texts(entries_each: int) -> None:
    documents = _documents(entries_each)
    peers = {"split, then rensa": lambda: _rensa([text.split() for text in documents])}
    race(lambda: MinHash(128).transform(documents), peers, 2)


@benchmark()
def minhash_beside_datasketch() -> None:
    import datasketch

    documents = texts.entries()[:20_000]

    def peer() -> object:
        return datasketch.MinHash.bulk([text.encode().split() for text in documents], num_perm=128)

    race(lambda: MinHash(128).transform(documents), {"datasketch": peer}, 20)


@benchmark((1,), (30,))
def minhash_of_tokens(entries_each: int) -> None:
    tokens = [text.split() for text in _documents(entries_each)]
    race(lambda: MinHash(128).transform(tokens), {"rensa": lambda: _rensa(tokens)}, 1)


@benchmark(("glove", 64), ("glove", 256), ("fashion", 256))
def simhash(name: str, size: int) -> None:
    import faiss

    rows = datasets.load(name)
    index = faiss.IndexLSH(rows.shape[1], size)
    race(
        lambda: SimHash(size).transform(rows), {"faiss IndexLSH": lambda: index.sa_encode(rows)}, 1
    )


@benchmark(("glove", 16), ("fashion", 64), ("fashion", 256))
def projection(name: str, size: int) -> None:
    rows = datasets.load(name)
    race(lambda: RandomProjection(size).transform(rows), _projections(rows, size), 1)


@benchmark()
def projection_of_sparse_rows() -> None:
    """Quality is the spread of the rows' squared lengths, as shares of the true ones."""
    from scipy.sparse import random_array

    rows = random_array((100_000, 50_000), density=0.001, dtype=np.float32, rng=0).tocsr()

    def spread(projected: Array) -> float:
        return np.std(np.square(projected).sum(axis=1) / rows.power(2).sum(axis=1))

    for name, peer in _projections(rows, 256).items():
        race(lambda: RandomProjection(256).transform(rows), {name: peer}, 1, spread)


@benchmark(*EVERY_SHAPE)
def grid_kinds(shape: Shape) -> None:
    """Of up to a million rows, since sketches of narrow rows are far larger than the rows."""
    import faiss

    rows = shape.rows()[:1_000_000]
    race(lambda: RandomProjection(64).transform(rows), _projections(rows, 64), 1)
    if shape.layout != "csr":
        index = faiss.IndexLSH(shape.d, 64)
        race(
            lambda: SimHash(64).transform(rows),
            {"faiss IndexLSH": lambda: index.sa_encode(rows)},
            1,
        )
    show("reading once", rows.copy)
    show("stable", lambda: StableSketch().transform(rows))
    show("minhash", lambda: MinHash().transform(rows))
    ground, histograms = np.random.default_rng(0).random((shape.d, 2)), abs(rows[:1000])
    show("emd of 1,000 rows", lambda: EmdSketch(ground).transform(histograms))


@benchmark(*((shape,) for shape in SHAPES if shape.n < 1_000_000))
def grid_commands(shape: Shape) -> None:
    with shape.file() as words:
        show("info", partial(command, "info", words[0]))
        for kind in ("minhash", "projection", "stable", "simhash"):
            output = f"{words[0]}.{kind}.h5"
            show(f"sketch {kind}", partial(command, "sketch", kind, *words, "-o", output))
        show("neighbors of simhash", partial(command, "neighbors", output, "--threshold", 0.95))


def _projections(rows: Matrix, size: int) -> dict[str, Callable[[], Array]]:
    from sklearn.random_projection import GaussianRandomProjection, SparseRandomProjection

    warnings.filterwarnings("ignore", "The number of components is higher")
    gaussian, sparse = (
        GaussianRandomProjection(size),
        SparseRandomProjection(size, dense_output=True),
    )
    return {
        "scikit-learn, Gaussian": lambda: gaussian.fit_transform(rows),
        "scikit-learn, sparse": lambda: sparse.fit_transform(rows),
    }


@benchmark()
def kmeans_in_a_projection() -> None:
    path = datasets.path_of("fashion")
    whole, projected = (
        command("kmeans", path, "-k", 100, *flags) for flags in ([], ["--project", 64])
    )
    figure("speed over all 784 columns", whole["seconds"]["total"] / projected["seconds"]["total"])
    figure("cost over that of all columns", projected["objective"] / whole["objective"])
