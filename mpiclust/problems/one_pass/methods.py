"""Streaming methods on rows that can be read again, for their labels and true objective."""

from dataclasses import replace
from typing import Any

from mpiclust.comm.collectives import Comm
from mpiclust.comm.resources import require_memory
from mpiclust.data.rows import Rows
from mpiclust.distributed.common.evaluation import weight_beyond
from mpiclust.distributed.streaming import merged, summarize
from mpiclust.problems.catalog import problem_named
from mpiclust.problems.one_pass.stream import Stream
from mpiclust.progress import log
from mpiclust.result import Assignment, Solution
from mpiclust.streaming.catalog import second_pass

_Streams = list[tuple[range, Stream]]


def run(rows: Rows, params: Any, comm: Comm) -> tuple[Solution, Assignment]:
    problem = problem_named(params.problem_name)
    # Projected rows are the rank's own. A rank may hold other slices, or none, after a resume.
    slices = rows.shares or {comm.rank: range(rows.offset, rows.offset + len(rows))}
    streams = [(ids, Stream(problem, params, rows, rank)) for rank, ids in slices.items()]
    if params.method != "auto" and params.summary_size:
        _require_room(rows, params)
    whole = _one_pass(rows, streams, "first", comm)
    if params.method == "stream-two-pass":
        whole = _second_pass(rows, streams, whole, params, comm)
    stream = streams[0][1]
    solution = comm.on_root(lambda: stream.centers(whole))
    if params.refine:
        from mpiclust.problems.one_pass.refining import refined

        solution = refined(rows, solution, params, comm)
    with comm.clock.phase("assign"):
        assignment = problem.assign(rows, solution, params, comm)
        facts = {name: fact for name, fact in solution.facts.items() if "estimated" not in name}
        if "sample_radius" in facts:
            distances = assignment.distances.__getitem__
            facts["excluded"] = weight_beyond(rows, distances, facts["sample_radius"], comm)
    if comm.is_root and len(solution.centers) < stream.goal.k and assignment.objective:
        found = len(solution.centers)
        log.warning(
            "%s ended with %d of k=%d centers; auto uses all", params.method, found, stream.goal.k
        )
    return replace(solution, facts=facts), assignment


def _one_pass(rows: Rows, streams: _Streams, name: str, comm: Comm) -> Any:
    summarize(rows, streams, f"stream-{name}", comm)
    return merged([stream.summary for _, stream in streams], comm)


def _second_pass(rows: Rows, streams: _Streams, first: Any, params: Any, comm: Comm) -> Any:
    rough = comm.broadcast(first and first.net.spacing)
    nets = []
    for _, stream in streams:
        stream.summary = finer = second_pass(stream.goal, rough, params, comm.first_size > 1)
        nets.append(finer.net)
    wanted = nets[0].spacing
    whole = _one_pass(rows, streams, "second", comm)
    reached = comm.reduce(max(net.spacing for net in nets), max)
    if comm.is_root and max(reached, whole.net.spacing) > wanted:
        log.warning(
            "epsilon=%g needs more than %d points, so only the printed bounds hold; raise "
            "--summary-size for the full guarantee",
            params.epsilon,
            params.summary_size,
        )
    return whole


def _require_room(rows: Rows, params: Any) -> None:
    per_point = 2 * (params.copies or 1) * (8 * rows.n_columns + 32)  # the root merges in a copy
    require_memory(
        min(params.summary_size, rows.n_total) * per_point,
        f"a summary of {params.summary_size:,} points",
        lambda room: f"use --summary-size {room // per_point}",
        rows.memory,
    )
