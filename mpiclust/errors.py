"""The errors that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike


class ExpectedError(Exception):
    """Ends a command with one message and no traceback."""

    exit_status = 1


class InputError(ExpectedError, ValueError):
    """Bad data or settings. The message names the cause and quotes the value."""

    exit_status = 2


@contextmanager
def read_errors(path: str | PathLike[str]) -> Iterator[None]:
    """Gives the system's reason why an input cannot be opened."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {str(error.strerror).lower()}") from error
