import subprocess
import sys
from argparse import ArgumentParser

import pytest

from mpiclust import progress
from mpiclust.cli import display
from mpiclust.cli.catalog import COMMANDS
from mpiclust.cli.main import main
from mpiclust.problems.base import ESTIMATOR_NAMES
from mpiclust.problems.catalog import problem_named


@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_tells_the_time_left(monkeypatch, capsys, is_terminal):
    ticks = iter(range(0, 10_000, 60))
    monkeypatch.setattr(display, "perf_counter", lambda: next(ticks))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.setenv("TERM", "xterm")
    with display.show_progress(is_root=True), progress.task("work", 4) as advance:
        for _ in range(4):
            advance(1)
    shown = capsys.readouterr().err
    if is_terminal:
        assert "\x1b[" in shown
        assert "0:01:00 left" in shown
    else:
        assert shown == "work: 50%, 0:02:00 left\nwork: 75%, 0:01:00 left\n"


def help_of(name, capsys):
    with pytest.raises(SystemExit):
        main([name, "--help"])
    return capsys.readouterr().out


@pytest.mark.parametrize("name", [*COMMANDS, "run"])
def test_every_argument_has_help_text(name, capsys, monkeypatch):
    parsers = []
    monkeypatch.setattr(ArgumentParser, "print_help", lambda parser: parsers.append(parser))
    help_of(name, capsys)
    (parser,) = parsers
    texts = {
        action.dest: (action.help or "").partition("(default")[0] for action in parser._actions
    }
    assert len(texts) > 1 and not [dest for dest, text in texts.items() if not text.strip()]


@pytest.mark.parametrize("name", ESTIMATOR_NAMES)
def test_help_lists_the_methods(name, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "1000")
    problem = problem_named(name)
    one_pass = getattr(problem.params_type(), "streaming_methods", [])
    listed = help_of(name, capsys).rpartition("Methods: ")[2].strip().split(", ")
    assert {*listed} == {*problem.methods, *one_pass}


def test_help_loads_neither_numba_nor_mpi():
    program = f"""
import contextlib, sys
from mpiclust.cli.main import main
for name in {list(COMMANDS)}:
    with contextlib.suppress(SystemExit):
        main([name, "--help"])
print({{"numba", "mpi4py", "h5py"}} & sys.modules.keys())
"""
    shown = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert shown.count("usage: mpiclust") == len(COMMANDS)
    assert shown.endswith("set()\n")
