"""Finding out whether a launcher started this process, and joining the other ranks if so."""

import os
import re
from typing import Any, NamedTuple

from mpiclust.comm.collectives import Comm
from mpiclust.errors import InputError


class Launch(NamedTuple):
    launcher: str
    rank: int
    size: int | None
    """None if the launcher does not say."""


# An mpiexec inside a Slurm job also passes on Slurm's variables, so those come late. SLURM_NTASKS
# is absent on purpose: a batch script has it without being a parallel step.
_MARKS = (
    ("Open MPI's mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("MVAPICH's mpirun_rsh", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
    ("a PMI launcher (MPICH's mpiexec, or srun --mpi=pmi2)", "PMI_RANK", "PMI_SIZE"),
    ("srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
)
_SIZELESS_MARKS = (("a PMIx launcher", "PMIX_RANK"), ("a PMI launcher", "PMI_ID"))


def launch() -> Launch | None:
    for launcher, rank, size in _MARKS:
        if size in os.environ:
            return Launch(launcher, int(os.environ.get(rank, 0)), int(os.environ[size]))
    for launcher, rank in _SIZELESS_MARKS:
        if rank in os.environ:
            return Launch(launcher, int(os.environ[rank]), None)
    return None


def connect() -> Comm:
    """The world that the launcher made. MPI is imported only if there may be other ranks."""
    started = launch()
    if started is None or started.size == 1:
        return Comm()
    if (description := _library_description()) is None:
        raise InputError(
            f"started by {started.launcher}, but mpi4py finds no MPI library; load your cluster's "
            "MPI module, or install mpiclust with its mpich extra"
        )
    if _cannot_start(description):
        raise _mismatch(started)
    from mpiclust.comm.mpi import start_world

    comm = start_world()
    if comm.size == 1 and started.size:
        raise _mismatch(started)
    return comm


def library() -> str | None:
    """The name and version of the MPI library that mpi4py loads."""
    description = _library_description()
    return description and " ".join(
        re.split(r"[,\n]", description)[0].replace("Version:", "").split()
    )


def _library_description() -> str | None:
    """Asking does not start MPI."""
    try:
        import mpi4py

        mpi4py.rc(initialize=False, finalize=True)
        from mpi4py import MPI
    except ImportError, RuntimeError:
        return None
    return MPI.Get_library_version()


def _cannot_start(description: str) -> bool:
    """Pairings in which the library may abort as it starts, with no word of the mend."""
    has_pmix = "PMIX_RANK" in os.environ
    if description.startswith("MPICH"):
        return has_pmix and "PMI_RANK" not in os.environ and "pmix" not in description
    is_mpichs_mpiexec = "MPI_LOCALNRANKS" in os.environ
    return description.startswith("Open MPI") and is_mpichs_mpiexec and not has_pmix


def _mismatch(started: Launch) -> InputError:
    return InputError(
        f"{started.launcher} started {started.size or 'these'} processes, but mpi4py loaded "
        f"{library()}, which cannot join them. Start them with that library's mpiexec, or with "
        "srun --mpi=pmi2 (MPICH) or --mpi=pmix (Open MPI); or set MPI4PY_LIBMPI to the launcher's "
        "own libmpi. If they are meant as separate runs, pass --task-farm"
    )


def wrap(comm: Any) -> Comm:
    """Our `Comm` for what a caller passed: None, an mpi4py communicator, or one of ours."""
    if comm is None or isinstance(comm, Comm):
        return comm or Comm()
    from mpiclust.comm.mpi import MpiComm

    return MpiComm(comm)
