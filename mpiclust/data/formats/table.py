"""What a file format offers: all the columns of a table, before the user's choice among them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from mpiclust.arrays import Array, Matrix
from mpiclust.errors import InputError
from mpiclust.threads import usable_cores

MANY_COLUMNS = 8
"""From here on, single columns are quicker to copy together than one by one."""
BY_COLUMN_ROWS = 1024
"""Rows worth reading at once from a matrix that is stored column by column."""
_LISTED_NAMES = 20
_STEP_VALUES = 2**19
_LARGEST_STEP_VALUES = 2**26
"""Taller chunks are decoded more than once, rather than held."""


@dataclass(frozen=True)
class Field:
    """Neighbouring columns of one type, which lie side by side in one stored array."""

    name: str
    """Empty if the file gives none."""
    dtype: np.dtype[Any] | None
    """None unless they hold numbers."""
    width: int = 1
    array: str = ""
    offset: int = 0
    """Their place in that array."""
    is_default: bool = True
    """False for row labels, category codes and the like, which are used only when named."""

    @property
    def is_used(self) -> bool:
        """Unless the user chooses."""
        return self.dtype is not None and self.is_default

    @property
    def span(self) -> slice:
        return slice(self.offset, self.offset + self.width)


class Table(ABC):
    name: str
    fields: Sequence[Field]
    n_rows: int
    chunk_rows = 1
    storage = ""
    """For `mpiclust info`."""
    stored_values: int | None = None
    """Of a sparse table."""
    default_metric = "euclidean"
    recipe: str | None = None
    """Of sketches: the settings that made them."""

    def select(self, fields: Sequence[Field]) -> None:
        """Fixes the columns that `read` gives. Some tables know `n_rows` only after this."""
        self.selected = fields

    @abstractmethod
    def read(self, start: int, stop: int) -> list[Matrix]:
        """Matrices that make up the selected columns when they are put side by side."""

    def read_into(self, out: Array, start: int) -> bool:
        """Fills `out` with whole rows of a plain matrix, if that can be done without a copy."""
        return False

    def steps(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        """Ranges to read, which fit in cache if the file's chunks do and end where chunks end."""
        width = self.values_read_per_row + 1
        length = -(-(_STEP_VALUES // width + 1) // self.chunk_rows) * self.chunk_rows
        length = min(length, _LARGEST_STEP_VALUES // width + 1)
        for at in range(start - start % length, stop, length):
            yield max(at, start), min(at + length, stop)

    @property
    def is_empty(self) -> bool:
        return not self.n_rows

    @property
    def values_read_per_row(self) -> int:
        """Selected or not."""
        return sum(field.width for field in self.fields)

    def raw_place(self) -> tuple[str, int] | None:
        """The file and byte offset of a plain matrix that is C-ordered and in native byte order."""
        return None

    def locate(self, row: int) -> str:
        return f"{self.name}: row {row}"


class Uncounted(Table):
    """A table that must be read through to find `n_rows`. One rank does that for all."""

    threads = len(usable_cores())

    @abstractmethod
    def count_rows(self, room: int) -> Any:
        """An index for `adopt`. Rows may wait in `room` bytes, which is 0 unless it reads them."""

    @abstractmethod
    def adopt(self, index: Any) -> None: ...


def numeric_type(stored: np.dtype[Any]) -> np.dtype[Any] | None:
    """The type in which we hold such values, if they are real numbers."""
    if stored.kind not in "biuf":
        return None
    return np.dtype(np.float64 if stored.itemsize > 8 else stored.newbyteorder("=").str)


def fields_of(
    name: str, shape: tuple[int, ...], dtype: np.dtype[Any], flatten: bool
) -> list[Field]:
    """Of a matrix, a single column, or an array of records."""
    if not shape:
        raise InputError(f"{name} is a single value, not a table")
    if dtype.names:
        if prod(shape[1:]) != 1:
            raise InputError(f"{name} has records of shape {shape}; a table has one record a row")
        parts = [(part, dtype[part]) for part in dtype.names]
        return [Field(part, numeric_type(of.base), prod(of.shape), part) for part, of in parts]
    if numeric_type(dtype) is None:
        raise InputError(f"{name} holds values of type {dtype}, not real numbers")
    if len(shape) > 2 and not flatten:
        raise InputError(
            f"{name} has {len(shape)} dimensions, {shape}, and a table has 2; pass --flatten to "
            f"take it as {shape[0]} rows of {prod(shape[1:])} columns"
        )
    return [Field("", numeric_type(dtype), prod(shape[1:]))]


def columns_in(values: Matrix, field: Field) -> Matrix:
    """A field of a matrix or of records, without copying."""
    part = values[field.array] if values.dtype.names else values
    return part.reshape(len(part), prod(part.shape[1:]))[:, field.span]


def listed(names: Iterable[str]) -> str:
    """For messages."""
    names = list(names)
    more = len(names) - _LISTED_NAMES
    return (", ".join(names[:_LISTED_NAMES]) or "none") + (f" and {more} more" if more > 0 else "")


def first_rounded(values: Array, dtype: np.dtype[Any]) -> tuple[int, ...] | None:
    """The place of a 64-bit integer that `dtype` cannot hold."""
    if dtype.kind != "f" or values.dtype.kind == "f" or values.itemsize < 8:
        return None
    with np.errstate(invalid="ignore"):
        changed = values.astype(dtype).astype(values.dtype) != values
    return tuple(map(int, np.argwhere(changed)[0])) if changed.any() else None
