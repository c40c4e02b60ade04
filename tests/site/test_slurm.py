"""The scripts of slurm/ under a real Slurm that listens on loopback only."""

import json
import os
import re
import shlex
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from cluster.jobs import HELD, LLOYD, PATIENCE, assert_same_answer, held_ranks, messages, wait_for
from harness import write_hdf5

from mpiclust.data.outputs.checkpoint_file import read_checkpoint
from mpiclust.experiments.records import Folder

SCRIPTS = Path(__file__).parents[2] / "slurm"
CONFIGURATION = """\
ClusterName=local
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthType=auth/munge
# A requeued job waits for its old credential to expire.
AuthInfo=socket={home}/munge.sock,cred_expire=5
SlurmUser=root
StateSaveLocation={home}
SlurmdSpoolDir={home}
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
MessageTimeout=100
NodeName=n1 NodeHostname={host} NodeAddr=127.0.0.1 CPUs=16 RealMemory=20000
PartitionName=main Nodes=n1 Default=YES State=UP
"""


def output_of(*words):
    words = [str(word) for word in words]
    return subprocess.check_output(words, text=True, timeout=PATIENCE).strip()


def free_ports(count):
    with ExitStack() as stack:
        listeners = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [listener.getsockname()[1] for listener in listeners]


@pytest.fixture(scope="module", autouse=True)
def slurm():
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        host = socket.gethostname().split(".")[0]
        settings = CONFIGURATION.format(host=host, home=home, ports=free_ports(2))
        (home / "slurm.conf").write_text(settings)
        (home / "munge.key").write_bytes(os.urandom(128))
        (home / "mpiclust").write_text(
            f'#!/bin/sh\nexec {shlex.join([sys.executable, str(HELD)])} "$@"\n'
        )
        for name in ("munge.key", "mpiclust"):
            (home / name).chmod(0o700)
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("SLURM_CONF", str(home / "slurm.conf"))
        patch.setenv("PATH", str(home), prepend=os.pathsep)
        patch.setenv("HOLD", "hold")

        def start(*words):
            daemon = stack.enter_context(subprocess.Popen(words, cwd=home))
            stack.callback(daemon.terminate)

        files = [f"--{kind}-file={home}/munge.{kind}" for kind in ("key", "pid", "seed")]
        start("munged", "--foreground", "--force", f"--socket={home}/munge.sock", *files)
        wait_for((home / "munge.sock").exists, 60)
        start("slurmctld", "-D")
        start("slurmd", "-D", "-N", "n1")
        wait_for(lambda: output_of("sinfo", "--noheader", "--format=%T") == "idle", 60)
        yield
        output_of("scancel", "--partition=main")
        wait_for(lambda: not output_of("squeue", "--noheader"), 60)


class Job:
    def __init__(self, script, *words, flags=()):
        self.id = output_of("sbatch", "--parsable", *flags, SCRIPTS / script, *words)

    def __getitem__(self, field):
        return re.search(rf"\b{field}=(\S+)", output_of("scontrol", "show", "job", self.id))[1]

    def is_over(self):
        return self["JobState"] in ("COMPLETED", "FAILED", "CANCELLED")

    def log(self):
        wait_for(self.is_over)
        return Path(f"slurm-{self.id}.out").read_text()


def test_the_scripts_pass_shellcheck():
    assert output_of("shellcheck", *SCRIPTS.iterdir()) == ""


@pytest.mark.parametrize(("script", "ranks"), [("single.sbatch", 4), ("threads.sbatch", 2)])
def test_a_job_gives_the_answer_of_one_process(folder, script, ranks):
    job = Job(script, *LLOYD, "-o", "a $(name); with spaces.h5", "--json")
    summary = json.loads(job.log().splitlines()[-1])
    assert (job["ExitCode"], summary["ranks"]) == ("0:0", ranks)
    assert summary["parameters"]["memory"] < 2**30 * int(job["NumCPUs"]) / ranks
    assert_same_answer("a $(name); with spaces.h5", "expected.h5")


def test_the_codebook_recipe_feeds_faiss(folder):
    recipe = (SCRIPTS.parent / "docs/recipes.md").read_text().partition("## Train a codebook")[2]
    line, code = re.findall(r"^```\w+\n(.*?)^```", recipe, re.MULTILINE | re.DOTALL)[:2]
    vectors = np.random.default_rng(0).normal(size=(5000, 4)).astype("f4")
    write_hdf5("vectors.h5", points=vectors)
    _, script, *words = shlex.split(line)
    job = Job(Path(script).name, *words, "--labels", "labels.npy")
    log = job.log()
    assert job["ExitCode"] == "0:0", log
    exec(code, names := {})
    nearest = names["quantizer"].search(vectors, 1)[1][:, 0]
    assert names["index"].nlist == 4096 and (nearest == np.load("labels.npy")).mean() > 0.99


def test_a_warned_job_requeues_itself_and_resumes(folder):
    (folder / "hold").touch()
    job = Job("requeue.sbatch", *LLOYD, "-o", "result.h5", flags=["--ntasks=3"])
    held_ranks(folder, 3, job.is_over)
    output_of("scancel", "--batch", "--signal=USR1", job.id)
    wait_for(lambda: job["Restarts"] == "1" or job.is_over())
    assert not (folder / "result.h5").exists()
    (folder / "hold").unlink()
    log = job.log()
    assert (job["Restarts"], job["ExitCode"]) == ("1", "0:0"), log
    assert [line.split()[1] for line in messages(log)] == ["stopped", "resuming"]
    assert_same_answer("result.h5", "expected.h5")
    assert not list(folder.glob("*.checkpoint"))


def test_a_cancelled_job_saves_and_stays_cancelled(folder):
    (folder / "hold").touch()
    job = Job("requeue.sbatch", *LLOYD, flags=["--ntasks=2"])
    held_ranks(folder, 2, job.is_over)
    output_of("scancel", job.id)
    log = job.log()
    assert (job["JobState"], job["Restarts"]) == ("CANCELLED", "0"), log
    assert read_checkpoint(folder / f"mpiclust-{job.id}.checkpoint").entries[-1].state, log


def test_srun_without_the_librarys_protocol_is_refused(folder, monkeypatch):
    monkeypatch.setenv("SLURM_MPI_TYPE", "none")
    job = Job("single.sbatch", *LLOYD, "-o", "result.h5", flags=["--ntasks=2"])
    (message,) = messages(job.log())
    assert "--mpi=pmi2" in message
    assert job["ExitCode"] == "2:0"
    assert not (folder / "result.h5").exists()


def test_an_experiment_runs_as_jobs(folder, cli):
    (folder / "study.toml").write_text(
        'data.mine.inputs = "points.h5"\n[[study]]\nname = "jobs"\n[study.settings]\n'
        'command = "kmeans"\ndata = "mine"\nk = 3\nranks = [2, 3]\n'
    )
    flags = "--slurm", "--ranks", 3, "--sbatch=--wait --mem-per-cpu=1G"
    finished = cli("experiment", "study.toml", "-o", "a $(name); with spaces", *flags)
    assert finished.returncode == 0, finished.stderr
    records = Folder("a $(name); with spaces").records().values()
    assert sorted(record.summary["ranks"] for record in records) == [2, 3]
    assert output_of("shellcheck", "--severity=warning", *folder.glob("*/jobs/*.sbatch")) == ""
