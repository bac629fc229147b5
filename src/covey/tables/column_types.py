"""Give a whole column its type: numbers, dates, booleans or text."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from covey.errors import ColumnError
from covey.mentions import mention
from covey.options import Options
from covey.tables.cells import as_labels, present
from covey.tables.dates import (
    DAY_FIRST,
    MONTH_FIRST,
    DateStyle,
    parse_date,
    read_days,
    settle_dates,
    without_times,
)
from covey.tables.numbers import (
    WrittenNumbers,
    finite,
    is_currency,
    plain_numbers,
    read_numbers,
    settle_mark,
)
from covey.tables.parts import Part
from covey.tables.vocabulary import says

_VALUES_TRIED = 200
_MOSTLY = 0.8
_FEW_LEVELS = 10
_CODE = r"^\s*(?:0[0-9]+|\+[0-9]{8,}|[0-9]{16,})\s*$"  # Digits that are not a quantity
_PROVES_POINT = r"\.(?:[0-9]{1,2}|[0-9]{4,})$|^-?0\."
_ANCHOR = r"^(\d\d?) ?[-–=:(] ?(\p{L}{2}.*?)\)?$"
_SERIAL = r"^\s*[A-Za-z]{0,3}-?[0-9]{3,}[A-Z]{0,2}\s*$"


@dataclass(frozen=True)
class TypedColumn:
    values: pl.Series
    fault: str | None = None  # The message for a column of numbers or dates that was left as text


def type_column(
    pieces: Sequence[tuple[Part, pl.Series]], options: Options, saved: Options
) -> TypedColumn:
    """Return one typed column from a piece in each part. Each part may spell it in its own way."""
    columns = [column for _, column in pieces]
    if len({column.dtype for column in columns}) == 1 and columns[0].dtype != pl.String:
        return TypedColumn(_tidy(pl.concat(columns)))
    text = pl.concat([column.cast(pl.String) for column in columns])
    named_as_date = says(text.name, "table.date")
    if len(pieces) == 1 and not named_as_date:
        bare = _bare_numbers(text, options)
        if bare is not None:
            return TypedColumn(_whole_if_possible(bare))
    tried = _spread_sample(text)
    if len(tried) and tried.str.to_lowercase().is_in(["true", "false"]).all():
        flags = present(text).str.to_lowercase()
        if flags.is_in(["true", "false"]).all():
            return TypedColumn(flags == "true")
    if holds_dates(tried, options, named_as_date, saved):
        return _as_dates(pieces, text, options, saved)
    if (points := _points_on_a_scale(tried, text)) is not None:
        return TypedColumn(points)
    if _holds_numbers(tried, text):
        return _as_numbers(pieces, text, options, saved)
    return TypedColumn(as_labels(text))


def holds_dates(
    column: pl.Series, options: Options, numbered: bool, saved: Options | None = None
) -> bool:
    """Return whether most values are dates. Bare numbers count only if `numbered`."""
    if column.dtype in (pl.Date, pl.Datetime):
        return True
    text = _spread_sample(column)
    if text.is_empty() or (not numbered and text.cast(pl.Float64, strict=False).count()):
        return False
    styles = [DateStyle(DAY_FIRST), DateStyle(MONTH_FIRST)]
    if options.date_format:
        styles.insert(0, DateStyle.from_pattern(options.date_format))
    days = without_times(text.filter(text.str.contains(r"\d")), styles[0])
    dated = sum(any(parse_date(day, style) for style in styles) for day in days)
    if dated >= _MOSTLY * len(text) or (numbered and 2 * dated > len(text)):
        return True
    if saved and saved.date_format and not options.date_format:
        return holds_dates(column, saved, numbered)
    return False


def _spread_sample(column: pl.Series) -> pl.Series:
    """Return a few filled values from the whole length of a column."""
    filled = column.drop_nulls()
    step = max(len(filled) // _VALUES_TRIED, 1)
    tried = present(filled.gather_every(step).cast(pl.String)).drop_nulls()
    if tried.is_empty() and step > 1:
        return present(filled.unique().cast(pl.String)).drop_nulls().sort().head(_VALUES_TRIED)
    return tried


def _holds_numbers(tried: pl.Series, text: pl.Series) -> bool:
    if tried.is_empty() or tried.str.contains(r"\d").sum() < _MOSTLY * len(tried):
        return False
    if tried.cast(pl.Float64, strict=False).has_nulls():
        written = WrittenNumbers(tried)
        if written.values().count() < _MOSTLY * len(tried):
            return False
        # A few units are a mixture to be told of. Many are addresses, and few values are levels.
        words = [unit for unit in written.units if not is_currency(unit)]
        if len(words) > 1 and (len(words) > 2 or tried.n_unique() <= _FEW_LEVELS):
            return False
    return not text.str.contains(_CODE).any()


def _points_on_a_scale(tried: pl.Series, text: pl.Series) -> pl.Series | None:
    """Return the points of a survey scale such as '1 - Poor', 2, 3, 4, '5 - Excellent', or None."""
    if not tried.str.contains(r"^\d\d?$").any() or not tried.str.contains(_ANCHOR).any():
        return None
    text = text.str.strip_chars()
    answered = present(text.str.replace(_ANCHOR, "$2")).is_not_null()
    points = text.str.replace(_ANCHOR, "$1").cast(pl.Int64, strict=False)
    points = points.set(~answered, None)  # Such as "99 - Don't know"
    return points if points.is_between(0, 10).sum() == answered.sum() else None


def _as_numbers(
    pieces: Sequence[tuple[Part, pl.Series]], text: pl.Series, options: Options, saved: Options
) -> TypedColumn:
    try:
        read = [
            read_numbers(column, settle_mark(part, column.name, options, saved), part)
            for part, column in pieces
        ]
    except ColumnError as fault:
        return TypedColumn(as_labels(text), fault=None if _are_labels(text) else _or_ignore(fault))
    units = {
        unit for each in read if each.units is not None for unit in each.units.drop_nulls().unique()
    }
    if len(units) > 1:
        mixed = (
            f"The column {text.name!r} mixes {' and '.join(sorted(units)[:4])}. "
            f"Convert it to one currency or unit, or leave it out with {mention('ignore')}."
        )
        return TypedColumn(as_labels(text), fault=mixed)
    return TypedColumn(_whole_if_possible(pl.concat([each.values for each in read])))


def _bare_numbers(text: pl.Series, options: Options) -> pl.Series | None:
    """Return the column as numbers if it is plain digits, or None. This keeps wide tables quick."""
    first = text.head(_VALUES_TRIED)
    if options.decimal_mark == "," or not first.cast(pl.Float64, strict=False).count():
        return None
    if first.str.contains(_PROVES_POINT).any():
        return plain_numbers(text)
    whole = plain_numbers(text, None)
    return None if whole is None or text.str.contains(_CODE).any() else whole


def _are_labels(text: pl.Series) -> bool:
    """Return whether text among the numbers belongs there: 1, 2 and 3+, or 536365 and C536379."""
    unreadable = WrittenNumbers(text).unreadable
    if unreadable.is_empty():
        return False
    recurring = text.is_in(unreadable.implode()).sum() > 2 * len(unreadable)
    serials = unreadable.str.contains(_SERIAL).sum() > len(unreadable) / 2
    return serials or (recurring and text.n_unique() <= _FEW_LEVELS)


def _as_dates(
    pieces: Sequence[tuple[Part, pl.Series]], text: pl.Series, options: Options, saved: Options
) -> TypedColumn:
    parts = [part for part, _ in pieces]
    try:
        dates = [
            read_days(column, settle_dates(part, text.name, options, saved, parts), part)
            for part, column in pieces
        ]
    except ColumnError as fault:
        return TypedColumn(as_labels(text), fault=_or_ignore(fault))
    return TypedColumn(pl.concat(dates).alias(text.name))


def _or_ignore(fault: ColumnError) -> str:
    return f"{fault.message} To leave the column out, use {mention('ignore')}."


def _tidy(column: pl.Series) -> pl.Series:
    """Return an already typed column with the type that its values would get from text."""
    if column.dtype == pl.Datetime:
        return column.dt.date()
    if column.dtype.is_integer():
        whole = column.cast(pl.Int64, strict=False)
        if whole.count() == column.count():
            return whole
    if column.dtype.is_numeric():
        return _whole_if_possible(finite(column.cast(pl.Float64)))
    return column


def _whole_if_possible(numbers: pl.Series) -> pl.Series:
    """Return integers if every number is whole, so that 12.0 and 12 get one type."""
    for values in (numbers.head(_VALUES_TRIED), numbers):
        if not ((values == values.floor()) & (values.abs() < 2.0**53)).all():
            return numbers
    return numbers.cast(pl.Int64)
