"""What the arithmetic in rows from the whole length of a log shows about its columns of money."""

from collections.abc import Sequence
from functools import cached_property
from itertools import product

import polars as pl

from covey.tables import Table
from covey.tables.numbers import rough_numbers
from covey.transactions.log_roles import MATERIAL, is_named, named_as

_ROWS_TRIED = 2_000
_CENTS = 0.02  # What rounding can leave
_NEARLY_ALL = 0.9


class Reckoning:
    """Compares columns by the sizes of their numbers. A cell with no number counts as zero."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._sizes: dict[str, pl.Series] = {}

    @cached_property
    def _rows(self) -> pl.DataFrame:
        rows = self._table.spread(list(self._table.columns))
        return rows.gather_every(rows.height // _ROWS_TRIED + 1)

    def sizes(self, name: str) -> pl.Series:
        if name not in self._sizes:
            self._sizes[name] = rough_numbers(self._rows[name]).abs().fill_null(0)
        return self._sizes[name]

    def as_paid(self, amount: str, others: Sequence[str], discounts: Sequence[str]) -> str:
        """Return the column that is an amount before fees or after a discount, or else itself."""
        fees = named_as(others, "fee")
        if not (fees or discounts):
            return amount
        given, nothing = self.sizes(amount), self.sizes(amount) * 0
        changes = [(fee, nothing) for fee in self._each_and_all(fees)]
        if discounts and not is_named(amount, "before_discount"):
            extras = [nothing, *self._each_and_all(named_as(others, "tax_or_shipping"))]
            for size, extra in product(map(self.sizes, discounts), extras):
                changes += [(-off, extra) for off in (size, given * size, given * size / 100)]
        for change, extra in changes:
            changed = change.abs() >= _CENTS
            if not changed.any():
                continue
            gaps = (pl.all() - (given + change + extra)).abs()
            fits = pl.DataFrame(list(map(self.sizes, others))).select(gaps < _CENTS)
            for column in fits:
                if _nearly_all(column) and _nearly_all(column.filter(changed)):
                    return column.name
        return amount

    def is_below_goods(self, amount: str, quantity: str, price: str) -> bool:
        goods = self.sizes(quantity) * self.sizes(price)
        return _nearly_all(self.sizes(amount) < goods - _CENTS)

    def adds_to(self, other: str, discount: str) -> bool:
        """Return whether another discount has rows of its own, and so does not restate this one."""
        own = (self.sizes(other) > 0) & (self.sizes(discount) == 0)
        return own.sum() > MATERIAL * len(own)

    def _each_and_all(self, names: list[str]) -> list[pl.Series]:
        each = list(map(self.sizes, names))
        return [*each, sum(each[1:], each[0])] if len(each) > 1 else each


def _nearly_all(holds: pl.Series) -> bool:
    return holds.sum() > _NEARLY_ALL * len(holds)
