"""A customer's stage, and the segments that are tiers of value within the stages.

A stage is judged on the whole history, against the customer's own rhythm and the shop's. A
customer's usual gap is the mean of the gaps between their purchase days, with two of the shop's
typical gaps added, so that one or two quick returns do not pass for a habit.
"""

from collections.abc import Callable
from typing import Annotated, Literal, Self, get_args

import numpy as np
import polars as pl
from msgspec import Meta, Struct
from msgspec.structs import replace

from covey.arrays import Floats, Ints
from covey.decisions import Decision
from covey.features.matrix import floats
from covey.wording import counted

Stage = Literal["active", "new", "slipping", "lapsed"]
STAGES: tuple[Stage, ...] = get_args(Stage)  # In the order of the segments' numbers
STAGE_MEASURES = ("recency", "tenure", "purchase_days")  # What a stage is judged by
Days = Annotated[int, Meta(ge=0, le=10**6)]

_MONTH, _QUARTER, _YEAR = 30, 90, 365
_OVERDUE_GAPS = 2.5  # Of the customer's usual gaps. Random returns take this long 8% of the time.
_GONE_GAPS, _GONE_TYPICAL_GAPS = 5, 4  # Of the customer's usual gaps, and of the shop's
_NEW_GAPS = 1.5  # Of the shop's typical gaps: time enough for a second order
_HOLIDAY = 21  # Days of silence that mean nothing, however often someone buys
_FIXED_GAP = 36  # Where no rhythm shows. It makes a quarter's silence overdue.
_FEWEST_REPEATERS, _FEWEST_REPEATERS_SHARE = 10, 0.02
_PEAK = 3  # A month in season is this many times as busy as the usual one.
_LEAST_USUAL = 10  # First and last orders in a month. Smaller counts swing by chance.


class StageRule(Struct, frozen=True):
    """The shop's rhythm, which turns a customer's measures into a stage."""

    typical_gap: Days  # The median of repeat customers' mean days between purchase days
    new_days: Days
    has_rhythm: bool  # Otherwise too few came back, and the days are fixed ones.
    out_of_season: bool  # Then only a missed season counts as silence.

    @property
    def least_overdue(self) -> int:
        return _YEAR if self.out_of_season else _HOLIDAY

    @property
    def least_gone(self) -> int:
        least = _YEAR + _QUARTER if self.out_of_season else _QUARTER
        return max(_GONE_TYPICAL_GAPS * self.typical_gap, least)

    @property
    def overdue(self) -> int:
        """The days of silence after which a customer with the typical rhythm is overdue."""
        return max(int(_OVERDUE_GAPS * self.typical_gap), self.least_overdue)

    @property
    def gone(self) -> int:
        """And after which they are long gone."""
        return max(_GONE_GAPS * self.typical_gap, self.least_gone)

    def sql(self, number: Callable[[str], str]) -> str:
        """Return the stage as an SQL expression, which Polars evaluates too.

        `number` gives the SQL for a measure. Nothing is divided, so every database agrees exactly.
        """
        recency, tenure, days = map(number, STAGE_MEASURES)

        def within(gaps: float, least: int) -> str:
            all_gaps = f"{tenure} - {recency} + {2 * self.typical_gap}"
            own = f"2 * {recency} * ({days} + 1) <= {2 * gaps:g} * ({all_gaps})"
            return f"({recency} <= {least} OR {own})"

        return (
            f"CASE WHEN {tenure} <= {self.new_days} THEN 'new' "
            f"WHEN {within(_OVERDUE_GAPS, self.least_overdue)} THEN 'active' "
            f"WHEN {days} > 1 AND {within(_GONE_GAPS, self.least_gone)} THEN 'slipping' "
            "ELSE 'lapsed' END"
        )

    def with_stages(self, measures: pl.DataFrame) -> pl.DataFrame:
        """Return the measures with the column `stage` added."""
        return measures.with_columns(stage=pl.sql_expr(self.sql(str)))

    def usual_gaps(self, measures: pl.DataFrame) -> Floats:
        """Return each customer's usual days between purchase days."""
        span = floats(measures["tenure"] - measures["recency"])
        return (span + 2 * self.typical_gap) / (floats(measures["purchase_days"]) + 1)

    def for_season(self, measures: pl.DataFrame) -> Self:
        """Return the same rule for the time of year at which these customers were measured."""
        return replace(self, out_of_season=_is_out_of_season(measures))

    @property
    def meanings(self) -> dict[Stage, str]:
        """What each stage means. Each meaning is true of every customer in it."""
        return {
            "active": "not overdue for an order, by their own pace",
            "new": f"first bought within the last {self.new_days} days",
            "slipping": "bought more than once, and now overdue by their own pace",
            "lapsed": "long overdue, or overdue after a single purchase",
        }

    @property
    def basis(self) -> str:
        """What overdue means, with the days for a customer who keeps the shop's typical rhythm."""
        if self.out_of_season:
            return (
                "trade is seasonal and this is the quiet part, so only a missed season counts: "
                f"nobody is overdue within {self.least_overdue} days"
            )
        own = (
            f"a customer is overdue after {_OVERDUE_GAPS} times their usual wait between orders "
            f"(at least {self.least_overdue} days), and long overdue after {_GONE_GAPS} times (at "
            f"least {self.least_gone:,}). For a wait of {counted(self.typical_gap, 'day')}, "
        )
        days = f"that is after {self.overdue:,} and {self.gone:,} days"
        if not self.has_rhythm:
            return f"{own}assumed since too few customers came back to show a rhythm, {days}"
        return f"{own}which is typical here, {days}"

    @property
    def decision(self) -> Decision:
        stages = "; ".join(f"{stage}: {meaning}" for stage, meaning in self.meanings.items())
        return Decision(f"Gave each customer a stage ({stages})", self.basis, routine=True)


