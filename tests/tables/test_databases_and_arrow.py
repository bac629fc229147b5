"""Databases, JSON lines and Arrow data give what the same rows give as a frame."""

import gzip
import json
import os
import sqlite3
import subprocess
import sys
import traceback
from contextlib import closing

import duckdb
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal
from typer.testing import CliRunner

import covey
from covey.cli.commands import app
from covey.errors import FileError, OptionError
from covey.tables import open_table
from tests.databases import PASSWORD, on_postgres, to_duckdb, to_postgres, to_sqlite
from tests.examples import kept


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgres"])
def shop(request, log, tmp_path_factory):
    tables = {"orders": log, "the notes": log.head(3)}
    if request.param == "postgres":
        return to_postgres(request.getfixturevalue("postgres"), **tables)
    load = to_sqlite if request.param == "sqlite" else to_duckdb
    return load(tmp_path_factory.mktemp("shop") / "my #1.data", **tables)


def read(source, **options):
    with open_table(source, covey.options.Options(**options)) as table:
        return table.collect()


def test_a_table_or_a_query_gives_the_same_customers(shop, log):
    assert_frame_equal(covey.rfm(shop, table="Orders"), covey.rfm(log))
    dear = covey.rfm(shop, query="SELECT * FROM orders WHERE amount > 50 -- the dear ones")
    assert_frame_equal(dear, covey.rfm(log.filter(pl.col("amount") > 50)))


def test_several_tables_are_listed(shop):
    with pytest.raises(OptionError, match=r"several tables.*'orders'.*'the notes'"):
        covey.rfm(shop)
    with pytest.raises(OptionError, match="no table 'odrers'"):
        covey.rfm(shop, table="odrers")


def test_a_query_that_fails_or_finds_nothing_says_so(shop):
    with pytest.raises(FileError, match="nowhere"):
        covey.rfm(shop, query="SELECT * FROM nowhere")
    with pytest.raises(FileError, match="no rows in the query"):
        covey.rfm(shop, query="SELECT * FROM orders WHERE amount > 1e9;")


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM orders RETURNING *",
        "DROP TABLE orders",
        "COMMIT; DELETE FROM orders",
        "WITH gone AS (DELETE FROM orders RETURNING *) SELECT * FROM gone",
        "VACUUM INTO '{file}'",
        "COPY orders TO '{file}'",
    ],
)
def test_a_query_cannot_write(shop, log, query, tmp_path):
    with pytest.raises(FileError, match="reading only"):
        covey.rfm(shop, query=query.format(file=tmp_path / "copy"))
    assert read(shop, table="orders").height == log.height
    assert not list(tmp_path.iterdir())


def test_a_function_cannot_write_on_a_server(postgres):
    on_postgres(postgres, "CREATE SEQUENCE tickets")
    with pytest.raises(FileError, match="read-only transaction"):
        read(postgres, query="SELECT nextval('tickets')")


def test_assign_reads_the_saved_table_or_query(shop, tmp_path):
    for number, choice in enumerate([{"table": "orders"}, {"query": "SELECT * FROM orders"}]):
        result = covey.segment(shop, k=4, **choice)
        again = covey.assign(kept(result, tmp_path / str(number)), shop)
        assert again.labels.tolist() == result.labels.tolist()


@pytest.mark.parametrize(("load", "scheme"), [(to_sqlite, "sqlite"), (to_duckdb, "duckdb")])
def test_a_lone_table_needs_no_option(load, scheme, log, tmp_path):
    path = load(tmp_path / "shop.db", orders=log)
    assert_frame_equal(covey.rfm(path), covey.rfm(log))
    assert_frame_equal(covey.rfm(f"{scheme}:///{path}"), covey.rfm(log))


def test_sqlite_may_change_type_far_down_a_column(tmp_path):
    rows = (
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100002) "
        "SELECT iif(i > 100001, 2.5, 2) AS price, iif(i > 100001, 'C7', 7) AS code, "
        "iif(i > 100001, 1.125, NULL) AS late FROM n"
    )
    found = read(to_sqlite(tmp_path / "a.db", t=pl.DataFrame({"a": [1]})), query=rows)
    assert found.tail(2).rows() == [(2.0, "7", None), (2.5, "C7", 1.125)]


@pytest.mark.parametrize(
    "values",
    [
        [0.1 + 0.2, 1 / 3, 2.5],
        [1234567890123456.0, 1234567890123457.0, None],
        [1e-7, float("inf"), 3.0],
        [19.99, "", 1234567.25],
        [2**63 - 1, -4, None],
        ['a "b"\\', "é\n[1.5e]", None],
        [b"\x00\xff" * 8, None, b"\x01" * 16],
    ],
    ids=ascii,
)
def test_sqlite_gives_each_value_as_it_is_stored(values, tmp_path):
    rows = list(zip([-5, 7, 2**62], values, strict=True))
    with closing(sqlite3.connect(tmp_path / "a.db")) as db, db:
        db.execute("CREATE TABLE numbered (n INTEGER PRIMARY KEY, x)")
        db.execute("CREATE TABLE unnumbered (n PRIMARY KEY, x) WITHOUT ROWID")
        db.execute("CREATE VIEW seen AS SELECT * FROM numbered")
        for table in ("numbered", "unnumbered"):
            db.executemany(f"INSERT INTO {table} VALUES (?, ?)", rows)
    wanted = read([{"n": n, "x": x} for n, x in rows])
    for table in ("numbered", "unnumbered", "seen"):
        assert_frame_equal(read(tmp_path / "a.db", table=table), wanted, check_exact=True)


