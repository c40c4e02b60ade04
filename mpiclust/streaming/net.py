"""Members that lie apart and have every row near one of them, at a scale that only grows."""

import numpy as np

from mpiclust.kernels.streaming.absorbing import Rule
from mpiclust.streaming.leaders import Leaders
from mpiclust.streaming.members import Members
from mpiclust.streaming.state import Stateful
from mpiclust.streaming.summary import Goal


class Net(Stateful):
    """At most `capacity` members, more than `spacing` apart.

    A row joins a member within `slack` spacings. The spacing is 0 until the first overflow, then
    `start` times the least gap, and from there on it grows by factors of `growth`. With `slack` 1,
    no row is farther from its member than growth / (growth - 1) spacings.
    """

    state = ("leaders", "spacing", "crowding")

    def __init__(
        self, goal: Goal, capacity: int, start: float = 2, growth: float = 2, slack: float = 1
    ) -> None:
        self.leaders = Leaders(goal, capacity)
        self.start, self.growth, self.slack = start, growth, slack
        self.spacing = 0.0
        self.crowding = 0.0
        """Some `capacity` + 1 rows lie at least this far apart."""

    @property
    def members(self) -> Members:
        return self.leaders.members

    def absorb(self, rows: Members) -> None:
        # The members of another net come with a spread, which only their nearest keeps small.
        in_tiers = self._suits_tiers() and not rows.spreads.any()
        while len(rows):
            rows = rows[self.leaders.absorb(rows, Rule(self.slack * self.spacing), in_tiers) :]
            while self.leaders.overflows:
                self.crowding = max(self.crowding, float(self.leaders.gaps.min()))
                self.spacing = self._wider_spacing()
                crowd, self.leaders = self._by_precedence(), self.leaders.emptied()
                self.leaders.absorb(crowd, Rule(self.spacing))

    def _suits_tiers(self) -> bool:
        return False

    def _by_precedence(self) -> Members:
        """Of two members that merge, the earlier stays."""
        return self.members

    def _wider_spacing(self) -> float:
        spacing = self.spacing * self.growth or self.crowding * self.start
        while spacing < self.crowding:  # would merge nothing
            spacing *= self.growth
        return spacing


class FullNet(Net):
    """Widens its spacing by just enough to free some room.

    Doubling it can leave a single member where rows have many columns.
    """

    _LEAST_GROWTH = 1.02

    def _suits_tiers(self) -> bool:
        """Narrow rows often come in spatial order, and are then near the latest members."""
        return self.leaders.goal.n_columns > 3

    def _by_precedence(self) -> Members:
        """The widest first, so that many small steps do not pile up on one chain of merges."""
        return self.members[np.argsort(-self.members.spreads, kind="stable")]

    def _wider_spacing(self) -> float:
        return max(self.spacing * self._LEAST_GROWTH, float(np.median(self.leaders.gaps)))
