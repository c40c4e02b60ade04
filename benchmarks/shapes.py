"""A covering sample of the shapes that data comes in, for every suite's `grid` cases."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from tempfile import TemporaryDirectory

import h5py
import numpy as np

from benchmarks.datasets import blobs, reference
from mpiclust.arrays import Array, Matrix
from mpiclust.data.inputs.in_memory import ArraySource
from mpiclust.data.outputs.converting import copy_source


@dataclass(frozen=True)
class Shape:
    n: int
    d: int
    k: int
    dtype: str = "float32"
    layout: str = "shuffled"
    """Or `sorted` by the first column, `csr`, or `kdd`, which is real and full of duplicates."""
    weighted: bool = False

    def __str__(self) -> str:
        weights = ",weighted" if self.weighted else ""
        return f"{self.n}x{self.d},k={self.k},{self.dtype},{self.layout}{weights}"

    def rows(self) -> Matrix:
        if self.layout == "kdd":
            with h5py.File(reference("real/kdd99_10pct.h5"), locking=False) as file:
                return file["points"][: self.n, : self.d].astype(self.dtype)
        if self.layout == "csr":
            from scipy.sparse import random_array

            return random_array((self.n, self.d), density=0.02, dtype=self.dtype, rng=1).tocsr()
        rows = blobs(self.n, self.d, self.dtype, seed=1)
        return rows[rows[:, 0].argsort()] if self.layout == "sorted" else rows

    def weights(self) -> Array | None:
        return np.random.default_rng(1).integers(1, 10, self.n) * 1.0 if self.weighted else None

    @contextmanager
    def file(self) -> Iterator[list[str]]:
        """The words that name these rows, and any weights, on a command line."""
        with TemporaryDirectory() as folder:
            with h5py.File(path := f"{folder}/rows.h5", "w") as file:
                copy_source(ArraySource(self.rows(), self.weights()), file)
            yield [path, "--weights", "weights"] if self.weighted else [path]


SHAPES = [
    Shape(1_000, 1, 2, "float64"),
    Shape(1_000, 3, 10, layout="sorted"),
    Shape(1_000, 17, 100, "float64", weighted=True),
    Shape(1_000, 100, 10),
    Shape(1_000, 1_000, 2, "float64"),
    Shape(100_000, 1, 100, layout="sorted"),
    Shape(100_000, 3, 10_000, "float64"),
    Shape(100_000, 17, 10, weighted=True),
    Shape(100_000, 100, 1_000),
    Shape(100_000, 1_000, 10),
    Shape(100_000, 1_000, 100, "float64", "csr"),
    Shape(494_021, 38, 100, layout="kdd"),
    Shape(10_000_000, 1, 10, "float64", weighted=True),
    Shape(10_000_000, 3, 100, layout="sorted"),
    Shape(10_000_000, 17, 2),
]
EVERY_SHAPE = [(shape,) for shape in SHAPES]
