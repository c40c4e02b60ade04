"""A table of numbers that can be read by row range."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from mpiclust import interrupts
from mpiclust.arrays import Array, Matrix
from mpiclust.comm.collectives import Comm

_PIECE_BYTES = 2**23


class RawPart(NamedTuple):
    """Rows that lie in a file exactly as they do in memory."""

    path: str
    offset: int
    n_rows: int


class Source(ABC):
    n_rows: int
    n_columns: int
    dtype: np.dtype[Any]
    """In native byte order."""
    name: str
    column_names: list[str] | None = None
    default_metric = "euclidean"
    """What the command line measures with, unless told otherwise."""
    recipe: str | None = None
    """Of sketches: the settings that made them."""
    is_sparse = False
    has_weights = False
    """Whether the user gave any. Dropped rows bring weights too."""
    drops_rows = False
    """Whether a weight of -0.0 marks a row with a missing value: see `data.inputs.missing`."""

    def prepare(self, comm: Comm, threads: int, memory: int = 0) -> None:
        """Lets all ranks share the work of finding `n_rows`, if they call it before they ask.

        With `memory`, the rows will be read next, so what is decoded on the way may be kept.
        """
        return None

    @abstractmethod
    def read(self, start: int, stop: int) -> Matrix:
        """Cheapest in ascending order."""

    def read_weights(self, start: int, stop: int) -> Array | None:
        """Cheapest straight after `read` of the same rows."""
        return None

    @property
    def bytes_per_row(self) -> float:
        """As `read` gives them, on average."""
        return self.n_columns * self.dtype.itemsize

    def chunk_start(self, row: int) -> int:
        """The last row, up to this one, at which a read wastes no decoding."""
        return row

    def pieces(self, rows: range, memory: int) -> Iterator[tuple[int, int]]:
        """Ranges to read, cut where chunks begin unless a chunk takes too much of `memory`."""
        row_bytes, start = self.bytes_per_row + 8, rows.start
        longest = max(int(memory / 4 / row_bytes), 1)
        while start < rows.stop:
            interrupts.allow()
            length = min(int(_PIECE_BYTES / row_bytes) + 1, longest)
            while (stop := start + length) < rows.stop:
                if (boundary := self.chunk_start(stop)) > start or length == longest:
                    stop = boundary if boundary > start else stop
                    break
                length = min(2 * length, longest)
            yield start, min(stop, rows.stop)
            start = stop

    def matched_to(self, names: list[str]) -> Source:
        """With just these columns in this order, if it has them and the user has not chosen."""
        return self

    def raw_parts(self) -> list[RawPart] | None:
        """All rows in order, if plain reads of the files give what `read` would."""
        return None

    def locate(self, row: int, column: int | None = None) -> str:
        """Where a user finds this row or value, for messages."""
        return f"{self.name}: row {row}" + ("" if column is None else f", column {column}")


def sparse_bytes(n_values: int, dtype: np.dtype[Any]) -> int:
    return n_values * (dtype.itemsize + np.dtype(np.int32).itemsize)
