"""Pieces of SQL that SQLite, DuckDB and PostgreSQL all read, and give the same result for.

The three share no function for dates or patterns, and few casts. So a cell is read as text.
"""

import unicodedata
from collections.abc import Iterable

from covey.tables.cells import MISSING
from covey.tables.databases import identifier
from covey.tables.dates import COMPACT_DATES, COUNTED_DAYS

SOURCE = "source_table"  # The alias of the user's table
DIGITS = "0123456789"

_SPACES = " \t\xa0\u202f\u3000"  # With the no-break and the full-width ones
_DAYS_BEFORE_YEAR_ONE = 428  # What the formula in `day_number` gives for day 0


def literal(value: float) -> str:
    """Return a number with an exponent, so that it is read as this very double."""
    text = repr(float(value))
    return text if "e" in text else f"{text}e0"


def text_literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def text_list(texts: Iterable[str]) -> str:
    return f"({', '.join(map(text_literal, texts))})"


def lower_cases(texts: Iterable[str]) -> str:
    """Return a list of all that LOWER can make of these texts, however their accents are stored.

    Outside ASCII each database lowers letters in its own way, so there it lowers the list too.
    """
    return f"({', '.join(lowered_spellings(texts))})"


def lowered_spellings(texts: Iterable[str]) -> list[str]:
    """Return the items of `lower_cases`, each an expression."""
    spellings = {
        unicodedata.normalize(form, case)
        for text in texts
        for case in (text, text.lower(), text.upper(), text.title(), text.capitalize())
        for form in ("NFC", "NFD")
    }
    lowered = {
        text_literal(text.lower()) if text.isascii() else f"LOWER({text_literal(text)})"
        for text in spellings
    }
    return sorted(lowered)


def cell_text(column: str) -> str:
    return f"TRIM(CAST({SOURCE}.{identifier(column)} AS TEXT), '{_SPACES}')"


def is_made_of(text: str, characters: str) -> str:
    return f"LTRIM({text}, '{characters}') = ''"


def day_number(text: str) -> str:
    """Return the day, as `date.toordinal` counts, of ISO text or of a date that is a number."""
    digits = f"REPLACE({text}, '-', '')"
    year, month, day = (
        f"CAST(SUBSTR({digits}, {start}, {length}) AS DOUBLE PRECISION)"
        for start, length in ((1, 4), (5, 2), (7, 2))
    )
    # Starting the year in March puts the leap day last.
    early = f"CASE WHEN {month} < 3 THEN 1 ELSE 0 END"
    year, month = f"({year} - {early})", f"({month} + 12 * {early})"
    written = (
        f"FLOOR({year} * 365.25) - FLOOR({year} / 100) + FLOOR({year} / 400)"
        f" + FLOOR(({month} + 1) * 30.6001) + {day} - {_DAYS_BEFORE_YEAR_ONE}"
    )
    is_number = f"{text} <> '' AND {is_made_of(text, DIGITS + '.')}"
    number = f"CASE WHEN {is_number} THEN CAST({text} AS DOUBLE PRECISION) END"
    compact = (f"{number} BETWEEN {low:.0f} AND {high:.0f}" for low, high, _ in COMPACT_DATES)
    counted = "".join(
        f" WHEN {number} BETWEEN {low:.0f} AND {high:.0f} "
        f"THEN FLOOR({number} / {per_day}) + {epoch.toordinal()}"
        for low, high, per_day, epoch in COUNTED_DAYS
    )
    return (
        f"CASE WHEN {text} LIKE '____-__-__%' OR {' OR '.join(compact)} THEN {written}{counted} END"
    )


def select(columns: dict[str, str], source: str, *kept: str) -> str:
    """Return a SELECT of the `kept` columns, and of named expressions, with a line for each."""
    named = (f"{expression} AS {name}" for name, expression in columns.items())
    return "SELECT\n    " + ",\n    ".join([*kept, *named]) + f"\n  FROM {source}"


def first_true(cases: Iterable[tuple[str, str]], otherwise: str = "NULL") -> str:
    """Return the value that goes with the first test that holds."""
    branches = "".join(f"\n      WHEN {test} THEN {value}" for test, value in cases)
    return f"CASE{branches}\n      ELSE {otherwise} END" if branches else otherwise


def unless_missing(text: str, value: str | None = None) -> str:
    return f"CASE WHEN LOWER({text}) NOT IN {text_list(MISSING)} THEN {value or text} END"
