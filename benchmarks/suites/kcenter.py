"""k-center: the radius of `auto`, and the speed of farthest-first and of the paper's job."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import h5py
import numpy as np

from benchmarks.datasets import blobs, known_values, load, path_of, reference
from benchmarks.harness import CORES, benchmark, command, figure, race, show, timed
from benchmarks.kcenter_peers import farthest_first_peers, numpy_farthest_first
from benchmarks.shapes import EVERY_SHAPE, Shape
from mpiclust import KCenter
from mpiclust.arrays import Array, Matrix

PAPERS_JOB = "-k 20 -z 200 --method coreset-randomized --partitions 16 --coreset-factor 8"


def _known(distance: str) -> list[dict[str, str]]:
    return [row for row in known_values("kcenter") if row["distance"] == distance]


def _fit_known(row: dict[str, str], **settings: str) -> KCenter:
    is_matrix = row["distance"] == "graph"
    with h5py.File(reference(row["file"]), locking=False) as file:
        data = file["distances" if is_matrix else "points"][()]
    metric = "precomputed" if is_matrix else "euclidean"
    return KCenter(int(row["k"]), metric=metric, **settings).fit(data)


@benchmark(("euclid",), ("graph",))
def known_radii(distance: str) -> None:
    ratios, bounds, seconds = [], [], []
    for row in _known(distance):
        model = _fit_known(row)
        ratios.append(model.objective_ / float(row["value"]))
        bounds.append(model.lower_bound_ / float(row["value"]))
        seconds.append(model.summary_["seconds"]["total"])
    figure("mean radius over the listed one", np.mean(ratios), at_most=1.01)
    figure("worst", max(ratios), at_most=1.05)
    figure("highest lower bound over the listed radius", max(bounds), at_most=1)
    figure("mean lower bound", np.mean(bounds))
    figure("median seconds", np.median(seconds))


@benchmark(("u1060",), ("usa13509",))
def exact(name: str) -> None:
    (row,) = (row for row in _known("euclid") if name in row["file"] and row["k"] == "10")
    model = _fit_known(row, method="exact")
    figure("proven bound over the optimum", model.lower_bound_ / float(row["value"]), 0.99999)
    figure("seconds", model.summary_["seconds"]["total"])


@benchmark(("coast", 0.8), ("towns", 0.8), ("glove", 0.85))
def radius_over_gonzalez(name: str, target: float) -> None:
    rows, ratios = load(name), []
    for k in (20, 50, 100):
        model = KCenter(k).fit(rows)
        ratios.append(model.objective_ / KCenter(k, method="gonzalez").fit(rows).objective_)
        gap, seconds = model.objective_ / model.lower_bound_, model.summary_["seconds"]["total"]
        print(f"  k={k}: {ratios[-1]:.3f}, at most {gap:.2f}x optimal, {seconds:.1f} s")
    figure("mean", np.mean(ratios), at_most=target)


@benchmark(("coast",), ("towns",), ("glove",))
def radius_with_outliers(name: str) -> None:
    rows = load(name)
    ours = KCenter(20, n_outliers=200).fit(rows)
    papers = KCenter(20, n_outliers=200, method="coreset", partitions=16).fit(rows)
    figure("radius over the paper's method", ours.objective_ / papers.objective_, at_most=1)
    figure("radius over the lower bound", ours.objective_ / ours.lower_bound_)


@benchmark(
    *[(name, k) for name in ("coast", "towns", "blobs-3", "blobs-7") for k in (500, 10_000)],
    ("glove", 500),
    ("fashion", 500),
)
def gonzalez(name: str, k: int) -> None:
    rows = blobs(1_000_000, int(name[6:])) if name.startswith("blobs") else load(name)
    _race_gonzalez(rows, k, 2 if rows.shape[1] <= 3 else 4)


def _race_gonzalez(rows: Matrix, k: int, target: float, weights: Array | None = None) -> None:
    model = KCenter(k, method="gonzalez")
    race(lambda: model.fit(rows, sample_weight=weights), farthest_first_peers(rows, k), target)


@benchmark(*EVERY_SHAPE)
def grid_gonzalez(shape: Shape) -> None:
    _race_gonzalez(shape.rows(), shape.k, 1, shape.weights())


@benchmark(*EVERY_SHAPE)
def grid_methods(shape: Shape) -> None:
    """These have no peer, so each stands beside `gonzalez` and beside reading the rows once."""
    rows, weights = shape.rows(), shape.weights()
    show("reading once", rows.copy)
    settings: list[dict[str, Any]] = [{"method": "gonzalez"}, {}, {"n_outliers": 20}]
    settings += [{"method": "coreset", "partitions": 4}, {"method": "ene"}]
    if shape.k <= 100:
        sharded = {"n_outliers": 20, "partitions": 4}
        settings += [{"method": name, **sharded} for name in ("coreset-randomized", "malkomes")]
    if shape.n <= 1000:
        settings += [{"method": "hochbaum-shmoys"}, {"method": "charikar", "n_outliers": 20}]
    for chosen in settings:
        model = KCenter(shape.k, **chosen)
        seconds, _ = timed(partial(model.fit, rows, sample_weight=weights))
        name = chosen.get("method", "auto") + ", z=20" * ("n_outliers" in chosen)
        quality = f"radius {model.objective_:.5g}, bound {model.lower_bound_:.5g}"
        print(f"  {name:<28}{seconds:9.4f} s   {quality}", flush=True)


@benchmark(*EVERY_SHAPE)
def grid_command(shape: Shape) -> None:
    """The default, as one process with threads and as a rank on each core."""
    with shape.file() as words:
        run = partial(command, "kcenter", *words, "-k", shape.k)
        show(f"{CORES} threads", run)
        show(f"{CORES} ranks", partial(run, ranks=CORES))


def _whole_command(name: str, flags: str, ranks: int = 2) -> tuple[float, dict]:
    path = path_of(name)
    with TemporaryDirectory() as folder:
        began = time.perf_counter()
        summary = command("kcenter", path, *flags.split(), "-o", f"{folder}/out.h5", ranks=ranks)
        return time.perf_counter() - began, summary


@benchmark()
def papers_job() -> None:
    from threadpoolctl import threadpool_limits

    jobs = ("blobs-11M-7", PAPERS_JOB), ("coast", "-k 20 -z 200")
    ours, default = (min(_whole_command(*job)[0] for _ in range(2)) for job in jobs)
    parts = np.array_split(load("blobs-11M-7"), 16)[:CORES]
    with threadpool_limits(1), ThreadPoolExecutor(CORES) as pool:
        began = time.perf_counter()
        list(pool.map(lambda part: numpy_farthest_first(part, 760, with_weights=True), parts))
        plain = (time.perf_counter() - began) * 16 / len(parts)
    print(f"  paper's job {ours:.2f} s, default on the coastline {default:.2f} s")
    print(f"  NumPy's coreset round {plain:.2f} s, scaled up from {len(parts)} of 16 partitions")
    figure("speed over NumPy", plain / ours, at_least=2.5)
    figure("default's time over the paper's job", default / ours, at_most=2)


@benchmark(("auto",), ("coreset --partitions 2",))
def two_ranks(method: str) -> None:
    flags = f"-k 20 -z 200 --threads 1 --method {method}"
    one, two = (_whole_command("coast", flags, ranks)[1] for ranks in (1, 2))

    def speed_up(*phases: str) -> float:
        first, second = (sum(run["seconds"][phase] for phase in phases) for run in (one, two))
        return first / second

    figure("speed-up of the work on rows", speed_up("local", "assign"), at_least=1.7)
    figure("with the master step", speed_up("local", "assign", "master", "communication"))
    with TemporaryDirectory() as folder:
        np.save(f"{folder}/few.npy", load("towns")[:20_000])
        few = command("kcenter", f"{folder}/few.npy", "-k", 20, "--method", "gonzalez", ranks=2)
    allowed = few["peak_memory"] + two["n"] / 2 * (1.5 * 16 + 16)
    figure("peak memory over its allowance", two["peak_memory"] / allowed, at_most=1)
