"""What an algorithm returns, and what a run returns."""

from dataclasses import dataclass, field
from typing import Any

from mpiclust.arrays import Array


@dataclass(frozen=True)
class Solution:
    """Centers and what is known of them. The same on every rank."""

    centers: Array
    """In the input's units."""
    center_rows: Array | None = None
    lower_bound: float | None = None
    iterations: int = 0
    coreset_size: int | None = None
    facts: dict[str, Any] = field(default_factory=dict)
    """Further entries of the summary."""
    arrays: dict[str, Array] = field(default_factory=dict)
    """Further datasets of the result file."""


@dataclass(frozen=True)
class Assignment:
    """A solution measured on all rows."""

    objective: float
    sizes: Array
    outlier_rows: Array
    """Global row ids, farthest first."""
    labels: Array
    """For this rank's rows; -1 marks an outlier."""
    distances: Array
    """For this rank's rows."""
    outlier_distance: float | None = None
    """Where outliers were asked for: the largest distance of a row that is none."""


Answer = Solution | tuple[Solution, Assignment]
"""Of a method. One that already knows every row's center gives the assignment, and saves a pass."""


@dataclass(frozen=True)
class Result:
    solution: Solution
    assignment: Assignment | None
    """None where the input could be read only once."""
    summary: dict[str, Any]

    @property
    def coordinates(self) -> Array | None:
        """The centers as users see them. Those of a precomputed matrix have none."""
        is_matrix = self.summary["parameters"]["metric"] == "precomputed"
        return None if is_matrix else self.solution.centers
