"""What the user may ask of a grouping, checked once."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from covey.errors import OptionError

METHODS = ("auto", "kmeans", "density", "mixture", "dbscan", "hierarchical")
LINKAGES = ("ward", "single", "complete", "average")
MOST_SEGMENTS = 200

_METHOD_OF = {"linkage": "hierarchical", "eps": "dbscan", "min_samples": "dbscan"}


@dataclass(frozen=True)
class GroupingOptions:
    """None leaves a choice to Covey."""

    method: str = "auto"
    k: int | None = None
    k_range: tuple[int, int] | None = None  # Both ends included
    linkage: str | None = None
    eps: float | None = None
    min_samples: int | None = None
    customers: bool = False  # The rows are the customers of a log
    seed: int = 0

    def __post_init__(self) -> None:
        _check_name("--method", self.method, METHODS)
        if self.linkage is not None:
            _check_name("--linkage", self.linkage, LINKAGES)
        _check_whole("--seed", self.seed, 0, 2**32 - 1)
        if self.k is not None:
            _check_whole("--k", self.k, 1)
        if self.k_range is not None:
            _check_range(self.k_range)
        if self.min_samples is not None:
            _check_whole("--min-samples", self.min_samples, 1)
        if self.eps is not None and not (isinstance(self.eps, Real) and 0 < self.eps < math.inf):
            raise OptionError(f"--eps is a distance, so it must be above 0; got {self.eps!r}.")
        self._check_conflicts()

    def _check_conflicts(self) -> None:
        for name, method in _METHOD_OF.items():
            if getattr(self, name) is not None and self.method != method:
                option = "--" + name.replace("_", "-")
                raise OptionError(
                    f"{option} has no effect on --method {self.method}. "
                    f"Use --method {method}, or leave {option} out."
                )
        if self.method == "dbscan" and (self.k is not None or self.k_range is not None):
            raise OptionError(
                "DBSCAN finds its own number of groups, so it takes neither --k nor --k-range. "
                "Steer it with --eps, or use another --method."
            )

    def allows(self, k: int) -> bool:
        """Whether the user left this number of segments open."""
        low, high = self.k_range or (k, k)
        return k == self.k if self.k else low <= k <= high

    def smallest_segment(self, rows: int) -> int:
        """The fewest rows that make a segment: 1% of a log's customers, 0.5% of a table."""
        return -(-rows // (100 if self.customers else 200))


def _check_name(option: str, name: object, names: tuple[str, ...]) -> None:
    if name not in names:
        raise OptionError(f"There is no {option} {name!r}. Choose from {', '.join(names)}.")


def _check_whole(option: str, value: object, least: int, most: float = math.inf) -> None:
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        span = f"from {least} to {most}" if most < math.inf else f"of {least} or more"
        raise OptionError(f"{option} must be a whole number {span}; got {value!r}.")


def _check_range(ends: tuple[int, int]) -> None:
    if not isinstance(ends, tuple) or len(ends) != 2:
        raise OptionError(f"--k-range needs its two ends, as in 2-10; got {ends!r}.")
    _check_whole("The start of --k-range", ends[0], 2, MOST_SEGMENTS)
    _check_whole("The end of --k-range", ends[1], ends[0], MOST_SEGMENTS)
