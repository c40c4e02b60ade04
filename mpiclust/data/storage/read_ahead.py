"""Bringing the next bytes of a file into the page cache, on a thread that only waits for them.

`posix_fadvise` would be shorter, but Linux caps it at about 1 MB, and it fills the cache with
small pages, which made passes slower than no advice at all.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from threading import Semaphore

from mpiclust.data.storage.scratch import Descriptor

_MOST_WAITING = 64


def read_ahead(file: Descriptor, offset: int, size: int) -> None:
    """A hint: it returns at once and never fails."""
    if sys.platform == "linux" and not _is_cached(file, offset + size - 1):
        reader, free_places = _reader(os.getpid())
        if free_places.acquire(blocking=False):
            fetched = reader.submit(_fetch, file, offset, size)
            fetched.add_done_callback(lambda _: free_places.release())


def _is_cached(file: Descriptor, offset: int) -> bool:
    if not hasattr(os, "RWF_NOWAIT"):  # as in Pythons built to run on any Linux
        return False
    try:
        os.preadv(file.number, [bytearray(1)], offset, os.RWF_NOWAIT)
    except OSError:  # also where the file system cannot tell
        return False
    return True


def _fetch(file: Descriptor, offset: int, size: int) -> None:
    with Path(os.devnull).open("wb") as nowhere:  # so nothing is copied
        os.sendfile(nowhere.fileno(), file.number, offset, size)


@cache
def _reader(process_id: int) -> tuple[ThreadPoolExecutor, Semaphore]:
    """One a process, since threads do not survive a fork."""
    return ThreadPoolExecutor(1, "mpiclust-read-ahead"), Semaphore(_MOST_WAITING)
