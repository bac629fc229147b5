"""From raw orders, the query gives each customer the segment that Covey gives."""

from datetime import date, timedelta
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
import pytest
import sqlglot
from typer.testing import CliRunner

import covey
from covey.cli.commands import app
from covey.errors import ModelError, OptionError
from covey.transactions.synthetic import END, synthetic_log
from tests.databases import duckdb_rows, to_duckdb
from tests.examples import kept, shoppers

MODELS = Path(__file__).parents[1] / "segmentation" / "models"


def expected(result):
    return sorted(result.assignments.select("customer", "segment", "name").rows())


def check(run_sql, result, orders, **options):
    """The query agrees with `assign` on the same orders."""
    found = run_sql(result, orders, orders="loaded", **options)
    assert sorted(found) == expected(covey.assign(result, orders, **options))


@pytest.fixture(scope="module")
def lines():
    """Order lines with statuses, discounts, returns, guests and untidy ids."""
    rng, log = np.random.default_rng(0), synthetic_log(500).drop("region")
    log = log[np.repeat(np.arange(log.height), rng.integers(1, 3, log.height))]
    rows, address = log.height, pl.format("{}@example.com", "customer_id")
    statuses = np.array(["paid"] * 7 + ["Cancelled", "refunded", "in transit"])
    return log.select(
        "order_id",
        "order_date",
        email=pl.when(pl.Series(rng.random(rows) < 0.02))
        .then(pl.lit("Guest"))
        .when(pl.Series(rng.random(rows) < 0.1))
        .then(address + " ")
        .otherwise(address.str.to_lowercase()),
        status=pl.Series(statuses[log["order_id"].to_numpy() % 10]),
        quantity=pl.Series(rng.choice([1, 2, 3, -1], rows, p=[0.5, 0.3, 0.15, 0.05])),
        unit_price=pl.col("amount").abs() + pl.Series(rng.integers(0, 9, rows)),
        discount_pct=pl.Series(rng.choice([0, 10, 25], rows)),
    )


def test_tiers_on_the_same_orders_and_a_month_later(run_sql, customers, log):
    assert sorted(run_sql(customers, log, orders="loaded")) == expected(customers)
    check(run_sql, customers, synthetic_log(1500, end=END + timedelta(31)))
    check(run_sql, customers, log, as_of=END - timedelta(40))


@pytest.mark.parametrize(
    "options",
    [
        {"window": 120},
        {"columns": "recency,frequency,monetary", "window": 200, "order": "none"},
        {"columns": "tenure,average_order,purchase_days,recent_orders,recent_spend"},
        {"amount": "none"},
        {"columns": "discount_share,return_share"},
    ],
    ids=str,
)
def test_lines_with_statuses_and_discounts(run_sql, lines, options):
    check(run_sql, covey.segment(lines, k=6, **options), lines)


def test_discounts_off_each_item_and_refunds_that_only_a_status_tells(run_sql, lines):
    refund = pl.when(pl.col("order_id") % 20 == 0).then(2).otherwise(0)
    lines = lines.with_columns(unit_discount=pl.col("discount_pct") / 5, refund_amount=refund)
    lines = lines.drop("discount_pct")
    check(run_sql, covey.segment(lines, k=6), lines)


def test_repeated_totals_refunds_cents_and_one_currency(run_sql, log):
    orders = log.filter(pl.col("amount") > 0).with_columns(
        (pl.col("amount") * 100).round(),
        refunded_amount=(pl.col("order_id") % 7 == 0) * (pl.col("amount") * 50).round(),
        currency=pl.when(pl.col("order_id") % 9 == 0).then(pl.lit("usd")).otherwise(pl.lit("eur")),
    )
    lines = pl.concat([orders.with_columns(item=pl.lit(item)) for item in ("tea", "cup")])
    result = covey.segment(lines, k=7, amount_per="order", cents=True, currency="EUR")
    check(run_sql, result, lines)


def every(nth):
    return pl.col("order_id") % nth == 0


def guests_with_contacts(orders):
    number = pl.col("customer_id").str.slice(1)
    return orders.with_columns(
        email=pl.when(~every(3)).then(pl.format("{}@Example.com", "customer_id")),
        phone=pl.when(every(2)).then("+49 30 55" + number).otherwise("+49(30)55-" + number),
        customer_id=pl.when(~every(4)).then("customer_id"),
    )


