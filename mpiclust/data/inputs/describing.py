"""What a file offers, as plain values."""

from typing import Any

from mpiclust.comm.collectives import Comm
from mpiclust.data.formats.hdf5.choosing import main_table, offers, table_at
from mpiclust.data.formats.table import Table
from mpiclust.data.hdf5 import open_hdf5
from mpiclust.data.inputs.file_source import FileSource
from mpiclust.data.inputs.opening import format_of, select
from mpiclust.data.inputs.selection import Selection
from mpiclust.errors import InputError
from mpiclust.params.files import ReadParams
from mpiclust.threads import usable_cores


def describe(path: str, params: ReadParams) -> dict[str, Any]:
    format = format_of(path)
    if format != "HDF5" or params.dataset is not None or params.columns is not None:
        tables = [{"dataset": params.dataset} | _facts(select(path, format, params), params)]
        return {"file": path, "format": format, "default": params.dataset, "tables": tables}
    tables, default = [], None
    with open_hdf5(path) as file:
        try:
            default_name = main_table(path, file, params).name
        except InputError:
            default_name = None
        for offer in offers(path, file):
            try:
                table = table_at(path, file, offer.name, params.flatten)
                facts = _facts(Selection(table, ReadParams()), ReadParams())
                default = offer.name if table.name == default_name else default
            except InputError as error:
                facts = {"problem": str(error).removeprefix(f"{path}:{offer.name} ")}
            tables.append({"dataset": offer.name} | facts)
    return {"file": path, "format": format, "default": default, "tables": tables}


def _facts(selection: Selection, params: ReadParams) -> dict[str, Any]:
    table = selection.table
    source = FileSource(table.name, [selection], params)
    source.prepare(Comm(), len(usable_cores()))
    facts = {"rows": source.n_rows, "columns": source.n_columns, "type": str(source.dtype)}
    return facts | {"storage": table.storage, "fields": _fields(table)}


def _fields(table: Table) -> list[dict[str, Any]]:
    """None for a plain matrix."""
    found, first = [], 0
    for field in table.fields:
        numbers = f"{first}:{first + field.width}" if field.width > 1 else str(first)
        kind = "not numbers" if field.dtype is None else str(field.dtype)
        found.append({"numbers": numbers, "name": field.name, "type": kind, "used": field.is_used})
        first += field.width
    return found if len(found) > 1 or any(field.name for field in table.fields) else []
