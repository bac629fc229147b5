"""SQL that reads the cells of an order: amounts, dates, statuses and document numbers."""

from collections.abc import Container
from itertools import product
from string import ascii_uppercase

from covey.export.sql_text import (
    DIGITS,
    first_true,
    is_made_of,
    text_list,
    text_literal,
    unless_missing,
)
from covey.transactions.currencies import currency_spellings
from covey.transactions.log_roles import is_named
from covey.transactions.meanings import is_mark, undated

_MARKS = " -/_.#:"  # Between the parts of a document number


def as_plain(text: str, currency: str | None, decimal_comma: bool) -> str:
    """Return the text of a number, with $1,234.50 or 1.234,50 € as 1234.50 if the log had those."""
    bare = text
    for sign in currency_spellings(currency) if currency else ():
        bare = f"REPLACE({bare}, {text_literal(sign)}, '')"
    bare = f"TRIM({bare})"
    is_grouped = f"{bare} || '.' LIKE '%,___.%' AND {is_made_of(bare, DIGITS + ',.-')}"
    cases = [(is_grouped, f"REPLACE({bare}, ',', '')")]
    if decimal_comma:
        # Loading may have made numbers of the column. Any one cell shows that it has not.
        is_text = f"{text} LIKE '%,%' OR {text} LIKE '%.%.%' OR {bare} <> TRIM({text})"
        in_threes = f"CASE WHEN {text} LIKE '%.___' THEN 1 WHEN {text} LIKE '%.%' THEN 0 END"
        without_points = f"REPLACE(REPLACE({bare}, '.', ''), ',', '.')"
        cases = [
            (f"MAX(CASE WHEN {is_text} THEN 1 END) OVER () = 1", without_points),
            (f"MIN({in_threes}) OVER () = 1", f"{text} || ' (decimals or thousands?)'"),
        ]
    return unless_missing(text, first_true(cases, bare))


def as_number(text: str) -> str:
    # SQLite would cast 1.500.000 or 12- by their first digits.
    is_plain = f"{text} NOT LIKE '%.%.%' AND SUBSTR({text}, LENGTH({text})) NOT IN ('', '-', '+')"
    is_plain += f" AND {is_made_of(text, DIGITS + '.-+eE')}"
    return f"CASE WHEN {is_plain} THEN CAST({text} AS DOUBLE PRECISION) END"


def as_iso(text: str, order: str | None) -> str:
    """Return the text of a date, with the likes of 1/31/2024 or 31.01.2024 written year first."""
    cases = []
    dashed = f"REPLACE(REPLACE(SUBSTR({text}, 1, 10), '/', '-'), '.', '-')"
    for year, first, second in product((2, 4), (1, 2), (1, 2)) if order in ("dmy", "mdy") else ():
        starts = 1, first + 2, first + second + 3
        fields = [
            ("'0' || " if width == 1 else "") + f"SUBSTR({text}, {start}, {width})"
            for start, width in zip(starts, (first, second, year), strict=True)
        ]
        if year == 2:
            fields[2] = f"CASE WHEN {fields[2]} < '69' THEN '20' ELSE '19' END || {fields[2]}"
        parts = dict(zip(str(order), fields, strict=True))
        shape = f"{'_' * first}-{'_' * second}-{'__ ' if year == 2 else '____'}%"
        fits = f"{dashed} || ' ' LIKE '{shape}'"
        cases.append((fits, " || '-' || ".join(parts[name] for name in "ymd")))
    return unless_missing(text, first_true([*cases, (f"{dashed} LIKE '____-__-__'", dashed)], text))


def as_level(text: str, column: str, saved_levels: Container[str]) -> str:
    """Return a status cell as `meanings.as_levels` does, in small letters."""
    said = f"CASE WHEN LTRIM({text}, '0-: ') <> '' THEN 'yes' ELSE '{undated(column)}' END"
    if is_named(column, "stamp"):
        return said
    if not (is_mark(column) or "yes" in saved_levels):
        return f"LOWER({text})"
    zeros = text
    for digit in DIGITS[1:]:
        zeros = f"REPLACE({zeros}, '{digit}', '0')"
    return first_true([(f"{zeros} LIKE '%00%'", said)], f"LOWER({text})")


def is_in_series(number: str, letters: str) -> str:
    """Return whether a number has these letters before its digits: CN-7, or after a branch's."""
    first = f"LTRIM(UPPER({number}), '{_MARKS}{DIGITS}')"
    second = f"SUBSTR(LTRIM({first}, '{ascii_uppercase}'), 2)"
    tests = []
    for text in (first, second):
        following = f"SUBSTR(LTRIM(SUBSTR({text}, {len(letters) + 1}), '{_MARKS}'), 1, 1)"
        begins = f"SUBSTR({text}, 1, {len(letters)}) = {text_literal(letters)}"
        tests.append(f"{begins} AND {following} IN {text_list(DIGITS)}")
    return " OR ".join(tests)