# For customers of whom only the last order is known. Nobody can be told to be new.
FIXED_RULE = StageRule(_FIXED_GAP, 0, has_rhythm=False, out_of_season=False)


def find_stage_rule(measures: pl.DataFrame, days: int) -> StageRule:
    """Return the rule for the customers of a log that covers `days` days."""
    repeaters = measures.filter(pl.col("purchase_days") > 1)
    share = repeaters.height / measures.height
    has_rhythm = repeaters.height >= _FEWEST_REPEATERS and share >= _FEWEST_REPEATERS_SHARE
    gap, new_days = _FIXED_GAP, _MONTH
    if has_rhythm:
        own = (pl.col("tenure") - pl.col("recency")) / (pl.col("purchase_days") - 1)
        gap = round(repeaters.select(own.median()).item())
        if days < 2 * _QUARTER and share < 0.5:  # A short log shows only the quickest returns.
            gap = max(gap, _MONTH)
        new_days = min(max(round(_NEW_GAPS * gap), _MONTH), _QUARTER)
    # At the start of a log everyone seems new, so new is at most its last quarter.
    return StageRule(gap, min(new_days, days // 4), has_rhythm, _is_out_of_season(measures))


def _is_out_of_season(measures: pl.DataFrame) -> bool:
    """Return whether in both years the same month was far busier than usual, and than this one."""
    ages = np.append(floats(measures["tenure"]), floats(measures["recency"]))
    years = np.histogram(ages, 24, (0, 2 * _YEAR))[0].reshape(2, 12)
    usual = max(np.median(years, axis=1).max(), _LEAST_USUAL)
    in_season = years.min(axis=0) > _PEAK * usual
    return bool((years[0, in_season] > _PEAK * years[0, 0]).any())


def season_sql(measures: str) -> str:
    """Return `_is_out_of_season` as a SELECT of one `out_of_season` from a table of measures."""
    ages = f"SELECT tenure AS age FROM {measures} UNION ALL SELECT recency FROM {measures}"
    slot = f"CASE WHEN age = {2 * _YEAR} THEN 23 ELSE FLOOR(age * 12 / {_YEAR}.0) END"
    slots = " UNION ALL ".join(f"SELECT {at} AS slot, {at // 12} AS back" for at in range(24))
    return f"""WITH ages AS (SELECT {slot} AS age_slot FROM ({ages}) AS ends),
  months AS (
    SELECT slot, back, COUNT(age_slot) AS n,
      ROW_NUMBER() OVER (PARTITION BY back ORDER BY COUNT(age_slot)) AS place
    FROM ({slots}) AS slots LEFT JOIN ages ON age_slot = slot GROUP BY slot, back
  ),
  bars AS (
    SELECT AVG(n) AS n FROM months WHERE place IN (6, 7) GROUP BY back
    UNION ALL SELECT {_LEAST_USUAL}
  )
  SELECT COUNT(*) > 0 AS out_of_season
  FROM months AS later JOIN months AS earlier ON earlier.slot = later.slot + 12
  CROSS JOIN (SELECT {_PEAK} * MAX(n) AS n FROM bars) AS peak
  WHERE later.n > peak.n AND earlier.n > peak.n
    AND later.n > {_PEAK} * (SELECT n FROM months WHERE slot = 0)"""


def are_stages(column: pl.Series) -> bool:
    """Return whether each value is the name of a stage."""
    return set(column.cast(pl.String).unique()) <= set(STAGES)


def stage_codes(stages: pl.Series) -> Ints:
    """Return each customer's stage as its index in `STAGES`."""
    return stages.cast(pl.String).cast(pl.Enum(STAGES)).to_physical().to_numpy().astype(np.intp)


class Tier(Struct, frozen=True):
    """The customers of some stages whose value is `least` or more, up to their next tier."""

    stages: tuple[Stage, ...]  # Several only where stages had to be merged
    least: float | None = None  # None for the lowest tier


class TierAssigner(Struct, frozen=True, tag="tiers"):
    """A customer joins the highest tier of their stage that their value reaches."""

    column: str  # The measure that is the value
    tiers: tuple[Tier, ...]  # One for each segment, by position

    def highest_first(self) -> list[tuple[int, Tier]]:
        """Return each position with its tier, in the order in which a customer tries them."""
        return sorted(enumerate(self.tiers), key=lambda p: (p[1].least is None, -(p[1].least or 0)))

    def assign(self, values: pl.DataFrame) -> Ints:
        stages, value = stage_codes(values["stage"]), floats(values[self.column])
        positions = np.empty(values.height, dtype=np.int32)
        for position, tier in reversed(self.highest_first()):
            inside = np.isin(STAGES, tier.stages)[stages]
            positions[inside if tier.least is None else inside & (value >= tier.least)] = position
        return positions

    def stage_groups(self, values: pl.DataFrame) -> Ints:
        """Return a number for each customer's stage, the same for stages that share their tiers."""
        first = {stage: tier.stages[0] for tier in self.tiers for stage in tier.stages}
        groups = np.array([STAGES.index(first[stage]) for stage in STAGES])
        return groups[stage_codes(values["stage"])]

    def renumbered(self, order: Ints) -> Self:
        return replace(self, tiers=tuple(self.tiers[position] for position in order))

    def bounds(self, position: int) -> tuple[float | None, float | None]:
        """Return a tier's least value, and the value at which the next tier starts."""
        own = self.tiers[position]
        starts = (tier.least for tier in self.tiers if tier.stages == own.stages)
        higher = (s for s in starts if s is not None and (own.least is None or s > own.least))
        return own.least, min(higher, default=None)
