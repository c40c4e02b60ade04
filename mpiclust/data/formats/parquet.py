"""Parquet files. A column of equally long lists, such as embeddings, counts as several."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, count, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mpiclust.arrays import Array, Matrix
from mpiclust.data.formats.cursor import Cursor, cut_at, worked_ahead
from mpiclust.data.formats.table import MANY_COLUMNS, Field, Table, first_rounded
from mpiclust.errors import InputError

_BATCH_VALUES = 2**19
_COLUMN_VALUES = 4000
"""In a batch of many columns, since Arrow has a fixed cost for each."""
_FLOATS_ALIKE = {pa.float32()}, {pa.float64()}
_BUFFER_BYTES = 2**16


class ParquetTable(Table):
    def __init__(self, path: str, may_round: bool) -> None:
        self.name, self._metadata, self._may_round = path, None, may_round
        with self._opened() as file:
            self._metadata = file.metadata
            groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
            self._group_starts = np.cumsum([0, *(group.num_rows for group in groups)])
            self.n_rows = int(self._group_starts[-1])
            schema = file.schema_arrow
            with_gaps = {
                chunk.path_in_schema.partition(".list.")[0]
                for group in groups
                for chunk in map(group.column, range(group.num_columns))
                if not chunk.statistics or chunk.statistics.null_count != 0
            }
            row_labels = (schema.pandas_metadata or {}).get("index_columns", ())
            self.fields = [_field(file, column, with_gaps, row_labels) for column in schema]
        self.storage = f"{len(groups):,} row group(s)"
        self._cursor = Cursor(self._batches, self._group_starts)

    def select(self, fields: Sequence[Field]) -> None:
        super().select(fields)
        chosen = {field.array for field in fields}
        self._decoded = {field.array: field for field in self.fields if field.array in chosen}
        width = sum(field.width for field in self._decoded.values())
        self._batch_rows = max(_COLUMN_VALUES * len(chosen), _BATCH_VALUES) // (width or 1) + 1
        starts = (range(*group, self._batch_rows) for group in pairwise(self._group_starts))
        self._batch_starts = np.fromiter(chain.from_iterable(starts), np.int64)

    def steps(self, start: int, stop: int) -> Iterator[tuple[int, int]]:
        return cut_at(self._batch_starts, start, stop)

    def read(self, start: int, stop: int) -> list[Matrix]:
        return self._cursor.read(start, stop)

    def _batches(self, group: int) -> Iterator[list[Array]]:
        row, decoded = int(self._group_starts[group]), self._decode(group)
        for batch in worked_ahead(lambda _: next(decoded, None), count(), threads=1):
            assert batch is not None  # the cursor asks for no more rows than there are
            yield self._parts(batch, row)
            row += len(batch)

    def _decode(self, group: int) -> Iterator[pa.RecordBatch]:
        size, columns = self._batch_rows, [*self._decoded]
        with self._opened() as file:
            # One group at a time, since the reader holds on to what it has passed.
            for index in range(group, file.num_row_groups):
                yield from file.iter_batches(size, [index], columns, use_threads=False)
        pa.default_memory_pool().release_unused()  # or its pages would add to the solver's

    def _parts(self, batch: pa.RecordBatch, first_row: int) -> list[Array]:
        if batch.num_columns >= MANY_COLUMNS and set(batch.schema.types) in _FLOATS_ALIKE:
            chosen = batch.select([field.array for field in self.selected])
            return [chosen.to_tensor(null_to_nan=True, row_major=False).to_numpy()]
        arrays = {
            name: self._matrix(batch[name], field, first_row)
            for name, field in self._decoded.items()
        }
        return [arrays[field.array][:, field.span] for field in self.selected]

    def _matrix(self, column: pa.Array, field: Field, first_row: int) -> Array:
        if column.null_count or (_is_list(column.type) and column.flatten().null_count):
            self._refuse_rounding(column.flatten() if _is_list(column.type) else column, field)
        if not _is_list(column.type):
            return _numbers(column).reshape(-1, 1)
        lengths = _numbers(column.value_lengths())
        present = ~np.isnan(lengths)
        if (odd := present & (lengths != field.width)).any():
            raise InputError(
                f"{self.locate(first_row + int(odd.argmax()))}, column {field.name} has "
                f"{lengths[odd][0]:.0f} values, but earlier rows have {field.width}"
            )
        values = _numbers(column.flatten()).reshape(-1, field.width)
        if present.all():
            return values
        with_gaps = np.full((len(column), field.width), np.nan)
        with_gaps[present] = values
        return with_gaps

    def _refuse_rounding(self, values: pa.Array, field: Field) -> None:
        """Integers with gaps among them are read as floats."""
        if not self._may_round and pa.types.is_integer(values.type):
            present = _numbers(values.drop_null())
            if place := first_rounded(present, np.dtype(np.float64)):
                raise InputError(
                    f"{self.name}: column {field.name} has gaps, so {present[place]} would be "
                    "rounded; pass --dtype float64 to accept that, or choose with --columns"
                )

    @contextmanager
    def _opened(self) -> Iterator[pq.ParquetFile]:
        try:
            with pa.OSFile(self.name) as stream:
                settings = {"buffer_size": _BUFFER_BYTES, "pre_buffer": False}
                yield pq.ParquetFile(stream, metadata=self._metadata, **settings)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{self.name} is truncated or damaged Parquet: {error}") from error


def _field(
    file: pq.ParquetFile, column: pa.Field, with_gaps: set[str], row_labels: Sequence[str]
) -> Field:
    name, kind, width = column.name, column.type, 1
    if _is_list(kind):
        kind, width = kind.value_type, _list_length(file, name)
    if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        dtype = np.dtype({"halffloat": "f2", "float": "f4"}.get(str(kind), str(kind)))
        if name in with_gaps:
            dtype = np.promote_types(dtype, np.float16)
    elif pa.types.is_decimal(kind):
        dtype = np.dtype(np.float64)
    else:
        return Field(name, None, array=name)
    return Field(name, dtype, width, name, is_default=name not in row_labels)


def _is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _list_length(file: pq.ParquetFile, name: str) -> int:
    lists = (row for batch in file.iter_batches(64, columns=[name]) for row in batch[name])
    return next((len(row) for row in lists if row.is_valid), 0) or 1


def _numbers(column: pa.Array) -> Array:
    """With NaN for null. `to_numpy` would import pandas."""
    if pa.types.is_boolean(column.type):
        column = column.cast(pa.uint8())
    if column.null_count or pa.types.is_decimal(column.type) or not len(column):
        batch = pa.RecordBatch.from_arrays([column.cast(pa.float64(), safe=False)], [""])
        return batch.to_tensor(null_to_nan=True).to_numpy().ravel() if len(column) else np.empty(0)
    return np.from_dlpack(column)