def test_rows_that_wait_on_disk_are_the_same(shop, log, monkeypatch):
    monkeypatch.setattr("covey.tables.frames._HELD_BYTES", 0)
    assert_frame_equal(covey.rfm(shop, table="orders"), covey.rfm(log))


def test_zoned_times_follow_the_session(postgres, log, tmp_path):
    evening = "SELECT 'a' AS customer, TIMESTAMPTZ '2024-03-01 20:00:00+00' AS date, 5 AS amount"
    duck = to_duckdb(tmp_path / "a", orders=log)
    for source, variable in ((postgres, "PGTZ"), (duck, "TZ")):
        # DuckDB reads the machine's zone once in a process.
        words = ["-m", "covey", "rfm", source, "--query", evening, "--as-of", "2024-03-05"]
        there = os.environ | {variable: "Asia/Kolkata"}
        done = subprocess.run([sys.executable, *words], env=there, capture_output=True, text=True)
        assert pl.read_csv(done.stdout.encode())["recency"].to_list() == [3]
        assert "by the clock of Asia/" in done.stderr


def test_decimals_and_uuids_keep_their_values(shop):
    uuid = "123e4567-e89b-12d3-a456-426614174000"
    if "postgres" not in str(shop) and b"SQLite" in shop.read_bytes()[:6]:
        columns = f"'{uuid}' AS id, 1.125 AS paid"
    else:
        columns = f"CAST('{uuid}' AS UUID) AS id, CAST(1.125 AS NUMERIC(9, 3)) AS paid"
    assert read(shop, query=f"SELECT {columns}").rows() == [(uuid, 1.125)]


def test_only_a_database_takes_a_query(log):
    with pytest.raises(OptionError, match="Only a database takes `query`"):
        covey.rfm(log, query="SELECT 1")


def test_no_password_reaches_a_run(postgres, log, tmp_path):
    url = to_postgres(postgres, orders=log).replace("s3cr%40t%2FPa%3Ass", PASSWORD)
    out = tmp_path / "run"
    done = CliRunner().invoke(app, ["segment", url, "--table", "orders", "--out", str(out)])
    assert done.exit_code == 0, done.output
    written = [path.read_text() for path in out.rglob("*.*")]
    assert not any("s3cr" in text for text in [done.output, *written])


@pytest.mark.parametrize("password", ["wr0ng", "wr0ng@wr0ng", "wr0ng%zz", "wr0ng wr0ng/#?"])
def test_no_password_reaches_a_message(postgres, password):
    socket = postgres.rpartition("=")[2]
    url = f"postgresql://covey:{password}@/postgres?host={socket}"
    mistakes = [
        lambda: covey.rfm(url, query="SELECT 1"),
        lambda: covey.rfm(f"postgres://covey@/postgres?host={socket}&password={password[:8]}"),
        lambda: covey.rfm(url.replace("postgresql", "oracle")),
        lambda: covey.rfm(url.replace("://", ":/")),
        lambda: covey.rfm(f"host={socket} password='{password}'"),
        lambda: covey.assign(url, "orders.csv"),
    ]
    for mistake in mistakes:
        with pytest.raises(covey.CoveyError) as caught:
            mistake()
        assert "wr0ng" not in "".join(traceback.format_exception(caught.value))


def test_arrow_data_is_read_upright(log, tmp_path):
    table = log.to_arrow()
    log.write_ipc(tmp_path / "orders.feather")
    sources = [table, table.combine_chunks().to_batches()[0], table.to_reader()]
    with duckdb.connect() as db:
        for source in [*sources, db.from_arrow(table), tmp_path]:
            assert_frame_equal(covey.rfm(source), covey.rfm(log))
    assert read(pa.chunked_array([[1, 2], [3]])).rows() == [(1,), (2,), (3,)]


def test_json_lines_may_be_nested_packed_and_uneven(log, tmp_path):
    records = [
        {"id": order, "date": str(day), "customer": {"id": who}, "total": paid}
        for order, day, who, _, paid in log.rows()
    ]
    records[-1]["tags"] = ["gift"]
    text = "\ufeff" + "\r\n".join(map(json.dumps, records)) + "\n\n"
    (tmp_path / "orders.jsonl.gz").write_bytes(gzip.compress(text.encode()))
    named = log.rename({"order_id": "id", "amount": "total"}).drop("region")
    assert_frame_equal(covey.rfm(tmp_path), covey.rfm(named))


def test_a_broken_json_line_is_named(tmp_path):
    (tmp_path / "cut.jsonl").write_text('{"a": 1}\n{"a": 2}\n{"a": ')
    with pytest.raises(FileError, match=r"line 3 of cut\.jsonl"):
        read(tmp_path / "cut.jsonl")
