"""Sparse matrices that are stored as a group: by AnnData, 10x, MATLAB or by hand from scipy."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import h5py
import numpy as np

from mpiclust.arrays import Array, Matrix
from mpiclust.data.formats.hdf5.array import text_attribute, with_stored_names
from mpiclust.data.formats.hdf5.completeness import check_storage, read_small
from mpiclust.data.formats.table import Field, Table, numeric_type
from mpiclust.data.hdf5 import open_hdf5
from mpiclust.errors import InputError

_SCAN_VALUES = 2**20


class _Names(NamedTuple):
    values: str
    indices: str
    pointers: str


_SCIPY, _MATLAB = _Names("data", "indices", "indptr"), _Names("data", "ir", "jc")


def is_sparse_group(group: h5py.Group) -> bool:
    return any(all(name in group for name in names) for names in (_SCIPY, _MATLAB))


class SparseTable(Table):
    def __init__(self, path: str, group: h5py.Group, inner: str) -> None:
        self.name, self._path, self._inner = f"{path}:{inner}", path, inner
        self._names = _MATLAB if "MATLAB_sparse" in group.attrs else _SCIPY
        values, indices, pointers = (group[name] for name in self._names)
        (self.n_rows, self._width), self._is_by_row = self._shape_of(group, len(pointers) - 1)
        dtype = numeric_type(values.dtype)
        if dtype is None or len(values) != len(indices):
            raise InputError(f"{self.name} does not hold one real number for each index")
        self._dtype = np.dtype(np.float32) if dtype == np.float16 else dtype  # scipy lacks it
        self.fields = with_stored_names(group, Field("", self._dtype, self._width))
        self.stored_values = self._n_values = len(values)
        self.storage = f"sparse by {'row' if self._is_by_row else 'column'}, {len(values):,} values"
        if not self._is_by_row:
            self.chunk_rows = max(self.n_rows, 1)

    def _shape_of(self, group: h5py.Group, n_lines: int) -> tuple[tuple[int, int], bool]:
        """Rows and columns, and whether the stored lines are rows."""
        if self._names is _MATLAB:
            return (int(group.attrs["MATLAB_sparse"]), n_lines), False
        given = group.attrs.get("shape", group.attrs.get("h5sparse_shape", group.get("shape")))
        if given is None or len(given) != 2:
            raise InputError(f"{self.name} is sparse but has no `shape` attribute or dataset")
        first, second = map(int, read_small(given) if isinstance(given, h5py.Dataset) else given)
        marks = [
            text_attribute(group, name) for name in ("encoding-type", "h5sparse_format", "format")
        ]
        if "barcodes" in group:  # 10x stores genes by cells, a cell to a line
            first, second, marks = second, first, ["csr"]
        is_by_row = "csc" not in "".join(marks) and n_lines == first
        if not is_by_row and n_lines != second:
            raise InputError(f"{self.name} has {n_lines + 1} pointers for shape {first, second}")
        return (first, second), is_by_row

    def select(self, fields: Sequence[Field]) -> None:
        super().select(fields)
        with open_hdf5(self._path) as file:
            for name in self._names:
                check_storage(file[self._inner][name], f"{self.name}/{name}")

    def read(self, start: int, stop: int) -> list[Matrix]:
        with open_hdf5(self._path) as file:
            group = file[self._inner]
            if self._is_by_row:
                rows = self._lines(group, start, stop, self._width)
            else:
                from scipy.sparse import vstack

                rows = vstack(
                    [lines[:, start:stop] for lines in self._all_columns(group)]
                ).T.tocsr()
        return [rows if part.width == self._width else rows[:, part.span] for part in self.selected]

    def _all_columns(self, group: h5py.Group) -> Iterator[Matrix]:
        step = _SCAN_VALUES * self._width // (self._n_values + 1) + 1
        for at in range(0, self._width, step):
            yield self._lines(group, at, min(at + step, self._width), self.n_rows)

    def _lines(self, group: h5py.Group, start: int, stop: int, length: int) -> Matrix:
        from scipy.sparse import csr_array

        pointers = group[self._names.pointers][start : stop + 1].astype(np.int64)
        low, high = pointers[0], pointers[-1]
        indices: Array = group[self._names.indices][max(low, 0) : max(high, 0)]
        # Compiled code trusts these numbers.
        in_order = low >= 0 and high <= self._n_values and (np.diff(pointers) >= 0).all()
        if not in_order or indices.min(initial=0) < 0 or indices.max(initial=0) >= length:
            raise InputError(f"{self.name} is damaged: its indices point outside the matrix")
        values = group[self._names.values][low:high].astype(self._dtype, copy=False)
        narrow = np.int32 if max(length, high - low) < 2**31 else np.int64
        parts = values, indices.astype(narrow, copy=False), (pointers - low).astype(narrow)
        return csr_array(parts, shape=(stop - start, length))
