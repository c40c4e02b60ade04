"""A figure as a row of panels, one for each data set."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Picture
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter, LogLocator, NullLocator

from mpiclust.experiments.measures import MEASURES, PHASES
from mpiclust.experiments.plan import Figure
from mpiclust.experiments.series import SYMBOLS, Panel, Point, Series, shown

STYLE: Any = {
    "text.parse_math": False,  # a title is the user's text
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "svg.hashsalt": "mpiclust",
}
_PUBLISHED = "published (Spark, 16 nodes)"
_PHASE_COLORS = dict(zip(PHASES, ("C1", "C3", "C0", "C2"), strict=True))
_HATCH: dict[str, Any] = {"hatch": "////", "edgecolor": "white", "linewidth": 0}


def draw(figure: Figure, panels: list[Panel]) -> Picture:
    """Call it, and save its answer, under `STYLE`."""
    labels = _distinct(series.label for panel in panels for series in panel.series)
    has_published = any(panel.name in figure.published for panel in panels)
    n_rows = len(labels) + has_published if figure.kind == "phases" else 1
    picture = Picture((max(3.6 * len(panels), 6.5), 1.5 + 2.1 * n_rows), layout="constrained")
    grid = picture.subplots(n_rows, len(panels), squeeze=False)
    colors = {label: f"C{(at + 1) % 10}" for at, label in enumerate(labels)} | {"auto": "black"}
    for column, panel in zip(grid.T, panels, strict=True):
        if figure.kind == "phases":
            for axes, label in zip(column, labels, strict=False):
                _phases(axes, panel, label)
            if has_published:
                _published_phases(column[-1], figure.published.get(panel.name, []))
        else:
            (_bars if figure.kind == "bars" else _lines)(column[0], figure, panel, colors)
            _levels(column[0], panel, colors)
        column[0].set_title(_title(panel))
        x_name = MEASURES[figure.x].label if figure.x in MEASURES else figure.x
        column[-1].set_xlabel(f"{x_name} {SYMBOLS.get(figure.x, '')}")
    y_name = MEASURES[figure.y].label
    for axes, label in zip(grid[:, 0], [*labels, _PUBLISHED], strict=False):
        axes.set_ylabel(f"{label}\n{y_name}" if figure.kind == "phases" else y_name)
    picture.suptitle(figure.title, fontsize=11)
    _legend(picture, figure, panels)
    return picture


def _title(panel: Panel) -> str:
    counts = {point.y.n_seeds for points in panel.series.values() for point in points}
    seeds = " to ".join(map(str, sorted({min(counts), max(counts)})))
    return f"{panel.name} ({panel.origin.split(',')[0]}, {seeds} seed{'s' * (counts != {1})})"


def _distinct(values: Iterable[Any]) -> list[Any]:
    return list(dict.fromkeys(values))


def _legend(picture: Picture, figure: Figure, panels: list[Panel]) -> None:
    entries: dict[str, Any] = {}
    for axes in picture.axes:
        axes.grid(axis="y", color="0.9")
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    if figure.kind == "phases":
        entries = {PHASES[phase]: Patch(color=color) for phase, color in _PHASE_COLORS.items()}
        if any(series.is_projected for panel in panels for series in panel.series):
            entries["projected"] = Patch(facecolor="0.5", **_HATCH)
    columns = min(len(entries), 5 if len(panels) > 2 else 3)
    picture.legend(
        entries.values(), entries, loc="outside lower center", ncols=columns, frameon=False
    )


def _placed(panel: Panel) -> list[tuple[Series, Point]]:
    return [
        (s, point) for s, points in panel.series.items() for point in points if point.x is not None
    ]


def _slots(axes: Axes, placed: list[tuple[Series, Point]]) -> list[tuple[float, float]]:
    """The middle and width of each point's bar, in a group for each x."""
    xs = _distinct(point.x for _, point in placed)
    groups = {x: [series for series, point in placed if point.x == x] for x in xs}
    width = 0.84 / max(map(len, groups.values()), default=1)
    axes.set_xticks(range(len(xs)), [shown(x).replace("-", "-\n") for x in xs])
    return [
        (xs.index(p.x) + width * (groups[p.x].index(series) - (len(groups[p.x]) - 1) / 2), width)
        for series, p in placed
    ]


