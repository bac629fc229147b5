"""One block of a log becomes entries: a customer's lines of one order and day, added up.

Money is counted in whole millionths, so that sums are exact and come out the same in any order.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import polars as pl

from covey.errors import ColumnError
from covey.features.logs.currencies import currency_code, currency_codes
from covey.features.logs.lines import fill_down
from covey.features.logs.options import LogRoles
from covey.features.logs.statuses import read_statuses
from covey.features.logs.tally import MILLIONTHS, Aside, Facts, Ledger, Reason, extremes
from covey.features.logs.vocabulary import Status, in_cents
from covey.tables.cells import as_ids
from covey.tables.dates import DateStyle
from covey.tables.names import quoted
from covey.tables.parts import Block
from covey.tables.spelling import read_days, read_numbers

_LARGEST_AMOUNT = 1e15
_NOBODY = ["guest", "anonymous", "walk-in", "walk in", "walk-in customer", "gast", "khách lẻ"]
KEYS = ["customer", "order", "day", "bought"]


@dataclass(frozen=True)
class Reading:
    """Everything needed to read the blocks of one file, here or on another machine."""

    roles: LogRoles
    dates: DateStyle
    marks: Mapping[str, str | None]  # The decimal mark of each money column
    constants: tuple[str, ...]  # Columns that may have one value for each customer


def tally_block(block: Block, reading: Reading, number: int) -> tuple[Facts, Ledger]:
    """`number` tells this block from every other of the log."""
    roles = reading.roles
    frame = block.read(list(dict.fromkeys([*roles.columns, *reading.constants])))
    if roles.continued:
        frame = fill_down(frame, roles)
    day = read_days(frame[roles.date], reading.dates, block)
    money, currency = _money(frame, reading, block)
    rows = money.with_columns(
        customer=_customers(frame[roles.customer], roles, block),
        order=_orders(frame[roles.order], number) if roles.order else day.cast(pl.Int64),
        day=day,
    )
    rows = rows.with_columns(reason=_reason(frame, roles, currency))
    kept = rows["reason"].is_null()
    aside = _set_aside(rows.filter(~kept))
    found: Iterable[str] = (
        currency.filter(money["paid"] != 0).drop_nulls().unique() if currency is not None else []
    )
    facts = Facts(aside, frozenset(day.unique().drop_nulls()), frozenset(found))
    details = _details(rows["customer"], frame, reading.constants) if reading.constants else None
    return facts, Ledger(_entries(rows.filter(kept), roles), details)


def _details(customers: pl.Series, frame: pl.DataFrame, names: tuple[str, ...]) -> pl.DataFrame:
    labels = [frame[name].cast(pl.String).str.strip_chars().replace("", None) for name in names]
    both = {
        f"{end} {name}": label
        for end in ("least", "most")
        for name, label in zip(names, labels, strict=True)
    }
    return extremes(pl.DataFrame({"customer": customers, **both}).drop_nulls("customer"))


def _customers(column: pl.Series, roles: LogRoles, block: Block) -> pl.Series:
    """Whole numbers where that loses nothing, because they group twice as fast. Else text."""
    if (numbers := _whole_numbers(column)) is None:
        distinct = column.unique().drop_nulls()
        ids = as_ids(distinct)
        ids = ids.set(ids.str.to_lowercase().is_in(_NOBODY).fill_null(False), None)
        _check_not_rounded(ids, block)
        tidy = (
            column if ids.equals(distinct) else column.replace_strict(distinct, ids, default=None)
        )
        if (numbers := _whole_numbers(tidy)) is None:
            numbers = tidy
    if roles.guest_ids:
        return numbers.set(numbers.cast(pl.String).is_in(roles.guest_ids).fill_null(False), None)
    return numbers


def _whole_numbers(column: pl.Series) -> pl.Series | None:
    if column.dtype != pl.String and not column.dtype.is_numeric():
        return None
    if column.head(1).cast(pl.Int64, strict=False).null_count() > column.head(1).null_count():
        return None
    numbers = column.cast(pl.Int64, strict=False)
    if numbers.null_count() > column.null_count():
        return None
    if column.dtype != pl.String:
        return numbers if column.dtype.is_integer() or (numbers == column).all() else None
    # Signs and zeros sort before 1. An id that begins with one would lose it.
    return numbers if ((column >= "1") | (column == "0")).all() else None


def _check_not_rounded(ids: pl.Series, block: Block) -> None:
    rounded = ids.filter(ids.str.contains(r"^\d[.,]\d{1,5}E\+\d\d$"))
    if len(rounded):
        raise ColumnError(
            f"The customer on {block.locate(ids.name, rounded[0])} is {quoted(rounded[0])}: a "
            "spreadsheet has rounded the ids, so different customers now share one. Use the "
            "original export, or name another column with --customer."
        )


def _orders(column: pl.Series, block_number: int) -> pl.Series:
    """A 64-bit key, which only has to tell one customer's orders apart. Each blank differs."""
    keys = _whole_numbers(column)
    if keys is None:
        ids = column if _is_tidy(column) else as_ids(column)
        hashes = ids.hash().reinterpret(signed=True)
        keys = ids.cast(pl.Int64, strict=False).fill_null(hashes).set(ids.is_null(), None)
    if keys.has_nulls():
        return keys.fill_null(pl.int_range(len(keys), eager=True) - ((block_number + 1) << 40))
    return keys


def _is_tidy(ids: pl.Series) -> bool:
    """A quick way to tell that no id is padded, missing in words or a float."""
    return ids.dtype == pl.String and ids.str.contains(r"^[!-~][^.]*[1-9]0*$").all()


