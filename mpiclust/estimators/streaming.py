"""`partial_fit`. A block only updates the summary; centers are found when somebody asks."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from mpiclust.comm.collectives import Comm
from mpiclust.comm.launcher import wrap
from mpiclust.data.inputs.in_memory import ArraySource
from mpiclust.data.loading import as_source
from mpiclust.data.source import Source
from mpiclust.errors import InputError
from mpiclust.estimators.base import Estimator

if TYPE_CHECKING:
    from mpiclust.problems.one_pass.unbounded import OpenStream

_FOUND_ON_DEMAND = frozenset(
    [
        "result_",
        "summary_",
        "cluster_centers_",
        "center_rows_",
        "lower_bound_",
        "n_iter_",
        "objective_",
    ]
)
_OF_A_WHOLE_FIT = ("labels_", "outlier_rows_")
_STREAM_STATE = ("_stream", "_stream_settings", "_whole")


class StreamingEstimator(Estimator):
    _stream: OpenStream

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, comm: Any = None) -> Self:
        """Starts anew. With a `comm`, each rank brings its rows, or all pass one open file."""
        stream = {name: vars(self).pop(name) for name in _STREAM_STATE if name in vars(self)}
        try:
            return super().fit(X, y, sample_weight, comm)
        except BaseException:
            vars(self).update(stream)  # whose rows cannot be had again
            raise

    def partial_fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, comm: Any = None
    ) -> Self:
        """Takes the next rows of a stream.

        With a `comm`, all ranks call it, and all then have the centers of all their rows so far.
        Between such calls, each may take any number of blocks without one, which is much cheaper.
        """
        world = wrap(comm)
        with world.failing_together():
            source = as_source(X, sample_weight)
            self._check_settings()
            is_new = "_stream" not in vars(self)
            stream = self._new_stream(source, world) if is_new else self._stream
            stream.take(source, world, is_shared=not isinstance(source, ArraySource))
            if is_new:
                self._stream, self._stream_settings = stream, self.get_params()
                self.n_features_in_ = source.n_columns
            self._forget(*_FOUND_ON_DEMAND, *_OF_A_WHOLE_FIT, "_whole")
            if world.size > 1:
                self._find_centers(world)
        return self

    def save(self, path: str | Path, comm: Any = None) -> None:
        """After `partial_fit`, the file also holds the summary, so a loaded model can go on."""
        if "_stream" not in vars(self):
            return super().save(path, comm)
        from mpiclust.data.outputs.result_file import write_result

        world = wrap(comm)
        with world.failing_together():
            if world.size > 1 or "_whole" not in vars(self):
                self._find_centers(world)
            summary = self._whole or self._stream.summary
            solution = replace(self.result_.solution, arrays=summary.save())
            write_result(path, replace(self.result_, solution=solution), world)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if "_stream" in vars(self) and name in _OF_A_WHOLE_FIT:
                raise AttributeError(f"partial_fit keeps no {name}; call predict")
            if "_stream" in vars(self) and name in _FOUND_ON_DEMAND:
                self._find_centers(Comm())
            return object.__getattribute__(self, name)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_whole"}

    def _params(self, comm: Comm) -> Any:
        params = super()._params(comm)
        params.stream |= "_stream" in vars(self)
        return params

    def _new_stream(self, source: Source, comm: Comm) -> OpenStream:
        from mpiclust.problems.one_pass.unbounded import OpenStream

        if "result_" in vars(self):
            self.problem.check_width(source, self.n_features_in_)
        stream = OpenStream(self.problem, self._params(comm), source, comm)
        if "result_" in vars(self) and comm.is_root:  # once, though all ranks may have loaded it
            stream.go_on_from(self.result_)
        return stream

    def _find_centers(self, comm: Comm) -> None:
        result, self._whole = self._stream.result(comm)
        self._adopt(result)

    def _check_settings(self) -> None:
        for name, then in vars(self).get("_stream_settings", {}).items():
            if (now := getattr(self, name)) is not then and repr(now) != repr(then):
                raise InputError(
                    f"{name} was {then!r} when this stream began, and is {now!r} now; "
                    "set it back, or start a new model"
                )

    def _forget(self, *names: str) -> None:
        for name in names:
            vars(self).pop(name, None)
