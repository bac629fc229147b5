"""RFM from orders joined to their lines, and from a database, beside the same in pandas.

Both sides read every column. pandas is told the roles and the key, and checks nothing.
"""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import adbc_driver_postgresql.dbapi as adbc
import duckdb
import numpy as np
import pandas as pd
import polars as pl

import covey
from benchmarks.harness import Row, in_turns
from covey.transactions.synthetic import synthetic_log
from tests.databases import postgres_server, to_duckdb, to_postgres, to_sqlite

LARGE, SMALL = 360_000, 4_000  # Customers, who place about five orders each
QUERY = "SELECT * FROM orders"


def rows() -> Iterator[Row]:
    for customers in (LARGE, SMALL):
        log = synthetic_log(customers).filter(pl.col("amount") > 0).drop_nulls("customer_id")
        orders = log.unique("order_id", maintain_order=True)
        with TemporaryDirectory() as scratch:
            yield _join(orders[: orders.height // 2], Path(scratch))
            yield _sqlite(orders, Path(scratch))
            if customers == LARGE:
                yield _duckdb(orders, Path(scratch))
                yield from _postgres(orders)


def _join(orders: pl.DataFrame, folder: Path) -> Row:
    rng = np.random.default_rng(0)
    ids = np.repeat(orders["order_id"], rng.integers(1, 6, orders.height))
    lines = pl.DataFrame({"order_id": ids}).with_columns(
        product=pl.format("SKU-{}", pl.Series(rng.integers(5_000, size=len(ids)))),
        quantity=rng.integers(1, 5, len(ids)),
        unit_price=rng.integers(100, 9_000, len(ids)) / 100,
    )
    orders.drop("amount").write_csv(folder / "orders.csv")
    lines.write_csv(folder / "lines.csv")

    def merged() -> pd.DataFrame:
        heads = pd.read_csv(folder / "orders.csv", engine="pyarrow")
        both = pd.read_csv(folder / "lines.csv", engine="pyarrow").merge(heads, on="order_id")
        return both.assign(amount=both["quantity"] * both["unit_price"])

    work = f"RFM of {orders.height:,} orders joined to {lines.height:,} lines, from CSV"
    return _compare(
        work,
        lambda: covey.rfm(folder / "orders.csv", join=folder / "lines.csv"),
        "pandas merge, PyArrow's reader",
        merged,
    )


def _sqlite(orders: pl.DataFrame, folder: Path) -> Row:
    path = to_sqlite(folder / "shop.sqlite", orders=orders)

    def read() -> pd.DataFrame:
        with closing(sqlite3.connect(path)) as connection:
            return pd.read_sql(QUERY, connection)

    return _compare(_work(orders, "SQLite"), lambda: covey.rfm(path), "pandas read_sql", read)


def _duckdb(orders: pl.DataFrame, folder: Path) -> Row:
    path = to_duckdb(folder / "shop.duckdb", orders=orders)

    def read() -> pd.DataFrame:
        with duckdb.connect(path, read_only=True) as connection:
            return connection.sql(QUERY).df()

    return _compare(_work(orders, "DuckDB"), lambda: covey.rfm(path), "DuckDB to pandas", read)


def _postgres(orders: pl.DataFrame) -> Iterator[Row]:
    """Yield a row for pandas' usual driver, and one for its fastest."""
    with postgres_server() as url:
        to_postgres(url, orders=orders)

        def usual() -> pd.DataFrame:
            return pd.read_sql(QUERY, url.replace("://", "+psycopg2://"))

        def fastest() -> pd.DataFrame:
            with adbc.connect(url) as connection:
                return pd.read_sql(QUERY, connection)

        for driver, read in (("SQLAlchemy", usual), ("ADBC", fastest)):
            peer = f"pandas read_sql, {driver}"
            yield _compare(_work(orders, "PostgreSQL"), lambda: covey.rfm(url), peer, read)


def _work(orders: pl.DataFrame, database: str) -> str:
    return f"RFM of a table of {orders.height:,} orders in {database}"


def _compare(
    work: str, ours: Callable[[], pl.DataFrame], peer: str, read: Callable[[], pd.DataFrame]
) -> Row:
    own, theirs = in_turns(ours, lambda: _rfm(read()), repeats=2)
    same = np.allclose(own.result.sort("customer").drop("customer"), theirs.result)
    answer = "the same table" if same else "DIFFERENT"
    return Row(work, own.seconds, peer, theirs.seconds, 2, answer)


def _rfm(rows: pd.DataFrame) -> pd.DataFrame:
    rows["order_date"] = pd.to_datetime(rows["order_date"])
    customers = rows.groupby("customer_id").agg(
        recency=("order_date", "max"), frequency=("order_id", "nunique"), monetary=("amount", "sum")
    )
    return customers.assign(recency=(rows["order_date"].max() - customers["recency"]).dt.days + 1)
