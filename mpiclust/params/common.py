"""The settings that several problems share."""

import math
import re
from dataclasses import KW_ONLY, dataclass, fields
from fractions import Fraction
from typing import Any, ClassVar

from mpiclust.errors import InputError
from mpiclust.params.options import bytes_in, check_integer, check_number, number_or_text, option


@dataclass(eq=False, repr=False, kw_only=True)
class ThreadParams:
    n_threads: int | None = option(
        None,
        "threads of each rank (default: its share of the cores)",
        "--threads",
        parse=int,
        metavar="N",
    )

    def check(self) -> None:
        """Refuses what is wrong whatever the data. Subclasses add their own settings."""
        if self.n_threads is not None:
            check_integer("the number of threads", self.n_threads, 1)


@dataclass(eq=False, repr=False, kw_only=True)
class RunParams(ThreadParams):
    random_state: Any = option(0, "seed of all random choices", "--seed", parse=int, metavar="N")
    memory: int | str | None = option(
        None,
        "budget of each rank, such as 200M (default: its share of the job's memory)",
        metavar="SIZE",
    )

    def check(self) -> None:
        super().check()
        check_integer("the seed", self.random_state, 0)
        if self.memory is not None:
            bytes_in(self.memory)


@dataclass(eq=False, repr=False, kw_only=True)
class Params(RunParams):
    """Of any clustering problem."""

    problem_name: ClassVar[str]

    method: str = option("auto", "the algorithm, from the list below", metavar="M")
    metric: Any = option(
        "euclidean",
        "euclidean (default), manhattan, chebyshev, angular (radians), haversine (latitude "
        "and longitude in degrees; km), hamming, jaccard or precomputed",
        metavar="M",
        python_only_default=True,
    )
    standardize: bool = option(
        False, "measure each column in standard deviations; centers keep their units", parse=bool
    )
    project: int | None = option(
        None, "choose centers in a random projection to D columns", parse=int, metavar="D"
    )
    checkpoint: Any = option(
        None, "save progress there; the same command resumes from it", metavar="FILE"
    )
    checkpoint_every: float = option(
        60, "seconds between saves, besides those on USR1 and TERM", parse=float, metavar="S"
    )

    def check(self) -> None:
        super().check()
        if self.project is not None:
            check_integer("the width of the projection", self.project, 1)
        check_number("the time between checkpoints", self.checkpoint_every, positive=True)

    def refuse_settings(self, *names: str) -> None:
        """For settings that the chosen method would ignore."""
        for setting in fields(self):
            value = getattr(self, setting.name)
            if setting.name in names and not (value is setting.default or value == setting.default):
                raise InputError(f"{setting.name}={value} does not apply to method {self.method}")


@dataclass(eq=False, repr=False)
class CenterParams(Params):
    """Of a problem with a given number of centers."""

    n_clusters: int = option(
        8, "number of centers", "-k", parse=int, metavar="K", python_only_default=True
    )

    def check(self) -> None:
        super().check()
        if self.n_clusters is not None:
            check_integer("k", self.n_clusters, 1)

    def check_k(self, n_rows: int) -> None:
        if self.n_clusters is None:
            raise InputError("give the number of centers with -k")
        if self.n_clusters > n_rows:
            raise InputError(f"k={self.n_clusters} is more than the rows (n_samples={n_rows})")


@dataclass(eq=False, repr=False)
class OutlierParams(CenterParams):
    """Of a problem that may leave the farthest rows out."""

    _: KW_ONLY
    n_outliers: float | str = option(
        0,
        "rows (weight, with weights) left out of the objective: a count, or a share such as 1%",
        "-z",
        "--outliers",
        parse=number_or_text,
        metavar="Z",
    )

    def check(self) -> None:
        super().check()
        if self.outlier_share() is None:
            check_number("z, unless it is a share such as 1%,", self.n_outliers)

    def outlier_share(self) -> Fraction | None:
        match = re.fullmatch(r"(\d+\.?\d*|\.\d+) ?%", str(self.n_outliers).strip())
        return Fraction(match[1]) / 100 if match else None

    def outlier_weight(self, total_weight: float, weighted: bool) -> float:
        """z as a weight; without weights, a whole number of rows."""
        share = self.outlier_share()
        z = self.n_outliers if share is None else share * Fraction(total_weight)
        assert not isinstance(z, str)
        if not weighted and share is None and z != math.floor(z):
            raise InputError(f"z={z} is not a whole number of rows; write a share as, say, 1%")
        if z >= total_weight:
            what = "the total weight" if weighted else "the number of rows"
            raise InputError(f"z={self.n_outliers} must be less than {what}, {total_weight:.15g}")
        return float(z) if weighted else math.floor(z)


@dataclass(eq=False, repr=False, kw_only=True)
class RefineParams(RunParams):
    refine: bool = option(False, "improve the answer of a published method", parse=bool)


@dataclass(eq=False, repr=False, kw_only=True)
class CoresetParams(RefineParams):
    """Of the published coreset methods."""

    partitions: int | None = option(
        None, "parts that each get a coreset (default: one a rank)", parse=int, metavar="L"
    )
    coreset_factor: float | None = option(
        None, "size of a part's coreset, as a multiple of k + z", parse=float, metavar="MU"
    )
    epsilon: float | None = option(
        None, "precision of a part's coreset, in place of a size", parse=float, metavar="E"
    )

    def check(self) -> None:
        super().check()
        if self.partitions is not None:
            check_integer("partitions", self.partitions, 1)
        for name, value in (("the coreset factor", self.coreset_factor), ("epsilon", self.epsilon)):
            if value is not None:
                check_number(name, value, positive=True)
