"""SQLite and DuckDB files, and PostgreSQL servers. Each is opened so that no query can write."""

import math
import operator
import re
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import polars as pl

from covey.decisions import Decision
from covey.errors import FileError, OptionError
from covey.mentions import mention
from covey.options import Options
from covey.progress import announce
from covey.tables.files import File, TempFolder
from covey.tables.frames import first_line, open_batches, series_of
from covey.tables.names import distinct_names, listed, match_name
from covey.tables.parts import Part, map_in_threads

_BATCH_ROWS = 100_000
_SCHEME = re.compile(r"(?:jdbc:)?(?P<scheme>[a-z]\w+)(?:\+\w+)?://(?P<rest>.*)", re.I | re.DOTALL)
# The password runs to the last @, because people paste it as it is. A port is no password.
_LOGIN = re.compile(r"(?P<user>[^:/?]*):(?!\d+/\w*\?)(?P<password>.*)@(?P<place>.*)", re.DOTALL)
# In SQLite's JSON, a fraction that fills its 15 digits, a power of ten, or infinity
_ROUNDED = r"[\[,]-?(?:[0-9.]{15}|[0-9.]+e|Inf)"
_DUCKDB_ZONED = "TIMESTAMP WITH TIME ZONE"
# Times go by the session's clock. Arrow would hold the others as bytes, or cut them short.
_DUCKDB_CASTS = {_DUCKDB_ZONED: "::TIMESTAMP", "HUGEINT": "::VARCHAR", "UHUGEINT": "::VARCHAR"}
_OTHERS_TABLES = "table_schema NOT IN ('information_schema', 'pg_catalog')"

Columns = Sequence[str | list[Any]]  # Each as a JSON array, or as its values


class Database(ABC):
    name: str  # As the user knows it

    @abstractmethod
    def tables(self) -> dict[str, str]:
        """Return the name of each table and view, with the SQL that stands for it."""

    @abstractmethod
    def read(self, query: str, name: str, scratch: TempFolder) -> Part:
        """Return the rows of a query as a part called `name`."""

    def read_table(self, table: str, name: str, scratch: TempFolder) -> Part:
        """Return the rows of one of `tables` as a part called `name`."""
        return self.read(f"SELECT * FROM {table}", name, scratch)

    def open(self, options: Options, saved: Options, scratch: TempFolder) -> Part:
        """Return the rows that `options` ask for, or else the `saved` ones, or the only table."""
        return replace(self._open(options, saved, scratch), chosen_by="table")

    def _open(self, options: Options, saved: Options, scratch: TempFolder) -> Part:
        if options.query:
            return self._open_query(options.query, scratch)
        if saved.query and not options.table:
            reason = "the model was fitted on its rows"
            again = Decision("Ran the saved query", reason, mention("query"))
            return replace(self._open_query(saved.query, scratch), decisions=(again,))
        tables = self.tables()
        if not tables:
            raise FileError(f"There are no tables in {self.name}. Name another source.")
        title = match_name(options.table or saved.table or "", list(tables))
        if title is None and (options.table or len(tables) > 1):
            fault = f"no table {options.table!r}" if options.table else "several tables"
            raise OptionError(
                f"{self.name} has {fault}. Give {mention('table')} one of "
                f"{listed(tables, most=40)}, or give a {mention('query')}."
            )
        title = title or next(iter(tables))
        announce(f"Reading the table {title}")
        return self.read_table(tables[title], f"{title} in {self.name}", scratch)

    def _open_query(self, query: str, scratch: TempFolder) -> Part:
        announce(f"Querying {self.name}")
        return self.read(query.strip().rstrip(";"), f"the query on {self.name}", scratch)

    def _fault(self, cause: str) -> FileError:
        return FileError(
            f"{self.name} could not be read: {cause.rstrip('.')}. Covey opens a database for "
            f"reading only, and a {mention('query')} is one SELECT."
        )


@dataclass
class SqliteFile(Database):
    path: Path
    name: str

    def tables(self) -> dict[str, str]:
        own = "type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
        with self._connection() as connection:
            rows = connection.execute(f"SELECT name FROM sqlite_master WHERE {own} ORDER BY 1")
            return {name: identifier(name) for (name,) in rows}

    def read_table(self, table: str, name: str, scratch: TempFolder) -> Part:
        with self._connection() as connection:
            if _has_row_ids(connection, table):
                return open_batches(name, _sqlite_batches(connection, table), scratch)
        return super().read_table(table, name, scratch)

    def read(self, query: str, name: str, scratch: TempFolder) -> Part:
        with self._connection() as connection:
            connection.execute(f"CREATE TEMP TABLE covey_rows AS {query}")  # To number the rows
            return open_batches(name, _sqlite_batches(connection, "temp.covey_rows"), scratch)

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(f"{self.path.as_uri()}?mode=ro", uri=True)) as connection:
                connection.execute("BEGIN")  # All batches see one state of the rows.
                yield connection
        except sqlite3.Error as error:
            raise self._fault(first_line(error)) from None


