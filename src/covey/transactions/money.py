"""What each row paid: its amount, less discounts and refunds, in millionths of the currency.

The formulas are SQL, which Polars evaluates too, so a run and `covey sql` count money alike.
"""

from collections.abc import Mapping
from typing import Literal

import polars as pl
from msgspec import Struct, convert

from covey.errors import ColumnError
from covey.mentions import mention
from covey.options import NONE
from covey.tables.vocabulary import section, spells
from covey.transactions.aggregation import sum_type
from covey.transactions.currencies import minor_units
from covey.transactions.log_roles import LogRoles, RowRules, Status
from covey.transactions.measures import MILLIONTHS

ROLES = ("amount", "quantity", "price", "refund", "discount")

_LARGEST = 1e15
_IS_REFUND, _IS_REFUNDED = (f"status = {each.value}" for each in (Status.REFUND, Status.REFUNDED))


class MoneyRules(Struct, frozen=True, omit_defaults=True):
    """How a log's numbers become money. A formula reads `status`, and each column by its role."""

    # By role: `ROLES`, and the `items` and `item_price` of a row whose refund is a count
    columns: dict[str, str] = {}
    negate: bool = False
    cents: bool = False
    discount_as: Literal["share", "percent", "sum", "unit"] = "share"
    refund_is_count: bool = False
    refunded_is_zero: bool = True  # A sale marked as refunded may have no other trace of its refund
    repeated: tuple[str, ...] = ()  # The roles that repeat an order's sum on each line
    units: dict[str, float] = {}  # What one of a refund or a discount is, in the amount's unit

    @classmethod
    def of(cls, roles: LogRoles, rules: RowRules) -> "MoneyRules":
        named = {role: getattr(roles, role) for role in ROLES}
        if roles.refund_is_count:
            named["items"], named["item_price"] = map(roles.factors.get, ("quantity", "price"))
            if roles.amount in rules.repeated and not named["item_price"]:
                raise ColumnError(
                    f"{roles.refund!r} counts returned items, but no column gives their price. "
                    f"To leave them in, give {mention(refund=NONE)}."
                )
        columns = {role: name for role, name in named.items() if name}
        units = {role: _to_spend_units(name, roles) for role, name in columns.items()}
        fields = {
            "columns": columns,
            "negate": bool(roles.options.negate),
            "cents": in_cents(roles),
            "discount_as": rules.discount_as,
            "refund_is_count": roles.refund_is_count,
            "refunded_is_zero": rules.refunded_is_zero and roles.options.refund != NONE,
            "repeated": [role for role in ROLES if columns.get(role) in rules.repeated],
            "units": {role: units[role] for role in ("refund", "discount") if role in units},
        }
        return convert(fields, cls)

    @property
    def spend(self) -> str | None:
        """The role whose unit the money is in. None in a log without amounts."""
        return next((role for role in ("amount", "price") if role in self.columns), None)

    def gross(self) -> str:
        """Return a row's amount, or its quantity times its price. Purchases are positive."""
        gross = self.spend or "0e0"
        if self.spend and "quantity" in self.columns:
            # A return may have a minus on both, and is still a return.
            gross = f"quantity * CASE WHEN quantity < 0 THEN ABS({gross}) ELSE {gross} END"
        return f"-({gross})" if self.negate else gross

    def sums(self, has_statuses: bool) -> dict[str, str]:
        """Return, from a row's `gross`, what was `paid` (null where blank) and what is taken off.

        `discount` is already out of `paid`. `back` is a refund, and `off` a discount that each line
        of an order repeats: those two are still in it.
        """
        if self.spend is None:
            return {"paid": "gross"}
        paid, sums = "gross", {}
        if has_statuses:
            paid = f"CASE WHEN {_IS_REFUND} THEN -ABS(gross) ELSE gross END"
        if "discount" in self.repeated:
            sums["off"] = self._discount(paid)
        elif "discount" in self.columns:
            sums["discount"] = f"CASE WHEN {paid} > 0 THEN {self._discount(paid)} END"
            paid = f"({paid} - {self._discount(paid)})"
        by_status = has_statuses and self.refunded_is_zero
        if "refund" in self.columns:
            stated = back = self._refund(paid)
            if by_status:
                unstated = f"{_IS_REFUNDED} AND COALESCE({stated}, 0) = 0"
                back = f"CASE WHEN {unstated} THEN {paid} ELSE {stated} END"
            # A negative row is itself the refund, whatever the refund column repeats.
            sums["back"] = f"CASE WHEN {paid} < 0 THEN 0 ELSE {back} END"
            paid = f"COALESCE({paid}, CASE WHEN {stated} <> 0 THEN 0 END)"
        elif by_status:
            sums["back"] = f"CASE WHEN {_IS_REFUNDED} AND {paid} > 0 THEN {paid} END"
        return {"paid": paid} | {name: f"COALESCE({each}, 0)" for name, each in sums.items()}

    def bought(self, paid: str) -> str:
        """Return whether a row is a purchase."""
        return f"{paid} > 0" if self.spend else f"NOT ({_IS_REFUND})"

    def _discount(self, paid: str) -> str:
        size = "COALESCE(ABS(discount), 0)"
        money = f"{size} * SIGN({paid}) * {self.units.get('discount', 1):e}"
        return {
            "share": f"{paid} * {size}",
            "percent": f"{paid} * {size} / 100",
            "sum": money,
            "unit": f"{money} * ABS(quantity)" if "quantity" in self.columns else money,
        }[self.discount_as]

    def _refund(self, paid: str) -> str:
        if not self.refund_is_count:
            return f"ABS(refund) * {self.units.get('refund', 1):e}"
        # An item cost its share of what was paid, and at most its price.
        each = f"{paid} / NULLIF(items, 0)" if "items" in self.columns else paid
        if "item_price" in self.columns:
            is_less = f"{each} IS NULL OR ABS(item_price) < {each}"
            each = f"CASE WHEN {is_less} THEN ABS(item_price) ELSE {each} END"
        return f"ABS(refund) * ({each})"


