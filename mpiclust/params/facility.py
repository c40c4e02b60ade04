from dataclasses import dataclass

from mpiclust.errors import InputError
from mpiclust.params.common import RefineParams
from mpiclust.params.options import check_number, option
from mpiclust.params.stream import StreamParams

_LARGEST_COST = 1e200


@dataclass(eq=False, repr=False)
class FacilityParams(StreamParams, RefineParams):
    """Choose rows as centers so that the sum of distances, plus a cost for each, is smallest."""

    problem_name = "facility"

    cost: float = option(
        1.0,
        "what each open center costs, in units of distance times weight",
        parse=float,
        metavar="F",
        python_only_default=True,
    )

    def check(self) -> None:
        super().check()
        if self.cost is None:
            raise InputError("give the cost of opening a center with --cost")
        check_number("the cost", self.cost, positive=True)
        if self.cost > _LARGEST_COST:
            raise InputError(f"the cost {self.cost:g} is beyond the limit of {_LARGEST_COST:g}")
