"""Fits a preparation: what to fill, cap, take roots of and standardise in each column."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import cast

import numpy as np
import polars as pl
from msgspec.structs import replace

from covey.arrays import Flags, Floats
from covey.features import skew
from covey.features.answers import MOST_ANSWERS
from covey.features.copies import with_copies_shared
from covey.features.matrix import (
    ArrayArithmetic,
    commonest_levels,
    floats,
    level_counts,
    listed_ticks,
    source_values,
)
from covey.features.preparation import CategoryFeature, NumberFeature, Preparation
from covey.features.privacy import shared_value
from covey.features.roles import Role

_MOST_INDICATORS = 50  # Of one category. Rarer levels would add width, and no segment.
_INDICATOR_CELLS = 10_000_000  # Past this, the rarest levels are pooled, to bound the memory.
_COMMON = 0.05  # A level with this share of the rows is never pooled.


@dataclass(frozen=True)
class _NumericColumn:
    """A numeric column on its way to being a feature."""

    reading: NumberFeature  # So far it says only how the column becomes numbers.
    numbers: Floats
    roots: int = 0
    flag: bool = False


def fit_preparation(
    frame: pl.DataFrame, roles: Sequence[Role], *, scale: bool = True
) -> tuple[Preparation, Flags]:
    """Return the preparation, and the rows that lie so far out that they had no say in it."""
    columns = [_numeric(frame[r.column], r, scale) for r in roles if r.kind != "category"]
    plain = [frame[r.column] for r in roles if r.kind == "category" and not r.separator]
    lists = [_tick_list(frame[r.column], r.separator) for r in roles if r.separator]
    categories = [*_fit_categories(plain), *lists]
    preparation, far = _fit(columns, categories, frame.height, scale)
    if scale and all(role.roots is None for role in roles):  # A log's measures have a set recipe.
        preparation = with_copies_shared(frame, preparation)
    return preparation, far


def _numeric(column: pl.Series, role: Role, scale: bool) -> _NumericColumn:
    reading = role.reading or NumberFeature(column.name, 0.0)
    if role.kind == "date":
        reading = replace(reading, before=cast(date, column.max()))
    numbers = floats(source_values(column, reading))
    if role.roots is not None:
        return _NumericColumn(reading, numbers, role.roots)
    ordered = _ordered(numbers)
    flag = bool(np.count_nonzero(np.diff(ordered)) == 1)
    roots = skew.roots_needed(ordered) if scale and not flag else 0
    return _NumericColumn(reading, numbers, roots, flag)


def _fit(
    columns: list[_NumericColumn], categories: list[CategoryFeature], rows: int, scale: bool
) -> tuple[Preparation, Flags]:
    far = np.zeros(rows, dtype=bool)
    if not scale:
        return Preparation((*map(_unscaled, columns), *categories)), far
    for column in columns:
        low, high = skew.fences(_ordered(column.numbers), column.roots)
        far |= (column.numbers < low) | (column.numbers > high)
    if far.mean() > 0.1:  # Far in one of very many columns is no rarity.
        far[:] = False
    return Preparation((*(_scaled(column, far) for column in columns), *categories)), far


def _ordered(numbers: Floats) -> Floats:
    return np.sort(numbers[~np.isnan(numbers)])


def _unscaled(column: _NumericColumn) -> NumberFeature:
    """Two values that keep their own units are an indicator only if they are 0 and 1."""
    ordered = _ordered(column.numbers)
    return replace(
        _plain(column, ordered), flag=column.flag and ordered[[0, -1]].tolist() == [0, 1]
    )


def _plain(column: _NumericColumn, ordered: Floats) -> NumberFeature:
    middle = ordered[(len(ordered) - 1) // 2]  # A value that occurs, so a flag stays a flag
    fill = float(middle) if column.flag else shared_value(ordered, middle)
    return replace(column.reading, fill=fill, flag=column.flag)


def _scaled(column: _NumericColumn, far: Flags) -> NumberFeature:
    everything = _ordered(column.numbers)
    ordered = _ordered(column.numbers[~far]) if far.any() else everything
    if not len(ordered) or ordered[0] == ordered[-1]:
        ordered = everything
    feature = _plain(column, ordered)
    if column.flag:  # Standardising a rare yes would make it decide alone.
        return replace(feature, centre=float(ordered[0]), scale=float(ordered[-1] - ordered[0]))
    if column.roots:
        feature = _rooted(feature, ordered, column.roots)
    else:
        feature = _capped(feature, ordered, everything)
    tamed = feature.coordinate(ordered, ArrayArithmetic())
    return replace(feature, centre=float(tamed.mean()), scale=_deviation(tamed))


def _deviation(values: Floats) -> float:
    """The standard deviation, safe from overflow. A constant gets 1."""
    span = float(values[-1] - values[0])
    return float(((values - values[0]) / span).std()) * span if span else 1.0


def _capped(feature: NumberFeature, ordered: Floats, everything: Floats) -> NumberFeature:
    """Far values stop at the last ordinary one. A column without any stays as it is."""
    low, high = skew.fences(everything, 0)
    ordinary = ordered[(ordered >= low) & (ordered <= high)]
    if not len(ordinary):
        return feature
    return replace(
        feature,
        low=shared_value(ordinary, ordinary[0], 1) if everything[0] < low else None,
        high=shared_value(ordinary, ordinary[-1], -1) if everything[-1] > high else None,
    )


def _rooted(feature: NumberFeature, ordered: Floats, roots: int) -> NumberFeature:
    low, high = skew.bulk(ordered)
    if low == high:
        low, high = float(ordered[0]), float(ordered[-1])
    # Amounts and counts have a natural zero, unless all of them lie far above it.
    low = 0.0 if 0 <= low < high / 2 else shared_value(ordered, low, 1)
    cap = shared_value(ordered, high, -1)
    has_tail = skew.tail_rows(len(ordered)) > 0 and cap > low
    return replace(feature, low=low, high=cap if has_tail else None, roots=roots)


def _fit_categories(columns: Sequence[pl.Series]) -> list[CategoryFeature]:
    """Return an indicator for as many levels as there is room for, the commonest of all first."""
    if not columns:
        return []
    rows, counts = len(columns[0]), [level_counts(c).head(_MOST_INDICATORS) for c in columns]
    sizes = np.concatenate([each["count"].to_numpy() for each in counts]).astype(np.int64)
    kept = sizes >= _COMMON * rows
    kept[np.argsort(-sizes, kind="stable")[: _INDICATOR_CELLS // rows]] = True
    parts = np.split(kept, np.cumsum([each.height for each in counts])[:-1])
    return [
        _category(column, each["level"].head(max(int(own.sum()), 1)))
        for column, each, own in zip(columns, counts, parts, strict=True)
    ]


def _tick_list(column: pl.Series, separator: str) -> CategoryFeature:
    """Return an indicator for each box, with the weight of a yes-no column of its own."""
    boxes = commonest_levels(listed_ticks(column, separator), MOST_ANSWERS)
    return CategoryFeature(column.name, tuple(boxes), 1.0, separator=separator)


def _category(column: pl.Series, levels: pl.Series) -> CategoryFeature:
    coded = column.dtype.is_numeric()
    return CategoryFeature(column.name, tuple(int(float(x)) if coded else x for x in levels))
