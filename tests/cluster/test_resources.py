import subprocess
import sys

import numpy as np
import pytest
from harness import on_ranks

from mpiclust.comm import resources
from mpiclust.comm.collectives import Comm
from mpiclust.errors import InputError

GIB = 2**30
VERSION_1 = {
    "cgroup": "5:cpu:/other\n4:memory:/job/step\n",
    "memory/job/step/memory.limit_in_bytes": 2**63 - 4096,
    "memory/job/memory.limit_in_bytes": GIB,
}
VERSION_2 = {"cgroup": "0::/job/step\n", "job/step/memory.max": "max", "job/memory.max": GIB}
CONTAINER = {"cgroup": "4:memory:/not/visible\n", "memory/memory.limit_in_bytes": GIB}


@pytest.fixture
def limit_by(tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "_PROC", tmp_path)
    monkeypatch.setattr(resources, "_CGROUPS", tmp_path)
    monkeypatch.setattr(resources, "_cgroup_limits", resources._cgroup_limits.__wrapped__)

    def write(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}")

    return write


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2, CONTAINER])
def test_ranks_share_the_limit_of_their_cgroup(limit_by, files):
    limit_by(files)
    assert GIB / 2 < resources.memory_share(Comm()) < GIB
    assert all(GIB / 8 < share < GIB / 2 for share in on_ranks(2, resources.memory_share))


@pytest.mark.parametrize("grant", [{"MEM_PER_NODE": 1024}, {"MEM_PER_CPU": 256, "CPUS_ON_NODE": 4}])
def test_slurms_grant_counts_without_a_cgroup(limit_by, monkeypatch, grant):
    for name, value in grant.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    assert GIB / 2 < resources.memory_share(Comm()) < GIB


def test_a_master_step_must_fit():
    resources.require_memory(GIB, "a coreset", str, GIB)
    with pytest.raises(InputError, match=r"is 1024M; use 1024 points, or pass --memory 2048M"):
        resources.require_memory(2 * GIB, "a coreset", lambda room: f"use {room >> 20} points", GIB)


def test_ranks_share_the_cores_in_their_mask(monkeypatch):
    monkeypatch.setattr(resources, "usable_cores", lambda: frozenset(range(8)))
    assert on_ranks(3, resources.thread_share) == [2, 2, 2]


def test_the_peak_is_not_the_parents():
    ballast = np.ones(2**25)
    code = "from mpiclust.comm.resources import peak_memory; print(peak_memory())"
    assert 2**20 < int(subprocess.check_output([sys.executable, "-c", code])) < ballast.nbytes
