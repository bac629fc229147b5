import sqlite3
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest
import sqlglot

import covey
from covey.errors import ModelError, OptionError
from covey.export.sql import segment_query
from covey.export.sql_arithmetic import SqlArithmetic
from covey.tables.databases import identifier

TABLE = 'my "table"; --'


def on_sqlite(query, table):
    rows = table.with_columns(pl.col(pl.Date).cast(pl.String)).rows()
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(f"CREATE TABLE {identifier(TABLE)} ({','.join(map(identifier, table.columns))})")
        db.executemany(
            f"INSERT INTO {identifier(TABLE)} VALUES ({','.join('?' * table.width)})", rows
        )
        cursor = db.execute(query)
        return [column[0] for column in cursor.description], cursor.fetchall()


def on_duckdb(query, table):
    with duckdb.connect() as db:
        db.register(TABLE, table)
        cursor = db.execute(query)
        return [column[0] for column in cursor.description], cursor.fetchall()


def assert_same_segments(result, table, database, dialect=None):
    query = segment_query(result.segmentation.model, TABLE, dialect)
    if dialect:
        query = sqlglot.transpile(query, read=dialect, write="duckdb")[0]
    columns, rows = database(query, table.with_row_index("row"))
    assert columns == ["row", *table.columns, "segment"]
    assert [row[-1] for row in sorted(rows, key=lambda row: row[0])] == result.labels.tolist()


@pytest.fixture(scope="module")
def mixed():
    rng, rows = np.random.default_rng(0), 600
    days = rng.integers(15_000, size=rows).tolist()
    table = pl.DataFrame(
        {
            'in"come': rng.lognormal(10, 1.5, rows),
            "balance": rng.normal(-50, 30, rows),
            "joined": [date(1985, 1, 1) + timedelta(day) for day in days],
            "tier": rng.choice(["Élite", "ÉLITE", " élite", "O'Neil \\", "東京", "basic"], rows),
            "active": rng.random(rows) < 0.4,
            "Channel": rng.integers(1, 4, rows),
        }
    )
    return table.select(pl.when(pl.Series(rng.random(rows) > 0.04)).then(c) for c in table)


@pytest.fixture(scope="module", params=["kmeans", "mixture"])
def mixed_result(mixed, request):
    return covey.segment(mixed, k=3, method=request.param, columns=mixed.columns)


@pytest.mark.parametrize("database", [on_sqlite, on_duckdb])
class TestEveryRow:
    def test_of_a_log(self, customers, log, database):
        assert_same_segments(customers, covey.customers(log), database)

    def test_of_a_mixed_table_with_gaps(self, mixed, mixed_result, database):
        assert_same_segments(mixed_result, mixed, database)

    def test_of_a_table_loaded_as_text(self, mixed, mixed_result, database):
        assert_same_segments(mixed_result, mixed.cast(pl.String).fill_null(""), database)

    def test_of_categories_alone(self, mixed, database):
        table = mixed.select("tier", "active")
        table = table.filter(pl.any_horizontal(pl.all().is_not_null()))
        assert_same_segments(covey.segment(table, k=4), table, database)

    @pytest.mark.parametrize(("name", "separator"), [("bank.csv", ";"), ("penguins.csv", ",")])
    def test_of_a_real_export(self, data, name, separator, database):
        path = data / "tables" / name
        table = pl.read_csv(path, separator=separator, infer_schema=False)
        assert_same_segments(covey.segment(path, k=5, method="kmeans"), table, database)

    def test_of_a_table_that_its_loader_retyped(self, database):
        rng = np.random.default_rng(0)
        ages = np.where(rng.random(300) < 0.1, "unknown", rng.integers(20, 70, 300).astype(str))
        loans, codes = rng.choice(["Yes", "No"], 300), rng.choice(["007", "010", "020"], 300)
        table = pl.DataFrame({"age": ages, "loan": loans, "branch": codes})
        loaded = table.with_columns(pl.col("loan") == "Yes", pl.col("branch").cast(int))
        assert_same_segments(covey.segment(table, k=8, columns=table.columns), loaded, database)

    def test_under_awkward_names(self, awkward, database):
        assert_same_segments(awkward[1], awkward[0], database)

    def test_days_are_counted_as_the_calendar_does(self, database):
        days = pl.date_range(date(1899, 1, 1), date(2101, 1, 1), "11d", eager=True)
        counted = SqlArithmetic(complete=False, levels={}).days_before("day", date(2020, 2, 29))
        query = f"SELECT {counted} FROM {identifier(TABLE)} AS source_table"
        _, rows = database(query, days.to_frame("day"))
        assert [row[0] for row in rows] == [(date(2020, 2, 29) - day).days for day in days]


