"""Which column is the amount, where several could be: the right total, or a question."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

import covey
from covey.errors import QuestionError

ROWS = 600
RNG = np.random.default_rng(0)
SUM = RNG.uniform(20, 200, ROWS).round(2)
FEE = (0.03 * SUM + 0.3).round(2)
OFF = np.where(RNG.random(ROWS) < 0.4, (0.1 * SUM).round(2), 0)
NET = SUM - OFF
SIGN = np.where(RNG.random(ROWS) < 0.08, -1, 1)
UNPAID = RNG.random(ROWS) < 0.07
SALE = (0.4 * SUM).round(2)


def orders(columns):
    return pl.DataFrame(
        {
            "order_id": range(1000, 1000 + ROWS),
            "customer_id": [f"C{at % 40}" for at in range(ROWS)],
            "date": [dt.date(2024, 1, 1) + dt.timedelta(at // 2) for at in range(ROWS)],
            **{name: values.round(2) for name, values in columns.items()},
        }
    ).fill_nan(None)


def lines(each, money):
    ids = np.repeat(np.arange(1000, 1000 + ROWS), each)
    rows = pl.DataFrame({"order_id": ids, "sku": np.resize(["cup", "pot"], len(ids))})
    return rows.with_columns(quantity=2, **money)


def total(log, **options):
    rfm = covey.rfm(log, **options)
    return round(rfm["monetary"].sum(), 2)


def totals_offered(log, **options):
    with pytest.raises(QuestionError) as asked:
        covey.rfm(log, **options)
    [question] = asked.value.questions
    return [total(log, **options, **answer.options) for answer in question.answers]


UNASKED = {
    "net": ({"amount": SUM, "discount_amount": OFF, "net": NET}, NET),
    "final": ({"amount": SUM, "discount_amount": OFF, "final": NET}, NET),
    "billed": ({"amount": SUM, "discount_amount": OFF, "billed": NET}, NET),
    "to pay": ({"total": SUM, "discount_amount": OFF, "to_pay": NET}, NET),
    "charged": ({"amount": SUM - FEE, "fee": FEE, "charged": SUM}, SUM),
    "both signed": ({"amount": (SUM - FEE) * SIGN, "fee": FEE, "charged": SUM * SIGN}, SUM * SIGN),
    "net, but not of refunds": (
        {"amount": SUM, "discount_amount": OFF, "net": NET, "refund_amount": FEE},
        NET - FEE,
    ),
    "a payout": ({"amount": SUM, "fee": FEE, "payout": SUM - FEE}, SUM),
    "gross and net": ({"gross_sales": SUM, "discount_amount": OFF, "net_sales": NET}, NET),
    "coffee is no fee": ({"amount": SUM, "coffee_amount": FEE, "tab": SUM + FEE}, SUM),
    "free shipping": (
        {"total": SUM, "discount_amount": OFF, "shipping": OFF, "subtotal": SUM},
        SUM,
    ),
    "a deep discount that is stated": (
        {"list_price": SUM, "total": SALE, "subtotal": SUM, "discount_amount": SUM - SALE},
        SALE,
    ),
}

ASKED = {
    "refunds unsigned in 'charged'": (
        {"amount": SUM * SIGN, "fee": FEE, "charged": SUM + FEE},
        SUM * SIGN,
    ),
    "refunds unsigned in 'final'": (
        {"amount": SUM * SIGN, "discount_amount": OFF, "final": NET},
        NET * SIGN,
    ),
    "some collected nothing": (
        {"total": SUM, "discount_amount": OFF, "collected": np.where(UNPAID, 0, NET)},
        NET,
    ),
    "some are blank": (
        {"total": SUM, "discount_amount": OFF, "collected": np.where(UNPAID, np.nan, NET)},
        NET,
    ),
    "a total plus its fee under an odd name": ({"total": SUM, "fee": FEE, "xq": SUM + FEE}, SUM),
    "a cost": ({"total": SUM, "commission": FEE, "total_cost": SUM + FEE}, SUM),
    "a subtotal that is the total less shipping": (
        {"total": SUM, "discount_amount": OFF, "shipping": OFF, "subtotal": NET},
        SUM,
    ),
    **{
        f"a deep discount in {paid!r} beside {name!r}": (
            {"list_price": SUM, paid: SALE, name: SUM},
            SALE,
        )
        for paid in ("total", "amount")
        for name in ("gross_amount", "value", "order_value")
    },
}

JOINS = {
    "no money": {"join": lines(2, {})},
    "prices": {"join": lines(2, {"price": 7.5})},
    "one line each": {"join": lines(1, {"line_total": 7.5})},
}


@pytest.mark.parametrize("join", [None, *JOINS])
@pytest.mark.parametrize("name", UNASKED)
def test_exact_arithmetic_needs_no_question(name, join):
    columns, paid = UNASKED[name]
    assert total(orders(columns), **JOINS.get(join, {})) == round(paid.sum(), 2)


@pytest.mark.parametrize("join", [None, "prices"])
@pytest.mark.parametrize("name", ASKED)
def test_any_other_rival_is_asked_about(name, join):
    columns, paid = ASKED[name]
    assert round(paid.sum(), 2) in totals_offered(orders(columns), **JOINS.get(join, {}))


@pytest.mark.parametrize("join", ["no money", "prices"])
def test_a_paid_column_under_an_odd_name_is_not_counted_for_each_line(join):
    log = orders({"amount": SUM, "discount_amount": OFF, "xq": NET})
    assert totals_offered(log, **JOINS[join]) == [total(log)] == [round(NET.sum(), 2)]


def test_lines_are_offered_beside_an_orders_vaguely_named_sum():
    offered = totals_offered(orders({"subtotal": SUM}), **JOINS["prices"])
    assert offered == [round(SUM.sum(), 2), ROWS * 30]
