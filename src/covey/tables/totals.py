"""Totals rows that do not say so, and rows that only seem to."""

import math

import polars as pl

from covey.tables.numbers import WrittenNumbers, plain_numbers

_LEAST_ROWS = 5
_COLUMNS_TRIED = 8


def ends_in_totals(frame: pl.DataFrame) -> bool:
    """Whether the last row only adds up the others: in two columns, or in all that it fills."""
    if frame.height < _LEAST_ROWS:
        return False
    filled = [column for column in frame if column[-1] is not None]
    sums = sum(_ends_in_sum(column) for column in filled[-_COLUMNS_TRIED:])
    return sums >= 2 or sums == len(filled) == 1 < frame.width


def is_named_total(row: list[str], above: list[list[str] | None]) -> bool:
    """Whether a row is about something called Total: it is complete, and nothing in it is large."""
    others = [other for other in above if other and len(other) == len(row)]
    if not others or not all(row) or row[0].lower() != "total":
        return False
    for cells in zip(*others, row, strict=True):
        sizes = WrittenNumbers(pl.Series(cells)).values().abs()
        if not (sizes.head(-1) >= (sizes[-1] or 0)).any() and sizes[-1] is not None:
            return False
    return not ends_in_totals(pl.DataFrame([*others, row], orient="row"))


def _ends_in_sum(column: pl.Series) -> bool:
    numbers = plain_numbers(column.tail(_LEAST_ROWS))
    if numbers is not None and abs(numbers[-1] or 0) <= abs(numbers[-2] or 0):
        return False
    if column.dtype != pl.String or not column.tail(1).str.contains(r"^\W*\d[\d\W]*$").all():
        return False
    if (numbers := plain_numbers(column)) is None:
        written = WrittenNumbers(column)
        numbers = written.values(min(written.marks, default="."))
    above, last = numbers.head(-1), numbers[-1]
    if not last or (above != 0).sum() < _LEAST_ROWS - 1:
        return False
    return math.isclose(float(above.sum()), last, rel_tol=1e-6)
