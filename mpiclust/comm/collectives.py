"""The operations that algorithms use, built on sending one value from rank to rank."""

import operator
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NoReturn

import numpy as np

from mpiclust.clock import Clock
from mpiclust.comm.journal import Entry, Journal, Stage
from mpiclust.threads import thread_map

GiveUp = Callable[[BaseException], NoReturn]


class Comm:
    """A world of one rank, which needs no MPI. Subclasses add `send` and `receive`.

    Every rank must make the same calls in the same order.
    """

    def __init__(self, rank: int = 0, size: int = 1) -> None:
        self.rank, self.size = rank, size
        self.clock = Clock()
        self.bytes_sent = 0
        self.first_size = size
        """The number of ranks that began the run, which a checkpoint remembers."""
        self.journal: Journal | None = None
        """Set on all ranks while a run keeps a checkpoint. Only the root's is written."""

    @property
    def is_root(self) -> bool:
        return self.rank == 0

    def send(self, value: Any, to: int) -> None:
        """Returns at once, or when rank `to` has the value."""
        raise NotImplementedError("a single rank has nobody to send to")

    def receive(self, sender: int) -> Any:
        raise NotImplementedError("a single rank has nobody to hear from")

    def failing_together(self, give_up: GiveUp | None = None) -> AbstractContextManager[None]:
        """If the body raises on any rank, it raises that error on all of them.

        If some rank is too busy to notice, one of the failed ranks calls `give_up`.
        """
        return nullcontext()

    def abort(self, status: int) -> NoReturn:
        """Ends all ranks at once, from any thread, and cleans up nothing."""
        os._exit(status)

    def stage(self, name: str, rng: np.random.Generator | None = None) -> Stage:
        """Begins a loop that a checkpoint can resume. `rng` is saved and restored with it."""
        if self.journal is None:
            return Stage(None, 0, Entry(name), rng)
        if not self.is_root:
            return Stage(None, 0, self.broadcast(None), rng)
        place, entry = self.journal.begin(name)
        return Stage(self.journal, place, self.broadcast(entry), rng)

    def alone(self, part: str) -> Comm:
        """A world of this rank only, whose stages any rank can resume under the same name.

        So within a run, the name and the order of its stages must determine the work.
        """
        single = Comm()
        single.journal = self.journal and self.journal.store.part(part)
        return single

    def reduce[Value](self, value: Value, merge: Callable[[Value, Value], Value]) -> Value:
        """Merges in rank order, up a binomial tree. Only the root's answer is complete."""
        for step in self._child_steps():
            value = merge(value, self.receive(self.rank + step))
        if not self.is_root:
            self.send(value, self._parent())
        return value

    def broadcast[Value](self, value: Value | None) -> Value:
        """The root's value."""
        shared: Any = value if self.is_root else self.receive(self._parent())
        for step in reversed(self._child_steps()):
            self.send(shared, self.rank + step)
        return shared

    def allreduce[Value](self, value: Value, merge: Callable[[Value, Value], Value]) -> Value:
        return self.broadcast(self.reduce(value, merge))

    def sum[Value](self, value: Value) -> Value:
        return self.allreduce(value, operator.add)

    def gather[Value](self, value: Value) -> list[Value]:
        """Each rank's value, in rank order. Only the root's list is complete."""
        return self.reduce([value], operator.add)

    def allgather[Value](self, value: Value) -> list[Value]:
        return self.broadcast(self.gather(value))

    def on_root[Value](self, master_step: Callable[[], Value]) -> Value:
        """Runs the step on the root, while the others sleep, and gives all ranks its answer."""
        with self.clock.phase("master"):
            answer = master_step() if self.is_root else None
        return self.broadcast(answer)

    def share_out[Value](
        self, master_step: Callable[[int], Value], count: int, threads: int
    ) -> list[Value]:
        """Deals steps 0 to `count` - 1 among ranks and threads, and gives all ranks the answers."""
        own = range(self.rank, count, self.size)
        with self.clock.phase("master"):
            answers = dict(zip(own, thread_map(master_step, own, threads), strict=True))
        answers = self.allreduce(answers, operator.or_)
        return [answers[number] for number in range(count)]

    def exchange[Value](self, outgoing: Sequence[Value]) -> list[Value]:
        """Sends outgoing[r] to rank r, and returns what each rank sent to this one."""
        incoming = list(outgoing)
        for round_ in range(self.size):
            partner = (round_ - self.rank) % self.size
            if self.rank < partner:
                self.send(outgoing[partner], partner)
                incoming[partner] = self.receive(partner)
            elif self.rank > partner:
                incoming[partner] = self.receive(partner)
                self.send(outgoing[partner], partner)
        return incoming

    def stream_to_root[Value](self, pieces: Iterable[Value]) -> Iterator[Value]:
        """On the root, yields every rank's pieces in order, holding one at a time.

        Elsewhere it yields nothing, but must be run to its end.
        """
        if self.is_root:
            yield from pieces
            for sender in range(1, self.size):
                self.send("your turn", sender)
                while (piece := self.receive(sender)) is not None:
                    yield piece
        else:
            self.receive(0)
            for piece in pieces:
                self.send(piece, 0)
            self.send(None, 0)

    def _parent(self) -> int:
        return self.rank & (self.rank - 1)

    def _child_steps(self) -> list[int]:
        reach = min(self.rank & -self.rank or self.size, self.size - self.rank)
        return [1 << level for level in range((reach - 1).bit_length())]
