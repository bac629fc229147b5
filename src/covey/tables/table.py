"""Open any source as one table. A log is streamed from its parts, and others are collected."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from covey.decisions import Decision
from covey.errors import ColumnError, FileError, OptionError
from covey.mentions import mention
from covey.options import Options
from covey.progress import announce
from covey.tables.batches import FEWEST_FILES, batch_like
from covey.tables.cells import as_ids
from covey.tables.column_types import TypedColumn, type_column
from covey.tables.databases import Database, database_in, resolve_url
from covey.tables.delimited import TextPart, open_text
from covey.tables.files import (
    MAX_COLUMNS,
    File,
    TempFolder,
    TextFile,
    as_utf8,
    check_room,
    find_paths,
    plain_files,
    unchanged,
)
from covey.tables.forks import check_polars_runs
from covey.tables.frames import is_json_lines, open_arrow, open_frame, open_json_lines, open_parquet
from covey.tables.join_keys import Side, check_named_keys
from covey.tables.join_money import Orders
from covey.tables.joined_parts import JoinedPart
from covey.tables.joins import join_all, join_together
from covey.tables.layout import without_totals
from covey.tables.names import distinct_names, find_name, listed, match_name, name_key
from covey.tables.parts import Part
from covey.wording import counted

_SAMPLE_ROWS = 60_000
_MOST_JOINED = 12  # More layouts than this in one folder are no set of related tables.

# Paths, a folder, a glob, "-", a database URL, a frame, Arrow data, an array or a list of rows.
Source: TypeAlias = Any


@dataclass(frozen=True, eq=False)
class Table:
    parts: tuple[Part, ...]
    columns: tuple[str, ...]
    paths: tuple[Path, ...]  # The user's own files
    options: Options
    saved: Options  # What the user settled in an earlier run; see `open_table`
    decisions: list[Decision]  # Collecting may add to them
    descriptive: frozenset[str] = frozenset()  # Columns about a customer or product, not the sale
    settled: dict[str, str] = field(
        default_factory=dict
    )  # Options that hold unless others are given
    orders: Orders | None = None  # Where they have money of their own

    def find(self, name: str, option: str | None = None) -> str:
        """Return the column that `name` means, whatever its case and spacing."""
        return find_name(name, self.columns, option)

    def require(self, columns: Iterable[str]) -> None:
        """Check that every file has these columns."""
        wanted = list(columns)
        for part in self.parts:
            if absent := [name for name in wanted if name not in part.columns]:
                raise ColumnError(
                    f"{part.name} has no column {listed(absent)}, which another file has. "
                    "Files that are read together need the same columns: rename them, or name "
                    f"only those, and add the columns of the others with {mention('join')}."
                )

    def collect(self) -> pl.DataFrame:
        """Return every row as Int64, Float64, Date, Boolean or String, with null for missing."""
        return pl.DataFrame({name: column.values for name, column in self._typed.items()})

    def check_numbers(self, columns: Iterable[str]) -> None:
        """Raise if one of these columns was left as text only because of a stray value."""
        for name in columns:
            if fault := self._typed[name].fault:
                raise ColumnError(fault)

    def written(self) -> pl.DataFrame:
        """Return the rows of `collect`, with each cell as the source has it."""
        return _stack(self._frames)

    def text(self, column: str) -> pl.Series:
        """Return a column of ids, for the rows of `collect`."""
        return pl.concat([as_ids(frame[column]) for frame in self._frames])

    @cached_property
    def sample(self) -> pl.DataFrame:
        """The first rows as written, from which the columns' roles are judged."""
        samples: list[pl.DataFrame] = []
        for part in self.parts:
            absent = [name for name in self.columns if name not in part.columns]
            if absent or sum(map(len, samples)) < _SAMPLE_ROWS:
                samples.append(part.sample)
        stacked = _stack(samples)
        absent = [name for name in self.columns if name not in stacked.columns]
        return stacked.with_columns(pl.lit(None, pl.String).alias(name) for name in absent)

    def spread(self, columns: list[str]) -> pl.DataFrame:
        """Return these columns for rows from the whole length of every part, as written."""
        frames = [self.sample[columns]]
        for part in () if self.is_small else self.parts:
            if own := [name for name in columns if name in part.columns]:
                frames.append(part.spread(own))
        return _stack(frames)

    @property
    def is_small(self) -> bool:
        """Whether the sample is the whole table."""
        small = all(part.is_small for part in self.parts)
        return small and sum(part.sample.height for part in self.parts) == self.sample.height

    @cached_property
    def _frames(self) -> list[pl.DataFrame]:
        self.require(self.columns)
        frames = [self._read(part) for part in self.parts]
        if not any(map(len, frames)):
            raise FileError(f"There are no rows in {self.parts[0].name}. Export it again.")
        return frames

    def _read(self, part: Part) -> pl.DataFrame:
        announce(f"Reading {part.name}")
        frame = part.whole()
        while isinstance(part, JoinedPart):
            part = part.own
        data = without_totals(frame) if isinstance(part, TextPart) else frame
        if skipped := frame.height - data.height:
            choice = f"Skipped {counted(skipped, 'row')} of totals in {part.name}"
            self.decisions.append(Decision(choice, "sums of other rows are not data"))
        return data

    @cached_property
    def _typed(self) -> dict[str, TypedColumn]:
        pairs = list(zip(self.parts, self._frames, strict=True))
        return {
            name: type_column(
                [(part, frame[name]) for part, frame in pairs], self.options, self.saved
            )
            for name in self.columns
        }


