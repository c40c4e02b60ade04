"""k-center by doubling (Charikar, Chekuri, Feder and Motwani 1997), and by staggered copies of it
(McCutchen and Khuller 2008).

m copies that grow by m + 1 have ratio 2 (m + 1)^(1 + 1/m) / m. One copy is plain doubling: 8.
"""

from mpiclust.result import Solution
from mpiclust.streaming.members import Members
from mpiclust.streaming.net import Net
from mpiclust.streaming.summary import Goal, Summary, chosen
from mpiclust.threads import thread_map

_WORTH_THREADS = 2048
"""In rows."""


class Doubling(Summary):
    state = (*Summary.state, "nets")

    def __init__(self, goal: Goal, copies: int = 1) -> None:
        super().__init__(goal)
        growth = copies + 1
        self.nets = [Net(goal, goal.k, growth ** (i / copies), growth) for i in range(1, growth)]

    @staticmethod
    def ratio(copies: int) -> float:
        return 2 * (copies + 1) ** (1 + 1 / copies) / copies

    def absorb(self, rows: Members) -> None:
        threads = self.goal.threads if len(rows) >= _WORTH_THREADS else 1
        thread_map(lambda net: net.absorb(rows), self.nets, threads)

    def kept(self) -> Members:
        return min(self.nets, key=lambda net: net.spacing).members

    def finish(self, z: float) -> Solution:
        crowding = max(net.crowding for net in self.nets)
        return chosen(self.kept(), lower_bound=None if z else crowding / 2)
