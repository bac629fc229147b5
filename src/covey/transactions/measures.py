"""The measures of a customer. Each is one row of `MEASURES`, and is read everywhere by its name.

An entry is a customer's lines of one order and day, added up. A measure aggregates one customer's
entries, with their `ENTRY_COLUMNS`. Refunds and free items change what
was spent, but are no purchases, so they change neither recency nor frequency.
"""

import datetime as dt
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

MILLIONTHS = 1_000_000  # Money is added up in whole millionths, so sums are exact in any order.
HALF_LIFE = 90  # Days after which a purchase counts half toward recent spend and recent orders
WHOLE_WEIGHT = 2**24  # Weights are whole numbers too, for the same reason.


@dataclass(frozen=True, eq=False)
class Measure:
    name: str  # Its column in every output
    label: str  # What a sentence calls it
    unit: Literal["days", "date", "orders", "money", "share"]
    aggregation: str  # In SQL, over `ENTRY_COLUMNS`
    roots: int = 0  # How many square roots are taken of it before clustering
    decimals: int | None = None  # What it is rounded to

    @property
    def needs_amounts(self) -> bool:
        """Whether it is null in a log without amounts."""
        return self.unit in ("money", "share")


# What the measures read of each entry. These and the measures are SQL, which Polars evaluates
# too. Whoever runs them supplies the entry's own columns, its `age` in days, whether it is
# `in_window`, its `weight`, and whether it `is_first` of those with its customer, order and day.
ENTRY_COLUMNS = {
    "purchase_age": "CASE WHEN bought THEN age END",
    "purchase_day": "CASE WHEN bought THEN day END",
    "purchase_order": 'CASE WHEN bought THEN "order" END',
    "window_order": 'CASE WHEN bought AND in_window THEN "order" END',
    "window_amount": "CASE WHEN in_window THEN amount ELSE 0 END",
    "weighted_amount": "CASE WHEN in_window THEN amount * weight ELSE 0 END",
    "weighted_order": "CASE WHEN in_window AND bought AND is_first THEN weight ELSE 0 END",
    "full_price": "CASE WHEN amount + discount > 0 THEN amount + discount ELSE 0 END",
    "returned": "CASE WHEN amount + discount < 0 THEN 0 - amount - discount ELSE 0 END",
}


def _total(column: str, unit: int) -> str:
    return f"CAST(SUM({column}) AS DOUBLE PRECISION) / {unit}"


def _at_least_zero(value: str) -> str:
    return f"({value} + ABS({value})) / 2"  # The databases share no name for the greater of two.


def _share_of_sales(column: str) -> str:
    share = f"{_total(column, 1)} / SUM(full_price)"
    return f"CASE WHEN SUM({column}) < SUM(full_price) THEN {share} ELSE 1 END"


# Square roots were chosen by back-tests: they predict more of later spend than logarithms do.
MEASURES = {
    measure.name: measure
    for measure in (
        Measure("recency", "days since last order", "days", "MIN(purchase_age)"),
        Measure("frequency", "orders", "orders", "COUNT(DISTINCT window_order)", roots=1),
        Measure(
            "monetary", "spend", "money", _total("window_amount", MILLIONTHS), roots=1, decimals=6
        ),
        Measure("tenure", "days since first order", "days", "MAX(purchase_age)"),
        Measure(
            "purchase_days", "days with an order", "orders", "COUNT(DISTINCT purchase_age)", roots=1
        ),
        Measure("first_order", "first order", "date", "MIN(purchase_day)"),
        Measure("last_order", "last order", "date", "MAX(purchase_day)"),
        Measure(
            "average_order",
            "average order",
            "money",
            f"{_total('amount', MILLIONTHS)} / COUNT(DISTINCT purchase_order)",
            roots=1,
            decimals=4,
        ),
        Measure(
            "recent_spend",
            "recent spend",
            "money",
            _at_least_zero(_total("weighted_amount", WHOLE_WEIGHT * MILLIONTHS)),
            roots=1,
            decimals=4,
        ),
        Measure(
            "recent_orders",
            "recent orders",
            "orders",
            _total("weighted_order", WHOLE_WEIGHT),
            roots=1,
            decimals=4,
        ),
        Measure(
            "discount_share", "discount share", "share", _share_of_sales("discount"), decimals=4
        ),
        Measure(
            "return_share",
            "return share",
            "share",
            _share_of_sales("returned"),
            roots=1,
            decimals=4,
        ),
    )
}

