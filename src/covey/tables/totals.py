"""Rows that stand in a table without being data: totals, subtotals and closing remarks."""

import math
import re
from collections.abc import Sequence

import polars as pl

from covey.tables.cells import TOTAL, is_missing, is_value, says_total
from covey.tables.layout import Layout, Row, is_rule
from covey.tables.numbers import WrittenNumbers, plain_numbers, rough_numbers

_LEAST_ROWS = 5
_COLUMNS_TRIED = 8
_AVERAGES = ("average", "mean")
_STATISTICS = ("min", "max", "minimum", "maximum", "median", "count", "std", "stdev")


def count_data_rows(rows: Sequence[Row | None], layout: Layout) -> int:
    """How many of a file's last rows come before its footer. None stands for part of a row."""

    def are_footer(start: int, end: int, after_gap: bool) -> bool:
        return all(
            (row := rows[at]) is not None
            and _is_footer(row, layout, after_gap)
            and not _is_a_name(row, rows[:at])
            for at in range(start, end)
        )

    kept = len(rows)
    while kept:
        gaps = [at for at, row in enumerate(rows[:kept]) if row is not None and not any(row)]
        if gaps and are_footer(gaps[-1], kept, after_gap=True):
            kept = gaps[-1]
        elif are_footer(kept - 1, kept, after_gap=_among_summaries(rows, kept - 1)):
            kept -= 1
        else:
            break
    return kept


def _among_summaries(rows: Sequence[Row | None], at: int) -> bool:
    """'Max' may be a person, but not next to 'Min' or 'Average'."""
    labels = [row[0].lower() if row else "" for row in rows[max(at - 1, 0) : at + 2]]
    found = {label for label in labels if label in _STATISTICS or label in _AVERAGES}
    return len(found) > 1 and labels[min(at, 1)] in found


def without_totals(frame: pl.DataFrame) -> pl.DataFrame:
    """A whole table of text, less its subtotals, and a last row that only adds up the others."""
    first = [column for column in frame[:, :_COLUMNS_TRIED] if column.dtype == pl.String]
    sparse = [column for column in first if column.has_nulls()]
    for column in first[:3] if sparse else []:
        marked = column.str.contains(f"(?i)^(?:.* )?{TOTAL}$").fill_null(False)
        # A subtotal leaves empty some column that every real row fills.
        if marked.any() and any(other.is_null().equals(marked) for other in sparse):
            return frame.filter(~marked)
    return frame.head(-1) if _ends_in_totals(frame) else frame


def _is_footer(row: Row, layout: Layout, after_gap: bool) -> bool:
    cells = [(position, cell) for position, cell in enumerate(row) if cell]
    if not cells or is_rule(row):
        return True
    (position, first), rest = cells[0], cells[1:]
    is_statistic = first.lower() in _STATISTICS and (after_gap or position in layout.valued)
    if says_total(first) or is_statistic:
        return all(_is_figure(cell) for _, cell in rest) and bool(layout.valued)
    if is_value(first) or is_missing(first) or len(layout.names) == 1:
        return False
    if rest:
        return len(rest) == 1 and first.endswith(":")
    wordy = len(first.split()) > 2 and position not in layout.worded
    return after_gap or wordy or ":" in first or first[0] in "(*" or position in layout.valued


def _is_figure(cell: str) -> bool:
    """A number or a placeholder, but no date: a customer may be called Total."""
    is_date = re.search(r"\d[-/]\w+[-/]\d|\.\d\d?\.", cell)
    return is_missing(cell) or (is_value(cell) and not is_date)


def _is_a_name(row: Row, above: Sequence[Row | None]) -> bool:
    """Whether a row is about something called Total: it is complete, and nothing in it is large."""
    others = [other for other in above if other and len(other) == len(row)]
    if not others or not all(row) or not says_total(row[0]) or row[0].lower() in _AVERAGES:
        return False
    for cells in zip(*others, row, strict=True):
        sizes = WrittenNumbers(pl.Series(cells)).values().abs()
        if sizes[-1] is not None and not (sizes.head(-1) >= sizes[-1]).any():
            return False
    return not _ends_in_totals(pl.DataFrame([*others, row], orient="row"))


def _ends_in_totals(frame: pl.DataFrame) -> bool:
    """Whether the last row adds up the others: in two columns, or in the only one that it fills."""
    if frame.height < _LEAST_ROWS:
        return False
    filled = [column for column in frame if column[-1] is not None]
    sums = sum(_ends_in_sum(column) for column in filled[-_COLUMNS_TRIED:])
    return sums >= 2 or sums == len(filled) == 1 < frame.width


def _ends_in_sum(column: pl.Series) -> bool:
    if column.dtype != pl.String or not is_value(column[-1].strip()):
        return False
    ending = plain_numbers(column.tail(2))
    if ending is not None and abs(ending[1] or 0) <= abs(ending[0] or 0):
        return False
    numbers = rough_numbers(column)
    above, last = numbers.head(-1), numbers[-1]
    if not last or (above != 0).sum() < _LEAST_ROWS - 1:
        return False
    return math.isclose(float(above.sum()), last, rel_tol=1e-6)
