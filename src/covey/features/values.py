"""A table's features in one plain form: finite numbers, days and level names, or null."""

from datetime import date
from typing import cast

import polars as pl

from covey.errors import ColumnError
from covey.features.preparation import CategoryFeature, Feature, Preparation

ANSWERS = {"yes": "1", "y": "1", "true": "1", "no": "0", "n": "0", "false": "0"}
_LARGEST = 1e100  # Squares of larger numbers may overflow. They are placeholders, in practice.


def feature_values(frame: pl.DataFrame, preparation: Preparation) -> pl.DataFrame:
    """The columns that `preparation` reads. Each level is spelled as the model spells it."""
    return pl.DataFrame([_values(frame[f.column], f) for f in preparation.features])


def _values(column: pl.Series, feature: Feature) -> pl.Series:
    if isinstance(feature, CategoryFeature):
        return _as_levels(column, [str(level) for level in feature.levels])
    return as_days(column, feature.before) if feature.before else as_numbers(column)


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
    by_sense = dict(zip(_senses(pl.Series(levels)), levels, strict=True))
    if len(by_sense) < len(levels) or text.is_in(levels).sum() == len(levels):
        by_sense = {}  # The model tells such spellings apart, or this data already uses its own.
    respelled = _senses(text).replace_strict(by_sense, default=text, return_dtype=pl.String)
    proper = _keys(text).replace_strict(by_key, default=respelled, return_dtype=pl.String)
    others = proper.filter(~proper.is_in(levels)).unique().sort()
    every = pl.Enum([*levels, *others])
    return column.replace_strict(spellings, proper.cast(every), return_dtype=every)


def commonest_levels(column: pl.Series, most: int) -> list[str]:
    """The commonest values whatever their case, each under its commonest spelling."""
    counts = column.rename("level").value_counts()
    counts = counts.with_columns(as_text(counts["level"])).drop_nulls()
    ranked = counts.sort("count", "level", descending=[True, False])
    levels = ranked.group_by(key=_keys(ranked["level"])).agg(pl.first("level"), pl.sum("count"))
    return levels.sort("count", "level", descending=[True, False])["level"].head(most).to_list()


def _senses(text: pl.Series) -> pl.Series:
    """What survives another export: `007` comes back as `7`, and `Yes` as `true`."""
    return _keys(text).str.replace(r"^0+(\d+)$", "$1").replace(ANSWERS)


def _keys(text: pl.Series) -> pl.Series:
    return text.str.to_lowercase()
