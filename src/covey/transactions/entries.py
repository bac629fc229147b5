"""Turn one block of a log into entries, and tally it.

An entry is a customer's lines of one order and day, added up. Money is counted in whole millionths,
so that sums are exact and come out the same in any order.
"""

import datetime as dt
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from covey.parsers import split_pairs
from covey.tables.cells import TOTAL
from covey.tables.dates import DateStyle, read_days
from covey.tables.numbers import read_numbers, rough_numbers
from covey.tables.parts import Block, Types
from covey.transactions.aggregation import (
    SUMS,
    EntryBatch,
    Excluded,
    ExclusionReason,
)
from covey.transactions.attributes import sightings
from covey.transactions.currencies import currency_code, row_currencies
from covey.transactions.identities import (
    PLACEHOLDERS,
    customer_keys,
    is_among,
    order_keys,
    with_fallback,
    written_customers,
)
from covey.transactions.kept_lines import keep_lines
from covey.transactions.log_roles import LogRoles, RowRules, Status, named_as
from covey.transactions.meanings import Level, as_levels, credit_series
from covey.transactions.money import MoneyRules, row_money, with_gross
from covey.transactions.other_columns import OtherColumns, stated_discounts
from covey.transactions.repeats import within
from covey.transactions.tally import Refunds, Tally, count_levels, discount_facts, sample_orders


@dataclass(frozen=True)
class FileFormat:
    """How one file writes its columns: all that is needed to read its blocks, on any machine."""

    roles: LogRoles
    rules: RowRules
    columns: tuple[str, ...]  # That the file has
    dates: DateStyle
    marks: Mapping[str, str | None]  # The decimal mark of each money column
    likely: Types  # Of the columns whose first rows are bare numbers
    others: OtherColumns
    file: int | None  # The number of its first file, if the log has several


class BlockTask(NamedTuple):
    block: Block
    file_format: FileFormat
    number: int  # Different for each block of the log


def read_block(task: BlockTask) -> tuple[Tally, EntryBatch]:
    """Return the tally of the block's rows, and the entries of those that are kept."""
    block, file_format, _ = task
    roles, rules = file_format.roles, file_format.rules
    frame, leaning = _with_lines_filled(_read(block, file_format), roles, rules)
    levels = {name: as_levels(frame[name]) for name in roles.watched}
    levels |= {name: credit_series(frame[name]) for name in roles.numbered}
    rows, discounts = _typed_rows(frame, levels, task)

    keys = customer_keys(written_customers(frame, rows["gross"], roles), block)
    anonymous = keys.null_count() + (is_among(keys, PLACEHOLDERS).sum() if roles.fallback else 0)
    keys = keys.set(is_among(keys, rules.guests), None) if rules.guests else keys
    keys, contacts = with_fallback(keys, frame, roles, rules)
    rows = rows.with_columns(customer=keys).with_row_index("position")
    if (others := file_format.others).discount:
        taken = stated_discounts(frame[others.discount], rows["paid"], others.discount_whole)
        rows = rows.with_columns(discount=taken)

    kept, excluded = _exclude_rows(rows, roles)
    sales, against = _signs(kept)
    tally = Tally(
        rows=kept.height,
        excluded=excluded,
        days=_days(rows),
        currencies=_currencies(rows),
        levels={name: count_levels(values, rows["gross"]) for name, values in levels.items()},
        sales=sales,
        against=against,
        refunds=Refunds.of(kept, bool(roles.watched or rules.meanings)),
        discounts=discounts,
        leaning=leaning,
        anonymous=int(anonymous),
        contacts=contacts,
        orders=_sampled_lines(rows, frame, roles),
    )
    seen = lines = None
    if others.attributes:
        seen = sightings(keys, rows["day"], frame[others.attributes], roles.options.as_of)
    if others.share is not None:
        lines = keep_lines(rows, kept, frame, others, roles, rules)
    return tally, EntryBatch(_entries(kept, rows, roles, rules), seen, lines)


