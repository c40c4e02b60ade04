"""The settings of `sketch`, `neighbors` and `dedup`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mpiclust.errors import InputError
from mpiclust.params.common import RunParams, ThreadParams
from mpiclust.params.options import check_integer, check_number, option

MOST_NEIGHBORS = 10_000


@dataclass(kw_only=True)
class TextParams:
    field: str | None = option(
        None, "the field of JSON Lines that holds the text (default: text)", metavar="NAME"
    )
    shingle: int | None = option(
        None, "words or characters in a shingle (default: 1)", parse=int, metavar="N"
    )
    unit: str | None = option(None, "of a shingle: word (default) or char", metavar="U")

    def shingling(self) -> dict[str, Any]:
        """The keywords of a sketcher that were given."""
        given = {"shingle": self.shingle, "unit": self.unit}
        return {name: value for name, value in given.items() if value is not None}


@dataclass(eq=False, repr=False)
class SketchParams(RunParams):
    """Replace each row or document by a short sketch, from which similarity can be estimated."""

    kind: str = option("", "minhash, simhash, projection, stable or emd", "kind", metavar="KIND")
    size: int | None = option(
        None,
        "positions of a sketch (default: 128; 256 bits for simhash, 127 for stable)",
        parse=int,
        metavar="M",
    )
    bits: int | None = option(
        None, "minhash: bits a position, 1, 2, 4, 8, 16 or 32 (default)", parse=int, metavar="B"
    )
    epsilon: float | None = option(
        None,
        "projection: the size that keeps all squared distances within 1 ± E",
        parse=float,
        metavar="E",
    )
    ground: str | None = option(
        None, "emd: a table with the point of each column of the histograms", metavar="FILE"
    )
    ground_metric: str | None = option(
        None, "emd: the metric of the ground points (default: euclidean)", metavar="M"
    )


@dataclass(eq=False, repr=False, kw_only=True)
class SearchParams(ThreadParams):
    recall: float = option(
        0.9, "the share of the wanted pairs that the bands must find", parse=float, metavar="R"
    )

    def check(self) -> None:
        _check_share("the recall", self.recall)
        super().check()


@dataclass(eq=False, repr=False, kw_only=True)
class NeighborParams(SearchParams):
    """Find the most similar MinHash or SimHash sketches of each query."""

    k: int = option(10, "neighbours of each query, at most", "-k", parse=int, metavar="K")
    threshold: float | None = option(
        None, "the least Jaccard or cosine similarity of a neighbour", parse=float, metavar="T"
    )

    def check(self) -> None:
        super().check()
        check_integer("k", self.k, 1)
        if self.k > MOST_NEIGHBORS:
            raise InputError(f"k is at most {MOST_NEIGHBORS:,}, not {self.k}")
        if self.threshold is not None:
            _check_share("the threshold", self.threshold)


@dataclass(eq=False, repr=False, kw_only=True)
class DedupParams(SearchParams):
    """Group the documents whose Jaccard similarity reaches a threshold, and name those to keep."""

    threshold: float = option(
        0.8, "the least Jaccard similarity of near-duplicates", parse=float, metavar="T"
    )
    size: int = option(128, "MinHash positions; more sharpen the threshold", parse=int, metavar="M")
    random_state: int = option(0, "seed of the hash functions", "--seed", parse=int, metavar="N")

    def check(self) -> None:
        super().check()
        _check_share("the threshold", self.threshold)


@dataclass(kw_only=True)
class NeighborFiles:
    sketches: str = option("", "a file from mpiclust sketch", "sketches", metavar="SKETCHES")
    queries: str | None = option(
        None,
        "another (default: each sketch seeks the others)",
        "queries",
        metavar="QUERIES",
        nargs="?",
    )


@dataclass(kw_only=True)
class DocumentFiles:
    inputs: Sequence[str] = option(
        (), "JSON Lines, or text with one document a line", "inputs", metavar="INPUT", nargs="+"
    )


@dataclass(kw_only=True)
class SketchOutputParams:
    output: str | None = option(None, "the HDF5 file to write", "-o", "--output", metavar="FILE")
    json: bool = option(False, "print the summary as one JSON object", parse=bool)


def _check_share(name: str, value: float) -> None:
    check_number(name, value, positive=True)
    if value > 1:
        raise InputError(f"{name} must be above 0 and at most 1, not {value}")
