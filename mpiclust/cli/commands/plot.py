"""The `plot` command."""

from dataclasses import fields, replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from mpiclust.arrays import Array, dense
from mpiclust.comm.collectives import Comm
from mpiclust.data.inputs.missing import DROPPED
from mpiclust.data.inputs.opening import open_inputs
from mpiclust.data.outputs.atomic import check_output, replacing
from mpiclust.data.outputs.result_file import read_labels, read_result
from mpiclust.data.source import Source
from mpiclust.errors import InputError
from mpiclust.params.files import ReadParams
from mpiclust.params.options import check_choice
from mpiclust.params.tools import PlotParams

_MOST_ROWS, _MOST_VALUES, _PIECE_VALUES = 250_000, 2**24, 2**22


def run(params: PlotParams, reading: ReadParams, comm: Comm) -> None:
    if not comm.is_root:
        return
    if not find_spec("matplotlib"):
        raise InputError("plot needs matplotlib; install mpiclust with its plot extra")
    from mpiclust.cli.drawing import draw_result

    output = Path(params.output or Path(params.result).with_suffix(".png"))
    check_choice("picture format", output.suffix.lower(), (".png", ".svg", ".pdf"))
    result = read_result(params.result, per_row=False)
    if result.coordinates is None:
        raise InputError(f"{params.result} is of a precomputed matrix, which has no coordinates")
    stored = result.summary["parameters"]
    inputs = params.inputs or stored.get("inputs", ())
    check_output(output, [params.result, *inputs])

    points, labels = result.coordinates[:0], np.empty(0, np.int32)
    if inputs and result.assignment is not None:
        if reading == ReadParams():
            names = {field.name for field in fields(reading)} & stored.keys()
            reading = replace(reading, **{name: stored[name] for name in names})
        source, shape = open_inputs(inputs, reading), (result.summary["n"], result.summary["d"])
        if (source.n_rows, source.n_columns) != shape:
            found = source.n_rows, source.n_columns
            raise InputError(f"{source.name} has shape {found}, but the result is of {shape}")
        points, labels = _sample(source, params.result, result.assignment.outlier_rows)
    with replacing(output) as draft:
        figure = draw_result(result.summary, result.coordinates, points, labels)
        figure.savefig(draft, format=output.suffix.lower()[1:], dpi=150)
    print(output)


def _sample(source: Source, result_path: str, outliers: Array) -> tuple[Array, Array]:
    """As many rows as a picture can show, the farthest outliers among them, and their labels."""
    most = max(min(_MOST_ROWS, _MOST_VALUES // source.n_columns), 100)
    drawn = np.random.default_rng(0).choice(source.n_rows, min(most, source.n_rows), replace=False)
    ids = np.union1d(drawn, outliers[: most // 10])
    step = _PIECE_VALUES // source.n_columns + 1
    points, labels = [], []
    for start in np.unique(ids // step) * step:
        stop = min(start + step, source.n_rows)
        at = ids[slice(*np.searchsorted(ids, [start, stop]))] - start
        points.append(dense(source.read(start, stop)[at]))
        labels.append(read_labels(result_path, start, stop)[at])
    kept = np.concatenate(labels) != DROPPED
    return np.concatenate(points)[kept], np.concatenate(labels)[kept]
