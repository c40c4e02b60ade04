"""Any number of ranks on one core, to project the time of a cluster.

Ranks are threads that take turns, so each is timed alone. A rank's clock advances by its own CPU
time and by the modelled time of its messages. Answers and bytes are those of real ranks.
"""

import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from time import thread_time
from typing import Any, NamedTuple

from mpiclust.clock import Clock
from mpiclust.comm.collectives import Comm
from mpiclust.comm.packing import packed, unpacked
from mpiclust.experiments.plan import Network


class _Message(NamedTuple):
    parts: list[bytearray]
    first_byte_arrives: float
    seconds_on_a_link: float


class _PeerFailedError(Exception):
    pass


class _World:
    def __init__(self, size: int, network: Network) -> None:
        self.size, self.network = size, network
        self.turn = threading.Lock()
        self.mailboxes: dict[tuple[int, int], SimpleQueue[_Message | None]]
        self.mailboxes = defaultdict(SimpleQueue)
        self.failure: BaseException | None = None

    def fail(self, error: BaseException) -> None:
        if self.failure is None:
            self.failure = error
            for mailbox in self.mailboxes.values():
                mailbox.put(None)


class SimulatedComm(Comm):
    """A rank's link carries one message at a time, and the switch is never full."""

    def __init__(self, rank: int, world: _World) -> None:
        super().__init__(rank, world.size)
        self._world, self._ahead = world, -thread_time()
        self.clock = Clock(self._now)

    def send(self, value: Any, to: int) -> None:
        network = self._world.network
        with self.clock.phase("communication"):
            buffers = packed(value)
            size = sum(buffer.nbytes for buffer in buffers)
            self.bytes_sent += size
            message = _Message(
                [bytearray(buffer) for buffer in buffers[1:]],
                self._now() + network.latency_microseconds / 1e6,
                8 * size / (network.gigabits * 1e9),
            )
            self._world.mailboxes[self.rank, to].put(message)
            self._ahead += message.seconds_on_a_link

    def receive(self, sender: int) -> Any:
        world = self._world
        with self.clock.phase("communication"):
            mailbox, ready = world.mailboxes[sender, self.rank], self._now()
            if world.failure is not None:
                raise _PeerFailedError
            if must_wait := mailbox.empty():
                world.turn.release()
            message = mailbox.get()
            if must_wait:
                world.turn.acquire()
            if message is None:
                raise _PeerFailedError
            whole = max(ready, message.first_byte_arrives) + message.seconds_on_a_link
            self._ahead = whole - thread_time()
            return unpacked(message.parts)

    def _now(self) -> float:
        return thread_time() + self._ahead


def simulate[Answer](size: int, network: Network, work: Callable[[Comm], Answer]) -> Answer:
    """The root's answer. `work` must keep to one thread, since no other is timed."""
    world = _World(size, network)

    def run(rank: int) -> Answer | None:
        with world.turn:
            try:
                return work(SimulatedComm(rank, world))
            except BaseException as error:
                world.fail(error)
                return None

    with ThreadPoolExecutor(size) as pool:
        answers: list[Any] = list(pool.map(run, range(size)))
    if world.failure is not None:
        raise world.failure
    return answers[0]
