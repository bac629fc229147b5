"""Features in words: a table's under their own headers, a log's in days, orders and money."""

import re
from dataclasses import dataclass

from covey.features.preparation import CategoryFeature, Preparation
from covey.wording import counted, figure

_CUSTOMER_LABELS = {"recency": "days since last order", "frequency": "orders", "monetary": "spend"}
_LONGEST_LABEL = 34


@dataclass(frozen=True)
class Phrases:
    preparation: Preparation
    customers: bool

    def label(self, column: str) -> str:
        """What a feature's values are."""
        return _CUSTOMER_LABELS[column] if self.customers else self.preparation.label(column)

    def short_label(self, column: str) -> str:
        """The same for a name: without units, underscores or shouting."""
        words = re.sub(r"\s*[(\[].*[)\]]$", "", column).replace("_", " ").strip() or column
        shouted = words.isupper() and len(words) > 4
        plain = (word.lower() if shouted or word[1:].islower() else word for word in words.split())
        return shortened("days since " * (self.label(column) != column) + " ".join(plain))

    def levels(self, column: str) -> list[str]:
        """A category's levels. A number has none."""
        feature = self.preparation.by_column[column]
        return list(map(str, feature.levels)) if isinstance(feature, CategoryFeature) else []

    def range(self, column: str, least: float | None, most: float | None) -> str:
        if self.customers and column == "recency":
            return _recency(least, most)
        if self.customers and column == "frequency":
            only_one = most == 1
            return "only one order" if only_one else f"{_span(least, most)} orders"
        flags = [f.column for f in self.preparation.numbers if f.is_yes_or_no]
        if column in flags and (least == 1 or most == 0):
            return f"{self.label(column)} is {int(least == 1)}"
        return f"{self.label(column)} {_span(least, most)}"


def _exact(value: float | None) -> str:
    return f"{value:,.15g}"


def _span(least: float | None, most: float | None) -> str:
    if least is None:
        return f"at most {_exact(most)}"
    if most is None:
        return f"at least {_exact(least)}"
    return f"exactly {_exact(most)}" if least == most else f"{_exact(least)} to {_exact(most)}"


def _recency(least: float | None, most: float | None) -> str:
    if least is None and most is not None:
        return f"last order within {counted(most, 'day')}"
    return f"last order {_span(least, most)} days ago"


def shortened(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1].rstrip() + "…"


def duration(days: float) -> str:
    if days < 21:
        return counted(round(days), "day")
    return counted(round(days / 7), "week") if days < 70 else counted(round(days / 30.4), "month")


def about(value: float) -> str:
    """Two significant digits."""
    return figure(float(f"{value:.2g}"))
