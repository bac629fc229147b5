"""Sources that come with types: Parquet and JSON lines, frames, Arrow data, arrays and lists."""

import base64
import codecs
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl
import polars.selectors as cs

from covey.errors import FileError
from covey.tables.files import MAX_LINE_BYTES, TempFolder, TextFile, no_room
from covey.tables.names import distinct_names, numbered_columns
from covey.tables.parts import BLOCK_BYTES, ONE_BLOCK, Block, Part, Types

_ROW_BYTES = 16  # Typed rows cost less to read than lines of text, so a block holds more
_HELD_BYTES = 128_000_000  # Of rows that arrive in batches, this much stays in memory.


@dataclass(frozen=True, eq=False)
class FrameBlock(Block):
    name: str
    rows: pl.LazyFrame
    offset: int
    temporary: bool

    def read(self, columns: Sequence[str], likely: Types | None = None) -> pl.DataFrame:
        try:
            frame = self.rows.select(cs.by_name(columns)).collect()
        except (pl.exceptions.PolarsError, OSError) as error:
            raise _unreadable(self.name, error) from None
        return pl.DataFrame([_simple(column) for column in frame])

    def locate(self, column: str, value: str) -> str:
        row = self.read([column])[column].cast(pl.String).index_of(value) or 0
        return f"row {self.offset + row + 1} of {self.name}"

    def portable(self) -> Block:
        if not self.temporary:
            return self
        return FrameBlock(self.name, self.rows.collect().lazy(), self.offset, temporary=False)


