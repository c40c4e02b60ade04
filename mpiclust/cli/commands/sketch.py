"""The `sketch` command."""

import inspect
from collections.abc import Iterable
from dataclasses import fields
from typing import Any

import numpy as np

from mpiclust.arrays import Array, Matrix
from mpiclust.cli.sketch_summary import report, summary_of
from mpiclust.comm import resources
from mpiclust.comm.collectives import Comm
from mpiclust.data.inputs.documents import holds_documents, map_documents
from mpiclust.data.inputs.opening import open_inputs, read_all
from mpiclust.data.loading import load_rows
from mpiclust.data.outputs.atomic import check_output
from mpiclust.data.outputs.sketch_file import SketchFile, write_sketch_file
from mpiclust.data.recipe import describe
from mpiclust.data.storage.spill import Spool
from mpiclust.errors import InputError
from mpiclust.params.files import InputParams, ReadParams
from mpiclust.params.options import check_choice
from mpiclust.params.sketches import SketchOutputParams, SketchParams, TextParams
from mpiclust.sketches.base import Sketcher
from mpiclust.sketches.sets import TokenSketcher
from mpiclust.sketches.storing import SKETCHERS, check_storable

_SETTINGS_OF_SOME_KINDS = ("size", "bits", "epsilon", "ground", "ground_metric")


def run(
    params: SketchParams,
    text: TextParams,
    reading: InputParams,
    writing: SketchOutputParams,
    comm: Comm,
) -> None:
    params.check()
    check_choice("kind of sketch", params.kind, SKETCHERS)
    if writing.output and comm.is_root:
        check_output(writing.output, [*reading.inputs, params.ground or ""])
    params.n_threads = resources.threads_for(params.n_threads, comm)
    settings = _settings(params, text)
    if comm.on_root(lambda: _are_documents(params.kind, text, reading)):
        sketcher, content = _of_documents(params, settings, text, reading, comm)
    else:
        sketcher, content = _of_rows(params, settings, reading, comm)
    n = comm.sum(content.sketches.shape[0])
    if not n:
        raise InputError(f"there is no document in {', '.join(reading.inputs)}")
    if writing.output:
        write_sketch_file(writing.output, content, comm)
    size = sketcher.width * content.sketches.dtype.itemsize
    facts = {"n": n, **content.recipe, "bytes_each": size, "metric": sketcher.metric}
    summary = summary_of(facts, [params, text, reading], comm)
    if comm.is_root:
        lines = {"sketches": f"{n:,} of {size:,} bytes", "written to": writing.output or "no file"}
        report(f"sketch ({describe(content.recipe)})", lines, summary, writing.json)


def _settings(params: SketchParams, text: TextParams) -> dict[str, Any]:
    """The keywords of the kind's constructor."""
    given = {name: getattr(params, name) for name in _SETTINGS_OF_SOME_KINDS} | text.shingling()
    given = {name: value for name, value in given.items() if value is not None}
    for name in sorted(given.keys() - inspect.signature(SKETCHERS[params.kind]).parameters.keys()):
        raise InputError(f"--{name.replace('_', '-')} does not apply to {params.kind} sketches")
    if params.kind == "emd":
        if params.ground is None:
            raise InputError("emd needs --ground FILE, a table with the point of each column")
        given["ground"] = read_all(params.ground)
    return given | {"random_state": params.random_state, "n_threads": params.n_threads}


def _are_documents(kind: str, text: TextParams, reading: InputParams) -> bool:
    for_tables = [f.name for f in fields(ReadParams) if getattr(reading, f.name) != f.default]
    for_texts = [f.name for f in fields(text) if getattr(text, f.name) is not None]
    takes_texts = issubclass(SKETCHERS[kind], TokenSketcher)
    if for_texts and (for_tables or not takes_texts):
        other = f"--{for_tables[0].replace('_', '-')}" if for_tables else kind
        raise InputError(f"--{for_texts[0]} is for documents, but {other} is for tables")
    if for_texts or for_tables or not takes_texts:
        return bool(for_texts)
    # A line of numbers is a set of tokens to MinHash, but a vector to SimHash.
    answers = {holds_documents(path, kind == "minhash"): path for path in reading.inputs}
    if True in answers and False in answers:
        raise InputError(f"{answers[True]} holds documents, but {answers[False]} is a table")
    return True in answers


def _sketcher(kind: str, settings: dict[str, Any]) -> Any:
    sketcher = SKETCHERS[kind](**settings)
    check_storable(sketcher)
    return sketcher


def _of_documents(
    params: SketchParams,
    settings: dict[str, Any],
    text: TextParams,
    reading: InputParams,
    comm: Comm,
) -> tuple[Sketcher, SketchFile]:
    sketcher = _sketcher(params.kind, settings)
    budget = resources.memory_for(params.memory, comm)
    threads = settings["n_threads"]
    pieces = map_documents(sketcher.sketch_texts, reading.inputs, text.field, threads, comm)
    return sketcher, SketchFile(_collect(pieces, sketcher.new(0), budget), sketcher.recipe())


def _collect(pieces: Iterable[Array], no_rows: Array, budget: int) -> Matrix:
    """In memory while they fit, and in a scratch file beyond."""
    held, size, spool = [no_rows], 0, None
    for piece in pieces:
        held.append(piece)
        size += piece.nbytes
        if 3 * size > budget:
            spool = spool or Spool(no_rows.shape[1], no_rows.dtype)
            while held:
                spool.append(held.pop(0))
    return np.concatenate(held) if spool is None else spool.finish()


def _of_rows(
    params: SketchParams, settings: dict[str, Any], reading: InputParams, comm: Comm
) -> tuple[Sketcher, SketchFile]:
    if reading.missing != "refuse":
        raise InputError("every row needs a sketch, so --missing does not apply")
    with comm.clock.phase("read"):
        source = open_inputs(reading.inputs, reading)
    if source.recipe is not None:
        raise InputError(f"{source.name} already holds sketches; sketch the original rows")
    rows = load_rows(source, SKETCHERS[params.kind].domain, params, comm)
    if "epsilon" in settings:
        settings["n_rows"] = rows.n_total
    sketcher = _sketcher(params.kind, settings)
    sketcher.check_columns(rows.n_columns)
    sketches, recipe = sketcher.sketch_rows(rows), sketcher.recipe(rows.n_columns)
    return sketcher, SketchFile(sketches, recipe, sketcher.ground, rows.weights)
