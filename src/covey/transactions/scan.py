"""Measure a log's customers in one scan, on whichever executor is passed in.

Each block of rows becomes entries (`entries.py`). The entries are partitioned by customer, each
partition is measured (`aggregation.py`), and the results are put together (`customers.py`). The
same pass tallies the log (`tally.py`). If its review (`review/`) changes the rules, it runs again.
"""

import datetime as dt
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate, count
from typing import Any, Protocol, TypeVar

import polars as pl

from covey.errors import ColumnError, OptionError, QuestionError, combined
from covey.mentions import mention
from covey.options import Options, names_in
from covey.progress import announce
from covey.tables import Source, Table, open_table
from covey.tables.dates import settle_dates
from covey.tables.numbers import settle_mark
from covey.tables.parts import BLOCK_BYTES, ONE_BLOCK, Part, map_in_threads
from covey.transactions.aggregation import (
    EntryBatch,
    MeasuredPartition,
    Measurer,
    Period,
    measure_partition,
)
from covey.transactions.breakdowns import typed_attributes
from covey.transactions.customers import Customers, assemble
from covey.transactions.entries import BlockTask, FileFormat, read_block
from covey.transactions.history import MOST_ROWS
from covey.transactions.log_roles import Doubt, LogRoles, RowRules
from covey.transactions.other_columns import OtherColumns, choose_other_columns
from covey.transactions.questions import Attempt, settle
from covey.transactions.review import review
from covey.transactions.roles import find_roles
from covey.transactions.tally import Tally

T = TypeVar("T")

_MOST_SCANS = 6  # One rule can bring the need for another to light, but such chains are short
_PARTITIONS = 32
_BUFFER_ENTRIES = 2_000_000  # Up to here, partitioning costs more than it saves.


@dataclass(frozen=True)
class ScanPlan:
    """What to read from a log, and which of its days to measure."""

    table: Table
    roles: LogRoles
    options: Options
    others: OtherColumns
    history: bool
    since: dt.date | None = None

    def blocks(self, size: int, rules: RowRules) -> Iterator[BlockTask]:
        """Yield a task for each block of the log."""
        # Lines that lean on the line above must not be cut off from it.
        size = ONE_BLOCK if rules.continued else size
        numbers = count()
        for part, file_format in zip(self.table.parts, self._formats, strict=True):
            for block in part.blocks(size):
                yield BlockTask(block, replace(file_format, rules=rules), next(numbers))

    def period(self, tally: Tally) -> Period:
        """Return the days to measure, once the whole log has been seen."""
        days = tally.dates
        if not days:
            raise ColumnError(
                f"{self.roles.date!r} holds no dates. Name another with {mention('date')}."
            )
        one_day = dt.timedelta(1)
        as_of = self.options.as_of or min(days[-1], dt.date.max - 2 * one_day) + one_day
        if as_of < days[0]:
            raise OptionError(
                f"{mention(as_of=str(as_of))} is before the log begins, on {days[0]}."
            )
        share = min(1.0, MOST_ROWS / max(tally.rows, 1)) if self.history else None
        return Period(as_of, self.options.window, share, self.since)

    @cached_property
    def _formats(self) -> list[FileFormat]:
        """Each part's own format."""
        parts = self.table.parts
        *firsts, files = accumulate((part.files for part in parts), initial=0)
        return [
            self._file_format(part, first if files > 1 else None)
            for part, first in zip(parts, firsts, strict=True)
        ]

    def _file_format(self, part: Part, file: int | None) -> FileFormat:
        roles, saved = self.roles, self.table.saved
        options = self.options.with_defaults(self.table.options.given(names_in("Files")))
        dates = settle_dates(part, roles.date, options, saved, self.table.parts)
        counts = [roles.factors.get("quantity"), roles.refund if roles.refund_is_count else None]
        marks = {
            name: settle_mark(part, name, options, saved, money=name not in counts)
            for name in roles.money
        }
        likely = {
            name: pl.Float64 if mark else pl.Int64 for name, mark in marks.items() if mark != ","
        }
        if roles.order and roles.order != roles.customer:
            likely[roles.order] = pl.Int64
        sample = part.sample
        bare = {
            name: kind
            for name, kind in likely.items()
            if sample[name].cast(kind, strict=False).count() == sample[name].count()
        }
        return FileFormat(roles, RowRules(), part.columns, dates, marks, bare, self.others, file)


class Executor(Protocol[T]):
    """Runs the two steps of a scan. `T` is its handle on the partitions that pass between them."""

    @property
    def block_bytes(self) -> int: ...

    def read_blocks(self, tasks: Iterable[BlockTask]) -> tuple[list[Tally], T]:
        """Return each block's tally, and all the entries, partitioned by customer."""

    def measure_partitions(self, partitions: T, measure: Measurer) -> list[MeasuredPartition]:
        """Return the measures of each partition's customers."""


def read_customers(source: Source, options: Options, *, history: bool = False) -> Customers:
    """Return the customers of a source that must be a log."""
    with open_table(source, options) as table:
        roles = find_roles(table, options, required=True)
        assert roles is not None
        customers = measure_customers(table, roles, options, attributes=history, history=history)
        customers = replace(customers, attributes=typed_attributes(customers.attributes, table))
    return replace(customers, decisions=(*table.decisions, *customers.decisions))


