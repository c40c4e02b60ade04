"""From file names to a source."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from mpiclust.arrays import Array, dense
from mpiclust.data.formats.table import Table, listed
from mpiclust.data.inputs.file_source import FileSource
from mpiclust.data.inputs.selection import Selection
from mpiclust.data.source import Source
from mpiclust.errors import InputError, read_errors
from mpiclust.params.files import ReadParams

FileName = str | PathLike[str]

_SIGNATURES = {b"\x89HDF\r\n": "HDF5", b"\x93NUMPY": "NumPy", b"PAR1": "Parquet"}
_SUFFIXES = dict.fromkeys([".h5", ".hdf5", ".hdf", ".h5ad", ".nc", ".mat"], "HDF5") | {
    ".npy": "NumPy",
    ".parquet": "Parquet",
}
_UNSUPPORTED = {
    b"PK\x03\x04": "a zip archive or spreadsheet; unpack it, or save the table as CSV",
    b"MATLAB 5.0": "an old MATLAB file; save it again with -v7.3",
    b"CDF\x01": "a netCDF 3 file; convert it with nccopy -k netCDF-4",
    b"CDF\x02": "a netCDF 3 file; convert it with nccopy -k netCDF-4",
    b"\xfd7zXZ": "compressed with xz; unpack it, or use gzip, bzip2, zstd or lz4",
}
_TEXT_SETTINGS = ("separator", "decimal", "thousands", "header", "skip", "skip_footer", "encoding")


def open(paths: FileName | Iterable[FileName], *more: FileName, **settings: Any) -> Source:
    """One file or several as a table to pass to `fit`. The keywords are those of `ReadParams`."""
    first = [paths] if isinstance(paths, str | PathLike) else paths
    return open_inputs([fspath(path) for path in (*first, *more)], ReadParams(**settings))


def open_inputs(paths: Sequence[str], params: ReadParams) -> Source:
    if not paths:
        raise InputError("no input file was given")
    formats = [format_of(path) for path in paths]
    _refuse_unused(params, formats)
    files: list[Selection] = []
    model = None
    for path, format in zip(paths, formats, strict=True):
        file = select(path, format, params)
        if file.names and not file.table.is_empty:
            model = model or file
            file = _matched(file, model, path, format, params)
        files.append(file)
    (model or files[0]).announce_left_out()
    name = paths[0] if len(paths) == 1 else f"{paths[0]} and {len(paths) - 1} more"
    return FileSource(name, files, params, partial(open_inputs, paths))


def read_all(path: str, **settings: Any) -> Array:
    """A small table, such as centers."""
    source = open(path, **settings)
    return dense(source.read(0, source.n_rows))


def is_table(path: str) -> bool:
    """As opposed to documents, which are text too."""
    suffixes = {suffix.lower() for suffix in Path(path).suffixes[-2:]}
    return format_of(path) != "CSV" or bool(suffixes & {".csv", ".tsv"})


def format_of(path: str) -> str:
    """By content, else by name."""
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder; name the files in it, as with {Path(path) / '*'}")
    if Path(path).exists() and not Path(path).is_file():
        raise InputError(f"{path} is a pipe or device, and this needs a file")
    with read_errors(path), Path(path).open("rb") as file:
        head = file.read(4096 + 8)
    for signature, what in _UNSUPPORTED.items():
        if head.startswith(signature):
            raise InputError(f"{path} is {what}")
    # HDF5 may begin after a block of the user's, as MATLAB's files do.
    for offset in (0, 512, 1024, 2048, 4096):
        for signature, format in _SIGNATURES.items():
            if head.startswith(signature, offset) and (format == "HDF5" or not offset):
                return format
    return _SUFFIXES.get(Path(path).suffix.lower(), "CSV")


def select(path: str, format: str, params: ReadParams) -> Selection:
    table: Table
    weights = None
    if format == "HDF5":
        from mpiclust.data.formats.hdf5.choosing import open_tables

        table, weights = open_tables(path, params)
    elif format == "NumPy":
        from mpiclust.data.formats.npy import NpyTable

        table = NpyTable(path, params.flatten)
    elif format == "Parquet":
        from mpiclust.data.formats.parquet import ParquetTable

        table = ParquetTable(path, may_round=bool(params.dtype))
    else:
        from mpiclust.data.formats.text.file import TextTable

        table = TextTable(path, params)
    return Selection(table, params, weights)


def _matched(
    file: Selection, model: Selection, path: str, format: str, params: ReadParams
) -> Selection:
    """With its columns in the order of the first file that has names."""
    own, wanted = ([name.casefold() for name in each.names or ()] for each in (file, model))
    if own == wanted:
        return file
    if params.columns is None and set(own) <= set(wanted):
        return select(path, format, replace(params, columns=model.names))
    raise InputError(
        f"the inputs differ in their columns: {model.table.name} has {listed(wanted)}, but "
        f"{file.table.name} has {listed(own)}; choose by name with --columns"
    )


def _refuse_unused(params: ReadParams, formats: Sequence[str]) -> None:
    for format, settings in (("HDF5", ["dataset"]), ("CSV", _TEXT_SETTINGS)):
        for setting in settings:
            if getattr(params, setting) is not None and format not in formats:
                flag = f"--{setting.replace('_', '-')}"
                raise InputError(f"{flag} is for {format} files, and the input is {formats[0]}")
