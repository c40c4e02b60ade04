"""From the records of a study to the values of a figure, with their intervals."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import sqrt
from statistics import fmean, stdev
from typing import Any, NamedTuple

from msgspec.structs import replace
from scipy.special import stdtrit

from mpiclust.experiments.measures import MEASURES, PHASES, Summary
from mpiclust.experiments.plan import Figure, Run, Study, digest
from mpiclust.experiments.records import Record

SYMBOLS = {"coreset-factor": "μ", "partitions": "L"}


class Estimate(NamedTuple):
    mean: float
    margin: float
    """Half of Student's 95% interval, or 0 for a single value."""
    n_seeds: int

    @classmethod
    def of(cls, values: list[float]) -> Estimate:
        n = len(values)
        margin = float(stdtrit(n - 1, 0.975)) * stdev(values) / sqrt(n) if n > 1 else 0.0
        return cls(fmean(values), margin, n)


class Series(NamedTuple):
    label: str
    is_projected: bool

    def __str__(self) -> str:
        return self.label + ", projected" * self.is_projected


@dataclass
class Point:
    x: Any
    """None for runs that have no such setting, which hold at any x."""
    y: Estimate
    phases: dict[str, float]
    bytes_sent: float


@dataclass
class Panel:
    """Of one data set."""

    name: str
    origin: str = ""
    series: dict[Series, list[Point]] = field(default_factory=dict)


def best_objectives(records: Iterable[Record]) -> dict[str, float]:
    """By instance. As in the paper, the best of the published methods; `auto` may fall below."""
    found = defaultdict(list)
    for record in records:
        if record.error is None:
            is_ours = "method" not in record.run.settings or "refine" in record.run.settings
            found[_instance(record.run)].append((is_ours, record.summary["objective"]))
    return {instance: min(values)[1] for instance, values in found.items()}


def _instance(run: Run) -> str:
    names = ("n_clusters", "n_outliers", "metric", "standardize", "cost", "radius", "fixed")
    rows = replace(run.data, placement="random")
    return digest([rows, run.command, [run.settings.get(name) for name in names]])


def panels_of(
    figure: Figure, study: Study, records: dict[str, Record], best: dict[str, float]
) -> list[Panel]:
    measure = MEASURES[figure.y]
    panels: dict[str, Panel] = {}
    groups: dict[tuple[str, Series, Any], dict[int, Summary]] = defaultdict(dict)
    for cell in study.cells:
        run, record = cell.run, records.get(cell.run.key)
        if record is None or record.error:
            continue
        summary = record.summary | {"best": best[_instance(run)]}
        if measure.of(summary) is None:
            continue
        panel = panels.setdefault(run.data.name, Panel(run.data.name))
        panel.origin = max(panel.origin, record.origin, key=len)
        series = Series(_label(figure, cell.keys), measure.is_time and run.network is not None)
        # A measured x varies from seed to seed, so such runs are grouped by their settings.
        place = digest(cell.keys) if figure.x in MEASURES else cell.keys.get(figure.x)
        groups[panel.name, series, place][run.seed] = summary
    for (name, series, place), by_seed in groups.items():
        summaries, x = list(by_seed.values()), place
        if figure.x in MEASURES:
            xs = [value for each in summaries if (value := MEASURES[figure.x].of(each)) is not None]
            x = fmean(xs) if xs else None
        point = Point(
            x,
            Estimate.of([measure.of(summary) or 0.0 for summary in summaries]),
            {phase: fmean(each["seconds"][phase] for each in summaries) for phase in PHASES},
            fmean(summary["bytes_sent"] for summary in summaries),
        )
        panels[name].series.setdefault(series, []).append(point)
    return list(panels.values())


def _label(figure: Figure, keys: dict[str, Any]) -> str:
    parts = [
        str(keys[key]) if key in ("method", "command") else f"{SYMBOLS.get(key, key)} = {keys[key]}"
        for key in figure.series
        if key in keys
    ]
    return ", ".join(parts) or keys["method"]


def shown(value: Any) -> str:
    """A number to about three digits, without an exponent where people would use none."""
    if isinstance(value, str | bool):
        return str(value)
    return "any" if value is None else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.4g}"
