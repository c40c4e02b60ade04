"""Compiled kernels on disk.

numba's own cache is unsafe for ranks that start together (they race on one index file) and
misses edits to a helper in another file. Here each signature has a file of its own, named by a
hash of the sources that it depends on and written by rename.
"""

import hashlib
import os
import pickle
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

_IMPORT = re.compile(r"^from (mpiclust[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_PACKAGE_PARENT = Path(__file__).parents[2]
_LONGEST_WAIT_SECONDS = 120


def cache_folder() -> Path:
    user_caches = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    return Path(os.environ.get("MPICLUST_CACHE_DIR") or user_caches / "mpiclust")


class SignatureFiles(NullCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def path(self, signature: Any) -> Path:
        # A NamedTuple argument brings the overloads of its own module.
        owners = [self._function, *(getattr(type_, "instance_class", int) for type_ in signature)]
        sources = sorted(set().union(*(_sources_of(owner.__module__) for owner in owners)))
        machine = numba.core.registry.cpu_target.target_context.codegen().magic_tuple()
        key = (sys.version, numba.__version__, machine, str(signature), [*map(_read, sources)])
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:32]
        return cache_folder() / f"{self._function.__module__}.{self._function.__name__}-{digest}"

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            payload = pickle.loads(self.path(signature).read_bytes())
        except OSError, EOFError, pickle.UnpicklingError:
            return None
        rtsys.initialize(context)
        return CompileResult._rebuild(context, *payload)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # holds addresses of this process
            return
        *parts, environments = compiled._reduce()
        # Unpickling one imports its module, which can bring in scipy; without constants it is idle.
        payload = *parts, [environment for environment in environments if environment.consts]
        path = self.path(signature)
        with suppress(OSError), tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            draft.write_bytes(dumps(payload))
            draft.replace(path)


@contextmanager
def turn_to_write(path: Path) -> Iterator[None]:
    """The lock only saves work: where it cannot be had, each process compiles for itself."""
    from filelock import FileLock

    with ExitStack() as stack:
        with suppress(OSError, NotImplementedError):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            stack.enter_context(FileLock(f"{path}.lock", timeout=_LONGEST_WAIT_SECONDS))
        yield


@cache
def _read(source: Path) -> str:
    return source.read_text(encoding="utf-8")


@cache
def _sources_of(module: str) -> frozenset[Path]:
    """The file of a module, and of the modules of this package that it imports, however deep."""
    found: set[Path] = set()
    waiting = [module]
    while waiting:
        source = _PACKAGE_PARENT.joinpath(*waiting.pop().split(".")).with_suffix(".py")
        if source not in found and source.is_file():
            found.add(source)
            for parent, names in _IMPORT.findall(_read(source)):
                waiting += [parent, *(f"{parent}.{name}" for name in re.findall(r"\w+", names))]
    return frozenset(found)
