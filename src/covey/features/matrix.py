"""A preparation carried out: from a frame to the features' values, and from those to a matrix."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import TYPE_CHECKING, cast

import numpy as np
import polars as pl

from covey.arrays import Flags, Floats, Ints
from covey.errors import ColumnError
from covey.features.preparation import CategoryFeature, Feature, Level, NumberFeature, Preparation
from covey.features.privacy import FEWEST_MEMBERS, are_digests, digest
from covey.kernels.pool import for_ranges
from covey.mentions import mention
from covey.tables.names import find_name

if TYPE_CHECKING:  # Reading a log needs no Numba, which is slow to import.
    from covey.clustering.assigners import Assigner

ANSWERS = {"yes": "1", "y": "1", "true": "1", "no": "0", "n": "0", "false": "0"}
_LARGEST = 1e100  # Squares of larger numbers may overflow. They are placeholders, in practice.
_STRAY = timedelta(365)  # A last date this far after nearly all others is a slip or a placeholder.
_BLOCK_CELLS = 1 << 18  # A block stays in the cache while its columns are filled


@dataclass(frozen=True)
class ArrayArithmetic:
    """Works on `rows` of the columns. A category is given as `level_positions`, or `tick_flags`."""

    columns: dict[str, np.ndarray] = field(default_factory=dict)
    levels: dict[str, tuple[Level, ...]] = field(default_factory=dict)
    rows: slice = field(default_factory=lambda: slice(None))
    complete: bool = False  # No number is missing

    def number(self, column: str) -> Floats:
        return self.columns[column][self.rows].astype(np.float64, copy=False)

    # `feature_values` has already done these three, since profiles need their results too.

    def days_before(self, column: str, day: date, rolling: bool = False) -> Floats:
        return self.number(column)

    def points(self, column: str, answers: Mapping[str, float], otherwise: float | None) -> Floats:
        return self.number(column)

    def without(self, value: Floats, codes: tuple[float, ...]) -> Floats:
        return value

    def fill(self, value: Floats, default: float) -> Floats:
        return value if self.complete else np.where(np.isnan(value), default, value)

    def clip(self, value: Floats, low: float | None, high: float | None) -> Floats:
        return np.clip(value, low, high)

    def root(self, value: Floats) -> Floats:
        return np.sqrt(value)

    def rescale(self, value: Floats, origin: float, factor: float) -> Floats:
        moved = value - origin
        moved *= factor
        return moved

    def indicator(self, column: str, level: Level, weight: float) -> Floats:
        return (self.columns[column][self.rows] == self.levels[column].index(level)) * weight

    def tick(self, column: str, level: Level, weight: float, separator: str) -> Floats:
        return self.columns[column][self.rows, self.levels[column].index(level)] * weight


def floats(column: pl.Series) -> Floats:
    """NaN where a value is missing."""
    return column.cast(pl.Float64).to_numpy()


def level_positions(column: pl.Series, feature: CategoryFeature) -> Ints:
    """Each value's position among the levels; one past the last for any other value."""
    positions = column.to_physical().cast(pl.Int32).fill_null(feature.width)
    return np.minimum(positions.to_numpy(), feature.width)


def tick_flags(column: pl.Series, feature: CategoryFeature) -> Flags:
    """Return, for each row and level, whether the row's list of ticks has that level."""
    lists = _unspaced(column).str.split(feature.separator or "")
    levels = _unspaced(pl.Series(feature.levels, dtype=pl.String))
    return np.column_stack([lists.list.contains(level).to_numpy() for level in levels])


def _unspaced(text: pl.Series) -> pl.Series:
    return _keys(text).str.replace_all(" ", "", literal=True)


def count_holders(column: pl.Series, feature: CategoryFeature) -> Ints:
    """Return how many rows hold each level, and then how many hold none."""
    if not feature.separator:
        return np.bincount(level_positions(column, feature), minlength=feature.width + 1)
    ticks = tick_flags(column, feature)
    return np.append(ticks.sum(axis=0), np.count_nonzero(~ticks.any(axis=1)))