def _read(block: Block, file_format: FileFormat) -> pl.DataFrame:
    """Return the columns that are needed. Those that only other files have are blank."""
    roles = file_format.roles
    fallback = roles.fallback if file_format.rules.falls_back else ()
    optional = [*roles.watched, *roles.numbered, *roles.details, *roles.factors.values(), *fallback]
    wanted = list(dict.fromkeys([*roles.columns, *optional, *file_format.others.names]))
    frame = block.read([name for name in wanted if name in file_format.columns], file_format.likely)
    absent = [name for name in wanted if name not in file_format.columns]
    return frame.with_columns(pl.lit(None, pl.String).alias(name) for name in absent).rechunk()


def _with_lines_filled(
    frame: pl.DataFrame, roles: LogRoles, rules: RowRules
) -> tuple[pl.DataFrame, int]:
    """Return the rows with an order's fields copied to its later lines, and how many needed it."""
    has_blanks = frame[roles.date].has_nulls() or frame[roles.customer].has_nulls()
    if roles.order is None or not (has_blanks or rules.status_once):
        return frame, 0
    order, date, customer = map(pl.col, (roles.order, roles.date, roles.customer))
    new_order = order.ne_missing(order.forward_fill().shift())
    starts = pl.when(order.is_null()).then(date.is_not_null()).otherwise(new_order)
    first = pl.when(starts).then(pl.int_range(pl.len())).forward_fill().fill_null(0)
    # A row with no order of its own is a line only if it names an item. Else it is a subtotal.
    texts = [pl.col(name).cast(pl.String) for name in roles.details]
    item = pl.any_horizontal(False, *(text.str.contains(r"\p{L}") for text in texts))
    total = pl.any_horizontal(False, *(text.str.contains(f"(?i)^(.* )?{TOTAL}$") for text in texts))
    belongs = order.is_not_null() | (customer.is_null() & item & ~total.fill_null(False))
    priced = pl.col(roles.spend).is_not_null() if roles.spend else True
    line = (~starts & belongs & priced & (date == date.gather(first)).fill_null(True)).fill_null(
        False
    )
    leans = line & (date.is_null() | (customer.is_null() & customer.gather(first).is_not_null()))
    marks = frame.select(first=first, line=line, leans=leans, undated=priced & date.is_null())
    # The first row may lean on the block before this one.
    leaning = int(marks["leans"].sum()) + marks["undated"].head(1).any()
    if not (leaning or rules.status_once):
        return frame, 0
    own = {*roles.money, *roles.details, *roles.factors.values()}
    filled = [
        pl.when(marks["line" if rules.status_once and name in roles.watched else "leans"])
        .then(pl.col(name).fill_null(pl.col(name).gather(marks["first"])))
        .otherwise(pl.col(name))
        for name in frame.columns
        if name not in own
    ]
    return frame.with_columns(filled), leaning


def _typed_rows(
    frame: pl.DataFrame, levels: Mapping[str, pl.Series], task: BlockTask
) -> tuple[pl.DataFrame, frozenset[str]]:
    """Return all about each row but its customer, and the facts about the block's discounts."""
    block, file_format, number = task
    roles, rules = file_format.roles, file_format.rules
    day = _without_missing(read_days(frame[roles.date], file_format.dates, block), roles)
    numbers = {
        name: read_numbers(frame[name], file_format.marks[name], block) for name in roles.money
    }
    currency = row_currencies(frame, numbers, roles, block)
    money = MoneyRules.of(roles, rules)
    written = with_gross({name: numbers[name].values for name in numbers}, money, frame.height)
    gross = written["gross"]
    status = _statuses(levels, gross, roles, rules)
    order = order_keys(frame[roles.order], block, number) if roles.order else day.cast(pl.Int64)
    rows = row_money(written.with_columns(status=status), currency, money, bool(rules.meanings))
    rows = rows.with_columns(gross=gross, order=order, day=day, status=status)
    if currency is not None:
        rows = rows.with_columns(currency=currency)
    if file_format.file is not None:
        rows = rows.with_columns(file=block.file_of_rows(frame.height) + file_format.file)
    if rules.pasted:
        inside = within(pl.col("day"), rules.pasted)
        position = pl.int_range(1, pl.len() + 1) + (number << 32)
        line = _line_keys(gross, frame, roles)
        rows = rows.with_columns(at=position * inside, line=pl.lit(line) * inside)
    if roles.discount is None:
        return rows, frozenset()
    values, units = numbers[roles.discount].values, numbers[roles.discount].units
    return rows, discount_facts(values, gross, set() if units is None else set(units.unique()))


