"""Where the table stands in a file: its header and columns, and the totals and remarks to skip."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low

import polars as pl

from covey.tables.cells import TOTAL, is_missing, is_value, says_total
from covey.tables.names import distinct_names, numbered_columns
from covey.tables.numbers import WrittenNumbers, plain_numbers, rough_numbers
from covey.tables.separators import usual_width

TextRow = list[str]  # Cells without their padding

MOST_TITLE_ROWS = 50
_RULE = re.compile(r"[-=+:| ]*[-=]{3}[-=+:| ]*|```\w*")

_LEAST_ROWS = 5
_COLUMNS_TRIED = 8
_AVERAGES = ("average", "mean")
_STATISTICS = ("min", "max", "minimum", "maximum", "median", "count", "std", "stdev")


@dataclass(frozen=True)
class Layout:
    header: TextRow | None  # As written
    header_row: int
    first_row: int  # Of the data
    width: int  # Cells in a row, empty ones at the end included
    names: tuple[str, ...]
    positions: tuple[int, ...]  # Of the named columns
    notes: tuple[int, ...]  # Positions of remarks beside the table
    valued: frozenset[int]  # Positions that hold numbers or dates
    worded: frozenset[int]  # Positions that hold text of several words
    required: int  # Cells up to the last column that is nearly always filled

    def fit(self, row: TextRow) -> TextRow | None:
        """Return a row of another width, padded or cut, or None if its cells may have shifted."""
        beyond = row[self.width :]
        if len(row) < self.required or not self._values_in_place(row):
            return None
        # Whoever writes one empty cell at the end writes them all, so another has gone missing.
        if len(row) <= self.positions[-1] and not row[-1]:
            return None
        # A stray separator pushes a cell into a last column that is usually empty.
        if beyond and (beyond[0] or (self.required < self.width and row[self.width - 1])):
            return None
        return (row + [""] * self.width)[: self.width]

    def _values_in_place(self, row: TextRow) -> bool:
        cells = [row[position] for position in self.valued if position < len(row)]
        return all(is_value(cell) or is_missing(cell) for cell in cells)


def find_layout(rows: list[TextRow]) -> Layout:
    """Return the layout of a file that begins with these rows, of which some are filled."""
    filled = [row for row in rows if any(row)]
    valued = _valued_positions(filled[len(filled) // 3 :][-100:])
    header_row, has_header = _find_header(rows, valued)
    header, first_row = _full_header(rows, header_row, valued) if has_header else ([], header_row)
    body = [row for row in rows[first_row:] if any(row)]
    width = _width(header, body) if has_header else usual_width(body)
    labels = (header + [""] * width)[:width] if has_header else numbered_columns(width)
    shares = _filled_shares(body, width)
    positions = _table_positions(labels if has_header else [""] * width, shares)
    return Layout(
        header=rows[header_row] if has_header else None,
        header_row=header_row,
        first_row=first_row,
        width=width,
        names=distinct_names(labels[position] for position in positions),
        positions=positions,
        notes=tuple(sorted({at for at in range(width) if shares[at]} - set(positions))),
        valued=valued & frozenset(positions),
        worded=_worded_positions(body[:-3] or body[:1]),  # The last rows may be remarks
        required=_required(body, shares),
    )


def _find_header(rows: list[TextRow], valued: frozenset[int]) -> tuple[int, bool]:
    """Return the table's first row, and whether that row holds names."""
    counts = [_count(row) for row in rows if any(row)]
    usual = median_low(counts[len(counts) // 3 :])
    least = max(min(usual, 2), usual // 2)
    wide = [at for at, row in enumerate(rows) if _count(row) >= least and not is_rule(row)]
    tried = MOST_TITLE_ROWS + 3  # Then the header, and two rows that show it to be one
    wide = wide[:tried] or [next(at for at, row in enumerate(rows) if any(row))]
    if not valued:
        fullest = max(_count(rows[at]) for at in wide)
        return next(at for at in wide if _count(rows[at]) >= 0.7 * fullest), True
    labels = {at: _count_labels(rows[at], valued) for at in wide}
    is_data = {at: not labels[at] and _count(rows[at]) >= usual for at in wide}
    data = next((a for a, b in pairwise(wide) if is_data[a] and is_data[b]), len(rows))
    if above := [at for at in wide if at < data and labels[at]]:
        width = usual_width(rows[at] for at in wide)
        fitness = {at: (labels[at], len(rows[at]) == width, _count(rows[at])) for at in above}
        return max(above, key=fitness.__getitem__), True
    return wide[0], _counts_upward(rows[wide[0]], [rows[at] for at in wide[1:]])


def _full_header(rows: list[TextRow], at: int, valued: frozenset[int]) -> tuple[TextRow, int]:
    """Return the names, completed from the header's other lines, and the first row of data."""
    header, below = rows[at], at + 1
    while below < len(rows) - 1 and _is_subheading(rows[below], valued):
        header = _fill_blanks(header, rows[below])
        below += 1
    if at and _count(rows[at - 1]) > 1:
        header = _fill_blanks(header, rows[at - 1])
    return header, below


def _worded_positions(rows: list[TextRow]) -> frozenset[int]:
    return frozenset(position for row in rows for position, cell in enumerate(row) if " " in cell)


def _valued_positions(rows: list[TextRow]) -> frozenset[int]:
    def holds_values(position: int) -> bool:
        cells = [row[position] for row in rows if position < len(row)]
        cells = [cell for cell in cells if not is_missing(cell)]
        return 2 * sum(map(is_value, cells)) >= max(len(cells), 1)

    return frozenset(filter(holds_values, range(usual_width(rows))))


def _counts_upward(row: TextRow, body: list[TextRow]) -> bool:
    """Return whether a row of numbers is a header all the same: 0, 1, 2 or 2022, 2023, 2024."""

    def steps(cells: TextRow) -> set[int]:
        numbers = [cell for cell in cells if is_value(cell)]
        if not all(re.fullmatch(r"[0-9]{1,4}(-[0-9]{2}){0,2}", cell) for cell in numbers):
            return set()
        return {b - a for a, b in pairwise(int(cell.replace("-", "")) for cell in numbers)}

    numbers = [cell for cell in row if is_value(cell)]
    if steps(row) - {89} != {1} or any(steps(other) == {1} for other in body):  # 89: a new year
        return False
    if numbers[0] == "0":
        return len(numbers) > 2 or not any(map(steps, body))
    return bool(re.match(r"(19|20)\d\d", numbers[0]))


def _is_subheading(row: TextRow, valued: frozenset[int]) -> bool:
    """Return whether a row is a ruled line, a row of units, or the second line of the header."""
    if is_rule(row):
        return True
    if not valued or not any(row) or any(map(is_value, row)):
        return False
    only_units = all(position in valued for position, cell in enumerate(row) if cell)
    only_units &= "-" in row or _count_labels(row, valued) > 0
    return only_units or 2 * _count_labels(row, valued) > len(valued) > 1


def _table_positions(labels: TextRow, shares: list[float]) -> tuple[int, ...]:
    """Return the positions of the table's columns.

    Empty columns with no name are left out, and so are sparse ones with no name or beyond a gap.
    """
    positions: list[int] = []
    beyond_gap = False
    for position, (label, share) in enumerate(zip(labels, shares, strict=True)):
        inside = not any(labels) and share and not beyond_gap
        if share >= 0.5 or inside or (label and not beyond_gap):
            positions.append(position)
            beyond_gap = False
        elif positions and not share and not label:
            beyond_gap = max(shares[position:]) < 0.5
    return tuple(positions)


def _width(header: TextRow, body: list[TextRow]) -> int:
    """Return the header's width, or the rows' where they only add empty cells."""
    usual = usual_width(body)
    padded = not any(any(row[len(header) : usual]) for row in body)
    return usual if usual > len(header) and padded else len(header)


def _filled_shares(body: list[TextRow], width: int) -> list[float]:
    return [
        sum(position < len(row) and bool(row[position]) for row in body) / max(len(body), 1)
        for position in range(width)
    ]


def _required(body: list[TextRow], shares: list[float]) -> int:
    # One short row must not excuse itself by making its last column look optional.
    optional = [(share < 0.9 and (1 - share) * len(body) > 1.5) or not share for share in shares]
    return max((position + 1 for position, skip in enumerate(optional) if not skip), default=1)


def _fill_blanks(header: TextRow, other: TextRow) -> TextRow:
    spare = other + [""] * len(header) if not is_rule(other) else [""] * len(header)
    return [name or alternative for name, alternative in zip(header, spare, strict=False)]


def _count(row: TextRow) -> int:
    return sum(map(bool, row))


def _count_labels(row: TextRow, valued: frozenset[int]) -> int:
    cells = [row[position] for position in valued if position < len(row)]
    return sum(not is_value(cell) and not is_missing(cell) for cell in cells)


def is_rule(row: TextRow) -> bool:
    return any(row) and all(_RULE.fullmatch(cell) for cell in row if cell)


def count_data_rows(rows: Sequence[TextRow | None], layout: Layout) -> int:
    """Return how many of a file's last rows precede its footer. None stands for part of a row."""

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


def may_be_footer(cells: list[str], layout: Layout) -> bool:
    """Return whether a file's last line, cut at each separator, could be other than data."""
    row = [cell.strip('" \r') for cell in cells]
    return len(row) < layout.width or not row[0] or _is_footer(row, layout, after_gap=True)


def _among_summaries(rows: Sequence[TextRow | None], at: int) -> bool:
    """Return whether a row such as 'Max' stands next to 'Min' or 'Average', and so is no person."""
    labels = [row[0].lower() if row else "" for row in rows[max(at - 1, 0) : at + 2]]
    found = {label for label in labels if label in _STATISTICS or label in _AVERAGES}
    return len(found) > 1 and labels[min(at, 1)] in found


def without_totals(frame: pl.DataFrame) -> pl.DataFrame:
    """Return the table without its subtotals, or a last row that adds up the others."""
    first = [column for column in frame[:, :_COLUMNS_TRIED] if column.dtype == pl.String]
    sparse = [column for column in first if column.has_nulls()]
    for column in first[:3] if sparse else []:
        marked = column.str.contains(f"(?i)^(?:.* )?{TOTAL}$").fill_null(False)
        # A subtotal leaves empty some column that every real row fills.
        if marked.any() and any(other.is_null().equals(marked) for other in sparse):
            return frame.filter(~marked)
    return frame.head(-1) if _ends_in_totals(frame) else frame


def _is_footer(row: TextRow, layout: Layout, after_gap: bool) -> bool:
    cells = [(position, cell) for position, cell in enumerate(row) if cell]
    if not cells or is_rule(row):
        return True
    (position, first), rest = cells[0], cells[1:]
    is_statistic = first.lower() in _STATISTICS and (after_gap or position in layout.valued)
    if says_total(first) or is_statistic:
        return all(_is_figure(cell) for _, cell in rest) and bool(layout.valued)
    if after_gap and 4 * len(cells) <= layout.required and rest and _is_phrase(rest[-1][1]):
        return True  # Such as '83' and 'record(s) downloaded'
    if is_value(first) or is_missing(first) or len(layout.names) == 1:
        return False
    if rest:
        return len(rest) == 1 and first.endswith(":")
    wordy = len(first.split()) > 2 and position not in layout.worded
    return after_gap or wordy or ":" in first or first[0] in "(*" or position in layout.valued


def _is_phrase(cell: str) -> bool:
    return " " in cell and not is_value(cell)


def _is_figure(cell: str) -> bool:
    """Return whether a cell is a number or a placeholder. A date would show a real row."""
    is_date = re.search(r"\d[-/]\w+[-/]\d|\.\d\d?\.", cell)
    return is_missing(cell) or (is_value(cell) and not is_date)


def _is_a_name(row: TextRow, above: Sequence[TextRow | None]) -> bool:
    """Return whether a row is about something called Total: complete, and with no large value."""
    others = [other for other in above if other and len(other) == len(row)]
    if not others or not all(row) or not says_total(row[0]) or row[0].lower() in _AVERAGES:
        return False
    for cells in zip(*others, row, strict=True):
        sizes = WrittenNumbers(pl.Series(cells)).values().abs()
        if sizes[-1] is not None and not (sizes.head(-1) >= sizes[-1]).any():
            return False
    return not _ends_in_totals(pl.DataFrame([*others, row], orient="row"))


def _ends_in_totals(frame: pl.DataFrame) -> bool:
    """Return whether the last row adds up the others, in two columns or in its only one."""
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
