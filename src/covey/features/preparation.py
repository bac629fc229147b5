"""The fitted preparation: how each source column becomes coordinates.

It is plain data, and each formula is written once, over an `Arithmetic`. `matrix` supplies
one for NumPy; the SQL writer supplies another.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from functools import cached_property, partial
from typing import Protocol, TypeVar

from msgspec import Struct

T = TypeVar("T")

Level = str | int  # Text, or a whole number that is a code

# With this weight on each indicator, two different levels lie one standard deviation apart.
LEVEL_WEIGHT = 0.5**0.5


class Arithmetic(Protocol[T]):
    """The few operations that a preparation needs."""

    def number(self, column: str) -> T:
        """A column's values as floats."""

    def days_before(self, column: str, day: date, rolling: bool = False) -> T:
        """Calendar days from a column's dates to `day`, or if `rolling` to a later one of them."""

    def points(self, column: str, answers: Mapping[str, float], otherwise: float | None) -> T:
        """The points for each of a column's answers, which match as levels do."""

    def without(self, value: T, codes: tuple[float, ...]) -> T:
        """The value, or a missing one where it is one of the codes."""

    def fill(self, value: T, default: float) -> T:
        """`default` where the value is missing."""

    def clip(self, value: T, low: float | None, high: float | None) -> T:
        """The value held between the bounds that are given."""

    def root(self, value: T) -> T:
        """The square root."""

    def rescale(self, value: T, origin: float, factor: float) -> T:
        """`(value - origin) * factor`."""

    def indicator(self, column: str, level: Level, weight: float) -> T:
        """`weight` where the column holds `level`, otherwise 0, and never missing.

        Text matches whatever its case and the spaces around it.
        """

    def tick(self, column: str, level: Level, weight: float, separator: str) -> T:
        """The same where a cell lists several levels. Case and all spaces are ignored."""


class NumberFeature(Struct, frozen=True, tag="number"):
    """One coordinate: fill, cap, take roots, standardise."""

    column: str
    fill: float  # Stands in for a missing value
    low: float | None = None  # Caps, in the user's units
    high: float | None = None
    roots: int = 0  # How many square roots are taken of the distance above `low`
    centre: float = 0.0
    scale: float = 1.0
    flag: bool = False  # It has two values only, so it is an indicator and not a measurement
    before: date | None = None  # For a date column: the value is the days before this day
    rolling: bool = False  # A later date in the column takes the place of `before`.
    answers: dict[str, float] | None = None  # For a scale or a tick box: each answer's points
    otherwise: float | None = None  # The points for a blank, and for any other answer
    missing: tuple[float, ...] = ()  # Numbers that stand for no value
    copies: int = 1  # The columns that say what this one does. `scale` already allows for them.

    def source(self, maths: Arithmetic[T]) -> T:
        """The value in the user's units."""
        if self.before:
            return maths.days_before(self.column, self.before, self.rolling)
        if self.answers:
            return maths.points(self.column, self.answers, self.otherwise)
        value = maths.number(self.column)
        return maths.without(value, self.missing) if self.missing else value

    def coordinates(self, maths: Arithmetic[T]) -> list[T]:
        return [self.coordinate(maths.fill(self.source(maths), self.fill), maths)]

    def coordinate(self, value: T, maths: Arithmetic[T]) -> T:
        """Where a value in the user's units lies."""
        if self.low is not None or self.high is not None:
            value = maths.clip(value, self.low, self.high)
        if self.roots and self.low:
            value = maths.rescale(value, self.low, 1.0)
        for _ in range(self.roots):
            value = maths.root(value)
        return maths.rescale(value, self.centre, 1 / self.scale)

    @property
    def is_yes_or_no(self) -> bool:
        return self.flag and (self.centre, self.scale) == (0, self.copies**0.5)

    @property
    def is_scale(self) -> bool:
        """Whether its answers are ordered steps, and not a tick or a blank."""
        return bool(self.answers) and self.otherwise is None

    @property
    def has_copies(self) -> bool:
        return self.copies > 1

    @property
    def format(self) -> int:
        """The oldest format of model.json that can hold the feature."""
        return 2 if self.rolling or self.answers or self.missing else 1

    @property
    def width(self) -> int:
        return 1


class CategoryFeature(Struct, frozen=True, tag="category"):
    """One indicator for each level. A missing, rare or unseen value sets none of them."""

    column: str
    levels: tuple[Level, ...]
    weight: float = LEVEL_WEIGHT
    copies: tuple[int, ...] | None = None  # For each level, the columns that say what it does
    separator: str | None = None  # For a list of ticks, such as "a; b", which sets several

    def coordinates(self, maths: Arithmetic[T]) -> list[T]:
        holds = partial(maths.tick, separator=self.separator) if self.separator else maths.indicator
        return [
            holds(self.column, level, self.weight / count**0.5)
            for level, count in zip(self.levels, self.copies or (1,) * self.width, strict=True)
        ]

    @property
    def has_copies(self) -> bool:
        return self.copies is not None

    @property
    def format(self) -> int:
        """The oldest format of model.json that can hold the feature."""
        return 2 if self.copies or self.separator else 1

    @property
    def width(self) -> int:
        return len(self.levels)


Feature = NumberFeature | CategoryFeature


@dataclass(frozen=True)
class Preparation:
    """The features, in the order of their coordinates. Numbers come before categories."""

    features: tuple[Feature, ...]

    def coordinates(self, maths: Arithmetic[T]) -> list[T]:
        """One expression for each column of the prepared matrix."""
        return [part for feature in self.features for part in feature.coordinates(maths)]

    @cached_property
    def by_column(self) -> dict[str, Feature]:
        return {feature.column: feature for feature in self.features}

    @property
    def columns(self) -> list[str]:
        return [feature.column for feature in self.features]

    @cached_property
    def numbers(self) -> list[NumberFeature]:
        return [feature for feature in self.features if isinstance(feature, NumberFeature)]

    @property
    def measured(self) -> list[str]:
        """The columns of the numbers that are no coded answers."""
        return [feature.column for feature in self.numbers if not feature.answers]

    @cached_property
    def categories(self) -> list[CategoryFeature]:
        return [feature for feature in self.features if isinstance(feature, CategoryFeature)]

    @property
    def width(self) -> int:
        return sum(feature.width for feature in self.features)

    @property
    def format(self) -> int:
        return max(feature.format for feature in self.features)

    def label(self, column: str) -> str:
        """What a feature's values are: a date counts as days."""
        feature = self.by_column.get(column)
        if not isinstance(feature, NumberFeature) or feature.before is None:
            return column
        return (
            f"days since {column}"
            if feature.rolling
            else f"{column} (days before {feature.before})"
        )