def first_and_last_names(orders):
    names = pl.Series(["Anna", "Ben", "Clara", "David", "Emma", "Felix", "Greta", "Hugo"])
    number = pl.col("customer_id").rank("dense")
    letters = (number // 8).cast(pl.String).str.replace_many(list("0123456789"), list("aeioulmnrs"))
    return orders.select(
        pl.exclude("customer_id"),
        first_name=pl.lit(names).gather(number % 8),
        last_name="M" + letters,
    )


def returned_counts(orders):
    return orders.select(
        pl.exclude("amount"),
        quantity=pl.col("order_id") % 4 + 1,
        unit_price="amount",
        qty_returned=every(3).cast(pl.Int64),
    )


def credit_notes(orders):
    series = pl.when(every(14)).then(pl.lit("LON/CN")).when(every(7)).then(pl.lit("cn-"))
    number = pl.format("{}{}", series.otherwise(pl.lit("INV-")), "order_id")
    return orders.select(pl.exclude("order_id"), invoice_no=number)


@pytest.mark.parametrize(
    ("rewritten", "rule", "options"),
    [
        (guests_with_contacts, '"fallback"', {}),
        (first_and_last_names, '"first_name"', {}),
        (returned_counts, '"refund_is_count"', {}),
        (credit_notes, '"series"', {"status_means": "CN=refund"}),
    ],
)
def test_customers_and_refunds_that_take_several_cells(run_sql, rewritten, rule, options):
    orders = rewritten(synthetic_log(400).filter(pl.col("amount") > 0).drop("region"))
    result = covey.segment(orders, k=6, **options)
    assert rule in msgspec.json.encode(result.segmentation.model.log.rules).decode()
    assert sorted(run_sql(result, orders, orders="loaded")) == expected(result)


@pytest.mark.parametrize("pattern", ["%-m/%-d/%Y 9:30", "%d.%m.%y", "%Y%m%d", "%s", "%Y/%m/%d"])
def test_orders_loaded_as_text(run_sql, log, pattern):
    text = log.with_columns(
        pl.col("order_date").cast(pl.Datetime).dt.strftime(pattern),
        pl.col("customer_id").rank("dense").cast(pl.Float64),
        amount=pl.Series([f"${30 * amount:,.2f}" for amount in log["amount"].abs()]),
    ).cast(pl.String)
    check(run_sql, covey.segment(text, k=5), text.fill_null(""))


def test_decimal_commas_are_read_whether_or_not_loading_kept_them(run_sql):
    log = synthetic_log(400).with_columns((pl.col("amount").abs() * 30).round(3))
    marks = str.maketrans(",.", ".,")
    amounts = [f"{each:,.3f} €".translate(marks).replace(",000", "") for each in log["amount"]]
    text = log.with_columns(amount=pl.Series(amounts))
    result = covey.segment(text, k=6)
    for loaded in (text, log):
        assert sorted(run_sql(result, loaded, orders="loaded")) == expected(result)


@pytest.mark.parametrize("header", ["Storniert", "Removed"])
def test_a_date_in_a_status_column_says_yes(run_sql, header):
    log = synthetic_log(400).with_columns(pl.col("amount").abs())
    stamp = pl.when(pl.col("order_id").hash() % 4 == 0).then(pl.col("order_date").cast(pl.String))
    log = log.with_columns(stamp.alias(header))
    result = covey.segment(log, k=6, status=header, status_means="yes=cancelled")
    assert result.assignments["monetary"].sum() < 0.9 * log["amount"].sum()
    assert sorted(run_sql(result, log, orders="loaded")) == expected(result)


def test_whole_amounts_with_commas_between_thousands(run_sql):
    log = synthetic_log(400)
    text = log.with_columns(amount=pl.Series([f"{60 * each:,.0f}" for each in log["amount"].abs()]))
    result = covey.segment(text, k=6, decimal="point")
    assert sorted(run_sql(result, text, orders="loaded")) == expected(result)


def test_points_that_may_part_thousands_are_never_taken_for_decimals(run_sql):
    log = synthetic_log(400).with_columns(pl.col("amount").abs().round().cast(pl.Int64) % 900 + 1)
    bare = log.with_columns(amount=pl.format("{}.000", "amount"))
    signed = log.with_columns(amount=pl.format("{}.000 €", "amount"))
    result = covey.segment(signed, k=6, decimal="comma")
    assert sorted(run_sql(result, signed, orders="loaded")) == expected(result)
    for _, segment, name in run_sql(result, bare, orders="loaded"):
        assert segment is None
        assert name.endswith(".000 (decimals or thousands?)")


def test_the_season_is_judged_when_the_query_runs(run_sql):
    rng = np.random.default_rng(0)
    rows = [
        (who, date(year, 12, 1) + timedelta(int(rng.integers(20))), float(rng.integers(10, 200)))
        for who in range(600)
        for year in (2021, 2022, 2023)
        if rng.random() < 0.6
    ]
    log = pl.DataFrame(rows, ["customer", "date", "amount"], orient="row")
    result = covey.segment(log, k=4)
    summer = date(2024, 7, 1)
    later = covey.assign(result, log, as_of=summer, window=result.segmentation.model.log.window)
    assert not result.segmentation.stage_rule.out_of_season
    assert later.segmentation.stage_rule.out_of_season
    check(run_sql, result, log)
    found = run_sql(result, log, orders="loaded", as_of=summer)
    assert sorted(found) == expected(later)


def test_a_model_of_format_1(run_sql):
    check(run_sql, MODELS / "log.json", pl.read_csv(MODELS / "orders.csv"))


def test_a_cell_that_cannot_be_read_is_named_in_place_of_a_segment(run_sql, lines):
    odd = lines.filter(status="paid").head(5).cast(pl.String)
    odd = odd.with_columns(email=pl.Series([f"{letter}@x.org" for letter in "abcde"]))
    odd[0, "order_date"], odd[1, "unit_price"], odd[2, "status"] = "3 May", "1,5 €", "XQ"
    odd[3, "unit_price"], odd[4, "quantity"] = "1.500.000", "2-"
    rows = run_sql(covey.segment(lines, k=4), lines.cast(pl.String).vstack(odd), orders="loaded")
    assert sorted(row for row in rows if row[1] is None) == [
        ("a@x.org", None, "Unreadable date: 3 May"),
        ("b@x.org", None, "Unreadable price: 1,5 €"),
        ("c@x.org", None, "Unknown status: XQ"),
        ("d@x.org", None, "Unreadable price: 1.500.000"),
        ("e@x.org", None, "Unreadable quantity: 2-"),
    ]


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("online_retail_full.parquet", pl.read_parquet),
        ("superstore.xlsx", pl.read_excel),
        (
            "superstore_cp1252.csv",
            lambda path: pl.read_csv(path, encoding="cp1252", infer_schema=False),
        ),
        ("CDNOW_master.txt", None),
    ],
)
def test_public_logs_loaded_raw(run_sql, data, name, read):
    path = data / "logs" / name
    if read is None:
        rows = [line.split() for line in path.read_text().splitlines()]
        orders = pl.DataFrame(rows[1:], rows[0], orient="row")
    else:
        orders = read(path)
    result = covey.segment(path)
    assert sorted(run_sql(result, orders, orders="loaded")) == expected(result)


