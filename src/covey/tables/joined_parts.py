"""A part with another table's columns beside its own.

The other table, which has one row for each key, is held in memory. The part is still read in
blocks, and of each row only the position of its match is kept.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from covey.arrays import Flags, Ints
from covey.errors import FileError
from covey.tables.cells import spelled_integers
from covey.tables.join_keys import key_text
from covey.tables.parts import BLOCK_BYTES, Block, Part, Types


class KeyIndex:
    """Finds rows by their keys."""

    def __init__(self, keys: pl.DataFrame) -> None:
        first = keys.to_series()
        is_plain = keys.width == 1 and spelled_integers(first).count() == first.count()
        codes = _codes(first if is_plain else key_text(keys))
        present = codes.is_not_null().arg_true()
        self._rows = present.gather(codes.drop_nulls().arg_sort()).cast(pl.Int32).to_numpy()
        self._codes = codes.gather(self._rows).to_numpy()

    @property
    def repeats(self) -> Ints:
        """The rows whose key another row has too."""
        return self._rows[1:][self._codes[1:] == self._codes[:-1]]

    def find(self, keys: pl.DataFrame) -> Ints:
        """Return the row of each key, or -1."""
        if keys.width > 1:
            return self._search(key_text(keys))
        # An order's lines usually stand together, and are looked up once.
        runs = keys.to_series().rle().struct.unnest()
        # Nearly all keys match as they are written, which spares tidying them.
        rows = self._search(runs["value"])
        if len(missed := np.flatnonzero(rows < 0)):
            rows[missed] = self._search(key_text(runs[missed].select("value")))
        return rows.repeat(runs["len"].to_numpy())

    def _search(self, keys: pl.Series) -> Ints:
        if not len(self._codes):
            return np.full(len(keys), -1, np.int32)
        codes = _codes(keys).fill_null(0).to_numpy()
        order = np.argsort(codes)  # A search in rising order stays in the cache.
        at = np.empty(len(codes), np.intp)
        at[order] = np.searchsorted(self._codes, codes[order]).clip(max=len(self._codes) - 1)
        found = (self._codes[at] == codes) & keys.is_not_null().to_numpy()
        return np.where(found, self._rows[at], np.int32(-1))


def _codes(keys: pl.Series) -> pl.Series:
    """Return 64 bits for each key: the number that it is, or else its hash."""
    numbers = spelled_integers(keys)
    if numbers.count() == keys.count():
        return numbers
    hashes = keys.cast(pl.String).hash().reinterpret(signed=True)
    return numbers.fill_null(hashes).set(keys.is_null(), None)


@dataclass(frozen=True)
class Lookup:
    """The table that has one row for each key."""

    rows: pl.DataFrame
    decimals: Mapping[str, int]  # Of each column of money that is shared among an order's lines
    parts: Sequence[Part]
    headers: Mapping[str, str]  # What `parts` call each column
    own_headers: Mapping[str, str]  # What the blocks call each of the other columns


@dataclass(frozen=True)
class Matched:
    """A block, and where its rows are in the lookup."""

    block: Block
    positions: Ints  # -1 where there is no match
    # The share of its order that the lines before each line make up, and with the line itself
    shares: tuple[np.ndarray, np.ndarray] | None = None

    def read(self, lookup: Lookup, columns: Sequence[str], likely: Types | None) -> pl.DataFrame:
        own = {name: lookup.own_headers[name] for name in columns if name not in lookup.rows}
        types = {own[name]: kind for name, kind in (likely or {}).items() if name in own}
        cells = self.block.read(list(own.values()), types) if own else pl.DataFrame()
        found = {name: cells[header].alias(name) for name, header in own.items()}
        if any(len(column) != len(self.positions) for column in found.values()):
            raise FileError("A file changed while it was being joined. Run the command again.")
        at = pl.Series(self.positions).cast(pl.UInt32, strict=False)  # Null where it is -1
        found |= {name: lookup.rows[name].gather(at) for name in columns if name not in own}
        for name in lookup.decimals.keys() & found.keys():
            found[name] = self._share_of(found[name], lookup.decimals[name])
        return pl.DataFrame([found[name] for name in columns])

    def _share_of(self, totals: pl.Series, decimals: int) -> pl.Series:
        """Return each line's part of its order's total. The parts add up to it exactly."""
        assert self.shares
        before, through = (totals * pl.Series(share, dtype=pl.Float64) for share in self.shares)
        return (through.round(decimals) - before.round(decimals)).round(decimals)


def with_shares(blocks: list[Matched], values: list[Ints], orders: int) -> list[Matched]:
    """Return the blocks with each line's share of its order, in proportion to its value.

    `values` is emptied, to free its memory.
    """
    # The last place takes the lines that have no order.
    totals, so_far = np.zeros(orders + 1, np.int64), np.zeros(orders + 1, np.int64)
    for matched, value in zip(blocks, values, strict=True):
        np.add.at(totals, matched.positions, value)
    shared = []
    for matched in blocks:
        by_order = np.argsort(matched.positions, kind="stable")
        order, value = matched.positions[by_order], values.pop(0)[by_order]
        running = np.cumsum(value) - value
        at_first_line = np.maximum.accumulate(running * (np.diff(order, prepend=-2) != 0))
        earlier = so_far[order] + running - at_first_line
        np.add.at(so_far, order, value)
        before, through = np.empty((2, len(order)), np.float32)
        before[by_order] = earlier / totals[order]
        through[by_order] = (earlier + value) / totals[order]
        shared.append(replace(matched, shares=(before, through)))
    return shared


def used_rows(blocks: Sequence[Matched], rows: int) -> Flags:
    """Return, for each of the lookup's rows, whether any row matches it."""
    used = np.zeros(rows + 1, bool)
    for matched in blocks:
        used[matched.positions] = True
    return used[:-1]


