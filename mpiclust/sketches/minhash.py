"""MinHash (Broder), with Li and König's option to keep b bits of each minimum.

Two sets agree in a position with probability J + (1 - J) / 2^b, for Jaccard similarity J.
"""

from typing import Any

import numpy as np

from mpiclust.arrays import Array, Matrix, is_sparse
from mpiclust.data.recipe import Recipe
from mpiclust.errors import InputError
from mpiclust.kernels.hashing import uniforms
from mpiclust.kernels.sketches.minhash import LANES, least_hashes
from mpiclust.metrics.sketches import MINHASH_BITS, MinHashDistance
from mpiclust.sketches.base import Sketches
from mpiclust.sketches.sets import Tokens, TokenSketcher, fold_integers, is_matrix


class MinHash(TokenSketcher):
    """`size` minima of `bits` bits, over runs of `shingle` words (or characters, by `unit`)."""

    kind = "minhash"

    def __init__(
        self,
        size: int = 128,
        random_state: int = 0,
        *,
        bits: int = 32,
        shingle: int = 1,
        unit: str = "word",
        n_threads: int | None = None,
    ) -> None:
        super().__init__(size, random_state, shingle, unit, n_threads)
        if bits not in MINHASH_BITS:
            raise InputError(f"bits must be one of {MINHASH_BITS}, not {bits!r}")
        self.bits = int(bits)
        self.measure = MinHashDistance(self.bits)
        draws = uniforms(self._key("multipliers"), 0, -(-self.size // LANES) * LANES)
        self._multipliers = (draws * 2**32).astype(np.uint32) | 1

    @property
    def width(self) -> int:
        return -(-self.size * min(self.bits, 8) // 8)

    def dtype_for(self, rows: np.dtype[Any]) -> np.dtype[Any]:
        return self.measure.dtype

    def recipe(self, n_columns: int | None = None) -> Recipe:
        return super().recipe() | {"bits": self.bits}

    def transform(self, items: Any) -> Sketches:
        """Of texts, collections of tokens, or a matrix whose rows' nonzero columns are the sets."""
        if not is_matrix(items):
            return self._transform_items(items)
        if not is_sparse(items):
            items = np.asarray(items)
            if items.dtype.kind in "iu" and ((items < 0) | (items > 1)).any():
                raise InputError(
                    "a table of integers could hold counts or tokens; pass X != 0 for the sets of "
                    "nonzero columns, or list(X) for rows of tokens"
                )
        return super().transform(items)

    def fill(self, rows: Matrix, out: Array, first_row: int) -> None:
        self._refuse_faults(rows, first_row)
        if is_sparse(rows):
            is_set = rows.data != 0
            tokens = fold_integers(rows.indices[is_set])
            ends = np.append(0, np.cumsum(is_set))[rows.indptr[1:]]
        else:
            is_set = rows != 0
            tokens = np.broadcast_to(fold_integers(np.arange(rows.shape[1])), rows.shape)[is_set]
            ends = np.cumsum(np.count_nonzero(is_set, axis=1))
        self._fill_from(Tokens(tokens, ends), out)

    def distance_at(self, similarity: float) -> float:
        return 1 - similarity

    def similarity_at(self, distances: Any) -> Any:
        return 1 - distances

    def _fill_from_hashes(self, hashes: Array, ends: Array, out: Array) -> None:
        hashes |= 1  # zero would be the least under every multiplier
        if self.bits == 32 and self.size == len(self._multipliers):
            return least_hashes(hashes, ends, self._multipliers, out)
        whole = np.empty((len(out), len(self._multipliers)), np.uint32)
        least_hashes(hashes, ends, self._multipliers, whole)
        whole[:, self.size :] = 0
        whole >>= 32 - self.bits
        in_a_column = max(8 // self.bits, 1)
        out[:] = whole[:, ::in_a_column][:, : self.width]
        for place in range(1, in_a_column):
            out |= (whole[:, place::in_a_column][:, : self.width] << place * self.bits).astype("u1")

    def _estimate(self, a: Array, b: Array) -> Any:
        return 1 - self.measure.between(a, b, self.size)
