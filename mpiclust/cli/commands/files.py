"""The `info` and `convert` commands. Rank 0 does the work, since the disk is what limits it."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mpiclust.comm.collectives import Comm
from mpiclust.data.inputs.describing import describe
from mpiclust.data.inputs.opening import open_inputs
from mpiclust.data.outputs.atomic import check_output
from mpiclust.data.outputs.converting import copy_source
from mpiclust.data.outputs.hdf5_file import new_file
from mpiclust.errors import InputError
from mpiclust.params.files import ConvertParams, InfoParams
from mpiclust.progress import log

_SHOWN_FIELDS = 40


def info(params: InfoParams, comm: Comm) -> None:
    if not comm.is_root:
        return
    files = [describe(path, params) for path in params.inputs]
    lines = (line for file in files for line in _readable(file))
    print(json.dumps({"files": files}) if params.json else "\n".join(lines))


def convert(params: ConvertParams, comm: Comm) -> None:
    if not comm.is_root:
        return
    inputs, output = list(params.inputs), params.output
    # An existing last file is never taken for the output: it may be an input.
    if not output and len(inputs) > 1 and not Path(inputs[-1]).exists():
        output = inputs.pop()
    if not output or Path(output).suffix.lower() in (".csv", ".npy", ".parquet"):
        raise InputError("name the HDF5 file to write with -o, such as -o points.h5")
    check_output(output, inputs)
    source = open_inputs(inputs, params)
    if source.recipe:
        raise InputError(f"{source.name} holds sketches, which need no converting")
    if not source.n_rows or not source.n_columns:
        raise InputError(f"{source.name} has {source.n_rows} rows of {source.n_columns} columns")
    with new_file(output, comm) as file:
        copied = copy_source(source, file)
    print(f"{output}: {copied.n_rows:,} rows x {source.n_columns:,} columns of {source.dtype}")
    if dropped := source.n_rows - copied.n_rows:
        log.warning("%d rows were dropped; source_rows has the input's id of each other", dropped)
    if copied.n_incomplete:
        log.warning(
            "%d rows have a missing value; cluster with --missing drop", copied.n_incomplete
        )
    if source.has_weights:
        log.warning("cluster with --weights weights")


def _readable(file: dict[str, Any]) -> Iterator[str]:
    yield f"{file['file']} ({file['format']})"
    tables = file["tables"]
    room = max((len(table["dataset"] or "") for table in tables), default=0)
    for table in tables:
        name = f"{table['dataset']:<{room}}  " if table["dataset"] else ""
        if "problem" in table:
            yield f"  {name}{table['problem']}"
            continue
        notes = [f"{table['rows']:,} x {table['columns']:,} {table['type']}", table["storage"]]
        notes.append("the default" if name and table["dataset"] == file["default"] else "")
        yield f"  {name}{', '.join(filter(None, notes))}"
        fields = table["fields"][:_SHOWN_FIELDS]
        name_room = max((len(field["name"]) for field in fields), default=0)
        for field in fields:
            use = field["type"] if field["used"] else "left out"
            yield f"    {field['numbers']:>7}  {field['name']:<{name_room}}  {use}"
        if more := len(table["fields"]) - len(fields):
            yield f"    and {more:,} more, which --json lists"
    if not tables:
        yield "  holds no numbers"
