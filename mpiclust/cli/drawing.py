"""The picture of a result."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from mpiclust.arrays import Array
from mpiclust.cli.summary import headline
from mpiclust.distributed.common.evaluation import OUTLIER

_LONGEST_LEGIBLE_K = 200


def draw_result(summary: dict[str, Any], centers: Array, points: Array, labels: Array) -> Figure:
    is_map = summary["parameters"]["metric"] == "haversine"
    points, inside = points.astype(float), labels != OUTLIER
    places, center_places, names = _on_a_plane(points, centers.astype(float), inside, is_map)

    (x, y), (center_x, center_y) = places.T, center_places.T
    figure = Figure(figsize=(11, 5) if is_map else (8, 7), layout="constrained")
    axes = figure.subplots()
    # Strong shades first, so that small k gets the most distinct ones.
    palette = np.array(colormaps["tab20"](np.r_[0:14:2, 16:20:2, 1:14:2, 17:20:2]))
    size = float(np.clip(60_000 / max(len(points), 1), 0.5, 20))
    colors = palette[labels[inside] % len(palette)]
    axes.scatter(x[inside], y[inside], s=size, c=colors, linewidths=0, rasterized=True)
    if not inside.all():
        axes.scatter(
            x[~inside],
            y[~inside],
            s=float(np.clip(3000 / (~inside).sum(), 2, 14)),
            c="black",
            marker="x",
            linewidths=0.7,
            label="outlier",
        )
    mark = 130 if len(centers) <= _LONGEST_LEGIBLE_K else 15
    axes.scatter(
        center_x, center_y, s=mark, c="white", edgecolors="black", marker="*", label="center"
    )
    axes.set(xlabel=names[0], ylabel=names[1], title=headline(summary))
    if is_map:
        axes.set_aspect("equal")
    axes.legend(loc="lower left")
    return figure


def _on_a_plane(
    points: Array, centers: Array, inside: Array, is_map: bool
) -> tuple[Array, Array, tuple[str, str]]:
    both = np.concatenate([points, centers])
    if is_map:
        flat = np.column_stack([(both[:, 1] + 180) % 360 - 180, both[:, 0]])
        names = "longitude", "latitude"
    elif both.shape[1] == 1:
        flat = np.column_stack([both[:, 0], np.random.default_rng(0).uniform(-1, 1, len(both))])
        flat[len(points) :, 1] = 0
        names = "column 0", "jitter"
    elif both.shape[1] == 2:
        flat, names = both, ("column 0", "column 1")
    else:
        typical = np.concatenate([points[inside][:: len(points) // 2000 + 1], centers])
        directions = np.linalg.svd(typical - typical.mean(axis=0), full_matrices=False)[2]
        flat = (both - typical.mean(axis=0)) @ directions[[0, min(1, len(directions) - 1)]].T
        names = "first principal component", "second principal component"
    return flat[: len(points)], flat[len(points) :], names
