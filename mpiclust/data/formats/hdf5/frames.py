"""Tables whose columns have names: pandas frames, records, and groups of datasets."""

from collections.abc import Iterable
from dataclasses import replace
from math import prod

import h5py

from mpiclust.data.formats.hdf5.array import StoredArray, text_attribute, with_stored_names
from mpiclust.data.formats.hdf5.completeness import read_small
from mpiclust.data.formats.hdf5.dense import DenseTable
from mpiclust.data.formats.table import Field, fields_of, numeric_type

_NOT_QUANTITIES = ("date", "timedelta", "category")


def dataset_table(path: str, dataset: h5py.Dataset, inner: str, flatten: bool) -> DenseTable:
    array = StoredArray(path, dataset, inner)
    fields = fields_of(array.name, array.shape, array.dtype, flatten)
    if not array.dtype.names:
        fields = with_stored_names(dataset, fields[0])
    if array.shape == (0,) and not array.dtype.names:
        fields = []  # as h5py stores an empty list, whatever the width of its neighbours
    if "index_kind" in dataset.attrs:
        fields = _pandas_record_fields(dataset, fields)
    table = DenseTable(array.name, fields, {field.array: array for field in fields})
    if "recipe" in dataset.attrs and "metric" in dataset.attrs:
        table.recipe, table.default_metric = (
            text_attribute(dataset, a) for a in ("recipe", "metric")
        )
    return table


def group_table(path: str, group: h5py.Group, inner: str, members: Iterable[str]) -> DenseTable:
    """Each member is a column, or several if it is a matrix."""
    fields, homes = [], {}
    for member in members:
        node = group.get(member)
        if not isinstance(node, h5py.Dataset) or not node.shape:
            fields.append(Field(member, None))
            continue
        homes[member] = array = StoredArray(path, node, f"{inner}/{member}".strip("/"))
        dtype = numeric_type(array.dtype) if len(array.shape) <= 2 else None
        is_label = "categories" in node.attrs or member == text_attribute(group, "_index")
        fields.append(Field(member, dtype, prod(array.shape[1:]), member, is_default=not is_label))
    return DenseTable(f"{path}:{inner}" if inner else path, fields, homes)


def pandas_fixed_table(path: str, group: h5py.Group, inner: str) -> DenseTable:
    """What `to_hdf` writes by default: a block of values and their names for each type."""
    fields, homes = [], {}
    for block in (f"block{number}" for number in range(group.attrs["nblocks"])):
        values, names = group[f"{block}_values"], _labels(group, f"{block}_items")
        kind = text_attribute(values, "value_type")
        array = StoredArray(path, values, f"{inner}/{block}_values")
        if "shape" in values.attrs:  # a placeholder, in a frame without rows
            return DenseTable(f"{path}:{inner}", [], {})
        dtype = numeric_type(array.dtype)
        if dtype is not None:
            homes[block] = array
        is_default = not kind.startswith(_NOT_QUANTITIES)
        fields += [Field(name, dtype, 1, block, at, is_default) for at, name in enumerate(names)]
    return DenseTable(f"{path}:{inner}", _in_order(fields, _labels(group, "axis0")), homes)


def _labels(group: h5py.Group, name: str) -> list[str]:
    """The levels of a MultiIndex are joined by slashes."""
    if name in group:
        return [text.decode(errors="replace") for text in read_small(group[name]).astype(bytes)]
    levels = []
    for level in range(group.attrs[f"{name}_nlevels"]):
        names = _labels(group, f"{name}_level{level}")
        levels.append([names[code] for code in read_small(group[f"{name}_label{level}"])])
    return ["/".join(parts) for parts in zip(*levels, strict=True)]


def _pandas_record_fields(table: h5py.Dataset, blocks: list[Field]) -> list[Field]:
    """Of `format="table"`, with the frame's own column names where they are plain text."""
    fields, index_levels = [], _texts_in_pickle(table.parent, "levels")
    for block in blocks[1:]:
        marks = (text_attribute(table, f"{block.name}_{mark}") for mark in ("dtype", "meta"))
        if block.name in index_levels or any(mark.startswith(_NOT_QUANTITIES) for mark in marks):
            block = replace(block, is_default=False)
        names = _texts_in_pickle(table, f"{block.name}_kind")
        if len(names) == block.width:
            fields += [replace(block, name=n, width=1, offset=at) for at, n in enumerate(names)]
        else:
            fields.append(block)
    in_order = _in_order(fields, _texts_in_pickle(table.parent, "non_index_axes"))
    return [*in_order, replace(blocks[0], is_default=False)]


def _texts_in_pickle(node: h5py.HLObject, attribute: str) -> list[str]:
    """Found by listing the pickle's instructions, none of which is run."""
    import pickletools

    stored = node.attrs.get(attribute)
    try:
        steps = list(pickletools.genops(bytes(stored))) if isinstance(stored, bytes) else []
    except ValueError:
        return []
    return [str(text) for step, text, _ in steps if step.name == "UNICODE"]


def _in_order(fields: list[Field], names: list[str]) -> list[Field]:
    places = {name: place for place, name in enumerate(names)}
    return sorted(fields, key=lambda field: places.get(field.name, len(places)))
