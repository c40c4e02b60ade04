"""The `experiment` and `report` commands."""

import shlex
from dataclasses import fields
from importlib.util import find_spec
from typing import Any

from mpiclust.cli.parsing import parse
from mpiclust.comm.collectives import Comm
from mpiclust.errors import ExpectedError, InputError
from mpiclust.experiments import slurm
from mpiclust.experiments.config import read_studies
from mpiclust.experiments.jobs import Job, jobs_for, run_job, threads_of
from mpiclust.experiments.plan import Study
from mpiclust.experiments.records import Folder
from mpiclust.params.experiments import ExperimentParams, FigureParams
from mpiclust.params.options import check_choice
from mpiclust.problems.base import ESTIMATOR_NAMES
from mpiclust.problems.catalog import problem_named
from mpiclust.progress import log
from mpiclust.threads import usable_cores


def run(params: ExperimentParams, comm: Comm) -> None:
    params.check()
    if comm.size > 1:
        raise InputError("experiment starts its own ranks; run it without a launcher")
    launcher = _words("--launcher", params.launcher or "") or None
    folder, most_ranks = Folder(params.output), params.ranks or len(usable_cores())
    studies = read_studies(params, most_ranks, _settle)
    cores = None if params.ranks else most_ranks
    jobs = _plan(studies, folder, most_ranks, cores)
    if params.slurm:
        flags = _words("--sbatch", params.sbatch)
        for job in jobs:
            script = slurm.write_script(job, launcher)
            print(script if params.dry_run else f"job {slurm.submit(script, flags)}: {script}")
    elif not params.dry_run:
        for job in jobs:
            run_job(job, launcher)
        keys = {run.key for job in jobs for run in job.runs}
        if failed := keys - folder.done():
            raise ExpectedError(
                f"{len(failed)} of {len(keys)} runs failed; the same command tries them again"
            )
        print(
            f"{len(keys)} runs done; draw them with: mpiclust report {shlex.quote(params.output)}"
        )


def report(params: FigureParams, comm: Comm) -> None:
    check_choice("format", params.format, ("png", "svg"))
    if not find_spec("matplotlib"):
        raise InputError("report needs matplotlib; install mpiclust with its plot extra")
    if comm.is_root:
        from mpiclust.experiments.page import write_report

        print(write_report(Folder(params.folder), params.format))


def _plan(studies: list[Study], folder: Folder, most_ranks: int, cores: int | None) -> list[Job]:
    """Saves the studies, and gives the jobs for the runs that fit and are still to do."""
    jobs, taken = [], folder.done()
    for study in studies:
        folder.save(study)
        runs = {cell.run.key: cell.run for cell in study.cells}
        due = {key: run for key, run in runs.items() if key not in taken}
        # More ranks than cores would pass for a scaling result.
        fitting = {
            key: run
            for key, run in due.items()
            if run.processes <= most_ranks
            and not (cores and run.processes * threads_of(run) > cores)
        }
        unfit = len(due) - len(fitting)
        remark = f", {unfit} need more cores than there are" if unfit else ""
        log.info("%s: %d of %d runs to do%s", study.name, len(fitting), len(runs), remark)
        jobs += jobs_for(study, fitting.values(), folder)
        taken |= fitting.keys()
    return jobs


def _settle(command: str, flags: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Through the command's own parser, so that a grid accepts what the command line does."""
    check_choice("command", command, ESTIMATOR_NAMES)
    words = [
        f"{'-' * min(len(key), 2)}{key}" + ("" if value is True else f"={_text(value)}")
        for key, value in flags.items()
        if value is not False
    ]
    groups = parse([command, "INPUT", *words])[1]
    problem_named(command).check(groups[0])
    settings, reading, *outputs = (
        {
            f.name: getattr(group, f.name)
            for f in fields(group)
            if getattr(group, f.name) != f.default
        }
        for group in groups
    )
    del reading["inputs"]
    refused = {"checkpoint", "seed"}.intersection(flags).union(*outputs)
    if refused:
        raise InputError(f"{min(refused)} does not apply to the runs of an experiment")
    return settings, reading


def _text(value: Any) -> str:
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)


def _words(flag: str, line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError as error:
        raise InputError(f"{flag} {line!r}: {error}") from error
