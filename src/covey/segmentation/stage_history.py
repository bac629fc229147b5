"""How a log's customers were spread over the stages, month by month."""

import datetime as dt
from dataclasses import dataclass

import numpy as np
import polars as pl

from covey.segmentation.stages import STAGES, Stage, StageRule, stage_codes
from covey.transactions.history import History

_MOST_MONTHS = 48  # As many columns as a phone can show


@dataclass(frozen=True)
class StageCounts:
    """The customers in each stage, as of one day."""

    day: dt.date
    sizes: dict[Stage, int]

    @property
    def total(self) -> int:
        return sum(self.sizes.values())

    def share(self, stage: Stage) -> float:
        return self.sizes[stage] / self.total


@dataclass(frozen=True)
class StageHistory:
    months: tuple[StageCounts, ...]  # On the first of each month, and last on the as-of date
    settled: dt.date  # Before this day the log is too young for anyone to be long gone.
    is_estimate: bool  # All but the last come from a sample of the customers.


def count_stages(stages: pl.Series, day: dt.date, share: float = 1.0) -> StageCounts:
    """Return the customers in each stage, given the stages of a `share` of them."""
    sizes = np.bincount(stage_codes(stages), minlength=len(STAGES)) / share
    return StageCounts(day, dict(zip(STAGES, map(round, sizes.tolist()), strict=True)))


def trace_stages(history: History, rule: StageRule, now: StageCounts) -> StageHistory | None:
    """Return the stages by today's rule in each month up to `now`, or None for a short log."""
    firsts = pl.date_range(history.start.replace(day=1), history.end, "1mo", eager=True)
    all_new = history.start + dt.timedelta(rule.new_days)  # Until then, everyone seems new.
    months = []
    for day in [day for day in firsts if all_new < day < now.day][-_MOST_MONTHS:]:
        then = history.rhythms_before(day)
        if then.height:
            stages = rule.for_season(then).with_stages(then)["stage"]
            months.append(count_stages(stages, day, history.share))
    if len(months) < 2:
        return None
    settled = history.start + dt.timedelta(rule.gone)
    return StageHistory((*months, now), settled, history.share < 1)
