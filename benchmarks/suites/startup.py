"""Small jobs, where starting up is all there is."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import h5py

from benchmarks.datasets import path_of
from benchmarks.harness import benchmark, command, figure, race, timed

_SCRIPT = """
import sys, h5py
from sklearn.cluster import KMeans
print(KMeans(3).fit(h5py.File(sys.argv[1])["points"][()]).inertia_)
"""


def _iris_in(folder: str) -> Path:
    from sklearn.datasets import load_iris

    with h5py.File(path := Path(folder, "iris.h5"), "w") as file:
        file["points"] = load_iris().data
    return path


@benchmark(("kcenter",), ("kmedian",), ("kmeans",))
def iris(problem: str) -> None:
    """The whole command, against a script that imports scikit-learn and fits k-means."""
    with TemporaryDirectory() as folder:
        path = _iris_in(folder)
        script = [sys.executable, "-c", _SCRIPT, path]
        peers = {"scikit-learn": lambda: subprocess.run(script, check=True, capture_output=True)}
        race(lambda: command(problem, path, "-k", 3), peers, target=1)


@benchmark(("kcenter",), ("kmedian",), ("kmeans",))
def first_run(problem: str) -> None:
    with TemporaryDirectory() as folder:
        _with_an_empty_cache(problem, _iris_in(folder), "-k", 3)


@benchmark()
def first_demo() -> None:
    """The clustering command of `make demo`."""
    flags = "--metric", "haversine", "-k", 20, "-z", 200
    _with_an_empty_cache("kcenter", path_of("towns"), *flags, ranks=2)


def _with_an_empty_cache(*words: object, ranks: int | None = None) -> None:
    with TemporaryDirectory() as folder, patch.dict(os.environ, MPICLUST_CACHE_DIR=folder):
        figure("seconds", timed(lambda: command(*words, ranks=ranks))[0], at_most=20)
