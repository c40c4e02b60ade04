"""The smoke config's time, and the Higgs-shaped input at up to 1.1 billion rows."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import benchmark, figure, output_of, timed
from mpiclust.experiments.measures import MEASURES
from mpiclust.experiments.records import Folder

_SMOKE = Path(__file__).parents[2] / "configs" / "smoke.toml"
_PUBLISHED_SECONDS = 1394
_SIZES = """
[[study]]
name = "size"
grid = [{ %s, inflate = [1, 25, 100] }]
settings = { command = "kcenter", data = "higgs", k = 20, z = 200, inject = 200, memory = "4G" }
"""
_METHODS = {
    "auto": "method = 'auto'",
    "coreset-randomized": "method = 'coreset-randomized', partitions = 16, coreset-factor = 8",
}


@benchmark()
def smoke() -> None:
    def run() -> None:
        with TemporaryDirectory() as folder:
            output_of("experiment", _SMOKE, "-o", folder)

    run()  # compiles
    figure("seconds", timed(run)[0], at_most=45)


@benchmark(*[(method,) for method in _METHODS])
def billion_rows(method: str) -> None:
    with TemporaryDirectory() as folder:
        config = Path(folder, "size.toml")
        config.write_text(_SIZES % _METHODS[method])
        output_of("experiment", config, "-o", folder)
        found = {r.run.data.inflate: r.summary for r in Folder(folder).records().values()}
    a_row = {factor: MEASURES["row-nanoseconds"].of(found[factor]) for factor in found}
    for factor in (25, 100):
        figure(f"time a row at {factor}x over that at 1x", a_row[factor] / a_row[1], at_most=1.3)
    figure("seconds at 100x", found[100]["seconds"]["total"], at_most=_PUBLISHED_SECONDS / 4)
    figure("GiB of the largest rank", found[100]["peak_memory"] / 2**30)