def _without_missing(days: pl.Series, roles: LogRoles) -> pl.Series:
    pairs = split_pairs(roles.options.dates_mean)
    missing = [dt.date.fromisoformat(day) for day in pairs if pairs[day] == "missing"]
    return days.set(days.is_in(missing).fill_null(False), None) if missing else days


def _statuses(
    levels: Mapping[str, pl.Series], gross: pl.Series, roles: LogRoles, rules: RowRules
) -> pl.Series:
    told = [
        levels[name].replace_strict(meanings, default=0, return_dtype=pl.UInt8)
        for name, meanings in rules.meanings.items()
    ]
    status = (
        pl.DataFrame(told).max_horizontal() if told else pl.zeros(len(gross), pl.UInt8, eager=True)
    )
    if roles.options.opposite != "skip":
        return status
    # The signs tell the direction, so a refund that comes in is a supplier's.
    is_refund = status == Status.REFUND.value
    astray = ((gross < 0) != is_refund) & (status < Status.NO_SALE.value)
    return status.set(astray.fill_null(False), Status.NO_SALE.value)


def _line_keys(gross: pl.Series, frame: pl.DataFrame, roles: LogRoles) -> pl.Series:
    """Return a hash that two copies of one line share."""
    details = frame.select(roles.details).cast(pl.String)
    return pl.DataFrame([gross.alias(roles.date), *details]).hash_rows()


def _sampled_lines(rows: pl.DataFrame, frame: pl.DataFrame, roles: LogRoles) -> pl.DataFrame:
    """Return the lines of the block's sampled orders, with what tells them apart."""
    keys = rows["order"].hash() if roles.order else rows.select("day", "gross").hash_rows()
    chosen = sample_orders(keys)
    compared = [*roles.details, *roles.factors.values(), *roles.watched, roles.refund]
    frame = frame.select(name for name in frame.columns if name in compared)
    rows, frame = rows[chosen], frame[chosen] if frame.width else frame

    def numbers(name: str | None) -> pl.Expr:
        return pl.lit(rough_numbers(frame[name]) if name else None, pl.Float64)

    def hashed(*names: str | None) -> pl.Expr:
        columns = frame.select(list(dict.fromkeys(filter(None, names)))).cast(pl.String)
        return pl.lit(columns.hash_rows() if columns.width else 0, pl.UInt64)

    told = [frame[name].is_not_null() for name in roles.watched]
    return rows.select(
        pl.col("customer").cast(pl.String),
        "day",
        "status",
        file=pl.col("file") if "file" in rows else 0,
        key=keys[chosen],
        amount="gross",
        refund=numbers(roles.refund).abs(),
        discount=numbers(roles.factors.get("discount")).abs(),
        quantity=numbers(roles.factors.get("quantity")),
        price=numbers(roles.factors.get("price")),
        kind=hashed(*roles.details, *roles.factors.values()),
        wares=hashed(*named_as(roles.details, "item"), *roles.factors.values()),
        line=_line_keys(rows["gross"], frame, roles),
        state=hashed(*roles.watched, roles.refund),
        has_status=pl.any_horizontal(False, *told),
    )


def _days(rows: pl.DataFrame) -> pl.DataFrame:
    if "file" in rows:
        return rows.group_by("file", "day").agg(rows=pl.len()).drop_nulls()
    # Most logs are in order of date, so runs of one day are far fewer than rows.
    runs = rows["day"].rle().struct.unnest()
    days = runs.group_by(day="value").agg(rows=pl.sum("len").cast(pl.UInt32)).drop_nulls()
    return days.select(pl.lit(0, pl.UInt32).alias("file"), "day", "rows")


def _signs(kept: pl.DataFrame) -> tuple[Level, Level]:
    """Return the sales, and the rows below zero that no status explains."""
    gross = kept["gross"]
    below = gross < 0
    against = gross.filter(below & (kept["status"] == Status.SOLD.value))
    sales = Level(int(kept["bought"].sum()), float(gross.sum()) - float(gross.filter(below).sum()))
    return sales, Level(len(against), -float(against.sum()))


