"""The sketch file: the dataset `sketches`, with its recipe in attributes."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from mpiclust.arrays import Array
from mpiclust.comm.collectives import Comm
from mpiclust.data.hdf5 import open_hdf5
from mpiclust.data.outputs.hdf5_file import FORMAT_VERSION, new_file, refuse_newer, write_rows
from mpiclust.data.recipe import Recipe, describe, metric_of
from mpiclust.errors import InputError


class SketchFile(NamedTuple):
    sketches: Array
    """This rank's."""
    recipe: Recipe
    ground: Array | None = None
    weights: Array | None = None
    """Written beside the sketches, for `--weights` to find."""


def write_sketch_file(path: str | Path, content: SketchFile, comm: Comm) -> None:
    attributes = content.recipe | {
        "recipe": describe(content.recipe),
        "metric": metric_of(content.recipe),
    }
    with new_file(path, comm) as file:
        write_rows(file, "sketches", content.sketches, comm)
        if content.weights is not None:
            write_rows(file, "weights", content.weights, comm)
        if file is not None:
            file.attrs.update(attributes)
            file["sketches"].attrs.update(attributes)
            if content.ground is not None:
                file["ground"] = content.ground


def read_sketch_file(path: str | Path, comm: Comm) -> SketchFile:
    with comm.clock.phase("read"), open_hdf5(path) as file:
        if "sketches" not in file or "recipe" not in file["sketches"].attrs:
            raise InputError(f"{path} holds no sketches; make them with mpiclust sketch")
        refuse_newer(path, file.attrs.get("format_version", FORMAT_VERSION))
        dataset = file["sketches"]
        names = (entry.split()[0] for entry in dataset.attrs["recipe"].split(", "))
        recipe = {name: np.asarray(dataset.attrs[name]).item() for name in names}
        start, stop = (len(dataset) * rank // comm.size for rank in (comm.rank, comm.rank + 1))
        ground = file["ground"][()] if "ground" in file else None
        return SketchFile(dataset[start:stop], recipe, ground)