@dataclass(frozen=True, eq=False)
class FramePart(Part):
    rows: pl.LazyFrame
    height: int
    temporary: bool  # Only this process can reach the rows

    @property
    def has_rows(self) -> bool:
        return self.height > 0

    def whole(self) -> pl.DataFrame:
        return next(self.blocks(ONE_BLOCK)).read(self.columns)

    def blocks(self, size: int = BLOCK_BYTES) -> Iterator[Block]:
        named = self.rows.rename(dict(zip(self.rows.collect_schema(), self.columns, strict=True)))
        step = max(size // _ROW_BYTES, 1)
        for offset in range(0, max(self.height, 1), step):
            rows = named.slice(offset, min(step, self.height))
            yield FrameBlock(self.name, rows, offset, self.temporary)


def open_parquet(path: Path, name: str, temporary: bool) -> Part:
    try:
        rows = pl.scan_parquet(path.resolve(), glob=False, hive_partitioning=True)
        if _has_offsets(path):
            return _part(name, _in_local_time(rows), temporary=True)
        return _part(name, rows, temporary)
    except (pl.exceptions.PolarsError, OSError) as error:
        raise _unreadable(name, error) from None


def open_arrow(path: Path, name: str, temporary: bool) -> Part:
    """Return an Arrow file, which is also known as Feather."""
    try:
        return _part(name, pl.scan_ipc(path.resolve(), glob=False), temporary)
    except (pl.exceptions.PolarsError, OSError) as error:
        raise _unreadable(name, error) from None


def open_batches(name: str, batches: Iterable[pl.DataFrame], scratch: TempFolder) -> Part:
    """Return rows that arrive in batches, each with its own types. Many rows wait on disk."""
    kept, size = [], 0.0
    for batch in batches:
        # A column of nulls has no type yet, and must not turn other batches into text.
        frame = pl.DataFrame([each if each.dtype == pl.Null else _simple(each) for each in batch])
        size += frame.estimated_size()
        kept.append(frame.lazy() if size <= _HELD_BYTES else _on_disk(frame, name, scratch.path()))
    rows = pl.concat(kept, how="diagonal_relaxed") if kept else pl.LazyFrame()
    return _part(name, rows, temporary=True)


def _on_disk(frame: pl.DataFrame, name: str, path: Path) -> pl.LazyFrame:
    try:
        frame.write_ipc(path)
    except OSError as error:
        raise no_room(name, first_line(error)) from None
    return pl.scan_ipc(path, glob=False)


def is_json_lines(file: TextFile) -> bool:
    """Return whether the file starts with a JSON object that has a field."""
    head = file.read(0, 1_000).removeprefix(codecs.BOM_UTF8)
    return re.match(rb'\s*\{\s*"[^"]*"\s*:', head) is not None


def open_json_lines(file: TextFile, scratch: TempFolder) -> Part:
    """Return a file with an object on each line. A nested field becomes `customer.id`."""
    return open_batches(file.name, _json_batches(file), scratch)


def _json_batches(file: TextFile) -> Iterator[pl.DataFrame]:
    with file.path.open("rb") as stream:
        start = 0
        while data := stream.read(BLOCK_BYTES) + stream.readline(MAX_LINE_BYTES):
            data = data.removeprefix(codecs.BOM_UTF8)
            try:
                rows = pl.read_ndjson(data, infer_schema_length=None) if data.strip() else None
            except pl.exceptions.PolarsError as error:
                raise _json_fault(file, data, file.lines_before(start), error) from None
            if rows is not None:
                yield pl.DataFrame([field for column in rows for field in _fields(column)])
            start = stream.tell()


def _fields(column: pl.Series) -> Iterator[pl.Series]:
    if column.dtype != pl.Struct:
        yield column
        return
    for field in column.struct.unnest():
        yield from _fields(field.alias(f"{column.name}.{field.name}"))


def _json_fault(file: TextFile, data: bytes, lines_before: int, error: Exception) -> FileError:
    for line, text in enumerate(data.split(b"\n"), lines_before + 1):
        try:
            is_sound = not text.strip() or isinstance(json.loads(text), dict)
        except (ValueError, RecursionError):
            is_sound = False
        if not is_sound:
            return FileError(
                f"The text on {file.place(line)} is not a whole JSON object. Correct that line, "
                "or export the file again as JSON lines, with one object on each line."
            )
    return _unreadable(file.name, error)


def _has_offsets(path: Path) -> bool:
    """Return whether a Parquet file gives a time zone as an offset, such as +05:30."""
    with path.open("rb") as file:
        schema = pl.read_parquet_metadata(file).get("ARROW:schema", "")
    return re.search(rb"\x06\0\0\0[-+]\d\d:\d\d", base64.b64decode(schema)) is not None


def _in_local_time(rows: pl.LazyFrame) -> pl.LazyFrame:
    # Polars knows only whole hours, and has no other way to be told to let the rest pass.
    os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"
    for name, kind in rows.collect_schema().items():
        if isinstance(kind, pl.Datetime) and re.fullmatch(r"[-+]\d\d:\d\d", kind.time_zone or ""):
            offset = datetime.strptime(str(kind.time_zone), "%z").utcoffset()
            rows = rows.with_columns(
                pl.col(name).cast(pl.Int64).cast(pl.Datetime(kind.time_unit)) + offset
            )
    return rows


def open_frame(source: Any) -> Part:
    """Return a Polars or pandas frame, Arrow data, an array, or a list of rows as a part."""
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    try:
        frame = _to_polars(source)
    except (pl.exceptions.PolarsError, TypeError, ValueError) as error:
        raise FileError(
            f"This {type(source).__name__} cannot be read as a table: {first_line(error)}. "
            "Give a path, a data frame, a two-dimensional array or a list of equal rows."
        ) from None
    return _part("the data", frame.lazy(), temporary=True)


def _part(name: str, rows: pl.LazyFrame, temporary: bool) -> Part:
    columns = distinct_names(rows.collect_schema())
    return FramePart(name, columns, (), rows, rows.select(pl.len()).collect().item(), temporary)


def _to_polars(source: Any) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame | pl.Series):
        return pl.DataFrame(source)
    if isinstance(source, dict):
        return pl.DataFrame(
            [_by_own_clock(each, source[each.name]) for each in pl.DataFrame(source)]
        )
    if hasattr(source, "iloc"):
        return _from_pandas(source.to_frame() if source.ndim == 1 else source)
    if hasattr(source, "__arrow_c_stream__") or hasattr(source, "__arrow_c_array__"):
        rows = pl.Series(source)
        return rows.struct.unnest() if rows.dtype == pl.Struct else rows.to_frame("column_1")
    if hasattr(source, "dtype") and source.dtype.names:
        return pl.DataFrame(source)
    if hasattr(source, "dtype") and source.dtype != object:
        frame = pl.DataFrame(source, orient="row" if source.ndim == 2 else None)
        return frame.rename(dict(zip(frame.columns, numbered_columns(frame.width), strict=True)))
    return _from_rows(list(source))


