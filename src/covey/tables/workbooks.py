"""Excel workbooks. The sheet is written out as text, so that one reader finds every table."""

import zlib
from dataclasses import replace
from pathlib import Path

import fastexcel
import polars as pl

from covey.decisions import Decision
from covey.errors import FileError, OptionError
from covey.mentions import mention
from covey.tables.delimited import open_text
from covey.tables.files import FREE_SHEET_CELLS, MAX_SHEET_CELLS, MAX_SHEET_SPARSITY, TextFile
from covey.tables.names import listed, match_name, name_key
from covey.tables.parts import Part
from covey.tables.sheet_xml import SheetSurvey, survey_sheet, with_old_errors
from covey.tables.vocabulary import called

_HEADER_ROWS = 10


def open_workbook(
    path: Path, name: str, sheet: str | int | None, saved: str | int | None, scratch: Path
) -> Part:
    """Return the sheet that was named, or else the `saved` one, or else the fullest."""
    try:
        book = fastexcel.read_excel(path.read_bytes())
        titles = _sheets_to_load(book.sheet_names, sheet, saved)
        surveys = {title: survey_sheet(path, book.sheet_names.index(title)) for title in titles}
        for title, survey in surveys.items():
            _check_extent(survey, f"The sheet {title!r} of {name}")
        if members := [each.member for each in surveys.values() if each.has_new_errors]:
            book = fastexcel.read_excel(with_old_errors(path, members))
        sheets = [
            book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
            for title in titles
        ]
        shown = [each for each in sheets if each.visible == "visible"] or sheets
        grids = {each.name: each.to_polars() for each in shown if each.width}
    except (fastexcel.FastExcelError, zlib.error) as error:
        raise FileError(
            f"{name} cannot be opened as a workbook: {str(error).splitlines()[0]}. "
            "Save a new copy of it, without a password if it has one."
        ) from None
    title = _data_sheet(grids, name)
    # One line to a row, so that messages give the row numbers that Excel shows.
    cells = grids[title].select(pl.all().str.replace_all(r"[\r\n]+", " ").replace("", None))
    if merges := surveys[title].merges:
        cells = _with_merges_filled(cells, merges)
    with scratch.open("wb") as text:  # Polars' own error would not tell a full disk.
        for rows in cells.iter_slices():
            text.write(rows.write_csv(include_header=False).encode())
    part = open_text(TextFile(scratch, name, temporary=True, unit="row"), scratch, ",")
    if len(grids) == 1:
        return part
    choice = Decision(
        f"Read the sheet {title!r} of {name}", "it holds the most data", mention("sheet")
    )
    return replace(part, decisions=(choice, *part.decisions))


def _check_extent(survey: SheetSurvey, sheet: str) -> None:
    """Raise if a sheet is too large. It is loaded as a rectangle, however empty that is."""
    if survey.area > max(FREE_SHEET_CELLS, MAX_SHEET_SPARSITY * survey.cells):
        raise FileError(
            f"{sheet} has only {survey.cells:,} values, but reaches down to the cell "
            f"{survey.last_cell} and across to column {survey.last_column}. Delete the stray "
            f"cells, or choose another {mention('sheet')}."
        )
    if survey.area > MAX_SHEET_CELLS:
        raise FileError(
            f"{sheet} has {survey.area:,} cells, over the limit of {MAX_SHEET_CELLS:,}. "
            "Save it as CSV."
        )


def _with_merges_filled(cells: pl.DataFrame, merges: list[tuple[int, int, int]]) -> pl.DataFrame:
    """Return the sheet with a merged cell's value in each of its rows. Money is not repeated."""
    for position in {at for at, _, _ in merges if 0 <= at < cells.width}:
        column = cells.to_series(position)
        if called(
            column.head(_HEADER_ROWS).drop_nulls(),
            "(<total>|<amount>).*|.*(<money>|<refund>|<discount>)",
        ):
            continue
        source = list(range(cells.height))
        for at, top, end in merges:
            if at == position and end < cells.height:
                source[top : end + 1] = [top] * (end + 1 - top)
        cells = cells.with_columns(column.fill_null(column.gather(source)))
    return cells


def _sheets_to_load(
    titles: list[str], sheet: str | int | None, saved: str | int | None
) -> list[str]:
    wanted = saved if sheet is None else sheet
    if wanted is None:
        return titles
    if (title := match_name(str(wanted), titles)) is not None:
        return [title]
    if str(wanted).isdecimal() and 1 <= int(wanted) <= len(titles):
        return [titles[int(wanted) - 1]]
    if sheet is None:
        return titles
    raise OptionError(
        f"There is no sheet {sheet!r}. Give {mention('sheet')} one of {listed(titles, 20)}."
    )


def _data_sheet(grids: dict[str, pl.DataFrame], name: str) -> str:
    """Return the title of the fullest sheet. Raises if another could as well be the data."""
    sizes = {title: sum(column.count() for column in grid) for title, grid in grids.items()}
    if not any(sizes.values()):
        raise FileError(f"{name} is empty. Export it again.")
    best = max(sizes, key=sizes.__getitem__)
    rivals = [
        title
        for title, grid in grids.items()
        if sizes[title] > 0.8 * sizes[best] or _heading(grid) == _heading(grids[best])
    ]
    if len(rivals) > 1:
        raise FileError(
            f"The sheets {listed(rivals)} of {name} all hold data. Choose one "
            f"with {mention('sheet')}, and add another's columns with {mention('join')}. "
            "To stack their rows, save each as a file of its own."
        )
    return best


def _heading(grid: pl.DataFrame) -> list[str]:
    rows = [[name_key(cell) for cell in row if cell] for row in grid.head(20).iter_rows()]
    return max(rows, key=len, default=[])