RFM = ("recency", "frequency", "monetary")


def measurable(*, has_amount: bool) -> list[str]:
    """Return the names of the measures that a log with or without amounts has."""
    return [name for name, each in MEASURES.items() if has_amount or not each.needs_amounts]


def worth_column(measures: pl.DataFrame) -> str:
    """Return the measure that ranks customers by value. Without amounts, it counts orders."""
    return "recent_spend" if "recent_spend" in measures else "recent_orders"


def measure_entries(
    entries: pl.DataFrame, as_of: dt.date, start: dt.date, names: Iterable[str], **sums: pl.Expr
) -> pl.DataFrame:
    """Return the named measures, and any further `sums`, for each customer, in no order.

    The window runs from `start` to `as_of`. No entry may be later than that.
    """
    age = (pl.lit(as_of) - pl.col("day")).dt.total_days()
    weights = _weights().cast(pl.Int128)  # Times an amount, a weight may not fit in 64 bits.
    supplied = entries.lazy().with_columns(
        discount=pl.col("discount").fill_null(0) if "discount" in entries else pl.lit(0, pl.Int64),
        age=age,
        in_window=pl.col("day") >= start,
        weight=pl.lit(weights).gather(age.clip(upper_bound=len(weights) - 1)),
        is_first=pl.struct("customer", "order", "day", "bought").is_first_distinct(),
    )
    columns = supplied.with_columns(
        **{name: pl.sql_expr(sql) for name, sql in ENTRY_COLUMNS.items()}
    )
    measures = {name: _in_polars(MEASURES[name]) for name in names}
    if "discount_share" in measures and "discount" not in entries:  # The log does not tell.
        measures["discount_share"] = pl.lit(None, pl.Float64)
    return columns.group_by("customer").agg(**measures, **sums).collect(engine="in-memory")


def _in_polars(measure: Measure) -> pl.Expr:
    value = pl.sql_expr(measure.aggregation)
    if measure.decimals is not None:
        # This also mends a division, which Polars does by multiplying with the reciprocal.
        return value.round(measure.decimals)
    return value if measure.unit == "date" else value.cast(pl.Int64)


def _weights() -> pl.Series:
    """Return a purchase's weight at each age in days, up to the age at which it rounds to 0."""
    halvings = np.arange(26 * HALF_LIFE) / HALF_LIFE
    return pl.Series((WHOLE_WEIGHT * 0.5**halvings).round().astype(np.int64))


def with_earlier_refunds_moved(entries: pl.DataFrame, start: dt.date) -> pl.DataFrame:
    """Return the entries, with refunds of orders from before the window moved before it too.

    A refund is of an earlier order as far as it exceeds all that the window holds up to its day.
    """
    day, amount, customer = pl.col("day"), pl.col("amount"), pl.col("customer")
    earlier = entries.filter(day < start, "bought")["customer"]
    if earlier.is_empty():
        return entries
    refunded = entries.filter(day >= start, amount < 0, customer.is_in(earlier.implode()))
    theirs = entries.filter(day >= start, customer.is_in(refunded["customer"].implode()))
    daily = theirs.group_by("customer", "day").agg(amount.sum()).sort("day")
    deficit = (0 - amount.cum_sum()).clip(0).cum_max()
    excess = daily.with_columns(
        (deficit - deficit.shift(fill_value=0)).over("customer").alias("amount")
    )
    taken_out = excess.filter(amount > 0).with_columns(bought=False, rows=pl.lit(0, pl.UInt32))
    put_back = taken_out.with_columns(amount=0 - amount, day=start - dt.timedelta(1))
    return pl.concat([entries, taken_out, put_back], how="diagonal_relaxed")