def listed_ticks(column: pl.Series, separator: str) -> pl.Series:
    """Return every tick in a column of lists, one after another."""
    ticks = as_text(column).drop_nulls().str.split(separator).list.unique(maintain_order=True)
    return as_text(ticks.explode()).drop_nulls()


def prepare(values: pl.DataFrame, preparation: Preparation) -> Floats:
    """The matrix to cluster, from `feature_values`."""
    X = np.empty((values.height, preparation.width))
    return _by_blocks(values, preparation, lambda block: block, X)


def label_rows(values: pl.DataFrame, preparation: Preparation, assigner: "Assigner") -> Ints:
    """Return `assigner.assign(prepare(...))`, without ever holding the whole matrix."""
    return _by_blocks(values, preparation, assigner.assign, np.empty(values.height, np.int32))


def _by_blocks(
    values: pl.DataFrame,
    preparation: Preparation,
    finish: Callable[[Floats], np.ndarray],
    out: np.ndarray,
) -> np.ndarray:
    columns: dict[str, np.ndarray] = {}
    columns |= {f.column: values[f.column].to_numpy() for f in preparation.numbers}
    for category in preparation.categories:
        encode = tick_flags if category.separator else level_positions
        columns[category.column] = encode(values[category.column], category)
    levels = {f.column: f.levels for f in preparation.categories}
    complete = not any(values[f.column].has_nulls() for f in preparation.numbers)

    def fill_block(start: int, stop: int) -> None:
        maths = ArrayArithmetic(columns, levels, slice(start, stop), complete)
        out[start:stop] = finish(np.stack(preparation.coordinates(maths), axis=1))

    for_ranges(fill_block, len(out), max(_BLOCK_CELLS // preparation.width, 4096))
    return out


def measured_columns(values: pl.DataFrame, preparation: Preparation) -> Floats:
    """Return the evidence for the verdict: the numbers scaled, but neither capped nor filled.

    Indicator columns are left out, so there may be no column. A missing value is NaN.
    """
    measured = [feature for feature in preparation.numbers if not feature.flag]
    columns = np.empty((values.height, len(measured)))
    for j, feature in enumerate(measured):
        numbers = floats(values[feature.column])
        if feature.roots:
            above = numbers - (feature.low or 0.0)
            numbers = np.copysign(np.abs(above) ** 0.5**feature.roots, above)
        columns[:, j] = (numbers - feature.centre) / feature.scale
    return columns


def feature_values(frame: pl.DataFrame, preparation: Preparation) -> pl.DataFrame:
    """Return the columns that `preparation` reads, with names and levels in its spelling."""
    columns = (frame[find_name(name, frame.columns)].alias(name) for name in preparation.columns)
    return pl.DataFrame(list(map(_values, columns, preparation.features)))


def _values(column: pl.Series, feature: Feature) -> pl.Series:
    if isinstance(feature, CategoryFeature) and feature.separator:
        return as_text(column).fill_null("")  # A blank is an answer: no box was ticked.
    if isinstance(feature, CategoryFeature):
        if are_digests(feature.levels):
            column = level_digests(column)
        return _as_levels(column, [str(level) for level in feature.levels])
    return source_values(column, feature)


def source_values(column: pl.Series, feature: NumberFeature) -> pl.Series:
    """Return what `feature.source` stands for: the numbers that the column means."""
    if feature.before:
        days = as_days(column, feature.before)
        return _since_latest(days, feature.before) if feature.rolling else days
    if feature.answers:
        points = {text.lower(): point for text, point in feature.answers.items()}
        keys = _keys(as_text(column)).str.replace(r"^(-?\d+)\.0$", "$1")
        return keys.replace_strict(points, default=feature.otherwise, return_dtype=pl.Float64)
    numbers = as_numbers(column)
    if not feature.missing:
        return numbers
    return numbers.set(numbers.cast(pl.Float64).is_in(feature.missing).fill_null(False), None)


def _since_latest(days: pl.Series, before: date) -> pl.Series:
    """Return the days before `before`, or before any later date among them."""
    latest, usual = cast(int, days.min() or 0), days.quantile(0.05, "higher") or 0
    if latest <= 0 and usual - latest > _STRAY.days:
        raise ColumnError(
            f"Recency is counted from the latest date in {days.name!r}, but that is "
            f"{before - timedelta(latest)}, over a year after nearly all others. Correct it, "
            f"or leave the column out with {mention('ignore')}."
        )
    return days - min(latest, 0)


def as_numbers(column: pl.Series) -> pl.Series:
    if column.dtype.is_float() and abs(cast(float, column.sum())) > _LARGEST:
        return _fitting(
            column, column.set(column.abs() > _LARGEST, None), f"a number under {_LARGEST:g}"
        )
    if column.dtype.is_numeric():
        return column
    numbers = column.cast(pl.Int64 if column.dtype == pl.Boolean else pl.String)
    return _fitting(column, numbers.cast(pl.Float64, strict=False), "a number")


def as_days(column: pl.Series, before: date) -> pl.Series:
    if column.dtype != pl.Date:
        dates = column.cast(pl.String).str.to_date("%Y-%m-%d", strict=False)
        column = _fitting(column, dates, "a date")
    return ((before - date(1970, 1, 1)).days - column.cast(pl.Int64)).alias(column.name)


def _fitting(column: pl.Series, parsed: pl.Series, expected: str) -> pl.Series:
    misfits = (column.is_not_null() & ~parsed.to_physical().is_finite().fill_null(False)).arg_true()
    if len(misfits):
        raise ColumnError(
            f"The feature {column.name!r} needs {expected}, but row {misfits[0] + 1:,} holds "
            f"{str(column[misfits[0]])!r}. Correct that cell, or leave it empty."
        )
    return parsed


def as_text(column: pl.Series) -> pl.Series:
    """Trimmed text, in which the number 2.0 is `2` and a blank is missing."""
    if column.dtype.is_float():
        return column.cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String).str.strip_chars().replace("", None)


def _as_levels(column: pl.Series, levels: list[str]) -> pl.Series:
    """An enum that starts with `levels`. Another spelling of one of them becomes it."""
    exact = column.cast(pl.String).cast(pl.Enum(levels), strict=False)
    if exact.null_count() == column.null_count():
        return exact
    by_key = dict(zip(_keys(pl.Series(levels, dtype=pl.String)), levels, strict=True))
    spellings = column.drop_nulls().unique()
    text = as_text(spellings)
    by_sense = dict(zip(_senses(pl.Series(levels, dtype=pl.String)), levels, strict=True))
    if len(by_sense) < len(levels) or text.is_in(levels).sum() == len(levels):
        by_sense = {}  # The model tells such spellings apart, or this data already uses its own.
    respelled = _senses(text).replace_strict(by_sense, default=text, return_dtype=pl.String)
    proper = _keys(text).replace_strict(by_key, default=respelled, return_dtype=pl.String)
    others = proper.filter(~proper.is_in(levels)).unique().sort()
    every = pl.Enum([*levels, *others])
    return column.replace_strict(spellings, proper.cast(every), return_dtype=every)


def level_digests(column: pl.Series) -> pl.Series:
    """Return a digest of each value, the same for all spellings of one level."""
    keys = _senses(as_text(column))
    return keys.replace({key: digest(key) for key in keys.drop_nulls().unique()})


def commonest_levels(column: pl.Series, most: int) -> list[str]:
    return level_counts(column)["level"].head(most).to_list()


def level_counts(column: pl.Series) -> pl.DataFrame:
    """Return each `level` and its `count` whatever the case, under the commonest spelling.

    One that only a few rows have could point to them, and is left out.
    """
    counts = column.rename("level").value_counts()
    counts = counts.with_columns(as_text(counts["level"])).drop_nulls()
    ranked = counts.sort("count", "level", descending=[True, False])
    levels = ranked.group_by(key=_keys(ranked["level"])).agg(pl.first("level"), pl.sum("count"))
    levels = levels.filter(pl.col("count") >= FEWEST_MEMBERS)
    return levels.sort("count", "level", descending=[True, False]).drop("key")


def _senses(text: pl.Series) -> pl.Series:
    """What survives another export: `007` comes back as `7`, and `Yes` as `true`."""
    return _keys(text).str.replace(r"^0+(\d+)$", "$1").replace(ANSWERS)


def _keys(text: pl.Series) -> pl.Series:
    return text.str.to_lowercase()
