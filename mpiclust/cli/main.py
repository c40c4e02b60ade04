"""Starting a command, and ending it with one message however many ranks there are."""

import atexit
import errno
import gc
import io
import os
import signal
import sys
import time
import traceback
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NoReturn

from mpiclust.cli.catalog import Command
from mpiclust.cli.display import show_progress
from mpiclust.cli.parsing import TASK_FARM, parse
from mpiclust.cli.watchdog import watchdog
from mpiclust.comm import signals
from mpiclust.comm.collectives import Comm
from mpiclust.comm.launcher import Launch, connect, launch
from mpiclust.errors import ExpectedError, InputError

_LINGER_SECONDS = 2.0


def main(words: Sequence[str] | None = None) -> int:
    """Runs one command and returns its exit status."""
    if words is None:
        _start_quickly()
        words = sys.argv[1:]
    started = None if TASK_FARM in words else launch()
    is_first = started is None or started.rank == 0
    try:
        with nullcontext() if is_first else redirect_stdout(io.StringIO()):  # one --help
            command, settings = parse(words)
        given = {name: value for group in settings for name, value in vars(group).items()}
        _refuse_conflicts(given, started)
        stops = _stops_for(given.get("checkpoint"))
        # With no message to cut in half, Ctrl-C may strike at once.
        with signals.deferred({n: stops[n] for n in stops if started or n != signal.SIGINT}):
            return _run(command, settings, connect() if started else Comm(), stops)
    except (Exception, KeyboardInterrupt) as error:
        if not is_first:
            # No MPI holds the ranks together yet, and a launcher ends them all when one fails.
            time.sleep(_LINGER_SECONDS)
        return _report(error, is_first)


def _run(command: Command, settings: list[Any], comm: Comm, stops: dict[int, BaseException]) -> int:
    def give_up(error: BaseException) -> NoReturn:
        if atomic := sys.modules.get("mpiclust.data.outputs.atomic"):
            atomic.discard_drafts()
        comm.abort(_report(error, aloud=True))

    try:
        with (
            watchdog(stops, comm, give_up),
            comm.failing_together(give_up),
            show_progress(comm.is_root),
        ):
            resolve_name(command.run)(*settings, comm)
    except (Exception, KeyboardInterrupt) as error:
        return _report(error, comm.is_root)
    return 0


def _refuse_conflicts(given: dict[str, Any], started: Launch | None) -> None:
    if started and "-" in given.get("inputs", ()):
        raise InputError(
            f"{started.launcher} cannot be trusted to pass on standard input; "
            "name a file, or run without a launcher"
        )
    checkpoint, output = given.get("checkpoint"), given.get("output")
    if checkpoint and output and Path(checkpoint).resolve() == Path(output).resolve():
        raise InputError(f"the output {output} is also the checkpoint; choose another name")


def _stops_for(checkpoint: str | None) -> dict[int, BaseException]:
    stops: dict[int, BaseException] = {
        signal.SIGINT: KeyboardInterrupt(),
        signal.SIGTERM: signals.TerminatedError("terminated"),
    }
    return stops | signals.stops_for(checkpoint) if checkpoint else stops


def _start_quickly() -> None:
    # Our threads split the rows, so a pool of BLAS threads in each rank would only compete.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage; collecting at the usual pace costs 0.1 s.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def _report(error: BaseException, aloud: bool) -> int:
    """Returns the exit status."""
    match error:
        case ExpectedError():
            message, status = f"mpiclust: {error}", error.exit_status
        case MemoryError():
            message, status = f"mpiclust: out of memory; try a lower --memory. {error}", 1
        case OSError(errno=errno.EPIPE | errno.ENOSPC | errno.EDQUOT):
            message, status = f"mpiclust: cannot write: {error.strerror}", 1
        case KeyboardInterrupt():
            message, status = "mpiclust: interrupted", 128 + signal.SIGINT
        case _:
            message, status = "".join(traceback.format_exception(error)).rstrip(), 1
    if aloud:
        print(message, file=sys.stderr, flush=True)
    return status
