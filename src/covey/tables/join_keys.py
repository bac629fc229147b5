"""Which columns two tables are joined on: as the user says, or by their names and first values."""

from collections.abc import Iterator, Sequence
from itertools import permutations, product
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from covey.errors import Answer, ColumnError, Question, QuestionError
from covey.mentions import mention
from covey.tables.cells import as_ids
from covey.tables.names import match_name, name_key
from covey.tables.vocabulary import called, says, section

if TYPE_CHECKING:
    from covey.tables.table import Table

_NEARLY_DISTINCT = 0.9  # A key with a few repeats is still the key, and its repeats are reported.
_ROWS_TRIED = 5_000
_COLUMNS_TRIED = 60  # Of each table, where only the values can tell
_NUMBER = r"^\W*[\d.,]+\W*$"
_DATE_OR_FRACTION = r"^\d{1,4}[-/.]\d\d?[-/.]\d|^\W*\d+[.,]\d+\W*$"


class Side(NamedTuple):
    """One of the two tables of a join."""

    table: "Table"
    name: str  # As the user knows it: lines.csv, or a sheet's or a table's name

    @property
    def stem(self) -> str:
        return self.name.split(" in ")[0].split(".")[0]

    def named(self, role: str) -> list[str]:
        """Return the columns whose names speak for a role in a log, the surest first."""
        ranks = section("roles")[role]["names"]
        return list(dict.fromkeys(n for rank in ranks for n in called(self.table.columns, rank)))

    @property
    def has_money(self) -> bool:
        return bool({*self.named("amount"), *self.named("price")} - self.table.descriptive)

    @property
    def is_sales(self) -> bool:
        """Whether the headers name a customer, a date, and an order or money."""
        sold = self.has_money or self.named("order")
        return bool(self.named("customer") and self.named("date") and sold)


class Key(NamedTuple):
    """The columns of each table whose values must be the same."""

    left: tuple[str, ...]
    right: tuple[str, ...]

    def __str__(self) -> str:
        return self.written()

    def written(self, table: Side | None = None) -> str:
        """Return the key as `on` takes it, for any table or for this one alone."""
        pairs = zip(self.left, self.right, strict=True)
        if table:
            return ",".join(f"{a}={table.stem}.{b}" for a, b in pairs)
        return ",".join(a if name_key(a) == name_key(b) else f"{a}={b}" for a, b in pairs)


def next_join(
    main: Side, waiting: Sequence[Side], named: Sequence[str]
) -> tuple[Side, list[Key], str | None]:
    """Return the table to join next, its likeliest keys, and which of the `named` keys that is."""
    for written in reversed(named):
        fits = [(side, key) for side in waiting if (key := _given_key(written, main, side))]
        if len(fits) > 1 and "=" in written:
            choices = " or ".join(mention(on=key.written(side)) for side, key in fits)
            raise ColumnError(f"{mention(on=written)} fits several tables. Write {choices}.")
        if fits:
            return fits[0][0], [fits[0][1]], written
    # A weak key waits, because another table may bring a better one.
    for tier in zip(*(_found_keys(main, side) for side in waiting), strict=True):
        for side, keys in zip(waiting, tier, strict=True):
            if keys:
                return side, keys, None
    return waiting[0], [], None


def check_named_keys(main: Side, others: Sequence[Side]) -> None:
    """Raise if `on` names columns that no two of the tables have."""
    pairs = list(permutations([main, *others], 2))
    for written in main.table.options.on:
        if not any(_given_key(written, *pair) for pair in pairs):
            raise ColumnError(
                f"{mention('on')} names {written!r}, which is not a column of both {main.name} and "
                f"{' or '.join(side.name for side in others)}. If their names differ, write both: "
                f"{mention(on='id=order_id')}."
            )


def _given_key(written: str, left: Side, right: Side) -> Key | None:
    """Return the key that `id`, `buyer=id`, `buyer=users.id` or `store,day` names, or None."""
    pairs = []
    for pair in written.split(","):
        first, _, second = pair.partition("=")
        for names in ((first, second or first), (second or first, first)):
            ours, theirs = _column(names[0], left), _column(names[1], right)
            if ours and theirs:
                pairs.append((ours, theirs))
                break
        else:
            return None
    return Key(*zip(*pairs, strict=True))


def _column(name: str, side: Side) -> str | None:
    """Return the column that a name means. It may have its table's name in front."""
    table, _, rest = name.partition(".")
    own = name_key(table) == name_key(side.stem) and match_name(rest, side.table.columns)
    return own or match_name(name, side.table.columns)


