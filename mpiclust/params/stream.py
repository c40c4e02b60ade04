"""The settings of one-pass runs."""

from dataclasses import dataclass, fields

from mpiclust.errors import InputError
from mpiclust.params.common import Params
from mpiclust.params.options import check_integer, option

_SIZED = ("summary_size", "coreset_factor")
_OF_LLOYD = ("init", "n_init", "max_iter", "tol", "gamma", "binary_columns")
_OF_THE_PROBLEM = ("n_clusters", "n_outliers", "cost", "stream")
SETTINGS_OF: dict[str, dict[str, tuple[str, ...]]] = {
    "kcenter": {
        "auto": (*_SIZED, "effort"),
        "stream": _SIZED,
        "stream-two-pass": (*_SIZED, "epsilon"),
        "doubling": (),
        "mccutchen-khuller": ("epsilon", "copies"),
        "sample": (*_SIZED, "epsilon"),
    },
    "kmedian": {
        "auto": _SIZED,
        "stream": (*_SIZED, "copies"),
        "guha": _SIZED,
        "sample": (*_SIZED, "epsilon"),
    },
    "kmeans": {
        "auto": (*_SIZED, *_OF_LLOYD),
        "stream": (*_SIZED, "copies", *_OF_LLOYD),
        "guha": (*_SIZED, *_OF_LLOYD),
    },
    "facility": {"auto": (), "meyerson": ()},
}
MOST_COPIES = 1000


@dataclass(eq=False, repr=False, kw_only=True)
class StreamParams(Params):
    stream: bool = option(False, "find the centers in one pass and bounded memory", parse=bool)
    summary_size: int | None = option(
        None, "points that a streaming method may keep", parse=int, metavar="N"
    )
    copies: int | None = option(
        None, "copies of a streaming method that run side by side", parse=int, metavar="M"
    )

    @property
    def streaming_methods(self) -> list[str]:
        return list(SETTINGS_OF[self.problem_name])

    @property
    def is_streaming(self) -> bool:
        return self.stream or (self.method != "auto" and self.method in self.streaming_methods)

    def check(self) -> None:
        super().check()
        for name in ("summary_size", "copies"):
            if (value := getattr(self, name)) is not None:
                check_integer(name, value, 1)
                if not self.is_streaming:
                    raise InputError(f"{name}={value} needs --stream or a streaming method")
        if (self.copies or 0) > MOST_COPIES:
            raise InputError(f"copies={self.copies} is more than the limit of {MOST_COPIES}")
        if self.is_streaming:
            self._check_method()

    def refuse_settings(self, *names: str) -> None:
        """But for those that this streaming method uses."""
        used = (*SETTINGS_OF[self.problem_name][self.method], "refine") if self.is_streaming else ()
        super().refuse_settings(*(name for name in names if name not in used))

    def _check_method(self) -> None:
        if self.method not in self.streaming_methods:
            choices = ", ".join(self.streaming_methods)
            raise InputError(
                f"method {self.method!r} cannot run in one pass; choose from {choices}"
            )
        general = {*_OF_THE_PROBLEM, *(field.name for field in fields(Params))}
        self.refuse_settings(*(field.name for field in fields(self) if field.name not in general))
        for rivals in (_SIZED, ("epsilon", "copies")):
            if all(getattr(self, name, None) for name in rivals):
                raise InputError(f"give {' or '.join(rivals)}, not both")


@dataclass(kw_only=True)
class EmitParams:
    emit_every: int | None = option(
        None, "stream, and print the centers as a JSON line every N rows", parse=int, metavar="N"
    )
