"""What stands between the cells of a text file."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby

from covey.tables.cells import is_value
from covey.tables.options import MAX_CELL_BYTES

# The csv module's own limit is lower than ours, and can only be set for the whole process.
csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_BYTES))

_SEPARATORS = "\t;|,"  # Commas last: they also stand inside numbers and text
_LINES_TRIED = 60
# A cell ends at any space, or where cells hold spaces themselves, at two or more.
_ALIGNED_CELLS = (
    re.compile(r'"[^"]*"|\S+(?: \d\d?:\d\d\S*)?'),
    re.compile(r"\S+(?: \S+)*"),
)


def records(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def find_separator(head: str) -> str:
    """The separator that splits the most lines into the cleanest cells."""
    if hint := re.match(r'"?sep=([ -~\t])"?\r?\n', head):
        return hint[1] if hint[1] not in '" ' else ","
    splits = {separator: _first_rows(head, separator) for separator in _SEPARATORS}
    runs = {separator: _longest_run(rows) for separator, rows in splits.items()}
    if not any(runs.values()):
        return ","
    # The right separator also splits the header, so its run is the longest by at least one line.
    likely = [separator for separator in splits if runs[separator] >= 0.4 * max(runs.values())]
    shares = {separator: _value_share(splits[separator]) for separator in likely}
    clean = [separator for separator in likely if shares[separator] >= 0.4 * max(shares.values())]
    return max(clean, key=runs.__getitem__)


def find_alignment(head: str, separator: str) -> re.Pattern[str] | None:
    """The pattern of one cell, if the columns are set apart by spaces and not by `separator`."""
    separated = _first_rows(head, separator)
    if not separated or (len(separated[0]) > 1 and len(separated[0]) == usual_width(separated)):
        return None
    lines = [line for line in head.split("\n", _LINES_TRIED)[:_LINES_TRIED] if line.strip()]
    best, most = None, 0
    for pattern in _ALIGNED_CELLS:
        rows = [pattern.findall(line) for line in lines]
        width = usual_width(rows)
        even = sum(len(row) == width for row in rows)
        cleaner = usual_width(separated) == 1 or _value_share(rows) > _value_share(separated)
        if width > 1 and _value_share(rows) and cleaner and even > max(most, 0.7 * len(rows)):
            best, most = pattern, even
    return best


def usual_width(rows: Iterable[list[str]]) -> int:
    widths = Counter(len(row) for row in rows)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _first_rows(head: str, separator: str) -> list[list[str]]:
    rows = []
    try:
        for row in records(io.StringIO(head, newline=""), separator):
            if any(cell.strip() for cell in row):
                rows.append(row)
            if len(rows) == _LINES_TRIED:
                break
    except csv.Error:
        pass  # Under a wrong separator, quotes need not pair up
    return rows


def _longest_run(rows: list[list[str]]) -> int:
    runs = groupby(rows, key=lambda row: len(row) > 1)
    return max((len(list(run)) for is_split, run in runs if is_split), default=0)


def _value_share(rows: list[list[str]]) -> float:
    cells = [cell.strip() for row in rows for cell in row[:100] if cell.strip()]
    return round(sum(map(is_value, cells)) / max(len(cells), 1), 2)
