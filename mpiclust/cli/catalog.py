"""The table of commands. It names their parts by text, so that `--help` imports none of them."""

from typing import NamedTuple


class Command(NamedTuple):
    help: str
    run: str
    """`module:function`. It gets one instance of each group, in order, and then the `Comm`."""
    groups: tuple[str, ...]
    """`module:dataclass` for each group of settings. These modules must not import numba."""
    epilog: str | None = None


_HOME = "mpiclust.cli.commands"
_INPUT = "mpiclust.params.files:InputParams"
_OUTPUT = "mpiclust.params.files:OutputParams"
_EMIT = "mpiclust.params.stream:EmitParams"
_SKETCHES = "mpiclust.params.sketches"
_SKETCH_OUTPUT = f"{_SKETCHES}:SketchOutputParams"
_METHODS = {
    "kcenter": "auto, coreset, coreset-randomized, gonzalez, hochbaum-shmoys, charikar, malkomes, "
    "ene, exact, stream, stream-two-pass, doubling, mccutchen-khuller, sample",
    "kmeans": "auto, lloyd, coreset, stream, guha",
    "kmedian": "auto, coreset, local-search, stream, guha, sample",
    "sumradii": "auto",
    "facility": "auto, local-search, meyerson",
}
"""For `--help`, which cannot afford to import the problems' own tables."""


def _clustering(name: str, params: str, help: str) -> Command:
    groups = f"mpiclust.params.{name}:{params}", _INPUT, _OUTPUT, _EMIT
    return Command(help, f"{_HOME}.cluster:run", groups, f"Methods: {_METHODS[name]}")


COMMANDS = {
    "kcenter": _clustering("kcenter", "KCenterParams", "smallest largest distance"),
    "kmeans": _clustering("kmeans", "KMeansParams", "smallest sum of squared distances"),
    "kmedian": _clustering("kmedian", "KMedianParams", "smallest sum of distances"),
    "sumradii": _clustering("sumradii", "SumOfRadiiParams", "smallest sum of cluster radii"),
    "facility": _clustering("facility", "FacilityParams", "distances plus a cost for each center"),
    "assign": Command(
        "label other rows with a stored result",
        f"{_HOME}.assign:run",
        ("mpiclust.params.tools:AssignParams", _INPUT, _OUTPUT),
    ),
    "sketch": Command(
        "short sketches of rows or documents",
        f"{_HOME}.sketch:run",
        (f"{_SKETCHES}:SketchParams", f"{_SKETCHES}:TextParams", _INPUT, _SKETCH_OUTPUT),
    ),
    "neighbors": Command(
        "approximate nearest neighbours among sketches",
        f"{_HOME}.similar:neighbors",
        (f"{_SKETCHES}:NeighborParams", f"{_SKETCHES}:NeighborFiles", _SKETCH_OUTPUT),
    ),
    "dedup": Command(
        "groups of near-duplicate documents",
        f"{_HOME}.similar:dedup",
        (
            f"{_SKETCHES}:DedupParams",
            f"{_SKETCHES}:TextParams",
            f"{_SKETCHES}:DocumentFiles",
            _SKETCH_OUTPUT,
        ),
    ),
    "info": Command(
        "list the tables and columns that files offer",
        f"{_HOME}.files:info",
        ("mpiclust.params.files:InfoParams",),
    ),
    "convert": Command(
        "copy any input into fast HDF5",
        f"{_HOME}.files:convert",
        ("mpiclust.params.files:ConvertParams",),
    ),
    "generate": Command(
        "write Gaussian clusters to try things on",
        f"{_HOME}.generate:run",
        ("mpiclust.params.tools:GenerateParams",),
    ),
    "inflate": Command(
        "write a larger input, with noisy copies and outliers",
        f"{_HOME}.inflate:run",
        ("mpiclust.params.experiments:InflateParams", _INPUT),
    ),
    "experiment": Command(
        "a grid of runs, here or under Slurm",
        f"{_HOME}.experiment:run",
        ("mpiclust.params.experiments:ExperimentParams",),
    ),
    "report": Command(
        "figures and a page from an experiment",
        f"{_HOME}.experiment:report",
        ("mpiclust.params.experiments:FigureParams",),
    ),
    "doctor": Command(
        "show what each rank runs on, and compile the kernels",
        f"{_HOME}.doctor:run",
        ("mpiclust.params.doctor:DoctorParams",),
    ),
    "plot": Command(
        "draw a result",
        f"{_HOME}.plot:run",
        ("mpiclust.params.tools:PlotParams", "mpiclust.params.files:ReadParams"),
    ),
}
