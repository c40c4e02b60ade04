"""Reading each format into memory, against the library that a user would otherwise call."""

import gzip
import shutil
import tracemalloc
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import numpy as np

import mpiclust
from benchmarks import datasets
from benchmarks.harness import benchmark, figure, output_of, race, show, timed
from benchmarks.shapes import EVERY_SHAPE, SHAPES, Shape
from mpiclust.data.outputs.atomic import replacing

_ROWS, _COLUMNS = 200_000, 29


def _read(path: Path, **settings: str) -> np.ndarray:
    source = mpiclust.open(path, **settings)
    return source.read(0, source.n_rows)


def _higgs_shaped(suffix: str) -> Path:
    """A stand-in for the first rows of HIGGS, with numbers written as UCI writes them."""
    path = datasets.FOLDER / f"higgs-shaped{suffix}"
    if not path.exists():
        datasets.FOLDER.mkdir(parents=True, exist_ok=True)
        rows = datasets.blobs(_ROWS, _COLUMNS)
        with replacing(path) as draft:
            if suffix == ".csv":
                np.savetxt(draft, rows, delimiter=",")
            elif suffix == ".csv.gz":
                with _higgs_shaped(".csv").open("rb") as text, gzip.open(draft, "wb", 1) as packed:
                    shutil.copyfileobj(text, packed)
            else:
                import pandas as pd

                pd.DataFrame(np.tile(rows, (5, 1))).rename(columns=str).to_parquet(draft)
    return path


@benchmark((".csv",), (".csv.gz",))
def text(suffix: str) -> None:
    import pandas as pd

    path, columns = _higgs_shaped(suffix), range(22, 29)
    peers = {
        "pandas": lambda: pd.read_csv(path, header=None, usecols=columns).to_numpy(),
        "numpy.loadtxt": lambda: np.loadtxt(path, delimiter=",", usecols=columns),
    }
    race(lambda: _read(path, columns="22:29"), peers, target=2)


@benchmark()
def parquet() -> None:
    import pandas as pd

    path = _higgs_shaped(".parquet")
    peers = {"pandas": lambda: np.ascontiguousarray(pd.read_parquet(path).to_numpy())}
    race(lambda: _read(path), peers, target=2)


@benchmark(*((shape,) for shape in SHAPES if shape.layout != "csr"))
def grid_formats(shape: Shape) -> None:
    """Up to 3M values as CSV, and 30M as Parquet, both as pandas writes them."""
    import pandas as pd

    frame = pd.DataFrame(shape.rows()[: 30_000_000 // shape.d]).add_prefix("x")
    with TemporaryDirectory() as folder:
        text, packed = Path(folder, "rows.csv"), Path(folder, "rows.parquet")
        frame[: 3_000_000 // shape.d].to_csv(text, index=False)
        frame.to_parquet(packed)
        for path, read in ((text, pd.read_csv), (packed, pd.read_parquet)):
            peer = partial(lambda read, path: np.ascontiguousarray(read(path)), read, path)
            race(partial(_read, path), {f"pandas, {path.suffix}": peer}, target=1)


@benchmark(*EVERY_SHAPE)
def grid_commands(shape: Shape) -> None:
    """Beside a copy of the file, and a command that does nothing."""
    with shape.file() as words:
        path, output = words[0], f"{words[0]}.out.h5"
        show("--help", partial(output_of, "--help"))
        show("copying the file", partial(shutil.copyfile, path, f"{path}.copy"))
        show("info", partial(output_of, "info", path))
        show("convert", partial(output_of, "convert", *words, "-o", output))
        sizes = "-n", shape.n, "-d", shape.d, "-k", shape.k, "--dtype", shape.dtype
        show("generate", partial(output_of, "generate", output, *sizes))


@benchmark()
def hdf5() -> None:
    path = datasets.path_of("blobs-11M-7")

    def with_h5py() -> np.ndarray:
        with h5py.File(path, locking=False) as file:
            return file["points"][()]

    race(lambda: _read(path), {"h5py": with_h5py}, target=0.95)
    figure("milliseconds to open", 1000 * timed(lambda: mpiclust.open(path))[0])
    tracemalloc.start()
    size = _read(path).nbytes
    figure("peak memory over the rows", tracemalloc.get_traced_memory()[1] / size, at_most=1.01)
    tracemalloc.stop()


@benchmark()
def standardize() -> None:
    rows = datasets.load("blobs-11M-7")[:2_000_000]
    scaled = (rows - rows.mean(axis=0, dtype=float).astype("f4")) / rows.std(axis=0)
    seconds = []
    for given, asked in ((rows, True), (scaled, False)):
        model = mpiclust.KMeans(20, method="lloyd", max_iter=20, tol=0, standardize=asked)
        model.fit(given[:10_000])  # compiles
        seconds.append(timed(lambda model=model, given=given: model.fit(given))[0])
    figure("time over that on rows scaled beforehand", seconds[0] / seconds[1])
