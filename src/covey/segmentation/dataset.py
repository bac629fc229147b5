"""The rows to segment, and the policy that says how rows of their kind are segmented."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from covey.arrays import Flags, Ints
from covey.decisions import Decision
from covey.features.answers import missing_codes
from covey.features.breakdowns import Breakdown
from covey.features.preparation import Preparation
from covey.features.roles import Role
from covey.options import Options
from covey.segmentation.model import AnyAssigner, Kind, LogReading
from covey.segmentation.naming.distinct import Captions
from covey.segmentation.profiles import Members
from covey.segmentation.stages import StageRule
from covey.segmentation.tastes import Mix
from covey.transactions import Customers
from covey.transactions.measures import Measure

if TYPE_CHECKING:
    from covey.segmentation.fitting.fit import Fit


@dataclass(frozen=True)
class Policy:
    """How rows of one kind are clustered, numbered and named. See `policies.py`."""

    kind: Kind
    noun: str  # What one row is called
    measures: Mapping[str, Measure]  # The columns whose meaning Covey knows, by name
    k_range: tuple[int, int]
    smallest_share: Fraction  # Of the rows, for a segment
    seeks_natural_groups: bool  # If the data has any, they decide k and the method.
    trims_far_rows: bool  # Rows far from the middle of the data shape no segment.
    may_be_missing: bool  # A feature may lack a value, so rows are marked as imputed.
    fit: Callable[[pl.DataFrame, Preparation, Flags, "Policy", Options], "Fit"]
    # The same for a fixed k and with no judging, as the back-test needs
    refit: Callable[[pl.DataFrame, Preparation, Flags, "Policy", Options], AnyAssigner]
    order: Callable[[Members, Ints], Ints]  # Reorders the clusters, which come by falling size
    captions: Callable[[Members, "Dataset"], Captions]

    def smallest_segment(self, rows: int) -> int:
        """Return the fewest of `rows` that make a segment."""
        return math.ceil(rows * self.smallest_share)


@dataclass(frozen=True)
class Dataset:
    """One row for each row of a table, or for each customer of a log."""

    policy: Policy
    frame: pl.DataFrame  # Typed columns, the features among them
    features: tuple[Role, ...]  # Empty where a saved model has already chosen them
    # These two are costly, and a caller who only wants labels never needs them.
    ids: Callable[[], pl.Series | None]
    returned_columns: Callable[[], list[pl.Series]]  # The user's own, but for the id
    known_groups: pl.Series | None  # The column to compare the segments with
    breakdowns: Callable[[Sequence[str]], list[Breakdown]]  # Of all but the features named
    decisions: tuple[Decision, ...]
    paths: tuple[Path, ...]
    shown_measures: tuple[str, ...] = ()  # The columns of `frame` that a log's lists show
    id_column: str | None = None  # A table's
    spend_column: str | None = None  # A table's, if its rows are customers
    spend_is_literal: bool = False  # No number in it is a code.
    customers: Customers | None = None  # A log's
    log: LogReading | None = None
    mix: Mix | None = None  # For segments by taste, where the features only describe them

    @property
    def stages(self) -> StageRule | None:
        """The rule behind the column `stage`. None for a table, and under a model of format 1."""
        return self.log.stages if self.log else None

    @property
    def spend(self) -> pl.Series | None:
        """Each customer's spend, or None where there are no amounts."""
        if self.spend_column and (spend := self.frame[self.spend_column]).dtype.is_numeric():
            codes = () if self.spend_is_literal else missing_codes(spend.drop_nulls())
            return spend.cast(pl.Float64).replace(codes, 0).fill_null(0)
        return self.frame["monetary"] if self.log and "monetary" in self.frame else None
