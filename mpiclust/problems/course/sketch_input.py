"""Sketches as the input of a clustering."""

from typing import Any

from mpiclust.data.recipe import NO_METRIC, check_comparable
from mpiclust.data.source import Source
from mpiclust.errors import InputError
from mpiclust.progress import log
from mpiclust.result import Result

# Euclidean is among them as the default of the estimators.
_NAMES_THAT_MEAN = {
    "minhash": ("euclidean", "hamming", "jaccard"),
    "simhash": ("euclidean", "hamming", "angular", "cosine"),
}


def metric_for(source: Source, asked: Any, fitted: Result | None) -> Any:
    """The metric to measure with: sketches name their own, and must match what was `fitted`."""
    if fitted is not None and fitted.summary.get("recipe") and not callable(asked):
        check_comparable(fitted.summary["recipe"], source.recipe or fitted.summary["recipe"])
        return fitted.summary["parameters"]["metric"]
    own = source.default_metric
    if source.recipe is None or own == "euclidean" or callable(asked):
        return asked
    if own == NO_METRIC:
        raise InputError(
            f"{source.name} holds sketches ({source.recipe}) that cannot be clustered; "
            "minhash, simhash and projection sketches can"
        )
    if asked != own:
        if asked not in _NAMES_THAT_MEAN[own.partition("-")[0]]:
            raise InputError(f"{source.name} holds sketches whose metric is {own}, not {asked}")
        log.info("%s holds sketches, so the metric is %s", source.name, own)
    return own
