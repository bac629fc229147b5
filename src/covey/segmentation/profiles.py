"""What each segment looks like, in the user's units."""

import math

import numpy as np
import polars as pl

from covey.arrays import Ints
from covey.features.matrix import ArrayArithmetic, floats, level_positions, prepare
from covey.features.preparation import CategoryFeature, NumberFeature
from covey.kernels.pool import for_each
from covey.segmentation.findings import CategoryProfile, LevelShare, NumberProfile, Profile
from covey.segmentation.members import Members, quantiles, some_of

_TYPICAL = 3
_SEARCHED = 5_000  # Members among whom the typical ones are sought


def profile_segments(
    members: Members, *, spend: pl.Series | None = None
) -> tuple[Profile, list[Profile]]:
    """All rows together, then each segment."""
    groups: list[Ints | slice] = [slice(None), *members.rows]
    sizes = [members.values.height, *members.sizes.tolist()]
    values, preparation = members.values, members.preparation
    numbers = for_each(
        lambda j: _number_profiles(values.to_series(j), preparation.numbers[j], groups),
        len(preparation.numbers),
    )
    categories = [_category_profiles(values[f.column], f, groups) for f in preparation.categories]
    revenues = [(None, None)] * len(groups) if spend is None else _revenues(spend, groups)
    overall, *segments = (
        Profile(
            size,
            size / sizes[0],
            *revenues[i],
            tuple(column[i] for column in numbers),
            tuple(column[i] for column in categories),
        )
        for i, size in enumerate(sizes)
    )
    return overall, segments


def _revenues(
    spend: pl.Series, groups: list[Ints | slice]
) -> list[tuple[float | None, float | None]]:
    amounts = floats(spend)
    totals = [round(float(amounts[rows].sum()), 4) for rows in groups]
    return [(total, total / totals[0] if totals[0] > 0 else None) for total in totals]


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
            profiles.append(NumberProfile(column.name, *(math.nan,) * 6, 0.0))
            continue
        tamed = feature.coordinate(known, ArrayArithmetic())
        if not profiles:
            centre, deviation = tamed.mean(), tamed.std() or 1.0
        lower, median, upper = quantiles(known, 0.25, 0.5, 0.75)
        figures = float(known.mean()), median, float(known.std()), lower, upper
        contrast = float((tamed.mean() - centre) / deviation)
        profiles.append(NumberProfile(column.name, *figures, contrast, len(known) / len(own)))
    return profiles


def _category_profiles(
    column: pl.Series, feature: CategoryFeature, groups: list[Ints | slice]
) -> list[CategoryProfile]:
    positions = level_positions(column, feature)
    counts = [np.bincount(positions[rows], minlength=feature.width + 1) for rows in groups]
    shares = [(count[:-1] / max(count.sum(), 1)).tolist() for count in counts]
    profiles = []
    for own in shares:
        levels = map(LevelShare, map(str, feature.levels), own, shares[0])
        ranked = sorted(levels, key=lambda level: -level.share)
        profiles.append(CategoryProfile(column.name, tuple(ranked)))
    return profiles


def typical_members(members: Members, position: int) -> tuple[dict[str, float | str | None], ...]:
    """The features of the few members nearest the segment's middle, all different."""
    rows = members.rows[position]
    if not len(rows):
        return ()
    rows = rows[some_of(len(rows), _SEARCHED)]
    X = prepare(members.values[rows], members.preparation)
    distances = np.square(X - np.median(X, axis=0)).sum(axis=1)
    distinct = np.unique(distances, return_index=True)[1]
    nearest = members.values[rows[distinct[: 10 * _TYPICAL]]].to_dicts()
    # An imputed value lies in the middle by our doing, so complete rows come first.
    return tuple(sorted(nearest, key=lambda row: None in row.values())[:_TYPICAL])
