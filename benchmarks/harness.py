"""Declaring benchmark cases, timing them and printing their lines."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from mpiclust.threads import usable_cores

CORES = len(usable_cores())
CASES: dict[str, Callable[[], None]] = {}
_ENOUGH_SECONDS, _MOST_REPEATS = 2.0, 5


class UnavailableError(Exception):
    """A data set or program that a case needs cannot be had here."""


def benchmark(*argument_lists: tuple[Any, ...]) -> Callable[[Callable[..., None]], None]:
    """Registers a function as one case for each tuple of arguments. Import peers inside it."""

    def register(function: Callable[..., None]) -> None:
        stem = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        for arguments in argument_lists or [()]:
            CASES[f"{stem}[{','.join(map(str, arguments))}]"] = partial(function, *arguments)

    return register


def run_or_skip(case: Callable[[], None]) -> None:
    try:
        case()
    except (UnavailableError, ModuleNotFoundError) as reason:
        print(f"  skipped: {reason}")


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """The least seconds of a few runs, or of one if it is long, and the answer."""
    time.sleep(0.2)  # lets the last contender's spinning threads go to sleep
    spent: list[float] = []
    while len(spent) < _MOST_REPEATS and sum(spent) < _ENOUGH_SECONDS:
        began = time.perf_counter()
        answer = work()
        spent.append(time.perf_counter() - began)
    return min(spent), answer


def race(
    ours: Callable[[], Any],
    peers: Mapping[str, Callable[[], Any]],
    target: float,
    quality: Callable[[Any], float] | None = None,
    beside: Mapping[str, Callable[[], Any]] | None = None,
) -> None:
    """Prints each one's time and `quality` of its answer, then our speed over the best peer's.

    Those `beside` do other work, so they are shown but do not count.
    """
    ours()  # compiles
    seconds = {}
    for name, work in {"mpiclust": ours, **peers, **(beside or {})}.items():
        try:
            seconds[name], answer = timed(work)
        except ModuleNotFoundError as missing:
            print(f"  {name:<28}skipped: {missing}")
            continue
        note = "" if quality is None else f"   quality {quality(answer):.7g}"
        print(f"  {name:<28}{seconds[name]:9.4f} s{note}", flush=True)
    if rivals := peers.keys() & seconds.keys():
        fastest = min(rivals, key=seconds.__getitem__)
        figure(f"speed over {fastest}", seconds[fastest] / seconds["mpiclust"], at_least=target)


def show(name: str, work: Callable[[], Any]) -> None:
    """Prints the time of work that has no peer."""
    print(f"  {name:<28}{timed(work)[0]:9.4f} s", flush=True)


def figure(
    name: str, value: float, at_least: float | None = None, at_most: float | None = None
) -> None:
    verdict = ""
    if at_least is not None:
        verdict = f"   target >= {at_least:g}: {'met' if value >= at_least else 'MISSED'}"
    if at_most is not None:
        verdict = f"   target <= {at_most:g}: {'met' if value <= at_most else 'MISSED'}"
    print(f"  {name}: {value:.5g}{verdict}", flush=True)


def command(*words: Any, ranks: int | None = None) -> dict[str, Any]:
    """Runs `mpiclust WORDS --json`, under mpiexec if `ranks` is given, and returns its summary."""
    return json.loads(output_of(*words, "--json", ranks=ranks))


def output_of(*words: Any, ranks: int | None = None) -> str:
    """What `mpiclust WORDS` prints."""
    beside_python = Path(sys.executable).with_name("mpiexec")
    mpiexec = beside_python if beside_python.exists() else "mpiexec"
    launcher = [mpiexec, "-n", ranks] if ranks else []
    line = [*launcher, sys.executable, "-m", "mpiclust", *words]
    finished = subprocess.run([*map(str, line)], capture_output=True, text=True)
    if finished.returncode:
        raise RuntimeError(finished.stderr)
    return finished.stdout
