"""Join two tables into one, without multiplying money and without dropping a row unsaid.

One of the two has a single row for each key, and its columns are put beside the other's rows. If
its rows are orders, their money is shared among their lines. If they are customers or products,
its columns only describe.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, combinations
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from covey.arrays import Flags, Ints
from covey.decisions import Decision
from covey.errors import Answer, ColumnError, Question, QuestionError
from covey.mentions import mention
from covey.options import NONE
from covey.progress import announce
from covey.tables.frames import FrameBlock
from covey.tables.join_keys import Key, Side, find_key, given_key, key_question, key_text
from covey.tables.joined_parts import JoinedPart, KeyIndex, Lookup, Matched, used_rows, with_shares
from covey.tables.names import distinct_names, listed, match_name, name_key, quoted
from covey.tables.numbers import read_numbers, rough_numbers, settle_mark
from covey.tables.parts import Block, map_in_threads
from covey.tables.vocabulary import called, section
from covey.wording import counted

if TYPE_CHECKING:
    from covey.tables.table import Table

_MONEY_OPTIONS = ("amount", "refund")
_VALUE_UNITS = 1_000  # A line's value is counted in whole thousandths, so that its sums are exact.


def join(left: Side, right: Side) -> "Table":
    """Return the rows of `left`, with the columns of `right`. Raises if the key is unclear."""
    announce(f"Joining {right.name}")
    if set(left.table.columns) >= set(right.table.columns):
        raise ColumnError(
            f"{right.name} has no column that {left.name} lacks. To add its rows, name both as "
            f"files. If they are one sheet, choose the main one with {mention('sheet')}."
        )
    named = _named_key(left, right)
    key = named or find_key(left, right)
    if key is None:
        raise ColumnError(
            f"No column has a key that joins {right.name} to {left.name}. Name it with "
            f"{mention(on='id')}, or with {mention(on='id=order_id')} if the two names differ. "
            f"One has {listed(left.table.columns, most=20)}, and the other "
            f"{listed(right.table.columns, most=20)}."
        )
    left.table.require(key.left)
    right.table.require(key.right)
    plan = _plan(left, right, key)
    blocks, values = plan.match()
    used = used_rows(list(chain(*blocks)), plan.rows.height)
    rows = sum(len(each.positions) for each in chain(*blocks))
    matched = sum(int((each.positions >= 0).sum()) for each in chain(*blocks))
    if not matched:
        raise ColumnError(
            f"No value of {key} in {right.name} is in {left.name}. If one of them has lost its "
            f"leading zeros, export it again. Otherwise name the key with {mention('on')}."
        )
    if not named and 2 * matched < rows and 2 * used.sum() < len(used):
        text = f"Only {matched:,} of the {rows:,} rows of {plan.many.name} match {plan.one.name}."
        raise key_question(f"{text} Confirm the key, or name another.", [key], left)
    reason = "you named it" if named else "its name and values fit"
    choice = Decision(f"Joined {right.name} to {left.name} on {key}", reason, mention("on"))
    table = plan.table(blocks, values, used, repeated=matched > used.sum())
    decisions = [*left.table.decisions, *right.table.decisions, choice, *table.decisions]
    decisions += plan.describe_unmatched(rows - matched, int((~used).sum()))
    return replace(
        table,
        paths=left.table.paths,
        options=left.table.options,
        saved=left.table.saved,
        decisions=decisions,
    )


def join_together(sides: list[Side]) -> Side | None:
    """Return tables that were named together as one, or None unless they all complete it."""
    if any(_are_alike(*pair) for pair in combinations(sides, 2)):
        return None
    main = max(sides, key=lambda side: (_is_sales(side), bool(side.named("order"))))
    others = [side for side in sides if side is not main]
    while others:
        other = next(
            (side for side in others if _named_key(main, side) or find_key(main, side)), None
        )
        if other is None:
            return None
        main = main._replace(table=join(main, other))
        others.remove(other)
    return main


def _are_alike(left: Side, right: Side) -> bool:
    """Return whether two tables are more of the same: by their roles, or by most of their names."""
    if left.named("order") and right.named("order") and left.has_money != right.has_money:
        return False
    ours, theirs = ({name_key(name) for name in side.table.columns} for side in (left, right))
    shared = len(ours & theirs)
    is_same = shared > 1 and 2 * shared > min(len(ours), len(theirs))
    return is_same or (_is_sales(left) and _is_sales(right))


def _is_sales(side: Side) -> bool:
    """Return whether the headers name a customer, a date, and an order or money."""
    sold = side.has_money or side.named("order")
    return bool(side.named("customer") and side.named("date") and sold)


def _named_key(left: Side, right: Side) -> Key | None:
    written = left.table.options.on or left.table.saved.on
    keys = [key for each in written if (key := given_key(each, left, right))]
    if left.table.options.on and not keys and len(left.table.options.join) == 1:
        raise ColumnError(
            f"{mention('on')} names {listed(written)}, which is not a column of both {left.name} "
            f"and {right.name}. If their names differ, write both: {mention(on='id=order_id')}."
        )
    return keys[-1] if keys else None


def _plan(left: Side, right: Side, key: Key) -> "Plan":
    """Return the plan in which one side has a single row for each key. Raises if neither has."""
    plans = [Plan(left, key.left, right, key.right)]
    expanded = Plan(right, key.right, left, key.left, keeps_unused=True)
    # Rows may be split into their lines or their sales, but not copied for each of two addresses.
    if expanded.is_orders or (_is_sales(right) and not _is_sales(left)):
        plans.append(expanded)
    # Identical lines are real, so copies are dropped only where nothing else will do.
    plans += [replace(plan, drops_copies=True) for plan in plans if plan.may_drop_copies]
    for plan in plans:
        if plan.repeated_key is None:
            return plan
    example = next((plan for plan in plans if plan.drops_copies), plans[0])
    raise ColumnError(
        f"{example.one.name} has several rows for {quoted(example.repeated_key)} in "
        f"{listed(example.one_key)}, so a join would count rows of {example.many.name} more than "
        f"once. Keep one row for each, or name another key with {mention('on')}."
    )


@dataclass(frozen=True)
class Plan:
    """A join in which each row of `many` looks up its row of `one`."""

    many: Side
    many_key: tuple[str, ...]
    one: Side
    one_key: tuple[str, ...]
    keeps_unused: bool = False  # The rows of `one` that nothing matches
    drops_copies: bool = False  # The rows of `one` that are the same in every column

    @cached_property
    def is_orders(self) -> bool:
        """Whether the rows of `one` are orders, and not customers or products."""
        keys = {*self.many_key, *self.one_key}
        if keys & {*self.many.named("order"), *self.one.named("order")}:
            return True
        is_of_customers = keys & {*self.many.named("customer"), *self.one.named("customer")}
        return not is_of_customers and bool(self.one.named("customer") and self.one.named("date"))

    @property
    def may_drop_copies(self) -> bool:
        """Whether `one` is no list of lines, two of which may well be the same."""
        return not self.is_orders or bool(self.one.named("customer"))

    @cached_property
    def rows(self) -> pl.DataFrame:
        return self._without_copies(self.one.table.written())

    @cached_property
    def index(self) -> KeyIndex:
        return KeyIndex(self.rows.select(self.one_key))

    @cached_property
    def repeated_key(self) -> str | None:
        """A key that several rows of `one` have. The first rows spare reading a long log whole."""
        rows = self._without_copies(self.one.table.sample)
        repeats = KeyIndex(rows.select(self.one_key)).repeats
        if not len(repeats):
            rows, repeats = self.rows, self.index.repeats
        return key_text(rows[repeats[:1]].select(self.one_key))[0] if len(repeats) else None

    def _without_copies(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.unique(maintain_order=True) if self.drops_copies else rows

    def match(self) -> tuple[list[list[Matched]], list[Ints]]:
        """Return the blocks of each part of `many`, and their lines' values if they are needed."""
        amount, price, quantity = (self.many.named(r)[:1] for r in ("amount", "price", "quantity"))
        factors = (amount or price + quantity) if self._order_money else []
        index, needs_values = self.index, bool(self._order_money)

        def look_up(block: Block, own: list[str]) -> tuple[Matched, Ints | None]:
            rows = block.read(list(dict.fromkeys([*self.many_key, *own])))
            matched = Matched(block, index.find(rows.select(self.many_key)))
            return matched, _line_values(rows, own) if needs_values else None

        blocks, values = [], []
        for part in self.many.table.parts:
            own = [name for name in factors if name in part.columns]
            found = list(map_in_threads(partial(look_up, own=own), part.blocks()))
            blocks.append([matched for matched, _ in found])
            values += [value for _, value in found if value is not None]
        return blocks, values

    def table(
        self, blocks: list[list[Matched]], values: list[Ints], used: Flags, repeated: bool
    ) -> "Table":
        """Return the joined table, with only this join's decisions."""
        money = self._shared_money() if repeated else []
        added = [name for name in self.rows.columns if name not in self.one_key]
        own_names, headers = self._names(added, one_leads=self.is_orders and repeated)
        rows = self.rows.with_columns(self._numbers(name) for name in money)
        lookup = Lookup(
            pl.DataFrame([rows[header].alias(name) for name, header in headers.items()]),
            {name: _decimals(rows[header]) for name, header in headers.items() if header in money},
            self.one.table.parts,
            headers,
            {name: header for header, name in own_names.items()},
        )
        if self._adds_unused and not used.all():
            blocks[-1].append(self._blank_rows(np.flatnonzero(~used)))
            values.append(np.ones(len(blocks[-1][-1].positions), np.int64))
        if money:
            shared = iter(with_shares(list(chain(*blocks)), values, self.rows.height))
            blocks = [[next(shared) for _ in pieces] for pieces in blocks]
        joined = []
        for part, pieces in zip(self.many.table.parts, blocks, strict=True):
            columns = (*(own_names[name] for name in part.columns), *headers)
            joined.append(JoinedPart(part.name, columns, (), part, pieces, lookup))
        one_names = {header: name for name, header in headers.items()}
        descriptive = {own_names[name] for name in self.many.table.descriptive}
        descriptive |= {one_names[name] for name in self._descriptive(added)}
        return replace(
            self.many.table,
            parts=tuple(joined),
            columns=(*own_names.values(), *headers),
            descriptive=frozenset(descriptive),
            settled={**self.many.table.settled, **self._settled(money)},
            decisions=list(self._describe(money)),
        )

    def _names(self, added: list[str], one_leads: bool) -> tuple[dict[str, str], dict[str, str]]:
        """Return the new name of each column of `many`, and the header behind each added name.

        Where two columns share a name, one gets its table's name in front.
        """
        own = list(self.many.table.columns)
        first, second, stem = (
            (added, own, self.many.stem) if one_leads else (own, added, self.one.stem)
        )
        taken = {name_key(name) for name in first}
        marked = [f"{stem} {name}" if name_key(name) in taken else name for name in second]
        renamed = distinct_names([*first, *marked])[len(first) :]
        ours, theirs = (renamed, tuple(added)) if one_leads else (tuple(own), renamed)
        return dict(zip(own, ours, strict=True)), dict(zip(theirs, added, strict=True))

    @property
    def _adds_unused(self) -> bool:
        """Whether unmatched rows of `one` stay. An order without lines is still an order."""
        return self.keeps_unused or (self.is_orders and bool(self.one.named("customer")))

    def _blank_rows(self, positions: Ints) -> Matched:
        """Return a row of `many` for each of these rows of `one`, with nothing but the key."""
        keys = self.rows[positions].select(self.one_key)
        blanks = self.many.table.parts[-1].sample.clear(len(positions))
        rows = blanks.with_columns(
            column.alias(name) for name, column in zip(self.many_key, keys, strict=True)
        )
        return Matched(FrameBlock(self.one.name, rows.lazy(), 0, temporary=True), positions)

    def _option(self, name: str) -> str | None:
        """Return an option as the user gave it, now or for the saved model."""
        return getattr(self.many.table.options, name) or getattr(self.many.table.saved, name)

    def _given(self, options: Sequence[str]) -> list[str]:
        """Return the columns of `one` that the user named in these options."""
        names = filter(None, map(self._option, options))
        return [found for name in names if (found := match_name(name, self.one.table.columns))]

    @cached_property
    def _order_money(self) -> list[str]:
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
            *called(columns, log["of_order"]),
            *self._given((*_MONEY_OPTIONS, "price", "discount")),
        }
        if not (self.one.has_money or self.many.has_money):  # Then fractions are taken for money.
            cells = self.one.table.sample.cast(pl.String)
            named |= {
                each.name for each in cells if each.str.contains(r"^\W*\d+[.,]\d\d?\W*$").any()
            }
        named -= {
            *called(columns, log["share"]),
            *called(columns, log["identifier"]),
            *self.one_key,
        }
        named -= {*self.one.table.descriptive, *self.one.named("quantity")}
        sample = self.one.table.sample
        return [name for name in columns if name in named and _holds_numbers(sample[name])]

    def _shared_money(self) -> list[str]:
        """Return the order's sums of money. Raises if its discount may as well be a rate."""
        kind, rates = self._option("discount_as"), []
        for name in {*self.one.named("discount"), *self._given(["discount"])} & {
            *self._order_money
        }:
            if kind == "sum" or called([name], section("log")["sum"]):
                continue
            rates.append(name)
            is_open = not kind and self._option("discount") != NONE
            if is_open and (rough_numbers(self.rows[name]).abs() > 1).any():
                answers = (
                    Answer("A sum off the order", {"discount_as": "sum"}),
                    Answer("A percentage", {"discount_as": "percent"}),
                    Answer("Already taken off", {"discount": NONE}),
                )
                text = f"What is {name!r} in {self.one.name}?"
                raise QuestionError([Question(text, answers)])
        return [name for name in self._order_money if name not in rates]

    def _numbers(self, name: str) -> pl.Series:
        table, cells = self.one.table, self.rows[name]
        marks = {settle_mark(p, name, table.options, table.saved, money=True) for p in table.parts}
        numbers = read_numbers(cells, max(marks, key=bool), table.parts[0])
        units = () if numbers.units is None else numbers.units.drop_nulls().unique()
        if len(marks - {None}) > 1 or len(units) > 1:
            raise ColumnError(
                f"{name!r} in {self.one.name} mixes currencies or decimal marks, so it cannot be "
                "shared among an order's lines. Write it as plain numbers."
            )
        return numbers.values.cast(pl.Float64).alias(name)

    def _descriptive(self, added: list[str]) -> set[str]:
        """Return the added columns that say nothing about the sale itself."""
        if self.is_orders or (_is_sales(self.one) and not _is_sales(self.many)):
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

    def _settled(self, money: list[str]) -> dict[str, str]:
        """Return the options that follow from sharing money. Lines do not change what was paid."""
        if not money:
            return dict(self.one.table.settled)
        settled = {"amount_per": "line"}
        totals = [name for name in self.one.named("amount") if name in money]
        if any(map(self._option, ("amount", "price"))):
            totals = self._given(("amount", "price"))
        elif totals and self.many.has_money:
            settled["amount"] = totals[0]
        if totals:  # Copies of a line only divide the total further, so none may be dropped.
            settled["copies"] = "keep"
        if totals and self.many.named("discount") and not self.one.named("discount"):
            settled["discount"] = NONE
        return settled

    def _describe(self, money: list[str]) -> Iterator[Decision]:
        if copies := self.one.table.written().height - self.rows.height:
            choice = f"Counted {counted(copies, 'repeated row')} of {self.one.name} once"
            yield Decision(choice, "a key has one row, and they are the same in every column")
        if money:
            choice = f"Shared {listed(money)} of {self.one.name} among each order's lines"
            yield Decision(
                choice, "an order's money counts once, in proportion to its lines' values"
            )

    def describe_unmatched(self, lacking: int, unused: int) -> Iterator[Decision]:
        """Yield what did not match. Reports are shared, so no key is quoted."""
        many, one = self.many.name, self.one.name
        if lacking:
            choice = f"Kept {counted(lacking, 'row')} of {many} with no match in {one}"
            yield Decision(choice, "the joined columns are blank there", mention("on"))
        if unused:
            rows = f"{counted(unused, 'row')} of {one} with no match in {many}"
            if self._adds_unused:
                yield Decision(f"Kept {rows}", "the joined columns are blank there", mention("on"))
            else:
                yield Decision(f"Did not use {rows}", "nothing refers to them", mention("on"))


def _holds_numbers(cells: pl.Series) -> bool:
    is_plain = cells.dtype == pl.String or cells.dtype.is_numeric()
    return is_plain and rough_numbers(cells).count() >= 0.5 * cells.count()


def _line_values(rows: pl.DataFrame, factors: list[str]) -> Ints:
    """Return a whole number above 0 for each line, in proportion to what it cost."""
    value = np.full(rows.height, float(_VALUE_UNITS))
    for name in factors:
        numbers = rows[name].cast(pl.Float64, strict=False)
        if numbers.count() < rows[name].count():
            numbers = rough_numbers(rows[name])
        value *= numbers.fill_null(0).to_numpy()
    return np.nan_to_num(value).clip(0, 1e12).astype(np.int64) + 1


def _decimals(money: pl.Series) -> int:
    return next((places for places in (0, 2) if (money == money.round(places)).all()), 6)
