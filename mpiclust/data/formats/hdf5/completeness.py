"""Making sure that a dataset's values exist, since HDF5 fills in for absent ones in silence."""

import math
import os
import resource
from collections import defaultdict
from itertools import product
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from h5py import h5s

from mpiclust.data.hdf5 import open_hdf5
from mpiclust.errors import InputError

_DEEPEST_NESTING = 8
_SOURCES_AT_ONCE = 32


def check_storage(dataset: h5py.Dataset, name: str, depth: int = 0) -> None:
    """Also loads the compression filters that reading will need."""
    if not dataset.size:
        return
    if dataset.is_virtual:
        _check_virtual(dataset, name, depth)
    elif dataset.external:
        _check_external(dataset, name)
    elif dataset.chunks:
        _load_filters(dataset, name)
        _check_chunks(dataset, name)
    elif not dataset.id.get_storage_size():
        raise InputError(f"{name} was created but never written")


def read_small(dataset: h5py.Dataset) -> Any:
    """Such as names, which may be compressed like the values."""
    check_storage(dataset, f"{dataset.file.filename}:{dataset.name}")
    return dataset[()]


def safe_cuts(dataset: h5py.Dataset, axis: int, name: str) -> list[int]:
    """Where to reopen a virtual dataset: past the limit on open files, sources read as zeros."""
    bounds = [*filter(None, (use.vspace.get_select_bounds() for use in dataset.virtual_sources()))]
    firsts, lasts = (sorted(corners[end][axis] for corners in bounds) for end in (0, 1))
    at_once = np.arange(1, len(firsts) + 1) - np.searchsorted(lasts, firsts)
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    if 0 < limit < (needed := at_once.max(initial=0) + 2 * _SOURCES_AT_ONCE):
        raise InputError(
            f"{name} is a virtual dataset that needs up to {needed} open files, and {limit} are "
            "allowed; raise that with ulimit -n"
        )
    return firsts[_SOURCES_AT_ONCE::_SOURCES_AT_ONCE]


def own_fill_value(dataset: h5py.Dataset) -> float:
    """What a dataset of floats gives for absent values: 0, unless its writer chose."""
    is_set = dataset.id.get_create_plist().fill_value_defined() == h5py.h5d.FILL_VALUE_USER_DEFINED
    return float(dataset.fillvalue) if is_set and dataset.dtype.kind == "f" else 0.0


def _load_filters(dataset: h5py.Dataset, name: str) -> None:
    settings = dataset.id.get_create_plist()
    for code, _, _, title in map(settings.get_filter, range(settings.get_nfilters())):
        if not h5py.h5z.filter_avail(code):
            import hdf5plugin  # noqa: F401  (importing it registers its filters)
        if not h5py.h5z.filter_avail(code):
            raise InputError(
                f"{name} needs HDF5 filter {code} {title.decode(errors='replace')!r}; point "
                "HDF5_PLUGIN_PATH at it"
            )


def _marks_gaps(dataset: h5py.Dataset) -> bool:
    """Whether absent values read as NaN, which is refused or dropped like any other."""
    return math.isnan(own_fill_value(dataset))


def _check_chunks(dataset: h5py.Dataset, name: str) -> None:
    grid = [range(0, size, step) for size, step in zip(dataset.shape, dataset.chunks, strict=True)]
    expected, found = math.prod(map(len, grid)), dataset.id.get_num_chunks()
    if found < expected and not _marks_gaps(dataset):
        written = set()
        dataset.id.chunk_iter(lambda chunk: written.add(chunk.chunk_offset))
        # Among the first `found` + 1 chunks, one must be absent.
        corners = product(*(axis[: found + 1] for axis in grid))
        first = next(corner for corner in corners if corner not in written)
        raise InputError(
            f"{name} is incomplete: {expected - found} of its {expected} chunks were never "
            f"written, the first at row {first[0]}"
        )


def _check_external(dataset: h5py.Dataset, name: str) -> None:
    needed = dataset.nbytes
    for path, offset, size in dataset.external:
        size = min(size, needed)
        if size and (not Path(path).exists() or Path(path).stat().st_size < offset + size):
            raise InputError(f"{name} keeps its values in {path}, which is missing or truncated")
        needed -= size


def _check_virtual(dataset: h5py.Dataset, name: str, depth: int) -> None:
    if depth > _DEEPEST_NESTING:
        raise InputError(f"{name} is a virtual dataset whose sources lead in a circle")
    uncovered = h5s.create_simple(dataset.shape)
    uncovered.select_hyperslab((0,) * dataset.ndim, dataset.shape)
    by_source = defaultdict(list)
    for source in dataset.virtual_sources():
        if _is_unlimited(source.vspace):
            raise InputError(f"{name} is a growing virtual dataset; pass its source files instead")
        by_source[source.file_name, source.dset_name].append(source)
        _subtract(source.vspace, uncovered)
    for (file_name, inner), uses in by_source.items():
        path = _source_path(file_name, Path(dataset.file.filename), name)
        with open_hdf5(path) as file:
            held = file.get(inner)
            if not isinstance(held, h5py.Dataset) or not all(_fills(held, use) for use in uses):
                raise InputError(f"{name} draws on {inner} in {path}, which is absent or too small")
            check_storage(held, f"{path}:{inner}, a source of {name},", depth + 1)
    if uncovered.get_select_npoints() and not _marks_gaps(dataset):
        row = uncovered.get_select_bounds()[0][0]
        raise InputError(f"{name} is a virtual dataset with no source for row {row}")


def _subtract(space: Any, whole: Any) -> None:
    if space.get_select_type() == h5s.SEL_ALL:
        whole.select_none()
    elif space.get_select_npoints() and space.is_regular_hyperslab():
        start, stride, count, block = space.get_regular_hyperslab()
        whole.select_hyperslab(start, count, stride, block, h5s.SELECT_NOTB)
    elif space.get_select_npoints():
        for first, last in space.get_select_hyper_blocklist():
            whole.select_hyperslab(tuple(first), tuple(last - first + 1), op=h5s.SELECT_NOTB)


def _is_unlimited(space: Any) -> bool:
    if space.get_select_type() != h5s.SEL_HYPERSLABS or not space.is_regular_hyperslab():
        return False
    _, _, counts, blocks = space.get_regular_hyperslab()
    return h5s.UNLIMITED in (*counts, *blocks)


def _fills(held: h5py.Dataset, use: Any) -> bool:
    if use.src_space.get_select_type() != h5s.SEL_HYPERSLABS:
        return held.size >= use.vspace.get_select_npoints()
    last = use.src_space.get_select_bounds()[1]
    return len(last) == held.ndim and bool(np.less(last, held.shape).all())


def _source_path(file_name: str, virtual: Path, name: str) -> Path:
    """Looks where HDF5 does, in its order."""
    if file_name == ".":
        return virtual
    given = Path(file_name)
    prefixes = os.environ.get("HDF5_VDS_PREFIX", "").replace("${ORIGIN}", str(virtual.parent))
    folders = [
        *map(Path, filter(None, prefixes.split(":"))),
        virtual.parent,
        Path(),
        virtual.resolve().parent,
    ]
    relative = given.name if given.is_absolute() else given
    places = [given] * given.is_absolute() + [Path(folder, relative) for folder in folders]
    for place in places:
        if place.exists():
            return place
    raise InputError(f"{name} is a virtual dataset whose source {file_name} is missing")
