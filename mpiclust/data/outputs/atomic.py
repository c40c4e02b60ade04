"""Writing a file so that it is either whole or absent."""

import io
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import h5py

from mpiclust import interrupts
from mpiclust.errors import ExpectedError, InputError

_drafts: set[Path] = set()


def check_output(path: str | Path, inputs: Iterable[str | Path] = ()) -> None:
    """Refuses, before any work is done, a path that could not or should not be written."""
    try:
        target = Path(path).resolve()
        with suppress(FileNotFoundError):
            target.stat()  # `exists` would hide a name that is too long
        exists = target.exists()
        if str(path).endswith(os.sep) or (exists and not target.is_file()):
            raise InputError(f"the output {path} is not a file")
        if exists and any(Path(read).exists() and target.samefile(read) for read in inputs):
            raise InputError(f"the output {path} is also an input; choose another name")
        # A rename would get past the protection.
        if exists and not os.access(target, os.W_OK):
            raise InputError(f"the output {path} is read-only")
        draft = _draft_beside(target)
        draft.touch()
        draft.unlink()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yields a name to write to. It replaces `path` if the body succeeds."""
    target = Path(path).resolve()
    draft = _draft_beside(target)
    _drafts.add(draft)
    try:
        with write_errors(path):
            yield draft
            with draft.open("rb") as written:
                os.fsync(written.fileno())
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
        _drafts.discard(draft)


def discard_drafts() -> None:
    """For a process that is about to end without unwinding."""
    for draft in list(_drafts):
        draft.unlink(missing_ok=True)


@contextmanager
def new_hdf5(path: str | Path) -> Iterator[h5py.File]:
    with replacing(path) as draft, _PatientFile(draft, "w+") as raw:
        try:
            with h5py.File(raw, "w") as file, interrupts.checking(raw.raise_failure):
                yield file
        finally:
            raw.raise_failure()


class _PatientFile(io.FileIO):
    """Keeps a full disk from HDF5, which would lose the error in a destructor, or crash later."""

    _failure: OSError | None = None

    def write(self, data: Any) -> int:
        unwritten = whole = memoryview(data).cast("B")
        try:
            while unwritten and not self._failure:
                unwritten = unwritten[super().write(unwritten) :]
        except OSError as failure:
            self._failure = failure
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as failure:
            self._failure = failure
            return 0

    def raise_failure(self) -> None:
        if self._failure:
            raise self._failure


@contextmanager
def write_errors(path: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise ExpectedError(f"cannot write {path}: {reason}") from error


def _draft_beside(target: Path) -> Path:
    return target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.partial")
