"""One HDF5 dataset, as the program that wrote it would show it."""

import json
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

import h5py
import numpy as np

from mpiclust.arrays import Array
from mpiclust.data.formats.hdf5.completeness import check_storage, own_fill_value, safe_cuts
from mpiclust.data.formats.table import BY_COLUMN_ROWS, Field
from mpiclust.data.hdf5 import open_hdf5
from mpiclust.errors import InputError

_NETCDF_DEFAULT_FILL = 9.969209968386869e36


def text_attribute(node: h5py.HLObject, name: str) -> str:
    value = node.attrs.get(name, "")
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def with_stored_names(node: h5py.HLObject, matrix: Field) -> list[Field]:
    """Under the names that `convert` has kept, if any."""
    names = json.loads(node.attrs["column_names_json"]) if "column_names_json" in node.attrs else ()
    if len(names) != matrix.width or not names:
        return [matrix]
    return [Field(name, matrix.dtype, offset=at) for at, name in enumerate(names)]


class StoredArray:
    """Holds no file open, so that the user may open it too and many files need no handles."""

    def __init__(self, path: str, dataset: h5py.Dataset, inner: str) -> None:
        self.path, self.inner, self.name = path, inner, f"{path}:{inner}"
        # One pass over the names is far quicker than asking for each absent attribute.
        attributes = set(dataset.attrs)
        self._is_transposed = "MATLAB_class" in attributes
        self._stored_shape = dataset.shape or ()
        self.shape: tuple[int, ...] = self._stored_shape[:: -1 if self._is_transposed else 1]
        self.shape += dataset.dtype.shape
        self.dtype = dataset.dtype.base
        if "MATLAB_empty" in attributes:
            self.shape, self.dtype = (0, 1), np.dtype(np.float64)
        if self._is_transposed and text_attribute(dataset, "MATLAB_class") == "char":
            self.dtype = np.dtype(str)
        if self._is_transposed and self.dtype.names == ("real", "imag"):
            self.dtype = np.dtype(complex)
        self._axis = len(self._stored_shape) - 1 if self._is_transposed else 0
        self.chunk_rows = BY_COLUMN_ROWS if self._is_transposed else 1
        if dataset.chunks:
            self.chunk_rows = dataset.chunks[self._axis]
        self._packing = {
            name: np.ravel(dataset.attrs[name])
            for name in attributes & {"_FillValue", "missing_value", "scale_factor", "add_offset"}
            if self.dtype.kind in "iuf" and np.asarray(dataset.attrs[name]).dtype.kind in "iuf"
        }
        if own_fill_value(dataset) == _NETCDF_DEFAULT_FILL:
            self._packing["_FillValue"] = np.ravel(dataset.fillvalue)
        if self._packing:
            self.dtype = np.result_type(self.dtype, np.float32, *self._packing.values())
        has_bits = dataset.id.get_type().detect_class(h5py.h5t.BITFIELD)
        self._has_bit_fields = has_bits and not dataset.dtype.hasobject
        self._cuts: list[int] = []
        self.byte_offset: int | None = None
        self.storage = "contiguous"

    def check(self, file: h5py.File) -> None:
        """Call before the first read."""
        dataset = file[self.inner]
        check_storage(dataset, self.name)
        if dataset.chunks:
            kind = "compressed chunks" if dataset.id.get_create_plist().get_nfilters() else "chunks"
            self.storage = f"{kind} of {self.chunk_rows:,} rows"
        elif dataset.is_virtual:
            self.storage = "virtual"
            self._cuts = safe_cuts(dataset, self._axis, self.name)
        elif self.is_plain and dataset.file == file and _has_standard_type(dataset):
            self.byte_offset = dataset.id.get_offset()

    @cached_property
    def is_plain(self) -> bool:
        """Whether rows need no change after HDF5 has read them."""
        changes = self._is_transposed or self._packing or self.shape != self._stored_shape
        return (
            not (changes or self._has_bit_fields)
            and self.dtype.isnative
            and self.dtype.itemsize <= 8
        )

    def read_into(self, out: Array, start: int) -> None:
        """Of a plain array."""
        out = out.reshape(len(out), *self.shape[1:])
        for low, high in self._ranges(start, start + len(out)):
            with open_hdf5(self.path) as file:
                self._dataset(file).read_direct(out[low - start : high - start], np.s_[low:high])

    def read(self, start: int, stop: int) -> Array:
        parts = []
        for low, high in self._ranges(start, stop):
            with open_hdf5(self.path) as file:
                dataset = self._dataset(file)
                if self._has_bit_fields:
                    part = _read_unconverted(dataset, low, high)
                else:
                    part = dataset[(*[slice(None)] * self._axis, slice(low, high))]
            parts.append(part.T if self._is_transposed else part)
        values = parts[0] if len(parts) == 1 else np.concatenate(parts)
        return self._unpacked(values) if self._packing else values

    def _dataset(self, file: h5py.File) -> h5py.Dataset:
        dataset = file[self.inner]
        if dataset.shape[self._axis] < self._stored_shape[self._axis]:
            raise InputError(f"{self.name} lost rows while it was being read")
        return dataset

    def _ranges(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        return pairwise([start, *sorted({at for at in self._cuts if start < at < stop}), stop])

    def _unpacked(self, packed: Array) -> Array:
        """By netCDF's conventions."""
        values, packing = packed.astype(self.dtype), self._packing
        values[
            np.isin(packed, [*packing.get("_FillValue", ()), *packing.get("missing_value", ())])
        ] = np.nan
        values *= packing.get("scale_factor", [1])[0]
        values += packing.get("add_offset", [0])[0]
        return values


def _read_unconverted(dataset: h5py.Dataset, start: int, stop: int) -> Array:
    """PyTables stores booleans as bit fields, which HDF5 will not turn into integers."""
    shape, space = (stop - start, *dataset.shape[1:]), dataset.id.get_space()
    space.select_hyperslab((start, *[0] * (len(shape) - 1)), shape)
    values = np.empty(shape, dataset.dtype)
    dataset.id.read(h5py.h5s.create_simple(shape), space, values, dataset.id.get_type())
    return values


def _has_standard_type(dataset: h5py.Dataset) -> bool:
    return bool(dataset.id.get_type() == h5py.h5t.py_create(dataset.dtype))
