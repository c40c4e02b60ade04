"""What a run would need to go on after a stop. `data.outputs.checkpoint` puts it on disk."""

from collections.abc import Callable
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any, NamedTuple, Protocol

import numpy as np

from mpiclust import interrupts


class Entry(NamedTuple):
    name: str
    state: dict[str, Any] | None = None
    random_state: Any = None


class Store(Protocol):
    def part(self, name: str) -> Journal:
        """The journal of a piece of work that one rank does alone."""

    def save(self) -> None:
        """Writes what has changed in this rank's journals. Any thread may call it."""


@dataclass
class Journal:
    """The latest state of each stage, in the order in which the stages began."""

    entries: list[Entry]
    store: Store
    is_saved: bool = field(default=True, init=False)
    _begun: int = field(default=0, init=False)

    def begin(self, name: str) -> tuple[int, Entry]:
        place = self._begun
        if place == len(self.entries) or self.entries[place].name != name:
            self.entries = [*self.entries[:place], Entry(name)]
        self._begun += 1
        return place, self.entries[place]

    def record(self, place: int, entry: Entry) -> None:
        """Stages that began after this one were steps of it, and its state now covers them."""
        # A resumed run may repeat its last offer, and must not lose what came after it.
        if self._begun == place + 1 < len(self.entries) and _same(entry, self.entries[place]):
            return
        self.entries, self._begun, self.is_saved = [*self.entries[:place], entry], place + 1, False


class Stage:
    """A loop that can resume. `Comm.stage` makes one.

    stage = comm.stage("lloyd", rng)
    state = stage.saved or {"centers": seeds(), "done": 0}
    while ...:
        ...
        stage.offer(centers=centers, done=done)
    """

    def __init__(
        self, journal: Journal | None, place: int, entry: Entry, rng: np.random.Generator | None
    ) -> None:
        self._journal, self._place, self._name, self._rng = journal, place, entry.name, rng
        self.saved = entry.state and _copied(entry.state)
        """What an earlier run last offered, or None."""
        self._next_offer = 0.0
        if rng is not None and entry.random_state is not None:
            rng.bit_generator.state = entry.random_state

    def offer(self, **state: Any) -> None:
        """Call it at the end of a step, with arrays and numbers. It sends no message.

        The root's values count, so they must not depend on how rows are shared among ranks.
        """
        if self._journal is not None:
            random_state = None if self._rng is None else self._rng.bit_generator.state
            self._journal.record(self._place, Entry(self._name, _copied(state), random_state))
        interrupts.allow()

    def offer_now_and_then(self, state_of: Callable[[], dict[str, Any]]) -> None:
        """For a large state and short steps: offers only so often that it costs 2% of the time."""
        if self._journal is not None and (began := perf_counter()) >= self._next_offer:
            self.offer(**state_of())
            self._next_offer = began + 50 * (perf_counter() - began)


def _same(one: Entry, other: Entry) -> bool:
    ours, theirs = one.state or {}, other.state or {}
    return (ours.keys(), one.random_state) == (theirs.keys(), other.random_state) and all(
        np.array_equal(ours[name], theirs[name]) for name in ours
    )


def _copied(state: dict[str, Any]) -> dict[str, Any]:
    """Loops change their arrays in place. Numbers come back as Python's own."""
    arrays = {name: np.array(value) for name, value in state.items() if value is not None}
    return state | {name: array if array.ndim else array.item() for name, array in arrays.items()}
