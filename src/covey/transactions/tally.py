"""The tally of a log: all that could change who bought or what they paid, over every row.

Each block is tallied as it is read, and tallies add up to the same whatever the order of the rows.
"""

import datetime as dt
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from covey.transactions.aggregation import Excluded
from covey.transactions.log_roles import Status, is_named
from covey.transactions.meanings import MOST_LEVELS, Level, is_mark

# Enough that a habit of one order in 200 shows several times.
_SAMPLE_ROWS = 4_000


class Refunds(NamedTuple):
    """The rows that tell of a refund."""

    typed: int  # How many are typed as a refund, whatever the sign of the amount
    marked: pl.Series  # The customer of each sale that is marked as later refunded
    repaid: pl.Series  # The customer of each row of money going back, where that matters

    @classmethod
    def of(cls, rows: pl.DataFrame, has_statuses: bool) -> "Refunds":
        if not has_statuses:
            return cls(0, pl.Series(dtype=pl.String), pl.Series(dtype=pl.String))
        marked = (rows["status"] == Status.REFUNDED.value) & rows["bought"]
        return cls(
            typed=int((rows["status"] == Status.REFUND.value).sum()),
            marked=rows["customer"].filter(marked).cast(pl.String),
            repaid=rows["customer"].filter(rows["paid"] < 0).cast(pl.String),
        )

    @property
    def have_own_rows(self) -> bool:
        """Whether most sales that are marked as refunded also have a row for the refund."""
        return 2 * self.marked.is_in(self.repaid.implode()).sum() > len(self.marked)


@dataclass(frozen=True)
class Tally:
    rows: int  # That are kept
    excluded: Excluded
    days: pl.DataFrame  # `file`, `day` and its `rows`
    currencies: Counter[str]  # Rows with money, in each
    levels: dict[str, dict[str, Level]]  # Of each column that may be a status
    sales: Level  # Kept rows above zero
    against: Level  # Kept rows below zero, which no status explains
    refunds: Refunds
    discounts: frozenset[str]  # What some discount is: see `discount_facts`
    leaning: int  # Lines that leave their customer or date to the line above
    anonymous: int  # Rows whose customer is blank, or may be a placeholder
    contacts: pl.DataFrame  # Each `contact` (an address or a telephone number), with its `customer`
    orders: pl.DataFrame  # All the lines of some orders: see `sample_orders`

    @classmethod
    def total(cls, parts: list["Tally"]) -> "Tally":
        typed, marked, repaid = zip(*(part.refunds for part in parts), strict=True)
        orders = pl.concat([part.orders for part in parts], how="vertical_relaxed")
        days = pl.concat([part.days for part in parts])
        return cls(
            rows=sum(part.rows for part in parts),
            excluded=Excluded.total(part.excluded for part in parts),
            days=days.group_by("file", "day").agg(pl.sum("rows")),
            currencies=sum((part.currencies for part in parts), Counter()),
            levels=_total_levels([part.levels for part in parts]),
            sales=sum((part.sales for part in parts), Level()),
            against=sum((part.against for part in parts), Level()),
            refunds=Refunds(sum(typed), pl.concat(marked), pl.concat(repaid)),
            discounts=frozenset().union(*(part.discounts for part in parts)),
            leaning=sum(part.leaning for part in parts),
            anonymous=sum(part.anonymous for part in parts),
            contacts=pl.concat([part.contacts for part in parts]).unique(),
            orders=orders[sample_orders(orders["key"])],
        )

    @cached_property
    def dates(self) -> list[dt.date]:
        """Every date in the log, in order."""
        return self.days["day"].unique().sort().to_list()


def sample_orders(keys: pl.Series) -> pl.Series:
    """Return the positions of the smallest keys. These are hashes, and so a random sample."""
    hashes = keys.to_numpy()
    if len(hashes) <= _SAMPLE_ROWS:
        return pl.int_range(len(hashes), eager=True)
    return pl.Series(np.flatnonzero(hashes <= np.partition(hashes, _SAMPLE_ROWS)[_SAMPLE_ROWS]))


def count_levels(values: pl.Series, money: pl.Series) -> dict[str, Level]:
    """Return the rows and the money that each value of a column has."""
    paid = pl.col("paid")
    rows = pl.DataFrame({"value": values, "paid": money})
    sums = rows.group_by("value").agg(pl.len(), paid.abs().sum(), negative=(paid < 0).sum())
    if not (is_named(values.name, "status") or is_mark(values.name)):
        sums = sums.head(MOST_LEVELS + 1)  # Enough to show that it is free text
    return {value: Level(*figures) for value, *figures in sums.iter_rows()}


def discount_facts(
    discounts: pl.Series, gross: pl.Series, units: set[str | None]
) -> frozenset[str]:
    """Return what shows whether discounts are shares, percentages or sums."""
    size = discounts.abs()
    facts = {
        "above one": (size > 1).any(),
        "percent sign": "%" in units,
        "above the line": ((size > gross.abs()) & (gross != 0)).any(),
        "like money": bool(units - {None, "%"})
        or (size > 100).any()
        or ((size > 1) & ((2 * size) % 1 != 0)).any()
        or ((discounts < -1) & (gross > 0)).any(),
    }
    return frozenset(fact for fact, holds in facts.items() if holds)


def _total_levels(parts: list[dict[str, dict[str, Level]]]) -> dict[str, dict[str, Level]]:
    total: dict[str, dict[str, Level]] = {}
    for part in parts:
        for column, levels in part.items():
            sums = total.setdefault(column, {})
            for value, level in levels.items():
                sums[value] = sums.get(value, Level()) + level
    return {column: dict(sorted(levels.items())) for column, levels in total.items()}
