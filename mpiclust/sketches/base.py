"""What all kinds of sketch share."""

import hashlib
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from mpiclust.arrays import Array, Matrix, is_sparse, row_range
from mpiclust.data.checking import first_fault
from mpiclust.data.inputs.in_memory import as_matrix
from mpiclust.data.recipe import Recipe, check_comparable, describe, metric_of
from mpiclust.data.rows import Block, Rows
from mpiclust.errors import InputError
from mpiclust.metrics.base import Metric
from mpiclust.params.options import check_integer
from mpiclust.progress import task
from mpiclust.threads import thread_map, usable_cores

LARGEST_SIZE = 2**20
_BLOCK_VALUES = 2**18


class Sketches(np.ndarray):
    """An array that remembers its recipe, so that sketches of two recipes are never compared."""

    recipe: Recipe | None

    def __array_finalize__(self, parent: Any) -> None:
        recipe = getattr(parent, "recipe", None)
        whole_rows = recipe and (self.shape[-1:], self.dtype) == (parent.shape[-1:], parent.dtype)
        self.recipe = recipe if whole_rows else None

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """What is computed from sketches is an ordinary array."""
        return array[()] if return_scalar else array.view(np.ndarray)


def with_recipe(values: Array, recipe: Recipe) -> Sketches:
    sketches = values.view(Sketches)
    sketches.recipe = recipe
    return sketches


class Sketcher:
    """A kind of sketch with its size and seed, which fix the sketch of every item."""

    kind: ClassVar[str]
    domain: ClassVar[Metric] = Metric()
    """Finds the rows that have no sketch."""
    ground: Any = None
    """The points that the columns stand for, where they matter."""

    def __init__(self, size: int, random_state: int = 0, *, n_threads: int | None = None) -> None:
        check_integer("the size", size, 1)
        check_integer("the seed", random_state, 0)
        if size > LARGEST_SIZE or random_state >= 2**63:
            raise InputError(
                f"the size is at most {LARGEST_SIZE:,} and the seed below 2^63, not {size} and "
                f"{random_state}"
            )
        if n_threads is not None:
            check_integer("the number of threads", n_threads, 1)
        self.size, self.random_state, self.n_threads = int(size), int(random_state), n_threads

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {describe(self.recipe())}>"

    @property
    def width(self) -> int:
        """The columns of a sketch."""
        return self.size

    @property
    def metric(self) -> str:
        """What to cluster the sketches with."""
        return metric_of(self.recipe())

    def dtype_for(self, rows: np.dtype[Any]) -> np.dtype[Any]:
        raise NotImplementedError

    def recipe(self, n_columns: int | None = None) -> Recipe:
        """All that two sketches must share. `n_columns` is that of the rows, if they were rows."""
        return {"kind": self.kind, "size": self.size, "seed": self.random_state}

    def transform(self, items: Any) -> Sketches:
        """One sketch for each row of an array or a sparse matrix."""
        rows = as_matrix(items, "the input")
        n, d = rows.shape
        self.check_columns(d)
        out = np.empty((n, self.width), self.dtype_for(rows.dtype))
        self._map(lambda at: self.fill(row_range(rows, at), out[at], at.start), self._spans(rows))
        return with_recipe(out, self.recipe(d))

    def sketch_rows(self, rows: Rows) -> Array:
        """A column of a rank's rows, with the sketch of each."""
        out = rows.column(self.dtype_for(rows.stored.dtype), width=self.width)
        with task("sketching", len(rows)) as advance:

            def sketch(block: Block) -> None:
                for span in self._spans(block.stored):
                    some, at = row_range(block.stored, span), block.span.start + span.start
                    piece = np.empty((some.shape[0], self.width), out.dtype)
                    self.fill(some, piece, rows.offset + at)
                    out[at : at + len(piece)] = piece  # so a column on disk knows what to release
                advance(len(block))

            rows.map(sketch)
        return out

    def check_columns(self, count: int) -> None:
        if not count:
            raise InputError("the rows have 0 columns, so there is nothing to sketch")

    def fill(self, rows: Matrix, out: Array, first_row: int) -> None:
        """Sketches one block. Threads may call it at once."""
        raise NotImplementedError

    def estimate(self, a: Any, b: Any) -> Any:
        """A number for two sketches. Arrays of sketches are paired as NumPy broadcasts them."""
        recipes = self.check_own(a), self.check_own(b)
        if all(getattr(sketches, "recipe", None) for sketches in (a, b)):
            check_comparable(*recipes)
        estimates = self._estimate(np.asarray(a), np.asarray(b))
        return estimates if np.ndim(estimates) else float(estimates)

    def check_own(self, sketches: Any) -> Recipe:
        """Refuses sketches that were made otherwise, and returns their recipe."""
        recipe = getattr(sketches, "recipe", None) or self.recipe()
        check_comparable(recipe, self.recipe(recipe.get("columns")))
        if (shape := np.shape(sketches))[-1:] != (self.width,):
            raise InputError(f"these sketches have {self.width} columns, but the shape is {shape}")
        return recipe

    def _estimate(self, a: Array, b: Array) -> Any:
        raise NotImplementedError

    def _spans(self, rows: Matrix) -> list[slice]:
        """Dense rows and their sketches stay in cache; sparse ones reuse the matrix instead."""
        (n, per_row), values = rows.shape, _BLOCK_VALUES
        if is_sparse(rows):
            per_row, values = rows.nnz // max(n, 1), 8 * _BLOCK_VALUES
        step = max(values // (per_row + self.size) // 96, 1) * 96
        return [slice(at, at + step) for at in range(0, n, step)]

    def _key(self, purpose: str) -> int:
        """From a hash, since a library's random streams may change between its versions."""
        text = f"{self.kind} {purpose} {self.random_state}"
        return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) >> 1

    def _map(self, work: Callable[[Any], Any], items: Any) -> list[Any]:
        return thread_map(work, items, self.n_threads or len(usable_cores()))

    def _refuse_faults(self, rows: Matrix, first_row: int) -> None:
        if fault := first_fault(rows, None, self.domain):
            column = "" if fault.column is None else f", column {fault.column}"
            raise InputError(f"row {first_row + fault.row}{column} {fault.reason}")