def _found_keys(left: Side, right: Side) -> Iterator[list[Key]]:
    """Yield lists of equally likely keys, the likeliest first. A list may be empty."""
    for pairs in _candidates(left, right):
        keys = [Key((a,), (b,)) for a, b in pairs if _could_join(left, a, right, b)]
        if len(keys) > 1 and left.table.is_small and right.table.is_small:
            keys = [key for key in keys if _shared(left, right, key)] or keys
        yield keys


def key_question(text: str, keys: Sequence[Key], left: Side, table: Side | None) -> QuestionError:
    """Return the question which key to use. With `table`, the answers hold for that one alone."""
    given = left.table.options.on
    answers = (Answer(f"Join on {key}", {"on": (*given, key.written(table))}) for key in keys)
    return QuestionError([Question(text, tuple(answers))])


def key_text(rows: pl.DataFrame) -> pl.Series:
    """Return each row's key as tidy text, in which an address has small letters."""
    columns = []
    for column in rows:
        ids = as_ids(column)
        if (is_address := ids.str.contains("@", literal=True)).any():
            ids = ids.str.to_lowercase().zip_with(is_address, ids)
        columns.append(ids)
    return pl.select(pl.concat_str(columns, separator="\x1f")).to_series()


def _candidates(left: Side, right: Side) -> Iterator[list[tuple[str, str]]]:
    """Yield lists of pairs of columns, the likeliest first."""
    ours, theirs = left.table.columns, right.table.columns
    by_key = {name_key(name): name for name in theirs}
    alike = [(name, by_key[name_key(name)]) for name in ours if name_key(name) in by_key]
    our_ids, their_ids = _identifiers(left), _identifiers(right)
    our_own, their_own = called(ours, "id"), called(theirs, "id")
    specific = [(a, b) for a, b in alike if a not in our_own]
    yield [
        *[(a, b) for a, b in specific if a in our_ids],
        *[(a, b) for a, b in product(our_ids, their_own) if _refers_to(a, right)],
        *[(a, b) for a, b in product(our_own, their_ids) if _refers_to(b, left)],
    ]
    # Rows that say who bought and when are the orders of lines that do not, whatever their name.
    has_lines = left.named("customer") and left.named("date") and not right.named("customer")
    our_orders = left.named("order") or (our_own if has_lines else [])
    by_role = [
        *product(our_orders, right.named("order")),
        *product(left.named("customer"), right.named("customer")),
    ]
    yield [pair for pair in by_role if _shared(left, right, Key(pair[:1], pair[1:]))]
    yield list(dict.fromkeys([*product(our_ids, their_own), *product(our_own, their_ids)]))
    # Any two columns of small numbers share values, so values alone count only for codes.
    our_codes, their_codes = _codes(left), _codes(right)
    yield [(a, b) for a, b in specific if a in our_codes]
    yield [
        (a, b)
        for a, b in product(our_codes, their_codes)
        if 2 * len(our_codes[a] & their_codes[b]) > min(len(our_codes[a]), len(their_codes[b]))
    ]


def _identifiers(side: Side) -> list[str]:
    columns = side.table.columns
    ids = {*called(columns, "<order>|<customer>|.+<id>"), *side.named("order")}
    return [name for name in columns if name in ids or says(name, "table.identifier")]


def _refers_to(column: str, side: Side) -> bool:
    """Return whether a column is named after a table, as `order_id` is after orders.csv."""
    thing = name_key(column).removesuffix("id").removesuffix("y")
    return len(thing) > 2 and thing in name_key(side.stem)


def _first_ids(side: Side, column: str) -> pl.Series:
    return key_text(side.table.sample.select(column)).drop_nulls()


def _codes(side: Side) -> dict[str, set[str]]:
    """Return the first values of each column that holds no plain numbers."""
    first = {name: _first_ids(side, name) for name in side.table.columns[:_COLUMNS_TRIED]}
    return {name: set(ids) for name, ids in first.items() if not ids.str.contains(_NUMBER).all()}


def _could_join(left: Side, ours: str, right: Side, theirs: str) -> bool:
    """Return whether both columns hold ids, and one of them tells its table's rows apart."""
    both = _first_ids(left, ours).head(_ROWS_TRIED), _first_ids(right, theirs).head(_ROWS_TRIED)
    if any(ids.str.contains(_DATE_OR_FRACTION).all() for ids in both):
        return False
    is_order = ours in left.named("order") or theirs in right.named("order")
    return is_order or any(ids.n_unique() >= _NEARLY_DISTINCT * len(ids) for ids in both)


def _shared(left: Side, right: Side, key: Key) -> bool:
    ours, theirs = _first_ids(left, key.left[0]), _first_ids(right, key.right[0])
    return ours.is_in(theirs.implode()).any()
