"""The summaries of `sketch`, `neighbors` and `dedup`."""

import json
from dataclasses import asdict
from typing import Any

from mpiclust.cli.summary import with_costs
from mpiclust.comm.collectives import Comm
from mpiclust.problems.course.summary import costs_so_far


def summary_of(facts: dict[str, Any], groups: list[Any], comm: Comm) -> dict[str, Any]:
    """`groups` are the command's settings, first those with the thread count."""
    parameters = {name: value for group in groups for name, value in asdict(group).items()}
    resources = {"ranks": comm.size, "threads": groups[0].n_threads, **costs_so_far(comm)}
    return facts | resources | {"parameters": parameters}


def report(title: str, lines: dict[str, str], summary: dict[str, Any], as_json: bool) -> None:
    print(json.dumps(summary) if as_json else with_costs(title, lines, summary), flush=True)
