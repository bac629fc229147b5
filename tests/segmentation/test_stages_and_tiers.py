"""A log's default segments: a stage for each customer, and tiers of value within the stages."""

import json
from datetime import timedelta
from itertools import combinations

import numpy as np
import polars as pl
import pytest

import covey
from covey.errors import ColumnError, OptionError
from covey.transactions.synthetic import END, synthetic_log
from tests.examples import RFM, SHOP, kept, name_of, orders, said

LOG = synthetic_log(2000)
DAY = pl.col("order_date")


@pytest.fixture(scope="module")
def result():
    return covey.segment(LOG)


def stages_of(*habits, **options):
    rows = covey.segment(orders(*habits), **options).assignments
    labels = rows.group_by(pl.col("customer").str.split("-").list.first())
    return dict(labels.agg(pl.col("stage").unique().sort()).rows())


def test_each_habit_gets_its_stage():
    overdue = ("overdue", 50, 8, 20, 65, 40)
    assert stages_of(*SHOP, overdue) == {
        "best": ["active"],
        "steady": ["active"],
        "new": ["new"],
        "overdue": ["slipping"],
        "gone": ["lapsed"],
        "left": ["lapsed"],
    }


def test_the_same_silence_is_judged_by_ones_own_rhythm():
    found = stages_of(
        ("weekly", 50, 30, 7, 45, 9), ("slow", 90, 6, 60, 45, 9), ("z", 1, 1, 0, 0, 9)
    )
    assert (found["weekly"], found["slow"]) == (["slipping"], ["active"])


def test_nobody_slips_away_within_a_log_of_a_month():
    habits = ("first", 200, 1, 0, 22, 30), ("last", 200, 1, 0, 0, 30), ("twice", 40, 2, 5, 0, 30)
    assert stages_of(*habits)["first"] == ["active"]


def test_the_quiet_months_of_a_seasonal_shop_are_no_lapse_but_a_missed_season_is(tmp_path):
    trickle = [(f"odd{i}", 2, 1, 0, 30 * i, 20) for i in range(24)]
    seasons = ("last", 150, 3, 7, 185, 40), ("earlier", 150, 3, 7, 550, 40)
    found = stages_of(*seasons, *trickle)
    assert (found["last"], found["earlier"]) == (["active"], ["lapsed"])
    log = orders(*seasons, *trickle)
    in_season = covey.segment(log, as_of=log["date"].max() - timedelta(180))
    later = covey.assign(kept(in_season, tmp_path / "run"), log).assignments
    assert set(later.filter(pl.col("customer").str.starts_with("last"))["stage"]) == {"active"}


def test_with_too_few_repeat_buyers_the_days_are_fixed_and_there_is_no_forecast():
    habits = [(f"m{month}", 30, 1, 0, 30 * month, 20 + month) for month in range(12)]
    found = covey.segment(orders(*habits, ("again", 3, 2, 9, 0, 20)), kind="transactions")
    assert "assumed since too few customers came back" in said(found)
    assert found.assignments["buy_chance"].null_count() == found.assignments.height
    assert found.summary["forecast"] is None


def test_a_segment_holds_one_stage_and_the_numbers_follow_stage_and_value(result):
    segments = result.summary["segments"]
    pairs = result.assignments["segment", "stage"].unique().sort("segment").rows()
    assert pairs == [(segment["segment"], segment["stage"]) for segment in segments]
    order = ["active", "new", "slipping", "lapsed"]
    keys = [(order.index(s["stage"]), -s["numbers"]["recent_spend"]["median"]) for s in segments]
    assert keys == sorted(keys)
    assert {segment["stage"] for segment in segments} == set(order)
    assert all(s["share"] >= 0.01 and s["stability"] >= 0.75 for s in segments)


@pytest.mark.parametrize("options", [{}, {"k": 2}, {"k": 12}, {"columns": RFM}])
def test_names_are_true_of_nine_members_in_ten(options):
    rows = covey.segment(LOG, **options).assignments
    claims = {
        "loyal|regulars": pl.col("frequency") >= 3,
        "one-time": pl.col("frequency") == 1,
        "big|top": pl.col("monetary") > rows["monetary"].mean(),
        "new": pl.col("stage") == "new",
        "slipping": pl.col("stage") == "slipping",
        "lapsed": pl.col("stage") == "lapsed",
    }
    for words, claim in claims.items():
        named = rows.filter(pl.col("name").str.contains(f"(?i){words}"))
        assert all(named.group_by("name").agg(true=claim.mean())["true"] >= 0.9)


def test_classic_rfm_names_each_habit():
    found = covey.segment(orders(*SHOP), k=5, columns=RFM)
    assert found.summary["features"] == RFM.split(",")
    assert [name_of(found, habit[0]) for habit in SHOP] == [
        "Top customers",
        "Loyal customers",
        "New customers",
        "Lapsed one-time buyers",
        "Lapsed big spenders",
    ]
    assert found.profile["monetary_median"].is_sorted(descending=True)


