"""The sentences that a report opens with, against sums made by hand."""

import re
from datetime import datetime

import polars as pl
import pytest

import covey
from covey.segmentation.reliability import explain_k
from covey.wording import estimate, money


def finding(result, words):
    return next((each for each in result.summary["findings"] if words in each), None)


def without_customers(log, one_in):
    anonymous = pl.int_range(pl.len()) % one_in == 0
    return log.with_columns(customer_id=pl.when(~anonymous).then("customer_id"))


def test_every_kind_of_run_has_three_to_five(customers, next_month, awkward, log):
    no_amounts = covey.segment(log.select("customer_id", "order_date"))
    classic = covey.segment(log, columns=["recency", "frequency", "monetary"])
    words = covey.segment(pl.DataFrame({"a": list("xyz") * 40, "b": list("pq") * 60}))
    for result in (customers, next_month, awkward[1], no_amounts, classic, words):
        assert 3 <= len(set(result.summary["findings"])) <= 5


def test_the_figures_are_those_of_the_lists(customers):
    rows = customers.assignments
    slipping, top = rows.filter(stage="slipping"), rows.filter(segment=0)
    assert f"({slipping.height:,})" in finding(customers, "overdue")
    assert f"{slipping['monetary'].sum():,.0f}" in finding(customers, "overdue")
    assert f"{top['monetary'].sum() / rows['monetary'].sum():.0%} of revenue" in finding(
        customers, top["name"][0]
    )


def test_the_trend_is_of_two_months_in_the_chart(customers):
    *earlier, now = customers.summary["stage_history"]["months"]
    found = re.search(
        r"from ([\d,]+) on (.*) to ([\d,]+) now", finding(customers, "active customers")
    )
    day = str(datetime.strptime(found[2], "%d %B %Y").date())
    then = next(month for month in earlier if month["day"] == day)
    assert day >= customers.summary["stage_history"]["settled"]
    assert found.group(1, 3) == (f"{then['sizes']['active']:,}", f"{now['sizes']['active']:,}")


def test_a_log_of_four_customers_gets_a_report_that_says_it_is_too_few(log, tmp_path):
    four = log["customer_id"].drop_nulls().value_counts().sort("count", "customer_id").tail(4)
    result = covey.segment(log.join(four, on="customer_id", how="semi"))
    assert (result.save(tmp_path / "run") / "report.html").exists()
    assert finding(result, "revenue") is None
    assert "too few" in result.summary["trust"]


def test_much_money_with_no_customer_is_a_finding_and_a_little_is_not(log):
    sixth = without_customers(log, 6)
    result = covey.segment(sixth, currency="GBP")
    lost = next(
        part
        for part in result.summary["reconciliation"]["set_aside"]
        if part["reason"] == "no customer"
    )
    assert lost["amount"] == pytest.approx(
        sixth.filter(pl.col("customer_id").is_null())["amount"].sum()
    )
    assert f"(£{lost['amount']:,.0f})" in finding(result, "no customer")
    assert finding(covey.segment(without_customers(log, 100)), "no customer") is None


def test_why_this_many_names_the_rule_and_any_score_that_disagrees(log):
    result = covey.segment(log, k=3)
    said = " ".join(explain_k(result.segmentation))
    best = max(result.summary["candidates"], key=lambda candidate: candidate["silhouette"])["k"]
    assert said.startswith("You asked for 3")
    assert (f"the silhouette points to {best}" in said) == (best != 3)
    assert "play no part" in said


@pytest.mark.parametrize(
    ("amount", "currency", "written"),
    [
        (1234.5, None, "1,234"),
        (-1250.0, "GBP", "-£1,250"),
        (30.8, "EUR", "€30.80"),
        (7.0, "CHF", "CHF 7"),
    ],
)
def test_money_is_written_in_its_currency(amount, currency, written):
    assert money(amount, currency) == written


def test_an_estimate_says_so():
    assert estimate(840_155, "USD") == "about $840,000"
