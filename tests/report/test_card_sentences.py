"""What the cards and the lists say, against sums made by hand."""

import html
import re

import numpy as np
import polars as pl
import pytest

import covey
from covey.report.page import render_page

CUSTOMERS = 400


def page(result):
    return html.unescape(render_page(result.segmentation))


def cards(result):
    return re.findall(r"(?s)<article.*?</article>", page(result))


@pytest.fixture(scope="module")
def orders():
    """Everyone buys alike and at random, so nothing differs and nothing can be foretold."""
    rng = np.random.default_rng(0)
    who = rng.integers(CUSTOMERS, size=10 * CUSTOMERS)
    rows = len(who)
    return pl.DataFrame(
        {
            "customer_id": who,
            "date": pl.Series(19_000 + rng.integers(900, size=rows)).cast(pl.Int32).cast(pl.Date),
            "amount": rng.lognormal(3, 0.5, rows).round(2),
            "payment": rng.choice(["card", "cash"], rows),
            "category": rng.choice(
                ["Tea", "Toys", "Tools", "Twine"], rows, p=[0.5, 0.3, 0.15, 0.05]
            ),
            "product": [f"Thing {each}" for each in rng.integers(30, size=rows)],
        }
    )


@pytest.fixture(scope="module")
def alike(orders):
    return covey.segment(orders, k=4)


def test_a_card_has_the_leading_goods_and_the_columns_that_were_checked(orders, alike):
    members = alike.assignments.filter(segment=0)["customer"].cast(pl.Int64).implode()
    own = orders.filter(pl.col("customer_id").is_in(members))
    shares = (
        own.group_by("category").agg(pl.sum("amount") / own["amount"].sum()).top_k(3, by="amount")
    )
    assert alike.summary["segments"][0]["purchases"]["shares"] == pytest.approx(dict(shares.rows()))
    assert "They spend most on Tea (" in cards(alike)[0]
    assert (
        "No clear difference from everyone else in category, payment and product" in cards(alike)[0]
    )


def test_goods_that_few_buy_are_not_named(orders):
    few = pl.col("customer_id") < 4
    log = orders.with_columns(
        category=pl.when(few).then(pl.lit("Yachts")).otherwise("category"),
        amount=pl.when(few).then(1e4).otherwise("amount"),
    )
    text = page(covey.segment(log, k=3))
    assert "Yachts" not in text
    assert "Leaving aside what only a few buy" in text


def test_a_rename_keeps_the_goods_and_a_merge_claims_none(alike, tmp_path):
    edited = covey.edit(alike.save(tmp_path / "run"), rename={2: "Third"}, merge=[(0, 1)])
    merged, renamed = edited.summary["segments"][:2]
    assert merged["purchases"] is None
    assert renamed["purchases"] == alike.summary["segments"][2]["purchases"]
    assert "in category, payment and product" in cards(edited)[1]


def test_what_failed_its_test_is_warned_of_first_and_is_in_no_list(alike, tmp_path):
    text = page(alike)
    assert not alike.summary["forecast"]["trusted"]
    assert text.index("told little about who bought next") < text.index("<article")
    assert "old pace" not in text
    assert "each grouping explains" not in text
    lists = pl.read_csv(alike.save(tmp_path / "run") / "segments" / "*.csv", infer_schema=False)
    assert lists.height == alike.assignments.height
    assert lists["buy_chance"].count() == lists["expected_spend"].count() == 0


def test_the_usual_wait_in_the_lists_bears_out_the_stage(customers):
    waits = pl.col("recency") / 2.5 - pl.col("usual_wait")  # Half a day is lost in rounding.
    rows = customers.assignments.filter(pl.col("recency") > 21)
    assert rows.filter(stage="slipping").select(waits.min()).item() >= -0.5
    assert rows.filter(stage="active").select(waits.max()).item() <= 0.5


def test_a_move_names_the_usual_wait(next_month):
    silent = next_month.movers.filter(pl.col("reason").str.contains("no order for"))
    rows = silent.join(next_month.assignments, on="customer")
    assert rows.height
    for reason, days, wait in rows.select("reason", "recency", "usual_wait").rows():
        assert reason.endswith(f"no order for {days} days, against a usual wait of {wait}")


def two_kinds(**columns):
    size = np.random.default_rng(0).normal(np.repeat([0, 20], [6000, 4000]))
    return covey.segment(pl.DataFrame({"size": size, **columns}), columns="size", k=2)


def test_every_card_has_the_rate_of_an_outcome():
    result = two_kinds(churn=np.repeat(["yes", "no", "yes", "no"], [600, 5400, 1600, 2400]))
    for card, rate in zip(cards(result), (10, 40), strict=True):
        assert f"{rate}% have “yes” under “churn”, against 22% overall." in card
        assert card.count("churn") == 1


def test_a_little_more_of_the_usual_is_no_trait_and_less_says_what_the_others_have():
    countries = ["Peru", "Chile", "Cuba"] * 2
    slight = two_kinds(country=np.repeat(countries, [5580, 210, 210, 3520, 240, 240]))
    assert "Peru" not in "".join(cards(slight))
    abroad = [*["Chile"] * 200, *["Cuba"] * 160, *(f"Isle {n % 20}" for n in range(840))]
    marked = two_kinds(country=["Peru"] * 5400 + abroad[::2] + ["Peru"] * 2800 + abroad)
    assert (
        "only 70% of them, against 90% for the rest. Others: Chile (5.0%), Cuba (4.0%)"
        in cards(marked)[1]
    )


def test_the_suggested_hold_out_is_the_first_that_is_enough():
    rng = np.random.default_rng(0)
    days = pl.Series(19_000 + rng.integers(400, size=12_000)).cast(pl.Int32).cast(pl.Date)
    log = pl.DataFrame({"customer_id": np.arange(12_000) % 1000, "date": days, "amount": 10.0})
    small = covey.segment(log, k=3, holdout=0.02).summary["holdout"]["sentence"]
    share = re.search(r"too few .* hold out (\d+%)", small)[1]
    assert "That is enough" in covey.segment(log, k=3, holdout=share).summary["holdout"]["sentence"]
