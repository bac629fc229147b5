"""Join two tables into one, without multiplying money and without dropping a row unsaid.

One of the two has a single row for each key, and its columns are put beside the other's rows.
`join_keys.py` finds the key, and `join_money.py` says what becomes of the money.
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
from covey.errors import ColumnError
from covey.mentions import mention
from covey.progress import announce
from covey.tables.frames import FrameBlock
from covey.tables.join_keys import Key, Side, key_question, key_text, next_join
from covey.tables.join_money import JoinMoney, decimals, line_values
from covey.tables.joined_parts import JoinedPart, KeyIndex, Lookup, Matched, used_rows, with_shares
from covey.tables.names import distinct_names, listed, name_key, quoted
from covey.tables.parts import Block, map_in_threads
from covey.wording import counted

if TYPE_CHECKING:
    from covey.tables.table import Table


def join_all(main: Side, others: Sequence[Side], if_keyed: bool = False) -> Side | None:
    """Return `main` with the columns of the others. The one with the surest key is joined first.

    A table that has no key is an error, or with `if_keyed` makes the result None.
    """
    waiting, named = list(others), list(main.table.options.on or main.table.saved.on)
    while waiting:
        other, keys, written = next_join(main, waiting, named)
        if if_keyed and not keys:
            return None
        waiting.remove(other)
        if written and "=" in written:  # Another table's `id` is not the same thing.
            named.remove(written)
        main = main._replace(
            table=_join(main, other, keys, bool(written), is_alone=len(others) == 1)
        )
    return main


def _join(left: Side, right: Side, keys: list[Key], is_named: bool, is_alone: bool) -> "Table":
    """Return the rows of `left`, with the columns of `right`. Raises unless there is one key."""
    announce(f"Joining {right.name}")
    if set(left.table.columns) >= set(right.table.columns):
        raise ColumnError(
            f"{right.name} has no column that {left.name} lacks. To add its rows, name both as "
            f"files. If they are one sheet, choose the main one with {mention('sheet')}."
        )
    if not keys:
        raise ColumnError(
            f"No column has a key that joins {right.name} to {left.name}. Name it with "
            f"{mention(on='id')}, or with {mention(on='id=order_id')} if the two names differ. "
            f"One has {listed(left.table.columns, most=20)}, and the other "
            f"{listed(right.table.columns, most=20)}."
        )
    rival = None if is_alone else right
    if len(keys) > 1:
        text = f"There are several ways to join {right.name} to {left.name}. Which is the key?"
        raise key_question(text, keys, left, rival)
    [key] = keys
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
    if not is_named and 2 * matched < rows and 2 * used.sum() < len(used):
        text = f"Only {matched:,} of the {rows:,} rows of {plan.many.name} match {plan.one.name}."
        raise key_question(f"{text} Confirm the key, or name another.", [key], left, rival)
    reason = "you named it" if is_named else "its name and values fit"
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
    main = max(sides, key=lambda side: (side.is_sales, bool(side.named("order"))))
    return join_all(main, [side for side in sides if side is not main], if_keyed=True)


def _are_alike(left: Side, right: Side) -> bool:
    """Return whether two tables are more of the same: by their roles, or by most of their names."""
    if left.named("order") and right.named("order") and left.has_money != right.has_money:
        return False
    ours, theirs = ({name_key(name) for name in side.table.columns} for side in (left, right))
    shared = len(ours & theirs)
    is_same = shared > 1 and 2 * shared > min(len(ours), len(theirs))
    return is_same or (left.is_sales and right.is_sales)


def _plan(left: Side, right: Side, key: Key) -> "Plan":
    """Return the plan in which one side has a single row for each key. Raises if neither has."""
    plans = [Plan(left, key.left, right, key.right)]
    expanded = Plan(right, key.right, left, key.left, keeps_unused=True)
    # Rows may be split into their lines or their sales, but not copied for each of two addresses.
    if expanded.is_orders or (right.is_sales and not left.is_sales):
        plans.append(expanded)
    # Identical lines are real, so copies are dropped only where nothing else will do.
    plans += [replace(plan, drops_copies=True) for plan in plans if plan.may_drop_copies]
    for plan in plans:
        if plan.repeated_key is None:
            return plan
    # The rows of `left` may repeat only because of an earlier join, which its file would not show.
    blamed = plans[:1] if isinstance(left.table.parts[0], JoinedPart) else plans
    example = next((plan for plan in blamed if plan.drops_copies), plans[0])
    raise ColumnError(
        f"{example.one.name} has several rows for {quoted(example.repeated_key)} in "
        f"{listed(example.one_key)}, so a join would count rows of {example.many.name} more than "
        f"once. Keep one row for each, leave it out, or name another key with {mention('on')}."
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

    @cached_property
    def money(self) -> JoinMoney:
        return JoinMoney(self.many, self.one, self.one_key, self.is_orders)

    @property
    def may_drop_copies(self) -> bool:
        """Whether `one` is no list of lines, two of which may well be the same."""
        return not self.is_orders or bool(self.one.named("customer"))

    @cached_property
    def rows(self) -> pl.DataFrame:
        return self._without_copies(self.one.table.written()).rechunk()  # For quick gathers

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
        index, needs_values = self.index, bool(self.money.of_orders)

        def look_up(block: Block, own: list[str]) -> tuple[Matched, Ints | None]:
            numbers = {name: pl.Float64 for name in own if name not in self.many_key}
            rows = block.read([*self.many_key, *numbers], numbers)
            matched = Matched(block, index.find(rows.select(self.many_key)))
            return matched, line_values(rows, own) if needs_values else None

        blocks, values = [], []
        for part in self.many.table.parts:
            own = [name for name in self.money.factors if name in part.columns]
            found = list(map_in_threads(partial(look_up, own=own), part.blocks()))
            blocks.append([matched for matched, _ in found])
            values += [value for _, value in found if value is not None]
        return blocks, values

    def table(
        self, blocks: list[list[Matched]], values: list[Ints], used: Flags, repeated: bool
    ) -> "Table":
        """Return the joined table, with only this join's decisions."""
        money = self.money.shared(self.rows) if repeated else []
        added = [name for name in self.rows.columns if name not in self.one_key]
        own_names, headers = self._names(added, one_leads=self.is_orders and repeated)
        rows = self.rows.with_columns(self.money.numbers(self.rows[name]) for name in money)
        lookup = Lookup(
            pl.DataFrame([rows[header].alias(name) for name, header in headers.items()]),
            {name: decimals(rows[header]) for name, header in headers.items() if header in money},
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
        descriptive |= {one_names[name] for name in self.money.descriptive(added)}
        return replace(
            self.many.table,
            parts=tuple(joined),
            columns=(*own_names.values(), *headers),
            descriptive=frozenset(descriptive),
            settled={**self.many.table.settled, **self.money.settled(money)},
            orders=self.money.orders(money),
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
