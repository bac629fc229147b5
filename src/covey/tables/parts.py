"""A table is made of parts, one for each file, and a part is read in blocks of bounded size."""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

import polars as pl

from covey.decisions import Decision

T = TypeVar("T")
R = TypeVar("R")
Types = Mapping[str, type[pl.DataType]]

BLOCK_BYTES = 8_000_000
ONE_BLOCK = 2**62  # A size that no file reaches
_SAMPLE_BYTES = 1_000_000
_MOST_THREADS = 8
_SPREAD_BLOCKS = 8


class Block(ABC):
    """A run of whole rows. It can be pickled, and read on another machine."""

    @abstractmethod
    def read(self, columns: Sequence[str], likely: Types | None = None) -> pl.DataFrame:
        """Return these columns as stored.

        For speed, text gets its `likely` types if all of it fits.
        """

    @abstractmethod
    def locate(self, column: str, value: str) -> str:
        """Return where a value first stands, for a message: 'line 12 of orders.csv'."""

    def file_of_rows(self, rows: int) -> pl.Series:
        """Return which of its part's files each of the block's rows is from, counting from 0."""
        return pl.zeros(rows, pl.UInt32, eager=True)

    def portable(self) -> "Block":
        """Return the same rows, with no need for this machine's temporary files."""
        return self


@dataclass(frozen=True, eq=False)
class Part(ABC):
    name: str
    columns: tuple[str, ...]
    decisions: tuple[Decision, ...]
    encoding_guessed: bool = field(default=False, kw_only=True)
    # Where the source may hold others like it, the option that chooses one: "sheet" or "table"
    chosen_by: str | None = field(default=None, kw_only=True)

    @abstractmethod
    def blocks(self, size: int = BLOCK_BYTES) -> Iterator[Block]:
        """Yield every row, in blocks of about `size` bytes. There is always at least one."""

    @property
    @abstractmethod
    def has_rows(self) -> bool: ...

    @property
    def files(self) -> int:
        """How many files the part holds."""
        return 1

    @property
    def separator(self) -> str | None:
        """What stands between the cells, where that hints at the decimal mark."""
        return None

    @cached_property
    def sample(self) -> pl.DataFrame:
        """The first rows: all of them, in a small file."""
        return self.sample_block().read(self.columns)

    def sample_block(self) -> Block:
        return next(self.blocks(_SAMPLE_BYTES))

    @cached_property
    def is_small(self) -> bool:
        """Whether the sample is the whole part."""
        blocks = self.blocks(_SAMPLE_BYTES)
        next(blocks)
        return next(blocks, None) is None

    @property
    def estimated_rows(self) -> int:
        return self.sample.height * sum(1 for _ in self.blocks(_SAMPLE_BYTES))

    def whole(self) -> pl.DataFrame:
        if self.is_small:
            return self.sample
        return _read_all(self.blocks(), self.columns)

    def scan(self, column: str) -> Iterator[pl.Series]:
        """Yield one column in pieces, the sample first, so that a caller can stop early."""
        yield self.sample[column]
        if not self.is_small:
            yield from (block.read([column])[column] for block in self.blocks())

    def spread(self, columns: Sequence[str]) -> pl.DataFrame:
        """Return these columns for rows from the whole length: all of them, up to a few blocks."""
        if self.is_small:
            return self.sample[list(columns)]
        blocks = list(self.blocks(_SAMPLE_BYTES))
        step = math.ceil(len(blocks) / _SPREAD_BLOCKS)
        return _read_all(blocks[::-step][::-1], columns)

    def locate(self, column: str, value: str) -> str:
        for block in self.blocks():
            if (block.read([column])[column].cast(pl.String) == value).any():
                return block.locate(column, value)
        return self.name


def _read_all(blocks: Iterable[Block], columns: Sequence[str]) -> pl.DataFrame:
    return pl.concat(map_in_threads(lambda block: block.read(columns), blocks))


def map_in_threads(work: Callable[[T], R], tasks: Iterable[T]) -> Iterator[R]:
    """Yield the results in order, with few tasks under way, to bound memory and Ctrl-C's wait.

    `kernels.pool` does not serve here. It keeps every result until the last is done, and raises
    whichever error comes first in time, where a user needs the first one in the file.
    """
    # The spare thread keeps Polars busy while another is in Python.
    threads = min(pl.thread_pool_size() + 1, _MOST_THREADS)
    pending: deque[Future[R]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for task in tasks:
            pending.append(pool.submit(work, task))
            if len(pending) > threads + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
