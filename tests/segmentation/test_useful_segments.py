"""How many slices a continuum gets, what they are called, and tables of customers."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import covey
from covey.errors import ColumnError
from tests.examples import kept
from tests.export.test_sql_query import assert_same_segments, on_duckdb, on_sqlite

CUSTOMERS = Path(__file__).parents[1] / "features" / "cases" / "customer_table_last_order.csv"


@pytest.mark.parametrize("name", ["bank.csv", "CC_GENERAL.csv", "marketing_campaign_tab.csv"])
def test_real_customer_tables_get_four_stable_segments_or_more(data, name):
    profile = covey.segment(data / "tables" / name).profile
    assert 4 <= profile.height <= 7
    assert profile["stability"].min() >= 0.75
    assert profile["name"].str.len_chars().max() <= 45


@pytest.mark.parametrize("seed", range(3))
def test_chance_in_the_refits_does_not_halve_the_wholesale_customers(data, seed):
    assert covey.segment(data / "tables" / "wholesale_customers.csv", seed=seed).k == 3


def test_the_five_kinds_of_mall_customer_are_not_lumped_into_two(data):
    path = data / "tables" / "Mall_Customers.csv"
    assert covey.segment(path, ignore=["Gender", "Age"]).k == 5


@pytest.mark.parametrize("seed", [0, 2])
def test_a_ladder_of_tariffs_gives_stable_slices_and_no_unstable_shapes(seed):
    rng = np.random.default_rng(seed)
    tariffs = rng.choice([20, 25, 45, 50, 55, 70, 75, 80, 85, 90, 95, 100], 3000)
    charges = (tariffs + rng.normal(0, 0.9, 3000)).round(2)
    result = covey.segment({"tenure": rng.uniform(0, 72, 3000).round(1), "charges": charges})
    assert result.verdict != "unstable"


def test_a_continuum_is_not_merely_halved():
    X = np.random.default_rng(0).uniform(size=(1500, 2)) @ [[1, 1], [0, 0.6]]
    assert 3 <= covey.segment(X).k <= 7


@pytest.mark.parametrize("k", [2, 5, 9, 16])
@pytest.mark.parametrize("columns", [1, 3])
def test_names_are_distinct_short_and_not_just_numbered(k, columns):
    headers = ["AverageMonthlySessionsOnTheMobileApplication", "Age", "NumWebPurchases"][:columns]
    values = np.random.default_rng(k).normal(50, 10, (1200, columns))
    names = covey.segment(pl.DataFrame(values, schema=headers), k=k).profile["name"]
    assert names.n_unique() == k
    assert names.str.len_chars().max() <= 45
    assert not any(f"{name} 2" in names for name in names)


@pytest.mark.parametrize(
    ("header", "first", "second", "names"),
    [
        ("Year_Birth", 1950, 1990, ["Older", "Younger"]),
        ("NumWebPurchases", 5, 40, ["Few web purchases", "Many web purchases"]),
        (
            "InternetService",
            "No",
            "Fiber optic",
            ["No internet service", "Fiber optic internet service"],
        ),
        ("Married", "Yes", "No", ["Married", "Not married"]),
        ("has_loan", 1, 0, ["With loan", "No loan"]),
        ("Country", "New Zealand", "Peru", ["New Zealand", "Peru"]),
    ],
)
def test_names_read_like_english(header, first, second, names):
    values = np.array([first] * 60 + [second] * 40)
    if isinstance(first, int) and first > 1:
        values += np.arange(100) % 3
    assert covey.segment(pl.DataFrame({header: values}), k=2).profile["name"].to_list() == names


def test_a_card_says_which_average_it_gives_and_shows_the_level():
    frame = pl.DataFrame(
        {"income": [10, 11, 12] * 20 + [50, 51] * 20, "plan": ["Basic"] * 60 + ["Plus"] * 40}
    )
    card = covey.segment(frame, k=2).profile["description"][0].lower()
    assert "median income is 11 (12 overall)" in card
    assert "100% (60% overall) have “basic” under plan" in card


@pytest.fixture(scope="module")
def customers_table():
    return covey.segment(CUSTOMERS, k=4)


def test_a_table_of_customers_gets_recency_revenue_names_and_actions(customers_table):
    profile = customers_table.profile
    assert customers_table.summary["features"] == ["last_order_date", "order_count", "total_spent"]
    assert profile["revenue"].sum() == pytest.approx(pl.read_csv(CUSTOMERS)["total_spent"].sum())
    assert profile["action"].null_count() == 0
    quiet = profile["last_order_date_median"] > 180
    assert quiet.any()
    assert profile["name"].str.starts_with("Lapsed").equals(quiet, check_names=False)


@pytest.mark.parametrize("database", [on_sqlite, on_duckdb])
def test_recency_counts_from_the_latest_date_of_each_export(customers_table, database, tmp_path):
    table = pl.read_csv(CUSTOMERS, try_parse_dates=True)
    later = table.with_columns(pl.col("last_order_date") + timedelta(400))
    assigned = covey.assign(kept(customers_table, tmp_path / "run"), later)
    assert np.array_equal(assigned.labels, customers_table.labels)
    assert_same_segments(assigned, later, database)
    old = table.filter(pl.col("last_order_date") < date(2024, 1, 1))
    assigned = covey.assign(tmp_path / "run", old)
    assert assigned.assignments["name"].str.starts_with("Lapsed").all()
    assert_same_segments(assigned, old, database)


def test_one_mistyped_year_does_not_make_everyone_lapse():
    table = pl.read_csv(CUSTOMERS, try_parse_dates=True)
    table[0, "last_order_date"] = date(2042, 6, 8)
    with pytest.raises(ColumnError, match="2042-06-08"):
        covey.segment(table)


def test_the_output_of_rfm_is_a_table_of_customers(log):
    profile = covey.segment(covey.rfm(log)).profile
    assert profile["revenue_share"].sum() == pytest.approx(1)
    assert profile["monetary_median"].is_sorted(descending=True)
    assert profile["action"].null_count() == 0


def test_shops_with_sales_are_no_customers():
    shops = pl.DataFrame(np.random.default_rng(0).gamma(9, size=(80, 2)), schema=["sales", "area"])
    assert "action" not in covey.segment(shops, k=3).profile.columns