def _has_row_ids(connection: sqlite3.Connection, table: str) -> bool:
    try:
        [(first,)] = connection.execute(f"SELECT MIN(_rowid_) FROM {table}")
    except sqlite3.OperationalError:
        return False
    return first is not None


def _sqlite_batches(connection: sqlite3.Connection, table: str) -> Iterator[pl.DataFrame]:
    """Return the rows, typed by their values: any column of SQLite may hold any type."""
    headers = [each[0] for each in connection.execute(f"SELECT * FROM {table} LIMIT 0").description]

    def frame(columns: Columns) -> pl.DataFrame:
        return pl.DataFrame(list(map(_sqlite_series, distinct_names(headers), columns)))

    return map_in_threads(frame, _sqlite_columns(connection, table, headers))


def _sqlite_series(name: str, values: str | list[Any]) -> pl.Series:
    if isinstance(values, list):
        return series_of(name, values)
    kind = pl.String if '"' in values else pl.Float64 if "." in values else pl.Int64
    column = pl.Series(name, [values]).str.json_decode(pl.List(kind)).explode()
    return column if column.count() else column.cast(pl.Null)


def _sqlite_columns(
    connection: sqlite3.Connection, table: str, headers: list[str]
) -> Iterator[Columns]:
    """Yield the columns of each batch.

    SQLite writes a column as JSON three times as fast as Python fetches its rows. From the first
    batch that JSON would not hold exactly, the rows are fetched.
    """
    arrays = ", ".join(f"json_group_array({identifier(header)})" for header in headers)
    onward = f"FROM {table} WHERE _rowid_ >= ?"
    following = f"SELECT _rowid_ {onward} ORDER BY 1 LIMIT 1 OFFSET {_BATCH_ROWS}"
    start = connection.execute(f"SELECT MIN(_rowid_) FROM {table}").fetchone()
    with suppress(sqlite3.OperationalError):  # JSON holds no bytes.
        while start:
            end = connection.execute(following, start).fetchone()
            batch = f"SELECT {arrays} {onward} AND _rowid_ < ?"
            texts = connection.execute(batch, start + (end or (math.inf,))).fetchone()
            with_reals = [text for text in texts if "." in text or "Inf" in text]
            if pl.Series(with_reals, dtype=pl.String).str.contains(_ROUNDED).any():
                break
            yield texts
            start = end
    if start:
        rest = connection.execute(f"SELECT * {onward} ORDER BY _rowid_", start)
        while rows := rest.fetchmany(_BATCH_ROWS):
            yield [[row[at] for row in rows] for at in range(len(headers))]


@dataclass
class DuckdbFile(Database):
    path: Path
    name: str

    def tables(self) -> dict[str, str]:
        with self._connection() as connection:
            return _by_name(connection.sql(_listing("current_schema()")).fetchall())

    def read(self, query: str, name: str, scratch: TempFolder) -> Part:
        with self._connection() as connection:
            # COPY and EXPORT write files even where the database is read-only.
            if [each.type.name for each in connection.extract_statements(query)] != ["SELECT"]:
                raise self._fault("this is another kind of statement")
            connection.execute("SET temp_directory = ?", [str(scratch.path())])
            # A saved query comes with a model that was passed around, so none may reach further.
            connection.execute("SET enable_external_access = false")
            rows = connection.sql(query)
            kinds = list(map(str, rows.types))
            columns = (
                f"#{at}{_DUCKDB_CASTS.get(kind, '')} AS {identifier(column)}"
                for at, (column, kind) in enumerate(
                    zip(distinct_names(rows.columns), kinds, strict=True), 1
                )
            )
            notes = _zone_notes(connection) if _DUCKDB_ZONED in kinds else ()
            batches = rows.project(", ".join(columns)).to_arrow_reader(_BATCH_ROWS)
            return replace(open_batches(name, map(_from_arrow, batches), scratch), decisions=notes)

    @contextmanager
    def _connection(self) -> Iterator[Any]:
        duckdb = _driver("duckdb", self.name)
        try:
            with duckdb.connect(self.path, read_only=True) as connection:
                yield connection
        except (duckdb.Error, OSError) as error:
            raise self._fault(first_line(error)) from None