def _from_rows(rows: list[Any]) -> pl.DataFrame:
    if all(isinstance(row, dict) for row in rows):
        keys = dict.fromkeys(key for row in rows for key in row)
        return pl.DataFrame([series_of(str(key), (row.get(key) for row in rows)) for key in keys])
    if isinstance(rows[0], dict):
        raise TypeError("only some of its rows are dictionaries")
    columns = list(zip(*rows, strict=True)) if hasattr(rows[0], "__len__") else [tuple(rows)]
    names = getattr(rows[0], "_fields", None) or numbered_columns(len(columns))
    return pl.DataFrame([series_of(*pair) for pair in zip(names, columns, strict=True)])


def _from_pandas(frame: Any) -> pl.DataFrame:
    """Return the frame, converted column by column because Polars' own way needs PyArrow."""
    if any(frame.index.names) or frame.index.dtype.kind == "O":
        frame = frame.reset_index(allow_duplicates=True)
    columns = []
    for name, (_, column) in zip(distinct_names(map(str, frame)), frame.items(), strict=True):
        if getattr(column.dtype, "tz", None):
            column = column.dt.tz_localize(None)
        if column.dtype.kind == "M":
            column = column.astype("datetime64[us]")
        try:
            columns.append(_by_own_clock(pl.Series(name, column), column))
        except (ImportError, TypeError, ValueError, OverflowError):
            columns.append(series_of(name, column.astype(object).where(column.notna(), None)))
    return pl.DataFrame(columns)


def series_of(name: str, values: Any) -> pl.Series:
    """Return Python values as a series. Mixed kinds become text, to be typed like a file's."""
    values = list(values)
    try:
        return _by_own_clock(pl.Series(name, values), values)
    except (TypeError, OverflowError, pl.exceptions.PolarsError):
        if {type(value) for value in values} - {type(None)} == {int, float}:
            return pl.Series(name, values, pl.Float64, strict=False)
        return pl.Series(name, [None if value is None else str(value) for value in values])


def _by_own_clock(column: pl.Series, values: Any) -> pl.Series:
    """Return the column with its times as `values` show them. Polars moves them all to one zone."""
    is_typed = str(getattr(values, "dtype", "object")) != "object"
    if column.dtype != pl.Datetime or is_typed:
        return column
    times = [each.replace(tzinfo=None) if isinstance(each, datetime) else each for each in values]
    return pl.Series(column.name, times, strict=False)


def _simple(column: pl.Series) -> pl.Series:
    """Return the column as numbers, dates, booleans or text."""
    kind = column.dtype
    if kind.is_numeric() or kind in (pl.String, pl.Boolean, pl.Date, pl.Datetime):
        return column
    if kind == pl.Duration:
        return column.dt.total_seconds() / 86_400
    if kind == pl.Binary:
        return _from_bytes(column)
    if kind.is_nested() or kind == pl.Object:
        cells = [None if cell is None else str(cell) for cell in column.to_list()]
        return pl.Series(column.name, cells, pl.String)
    return column.cast(pl.String)


def _from_bytes(column: pl.Series) -> pl.Series:
    """Return bytes as the text that they spell, or else as a UUID or in hexadecimal."""
    digits = column.bin.encode("hex")
    # Random bytes are soon not text: they hold a control character, or are not UTF-8.
    if not digits.str.contains("^(?:..)*[01].(?:..)*$").any():
        with suppress(pl.exceptions.PolarsError):
            return column.cast(pl.String)
    return digits.str.replace("^(.{8})(.{4})(.{4})(.{4})(.{12})$", "$1-$2-$3-$4-$5")


def _unreadable(name: str, error: Exception) -> FileError:
    return FileError(f"{name} is damaged: {first_line(error)}. Export it again.")


def first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