def _currencies(rows: pl.DataFrame) -> Counter[str]:
    if "currency" not in rows:
        return Counter()
    counts = rows.filter(pl.col("paid") != 0, pl.col("status") < Status.NO_SALE.value)["currency"]
    return Counter(dict(counts.drop_nulls().value_counts().iter_rows()))


def _exclude_rows(rows: pl.DataFrame, roles: LogRoles) -> tuple[pl.DataFrame, Excluded]:
    """Return the rows that are kept, and the rest counted under the first reason that applies."""
    blank = rows["paid"].is_null()
    tests = {
        ExclusionReason.CANCELLED: rows["status"] == Status.CANCELLED.value,
        ExclusionReason.NO_SALE: rows["status"] == Status.NO_SALE.value,
        ExclusionReason.NO_AMOUNT: blank,
        ExclusionReason.NO_CUSTOMER: rows["customer"].is_null(),
        ExclusionReason.NO_DATE: rows["day"].is_null(),
    }
    if roles.options.currency is not None and "currency" in rows:
        foreign = rows["currency"].ne_missing(currency_code(roles.options.currency)) & ~blank
        tests = {ExclusionReason.OTHER_CURRENCY: foreign, **tests}
    sums, gone = {}, None
    for reason, test in tests.items():
        if test.any():
            these = rows.filter(test if gone is None else test & ~gone)
            taken_off = sum(int(these[name].sum()) for name in ("back", "off") if name in rows)
            sums[reason] = these.height, int(these["paid"].sum()) - taken_off
            gone = test if gone is None else test | gone
    return rows if gone is None else rows.filter(~gone), Excluded.of(sums)


def _entries(
    kept: pl.DataFrame, rows: pl.DataFrame, roles: LogRoles, rules: RowRules
) -> pl.DataFrame:
    """Return the kept rows as entries. A refund gets its own, which is no row and no purchase."""
    origin = [name for name in ("file", "line", "at") if name in rows]
    nothing = pl.lit(0, pl.Int64)

    def entries_of(
        lines: pl.DataFrame, amount: pl.Expr, column: str | None, discount: pl.Expr = nothing
    ) -> pl.DataFrame:
        extra = {"discount": discount} if roles.discount or "discount" in kept else {}
        if rules.repeated:  # A repeated sum is part of the key, so that it can be counted once.
            extra["once"] = amount if column in rules.repeated else nothing
        keys = ("customer", "order", "day", "bought", *origin)
        return lines.select(*keys, amount=amount, rows=pl.lit(1, pl.UInt32), **extra)

    if "discount" in kept:
        parts = [entries_of(kept, pl.col("paid"), roles.amount, pl.col("discount"))]
    else:
        parts = [entries_of(kept, pl.col("paid"), roles.amount)]
    aside = []
    if "back" in kept:
        back = pl.col("back")
        aside.append(entries_of(kept.filter(back != 0), -back, roles.refund or roles.amount))
    if "off" in kept:
        off = pl.col("off")
        aside.append(entries_of(kept.filter(off != 0), -off, roles.discount, off))
    if origin:  # An order that was cancelled must still meet its copy from an earlier export.
        void = rows.filter(pl.col("status") >= Status.NO_SALE.value).drop_nulls(["customer", "day"])
        aside.append(entries_of(void, nothing, None))
    parts += [each.with_columns(bought=False, rows=pl.lit(0, pl.UInt32)) for each in aside]
    return _add_up_runs(pl.concat(parts, how="vertical_relaxed"))


def _add_up_runs(entries: pl.DataFrame) -> pl.DataFrame:
    """Return the entries with adjacent lines of one order added up, which needs no hashing."""
    keys = ~SUMS
    ends = entries.select(pl.any_horizontal(keys.ne_missing(keys.shift(-1)))).to_series()
    if ends.sum() > 0.9 * len(ends):
        return entries
    sums = SUMS.as_expr()
    running = entries.with_columns(sums.cum_sum()).filter(ends)
    return running.with_columns(sums - sums.shift(fill_value=0))