def measure_customers(
    table: Table,
    roles: LogRoles,
    options: Options,
    *,
    attributes: bool = False,
    lines: bool = False,
    history: bool = False,
    since: dt.date | None = None,
) -> Customers:
    """Return one row for each customer, measured here or on the cluster that `options` names.

    With `attributes`, the same pass keeps the columns that have one value for each customer, and
    with `lines` too, the lines in which traits are sought.
    With `history`, it gives every measure of everyone who ever bought, and keeps their entries.
    Without, it gives RFM and tenure within the window, of those who bought in it.
    With `since`, it also gives everyone's orders and spend from that day on.
    """
    with _executor(options.scheduler) as executor:
        others = OtherColumns()
        if attributes:
            others = choose_other_columns(table, roles, options, lines=lines)
        plan = ScanPlan(table, roles, options, others, history, since)

        def attempt(answers: dict[str, Any]) -> Attempt:
            tried = Options(**combined([options.given(), answers]))
            found = find_roles(table, tried, required=True)
            assert found is not None
            return _measure(ScanPlan(table, found, tried, OtherColumns(), history=False), executor)

        return settle(_measure(plan, executor), attempt)


def _executor(scheduler: str | None) -> AbstractContextManager[Executor[Any]]:
    if scheduler is None:
        return nullcontext(ThreadExecutor())
    from covey.transactions.on_cluster import cluster_executor

    return cluster_executor(scheduler)


def _measure(plan: ScanPlan, executor: Executor[T]) -> Attempt:
    """Scan the log until its tally bears out the rules by which it was read."""
    try:
        rules = _first_rules(plan)
    except QuestionError as error:  # About how dates or numbers are written
        return Attempt(error, (*plan.roles.doubts, *map(Doubt.of, error.questions)))
    for _ in range(_MOST_SCANS):
        tallies, partitions = executor.read_blocks(plan.blocks(executor.block_bytes, rules))
        tally = Tally.total(tallies)
        period = plan.period(tally)
        measure = partial(measure_partition, period=period, rules=rules)
        found = review(plan.roles, rules, tally, executor.measure_partitions(partitions, measure))
        if found.rules == rules:
            break
        rules, found.measured = found.rules, []  # Frees their memory for the next scan
    else:
        raise ColumnError(
            "The rows of this log contradict each other. Name its columns with "
            f"{mention('customer', 'order', 'amount', 'status')}."
        )
    doubts = (*plan.roles.doubts, *found.doubts)
    try:
        return Attempt(assemble(found, plan.options, period, plan.others), doubts)
    except ColumnError as fault:  # An answer may mend it.
        return Attempt(fault, doubts)


def _first_rules(plan: ScanPlan) -> RowRules:
    """Return the rules that the first rows call for, so that most logs need only one scan."""
    rules = plan.roles.first_rules()
    first = next(plan.blocks(BLOCK_BYTES, rules))._replace(block=plan.table.parts[0].sample_block())
    if plan.table.is_small:
        return rules
    # Only what a later review works out afresh is taken, so the first rows decide nothing.
    found = review(plan.roles, rules, read_block(first)[0], None).rules
    return replace(found, status_once=False, guests=rules.guests)


class HashPartitions:
    """Entries partitioned by a hash of the customer, so that no step works on all at once."""

    def __init__(self) -> None:
        self.rows = 0
        self._buffer: list[EntryBatch] = []  # Not yet partitioned. A small log never is.
        self._partitions: list[list[EntryBatch]] = []
        self._compacted_height = 0

    def add(self, batch: EntryBatch) -> None:
        self.rows += int(batch.entries["rows"].sum())
        self._buffer.append(batch)
        if _height(self._buffer) > _BUFFER_ENTRIES:
            self._flush()
            self._compact()

    def take(self) -> Iterator[EntryBatch]:
        """Yield each partition as one batch, and drop it from memory."""
        if not self._partitions:
            yield EntryBatch.joined(self._buffer)
            return
        self._flush()
        while self._partitions:
            yield EntryBatch.joined(self._partitions.pop())

    def _flush(self) -> None:
        self._partitions = self._partitions or [[] for _ in range(_PARTITIONS)]
        if self._buffer:
            pieces = EntryBatch.joined(self._buffer).split(_PARTITIONS)
            for partition, piece in zip(self._partitions, pieces, strict=True):
                partition.append(piece)
        self._buffer = []

    def _compact(self) -> None:
        """Merge entries each time the partitions double, unless the first barely shrinks."""
        height = _height(self._partitions[0])
        if height < 2 * self._compacted_height:
            return
        for partition in self._partitions:
            partition[:] = [EntryBatch.joined(partition).compacted()]
            self._compacted_height = _height(self._partitions[0])
            if self._compacted_height > 0.8 * height:
                return


def _height(batches: list[EntryBatch]) -> int:
    return sum(batch.height for batch in batches)


class ThreadExecutor:
    """Runs a scan on this machine, in memory that grows with the orders and not the rows."""

    block_bytes = BLOCK_BYTES

    def read_blocks(self, tasks: Iterable[BlockTask]) -> tuple[list[Tally], HashPartitions]:
        tallies, partitions = [], HashPartitions()
        announce("Reading the log")
        for tally, batch in map_in_threads(read_block, tasks):
            tallies.append(tally)
            partitions.add(batch)
            announce(f"Reading the log: {partitions.rows:,} rows so far")
        return tallies, partitions

    def measure_partitions(
        self, partitions: HashPartitions, measure: Measurer
    ) -> list[MeasuredPartition]:
        announce("Measuring the customers")
        return list(map_in_threads(measure, partitions.take()))
