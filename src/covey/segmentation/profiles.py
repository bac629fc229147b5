"""What each segment looks like, in the user's units."""

import math

import numpy as np
import polars as pl

from covey.arrays import Floats, Ints
from covey.features.matrix import floats, level_positions
from covey.features.preparation import CategoryFeature
from covey.segmentation.findings import CategoryProfile, LevelShare, NumberProfile, Profile
from covey.segmentation.members import Members, present, quantiles, some_of

_TYPICAL = 3
_SEARCHED = 5_000  # Members among whom the typical ones are sought


def profile_segments(members: Members, *, spend: str | None) -> tuple[Profile, list[Profile]]:
    """All rows together, then each segment. `spend` is the column that holds revenue."""
    groups: list[Ints | slice] = [slice(None), *members.rows]
    sizes = [members.values.height, *members.sizes.tolist()]
    numbers = [
        _number_profiles(members.values[feature.column], members.prepared[:, j], groups)
        for j, feature in enumerate(members.preparation.numbers)
    ]
    categories = [
        _category_profiles(members.values[feature.column], feature, groups)
        for feature in members.preparation.categories
    ]
    revenues = _revenues(members.values[spend], groups) if spend else [(None, None)] * len(groups)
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
    column: pl.Series, coordinates: Floats, groups: list[Ints | slice]
) -> list[NumberProfile]:
    numbers, tamed = floats(column), np.ascontiguousarray(coordinates)
    centre, deviation = tamed.mean(), tamed.std() or 1.0
    profiles = []
    for rows in groups:
        ordered = present(numbers[rows])
        if not len(ordered):
            profiles.append(NumberProfile(column.name, *[math.nan] * 6))
            continue
        lower, median, upper = quantiles(ordered, 0.25, 0.5, 0.75)
        mean, spread = float(ordered.mean()), float(ordered.std())
        contrast = float((tamed[rows].mean() - centre) / deviation)
        profiles.append(NumberProfile(column.name, mean, median, spread, lower, upper, contrast))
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
    X = members.prepared[rows]
    distances = np.square(X - np.median(X, axis=0)).sum(axis=1)
    distinct = np.unique(distances, return_index=True)[1]
    nearest = members.values[rows[distinct[: 10 * _TYPICAL]]].to_dicts()
    # An imputed value lies in the middle by our doing, so complete rows come first.
    return tuple(sorted(nearest, key=lambda row: None in row.values())[:_TYPICAL])
