"""Running compiled kernels, which release the GIL, on several threads."""

import os
import threading
from collections.abc import Callable, Sequence
from functools import cache, partial
from queue import SimpleQueue
from typing import Any


def thread_map[Item, Answer](
    work: Callable[[Item], Answer], items: Sequence[Item], threads: int
) -> list[Answer]:
    """`work` of each item, in order. Of several failures, the earliest item's is raised."""
    if min(threads, len(items)) <= 1:
        return [work(item) for item in items]
    answers: list[Any] = [None] * len(items)
    failures: dict[int, BaseException] = {}
    unclaimed = iter(range(len(items)))

    def claim_and_work() -> None:
        for position in unclaimed:
            try:
                answers[position] = work(items[position])
            except BaseException as failure:
                failures[position] = failure
            if failures:
                return

    def help_unless_late(turn: threading.Lock) -> None:
        if turn.acquire(blocking=False):
            claim_and_work()
            turn.release()

    # Futures would do, but they cost more than a pass over a small input.
    turns = [threading.Lock() for _ in range(min(threads, len(items)) - 1)]
    for turn in turns:
        _inbox(threads - 1, os.getpid()).put(partial(help_unless_late, turn))
    claim_and_work()
    for turn in turns:
        turn.acquire()
    if failures:
        raise failures[min(failures)]
    return answers


def even_spans(total: int, count: int) -> list[slice]:
    return [slice(total * part // count, total * (part + 1) // count) for part in range(count)]


@cache
def _inbox(size: int, process_id: int) -> SimpleQueue[Callable[[], None]]:
    """That of `size` helpers. Each process has its own, since threads do not survive a fork."""
    inbox: SimpleQueue[Callable[[], None]] = SimpleQueue()

    def serve() -> None:
        while True:
            inbox.get()()

    for number in range(size):
        threading.Thread(target=serve, name=f"mpiclust_{number}", daemon=True).start()
    return inbox


def usable_cores() -> frozenset[int]:
    if hasattr(os, "sched_getaffinity"):
        return frozenset(os.sched_getaffinity(0))
    return frozenset(range(os.cpu_count() or 1))
