"""A checkpoint on disk: plain HDF5, with a group for each stage. Nothing in it is pickled."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from mpiclust.comm.journal import Entry
from mpiclust.data.hdf5 import open_hdf5
from mpiclust.data.outputs.atomic import new_hdf5
from mpiclust.data.outputs.hdf5_file import refuse_newer
from mpiclust.errors import InputError
from mpiclust.version import __version__

FORMAT_VERSION = 1


class Saved(NamedTuple):
    run: dict[str, Any]
    """What ties the stages to one input and one set of parameters."""
    entries: list[Entry]


def write_checkpoint(path: Path, saved: Saved) -> None:
    with new_hdf5(path) as file:
        file.attrs["format_version"] = FORMAT_VERSION
        file.attrs["mpiclust_version"] = __version__
        file.attrs["checkpoint_of"] = json.dumps(saved.run)
        stages = file.create_group("stages")
        for place, (name, state, random_state) in enumerate(saved.entries):
            stage = stages.create_group(str(place))
            arrays = {key: v for key, v in (state or {}).items() if isinstance(v, np.ndarray)}
            plain = state and {key: v for key, v in state.items() if key not in arrays}
            for key, array in arrays.items():
                stage.create_dataset(key, data=array, fletcher32=array.size > 0)
            stage.attrs["entry"] = json.dumps([name, plain, random_state])


def read_checkpoint(path: Path) -> Saved:
    with open_hdf5(path) as file:
        if "checkpoint_of" not in file.attrs:
            raise InputError(f"{path} exists and is not a checkpoint; choose another name")
        refuse_newer(path, file.attrs["format_version"], FORMAT_VERSION)
        stages = [file["stages"][str(place)] for place in range(len(file["stages"]))]
        return Saved(json.loads(file.attrs["checkpoint_of"]), [*map(_entry, stages)])


def _entry(stage: h5py.Group) -> Entry:
    name, plain, random_state = json.loads(stage.attrs["entry"])
    arrays = {key: dataset[()] for key, dataset in stage.items()}
    return Entry(name, None if plain is None else plain | arrays, random_state)
