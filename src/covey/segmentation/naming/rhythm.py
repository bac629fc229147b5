"""How often a business's customers buy, which says how long a silence is a long one."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from covey.arrays import Floats
from covey.decisions import Decision
from covey.features.matrix import floats
from covey.segmentation.members import quantiles
from covey.wording import counted

MONTH, QUARTER, YEAR = 30.0, 90.0, 365.0
_SHORTEST_GAP = 14.0  # Nobody is overdue after a fortnight's holiday
_ACTIVE, _SLIPPING = 1.25, 3.0  # The longest silence of each, in gaps
_PEAK = 3  # A month in season is this many times as busy as the usual one


@dataclass(frozen=True)
class Rhythm:
    gap: float  # The usual days between two orders
    reason: str
    window: int
    tenures: Floats  # Each customer's days since the first order
    gaps: Floats  # Each customer's mean days between orders; NaN where that tells nothing

    def silences(self, own_gap: float = np.nan) -> tuple[float, float]:
        """The longest silence of an active customer, and of one who is only slipping away."""
        # Those who bought weekly are missed sooner.
        gap = min(max(2 * own_gap, _SHORTEST_GAP), self.gap) if own_gap > 0 else self.gap
        return _ACTIVE * gap, min(_SLIPPING * gap, max(YEAR, 1.5 * gap))

    @property
    def decision(self) -> Decision:
        active, slipping = (counted(round(days), "day") for days in self.silences())
        choice = (
            f"Called a segment slipping away after {active} of silence, and lapsed after {slipping}"
        )
        return Decision(choice, self.reason, "edit the names in model.json")


def find_rhythm(rfm: pl.DataFrame, tenures: Floats, window: int) -> Rhythm:
    recency, frequency = floats(rfm["recency"]), floats(rfm["frequency"])
    if _is_out_of_season(np.append(tenures, recency)):
        reason = "trade is seasonal, and this is the quiet part of the year"
        return Rhythm(YEAR / _ACTIVE, reason, window, tenures, np.full(len(tenures), np.nan))
    active_days = tenures - recency
    gaps = np.where(active_days > 0, active_days / np.maximum(frequency - 1, 1), np.nan)
    return Rhythm(*_usual_gap(gaps, window), window, tenures, gaps)


def _usual_gap(gaps: Floats, window: int) -> tuple[float, str]:
    known = gaps[~np.isnan(gaps)]
    if len(known) < max(1, len(gaps) // 50):
        return min(max(window / 4, MONTH), QUARTER), "too few customers came back to show a rhythm"
    gap = max(quantiles(known, 0.5)[0], _SHORTEST_GAP)
    if gap < MONTH and window < 2 * QUARTER and len(known) < len(gaps) / 2:
        return MONTH, "the log is too short to show any but the quickest returns"
    pace = f"about every {round(gap)} days" if gap > _SHORTEST_GAP else "fortnightly or more"
    return gap, f"repeat customers here order {pace}, and keener ones are missed sooner"


def _is_out_of_season(ages: Floats) -> bool:
    """Whether in both years the same month was far busier than usual, and than this one.

    `ages` are the days since each customer's first and last order.
    """
    years = np.histogram(ages, 24, (0, 2 * YEAR))[0].reshape(2, 12)
    usual = max(np.median(years, axis=1).max(), 10)  # Smaller counts swing by chance.
    in_season = years.min(axis=0) > _PEAK * usual
    return bool((years[0, in_season] > _PEAK * years[0, 0]).any())
