"""Rows by segment, in the form that profiles, names and rules all start from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from covey.arrays import Floats, Ints, draw_at_most
from covey.features.matrix import floats, prepare
from covey.features.preparation import Preparation
from covey.kernels.pool import for_each, for_ranges
from covey.kernels.totals import add_by_label

_COUNTED = 2**16  # Rows that fit the cache
_PADDING = 16  # Keeps the sums of two threads out of one cache line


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
    def sizes(self) -> Ints:
        return self._count(self.positions)

    def _count(self, positions: Ints) -> Ints:
        def count(start: int, stop: int) -> Ints:
            shifted = np.add(positions[start:stop], 1, dtype=np.intp)
            return np.bincount(shifted, minlength=self.k + 1)[1:]

        return sum(for_ranges(count, len(positions), _COUNTED), np.zeros(self.k, np.intp))

    @cached_property
    def rows(self) -> list[Ints]:
        """Each segment's rows, in their original order."""
        # NumPy sorts narrow integers by radix, in linear time.
        narrow = self.positions.astype(np.min_scalar_type(-self.k - 1))
        order = np.argsort(narrow, kind="stable")[len(narrow) - self.sizes.sum() :]
        return np.split(order, np.cumsum(self.sizes)[:-1])

    def means(self) -> dict[str, Floats]:
        """Each numeric feature's mean in each segment. NaN where a segment has no value."""
        columns = [self.values[feature.column] for feature in self.preparation.numbers]
        sizes = self.sizes

        def mean(j: int) -> Floats:
            numbers, counts = floats(columns[j]), sizes
            if columns[j].has_nulls():
                counts = self._count(self.positions[~np.isnan(numbers)])
            sums = np.zeros(self.k + 1 + _PADDING)
            add_by_label(numbers, self.positions, sums)
            return np.divide(
                sums[1 : self.k + 1], counts, out=np.full(self.k, np.nan), where=counts > 0
            )

        return dict(zip((c.name for c in columns), for_each(mean, len(columns)), strict=True))

    def medians(self, numbers: Floats) -> Floats:
        return np.array([quantiles(numbers[rows], 0.5)[0] for rows in self.rows])

    def by_falling_spend(self) -> Ints:
        """Customer segments by median spend, then by orders, then the most recent first."""
        recency, *others = (self.medians(floats(column)) for column in self.values)
        return np.lexsort((recency, *(-medians for medians in others)))


def present(numbers: Floats) -> Floats:
    """The values that are not missing, sorted."""
    ordered = np.sort(numbers)
    return ordered[: np.searchsorted(ordered, np.nan)]


def quantiles(numbers: Floats, *shares: float) -> list[float]:
    """Of the values that are not missing, or NaN. Polars finds them without sorting."""
    found = pl.Series(numbers, nan_to_null=True).quantile(list(shares), "linear")
    return [np.nan if value is None else value for value in found]


def some_of(rows: int, most: int) -> Ints:
    """Every position, or a fixed random choice of `most`."""
    return np.sort(draw_at_most(most, rows, np.random.default_rng(0)))
