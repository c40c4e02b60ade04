"""The `neighbors` and `dedup` commands."""

import json
from typing import Any

import numpy as np

from mpiclust.arrays import Array
from mpiclust.cli.sketch_summary import report, summary_of
from mpiclust.comm.collectives import Comm
from mpiclust.comm.resources import threads_for
from mpiclust.data.inputs.documents import map_documents
from mpiclust.data.outputs.atomic import check_output
from mpiclust.data.outputs.hdf5_file import new_file, write_rows
from mpiclust.distributed.duplicates import group_duplicates, sketcher_for
from mpiclust.distributed.neighbors import NO_ROW, search_neighbors
from mpiclust.errors import InputError
from mpiclust.params.sketches import (
    DedupParams,
    DocumentFiles,
    NeighborFiles,
    NeighborParams,
    SearchParams,
    SketchOutputParams,
    TextParams,
)
from mpiclust.progress import log
from mpiclust.sketches.bands import FULL_SCAN, Plan
from mpiclust.sketches.storing import read


def neighbors(
    params: NeighborParams, files: NeighborFiles, writing: SketchOutputParams, comm: Comm
) -> None:
    _prepare(params, [files.sketches, files.queries or ""], writing, comm)
    sketcher, rows = read(files.sketches, comm)
    queries = None if files.queries is None else read(files.queries, comm)[1]
    ids, similarities, plan = search_neighbors(rows, queries, sketcher, params, comm)
    counts = len(rows), len(ids), np.sum(ids != NO_ROW), np.sum(ids[:, -1] != NO_ROW)
    n, n_queries, found, full = comm.sum(np.array(counts)).tolist()
    if params.threshold is not None and full and comm.is_root:
        log.warning("%d queries have k=%d neighbours and may have more; raise -k", full, params.k)
    facts = {"n": n, "queries": n_queries, "found": found, **_facts_of(plan)}
    lines = {"input": f"{n:,} sketches, {n_queries:,} queries", "found": f"{found:,} neighbours"}
    arrays = {"neighbors": ids, "similarities": similarities}
    summary = _finish(arrays, facts, [params, files], writing, comm)
    if comm.is_root:
        report(f"neighbors ({sketcher.kind})", lines | _lines_of(plan), summary, writing.json)


def dedup(
    params: DedupParams,
    text: TextParams,
    files: DocumentFiles,
    writing: SketchOutputParams,
    comm: Comm,
) -> None:
    threads = _prepare(params, list(files.inputs), writing, comm)
    sketcher = sketcher_for(params, **text.shingling())
    text.shingle, text.unit = sketcher.shingle, sketcher.unit
    pieces = map_documents(sketcher.sketch_texts, files.inputs, text.field, threads, comm)
    sketches = np.concatenate([sketcher.new(0), *pieces])
    groups, keep, plan = group_duplicates(sketches, sketcher, params, comm)
    n, kept = comm.sum(np.array([len(groups), len(keep)])).tolist()
    if not n:
        raise InputError(f"there is no document in {', '.join(files.inputs)}")
    facts = {"n": n, "kept": kept, "duplicates": n - kept, **_facts_of(plan)}
    lines = {"input": f"{n:,} documents", "keep": f"{kept:,}", "duplicates": f"{n - kept:,}"}
    summary = _finish({"groups": groups, "keep": keep}, facts, [params, text, files], writing, comm)
    if comm.is_root:
        title = f"dedup (Jaccard similarity {params.threshold:g} or more)"
        report(title, lines | _lines_of(plan), summary, writing.json)


def _prepare(
    params: SearchParams, inputs: list[str], writing: SketchOutputParams, comm: Comm
) -> int:
    """Checks what can be checked before any work, and returns the thread count."""
    params.check()
    if writing.output and comm.is_root:
        check_output(writing.output, inputs)
    params.n_threads = threads_for(params.n_threads, comm)
    return params.n_threads


def _facts_of(plan: Plan) -> dict[str, Any]:
    return {"bands": plan.bands, "band_length": plan.length, "expected_recall": plan.recall}


def _lines_of(plan: Plan) -> dict[str, str]:
    bands = f"{plan.bands:,} of {plan.length} positions, expected recall {plan.recall:.3f}"
    return {"bands": "none: all pairs were compared" if plan == FULL_SCAN else bands}


def _finish(
    arrays: dict[str, Array],
    facts: dict[str, Any],
    groups: list[Any],
    writing: SketchOutputParams,
    comm: Comm,
) -> dict[str, Any]:
    """Writes the file, if asked, and returns the summary."""
    if not writing.output:
        return summary_of(facts, groups, comm)
    with new_file(writing.output, comm) as file:
        for name, values in arrays.items():
            write_rows(file, name, values, comm)
        summary = summary_of(facts, groups, comm)
        if file is not None:
            file.attrs["summary"] = json.dumps(summary)
    return summary