def _bars(axes: Axes, figure: Figure, panel: Panel, colors: dict[str, str]) -> None:
    placed = _placed(panel)
    for (series, point), (at, width) in zip(placed, _slots(axes, placed), strict=True):
        style: Any = {"facecolor": colors[series.label]} | (_HATCH if series.is_projected else {})
        axes.bar(at, point.y.mean, 0.92 * width, label=str(series), **style)
        axes.errorbar(at, point.y.mean, point.y.margin, color="0.35", linewidth=1)
    if figure.y == "ratio":  # which cannot come near 0
        least = min(point.y.mean for points in panel.series.values() for point in points)
        axes.set_ylim(bottom=min(least, 1) - 0.04)
    elif "y" in figure.log:
        _log_scale(axes, "y")
    else:
        axes.set_ylim(bottom=0)


def _lines(axes: Axes, figure: Figure, panel: Panel, colors: dict[str, str]) -> None:
    for series, points in panel.series.items():
        if points := sorted((p for p in points if p.x is not None), key=lambda point: point.x):
            xs, means, margins = zip(*((p.x, p.y.mean, p.y.margin) for p in points), strict=True)
            color, form = colors[series.label], "o--" if series.is_projected else "o-"
            face = "white" if series.is_projected else color
            axes.plot(xs, means, form, color=color, mfc=face, markersize=4, label=str(series))
            # An interval that reaches 0 would stretch a logarithmic axis without end.
            below = np.minimum(margins, 0.9 * np.array(means))
            axes.errorbar(xs, means, [below, margins], fmt="none", color=color, linewidth=0.8)
    if published := figure.published.get(panel.name):
        xs, totals = zip(*((x, sum(parts)) for x, *parts in published), strict=True)
        axes.plot(xs, totals, "s:", color="0.5", markersize=4, label=_PUBLISHED)
    for name in figure.log:
        _log_scale(axes, name)
    if "y" not in figure.log and figure.y != "ratio":
        axes.set_ylim(0, 1.1 * axes.dataLim.ymax or 1)
    if figure.x not in MEASURES:
        ticks = _distinct([*(p.x for _, p in _placed(panel)), *(x for x, *_ in published or ())])
        axes.set_xticks(ticks, [shown(tick) for tick in ticks])


def _log_scale(axes: Axes, name: str) -> None:
    axes.set(**{f"{name}scale": "log"})
    axis = axes.xaxis if name == "x" else axes.yaxis
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 200 * low else (1,)))
    axis.set_minor_locator(NullLocator())
    large = EngFormatter(sep="")
    axis.set_major_formatter(lambda value, _: large(value) if value >= 1000 else f"{value:g}")


def _levels(axes: Axes, panel: Panel, colors: dict[str, str]) -> None:
    for series, points in panel.series.items():
        for mean, margin, _ in (point.y for point in points if point.x is None):
            color, form = colors[series.label], "--" if series.is_projected else "-"
            axes.axhline(mean, color=color, linestyle=form, linewidth=1.2, label=str(series))
            axes.axhspan(mean - margin, mean + margin, color=color, alpha=0.12, linewidth=0)


def _phases(axes: Axes, panel: Panel, label: str) -> None:
    placed = [(series, point) for series, point in _placed(panel) if series.label == label]
    axes.set_visible(bool(placed))
    for (series, point), (at, width) in zip(placed, _slots(axes, placed), strict=True):
        axes.errorbar(at, point.y.mean, point.y.margin, color="0.35", linewidth=1)
        style = _HATCH if series.is_projected else {}
        _stack(axes, at, width, point.phases, style, point.y.margin)


def _published_phases(axes: Axes, published: list[tuple[float, ...]]) -> None:
    for at, (_, *parts) in enumerate(published):
        _stack(axes, at, 0.84, dict(zip(("local", "master"), parts, strict=False)), {})
    axes.set_xticks(range(len(published)), [shown(x) for x, *_ in published])


def _stack(
    axes: Axes, at: float, width: float, seconds: dict[str, float], style: Any, margin: float = 0
) -> None:
    total = 0.0
    for phase, spent in seconds.items():
        axes.bar(at, spent, 0.92 * width, total, facecolor=_PHASE_COLORS[phase], **style)
        total += spent
    text = f"{total:,.0f}" if total >= 10 else f"{total:.2g}"
    top = at, total + margin
    axes.annotate(text, top, (0, 2), textcoords="offset points", ha="center", fontsize=7.5)
    axes.set_ylim(0, max(1.15 * axes.dataLim.ymax, 1e-9))
