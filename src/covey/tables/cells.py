"""What a single cell may say: nothing, a value, a total, or an id."""

import re

import polars as pl

from covey.tables.names import fold
from covey.tables.vocabulary import says

# How text starts that a spreadsheet would run. Apostrophes that are already there count too, so
# that removing one always restores the text.
FORMULA_START = r"'*(?:\s*[=+\-@]|[\t\r])"

# Missing in any column.
_NOTHING = [
    *["", "-", "--", "–", "—", "?", ".", "n/a", "n.a.", "nan", "nat", "null", "(null)", "<na>"],
    *["\\n", "(blank)", "#n/a", "#na", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?"],
    *['="-"', '=""'],
    *["#null!", "#spill!", "#calc!", "#field!", "#blocked!", "#connect!", "#busy!", "#unknown!"],
]
# Missing among numbers, dates and ids. Among categories these can be real answers.
MISSING = [
    *_NOTHING,
    *["na", "none", "nil", "missing", "unknown", "undefined", "not available", "n/d", "k.a."],
    *["inf", "-inf", "+inf", "infinity", "-infinity", "0000-00-00", "0000-00-00 00:00:00"],
    *["don't know", "don’t know", "dont know", "not sure", "no opinion", "no answer"],
    *["not applicable", "prefer not to say", "prefer not to answer"],
]

_VALUE = re.compile(
    r"[-+−(]?\s?(?:[A-Z]{0,2}[$€£¥₹₫₩]|[A-Z]{3} )?\s?-?[.,]?\d[\d\s.,'’/:+TZ年月日-]*"
    r"(?:[eE][-+]?\d+)?\s?(?:[%$€£¥₹₫₩円đ]|[A-Z]{3}|[AP]M)?\)?"
    r"|\d\d?[ -][^\W\d]{3,9}\.?[ -]\d{2,4}(?: [\d:]+)?|[^\W\d]{3,9}\.? \d\d?, \d{4}(?: [\d:]+)?"
)
TOTAL = (
    r"(?:(?:grand|sub|overall) ?-?)?"
    r"(?:totals?|totale|totaal|totaux|sum|summe|gesamt(?:summe|ergebnis)?|suma|soma|average|mean"
    r"|t[oổ]ng(?: c[oộ]ng)?|小計|合計|総計|合计|总计|합계|итого)"
    r"(?: (?:general|général|geral|generale|amount|sales|revenue))?\s*(?::.*|\(.*\))?"
)


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def is_value(cell: str) -> bool:
    """Return whether a cell looks like a number or a date, as opposed to a label."""
    return len(cell) < 50 and _VALUE.fullmatch(cell) is not None


def says_total(cell: str) -> bool:
    return re.fullmatch(TOTAL, fold(cell)) is not None


def present(text: pl.Series, missing: list[str] = MISSING) -> pl.Series:
    """Return the text without its padding, and null where it spells a missing value."""
    text = text.str.strip_chars()
    return text.set(text.str.to_lowercase().is_in(missing).fill_null(False), None)


def as_labels(text: pl.Series) -> pl.Series:
    """Return text as categories.

    Among places and codes, NA is North America or Namibia, and is kept.
    """
    distinct = text.unique().drop_nulls()
    labels = present(distinct, _NOTHING).str.normalize("NFC")
    if "NA" in labels and not says(text.name, "table.region"):
        others = labels.filter(labels != "NA")
        if others.is_empty() or not others.str.contains("^[A-Z]{2,5}$").all():
            labels = labels.replace("NA", None)
    return respelled(text, distinct, labels)


def respelled(column: pl.Series, distinct: pl.Series, tidy: pl.Series) -> pl.Series:
    """Return the column with each of its `distinct` values replaced by the `tidy` one."""
    return column if tidy.equals(distinct) else column.replace_strict(distinct, tidy, default=None)


def spelled_integers(ids: pl.Series) -> pl.Series:
    """Return the ids as integers, and null where one would not spell the id: 007 is not 7."""
    if ids.dtype.is_integer():
        return ids.cast(pl.Int64, strict=False)
    text = ids.cast(pl.String)
    numbers = text.cast(pl.Int64, strict=False)
    odd = (text < "1").fill_null(False)  # Signs and zeros sort before 1.
    return numbers.set(odd & (numbers.cast(pl.String) != text), None) if odd.any() else numbers


def as_ids(column: pl.Series) -> pl.Series:
    """Return ids as text: 00123 keeps its zeros, and 17850.0 becomes 17850."""
    if column.dtype.is_integer():
        return column.cast(pl.String)
    ids = present(column.cast(pl.String))
    # The other two forms are how exports stop a spreadsheet from dropping zeros.
    if ids.str.contains_any([".0", '="', "'"]).any():
        return ids.str.replace(r"""^(?:(-?\d+)\.0+|="(\w+)"|'(\d+))$""", "${1}${2}${3}")
    return ids
