"""The parts of a finished segmentation. All values are in the user's units."""

from dataclasses import dataclass
from datetime import date

import polars as pl


@dataclass(frozen=True)
class NumberProfile:
    """One numeric feature in one group of rows. NaN where the group has no value for it."""

    column: str
    mean: float
    median: float
    spread: float  # The standard deviation
    lower_quartile: float
    upper_quartile: float
    contrast: float  # Standard deviations from the overall mean, after taming; 0 overall
    known: float  # The share of the group that has a value


@dataclass(frozen=True)
class LevelShare:
    level: str
    share: float  # Of this group
    overall: float  # Of all rows


@dataclass(frozen=True)
class CategoryProfile:
    column: str
    levels: tuple[LevelShare, ...]  # The model's levels, the commonest in this group first


@dataclass(frozen=True)
class Profile:
    """A segment, or all rows together. Features are in the model's order."""

    size: int
    share: float  # Of all rows, noise included
    revenue: float | None  # Only for a log with amounts
    revenue_share: float | None
    numbers: tuple[NumberProfile, ...]
    categories: tuple[CategoryProfile, ...]


@dataclass(frozen=True)
class SimpleRule:
    text: str  # "last order within 40 days and at least 6 orders"
    precision: float  # Of the rows that meet it, the share in the segment
    recall: float  # Of the segment, the share that meets it


@dataclass(frozen=True)
class Segment:
    """Under a saved model a segment may be empty: size 0, no rule and no typical members."""

    number: int
    name: str
    colour: int  # An index into the palette
    description: str
    action: str | None  # Only for customers
    profile: Profile
    rule: SimpleRule | None
    typical: tuple[dict[str, float | str | None], ...]  # A few members' features, without ids
    stability: float | None
    silhouette: float | None = None


@dataclass(frozen=True)
class Description:
    """Who the segments are. It needs no distances, so it is much quicker than a whole result."""

    overall: Profile
    segments: tuple[Segment, ...]


@dataclass(frozen=True)
class Comparison:
    """The segments against a known grouping that was held out."""

    column: str
    ari: float
    groups: tuple[str, ...]  # The commonest first; past 30, the rest are pooled in the last
    counts: tuple[tuple[int, ...], ...]  # A row for each segment, a column for each group


@dataclass(frozen=True)
class Outcome:
    """What one group of customers went on to do."""

    name: str
    size: int
    repeat_rate: float
    mean_spend: float  # Mean orders, where the log has no amounts
    spend_share: float


@dataclass(frozen=True)
class Forecast:
    """One way to group the customers at the cut-off, and how well it foretold their spend."""

    name: str  # "Covey's segments", "Spend quintiles", "RFM scores"
    r_squared: float
    groups: tuple[Outcome, ...]


@dataclass(frozen=True)
class Backtest:
    cutoff: date  # The first day that was held out
    days: int
    customers: int
    measure: str  # "spend", or "orders" where the log has no amounts
    forecasts: tuple[Forecast, ...]  # Covey's first
    sentence: str  # Says which won


@dataclass(frozen=True)
class Movers:
    """Who changed segment since the saved run."""

    table: pl.DataFrame  # movers.csv: the id, before, after, reason. Null is new, or gone.
    flows: tuple[tuple[int | None, int | None, int], ...]  # before, after, rows; stayers too
    stayed: int
    moved: int
    new: int
    gone: int
    sentence: str


@dataclass(frozen=True)
class Shift:
    column: str
    index: float  # Population stability index: under 0.1 is steady, over 0.25 has shifted


@dataclass(frozen=True)
class Drift:
    """How far new data lies from the data that the model was fitted on."""

    refit: bool
    sentence: str
    features: tuple[Shift, ...]  # The largest first
    segments: float  # The same index, for the segments' shares
