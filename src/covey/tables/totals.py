"""A totals row that does not say so."""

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
