"""What a join does with money, so that none is counted twice.

An order's sums are shared among its lines. The columns of a customer or a product only describe.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from covey.arrays import Ints
from covey.errors import Answer, ColumnError, Question, QuestionError
from covey.mentions import mention
from covey.options import NONE
from covey.tables.join_keys import Side
from covey.tables.names import listed, match_name
from covey.tables.numbers import read_numbers, rough_numbers, settle_mark
from covey.tables.vocabulary import called, section

if TYPE_CHECKING:
    from covey.tables.table import Table

_MONEY_OPTIONS = ("amount", "refund")
_VALUE_UNITS = 1_000  # A line's value is counted in whole thousandths, so that its sums are exact.


class Orders(NamedTuple):
    """The orders in a table that joins them to their lines."""

    table: "Table"  # As it was before the join
    repeated: frozenset[str]  # Its columns that stand whole on each of an order's lines


@dataclass(frozen=True)
class JoinMoney:
    """The money in a join in which each row of `many` looks up its row of `one`."""

    many: Side
    one: Side
    one_key: tuple[str, ...]
    is_orders: bool  # The rows of `one` are orders.

    def _option(self, name: str) -> str | None:
        """Return an option as the user gave it, now or for the saved model."""
        return getattr(self.many.table.options, name) or getattr(self.many.table.saved, name)

    def _given(self, options: Sequence[str]) -> list[str]:
        """Return the columns of `one` that the user named in these options."""
        names = filter(None, map(self._option, options))
        return [found for name in names if (found := match_name(name, self.one.table.columns))]

    @cached_property
    def _totals(self) -> list[str]:
        """The columns of `one` whose names say, or hint, that they are its amount."""
        words, columns = section("roles")["amount"], self.one.table.columns
        hinted = [name for hint in words["hints"] for name in called(columns, hint)]
        barred = called(columns, words["unless"])
        return [*self.one.named("amount"), *(name for name in hinted if name not in barred)]

    @cached_property
    def of_orders(self) -> list[str]:
        """The columns in which an order's row may hold a sum of money."""
        if not self.is_orders:
            return []
        columns, log = self.one.table.columns, section("log")
        named = {
            name
            for role in ("amount", "price", "refund", "discount")
            for name in self.one.named(role)
        }
        named |= {
            *self._totals,
            *called(columns, log["of_order"]),
            *self._given((*_MONEY_OPTIONS, "price", "discount")),
        }
        sample = self.one.table.sample
        # 'Billed' may as well hold yes or no, as 1 or 0.
        paid = called(columns, log["perhaps_paid"])
        named |= {name for name in paid if (rough_numbers(sample[name]).abs() > 1).any()}
        if not (self.one.has_money or self.many.has_money):  # Then fractions are taken for money.
            cells = sample.cast(pl.String)
            named |= {
                each.name for each in cells if each.str.contains(r"^\W*\d+[.,]\d\d?\W*$").any()
            }
        named -= {
            *called(columns, log["share"]),
            *called(columns, log["identifier"]),
            *self.one_key,
        }
        named -= {*self.one.table.descriptive, *self.one.named("quantity")}
        return [name for name in columns if name in named and _holds_numbers(sample[name])]

    @property
    def factors(self) -> list[str]:
        """The columns whose product is a line's value."""
        amount, price, quantity = (self.many.named(r)[:1] for r in ("amount", "price", "quantity"))
        return (amount or price + quantity) if self.of_orders else []

    def shared(self, rows: pl.DataFrame) -> list[str]:
        """Return the order's sums of money. Raises if its discount may as well be a rate."""
        kind, rates = self._option("discount_as"), []
        for name in {*self.one.named("discount"), *self._given(["discount"])} & {*self.of_orders}:
            if kind == "sum" or called([name], section("log")["sum"]):
                continue
            rates.append(name)
            is_open = not kind and self._option("discount") != NONE
            if is_open and (rough_numbers(rows[name]).abs() > 1).any():
                answers = (
                    Answer("A sum off the order", {"discount_as": "sum"}),
                    Answer("A percentage", {"discount_as": "percent"}),
                    Answer("Already taken off", {"discount": NONE}),
                )
                text = f"What is {name!r} in {self.one.name}?"
                raise QuestionError([Question(text, answers)])
        return [name for name in self.of_orders if name not in rates]

    def numbers(self, cells: pl.Series) -> pl.Series:
        """Return a column of the orders as numbers, which can be shared."""
        table, name = self.one.table, cells.name
        marks = {settle_mark(p, name, table.options, table.saved, money=True) for p in table.parts}
        numbers = read_numbers(cells, max(marks, key=bool), table.parts[0])
        units = () if numbers.units is None else numbers.units.drop_nulls().unique()
        if len(marks - {None}) > 1 or len(units) > 1:
            raise ColumnError(
                f"{name!r} in {self.one.name} mixes currencies or decimal marks, so it cannot be "
                "shared among an order's lines. Write it as plain numbers."
            )
        return numbers.values.cast(pl.Float64).alias(name)

    def descriptive(self, added: list[str]) -> set[str]:
        """Return the added columns that say nothing about the sale itself."""
        if self.is_orders or (self.one.is_sales and not self.many.is_sales):
            return set(added) & self.one.table.descriptive
        if counted_again := set(self._given(_MONEY_OPTIONS)) - set(self.many.table.columns):
            raise ColumnError(
                f"{listed(counted_again)} in {self.one.name} would be counted once for each row of "
                f"{self.many.name}. If it is the price of one unit, give it as {mention('price')}."
            )
        surest_id = called(added, section("roles")["customer"]["names"][0])
        customers = surest_id if self.many.named("customer") else self.one.named("customer")
        prices = [] if self.many.has_money else self.one.named("price")
        return set(added) - {*customers, *prices}

    def settled(self, money: list[str]) -> dict[str, str]:
        """Return the options that follow from sharing money. Lines do not change what was paid."""
        if not money:
            return dict(self.one.table.settled)
        settled = {"amount_per": "line"}
        totals = [name for name in self._totals if name in money]
        if any(map(self._option, ("amount", "price"))):
            totals = self._given(("amount", "price"))
        if totals:  # Copies of a line only divide the total further, so none may be dropped.
            settled["copies"] = "keep"
        if totals and self.many.named("discount") and not self.one.named("discount"):
            settled["discount"] = NONE
        return settled

    def orders(self, money: list[str]) -> Orders | None:
        """Return the orders as they were, from which the amount is chosen as if without lines."""
        many, one = self.many.table, self.one.table
        if money:
            return Orders(one, frozenset(one.columns) - {*money})
        if many.orders or one.orders or not self.is_orders:
            return many.orders or one.orders
        # Where each order has one line, either table may be the orders.
        sales = [side for side in (self.many, self.one) if side.is_sales and side.has_money]
        return Orders(sales[0].table, frozenset()) if sales else None


def _holds_numbers(cells: pl.Series) -> bool:
    is_plain = cells.dtype == pl.String or cells.dtype.is_numeric()
    return is_plain and rough_numbers(cells).count() >= 0.5 * cells.count()


def line_values(rows: pl.DataFrame, factors: list[str]) -> Ints:
    """Return a whole number above 0 for each line, in proportion to what it cost."""
    value = np.full(rows.height, float(_VALUE_UNITS))
    for name in factors:
        numbers = rows[name].cast(pl.Float64, strict=False)
        if numbers.count() < rows[name].count():
            numbers = rough_numbers(rows[name])
        value *= numbers.fill_null(0).to_numpy()
    return np.nan_to_num(value).clip(0, 1e12).astype(np.int64) + 1


def decimals(money: pl.Series) -> int:
    """Return the decimal places to which shares of these sums are rounded."""
    return next((places for places in (0, 2) if (money == money.round(places)).all()), 6)
