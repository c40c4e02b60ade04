"""What each rank runs on, and a kernel cache that is full before the first real job."""

import json
import os
import socket
import tempfile
from typing import Any

import numpy as np

from mpiclust import progress
from mpiclust.comm import resources
from mpiclust.comm.collectives import Comm
from mpiclust.comm.launcher import launch, library
from mpiclust.data.inputs.in_memory import ArraySource
from mpiclust.kernels.cache import cache_folder
from mpiclust.kernels.simd import REGISTER_BITS
from mpiclust.params.doctor import DoctorParams
from mpiclust.problems.catalog import problem_named
from mpiclust.threads import usable_cores
from mpiclust.version import __version__

_TRIAL_ROWS = 30_000
_TRIALS = [
    (problem, dtype, width)
    for problem in ("kcenter", "kmeans", "kmedian")
    for dtype in (np.float32, np.float64)
    for width in (3, 64)  # narrow and wide rows take different kernels
]


def run(params: DoctorParams, comm: Comm) -> None:
    threads, memory = resources.thread_share(comm), resources.memory_share(comm)
    # Hosts may differ in their CPUs and caches, so one rank of each compiles.
    host = socket.gethostname()
    if comm.allgather(host).index(host) == comm.rank and not params.quick:
        _fill_cache()
    own = {
        "rank": comm.rank,
        "host": host,
        "cores": sorted(usable_cores()),
        "threads": threads,
        "vector_bits": REGISTER_BITS,
        "memory": memory,
        "scratch": tempfile.gettempdir(),
        "cache": str(cache_folder()),
        "cache_is_writable": _is_writable(),
    }
    started, ranks = launch(), comm.gather(own)
    if comm.is_root:
        report = {
            "version": __version__,
            "library": library(),
            "launcher": started and started.launcher,
            "ranks": ranks,
        }
        print(json.dumps(report) if params.json else _readable(report), flush=True)


def _fill_cache() -> None:
    with progress.task("filling the kernel cache", len(_TRIALS)) as advance:
        for name, dtype, width in _TRIALS:
            problem = problem_named(name)
            rows = np.random.default_rng(0).random((_TRIAL_ROWS, width)).astype(dtype)
            problem.fit(ArraySource(rows), problem.params_type(), Comm())
            advance(1)


def _is_writable() -> bool:
    nearest = next(path for path in (cache_folder(), *cache_folder().parents) if path.exists())
    return nearest.is_dir() and os.access(nearest, os.W_OK)


def _readable(report: dict[str, Any]) -> str:
    ranks = report["ranks"]
    caches = {
        rank["cache"]
        + ("" if rank["cache_is_writable"] else " (read-only: set MPICLUST_CACHE_DIR)")
        for rank in ranks
    }
    lines = [
        f"mpiclust {report['version']}",
        f"  MPI library   {report['library'] or 'none; load a module or install the mpich extra'}",
        f"  launcher      {report['launcher'] or 'none'}",
        f"  kernel cache  {', '.join(sorted(caches))}",
        f"  scratch       {', '.join(sorted({rank['scratch'] for rank in ranks}))}",
    ]
    lines += [
        f"  rank {rank['rank']:<9}host {rank['host']}, cores {_ranges(rank['cores'])}, "
        f"{rank['threads']} thread(s), {rank['vector_bits']}-bit vectors, "
        f"budget {rank['memory'] / 2**20:,.0f} MiB"
        for rank in ranks
    ]
    return "\n".join(lines)


def _ranges(numbers: list[int]) -> str:
    """[0, 1, 2, 5] as 0-2,5."""
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs)