def _money(
    frame: pl.DataFrame, reading: Reading, block: Block
) -> tuple[pl.DataFrame, pl.Series | None]:
    """What each row paid and got back, and its currency if the log gives one."""
    roles = reading.roles
    read = {name: read_numbers(frame[name], reading.marks[name], block) for name in roles.money}
    if (spend := roles.amount or roles.price) is None:
        refund = _has_status(frame, roles, Status.REFUND)
        return frame.with_columns(bought=~refund).select("bought", paid=pl.lit(0, pl.Int128)), None
    paid = read[spend].values
    if roles.quantity:
        quantity = read[roles.quantity].values
        # A return may have a minus on both, and is still a return.
        paid = quantity * paid.zip_with((quantity >= 0).fill_null(True), paid.abs())
    if (paid.abs() > _LARGEST_AMOUNT).any():
        raise ColumnError(f"{spend!r} holds numbers too large to be money. Name another --amount.")
    back = None
    if roles.refund:
        back = read[roles.refund].values.abs() * 100.0 ** (in_cents(spend) - in_cents(roles.refund))
    written = frame[roles.currency_column] if roles.currency_column else read[spend].units
    currency = None if written is None else currency_codes(written)
    return _signed(frame, roles, -paid if roles.negate else paid, back), currency


def _signed(
    frame: pl.DataFrame, roles: LogRoles, amounts: pl.Series, refunds: pl.Series | None
) -> pl.DataFrame:
    paid = pl.col("paid")
    money = amounts.to_frame("paid")
    if roles.status:
        is_refund = _has_status(frame, roles, Status.REFUND)
        money = money.with_columns(
            pl.when(is_refund).then(-paid.abs()).otherwise(paid).alias("paid")
        )
    if roles.refunded_is_zero:
        refunds = amounts * _has_status(frame, roles, Status.REFUNDED)
    if refunds is None:
        return money.select(_exact(paid), bought=paid > 0)
    # A negative row is itself the refund, whatever the refund column repeats.
    back = (
        pl.when(paid < 0).then(0).otherwise(pl.lit(refunds)).clip(0, _LARGEST_AMOUNT).fill_null(0)
    )
    paid = paid.fill_null(pl.when(back > 0).then(0))
    return money.select(_exact(paid), bought=paid > 0, back=_exact(back))


def _exact(amount: pl.Expr) -> pl.Expr:
    return (amount * MILLIONTHS).round().cast(pl.Int128)


def _has_status(frame: pl.DataFrame, roles: LogRoles, status: Status) -> pl.Series:
    found = pl.repeat(False, frame.height, eager=True)
    for name in roles.status:
        found |= read_statuses(frame[name], [status])
    return found


def _reason(frame: pl.DataFrame, roles: LogRoles, currency: pl.Series | None) -> pl.Expr:
    """Why a row is set aside, or null. The first reason that applies is the one counted."""
    tests: dict[Reason, pl.Expr | pl.Series] = {}
    if roles.currency is not None and currency is not None:
        foreign = pl.lit(currency.ne_missing(currency_code(roles.currency)))
        tests[Reason.OTHER_CURRENCY] = foreign & pl.col("paid").is_not_null()
    if roles.status:
        tests[Reason.CANCELLED] = _has_status(frame, roles, Status.CANCELLED)
    blank = pl.col("paid").is_null()
    tests[Reason.NO_CUSTOMER] = pl.col("customer").is_null() & ~blank
    tests[Reason.NO_AMOUNT] = blank
    tests[Reason.NO_DATE] = pl.col("day").is_null()
    return pl.coalesce(
        pl.when(test).then(pl.lit(int(reason), pl.UInt8)) for reason, test in tests.items()
    )


def _set_aside(rows: pl.DataFrame) -> Aside:
    net = pl.col("paid") - pl.col("back") if "back" in rows.columns else pl.col("paid")
    sums = rows.group_by("reason").agg(pl.len(), net.sum()).rows() if rows.height else []
    return Aside.of({Reason(reason): (count, amount) for reason, count, amount in sums})


def _entries(rows: pl.DataFrame, roles: LogRoles) -> pl.DataFrame:
    """Refunds get entries of their own, which count as no rows and no purchases."""

    def side(amount: pl.Expr, column: str | None, count: int) -> pl.DataFrame:
        # A repeated total is part of the key, so that it can be counted once.
        once = {"once": amount * int(column in roles.repeated)} if roles.repeated else {}
        return rows.select(*KEYS, amount=amount, rows=pl.lit(count, pl.UInt32), **once)

    entries = side(pl.col("paid"), roles.amount, 1)
    if "back" in rows.columns:
        refunds = side(0 - pl.col("back"), roles.refund or roles.amount, 0).with_columns(
            bought=False
        )
        entries = pl.concat([entries, refunds.filter(pl.col("amount") != 0)])
    return _add_up_runs(entries)


def _add_up_runs(entries: pl.DataFrame) -> pl.DataFrame:
    """An order's lines usually follow each other, and adding those up needs no hashing."""
    keys = pl.exclude("amount", "rows")
    ends = entries.select(pl.any_horizontal(keys.ne_missing(keys.shift(-1)))).to_series()
    if ends.sum() > 0.9 * len(ends):
        return entries
    sums = pl.col("amount", "rows")
    running = entries.with_columns(sums.cum_sum()).filter(ends)
    return running.with_columns(sums - sums.shift(fill_value=0))