def test_the_tiers_are_the_best_that_any_cuts_give():
    baskets = [3, 4, 9, 11, 20, 42, 45, 80]
    habits = [(f"b{basket}", 20, 8, 20, 0, basket) for basket in baskets]
    rows = covey.segment(orders(*habits), k=3).assignments
    value = np.sort(rows["recent_spend"].to_numpy()) ** 0.75

    def inertia(cuts):
        return sum(part.var() * len(part) for part in np.split(value, cuts))

    sizes = rows["segment"].value_counts().sort("segment", descending=True)["count"]
    best = min(map(inertia, combinations(range(2, len(value) - 1, 2), 2)))
    assert inertia(sizes.cum_sum()[:2].to_list()) <= best * 1.001


def test_a_tiers_rule_is_exact(result):
    top = result.summary["segments"][0]
    least = float(top["rule"]["text"].rpartition(" ")[2].replace(",", ""))
    met = result.assignments.filter(pl.col("recent_spend") >= least, stage="active")
    assert met["segment"].to_list() == [0] * top["size"]


@pytest.mark.parametrize("k", [1, 2, 3, 9])
def test_a_given_k_is_obeyed_and_its_cost_stated(k):
    summary = covey.segment(LOG, k=k).summary
    assert summary["k"] == k
    assert ("share segments" in summary["cost_of_k"]["sentence"]) == (k < 4)


def test_more_segments_than_different_customers_are_refused():
    with pytest.raises(OptionError, match="from 6 customers"):
        covey.segment(orders(("a", 6, 3, 20, 0, 30)), k=7)


def test_a_stage_too_small_for_a_segment_joins_its_nearest_and_has_its_own_list(tmp_path):
    habits = [habit for habit in SHOP if habit[0] != "new"]
    found = covey.segment(orders(*habits, ("new", 3, 1, 0, 5, 30)))
    joined = found.assignments.filter(stage="new")["segment"]
    assert {found.summary["segments"][number]["stage"] for number in joined} == {"active"}
    listed = pl.read_csv(found.save(tmp_path / "run") / "stages" / "new.csv")
    assert sorted(listed["customer"]) == ["new-0", "new-1", "new-2"]


def test_without_amounts_orders_are_the_value():
    found = covey.segment(LOG.drop("amount"))
    assert "recent orders" in found.summary["segments"][0]["rule"]["text"]
    assert found.assignments["buy_chance"].null_count() == 0
    assert found.summary["segments"][0]["expected_spend"] is None


def test_a_window_changes_no_stage_and_drops_nobody(result):
    rows = covey.segment(LOG, window=60).assignments
    assert rows["customer", "stage"].equals(result.assignments["customer", "stage"])
    assert set(rows.filter(pl.col("recency") > 60)["monetary"]) == {0}


def test_assign_keeps_everyone_and_calls_no_old_customer_new(result, tmp_path):
    run, later = kept(result, tmp_path / "run"), synthetic_log(2000, end=END + timedelta(200))
    old = pl.col("customer").is_in(result.assignments["customer"].implode())
    rows = covey.assign(run, later).assignments.filter(old)
    assert rows.height == result.assignments.height
    assert "new" not in rows["stage"]
    rolling = later.filter(END - timedelta(500) < DAY)  # An export that has lost its first months
    assert "new" not in covey.assign(run, rolling).assignments.filter(old)["stage"]


def test_columns_names_measures():
    found = covey.segment(LOG, k=3, columns=["Tenure", "average order"])
    assert found.summary["features"] == ["tenure", "average_order"]
    assert len(found.summary["backtest"]["forecasts"][0]["groups"]) == 3
    with pytest.raises(ColumnError, match="names measures of a customer"):
        covey.segment(LOG, columns="amount")


def test_a_logs_model_is_format_2(result, tmp_path):
    assert json.loads((kept(result, tmp_path / "run") / "model.json").read_text())["format"] == 2


@pytest.mark.parametrize("name", ["online_retail_full.parquet", "CDNOW_master.txt"])
def test_real_customers_are_in_the_segments_of_their_programmes(data, name):
    found = covey.segment(data / "logs" / name)
    stages = {segment["segment"]: segment["stage"] for segment in found.summary["segments"]}
    measures = covey.customers(data / "logs" / name)
    rows = measures.with_columns(found.assignments["segment"].replace_strict(stages))
    recency, days = pl.col("recency"), pl.col("purchase_days")
    gap = (pl.col("tenure") - recency) / (days - 1)
    for who, wanted, least in [
        ((days == 1) & (recency <= 21), ["new"], 0.9),
        ((days >= 4) & (recency >= 60) & (recency >= 4 * gap), ["slipping", "lapsed"], 0.9),
        (recency <= 7, ["new", "active"], 0.99),
    ]:
        segments = rows.filter(who)["segment"]
        assert segments.is_in(wanted).sum() >= least * len(segments)


def test_a_tiers_best_customers_are_neither_borderline_nor_outliers():
    rows = covey.segment(synthetic_log(1500)).assignments
    best = rows.filter(pl.col("recent_spend") >= pl.median("recent_spend").over("segment"))
    assert not best["borderline"].any()
    assert not rows["outlier"].any()


def test_tiers_that_share_a_name_are_told_apart_by_value():
    log = orders(("few", 200, 1, 0, 200, 10), ("more", 200, 1, 0, 200, 100))
    log = pl.concat([log, orders(("now", 1, 1, 0, 0, 100_000))])
    result = covey.segment(log, kind="transactions", k=2)
    assert name_of(result, "more") == "Lapsed one-time buyers (higher value)"
    assert name_of(result, "few") == "Lapsed one-time buyers (lower value)"
