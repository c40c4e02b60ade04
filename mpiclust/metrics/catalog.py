"""Metrics by name."""

from pkgutil import resolve_name
from typing import Any

from mpiclust.errors import InputError
from mpiclust.metrics.base import Metric
from mpiclust.params.options import check_choice

_MINHASH_BITS = {"minhash": 32} | {f"minhash-{bits}": bits for bits in (1, 2, 4, 8, 16)}
_CLASS_OF = {
    "euclidean": "euclidean:Euclidean",
    "manhattan": "columnwise:Manhattan",
    "chebyshev": "columnwise:Chebyshev",
    "angular": "euclidean:Angular",
    "cosine": "euclidean:Angular",
    "haversine": "euclidean:Haversine",
    "hamming": "discrete:Hamming",
    "jaccard": "discrete:Jaccard",
    "precomputed": "precomputed:Precomputed",
    "simhash": "sketches:SimHashAngle",
    **dict.fromkeys(_MINHASH_BITS, "sketches:MinHashDistance"),
}


def metric_named(name: Any) -> Metric:
    """`name` may also be a function of two rows."""
    if callable(name):
        return resolve_name("mpiclust.metrics.function:Function")(name)
    if isinstance(name, str) and name.startswith("<"):  # as a summary records a function
        raise InputError(
            "this result was fitted with a function as its metric, which a file cannot hold; "
            "load it in Python and call set_params(metric=function)"
        )
    check_choice("metric", name, _CLASS_OF)
    kind = resolve_name(f"mpiclust.metrics.{_CLASS_OF[name]}")
    return kind(_MINHASH_BITS[name]) if name in _MINHASH_BITS else kind()
