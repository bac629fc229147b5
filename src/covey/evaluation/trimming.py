"""Fit a method without the outliers: far rows, and the rows of segments that are too small."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from covey.arrays import Flags, Floats, Ints
from covey.decisions import Decision
from covey.errors import ColumnError, OptionError
from covey.evaluation.evidence import Evidence
from covey.evaluation.options import GroupingOptions
from covey.evaluation.outliers import far_rows
from covey.evaluation.partition import Partition, Task, count_distinct, distinct_rows

_ROUNDS = 6
_MOST_OUTLIERS = 0.05  # Of all rows. Past this, small segments are what the user's k asks for.


@dataclass(frozen=True)
class Trimmed:
    """A partition of the rows that are no outliers."""

    task: Task
    partition: Partition
    outliers: Flags

    def for_all_rows(self, labels: Ints, of_outliers: Ints) -> Ints:
        merged = np.empty(len(self.outliers), dtype=np.int32)
        merged[~self.outliers], merged[self.outliers] = labels, of_outliers
        return merged

    @property
    def undersized(self) -> Flags:
        """For each of the task's rows, whether its segment is too small."""
        slots = self.partition.labels + 1
        return (np.bincount(slots) < self.task.smallest)[slots] & (slots > 0)

    @property
    def decisions(self) -> list[Decision]:
        decisions, smallest = [], f"{self.task.smallest:,}"
        if count := np.count_nonzero(self.outliers):
            choice = "Flagged 1 outlier" if count == 1 else f"Flagged {count:,} outliers"
            reason = "rows far from the rest, and too few for a segment, shape no segment"
            decisions.append(Decision(choice, reason))
        if self.undersized.any():
            reason = "the data cannot fill this many segments evenly"
            decisions.append(Decision(f"Kept segments of under {smallest} rows", reason, "--k"))
        return decisions


def find_outliers(X: Floats, options: GroupingOptions, evidence: Evidence) -> Flags:
    """The far rows. Raises if there are too few rows for the options, even with them."""
    needed = options.k or (options.k_range or (2,))[0]
    _check_rows(X, needed, options)
    outliers = np.zeros(len(X), dtype=bool) if evidence.far is None else evidence.far.copy()
    # The long tail of a log is its best customers, who must help to shape the top segment.
    if not options.customers:
        rest, smallest = ~outliers, options.smallest_segment(len(X))
        outliers[rest] = far_rows(evidence.values[rest], smallest, options.seed)
    return outliers if count_distinct(X[~outliers], needed) == needed else outliers & False


def _check_rows(X: Floats, needed: int, options: GroupingOptions) -> None:
    distinct = count_distinct(X, max(min(needed, len(X)), 2))
    if distinct < 2:
        raise ColumnError(
            "There is nothing to segment: no two rows differ in the features. "
            "Give more rows, or other --columns."
        )
    if distinct < needed:
        option = "--k" if options.k else "--k-range"
        raise OptionError(
            f"Cannot make {needed:,} segments from only {distinct_rows(distinct, len(X))}. "
            f"Lower {option} to {distinct:,} or less."
        )


def trim(fit: Callable[[Flags], Trimmed], outliers: Flags) -> Trimmed:
    """Refit without the rows of undersized segments until there are none, if that is in reach."""
    first = trimmed = fit(outliers)
    for _ in range(_ROUNDS):
        small, k = trimmed.undersized, int(trimmed.partition.labels.max()) + 1
        if not small.any():
            break
        outliers = trimmed.outliers.copy()
        outliers[~outliers] = small
        enough = max(k, 2)
        if (
            outliers.mean() > _MOST_OUTLIERS
            or count_distinct(trimmed.task.X[~small], enough) < enough
        ):
            break
        trimmed = fit(outliers)
    return first if trimmed.undersized.any() else trimmed
