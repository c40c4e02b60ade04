"""One-pass methods: memory, quality against batch runs, and speed."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import h5py
import numpy as np

import mpiclust
from benchmarks import datasets
from benchmarks.harness import benchmark, command, figure, race, show, timed
from benchmarks.shapes import EVERY_SHAPE, SHAPES, Shape
from mpiclust.arrays import Array, Matrix
from mpiclust.params.stream import SETTINGS_OF

_BLOCK = 10_000
_ESTIMATORS = {
    "kcenter": mpiclust.KCenter,
    "kmedian": mpiclust.KMedian,
    "kmeans": mpiclust.KMeans,
    "facility": mpiclust.FacilityLocation,
}
_LENGTHS = (1_000_000, 100_000_000)


@benchmark(("kcenter",), ("kmedian",), ("kmeans",))
def memory_on_a_file(problem: str) -> None:
    peaks = []
    with TemporaryDirectory(dir=datasets.FOLDER) as folder:
        path, million = Path(folder, "rows.h5"), datasets.blobs(_LENGTHS[0], 2)
        for n in (_LENGTHS[0], *_LENGTHS):  # the first run compiles
            with h5py.File(path, "w") as file:
                points = file.create_dataset("points", (n, 2), np.float32)
                for start in range(0, n, len(million)):
                    points[start : start + len(million)] = million + start / n
            output = Path(folder, "result.h5")
            peaks.append(command(problem, path, "-k", 20, "--stream", "-o", output)["peak_memory"])
    _compare_peaks(*peaks[1:])


@benchmark(("kcenter",), ("kmedian",), ("kmeans",))
def memory_on_a_pipe(problem: str) -> None:
    peaks = []
    for n in (_LENGTHS[0], *_LENGTHS):
        line = [sys.executable, "-m", "mpiclust", problem, "-", "-k", "20", "--json"]
        with subprocess.Popen(["seq", str(n)], stdout=subprocess.PIPE) as writer:
            finished = subprocess.run(line, stdin=writer.stdout, capture_output=True, check=True)
        peaks.append(json.loads(finished.stdout)["peak_memory"])
    _compare_peaks(*peaks[1:])


def _compare_peaks(short: int, long: int) -> None:
    print(f"  peak at 1M rows {short / 2**20:.0f} MiB, at 100M rows {long / 2**20:.0f} MiB")
    figure("growth", long / short, at_most=1.1)


@benchmark(
    *(("kcenter", k, "gonzalez", 0.9) for k in (20, 100)),
    *((problem, k, "auto", 1.03) for problem in ("kmedian", "kmeans") for k in (20, 100)),
)
def sorted_coastline(problem: str, k: int, method: str, target: float) -> None:
    words = problem, datasets.path_of("coast"), "-k", k, "--metric", "haversine"
    one_pass, batch = command(*words, "--stream"), command(*words, "--method", method)
    for name, summary in (("--stream", one_pass), (method, batch)):
        print(
            f"  {name:<28}{summary['seconds']['total']:9.4f} s   quality {summary['objective']:.7g}"
        )
    figure(f"objective over {method}", one_pass["objective"] / batch["objective"], at_most=target)


@benchmark(("blobs-11M-7", 20), ("blobs-11M-7", 100), ("coast", 100), ("glove", 100))
def partial_fit(name: str, k: int) -> None:
    _race_partial_fit(datasets.load(name), None, k, _BLOCK, target=3)


@benchmark(*((shape, block) for shape in SHAPES for block in (256, _BLOCK) if block >= shape.k))
def grid_partial_fit(shape: Shape, block: int) -> None:
    first = slice(1000 * block)
    weights = None if (weights := shape.weights()) is None else weights[first]
    _race_partial_fit(shape.rows()[first], weights, shape.k, block, target=2)


def _race_partial_fit(
    rows: Matrix, weights: Array | None, k: int, block: int, target: float
) -> None:
    """Both times run from the first block to having the centers."""
    from sklearn.cluster import MiniBatchKMeans
    from sklearn.metrics import pairwise_distances_argmin_min

    spans = [slice(start, start + block) for start in range(0, rows.shape[0], block)]
    blocks = [(rows[at], None, None if weights is None else weights[at]) for at in spans]
    costs = []

    def fed(model: Any) -> Any:
        for arguments in blocks:
            model.partial_fit(*arguments)
        return model

    def cost(centers: Array) -> float:
        distances = pairwise_distances_argmin_min(rows, centers)[1]
        costs.append(float(np.average(np.square(distances, dtype=float), weights=weights)))
        return costs[-1]

    peer = {"MiniBatchKMeans": lambda: fed(MiniBatchKMeans(k, random_state=0)).cluster_centers_}
    race(lambda: fed(mpiclust.KMeans(k)).cluster_centers_, peer, target, quality=cost)
    figure("cost over MiniBatchKMeans", costs[0] / costs[1], at_most=1)
    figure("seconds in partial_fit alone", timed(lambda: fed(mpiclust.KMeans(k)))[0])


@benchmark(*EVERY_SHAPE)
def grid_methods(shape: Shape) -> None:
    """These have no peer. `guha` gets 20,000 rows, and quadratic methods skip the largest k."""
    rows, weights = shape.rows(), shape.weights()
    show("reading once", rows.copy)
    price = float(abs(rows[:1000]).mean()) * shape.d**0.5 * shape.n / shape.k  # opens about k
    for problem, estimator in _ESTIMATORS.items():
        for method in SETTINGS_OF[problem]:
            if shape.k > 1000 and method in ("stream-two-pass", "sample", "guha"):
                continue
            first = slice(20_000 if method == "guha" else None)
            some, own = rows[first], None if weights is None else weights[first]
            model = estimator(
                price if problem == "facility" else shape.k, method=method, stream=True
            )
            show(f"{problem} {method}", partial(model.fit, some, None, own))


@benchmark(*EVERY_SHAPE)
def grid_commands(shape: Shape) -> None:
    with shape.file() as words:
        show("info", partial(command, "info", words[0]))
        for problem in ("kcenter", "kmedian", "kmeans"):
            show(
                f"{problem} --stream", partial(command, problem, *words, "-k", shape.k, "--stream")
            )


@benchmark()
def doubling_coreset() -> None:
    """The whole fit, with its solver and its pass for labels, against one labelling."""
    from sklearn.cluster import KMeans
    from sklearn.metrics import pairwise_distances_argmin

    rows = datasets.load("blobs-11M-7")[:3_000_000]
    centers = rows[:1760]
    labeller = KMeans(len(centers), init=centers, n_init=1, max_iter=1).fit(centers)
    ours = mpiclust.KCenter(20, n_outliers=200, method="stream", summary_size=len(centers))
    peers = {
        "KMeans.predict": lambda: labeller.predict(rows),
        "pairwise_distances_argmin": lambda: pairwise_distances_argmin(rows, centers),
    }
    race(lambda: ours.fit(rows), peers, target=3)


@benchmark((4_000,), (8_000,), (16_000,))
def against_mccutchen_khuller(space: int) -> None:
    """k = 20 and z = 200, so that a copy of theirs takes kz = 4,000 points."""
    rows = _with_outliers(datasets.load("blobs-11M-7")[:1_000_000], 200)
    contenders: dict[str, dict[str, Any]] = {
        "mccutchen-khuller": {"copies": space // 4000},
        "stream": {"summary_size": space},
        "auto": {"summary_size": space // 9, "stream": True},  # its sample is 8 times the net
    }
    for method, settings in contenders.items():
        model = mpiclust.KCenter(20, n_outliers=200, method=method, **settings)
        model.fit(rows[:1000])  # compiles
        seconds, _ = timed(lambda model=model: model.fit(rows))
        print(f"  {method:<20}radius {model.objective_:8.4g}{len(rows) / seconds:14,.0f} rows/s")


def _with_outliers(rows: Array, count: int) -> Array:
    """At random places in the stream, and 100 times as far out as any other row."""
    rng = np.random.default_rng(0)
    directions = rng.standard_normal((count, rows.shape[1]))
    reach = 100 * np.linalg.norm(rows, axis=1).max()
    far = reach * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    return np.insert(rows, rng.integers(len(rows), size=count), far, axis=0)
