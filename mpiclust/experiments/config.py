"""From a TOML file to studies, each with all its runs."""

import re
import tomllib
from collections.abc import Callable, Iterator
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, field

from mpiclust.errors import InputError
from mpiclust.experiments.datasets import PUBLISHED_SHAPES, published_set, stamp_of
from mpiclust.experiments.measures import MEASURES
from mpiclust.experiments.plan import (
    Cell,
    Count,
    Data,
    Figure,
    Network,
    Positive,
    Run,
    Study,
    Table,
)
from mpiclust.params.experiments import ExperimentParams
from mpiclust.params.options import check_choice, check_integer

Settle = Callable[[str, dict[str, Any]], tuple[dict[str, Any], dict[str, Any]]]
"""Checks a command's flags. Gives the keywords of its params, and those for reading its input."""

MOST_RUNS = 100_000
_DATA_KEYS = ("rows", "inflate", "noise", "inject", "placement", "shuffle")
_ALWAYS = ("rows", "most-ranks")
"""Other overrides only replace a key that the study has."""


class _Study(Table, frozen=True, kw_only=True):
    name: str
    seeds: Count = 1
    timeout: Positive | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    grid: Annotated[list[dict[str, Any]], Meta(min_length=1)] = field(default_factory=lambda: [{}])
    figure: list[Figure] = field(default_factory=list)


class _File(Table, frozen=True, kw_only=True):
    include: tuple[str, ...] = ()
    override: dict[str, Any] = field(default_factory=dict)
    network: Network = Network()
    data: dict[str, dict[str, Any]] = field(default_factory=dict)
    study: tuple[_Study, ...] = ()


class _Launch(Table, frozen=True, kw_only=True):
    """The keys of a grid that are neither flags nor about rows."""

    command: str
    data: str
    ranks: Annotated[int, Meta(ge=1, le=4096)] | None = None
    most_ranks: Count | None = None
    simulate: bool = False
    rows_per_rank: Count | None = None


def read_studies(params: ExperimentParams, most_ranks: int, settle: Settle) -> list[Study]:
    """Ranks that a grid leaves open become `most_ranks`."""
    top = _read(Path(params.config))
    files = [top, *map(_read, _included(Path(params.config).parent, top.include))]
    override = _dashed(top.override)
    all_seeds = params.seeds or override.pop("seeds", None)
    if all_seeds is not None:
        check_integer("seeds", all_seeds, 1)
    if any(file.include or file.override for file in files[1:]):
        raise InputError(f"{params.config}: an included file cannot have include or override")
    found = [(study, file) for file in files for study in file.study]
    if not found:
        raise InputError(f"{params.config} has no [[study]]")
    _check_names("study", [study.name for study, _ in found])
    _check_names("figure", [figure.name for study, _ in found for figure in study.figure])
    _check_override(override, [study for study, _ in found])
    for name in params.only:
        check_choice("study", name, [study.name for study, _ in found])
    studies = []
    for study, file in found:
        if params.only and study.name not in params.only:
            continue
        try:
            seeds = all_seeds or study.seeds
            points = list(_points(study, override, seeds))
            cells = [
                Cell(keys=keys, run=msgspec.structs.replace(run, seed=seed))
                for keys, run in _runs(points, file, params.data, most_ranks, settle)
                for seed in range(seeds)
            ]
            for figure in study.figure:
                _check_figure(figure, points)
        except (InputError, msgspec.ValidationError) as error:
            raise InputError(f"{params.config}, study {study.name}: {error}") from error
        studies.append(
            Study(name=study.name, cells=cells, figures=study.figure, timeout=study.timeout)
        )
    return studies


def _read(path: Path) -> _File:
    try:
        return msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), _File)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error


def _included(home: Path, patterns: tuple[str, ...]) -> Iterator[Path]:
    for pattern in map(home.joinpath, patterns):
        yield from sorted(pattern.parent.glob(pattern.name)) or [pattern]


def _check_names(what: str, names: list[str]) -> None:
    """They become the names of files and jobs."""
    for name in names:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}", name):
            raise InputError(f"a {what}'s name has only letters, digits, - _ and ., not {name!r}")
        if names.count(name) > 1:
            raise InputError(f"more than one {what} is named {name}")


