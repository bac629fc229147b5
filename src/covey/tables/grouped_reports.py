"""Reports whose rows stand in groups, each between a heading and a total that repeats it."""

import csv
import re
from dataclasses import replace
from pathlib import Path

from covey.errors import FileError
from covey.tables.files import TextFile
from covey.tables.layout import Layout, TextRow
from covey.tables.names import quoted
from covey.tables.separators import CsvError, records


def is_grouped(rows: list[TextRow], layout: Layout) -> bool:
    """Return whether an unnamed first column holds only headings, and the totals for them."""
    if layout.header is None or layout.header[0] or not layout.valued:
        return False
    marked = [row for row in rows[layout.first_row :] if row and row[0]]
    headings = {row[0] for row in marked if not any(row[1:])}
    totals = [row[0] for row in marked if any(row[1:])]
    return 2 * sum(not headings.isdisjoint(_may_close(cell)) for cell in totals) > len(totals)


def with_groups_filled(
    file: TextFile, separator: str, rows: list[TextRow], layout: Layout, scratch: Path
) -> TextFile:
    """Return a copy in which each row names its group, and headings and totals are empty lines."""
    titles = " ".join(cell for row in rows[: layout.header_row] for cell in row)
    grouped_by = re.search(r"(?i)\bby (\S+)", titles)  # As in "Sales by Customer Detail"
    headings: list[str] = []
    with (
        file.path.open(encoding="utf-8-sig", newline="") as source,
        scratch.open("w", encoding="utf-8", newline="") as target,
    ):
        writer = csv.writer(target, delimiter=separator, lineterminator="\n")
        try:
            for at, row in enumerate(records(source, separator)):
                if at == layout.header_row:
                    row[0] = grouped_by[1] if grouped_by else "group"
                writer.writerow(row if at < layout.first_row else _filled(row, headings))
        except (CsvError, UnicodeDecodeError) as error:
            raise FileError(f"{file.name} cannot be read: {error}. Export it again.") from None
    if headings:
        raise FileError(
            f"The group {quoted(headings[0])} in {file.name} has no row of totals, so it is not "
            "clear where it ends. Export the report again."
        )
    return replace(file, path=scratch, temporary=True)


def _filled(row: list[str], headings: list[str]) -> list[str]:
    """Return a row with its group, or no cells if it opens or closes one. Updates `headings`."""
    if not any(row):
        return []
    first, rest = row[0].strip(), row[1:]
    if not first:
        return [":".join(headings), *rest]
    if headings and headings[-1] in _may_close(first):
        headings.pop()
    elif not any(rest):
        headings.append(first)
    elif not first.lower().startswith("total"):
        return row
    return []


def _may_close(cell: str) -> set[str]:
    """Return the headings of which a cell could be the total."""
    found = re.fullmatch(r"(?i)total(?: for)? (.+)", cell)
    return {found[1], re.sub(r"(?i)(.*) with sub.*", r"\1", found[1])} if found else set()