def _stack(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Return the frames end to end, matched by name. Where their types differ, all become text."""
    if any(dict(frame.schema) != dict(frames[0].schema) for frame in frames):
        frames = [frame.cast(pl.String) for frame in frames]
    return pl.concat(frames, how="diagonal")


@contextmanager
def open_table(
    source: Source, options: Options | None = None, saved: Options | None = None
) -> Iterator[Table]:
    """Yield the source as one table. Its temporary files last until the context ends.

    `saved` holds what the user settled in an earlier run. Next month's file may be written another
    way, so a saved encoding, date pattern or decimal mark is used only where the file is ambiguous
    again. A saved sheet is used if the workbook has it.
    """
    check_polars_runs()
    options, saved = options or Options(), saved or Options()
    with ExitStack() as stack:
        scratch = TempFolder(stack)
        parts, paths = _open_source(source, options, saved, scratch)
        table = _with_joins(_combine(parts, paths, options, saved), source, parts[0], scratch)
        try:
            yield table
        except ColumnError as error:
            guessed = any(part.encoding_guessed for part in parts)
            if not guessed or "".join(table.columns).isascii():
                raise
            raise ColumnError(
                f"{error.message} If the names look garbled, the encoding was guessed wrongly: "
                f"give {mention('encoding')}."
            ) from None


def files_among(sources: Iterable[Source]) -> list[Path]:
    """Return the files that these sources name. Frames, servers, sheets and tables name none."""
    paths = []
    for source in sources:
        with suppress(FileError):
            if isinstance(place := resolve_url(source), str | PathLike):
                paths += find_paths([place])
    return paths


def _combine(parts: list[Part], paths: list[Path], options: Options, saved: Options) -> Side:
    """Return the parts as one table: joined where they complete each other, and else stacked."""

    def stacked(group: list[Part]) -> Side:
        sheet = f"{options.sheet} in " if options.sheet and group[0].chosen_by == "sheet" else ""
        return Side(_assemble(group, paths, options, saved), sheet + group[0].name)

    groups: dict[frozenset[str], list[Part]] = {}
    for part in parts:
        groups.setdefault(frozenset(map(name_key, part.columns)), []).append(part)
    filled = [group for group in groups.values() if any(part.has_rows for part in group)]
    if 1 < len(filled) <= _MOST_JOINED:
        sides = list(map(stacked, filled))
        if joined := join_together(sides):
            return joined
    return stacked(parts)


def _with_joins(main: Side, source: Source, first: Part, scratch: TempFolder) -> Table:
    """Return the table with each of `join` added, or else the sheets or tables that were saved."""
    options, saved = main.table.options, main.table.saved
    own = replace(options, sheet=None, table=None, query=None, join=())
    own_saved = replace(saved, sheet=None, table=None, query=None, join=())
    sides: list[Side] = []
    for other in options.join or saved.join:
        parts: list[Part] = []
        name = other if isinstance(other, str) else None
        if name and first.chosen_by:
            with suppress(OptionError):  # It has no such sheet or table.
                inside = own.with_defaults({first.chosen_by: name})
                parts, _ = _open_source(source, inside, own_saved, scratch)
                name = f"{name} in {first.name.rpartition(' in ')[2]}"
        if not parts and not options.join:
            reason = "a file is joined only where it is named, as last time's may be out of date"
            choice = Decision(
                f"Did not join {other}, as the saved run did", reason, mention("join")
            )
            main.table.decisions.append(choice)
            continue
        if not parts:
            if name and first.chosen_by and not files_among([name]):
                raise FileError(f"There is no file or {first.chosen_by} {name!r} to join.")
            parts, _ = _open_source(other, own, own_saved, scratch)
            name = parts[0].name
            if not isinstance(other, str | PathLike):
                name = "the joined data" if len(options.join) == 1 else f"frame {len(sides) + 1}"
        sides.append(Side(_assemble(parts, [], own, own_saved), str(name)))
    if sides and not isinstance(main.table.parts[0], JoinedPart):
        check_named_keys(main, sides)
    main = join_all(main, sides) or main
    if options.on and not isinstance(main.table.parts[0], JoinedPart):
        raise OptionError(
            f"{mention('on')} names a join's key, and nothing is joined. Add {mention('join')}."
        )
    return main.table


def _open_source(
    source: Source, options: Options, saved: Options, scratch: TempFolder
) -> tuple[list[Part], list[Path]]:
    """Return the source's parts, and the user's files that they come from."""
    named = source if isinstance(source, list | tuple) else [source]
    paths: list[Path] = []
    if named and all(isinstance(each, str | PathLike) for each in named):
        places = list(map(resolve_url, named))
        paths = find_paths([each for each in places if not isinstance(each, Database)])
        # A database gives one state of its rows, whoever writes to it meanwhile.
        scratch.stack.enter_context(unchanged(paths, may_change=database_in))
        parts = list(_open_paths(paths, options, saved, scratch))
        servers = [each for each in places if isinstance(each, Database)]
        parts += [server.open(options, saved, scratch) for server in servers]
    else:
        parts = [open_frame(source)]
    asked = options.given(("table", "query"))
    if asked and all(part.chosen_by != "table" for part in parts):
        raise OptionError(
            f"Only a database takes {mention(*asked)}, and {parts[0].name} is none. Leave that out."
        )
    return parts, [path for path in paths if str(path) != "-"]


def _open_paths(
    paths: list[Path], options: Options, saved: Options, scratch: TempFolder
) -> Iterator[Part]:
    at = 0
    while at < len(paths):
        parts = _open_path(paths[at], options, saved, scratch)
        if len(paths) >= FEWEST_FILES and len(parts) == 1:
            parts = [batch_like(parts[0], paths, at)]
        yield from parts
        at += parts[0].files


def _open_path(path: Path, options: Options, saved: Options, scratch: TempFolder) -> list[Part]:
    announce(f"Opening {path.name}")
    try:
        return [_open_file(file, options, saved, scratch) for file in plain_files(path, scratch)]
    except OSError as error:
        check_room(path.name, error)
        raise FileError(
            f"{path} cannot be read: {error.strerror or error}. Check its permissions."
        ) from None


def _open_file(file: File, options: Options, saved: Options, scratch: TempFolder) -> Part:
    """Return the file as a part. Its first bytes tell the format, because names are often wrong."""
    if file.starts_with(b"PAR1"):
        return open_parquet(file.path, file.name, file.temporary)
    if file.starts_with(b"ARROW1\0\0"):
        return open_arrow(file.path, file.name, file.temporary)
    if file.starts_with(b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        from covey.tables.workbooks import open_workbook

        sheet = open_workbook(file.path, file.name, options.sheet, saved.sheet, scratch.path())
        return replace(sheet, chosen_by="sheet")
    if database := database_in(file):
        return database.open(options, saved, scratch)
    raw = TextFile(file.path, file.name, file.temporary)
    text, guess = as_utf8(raw, options.encoding, saved.encoding, scratch.path())
    part = (
        open_json_lines(text, scratch) if is_json_lines(text) else open_text(text, scratch.path())
    )
    if guess is None:
        return part
    return replace(part, decisions=(guess, *part.decisions), encoding_guessed=True)


def _assemble(parts: list[Part], paths: list[Path], options: Options, saved: Options) -> Table:
    """Give each column one name across the parts, however each of them spells it."""
    columns = list(parts[0].columns)
    if len(columns) > MAX_COLUMNS:
        raise FileError(
            f"{parts[0].name} has {len(columns):,} columns, over the limit of {MAX_COLUMNS:,}. "
            "Keep only the columns that you need."
        )
    aligned = parts[:1]
    for part in parts[1:]:
        spelled = distinct_names(match_name(name, columns) or name for name in part.columns)
        columns += [name for name in spelled if name not in columns]
        aligned.append(replace(part, columns=spelled))
    filled = [part for part in aligned if part.columns and part.has_rows]
    if not filled:
        raise FileError(f"There are no rows in {parts[0].name}: it is empty. Export it again.")
    decisions = [decision for part in parts for decision in part.decisions]
    if (count := sum(part.files for part in parts)) > 1:
        names = [part.name for part in parts] if count == len(parts) else [p.name for p in paths]
        decisions.insert(
            0, Decision(f"Read {count} files as one table", f"they are {listed(names)}")
        )
    return Table(tuple(filled), tuple(columns), tuple(paths), options, saved, decisions)
