"""What all estimators share. Each subclass gets its constructor from a parameter dataclass."""

import sys
from dataclasses import fields
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from mpiclust.arrays import Array
from mpiclust.comm.collectives import Comm
from mpiclust.comm.launcher import wrap
from mpiclust.data.loading import as_source
from mpiclust.errors import InputError
from mpiclust.problems.base import Problem
from mpiclust.problems.course.new_rows import NewRows
from mpiclust.result import Result


class Estimator:
    problem: ClassVar[Problem]

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, comm: Any = None) -> Self:
        """With an mpi4py `comm`, each rank brings its rows, or all pass one `mpiclust.open`."""
        world = wrap(comm)
        with world.failing_together():
            result = self.problem.fit(as_source(X, sample_weight), self._params(world), world)
        return self._adopt(result)

    def fit_predict(
        self, X: Any, y: Any = None, sample_weight: Any = None, comm: Any = None
    ) -> Array:
        return self.fit(X, y, sample_weight, comm).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        return self.fit(X, y, sample_weight).transform(X)

    def predict(self, X: Any) -> Array:
        """Each row's cluster. After a fit with outliers, -1 for rows as far out as those were."""
        return self._compared(X).labels(self.summary_.get("outlier_distance"))

    def transform(self, X: Any) -> Array:
        """The distance from each row to each center."""
        return self._compared(X).distances()

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the objective on these rows, so that higher is better."""
        return -self._compared(X, sample_weight).assignment(None).objective

    def save(self, path: str | Path, comm: Any = None) -> None:
        """Writes the result file. After a fit on several ranks, all call this with `comm`."""
        from mpiclust.data.outputs.result_file import write_result

        self._require_fit()
        world = wrap(comm)
        with world.failing_together():
            write_result(path, self.result_, world)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self.problem.params_type)}

    def set_params(self, **settings: Any) -> Self:
        if unknown := sorted(settings.keys() - self.get_params().keys()):
            raise InputError(f"{type(self).__name__} has no parameter {unknown[0]!r}")
        vars(self).update(settings)
        return self

    def __repr__(self) -> str:
        defaults = {field.name: field.default for field in fields(self.problem.params_type)}
        settings = self.get_params().items()
        changed = [
            f"{key}={value!r}" for key, value in settings if repr(value) != repr(defaults[key])
        ]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        is_matrix = self.get_params()["metric"] == "precomputed"
        return Tags(
            estimator_type="clusterer",
            target_tags=TargetTags(required=False),
            transformer_tags=TransformerTags(),
            input_tags=InputTags(sparse=not is_matrix, pairwise=is_matrix),
        )

    def _params(self, comm: Comm) -> Any:
        """A copy of the settings, with one whole-number seed for all ranks."""
        params = self.problem.params_type(**self.get_params())
        if params.random_state is None or hasattr(params.random_state, "bytes"):
            entropy = (params.random_state or np.random.default_rng()).bytes(4)
            params.random_state = comm.broadcast(int.from_bytes(entropy))
        return params

    def _adopt(self, result: Result) -> Self:
        self.result_ = result
        self.summary_ = result.summary
        self.cluster_centers_ = result.coordinates
        self.center_rows_ = result.solution.center_rows
        self.lower_bound_ = result.solution.lower_bound
        self.n_iter_ = result.solution.iterations
        self.objective_ = result.summary["objective"]
        self.n_features_in_ = result.summary["d"]
        if result.assignment is not None:
            self.labels_ = result.assignment.labels
            self.outlier_rows_ = result.assignment.outlier_rows
        return self

    def _require_fit(self) -> None:
        if not hasattr(self, "result_"):
            # Callers who use scikit-learn expect its error, and have already imported it.
            error = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", InputError)
            raise error(f"this {type(self).__name__} is not fitted yet; call fit first")

    def _compared(self, X: Any, sample_weight: Any = None) -> NewRows:
        self._require_fit()
        source, alone = as_source(X, sample_weight), Comm()
        return NewRows(self.problem, self.result_, source, self._params(alone), alone)