@pytest.mark.parametrize("dialect", ["postgres", "bigquery", "snowflake"])
def test_other_dialects_keep_their_meaning(mixed, mixed_result, dialect):
    assert_same_segments(mixed_result, mixed, on_duckdb, dialect)


def test_a_schema_is_quoted_apart_from_its_table(customers):
    query = segment_query(customers.segmentation.model, 'sales."v1.2"')
    assert query.endswith('FROM "sales"."v1.2" AS source_table')


def test_a_method_that_sql_cannot_express_says_so(blobs):
    model = covey.segment(blobs("xy"), method="dbscan").segmentation.model
    with pytest.raises(ModelError, match=r"cannot express.*dbscan.*covey assign"):
        segment_query(model, "t")


@pytest.mark.parametrize(("table", "dialect"), [("", None), ("a..b", None), ("t", "cobol")])
def test_bad_options_are_refused(customers, table, dialect):
    with pytest.raises(OptionError):
        segment_query(customers.segmentation.model, table, dialect)


@pytest.mark.parametrize(
    ("name", "types"),
    [
        ("turkish", {}),
        ("nfd", {}),
        ("nbsp", {}),
        ("unix_date", {}),
        ("zero_codes_as_float", {"branch": pl.Float64}),
        ("zero_one_boolean", {"member": pl.Boolean}),
    ],
)
def test_values_as_loaders_really_store_them(run_sql, name, types):
    path = Path(__file__).parent / "sql_cases" / f"{name}.csv"
    table = pl.read_csv(path).cast(types)
    result = covey.segment(path, k=6, columns=table.columns)
    rows = run_sql(result, table.with_row_index(), table="loaded")
    assert [row[-1] for row in sorted(rows)] == result.labels.tolist()


@pytest.mark.parametrize(("column", "cell"), [("spend", "1.234,50 €"), ("joined", "31.01.2024")])
def test_a_cell_that_sql_would_misread_stops_the_query(run_sql, column, cell):
    days = [date(2024, 1, 1) + timedelta(day % 29) for day in range(60)]
    table = pl.DataFrame({"spend": np.arange(60) * 1.5, "joined": days})
    result = covey.segment(table, k=3, columns=table.columns)
    loaded = table.cast(pl.String)
    loaded[7, column] = cell
    with pytest.raises(Exception, match=cell):
        run_sql(result, loaded, table="loaded")


def test_a_logs_measures_are_not_read_by_their_first_digits(run_sql, customers, log):
    loaded = covey.customers(log).with_columns(
        pl.format("{},50 €", pl.col("recency")).alias("recency")
    )
    with pytest.raises(Exception, match=",50 €"):
        run_sql(customers, loaded, table="loaded")


def test_a_mixed_table_on_each_database(run_sql, mixed, mixed_result):
    rows = run_sql(mixed_result, mixed.with_row_index(), table="loaded")
    assert [row[-1] for row in sorted(rows)] == mixed_result.labels.tolist()


def test_snowflake_gets_plain_names_in_capitals(mixed_result):
    query = covey.sql(mixed_result, table='sales."people"', dialect="snowflake")
    assert '"SALES"."people"' in query
    assert '"BALANCE"' in query
    assert '"in""come"' in query
    assert '"balance"' not in query
