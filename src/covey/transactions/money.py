"""What each row paid: its amount, less discounts and refunds, in millionths of the currency."""

from collections.abc import Mapping

import polars as pl

from covey.errors import ColumnError
from covey.mentions import mention
from covey.options import NONE
from covey.tables.numbers import ParsedNumbers
from covey.tables.vocabulary import section, spells
from covey.transactions.aggregation import sum_type
from covey.transactions.currencies import minor_units
from covey.transactions.log_roles import LogRoles, RowRules, Status
from covey.transactions.measures import MILLIONTHS

_LARGEST = 1e15


def in_cents(roles: LogRoles) -> bool:
    """Return whether the amounts are in the currency's smallest unit."""
    told = roles.options.cents
    return _is_named_in_cents(roles.spend or "") if told is None else told


def gross_amounts(numbers: Mapping[str, ParsedNumbers], roles: LogRoles, rows: int) -> pl.Series:
    """Return each row's amount, or its quantity times its price. Purchases are positive."""
    if roles.spend is None:
        return pl.zeros(rows, eager=True)
    gross = numbers[roles.spend].values
    if roles.quantity:
        quantity = numbers[roles.quantity].values
        # A return may have a minus on both, and is still a return.
        gross = quantity * gross.zip_with((quantity >= 0).fill_null(True), gross.abs())
    return -gross if roles.options.negate else gross


def row_money(
    gross: pl.Series,
    numbers: Mapping[str, ParsedNumbers],
    status: pl.Series,
    currency: pl.Series | None,
    roles: LogRoles,
    rules: RowRules,
) -> pl.DataFrame:
    """Return `paid` (null where blank) and `bought`, with the columns for what is taken off.

    `discount` is already out of `paid`. `back` is a refund, and `off` a discount that each line of
    an order repeats: those two are still in it.
    """
    is_refund = status == Status.REFUND.value
    if roles.spend is None:
        return (~is_refund).to_frame("bought").with_columns(paid=pl.lit(0, pl.Int64))
    paid = (-gross.abs()).zip_with(is_refund, gross) if is_refund.any() else gross
    columns = {}
    if roles.discount:
        discount = _discounts(paid, numbers, roles, rules)
        if roles.discount in rules.repeated:
            columns["off"] = discount
        else:
            paid, columns["discount"] = paid - discount, discount * (paid > 0)
    if roles.refund:
        back = numbers[roles.refund].values.abs()
        if roles.refund_is_count:
            back = back * _item_prices(paid, numbers, roles, rules)
        else:
            back = back * to_spend_units(roles.refund, roles)
        if rules.meanings and rules.refunded_is_zero:  # A status may be a refund's only trace.
            uncounted = (status == Status.REFUNDED.value) & (back.fill_null(0) == 0)
            back = paid.zip_with(uncounted, back)
        paid = paid.fill_null(back.set(back == 0, None) * 0)
        # A negative row is itself the refund, whatever the refund column repeats.
        columns["back"] = back * (paid >= 0)
    elif rules.meanings and rules.refunded_is_zero and roles.options.refund != NONE:
        columns["back"] = paid.clip(0) * (status == Status.REFUNDED.value)
    money = pl.DataFrame(
        {name: each.fill_null(0) for name, each in columns.items()} | {"paid": paid}
    )
    if in_cents(roles):
        money = money.select(pl.all() / minor_units(currency))
    return _in_millionths(money, roles.spend)


def _item_prices(
    paid: pl.Series, numbers: Mapping[str, ParsedNumbers], roles: LogRoles, rules: RowRules
) -> pl.Series:
    """Return what one item of each row cost: its share of what was paid, at most its price."""
    quantity, price = roles.factors.get("quantity"), roles.factors.get("price")
    if roles.amount in rules.repeated and not price:
        raise ColumnError(
            f"{roles.refund!r} counts returned items, but no column gives their price. "
            f"To leave them in, give {mention(refund=NONE)}."
        )
    shares = paid
    if quantity:
        counts = numbers[quantity].values
        shares = paid / counts.set((counts == 0).fill_null(False), None)
    if not price:
        return shares
    return pl.DataFrame({"share": shares, "price": numbers[price].values.abs()}).min_horizontal()


def _discounts(
    paid: pl.Series, numbers: Mapping[str, ParsedNumbers], roles: LogRoles, rules: RowRules
) -> pl.Series:
    assert roles.discount
    size = numbers[roles.discount].values.abs().fill_null(0)
    if rules.discount_as == "unit" and roles.quantity:
        size = size * numbers[roles.quantity].values.abs()
    if rules.discount_as in ("sum", "unit"):
        return size * paid.sign() * to_spend_units(roles.discount, roles)
    return paid * size / (100 if rules.discount_as == "percent" else 1)


def _in_millionths(money: pl.DataFrame, spend: str) -> pl.DataFrame:
    size = sum(column.abs().sum() for column in money)
    if size > _LARGEST and any((column.abs() > _LARGEST).any() for column in money):
        raise ColumnError(
            f"{spend!r} holds numbers too large to be money. Name another {mention('amount')}."
        )
    exact = (pl.all() * MILLIONTHS).round().cast(sum_type(float(size) * MILLIONTHS))
    return money.select(exact, bought=pl.col("paid") > 0)


def to_spend_units(column: str, roles: LogRoles) -> float:
    return 100.0 ** (_is_named_in_cents(roles.spend or "") - _is_named_in_cents(column))


def _is_named_in_cents(header: str) -> bool:
    return spells(header, section("cells")["minor_units"])
