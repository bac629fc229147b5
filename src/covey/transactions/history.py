"""A log's entries, kept so that its customers can be measured as they were on any earlier day."""

import datetime as dt
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from covey.arrays import Ints
from covey.transactions.measures import (
    measurable,
    measure_entries,
    with_earlier_refunds_moved,
)

MOST_ROWS = 5_000_000  # Of a longer log, only a sample of customers is kept.
_COLUMNS = ("customer", "order", "day", "bought", "amount", "rows", "discount")


def sample_entries(entries: pl.DataFrame, share: float) -> pl.DataFrame:
    """Return all the entries of a share of the customers, the same ones in any partitioning."""
    if share < 1:
        ids = pl.col("customer").cast(pl.String)
        entries = entries.filter(ids.hash() < int(share * 2**64))
    return entries.select(name for name in _COLUMNS if name in entries)


def activity_between(entries: pl.DataFrame, first: dt.date, last: dt.date) -> pl.DataFrame:
    """Return the `orders` and `spend` of each `customer` who has an entry in these days."""
    entries = entries.filter(pl.col("day").is_between(first, last))
    measured = measure_entries(entries, last, first, ("frequency", "monetary"))
    return measured.select(pl.col("customer").cast(pl.String), orders="frequency", spend="monetary")


def orders_as_spend(activity: pl.DataFrame) -> pl.DataFrame:
    """Return the activity of a log without amounts, whose `spend` is the orders again."""
    return activity.with_columns(spend=pl.col("orders").cast(pl.Float64))


@dataclass(frozen=True)
class History:
    """The entries of all customers up to the as-of date, or of a sample of them in a long log."""

    entries: pl.DataFrame
    start: dt.date  # The log's first day
    end: dt.date  # The day after its last, or the as-of date if that is earlier
    window: int | None
    has_amount: bool
    share: float  # Of the customers
    _measured: dict[dt.date, pl.DataFrame] = field(default_factory=dict, init=False)

    @property
    def days(self) -> int:
        return (self.end - self.start).days

    def customers_before(self, day: dt.date) -> pl.DataFrame:
        """Return the measures as of `day`, from the days before it alone, sorted by customer."""
        if day not in self._measured:
            self._measured[day] = self._measure_before(day)
        return self._measured[day]

    def _measure_before(self, day: dt.date) -> pl.DataFrame:
        start = day - dt.timedelta(self.window) if self.window else dt.date.min
        entries = with_earlier_refunds_moved(self.entries.filter(pl.col("day") < day), start)
        everyone = measure_entries(entries, day, start, measurable(has_amount=self.has_amount))
        return everyone.drop_nulls("recency").cast({"customer": pl.String}).sort("customer")

    def rhythms_before(self, day: dt.date) -> pl.DataFrame:
        """Return just the three measures of `customers_before` that a stage needs, far sooner."""
        days, firsts = self._purchase_days
        cutoff = (day - self.start).days
        counts = np.add.reduceat(days < cutoff, firsts, dtype=np.int64)
        firsts, counts = firsts[counts > 0], counts[counts > 0]
        recency, tenure = cutoff - days[firsts + counts - 1], cutoff - days[firsts]
        return pl.DataFrame({"recency": recency, "tenure": tenure, "purchase_days": counts})

    @cached_property
    def _purchase_days(self) -> tuple[Ints, Ints]:
        """Each customer's purchase days since `start` in rising order, and where each begins."""
        elapsed = (pl.col("day") - self.start).dt.total_days()
        purchases = self.entries.select("customer", "bought", day=elapsed).filter("bought")
        own = purchases.group_by("customer").agg("day")["day"]
        owners = np.repeat(np.arange(len(own)), own.list.len().to_numpy())
        # One sort of both together is far quicker than a sort for each customer.
        keys = np.sort(owners * (self.days + 1) + own.explode().to_numpy())
        owners, days = np.divmod(keys[np.diff(keys, prepend=-1) > 0], self.days + 1)
        return days, np.flatnonzero(np.diff(owners, prepend=-1))

    def activity(self, customers: pl.Series, start: dt.date, days: int) -> pl.DataFrame:
        """Return these customers' `orders` and `spend` in some days, row for row.

        In a log without amounts, `spend` is the orders again.
        """
        measured = activity_between(self.entries, start, start + dt.timedelta(days - 1))
        if not self.has_amount:
            measured = orders_as_spend(measured)
        wanted = customers.to_frame("customer")
        joined = wanted.join(measured, on="customer", how="left", maintain_order="left")
        return joined.select("orders", "spend").fill_null(0)
