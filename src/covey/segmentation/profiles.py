"""Rows by segment, and what each segment looks like in the user's units."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from covey.arrays import Floats, Ints, draw_at_most
from covey.features.matrix import ArrayArithmetic, count_holders, floats, prepare
from covey.features.preparation import CategoryFeature, Feature, NumberFeature, Preparation
from covey.features.privacy import FEWEST_MEMBERS, shareable_total
from covey.kernels.centres import add_by_label
from covey.kernels.pool import for_each, for_ranges

_TYPICAL = 3
_SEARCHED = 5_000  # Members among whom the typical ones are sought
_COUNTED = 2**16  # Rows that fit the cache
_PADDING = 16  # Keeps the sums of two threads out of one cache line


@dataclass(frozen=True)
class NumberProfile:
    """One numeric feature in one group of rows. NaN where the group has no value for it."""

    column: str
    mean: float
    median: float
    spread: float  # The standard deviation
    lower_quartile: float
    upper_quartile: float
    contrast: float  # Standard deviations from the overall mean, after roots and caps; 0 overall
    known: float  # The share of the group that has a value


@dataclass(frozen=True)
class LevelShare:
    level: str
    share: float  # Of this group
    overall: float  # Of all rows


@dataclass(frozen=True)
class CategoryProfile:
    column: str
    levels: tuple[LevelShare, ...]  # The model's levels, the commonest in this group first


@dataclass(frozen=True)
class Profile:
    """A segment, or all rows together. Features are in the model's order."""

    size: int
    share: float  # Of all rows, noise included
    numbers: tuple[NumberProfile, ...]
    categories: tuple[CategoryProfile, ...]
    revenue: float | None = None  # Only where the rows have a spend, and are not too few
    revenue_share: float | None = None

    def with_revenue(self, spend: pl.Series | None, rows: Ints | None = None) -> Self:
        """Return the profile with the revenue of these rows, or of all, where they have a spend."""
        if spend is None:
            return self
        total = round(float(floats(spend).sum()), 4)
        own = total if rows is None else shareable_total(floats(spend)[rows], 4)
        share = own / total if own is not None and total > 0 else None
        return replace(self, revenue=own, revenue_share=share)

    def shareable(self) -> Self:
        """Return the profile without the figures that stand for only a few rows."""
        numbers = tuple(
            own if round(own.known * self.size) >= FEWEST_MEMBERS else _unknown(own.column)
            for own in self.numbers
        )
        if self.size >= FEWEST_MEMBERS:
            return replace(self, numbers=numbers)
        categories = tuple(map(_without_shares, self.categories))
        return replace(self, numbers=numbers, categories=categories)

    def number(self, column: str) -> NumberProfile | None:
        """Return the figures for a numeric feature, or None if it is no feature."""
        return next((own for own in self.numbers if own.column == column), None)


def _unknown(column: str) -> NumberProfile:
    return NumberProfile(column, *(math.nan,) * 6, 0.0)


def _without_shares(category: CategoryProfile) -> CategoryProfile:
    levels = sorted(category.levels, key=lambda level: level.level)
    return replace(category, levels=tuple(replace(level, share=0.0) for level in levels))


@dataclass(frozen=True)
class Members:
    """The features of all rows, and the segment that each row is in."""

    values: pl.DataFrame  # The features in the user's units
    preparation: Preparation
    positions: Ints  # The index of each row's segment, from 0 to k - 1; -1 is noise
    k: int

    @cached_property
    def prepared(self) -> Floats:
        """The matrix that is clustered."""
        return prepare(self.values, self.preparation)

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

    @property
    def overall(self) -> Profile:
        return self._overall_and_profiles[0]

    @property
    def profiles(self) -> list[Profile]:
        """Each segment's profile, by position."""
        return self._overall_and_profiles[1:]

    @cached_property
    def _overall_and_profiles(self) -> list[Profile]:
        return _profile_groups(self)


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


def _profile_groups(members: Members) -> list[Profile]:
    """Return the profile of all rows together, then of each segment."""
    groups: list[Ints | slice] = [slice(None), *members.rows]
    sizes = [members.values.height, *members.sizes.tolist()]
    values, preparation = members.values, members.preparation
    numbers = for_each(
        lambda j: _number_profiles(values.to_series(j), preparation.numbers[j], groups),
        len(preparation.numbers),
    )
    categories = [_category_profiles(values[f.column], f, groups) for f in preparation.categories]
    return [
        Profile(
            size,
            size / sizes[0],
            tuple(column[i] for column in numbers),
            tuple(column[i] for column in categories),
        )
        for i, size in enumerate(sizes)
    ]


def _number_profiles(
    column: pl.Series, feature: NumberFeature, groups: list[Ints | slice]
) -> list[NumberProfile]:
    """The first group is all rows. Missing values count nowhere."""
    numbers, profiles = floats(column), list[NumberProfile]()
    centre, deviation = 0.0, 1.0
    for rows in groups:
        own = numbers[rows]
        known = own[~np.isnan(own)] if column.has_nulls() else own
        if not len(known):
            profiles.append(_unknown(column.name))
            continue
        scaled = feature.coordinate(known, ArrayArithmetic())
        if not profiles:
            centre, deviation = scaled.mean(), scaled.std() or 1.0
        lower, median, upper = quantiles(known, 0.25, 0.5, 0.75)
        figures = float(known.mean()), median, float(known.std()), lower, upper
        contrast = float((scaled.mean() - centre) / deviation)
        profiles.append(NumberProfile(column.name, *figures, contrast, len(known) / len(own)))
    return profiles


def _category_profiles(
    column: pl.Series, feature: CategoryFeature, groups: list[Ints | slice]
) -> list[CategoryProfile]:
    parts = (column[rows] for rows in groups)
    shares = [(count_holders(part, feature)[:-1] / max(len(part), 1)).tolist() for part in parts]
    profiles = []
    for own in shares:
        levels = map(LevelShare, map(str, feature.levels), own, shares[0])
        ranked = sorted(levels, key=lambda level: -level.share)
        profiles.append(CategoryProfile(column.name, tuple(ranked)))
    return profiles


def typical_members(members: Members, position: int) -> tuple[dict[str, float | str | None], ...]:
    """Return a few made-up members, each the average of several alike near the segment's middle."""
    rows = members.rows[position]
    if len(rows) < FEWEST_MEMBERS:
        return ()
    values = members.values[rows[some_of(len(rows), _SEARCHED)]]
    X = prepare(values, members.preparation)
    distances = np.square(X - np.median(X, axis=0)).sum(axis=1)
    # An imputed value lies in the middle by our doing, so complete rows come first.
    gaps = values.select(pl.sum_horizontal(pl.all().is_null())).to_series().to_numpy()
    free, typical = np.lexsort((distances, gaps)), list[dict[str, float | str | None]]()
    while len(free) >= FEWEST_MEMBERS and len(typical) < _TYPICAL:
        alike = np.argsort(np.square(X[free] - X[free[0]]).sum(axis=1), kind="stable")
        group = values[free[alike[:FEWEST_MEMBERS]]]
        typical.append(
            {f.column: _average(group[f.column], f) for f in members.preparation.features}
        )
        free = np.delete(free, alike[:FEWEST_MEMBERS])
    return tuple(typical)


def _average(column: pl.Series, feature: Feature) -> float | str | None:
    """Return the commonest of the model's levels, or the mean if no value is missing."""
    if isinstance(feature, CategoryFeature):
        counts = count_holders(column, feature)[:-1]
        return str(feature.levels[counts.argmax()]) if counts.any() else None
    return None if column.has_nulls() else float(floats(column).mean())