class PostgresServer(Database):
    name = "the PostgreSQL database"

    def __init__(self, address: str) -> None:
        """`address` is what follows `postgresql://`."""
        self._passwords = re.findall(r"[?&](?:ssl)?password=([^&]+)", address)
        if login := _LOGIN.fullmatch(address):
            self._passwords.append(login["password"])
            user, password = (quote(unquote(login[key]), safe="") for key in ("user", "password"))
            address = f"{user}:{password}@{login['place']}"
        self._url = f"postgresql://{address}"

    def tables(self) -> dict[str, str]:
        with self._cursor() as cursor:
            return _by_name(cursor.execute(_listing("'public'")).fetchall())

    def read(self, query: str, name: str, scratch: TempFolder) -> Part:
        # As a subquery it is one SELECT, which cannot leave the read-only transaction.
        rows = f"(\n{query}\n) AS covey_rows"
        with self._cursor() as cursor:
            schema = cursor.execute(f"SELECT * FROM {rows} LIMIT 0").fetch_arrow_table().schema
            casts = ["::TIMESTAMP" if getattr(kind, "tz", None) else "" for kind in schema.types]
            notes = _zone_notes(cursor) if any(casts) else ()
            places = [f"c{at}" for at in range(len(casts))]
            columns = ", ".join(map(operator.add, places, casts))
            cursor.execute(f"SELECT {columns} FROM {rows} ({', '.join(places)})")
            names = distinct_names(schema.names)
            batches = (each.rename_columns(names) for each in cursor.fetch_record_batch())
            return replace(open_batches(name, map(_from_arrow, batches), scratch), decisions=notes)

    @contextmanager
    def _cursor(self) -> Iterator[Any]:
        driver = _driver("adbc_driver_postgresql.dbapi", self.name)
        try:
            with driver.connect(self._url) as connection, connection.cursor() as cursor:
                cursor.execute("SET TRANSACTION READ ONLY")
                yield cursor
        except FileError:
            raise
        except (driver.Error, OSError, ValueError) as error:
            cause = first_line(error)
            for password in filter(None, self._passwords):
                cause = cause.replace(password, "***").replace(unquote(password), "***")
            raise self._fault(re.sub(r"^.*?(?:\[libpq\]|ERROR:) *", "", cause)) from None


def _zone_notes(session: Any) -> tuple[Decision]:
    [(zone,)] = session.execute("SELECT current_setting('TimeZone')").fetchall()
    choice = f"Read zoned times by the clock of {zone}"
    return (Decision(choice, "it is the time zone of the database session", mention("query")),)


def _from_arrow(batch: Any) -> pl.DataFrame:
    """Return a batch as a frame. PostgreSQL's driver hands over NUMERIC as text."""
    columns = []
    for name, array in zip(batch.schema.names, batch.columns, strict=True):
        column = pl.Series(name, getattr(array, "storage", array))
        if getattr(array.type, "type_name", None) == "numeric":
            whole = column.cast(pl.Int128, strict=False)  # It may be an id, too long for a float.
            is_whole = whole.count() == column.count()
            column = whole if is_whole else column.cast(pl.Float64, strict=False)
        columns.append(column)
    return pl.DataFrame(columns)


def database_in(file: File) -> Database | None:
    """Return the database that a file holds, or None for any other file."""
    with file.path.open("rb") as stream:
        head = stream.read(16)
    if head == b"SQLite format 3\0":
        return SqliteFile(file.path, file.name)
    if head[8:12] == b"DUCK" and b"\0" in head:
        return DuckdbFile(file.path, file.name)
    return None


def resolve_url(source: Any) -> Any:
    """Return the server or the file that a database URL names. Any other source is unchanged."""
    url = _SCHEME.fullmatch(source.strip()) if isinstance(source, str) else None
    if url is None:
        return source
    scheme = url["scheme"].lower()
    if scheme in ("postgres", "postgresql"):
        return PostgresServer(url["rest"])
    if scheme in ("sqlite", "duckdb"):
        return url["rest"].removeprefix("/")
    raise FileError(
        f"Covey reads the URLs of PostgreSQL, SQLite and DuckDB, and not {scheme}://. "
        "Save the rows as a file, or in Python read them into a frame."
    )


def identifier(name: str) -> str:
    """Return a name quoted for SQL."""
    return '"' + name.replace('"', '""') + '"'


def _listing(usual_schema: str) -> str:
    return (
        f"SELECT table_schema::TEXT, table_name::TEXT AS name, table_schema = {usual_schema} "
        f"FROM information_schema.tables WHERE {_OTHERS_TABLES} ORDER BY 1, 2"
    )


def _by_name(tables: list[tuple[Any, ...]]) -> dict[str, str]:
    return {
        table if is_usual else f"{schema}.{table}": f"{identifier(schema)}.{identifier(table)}"
        for schema, table, is_usual in tables
    }


def _driver(module: str, name: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise FileError(
            f"Reading {name} needs a driver. Install it with: pip install 'covey[database]'"
        ) from None
