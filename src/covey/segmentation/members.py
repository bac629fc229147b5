"""Rows by segment, in the form that profiles, names and rules all start from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from covey.arrays import Floats, Ints
from covey.features.matrix import floats, prepare
from covey.features.preparation import Preparation
from covey.kernels.pool import for_each


@dataclass(frozen=True)
class Members:
    values: pl.DataFrame  # The features in the user's units
    preparation: Preparation
    positions: Ints  # -1 is noise
    k: int
    matrix: Floats | None = None  # The prepared rows, where they are already at hand

    @cached_property
    def prepared(self) -> Floats:
        return prepare(self.values, self.preparation) if self.matrix is None else self.matrix

    @cached_property
    def _slots(self) -> Ints:
        """Positions in the form that `bincount` takes, with noise first."""
        return np.add(self.positions, 1, dtype=np.intp)

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self._slots, minlength=self.k + 1)[1:]

    @cached_property
    def rows(self) -> list[Ints]:
        """Each segment's rows, in their original order."""
        # NumPy sorts narrow integers by radix, in linear time.
        narrow = self.positions.astype(np.min_scalar_type(-self.k - 1))
        order = np.argsort(narrow, kind="stable")[len(narrow) - self.sizes.sum() :]
        return np.split(order, np.cumsum(self.sizes)[:-1])

    def means(self) -> dict[str, Floats]:
        """Each numeric feature's mean in each segment. NaN where a segment has no value."""
        slots, sizes = self._slots, self.sizes
        names = [feature.column for feature in self.preparation.numbers]

        def mean(j: int) -> Floats:
            numbers, own, counts = floats(self.values[names[j]]), slots, sizes
            if self.values[names[j]].has_nulls():
                known = ~np.isnan(numbers)
                numbers, own = numbers[known], slots[known]
                counts = np.bincount(own, minlength=self.k + 1)[1:]
            sums = np.bincount(own, numbers, self.k + 1)[1:]
            return np.divide(sums, counts, out=np.full(self.k, np.nan), where=counts > 0)

        return dict(zip(names, for_each(mean, len(names)), strict=True))

    def medians(self, numbers: Floats) -> Floats:
        return np.array([quantiles(present(numbers[rows]), 0.5)[0] for rows in self.rows])

    def by_falling_spend(self) -> Ints:
        """Customer segments by median spend, then by orders, then the most recent first."""
        recency, *others = (self.medians(floats(column)) for column in self.values)
        return np.lexsort((recency, *(-medians for medians in others)))


def present(numbers: Floats) -> Floats:
    """The values that are not missing, sorted."""
    ordered = np.sort(numbers)
    return ordered[: np.searchsorted(ordered, np.nan)]


def quantiles(ordered: Floats, *shares: float) -> list[float]:
    """Interpolated as NumPy does, without sorting again. NaN if there is no value."""
    if not len(ordered):
        return [np.nan] * len(shares)
    places = np.array(shares) * (len(ordered) - 1)
    below, above = ordered[np.floor(places).astype(int)], ordered[np.ceil(places).astype(int)]
    return (below + (above - below) * (places % 1)).tolist()


def some_of(rows: int, most: int) -> Ints:
    """Every position, or a fixed random choice of `most`."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
