"""k-median, facility location and sum of radii on every shape of data."""

from functools import partial

import numpy as np

from benchmarks.datasets import load
from benchmarks.harness import CORES, benchmark, command, race, show
from benchmarks.shapes import EVERY_SHAPE, SHAPES, Shape
from mpiclust import FacilityLocation, KMedian, SumOfRadii
from mpiclust.distributed.radii import MOST_BALLS

_SMALL = [(shape,) for shape in SHAPES if shape.n <= 1000]
_SCIPY_NAMES = {"manhattan": "cityblock", "angular": "cosine"}


def _fasterpam(rows, weights, k, metric="euclidean"):
    import kmedoids
    from sklearn.metrics import pairwise_distances

    matrix = pairwise_distances(rows, metric=_SCIPY_NAMES.get(metric, metric))
    if metric == "angular":
        matrix = np.arccos(1 - matrix)
    if weights is not None:
        matrix *= weights
    return kmedoids.fasterpam(matrix.T, k, random_state=0).loss  # far faster on the transpose


def _cost(model, rows, weights):
    return model.fit(rows, sample_weight=weights).objective_


def _price(shape):
    """In step with the sum of distances of the synthetic rows, and lower for a larger k."""
    return shape.n * shape.d**0.5 / (20 * min(shape.k, 100))


@benchmark(*_SMALL)
def fasterpam(shape: Shape) -> None:
    """`local-search` does FasterPAM's work. `auto` searches longer, and proves a lower bound."""
    data = shape.rows(), shape.weights()
    race(
        partial(_cost, KMedian(shape.k, method="local-search"), *data),
        {"FasterPAM": partial(_fasterpam, *data, shape.k)},
        target=1,
        quality=float,
        beside={"mpiclust auto": partial(_cost, KMedian(shape.k), *data)},
    )


@benchmark()
def large_local_search(n=100_000, k=1000) -> None:
    rows = load("towns")[::2][:n].copy()
    show("mpiclust", partial(_cost, KMedian(k, method="local-search"), rows, None))


@benchmark(*EVERY_SHAPE)
def methods(shape: Shape) -> None:
    """FasterPAM's matrix would take 40 GB at 100,000 rows, so these stand beside one reading."""
    rows, weights = shape.rows(), shape.weights()
    models = {
        "kmedian": KMedian(shape.k),
        "facility": FacilityLocation(_price(shape)),
        "sumradii": SumOfRadii(min(shape.k, MOST_BALLS)),
    }
    if shape.k <= 1000:
        models["kmedian coreset"] = KMedian(shape.k, method="coreset")
    if shape.n <= 1000:
        models["kmedian local-search"] = KMedian(shape.k, method="local-search")
        models["facility local-search"] = FacilityLocation(_price(shape), method="local-search")
    show("reading once", rows.copy)
    for name, model in models.items():
        show(name, partial(_cost, model, rows, weights))


@benchmark(
    *(
        (metric, Shape(n, 100, 10))
        for metric in ("manhattan", "chebyshev", "angular", "hamming", "jaccard")
        for n in (1000, 100_000)
    )
)
def metrics(metric: str, shape: Shape) -> None:
    rows = shape.rows() > 0 if metric in ("hamming", "jaccard") else shape.rows()
    auto = partial(_cost, KMedian(shape.k, metric=metric), rows, None)
    if shape.n > 1000:
        show("reading once", rows.copy)
        return show("mpiclust auto", auto)
    ours = partial(_cost, KMedian(shape.k, method="local-search", metric=metric), rows, None)
    peers = {"FasterPAM": partial(_fasterpam, rows, None, shape.k, metric)}
    race(ours, peers, target=1, quality=float, beside={"mpiclust auto": auto})


@benchmark(*((shape,) for shape in SHAPES[1::3]))
def command_line(shape: Shape) -> None:
    """Whole commands, as one process with threads and as ranks."""
    with shape.file() as words:
        for name, *flags in [
            ("kmedian", "-k", shape.k),
            ("facility", "--cost", _price(shape)),
            ("sumradii", "-k", shape.k),
        ]:
            show(f"{name}, threads", partial(command, name, *words, *flags))
            show(f"{name}, {CORES} ranks", partial(command, name, *words, *flags, ranks=CORES))