@pytest.mark.parametrize("dialect", ["bigquery", "snowflake"])
def test_other_dialects_keep_their_meaning(lines, dialect, tmp_path):
    result = covey.segment(lines, k=5)
    query = sqlglot.transpile(covey.sql(result, orders="t", dialect=dialect), dialect, "duckdb")[0]
    assert sorted(duckdb_rows(to_duckdb(tmp_path / "db", t=lines), query)) == expected(result)


def test_what_a_query_cannot_do_is_said(log, tmp_path):
    log[:5000].write_csv(tmp_path / "early.csv")
    log[3000:].write_csv(tmp_path / "late.csv")
    with pytest.raises(ModelError, match=r"cannot express.*exports overlap"):
        covey.sql(covey.segment(tmp_path, k=4), orders="t")
    with pytest.raises(ModelError, match="fitted on a table"):
        covey.sql(covey.segment(shoppers(), k=3), orders="t")


def test_the_command_prints_what_the_function_returns(customers, tmp_path):
    run = kept(customers, tmp_path / "run")
    done = CliRunner().invoke(app, ["sql", str(run), "--orders", "shop.orders"])
    assert done.stdout == covey.sql(customers, orders="shop.orders") + "\n"
    for options in ({}, {"table": "a", "orders": "b"}, {"table": "a", "as_of": "2024-01-01"}):
        with pytest.raises(OptionError, match="Give either"):
            covey.sql(run, **options)