def in_cents(roles: LogRoles) -> bool:
    """Return whether the amounts are in the currency's smallest unit."""
    told = roles.options.cents
    return _is_named_in_cents(roles.spend or "") if told is None else told


def with_gross(numbers: Mapping[str, pl.Series], money: MoneyRules, rows: int) -> pl.DataFrame:
    """Return each column of money under its role, and the rows' `gross` amounts."""
    by_role = {role: numbers[name] for role, name in money.columns.items()}
    frame = pl.DataFrame(height=rows).with_columns(**by_role)
    return frame.with_columns(gross=pl.sql_expr(money.gross()).cast(pl.Float64))


def row_money(
    rows: pl.DataFrame, currency: pl.Series | None, money: MoneyRules, has_statuses: bool
) -> pl.DataFrame:
    """Return `MoneyRules.sums` in millionths, and `bought`, for rows with `gross` and `status`."""
    formulas = {name: pl.sql_expr(each) for name, each in money.sums(has_statuses).items()}
    sums = rows.lazy().select(**formulas).collect()
    if money.cents:
        sums = sums.select(pl.all() / minor_units(currency))
    bought = sums.with_columns(rows["status"]).select(bought=pl.sql_expr(money.bought("paid")))
    return _in_millionths(sums, money.columns.get(money.spend or "")).hstack(bought)


def _in_millionths(money: pl.DataFrame, spend: str | None) -> pl.DataFrame:
    size = sum(column.abs().sum() for column in money)
    if size > _LARGEST and any((column.abs() > _LARGEST).any() for column in money):
        raise ColumnError(
            f"{spend!r} holds numbers too large to be money. Name another {mention('amount')}."
        )
    exact = (pl.all() * MILLIONTHS).round().cast(sum_type(float(size) * MILLIONTHS))
    return money.select(exact)


def _to_spend_units(column: str, roles: LogRoles) -> float:
    return 100.0 ** (_is_named_in_cents(roles.spend or "") - _is_named_in_cents(column))


def _is_named_in_cents(header: str) -> bool:
    return spells(header, section("cells")["minor_units"])
