"""A rank's share of its machine."""

import math
import os
import re
import resource
import socket
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from mpiclust.comm.collectives import Comm
from mpiclust.errors import InputError
from mpiclust.params.options import bytes_in
from mpiclust.threads import usable_cores

_PROC, _CGROUPS = Path("/proc/self"), Path("/sys/fs/cgroup")
_INTERPRETER_BYTES = 200 * 2**20
"""What a rank holds before its first row: Python, numba and MPI."""
_SMALLEST_BUDGET = 16 * 2**20


def threads_for(asked: int | None, comm: Comm) -> int:
    """Those `asked` for, or else this rank's share. Every rank calls it, whatever it asks for."""
    share = thread_share(comm)
    return asked or share


def memory_for(asked: int | str | None, comm: Comm) -> int:
    """Likewise, in bytes."""
    share = memory_share(comm)
    return share if asked is None else bytes_in(asked)


def thread_share(comm: Comm) -> int:
    """The cores in this rank's CPU mask, each divided among the ranks that may use it."""
    host, cores = socket.gethostname(), usable_cores()
    masks = comm.allgather((host, cores))
    users = Counter(core for other, mask in masks if other == host for core in mask)
    return max(1, int(sum(1 / users[core] for core in cores) + 1e-9))


def memory_share(comm: Comm) -> int:
    """Bytes for this rank's rows and working arrays, by the tightest limit that it is under."""
    host, limits = socket.gethostname(), _memory_limits()
    users = Counter(comm.sum([(host, name) for name in limits]))
    share = min(size / users[host, name] for name, size in limits.items())
    return max(int(0.8 * share) - _INTERPRETER_BYTES, _SMALLEST_BUDGET)


def require_memory(needed: float, what: str, mend: Callable[[int], str], budget: int) -> None:
    """Refuses a master step that exceeds the root's `budget`. Call it before the local work.

    `mend` takes the bytes that there are, and names settings that would fit.
    """
    if needed > (room := max(budget, 2**20)):
        size = f"{math.ceil(needed / 2**20)}M"
        raise InputError(
            f"{what} needs about {size} on rank 0, whose budget is {room // 2**20}M; "
            f"{mend(room)}, or pass --memory {size} if the job has it"
        )


def peak_memory() -> int:
    """The most bytes that this process has held."""
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # On Linux, ru_maxrss starts at the size of the parent process.
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", (_PROC / "status").read_text())
    return 1024 * int(kibibytes)


def _memory_limits() -> dict[str, int]:
    """By name. Ranks of one host that list the same name share that limit."""
    limits = {"host": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")}
    limits |= _cgroup_limits()
    # Some sites enforce --mem by polling, with no cgroup. 0 stands for the whole node.
    per_node, per_cpu, cpus = (
        int(os.environ.get(f"SLURM_{name}") or 0)
        for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE")
    )
    if mebibytes := per_node or per_cpu * cpus:
        limits["slurm"] = mebibytes * 2**20
    return limits


@cache
def _cgroup_limits() -> dict[str, int]:
    """Read once, since that takes longer than a small fit."""
    texts = {str(path): path.read_text().strip() for path in _cgroup_limit_files()}
    return {name: int(text) for name, text in texts.items() if text.isdigit()}


def _cgroup_limit_files() -> Iterator[Path]:
    """Those that exist, in this process's cgroup (version 1 or 2) and all that enclose it."""
    membership, names = _PROC / "cgroup", ("memory.max", "memory.high", "memory.limit_in_bytes")
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, group = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            innermost = Path(group.lstrip("/"))
            for folder in (innermost, *innermost.parents):
                paths = (_CGROUPS / controllers / folder / name for name in names)
                yield from (path for path in paths if os.access(path, os.R_OK))