def _check_figure(figure: Figure, points: list[dict[str, Any]]) -> None:
    keys = {"ranks", "method"}.union(*points)
    check_choice(f"y of {figure.name}", figure.y, MEASURES)
    check_choice(f"x of {figure.name}", figure.x, sorted(keys | MEASURES.keys()))
    for key in figure.series:
        check_choice(f"series of {figure.name}", key, sorted(keys))
    if figure.kind == "phases" and figure.y != "seconds":
        raise InputError(f"the phases of {figure.name} add up to seconds, not to {figure.y}")
    if any(len(point) < 2 for points in figure.published.values() for point in points):
        raise InputError(f"each published point of {figure.name} needs an x and a value")
    seen: dict[str, dict[str, Any]] = {}
    for point in points if figure.x not in MEASURES else ():
        place = repr([point.get(key) for key in ("data", "simulate", figure.x, *figure.series)])
        if (other := seen.setdefault(place, point)) != point:
            key = next(key for key in point | other if point.get(key) != other.get(key))
            raise InputError(f"{figure.name} would mix runs of different {key}; add it to series")


def _dashed(table: dict[str, Any]) -> dict[str, Any]:
    return {key.replace("_", "-"): value for key, value in table.items()}


def _check_override(override: dict[str, Any], studies: list[_Study]) -> None:
    tables = [_dashed(table) for study in studies for table in (study.settings, *study.grid)]
    if idle := set(override).difference(("seeds", *_ALWAYS), *tables):
        raise InputError(f"[override] has {min(idle)}, which no study's settings or grid has")


def _points(study: _Study, override: dict[str, Any], seeds: int) -> Iterator[dict[str, Any]]:
    """A list is an axis of the grid, and a table gives a value for each data set."""
    n_runs = 0
    for part in study.grid:
        table = _dashed(study.settings) | _dashed(part)
        table |= {key: value for key, value in override.items() if key in table or key in _ALWAYS}
        axes = {key: value if isinstance(value, list) else [value] for key, value in table.items()}
        if empty := [key for key, values in axes.items() if not values]:
            raise InputError(f"{empty[0]} is an empty list")
        if (n_runs := n_runs + seeds * prod(map(len, axes.values()))) > MOST_RUNS:
            raise InputError(f"its runs are more than the limit of {MOST_RUNS:,}")
        for values in product(*axes.values()):
            point = dict(zip(axes, values, strict=True))
            for key, value in point.items():
                if isinstance(value, dict):
                    check_choice(f"data set for {key}:", point.get("data"), value)
                    point[key] = value[point["data"]]
            yield point


def _runs(
    points: list[dict[str, Any]], file: _File, folder: str | None, most_ranks: int, settle: Settle
) -> Iterator[tuple[dict[str, Any], Run]]:
    for point in points:
        own = {key: point[key] for key in _Launch.__struct_encode_fields__ if key in point}
        launch = msgspec.convert(own, _Launch)
        ranks = launch.ranks or most_ranks
        if ranks > (launch.most_ranks or ranks):
            continue
        check_choice("data set", launch.data, [*file.data, *PUBLISHED_SHAPES])
        flags = {"threads": 1} | _dashed(file.data.get(launch.data, {}))
        flags |= {key: value for key, value in point.items() if key not in own}
        data: dict[str, Any] = {key: flags.pop(key) for key in _DATA_KEYS if key in flags}
        if launch.data in file.data:
            inputs = flags.pop("inputs", [])
            inputs = msgspec.convert([inputs] if isinstance(inputs, str) else inputs, list[str])
            if not inputs:
                raise InputError(f"[data.{launch.data}] has no inputs")
            data["inputs"] = [str(Path(path).expanduser().absolute()) for path in inputs]
        else:
            data = published_set(launch.data, folder) | data
        if launch.rows_per_rank:
            data["rows"] = launch.rows_per_rank * ranks
        settings, reading = settle(launch.command, flags)
        data |= {"name": launch.data, "reading": reading, "stamp": stamp_of(data["inputs"])}
        run = Run(
            data=msgspec.convert(data, Data),
            command=launch.command,
            settings=settings,
            seed=0,
            ranks=ranks,
            network=file.network if launch.simulate else None,
        )
        yield {"method": "auto"} | point | {"ranks": ranks}, run