@dataclass(frozen=True)
class JoinedBlock(Block):
    pieces: Sequence[Matched]
    lookup: Lookup

    def read(self, columns: Sequence[str], likely: Types | None = None) -> pl.DataFrame:
        frames = [piece.read(self.lookup, columns, likely) for piece in self.pieces]
        return pl.concat(frames, how="vertical_relaxed")

    def locate(self, column: str, value: str) -> str:
        if column not in self.lookup.rows:
            return self.pieces[0].block.locate(self.lookup.own_headers[column], value)
        places = (part.locate(self.lookup.headers[column], value) for part in self.lookup.parts)
        return max(places, key=len, default="the joined table")

    def portable(self) -> Block:
        """Return the block with only the rows of the lookup that it needs."""
        needed = np.unique(np.concatenate([piece.positions for piece in self.pieces]))
        needed = needed[needed >= 0]
        pieces = [
            replace(
                piece,
                block=piece.block.portable(),
                positions=np.where(piece.positions < 0, -1, needed.searchsorted(piece.positions)),
            )
            for piece in self.pieces
        ]
        return JoinedBlock(pieces, replace(self.lookup, rows=self.lookup.rows[needed], parts=()))


@dataclass(frozen=True, eq=False)
class JoinedPart(Part):
    own: Part
    pieces: Sequence[Matched]
    lookup: Lookup

    @property
    def has_rows(self) -> bool:
        return True

    @property
    def separator(self) -> str | None:
        agree = all(part.separator == self.own.separator for part in self.lookup.parts)
        return self.own.separator if agree else None

    @cached_property
    def is_small(self) -> bool:
        return self.own.is_small

    @property
    def estimated_rows(self) -> int:
        return sum(len(piece.positions) for piece in self.pieces)

    def sample_block(self) -> Block:
        if self.is_small:
            return JoinedBlock(self.pieces, self.lookup)
        first, rows = self.pieces[0], slice(self.own.sample.height)
        shares = first.shares and (first.shares[0][rows], first.shares[1][rows])
        head = Matched(self.own.sample_block(), first.positions[rows], shares)
        return JoinedBlock([head], self.lookup)

    def blocks(self, size: int = BLOCK_BYTES) -> Iterator[Block]:
        """Yield the blocks that were matched. They can be put together, but not cut up."""
        step = max(size // BLOCK_BYTES, 1)
        for start in range(0, len(self.pieces), step):
            yield JoinedBlock(self.pieces[start : start + step], self.lookup)
