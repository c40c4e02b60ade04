"""k-median: published optima, FasterPAM, and the coastline."""

import time
from functools import cache

import h5py
import numpy as np

from benchmarks import datasets
from benchmarks.harness import benchmark, command, figure, timed


@cache
def _instance(file, distance):
    """Rows and their metric. The published distances that are rounded need a matrix."""
    from scipy.spatial.distance import cdist

    with h5py.File(datasets.reference(file)) as stored:
        rows = stored["distances" if distance == "graph" else "points"][()]
    if distance == "euclid_floor":
        rows = np.floor(cdist(rows, rows)).astype(np.float32)
    return rows, "euclidean" if distance == "euclid" else "precomputed"


@benchmark(("orlib",), ("tsplib",))
def known_values(folder):
    from mpiclust import KMedian

    known = datasets.known_values("kmedian")
    ratios, gaps, seconds = [], [], []
    for row in (row for row in known if row["file"].startswith(folder)):
        rows, metric = _instance(row["file"], row["distance"])
        model = KMedian(int(row["k"]), metric=metric).fit(rows)
        ratios.append(model.objective_ / float(row["value"]))
        seconds.append(model.summary_["seconds"]["total"])
        if model.lower_bound_:
            gaps.append(model.objective_ / model.lower_bound_)
    figure(f"mean ratio of {len(ratios)} instances", np.mean(ratios), at_most=1.001)
    figure("worst ratio", max(ratios))
    figure(f"mean cost over lower bound ({len(gaps)} have one)", np.mean(gaps))
    figure("median seconds", np.median(seconds))


@benchmark(("towns", 100), ("blobs-11M-7", 50), ("glove", 100), ("fashion", 30))
def fasterpam(name, k):
    """The peer runs once, since it takes long."""
    import kmedoids
    from sklearn.metrics import pairwise_distances

    from mpiclust import KMedian

    rows = datasets.load(name)
    rows = rows[np.random.default_rng(1).choice(len(rows), 20_000, replace=False)]
    KMedian(k).fit(rows)
    ours, model = timed(lambda: KMedian(k).fit(rows))
    began = time.perf_counter()
    matrix = pairwise_distances(rows)
    built = time.perf_counter()
    # The matrix is symmetric, and FasterPAM is several times faster on its transpose.
    loss = kmedoids.fasterpam(matrix.T, k, random_state=0).loss
    ended = time.perf_counter()
    print(f"  mpiclust {ours:.2f} s; matrix {built - began:.2f} s, FasterPAM {ended - built:.2f} s")
    figure("speed over FasterPAM with its matrix", (ended - began) / ours, at_least=10)
    figure("cost over FasterPAM's", model.objective_ / loss, at_most=1.005)


@benchmark(("euclidean",), ("haversine",))
def coastline(metric, k=50):
    from mpiclust import KMeans, KMedian
    from mpiclust.metrics.catalog import metric_named

    rows = datasets.load("coast")
    for estimator in KMeans, KMedian:
        estimator(k, metric=metric).fit(rows[::50])
    theirs, means = timed(lambda: KMeans(k, metric=metric).fit(rows))
    ours, model = timed(lambda: KMedian(k, metric=metric).fit(rows))
    measure = metric_named(metric)
    centers = measure.embed(means.cluster_centers_)
    snapped = rows[measure.nearest(centers, measure.embed(rows))[0]]
    rival = -KMedian(k, metric=metric).fit(snapped).score(rows)
    print(f"  k-median {ours:.2f} s, k-means {theirs:.2f} s")
    figure("time over k-means", ours / theirs, at_most=3)
    figure("cost over that of the rows nearest to the means", model.objective_ / rival, at_most=1)


@benchmark()
def growth(k=50):
    from mpiclust import KMedian

    rows = datasets.load("coast")[:10_000_000]
    few = rows[::10].copy()
    KMedian(k).fit(few)
    small, large = timed(lambda: KMedian(k).fit(few))[0], timed(lambda: KMedian(k).fit(rows))[0]
    print(f"  1M rows {small:.2f} s, 10M rows {large:.2f} s")
    figure("time for ten times the rows", large / small, at_most=10)


@benchmark()
def command_line():
    for words in [
        ("kmedian", "-k", 50),
        ("kmedian", "-k", 50, "--method", "coreset"),
        ("kmeans", "-k", 50, "--method", "coreset"),
        ("facility", "--cost", 1e6),
        ("sumradii", "-k", 20),
    ]:
        summary = command(words[0], datasets.path_of("coast"), *words[1:], ranks=2)
        spent = summary["seconds"]["total"]
        print(f"  {' '.join(map(str, words)):<32}{spent:6.2f} s   {summary['objective']:.6g}")
