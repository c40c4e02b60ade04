"""Many ranks that start together with nothing compiled."""

import os
import subprocess
import sys

import pytest
from cluster.jobs import assert_same_answer
from harness import launch

GONZALEZ = "kcenter", "points.h5", "-k", "20", "--method", "gonzalez"


@pytest.fixture
def cache(folder, cli):
    assert cli(*GONZALEZ, "-o", "expected.h5").returncode == 0
    path = folder / "cache"
    path.mkdir()
    return path


def run_with(cache, ranks):
    variables = os.environ | {"MPICLUST_CACHE_DIR": str(cache)}
    finished = launch(*GONZALEZ, "-o", "result.h5", ranks=ranks, env=variables, timeout=900)
    assert finished.returncode == 0, finished.stderr
    assert_same_answer("result.h5", "expected.h5")
    return finished.stderr


def test_eight_ranks_fill_an_empty_cache(cache):
    assert "compiling" in run_with(cache, ranks=8)
    assert "compiling" not in run_with(cache, ranks=8)


def test_eight_ranks_do_without_a_read_only_cache(cache):
    # Permissions would not stop root.
    subprocess.run(["mount", "-t", "tmpfs", "-o", "ro", "tmpfs", cache], check=True)
    try:
        run_with(cache, ranks=8)
    finally:
        subprocess.run(["umount", cache], check=True)


def test_doctor_fills_the_cache(cache):
    variables = os.environ | {"MPICLUST_CACHE_DIR": str(cache)}
    # One of its trials stands for all, which take a minute.
    code = (
        "from mpiclust.cli import main; from mpiclust.cli.commands import doctor; "
        "doctor._TRIALS = [('kmeans', 'float64', 3)]; "
        "raise SystemExit(main.main(['doctor']))"
    )
    subprocess.run([sys.executable, "-c", code], env=variables, check=True, timeout=900)
    finished = launch("kmeans", "points.h5", "-k", 20, env=variables)
    assert (finished.returncode, "compiling" in finished.stderr) == (0, False)
