"""Delimited text: find the table in a file, cut it into blocks of whole rows, and read those.

Polars reads the regular blocks, and the csv module the rest.
"""

import codecs
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl
import polars.selectors as cs

from covey.decisions import Decision
from covey.errors import FileError
from covey.tables.cells import is_missing, is_value, says_total
from covey.tables.files import MAX_CELL_BYTES, MAX_COLUMNS, MAX_LINE_BYTES, TextFile
from covey.tables.grouped_reports import is_grouped, with_groups_filled
from covey.tables.layout import MOST_TITLE_ROWS, Layout, TextRow, count_data_rows, find_layout
from covey.tables.names import quoted
from covey.tables.parts import BLOCK_BYTES, Block, Part, Types
from covey.tables.separators import (
    CsvError,
    find_separator,
    find_splitter,
    has_table_further_down,
    records,
    usual_width,
    with_tabs,
)
from covey.wording import counted

_HEAD_BYTES = 256_000
_HEAD_ROWS = 300
_FOOTER_LINES = 30
# A stretch of one row in 200, wherever it stands, shows in so many evenly spaced runs of rows.
_RUNS, _RUN_ROWS = 200, 40


@dataclass(frozen=True)
class TextBlock(Block):
    file: TextFile
    separator: str
    layout: Layout
    columns: tuple[str, ...]
    start: int
    end: int
    carried: tuple[bytes, int] | None = None  # The bytes, and the number of lines before them

    def read(self, columns: Sequence[str], likely: Types | None = None) -> pl.DataFrame:
        where = dict(zip(self.columns, map(str, self.layout.positions), strict=True))
        data, wanted = self._data(), [where[name] for name in columns]
        text = pl.Schema({str(position): pl.String for position in range(self.layout.width)})
        typed = pl.Schema(text)
        typed.update({where[name]: kind() for name, kind in (likely or {}).items()})
        frame = self._read_regular(data, typed, wanted) if likely else None
        if frame is None:
            frame = self._without_repeated_headers(self._read_text(data, text, wanted))
        spans_lines = b'"' in data and frame.height <= data.rstrip().count(b"\n")
        if spans_lines and (mended := self._without_stray_quotes(data)) != data:
            return replace(self, carried=(mended, self._lines_before())).read(columns, likely)
        self._check_lengths(frame, data)
        return pl.DataFrame({name: frame[where[name]] for name in columns})

    def locate(self, column: str, value: str) -> str:
        position = self.layout.positions[self.columns.index(column)]
        lines = (line for line, row in self._rows(self._data()) if row[position] == value.strip())
        return self._place(next(lines, 1))

    def portable(self) -> Block:
        if not self.file.temporary:
            return self
        return replace(self, carried=(self._data(), self._lines_before()))

    def _without_stray_quotes(self, data: bytes) -> bytes:
        """Return the data without each opening quote that would make one cell of whole rows."""
        separator, gaps = self.separator.encode(), self.layout.width - 1

        def mended(cell: re.Match[bytes]) -> bytes:
            lines = cell[1].split(b"\n")
            if len(lines) == 1 or cell[1].count(separator) < gaps * (len(lines) - 1):
                return cell[0]
            row = [each.strip() for each in lines[1].decode(errors="replace").split(self.separator)]
            valued = [at for at in self.layout.valued if at < len(row)]
            if not valued or not all(is_value(row[at]) or is_missing(row[at]) for at in valued):
                return cell[0]
            return cell[1]

        return re.sub(rb'(?<![^\n%s])"([^"]*+(?:""[^"]*+)*+)"' % re.escape(separator), mended, data)

    def _read_text(self, data: bytes, schema: pl.Schema, wanted: list[str]) -> pl.DataFrame:
        if (frame := self._read_regular(data, schema, wanted)) is not None:
            return frame
        rows = [row for _, row in self._rows(data)]
        return pl.DataFrame(rows, schema, orient="row").select(pl.all().replace("", None))

    def _read_regular(
        self, data: bytes, schema: pl.Schema, wanted: list[str]
    ) -> pl.DataFrame | None:
        """Return the rows as Polars reads them, or None if a width or a quote is irregular."""
        if b'"' in data and f'{self.separator} "'.encode() in data:
            return None
        chosen = sorted({*wanted, *map(str, self.layout.positions[:2])})
        narrow = 2 * len(chosen) < len(schema)
        rows = pl.scan_csv(
            data, has_header=False, separator=self.separator, schema=schema, null_values=""
        )
        try:
            frame = (rows.select(chosen) if narrow else rows).collect()
        except pl.exceptions.PolarsError:
            return None
        # Polars pads a short row, and overlooks a long one unless it reads every column.
        if (narrow or frame[:, -1].has_nulls()) and not self._is_even(data):
            return None
        if not all(column.has_nulls() for column in frame):
            return frame
        filled = frame.filter(pl.any_horizontal(pl.all().is_not_null()))
        unsure = narrow and filled.height < frame.height
        return self._read_regular(data, schema, schema.names()) if unsure else filled

    def _is_even(self, data: bytes) -> bool:
        """Return whether every line that is not empty has the right number of separators."""
        separator = self.separator.encode()
        others = bytes(set(range(256)) - set(separator + b'"\n'))
        line = separator * (self.layout.width - 1) + b"\n"

        def even(text: bytes) -> bool:
            marks = text.translate(None, others) + (b"" if text.endswith(b"\n") else b"\n")
            marks = b"".join(marks.replace(b'""', b"").split(b'"')[::2])
            return marks == line * (len(marks) // len(line))

        return even(data) or even(re.sub(rb"\n(?:\r?\n)+", b"\n", data).lstrip(b"\r\n"))

    def _rows(self, data: bytes) -> Iterator[tuple[int, TextRow]]:
        """Yield each filled row, with its line in the block."""
        try:
            text = data.decode()
        except UnicodeDecodeError:
            text = self.file.decode(data, self._lines_before())
        # Padding after a closing quote is harmless, but the strict reader would stop at it.
        text = re.sub(f'" +(?=[{re.escape(self.separator)}\r\n])', '"', text)
        reader = records(io.StringIO(text, newline=""), self.separator, strict=True)
        line = 1
        try:
            for cells in reader:
                row = [cell.strip() for cell in cells]
                if any(row):
                    yield line, row if len(row) == self.layout.width else self._fit(row, line)
                line = reader.line_num + 1  # type: ignore[attr-defined]
        except CsvError:
            raise FileError(
                f"The row on {self._place(line)} has a quote that is not closed properly, or a "
                f'cell over the limit of {MAX_CELL_BYTES:,} bytes. Inside quotes, write " as "".'
            ) from None

    def _fit(self, row: TextRow, line: int) -> TextRow:
        if (fitted := self.layout.fit(row)) is not None:
            return fitted
        cause = (
            f"A cell may hold an unquoted {self.separator!r}, as in a name or a decimal number"
            if len(row) > self.layout.width
            else "A cell is missing, or the file was cut short"
        )
        raise FileError(
            f"The row on {self._place(line)} has {len(row)} fields, where the table has "
            f"{self.layout.width}: {quoted(self.separator.join(row))}. {cause}. "
            "Correct the row, or export the file again with quoted fields."
        )

    def _without_repeated_headers(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Return the rows without the headers that are left when exports are joined end to end."""
        header = self.layout.header or []
        named = [at for at in self.layout.positions[:2] if at < len(header) and header[at]]
        if len(named) < 2 or not (frame[str(named[1])] == header[named[1]]).any():
            return frame
        same = [pl.col(str(at)).str.strip_chars("\ufeff ").eq_missing(header[at]) for at in named]
        return frame.filter(~pl.all_horizontal(same))

    def _check_lengths(self, frame: pl.DataFrame, data: bytes) -> None:
        # A cell that long leaves a stretch with no line end, unless it is quoted.
        starts = range(0, len(data) - MAX_CELL_BYTES // 2, MAX_CELL_BYTES // 2)
        if b'"' not in data and all(data.find(b"\n", at, at + starts.step) >= 0 for at in starts):
            return
        if any(
            (column.str.len_bytes() > MAX_CELL_BYTES).any() for column in frame.select(cs.string())
        ):
            raise FileError(
                f"{self.file.name} has a cell over the limit of {MAX_CELL_BYTES:,} bytes. "
                "Look for a quote that is never closed, or leave that column out of the export."
            )

    def _data(self) -> bytes:
        return self.carried[0] if self.carried else self.file.read(self.start, self.end)

    def _lines_before(self) -> int:
        return self.carried[1] if self.carried else self.file.lines_before(self.start)

    def _place(self, line: int) -> str:
        return self.file.place(self._lines_before() + line)


@dataclass(frozen=True, eq=False)
class TextPart(Part):
    body: TextBlock

    @property
    def has_rows(self) -> bool:
        return self.body.start < self.body.end

    @property
    def estimated_rows(self) -> int:
        first = self.sample_block()
        assert isinstance(first, TextBlock)
        length = self.body.end - self.body.start
        return self.sample.height * length // max(first.end - first.start, 1)

    @property
    def separator(self) -> str | None:
        return self.body.separator if self.body.file.unit == "line" else None

    def blocks(self, size: int = BLOCK_BYTES) -> Iterator[Block]:
        start, end = self.body.start, self.body.end
        while True:
            cut = _row_boundary(self.body.file, start, start + size, end)
            yield replace(self.body, columns=self.columns, start=start, end=cut)
            if (start := cut) >= end:
                return

    def spread(self, columns: Sequence[str]) -> pl.DataFrame:
        body, length = self.body, self.body.end - self.body.start
        if length <= BLOCK_BYTES:
            return super().spread(columns)
        size = _RUN_ROWS * length // max(self.estimated_rows, _RUNS * _RUN_ROWS)
        runs = [body.file.read(body.end - size, body.end) + b"\n\n"]
        starts = range(body.start, body.end - size, length // _RUNS)
        runs += [body.file.read(start, start + size) for start in starts]
        rows = [row for run in runs for row in _whole_rows(run, body.separator, body.layout.width)]
        where = dict(zip(self.columns, body.layout.positions, strict=True))
        found = {name: [row[where[name]] or None for row in rows] for name in columns}
        return pl.DataFrame(found, dict.fromkeys(columns, pl.String))


def open_text(file: TextFile, scratch: Path, separator: str | None = None) -> Part:
    """Return the table in a text file. `scratch` is a free path, in case it must be rewritten."""
    start = len(codecs.BOM_UTF8) if file.read(0, 3) == codecs.BOM_UTF8 else 0
    size = file.path.stat().st_size
    head = file.decode(file.read(start, _row_boundary(file, start, _HEAD_BYTES, size)))
    if separator is None:
        _check_is_table(file, head)
        separator = find_separator(head)
        if split := find_splitter(head, separator):
            return open_text(with_tabs(file, split, scratch), scratch, "\t")
    rows, offsets = _head_rows(file, head, separator)
    _split_wrapped_header(rows, separator)
    if separator == "\t":
        _name_the_row_names(rows)
    layout = find_layout(rows)
    if separator == "," and _is_one_column(rows, layout):
        return open_text(file, scratch, ";")
    if is_grouped(rows, layout):
        filled = with_groups_filled(file, separator, rows, layout, scratch.with_suffix(".rows"))
        part = open_text(filled, scratch, separator)
        choice = f"Gave each row of {file.name} the heading above it"
        decision = Decision(choice, "the report is in groups, whose totals are not data")
        return replace(part, decisions=(decision, *part.decisions))
    if layout.width == 1 and has_table_further_down(head):
        raise FileError(
            f"{file.name} has more lines above its header than the limit of {MOST_TITLE_ROWS}. "
            "Delete them."
        )
    start += offsets[layout.first_row]
    end, footer = _find_end(TextBlock(file, separator, layout, layout.names, start, size))
    decisions = tuple(_describe(file.name, layout, rows, footer))
    body = TextBlock(file, separator, layout, layout.names, start, end)
    return TextPart(file.name, layout.names, decisions, body)


def _row_boundary(file: TextFile, start: int, near: int, end: int) -> int:
    """Return the first line end after `near` that is not inside quotes."""
    if near >= end:
        return end
    with file.path.open("rb") as stream:
        stream.seek(start)
        data = stream.read(near - start)
        line = stream.readline(MAX_LINE_BYTES)
        if len(line) == MAX_LINE_BYTES:
            raise FileError(
                f"{file.name} has a line over the limit of {MAX_LINE_BYTES:,} bytes. "
                "Export it as CSV, with one row to a line."
            )
        first = stream.tell()
        quotes = (data.count(b'"') if b'"' in data else 0) + line.count(b'"')
        while quotes % 2 and line and stream.tell() < first + MAX_CELL_BYTES:
            line = stream.readline(MAX_CELL_BYTES)
            quotes += line.count(b'"')
        # A quote that never closes is an inch sign, or a fault that reading will report.
        return min(first if quotes % 2 or not line.endswith(b"\n") else stream.tell(), end)


def _check_is_table(file: TextFile, head: str) -> None:
    if re.match(r'\s*(\[\s*[\[{]|\{\s*"|<[?!a-zA-Z][^,;\t]*>|%PDF)', head):
        raise FileError(
            f"{file.name} holds JSON, HTML, XML or PDF, and not rows and columns. "
            "Export it as CSV, Excel or Parquet."
        )


def _head_rows(file: TextFile, head: str, separator: str) -> tuple[list[TextRow], list[int]]:
    """Return the first rows, and the byte at which each begins. Comments count as one cell."""
    stream = io.StringIO(head, newline="")
    rows: list[TextRow] = []
    offsets, done, filled = [0], 0, 0
    try:
        for cells in records(iter(stream.readline, ""), separator):
            if len(cells) > MAX_COLUMNS:
                raise FileError(
                    f"{file.name} has {len(cells):,} columns, over the limit of {MAX_COLUMNS:,}. "
                    "Export only the columns that you need."
                )
            rows.append([cell.strip() for cell in cells])
            offsets.append(offsets[-1] + len(head[done : stream.tell()].encode()))
            done, filled = stream.tell(), filled + any(rows[-1])
            if filled == _HEAD_ROWS:
                break
    except CsvError:
        line = head.count("\n", 0, done) + 1
        raise FileError(
            f"The row on {file.place(line)} has a cell over the limit "
            f"of {MAX_CELL_BYTES:,} bytes. Look for a quote that is never closed."
        ) from None
    if not filled:
        raise FileError(f"{file.name} is empty. Export it again.")
    return rows, offsets


def _is_one_column(rows: list[TextRow], layout: Layout) -> bool:
    """Return whether one name stands above the likes of 12,5, whose commas are decimal marks."""
    body = [",".join(row) for row in rows[1:] if any(row)]
    named_once = layout.header is None and len(rows[0]) == 1 and layout.width == 2
    return named_once and all(re.fullmatch(r"-?\d+(,\d+)?", line) for line in body)


def _split_wrapped_header(rows: list[TextRow], separator: str) -> None:
    """Split a first line that was saved as one quoted cell, if that gives a name to each column."""
    if rows[0] and not any(rows[0][1:]) and "\n" not in rows[0][0]:
        names = [cell.strip() for cell in next(records([rows[0][0]], separator), [])]
        if len(names) == usual_width(rows[1:]) > 2 and any(map(is_value, rows[1])):
            rows[0] = names


def _name_the_row_names(rows: list[TextRow]) -> None:
    """Add the blank heading that R and pandas leave out above their row names."""
    body = [row for row in rows[1:] if any(row)]
    one_longer = all(len(row) == len(rows[0]) + 1 and row[-1] for row in body)
    if len(rows[0]) > 1 and one_longer and len({row[0] for row in body}) == len(body) > 1:
        rows[0].insert(0, "")


def _find_end(block: TextBlock) -> tuple[int, list[str]]:
    """Return where the data ends, and the totals and remarks that follow it."""
    start = max(block.start, block.end - _HEAD_BYTES)
    tail = block.file.read(start, block.end).rstrip(b"\r\n \x1a" + block.separator.encode())
    lines = tail.split(b"\n")
    if start > block.start:
        del lines[0]  # It may begin in the middle of a row.
    lines = lines[-_FOOTER_LINES:]
    rows = [_cells(line, block.separator) for line in lines]
    kept = count_data_rows(rows, block.layout)
    footer = [next(filter(None, row)) for row in rows[kept:] if row and any(row)]
    if kept < len(lines):
        return start + len(tail) - len(b"\n".join(lines[kept:])), footer
    # The last row keeps the empty cells that were stripped with the empty rows.
    rest = block.file.read(start + len(tail), block.end)
    return start + len(tail) + len(re.split(b"[\r\n\x1a]", rest)[0]), footer


def _cells(line: bytes, separator: str) -> TextRow | None:
    """Return the cells of a line, or None if it is only part of a row."""
    if line.count(b'"') % 2:
        return None
    text = line.decode(errors="replace").replace("\r", "")
    return [cell.strip() for cell in next(records([text], separator), [])]


def _whole_rows(run: bytes, separator: str, width: int) -> list[TextRow]:
    """Return the rows in a run of bytes that may begin and end anywhere, even inside quotes."""
    text = run.decode(errors="replace").replace("\r", "")
    readings: list[list[TextRow]] = [[]]
    for opening in ("", '"'):
        with suppress(CsvError):
            rows = list(records(io.StringIO(opening + text), separator))[1:-1]
            readings.append([[cell.strip() for cell in row] for row in rows if len(row) == width])
    return max(readings, key=len)


def _describe(
    name: str, layout: Layout, rows: list[TextRow], footer: list[str]
) -> Iterator[Decision]:
    above = [row for row in rows[: layout.header_row] if any(row)]
    below = [row for row in rows[layout.header_row + 1 : layout.first_row] if any(row)]
    for skipped, where in ((above, "above the table"), (below, "under the header")):
        if skipped:
            yield Decision(
                f"Skipped {counted(len(skipped), 'row')} {where} in {name}", "titles are not data"
            )
    if layout.header is None:
        yield Decision(f"Numbered the columns of {name}", "its first row is data, and not names")
    if layout.notes:
        yield Decision(f"Skipped the notes beside the table in {name}", "they are not a column")
    if footer:
        kind = f"a totals row ({quoted(footer[0])})" if says_total(footer[0]) else "a remark"
        yield Decision(
            f"Skipped {counted(len(footer), 'row')} at the end of {name}", f"{kind} is not data"
        )
