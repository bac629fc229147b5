"""What the arithmetic in rows from the whole length of a log shows about its columns of money.

It only speaks for rivals to an amount. `amounts.py` decides what comes of them.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import Literal, NamedTuple

import polars as pl

from covey.tables import Table
from covey.tables.numbers import rough_numbers
from covey.transactions.log_roles import MATERIAL, is_named, named_as

_ROWS_TRIED = 10_000  # Enough to tell a material share of rows from none
_ROWS_GLANCED = 200  # Enough to tell numbers from words
ROUNDING = 0.02  # What rounding to cents can leave
_NEARLY_ALL = 0.9
_MOST = 0.5


class Rival(NamedTuple):
    """A column that may be what the customer paid, in place of the amount."""

    column: str
    cause: Literal["fee", "discount", "price"]  # What speaks for it
    is_exact: bool  # The arithmetic holds, with signs, on all but an immaterial share
    discount: str | None = None  # The column of discounts, where that is the cause


class Reckoning:
    """Compares the columns of one table. A cell with no number counts as zero."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._parsed: dict[str, pl.Series] = {}

    def rivals(self, amount: str, others: Sequence[str], discounts: Sequence[str]) -> list[Rival]:
        """Return the columns that are, on most rows, an amount before fees or after a discount."""
        found: dict[str, Rival] = {}
        for discount, change, extra in self._changes(amount, others, discounts):
            changed = ~(_equal(change, 0) | _equal(change + extra, 0))
            if not changed.any():
                continue
            size = self._unsigned(amount) + change + extra
            signed = size.zip_with(self._numbers(amount) >= 0, -size)
            for name in filter(self._has_numbers, others):
                fits = _equal(self._unsigned(name), size)
                if _holds(fits, _MOST) and _holds(fits.filter(changed), _MOST):
                    is_exact = _is_exact(self._numbers(name), signed)
                    rival = Rival(name, "discount" if discount else "fee", is_exact, discount)
                    if rival.is_exact or name not in found:
                        found[name] = rival
        return list(found.values())

    def rivals_by_price(
        self, amount: str, others: Sequence[str], price: str, quantity: str | None = None
    ) -> list[Rival]:
        """Return the columns that are in keeping with the price, if the amount is far below it."""

        def is_low(name: str) -> bool:
            return is_far_below(self._numbers(name), self._numbers(price))

        if not (others and is_low(amount)):
            return []
        goods = self._numbers(price) * (self._numbers(quantity) if quantity else 1)
        return [
            Rival(name, "price", _is_exact(self._numbers(name), goods))
            for name in others
            if not is_low(name)
        ]

    def is_below_goods(self, amount: str, quantity: str, price: str) -> bool:
        """Return whether an amount is nearly always less than the quantity times the price."""
        goods = self._unsigned(quantity) * self._unsigned(price)
        return _holds(self._unsigned(amount) < goods - ROUNDING, _NEARLY_ALL)

    def is_further_discount(self, other: str, discount: str) -> bool:
        """Return whether another discount has rows of its own, and so does not restate this one."""
        return _holds((self._numbers(other) != 0) & (self._numbers(discount) == 0), MATERIAL)

    def _changes(
        self, amount: str, others: Sequence[str], discounts: Sequence[str]
    ) -> Iterator[tuple[str | None, pl.Series, pl.Series | float]]:
        """Yield a discount's column, what it or a fee may add, and any tax or shipping on top."""
        for fee in self._each_and_all(named_as(others, "fee")):
            yield None, fee, 0
        if not discounts or is_named(amount, "before_discount"):
            return
        extras: list[pl.Series | float] = [0]
        extras += self._each_and_all(named_as(others, "tax_or_shipping"))
        for discount, extra in product(discounts, extras):
            as_sum = self._unsigned(discount)
            as_share = as_sum * self._unsigned(amount)
            for off in (as_sum, as_share, as_share / 100):
                yield discount, -off, extra

    def _each_and_all(self, names: list[str]) -> list[pl.Series]:
        each = [self._unsigned(name) for name in names if self._has_numbers(name)]
        return [*each, sum(each[1:], each[0])] if len(each) > 1 else each

    @cached_property
    def _rows(self) -> pl.DataFrame:
        rows = self._table.spread(list(self._table.columns))
        return rows.gather_every(rows.height // _ROWS_TRIED + 1)

    @cached_property
    def _numeric(self) -> set[str]:
        first = (cells.drop_nulls().head(_ROWS_GLANCED) for cells in self._rows)
        return {cells.name for cells in first if rough_numbers(cells).count()}

    def _has_numbers(self, name: str) -> bool:
        return name in self._numeric

    def _numbers(self, name: str) -> pl.Series:
        if name not in self._parsed:
            self._parsed[name] = rough_numbers(self._rows[name]).fill_null(0)
        return self._parsed[name]

    def _unsigned(self, name: str) -> pl.Series:
        return self._numbers(name).abs()


def is_product(totals: pl.Series, counts: pl.Series, prices: pl.Series) -> bool:
    """Return whether nearly every total is its count times its price."""
    return _holds(_equal(totals, counts * prices), _NEARLY_ALL)


def is_far_below(amounts: pl.Series, prices: pl.Series) -> bool:
    """Return whether most amounts are under half their price, as a weight or a commission is."""
    return _holds(2 * amounts.abs() < prices.abs(), _MOST)


def _is_exact(found: pl.Series, expected: pl.Series) -> bool:
    """Return whether the rows that differ are immaterial, in their number and in their money."""
    differs = ~_equal(found, expected)
    moved = (found - expected).filter(differs).abs().sum()
    return not _holds(differs, MATERIAL) and moved <= MATERIAL * float(expected.abs().sum())


def _equal(first: pl.Series, second: pl.Series | float) -> pl.Series:
    return (first - second).abs() < ROUNDING


def _holds(rows: pl.Series, share: float) -> bool:
    """Return whether over this share of the rows that are not null are true."""
    return rows.sum() > share * rows.count()
